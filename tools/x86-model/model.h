/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PMU_MODEL_H
#define PMU_MODEL_H

#include <linux/percpu.h>
#include <linux/perf_event.h>

#define NR_GENERAL	6
#define NR_FIXED	3
#define NR_COUNTERS	(NR_GENERAL + NR_FIXED)
#define COUNTER_BITS	48
#define COUNTER_MASK	GENMASK_ULL(COUNTER_BITS - 1, 0)
#define COUNTER_SIGN	BIT_ULL(COUNTER_BITS - 1)

/**
 * struct bank - the counters of a CPU or a cache
 * @ctl:	what each one counts now, in the format of an event select register
 * @state:	a counter's rate above its 48-bit offset; one word, so that an
 *		NMI never sees half an update
 * @armed:	counters that were loaded and have not overflowed since
 * @overflowed:	those that have, until the driver acknowledges it
 */
struct bank {
	u64		ctl[NR_COUNTERS];
	u64		state[NR_COUNTERS];
	unsigned long	armed;
	unsigned long	overflowed;
};

DECLARE_PER_CPU(struct bank, core_bank);

u64 counter_value(struct bank *bank, int idx);
void counter_load(struct bank *bank, int idx, u64 value);
void counter_control(struct bank *bank, int idx, u64 ctl);
bool counter_overflows(struct bank *bank, int idx);
/* Warns if not. */
bool is_counter(int idx, int nr);

/**
 * struct vendor - one maker's registers
 * @read_msr:	returns false for an MSR that is not the model's
 * @write_msr:	the same
 * @read_pmc:	returns false for a counter that does not exist
 * @init:	adds to the files in debugfs, before the uncore drivers load
 * @cache_bank:	the counters that the calling CPU shares with others; optional
 */
struct vendor {
	bool (*read_msr)(u32 msr, u64 *val);
	bool (*write_msr)(u32 msr, u64 val);
	bool (*read_pmc)(u32 index, u64 *val);
	int (*init)(struct dentry *dir);
	struct bank *(*cache_bank)(void);
};

const struct vendor *amd_model_setup(void);
const struct vendor *intel_model_setup(void);

u64 *lbr_register(u32 msr);
int lbr_model_init(struct dentry *dir);

#endif /* PMU_MODEL_H */
