// SPDX-License-Identifier: GPL-2.0
/*
 * A sequence starts with one worker and no events, and takes a few hundred random steps. Each
 * step is applied to the kernel and to the model, which must agree on every errno and count. A
 * sequence depends only on its seed.
 *
 * A worker's turn counts a known amount if that is injected, or is a number of calls. For real
 * instructions the amount comes from the reference event, which is outside the model, pinned,
 * unshared and never changed.
 *
 * Pinned groups are kept few enough to fit. Which flexible groups get the other counters
 * depends on a timer; for those, see settle_by_time().
 */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "feature.h"
#include "model.h"
#include "prng.h"
#include "sequence.h"
#include "worker.h"

#define STEPS		400
#define NO_PID		INT_MAX
#define NEVER		1000000000000ULL

/* The kernel's side of an event */
static struct file {
	int fd;
	struct perf_event_mmap_page *page;
	struct reading last;
} files[NR_EVENTS];

/**
 * struct sequence - what holds for one sequence
 * @seed:	the PRNG state at its start
 * @nr_slots:	how many events it can have
 * @clones:	all task events are inherited, so the kernel may swap the tasks' contexts
 * @forked:	a task has forked, so with @clones any task may have the original events
 * @reference:	the fd of the reference event, if the source needs one
 * @measured:	the last count of the reference event
 */
static struct sequence {
	unsigned long long seed;
	int nr_slots;
	bool clones, forked;
	int reference;
	__u64 measured;
} seq;

static bool alone, failed, mapped_share;
static char steps[1 << 18];
static FILE *journal;
static struct op ops[];

#define note(format, ...) fprintf(journal, "#   " format "\n", ##__VA_ARGS__)
#define expect(want, got) compare(want, got, #got)

static void compare(long long want, long long got, const char *what)
{
	if (got != want && !failed) {
		note("MISMATCH: %s is %lld, and should be %lld", what, got, want);
		fputc('\0', journal);
		failed = true;
	}
}

static void print_steps(int signal)
{
	fputc('\0', journal);
	fflush(journal);
	if (alone)
		printf("# PERF_EXT_SEED=%#llx begins with this sequence.\n", seq.seed);
	printf("# the steps:\n%s", steps);
	fflush(stdout);
}

static void expect_result(int predicted, int result)
{
	expect(predicted, result);
	if (result)
		tally(ops, "refused");
}

static bool needs_reference(void)
{
	return source.slack;
}

/* A fixed counter is not among model::counters, so more events fit than the model expects. */
static bool uses_fixed_counter(void)
{
	return !strcmp(source.name, "fixed");
}

static int slot_of(struct event *e)
{
	return e - model.events;
}

static int random_cpu(void)
{
	return other_cpu < 0 || needs_reference() || !one_in(3) ? home_cpu : other_cpu;
}

static int random_task(void)
{
	int task;

	do {
		task = pick(NR_TASKS);
	} while (!model.tasks[task].pid);
	return task;
}

/* A random task, which now and then does not exist */
static int random_target(void)
{
	return one_in(10) ? pick(NR_TASKS) : random_task();
}

static pid_t pid_of(int task)
{
	return model.tasks[task].pid ?: NO_PID;
}

/* Returns the number of values. */
static int read_values(struct event *e, struct reading *now, __u64 *values)
{
	__u64 words[3 + NR_EVENTS] = {};
	bool group = e->attr.read_format & PERF_FORMAT_GROUP;

	expect(true, read(files[slot_of(e)].fd, words, sizeof(words)) > 0);
	*now = (struct reading) { words[group ? 3 : 0], words[1], words[2] };
	if (values)
		memcpy(values, words + 3, NR_EVENTS * sizeof(*values));
	return group ? words[0] : 0;
}

