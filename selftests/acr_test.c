// SPDX-License-Identifier: GPL-2.0
/*
 * Auto counter reload. Each PERIOD branches reload both counters of these groups, so the leader
 * takes a sample only where there are more misses than branches.
 */
#include "move.h"
#include "x86_model.h"

#define BY_MEMBER(nr)	(1ULL << (nr))

static struct perf_event_attr reloaded(__u64 code, __u64 causes)
{
	struct perf_event_attr attr = sampling(raw_user_event(code), PERIOD);

	attr.sample_type = PERF_SAMPLE_TID;
	attr.config2 = causes;
	return attr;
}

static struct perf_event_attr paused_at_first(struct perf_event_attr attr)
{
	attr.start_paused = 1;
	return attr;
}

/* Three periods of misses, which give no sample if the branches reload their counter */
static void miss_rarely(void)
{
	for (int i = 0; i < 4; i++) {
		inject(MISSES, 3 * PERIOD / 4);
		inject(BRANCHES, PERIOD);
	}
}

MODEL_FIXTURE(acr)
OVER_SOURCE(acr, acr);

TEST_F(acr, the_group_pauses_through_its_leader)
{
	struct perf_event_mmap_page *page;
	int leader;

	SKIP_IF(pause_missing());
	leader = open_event(paused_at_first(reloaded(MISSES, BY_MEMBER(1))), SCOPE_TASK);
	open_in(reloaded(BRANCHES, BY_MEMBER(1)), SCOPE_TASK, leader);
	page = map_event(leader);

	for (int round = 1; round <= 4; round++) {
		if (round > 2)
			usleep(1000);
		inject(MISSES, 2 * PERIOD);
		inject(BRANCHES, PERIOD / 2);

		event_ioctl(leader, PERF_EVENT_IOC_RESUME);
		miss_rarely();
		ASSERT_EQ(round - 1, samples_of(page, getpid()));
		inject(MISSES, PERIOD);
		ASSERT_EQ(round, samples_of(page, getpid()));

		/* The flag must not leave the sibling paused after the leader resumes. */
		ASSERT_EQ(0, ioctl(leader, PERF_EVENT_IOC_PAUSE,
				   round % 2 ? PERF_IOC_FLAG_GROUP : 0));
	}
}

/*
 * The sibling is opened before anything shows that the group reloads. The leader is disabled,
 * because the driver miscounts cpu_hw_events::n_late_setup if a running group starts to reload.
 */
TEST_F(acr, no_sibling_pauses_alone)
{
	struct perf_event_attr last = reloaded(MISSES, BY_MEMBER(1));
	int leader, sibling;

	SKIP_IF(pause_missing());
	leader = open_event(disabled(raw_user_event(MISSES)), SCOPE_TASK);
	sibling = open_in(reloaded(BRANCHES, 0), SCOPE_TASK, leader);

	event_ioctl(sibling, PERF_EVENT_IOC_PAUSE);
	EXPECT_EQ(-EOPNOTSUPP, try_open(last, 0, -1, leader, 0));
	event_ioctl(sibling, PERF_EVENT_IOC_RESUME);
	EXPECT_EQ(-EOPNOTSUPP, try_open(paused_at_first(last), 0, -1, leader, 0));

	open_in(last, SCOPE_TASK, leader);
	EXPECT_EQ(-1, ioctl(sibling, PERF_EVENT_IOC_PAUSE, 0));
	EXPECT_EQ(EOPNOTSUPP, errno);
	EXPECT_EQ(0, ioctl(sibling, PERF_EVENT_IOC_PAUSE, PERF_IOC_FLAG_GROUP));
}

TEST_F(acr, a_software_sibling_pauses_alone)
{
	struct perf_event_attr clock = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	int leader, sibling;

	SKIP_IF(pause_missing());
	leader = open_event(reloaded(MISSES, BY_MEMBER(0)), SCOPE_TASK);
	sibling = open_in(paused_at_first(clock), SCOPE_TASK, leader);
	EXPECT_EQ(0, ioctl(sibling, PERF_EVENT_IOC_PAUSE, 0));
	EXPECT_EQ(0, count_of(sibling));
}

TEST_F(acr, no_context_can_be_excluded)
{
	struct perf_event_attr attr = reloaded(MISSES, BY_MEMBER(0));
	int leader;

	SKIP_IF(exclusion_missing());
	attr.exclude_hardirq = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(attr, 0, -1, -1, 0));

	attr.config2 = 0;
	leader = open_event(attr, SCOPE_TASK);
	EXPECT_EQ(-EOPNOTSUPP, try_open(reloaded(BRANCHES, BY_MEMBER(0)), 0, -1, leader, 0));
}

TEST_F(acr, reloads_go_on_after_a_move)
{
	struct perf_event_mmap_page *page;
	struct partner other;
	int leader;

	SKIP_IF(moves_missing());
	start_injector(&other, MISSES, 2 * PERIOD);
	leader = open_movable(reloaded(MISSES, BY_MEMBER(1)), other.pid, -1);
	open_movable(reloaded(BRANCHES, BY_MEMBER(1)), other.pid, leader);
	page = map_event(leader);
	partner_turn(&other);
	EXPECT_EQ(2, samples_of(page, other.pid));

	ASSERT_EQ(0, attach(leader, 0));
	miss_rarely();
	EXPECT_EQ(0, samples_of(page, getpid()));
	inject(MISSES, PERIOD);
	EXPECT_EQ(1, samples_of(page, getpid()));
	partner_end(&other);
}

TEST_HARNESS_MAIN
