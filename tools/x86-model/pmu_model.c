// SPDX-License-Identifier: GPL-2.0
/*
 * AMD's six core counters, kept in memory behind the paravirt MSR hooks, so
 * that the unmodified x86 perf core and AMD driver run under QEMU's TCG.
 *
 * An enabled counter advances with the TSC, at a rate of its own for each
 * event code and USR/OS setting. A counter whose cmask is 255 stands still,
 * and shows only what tests inject. The files in debugfs' pmu_model/:
 *
 *  inject	Write "EVENT USER KERNEL". On the writer's CPU, each enabled
 *		counter for EVENT (hex: umask and event select) gains USER if
 *		it has USR set, and KERNEL if it has OS set. If that makes it
 *		overflow, the NMI is taken before the write returns.
 *  accesses	How many register accesses there were, on all CPUs.
 *
 * Each CPU watches its neighbour's counters for overflows. The NMI therefore
 * lands anywhere, also where interrupts are off, as it does on silicon.
 */
#include <linux/cpuhotplug.h>
#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/kdebug.h>
#include <linux/math64.h>
#include <linux/perf_event.h>
#include <linux/uaccess.h>

#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/nmi.h>
#include <asm/paravirt.h>
#include <asm/trapnr.h>
#include <asm/tsc.h>

#define NR_COUNTERS	AMD64_NUM_COUNTERS_CORE
#define COUNTER_BITS	48
#define COUNTER_MASK	GENMASK_ULL(COUNTER_BITS - 1, 0)
#define COUNTER_SIGN	BIT_ULL(COUNTER_BITS - 1)
#define RATE_SHIFT	14

/* From index -1 up to the next block of MSRs: what a wrong index would hit. */
#define WINDOW_START	(MSR_F15H_PERF_CTL - 2)
#define WINDOW_END	MSR_F16H_L2I_PERF_CTL

#define POLL_NEAR_NS	(100 * NSEC_PER_USEC)
#define POLL_FAR_NS	(4 * NSEC_PER_MSEC)
#define NEAR_OVERFLOW	BIT_ULL(40)

/**
 * struct model_cpu - the registers of one CPU, written by that CPU only
 * @ctl:	the event select registers
 * @state:	a counter's rate above its 48-bit offset; one word, so that an
 *		NMI never sees half an update
 * @armed:	counters that were loaded and have not interrupted since
 * @accesses:	reads and writes of the registers
 * @timer:	polls the next online CPU
 */
struct model_cpu {
	u64		ctl[NR_COUNTERS];
	u64		state[NR_COUNTERS];
	unsigned long	armed;
	u64		accesses;
	struct hrtimer	timer;
};

static DEFINE_PER_CPU(struct model_cpu, model_cpu);
static bool model_enabled __initdata;

static u32 rate_of(u64 ctl)
{
	u32 event = ctl & ARCH_PERFMON_EVENTSEL_EVENT;
	u32 umask = (ctl & ARCH_PERFMON_EVENTSEL_UMASK) >> 8;
	u32 rings = (ctl & (ARCH_PERFMON_EVENTSEL_USR | ARCH_PERFMON_EVENTSEL_OS)) >> 16;

	if (!(ctl & ARCH_PERFMON_EVENTSEL_ENABLE) || !rings ||
	    (ctl & ARCH_PERFMON_EVENTSEL_CMASK) == ARCH_PERFMON_EVENTSEL_CMASK)
		return 0;

	/* An octave for each of USR, OS and both; the event is a step in it. */
	return ((256 + event) * 32 + umask % 31) << (rings - 1);
}

static u64 value_at(u64 state, u64 tsc)
{
	return (state + mul_u64_u32_shr(tsc, state >> COUNTER_BITS, RATE_SHIFT)) & COUNTER_MASK;
}

static u64 state_for(u64 value, u64 rate, u64 tsc)
{
	rate <<= COUNTER_BITS;
	return rate | ((value - value_at(rate, tsc)) & COUNTER_MASK);
}

static u64 counter_value(struct model_cpu *m, int idx)
{
	u64 state, tsc;

	do {
		state = READ_ONCE(m->state[idx]);
		tsc = rdtsc_ordered();
	} while (state != READ_ONCE(m->state[idx]));

	return value_at(state, tsc);
}

