// SPDX-License-Identifier: GPL-2.0
/*
 * A resumed counter can overflow at once. The NMI writes the event's mapped page, and must not
 * interrupt another write of that page.
 */
#include "x86_model.h"

/* Each step is a debug trap, and each attempt repeats the steps of the one before. */
#define MAX_STEPS	1500

/* Resume, with an overflow after @steps instructions. Returns false if IRQs are on by then. */
static bool resume_with_nmi(int fd, int steps)
{
	char outcome[16];
	FILE *file;

	event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
	must(!write_text(MODEL("nmi_after"), "%x %d", BRANCHES, steps));
	event_ioctl(fd, PERF_EVENT_IOC_RESUME);

	file = fopen(MODEL("nmi_after"), "r");
	must(file && fscanf(file, "%15s", outcome) == 1 && strcmp(outcome, "armed"));
	fclose(file);
	return !strcmp(outcome, "fired");
}

SOURCE_FIXTURE(resume)
OVER_SOURCE(resume, cpu);

TEST_F(resume, the_page_is_right_after_an_nmi_at_any_instruction)
{
	struct perf_event_mmap_page *page;
	int fd, steps;

	SKIP_IF(pause_missing());
	if (access(MODEL("nmi_after"), W_OK))
		SKIP(return, "needs the x86 register model");

	stop_throttling();
	write_at_end(MODEL("still"), "0");
	must(!write_text(MODEL("still"), "1"));
	fd = open_event(sampling(raw_user_event(BRANCHES), PERIOD), SCOPE_TASK);
	page = map_event(fd);

	if (resume_with_nmi(fd, MAX_STEPS))
		SKIP(return, "too many instructions to try each, as with KASAN or lockdep");

	for (steps = 0; resume_with_nmi(fd, steps); steps++) {
		__u64 mapped = count_from_page(page);

		ASSERT_EQ(count_of(fd), mapped)
			TH_LOG("after an NMI at instruction %d", steps);
	}

	TH_LOG("tried %d instructions", steps);
	EXPECT_LT(0, steps);
	EXPECT_LE(steps, count_records(page, PERF_RECORD_SAMPLE));
}

TEST_HARNESS_MAIN
