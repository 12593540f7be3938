// SPDX-License-Identifier: GPL-2.0
/* A cgroup event's times begin when it does, and it holds up no other event. */
#include <time.h>

#include "fixture.h"

SOURCE_FIXTURE(cgroup_time)
OVER_SOURCE(cgroup_time, cpu);

static __u64 now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_RAW, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

TEST_F(cgroup_time, beside_cpu_and_task_events)
{
	__u64 start;
	int fd;

	if (!cgroups_prepare())
		SKIP(return, "no cgroup file system");

	open_event(other_event(0), SCOPE_CPU);
	open_event(other_event(1), SCOPE_TASK);

	start = now();
	fd = open_event(source.attr, SCOPE_CGROUP);
	work(1);
	EXPECT_EXACT(fd, 1);

	/* It has not been enabled since boot. */
	usleep(1000);
	EXPECT_LT(read_event(fd).enabled, 4 * (now() - start));
}

TEST_F(cgroup_time, a_cpu_event_after_that_of_an_idle_cgroup)
{
	int fd;

	if (!cgroups_prepare())
		SKIP(return, "no cgroup file system");

	ASSERT_GE(try_open(other_event(0), cgroup_fd(CGROUP_APART), home_cpu, -1,
			   PERF_FLAG_PID_CGROUP), 0);
	fd = open_event(disabled(source.attr), SCOPE_CPU);
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	work(1);
	EXPECT_EXACT(fd, 1);
}

TEST_HARNESS_MAIN