/* Add @delta to a counter of this CPU, and go on at the rate of its control. */
static void counter_adjust(struct model_cpu *m, int idx, u64 delta)
{
	u64 new, tsc, old = READ_ONCE(m->state[idx]);

	do {
		tsc = rdtsc();
		new = state_for(value_at(old, tsc) + delta, rate_of(m->ctl[idx]), tsc);
	} while (!try_cmpxchg64(&m->state[idx], &old, new));
}

static void interrupt_if_wrapped(struct model_cpu *m, int idx, int cpu)
{
	if (!test_bit(idx, &m->armed) || (counter_value(m, idx) & COUNTER_SIGN))
		return;

	/* Our own handler is running, and is about to reload the counter. */
	if (in_nmi() || !(READ_ONCE(m->ctl[idx]) & ARCH_PERFMON_EVENTSEL_INT))
		return;

	if (test_and_clear_bit(idx, &m->armed))
		__apic_send_IPI(cpu, NMI_VECTOR);
}

static bool is_model_msr(u32 msr)
{
	return msr >= WINDOW_START && msr < WINDOW_END;
}

static struct model_cpu *access_counter(int idx)
{
	if (WARN_ONCE(idx < 0 || idx >= NR_COUNTERS, "pmu_model: bad counter index %d\n", idx))
		return NULL;

	raw_cpu_inc(model_cpu.accesses);
	return raw_cpu_ptr(&model_cpu);
}

static u64 model_read_pmc(int idx)
{
	struct model_cpu *m = access_counter(idx);

	return m ? counter_value(m, idx) : 0;
}

static u64 model_read_msr(u32 msr)
{
	int idx = (int)(msr - MSR_F15H_PERF_CTL) >> 1;
	struct model_cpu *m;

	if (!is_model_msr(msr))
		return native_read_msr(msr);

	m = access_counter(idx);
	if (!m)
		return 0;

	return msr & 1 ? counter_value(m, idx) : m->ctl[idx];
}

static void model_write_msr(u32 msr, u64 val)
{
	int idx = (int)(msr - MSR_F15H_PERF_CTL) >> 1;
	struct model_cpu *m;

	if (!is_model_msr(msr)) {
		native_write_msr(msr, val);
		return;
	}

	m = access_counter(idx);
	if (!m)
		return;

	if (msr & 1) {
		clear_bit(idx, &m->armed);
		WRITE_ONCE(m->state[idx], state_for(val, rate_of(m->ctl[idx]), rdtsc()));
		if (val & COUNTER_SIGN)
			set_bit(idx, &m->armed);
		return;
	}

	WRITE_ONCE(m->ctl[idx], val);
	counter_adjust(m, idx, 0);
	/* The driver waits for the NMI of a counter that it stopped too late. */
	if (!(val & ARCH_PERFMON_EVENTSEL_ENABLE))
		interrupt_if_wrapped(m, idx, raw_smp_processor_id());
}

static int model_read_msr_safe(u32 msr, u64 *val)
{
	if (!is_model_msr(msr))
		return native_read_msr_safe(msr, val);

	*val = model_read_msr(msr);
	return 0;
}

static int model_write_msr_safe(u32 msr, u64 val)
{
	if (!is_model_msr(msr))
		return native_write_msr_safe(msr, val);

	model_write_msr(msr, val);
	return 0;
}

static enum hrtimer_restart poll_neighbour(struct hrtimer *timer)
{
	int idx, cpu = cpumask_next_wrap(smp_processor_id(), cpu_online_mask);
	struct model_cpu *m = per_cpu_ptr(&model_cpu, cpu);
	u64 interval = POLL_FAR_NS;

	for_each_set_bit(idx, &m->armed, NR_COUNTERS) {
		u64 value = counter_value(m, idx);

		/* One that is muted now can count again at any moment. */
		if (!rate_of(READ_ONCE(m->ctl[idx]) | ARCH_PERFMON_EVENTSEL_OS))
			continue;
		if (((value + NEAR_OVERFLOW) & COUNTER_MASK) < 2 * NEAR_OVERFLOW)
			interval = POLL_NEAR_NS;
		interrupt_if_wrapped(m, idx, cpu);
	}

	hrtimer_forward_now(timer, interval);
	return HRTIMER_RESTART;
}

