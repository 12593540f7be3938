// SPDX-License-Identifier: GPL-2.0
/*
 * Counter sharing on PMUs whose counters belong to several CPUs; unit.h has the terms.
 * remote_test.c also runs its tests of reads from other CPUs on shared counters.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "fixture.h"
#include "unit.h"

/* More than any unit has counters */
#define NR_TWINS	20

/* Expect that the event ran whenever it was enabled, and counted @count. */
#define EXPECT_FULL(fd, count) EXPECT_EQ((long long)(count), full_count(fd))

static long long full_count(int fd)
{
	return is_full(fd) ? count_of(fd) : -1;
}

static const char *prepare(const char *name)
{
	return unit_prepare(name) ?: unit_sharing_missing();
}

/* The @nr-th of many different events, none of which counts like unit.attr */
static struct perf_event_attr other(int nr)
{
	struct perf_event_attr attr = unit.attr;

	if (unit.modelled) {
		attr.config = 0x20 + nr;
	} else {
		attr.config = 0;
		attr.config1 = nr;
	}
	return attr;
}

static int open_attr(struct perf_event_attr attr, int group)
{
	int fd = try_open(attr, -1, unit.owner, group, 0);

	must(fd >= 0);
	return fd;
}

static void open_twins(int *fds, int nr)
{
	while (nr--)
		fds[nr] = open_owned();
}

/* Returns how many counters the unit has for events like other(). */
static int nr_counters(void)
{
	int fds[NR_TWINS], nr = 0;

	do {
		must(nr < NR_TWINS);
		fds[nr] = open_attr(pinned(other(nr)), -1);
	} while (read_event(fds[nr++]).enabled);

	close_all(fds, nr);
	return nr - 1;
}

/* Returns true if each of the events gets running time within a few seconds. */
static bool all_get_time(int *fds, int nr)
{
	__u64 until = now_ns() + 20000000000ULL;

	for (int i = 0; i < nr; i++) {
		for (__u64 before = read_event(fds[i]).running;
		     read_event(fds[i]).running == before; usleep(1000)) {
			if (now_ns() > until)
				return false;
		}
	}
	return true;
}

/* Returns false if the driver's timer is too slow to wait for. */
static bool hurry_timer(void)
{
	if (!unit.modelled)
		return !set_for_test(knob("period_us"), 1000);

	return unit.by_mask &&
	       read_number("/sys/module/amd_uncore/parameters/update_interval") == 1;
}

PREPARED_FIXTURE(uncore, prepare)
OVER_SOURCE(uncore, test_uncore);
OVER_SOURCE(uncore, modelled);

TEST_F(uncore, more_twins_than_counters)
{
	int fds[NR_TWINS];

	/* Each twin counts from its own open. Naming any CPU of the unit will do. */
	for (int i = 0; i < NR_TWINS; i++) {
		fds[i] = open_on(unit.attr, -1, i % 2 ? unit.inside : unit.owner);
		inject_one();
	}
	for (int i = 0; i < NR_TWINS; i++) {
		EXPECT_STREQ("yes", sharing(fds[i]));
		EXPECT_FULL(fds[i], NR_TWINS - i);
	}

	close(fds[0]);
	event_ioctl(fds[1], PERF_EVENT_IOC_DISABLE);
	event_ioctl(fds[2], PERF_EVENT_IOC_RESET);
	inject_many(100);

	EXPECT_FULL(fds[1], NR_TWINS - 1);
	EXPECT_FULL(fds[2], 100);
	for (int i = 3; i < NR_TWINS; i++)
		EXPECT_FULL(fds[i], 100 + NR_TWINS - i);
}

/* Nothing reads the counter between an injection and the moment when a twin leaves. */
TEST_F(uncore, twins_leave_in_the_order_of_arrival)
{
	int fds[4];

	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_owned();

	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		inject_one();
		event_ioctl(fds[i], PERF_EVENT_IOC_DISABLE);
	}
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		EXPECT_FULL(fds[i], i + 1);
}

