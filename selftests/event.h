/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Helpers to open, read and map perf events. Only try_open() reports an error; the other
 * functions that open an event abort the test if that fails.
 */
#ifndef PERF_EXT_EVENT_H
#define PERF_EXT_EVENT_H

#include <linux/perf_event.h>

#include "machine.h"

#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* What an event is attached to. In each scope it counts what the caller does on home_cpu. */
enum scope { SCOPE_TASK, SCOPE_CPU, SCOPE_CGROUP, SCOPE_NESTED_CGROUP, NR_SCOPES };

struct reading {
	__u64 value, enabled, running;
};

/* Returns the fd or -errno. PERF_TYPE_HARDWARE and PERF_TYPE_RAW mean core_pmu. */
int try_open(struct perf_event_attr attr, pid_t pid, int cpu, int group, unsigned long flags);
int open_on(struct perf_event_attr attr, pid_t pid, int cpu);
int open_in(struct perf_event_attr attr, enum scope scope, int group);
int open_event(struct perf_event_attr attr, enum scope scope);
void close_all(int *fds, int nr);

/* The result is all zero for an event in the error state. */
struct reading read_event(int fd);
__u64 count_of(int fd);
/* Returns true if the event has been enabled, and has run for all of that time. */
bool is_full(int fd);
void event_ioctl(int fd, unsigned long request);

/* Returns the text of the event's fdinfo file, in a static buffer. */
const char *info_of(int fd);
/* Returns "yes" if the event shares a counter, and otherwise the share_reason from fdinfo. */
const char *sharing(int fd);

static inline struct perf_event_attr pinned(struct perf_event_attr attr)
{
	attr.pinned = 1;
	return attr;
}

static inline struct perf_event_attr unshared(struct perf_event_attr attr)
{
	attr.no_share = 1;
	return attr;
}

static inline struct perf_event_attr disabled(struct perf_event_attr attr)
{
	attr.disabled = 1;
	return attr;
}

static inline struct perf_event_attr inherited(struct perf_event_attr attr)
{
	attr.inherit = 1;
	return attr;
}

static inline struct perf_event_attr sampling(struct perf_event_attr attr, __u64 period)
{
	attr.sample_period = period;
	return attr;
}

struct perf_event_attr event_attr(__u32 type, __u64 config);
/* The type of a PMU, or -1 */
int pmu_type(const char *name);

/* Map the control page, and a ring buffer that is too large for any test to fill. */
struct perf_event_mmap_page *map_event(int fd);
/* Returns the next record of @type after @record, or the first if @record is NULL. */
struct perf_event_header *next_record(struct perf_event_mmap_page *page,
				      struct perf_event_header *record, __u32 type);
int count_records(struct perf_event_mmap_page *page, __u32 type);

/* Ask that user space may read the event's counter. Returns false if it cannot. */
bool allow_user_read(struct perf_event_attr *attr);
__u64 read_register(unsigned int index);

/* Read the count of a mapped event from user space, as described in perf_event.h. */
__u64 count_from_page(struct perf_event_mmap_page *page);

#endif /* PERF_EXT_EVENT_H */
