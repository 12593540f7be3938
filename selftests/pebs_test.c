// SPDX-License-Identifier: GPL-2.0
/*
 * Large PEBS records wait in a buffer, and name no thread. Each must still become a sample of
 * the thread that caused it.
 */
#include "move.h"
#include "x86_model.h"

static struct perf_event_attr large_pebs(__u64 code)
{
	struct perf_event_attr attr = sampling(raw_user_event(code), PERIOD);

	attr.precise_ip = 1;
	attr.sample_type = PERF_SAMPLE_TID;
	return attr;
}

/* An event that takes an interrupt for each record, as do all others while it is added */
static struct perf_event_attr single_pebs(__u64 code)
{
	struct perf_event_attr attr = large_pebs(code);

	attr.wakeup_events = 1;
	return attr;
}

/* A large PEBS event on the CPU, and a second thread for it to sample */
static struct {
	int fd;
	struct perf_event_mmap_page *page;
	struct partner other;
} profile;

static void start_profile(void)
{
	start_injector(&profile.other, BRANCHES, 3 * PERIOD);
	profile.fd = open_event(pinned(large_pebs(BRANCHES)), SCOPE_CPU);
	profile.page = map_event(profile.fd);
}

/* Switch to the other thread, and check that the caller has had @own samples. */
static void end_profile(struct __test_metadata *_metadata, int own)
{
	partner_turn(&profile.other);
	event_ioctl(profile.fd, PERF_EVENT_IOC_DISABLE);

	EXPECT_EQ(own, samples_of(profile.page, getpid()));
	EXPECT_EQ(3, samples_of(profile.page, profile.other.pid));
	EXPECT_EQ((own + 3) * PERIOD, count_of(profile.fd));
	partner_end(&profile.other);
}

MODEL_FIXTURE(pebs)
OVER_SOURCE(pebs, pebs);

TEST_F(pebs, another_precise_event_opens)
{
	start_profile();
	inject(BRANCHES, 5 * PERIOD);
	open_event(single_pebs(MISSES), SCOPE_TASK);
	end_profile(_metadata, 5);
}

TEST_F(pebs, a_thread_has_only_shared_counters)
{
	int first, second;

	SKIP_IF(sharing_missing(source.attr));
	start_profile();
	first = open_event(raw_user_event(MISSES), SCOPE_TASK);
	second = open_event(raw_user_event(MISSES), SCOPE_TASK);
	ASSERT_STREQ("yes", sharing(second));
	for (int i = 0; i < 10; i++)
		usleep(1000);

	inject(BRANCHES, 5 * PERIOD);
	inject(MISSES, 7);
	end_profile(_metadata, 5);
	EXPECT_EQ(7, count_of(first));
	EXPECT_EQ(7, count_of(second));
}

TEST_F(pebs, another_precise_event_is_paused)
{
	struct perf_event_attr attr = single_pebs(MISSES);

	SKIP_IF(pause_missing());
	start_profile();
	attr.start_paused = 1;
	open_event(attr, SCOPE_TASK);
	inject(BRANCHES, 5 * PERIOD);
	end_profile(_metadata, 5);
}

/* With adaptive PEBS, the resume changes the size of a record. */
TEST_F(pebs, an_event_with_larger_records_resumes)
{
	struct perf_event_attr attr = large_pebs(MISSES);
	struct perf_event_mmap_page *page;
	int fd;

	SKIP_IF(pause_missing());
	start_profile();
	attr.start_paused = 1;
	attr.sample_type |= PERF_SAMPLE_ADDR;
	fd = open_event(attr, SCOPE_TASK);
	page = map_event(fd);

	inject(BRANCHES, 2 * PERIOD);
	event_ioctl(fd, PERF_EVENT_IOC_RESUME);
	inject(BRANCHES, 3 * PERIOD);
	inject(MISSES, 4 * PERIOD);
	end_profile(_metadata, 5);
	EXPECT_EQ(4, samples_of(page, getpid()));
}

static void pause_in_each_period(struct __test_metadata *_metadata, struct perf_event_attr attr)
{
	int fd = open_event(attr, SCOPE_TASK);
	struct perf_event_mmap_page *page = map_event(fd);

	for (int quarters = 1; quarters <= 20; quarters++) {
		inject(BRANCHES, PERIOD / 4);
		event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
		inject(BRANCHES, PERIOD);
		if (quarters % 3 == 0)
			usleep(1000);

		ASSERT_EQ(quarters / 4, samples_of(page, getpid()));
		ASSERT_EQ(quarters * PERIOD / 4, count_of(fd));
		event_ioctl(fd, PERF_EVENT_IOC_RESUME);
	}
	close(fd);
}

TEST_F(pebs, pauses_keep_the_period_with_large_pebs)
{
	SKIP_IF(pause_missing());
	pause_in_each_period(_metadata, large_pebs(BRANCHES));
}

TEST_F(pebs, pauses_keep_the_period_with_single_records)
{
	SKIP_IF(pause_missing());
	pause_in_each_period(_metadata, single_pebs(BRANCHES));
}

TEST_F(pebs, no_context_can_be_excluded)
{
	struct perf_event_attr attr = large_pebs(BRANCHES);

	SKIP_IF(exclusion_missing());
	EXPECT_LE(0, try_open(attr, 0, -1, -1, 0));
	attr.exclude_hardirq = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(attr, 0, -1, -1, 0));
}

TEST_F(pebs, a_move_leaves_records_with_their_thread)
{
	struct perf_event_mmap_page *page;
	struct partner other;
	int fd;

	SKIP_IF(moves_missing());
	start_injector(&other, BRANCHES, 2 * PERIOD + PERIOD / 2);
	fd = open_movable(large_pebs(BRANCHES), 0, -1);
	page = map_event(fd);

	inject(BRANCHES, 5 * PERIOD + PERIOD / 2);
	ASSERT_EQ(0, attach(fd, other.pid));
	inject(BRANCHES, PERIOD);
	partner_turn(&other);

	EXPECT_EQ(5, samples_of(page, getpid()));
	EXPECT_EQ(3, samples_of(page, other.pid));
	EXPECT_EQ(8 * PERIOD, count_of(fd));
	partner_end(&other);
}

TEST_F(pebs, another_precise_event_moves_in)
{
	int fd;

	SKIP_IF(moves_missing());
	start_profile();
	fd = open_movable(single_pebs(MISSES), -1, -1);
	inject(BRANCHES, 5 * PERIOD);
	ASSERT_EQ(0, attach(fd, 0));
	end_profile(_metadata, 5);
}

TEST_HARNESS_MAIN
