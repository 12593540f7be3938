// SPDX-License-Identifier: GPL-2.0
/*
 * With counter snapshotting, a PEBS record holds the counters of a group. A record that has
 * waited in the buffer must not take a count backwards.
 */
#include "x86_model.h"

static struct perf_event_mmap_page *page;
static int leader, sibling;

/* A precise leader that reads its sibling in each sample */
static void open_group(struct perf_event_attr sibling_attr)
{
	struct perf_event_attr attr = pinned(sampling(raw_user_event(BRANCHES), PERIOD));

	attr.precise_ip = 1;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
	attr.read_format = PERF_FORMAT_GROUP;
	leader = open_event(disabled(attr), SCOPE_CPU);
	sibling = open_in(sibling_attr, SCOPE_CPU, leader);
	page = map_event(leader);
	event_ioctl(leader, PERF_EVENT_IOC_ENABLE);
}

/* Count 30 misses, and leave a record in the buffer that shows 10 of them. */
static void outrun_a_record(void)
{
	inject(MISSES, 10);
	inject(BRANCHES, PERIOD);
	inject(MISSES, 20);
}

/* The sibling's count in the @nth sample, counting from 0, or -1 */
static __u64 sampled_count(int nth)
{
	struct perf_event_header *record = NULL;

	while ((record = next_record(page, record, PERF_RECORD_SAMPLE))) {
		/* The number of events, the leader, the sibling */
		if (!nth--)
			return ((struct tid_sample *)record)->rest[2];
	}
	return -1;
}

MODEL_FIXTURE(snapshot)
OVER_SOURCE(snapshot, snapshot);

TEST_F(snapshot, a_sibling_gets_a_new_period)
{
	open_group(sampling(raw_user_event(MISSES), PERIOD));
	outrun_a_record();
	set_period(sibling, 2 * PERIOD);
	event_ioctl(leader, PERF_EVENT_IOC_DISABLE);

	EXPECT_EQ(10, sampled_count(0));
	EXPECT_EQ(30, count_of(sibling));
}

TEST_F(snapshot, another_event_takes_a_recorded_counter)
{
	int outsider;

	open_group(raw_user_event(MISSES));
	close(sibling);
	outsider = open_event(raw_user_event(MISSES), SCOPE_TASK);
	outrun_a_record();
	EXPECT_EQ(30, count_of(outsider));

	event_ioctl(leader, PERF_EVENT_IOC_DISABLE);
	EXPECT_EQ(30, count_of(outsider));
}

TEST_F(snapshot, a_sibling_pauses)
{
	SKIP_IF(pause_missing());
	open_group(raw_user_event(MISSES));
	outrun_a_record();
	event_ioctl(sibling, PERF_EVENT_IOC_PAUSE);
	outrun_a_record();
	event_ioctl(sibling, PERF_EVENT_IOC_RESUME);
	outrun_a_record();
	event_ioctl(leader, PERF_EVENT_IOC_DISABLE);

	EXPECT_EQ(10, sampled_count(0));
	EXPECT_EQ(30, sampled_count(1));
	EXPECT_EQ(40, sampled_count(2));
	EXPECT_EQ(60, count_of(sibling));
}

/* The resume writes another value to the counter than the records show. */
TEST_F(snapshot, a_sibling_resumes_with_a_new_period)
{
	SKIP_IF(pause_missing());
	open_group(sampling(raw_user_event(MISSES), PERIOD));
	event_ioctl(sibling, PERF_EVENT_IOC_PAUSE);
	set_period(sibling, 2 * PERIOD);
	outrun_a_record();
	event_ioctl(sibling, PERF_EVENT_IOC_RESUME);
	inject(MISSES, 7);
	event_ioctl(leader, PERF_EVENT_IOC_DISABLE);

	EXPECT_EQ(0, sampled_count(0));
	EXPECT_EQ(7, count_of(sibling));
}

TEST_F(snapshot, the_group_pauses)
{
	SKIP_IF(pause_missing());
	open_group(raw_user_event(MISSES));
	outrun_a_record();
	event_ioctl(leader, PERF_EVENT_IOC_PAUSE);
	outrun_a_record();
	EXPECT_EQ(30, count_of(sibling));
	event_ioctl(leader, PERF_EVENT_IOC_RESUME);
	outrun_a_record();
	event_ioctl(leader, PERF_EVENT_IOC_PAUSE);

	EXPECT_EQ(10, sampled_count(0));
	EXPECT_EQ(40, sampled_count(1));
	EXPECT_EQ(2, count_records(page, PERF_RECORD_SAMPLE));
	EXPECT_EQ(60, count_of(sibling));
}

TEST_HARNESS_MAIN