static int model_cpu_online(unsigned int cpu)
{
	struct hrtimer *timer = per_cpu_ptr(&model_cpu.timer, cpu);

	hrtimer_setup(timer, poll_neighbour, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	hrtimer_start(timer, POLL_FAR_NS, HRTIMER_MODE_REL_PINNED_HARD);
	return 0;
}

static int model_cpu_offline(unsigned int cpu)
{
	hrtimer_cancel(per_cpu_ptr(&model_cpu.timer, cpu));
	return 0;
}

/* The host may hold up the sender until the driver has found the overflow. */
static int swallow_late_nmi(unsigned int type, struct pt_regs *regs)
{
	return NMI_HANDLED;
}

/* Where CR4.PCE lets user space run RDPMC, TCG answers it with #UD. */
static int emulate_user_rdpmc(struct notifier_block *nb, unsigned long why, void *data)
{
	static const u8 rdpmc_insn[] = { 0x0f, 0x33 };
	struct die_args *args = data;
	struct pt_regs *regs = args->regs;
	u8 insn[sizeof(rdpmc_insn)];
	u64 value;

	if (why != DIE_TRAP || args->trapnr != X86_TRAP_UD || !user_mode(regs) ||
	    copy_from_user_nofault(insn, (void __user *)regs->ip, sizeof(insn)) ||
	    memcmp(insn, rdpmc_insn, sizeof(insn)) || (u32)regs->cx >= NR_COUNTERS)
		return NOTIFY_DONE;

	value = model_read_pmc((u32)regs->cx);
	regs->ax = lower_32_bits(value);
	regs->dx = upper_32_bits(value);
	regs->ip += sizeof(insn);
	return NOTIFY_STOP;
}

static struct notifier_block rdpmc_notifier = {
	.notifier_call = emulate_user_rdpmc,
};

static ssize_t inject_write(struct file *file, const char __user *ubuf, size_t len, loff_t *pos)
{
	u64 event, user, kernel;
	struct model_cpu *m;
	char buf[64] = "";
	int idx;

	if (len >= sizeof(buf))
		return -EINVAL;
	if (copy_from_user(buf, ubuf, len))
		return -EFAULT;
	if (sscanf(buf, "%llx %llu %llu", &event, &user, &kernel) != 3)
		return -EINVAL;

	guard(irqsave)();
	m = this_cpu_ptr(&model_cpu);

	for (idx = 0; idx < NR_COUNTERS; idx++) {
		u64 ctl = m->ctl[idx];

		if (!(ctl & ARCH_PERFMON_EVENTSEL_ENABLE) || (ctl & INTEL_ARCH_EVENT_MASK) != event)
			continue;

		counter_adjust(m, idx, (ctl & ARCH_PERFMON_EVENTSEL_USR ? user : 0) +
				       (ctl & ARCH_PERFMON_EVENTSEL_OS ? kernel : 0));
	}
	for (idx = 0; idx < NR_COUNTERS; idx++)
		interrupt_if_wrapped(m, idx, smp_processor_id());

	return len;
}

static const struct file_operations inject_fops = {
	.write = inject_write,
};

static int accesses_get(void *data, u64 *val)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += per_cpu(model_cpu.accesses, cpu);
	*val = sum;
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(accesses_fops, accesses_get, NULL, "%llu\n");

/* Early enough that the paravirt call sites are not patched yet. */
static int __init model_setup(char *unused)
{
	pv_ops.cpu.read_msr = model_read_msr;
	pv_ops.cpu.write_msr = model_write_msr;
	pv_ops.cpu.read_msr_safe = model_read_msr_safe;
	pv_ops.cpu.write_msr_safe = model_write_msr_safe;
	pv_ops.cpu.read_pmc = model_read_pmc;
	setup_force_cpu_cap(X86_FEATURE_PERFCTR_CORE);
	model_enabled = true;
	return 0;
}
early_param("pmu_model", model_setup);

static int __init model_init(void)
{
	struct dentry *dir;
	int ret;

	if (!model_enabled)
		return 0;

	dir = debugfs_create_dir("pmu_model", NULL);
	debugfs_create_file("inject", 0200, dir, NULL, &inject_fops);
	debugfs_create_file_unsafe("accesses", 0400, dir, NULL, &accesses_fops);

	register_die_notifier(&rdpmc_notifier);
	register_nmi_handler(NMI_UNKNOWN, swallow_late_nmi, 0, "pmu_model");

	ret = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "x86/pmu_model:online",
				model_cpu_online, model_cpu_offline);
	return min(ret, 0);
}
device_initcall(model_init);
