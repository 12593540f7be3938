/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PMU_MODEL_INTEL_H
#define PMU_MODEL_INTEL_H

#include "model.h"

/* The bank's index of fixed counter 3, which counts topdown slots */
#define SLOTS_IDX	(MAX_GENERAL + 3)

/**
 * struct core_type - a microarchitecture
 * @general:	the number of general counters
 * @fixed:	the number of fixed counters
 * @metrics:	whether there is a PERF_METRICS
 * @offcore:	the events that use MSR_OFFCORE_RSP_0 and MSR_OFFCORE_RSP_1
 */
struct core_type {
	int	general;
	int	fixed;
	bool	metrics;
	u16	offcore[2];
};

/* Convert between a bitmap of a bank's counters and the layout of the global MSRs. */
static inline u64 to_global(unsigned long counters)
{
	return (counters & GENMASK(MAX_GENERAL - 1, 0)) |
	       (u64)(counters >> MAX_GENERAL) << INTEL_PMC_IDX_FIXED;
}

static inline unsigned long from_global(u64 bits)
{
	return (bits & GENMASK(MAX_GENERAL - 1, 0)) |
	       ((bits >> INTEL_PMC_IDX_FIXED) & GENMASK(MAX_FIXED - 1, 0)) << MAX_GENERAL;
}

/* intel_acr.c: the calling CPU's copy of @msr, or NULL; and bank_inject() with reloads */
u64 *acr_register(u32 msr);
void acr_inject(const struct injection *in);

/* intel_bts.c: record the user events of @in as branches */
void bts_inject(const struct injection *in);

/* intel_cpu.c */
void intel_model_identify(unsigned long wanted);
const struct core_type *this_core_type(void);
u64 intel_model_capabilities(void);
int intel_model_version(void);
int pebs_format(void);

/* intel_lbr.c: the calling CPU's copy of @msr, or NULL if that is no LBR register */
u64 *lbr_register(u32 msr);
void lbr_model_init(struct dentry *dir);

/* intel_pebs.c */
bool pebs_read_msr(u32 msr, u64 *val);
bool pebs_write_msr(u32 msr, u64 val);
/* Write the records that are due. Call this before the driver can see a counter. */
void pebs_catch_up(void);
/* The global status, given the bits of the counters, and a write to the MSR that clears it */
u64 pebs_status(u64 counters);
void pebs_acknowledge(u64 bits);
/* As bank_inject() for the calling CPU, with a record at each overflow */
void pebs_inject(const struct injection *in);
int pebs_model_init(void);

/* intel_topdown.c */
u64 topdown_read_metrics(void);
void topdown_write_metrics(u64 metrics);
/* If @in is for a metric, give the slots to that metric, and make @in one for the slots. */
void topdown_inject(struct injection *in);

/* intel_uncore.c: as the members of struct vendor */
bool intel_units_read_msr(u32 msr, u64 *val);
bool intel_units_write_msr(u32 msr, u64 val);
void intel_units_inject(const struct injection *in);

#endif /* PMU_MODEL_INTEL_H */
