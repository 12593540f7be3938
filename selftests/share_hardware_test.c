// SPDX-License-Identifier: GPL-2.0
/*
 * Shared counters beside events that need a counter of their own: sampling events, and events
 * that user space reads with rdpmc
 */
#include "fixture.h"

#define SAMPLES 60

SHARE_FIXTURE(hardware)
OVER_SOURCE(hardware, cpu);

/* One overflow a unit, and slowly enough that nothing is throttled */
static void paced_work(int units)
{
	while (units--) {
		work(1);
		usleep(5000);
	}
}

static bool samples_match(int fd, struct perf_event_mmap_page *page)
{
	long long samples = count_records(page, PERF_RECORD_SAMPLE);
	long long expected = count_of(fd) / sampler(1).sample_period;

	ksft_print_msg("%lld samples, for %lld periods\n", samples, expected);
	return samples >= SAMPLES / 8 && llabs(samples - expected) <= (expected + 49) / 50;
}

TEST_F(hardware, a_sampler_beside_four_tools)
{
	struct perf_event_mmap_page *page;
	int fds[4][3], fd;

	if (!source.unit)
		SKIP(return, "the PMU counts no instructions, so its cycles are the host's time");
	set_for_test(SYSCTL("perf_event_max_sample_rate"), 100000);

	leave_counters(4);
	for (int tool = 0; tool < 4; tool++) {
		for (int i = 0; i < 3; i++)
			fds[tool][i] = open_event(i ? other_event(i) : source.attr, SCOPE_TASK);
	}
	fd = open_event(sampler(1), SCOPE_TASK);
	page = map_event(fd);
	paced_work(SAMPLES);

	EXPECT_TRUE(is_full(fd));
	EXPECT_TRUE(samples_match(fd, page));
	for (int tool = 0; tool < 4; tool++) {
		EXPECT_EXACT(fds[tool][0], SAMPLES);
		EXPECT_TRUE(is_full(fds[tool][1]) && is_full(fds[tool][2]));
	}
}

TEST_F(hardware, samplers_never_merge)
{
	int before = free_counters(SCOPE_TASK);

	for (int i = 0; i < 2; i++) {
		int fd = open_event(pinned(sampling(other_event(0), 1000000)), SCOPE_TASK);

		EXPECT_STREQ("sampling", sharing(fd));
	}
	EXPECT_EQ(before - 2, free_counters(SCOPE_TASK));
}

/* The sampling event simulates the NMI watchdog. Two groups each need all the other counters. */
TEST_F(hardware, a_pinned_sampler_keeps_its_rate)
{
	struct perf_event_mmap_page *page;
	int fd, leaders[2], spare;

	if (!source.unit)
		SKIP(return, "the PMU counts no instructions, so its cycles are the host's time");
	set_for_test(SYSCTL("perf_event_max_sample_rate"), 100000);

	fd = open_event(pinned(sampler(1)), SCOPE_CPU);
	page = map_event(fd);
	spare = free_counters(SCOPE_CPU);

	for (int n = 0; n < 2; n++) {
		leaders[n] = open_event(other_event(0), SCOPE_CPU);
		for (int i = 1; i < spare; i++)
			open_in(other_event(n * spare + i), SCOPE_CPU, leaders[n]);
	}
	paced_work(SAMPLES);

	EXPECT_TRUE(is_full(fd));
	EXPECT_TRUE(samples_match(fd, page));
	for (int n = 0; n < 2; n++) {
		EXPECT_GT(read_event(leaders[n]).running, 0);
		EXPECT_FALSE(is_full(leaders[n]));
	}
}

/* Throttling stops a whole group, so a group with a sampling event must not share. */
TEST_F(hardware, a_throttled_sibling_stops_no_outsider)
{
	int outsider = open_event(source.attr, SCOPE_TASK);
	int leader = open_event(source.attr, SCOPE_TASK), sibling;
	struct perf_event_mmap_page *page;
	int units = 1;

	if (set_for_test(SYSCTL("perf_event_max_sample_rate"), 1))
		SKIP(return, "throttling is switched off");

	work(1);
	EXPECT_STREQ("yes", sharing(leader));
	sibling = open_in(sampler(20), SCOPE_TASK, leader);
	EXPECT_STREQ("group", sharing(leader));

	/* The leader reports the throttling, but mapping the leader could also unshare it. */
	page = map_event(sibling);
	ASSERT_EQ(0, ioctl(leader, PERF_EVENT_IOC_SET_OUTPUT, sibling));
	for (; units < 40; units++)
		work(1);
	EXPECT_GT(count_records(page, PERF_RECORD_THROTTLE), 0);
	EXPECT_EXACT(outsider, units);

	/* The mapping holds the file open. */
	munmap(page, page->data_offset + page->data_size);
	close(sibling);
	usleep(1000);
	EXPECT_STREQ("yes", sharing(leader));
	event_ioctl(leader, PERF_EVENT_IOC_RESET);
	work(2);
	EXPECT_TRUE(is_count_of(count_of(leader), 2));
}

/* Moving a software group to a hardware PMU resets group_caps. Sharing must stay forbidden. */
TEST_F(hardware, a_sampler_in_a_software_group_is_remembered)
{
	struct perf_event_attr clock = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	int leader = open_event(clock, SCOPE_TASK);

	open_event(source.attr, SCOPE_TASK);
	open_in(sampling(clock, 1000000), SCOPE_TASK, leader);
	open_in(other_event(0), SCOPE_TASK, leader);
	EXPECT_STREQ("group", sharing(open_in(source.attr, SCOPE_TASK, leader)));
}

/* Act as a benchmark that caches the counter's index, and subtracts raw register values. */
TEST_F(hardware, raw_reads_see_no_other_task)
{
	struct perf_event_attr attr = source.attr;
	struct partner busy;

	if (!source.unit || !allow_user_read(&attr))
		SKIP(return, "user space cannot read a counter of instructions");

	if (partner_fork(&busy)) {
		while (partner_wait(&busy)) {
			work(7);
			partner_wake(&busy);
		}
		_exit(0);
	}

	for (int maps_first = 0; maps_first < 2; maps_first++) {
		struct perf_event_mmap_page *page = NULL;
		int fd = open_event(attr, SCOPE_TASK), twin;
		unsigned int index;
		__u64 start, raw;

		if (maps_first)
			page = map_event(fd);
		twin = open_event(source.attr, SCOPE_CPU);
		work(1);
		if (!maps_first)
			page = map_event(fd);
		if (!page->cap_user_rdpmc)
			SKIP(break, "user space may not read counters");
		ASSERT_NE(0, page->index);

		index = page->index - 1;
		start = read_register(index);
		work(1);
		partner_turn(&busy);
		work(1);
		raw = read_register(index) - start;

		EXPECT_TRUE(is_count_of(raw & (~0ULL >> (64 - page->pmc_width)), 2));
		EXPECT_EXACT(fd, 3);
		EXPECT_EXACT(twin, 10);

		munmap(page, page->data_offset + page->data_size);
		close(fd);
		close(twin);
	}
	EXPECT_EQ(0, partner_end(&busy));
}

TEST_HARNESS_MAIN
