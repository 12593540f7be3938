// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "model.h"

struct model model;

static int excluded_contexts(struct perf_event_attr *attr)
{
	return attr->exclude_task | attr->exclude_softirq << 1 | attr->exclude_hardirq << 2;
}

int model_group(struct event *leader, struct event **members)
{
	int i, nr = 0;

	for_each_event(e) {
		if (leader_of(e) != leader)
			continue;
		for (i = nr++; i && members[i - 1]->serial > e->serial; i--)
			members[i] = members[i - 1];
		members[i] = e;
	}
	return nr;
}

/* Returns 0 or -errno. The checks are in the kernel's order, as the first to fail decides. */
static int open_error(struct event *e, struct event *leader)
{
	struct event *members[NR_EVENTS];

	if (e->movable && e->scope != SCOPE_TASK)
		return -EINVAL;
	if (leader && leader->ended)
		return -ENODEV;
	if (e->scope == SCOPE_TASK && !e->detached && !model.tasks[e->home].pid)
		return -ESRCH;
	if (excluded_contexts(&e->attr) == 7)
		return -EINVAL;
	if (leader && (leader->movable != e->movable || leader->attr.inherit != e->attr.inherit ||
		       model_group(leader, members) >= model.counters))
		return -EINVAL;
	if (!strcmp(source.name, "test_core") &&
	    (excluded_contexts(&e->attr) || e->attr.sample_period))
		return -EOPNOTSUPP;
	if (leader && (leader_of(leader) != leader || leader->cpu != e->cpu || e->attr.pinned ||
		       leader->home != e->home || leader->detached != e->detached))
		return -EINVAL;
	return 0;
}

/* @e is filled in up to event::home. */
int model_open(struct event *e, struct event *leader)
{
	struct event *members[NR_EVENTS];
	int nr, err = open_error(e, leader);
	bool samples = false;

	if (err)
		return err;

	leader = leader ?: e;
	e->in[e->home] = (struct instance) { leader, !e->attr.disabled, e->attr.enable_on_exec };
	e->serial = ++model.nr_opened;
	e->paused = e->attr.start_paused;
	e->pinned = leader->attr.pinned;
	e->unshared = e->attr.no_share;

	nr = model_group(leader, members);
	for (int i = 0; i < nr; i++)
		samples |= !!members[i]->attr.sample_period;
	for (int i = 0; i < nr; i++)
		members[i]->unshared |= samples;
	return 0;
}

static void leave_group(struct event *e, int task)
{
	for_each_event(other) {
		if (other->in[task].leader != e)
			continue;

		other->in[task].leader = other;
		other->backdated |= !e->in[task].enabled;
	}
}

void model_close(struct event *e)
{
	for (int task = 0; task <= NO_TASK; task++)
		leave_group(e, task);
	e->serial = 0;
}

static void apply_ioctl(struct event *e, unsigned long request)
{
	if (request == PERF_EVENT_IOC_PAUSE || request == PERF_EVENT_IOC_RESUME) {
		e->paused = request == PERF_EVENT_IOC_PAUSE;
		return;
	}

	for (int task = 0; task <= NO_TASK; task++) {
		if (request == PERF_EVENT_IOC_RESET)
			e->in[task].count = 0;
		else
			e->in[task].enabled = request == PERF_EVENT_IOC_ENABLE;
	}
}

int model_ioctl(struct event *e, unsigned long request, int flags)
{
	/* The older requests ignore flags that they do not know. */
	if ((request == PERF_EVENT_IOC_PAUSE || request == PERF_EVENT_IOC_RESUME) &&
	    (flags & ~PERF_IOC_FLAG_GROUP))
		return -EINVAL;

	for_each_event(other) {
		if (flags & PERF_IOC_FLAG_GROUP ? leader_of(other) == leader_of(e) : other == e)
			apply_ioctl(other, request);
	}
	return 0;
}

