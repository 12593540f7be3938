// SPDX-License-Identifier: GPL-2.0
/*
 * Make random calls on events, between bursts of known work, and compare every errno and
 * count with what a model predicts; see sequence.c and model.h.
 *
 * PERF_EXT_SEED sets the seed, and PERF_EXT_OPS the number of operations for each source.
 */
#include "fixture.h"
#include "prng.h"
#include "sequence.h"
#include "worker.h"

#define DEFAULT_OPS	800

/* The model expects that the other events stay at zero. On silicon they count something. */
static bool other_events_count(void)
{
	__u64 total = 0;

	for (int i = 0; i < NR_OTHER_EVENTS; i++) {
		int fd = open_event(other_event(i), SCOPE_TASK);

		spin_ms(1);
		total += count_of(fd);
		close(fd);
	}
	return total;
}

static const char *prepare(const char *name)
{
	const char *missing = all_features_prepare(name);

	if (missing)
		return missing;
	if (!source_is_exact())
		return "the PMU does not count instructions exactly";
	if (source.attr.type == PERF_TYPE_HARDWARE && other_events_count())
		return "needs hardware events that count nothing";
	return cgroups_prepare() ? NULL : "no cgroup file system";
}

PREPARED_FIXTURE(random, prepare);
OVER_SOURCE(random, tracepoint);
OVER_SOURCE(random, test_core);
OVER_SOURCE(random, cpu);
OVER_SOURCE(random, fixed);

TEST_F_TIMEOUT(random, matches_the_model, LONG_RUN)
{
	move_to_cgroup(CGROUP_APART);
	open_idle_events();
	EXPECT_TRUE(run_sequences("random_test", prng_prepare(DEFAULT_OPS), true));
}

int main(int argc, char **argv)
{
	worker_after_exec();
	return test_harness_run(argc, argv);
}
