// SPDX-License-Identifier: GPL-2.0
/* The driver turns the sampling of every branch into a BTS event, which has no counter to stop. */
#include "x86_model.h"

static struct perf_event_attr every_branch(void)
{
	struct perf_event_attr attr = disabled(sampling(raw_user_event(BRANCHES), 1));

	attr.exclude_guest = 1;
	return attr;
}

MODEL_FIXTURE(bts)
OVER_SOURCE(bts, bts);

TEST_F(bts, it_cannot_pause)
{
	struct perf_event_attr attr = every_branch();
	int fd;

	SKIP_IF(pause_missing());
	fd = open_event(attr, SCOPE_TASK);
	EXPECT_EQ(-1, ioctl(fd, PERF_EVENT_IOC_PAUSE, 0));
	EXPECT_EQ(EOPNOTSUPP, errno);

	attr.start_paused = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(attr, 0, -1, -1, 0));
	EXPECT_LE(0, try_open(sampling(attr, PERIOD), 0, -1, -1, 0));
}

TEST_F(bts, no_context_can_be_excluded)
{
	struct perf_event_attr attr = every_branch();

	SKIP_IF(exclusion_missing());
	attr.exclude_hardirq = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(attr, 0, -1, -1, 0));
	EXPECT_LE(0, try_open(sampling(attr, PERIOD), 0, -1, -1, 0));
}

TEST_F(bts, it_cannot_move)
{
	SKIP_IF(moves_missing());
	EXPECT_EQ(-EOPNOTSUPP, try_open(every_branch(), 0, -1, -1, PERF_FLAG_MOVABLE));
	EXPECT_LE(0, try_open(sampling(every_branch(), PERIOD), 0, -1, -1, PERF_FLAG_MOVABLE));
}

TEST_HARNESS_MAIN
