// SPDX-License-Identifier: GPL-2.0
/*
 * The overflow interrupt of counters that advance with time.
 *
 * Each CPU polls the counters of the next online CPU, and sends that CPU an NMI
 * on overflow. As on silicon, the NMI can therefore arrive with interrupts off.
 *
 * A poll comes when the next overflow is due, but POLL_FAR_NS after the last at
 * the latest, to notice counters that have started since. With an unstable
 * sched_clock an idle CPU must really sleep. There, a CPU that starts a counter
 * wakes its poller instead, at the cost of an interrupt on each.
 */
#include <linux/cpuhotplug.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/math64.h>

#include <asm/nmi.h>
#include <asm/tsc.h>

#include "model.h"

#define POLL_NEAR_NS	(100 * NSEC_PER_USEC)
#define POLL_FAR_NS	(4 * NSEC_PER_MSEC)
#define POLL_ASLEEP_NS	(600 * NSEC_PER_SEC)

/**
 * struct poller - a CPU's part in polling
 * @timer:	polls the next CPU
 * @wake:	brings @timer forward
 * @ask:	queues the previous CPU's @wake, which an NMI cannot do itself
 * @due:	when the previous CPU next polls this one, in tsc_ns()
 */
struct poller {
	struct hrtimer	timer;
	struct irq_work	wake;
	struct irq_work	ask;
	u64		due;
};

static DEFINE_PER_CPU(struct poller, pollers);
static struct cpumask polling;

static u64 tsc_ns(u64 cycles)
{
	return mul_u64_u32_div(cycles, NSEC_PER_MSEC, tsc_khz);
}

/* The time until @cpu needs an NMI, up to @limit */
static u64 ns_left(int cpu, u64 limit)
{
	u64 cycles = bank_cycles_left(per_cpu_ptr(&core_bank, cpu));

	return cycles == U64_MAX ? limit : min(tsc_ns(cycles), limit);
}

static enum hrtimer_restart poll_neighbour(struct hrtimer *timer)
{
	int cpu = cpumask_next_wrap(smp_processor_id(), &polling);
	u64 left, *due = &per_cpu(pollers, cpu).due;

	/* A counter that starts from here on is seen below, or its CPU asks for a poll. */
	smp_store_mb(*due, U64_MAX);
	left = ns_left(cpu, model_has(MODEL_UNSTABLE) ? POLL_ASLEEP_NS : POLL_FAR_NS);
	if (!left)
		bank_send_nmi(cpu);

	left = max_t(u64, left, POLL_NEAR_NS);
	WRITE_ONCE(*due, tsc_ns(rdtsc()) + left);
	hrtimer_set_expires(timer, ktime_add_ns(ktime_get(), left));
	return HRTIMER_RESTART;
}

static void wake_poller(struct irq_work *work)
{
	if (cpumask_test_cpu(smp_processor_id(), &polling))
		hrtimer_start(this_cpu_ptr(&pollers.timer), POLL_NEAR_NS,
			      HRTIMER_MODE_REL_PINNED_HARD);
}

static void ask_for_poll(struct irq_work *work)
{
	int cpu = find_last_bit(cpumask_bits(&polling), smp_processor_id());

	if (cpu == smp_processor_id())
		cpu = cpumask_last(&polling);
	if (cpu < nr_cpu_ids)
		irq_work_queue_on(&per_cpu(pollers, cpu).wake, cpu);
}

void model_poll_sooner(void)
{
	struct poller *p = raw_cpu_ptr(&pollers);
	int cpu = raw_smp_processor_id();
	u64 left;

	if (!cpumask_test_cpu(cpu, &polling))
		return;

	left = ns_left(cpu, POLL_ASLEEP_NS);
	if (left < POLL_ASLEEP_NS && tsc_ns(rdtsc()) + left + POLL_FAR_NS < READ_ONCE(p->due)) {
		WRITE_ONCE(p->due, 0);
		irq_work_queue(&p->ask);
	}
}

static int model_cpu_online(unsigned int cpu)
{
	guard(irqsave)();

	cpumask_set_cpu(cpu, &polling);
	wake_poller(NULL);
	ask_for_poll(NULL);
	return 0;
}

static int model_cpu_offline(unsigned int cpu)
{
	guard(irqsave)();

	cpumask_clear_cpu(cpu, &polling);
	hrtimer_cancel(&per_cpu(pollers, cpu).timer);
	ask_for_poll(NULL);
	return 0;
}

/*
 * The host can delay the CPU that sends an NMI until the driver has handled the
 * overflow by other means. Claim that NMI, or the kernel reports it as unknown.
 */
static int swallow_late_nmi(unsigned int type, struct pt_regs *regs)
{
	return NMI_HANDLED;
}

int __init model_poll_init(void)
{
	int cpu, ret;

	for_each_possible_cpu(cpu) {
		struct poller *p = per_cpu_ptr(&pollers, cpu);

		hrtimer_setup(&p->timer, poll_neighbour, CLOCK_MONOTONIC,
			      HRTIMER_MODE_REL_PINNED_HARD);
		p->wake = IRQ_WORK_INIT_HARD(wake_poller);
		p->ask = IRQ_WORK_INIT_HARD(ask_for_poll);
	}

	register_nmi_handler(NMI_UNKNOWN, swallow_late_nmi, 0, "pmu_model");

	ret = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "x86/pmu_model:online",
				model_cpu_online, model_cpu_offline);
	return min(ret, 0);
}
