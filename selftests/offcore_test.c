// SPDX-License-Identifier: GPL-2.0
/*
 * An offcore event needs one of two response registers besides its counter. The driver rewrites
 * the event's code to select the register. Each event must count its own responses.
 */
#include "move.h"
#include "x86_model.h"

static __u64 offcore_code(void)
{
	return model_lists("topdown") && source.attr.type != pmu_type("cpu_atom") ? 0x12a : 0x1b7;
}

static struct perf_event_attr offcore(int response_bit)
{
	struct perf_event_attr attr = raw_user_event(offcore_code());

	attr.config1 = 1 << response_bit;
	return attr;
}

/* Make 1, 10 and 100 responses happen for the bits 0, 1 and 2. */
static void respond(void)
{
	for (int bit = 0, count = 1; bit < 3; bit++, count *= 10)
		must(!write_text(MODEL("inject"), "%llx %d 0 %x", offcore_code(), count, 1 << bit));
}

MODEL_FIXTURE(offcore)
OVER_SOURCE(offcore, offcore);

/* The later events meet counters whose code the driver has already rewritten. */
TEST_F(offcore, only_equal_responses_share)
{
	int fds[6];

	SKIP_IF(sharing_missing(source.attr));
	leave_counters(4);
	for (int i = 0; i < 6; i++)
		fds[i] = open_event(offcore(i % 2), i < 4 ? SCOPE_TASK : SCOPE_CPU);

	respond();
	usleep(1000);
	respond();
	for (int i = 0; i < 6; i++) {
		EXPECT_STREQ("yes", sharing(fds[i]));
		EXPECT_EQ(i % 2 ? 20 : 2, count_of(fds[i]));
	}
}

TEST_F(offcore, a_sleeping_task_holds_no_register)
{
	struct partner sleeper;
	int fd;

	SKIP_IF(sharing_missing(source.attr));
	start_injector(&sleeper, BRANCHES, 1);
	for (int i = 0; i < 4; i++)
		open_on(offcore(i % 2), sleeper.pid, -1);
	fd = open_event(offcore(2), SCOPE_TASK);

	for (int round = 0; round < 10; round++) {
		partner_turn(&sleeper);
		respond();
	}
	EXPECT_EQ(10 * 100, count_of(fd));
	partner_end(&sleeper);
}

TEST_F(offcore, a_paused_event_keeps_its_register)
{
	struct perf_event_attr attr = pinned(unshared(offcore(0)));
	int first, second, third;

	SKIP_IF(pause_missing());
	attr.start_paused = 1;
	first = open_event(attr, SCOPE_CPU);
	second = open_event(pinned(offcore(1)), SCOPE_CPU);
	third = open_event(offcore(2), SCOPE_TASK);

	respond();
	event_ioctl(first, PERF_EVENT_IOC_RESUME);
	respond();
	EXPECT_EQ(1, count_of(first));
	EXPECT_EQ(20, count_of(second));
	EXPECT_EQ(0, read_event(third).running);
}

TEST_F(offcore, a_muted_event_keeps_its_register)
{
	struct perf_event_attr in_task = offcore(1), in_irqs = offcore(0);
	int task, irqs;

	SKIP_IF(exclusion_missing());
	in_irqs.exclude_task = 1;
	in_task.exclude_hardirq = 1;
	irqs = open_event(in_irqs, SCOPE_CPU);
	task = open_event(in_task, SCOPE_CPU);

	respond();
	spin_ms(20);
	respond();
	EXPECT_EQ(0, count_of(irqs));
	EXPECT_EQ(20, count_of(task));
}

TEST_F(offcore, an_event_moves_to_a_thread_that_uses_its_register)
{
	struct partner other;
	int moved, resident;

	SKIP_IF(moves_missing());
	start_injector(&other, BRANCHES, 1);
	moved = open_movable(offcore(0), other.pid, -1);
	partner_turn(&other);
	resident = open_event(offcore(1), SCOPE_TASK);

	ASSERT_EQ(0, attach(moved, 0));
	respond();
	EXPECT_EQ(1, count_of(moved));
	EXPECT_EQ(10, count_of(resident));
	partner_end(&other);
}

TEST_HARNESS_MAIN
