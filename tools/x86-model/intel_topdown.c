// SPDX-License-Identifier: GPL-2.0
/*
 * PERF_METRICS: eight bytes, each the share of fixed counter 3's slots that went
 * to one topdown category since software cleared both registers.
 *
 * A test gives slots to a category by injecting the driver's code for its metric.
 * All other slots are split in fixed proportions.
 */
#include <linux/math64.h>

#include "intel.h"

#define NR_METRICS	INTEL_TD_METRIC_NUM
/* Metrics 4 to 7 are each a part of the metric that is four below. */
#define NR_LEVEL_1	4

/**
 * struct topdown - the slots whose category is known
 * @given:	how many went to each metric
 * @total:	how many there are
 */
struct topdown {
	u64	given[NR_METRICS];
	u64	total;
};

static DEFINE_PER_CPU(struct topdown, topdown);

static u64 slots_now(void)
{
	return counter_value(raw_cpu_ptr(&core_bank), SLOTS_IDX);
}

u64 topdown_read_metrics(void)
{
	static const u8 percent[NR_METRICS] = { 40, 10, 20, 30, 10, 5, 15, 20 };
	struct topdown *t = raw_cpu_ptr(&topdown);
	u64 slots = slots_now(), others = slots - min(slots, t->total), metrics = 0;

	for (int i = 0; slots && i < NR_METRICS; i++) {
		u64 part = min(slots, t->given[i] + div_u64(others * percent[i], 100));

		metrics |= DIV64_U64_ROUND_CLOSEST(part * 0xff, slots) << (8 * i);
	}

	return metrics;
}

/* Software writes the slots first. */
void topdown_write_metrics(u64 metrics)
{
	struct topdown *t = raw_cpu_ptr(&topdown);

	t->total = slots_now();
	for (int i = 0; i < NR_METRICS; i++)
		t->given[i] = div_u64(t->total * (u8)(metrics >> (8 * i)), 0xff);
}

void topdown_inject(struct injection *in)
{
	u64 gain, metric = (in->event - INTEL_TD_METRIC_RETIRING) >> 8;
	struct topdown *t = this_cpu_ptr(&topdown);

	if (metric >= NR_METRICS || (in->event & ARCH_PERFMON_EVENTSEL_EVENT))
		return;

	in->event = INTEL_TD_SLOTS;
	gain = counter_gain(this_cpu_ptr(&core_bank), SLOTS_IDX, in);

	t->total += gain;
	t->given[metric] += gain;
	if (metric >= NR_LEVEL_1)
		t->given[metric - NR_LEVEL_1] += gain;
}
