/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A source is a kind of event, together with work that makes the event count a
 * known amount, the unit. One test body runs over several sources.
 *
 * "cpu" is the core PMU. If debugfs has pmu_model/, the x86 driver is running on
 * the register model, an out-of-tree simulation of the PMU's registers, and the
 * test injects the counts. Otherwise the event counts the branches of a loop, or
 * failing that its instructions, which needs a quiet machine. On a PMU that counts
 * only cycles, the unit is not known.
 * "fixed" is the event for Intel's fixed counter of instructions.
 * "test_core" is the test PMU of that name, which counts what the test injects.
 *
 * "tracepoint", "kprobe", "uprobe", "tracefs_kprobe" and "tracefs_uprobe" count
 * calls, and "breakpoint" counts writes to a variable. "page_faults", "cpu_clock"
 * and "task_clock" have no known unit: work only makes their counts grow.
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
 * @modelled:	whether its PMU is the register model
 * @run:	does one unit of work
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

/* Call machine_prepare() and select a source. Returns why the test cannot run, or NULL. */
const char *source_prepare(const char *name);
/* Is the core PMU a model of Intel's, and not of AMD's? */
bool has_fixed_counters(void);
/* Do two events that count the same work agree to the last count? */
bool source_is_exact(void);
/* Returns true if two such events have counts that agree as far as they can. */
bool counts_agree(__u64 first, __u64 second);

/* Change the size of a unit. Only for a source with source::limited and a known unit. */
void set_unit(int unit);
void work(int units);
/* Replace the process with one that does the work and exits. */
void exec_work(int units);
/* Fork a child that calls exec_work(). Returns with the child stopped just after the exec. */
pid_t exec_and_hold(int units);
/* Let the child of exec_and_hold() do its work, and return its exit status. */
int let_go(pid_t child);
/* Returns true if @value is the right count for @units of work, and otherwise prints both. */
bool is_count_of(__u64 value, int units);

/* Returns false if only one of several equal events would count, as with QEMU's x86 breakpoints. */
bool copies_count(void);
/*
 * The @nr-th of many different events on the source's PMU. Each can use any general counter, and
 * none counts injected work.
 */
struct perf_event_attr other_event(int nr);
/* A sampling event that overflows @per_unit times in a unit of work */
struct perf_event_attr sampler(int per_unit);

/* Returns how many general counters the source's PMU has, but at most @limit. */
int general_counters(int limit);
/* Returns how many counters are left by the pinned events in @scope or of higher priority. */
int free_counters(enum scope scope);
/* Open pinned events, the fillers, on home_cpu until only @spare counters are left. */
void leave_counters(int spare);

/*
 * Start the meter, an event that counts the caller's instructions in the kernel. Returns the
 * reason why that cannot be done, or NULL.
 */
const char *meter_prepare(void);
__u64 read_meter(void);

#endif /* PERF_EXT_SOURCE_H */