static void do_read(int slot)
{
	struct event *members[NR_EVENTS], *e = &model.events[slot];
	struct perf_event_mmap_page *page = files[slot].page;
	struct reading now, last = files[slot].last;
	__u64 values[NR_EVENTS];
	int nr = read_values(e, &now, values);

	note("read e%d: %llu, ran %llu of %llu ns", slot, now.value, now.running, now.enabled);
	expect(model_count(e), now.value);

	if (nr)
		expect(model_group(e, members), nr);
	for (int i = 0; i < nr && !failed; i++)
		expect(model_count(members[i]), values[i]);

	expect(true, now.running >= last.running && now.enabled >= last.enabled);
	expect(true, now.running <= now.enabled);
	if (!e->ticked && !e->backdated)
		expect(last.enabled, now.enabled);
	if (!model.crowded && !e->backdated && (e->scope != SCOPE_TASK || e->cpu == -1))
		expect(now.enabled, now.running);

	if (page && !e->attr.inherit && !e->ended) {
		expect(model_is_paused(e, e->home), page->paused);
		if (page->paused)
			expect(model_count(e), page->offset);
	}

	files[slot].last = now;
	e->ticked = model_ticks(e);
}

/*
 * For an event that may have had no counter, work out from its times how much of a
 * turn's @amount it counted: all if the event ran throughout, and none if it never
 * ran. Otherwise the answer is still all or none, unless the work is real
 * instructions, which a rotation can interrupt.
 */
static __u64 settle_by_time(struct event *e, int weight, __u64 amount)
{
	struct reading now, last = files[slot_of(e)].last;
	__u64 seen;

	read_values(e, &now, NULL);
	note("e%d gained %llu, ran %llu of %llu ns", slot_of(e), now.value - last.value,
	     now.running - last.running, now.enabled - last.enabled);

	if (now.running == last.running)
		seen = 0;
	else if (now.running - last.running == now.enabled - last.enabled)
		seen = amount;
	else if (needs_reference() && now.value - last.value < amount)
		seen = now.value - last.value;
	else
		seen = now.value == last.value ? 0 : amount;

	expect(last.value + weight * seen, now.value);
	tally(ops, seen && seen < amount ? "split" : "multiplexed");
	return seen;
}

static pid_t take_turn(int task, enum order order)
{
	__u64 group_saw[NR_EVENTS], amount = order == ORDER_WORK ? source.unit : 0;
	int weights[NR_EVENTS];
	bool sure[NR_EVENTS];
	pid_t child;

	for_each_event(e) {
		int slot = slot_of(e);

		weights[slot] = amount || needs_reference() ? model_weight(e, task) : 0;
		sure[slot] = !weights[slot] || model_is_on(e, task);
		group_saw[slot] = NEVER;
		if (!sure[slot])
			do_read(slot);
	}

	child = worker_turn(pid_of(task), order);

	if (needs_reference()) {
		__u64 measured = count_of(seq.reference) - seq.measured;

		note("t%d ran %llu instructions", task, measured);
		expect(true, measured > amount);
		seq.measured += measured;
		amount = measured;
	}

	for_each_event(e) {
		struct instance *in = &e->in[e->scope == SCOPE_TASK ? task : NO_TASK];
		int slot = slot_of(e);
		__u64 seen = amount;

		if (!sure[slot]) {
			seen = settle_by_time(e, weights[slot], amount);
			if (group_saw[slot_of(in->leader)] != NEVER)
				expect(group_saw[slot_of(in->leader)], seen);
			group_saw[slot_of(in->leader)] = seen;
		} else if (weights[slot]) {
			tally(ops, "predicted");
		}
		in->count += weights[slot] * seen;
	}
	return child;
}

static void do_work(int slot)
{
	int task = random_task();

	if (source.limited)
		set_unit(2 + 2 * pick(500));
	note("t%d works %llu", task, source.unit);
	take_turn(task, ORDER_WORK);
}

