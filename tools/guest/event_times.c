// SPDX-License-Identifier: GPL-2.0
/*
 * event_times PID
 *
 * Print "FD ENABLED RUNNING" for each perf event of a process. Not every tool shows these
 * times. They are the second and third word of a read, also of a group.
 *
 * For an event that did not ask for them, print the clock and the count in their place. That
 * comes to the same for cycles, of which QEMU has one in each nanosecond.
 */
#include <dirent.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct dirent *entry;
	char path[64];
	int pidfd;
	DIR *fds;

	if (argc != 2)
		errx(1, "usage: event_times PID");

	snprintf(path, sizeof(path), "/proc/%d/fd", atoi(argv[1]));
	fds = opendir(path);
	pidfd = syscall(SYS_pidfd_open, atoi(argv[1]), 0);
	if (!fds || pidfd < 0)
		err(1, "process %s", argv[1]);

	while ((entry = readdir(fds))) {
		unsigned long long words[64];
		char target[64] = "";
		struct timespec now;
		ssize_t len;
		int fd;

		if (readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1) < 0 ||
		    strcmp(target, "anon_inode:[perf_event]"))
			continue;

		fd = syscall(SYS_pidfd_getfd, pidfd, atoi(entry->d_name), 0);
		if (fd < 0)
			err(1, "pidfd_getfd");
		len = read(fd, words, sizeof(words));
		clock_gettime(CLOCK_MONOTONIC, &now);
		if (len >= (ssize_t)(3 * sizeof(words[0])))
			printf("%s %llu %llu\n", entry->d_name, words[1], words[2]);
		else if (len > 0)
			printf("%s %lld %llu\n", entry->d_name,
			       now.tv_sec * 1000000000LL + now.tv_nsec, words[0]);
		close(fd);
	}
	return 0;
}
