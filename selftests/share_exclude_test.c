// SPDX-License-Identifier: GPL-2.0
/*
 * Events that differ in exclude_guest, exclude_hv or exclude_idle share a counter while that
 * difference cannot change their counts.
 */
#include "fixture.h"
#include "guest.h"

enum { GUEST = 1, HV = 2, IDLE = 4, NR_MIXES = 8 };

/*
 * A twin is an unshared copy of an event. The two start and stop together, but not always in
 * the same cycle. AMD's driver can have to start and stop one counter after the other.
 */
#define TWIN_SLACK	(source_is_exact() ? 100 : source.slack)

PREPARED_FIXTURE(bits, guest_prepare);
OVER_SOURCE(bits, cpu);
OVER_SOURCE(bits, fixed);
OVER_SOURCE(bits, test_core);
OVER_SOURCE(bits, kvm);

static struct perf_event_attr excluding(struct perf_event_attr attr, int mix)
{
	attr.exclude_kernel = 0;
	attr.exclude_guest = !!(mix & GUEST);
	attr.exclude_hv = !!(mix & HV);
	attr.exclude_idle = !!(mix & IDLE);
	return attr;
}

/* PMUv3 refuses exclude_idle. */
static bool is_taken(int mix)
{
	int fd = try_open(excluding(disabled(source.attr), mix), 0, -1, -1, 0);

	must(fd >= 0 || (mix & IDLE));
	close(fd);
	return fd >= 0;
}

static void hold_counter(int mix, enum scope scope)
{
	open_event(excluding(pinned(other_event(0)), mix), scope);
}

TEST_F(bits, without_a_vm_one_counter_serves_all)
{
	int before = free_counters(SCOPE_TASK);

	for (int mix = 0; mix < NR_MIXES; mix++) {
		if (is_taken(mix))
			hold_counter(mix, mix % 3 ? SCOPE_TASK : SCOPE_CPU);
	}
	EXPECT_EQ(before - 1, free_counters(SCOPE_TASK));
}

TEST_F(bits, a_vm_parts_them_while_it_lasts)
{
	int before = free_counters(SCOPE_TASK);

	for (int i = 0; i < 4; i++)
		hold_counter(i % 2 ? GUEST : 0, i < 2 ? SCOPE_CPU : SCOPE_TASK);

	for (int i = 0; i < 2; i++) {
		guest_create();
		EXPECT_EQ(before - 2, free_counters(SCOPE_TASK));
		guest_destroy();
		EXPECT_EQ(before - 1, free_counters(SCOPE_TASK));
	}
}

TEST_F(bits, also_if_they_come_after_it)
{
	int before = free_counters(SCOPE_TASK);

	guest_create();
	for (int i = 0; i < 4; i++)
		hold_counter(i % 2 ? GUEST : 0, SCOPE_TASK);
	EXPECT_EQ(before - 2, free_counters(SCOPE_TASK));

	guest_destroy();
	EXPECT_EQ(before - 1, free_counters(SCOPE_TASK));
}

/* Do work before, in, beside and after a VM. Returns the units done in the VM. */
static int work_around_a_guest(void)
{
	int units;

	work(1);
	guest_create();
	units = guest_work(4);
	work(1);
	guest_destroy();
	work(1);
	return units;
}

TEST_F(bits, each_pair_counts_as_its_unshared_twins_do)
{
	if (!source.unit)
		SKIP(return, "the PMU counts no instructions, so its cycles are the host's time");

	for (int pair = 0; pair < NR_MIXES * NR_MIXES; pair++) {
		int mixes[2] = { pair / NR_MIXES, pair % NR_MIXES }, fds[4], units;
		bool in_child = (mixes[0] + mixes[1]) % 3 == 0;
		long long counts[4];

		if (mixes[0] == mixes[1] || !is_taken(mixes[0] | mixes[1]))
			continue;

		for (int i = 0; i < 4; i++) {
			struct perf_event_attr attr = excluding(source.attr, mixes[i % 2]);

			attr.no_share = i >= 2;
			attr.inherit = in_child;
			fds[i] = open_in(i ? attr : disabled(attr), SCOPE_TASK, i ? fds[0] : -1);
		}
		EXPECT_STREQ("yes", sharing(fds[1]));

		event_ioctl(fds[0], PERF_EVENT_IOC_ENABLE);
		if (in_child) {
			pid_t child = fork();

			if (!child)
				_exit(work_around_a_guest());
			units = exit_status(child);
			ASSERT_LT(units, 128);
		} else {
			units = work_around_a_guest();
		}
		event_ioctl(fds[0], PERF_EVENT_IOC_DISABLE);

		for (int i = 0; i < 4; i++)
			counts[i] = count_of(fds[i]);
		for (int i = 0; i < 2; i++) {
			EXPECT_GE(counts[i], (3 + (mixes[i] & GUEST ? 0 : units)) * source.unit);
			EXPECT_LE(llabs(counts[i] - counts[2 + i]), TWIN_SLACK)
				TH_LOG("bits %d beside %d", mixes[i], mixes[!i]);
		}
		if (units && (mixes[0] ^ mixes[1]) == GUEST)
			EXPECT_GE(llabs(counts[0] - counts[1]), units * source.unit);
		close_all(fds, 4);
	}
}

TEST_HARNESS_MAIN
