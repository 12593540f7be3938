// SPDX-License-Identifier: GPL-2.0
/*
 * Scheduling of shared counters when the PMU is short of counters: priority, rotation and
 * failed transactions.
 *
 * In the names of the tests, a "follower" is an event that needs no new counter, because its
 * shared counter is running already. A group "rides" if it would have to wait without sharing,
 * and runs only because sharing makes room for it; see kernel/events/share_sched.c.
 */
#include <errno.h>

#include "fixture.h"

#define A	other_event(0)
#define B	other_event(1)

SHARE_FIXTURE(sched)
OVER_SOURCE(sched, cpu);
OVER_SOURCE(sched, test_core);

/* Returns true if the event gets a counter within some hundred rotations. */
static bool gets_a_turn(int fd)
{
	__u64 before = read_event(fd).running;

	for (int i = 0; i < 100; i++) {
		spin_ms(20);
		if (read_event(fd).running > before)
			return true;
	}
	return false;
}

/* A group that needs three counters besides its leader's */
static int open_wide_group(struct perf_event_attr leader, enum scope scope)
{
	int fd = open_event(disabled(leader), scope);

	for (int i = 0; i < 3; i++)
		open_in(other_event(11 + i), scope, fd);
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	return fd;
}

TEST_F(sched, a_follower_passes_a_group_that_does_not_fit)
{
	int wide, follower;

	leave_counters(2);
	open_event(pinned(A), SCOPE_CPU);
	wide = open_wide_group(other_event(10), SCOPE_TASK);
	follower = open_event(A, SCOPE_TASK);

	spin_ms(50);
	EXPECT_TRUE(is_full(follower));
	EXPECT_EQ(0, read_event(wide).running);
}

TEST_F(sched, a_pinned_follower_passes_one_too)
{
	struct partner child;
	int wide, follower;

	leave_counters(2);
	open_event(pinned(A), SCOPE_CPU);

	/* Both groups must be scheduled in one pass, so open them while the task sleeps. */
	if (partner_fork(&child)) {
		partner_turn(&child);
		_exit(0);
	}
	ASSERT_TRUE(partner_wait(&child));
	usleep(10000);
	wide = open_on(pinned(other_event(10)), child.pid, -1);
	ASSERT_GE(try_open(other_event(11), child.pid, -1, wide, 0), 0);
	follower = open_on(pinned(A), child.pid, -1);
	partner_wake(&child);
	ASSERT_EQ(0, exit_status(child.pid));

	EXPECT_TRUE(is_full(follower));
	EXPECT_EQ(0, read_event(wide).running);
}

/* The follower always runs, and rotation must still move past the group that never fits. */
TEST_F(sched, a_follower_does_not_stall_rotation)
{
	int follower, waiting;

	leave_counters(2);
	open_event(pinned(A), SCOPE_CPU);
	follower = open_event(A, SCOPE_TASK);
	open_wide_group(other_event(10), SCOPE_TASK);
	waiting = open_event(B, SCOPE_TASK);

	for (int i = 0; i < 3; i++) {
		EXPECT_TRUE(gets_a_turn(waiting));
		spin_ms(30);
	}
	EXPECT_TRUE(is_full(follower));
}

TEST_F(sched, rotation_starves_nobody)
{
	int fds[24];

	leave_counters(2);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_event(other_event(i < 12 ? i % 6 : i / 2 % 6), SCOPE_TASK);

	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_TRUE(gets_a_turn(fds[i]));
		EXPECT_FALSE(is_full(fds[i]));
	}
}

/* Each copy of A has its own turn in the rotation, and all the copies run in that turn. */
TEST_F(sched, copies_run_together)
{
	struct reading rest;
	int copies[8], other;

	leave_counters(1);
	for (int i = 0; i < ARRAY_SIZE(copies); i++)
		copies[i] = open_event(A, SCOPE_TASK);
	other = open_event(B, SCOPE_TASK);

	spin_ms(100);
	EXPECT_TRUE(gets_a_turn(other));
	rest = read_event(other);
	for (int i = 0; i < ARRAY_SIZE(copies); i++)
		EXPECT_GT(read_event(copies[i]).running, (rest.enabled - rest.running) * 3 / 4);
}

/* Without sharing, the two pinned copies of A would leave no counter at all. */
TEST_F(sched, a_saved_counter_goes_round_those_that_wait)
{
	int fds[3];

	leave_counters(2);
	for (int i = 0; i < 2; i++)
		open_event(pinned(A), SCOPE_CPU);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_event(other_event(1 + i), SCOPE_TASK);

	for (int i = 0; i < 2 * ARRAY_SIZE(fds); i++)
		EXPECT_TRUE(gets_a_turn(fds[i % ARRAY_SIZE(fds)]));
}

/* Counters are short, and no shared counter is running when the group's turn comes. */
TEST_F(sched, a_group_that_shares_within_itself_rides)
{
	int fds[3], leader;

	leave_counters(2);
	open_event(pinned(other_event(2)), SCOPE_CPU);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_event(i < 2 ? A : B, SCOPE_CPU);
	spin_ms(20);
	close_all(fds, ARRAY_SIZE(fds));

	leader = open_event(disabled(source.attr), SCOPE_TASK);
	open_in(source.attr, SCOPE_TASK, leader);
	event_ioctl(leader, PERF_EVENT_IOC_ENABLE);
	work(1);
	EXPECT_EXACT(leader, 1);
}

