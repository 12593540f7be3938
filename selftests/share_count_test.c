// SPDX-License-Identifier: GPL-2.0
/*
 * Each sharer, an event on a shared counter, must read what it would have read on a counter of
 * its own, whatever is done to the other sharers.
 */
#include <sys/prctl.h>

#include "fixture.h"

SHARE_FIXTURE(count)
OVER_SOURCE(count, cpu);
OVER_SOURCE(count, fixed);
OVER_SOURCE(count, test_core);
OVER_SOURCE(count, tracepoint);
OVER_SOURCE(count, kprobe);
OVER_SOURCE(count, uprobe);
OVER_SOURCE(count, tracefs_uprobe);

TEST_F(count, sixty_four_copies)
{
	int fds[64];

	if (!cgroups_prepare())
		SKIP(return, "no cgroup file system");

	for (int scope = 0; scope < NR_SCOPES; scope++) {
		for (int i = 0; i < ARRAY_SIZE(fds); i++)
			fds[i] = open_event(source.attr, scope);
		work(3);
		for (int i = 0; i < ARRAY_SIZE(fds); i++)
			EXPECT_EXACT(fds[i], 3);
		EXPECT_STREQ("yes", sharing(fds[0]));
		close_all(fds, ARRAY_SIZE(fds));
	}
}

/* Two events share the only free counter: for each pair of scopes, pinned or not. */
TEST_F(count, across_contexts)
{
	if (!cgroups_prepare())
		SKIP(return, "no cgroup file system");
	leave_counters(1);

	for (int i = 0; i < NR_SCOPES * NR_SCOPES * 4 && __test_passed(_metadata); i++) {
		int scopes[2] = { i / 4 % NR_SCOPES, i / 4 / NR_SCOPES };
		int leaver = __builtin_parity(i), fds[2];

		for (int n = 0; n < 2; n++) {
			fds[n] = open_event(i >> n & 1 ? pinned(source.attr) : source.attr,
					    scopes[n]);
			work(1);
		}
		EXPECT_STREQ("yes", sharing(fds[0]));
		EXPECT_EXACT(fds[0], 2);
		EXPECT_EXACT(fds[1], 1);

		close(fds[leaver]);
		work(1);
		EXPECT_EXACT(fds[!leaver], 2 + leaver);
		close(fds[!leaver]);

		if (!__test_passed(_metadata))
			TH_LOG("scopes %d and %d, pinned mask %d", scopes[0], scopes[1], i % 4);
	}
}

TEST_F(count, each_scope_sees_only_its_own)
{
	int task, cpu, outer, nested, apart;
	struct partner child;

	if (!cgroups_prepare())
		SKIP(return, "no cgroup file system");
	leave_counters(1);

	if (partner_fork(&child)) {
		for (int cgroup = 0; partner_wait(&child); cgroup++) {
			move_to_cgroup(cgroup);
			work(2 << cgroup);
			partner_wake(&child);
		}
		_exit(0);
	}

	task = open_event(source.attr, SCOPE_TASK);
	cpu = open_event(source.attr, SCOPE_CPU);
	outer = open_event(source.attr, SCOPE_CGROUP);
	nested = open_event(source.attr, SCOPE_NESTED_CGROUP);
	apart = try_open(source.attr, cgroup_fd(CGROUP_APART), home_cpu, -1, PERF_FLAG_PID_CGROUP);
	ASSERT_GE(apart, 0);

	work(1);
	for (int cgroup = 0; cgroup < NR_CGROUPS; cgroup++)
		partner_turn(&child);

	EXPECT_EXACT(task, 1);
	EXPECT_EXACT(nested, 1 + 4);
	EXPECT_EXACT(outer, 1 + 2 + 4);
	EXPECT_EXACT(apart, 8);
	EXPECT_EXACT(cpu, 1 + 2 + 4 + 8);
	EXPECT_EQ(0, partner_end(&child));
}

/* One prctl() starts all the events and one stops them, so the counts must be equal. */
TEST_F(count, equal_to_an_unshared_twin)
{
	int fds[8], twin;

	if (!source.unit)
		SKIP(return, "the PMU counts no instructions");

	twin = open_event(disabled(unshared(source.attr)), SCOPE_TASK);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_event(disabled(source.attr), SCOPE_TASK);

	ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_ENABLE));
	for (int i = 0; i < 5; i++) {
		work(1);
		usleep(1000);
	}
	ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_DISABLE));

	EXPECT_EXACT(twin, 5);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		EXPECT_TRUE(counts_agree(count_of(twin), count_of(fds[i])));
}

