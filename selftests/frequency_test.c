// SPDX-License-Identifier: GPL-2.0
/* An event in frequency mode keeps its rate while it runs, however much it is paused. */
#include "fixture.h"

static const char *prepare(const char *name)
{
	/* An emulator that counts no instructions has no steady cycles either. */
	return source_prepare(name) ?: pause_missing() ?: meter_prepare();
}

PREPARED_FIXTURE(frequency, prepare);
OVER_SOURCE(frequency, cpu);

static void spin_us(int us)
{
	__u64 end = now_ns() + us * 1000ULL;

	while (now_ns() < end)
		;
}

/* Run for a tenth of the time, in turns that are out of step with the tick. */
static void take_turns(int fd, int turns, int run_us)
{
	while (turns--) {
		event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
		spin_us(9 * run_us);
		event_ioctl(fd, PERF_EVENT_IOC_RESUME);
		spin_us(run_us);
	}
}

static void expect_rate(struct __test_metadata *_metadata, int hz, int turns, int run_us)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	struct perf_event_mmap_page *page;
	long long samples, running;
	int fd;

	set_for_test(SYSCTL("perf_event_max_sample_rate"), 100000);
	attr.freq = 1;
	attr.sample_freq = hz;
	fd = open_event(attr, SCOPE_TASK);
	page = map_event(fd);

	/* A new event's period overshoots at first. */
	spin_ms(15000 / hz + 20);
	take_turns(fd, turns / 5, run_us);

	samples = count_records(page, PERF_RECORD_SAMPLE);
	running = read_event(fd).running;
	take_turns(fd, turns, run_us);
	samples = count_records(page, PERF_RECORD_SAMPLE) - samples;
	running = read_event(fd).running - running;

	ksft_print_msg("%lld samples in %lld us at %d Hz\n", samples, running / 1000, hz);
	EXPECT_LT(hz / 2, samples * 1000000000 / running);
	EXPECT_GT(hz * 2, samples * 1000000000 / running);
}

TEST_F(frequency, slower_than_the_tick)
{
	expect_rate(_metadata, 99, 400, 170);
}

TEST_F(frequency, faster_than_the_tick)
{
	expect_rate(_metadata, 10000, 300, 37);
}

TEST_HARNESS_MAIN
