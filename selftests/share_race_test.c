// SPDX-License-Identifier: GPL-2.0
/* Steady events stay exact while others come and go. */
#include <pthread.h>
#include <stdatomic.h>

#include "bpf.h"
#include "fixture.h"

SOURCE_FIXTURE(race)
OVER_SOURCE(race, cpu);
OVER_SOURCE(race, fixed);
OVER_SOURCE(race, test_core);
OVER_SOURCE(race, tracepoint);

static atomic_bool done;
static atomic_int rounds;

/* One short life of a duplicate on @pid or on home_cpu, varied by @round */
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
	close(fd);
}

static void *churn_from_afar(void *unused)
{
	move_to_cpu(other_cpu);
	while (!done)
		churn(getpid(), rounds++);
	return NULL;
}

/* Each round of events is armed anew, by another CPU, while it counts. */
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

/* On x86 the reads come in NMIs, in the middle of joining and leaving. */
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
		/* Every other time, the watched event is the last to leave. */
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

SOURCE_FIXTURE(hits)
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

/* Another CPU takes them off the proxy, at times in the middle of a hit. */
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

SOURCE_FIXTURE(times)
OVER_SOURCE(times, cpu);

static void *preempt_often(void *unused)
{
	struct sched_param param = { .sched_priority = 1 };

	must(!sched_setscheduler(0, SCHED_FIFO, &param));
	for (int i = 0; i < 4000; i++)
		usleep(100 + i % 97);
	done = true;
	return NULL;
}

/* A context switch in the middle of read() moves both times on. */
TEST_F(times, both_times_are_of_one_moment)
{
	int fd = open_event(pinned(source.attr), SCOPE_TASK);
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, preempt_often, NULL));
	while (!done && __test_passed(_metadata)) {
		struct reading reading = read_event(fd);

		EXPECT_EQ(reading.enabled, reading.running);
	}
	pthread_join(thread, NULL);
}

static pthread_t yielders[2];
static atomic_int yielder_tid;

static void *keep_yielding(void *unused)
{
	move_to_cpu(other_cpu);
	yielder_tid = gettid();
	while (!done)
		sched_yield();
	return NULL;
}

/* Returns a thread that other_cpu switches in and out all the time. */
static pid_t start_yielders(void)
{
	for (int i = 0; i < ARRAY_SIZE(yielders); i++)
		must(!pthread_create(&yielders[i], NULL, keep_yielding, NULL));
	while (!yielder_tid)
		sched_yield();
	return yielder_tid;
}

static void stop_yielders(void)
{
	done = true;
	for (int i = 0; i < ARRAY_SIZE(yielders); i++)
		pthread_join(yielders[i], NULL);
}

static __s64 time_not_running(int fd)
{
	struct reading reading = read_event(fd);

	return reading.enabled - reading.running;
}

/* open() meets a thread that is half switched out, and mmap() an update of the times. */
TEST_F(times, opening_and_mapping_keep_them_together)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int fds[64];
	pid_t tid;

	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	tid = start_yielders();
	for (int round = 0; round < 4 && __test_passed(_metadata); round++) {
		for (int i = 0; i < ARRAY_SIZE(fds); i++)
			fds[i] = open_on(attr, tid, -1);
		for (int i = 0; i < ARRAY_SIZE(fds); i++) {
			__s64 after_open = time_not_running(fds[i]);
			struct perf_event_mmap_page *page = map_event(fds[i]);

			EXPECT_EQ(0, after_open);
			EXPECT_EQ(after_open, time_not_running(fds[i]));
			munmap(page, page->data_offset + page->data_size);
		}
		close_all(fds, ARRAY_SIZE(fds));
	}
	stop_yielders();
}

TEST_HARNESS_MAIN
