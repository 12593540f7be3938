// SPDX-License-Identifier: GPL-2.0
/*
 * Read an event on CPUs other than its owner CPU; unit.h has the terms. A read on an inside CPU
 * must send no IPI, and readers that race must not corrupt the count.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "bpf.h"
#include "fixture.h"
#include "probe.h"
#include "unit.h"

#define TEST_UNCORE(file)	DEBUGFS("perf_test_uncore/" file)

/* Have a program read @fd at each overflow of @attr on the caller. Returns its map, or -1. */
static int watch_at(struct perf_event_attr attr, int fd)
{
	int map, prog = load_watcher(fd, &map), trigger = try_open(attr, 0, -1, -1, 0);

	must(prog >= 0);
	if (trigger < 0)
		return -1;
	must(!ioctl(trigger, PERF_EVENT_IOC_SET_BPF, prog));
	return map;
}

static int watch_at_faults(int fd)
{
	struct perf_event_attr faults = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	int map = watch_at(sampling(faults, 1), fd);

	must(map >= 0);
	return map;
}

/* Cause a page fault that takes no lock of the test's, and no TLB flush on another CPU. */
static void fault(void)
{
	static __thread char *next, *end;

	if (next == end) {
		next = mmap(NULL, 1 << 24, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		must(next != MAP_FAILED);
		end = next + (1 << 24);
		madvise(next, 1 << 24, MADV_NOHUGEPAGE);
	}
	must(!__atomic_load_n(next, __ATOMIC_RELAXED));
	next += getpagesize();
}

/* Threads that read one event in every way, until they are stopped */
static struct reader {
	pthread_t thread;
	int cpu, fd;
	__u64 steps_back;
	struct watch at_faults, at_overflows;
	atomic_int rounds;
} readers[4];

static int nr_readers;
static atomic_bool done;

static void *keep_reading(void *data)
{
	struct perf_event_attr cycles = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	struct reader *reader = data;
	int faults, overflows;
	__u64 last = 0;

	move_to_cpu(reader->cpu);
	faults = watch_at_faults(reader->fd);
	/* On x86 these are NMIs. */
	overflows = watch_at(sampling(cycles, 4000000), reader->fd);

	while (!done) {
		struct reading reading;

		if (read(reader->fd, &reading, sizeof(reading)) > 0) {
			reader->steps_back += reading.value < last;
			last = reading.value;
		}
		fault();
		reader->rounds++;
	}

	reader->at_faults = read_watch(faults);
	if (overflows >= 0)
		reader->at_overflows = read_watch(overflows);
	return NULL;
}

static void wait_for_rounds(int nr)
{
	for (int i = 0; i < nr_readers; i++) {
		for (int until = readers[i].rounds + nr; readers[i].rounds < until;)
			usleep(1000);
	}
}

static void start_reader(int fd, int cpu)
{
	struct reader *reader = &readers[nr_readers++];

	reader->cpu = cpu;
	reader->fd = fd;
	must(!pthread_create(&reader->thread, NULL, keep_reading, reader));
}

static void start_readers(int fd)
{
	start_reader(fd, unit.owner);
	start_reader(fd, unit.inside);
	start_reader(fd, unit.outside);
	wait_for_rounds(1);
}

/* Returns how often a reader saw the count decrease. */
static __u64 stop_readers(void)
{
	__u64 steps_back = 0;

	done = true;
	for (int i = 0; i < nr_readers; i++) {
		pthread_join(readers[i].thread, NULL);
		steps_back += readers[i].steps_back + readers[i].at_faults.steps_back +
			      readers[i].at_overflows.steps_back;
	}
	return steps_back;
}

static void set_readers(const char *cpus)
{
	char usual[32];

	sprintf(usual, "1 1-%d:1/2", home_cpu);
	write_at_end(TEST_UNCORE("readers"), usual);
	must(!write_text(TEST_UNCORE("readers"), "1 %s", cpus));
}

static void invite_races(void)
{
	set_for_test(knob("delay_us"), 20);
	set_for_test(knob("period_us"), 1000);
	if (!strcmp(unit.name, "test_uncore"))
		set_readers("0-3");
}

PREPARED_FIXTURE(any, unit_prepare)
OVER_SOURCE(any, test_uncore);
OVER_SOURCE(any, amd_l3);
OVER_SOURCE(any, shared_test_uncore);
OVER_SOURCE(any, shared_modelled);
OVER_SOURCE(any, test_scope);

TEST_F(any, a_read_inside_is_fresh_and_sends_no_ipi)
{
	int fd = open_owned();
	__u64 enabled = 0;

	for (int i = 1; i <= 100; i++) {
		struct reading reading;

		inject_one();
		reading = read_event(fd);
		ASSERT_EQ(i, reading.value);
		ASSERT_GT(reading.enabled, enabled);
		ASSERT_EQ(reading.enabled, reading.running);
		enabled = reading.enabled;
	}
	EXPECT_EQ(0, ipis_for_reads(fd));
}

TEST_F(any, bpf_inside_is_fresh_and_sends_no_ipi)
{
	int fd = open_owned(), map = watch_at_faults(fd), ipis = open_ipi_counter();
	struct watch watch = {};

	for (int i = 1; i <= READS; i++) {
		__u64 reads = watch.reads;
		int tries = 0;

		/* The owner's tick or timer can hold the lock, for long if its vCPU is stopped. */
		inject_one();
		do {
			fault();
			watch = read_watch(map);
		} while ((watch.reads == reads || watch.last != i) && ++tries < 10000);
		ASSERT_EQ(i, watch.last);
	}
	EXPECT_EQ(0, watch.refused);
	/* A fault or a write can wake a thread on another CPU. */
	EXPECT_LT(count_of(ipis), READS / 100);
}

TEST_F(any, a_disabled_event_stays_put)
{
	int fd = open_owned(), map = watch_at_faults(fd);

	inject_one();
	event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
	/* A new event takes over the disabled event's counter. */
	open_owned();
	inject_one();
	fault();

	EXPECT_EQ(1, count_of(fd));
	EXPECT_EQ(1, read_watch(map).last);
}

TEST_F(any, a_group_is_local_only_if_all_of_it_can_be)
{
	struct perf_event_attr leader = unit.attr;
	struct perf_event_attr clock = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	struct { __u64 nr, values[2]; } group;
	int fd, software;

	leader.read_format = PERF_FORMAT_GROUP;
	fd = open_on(leader, -1, unit.owner);
	ASSERT_GE(try_open(unit.attr, -1, unit.owner, fd, 0), 0);

	inject_one();
	ASSERT_EQ(sizeof(group), read(fd, &group, sizeof(group)));
	EXPECT_EQ(1, group.values[0]);
	EXPECT_EQ(1, group.values[1]);
	EXPECT_EQ(0, ipis_for_reads(fd));

	software = try_open(clock, -1, unit.owner, fd, 0);
	ASSERT_GE(software, 0);
	EXPECT_EQ(READS, ipis_for_reads(fd));

	if (unit.by_mask) {
		close(software);
		EXPECT_EQ(0, ipis_for_reads(fd));
	}
}

/* A kprobe in pmu::read() runs while this CPU holds the lock that serializes readers. */
TEST_F(any, bpf_inside_the_lock)
{
	int fd = open_owned(), map, prog = load_probe_watcher(fd, &map);
	struct perf_event_attr probe;
	struct watch before, after;

	ASSERT_TRUE(kprobe_attr(&probe, unit.read_function));
	ASSERT_EQ(0, ioctl(open_on(probe, 0, -1), PERF_EVENT_IOC_SET_BPF, prog));

	/* BPF gets EBUSY only on a CPU that reads through a reader mask. */
	inject_one();
	EXPECT_EQ(1, count_of(fd));
	before = read_watch(map);
	EXPECT_EQ(unit.by_mask, before.busy);

	move_to_cpu(unit.owner);
	EXPECT_EQ(1, count_of(fd));
	after = read_watch(map);
	EXPECT_GT(after.reads, before.reads);
	EXPECT_EQ(1, after.last);
	EXPECT_EQ(before.busy, after.busy);
	EXPECT_EQ(0, after.refused);
}

TEST_F(any, readers_race_with_the_owner)
{
	struct perf_event_attr clock = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	__u64 injected = 0, until;
	int fd, sampler;

	invite_races();
	fd = open_owned();

	/* The sampling event reads its group on the owner CPU, in an interrupt. */
	clock.sample_type = PERF_SAMPLE_READ;
	clock.read_format = PERF_FORMAT_GROUP;
	sampler = try_open(sampling(clock, 5000000), -1, unit.owner, unit.by_mask ? fd : -1, 0);
	ASSERT_GE(sampler, 0);
	map_event(sampler);

	start_readers(fd);
	for (until = now_ns() + 1500000000; now_ns() < until || injected < 100;) {
		for (int i = 0; i < 10; i++, injected++) {
			inject_one();
			usleep(100);
		}
		ASSERT_EQ(injected, count_of(fd));

		event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
		inject_one();
		event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	}
	wait_for_rounds(100);

	EXPECT_EQ(0, stop_readers());
	EXPECT_EQ(injected, count_of(fd));
	EXPECT_GT(readers[1].at_faults.reads, 0);
	EXPECT_EQ(0, readers[1].at_faults.refused);
	EXPECT_EQ(0, readers[0].at_faults.busy + readers[0].at_faults.refused);
	EXPECT_EQ(0, readers[0].at_overflows.busy + readers[0].at_overflows.refused);
}

TEST_F(any, no_reader_undoes_a_reset)
{
	int fd = open_owned();

	invite_races();
	start_readers(fd);
	for (__u64 until = now_ns() + 500000000; now_ns() < until;) {
		inject_one();
		event_ioctl(fd, PERF_EVENT_IOC_RESET);
		usleep(100);
		ASSERT_EQ(0, count_of(fd));
	}
	stop_readers();
}

PREPARED_FIXTURE(mask, unit_prepare)
OVER_SOURCE(mask, test_uncore);
OVER_SOURCE(mask, amd_l3);
OVER_SOURCE(mask, shared_test_uncore);

TEST_F(mask, outside_nothing_changes)
{
	int fd = open_owned(), map;
	struct watch watch;

	inject_one();
	move_to_cpu(unit.outside);
	EXPECT_EQ(1, count_of(fd));
	EXPECT_EQ(READS, ipis_for_reads(fd));

	map = watch_at_faults(fd);
	fault();
	watch = read_watch(map);
	EXPECT_GT(watch.refused, 0);
	EXPECT_EQ(0, watch.reads + watch.busy);
}

TEST_F(mask, a_busy_owner_is_disturbed_only_for_its_own_counter)
{
	struct perf_event_attr cycles = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	int fd = open_owned(), core = try_open(cycles, -1, unit.owner, -1, 0), ipis;
	struct partner busy;
	__u64 first;

	if (core < 0)
		SKIP(return, "no hardware PMU");

	if (partner_fork(&busy)) {
		move_to_cpu(unit.owner);
		partner_wake(&busy);
		spin_ms(10000);
		_exit(0);
	}
	ASSERT_TRUE(partner_wait(&busy));

	ipis = open_ipi_counter();
	first = count_of(core);
	EXPECT_GT(count_of(core), first);
	EXPECT_EQ(2, count_of(ipis));
	EXPECT_EQ(0, ipis_for_reads(fd));

	kill(busy.pid, SIGKILL);
	exit_status(busy.pid);
}

TEST_F(mask, a_throttled_group_leaves_it_counting)
{
	struct perf_event_attr clock = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	int fd = open_owned(), sampler;
	struct perf_event_mmap_page *page = map_event(fd);

	/* The sample rate cannot be set while perf_cpu_time_max_percent is 0 or 100. */
	set_for_test(SYSCTL("perf_cpu_time_max_percent"), 25);
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_max_sample_rate"), 1));
	sampler = try_open(sampling(clock, 200000), -1, unit.owner, fd, 0);
	ASSERT_GE(sampler, 0);

	move_to_cpu(unit.owner);
	for (int i = 0; i < 50; i++) {
		spin_ms(1);
		inject_one();
	}
	EXPECT_GT(count_records(page, PERF_RECORD_THROTTLE), 0);
	EXPECT_EQ(50, count_of(fd));
}

TEST_F(mask, the_owner_goes_offline)
{
	int fd = open_owned();
	char line[16];

	set_for_test(knob("period_us"), 1000);
	start_reader(fd, unit.inside);
	wait_for_rounds(1);

	inject_one();
	if (set_cpu_online(unit.owner, false))
		SKIP(return, "cannot take a CPU offline");
	inject_one();

	sprintf(line, "\n%d: %d", unit.inside, unit.inside);
	EXPECT_NE(NULL, strstr(masks_of(unit.name), line));
	EXPECT_EQ(2, count_of(fd));

	/*
	 * The CPU can read the event as soon as it is online, whether or not it becomes the
	 * owner.
	 */
	ASSERT_EQ(0, set_cpu_online(unit.owner, true));
	inject_one();
	EXPECT_EQ(0, stop_readers());
	EXPECT_EQ(0, ipis_for_reads(fd));
	move_to_cpu(unit.owner);
	EXPECT_EQ(0, ipis_for_reads(fd));
	EXPECT_EQ(3, count_of(fd));
}

PREPARED_FIXTURE(removal, unit_prepare)
OVER_SOURCE(removal, test_uncore);
OVER_SOURCE(removal, shared_test_uncore);
OVER_SOURCE(removal, test_scope);

TEST_F(removal, while_bpf_maps_hold_the_event)
{
	int fd = open_owned(), map;

	invite_races();
	inject_one();
	start_readers(fd);

	write_at_end(knob("registered"), "1");
	ASSERT_EQ(0, write_text(knob("registered"), "0"));
	wait_for_rounds(10);
	EXPECT_EQ(0, stop_readers());
	EXPECT_GT(readers[1].at_faults.refused, 0);

	/* Like any revoked event, the event still returns its last count on its own CPU. */
	move_to_cpu(unit.owner);
	map = watch_at_faults(fd);
	fault();
	EXPECT_EQ(1, read_watch(map).last);
}

PREPARED_FIXTURE(uncore, unit_prepare)
OVER_SOURCE(uncore, test_uncore);

TEST_F(uncore, sysfs_shows_the_masks)
{
	EXPECT_STREQ("(absent)", masks_of("software"));
	EXPECT_STREQ("(absent)", masks_of("test_scope"));
	if (home_cpu == 3)
		EXPECT_STREQ("0: 0,2\n1: 1,3\n", masks_of(unit.name));
}

TEST_F(uncore, an_open_event_follows_the_mask)
{
	int fd = open_owned();

	set_readers("0,2");
	EXPECT_NE(NULL, strstr(masks_of(unit.name), "\n1: 0-2\n"));
	EXPECT_EQ(READS, ipis_for_reads(fd));
	move_to_cpu(unit.outside);
	EXPECT_EQ(0, ipis_for_reads(fd));
}

/* The register wraps after each of the timer's updates. */
TEST_F(uncore, nanoseconds_add_up)
{
	__u64 before_open = now_ns(), after_open;
	int fd;

	invite_races();
	unit.attr.config = 0;
	fd = open_owned();
	after_open = now_ns();

	start_readers(fd);
	while (now_ns() < after_open + 300000000) {
		__u64 least = now_ns() - after_open, count = count_of(fd);

		ASSERT_GE(count, least);
		ASSERT_LE(count, now_ns() - before_open);
	}
	EXPECT_EQ(0, stop_readers());
}

PREPARED_FIXTURE(scope, unit_prepare)
OVER_SOURCE(scope, test_scope);

TEST_F(scope, a_cgroup_event_has_fresh_times)
{
	struct partner busy;
	__u64 enabled = 0;
	int fd, stale = 0;

	if (!cgroups_prepare())
		SKIP(return, "no cgroup file system");

	fd = try_open(unit.attr, cgroup_fd(CGROUP_APART), unit.owner, -1, PERF_FLAG_PID_CGROUP);
	ASSERT_GE(fd, 0);

	if (partner_fork(&busy)) {
		move_to_cgroup(CGROUP_APART);
		move_to_cpu(unit.owner);
		partner_wake(&busy);
		spin_ms(10000);
		_exit(0);
	}
	ASSERT_TRUE(partner_wait(&busy));

	/* Allow some stale reads: the time stops while a task of another cgroup has the CPU. */
	for (int i = 0; i < 50; i++) {
		__u64 last = enabled;

		usleep(1000);
		enabled = read_event(fd).enabled;
		stale += enabled == last;
	}
	EXPECT_LT(stale, 25);

	kill(busy.pid, SIGKILL);
	exit_status(busy.pid);
}

TEST_HARNESS_MAIN
