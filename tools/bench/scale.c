// SPDX-License-Identifier: GPL-2.0
/* The workloads that show how time and memory grow with events and cgroups */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload.h"

#define AGENTS 3

static int fds[MAX_EVENTS];

static double kernel_bytes(void)
{
	FILE *file;
	char line[128];
	long kb, sum = 0;

	/* Let RCU free what it has. */
	sleep(6);
	file = fopen("/proc/meminfo", "r");
	must(file);
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "Slab: %ld", &kb) == 1 || sscanf(line, "Percpu: %ld", &kb) == 1)
			sum += kb;
	}
	fclose(file);
	return sum * 1024.0;
}

static int open_cgroup(const char *root, int nr)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/perf_ext.bench.scale%d", root, nr);
	mkdir(path, 0755);
	return open(path, O_RDONLY);
}

/* Open the @i-th event of that kind. @cgroups has the fds of the cgroups. */
static int open_one(const char *kind, int i, const int *cgroups)
{
	struct perf_event_attr attr = disabled(attr_named("instructions"));

	if (!strcmp(kind, "detached"))
		return try_open(attr, -1, -1, -1, PERF_FLAG_DETACHED);

	if (!strcmp(kind, "cgroups")) {
		attr.disabled = 0;
		return try_open(attr, cgroups[i / AGENTS], 0, -1, PERF_FLAG_PID_CGROUP);
	}

	/* Two of each, so that every one has proxies */
	if (!strcmp(kind, "pairs")) {
		attr.type = PERF_TYPE_RAW;
		attr.config = 0x100 + i / 2;
		return try_open(attr, i % 2 ? 0 : -1, 0, -1, 0);
	}

	return try_open(attr, 0, -1, -1, 0);
}

/* For each event: the time to open and close it, and the memory that it takes */
void scale(const char *kind, int nr, const char *cgroup_root)
{
	struct rlimit files = { 2 * MAX_EVENTS, 2 * MAX_EVENTS };
	static int cgroups[MAX_EVENTS / AGENTS];
	double bytes, cost;

	must(!setrlimit(RLIMIT_NOFILE, &files));
	hold_an_event();
	if (!strcmp(kind, "cgroups")) {
		must(cgroup_root && nr <= MAX_EVENTS / AGENTS);
		for (int i = 0; i < nr; i++)
			cgroups[i] = open_cgroup(cgroup_root, i);
		nr *= AGENTS;
	}

	bytes = -kernel_bytes();
	cost = -now(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < nr; i++) {
		fds[i] = open_one(kind, i, cgroups);
		must(fds[i] >= 0);
	}
	cost += now(CLOCK_THREAD_CPUTIME_ID);
	bytes += kernel_bytes();

	cost -= now(CLOCK_THREAD_CPUTIME_ID);
	close_all(fds, nr);
	cost += now(CLOCK_THREAD_CPUTIME_ID);
	printf("cost %.0f\nbytes %.0f\n", cost / nr, bytes / nr);
}
