// SPDX-License-Identifier: GPL-2.0
/*
 * AMD's core registers: six counters. The first 16 models of family 0x19 are a
 * Zen 3, with BRS. Later ones are a Zen 4, whose PerfMonV2 adds a global control
 * and a global status.
 */
#include <asm/cpufeature.h>
#include <asm/cpuid/api.h>
#include <asm/msr.h>
#include <asm/paravirt.h>

#include "amd.h"

/* The range runs from index -1 to the next block of MSRs, to catch a driver's bad index. */
#define CORE_START	(MSR_F15H_PERF_CTL - 2)
#define CORE_END	(MSR_F16H_L2I_PERF_CTL - 2)

#define PERFMON_LEAF	0x80000022

/* The control MSRs as the driver wrote them. control_of() derives bank->ctl from these. */
struct controls {
	u64	select[NR_CORE_COUNTERS];
	u64	global;
};

static DEFINE_PER_CPU(struct controls, controls);

static u64 control_of(struct controls *c, int idx)
{
	u64 ctl = READ_ONCE(c->select[idx]);

	if (model_has(MODEL_PERFMON_V2) && !(READ_ONCE(c->global) & BIT_ULL(idx)))
		ctl &= ~ARCH_PERFMON_EVENTSEL_ENABLE;
	if (brs_holds_nmi(idx))
		ctl &= ~ARCH_PERFMON_EVENTSEL_INT;
	return ctl;
}

static void apply_control(struct controls *c, int idx)
{
	struct bank *bank = raw_cpu_ptr(&core_bank);

	/* An NMI can change the controls again at any point. */
	while (READ_ONCE(bank->ctl[idx]) != control_of(c, idx))
		counter_control(bank, idx, control_of(c, idx));
}

void amd_apply_controls(void)
{
	for (int idx = 0; idx < NR_CORE_COUNTERS; idx++)
		apply_control(raw_cpu_ptr(&controls), idx);
}

/* Even MSRs are event selects, and odd MSRs counters. */
static int counter_index(u32 msr)
{
	return (int)(msr - MSR_F15H_PERF_CTL) >> 1;
}

static bool is_core_msr(u32 msr)
{
	return msr >= CORE_START && msr < CORE_END;
}

static bool amd_read_msr(u32 msr, u64 *val)
{
	struct bank *bank = raw_cpu_ptr(&core_bank);
	struct controls *c = raw_cpu_ptr(&controls);
	u64 *reg = ibs_register(msr) ?: amd_lbr_register(msr) ?: brs_register(msr);
	int idx = counter_index(msr);

	if (reg) {
		*val = *reg;
	} else if (is_core_msr(msr)) {
		if (is_counter(idx, NR_CORE_COUNTERS))
			*val = msr & 1 ? counter_value(bank, idx) : c->select[idx];
	} else if (msr == MSR_AMD64_PERF_CNTR_GLOBAL_CTL && model_has(MODEL_PERFMON_V2)) {
		*val = c->global;
	} else if (msr == MSR_AMD64_PERF_CNTR_GLOBAL_STATUS && model_has(MODEL_PERFMON_V2)) {
		*val = bank_status(bank);
	} else {
		return amd_units_read_msr(msr, val);
	}

	return true;
}

static bool amd_write_msr(u32 msr, u64 val)
{
	struct bank *bank = raw_cpu_ptr(&core_bank);
	struct controls *c = raw_cpu_ptr(&controls);
	u64 *reg = ibs_register(msr) ?: amd_lbr_register(msr) ?: brs_register(msr);
	int idx = counter_index(msr);

	if (reg) {
		*reg = val;
		brs_written();
	} else if (is_core_msr(msr)) {
		if (!is_counter(idx, NR_CORE_COUNTERS))
			return true;

		if (msr & 1) {
			counter_load(bank, idx, val);
		} else {
			WRITE_ONCE(c->select[idx], val);
			apply_control(c, idx);
		}
	} else if (msr == MSR_AMD64_PERF_CNTR_GLOBAL_CTL && model_has(MODEL_PERFMON_V2)) {
		WRITE_ONCE(c->global, val);
		amd_apply_controls();
	} else if (msr == MSR_AMD64_PERF_CNTR_GLOBAL_STATUS_CLR && model_has(MODEL_PERFMON_V2)) {
		bank_acknowledge(bank, val);
	} else {
		return amd_units_write_msr(msr, val);
	}

	return true;
}

