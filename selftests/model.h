/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A model of perf events, which predicts the errno and the counts for a sequence of calls. The
 * model itself makes no system call.
 */
#ifndef PERF_EXT_MODEL_H
#define PERF_EXT_MODEL_H

#include "source.h"

#define NR_EVENTS	24
#define NR_TASKS	4
/* The task index of an event that watches a CPU or a cgroup, or has no thread */
#define NO_TASK		NR_TASKS

/**
 * struct instance - an event as it was opened, or a child's copy of it
 * @leader:	the event whose instance in this task is the leader; NULL if there is no instance
 * @enabled:	the instance is enabled, whatever the state of its leader
 * @on_exec:	an exec has yet to enable the instance
 * @count:	the count since the last reset
 */
struct instance {
	struct event *leader;
	bool enabled, on_exec;
	__u64 count;
};

/**
 * struct event - what a file descriptor stands for
 * @attr:	the attributes that the event was opened with
 * @scope:	what the event monitors
 * @cpu:	the cpu argument of the open
 * @movable:	the event was opened with PERF_FLAG_MOVABLE or PERF_FLAG_DETACHED
 * @detached:	the event is movable, and was given no thread
 * @home:	the index in @in of the original, the instance that is not inherited
 * @in:		the instances, by task
 * @serial:	the order of opening, from 1; 0 for a free slot
 * @ended:	the exit or exec of its thread removed the original from its context
 * @paused:	the event is paused, whatever the state of its leader
 * @pinned:	the event was opened into a pinned group
 * @unshared:	some instance may have a counter of its own, whether mapped or not
 * @mapped:	the event has been mapped, and so may have a counter of its own
 * @filter:	the only pid that the event counts, or 0
 * @child_count:	the counts of inherited copies that are gone, which no reset clears
 * @ticked:	the times may have advanced since the last read
 * @backdated:	the event lost a disabled leader, so the kernel may add the time for which
 *		the leader was disabled to the event's time_enabled
 */
struct event {
	struct perf_event_attr attr;
	enum scope scope;
	int cpu;
	bool movable, detached;
	int home;
	struct instance in[NR_TASKS + 1];
	int serial;
	bool ended, paused, pinned, unshared, mapped;
	pid_t filter;
	__u64 child_count;
	bool ticked, backdated;
};

struct task {
	pid_t pid;	/* 0 for a free slot */
	int cpu;
	enum cgroup cgroup;
};

/**
 * struct model - the whole state of the model
 * @events:	the events
 * @tasks:	the tasks; that of NO_TASK stays free
 * @nr_opened:	the last serial
 * @counters:	how many counters the PMU has
 * @reserved:	how many counters are taken in every task by events outside the model
 * @crowded:	some CPU has been short of counters
 */
struct model {
	struct event events[NR_EVENTS];
	struct task tasks[NR_TASKS + 1];
	int nr_opened, counters, reserved;
	bool crowded;
};

extern struct model model;

#define for_each_event(e) \
	for (struct event *(e) = next_event(NULL); (e); (e) = next_event(e))

static inline struct event *next_event(struct event *e)
{
	for (e = e ? e + 1 : model.events; e < model.events + NR_EVENTS; e++) {
		if (e->serial)
			return e;
	}
	return NULL;
}

static inline struct event *leader_of(struct event *e)
{
	return e->in[e->home].leader;
}

/* One function for each call into the kernel. Those that can fail return 0 or -errno. */
int model_open(struct event *e, struct event *leader);
void model_close(struct event *e);
int model_ioctl(struct event *e, unsigned long request, int flags);
int model_map(struct event *e);
int model_filter(struct event *e, pid_t pid);
/* Attach, or for NO_TASK detach. */
int model_move(struct event *e, int task);
void model_fork(int parent, int child, pid_t pid);
void model_exec(int task);
void model_exit(int task);
/* Call this after each of the functions above. */
void model_settle(void);

__u64 model_count(struct event *e);
/* Can the times of @e advance? */
bool model_ticks(struct event *e);
bool model_is_paused(struct event *e, int task);
/* The events that @leader leads, in the order of a read. Returns how many. */
int model_group(struct event *leader, struct event **members);

/* What each occurrence in @task adds to @e, if @e has a counter */
int model_weight(struct event *e, int task);
/* Is @e sure to have a counter all the time that @task runs? */
bool model_is_on(struct event *e, int task);
/* Would the pinned groups always fit, if one took another counter? */
bool model_can_pin_more(void);
/* The counters that pinned CPU events hold on @cpu, if all mapped events share or if none does */
int model_pinned_on(int cpu, bool mapped_share);

#endif /* PERF_EXT_MODEL_H */
