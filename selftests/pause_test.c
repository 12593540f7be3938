// SPDX-License-Identifier: GPL-2.0
/*
 * A paused event keeps its counter, but its count and times stop and it takes no samples. Only
 * PERF_EVENT_IOC_RESUME may end a pause.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "fixture.h"
#include "probe.h"

static const char *pause_prepare(const char *name)
{
	return source_prepare(name) ?: pause_missing();
}

#define PAUSE_FIXTURE(fixture) PREPARED_FIXTURE(fixture, pause_prepare)

static void pause_event(int fd)
{
	event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
}

static void resume_event(int fd)
{
	event_ioctl(fd, PERF_EVENT_IOC_RESUME);
}

static struct perf_event_attr paused(struct perf_event_attr attr)
{
	attr.start_paused = 1;
	return attr;
}

static bool is_frozen(int fd)
{
	return stays_at(fd, read_event(fd));
}

PAUSE_FIXTURE(any)
OVER_SOURCE(any, cpu);
OVER_SOURCE(any, fixed);
OVER_SOURCE(any, test_core);
OVER_SOURCE(any, cpu_clock);
OVER_SOURCE(any, task_clock);
OVER_SOURCE(any, page_faults);
OVER_SOURCE(any, tracepoint);
OVER_SOURCE(any, kprobe);
OVER_SOURCE(any, uprobe);
OVER_SOURCE(any, breakpoint);

TEST_F(any, opened_paused)
{
	const struct reading nothing = {};

	if (!cgroups_prepare())
		SKIP(return, "no cgroup file system");

	for (int scope = SCOPE_TASK; scope <= SCOPE_CGROUP; scope++) {
		int fd = open_event(paused(source.attr), scope);

		EXPECT_NE(NULL, strstr(info_of(fd), "paused:\tyes\n"));
		EXPECT_TRUE(stays_at(fd, nothing));
		usleep(1000);
		EXPECT_TRUE(stays_at(fd, nothing));
		event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
		EXPECT_TRUE(stays_at(fd, nothing));
		event_ioctl(fd, PERF_EVENT_IOC_ENABLE);

		resume_event(fd);
		work(2);
		EXPECT_NE(NULL, strstr(info_of(fd), "paused:\tno\n"));
		EXPECT_EXACT(fd, 2);
		close(fd);
	}
}

TEST_F(any, nothing_but_resume_ends_a_pause)
{
	int fd = open_event(inherited(source.attr), SCOPE_TASK);
	struct reading before;
	pid_t child;

	work(1);
	pause_event(fd);
	pause_event(fd);
	before = read_event(fd);
	EXPECT_TRUE(stays_at(fd, before));

	usleep(10000);
	EXPECT_TRUE(stays_at(fd, before));

	event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	EXPECT_TRUE(stays_at(fd, before));

	write_text(TEST_CPU("power_down"), "1");
	EXPECT_TRUE(stays_at(fd, before));

	child = fork();
	if (!child) {
		work(1);
		exec_work(1);
	}
	ASSERT_EQ(0, exit_status(child));
	EXPECT_TRUE(stays_at(fd, before));

	/* Migrate the task, first by its affinity and then by taking its CPU offline. */
	if (other_cpu >= 0) {
		move_to_cpu(other_cpu);
		EXPECT_TRUE(stays_at(fd, before));
		move_to_cpu(home_cpu);
		if (!set_cpu_online(home_cpu, false))
			EXPECT_TRUE(stays_at(fd, before));
		/* On a hybrid machine, the task may have landed on a CPU of another PMU. */
		move_to_cpu(other_cpu);
	}

	resume_event(fd);
	resume_event(fd);
	work(2);
	EXPECT_GT(count_of(fd), before.value);
	EXPECT_EXACT(fd, 3);
}

TEST_F(any, resuming_does_not_enable)
{
	int fd = open_event(disabled(paused(source.attr)), SCOPE_TASK);

	resume_event(fd);
	EXPECT_TRUE(stays_at(fd, (struct reading) {}));
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	work(1);
	EXPECT_EXACT(fd, 1);
}

