// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "feature.h"
#include "plot.h"

/* After a shortage of counters, a PMU stays in the contended mode for up to two seconds. */
#define REST_US		2100000

static __u64 interval_ns, *turn_ns;
static int nr_counters;

static struct perf_event_attr attr_of(char letter)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);

	if (letter >= 'a' || strcmp(source.name, "cpu"))
		return other_event(letter % 32);

	/* Not every PMU counts instructions. */
	if (letter == 'I' && source.unit)
		attr.config = PERF_COUNT_HW_INSTRUCTIONS;
	attr.exclude_kernel = letter == 'U';
	return attr;
}

static long long prepare_interval_ms(void)
{
	const char *wanted = getenv("PERF_EXT_INTERVAL_MS");
	char path[160];

	snprintf(path, sizeof(path), PMUS "%s/perf_event_mux_interval_ms",
		 strcmp(source.name, "cpu") ? source.name : core_pmu.name);
	if (wanted)
		set_for_test(path, atoi(wanted));
	return read_number(path);
}

const char *plots_prepare(const char *name)
{
	const char *missing = share_prepare(name);
	long long ms;

	if (missing)
		return missing;
	if (!cgroups_prepare())
		return "no cgroup file system";

	ms = prepare_interval_ms();
	if (ms <= 0)
		return "the PMU's multiplexing interval is not known";
	interval_ns = ms * 1000000;

	turn_ns = mmap(NULL, sizeof(*turn_ns), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	must(turn_ns != MAP_FAILED);

	/* The groups must be able to run out of counters. */
	nr_counters = general_counters(MAX_WIDTH + 1);
	if (nr_counters > MAX_WIDTH) {
		nr_counters = MAX_WIDTH;
		leave_counters(MAX_WIDTH);
	}
	return NULL;
}

/* Pick mostly consecutive letters, so that two groups have anything from no to all events alike. */
static void choose_events(struct group *group, unsigned int *seed)
{
	int width = 1 + rand_r(seed) % (rand_r(seed) % 2 && !group->pinned ? nr_counters : 2);
	int first = rand_r(seed) % 4;

	for (int i = 0; i < width; i++) {
		int chance = rand_r(seed) % 16;

		if (chance < 3)
			group->events[i] = "CUI"[chance];
		else
			group->events[i] = 'a' + first + (chance == 3 ? 0 : i);
	}
}

struct plot random_plot(unsigned int seed)
{
	static const int paces[] = { 4, 13, 40 };
	struct plot plot = {};
	int nr;

	/* The first numbers from neighbouring seeds are much alike. */
	seed *= 0x9e3779b1;
	nr = 3 + rand_r(&seed) % (MAX_GROUPS - 2);
	plot.late = rand_r(&seed) % 2 ? rand_r(&seed) % nr : 0;
	plot.pace = paces[rand_r(&seed) % 3];
	plot.rests = rand_r(&seed) % 4 == 0;
	for (int i = 0; i < NR_TASKS; i++)
		plot.cgroups[i] = rand_r(&seed) % NR_CGROUPS;

	for (int i = 0; i < nr; i++) {
		struct group *group = &plot.groups[i];
		int places = ON_TASK + (i < nr - plot.late ? 1 : NR_TASKS);

		group->place = rand_r(&seed) % 5 ? rand_r(&seed) % places : ON_CPU;
		group->pinned = rand_r(&seed) % 5 == 0;
		group->exclusive = rand_r(&seed) % 50 == 0;
		group->apart = rand_r(&seed) % 8 == 0;
		group->lasts = rand_r(&seed) % 8 ? 0 : 1 + rand_r(&seed) % 3;
		choose_events(group, &seed);
	}
	return plot;
}

int nr_groups(const struct plot *plot)
{
	int nr = 0;

	while (plot->groups[nr].events[0])
		nr++;
	return nr;
}

void print_plot(const struct plot *plot)
{
	static const char * const places[] = {
		"cpu", "outer", "inner", "apart", "family", "task0", "task1", "task2"
	};

	printf("# pace %d, %d late, tasks in", plot->pace, plot->late);
	for (int i = 0; i < NR_TASKS; i++)
		printf(" %s", places[ON_OUTER + plot->cgroups[i]]);
	printf("\n");

	for (const struct group *group = plot->groups; group->events[0]; group++)
		printf("#   %-6s %-8s%s%s%s%s%.0d\n", places[group->place], group->events,
		       group->pinned ? " pinned" : "", group->exclusive ? " exclusive" : "",
		       group->apart ? " apart" : "", group->lasts ? " lasts " : "", group->lasts);
}

/* The state of one run of a plot */
struct run {
	const struct plot *plot;
	struct partner tasks[NR_TASKS];
	int fds[MAX_GROUPS][MAX_WIDTH];
	bool is_stopped[MAX_GROUPS];
	__u64 ran_ns[NR_TASKS];
	/* The time between the turns, which a slow emulator spends in some task's kernel */
	__u64 overhead_ns;
	unsigned int seed;
};

static void open_group(struct run *run, int nr, bool share)
{
	const struct group *group = &run->plot->groups[nr];
	int *fds = run->fds[nr], pid = -1, cpu = home_cpu, flags = 0;

	if (group->place >= ON_FAMILY) {
		pid = group->place == ON_FAMILY ? 0 : run->tasks[group->place - ON_TASK].pid;
		cpu = -1;
	} else if (group->place != ON_CPU) {
		pid = cgroup_fd(group->place - ON_OUTER);
		flags = PERF_FLAG_PID_CGROUP;
	}

	write_text(SYSCTL("perf_event_share"), "%d", share && !group->apart);
	for (int i = 0; group->events[i]; i++) {
		struct perf_event_attr attr = attr_of(group->events[i]);

		attr.inherit = group->place == ON_FAMILY;
		attr.disabled = !i;
		attr.pinned = !i && group->pinned;
		attr.exclusive = !i && group->exclusive;
		fds[i] = try_open(attr, pid, cpu, i ? fds[0] : -1, flags);
		must(fds[i] >= 0);
	}
}

static void close_groups(struct run *run, int total)
{
	for (int nr = 0; nr < total; nr++)
		close_all(run->fds[nr], strlen(run->plot->groups[nr].events));
}

static void spin_one_turn(void)
{
	__u64 end = now_ns() + *turn_ns;

	/* An emulator gets through straight code much faster than through a tight loop. */
	while (now_ns() < end)
		for (int i = 0; i < 64; i++)
			asm volatile(".rept 256; nop; .endr");
}

static void fork_tasks(struct run *run)
{
	for (int i = 1; i < NR_TASKS; i++) {
		struct partner *task = &run->tasks[i];

		if (!partner_fork(task)) {
			must(partner_wait(task));
			continue;
		}

		close_groups(run, nr_groups(run->plot) - run->plot->late);
		move_to_cgroup(run->plot->cgroups[i]);
		for (partner_wake(task); partner_wait(task); partner_wake(task))
			spin_one_turn();
		_exit(0);
	}
}

/* Vary the length of the turns, so that they do not fall into step with the rotation. */
static __u64 run_round(struct run *run)
{
	__u64 total = 0;

	for (int i = 0; i < NR_TASKS; i++) {
		int percent = 50 + rand_r(&run->seed) % 100;

		*turn_ns = interval_ns * run->plot->pace * percent / 1000;
		run->ran_ns[i] += *turn_ns;
		total += *turn_ns;
		if (i)
			partner_turn(&run->tasks[i]);
		else
			spin_one_turn();
	}
	return total;
}

static bool watches(const struct plot *plot, int nr, int task)
{
	int place = plot->groups[nr].place;

	if (place == ON_FAMILY)
		return !task || nr < nr_groups(plot) - plot->late;
	if (place >= ON_TASK)
		return task == place - ON_TASK;
	if (place == ON_OUTER)
		return plot->cgroups[task] != CGROUP_APART;
	return place == ON_CPU || plot->cgroups[task] == place - ON_OUTER;
}

static int percent_run(struct run *run, int nr, struct reading from, struct reading to)
{
	int percent, place = run->plot->groups[nr].place;
	__u64 time = 0;

	for (int i = 0; i < NR_TASKS; i++)
		time += watches(run->plot, nr, i) ? run->ran_ns[i] : 0;
	if (!time || run->is_stopped[nr])
		return ABSENT;
	if (to.enabled <= from.enabled)
		return FAILED;

	if (place >= ON_OUTER && place < ON_FAMILY &&
	    to.enabled - from.enabled > time * 3 / 2 + run->overhead_ns)
		return MISTIMED;

	/* A child's group that has failed shows only in that its enabled time is missing. */
	if (to.enabled - from.enabled > time)
		time = to.enabled - from.enabled;
	percent = (to.running - from.running) * 100 / time;

	return run->plot->groups[nr].pinned && percent < 90 ? FAILED : percent;
}

/*
 * How long a group runs depends on the order of the rotation queue, with or without
 * sharing, and an early rotation changes that order for good: a new group joins
 * behind whichever is last, and a rotation passes over the groups of other cgroups.
 * So all groups are opened, and every task runs once, before the first rotation.
 */
static void start_run(struct run *run, bool share)
{
	const struct plot *plot = run->plot;
	int total = nr_groups(plot);

	move_to_cgroup(plot->cgroups[0]);
	for (int nr = 0; nr < total; nr++) {
		open_group(run, nr, share);
		if (nr == total - plot->late - 1)
			fork_tasks(run);
	}

	for (int nr = 0; nr < total; nr++) {
		event_ioctl(run->fds[nr][0], PERF_EVENT_IOC_ENABLE);
		for (int old = 0; old < nr; old++) {
			if (old + plot->groups[old].lasts == nr) {
				event_ioctl(run->fds[old][0], PERF_EVENT_IOC_DISABLE);
				run->is_stopped[old] = true;
			}
		}
	}

	*turn_ns = 0;
	for (int i = 1; i < NR_TASKS; i++)
		partner_turn(&run->tasks[i]);
}

void run_plot(const struct plot *plot, bool share, int length, int *percent)
{
	struct run run = { .plot = plot };
	struct reading from[MAX_GROUPS];
	int total = nr_groups(plot);
	__u64 start, elapsed = 0;

	if (plot->rests)
		usleep(REST_US);
	start_run(&run, share);

	run_round(&run);
	memset(run.ran_ns, 0, sizeof(run.ran_ns));
	start = now_ns();
	for (int nr = 0; nr < total; nr++)
		from[nr] = read_event(run.fds[nr][0]);

	while (elapsed < length * interval_ns)
		elapsed += run_round(&run);
	run.overhead_ns = now_ns() - start - elapsed;

	for (int nr = 0; nr < total; nr++)
		percent[nr] = percent_run(&run, nr, from[nr], read_event(run.fds[nr][0]));

	close_groups(&run, total);
	for (int i = 1; i < NR_TASKS; i++)
		must(!partner_end(&run.tasks[i]));
}
