// SPDX-License-Identifier: GPL-2.0
/* The perf prctls reach a movable event for as long as the thread that opened it lives. */
#include <sys/prctl.h>

#include "move.h"

MOVE_FIXTURE(owner)
OVER_SOURCE(owner, cpu);
OVER_SOURCE(owner, tracepoint);

/* Returns an event that remove_on_exec has taken from its thread. */
static int open_removed(void)
{
	struct perf_event_attr attr = source.attr;
	struct partner child;
	int fd;

	if (partner_fork(&child)) {
		partner_wait(&child);
		exec_work(0);
	}

	attr.remove_on_exec = 1;
	fd = open_movable(attr, child.pid, -1);
	partner_wake(&child);
	must(!exit_status(child.pid));
	return fd;
}

static bool counts(int fd)
{
	__u64 before = count_of(fd);

	work(1);
	return count_of(fd) != before;
}

TEST_F(owner, after_an_attach_has_revived_the_event)
{
	int fd = open_removed();

	ASSERT_EQ(0, attach(fd, 0));
	EXPECT_TRUE(counts(fd));
	ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_DISABLE));
	EXPECT_FALSE(counts(fd));
	ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_ENABLE));
	EXPECT_TRUE(counts(fd));
}

TEST_F(owner, between_the_exec_and_the_attach)
{
	int fd = open_removed();

	ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_DISABLE));
	ASSERT_EQ(0, attach(fd, 0));
	EXPECT_FALSE(counts(fd));
}

TEST_HARNESS_MAIN
