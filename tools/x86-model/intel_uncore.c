// SPDX-License-Identifier: GPL-2.0
/*
 * The uncore of a Skylake client: two C-boxes, the arbiter and a fixed counter
 * for the uncore clock. Each pair of CPUs is a package. A CPU reaches only its
 * own package's counters, so a read on the wrong CPU gives a wrong count.
 */
#include "intel.h"

#define GLOBAL_CTRL	0xe01
#define GLOBAL_ENABLE	BIT_ULL(29)
/* The driver's code for the fixed counter */
#define CLOCK_EVENT	0xff

/**
 * struct box - a kind of uncore unit
 * @select:	the MSR of the first event select
 * @counter:	the MSR of the first counter
 * @nr:		the number of counters, as the driver takes it
 * @bits:	their width
 * @event:	the event of a fixed counter, or 0
 */
struct box {
	u32	select;
	u32	counter;
	int	nr;
	int	bits;
	u16	event;
};

static const struct box boxes[] = {
	{ .select = 0x700, .counter = 0x706, .nr = 4, .bits = 44 },
	{ .select = 0x710, .counter = 0x716, .nr = 4, .bits = 44 },
	{ .select = 0x3b2, .counter = 0x3b0, .nr = 2, .bits = 44 },
	{ .select = 0x394, .counter = 0x395, .nr = 1, .bits = 48, .event = CLOCK_EVENT },
};

#define NR_BOXES	ARRAY_SIZE(boxes)

struct package {
	u64		global;
	u64		select[NR_BOXES][MAX_GENERAL];
	struct bank	banks[NR_BOXES];
};

static DEFINE_PER_CPU(struct package, packages);

static struct package *this_package(void)
{
	return per_cpu_ptr(&packages, first_of_pair());
}

static void apply_controls(struct package *p)
{
	for (int box = 0; box < NR_BOXES; box++) {
		for (int idx = 0; idx < boxes[box].nr; idx++) {
			u64 ctl = p->select[box][idx] | boxes[box].event;

			/* There is no USR or OS bit: count everything as USR. */
			ctl = (ctl | ARCH_PERFMON_EVENTSEL_USR) & ~ARCH_PERFMON_EVENTSEL_INT;
			if (!(p->global & GLOBAL_ENABLE))
				ctl &= ~ARCH_PERFMON_EVENTSEL_ENABLE;
			if (ctl != p->banks[box].ctl[idx])
				counter_control(&p->banks[box], idx, ctl);
		}
	}
}

static u64 *control_register(struct package *p, u32 msr)
{
	for (int box = 0; box < NR_BOXES; box++) {
		if (msr - boxes[box].select < boxes[box].nr)
			return &p->select[box][msr - boxes[box].select];
	}

	return msr == GLOBAL_CTRL ? &p->global : NULL;
}

/* The box that has the counter @msr, or -1 */
static int box_of_counter(u32 msr)
{
	for (int box = 0; box < NR_BOXES; box++) {
		if (msr - boxes[box].counter < boxes[box].nr)
			return box;
	}

	return -1;
}

bool intel_units_read_msr(u32 msr, u64 *val)
{
	struct package *p;
	u64 *control;
	int box;

	if (!model_has(MODEL_UNCORE))
		return false;

	p = this_package();
	control = control_register(p, msr);
	box = box_of_counter(msr);

	if (control)
		*val = *control;
	else if (box >= 0)
		*val = counter_value(&p->banks[box], msr - boxes[box].counter) &
		       GENMASK_ULL(boxes[box].bits - 1, 0);

	return control || box >= 0;
}

bool intel_units_write_msr(u32 msr, u64 val)
{
	struct package *p;
	u64 *control;
	int box;

	if (!model_has(MODEL_UNCORE))
		return false;

	p = this_package();
	control = control_register(p, msr);
	box = box_of_counter(msr);

	if (control) {
		*control = val;
		apply_controls(p);
	} else if (box >= 0) {
		counter_load(&p->banks[box], msr - boxes[box].counter, val);
	}

	return control || box >= 0;
}

void intel_units_inject(const struct injection *in)
{
	for (int box = 0; box < NR_BOXES && model_has(MODEL_UNCORE); box++)
		bank_inject(&this_package()->banks[box], in);
}