static void choose_place(struct event *e)
{
	e->scope = alone && one_in(2) ? pick(NR_SCOPES) : SCOPE_TASK;
	e->cpu = e->scope != SCOPE_TASK || one_in(4) ? random_cpu() : -1;
	e->home = NO_TASK;
	if (e->scope != SCOPE_TASK)
		return;

	e->attr.inherit = seq.clones || one_in(3);
	e->movable = !seq.clones && one_in(2);
	e->detached = e->movable && one_in(4);
	if (!e->detached)
		e->home = random_target();
}

/* Give a sibling its leader's scope, CPU and task, and now and then a mismatch. */
static void choose_sibling_place(struct event *e, struct event *leader)
{
	e->scope = leader->scope;
	e->cpu = one_in(30) ? random_cpu() : leader->cpu;
	e->home = leader->home;
	e->movable = leader->movable ^ one_in(30);
	if (e->scope != SCOPE_TASK)
		return;

	e->attr.inherit = leader->attr.inherit ^ one_in(30);
	if (one_in(30))
		e->home = one_in(2) ? random_target() : NO_TASK;
	e->detached = e->movable && e->home == NO_TASK;
}

static void choose_attr(struct event *e, struct event *leader)
{
	struct perf_event_attr *attr = &e->attr;
	int contexts = one_in(5) ? pick(8) : 0;

	/* A CPU event must not count real instructions, as it would count the test's own. */
	if (source.limited && (one_in(4) || (needs_reference() && e->scope == SCOPE_CPU))) {
		struct perf_event_attr other = other_event(pick(NR_OTHER_EVENTS));

		attr->type = other.type;
		attr->config = other.config;
	}
	if (source.limited && !needs_reference() && one_in(5)) {
		attr->exclude_kernel = 0;
		attr->exclude_user = one_in(2);
	}
	attr->exclude_task = contexts;
	attr->exclude_softirq = contexts >> 1;
	attr->exclude_hardirq = contexts >> 2;

	attr->disabled = one_in(5);
	attr->start_paused = one_in(6);
	attr->no_share = one_in(8);
	attr->pinned = one_in(leader ? 30 : 4) && model_can_pin_more();
	/* Only a PMU with an NMI can sample hardirqs alone. */
	if (one_in(20) && !attr->pinned && !(leader && leader->attr.pinned) && !attr->exclude_task)
		attr->sample_period = NEVER;
	if (!leader && !attr->inherit && one_in(3))
		attr->read_format |= PERF_FORMAT_GROUP;

	if (e->scope == SCOPE_TASK && !seq.clones) {
		attr->enable_on_exec = attr->disabled && one_in(2);
		attr->remove_on_exec = !attr->enable_on_exec && one_in(6);
	}
}

static bool may_be_swapped(struct event *e)
{
	return seq.clones && seq.forked && e->scope == SCOPE_TASK;
}

static struct event *choose_leader(void)
{
	struct event *members[NR_EVENTS], *e = &model.events[pick(seq.nr_slots)];
	int nr;

	if (!e->serial || one_in(2))
		return NULL;
	if (!one_in(20))
		e = leader_of(e);
	if (may_be_swapped(e) || (e->attr.pinned && !model_can_pin_more()))
		return NULL;

	/* Drivers differ in whether a disabled member makes a group too large. */
	nr = model_group(e, members);
	for (int i = 0; i < nr && nr >= model.counters; i++) {
		if (!members[i]->in[e->home].enabled || uses_fixed_counter())
			return NULL;
	}
	return e;
}

#define IF(bit) ((bit) ? " " #bit : "")

