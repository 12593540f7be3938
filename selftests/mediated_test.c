// SPDX-License-Identifier: GPL-2.0
/* With a mediated vPMU, a guest gets all counters. The host's events must come back unchanged. */
#include "move.h"
#include "x86_model.h"

static void run_guest(struct __test_metadata *_metadata)
{
	EXPECT_EQ(0, write_text(MODEL("run_guest"), "123456789"));
}

static const char *mediated_prepare(const char *name)
{
	const char *missing = all_features_prepare(name);

	source.attr.exclude_guest = 1;
	if (!missing && (access(MODEL("run_guest"), W_OK) ||
			 !(model_lists("perfmon_v2") || model_lists("offcore"))))
		missing = "needs the x86 register model, with a mediated vPMU";
	return missing;
}

PREPARED_FIXTURE(mediated, mediated_prepare)
OVER_SOURCE(mediated, cpu);
OVER_SOURCE(mediated, fixed);

TEST_F(mediated, shared_counters)
{
	int asleep, own, cpu, cgroup;
	struct partner worker;

	must(cgroups_prepare());
	start_worker(&worker, -1);

	/* At first the counter is idle when the guest runs. */
	asleep = open_on(source.attr, worker.pid, -1);
	for (int round = 0; round < 5; round++) {
		partner_turn(&worker);
		run_guest(_metadata);
	}

	own = open_event(source.attr, SCOPE_TASK);
	cpu = open_event(source.attr, SCOPE_CPU);
	cgroup = open_event(source.attr, SCOPE_CGROUP);
	for (int round = 0; round < 5; round++) {
		work(1);
		run_guest(_metadata);
		work(1);
		partner_turn(&worker);
	}

	EXPECT_STREQ("yes", sharing(own));
	EXPECT_EXACT(asleep, 10);
	EXPECT_EXACT(own, 10);
	EXPECT_EXACT(cpu, 15);
	EXPECT_EXACT(cgroup, 15);
	partner_end(&worker);
}

TEST_F(mediated, paused_muted_and_moved_events)
{
	struct perf_event_attr in_irqs = source.attr, in_task = source.attr;
	int paused[2], irqs, task, moved;

	in_irqs.exclude_task = 1;
	in_task.exclude_hardirq = 1;
	paused[0] = open_event(source.attr, SCOPE_TASK);
	paused[1] = open_event(unshared(source.attr), SCOPE_CPU);
	irqs = open_event(in_irqs, SCOPE_CPU);
	task = open_event(in_task, SCOPE_TASK);
	moved = open_movable(source.attr, -1, -1);
	ASSERT_EQ(0, attach(moved, 0));

	work(1);
	for (int i = 0; i < 2; i++)
		event_ioctl(paused[i], PERF_EVENT_IOC_PAUSE);
	run_guest(_metadata);
	work(1);
	for (int i = 0; i < 2; i++)
		event_ioctl(paused[i], PERF_EVENT_IOC_RESUME);
	work(1);

	EXPECT_EXACT(paused[0], 2);
	EXPECT_EXACT(paused[1], 2);
	EXPECT_EXACT(irqs, 0);
	EXPECT_EXACT(task, 3);
	EXPECT_EXACT(moved, 3);
}

TEST_HARNESS_MAIN
