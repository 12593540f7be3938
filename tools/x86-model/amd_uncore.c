// SPDX-License-Identifier: GPL-2.0
/*
 * AMD's uncore units: each pair of CPUs has an L3 cache and, on a Zen 4, a node
 * of the data fabric. A CPU reaches only its own pair's counters, so a read on
 * the wrong CPU gives a wrong count.
 */
#include <linux/cpuhotplug.h>

#include <asm/cpufeature.h>
#include <asm/msr.h>

#include "amd.h"

/**
 * struct unit - a kind of uncore unit
 * @feature:	what the model must have for the unit to exist
 * @msr:	the first event select. Event selects and counters alternate.
 * @start:	the first MSR to watch. Those outside the counters catch a bad index.
 * @end:	the MSR after the last to watch
 * @rdpmc:	RDPMC's index for the first counter
 * @nr:		the number of counters
 * @bank:	the counters
 */
struct unit {
	enum model_feature	feature;
	u32			msr, start, end;
	u32			rdpmc;
	int			nr;
	struct bank __percpu	*bank;
};

static DEFINE_PER_CPU(struct bank, l3_bank);
static DEFINE_PER_CPU(struct bank, df_bank);

static const struct unit units[] = {
	{
		.feature	= MODEL_L3,
		.msr		= MSR_F16H_L2I_PERF_CTL,
		.start		= MSR_F16H_L2I_PERF_CTL - 2,
		.end		= MSR_F15H_NB_PERF_CTL - 2,
		.rdpmc		= 10,
		.nr		= NR_L3_COUNTERS,
		.bank		= &l3_bank,
	}, {
		.feature	= MODEL_DF,
		.msr		= MSR_F15H_NB_PERF_CTL,
		.start		= MSR_F15H_NB_PERF_CTL - 2,
		.end		= MSR_F15H_NB_PERF_CTL + 32,
		.rdpmc		= 6,
		.nr		= NR_DF_COUNTERS,
		.bank		= &df_bank,
	},
};

#define UNITS_END	(units + ARRAY_SIZE(units))

static struct bank *bank_of(const struct unit *unit)
{
	return per_cpu_ptr(unit->bank, first_of_pair());
}

/* Returns whether @msr is a unit's, and sets @bank unless the index @idx is bad. */
static bool locate(u32 msr, struct bank **bank, int *idx)
{
	for (const struct unit *unit = units; unit < UNITS_END; unit++) {
		if (msr < unit->start || msr >= unit->end || !model_has(unit->feature))
			continue;

		*idx = (int)(msr - unit->msr) >> 1;
		*bank = is_counter(*idx, unit->nr) ? bank_of(unit) : NULL;
		return true;
	}

	return false;
}

bool amd_units_read_msr(u32 msr, u64 *val)
{
	struct bank *bank;
	int idx;

	if (!locate(msr, &bank, &idx))
		return false;

	if (bank)
		*val = msr & 1 ? counter_value(bank, idx) : bank->ctl[idx];
	return true;
}

bool amd_units_write_msr(u32 msr, u64 val)
{
	struct bank *bank;
	int idx;

	if (!locate(msr, &bank, &idx))
		return false;

	if (bank && (msr & 1))
		counter_load(bank, idx, val);
	else if (bank)	/* These event selects have no USR or OS bit: count everything as USR. */
		counter_control(bank, idx, val | ARCH_PERFMON_EVENTSEL_USR);
	return true;
}

bool amd_units_read_pmc(u32 index, u64 *val)
{
	for (const struct unit *unit = units; unit < UNITS_END; unit++) {
		if (index - unit->rdpmc < unit->nr && model_has(unit->feature)) {
			*val = counter_value(bank_of(unit), index - unit->rdpmc);
			return true;
		}
	}

	return false;
}

void amd_units_inject(const struct injection *in)
{
	for (const struct unit *unit = units; unit < UNITS_END; unit++)
		bank_inject(bank_of(unit), in);
}

/*
 * Give each pair of CPUs an LLC id and a node id, for the uncore driver. The LLC ids match
 * none that the topology code derives, so the scheduler's domains do not change.
 */
static int pair_cpus(unsigned int cpu)
{
	cpu_data(cpu).topo.llc_id = 0x80 + cpu / 2;
	if (model_has(MODEL_DF))
		cpu_data(cpu).topo.amd_node_id = cpu / 2;
	return 0;
}

int amd_units_init(struct dentry *dir)
{
	/* The uncore driver requires TOPOEXT. The topology code has run, and is not affected. */
	set_cpu_cap(&boot_cpu_data, X86_FEATURE_TOPOEXT);

	/* The hotplug state before the uncore driver reads the ids is unused on x86. */
	return cpuhp_setup_state(CPUHP_AP_PERF_X86_AMD_UNCORE_STARTING - 1,
				 "x86/pmu_model:starting", pair_cpus, NULL);
}