static void do_open(int slot)
{
	static const char * const scopes[] = { "task", "cpu", "outer cgroup", "inner cgroup" };
	struct event *members[NR_EVENTS], *e = &model.events[slot], *leader = choose_leader();
	struct perf_event_attr *a = &e->attr;
	unsigned long flags;
	pid_t pid = -1;
	int fd;

	*e = (struct event) { .attr = source.attr };
	if (leader)
		choose_sibling_place(e, leader);
	else
		choose_place(e);
	choose_attr(e, leader);
	if (leader && model_group(leader, members) >= model.counters)
		a->disabled = 0;

	flags = e->detached ? PERF_FLAG_DETACHED : e->movable ? PERF_FLAG_MOVABLE : 0;
	if (e->scope == SCOPE_TASK && !e->detached) {
		pid = pid_of(e->home);
	} else if (e->scope >= SCOPE_CGROUP) {
		pid = cgroup_fd(e->scope == SCOPE_CGROUP ? CGROUP_OUTER : CGROUP_INNER);
		flags |= PERF_FLAG_PID_CGROUP;
	}

	note("open e%d: %s t%d cpu %d leader e%d flags %#lx config %#llx%s%s%s%s%s%s%s%s%s%s%s%s%s",
	     slot, scopes[e->scope], e->home, e->cpu, slot_of(leader ?: e), flags, a->config,
	     IF(a->disabled), IF(a->inherit), IF(a->pinned), IF(a->start_paused), IF(a->no_share),
	     IF(a->sample_period), IF(a->enable_on_exec), IF(a->remove_on_exec),
	     IF(a->exclude_user), IF(a->exclude_kernel), IF(a->exclude_task),
	     IF(a->exclude_softirq), IF(a->exclude_hardirq));

	fd = try_open(*a, pid, e->cpu, leader ? files[slot_of(leader)].fd : -1, flags);
	files[slot] = (struct file) { .fd = fd };
	expect_result(model_open(e, leader), fd < 0 ? fd : 0);

	if (fd >= 0 && leader)
		tally(ops, "grouped");
	if (fd >= 0 && (a->exclude_task || a->exclude_softirq || a->exclude_hardirq))
		tally(ops, "excluding");
}

static void control(int slot, unsigned long request, const char *name, int flags)
{
	note("%s e%d, flags %d", name, slot, flags);
	expect_result(model_ioctl(&model.events[slot], request, flags),
		      ioctl(files[slot].fd, request, flags) ? -errno : 0);
}

#define CONTROL(name, request)						\
static void do_##name(int slot)						\
{									\
	control(slot, request, #name, pick(one_in(20) ? 4 : 2));	\
}

CONTROL(enable, PERF_EVENT_IOC_ENABLE)
CONTROL(disable, PERF_EVENT_IOC_DISABLE)
CONTROL(pause, PERF_EVENT_IOC_PAUSE)
CONTROL(resume, PERF_EVENT_IOC_RESUME)

/* Set by an operation that does not apply in the current state */
static bool skipped;

static void do_reset(int slot)
{
	skipped = may_be_swapped(&model.events[slot]);
	if (!skipped)
		control(slot, PERF_EVENT_IOC_RESET, "reset", pick(2));
}

static void unmap(int slot)
{
	if (files[slot].page)
		must(!munmap(files[slot].page, getpagesize()));
	files[slot].page = NULL;
}

static void do_map(int slot)
{
	struct event *e = &model.events[slot];
	void *page;

	/* To map it a second time would wait for a grace period. */
	skipped = !files[slot].page && (e->mapped || (e->pinned && !model_can_pin_more()));
	if (skipped)
		return;

	note("%s e%d", files[slot].page ? "unmap" : "map", slot);
	if (files[slot].page) {
		unmap(slot);
		return;
	}

	page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, files[slot].fd, 0);
	expect_result(model_map(e), page == MAP_FAILED ? -errno : 0);
	files[slot].page = page == MAP_FAILED ? NULL : page;
}

static void do_close(int slot)
{
	struct event *e = &model.events[slot];

	/* Nothing schedules the siblings that a disabled leader leaves behind on a CPU. */
	if (e->scope != SCOPE_TASK && leader_of(e) == e && !e->in[NO_TASK].enabled) {
		control(slot, PERF_EVENT_IOC_ENABLE, "enable", 0);
		model_settle();
	}

	do_read(slot);
	note("close e%d", slot);
	unmap(slot);
	close(files[slot].fd);
	model_close(e);
	model_settle();
}

