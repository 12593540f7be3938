/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PMU_MODEL_H
#define PMU_MODEL_H

#include "bank.h"

/* The event whose injections BTS and BRS record */
#define BRANCH_EVENT	0xc4

enum model_feature {
	MODEL_HYBRID,
	MODEL_LBR,
	MODEL_PEBS,
	MODEL_ADAPTIVE,
	MODEL_TOPDOWN,
	MODEL_OFFCORE,
	MODEL_SNAPSHOT,
	MODEL_TFA,
	MODEL_UNCORE,
	MODEL_L3,
	MODEL_DF,
	MODEL_PERFMON_V2,
	MODEL_IBS,
	MODEL_IBS_DIS,
	MODEL_AMD_LBR,
	MODEL_BTS,
	MODEL_BRS,
	MODEL_ACR,
	MODEL_UNSTABLE,
	NR_MODEL_FEATURES
};

/**
 * struct vendor - the register layout of AMD or Intel
 * @read_msr:	returns false for an MSR that the model does not emulate
 * @write_msr:	returns false for an MSR that the model does not emulate
 * @read_pmc:	returns false for a counter that does not exist
 * @inject:	adds events to every counter that the calling CPU reaches
 * @init:	runs before the uncore drivers load; may add files to @dir in debugfs
 */
struct vendor {
	bool (*read_msr)(u32 msr, u64 *val);
	bool (*write_msr)(u32 msr, u64 val);
	bool (*read_pmc)(u32 index, u64 *val);
	void (*inject)(const struct injection *in);
	int (*init)(struct dentry *dir);
};

/* These set model_kind and model_features. @wanted is a bitmap of optional features. */
const struct vendor *amd_model_setup(unsigned long wanted);
const struct vendor *intel_model_setup(unsigned long wanted);

/* model.c */
DECLARE_PER_CPU(u64, model_accesses);
DECLARE_PER_CPU(u64, model_writes);
extern const char *model_kind;
extern unsigned long model_features;
extern const char *const model_feature_names[NR_MODEL_FEATURES];
void model_inject(const struct injection *in);

static inline bool model_has(enum model_feature feature)
{
	return model_features & BIT(feature);
}

/* CPUs 0 and 1 share their uncore units, 2 and 3 the next, and so on. The first CPU holds them. */
static inline int first_of_pair(void)
{
	return raw_smp_processor_id() & ~1;
}

/* debugfs.c */
struct dentry *model_debugfs_init(void);
/* Create a file that shows the sum of a per-CPU counter. */
void model_create_sum(const char *name, struct dentry *dir, u64 __percpu *counter);
/* Copy what a write() passes to @buf, as a string. Returns 0 or a negative errno. */
int model_copy_line(char *buf, size_t size, const char __user *ubuf, size_t len);

/* poll.c */
int model_poll_init(void);
/* Have the calling CPU polled in time for its next overflow. */
void model_poll_sooner(void);

/* nmi_after.c: if the first returns true before an MSR write, call the second after the write. */
bool nmi_after_waits(void);
void nmi_after_begin(void);
void nmi_after_init(struct dentry *dir);

/* wake.c */
void wake_after_init(struct dentry *dir);

#endif /* PMU_MODEL_H */
