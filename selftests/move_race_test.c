// SPDX-License-Identifier: GPL-2.0
/*
 * Move groups between running threads, racing with other moves and other operations on the
 * groups.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "bpf.h"
#include "move.h"
#include "probe.h"

static atomic_bool done;

static const char *race_prepare(const char *name)
{
	return move_prepare(name) ?: other_cpu < 0 ? "needs two CPUs" : NULL;
}

static long long now_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

/* A thread that calls @step until the test is done */
static struct runner {
	pthread_t thread;
	int cpu;
	void (*step)(void);
	atomic_int tid, rounds;
} runners[8];

static int nr_runners;

static void *run(void *data)
{
	struct runner *runner = data;

	move_to_cpu(runner->cpu);
	for (runner->tid = syscall(SYS_gettid); !done; runner->rounds++)
		runner->step();
	return NULL;
}

static struct runner *start_runner(void (*step)(void), int cpu)
{
	struct runner *runner = &runners[nr_runners++];

	runner->step = step;
	runner->cpu = cpu;
	must(!pthread_create(&runner->thread, NULL, run, runner));
	while (!runner->tid)
		usleep(1000);
	return runner;
}

/* Stop the runners, once each has done at least @rounds steps. */
static void stop_runners(int rounds)
{
	for (int i = 0; i < nr_runners; i++) {
		while (runners[i].rounds < rounds)
			usleep(1000);
	}

	done = true;
	for (int i = 0; i < nr_runners; i++)
		pthread_join(runners[i].thread, NULL);
}

PREPARED_FIXTURE(walker, race_prepare)
OVER_SOURCE(walker, page_faults);

static __u64 head_of(struct perf_event_mmap_page *page)
{
	__u64 head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	return head;
}

static void map_code(void)
{
	munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	work(1);
}

static void dawdle_at(const char *function)
{
	struct perf_event_attr probe;

	must(kprobe_attr(&probe, function));
	must(!ioctl(open_on(probe, 0, -1), PERF_EVENT_IOC_SET_BPF, load_dawdler(8000)));
}

/*
 * BPF programs delay the thread at two points between finding the event and publishing a
 * record. An IPI that arrives at the first point leaves the thread at the second for a long
 * time. The test fails if a move does not wait for the thread's CPU.
 */
TEST_F(walker, no_record_comes_after_the_call)
{
	struct perf_event_attr attr = source.attr;
	struct perf_event_mmap_page *page;
	struct runner *runner;
	int fd;

	attr.mmap = 1;
	fd = open_movable(attr, -1, -1);
	page = map_event(fd);
	dawdle_at("perf_output_begin");
	dawdle_at("perf_output_end");
	runner = start_runner(map_code, other_cpu);

	for (long long i = 0, end = now_ms() + 4000; i < 20 && now_ms() < end; i++) {
		__u64 head = head_of(page);
		int rounds;

		ASSERT_EQ(0, attach(fd, runner->tid));
		while (head_of(page) == head)
			usleep(300);

		ASSERT_EQ(0, detach(fd));
		head = head_of(page);
		for (rounds = runner->rounds; runner->rounds == rounds;)
			usleep(300);
		ASSERT_EQ(head, head_of(page));
	}
	stop_runners(1);
}

/* The kernel finds the events for a sample or a side-band record in lists that a move changes. */
TEST_F(walker, every_record_is_whole)
{
	struct perf_event_attr attr = sampling(source.attr, 1);
	struct runner *both[] = { start_runner(map_code, other_cpu), start_runner(map_code, 0) };
	int fd, nr_records = 0;
	struct perf_event_mmap_page *page;
	__u64 tail = 0;

	attr.mmap = 1;
	attr.sample_type = PERF_SAMPLE_TID;
	fd = open_movable(attr, -1, -1);
	page = map_event(fd);

	for (long long i = 0, end = now_ms() + 1000; now_ms() < end || nr_records < 1000; i++) {
		__u64 head;

		ASSERT_EQ(0, attach(fd, both[i % 2]->tid));
		usleep(200);

		for (head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE); tail < head;) {
			void *data = (void *)page + page->data_offset;
			struct perf_event_header *header = data + tail % page->data_size;
			__u32 *ids = data + (tail + sizeof(*header)) % page->data_size;

			if (header->type != PERF_RECORD_LOST) {
				ASSERT_TRUE(header->type == PERF_RECORD_SAMPLE ||
					    header->type == PERF_RECORD_MMAP);
				ASSERT_TRUE(ids[1] == both[0]->tid || ids[1] == both[1]->tid);
			}
			ASSERT_GE(header->size, 16);
			tail += header->size;
			nr_records++;
		}
		ASSERT_EQ(head, tail);
		__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
	}
	stop_runners(1);
}

PREPARED_FIXTURE(times, race_prepare)
OVER_SOURCE(times, page_faults);

static void yield(void)
{
	sched_yield();
}