static void do_filter(int slot)
{
	int task = random_task();
	char filter[32];

	note("filter e%d for t%d", slot, task);
	sprintf(filter, "common_pid == %d", pid_of(task));
	expect_result(model_filter(&model.events[slot], pid_of(task)),
		      ioctl(files[slot].fd, PERF_EVENT_IOC_SET_FILTER, filter) ? -errno : 0);
}

/* Pick an event to move: mostly a movable leader, if there is one. */
static int choose_mover(int slot)
{
	for (int i = one_in(10) ? NR_EVENTS : 0; i < NR_EVENTS; i++) {
		struct event *e = &model.events[(slot + i) % NR_EVENTS];

		if (e->serial && e->movable && leader_of(e) == e)
			return slot_of(e);
	}
	return slot;
}

static void do_attach(int slot)
{
	int task = random_target();
	int pidfd = one_in(4) ? syscall(SYS_pidfd_open, pid_of(task), 0) : -1;
	struct perf_event_attach to = {
		.size = sizeof(to),
		.flags = pidfd < 0 ? 0 : PERF_ATTACH_F_PIDFD,
		.target = pidfd < 0 ? pid_of(task) : pidfd,
	};

	slot = choose_mover(slot);
	note("attach e%d to t%d", slot, task);
	expect_result(model_move(&model.events[slot], task),
		      ioctl(files[slot].fd, PERF_EVENT_IOC_ATTACH, &to) ? -errno : 0);
	if (pidfd >= 0)
		close(pidfd);
}

static void do_detach(int slot)
{
	slot = choose_mover(slot);
	note("detach e%d", slot);
	expect_result(model_move(&model.events[slot], NO_TASK),
		      ioctl(files[slot].fd, PERF_EVENT_IOC_DETACH, 0) ? -errno : 0);
}

static void do_fork(int slot)
{
	struct perf_event_attr dummy = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int parent = random_task(), child = pick(NR_TASKS), anchor;

	skipped = model.tasks[child].pid;
	if (skipped)
		return;

	/* With an event that is not inherited, the child's context is no clone. */
	anchor = seq.clones ? -1 : open_on(dummy, pid_of(parent), -1);
	note("t%d forks t%d", parent, child);
	model_fork(parent, child, take_turn(parent, ORDER_FORK));
	model_settle();
	seq.forked = true;
	close(anchor);

	take_turn(parent, ORDER_RETURN);
	take_turn(child, ORDER_RETURN);
}

static void do_exec(int slot)
{
	int task = random_task();

	note("t%d makes an exec", task);
	take_turn(task, ORDER_EXEC);
	model_exec(task);
	model_settle();
	take_turn(task, ORDER_RETURN);
}

static void do_exit(int slot)
{
	int task = random_task();

	skipped = task == random_task();
	if (skipped)
		return;

	note("t%d exits", task);
	worker_end(pid_of(task));
	model_exit(task);
}

static void do_migrate(int slot)
{
	int task = random_task(), cpu = random_cpu();

	note("t%d goes to cpu %d", task, cpu);
	must(!send_to_cpu(pid_of(task), cpu));
	model.tasks[task].cpu = cpu;
}

static void do_cgroup(int slot)
{
	int task = random_task(), cgroup = pick(NR_CGROUPS);

	if (!alone && cgroup == CGROUP_INNER)
		cgroup = CGROUP_OUTER;
	note("t%d goes to cgroup %d", task, cgroup);
	must(!send_to_cgroup(pid_of(task), cgroup));
	model.tasks[task].cgroup = cgroup;
}

