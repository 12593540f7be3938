// SPDX-License-Identifier: GPL-2.0
/*
 * AMD's instruction-based sampling: the fetch unit and the op unit.
 *
 * Neither advances with time. Injecting the event 76 (cycles) advances the op
 * unit, and 80 (instruction fetches) the fetch unit. A unit that reaches its
 * maximum count takes one sample, at the writer's user IP, and then stands still
 * until the driver clears its valid bit.
 *
 * With ibs_dis, each unit also has a second control register with a disable bit.
 */
#include <linux/sched/task_stack.h>

#include <asm/amd/ibs.h>
#include <asm/apic.h>
#include <asm/msr.h>

#include "amd.h"

/* The driver of Linux 6.18 does not know the second control registers. */
#ifndef IBS_CAPS_DIS
#define IBS_CAPS_DIS		BIT(13)
#define IBS_FETCH_2_DIS		BIT(0)
#define IBS_OP_2_DIS		BIT(0)
#define MSR_AMD64_IBSOPCTL2	0xc001103e
#define MSR_AMD64_IBSFETCHCTL2	0xc001103f
#endif

#define FETCH_EVENT	0x80
#define OP_EVENT	0x76
#define EXTENDED_LVT0	0x500
#define NR_REGS		(MSR_AMD64_IBSFETCHCTL2 - MSR_AMD64_IBSFETCHCTL + 1)

static DEFINE_PER_CPU(u64 [NR_REGS], ibs_regs);
static u32 (*qemu_apic_read)(u32 reg);

u64 *ibs_register(u32 msr)
{
	u32 last = model_has(MODEL_IBS_DIS) ? MSR_AMD64_IBSFETCHCTL2 : MSR_AMD64_IBSOPDATA4;

	if (!model_has(MODEL_IBS) || msr < MSR_AMD64_IBSFETCHCTL || msr > last)
		return NULL;

	return raw_cpu_ptr(&ibs_regs[msr - MSR_AMD64_IBSFETCHCTL]);
}

u32 ibs_model_caps(void)
{
	return IBS_CAPS_DEFAULT | IBS_CAPS_RDWROPCNT | IBS_CAPS_OPCNT |
	       (model_has(MODEL_IBS_DIS) ? IBS_CAPS_DIS : 0);
}

static bool is_disabled(u32 ctl2_msr, u64 disable_bit)
{
	return model_has(MODEL_IBS_DIS) && (*ibs_register(ctl2_msr) & disable_bit);
}

static void take_sample(u32 address_msr)
{
	*ibs_register(address_msr) = task_pt_regs(current)->ip;
	bank_send_nmi(smp_processor_id());
}

static void advance_op(u64 count)
{
	union ibs_op_ctl *ctl = (void *)ibs_register(MSR_AMD64_IBSOPCTL);

	if (!ctl->op_en || ctl->op_val || is_disabled(MSR_AMD64_IBSOPCTL2, IBS_OP_2_DIS))
		return;

	count += ctl->opcurcnt;
	ctl->op_val = count >= ctl->opmaxcnt << 4;
	ctl->opcurcnt = ctl->op_val ? 0 : count;
	if (ctl->op_val)
		take_sample(MSR_AMD64_IBSOPRIP);
}

/* The register shows the count in units of 16, and the model keeps no more. */
static void advance_fetch(u64 count)
{
	union ibs_fetch_ctl *ctl = (void *)ibs_register(MSR_AMD64_IBSFETCHCTL);

	if (!ctl->fetch_en || ctl->fetch_val ||
	    is_disabled(MSR_AMD64_IBSFETCHCTL2, IBS_FETCH_2_DIS))
		return;

	ctl->fetch_cnt = min_t(u64, ctl->fetch_cnt + (count >> 4), ctl->fetch_maxcnt);
	ctl->fetch_val = ctl->fetch_cnt == ctl->fetch_maxcnt;
	if (ctl->fetch_val)
		take_sample(MSR_AMD64_IBSFETCHLINAD);
}

void ibs_inject(const struct injection *in)
{
	if (in->event == OP_EVENT)
		advance_op(in->user + in->kernel);
	else if (in->event == FETCH_EVENT)
		advance_fetch(in->user + in->kernel);
}

/* QEMU's APIC has no extended LVT entries. The driver takes one if it is masked. */
static u32 model_apic_read(u32 reg)
{
	return reg == EXTENDED_LVT0 ? APIC_LVT_MASKED : qemu_apic_read(reg);
}

void __init ibs_model_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		per_cpu(ibs_regs, cpu)[MSR_AMD64_IBSCTL - MSR_AMD64_IBSFETCHCTL] =
			IBSCTL_LVT_OFFSET_VALID;

	qemu_apic_read = apic->read;
	apic_update_callback(read, model_apic_read);
}