/* At each ioctl, the task is asleep or runs on another CPU. */
TEST_F(any, on_another_task)
{
	struct partner child;
	struct reading before;
	int fd;

	if (partner_fork(&child)) {
		while (partner_wait(&child)) {
			work(1);
			partner_wake(&child);
		}
		_exit(0);
	}
	if (other_cpu >= 0)
		move_to_cpu(other_cpu);

	fd = open_on(source.attr, child.pid, -1);
	for (int i = 0; i < 5; i++) {
		partner_turn(&child);
		pause_event(fd);
		before = read_event(fd);
		partner_turn(&child);
		EXPECT_TRUE(stays_at(fd, before));
		resume_event(fd);
	}
	EXPECT_EXACT(fd, 5);
	EXPECT_EQ(0, partner_end(&child));
}

TEST_F(any, groups)
{
	int leader = open_event(disabled(source.attr), SCOPE_TASK);
	int sibling = open_in(source.attr, SCOPE_TASK, leader), late;

	if (!copies_count())
		SKIP(return, "the emulator can tell only one breakpoint");

	event_ioctl(leader, PERF_EVENT_IOC_ENABLE);
	work(1);

	pause_event(sibling);
	EXPECT_TRUE(is_frozen(sibling));

	/* Pausing the leader pauses the group. Resuming it leaves a paused sibling paused. */
	pause_event(leader);
	late = open_in(source.attr, SCOPE_TASK, leader);
	EXPECT_TRUE(is_frozen(leader) && is_frozen(sibling) && is_frozen(late));
	resume_event(leader);
	EXPECT_TRUE(is_frozen(sibling));

	ASSERT_EQ(0, ioctl(late, PERF_EVENT_IOC_PAUSE, PERF_IOC_FLAG_GROUP));
	EXPECT_TRUE(is_frozen(leader));
	ASSERT_EQ(0, ioctl(late, PERF_EVENT_IOC_RESUME, PERF_IOC_FLAG_GROUP));
	work(1);
	EXPECT_EXACT(leader, 4);

	pause_event(leader);
	work(1);
	close(leader);
	work(2);
	EXPECT_EXACT(sibling, 4);
	EXPECT_EXACT(late, 4);
}

PAUSE_FIXTURE(shared)
OVER_SOURCE(shared, cpu);
OVER_SOURCE(shared, fixed);
OVER_SOURCE(shared, test_core);
OVER_SOURCE(shared, tracepoint);

TEST_F(shared, a_pause_reaches_a_child_that_lost_its_leader)
{
	struct perf_event_attr attr = inherited(source.attr);
	struct reading before;
	int leader, fd;
	pid_t child;

	/* An event that is not inherited keeps the two contexts from being swapped. */
	open_event(source.attr, SCOPE_TASK);
	attr.remove_on_exec = 1;
	leader = open_event(attr, SCOPE_TASK);
	fd = open_in(inherited(source.attr), SCOPE_TASK, leader);
	child = exec_and_hold(1);

	ASSERT_EQ(0, ioctl(leader, PERF_EVENT_IOC_PAUSE, PERF_IOC_FLAG_GROUP));
	before = read_event(fd);
	ASSERT_EQ(0, let_go(child));
	EXPECT_TRUE(stays_at(fd, before));
}

TEST_F(shared, one_sharer_and_then_all)
{
	int fds[3];

	SKIP_IF(sharing_missing(source.attr));

	leave_counters(1);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_event(source.attr, i ? SCOPE_TASK : SCOPE_CPU);

	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		work(1);
		pause_event(fds[i]);
	}
	work(8);
	move_to_cpu(other_cpu >= 0 ? other_cpu : home_cpu);
	work(8);
	move_to_cpu(home_cpu);

	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		resume_event(fds[i]);
	work(1);

	EXPECT_STREQ("yes", sharing(fds[0]));
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		EXPECT_EXACT(fds[i], i + 2);
}

/*
 * The paused event moves to a shared counter when its twin is opened. It moves off that counter
 * when mapped, or if mapped events share, when the sysctl ends all sharing.
 */
TEST_F(shared, a_pause_lasts_through_sharing)
{
	int fd = open_event(source.attr, SCOPE_TASK), twin;
	struct reading before;

	SKIP_IF(sharing_missing(source.attr));

	work(1);
	pause_event(fd);
	before = read_event(fd);

	twin = open_event(source.attr, SCOPE_TASK);
	EXPECT_TRUE(stays_at(fd, before));
	map_event(fd);
	EXPECT_TRUE(stays_at(fd, before));
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_share"), -1));
	EXPECT_STRNE("yes", sharing(fd));
	EXPECT_TRUE(stays_at(fd, before));

	resume_event(fd);
	work(1);
	EXPECT_EXACT(fd, 2);
	EXPECT_EXACT(twin, 4);
}

