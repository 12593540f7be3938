// SPDX-License-Identifier: GPL-2.0
/*
 * agent EVENT,... [CGROUP]...
 *
 * A monitoring agent: it has a group of these events on each CPU, and another for each
 * cgroup there. Unlike perf, it sets no exclude bit that it was not asked for.
 *
 * It takes "enable" and "disable" and answers "ack", as perf's --control does. After
 * "disable" it reports to standard error, in the columns of perf stat -x, -G.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_EVENTS	6
#define MAX_GROUPS	64

static const char *events[MAX_EVENTS];
static int nr_events;

static struct group {
	const char *cgroup;
	int leader;
} groups[MAX_GROUPS];
static int nr_groups;

static int open_event(const char *name, int cgroup_fd, int cpu, int leader)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.disabled = leader < 0,
		.exclude_kernel = !!strstr(name, ":u"),
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
	};
	int fd;

	if (!strcmp(name, "cycles") || !strcmp(name, "cycles:u"))
		attr.config = PERF_COUNT_HW_CPU_CYCLES;
	else if (!strcmp(name, "instructions") || !strcmp(name, "instructions:u"))
		attr.config = PERF_COUNT_HW_INSTRUCTIONS;
	else
		errx(1, "no event is called '%s'", name);

	fd = syscall(SYS_perf_event_open, &attr, cgroup_fd, cpu, leader,
		     cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP);
	if (fd < 0)
		err(1, "opening %s", name);
	return fd;
}

/* The cgroup "" is the whole CPU. */
static void open_groups(const char *cgroup)
{
	char path[256];
	int fd = -1;

	if (*cgroup) {
		snprintf(path, sizeof(path), "/sys/fs/cgroup/%s", cgroup);
		fd = open(path, O_RDONLY);
		if (fd < 0)
			err(1, "%s", path);
	}

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		int leader = open_event(events[0], fd, cpu, -1);

		for (int i = 1; i < nr_events; i++)
			open_event(events[i], fd, cpu, leader);
		if (nr_groups == MAX_GROUPS)
			errx(1, "too many groups");
		groups[nr_groups++] = (struct group){ cgroup, leader };
	}
}

static void report(const struct group *group)
{
	struct {
		unsigned long long nr, enabled, running, counts[MAX_EVENTS];
	} data;
	double share;

	if (read(group->leader, &data, sizeof(data)) <= 0)
		err(1, "read");

	share = data.running ? (double)data.running / data.enabled : 0;
	for (int i = 0; i < nr_events; i++)
		fprintf(stderr, "%.0f,,%s,%s,%llu,%.2f,,\n", share ? data.counts[i] / share : 0,
			events[i], group->cgroup, data.running, 100 * share);
}

int main(int argc, char **argv)
{
	char line[64];

	if (argc < 2)
		errx(1, "usage: agent EVENT,... [CGROUP]...");

	while (argv[1]) {
		if (nr_events == MAX_EVENTS)
			errx(1, "too many events");
		events[nr_events++] = strsep(&argv[1], ",");
	}
	open_groups("");
	for (int i = 2; i < argc; i++)
		open_groups(argv[i]);

	while (fgets(line, sizeof(line), stdin)) {
		bool enable = !strcmp(line, "enable\n");

		if (!enable && strcmp(line, "disable\n"))
			errx(1, "the commands are 'enable' and 'disable'");
		for (int i = 0; i < nr_groups; i++)
			if (ioctl(groups[i].leader,
				  enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
				err(1, "ioctl");
		for (int i = 0; !enable && i < nr_groups; i++)
			report(&groups[i]);
		dprintf(STDOUT_FILENO, "ack\n");
	}
	return 0;
}