/* Pin events until one fails, which tells how many counters are held. */
static void do_fill(int slot)
{
	int held;

	skipped = !source.limited || uses_fixed_counter();
	/* A task that is exiting could still run, and get pinned cgroup events scheduled in. */
	for_each_event(e)
		skipped |= e->pinned && e->scope >= SCOPE_CGROUP;
	if (skipped)
		return;

	for (int task = 0; task < NR_TASKS; task++) {
		if (model.tasks[task].pid)
			worker_wait_off_cpu(pid_of(task));
	}

	held = model.counters - free_counters(SCOPE_CPU);
	note("fill cpu %d: %d counters are held", home_cpu, held);

	/* Which mapped events share depends on the order in which they were scheduled in. */
	expect(true, held >= model_pinned_on(home_cpu, mapped_share));
	expect(true, held <= model_pinned_on(home_cpu, false));
	model.crowded = true;
}

/* Slow operations have low weights. An empty slot always gets an open. */
static struct op ops[] = {
	{ "open",	0,	do_open },
	{ "close",	70,	do_close },
	{ "work",	160,	do_work },
	{ "read",	150,	do_read },
	{ "enable",	100,	do_enable },
	{ "disable",	50,	do_disable },
	{ "reset",	30,	do_reset },
	{ "pause",	60,	do_pause },
	{ "resume",	110,	do_resume },
	{ "attach",	80,	do_attach },
	{ "detach",	25,	do_detach },
	{ "map",	20,	do_map },
	{ "filter",	10,	do_filter },
	{ "migrate",	25,	do_migrate },
	{ "cgroup",	3,	do_cgroup },
	{ "fork",	10,	do_fork },
	{ "exec",	2,	do_exec },
	{ "exit",	5,	do_exit },
	{ "fill",	2,	do_fill },
	{ "grouped" }, { "excluding" }, { "refused" },
	{ "predicted" }, { "multiplexed" }, { "split" },
	{}
};

static void run_sequence(long nr_steps, int counters)
{
	seq = (struct sequence) { .seed = prng_state };
	seq.nr_slots = 4 + pick(NR_EVENTS - 3);
	seq.clones = one_in(5);
	model = (struct model) {
		.tasks[0] = { worker_start(), home_cpu, CGROUP_APART },
		.counters = counters,
		.reserved = needs_reference(),
	};
	if (needs_reference())
		seq.reference = open_on(inherited(pinned(unshared(source.attr))), pid_of(0), -1);

	rewind(journal);
	do_cgroup(0);

	while (nr_steps && !failed) {
		int slot = pick(seq.nr_slots);
		struct op *op = model.events[slot].serial ? pick_op(ops) : &ops[0];

		skipped = false;
		op->run(slot);
		model_settle();
		op->done += !skipped;
		nr_steps -= !skipped;
	}

	for_each_event(e)
		do_close(slot_of(e));
	for (int task = 0; task < NR_TASKS; task++) {
		if (model.tasks[task].pid)
			worker_end(pid_of(task));
	}
	if (needs_reference())
		close(seq.reference);
}

void open_idle_events(void)
{
	struct perf_event_attr clock = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);

	clock.exclude_hardirq = 1;
	open_event(disabled(clock), SCOPE_TASK);
	open_event(disabled(unshared(source.attr)), SCOPE_TASK);
}

bool run_sequences(const char *program, long nr_ops, bool is_alone)
{
	int counters = source.limited ? free_counters(SCOPE_CPU) : INT_MAX;

	alone = is_alone;
	mapped_share = mapped_events_share();
	journal = fmemopen(steps, sizeof(steps), "w");
	must(journal);
	signal(SIGABRT, print_steps);

	for (; nr_ops > 0 && !failed; nr_ops -= STEPS)
		run_sequence(nr_ops < STEPS ? nr_ops : STEPS, counters);

	if (failed)
		print_steps(0);
	report_ops(program, source.name, ops);
	return !failed;
}