static atomic_bool done;

/* Each child waits until the pipe closes, and then works. */
static void *fork_children(void *pipe_fds)
{
	int *fds = pipe_fds;
	char byte;

	for (int i = 0; i < 30; i++) {
		if (fork())
			continue;
		close(fds[1]);
		must(!read(fds[0], &byte, 1));
		work(1);
		_exit(0);
	}
	done = true;
	return NULL;
}

TEST_F(shared, no_child_escapes_a_pause)
{
	int leader = open_event(inherited(source.attr), SCOPE_TASK);
	int sibling = open_in(inherited(source.attr), SCOPE_TASK, leader);
	struct reading before[2];
	pthread_t thread;
	int fds[2];

	ASSERT_EQ(0, pipe(fds));
	ASSERT_EQ(0, pthread_create(&thread, NULL, fork_children, fds));
	if (other_cpu >= 0)
		move_to_cpu(other_cpu);

	do {
		ASSERT_EQ(0, ioctl(sibling, PERF_EVENT_IOC_RESUME, PERF_IOC_FLAG_GROUP));
		sched_yield();
		ASSERT_EQ(0, ioctl(sibling, PERF_EVENT_IOC_PAUSE, PERF_IOC_FLAG_GROUP));
	} while (!done);
	pthread_join(thread, NULL);

	before[0] = read_event(leader);
	before[1] = read_event(sibling);
	close(fds[1]);
	while (wait(NULL) > 0)
		;
	EXPECT_TRUE(stays_at(leader, before[0]));
	EXPECT_TRUE(stays_at(sibling, before[1]));
}

PAUSE_FIXTURE(counter)
OVER_SOURCE(counter, cpu);
OVER_SOURCE(counter, test_core);

TEST_F(counter, a_thousand_rounds)
{
	int leader, sibling, twin, filler;

	SKIP_IF(sharing_missing(source.attr));

	if (!source.unit)
		SKIP(return, "the PMU counts no instructions");
	set_unit(10000);
	source.slack = source.slack ? 1000 * 200 : 0;

	/* The leader shares one counter with the twin, and the sibling has the other. */
	leave_counters(2);
	leader = open_event(disabled(pinned(source.attr)), SCOPE_TASK);
	sibling = open_in(unshared(source.attr), SCOPE_TASK, leader);
	twin = open_event(source.attr, SCOPE_TASK);
	event_ioctl(leader, PERF_EVENT_IOC_ENABLE);
	filler = open_event(other_event(0), SCOPE_TASK);

	for (int i = 0; i < 1000; i++) {
		pause_event(leader);
		work(10);
		resume_event(leader);
		work(1);
	}
	pause_event(leader);

	EXPECT_EXACT(leader, 1000);
	EXPECT_TRUE(counts_agree(count_of(leader), count_of(sibling)));
	source.slack *= 3;
	EXPECT_EXACT(twin, 11000);
	EXPECT_EQ(0, read_event(filler).running);
	EXPECT_LT(read_event(leader).enabled, read_event(twin).enabled);
}

/* The times leave out the pause, whether or not the event has a counter, so scaling stays right. */
TEST_F(counter, a_pause_lasts_through_rotation)
{
	struct reading before;
	int fd;

	leave_counters(1);
	fd = open_event(other_event(0), SCOPE_TASK);
	open_event(other_event(1), SCOPE_TASK);

	spin_ms(100);
	pause_event(fd);
	before = read_event(fd);
	spin_ms(100);

	EXPECT_TRUE(stays_at(fd, before));
	EXPECT_GT(before.running, 0);
	EXPECT_LT(before.running, before.enabled);

	resume_event(fd);
	spin_ms(100);
	EXPECT_GT(read_event(fd).running, before.running);
}

/* On AMD, event 3 needs a pair of counters, so the driver moves the paused event to another. */
TEST_F(counter, a_pause_lasts_through_a_move)
{
	struct perf_event_attr attr = pinned(other_event(0));
	int fd = open_event(pinned(source.attr), SCOPE_CPU);
	struct reading before;

	work(1);
	pause_event(fd);
	before = read_event(fd);

	attr.config = source.modelled ? 3 : attr.config;
	EXPECT_TRUE(is_full(open_event(attr, SCOPE_TASK)));
	EXPECT_TRUE(stays_at(fd, before));

	resume_event(fd);
	work(1);
	EXPECT_EXACT(fd, 2);
}