TEST_F(uncore, tools_that_each_need_every_counter)
{
	int nr = nr_counters(), leaders[4];

	for (int tool = 0; tool < ARRAY_SIZE(leaders); tool++) {
		leaders[tool] = open_owned();
		for (int i = 1; i < nr; i++)
			open_attr(other(i), leaders[tool]);
	}
	inject_many(7);
	usleep(50000);

	for (int tool = 0; tool < ARRAY_SIZE(leaders); tool++)
		EXPECT_FULL(leaders[tool], 7);
}

TEST_F(uncore, different_events_multiplex)
{
	int nr = nr_counters(), fds[2 * NR_TWINS], twins[2], waited = 0;

	/* The pinned twins take one counter, so the others are one too many. */
	for (int i = 0; i < ARRAY_SIZE(twins); i++)
		twins[i] = open_attr(pinned(unit.attr), -1);
	for (int i = 0; i < 2 * nr; i++)
		fds[i] = open_attr(other(i / 2), -1);

	for (int round = 0; round < 2 * nr; round++) {
		ASSERT_TRUE(all_get_time(fds, 2 * nr));
		inject_one();
		usleep(10000);
	}

	for (int i = 0; i < ARRAY_SIZE(twins); i++)
		EXPECT_FULL(twins[i], 2 * nr);

	/* The order of the queue can let some pairs run all the time, but not all pairs. */
	for (int i = 0; i < 2 * nr; i++)
		waited += !is_full(fds[i]);
	EXPECT_GE(waited, 2);
}

TEST_F(uncore, each_unit_counts_its_own)
{
	int nr = nr_counters(), here[2], there[2];

	for (int i = 0; i < 2; i++) {
		here[i] = open_on(pinned(unit.attr), -1, unit.owner);
		there[i] = open_on(pinned(unit.attr), -1, unit.outside);
	}
	inject_many(5);
	EXPECT_EQ(nr - 1, nr_counters());

	/* The units of test_uncore see the same injections. */
	for (int i = 0; i < 2; i++) {
		EXPECT_FULL(here[i], 5);
		EXPECT_FULL(there[i], unit.modelled ? 0 : 5);
	}
}

static atomic_bool done;

static struct reader {
	pthread_t thread;
	int cpu, fd;
	atomic_int reads;
	int steps_back;
} readers[3];

static void *keep_reading(void *data)
{
	struct reader *reader = data;
	__u64 last = 0;

	move_to_cpu(reader->cpu);
	for (; !done; reader->reads++) {
		__u64 count = count_of(reader->fd);

		reader->steps_back += count < last;
		last = count;
	}
	return NULL;
}

/* Reads of different twins update one proxy event, and so does the driver's timer. */
TEST_F(uncore, twins_are_read_during_the_timer)
{
	int fds[NR_TWINS], cpus[] = { unit.owner, unit.inside, unit.outside };
	__u64 injected = 0, until;

	/*
	 * After an earlier test, the PMU stays in the contended mode for up to two seconds. The
	 * last rotation stops the counter for a moment, and would lose an injection.
	 */
	usleep(2200000);

	hurry_timer();
	set_for_test(knob("delay_us"), 20);
	open_twins(fds, NR_TWINS);

	for (int i = 0; i < ARRAY_SIZE(readers); i++) {
		readers[i].cpu = cpus[i];
		readers[i].fd = fds[i];
		must(!pthread_create(&readers[i].thread, NULL, keep_reading, &readers[i]));
	}
	for (until = now_ns() + 1000000000; now_ns() < until || injected < 50; usleep(200)) {
		inject_one();
		ASSERT_EQ(++injected, count_of(fds[3]));
	}
	done = true;

	for (int i = 0; i < ARRAY_SIZE(readers); i++) {
		pthread_join(readers[i].thread, NULL);
		EXPECT_GT(readers[i].reads, 0);
		EXPECT_EQ(0, readers[i].steps_back);
	}
	for (int i = 0; i < NR_TWINS; i++)
		EXPECT_FULL(fds[i], injected);
	EXPECT_EQ(0, ipis_for_reads(fds[0]));
}

