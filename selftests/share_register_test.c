// SPDX-License-Identifier: GPL-2.0
/*
 * The register of a shared counter must give the right count to those who read it directly,
 * and must not leak the counts of other tasks.
 */
#include "fixture.h"

#define SECRET_UNITS	25

static int nr_registers;

static const char *prepare(const char *name)
{
	const char *missing = share_prepare(name);
	struct perf_event_attr key = other_event(0);

	if (missing)
		return missing;
	if (!source.unit || !allow_user_read(&key))
		return "user space cannot read a counter of instructions";

	/* One mapped event lets a task read all the registers. */
	nr_registers = free_counters(SCOPE_TASK);
	if (!map_event(open_event(key, SCOPE_TASK))->cap_user_rdpmc)
		return "user space may not read counters";
	return NULL;
}

PREPARED_FIXTURE(leak, prepare);
OVER_SOURCE(leak, cpu);

static void start_stranger(struct partner *stranger)
{
	if (partner_fork(stranger)) {
		while (partner_wait(stranger)) {
			work(SECRET_UNITS);
			partner_wake(stranger);
		}
		_exit(0);
	}
}

static void read_registers(__u32 *values)
{
	for (int i = 0; i < nr_registers; i++)
		values[i] = read_register(i);
}

/* Returns how many registers have advanced by about the other task's work. */
static int count_leaks(const __u32 *before)
{
	__u32 now[MAX_FILLERS];
	int leaks = 0;

	read_registers(now);
	for (int i = 0; i < nr_registers; i++)
		leaks += (__u32)(now[i] - before[i] - (SECRET_UNITS - 1) * source.unit) <
			 3 * source.unit;
	return leaks;
}

TEST_F(leak, nothing_of_the_task_that_ran_before)
{
	__u32 before[MAX_FILLERS];
	struct partner stranger;
	int theirs;

	start_stranger(&stranger);
	for (int i = 0; i < 2; i++) {
		theirs = open_on(source.attr, stranger.pid, -1);
		open_event(source.attr, SCOPE_TASK);
	}
	partner_turn(&stranger);

	read_registers(before);
	partner_turn(&stranger);
	EXPECT_EQ(0, count_leaks(before));
	EXPECT_EXACT(theirs, 2 * SECRET_UNITS);
	EXPECT_EQ(0, partner_end(&stranger));
}

/*
 * A CPU event keeps the counter running for other tasks. Once that event is closed, the
 * register must no longer show their counts.
 */
TEST_F(leak, nothing_of_an_event_that_has_left)
{
	__u32 before[MAX_FILLERS];
	struct partner stranger;
	int wide, own;

	start_stranger(&stranger);
	wide = open_event(unshared(source.attr), SCOPE_CPU);
	read_registers(before);
	partner_turn(&stranger);
	if (!count_leaks(before)) {
		partner_end(&stranger);
		SKIP(return, "the PMU hides the registers of CPU events from user space");
	}
	close(wide);

	wide = open_event(source.attr, SCOPE_CPU);
	own = open_event(source.attr, SCOPE_TASK);
	read_registers(before);
	partner_turn(&stranger);

	/* The register of the unshared CPU event has shown as much. */
	EXPECT_EQ(1, count_leaks(before));
	close(wide);
	EXPECT_EQ(0, count_leaks(before));

	work(1);
	EXPECT_EXACT(own, 1);
	EXPECT_EQ(0, partner_end(&stranger));
}

SHARE_FIXTURE(peek)
OVER_SOURCE(peek, test_core);

/* Read the register as a BPF program would, through hw.prev_count and hw.event_base_rdpmc. */
TEST_F(peek, a_member_names_the_shared_counter)
{
	int first = open_event(pinned(other_event(0)), SCOPE_CPU), fd;

	open_event(source.attr, SCOPE_CPU);
	work(1);
	fd = open_event(source.attr, SCOPE_CPU);
	work(2);
	ASSERT_STREQ("yes", sharing(fd));

	ASSERT_EQ(0, write_text(TEST_CORE("peek"), "%d", fd));
	work(4);
	EXPECT_TRUE(is_count_of(read_number(TEST_CORE("peek")), 6));

	/* The driver may now move the shared counter to the register that comes free. */
	close(first);
	open_event(other_event(1), SCOPE_CPU);
	ASSERT_EQ(0, write_text(TEST_CORE("peek"), "%d", fd));
	work(8);
	EXPECT_TRUE(is_count_of(read_number(TEST_CORE("peek")), 14));
	EXPECT_EXACT(fd, 14);
}

TEST_HARNESS_MAIN