PAUSE_FIXTURE(peek)
OVER_SOURCE(peek, test_core);

/* The shared counter keeps running, so a paused sharer must not point readers at the register. */
TEST_F(peek, a_paused_member_shows_no_counter)
{
	int fd = open_event(source.attr, SCOPE_CPU);

	SKIP_IF(sharing_missing(source.attr));

	open_event(source.attr, SCOPE_CPU);
	work(1);
	pause_event(fd);
	work(2);
	EXPECT_EQ(-EAGAIN, write_text(TEST_CORE("peek"), "%d", fd));

	resume_event(fd);
	ASSERT_EQ(0, write_text(TEST_CORE("peek"), "%d", fd));
	work(4);
	EXPECT_TRUE(is_count_of(read_number(TEST_CORE("peek")), 5));
}

PAUSE_FIXTURE(sample)
OVER_SOURCE(sample, cpu);
OVER_SOURCE(sample, fixed);
OVER_SOURCE(sample, cpu_clock);
OVER_SOURCE(sample, tracepoint);

static struct perf_event_attr source_sampler(int per_unit)
{
	return source.unit && !source.limited ? sampling(source.attr, 1) : sampler(per_unit);
}

/* Work for several ticks. Returns how many samples were taken meanwhile. */
static int samples_in_work(struct perf_event_mmap_page *page)
{
	int before = count_records(page, PERF_RECORD_SAMPLE);

	for (int i = 0; i < 4; i++) {
		work(1);
		spin_ms(5);
	}
	return count_records(page, PERF_RECORD_SAMPLE) - before;
}

TEST_F(sample, a_new_period_does_not_resume)
{
	stop_throttling();

	for (int freq = 0; freq < 2; freq++) {
		struct perf_event_attr attr = source_sampler(2);
		struct perf_event_mmap_page *page;
		struct reading before;
		int fd;

		attr.freq = freq;
		attr.sample_period = freq ? 500 : attr.sample_period;
		fd = open_event(attr, SCOPE_TASK);
		page = map_event(fd);
		EXPECT_GT(samples_in_work(page), 0);

		pause_event(fd);
		before = read_event(fd);
		/* A clock event converts its frequency to a period at open, so pass a period. */
		if (freq && attr.type == PERF_TYPE_SOFTWARE)
			attr.sample_period = 1000000000 / attr.sample_freq;
		ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_PERIOD, &attr.sample_period));
		ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_REFRESH, 1000000));
		EXPECT_EQ(0, samples_in_work(page));
		EXPECT_TRUE(stays_at(fd, before));

		/* In frequency mode, bursts of hits can make the period too long for a sample. */
		resume_event(fd);
		EXPECT_TRUE(samples_in_work(page) || (freq && source.unit && !source.limited));
		EXPECT_GT(count_of(fd), before.value);
		event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
	}
}

TEST_F(sample, resuming_does_not_pass_the_limit)
{
	int fd = open_event(disabled(source_sampler(2)), SCOPE_TASK);
	struct perf_event_mmap_page *page = map_event(fd);

	ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_REFRESH, 1));
	for (int i = 0; i < 20; i++) {
		work(1);
		pause_event(fd);
		resume_event(fd);
	}
	EXPECT_EQ(1, count_records(page, PERF_RECORD_SAMPLE));
}

PAUSE_FIXTURE(throttle)
OVER_SOURCE(throttle, cpu);
OVER_SOURCE(throttle, cpu_clock);

TEST_F(throttle, unthrottling_does_not_resume)
{
	struct perf_event_mmap_page *page;
	int fd, sibling;

	if (set_for_test(SYSCTL("perf_event_max_sample_rate"), 1))
		SKIP(return, "throttling is switched off");

	/* Use a CPU event, which only the tick unthrottles. */
	fd = open_event(disabled(sampler(10)), SCOPE_CPU);
	sibling = open_in(paused(source.attr), SCOPE_CPU, fd);
	page = map_event(fd);
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);

	for (int i = 0; i < 3; i++) {
		struct reading before;

		EXPECT_GT(samples_in_work(page), 0);
		work(1);
		pause_event(fd);
		before = read_event(fd);
		EXPECT_EQ(0, samples_in_work(page));
		EXPECT_TRUE(stays_at(fd, before));
		resume_event(fd);
	}
	EXPECT_GT(count_records(page, PERF_RECORD_THROTTLE), 0);

	/* If unthrottling had started the sibling's counter, disabling would now add its count. */
	event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
	EXPECT_EQ(0, count_of(sibling));
}