TEST_F(count, in_groups)
{
	struct perf_event_attr clock = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	struct {
		__u64 nr, enabled, running, values[3];
	} group;
	int leaders[8], alone;

	leave_counters(2);
	alone = open_event(source.attr, SCOPE_CPU);

	/* Every other group begins as a software group. */
	for (int i = 0; i < ARRAY_SIZE(leaders); i++) {
		struct perf_event_attr attr = disabled(i % 2 ? clock : source.attr);

		attr.read_format |= PERF_FORMAT_GROUP;
		leaders[i] = open_event(attr, SCOPE_TASK);
		open_in(source.attr, SCOPE_TASK, leaders[i]);
		open_in(source.limited ? other_event(0) : clock, SCOPE_TASK, leaders[i]);
		event_ioctl(leaders[i], PERF_EVENT_IOC_ENABLE);
	}
	work(2);

	for (int i = 0; i < ARRAY_SIZE(leaders); i++) {
		ASSERT_EQ(sizeof(group), read(leaders[i], &group, sizeof(group)));
		EXPECT_GT(group.running, 0);
		EXPECT_EQ(group.enabled, group.running);
		EXPECT_TRUE(is_count_of(group.values[1], 2));
		if (!(i % 2))
			EXPECT_TRUE(is_count_of(group.values[0], 2));
	}
	EXPECT_EXACT(alone, 2);
}

TEST_F(count, siblings_outlive_their_leader)
{
	int leader = open_event(source.attr, SCOPE_TASK);
	int first = open_in(source.attr, SCOPE_TASK, leader);
	int second = open_in(source.attr, SCOPE_TASK, leader);

	work(1);
	close(leader);
	work(1);
	usleep(1000);
	work(1);
	EXPECT_STREQ("yes", sharing(first));
	EXPECT_EXACT(first, 3);
	EXPECT_EXACT(second, 3);
}

TEST_F(count, other_attributes_do_not_matter)
{
	struct perf_event_attr attrs[5] = {
		source.attr, source.attr, source.attr, inherited(source.attr), disabled(source.attr)
	};
	int fds[ARRAY_SIZE(attrs)];

	attrs[0].read_format = 0;
	attrs[1].size = PERF_ATTR_SIZE_VER1;
	attrs[2].sample_type = PERF_SAMPLE_IDENTIFIER;

	leave_counters(1);
	for (int i = 0; i < ARRAY_SIZE(attrs); i++) {
		fds[i] = open_event(attrs[i], SCOPE_TASK);
		event_ioctl(fds[i], PERF_EVENT_IOC_ENABLE);
	}
	work(2);

	for (int i = 0; i < ARRAY_SIZE(attrs); i++) {
		EXPECT_STREQ("yes", sharing(fds[i]));
		EXPECT_TRUE(is_count_of(count_of(fds[i]), 2));
	}
}

TEST_F(count, ioctls_touch_one_event)
{
	int first, reset, stopped, steady;
	struct reading before;

	leave_counters(1);
	first = open_event(source.attr, SCOPE_TASK);
	reset = open_event(source.attr, SCOPE_TASK);
	stopped = open_event(source.attr, SCOPE_TASK);
	steady = open_event(source.attr, SCOPE_TASK);

	work(1);
	event_ioctl(reset, PERF_EVENT_IOC_RESET);
	event_ioctl(stopped, PERF_EVENT_IOC_DISABLE);
	before = read_event(stopped);
	close(first);

	work(2);
	EXPECT_EQ(before.value, count_of(stopped));
	EXPECT_EQ(before.enabled, read_event(stopped).enabled);
	event_ioctl(stopped, PERF_EVENT_IOC_ENABLE);

	work(4);
	EXPECT_EXACT(reset, 6);
	EXPECT_EXACT(stopped, 5);
	EXPECT_EXACT(steady, 7);
}

