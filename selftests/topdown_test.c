// SPDX-License-Identifier: GPL-2.0
/*
 * Intel's topdown metrics are shares of the slots counter, and live in one register that the
 * driver resets and restores. A group of them must count only its own slots.
 */
#include "move.h"
#include "x86_model.h"

#define SLOTS		0x0400
#define RETIRING	0x8000
#define BACKEND_BOUND	0x8300
#define AMOUNT		255000

enum { SLOTS_FD, RETIRING_FD, BACKEND_FD, NR_FDS };

/* The leader is opened disabled, as the driver treats slots differently once it has a metric. */
static void open_topdown(int *fds, struct perf_event_attr slots, unsigned long flags)
{
	fds[SLOTS_FD] = try_open(disabled(slots), 0, -1, -1, flags);
	fds[RETIRING_FD] = try_open(raw_user_event(RETIRING), 0, -1, fds[SLOTS_FD], flags);
	fds[BACKEND_FD] = try_open(raw_user_event(BACKEND_BOUND), 0, -1, fds[SLOTS_FD], flags);
	must(fds[SLOTS_FD] >= 0 && fds[RETIRING_FD] >= 0 && fds[BACKEND_FD] >= 0);
	event_ioctl(fds[SLOTS_FD], PERF_EVENT_IOC_ENABLE);
}

/* The arguments are in units of AMOUNT. A metric is rounded to 1/255 of the slots. */
static void expect_slots(struct __test_metadata *_metadata, int *fds, int retiring, int backend)
{
	long long slots = (retiring + backend) * AMOUNT;

	EXPECT_EQ(slots, count_of(fds[SLOTS_FD]));
	EXPECT_GE(slots / 255, llabs((long long)count_of(fds[RETIRING_FD]) - retiring * AMOUNT));
	EXPECT_GE(slots / 255, llabs((long long)count_of(fds[BACKEND_FD]) - backend * AMOUNT));
}

static const char *topdown_prepare(const char *feature)
{
	const char *missing = prepare_model_with(feature);

	if (!missing && source.attr.type == pmu_type("cpu_atom"))
		missing = "the small cores have no metrics register";
	return missing;
}

PREPARED_FIXTURE(topdown, topdown_prepare)
OVER_SOURCE(topdown, topdown);

TEST_F(topdown, it_never_shares)
{
	int fds[NR_FDS];

	SKIP_IF(sharing_missing(source.attr));
	open_topdown(fds, raw_user_event(SLOTS), 0);
	for (int i = 0; i < NR_FDS; i++)
		EXPECT_STRNE("yes", sharing(fds[i]));

	inject(RETIRING, AMOUNT);
	usleep(1000);
	inject(BACKEND_BOUND, 2 * AMOUNT);
	expect_slots(_metadata, fds, 1, 2);
}

TEST_F(topdown, a_plain_sibling_shares)
{
	int fds[NR_FDS], sibling, outsider;

	SKIP_IF(sharing_missing(source.attr));
	outsider = open_event(raw_user_event(MISSES), SCOPE_TASK);
	open_topdown(fds, raw_user_event(SLOTS), 0);
	sibling = open_in(raw_user_event(MISSES), SCOPE_TASK, fds[SLOTS_FD]);
	EXPECT_STREQ("yes", sharing(sibling));

	inject(RETIRING, AMOUNT);
	inject(MISSES, 7);
	usleep(1000);
	inject(BACKEND_BOUND, AMOUNT);
	expect_slots(_metadata, fds, 1, 1);
	EXPECT_EQ(7, count_of(sibling));
	EXPECT_EQ(7, count_of(outsider));
}

TEST_F(topdown, the_group_pauses)
{
	struct perf_event_attr slots = raw_user_event(SLOTS);
	int fds[NR_FDS];

	SKIP_IF(pause_missing());
	slots.start_paused = 1;
	open_topdown(fds, slots, 0);

	/* Cover each combination of a read and a context switch during the pause. */
	for (int round = 0; round < 8; round++) {
		inject(BACKEND_BOUND, 10 * AMOUNT);
		if (round & 1)
			expect_slots(_metadata, fds, 3 * round, round);
		if (round & 2)
			usleep(1000);

		event_ioctl(fds[SLOTS_FD], PERF_EVENT_IOC_RESUME);
		inject(RETIRING, 3 * AMOUNT);
		if (round & 4)
			expect_slots(_metadata, fds, 3 * round + 3, round);
		inject(BACKEND_BOUND, AMOUNT);
		event_ioctl(fds[SLOTS_FD], PERF_EVENT_IOC_PAUSE);
	}
	expect_slots(_metadata, fds, 3 * 8, 8);
}

TEST_F(topdown, a_metric_cannot_pause_alone)
{
	struct perf_event_attr metric = raw_user_event(RETIRING + 0x100);
	int fds[NR_FDS];

	SKIP_IF(pause_missing());
	open_topdown(fds, raw_user_event(SLOTS), 0);
	metric.start_paused = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(metric, 0, -1, fds[SLOTS_FD], 0));
	EXPECT_EQ(-1, ioctl(fds[RETIRING_FD], PERF_EVENT_IOC_PAUSE, 0));
	EXPECT_EQ(EOPNOTSUPP, errno);

	inject(RETIRING, AMOUNT);
	expect_slots(_metadata, fds, 1, 0);
}

TEST_F(topdown, no_context_can_be_excluded)
{
	struct perf_event_attr slots = raw_user_event(SLOTS), metric = raw_user_event(RETIRING);
	int leader;

	SKIP_IF(exclusion_missing());
	leader = open_event(disabled(slots), SCOPE_TASK);
	slots.exclude_hardirq = 1;
	metric.exclude_hardirq = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(slots, 0, -1, -1, 0));
	EXPECT_EQ(-EOPNOTSUPP, try_open(metric, 0, -1, leader, 0));
}

TEST_F(topdown, the_group_moves)
{
	struct partner other;
	int fds[NR_FDS];

	SKIP_IF(moves_missing());
	start_injector(&other, BACKEND_BOUND, AMOUNT);
	open_topdown(fds, raw_user_event(SLOTS), PERF_FLAG_MOVABLE);

	for (int round = 0; round < 4; round++) {
		inject(RETIRING, 3 * AMOUNT);
		ASSERT_EQ(0, attach(fds[SLOTS_FD], other.pid));
		inject(RETIRING, 10 * AMOUNT);
		partner_turn(&other);
		ASSERT_EQ(0, attach(fds[SLOTS_FD], 0));
	}
	expect_slots(_metadata, fds, 3 * 4, 4);
	partner_end(&other);
}

TEST_HARNESS_MAIN
