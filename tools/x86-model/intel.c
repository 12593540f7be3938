// SPDX-License-Identifier: GPL-2.0
/*
 * Intel's core registers: the counters of the architectural PMU, and the MSRs
 * that control them.
 *
 * With TSX_FORCE_ABORT, debugfs' pmu_model/tfa_violations counts the times that
 * counter 3 was enabled while transactions, which corrupt it, were allowed.
 */
#include <asm/msr.h>

#include "intel.h"

/* The MSRs to watch in each range. Those past the last counter catch a driver's bad index. */
#define WINDOW		10

#define RDPMC_FIXED	INTEL_PMC_FIXED_RDPMC_BASE
#define TFA_COUNTER	3

/* The control MSRs as the driver wrote them. control_of() derives bank->ctl from these. */
struct controls {
	u64	select[MAX_GENERAL];
	u64	fixed;
	u64	global;
	u64	response[2];
	u64	load_latency;
	u64	frontend;
	u64	force_abort;
};

static DEFINE_PER_CPU(struct controls, controls);
static DEFINE_PER_CPU(bool, tfa_violated);
static DEFINE_PER_CPU(u64, tfa_violations);

static u64 fixed_control(u64 fixed, int nr)
{
	/* Instructions, cycles, and the driver's codes for reference cycles and slots */
	static const u16 events[MAX_FIXED] = { 0x00c0, 0x003c, 0x0300, INTEL_TD_SLOTS };
	u64 bits = fixed >> (nr * INTEL_FIXED_BITS_STRIDE);

	return events[nr] | (bits & GENMASK(3, 0) ? ARCH_PERFMON_EVENTSEL_ENABLE : 0) |
	       (bits & INTEL_FIXED_0_KERNEL ? ARCH_PERFMON_EVENTSEL_OS : 0) |
	       (bits & INTEL_FIXED_0_USER ? ARCH_PERFMON_EVENTSEL_USR : 0) |
	       (bits & INTEL_FIXED_0_ENABLE_PMI ? ARCH_PERFMON_EVENTSEL_INT : 0) |
	       (bits & ICL_FIXED_0_ADAPTIVE ? ICL_EVENTSEL_ADAPTIVE : 0);
}

static u64 control_of(struct controls *c, const struct core_type *type, int idx, u64 *response)
{
	u64 ctl = idx < MAX_GENERAL ? READ_ONCE(c->select[idx]) :
				      fixed_control(READ_ONCE(c->fixed), idx - MAX_GENERAL);
	u16 event = ctl & INTEL_ARCH_EVENT_MASK;

	/* The two offcore events differ only in their MSR, so both count as the first. */
	*response = 0;
	if (event == type->offcore[0] || event == type->offcore[1]) {
		*response = READ_ONCE(c->response[event == type->offcore[1]]);
		ctl = (ctl & ~INTEL_ARCH_EVENT_MASK) | type->offcore[0];
	}

	return READ_ONCE(c->global) & to_global(BIT(idx)) ? ctl :
	       ctl & ~ARCH_PERFMON_EVENTSEL_ENABLE;
}

static void check_tfa(struct controls *c, struct bank *bank)
{
	bool violated = (bank->ctl[TFA_COUNTER] & ARCH_PERFMON_EVENTSEL_ENABLE) &&
			!(c->force_abort & MSR_TFA_RTM_FORCE_ABORT);

	if (violated && !raw_cpu_read(tfa_violated))
		raw_cpu_inc(tfa_violations);
	raw_cpu_write(tfa_violated, violated);
}

static void set_control(u64 *reg, u64 val)
{
	const struct core_type *type = this_core_type();
	struct bank *bank = raw_cpu_ptr(&core_bank);
	struct controls *c = raw_cpu_ptr(&controls);
	int first = 0, end = MAX_GENERAL + type->fixed;

	WRITE_ONCE(*reg, val);
	if (reg < &c->fixed) {
		first = reg - c->select;
		end = first + 1;
	}

	for (int idx = first; idx < end; idx++) {
		/* An NMI can change the controls again at any point. */
		for (;;) {
			u64 response, ctl = control_of(c, type, idx, &response);

			if (ctl == READ_ONCE(bank->ctl[idx]) && response == bank->response[idx])
				break;
			bank->response[idx] = response;
			counter_control(bank, idx, ctl);
		}
	}

	if (model_has(MODEL_TFA))
		check_tfa(c, bank);
	pebs_catch_up();
}

/* The index of @msr in the range at @base or, from version 6 on, at @alias; or -1 */
static int index_in(u32 msr, u32 base, u32 alias, int nr)
{
	u32 idx = msr - base;

	if (idx >= WINDOW && intel_model_version() >= 6 && !((msr - alias) % MSR_IA32_PMC_V6_STEP))
		idx = (msr - alias) / MSR_IA32_PMC_V6_STEP;

	return idx < WINDOW && is_counter(idx, nr) ? idx : -1;
}

