// SPDX-License-Identifier: GPL-2.0
/*
 * The count of an event on a shared counter must stay exact while other CPUs open and close
 * compatible events, while its task forks, and while BPF programs read it.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "bpf.h"
#include "fixture.h"

SHARE_FIXTURE(race)
OVER_SOURCE(race, cpu);
OVER_SOURCE(race, fixed);
OVER_SOURCE(race, test_core);
OVER_SOURCE(race, tracepoint);

static atomic_bool done;
static atomic_int rounds;

/*
 * Open, use and close a copy of the source's event, on @pid or home_cpu. @round varies the
 * steps.
 */
static void churn(pid_t pid, unsigned int round)
{
	struct perf_event_attr attr = round & 1 ? pinned(source.attr) : source.attr;
	int fd = round & 2 ? open_on(attr, pid, -1) : open_on(attr, -1, home_cpu);

	count_of(fd);
	event_ioctl(fd, PERF_EVENT_IOC_RESET);
	event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	if (round % 5 == 0) {
		struct perf_event_mmap_page *page = map_event(fd);

		munmap(page, page->data_offset + page->data_size);
	}
	/* A mapped event may keep sharing, but an event with a sampling sibling never does. */
	if (round % 3 == 0) {
		attr = sampling(event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), 1);
		must(!close(round & 2 ? try_open(attr, pid, -1, fd, 0) :
					try_open(attr, -1, home_cpu, fd, 0)));
	}
	close(fd);
}

static void *churn_from_afar(void *unused)
{
	move_to_cpu(other_cpu);
	while (!done)
		churn(getpid(), rounds++);
	return NULL;
}

/* In each round, another CPU moves a new event to a shared counter while that event counts. */
TEST_F(race, churn_from_another_cpu)
{
	pthread_t threads[2];

	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	for (int i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, churn_from_afar, NULL));

	for (int i = 0; i < 30 && __test_passed(_metadata); i++) {
		int fd = open_event(source.attr, i % 2 ? SCOPE_TASK : SCOPE_CPU);
		int units = 0, until = rounds + 8;
		__u64 last = 0;

		while (rounds < until) {
			__u64 now = count_of(fd);

			EXPECT_GE(now, last);
			last = now;
			work(1);
			if (++units % 4 == 0)
				usleep(100);
		}
		EXPECT_EXACT(fd, units);
		close(fd);
	}

	done = true;
	for (int i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
}

static void *fork_workers(void *unused)
{
	while (!done) {
		pid_t child = fork();

		if (!child) {
			work(1);
			_exit(0);
		}
		must(!exit_status(child));
		rounds++;
	}
	return NULL;
}

/* No child may miss the moment at which its parent event begins to share. */
TEST_F(race, a_duplicate_opens_during_forks)
{
	leave_counters(1);
	/* Each process adds its own start and end to a count of instructions. */
	source.slack *= 4;

	for (int i = 0; i < 10 && __test_passed(_metadata); i++) {
		int fd = open_event(inherited(source.attr), SCOPE_TASK), twin;
		pthread_t thread;

		done = false;
		rounds = 0;
		ASSERT_EQ(0, pthread_create(&thread, NULL, fork_workers, NULL));
		if (other_cpu >= 0)
			move_to_cpu(other_cpu);

		usleep(1000 * i);
		twin = open_event(pinned(source.attr), SCOPE_CPU);
		for (int until = rounds + 2; rounds < until;)
			usleep(1000);

		done = true;
		pthread_join(thread, NULL);
		move_to_cpu(home_cpu);
		EXPECT_EXACT(fd, rounds);
		close(fd);
		close(twin);
	}
}

/* On x86 the BPF reads run in NMIs, also while events join and leave the shared counter. */
TEST_F(race, bpf_reads_never_step_back)
{
	struct perf_event_attr cycles = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	int watched = open_event(source.attr, SCOPE_CPU), twin, trigger, period, prog, map, units;
	struct watch watch = {};

	stop_throttling();

	twin = open_event(source.attr, SCOPE_TASK);
	/* Where cycles are the host's time, a slow guest would do nothing but overflow. */
	period = source.modelled ? 1000000 : source.unit ? 300007 : 3000017;
	trigger = try_open(pinned(sampling(cycles, period)), -1, home_cpu, -1, 0);
	if (trigger < 0)
		SKIP(return, "cannot sample cycles");
	prog = load_watcher(watched, &map);
	if (prog < 0)
		SKIP(return, "cannot load BPF programs");
	ASSERT_EQ(0, ioctl(trigger, PERF_EVENT_IOC_SET_BPF, prog));

	for (units = 0; units < 100000 && (units < 100 || watch.reads < 2000); units++) {
		work(1);
		/* In every other round, the watched event is the last sharer to leave. */
		event_ioctl(twin, units % 2 ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
		event_ioctl(watched, PERF_EVENT_IOC_DISABLE);
		event_ioctl(watched, PERF_EVENT_IOC_ENABLE);
		watch = read_watch(map);

		/* On a busy host QEMU can lose an overflow, and with it all later ones. */
		if (units % 64 == 63)
			ASSERT_EQ(0, ioctl(trigger, PERF_EVENT_IOC_PERIOD, &(__u64){ period }));
	}
	close(trigger);

	watch = read_watch(map);
	source.slack += units * source.slack / 100;
	EXPECT_GE(watch.reads, 100);
	EXPECT_EQ(0, watch.steps_back);
	EXPECT_GT(watch.last, 0);
	EXPECT_LE(watch.last, count_of(watched));
	EXPECT_EXACT(watched, units);
}

SHARE_FIXTURE(hits)
OVER_SOURCE(hits, tracepoint);

#define NR_LEAVERS 64

static void *map_each(void *fds)
{
	move_to_cpu(other_cpu);
	for (int i = 0; i < NR_LEAVERS; i++) {
		struct perf_event_mmap_page *page = map_event(((int *)fds)[i]);

		munmap(page, page->data_offset + page->data_size);
	}
	done = true;
	return NULL;
}

/* Another CPU unshares the events by mapping them, at times in the middle of a hit. */
TEST_F(hits, none_is_lost_as_events_stop_sharing)
{
	int fds[NR_LEAVERS], units;
	pthread_t thread;

	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	for (int i = 0; i < NR_LEAVERS; i++)
		fds[i] = open_event(source.attr, SCOPE_CPU);

	ASSERT_EQ(0, pthread_create(&thread, NULL, map_each, fds));
	for (units = 0; !done; units++)
		work(1);
	pthread_join(thread, NULL);

	for (int i = 0; i < NR_LEAVERS && __test_passed(_metadata); i++)
		EXPECT_EXACT(fds[i], units);
}

TEST_HARNESS_MAIN
