// SPDX-License-Identifier: GPL-2.0
/*
 * Events that count cycles use the NMI watchdog's counter, and the watchdog goes on working.
 *
 * The watchdog's period is a second's worth of cycles at the least, so these tests are slow.
 */
#include "fixture.h"
#include "probe.h"

#define LOCKUPS		"/sys/kernel/hardlockup_count"
/* A period takes this long on a CPU that runs at a fifth of the assumed clock rate. */
#define MAX_PERIOD_MS	5000

/* Counts the calls of the watchdog's overflow handler on home_cpu */
static int overflows;

static const char *prepare(const char *name)
{
	const char *missing = share_prepare(name);
	struct perf_event_attr probe;

	if (missing)
		return missing;
	if (set_for_test(SYSCTL("watchdog_thresh"), 1) || set_for_test(SYSCTL("nmi_watchdog"), 1) ||
	    !kprobe_attr(&probe, "watchdog_overflow_callback"))
		return "needs the NMI watchdog and kprobes";

	overflows = try_open(probe, -1, home_cpu, -1, 0);
	if (overflows < 0)
		return "needs CONFIG_HARDLOCKUP_DETECTOR_PERF";

	/* Throttling stops a watchdog that does not share, until that is rescheduled. */
	stop_throttling();
	set_for_test(SYSCTL("soft_watchdog"), 0);
	return NULL;
}

PREPARED_FIXTURE(watchdog, prepare);
OVER_SOURCE(watchdog, cpu);

static struct perf_event_attr cycles(void)
{
	return event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
}

static void rest(void)
{
	spin_ms(20);
}

/* Make events come and go on the watchdog's counter, and reschedule the watchdog's event. */
static void churn(void)
{
	int wide = open_event(pinned(unshared(other_event(0))), SCOPE_CPU);
	int own = open_event(cycles(), SCOPE_TASK);

	usleep(1000);
	rest();
	close(own);
	close(wide);
}

/* Call @meanwhile until the watchdog's next overflow. Returns false if there is none. */
static bool await_overflow(void (*meanwhile)(void))
{
	__u64 before = count_of(overflows), end = now_ns() + 2000000ULL * MAX_PERIOD_MS;

	while (count_of(overflows) == before && now_ns() < end)
		meanwhile();
	return count_of(overflows) != before;
}

/* Returns what @fd counts from one overflow to the next, or 0. */
static __u64 measure_period(int fd, void (*meanwhile)(void))
{
	__u64 start;

	if (!await_overflow(meanwhile))
		return 0;
	start = count_of(fd);
	return await_overflow(meanwhile) ? count_of(fd) - start : 0;
}

static bool agree(__u64 a, __u64 b, int percent)
{
	ksft_print_msg("%llu against %llu\n", (unsigned long long)a, (unsigned long long)b);
	return a && llabs((long long)(a - b)) <= a / 100 * percent;
}

TEST_F(watchdog, a_group_that_needs_every_counter_runs)
{
	int others = free_counters(SCOPE_CPU), fds[MAX_FILLERS];
	int leader = open_event(disabled(cycles()), SCOPE_TASK);

	for (int i = 0; i < others; i++)
		fds[i] = open_in(i ? other_event(i) : source.attr, SCOPE_TASK, leader);

	event_ioctl(leader, PERF_EVENT_IOC_ENABLE);
	work(2);
	EXPECT_EXACT(fds[0], 2);
	EXPECT_TRUE(await_overflow(rest));
	work(1);
	/* Only on the register model does the wait add nothing to the count. */
	if (source.modelled)
		EXPECT_EXACT(fds[0], 3);

	EXPECT_TRUE(is_full(leader));
	for (int i = 0; i < others; i++)
		EXPECT_TRUE(is_full(fds[i]));
}

TEST_F(watchdog, counts_cross_overflows)
{
	int before = free_counters(SCOPE_CPU);
	int own = open_event(disabled(pinned(unshared(cycles()))), SCOPE_CPU);
	int wide = open_event(disabled(cycles()), SCOPE_CPU);
	__u64 start[2];

	event_ioctl(wide, PERF_EVENT_IOC_ENABLE);
	EXPECT_EQ(before, free_counters(SCOPE_TASK));
	event_ioctl(own, PERF_EVENT_IOC_ENABLE);

	start[0] = count_of(own);
	start[1] = count_of(wide);
	ASSERT_TRUE(await_overflow(rest));
	ASSERT_TRUE(await_overflow(rest));
	EXPECT_TRUE(agree(count_of(own) - start[0], count_of(wide) - start[1], 10));
	EXPECT_TRUE(is_full(wide));
}

