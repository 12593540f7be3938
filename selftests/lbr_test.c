// SPDX-License-Identifier: GPL-2.0
/* The LBRs record from pmu::add() to pmu::del(), whether or not the event's counter runs. */
#include <sched.h>

#include "move.h"
#include "x86_model.h"

/* The driver checks that each branch comes from a call instruction. */
static unsigned char call_sites[3][16] = { [0 ... 2] = { [0 ... 15] = 0xe8 } };

/* AMD has no call stack mode, and clears the LBRs at each context switch. */
static bool is_amd;

static void call_from(int site)
{
	must(!write_text(is_amd ? MODEL("amd_branch") : MODEL("branch"), "%lx %lx",
			 (long)call_sites[site], (long)call_sites));
}

static struct perf_event_attr branch_sampler(void)
{
	struct perf_event_attr attr = sampling(raw_user_event(BRANCHES), PERIOD);

	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = is_amd ? PERF_SAMPLE_BRANCH_ANY : PERF_SAMPLE_BRANCH_CALL_STACK;
	attr.branch_sample_type |= PERF_SAMPLE_BRANCH_USER;
	return attr;
}

/* Take a sample. Returns its call sites as digits, the innermost first. */
static const char *sample_calls(struct perf_event_mmap_page *page)
{
	struct perf_event_header *record = NULL;
	struct tid_sample *last = NULL;
	struct perf_branch_entry *entries;
	static char digits[64];

	inject(BRANCHES, PERIOD);
	while ((record = next_record(page, record, PERF_RECORD_SAMPLE)))
		last = (void *)record;
	if (!last)
		return "no sample";

	entries = (void *)&last->rest[1];
	memset(digits, 0, sizeof(digits));
	for (int i = 0; i < last->rest[0]; i++)
		digits[i] = '0' + (entries[i].from - (long)call_sites) / sizeof(call_sites[0]);
	return digits;
}

static const char *lbr_prepare(const char *feature)
{
	struct sched_param realtime = { .sched_priority = 1 };

	is_amd = !strcmp(feature, "amd_lbr");
	/* Allow no context switch but those that the test asks for. */
	sched_setscheduler(0, SCHED_FIFO, &realtime);
	return prepare_model_with(feature);
}

PREPARED_FIXTURE(lbr, lbr_prepare)
OVER_SOURCE(lbr, lbr);
OVER_SOURCE(lbr, amd_lbr);

TEST_F(lbr, recording_goes_on_through_a_pause)
{
	struct perf_event_mmap_page *page;
	int fd;

	SKIP_IF(pause_missing());
	fd = open_event(branch_sampler(), SCOPE_TASK);
	page = map_event(fd);

	call_from(0);
	event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
	usleep(1000);
	call_from(1);
	EXPECT_STREQ("no sample", sample_calls(page));

	event_ioctl(fd, PERF_EVENT_IOC_RESUME);
	call_from(2);
	EXPECT_STREQ(is_amd ? "21" : "210", sample_calls(page));
}

TEST_F(lbr, no_context_can_be_excluded)
{
	struct perf_event_attr attr = branch_sampler();

	SKIP_IF(exclusion_missing());
	EXPECT_LE(0, try_open(attr, 0, -1, -1, 0));
	attr.exclude_hardirq = 1;
	EXPECT_EQ(-EOPNOTSUPP, try_open(attr, 0, -1, -1, 0));
}

TEST_F(lbr, a_move_brings_no_calls_along)
{
	struct perf_event_mmap_page *page;
	struct partner other;
	int fd;

	SKIP_IF(moves_missing());
	if (partner_fork(&other)) {
		while (partner_wait(&other)) {
			call_from(0);
			partner_wake(&other);
		}
		_exit(0);
	}
	fd = open_movable(branch_sampler(), other.pid, -1);
	page = map_event(fd);
	partner_turn(&other);

	ASSERT_EQ(0, attach(fd, 0));
	call_from(1);
	EXPECT_STREQ("1", sample_calls(page));
	partner_end(&other);
}

TEST_HARNESS_MAIN