/* Close the leader of a group that rides. Its sibling must still yield to a pinned event. */
TEST_F(sched, a_group_that_rides_falls_apart)
{
	int leader, sibling, pin;

	leave_counters(2);
	for (int i = 0; i < 2; i++)
		open_event(pinned(A), SCOPE_CPU);
	leader = open_event(A, SCOPE_TASK);
	sibling = open_in(B, SCOPE_TASK, leader);
	open_wide_group(other_event(10), SCOPE_TASK);
	ASSERT_TRUE(gets_a_turn(sibling));

	close(leader);
	EXPECT_TRUE(gets_a_turn(sibling));
	pin = open_event(pinned(other_event(2)), SCOPE_TASK);
	spin_ms(20);
	EXPECT_TRUE(is_full(pin));
}

TEST_F(sched, pinned_events_displace_flexible_sharers)
{
	int cpu, task, pin;

	leave_counters(1);
	cpu = open_event(A, SCOPE_CPU);
	task = open_event(A, SCOPE_TASK);
	pin = open_event(pinned(B), SCOPE_TASK);

	for (int i = 0; i < 5; i++)
		usleep(2000);
	EXPECT_TRUE(is_full(pin));
	EXPECT_FALSE(is_full(task));

	close(pin);
	EXPECT_TRUE(gets_a_turn(task));
	EXPECT_TRUE(gets_a_turn(cpu));
}

/* The task's events stay scheduled in while the task changes its cgroup. */
TEST_F(sched, pinned_cgroup_events_displace_the_task)
{
	if (!cgroups_prepare())
		SKIP(return, "no cgroup file system");
	leave_counters(2);

	/*
	 * The task's event is a flexible follower, a pinned one, or on the counter that
	 * sharing saved.
	 */
	for (int how = 0; how < 3; how++) {
		int fds[5];

		move_to_cgroup(CGROUP_INNER);
		for (int i = 0; i < 2; i++) {
			fds[i] = open_event(pinned(A), SCOPE_CGROUP);
			fds[2 + i] = try_open(pinned(other_event(2 + i)), cgroup_fd(CGROUP_APART),
					      home_cpu, -1, PERF_FLAG_PID_CGROUP);
		}
		fds[4] = open_event(how == 2 ? B : how ? pinned(A) : A, SCOPE_TASK);
		EXPECT_TRUE(is_full(fds[4]));

		move_to_cgroup(CGROUP_APART);
		EXPECT_TRUE(is_full(fds[2]) && is_full(fds[3])) TH_LOG("case %d", how);
		close_all(fds, ARRAY_SIZE(fds));
	}
}

TEST_F(sched, an_exclusive_group_admits_no_follower)
{
	struct perf_event_attr attr = pinned(B);
	int follower;

	/* An exclusive group gets scheduled if it is the first of the task's pinned groups. */
	open_event(pinned(A), SCOPE_CPU);
	attr.exclusive = 1;
	ASSERT_TRUE(is_full(open_event(attr, SCOPE_TASK)));

	follower = open_event(A, SCOPE_TASK);
	spin_ms(20);
	EXPECT_STREQ("yes", sharing(follower));
	EXPECT_EQ(0, read_event(follower).running);
}

/* The group joins one running counter, takes a second, and then finds no third. */
TEST_F(sched, a_group_that_does_not_fit_is_undone)
{
	int steady, wide;

	leave_counters(2);
	steady = open_event(pinned(source.attr), SCOPE_TASK);
	wide = open_wide_group(source.attr, SCOPE_TASK);

	for (int i = 0; i < 5; i++) {
		work(1);
		usleep(1000);
	}
	EXPECT_STREQ("yes", sharing(wide));
	EXPECT_EQ(0, read_event(wide).running);
	EXPECT_EQ(0, count_of(wide));
	EXPECT_EXACT(steady, 5);
}

/* The driver's calls, or register accesses, in the cheapest of several round trips */
static long long cost_of_switch(const char *meter, struct partner *child)
{
	long long least = -1;

	for (int i = 0; i < 20; i++) {
		long long cost = read_number(meter);

		partner_turn(child);
		cost = read_number(meter) - cost;
		if (least < 0 || cost < least)
			least = cost;
	}
	return least;
}

TEST_F(sched, driver_work_does_not_grow_with_sharers)
{
	const char *meter = source.modelled ? MODEL("accesses") : TEST_CORE("calls");
	struct partner child;
	long long two;

	if (!source.modelled && strcmp(source.name, "test_core"))
		SKIP(return, "needs the register model");

	if (partner_fork(&child)) {
		while (partner_wait(&child))
			partner_wake(&child);
		_exit(0);
	}

	for (int i = 0; i < 2; i++)
		open_on(source.attr, child.pid, -1);
	two = cost_of_switch(meter, &child);
	for (int i = 2; i < 64; i++)
		open_on(source.attr, child.pid, -1);

	EXPECT_GT(two, 0);
	/* A preemption can move one of the two switches out of a round trip. */
	EXPECT_GE(2 * two, cost_of_switch(meter, &child));
	EXPECT_EQ(0, partner_end(&child));
}