/* Attach to a thread that is no longer current, but whose events are still being scheduled out. */
TEST_F(times, attaching_in_a_switch_adds_none)
{
	pid_t tid = start_runner(yield, other_cpu)->tid;
	int fd = open_movable(source.attr, -1, -1);

	start_runner(yield, other_cpu);
	for (int i = 0; i < 64; i++)
		open_on(source.attr, tid, -1);

	for (int i = 0; i < 300 && __test_passed(_metadata); i++) {
		struct reading reading;

		ASSERT_EQ(0, attach(fd, tid));
		ASSERT_EQ(0, detach(fd));
		reading = read_event(fd);
		EXPECT_EQ(reading.enabled, reading.running);
	}
	stop_runners(1);
}

PREPARED_FIXTURE(race, race_prepare)
OVER_SOURCE(race, cpu);
OVER_SOURCE(race, tracepoint);
OVER_SOURCE(race, tracefs_uprobe);
OVER_SOURCE(race, breakpoint);

static int groups[2];
static pid_t targets[2];
static atomic_int surprises;

static void expect_one_of(int err, int allowed)
{
	/* ESRCH is expected at the end of the test, when the threads exit. */
	if (err && err != allowed && !(done && err == -ESRCH)) {
		ksft_print_msg("unexpected error %d\n", err);
		surprises++;
	}
}

static void move_both_ways(int first)
{
	for (int i = 0; i < 2; i++)
		expect_one_of(attach(groups[first], targets[first ^ i]), -ENOSPC);
	expect_one_of(detach(groups[first]), 0);
}

static void move_first(void)
{
	move_both_ways(0);
}

static void move_second(void)
{
	move_both_ways(1);
}

static void meddle(void)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	struct perf_event_mmap_page *page;
	static __u64 last;

	/* At most one of these siblings matches the leader, which is attached or detached. */
	close(try_open(attr, targets[0], -1, groups[0], PERF_FLAG_MOVABLE));
	close(try_open(attr, -1, -1, groups[0], PERF_FLAG_DETACHED));

	page = map_event(groups[1]);
	munmap(page, page->data_offset + page->data_size);
	ioctl(groups[1], PERF_EVENT_IOC_SET_FILTER, "common_pid != 0");
	ioctl(groups[1], PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &source.attr);

	surprises += count_of(groups[0]) < last;
	last = count_of(groups[0]);
	usleep(100);
}

/* Move a group to a child that meanwhile calls exec and exits. */
static void visit_a_child(void)
{
	pid_t child = fork();
	int err;

	if (!child)
		exec_work(0);
	err = attach(groups[1], child);
	expect_one_of(err == -ENOSPC ? 0 : err, -ESRCH);
	must(!exit_status(child));
}

static void work_and_nap(void)
{
	work(1);
	usleep(100);
}

TEST_F(race, opposite_moves_against_all_else)
{
	int witness = open_event(source.attr, SCOPE_TASK), units = 0;

	targets[0] = getpid();
	targets[1] = start_runner(work_and_nap, other_cpu)->tid;
	for (int i = 0; i < 2; i++)
		groups[i] = open_movable(source.attr, targets[i], -1);

	start_runner(move_first, 0);
	start_runner(move_second, other_cpu);
	start_runner(meddle, other_cpu - !!other_cpu);
	start_runner(visit_a_child, 0);

	for (long long end = now_ms() + 1500; now_ms() < end; units++) {
		work_and_nap();
		ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_DISABLE));
		ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_ENABLE));
	}
	stop_runners(2);

	EXPECT_EQ(0, surprises);
	if (!copies_count())
		return;

	/* Each round adds the test's own code to a hardware count. */
	source.slack += units * source.slack / 1000;
	EXPECT_EXACT(witness, units);
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, attach(groups[i], 0));
		event_ioctl(groups[i], PERF_EVENT_IOC_RESET);
		work(1);
		EXPECT_TRUE(is_count_of(count_of(groups[i]), 1));
	}
}

PREPARED_FIXTURE(machine, race_prepare)
OVER_SOURCE(machine, test_core);

static void move_until_revoked(void)
{
	expect_one_of(attach(groups[0], targets[0]), -ENODEV);
	expect_one_of(attach(groups[0], targets[1]), -ENODEV);
	usleep(100);
}

TEST_F(machine, hotplug_and_the_removal_of_the_pmu)
{
	targets[0] = getpid();
	targets[1] = start_runner(work_and_nap, other_cpu)->tid;
	groups[0] = open_movable(source.attr, 0, -1);
	open_movable(source.attr, 0, groups[0]);
	start_runner(move_until_revoked, home_cpu);

	for (int i = 0; i < 2 && !set_cpu_online(other_cpu, true); i++) {
		ASSERT_EQ(0, set_cpu_online(other_cpu, false));
		ASSERT_EQ(0, set_cpu_online(other_cpu, true));
	}
	EXPECT_EQ(0, count_of(groups[0]) % source.unit);

	write_at_end(TEST_CORE("registered"), "1");
	ASSERT_EQ(0, write_text(TEST_CORE("registered"), "0"));
	stop_runners(10);
	EXPECT_EQ(0, surprises);
	EXPECT_EQ(-ENODEV, detach(groups[0]));
}

TEST_HARNESS_MAIN
