// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "feature.h"
#include "probe.h"

/* Closing a tracepoint event is slow, so probe once and keep the result in shared memory. */
static enum { UNKNOWN, SHARED, NOT_SHARED } *tracepoints;

static void __attribute__((constructor)) map_answer(void)
{
	tracepoints = mmap(NULL, sizeof(*tracepoints), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	must(tracepoints != MAP_FAILED);
}

static bool tracepoints_are_shared(void)
{
	struct perf_event_attr attr;

	if (*tracepoints == UNKNOWN && tracepoint_attr(&attr, "sched", "sched_process_fork")) {
		int fd = open_event(disabled(attr), SCOPE_CPU);

		*tracepoints = strcmp(sharing(fd), "pmu") ? SHARED : NOT_SHARED;
		close(fd);
	}
	return *tracepoints != NOT_SHARED;
}

static bool is_trace_event(struct perf_event_attr attr)
{
	return attr.type == PERF_TYPE_TRACEPOINT || attr.type == pmu_type("kprobe") ||
	       attr.type == pmu_type("uprobe");
}

static bool driver_shares(struct perf_event_attr attr)
{
	int fd = open_event(disabled(attr), SCOPE_TASK);
	bool shares = strcmp(sharing(fd), "pmu");

	close(fd);
	return shares;
}

const char *sharing_missing(struct perf_event_attr attr)
{
	if (access(SYSCTL("perf_event_share"), F_OK))
		return feature_missing(false, "needs CONFIG_PERF_EVENTS_SHARE");
	if (attr.type == PERF_TYPE_HARDWARE && !driver_shares(attr))
		return feature_missing(false, "the core PMU's driver does not share counters");
	if (is_trace_event(attr) && !tracepoints_are_shared())
		return feature_missing(false, "the kernel does not share tracepoints and probes");
	return NULL;
}

const char *share_prepare(const char *name)
{
	return source_prepare(name) ?: sharing_missing(source.attr);
}

static struct perf_event_attr dummy_event(void)
{
	return disabled(event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY));
}

static bool opens(struct perf_event_attr attr, unsigned long flags)
{
	int fd = try_open(attr, -1, home_cpu, -1, flags);

	close(fd);
	return fd >= 0;
}

/* Each driver of a core PMU has to opt in to a feature. */
static const char *driver_missing(struct perf_event_attr attr, unsigned long flags)
{
	int fd;

	if (!source.limited || source.attr.type != PERF_TYPE_HARDWARE)
		return NULL;

	attr.type = source.attr.type;
	attr.config = source.attr.config;
	fd = try_open(attr, 0, -1, -1, flags);
	close(fd);
	return feature_missing(fd != -EOPNOTSUPP, "the core PMU's driver lacks this feature");
}

const char *pause_missing(void)
{
	struct perf_event_attr attr = dummy_event();

	attr.start_paused = 1;
	return feature_missing(opens(attr, 0), "the kernel cannot pause events") ?:
	       driver_missing(attr, 0);
}

const char *exclusion_missing(void)
{
	struct perf_event_attr attr = dummy_event();

	attr.exclude_hardirq = 1;
	return feature_missing(opens(attr, 0), "needs CONFIG_PERF_EVENTS_EXCLUDE_CONTEXT") ?:
	       driver_missing(attr, 0);
}

const char *moves_missing(void)
{
	return feature_missing(opens(dummy_event(), PERF_FLAG_DETACHED),
			       "needs CONFIG_PERF_EVENTS_MOVE") ?:
	       driver_missing(dummy_event(), PERF_FLAG_MOVABLE);
}

const char *all_features_prepare(const char *name)
{
	return share_prepare(name) ?: pause_missing() ?: exclusion_missing() ?: moves_missing();
}

bool mapped_events_share(void)
{
	struct perf_event_mmap_page *page;
	int fds[2];
	bool shares;

	if (!source.modelled && source.attr.type != PERF_TYPE_HARDWARE)
		return false;

	for (int i = 0; i < 2; i++)
		fds[i] = open_event(disabled(source.attr), SCOPE_TASK);
	page = map_event(fds[0]);
	shares = !strcmp(sharing(fds[0]), "yes");

	munmap(page, page->data_offset + page->data_size);
	close_all(fds, 2);
	return shares;
}
