// SPDX-License-Identifier: GPL-2.0
/* On AMD, precise events are those of IBS, whose two PMUs have one counter each. */
#include "x86_model.h"

#define CYCLES		0x76
#define FETCHES		0x80
/* IBS counts in units of 16. */
#define IBS_PERIOD	0x1000

static struct perf_event_attr precise_cycles(void)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);

	attr.precise_ip = 1;
	return sampling(attr, IBS_PERIOD);
}

static void pause_in_each_period(struct __test_metadata *_metadata, struct perf_event_attr attr,
				 __u64 code)
{
	struct perf_event_mmap_page *page;
	int fd;

	attr.start_paused = 1;
	fd = try_open(attr, 0, -1, -1, 0);
	ASSERT_LE(0, fd);
	page = map_event(fd);

	for (int quarters = 1; quarters <= 20; quarters++) {
		inject(code, IBS_PERIOD);
		if (quarters % 3 == 0)
			usleep(1000);

		event_ioctl(fd, PERF_EVENT_IOC_RESUME);
		inject(code, IBS_PERIOD / 4);
		event_ioctl(fd, PERF_EVENT_IOC_PAUSE);

		ASSERT_EQ(quarters / 4, count_records(page, PERF_RECORD_SAMPLE));
		ASSERT_EQ(quarters * IBS_PERIOD / 4, count_of(fd));
	}
}

static const char *ibs_prepare(const char *feature)
{
	return prepare_model_with(feature) ?: pause_missing();
}

PREPARED_FIXTURE(ibs, ibs_prepare)
OVER_SOURCE(ibs, ibs);

TEST_F(ibs, precise_cycles_pause)
{
	pause_in_each_period(_metadata, precise_cycles(), CYCLES);
}

TEST_F(ibs, fetch_sampling_pauses)
{
	pause_in_each_period(_metadata, sampling(event_attr(pmu_type("ibs_fetch"), 0), IBS_PERIOD),
			     FETCHES);
}

TEST_F(ibs, unthrottling_does_not_resume)
{
	struct perf_event_mmap_page *page;
	int fd, samples;

	set_for_test(SYSCTL("perf_cpu_time_max_percent"), 25);
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_max_sample_rate"), 1));
	fd = open_event(precise_cycles(), SCOPE_CPU);
	page = map_event(fd);
	for (int i = 0; i < 100 && !count_records(page, PERF_RECORD_THROTTLE); i++)
		inject(CYCLES, IBS_PERIOD);

	ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_PAUSE, 0));
	samples = count_records(page, PERF_RECORD_SAMPLE);
	spin_ms(20);
	inject(CYCLES, IBS_PERIOD);
	EXPECT_LT(0, count_records(page, PERF_RECORD_UNTHROTTLE));
	EXPECT_EQ(samples, count_records(page, PERF_RECORD_SAMPLE));

	event_ioctl(fd, PERF_EVENT_IOC_RESUME);
	inject(CYCLES, IBS_PERIOD);
	EXPECT_EQ(samples + 1, count_records(page, PERF_RECORD_SAMPLE));
}

TEST_F(ibs, no_context_can_be_excluded)
{
	struct perf_event_attr attr = precise_cycles();

	SKIP_IF(exclusion_missing());
	EXPECT_LE(0, try_open(attr, 0, -1, -1, 0));
	attr.exclude_hardirq = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(attr, 0, -1, -1, 0));
}

TEST_F(ibs, it_cannot_move)
{
	SKIP_IF(moves_missing());
	EXPECT_LE(0, try_open(precise_cycles(), 0, -1, -1, 0));
	EXPECT_EQ(-EOPNOTSUPP, try_open(precise_cycles(), 0, -1, -1, PERF_FLAG_MOVABLE));
}

TEST_HARNESS_MAIN
