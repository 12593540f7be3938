/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A unit is a piece of hardware whose counters several CPUs can read. Its owner CPU schedules
 * the events. A CPU is "inside" if the PMU lets it read them directly, and otherwise "outside".
 */
#ifndef PERF_EXT_UNIT_H
#define PERF_EXT_UNIT_H

#include "event.h"

#define READS	1000

/**
 * struct unit - the unit that the current test uses
 * @name:	the name of its PMU
 * @attr:	an event that counts only what the test injects
 * @owner:	the owner CPU
 * @inside:	another CPU that is inside
 * @outside:	a CPU that is outside, and belongs to another unit
 * @read_function: the kernel's name for the PMU's pmu::read()
 * @by_mask:	whether the PMU has pmu::readable_on_cpus()
 * @modelled:	whether a real driver runs on a model of its registers
 * @bits:	the width of a counter
 */
struct unit {
	const char *name;
	struct perf_event_attr attr;
	int owner, inside, outside;
	const char *read_function;
	bool by_mask, modelled;
	int bits;
};

extern struct unit unit;

/*
 * Call machine_prepare(), select a unit of the PMU @name, and move to the inside CPU.
 * "modelled" is the uncore PMU that sets this register model apart from the others. With the
 * prefix "shared_", a twin of unit.attr is opened, so that the test's events share a counter.
 * Returns why the test cannot run, or NULL.
 */
const char *unit_prepare(const char *name);
/* Returns the reason to skip a test that needs the unit's counters to be shared, or NULL. */
const char *unit_sharing_missing(void);
/* The path of a test PMU's file in debugfs, in a static buffer */
const char *knob(const char *file);
/* The text of a PMU's readable_on_cpus file, in a static buffer */
const char *masks_of(const char *pmu);

/* Add to the count of unit.attr. The caller must run on a CPU of the unit. */
void inject_many(__u64 count);

static inline void inject_one(void)
{
	inject_many(1);
}

int open_owned(void);
/* Count the IPIs that the caller sends, but not those sent by interrupts that hit the caller. */
int open_ipi_counter(void);
/* Returns how many IPIs the caller sends to read @fd READS times. */
__u64 ipis_for_reads(int fd);

#endif /* PERF_EXT_UNIT_H */
