// SPDX-License-Identifier: GPL-2.0
/*
 * The driver turns the sampling of every branch into a BTS event. That has no counter, and its
 * records wait in a buffer. On the model, a branch comes from the ID of the thread that takes it.
 */
#include "move.h"
#include "x86_model.h"

static struct perf_event_attr every_branch(void)
{
	struct perf_event_attr attr = sampling(raw_user_event(BRANCHES), 1);

	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	attr.exclude_guest = 1;
	return attr;
}

/* The number of samples that name @tid and show a branch of @tid */
static int branches_of(struct perf_event_mmap_page *page, pid_t tid)
{
	struct perf_event_header *record = NULL;
	int nr = 0;

	while ((record = next_record(page, record, PERF_RECORD_SAMPLE))) {
		struct { __u64 from; __u32 pid, tid; } *sample = (void *)(record + 1);

		nr += sample->from == tid && sample->tid == tid;
	}
	return nr;
}

MODEL_FIXTURE(bts)
OVER_SOURCE(bts, bts);

TEST_F(bts, a_pause_drains_the_buffer_and_stops_the_trace)
{
	struct perf_event_attr attr = every_branch();
	struct perf_event_mmap_page *page;
	int fd;

	SKIP_IF(pause_missing());
	attr.start_paused = 1;
	fd = open_event(attr, SCOPE_TASK);
	page = map_event(fd);

	for (int round = 1; round <= 4; round++) {
		if (round > 2)
			usleep(1000);
		inject(BRANCHES, 7);
		event_ioctl(fd, PERF_EVENT_IOC_RESUME);
		inject(BRANCHES, 5);
		event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
		ASSERT_EQ(5 * round, branches_of(page, getpid()));
	}
}

TEST_F(bts, no_context_can_be_excluded)
{
	struct perf_event_attr attr = every_branch();

	SKIP_IF(exclusion_missing());
	attr.exclude_hardirq = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(attr, 0, -1, -1, 0));
	EXPECT_LE(0, try_open(sampling(attr, PERIOD), 0, -1, -1, 0));
}

TEST_F(bts, a_move_leaves_records_with_their_thread)
{
	struct perf_event_mmap_page *page;
	struct partner other;
	int fd;

	SKIP_IF(moves_missing());
	start_injector(&other, BRANCHES, 3);
	fd = open_movable(every_branch(), 0, -1);
	page = map_event(fd);

	inject(BRANCHES, 5);
	ASSERT_EQ(0, attach(fd, other.pid));
	inject(BRANCHES, 7);
	partner_turn(&other);
	ASSERT_EQ(0, detach(fd));

	EXPECT_EQ(5, branches_of(page, getpid()));
	EXPECT_EQ(3, branches_of(page, other.pid));
	EXPECT_EQ(8, count_records(page, PERF_RECORD_SAMPLE));
	partner_end(&other);
}

TEST_HARNESS_MAIN
