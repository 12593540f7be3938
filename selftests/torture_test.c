// SPDX-License-Identifier: GPL-2.0
/*
 * A few events that no thread touches, the witnesses, must stay exact while many threads make
 * random calls on other events; see chaos.c. Meanwhile a process runs random_test's sequences
 * on a tracepoint, and must still match the model.
 *
 * The environment can set PERF_EXT_SEED, and PERF_EXT_OPS for each source.
 */
#include "bpf.h"
#include "chaos.h"
#include "fixture.h"
#include "prng.h"
#include "sequence.h"
#include "worker.h"

#define DEFAULT_OPS	600
/* One in this many operations belongs to a sequence. */
#define SEQUENCE_RATIO	5
#define UNCORE_INJECT	DEBUGFS("perf_test_uncore/inject")

/* The witnesses are pinned and opened first, so that nothing can take their counters. */
enum witness { UNSHARED, ON_TASK, ON_CGROUP, NR_WITNESSES };

static const char *prepare(const char *name)
{
	return all_features_prepare(name) ?: cgroups_prepare() ? NULL : "no cgroup file system";
}

PREPARED_FIXTURE(torture, prepare);
OVER_SOURCE(torture, tracepoint);
OVER_SOURCE(torture, test_core);
OVER_SOURCE(torture, cpu);

static pid_t start_sequences(long nr_ops)
{
	unsigned long long seed = random_bits();
	pid_t pid = fork();

	must(pid >= 0);
	if (pid)
		return pid;

	prng_state = seed;
	_exit(!source_prepare("tracepoint") && !run_sequences("torture_test", nr_ops, false));
}

/* Have BPF read @fd at each overflow of the cycles on @cpu. Returns its map, or -1. */
static int read_in_nmis(int fd, int cpu)
{
	struct perf_event_attr cycles = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	/* The register model's cycles are fast, and its NMIs slow. */
	int period = access(MODEL("inject"), F_OK) ? 2000003 : 100000007;
	int map, prog, trigger;

	if (fd < 0 || cpu < 0)
		return -1;

	trigger = try_open(pinned(sampling(cycles, period)), -1, cpu, -1, 0);
	prog = load_watcher(fd, &map);
	if (trigger < 0 || prog < 0)
		return -1;

	must(!ioctl(trigger, PERF_EVENT_IOC_SET_BPF, prog));
	return map;
}

/* Check the witnesses, after a total of @units of work. */
static bool witnesses_agree(int *fds, __u64 units)
{
	__u64 want = source.slack ? count_of(fds[UNSHARED]) : units * source.unit;

	for (int i = 0; i < NR_WITNESSES; i++) {
		struct reading got = read_event(fds[i]);

		if (!got.value || got.value < units * source.unit || got.running != got.enabled ||
		    (source_is_exact() && got.value != want)) {
			ksft_print_msg("witness %d has %llu for %llu, and ran %llu of %llu ns\n",
				       i, got.value, want, got.running, got.enabled);
			return false;
		}
	}
	return true;
}

TEST_F_TIMEOUT(torture, witnesses_stay_exact, LONG_RUN)
{
	long nr_ops = prng_prepare(DEFAULT_OPS);
	int fds[NR_WITNESSES], maps[2], uncore = -1;
	unsigned long long seed = prng_state;
	__u64 units = 0, nmi_reads = 0;
	pid_t worker, sequences;

	/* Each source gets different steps. */
	prng_state += source.attr.type;
	move_to_cgroup(CGROUP_APART);
	set_for_test(SYSCTL("perf_cpu_time_max_percent"), 100);
	open_idle_events();
	sequences = start_sequences(nr_ops / SEQUENCE_RATIO);

	if (source.limited && source.unit)
		set_unit(1000);
	worker = worker_start();
	must(!send_to_cgroup(worker, CGROUP_INNER));
	fds[UNSHARED] = open_on(pinned(unshared(source.attr)), worker, -1);
	fds[ON_TASK] = open_on(pinned(source.attr), worker, -1);
	fds[ON_CGROUP] = open_event(pinned(source.attr), SCOPE_NESTED_CGROUP);
	maps[0] = read_in_nmis(open_event(pinned(source.attr), SCOPE_CPU), home_cpu);

	/* With the other sources, test_uncore is among the PMUs that get removed. */
	if (!strcmp(source.name, "test_core"))
		uncore = open_on(pinned(event_attr(pmu_type("test_uncore"), 1)), -1, 0);
	maps[1] = read_in_nmis(uncore, other_cpu);

	chaos_start(nr_ops - nr_ops / SEQUENCE_RATIO, worker, uncore < 0);
	do {
		worker_turn(worker, ORDER_WORK);
		worker_wait_off_cpu(worker);
		EXPECT_TRUE(witnesses_agree(fds, ++units));
		if (uncore >= 0) {
			must(!write_text(UNCORE_INJECT, "1"));
			EXPECT_EQ(units, count_of(uncore));
		}
		usleep(1000);
	} while (chaos_goes_on() && __test_passed(_metadata));

	for (int i = 0; i < ARRAY_SIZE(maps); i++) {
		struct watch watch = maps[i] < 0 ? (struct watch) {} : read_watch(maps[i]);

		EXPECT_EQ(0, watch.steps_back);
		nmi_reads += watch.reads;
	}

	EXPECT_TRUE(chaos_end(__test_passed(_metadata)));
	EXPECT_EQ(0, exit_status(sequences));
	worker_end(worker);
	TH_LOG("PERF_EXT_SEED=%#llx: %llu rounds of the witnesses, %llu reads by BPF", seed, units,
	       nmi_reads);
}

int main(int argc, char **argv)
{
	worker_after_exec();
	return test_harness_run(argc, argv);
}