/* A twin that nobody reads still sees every wrap, through the timer or another twin's reads. */
TEST_F(uncore, the_counter_wraps)
{
	__u64 step = 1ULL << (unit.bits - 6), total = 0;
	bool timer = hurry_timer();
	int fds[2];

	open_twins(fds, 2);
	for (; total >> unit.bits < 2; total += step) {
		inject_many(step);
		if (timer)
			usleep(5000);
		else
			count_of(fds[0]);
	}

	EXPECT_FULL(fds[0], total);
	EXPECT_FULL(fds[1], total);
}

/* Hotplug takes the events off the PMU for a moment, so compare their times afterwards. */
static bool all_run(int *fds, int nr)
{
	struct reading before[NR_TWINS];

	for (int i = 0; i < nr; i++)
		before[i] = read_event(fds[i]);
	usleep(50000);

	for (int i = 0; i < nr; i++) {
		struct reading now = read_event(fds[i]);

		if (now.enabled == before[i].enabled ||
		    now.running - before[i].running != now.enabled - before[i].enabled)
			return false;
	}
	return true;
}

TEST_F(uncore, the_owner_goes_offline)
{
	int fds[NR_TWINS], late, owner = unit.owner;

	open_twins(fds, NR_TWINS);
	inject_one();
	if (set_cpu_online(owner, false))
		SKIP(return, "cannot take a CPU offline");

	EXPECT_TRUE(all_run(fds, NR_TWINS));
	late = open_on(unit.attr, -1, unit.inside);
	inject_many(10);
	EXPECT_FULL(late, 10);

	/* Move the events back, if the driver has not. */
	ASSERT_EQ(0, set_cpu_online(owner, true));
	move_to_cpu(owner);
	inject_many(100);
	ASSERT_EQ(0, set_cpu_online(unit.inside, false));
	inject_many(1000);

	EXPECT_TRUE(all_run(fds, NR_TWINS));
	EXPECT_EQ(1110, count_of(late));
	for (int i = 0; i < NR_TWINS; i++)
		EXPECT_EQ(1111, count_of(fds[i]));
}

/* An event that is alone during the move still finds the twins that come later. */
TEST_F(uncore, twins_meet_after_the_owner_has_changed)
{
	int fds[NR_TWINS];

	fds[0] = open_owned();
	if (set_cpu_online(unit.owner, false))
		SKIP(return, "cannot take a CPU offline");

	unit.owner = unit.inside;
	open_twins(fds + 1, NR_TWINS - 1);
	inject_one();

	EXPECT_TRUE(all_run(fds, NR_TWINS));
	for (int i = 0; i < NR_TWINS; i++) {
		EXPECT_STREQ("yes", sharing(fds[i]));
		EXPECT_EQ(1, count_of(fds[i]));
	}
}

PREPARED_FIXTURE(removal, prepare)
OVER_SOURCE(removal, test_uncore);

TEST_F(removal, the_pmu_goes_and_comes_back)
{
	int old[NR_TWINS], fds[NR_TWINS], nr = nr_counters();

	hurry_timer();
	open_twins(old, NR_TWINS);
	inject_one();

	write_at_end(knob("registered"), "1");
	ASSERT_EQ(0, write_text(knob("registered"), "0"));

	/* The old events hold no counter, and share nothing with the new ones. */
	ASSERT_EQ(0, write_text(knob("registered"), "1"));
	unit.attr.type = pmu_type(unit.name);
	EXPECT_EQ(nr, nr_counters());

	open_twins(fds, NR_TWINS);
	inject_many(10);
	for (int i = 0; i < NR_TWINS; i++)
		EXPECT_EQ(1, count_of(old[i]));

	close_all(old, NR_TWINS);
	inject_many(100);
	for (int i = 0; i < NR_TWINS; i++)
		EXPECT_FULL(fds[i], 110);
}

TEST_HARNESS_MAIN
