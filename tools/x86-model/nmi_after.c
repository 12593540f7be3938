// SPDX-License-Identifier: GPL-2.0
/*
 * An overflow at a chosen instruction, to try each point of a race with the NMI.
 *
 * A test writes "EVENT STEPS" to debugfs' pmu_model/nmi_after. After the next
 * MSR write on that CPU that starts a sampling counter for EVENT (hex), the CPU
 * single-steps over STEPS instructions. The counter then jumps to its overflow,
 * and the NMI is taken.
 *
 * The file reads "armed" until then, and "fired" afterwards. It reads "late" if
 * interrupts came on first, which ends the stepping and raises the NMI there.
 */
#include <linux/debugfs.h>
#include <linux/kdebug.h>
#include <linux/seq_file.h>

#include <asm/debugreg.h>

#include "model.h"

/* A counter that only counts is loaded with half its range. */
#define MAX_SAMPLE_PERIOD	(COUNTER_SIGN / 2)

static enum { IDLE, ARMED, STEPPING, FIRED, LATE } state;
static int target_cpu;
static u64 target_event;
static unsigned int steps;

/* The index of a running counter that samples the event, or -1 */
static int sampling_counter(void)
{
	struct bank *bank = raw_cpu_ptr(&core_bank);

	for (int idx = 0; idx < NR_COUNTERS; idx++) {
		if ((bank->ctl[idx] & INTEL_ARCH_EVENT_MASK) == target_event &&
		    counter_interrupts(bank, idx) && counter_left(bank, idx) < MAX_SAMPLE_PERIOD)
			return idx;
	}

	return -1;
}

bool nmi_after_waits(void)
{
	/* In an interrupt the write is not the test's doing: the tick restarts counters too. */
	return READ_ONCE(state) == ARMED && raw_smp_processor_id() == target_cpu &&
	       in_task() && sampling_counter() < 0;
}

void nmi_after_begin(void)
{
	if (sampling_counter() < 0)
		return;

	WRITE_ONCE(state, STEPPING);
	asm volatile("pushfq; orq %0, (%%rsp); popfq" : : "i" (X86_EFLAGS_TF) : "cc", "memory");
}

static int step(struct notifier_block *nb, unsigned long why, void *data)
{
	struct bank *bank = raw_cpu_ptr(&core_bank);
	struct die_args *args = data;
	bool late;
	int idx;

	if (why != DIE_DEBUG || state != STEPPING || raw_smp_processor_id() != target_cpu ||
	    user_mode(args->regs) || !(*(unsigned long *)args->err & DR_STEP))
		return NOTIFY_DONE;

	late = args->regs->flags & X86_EFLAGS_IF;
	if (steps && !late) {
		steps--;
		return NOTIFY_STOP;
	}

	/* A counter that has stopped again cannot overflow. Wait for it. */
	idx = sampling_counter();
	if (idx < 0 && !late)
		return NOTIFY_STOP;

	args->regs->flags &= ~X86_EFLAGS_TF;
	WRITE_ONCE(state, late ? LATE : FIRED);
	if (idx >= 0) {
		counter_adjust(bank, idx, counter_left(bank, idx));
		bank_send_nmi(target_cpu);
	}
	return NOTIFY_STOP;
}

static struct notifier_block step_notifier = {
	.notifier_call = step,
};

static int nmi_after_show(struct seq_file *m, void *unused)
{
	static const char *const names[] = { "idle", "armed", "armed", "fired", "late" };

	seq_printf(m, "%s\n", names[READ_ONCE(state)]);
	return 0;
}

static ssize_t nmi_after_write(struct file *file, const char __user *ubuf, size_t len, loff_t *pos)
{
	unsigned int nr;
	char buf[48];
	u64 event;
	int ret;

	ret = model_copy_line(buf, sizeof(buf), ubuf, len);
	if (ret)
		return ret;
	if (sscanf(buf, "%llx %u", &event, &nr) != 2)
		return -EINVAL;

	guard(irqsave)();

	if (READ_ONCE(state) == STEPPING)
		return -EBUSY;

	target_cpu = smp_processor_id();
	target_event = event;
	steps = nr;
	WRITE_ONCE(state, ARMED);
	return len;
}
DEFINE_SHOW_STORE_ATTRIBUTE(nmi_after);

void __init nmi_after_init(struct dentry *dir)
{
	register_die_notifier(&step_notifier);
	debugfs_create_file("nmi_after", 0600, dir, NULL, &nmi_after_fops);
}
