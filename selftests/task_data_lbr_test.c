// SPDX-License-Identifier: GPL-2.0
/*
 * Each thread keeps its own LBR call stack across context switches. Runs on a software model
 * of Intel's LBR registers, to which the test supplies the branches.
 */
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "fixture.h"

#define DEPTH	6

/* The driver checks that each branch comes from a call instruction. */
static unsigned char call_sites[2][DEPTH][16];

static struct perf_event_attr call_stacks(void)
{
	struct perf_event_attr attr = sampler(1);

	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK;
	return attr;
}

static const char *lbr_prepare(const char *name)
{
	const char *missing = source_prepare("cpu");

	if (!missing && close(try_open(disabled(call_stacks()), 0, -1, -1, 0)))
		missing = "the PMU records no call stacks";
	if (!missing && access(MODEL("branch"), W_OK))
		missing = "needs a model of Intel's LBRs";
	if (!missing && pmu_type("test_task1") < 0)
		missing = "needs the PMU test_task1 of CONFIG_PERF_EVENTS_TEST_PMU";

	memset(call_sites, 0xe8, sizeof(call_sites));
	return missing;
}

struct stack_sample {
	struct perf_event_header header;
	__u32 pid, tid;
	__u64 nr;
	struct perf_branch_entry entries[];
};

static struct caller {
	pthread_t thread;
	sem_t turn;
	pid_t tid;
	struct perf_event_mmap_page *page;
	__u64 switch_ins;
} callers[2];

/* Make the model record a call from @site, or a return if @site is NULL. */
static void branch_from(void *site)
{
	must(!write_text(MODEL("branch"), "%lx %lx", (long)site, (long)site));
}

/* On each turn, make two calls and return from one. At the end, take a sample. */
static void *keep_calling(void *data)
{
	struct caller *caller = data;
	int self = caller - callers;
	int witness = -1;

	caller->tid = syscall(SYS_gettid);
	if (!caller->page) {
		caller->page = map_event(open_event(call_stacks(), SCOPE_TASK));
		witness = open_event(event_attr(pmu_type("test_task1"), 0), SCOPE_TASK);
	}

	for (int depth = 0; depth <= DEPTH; depth++) {
		must(!sem_wait(&caller->turn));
		if (depth < DEPTH) {
			branch_from(call_sites[self][depth]);
			branch_from(call_sites[self][0]);
			branch_from(NULL);
		} else {
			work(1);
		}
		must(!sem_post(&callers[!self].turn));
	}

	/* Opening this earlier would end the cloning of an inherited context. */
	if (witness < 0)
		witness = open_event(event_attr(pmu_type("test_task1"), 0), SCOPE_TASK);
	caller->switch_ins = count_of(witness);
	return NULL;
}

static bool has_own_stack(int self)
{
	struct perf_event_header *record = NULL;

	while ((record = next_record(callers[self].page, record, PERF_RECORD_SAMPLE))) {
		struct stack_sample *sample = (void *)record;
		int same = 0;

		if (sample->tid != callers[self].tid)
			continue;

		for (int i = 0; i < sample->nr && i < DEPTH; i++)
			same += sample->entries[i].from == (long)call_sites[self][DEPTH - 1 - i];
		if (sample->nr == DEPTH && same == DEPTH)
			return true;
		ksft_print_msg("%d of %d entries are right\n", same, (int)sample->nr);
	}
	return false;
}

/* Run two threads on one CPU. Both use the event @fd, or if @fd is -1 each opens its own. */
static void two_threads_call(struct __test_metadata *_metadata, int fd)
{
	struct perf_event_mmap_page *page = fd < 0 ? NULL : map_event(fd);

	stop_throttling();

	for (int i = 0; i < 2; i++) {
		callers[i].page = page;
		sem_init(&callers[i].turn, 0, !i);
	}
	for (int i = 0; i < 2; i++)
		must(!pthread_create(&callers[i].thread, NULL, keep_calling, &callers[i]));

	for (int i = 0; i < 2; i++) {
		pthread_join(callers[i].thread, NULL);
		EXPECT_TRUE(has_own_stack(i));
		EXPECT_GE(callers[i].switch_ins, DEPTH);
	}
}

PREPARED_FIXTURE(lbr, lbr_prepare)
OVER_SOURCE(lbr, cpu);

TEST_F(lbr, with_an_event_on_each_thread)
{
	two_threads_call(_metadata, -1);
}

TEST_F(lbr, with_inherited_events)
{
	open_event(inherited(event_attr(pmu_type("test_task1"), 0)), SCOPE_TASK);
	two_threads_call(_metadata, open_on(inherited(call_stacks()), 0, home_cpu));
}

TEST_F(lbr, with_system_wide_events)
{
	open_event(event_attr(pmu_type("test_task1"), 0), SCOPE_CPU);
	two_threads_call(_metadata, open_event(call_stacks(), SCOPE_CPU));
}

TEST_HARNESS_MAIN
