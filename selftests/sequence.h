/* SPDX-License-Identifier: GPL-2.0 */
/* Sequences of random calls on the events of a source, checked against the model in model.h */
#ifndef PERF_EXT_SEQUENCE_H
#define PERF_EXT_SEQUENCE_H

#include <stdbool.h>

/* How many of the events of other_event() a sequence uses */
#define NR_OTHER_EVENTS 6

/*
 * Run @nr_ops operations, and report them under the name @program. Unless @alone, other
 * threads use the source too, and CGROUP_INNER is left to them. The caller must be in
 * CGROUP_APART.
 *
 * Returns false at the first mismatch, and prints the steps that led to it.
 */
bool run_sequences(const char *program, long nr_ops, bool alone);

/* Keep disabled events open, so that other events do not pay for being the first or the last. */
void open_idle_events(void);

#endif /* PERF_EXT_SEQUENCE_H */
