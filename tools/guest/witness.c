// SPDX-License-Identifier: GPL-2.0
/*
 * The true count of CPU 0's instructions: print it for each line of input. The event is
 * pinned, so it never waits, and it has a period, so no kernel shares its counter.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.sample_period = 1ULL << 62,
		.pinned = 1,
	};
	int fd = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
	unsigned long long count;
	char line[64];

	if (fd < 0)
		err(1, "perf_event_open");

	while (fgets(line, sizeof(line), stdin)) {
		if (read(fd, &count, sizeof(count)) != sizeof(count))
			errx(1, "the event has lost its counter");
		dprintf(STDOUT_FILENO, "%llu\n", count);
	}
	return 0;
}