PAUSE_FIXTURE(misc)
OVER_SOURCE(misc, cpu);

TEST_F(misc, power_down_restarts_only_what_ran)
{
	int running = open_event(unshared(source.attr), SCOPE_CPU);
	int stopped = open_event(paused(unshared(source.attr)), SCOPE_CPU);

	if (write_text(TEST_CPU("power_down"), "1"))
		SKIP(return, "needs CONFIG_CPU_PM and CONFIG_PERF_EVENTS_TEST_PMU");

	work(1);
	event_ioctl(stopped, PERF_EVENT_IOC_DISABLE);
	EXPECT_EQ(0, count_of(stopped));
	EXPECT_EXACT(running, 1);
}

TEST_F(misc, the_mapped_page)
{
	struct perf_event_attr attr = source.attr;
	struct perf_event_mmap_page *page;
	int fd;

	if (!source.unit || !allow_user_read(&attr))
		SKIP(return, "user space cannot read a counter of instructions");
	fd = open_event(attr, SCOPE_TASK);
	page = map_event(fd);
	if (!page->cap_user_rdpmc)
		SKIP(return, "user space may not read counters");

	for (int round = 1; round <= 3; round++) {
		struct reading reading;

		work(1);
		EXPECT_NE(0, page->index);
		EXPECT_EQ(0, (int)page->paused);
		EXPECT_TRUE(is_count_of(count_from_page(page), round));

		pause_event(fd);
		work(1);
		usleep(round == 2 ? 1000 : 0);
		reading = read_event(fd);
		EXPECT_EQ(0, page->index);
		EXPECT_EQ(1, (int)page->paused);
		EXPECT_EQ(reading.value, count_from_page(page));
		EXPECT_EQ(reading.enabled, page->time_enabled);
		EXPECT_EQ(reading.running, page->time_running);
		resume_event(fd);
	}

	pause_event(fd);
	event_ioctl(fd, PERF_EVENT_IOC_RESET);
	EXPECT_EQ(0, count_from_page(page));
	resume_event(fd);
	work(1);
	EXPECT_TRUE(is_count_of(count_from_page(page), 1));
}

/* A wakeup counts for the task that is woken, while its events are scheduled out. */
TEST_F(misc, wakeups_of_a_sleeping_task)
{
	struct perf_event_attr attr;
	struct partner child;
	int fd;

	if (!tracepoint_attr(&attr, "sched", "sched_waking"))
		SKIP(return, "tracefs is not mounted");

	/* The child itself wakes no task. */
	if (partner_fork(&child)) {
		while (partner_wait(&child))
			;
		_exit(0);
	}
	usleep(50000);

	fd = open_on(paused(attr), child.pid, home_cpu);
	for (int resumed = 0; resumed < 2; resumed++) {
		partner_wake(&child);
		usleep(50000);
		EXPECT_EQ(resumed, !!count_of(fd));
		resume_event(fd);
	}
	EXPECT_EQ(0, partner_end(&child));
}

TEST_F(misc, refusals_change_nothing)
{
	struct perf_event_attr output = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
	int fd = open_event(source.attr, SCOPE_TASK), sibling;

	EXPECT_EQ(-1, ioctl(fd, PERF_EVENT_IOC_PAUSE, 2));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-EOPNOTSUPP, try_open(paused(output), 0, -1, -1, 0));

	sibling = open_in(output, SCOPE_TASK, fd);
	EXPECT_EQ(-1, ioctl(sibling, PERF_EVENT_IOC_PAUSE, 0));
	EXPECT_EQ(EOPNOTSUPP, errno);
	EXPECT_EQ(-1, ioctl(fd, PERF_EVENT_IOC_PAUSE, 0));
	EXPECT_EQ(EOPNOTSUPP, errno);
	work(1);
	EXPECT_EXACT(fd, 1);

	close(sibling);
	pause_event(fd);
	EXPECT_EQ(-EOPNOTSUPP, try_open(output, 0, -1, fd, 0));
}

TEST_F(misc, no_privilege_is_needed)
{
	int fd;

	become_nobody();
	fd = open_event(paused(source.attr), SCOPE_TASK);
	EXPECT_TRUE(is_frozen(fd));
	resume_event(fd);
	work(1);
	EXPECT_EXACT(fd, 1);
}

TEST_HARNESS_MAIN