TEST_F(watchdog, counts_are_exact_on_the_model)
{
	const unsigned long long step = 500000001;
	__u64 before;
	int fds[2];

	/* The counters that start from here on count only what is injected. */
	if (set_for_test(MODEL("still"), 1))
		SKIP(return, "needs the register model");
	ASSERT_EQ(0, write_text(SYSCTL("nmi_watchdog"), "0"));
	ASSERT_EQ(0, write_text(SYSCTL("nmi_watchdog"), "1"));

	leave_counters(0);
	fds[0] = open_event(cycles(), SCOPE_CPU);
	fds[1] = open_event(cycles(), SCOPE_TASK);
	before = count_of(overflows);

	/* Intel's and AMD's codes for cycles. The sleep switches the task's event. */
	for (int i = 1; count_of(overflows) < before + 3; i++) {
		ASSERT_GT(100, i);
		ASSERT_EQ(0, write_text(MODEL("inject"), "3c %llu 0", step));
		ASSERT_EQ(0, write_text(MODEL("inject"), "76 %llu 0", step));
		usleep(10000);
		ASSERT_EQ(i * step, count_of(fds[0]));
		ASSERT_EQ(i * step, count_of(fds[1]));
	}
}

TEST_F(watchdog, the_period_is_kept)
{
	int meter = open_event(pinned(unshared(cycles())), SCOPE_CPU);
	__u64 alone = measure_period(meter, rest);

	ASSERT_STREQ("yes", sharing(open_event(cycles(), SCOPE_CPU)));

	/* At this rate, any sampling event is throttled at its first overflow. */
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_cpu_time_max_percent"), 25));
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_max_sample_rate"), 1));
	EXPECT_TRUE(agree(alone, measure_period(meter, churn), 50));
}

TEST_F(watchdog, a_lockup_is_caught)
{
	long long lockups = read_number(LOCKUPS);
	int fd = open_event(cycles(), SCOPE_CPU);
	__u64 period_ms;

	if (lockups < 0 || access(TEST_CPU("lock_up"), F_OK))
		SKIP(return, "needs CONFIG_PERF_EVENTS_TEST_PMU, and debugfs mounted");
	if (!getenv("PERF_EXT_LOCK_UP"))
		SKIP(return, "stalls a CPU for seconds: set PERF_EXT_LOCK_UP=1");
	ASSERT_EQ(0, set_for_test(SYSCTL("hardlockup_panic"), 0));
	ASSERT_STREQ("yes", sharing(fd));

	ASSERT_TRUE(await_overflow(churn));
	period_ms = now_ns();
	ASSERT_TRUE(await_overflow(churn));
	period_ms = (now_ns() - period_ms) / 1000000;
	EXPECT_EQ(lockups, read_number(LOCKUPS));

	/* It takes two overflows, which on x86 must be 0.8 seconds apart. */
	ASSERT_EQ(0, write_text(TEST_CPU("lock_up"), "%llu", 2 * period_ms + 2500));
	EXPECT_LT(lockups, read_number(LOCKUPS));
	EXPECT_TRUE(is_full(fd));
}

TEST_F(watchdog, changes_lose_no_count)
{
	int own = open_event(pinned(unshared(cycles())), SCOPE_CPU);
	int wide = open_event(pinned(cycles()), SCOPE_CPU), task = open_event(cycles(), SCOPE_TASK);
	__u64 start[2] = { count_of(own), count_of(wide) };

	for (int round = 0; round < 5; round++) {
		ASSERT_EQ(0, write_text(SYSCTL("nmi_watchdog"), "0"));
		rest();
		ASSERT_EQ(0, write_text(SYSCTL("nmi_watchdog"), "1"));
		rest();
		ASSERT_EQ(0, write_text(SYSCTL("watchdog_thresh"), "%d", 1 + round % 2));
		rest();
	}

	EXPECT_TRUE(await_overflow(rest));
	EXPECT_TRUE(agree(count_of(own) - start[0], count_of(wide) - start[1], 10));
	EXPECT_TRUE(is_full(wide));
	EXPECT_TRUE(is_full(task));
}

/* The watchdog has a new event on a CPU that comes back, which must share again. */
TEST_F(watchdog, hotplug_loses_no_count)
{
	int cpu = home_cpu, fd;

	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	fd = open_event(pinned(cycles()), SCOPE_TASK);
	move_to_cpu(other_cpu);
	if (set_cpu_online(cpu, false))
		SKIP(return, "the CPU cannot go offline");
	ASSERT_EQ(0, set_cpu_online(cpu, true));
	move_to_cpu(cpu);

	/* Only the watchdog's counter is left for the task's event. */
	event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
	leave_counters(0);
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	rest();
	EXPECT_TRUE(is_full(fd));
}

TEST_F(watchdog, ending_all_sharing_leaves_the_watchdog_running)
{
	int fd = open_event(cycles(), SCOPE_CPU);

	ASSERT_STREQ("yes", sharing(fd));
	EXPECT_NE(NULL, strstr(info_of(fd), "\nshare_watchdog:\tyes\n"));
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_share"), -1));
	EXPECT_STREQ("sysctl", sharing(fd));
	EXPECT_NE(NULL, strstr(info_of(fd), "\nshare_watchdog:\tno\n"));
	EXPECT_TRUE(await_overflow(rest));
	EXPECT_TRUE(is_full(fd));
}

TEST_HARNESS_MAIN
