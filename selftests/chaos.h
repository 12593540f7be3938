/* SPDX-License-Identifier: GPL-2.0 */
/* Threads that make random calls on the same events, while the machine changes under them */
#ifndef PERF_EXT_CHAOS_H
#define PERF_EXT_CHAOS_H

#include <stdbool.h>
#include <sys/types.h>

/*
 * Start on @nr_ops operations. They open events on @victim too, but leave it
 * and CGROUP_INNER alone otherwise. They pin nothing in the context of home_cpu.
 * Of the test PMUs they remove all but the source's, and test_uncore if asked.
 */
void chaos_start(long nr_ops, pid_t victim, bool remove_uncore);
bool chaos_goes_on(void);
/* Wait for the threads and report. If not @ok or a call went wrong, print their last steps. */
bool chaos_end(bool ok);

#endif /* PERF_EXT_CHAOS_H */
