// SPDX-License-Identifier: GPL-2.0
/*
 * With AMD's BRS, the counter overflows 16 branches early, and its NMI waits until those are
 * recorded. On the model, a branch comes from the ID of the thread that takes it.
 */
#include "move.h"
#include "x86_model.h"

#define DEPTH	16

static struct perf_event_attr branch_sampler(void)
{
	struct perf_event_attr attr = sampling(raw_user_event(BRANCHES), PERIOD);

	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	return attr;
}

/* The number of branches of @tid in the samples of @tid */
static int branches_of(struct perf_event_mmap_page *page, pid_t tid)
{
	struct perf_event_header *record = NULL;
	int nr = 0;

	while ((record = next_record(page, record, PERF_RECORD_SAMPLE))) {
		struct tid_sample *sample = (void *)record;
		struct perf_branch_entry *entries = (void *)&sample->rest[1];

		for (int i = 0; i < sample->rest[0]; i++)
			nr += sample->tid == tid && entries[i].from == tid;
	}
	return nr;
}

MODEL_FIXTURE(brs)
OVER_SOURCE(brs, brs);

TEST_F(brs, pauses_keep_the_period_and_the_branches)
{
	struct perf_event_attr attr = branch_sampler();
	struct perf_event_mmap_page *page;
	int fd;

	SKIP_IF(pause_missing());
	attr.start_paused = 1;
	fd = open_event(attr, SCOPE_TASK);
	page = map_event(fd);

	for (int quarters = 1; quarters <= 12; quarters++) {
		if (quarters % 3 == 0)
			usleep(1000);
		inject(BRANCHES, PERIOD);
		event_ioctl(fd, PERF_EVENT_IOC_RESUME);
		inject(BRANCHES, PERIOD / 4);
		event_ioctl(fd, PERF_EVENT_IOC_PAUSE);

		ASSERT_EQ(quarters * PERIOD / 4, count_of(fd));
		ASSERT_EQ(quarters / 4, samples_of(page, getpid()));
		ASSERT_EQ(quarters / 4 * DEPTH, branches_of(page, getpid()));
	}
}

TEST_F(brs, no_context_can_be_excluded)
{
	struct perf_event_attr attr = branch_sampler();

	SKIP_IF(exclusion_missing());
	EXPECT_LE(0, try_open(attr, 0, -1, -1, 0));
	attr.exclude_hardirq = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(attr, 0, -1, -1, 0));
}

TEST_F(brs, a_move_brings_no_branches_along)
{
	struct perf_event_mmap_page *page;
	struct partner other;
	int fd;

	SKIP_IF(moves_missing());
	start_injector(&other, BRANCHES, PERIOD + PERIOD / 2);
	fd = open_movable(branch_sampler(), 0, -1);
	page = map_event(fd);

	/* Move while half of the buffer is full. */
	inject(BRANCHES, 2 * PERIOD - DEPTH / 2);
	ASSERT_EQ(0, attach(fd, other.pid));
	inject(BRANCHES, PERIOD);
	partner_turn(&other);

	EXPECT_EQ(DEPTH, branches_of(page, getpid()));
	EXPECT_EQ(2, samples_of(page, other.pid));
	EXPECT_EQ(2 * DEPTH, branches_of(page, other.pid));
	EXPECT_EQ(3 * PERIOD + PERIOD / 2 - DEPTH / 2, count_of(fd));
	partner_end(&other);
}

TEST_HARNESS_MAIN