static u64 *control_register(u32 msr)
{
	struct controls *c = raw_cpu_ptr(&controls);
	int idx;

	switch (msr) {
	case MSR_CORE_PERF_FIXED_CTR_CTRL:
		return &c->fixed;
	case MSR_CORE_PERF_GLOBAL_CTRL:
		return &c->global;
	case MSR_OFFCORE_RSP_0 ... MSR_OFFCORE_RSP_1:
		return &c->response[msr - MSR_OFFCORE_RSP_0];
	case MSR_PEBS_LD_LAT_THRESHOLD:
		return &c->load_latency;
	case MSR_PEBS_FRONTEND:
		return &c->frontend;
	case MSR_TSX_FORCE_ABORT:
		return model_has(MODEL_TFA) ? &c->force_abort : NULL;
	}

	idx = index_in(msr, MSR_ARCH_PERFMON_EVENTSEL0, MSR_IA32_PMC_V6_GP0_CFG_A,
		       this_core_type()->general);
	return idx < 0 ? NULL : &c->select[idx];
}

/* The counter that @msr names, or -1. The driver uses the full-width aliases, IA32_A_PMCx. */
static int counter_index(u32 msr)
{
	const struct core_type *type = this_core_type();
	int idx = index_in(msr, MSR_IA32_PMC0, MSR_IA32_PMC_V6_GP0_CTR, type->general);

	if (idx >= 0)
		return idx;

	idx = index_in(msr, MSR_CORE_PERF_FIXED_CTR0, MSR_IA32_PMC_V6_FX0_CTR, type->fixed);
	return idx < 0 ? -1 : MAX_GENERAL + idx;
}

/* A register whose writes have no immediate effect, or NULL */
static u64 *plain_register(u32 msr)
{
	return model_has(MODEL_LBR) ? lbr_register(msr) : acr_register(msr);
}

static bool is_metrics(u32 msr)
{
	return msr == MSR_PERF_METRICS &&
	       !WARN_ONCE(!this_core_type()->metrics, "pmu_model: no PERF_METRICS on this CPU\n");
}

static u64 read_counter(int idx)
{
	pebs_catch_up();
	return counter_value(raw_cpu_ptr(&core_bank), idx);
}

static bool intel_read_msr(u32 msr, u64 *val)
{
	u64 *reg = control_register(msr) ?: plain_register(msr);
	int idx = counter_index(msr);

	if (reg)
		*val = *reg;
	else if (idx >= 0)
		*val = read_counter(idx);
	else if (msr == MSR_CORE_PERF_GLOBAL_STATUS)
		*val = pebs_status(to_global(bank_status(raw_cpu_ptr(&core_bank))));
	else if (msr == MSR_IA32_PERF_CAPABILITIES)
		*val = intel_model_capabilities();
	else if (is_metrics(msr))
		*val = topdown_read_metrics();
	else
		return pebs_read_msr(msr, val) || intel_units_read_msr(msr, val);

	return true;
}

static bool intel_write_msr(u32 msr, u64 val)
{
	u64 *control = control_register(msr), *plain = plain_register(msr);
	struct bank *bank = raw_cpu_ptr(&core_bank);
	int idx = counter_index(msr);

	if (control) {
		set_control(control, val);
	} else if (plain) {
		*plain = val;
	} else if (idx >= 0) {
		counter_load(bank, idx, val);
	} else if (msr == MSR_CORE_PERF_GLOBAL_OVF_CTRL) {
		bank_acknowledge(bank, from_global(val));
		pebs_acknowledge(val);
	} else if (is_metrics(msr)) {
		topdown_write_metrics(val);
	} else {
		return pebs_write_msr(msr, val) || intel_units_write_msr(msr, val);
	}

	return true;
}

static bool intel_read_pmc(u32 index, u64 *val)
{
	const struct core_type *type = this_core_type();

	if (index < type->general)
		*val = read_counter(index);
	else if (index - RDPMC_FIXED < type->fixed)
		*val = read_counter(MAX_GENERAL + index - RDPMC_FIXED);
	else if (index == INTEL_PMC_FIXED_RDPMC_METRICS && type->metrics)
		*val = topdown_read_metrics();
	else
		return false;

	return true;
}

static void intel_inject(const struct injection *in)
{
	struct bank *bank = this_cpu_ptr(&core_bank);
	struct injection core = *in;

	intel_units_inject(in);

	if (this_cpu_read(controls.global) & GLOBAL_CTRL_EN_PERF_METRICS)
		topdown_inject(&core);

	if (model_has(MODEL_BTS) && in->event == BRANCH_EVENT)
		bts_inject(in);

	if (bank->precise)
		pebs_inject(&core);
	else if (model_has(MODEL_ACR))
		acr_inject(&core);
	else
		bank_inject(bank, &core);
}

static int intel_init(struct dentry *dir)
{
	if (model_has(MODEL_LBR))
		lbr_model_init(dir);
	if (model_has(MODEL_TFA))
		model_create_sum("tfa_violations", dir, &tfa_violations);

	return model_has(MODEL_PEBS) ? pebs_model_init() : 0;
}

const struct vendor * __init intel_model_setup(unsigned long wanted)
{
	static const struct vendor intel = {
		.read_msr	= intel_read_msr,
		.write_msr	= intel_write_msr,
		.read_pmc	= intel_read_pmc,
		.inject		= intel_inject,
		.init		= intel_init,
	};

	intel_model_identify(wanted);
	return &intel;
}