int model_map(struct event *e)
{
	if (e->attr.inherit && e->cpu == -1)
		return -EINVAL;

	e->mapped = true;
	return 0;
}

int model_filter(struct event *e, pid_t pid)
{
	if (e->attr.type != PERF_TYPE_TRACEPOINT)
		return -EINVAL;
	if (e->filter)
		return -EEXIST;

	e->filter = pid;
	return 0;
}

static void rehome(struct event *e, int task)
{
	struct instance original = e->in[e->home];

	e->in[e->home] = (struct instance) {};
	e->in[task] = original;
	e->home = task;
}

int model_move(struct event *e, int task)
{
	struct event *members[NR_EVENTS];
	int nr = model_group(e, members);

	if (!e->movable)
		return -EOPNOTSUPP;
	if (task != NO_TASK && !model.tasks[task].pid)
		return -ESRCH;
	if (leader_of(e) != e)
		return -EINVAL;
	if (task == NO_TASK ? e->detached : e->home == task)
		return 0;

	for (int i = 0; i < nr; i++) {
		for (int child = 0; child < NR_TASKS; child++) {
			if (child != e->home && members[i]->in[child].leader)
				return -EBUSY;
		}
	}

	for (int i = 0; i < nr; i++) {
		rehome(members[i], task);
		members[i]->detached = task == NO_TASK;
		members[i]->ended = false;
	}
	return 0;
}

void model_fork(int parent, int child, pid_t pid)
{
	model.tasks[child] = model.tasks[parent];
	model.tasks[child].pid = pid;

	/* A copy has the state of the forking task's instance, and the original's attributes. */
	for_each_event(e) {
		struct instance *from = &e->in[parent];

		if (e->attr.inherit)
			e->in[child] = (struct instance) {
				from->leader, from->enabled, e->in[e->home].on_exec
			};
	}
}

static void take_from_task(struct event *e, int task)
{
	if (e->home == task) {
		rehome(e, NO_TASK);
	} else {
		e->child_count += e->in[task].count;
		e->in[task] = (struct instance) {};
	}
}

void model_exec(int task)
{
	for_each_event(e) {
		e->in[task].enabled |= e->in[task].on_exec;
		e->in[task].on_exec = false;
	}
	model_settle();

	for_each_event(e) {
		struct instance *in = &e->in[task];

		if (in->leader && e->attr.remove_on_exec) {
			e->ended |= e->home == task;
			leave_group(e, task);
			in->leader = e;
			take_from_task(e, task);
		}
	}
}

void model_exit(int task)
{
	for_each_event(e) {
		e->ended |= e->home == task && !e->movable;
		take_from_task(e, task);
	}
	model.tasks[task].pid = 0;
}

__u64 model_count(struct event *e)
{
	__u64 count = e->child_count;

	for (int task = 0; task <= NO_TASK; task++)
		count += e->in[task].count;
	return count;
}

/* Returns the index in event::in of the instance of @e that counts @task. */
static int place(struct event *e, int task)
{
	return e->scope == SCOPE_TASK ? task : NO_TASK;
}

static struct event *leader_in(struct event *e, int task)
{
	return e->in[place(e, task)].leader;
}

static bool is_enabled(struct event *e, int task)
{
	struct event *leader = leader_in(e, task);

	return leader && e->in[place(e, task)].enabled && leader->in[place(e, task)].enabled;
}

bool model_is_paused(struct event *e, int task)
{
	return e->paused || leader_in(e, task)->paused;
}

/* Does @e need a counter while @task runs on @cpu in @cgroup? A paused event does too. */
static bool competes(struct event *e, int task, int cpu, enum cgroup cgroup)
{
	if (!is_enabled(e, task) || (e->cpu != -1 && e->cpu != cpu))
		return false;
	if (e->scope == SCOPE_NESTED_CGROUP)
		return cgroup == CGROUP_INNER;
	return e->scope != SCOPE_CGROUP || cgroup != CGROUP_APART;
}

