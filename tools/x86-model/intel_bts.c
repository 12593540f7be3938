// SPDX-License-Identifier: GPL-2.0
/*
 * The branch trace store. While DEBUGCTL enables it, each branch appends a record
 * to the buffer in the DS area, and interrupts if the buffer has reached its threshold.
 *
 * The model's only branches are the injected user events 0xc4. Each goes from the
 * writer's thread ID, which lets a test tell whose it is, to the writer's user IP.
 */
#include <linux/sched/task_stack.h>

#include <asm/intel_ds.h>
#include <asm/msr.h>

#include "intel.h"

#define TRACING		(DEBUGCTLMSR_TR | DEBUGCTLMSR_BTS)

struct bts_record {
	u64 from, to, flags;
};

void bts_inject(const struct injection *in)
{
	u64 *debugctl = lbr_register(MSR_IA32_DEBUGCTLMSR);
	struct debug_store *ds;
	u64 ds_area;

	pebs_read_msr(MSR_IA32_DS_AREA, &ds_area);
	ds = (void *)ds_area;

	for (u64 left = in->user; left; left--) {
		u64 ctl = READ_ONCE(*debugctl);

		if ((ctl & (TRACING | DEBUGCTLMSR_BTS_OFF_USR)) != TRACING ||
		    WARN_ONCE(!ds, "pmu_model: BTS without a DS area\n") ||
		    ds->bts_index + sizeof(struct bts_record) > ds->bts_absolute_maximum)
			return;

		*(struct bts_record *)ds->bts_index = (struct bts_record) {
			.from	= task_pid_nr(current),
			.to	= task_pt_regs(current)->ip,
		};
		ds->bts_index += sizeof(struct bts_record);

		if ((ctl & DEBUGCTLMSR_BTINT) && ds->bts_index >= ds->bts_interrupt_threshold)
			bank_send_nmi(smp_processor_id());
	}
}