TEST_F(count, a_mapping_changes_no_count)
{
	const char *expected = mapped_events_share() ? "yes" : "mapped";
	int mapped = open_event(source.attr, SCOPE_TASK);
	int peer = open_event(source.attr, SCOPE_TASK);

	work(1);
	/* Three data pages are not a power of two. The failed mmap() must not unshare the event. */
	ASSERT_EQ(MAP_FAILED, mmap(NULL, 4 * getpagesize(), PROT_READ, MAP_SHARED, mapped, 0));
	EXPECT_STREQ("yes", sharing(mapped));

	map_event(mapped);
	work(2);
	EXPECT_STREQ(expected, sharing(mapped));
	EXPECT_STREQ("yes", sharing(peer));
	EXPECT_EXACT(mapped, 3);
	EXPECT_EXACT(peer, 3);
}

TEST_F(count, migration_and_hotplug)
{
	int first, second, here, there;

	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	first = open_event(source.attr, SCOPE_TASK);
	second = open_event(source.attr, SCOPE_TASK);
	here = open_on(source.attr, -1, home_cpu);
	there = open_on(source.attr, -1, other_cpu);

	work(1);
	move_to_cpu(other_cpu);
	work(2);
	if (set_cpu_online(home_cpu, false))
		SKIP(return, "CPU %d cannot go offline", home_cpu);
	work(4);
	ASSERT_EQ(0, set_cpu_online(home_cpu, true));
	move_to_cpu(home_cpu);
	work(8);

	EXPECT_STREQ("yes", sharing(here));
	EXPECT_EXACT(first, 15);
	EXPECT_EXACT(second, 15);
	/* As without sharing, a CPU's own events end when it goes offline. */
	EXPECT_EXACT(here, 1);
	EXPECT_EXACT(there, 6);
}

/* CPU hotplug detaches the event from its group. Then try to add a hardware sibling to it. */
TEST_F(count, regrouped_after_hotplug)
{
	struct perf_event_attr cycles = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	int leader, fd;

	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	leader = open_event(source.attr, SCOPE_CPU);
	move_to_cpu(other_cpu);
	if (set_cpu_online(home_cpu, false))
		SKIP(return, "CPU %d cannot go offline", home_cpu);
	ASSERT_EQ(0, set_cpu_online(home_cpu, true));
	move_to_cpu(home_cpu);

	close(try_open(cycles, -1, home_cpu, leader, 0));
	close(leader);

	fd = open_event(source.attr, SCOPE_TASK);
	work(1);
	EXPECT_STREQ("alone", sharing(fd));
	EXPECT_EXACT(fd, 1);
}

enum order { READ_ONLY, RESET = PERF_EVENT_IOC_RESET, DISABLE = PERF_EVENT_IOC_DISABLE };

/* Act as a tool that counts on home_cpu, and expects @units of work by the end. */
static int tool(struct partner *boss, enum order order, int units)
{
	int counted = open_event(source.attr, SCOPE_CPU);
	int other = source.limited ? open_event(other_event(0), SCOPE_CPU) : counted;
	__u64 half;

	partner_turn(boss);
	half = count_of(counted);
	if (order != READ_ONLY)
		event_ioctl(counted, order);
	partner_wake(boss);
	partner_wait(boss);

	return !(is_count_of(half, 2) && is_exact(counted, units) && is_full(other) &&
		 (order == RESET || count_of(counted) >= half));
}

TEST_F(count, ten_tools_on_one_cpu)
{
	struct partner tools[10];

	leave_counters(2);
	for (int i = 0; i < ARRAY_SIZE(tools); i++) {
		if (partner_fork(&tools[i]))
			_exit(i == 1 ? tool(&tools[i], RESET, 3) :
			      i == 2 ? tool(&tools[i], DISABLE, 2) : tool(&tools[i], READ_ONLY, 5));
		ASSERT_TRUE(partner_wait(&tools[i]));
	}

	work(2);
	for (int i = 1; i < ARRAY_SIZE(tools); i++)
		partner_turn(&tools[i]);
	kill(tools[0].pid, SIGKILL);
	ASSERT_EQ(128 + SIGKILL, exit_status(tools[0].pid));
	work(3);

	for (int i = 1; i < ARRAY_SIZE(tools); i++)
		EXPECT_EQ(0, partner_end(&tools[i]));
}

TEST_HARNESS_MAIN