static bool runs_with(struct event *e, int task)
{
	return competes(e, task, model.tasks[task].cpu, model.tasks[task].cgroup);
}

int model_weight(struct event *e, int task)
{
	if (!runs_with(e, task) || model_is_paused(e, task) || e->attr.exclude_task ||
	    e->attr.config != source.attr.config ||
	    (e->filter && e->filter != model.tasks[task].pid))
		return 0;

	return source.modelled ? !e->attr.exclude_user + 2 * !e->attr.exclude_kernel : 1;
}

static bool share(struct event *a, struct event *b)
{
	return !a->unshared && !b->unshared && a->attr.config == b->attr.config &&
	       a->attr.exclude_user == b->attr.exclude_user &&
	       a->attr.exclude_kernel == b->attr.exclude_kernel &&
	       excluded_contexts(&a->attr) == excluded_contexts(&b->attr);
}

/* The counters that a set of events needs. One event stands for each counter. */
struct demand {
	int nr;
	struct event *holders[NR_EVENTS];
	bool mapped_share;
};

static bool is_covered(struct demand *demand, struct event *e)
{
	for (int i = 0; i < demand->nr; i++) {
		if (!demand->mapped_share && (demand->holders[i]->mapped || e->mapped))
			continue;
		if (share(demand->holders[i], e))
			return true;
	}
	return false;
}

static void add_demand(struct demand *demand, struct event *e, bool wanted)
{
	if (wanted && !is_covered(demand, e))
		demand->holders[demand->nr++] = e;
}

static bool all_fit(int task, int cpu, enum cgroup cgroup)
{
	struct demand all = {};

	for_each_event(e)
		add_demand(&all, e, competes(e, task, cpu, cgroup));
	return all.nr + model.reserved <= model.counters;
}

bool model_is_on(struct event *e, int task)
{
	struct event *leader = leader_in(e, task);
	struct demand pinned = {};

	if (!model.crowded || leader->attr.pinned)
		return true;

	/*
	 * A CPU or cgroup event that has lost its counter waits for a rotation. Task events
	 * are scheduled in again with their task.
	 */
	if (e->scope != SCOPE_TASK)
		return false;
	if (all_fit(task, model.tasks[task].cpu, model.tasks[task].cgroup))
		return true;

	/* A group is scheduled in out of turn if all of its shared counters are running. */
	for_each_event(other)
		add_demand(&pinned, other,
			   runs_with(other, task) && leader_in(other, task)->attr.pinned);
	for_each_event(other) {
		if (leader_in(other, task) == leader && runs_with(other, task) &&
		    !is_covered(&pinned, other))
			return false;
	}
	return true;
}

bool model_can_pin_more(void)
{
	struct demand pinned = {};

	for_each_event(e)
		add_demand(&pinned, e, e->pinned);
	return pinned.nr + model.reserved < model.counters;
}

int model_pinned_on(int cpu, bool mapped_share)
{
	struct demand pinned = { .mapped_share = mapped_share };

	for_each_event(e)
		add_demand(&pinned, e, e->scope == SCOPE_CPU && leader_of(e)->attr.pinned &&
			   competes(e, NO_TASK, cpu, CGROUP_APART));
	return pinned.nr;
}

bool model_ticks(struct event *e)
{
	for (int task = 0; task < NR_TASKS; task++) {
		if (is_enabled(e, task) && !model_is_paused(e, task))
			return true;
	}
	return false;
}

void model_settle(void)
{
	for_each_event(e)
		e->ticked = e->ticked || model_ticks(e);

	/* A task that is gone can linger in its cgroup, so assume the worst. */
	for (int task = 0; task < NR_TASKS && source.limited && !model.crowded; task++) {
		if (model.tasks[task].pid)
			model.crowded = !all_fit(task, home_cpu, CGROUP_INNER) ||
					(other_cpu >= 0 && !all_fit(task, other_cpu, CGROUP_INNER));
	}
}
