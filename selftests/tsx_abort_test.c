// SPDX-License-Identifier: GPL-2.0
/* On CPUs with the erratum, TSX_FORCE_ABORT must be set whenever general counter 3 counts. */
#include "x86_model.h"

/* Take counters 0 to 2, and open @attr on counter 3. Returns that event's mapped page. */
static struct perf_event_mmap_page *open_on_counter_3(struct perf_event_attr attr, int *fds)
{
	struct perf_event_mmap_page *page;

	for (int i = 0; i < 3; i++)
		fds[i] = open_event(pinned(sampling(other_event(i), PERIOD)), SCOPE_CPU);
	fds[3] = open_event(pinned(attr), SCOPE_CPU);
	page = map_event(fds[3]);
	must(page->index == 3 + 1);
	return page;
}

static long long violations(void)
{
	return read_number(MODEL("tfa_violations"));
}

MODEL_FIXTURE(tsx)
OVER_SOURCE(tsx, tfa);

TEST_F(tsx, after_a_throttle)
{
	long long before = violations();
	struct perf_event_mmap_page *page;
	int fds[4];

	set_for_test(SYSCTL("perf_cpu_time_max_percent"), 25);
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_max_sample_rate"), 1));
	page = open_on_counter_3(sampling(raw_user_event(BRANCHES), PERIOD), fds);

	for (int round = 0; round < 5; round++) {
		inject(BRANCHES, PERIOD);
		inject(BRANCHES, PERIOD);
		/* Disable and enable the PMU, and wait for the tick that unthrottles. */
		set_period(fds[0], PERIOD);
		spin_ms(20);
	}

	EXPECT_LT(0, count_records(page, PERF_RECORD_UNTHROTTLE));
	EXPECT_EQ(before, violations());
}

TEST_F(tsx, after_a_pause)
{
	long long before = violations();
	int fds[4];

	SKIP_IF(pause_missing());
	open_on_counter_3(sampling(raw_user_event(BRANCHES), PERIOD), fds);
	event_ioctl(fds[3], PERF_EVENT_IOC_PAUSE);
	event_ioctl(fds[3], PERF_EVENT_IOC_RESUME);
	inject(BRANCHES, 7);

	EXPECT_EQ(7, count_of(fds[3]));
	EXPECT_EQ(before, violations());
}

static long long writes_in_switches(struct partner *partner, int nr)
{
	long long before;

	for (int i = 0; i < 10; i++)
		partner_turn(partner);

	before = read_number(MODEL("writes"));
	while (nr--)
		partner_turn(partner);
	return read_number(MODEL("writes")) - before;
}

/* An idle counter 3 would abort the transactions of the tasks that nobody counts. */
TEST_F(tsx, counter_3_does_not_stay_idle)
{
	struct partner partner;

	SKIP_IF(sharing_missing(source.attr));
	start_injector(&partner, BRANCHES, 1);
	for (int i = 0; i < 2 * 3; i++)
		open_on(other_event(i / 2), partner.pid, -1);
	EXPECT_GT(100, writes_in_switches(&partner, 100));

	open_on(other_event(3), partner.pid, -1);
	open_on(other_event(3), partner.pid, -1);
	EXPECT_LE(4 * 100, writes_in_switches(&partner, 100));
	partner_end(&partner);
}

TEST_HARNESS_MAIN
