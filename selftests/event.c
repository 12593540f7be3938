// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "event.h"

#define BUFFER_PAGES 16

/* On a hybrid machine, a generic type does not say which core PMU is meant. */
static void name_core_pmu(struct perf_event_attr *attr)
{
	if (!core_pmu.hybrid || core_pmu.type == PERF_TYPE_RAW)
		return;

	if (attr->type == PERF_TYPE_RAW)
		attr->type = core_pmu.type;
	else if (attr->type == PERF_TYPE_HARDWARE && !(attr->config >> PERF_PMU_TYPE_SHIFT))
		attr->config |= (__u64)core_pmu.type << PERF_PMU_TYPE_SHIFT;
}

int try_open(struct perf_event_attr attr, pid_t pid, int cpu, int group, unsigned long flags)
{
	int fd;

	name_core_pmu(&attr);
	fd = syscall(SYS_perf_event_open, &attr, pid, cpu, group, flags);
	return fd < 0 ? -errno : fd;
}

int open_on(struct perf_event_attr attr, pid_t pid, int cpu)
{
	int fd = try_open(attr, pid, cpu, -1, 0);

	must(fd >= 0);
	return fd;
}

int open_in(struct perf_event_attr attr, enum scope scope, int group)
{
	int fd;

	if (scope == SCOPE_TASK)
		fd = try_open(attr, 0, -1, group, 0);
	else if (scope == SCOPE_CPU)
		fd = try_open(attr, -1, home_cpu, group, 0);
	else
		fd = try_open(attr, cgroup_fd(scope == SCOPE_CGROUP ? CGROUP_OUTER : CGROUP_INNER),
			      home_cpu, group, PERF_FLAG_PID_CGROUP);
	must(fd >= 0);
	return fd;
}

int open_event(struct perf_event_attr attr, enum scope scope)
{
	return open_in(attr, scope, -1);
}

void close_all(int *fds, int nr)
{
	while (nr--)
		close(fds[nr]);
}

struct reading read_event(int fd)
{
	struct reading reading = {};

	must(read(fd, &reading, sizeof(reading)) >= 0);
	return reading;
}

__u64 count_of(int fd)
{
	return read_event(fd).value;
}

bool is_full(int fd)
{
	struct reading reading = read_event(fd);

	return reading.enabled && reading.running == reading.enabled;
}

void event_ioctl(int fd, unsigned long request)
{
	must(!ioctl(fd, request, 0));
}

const char *info_of(int fd)
{
	static char text[1024];
	char path[64];
	int info, len;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	info = open(path, O_RDONLY);
	len = read(info, text, sizeof(text) - 1);
	must(len > 0);
	close(info);

	text[len] = '\0';
	return text;
}

const char *sharing(int fd)
{
	const char *line, *text = info_of(fd);
	static char reason[32];

	if (strstr(text, "\nshare:\tyes\n"))
		return "yes";

	line = strstr(text, "\nshare:\tno\n");
	if (!line || sscanf(line, " share: no share_reason: %31s", reason) != 1)
		return "(not in fdinfo)";
	return reason;
}

struct perf_event_attr event_attr(__u32 type, __u64 config)
{
	return (struct perf_event_attr) {
		.type = type,
		.size = sizeof(struct perf_event_attr),
		.config = config,
		.read_format = FORMAT_TIMES,
	};
}

int pmu_type(const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), PMUS "%s/type", name);
	return read_number(path);
}

struct perf_event_mmap_page *map_event(int fd)
{
	void *page = mmap(NULL, (1 + BUFFER_PAGES) * getpagesize(), PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);

	must(page != MAP_FAILED);
	return page;
}

struct perf_event_header *next_record(struct perf_event_mmap_page *page,
				      struct perf_event_header *record, __u32 type)
{
	void *data = (void *)page + page->data_offset;
	void *end = data + __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

	for (record = record ? (void *)record + record->size : data; (void *)record < end;
	     record = (void *)record + record->size) {
		if (record->type == type)
			return record;
	}
	return NULL;
}

int count_records(struct perf_event_mmap_page *page, __u32 type)
{
	struct perf_event_header *record = NULL;
	int nr = 0;

	while ((record = next_record(page, record, type)))
		nr++;
	return nr;
}

#if defined(__x86_64__)
__u64 read_register(unsigned int index)
{
	unsigned int low, high;

	asm volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index));
	return (__u64)high << 32 | low;
}

bool allow_user_read(struct perf_event_attr *attr)
{
	return true;
}
#elif defined(__aarch64__)
__u64 read_register(unsigned int index)
{
	__u64 value;

	asm volatile("msr pmselr_el0, %1; isb; mrs %0, pmxevcntr_el0"
		     : "=r"(value) : "r"((__u64)index));
	return value;
}

bool allow_user_read(struct perf_event_attr *attr)
{
	attr->config1 = 2;
	return !set_for_test(SYSCTL("perf_user_access"), 1);
}
#else
__u64 read_register(unsigned int index)
{
	return 0;
}

bool allow_user_read(struct perf_event_attr *attr)
{
	return false;
}
#endif

__u64 count_from_page(struct perf_event_mmap_page *page)
{
	__u32 lock, index;
	__u64 count;

	do {
		lock = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		index = page->index;
		count = page->offset;
		if (index) {
			int shift = 64 - page->pmc_width;

			count += (__s64)(read_register(index - 1) << shift) >> shift;
		}
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
	} while (lock != __atomic_load_n(&page->lock, __ATOMIC_RELAXED));

	return count;
}
