// SPDX-License-Identifier: GPL-2.0
/*
 * event_times PID
 *
 * Print "FD ENABLED RUNNING" for each perf event of a process that asked for both times.
 * Not every tool shows them. They are the second and third word of a read, also of a group.
 */
#include <dirent.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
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
		int fd;

		if (readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1) < 0 ||
		    strcmp(target, "anon_inode:[perf_event]"))
			continue;

		fd = syscall(SYS_pidfd_getfd, pidfd, atoi(entry->d_name), 0);
		if (fd < 0)
			err(1, "pidfd_getfd");
		if (read(fd, words, sizeof(words)) >= (ssize_t)(3 * sizeof(words[0])))
			printf("%s %llu %llu\n", entry->d_name, words[1], words[2]);
		close(fd);
	}
	return 0;
}