static bool amd_read_pmc(u32 index, u64 *val)
{
	if (index >= NR_CORE_COUNTERS)
		return amd_units_read_pmc(index, val);

	*val = counter_value(raw_cpu_ptr(&core_bank), index);
	return true;
}

static void amd_inject(const struct injection *in)
{
	amd_units_inject(in);
	if (model_has(MODEL_IBS))
		ibs_inject(in);

	if (model_has(MODEL_BRS) && in->event == BRANCH_EVENT)
		brs_inject(in);
	else
		bank_inject(this_cpu_ptr(&core_bank), in);
}

static void zen4_cpuid(unsigned int *eax, unsigned int *ebx, unsigned int *ecx, unsigned int *edx)
{
	union cpuid_0x80000022_ebx counters = {
		.split = { .num_core_pmc = NR_CORE_COUNTERS, .num_df_pmc = NR_DF_COUNTERS },
	};

	if (*eax == IBS_CPUID_FEATURES && model_has(MODEL_IBS)) {
		*eax = ibs_model_caps();
		return;
	}

	if (model_has(MODEL_AMD_LBR))
		counters.split.lbr_v2_stack_sz = NR_AMD_LBRS;

	if (*eax != PERFMON_LEAF) {
		native_cpuid(eax, ebx, ecx, edx);
		return;
	}

	*eax = 1;	/* PerfMonV2 */
	*ebx = counters.full;
	*ecx = 0;
	*edx = 0;
}

static int __init amd_init(struct dentry *dir)
{
	if (model_has(MODEL_IBS))
		ibs_model_init();
	if (model_has(MODEL_AMD_LBR))
		amd_lbr_model_init(dir);

	return amd_units_init(dir);
}

const struct vendor * __init amd_model_setup(unsigned long wanted)
{
	static const struct vendor amd __refconst = {
		.read_msr	= amd_read_msr,
		.write_msr	= amd_write_msr,
		.read_pmc	= amd_read_pmc,
		.inject		= amd_inject,
		.init		= amd_init,
	};

	model_kind = "zen1";
	model_features = BIT(MODEL_L3);
	setup_force_cpu_cap(X86_FEATURE_PERFCTR_CORE);
	setup_force_cpu_cap(X86_FEATURE_PERFCTR_LLC);

	if (boot_cpu_data.x86 == 0x19 && boot_cpu_data.x86_model < 0x10) {
		model_kind = "zen3";
		model_features |= BIT(MODEL_BRS);
		setup_force_cpu_cap(X86_FEATURE_BRS);
	} else if (boot_cpu_data.x86 >= 0x19) {
		model_kind = "zen4";
		model_features |= BIT(MODEL_DF) | BIT(MODEL_PERFMON_V2);
		pv_ops.cpu.cpuid = zen4_cpuid;
		setup_force_cpu_cap(X86_FEATURE_PERFMON_V2);
		setup_force_cpu_cap(X86_FEATURE_PERFCTR_NB);
		model_features |= wanted &
				  (BIT(MODEL_IBS) | BIT(MODEL_IBS_DIS) | BIT(MODEL_AMD_LBR));
	}

	if (model_has(MODEL_IBS))
		setup_force_cpu_cap(X86_FEATURE_IBS);
	if (model_has(MODEL_AMD_LBR))
		setup_force_cpu_cap(X86_FEATURE_AMD_LBR_V2);

	return &amd;
}
