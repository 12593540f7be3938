/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Things to count, each with work of a known size. One test body runs over
 * several sources.
 *
 * "cpu" is the core PMU. On a model of its registers the test injects the
 * counts. Elsewhere it counts the instructions of a loop, which wants a quiet
 * machine. Where there are only cycles, little is known about the count.
 * "fixed" is an event that goes on a fixed counter of Intel's, on the model.
 *
 * "tracepoint", "kprobe", "uprobe", "tracefs_kprobe" and "tracefs_uprobe" count
 * calls, and "breakpoint" writes. Of "page_faults", "cpu_clock" and "task_clock"
 * we know only that work adds to them.
 */
#ifndef PERF_EXT_SOURCE_H
#define PERF_EXT_SOURCE_H

#include "event.h"

#define MODEL(file)	DEBUGFS("pmu_model/" file)
#define TEST_CORE(file)	DEBUGFS("perf_test_core/" file)
#define TEST_CPU(file)	DEBUGFS("perf_test_cpu/" file)
#define MAX_FILLERS	64

/**
 * struct source - what the current test counts
 * @name:	as given to source_prepare()
 * @attr:	an event that counts the work
 * @unit:	what one unit of work counts; 0 if that is not known
 * @slack:	how much the test's own code may add to a count
 * @limited:	whether its PMU can run out of counters
 * @modelled:	whether that is the register model
 * @run:	does one unit
 */
struct source {
	const char *name;
	struct perf_event_attr attr;
	__u64 unit;
	__u64 slack;
	bool limited;
	bool modelled;
	void (*run)(void);
};

extern struct source source;

/* Prepare the machine too. Returns why the test cannot run, or NULL. */
const char *source_prepare(const char *name);
/* Is the core PMU a model of Intel's, and not of AMD's? */
bool has_fixed_counters(void);

/* For a source that is limited, and whose unit is known */
void set_unit(int unit);
void work(int units);
/* Replace the process with one that does the work and exits. */
void exec_work(int units);
/* Fork a child for exec_work(), which stops once it has made the exec. */
pid_t exec_and_hold(int units);
/* Let that child do its work, and return its exit status. */
int let_go(pid_t child);
/* Is @value what @units of work count? Says what was wrong if not. */
bool is_count_of(__u64 value, int units);

/* Do several events on one thread all count? QEMU's x86 mixes up its breakpoints. */
bool copies_count(void);
/* The @nr-th of many events on the same PMU, all different, and not the work */
struct perf_event_attr other_event(int nr);
/* A sampling event that overflows @per_unit times in a unit of work */
struct perf_event_attr sampler(int per_unit);

/* The counters that nothing pinned in @scope or above has taken */
int free_counters(enum scope scope);
/* Pin fillers on home_cpu until only @spare counters are left. */
void leave_counters(int spare);

/* Count the caller's instructions in the kernel. Returns why that cannot be done, or NULL. */
const char *meter_prepare(void);
__u64 read_meter(void);

#endif /* PERF_EXT_SOURCE_H */
