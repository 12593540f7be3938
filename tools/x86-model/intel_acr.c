// SPDX-License-Identifier: GPL-2.0
/*
 * Auto counter reload, on the general counters. A counter's CFG_B has a bit for each
 * counter whose overflow reloads it, and the low half of its CFG_C is the value to
 * load. A counter that reloads itself shows no overflow.
 *
 * Only injected events cause a reload.
 */
#include <asm/msr.h>

#include "intel.h"

struct acr {
	u64	causes[MAX_GENERAL];
	u64	reload[MAX_GENERAL];
};

static DEFINE_PER_CPU(struct acr, acr);

u64 *acr_register(u32 msr)
{
	u32 idx = (msr - MSR_IA32_PMC_V6_GP0_CTR) / MSR_IA32_PMC_V6_STEP;
	struct acr *a = raw_cpu_ptr(&acr);

	if (!model_has(MODEL_ACR) || idx >= this_core_type()->general)
		return NULL;

	switch (msr - idx * MSR_IA32_PMC_V6_STEP) {
	case MSR_IA32_PMC_V6_GP0_CFG_B:
		return &a->causes[idx];
	case MSR_IA32_PMC_V6_GP0_CFG_C:
		return &a->reload[idx];
	}

	return NULL;
}

/* Inject *@count events, up to one overflow at a time. @count is a member of @in. */
static void inject_ring(struct injection *in, u64 *count)
{
	struct bank *bank = this_cpu_ptr(&core_bank);
	struct acr *a = this_cpu_ptr(&acr);

	for (u64 left = *count; left; left -= *count) {
		u64 wrapped = 0;
		int idx;

		*count = left;
		for (idx = 0; idx < MAX_GENERAL; idx++) {
			if (counter_gain(bank, idx, in) && counter_left(bank, idx))
				*count = min(*count, counter_left(bank, idx));
		}

		for (idx = 0; idx < MAX_GENERAL; idx++) {
			if (counter_gain(bank, idx, in) && counter_left(bank, idx) == *count)
				wrapped |= BIT_ULL(idx);
		}

		bank_inject(bank, in);
		for (idx = 0; idx < MAX_GENERAL; idx++) {
			if (a->causes[idx] & wrapped)
				counter_load(bank, idx,
					     a->reload[idx] | GENMASK_ULL(COUNTER_BITS - 1, 32));
		}
		bank_raise_overflows();
	}
}

void acr_inject(const struct injection *in)
{
	struct injection user = *in, kernel = *in;

	user.kernel = 0;
	inject_ring(&user, &user.user);
	kernel.user = 0;
	inject_ring(&kernel, &kernel.kernel);
}
