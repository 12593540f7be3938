/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Helpers for the tests of facilities of the x86 PMUs. These tests need overflows at exact
 * points, so they run only on the register model, which source.h describes.
 */
#ifndef PERF_EXT_X86_MODEL_H
#define PERF_EXT_X86_MODEL_H

#include <errno.h>

#include "fixture.h"

/* Two events that any general counter takes, with or without PEBS */
#define BRANCHES	0xc4
#define MISSES		0xc5
#define PERIOD		1000

/* A fixture whose variants are words of the model's features file */
#define MODEL_FIXTURE(fixture) PREPARED_FIXTURE(fixture, prepare_model_with)

static inline bool model_lists(const char *feature)
{
	FILE *file = fopen(MODEL("features"), "r");
	bool found = false;
	char word[32];

	while (file && !found && fscanf(file, "%31s", word) == 1)
		found = !strcmp(word, feature);
	if (file)
		fclose(file);
	return found;
}

/* Make all counters show only what is injected. Returns why the test cannot run, or NULL. */
static inline const char *prepare_model_with(const char *feature)
{
	const char *missing = source_prepare("cpu");
	static char reason[64];

	if (missing)
		return missing;

	if (!model_lists(feature)) {
		snprintf(reason, sizeof(reason), "needs the x86 register model with %s", feature);
		return reason;
	}

	stop_throttling();
	write_at_end(MODEL("still"), "0");
	must(!write_text(MODEL("still"), "1"));
	return NULL;
}

static inline struct perf_event_attr raw_user_event(__u64 config)
{
	struct perf_event_attr attr = source.attr;

	attr.config = config;
	return attr;
}

/* Make @count events of @code happen in the caller's user space. */
static inline void inject(__u64 code, __u64 count)
{
	must(!write_text(MODEL("inject"), "%llx %llu 0", code, count));
}

/* Start a process on the caller's CPU that injects @count events of @code on each turn. */
static inline void start_injector(struct partner *partner, __u64 code, __u64 count)
{
	if (partner_fork(partner)) {
		partner_wake(partner);
		while (partner_wait(partner)) {
			inject(code, count);
			partner_wake(partner);
		}
		_exit(0);
	}
	must(partner_wait(partner));
}

/* The start of a sample whose first field is PERF_SAMPLE_TID */
struct tid_sample {
	struct perf_event_header header;
	__u32 pid, tid;
	__u64 rest[];
};

static inline int samples_of(struct perf_event_mmap_page *page, pid_t tid)
{
	struct perf_event_header *record = NULL;
	int nr = 0;

	while ((record = next_record(page, record, PERF_RECORD_SAMPLE)))
		nr += ((struct tid_sample *)record)->tid == tid;
	return nr;
}

static inline void set_period(int fd, __u64 period)
{
	must(!ioctl(fd, PERF_EVENT_IOC_PERIOD, &period));
}

#endif /* PERF_EXT_X86_MODEL_H */
