// SPDX-License-Identifier: GPL-2.0
/* Idle time is task time, also if sched_clock() is unstable and the tick is stopped. */
#include "fixture.h"

static const char *prepare(const char *name)
{
	return source_prepare(name) ?: exclusion_missing();
}

PREPARED_FIXTURE(idle, prepare);
OVER_SOURCE(idle, cpu_clock);

TEST_F(idle, a_sleep_is_not_interrupt_time)
{
	struct perf_event_attr attr = source.attr;
	__u64 all, task, hardirq;
	int fds[3];

	fds[0] = open_event(attr, SCOPE_CPU);
	attr.exclude_softirq = 1;
	attr.exclude_hardirq = 1;
	fds[1] = open_event(attr, SCOPE_CPU);
	attr.exclude_hardirq = 0;
	attr.exclude_task = 1;
	fds[2] = open_event(attr, SCOPE_CPU);

	sleep(2);
	hardirq = count_of(fds[2]);
	task = count_of(fds[1]);
	all = count_of(fds[0]);

	ksft_print_msg("of %llu ms, %llu are task and %llu hardirq\n", all / 1000000ULL,
		       task / 1000000ULL, hardirq / 1000000ULL);
	EXPECT_LT(all / 2, task);
	EXPECT_GT(all / 2, hardirq);
}

TEST_HARNESS_MAIN
