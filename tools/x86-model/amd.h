/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PMU_MODEL_AMD_H
#define PMU_MODEL_AMD_H

#include "model.h"

#define NR_CORE_COUNTERS	6
#define NR_L3_COUNTERS		6
#define NR_DF_COUNTERS		4

/* amd.c: recompute what the calling CPU's counters do */
void amd_apply_controls(void);

/* amd_uncore.c: as the members of struct vendor */
bool amd_units_read_msr(u32 msr, u64 *val);
bool amd_units_write_msr(u32 msr, u64 val);
bool amd_units_read_pmc(u32 index, u64 *val);
void amd_units_inject(const struct injection *in);
int amd_units_init(struct dentry *dir);

/* amd_ibs.c. The *_register() functions return NULL for an MSR that is not theirs. */
u64 *ibs_register(u32 msr);
u32 ibs_model_caps(void);
void ibs_inject(const struct injection *in);
void ibs_model_init(void);

/* amd_brs.c. Call brs_written() after a write to a register. */
u64 *brs_register(u32 msr);
void brs_written(void);
bool brs_holds_nmi(int idx);
/* As bank_inject() for the calling CPU, with the user events as branches */
void brs_inject(const struct injection *in);

/* amd_lbr.c */
#define NR_AMD_LBRS	16
u64 *amd_lbr_register(u32 msr);
void amd_lbr_model_init(struct dentry *dir);

#endif /* PMU_MODEL_AMD_H */