SHARE_FIXTURE(faults)
OVER_SOURCE(faults, test_core);

/* A group of a follower, a new event, its duplicate and another new event */
TEST_F(faults, each_step_of_a_transaction_fails)
{
	static const struct {
		const char *knob;
		int nth;
	} faults[] = {
		{ TEST_CORE("fail_add"), 1 },
		{ TEST_CORE("fail_add"), 2 },
		{ TEST_CORE("fail_commit"), 1 },
	};
	int steady = open_event(pinned(source.attr), SCOPE_CPU);
	int leader = open_event(disabled(source.attr), SCOPE_TASK);
	int duplicate, wide;

	open_in(A, SCOPE_TASK, leader);
	duplicate = open_in(A, SCOPE_TASK, leader);
	open_in(B, SCOPE_TASK, leader);

	/*
	 * The first time that a group does not fit, all groups are rescheduled, and the steady
	 * event would hit the injected failure too. So keep one group waiting from the start.
	 */
	wide = open_wide_group(other_event(10), SCOPE_CPU);

	for (int i = 0; i < ARRAY_SIZE(faults); i++) {
		ASSERT_EQ(0, set_for_test(faults[i].knob, faults[i].nth));
		event_ioctl(leader, PERF_EVENT_IOC_ENABLE);
		work(1);
		EXPECT_EQ(1, read_number(TEST_CORE("in_use")));
		EXPECT_EQ(0, count_of(leader));
		EXPECT_EQ(0, read_event(duplicate).running);
		event_ioctl(leader, PERF_EVENT_IOC_DISABLE);
		ASSERT_EQ(0, set_for_test(faults[i].knob, 0));
	}

	event_ioctl(leader, PERF_EVENT_IOC_ENABLE);
	work(1);
	EXPECT_EQ(3, read_number(TEST_CORE("in_use")));
	EXPECT_TRUE(is_count_of(count_of(leader), 1));
	EXPECT_EXACT(steady, ARRAY_SIZE(faults) + 1);

	ASSERT_EQ(0, ioctl(leader, PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP));
	event_ioctl(wide, PERF_EVENT_IOC_DISABLE);
	close(steady);
	EXPECT_EQ(0, read_number(TEST_CORE("in_use")));
}

TEST_F(faults, rotation_ends_when_all_groups_fit_again)
{
	long long calls;
	int extra;

	for (int i = 0; i < 8; i++)
		open_event(other_event(i / 2), SCOPE_CPU);
	extra = open_event(other_event(4), SCOPE_CPU);
	ASSERT_TRUE(gets_a_turn(extra));
	close(extra);

	/* The PMU stays in the contended mode for up to two seconds. */
	usleep(2200000);
	calls = read_number(TEST_CORE("calls"));
	usleep(100000);
	EXPECT_EQ(calls, read_number(TEST_CORE("calls")));
	EXPECT_EQ(4, read_number(TEST_CORE("in_use")));
}

TEST_F(faults, a_follower_needs_no_transaction)
{
	int follower;

	open_event(pinned(source.attr), SCOPE_CPU);
	follower = open_event(disabled(source.attr), SCOPE_TASK);

	ASSERT_EQ(0, set_for_test(TEST_CORE("fail_commit"), 1));
	event_ioctl(follower, PERF_EVENT_IOC_ENABLE);
	work(1);
	EXPECT_EXACT(follower, 1);
}

TEST_F(faults, the_pmu_goes_away_and_comes_back)
{
	int old = open_event(inherited(source.attr), SCOPE_TASK), new;
	struct partner child;

	open_event(source.attr, SCOPE_CPU);
	if (partner_fork(&child)) {
		work(2);
		partner_wake(&child);
		_exit(partner_wait(&child));
	}
	ASSERT_TRUE(partner_wait(&child));
	work(1);

	ASSERT_EQ(0, write_text(TEST_CORE("registered"), "0"));
	EXPECT_EQ(0, read_number(TEST_CORE("in_use")));
	ASSERT_EQ(0, write_text(TEST_CORE("registered"), "1"));
	EXPECT_EQ(0, partner_end(&child));

	EXPECT_STREQ("pmu", sharing(old));
	EXPECT_EQ(-1, ioctl(old, PERF_EVENT_IOC_ENABLE, 0));
	EXPECT_EQ(ENODEV, errno);

	/* The new PMU has the old one's address, but must not share with the old events. */
	source.attr.type = pmu_type("test_core");
	new = open_event(source.attr, SCOPE_TASK);
	EXPECT_STREQ("alone", sharing(new));
	open_event(source.attr, SCOPE_TASK);
	work(4);
	EXPECT_EXACT(new, 4);
	EXPECT_TRUE(is_count_of(count_of(old), 3));
}

TEST_HARNESS_MAIN
