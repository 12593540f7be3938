// SPDX-License-Identifier: GPL-2.0
/* The series' ioctls from a 32-bit program, built on the kernel's nolibc */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>

#define PAGE	4096
#define FAULTS	16

static int fd;

static void check(int ok, const char *what)
{
	printf("%s: %s\n", ok ? "ok" : "FAILED", what);
	if (!ok)
		exit(1);
}

/* What the event counts of FAULTS page faults */
static unsigned int counted(void)
{
	char *pages = mmap(NULL, FAULTS * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	__u64 before = 0, after = 0;

	read(fd, &before, sizeof(before));
	for (int i = 0; i < FAULTS; i++)
		__atomic_store_n(&pages[i * PAGE], 1, __ATOMIC_RELAXED);
	read(fd, &after, sizeof(after));
	return after - before;
}

int main(void)
{
	struct perf_event_attach self = { .size = sizeof(self) };
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.start_paused = 1,
		.exclude_hardirq = 1,
	};

	check(sizeof(long) == 4, "32 bits");
	fd = syscall(__NR_perf_event_open, &attr, -1, -1, -1, PERF_FLAG_DETACHED);
	check(fd >= 0, "open");
	check(!ioctl(fd, PERF_EVENT_IOC_ATTACH, &self) && !counted(), "attach, paused");
	check(!ioctl(fd, PERF_EVENT_IOC_RESUME, 0) && counted() == FAULTS, "resume");
	check(!ioctl(fd, PERF_EVENT_IOC_DETACH, 0) && !counted(), "detach");
	self.target = gettid();
	check(!ioctl(fd, PERF_EVENT_IOC_ATTACH, &self) && counted() == FAULTS, "attach by TID");
	check(!ioctl(fd, PERF_EVENT_IOC_PAUSE, PERF_IOC_FLAG_GROUP) && !counted(), "pause");
	return 0;
}
