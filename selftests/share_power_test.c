// SPDX-License-Identifier: GPL-2.0
/* A CPU power-down loses the registers of shared counters too. No sharer may notice. */
#include "fixture.h"

SHARE_FIXTURE(power)
OVER_SOURCE(power, cpu);

TEST_F(power, sharers_count_across_a_power_down)
{
	struct partner sleeper;
	int own, cpu, asleep;

	if (!source.unit || write_text(TEST_CPU("power_down"), "1"))
		SKIP(return, "needs instructions, CONFIG_CPU_PM and CONFIG_PERF_EVENTS_TEST_PMU");

	if (partner_fork(&sleeper)) {
		while (partner_wait(&sleeper)) {
			work(1);
			partner_wake(&sleeper);
		}
		_exit(0);
	}

	/* At first the counter has no user during the power-down, and then it has two. */
	asleep = open_on(source.attr, sleeper.pid, -1);
	for (int round = 0; round < 3; round++) {
		partner_turn(&sleeper);
		write_text(TEST_CPU("power_down"), "1");
	}

	own = open_event(source.attr, SCOPE_TASK);
	cpu = open_event(source.attr, SCOPE_CPU);
	for (int round = 0; round < 3; round++) {
		work(1);
		write_text(TEST_CPU("power_down"), "1");
		partner_turn(&sleeper);
	}

	EXPECT_EXACT(cpu, 6);
	EXPECT_EXACT(own, 3);
	EXPECT_EXACT(asleep, 6);
	EXPECT_STREQ("yes", sharing(own));
	partner_end(&sleeper);
}

TEST_HARNESS_MAIN
