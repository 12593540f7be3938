/* SPDX-License-Identifier: GPL-2.0 */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <time.h>

#include "event.h"

#define MAX_EVENTS	10000
#define GROUP_SIZE	4

double now(clockid_t clock);
double median(double *values, int nr);
/* Voluntary context switches: a wait for a grace period shows as one. */
long sleeps(void);
struct perf_event_attr attr_named(const char *name);

/* remote.c */
void remote_reads(int cpu, int nr);
void disturbance(int cpu, int ms);

/* scale.c */
void scale(const char *kind, int nr, const char *cgroup_root);

/* threads.c */
void hold_an_event(void);
void forks(int nr);
void open_system_wide(int nr_threads);
void reopen_group(const char *name);
void move_group(const char *name, const char *old_thread, bool mapped, int size);

#endif /* WORKLOAD_H */
