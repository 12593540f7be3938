// SPDX-License-Identifier: GPL-2.0
/* Shared counters exist only on the CPUs where their events can run, and on all of those. */
#include <sys/resource.h>

#include "fixture.h"

#define NR_CLASSES	1000
/* More than one proxy and the records of its class, and less than three proxies */
#define MAX_BYTES	4096

SHARE_FIXTURE(cpus)
OVER_SOURCE(cpus, test_core);

/* Returns the bytes in slabs and in per-CPU memory. */
static long long kernel_memory(void)
{
	FILE *file = fopen("/proc/meminfo", "r");
	long long kb, sum = 0;
	char name[64];

	must(file);
	while (fscanf(file, "%63s %lld%*[^\n]", name, &kb) == 2) {
		if (!strcmp(name, "SUnreclaim:") || !strcmp(name, "Percpu:"))
			sum += kb * 1024;
	}
	fclose(file);
	return sum;
}

static long long cost_of_pairs(bool share)
{
	long long before = kernel_memory();

	for (int i = 0; i < 2 * NR_CLASSES; i++) {
		struct perf_event_attr attr = disabled(other_event(i / 2));
		int fd = open_event(share ? attr : unshared(attr), SCOPE_CPU);

		if (i % 2)
			must(!strcmp(sharing(fd), share ? "yes" : "no_share"));
	}

	return (kernel_memory() - before) / NR_CLASSES;
}

TEST_F(cpus, the_events_of_one_cpu_pay_for_that_cpu)
{
	struct rlimit files = { 16384, 16384 };
	long long plain, shared;

	if (sysconf(_SC_NPROCESSORS_CONF) < 4)
		SKIP(return, "needs four possible CPUs");
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &files));

	plain = cost_of_pairs(false);
	shared = cost_of_pairs(true);
	ksft_print_msg("two events take %lld bytes, and %lld if they share\n", plain, shared);
	EXPECT_GT(MAX_BYTES + 16 * sysconf(_SC_NPROCESSORS_CONF), shared - plain);
}

static void expect_sharing_on(struct __test_metadata *_metadata, int cpu, int *fds)
{
	home_cpu = cpu;
	move_to_cpu(cpu);
	leave_counters(1);

	for (int i = 0; i < 2; i++)
		event_ioctl(fds[i], PERF_EVENT_IOC_ENABLE);
	work(1);
	usleep(1000);
	work(1);
	EXPECT_EXACT(fds[0], 2);
	EXPECT_EXACT(fds[1], 2);
}

TEST_F(cpus, task_events_share_where_the_first_events_cannot_run)
{
	int fds[2];

	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	open_event(source.attr, SCOPE_CPU);
	open_event(source.attr, SCOPE_CPU);
	for (int i = 0; i < 2; i++)
		fds[i] = open_event(pinned(disabled(source.attr)), SCOPE_TASK);
	expect_sharing_on(_metadata, other_cpu, fds);
}

TEST_F(cpus, task_events_share_on_a_cpu_that_comes_online_later)
{
	int fds[2], cpu = sysconf(_SC_NPROCESSORS_CONF) - 1;
	char path[64];

	sprintf(path, "/sys/devices/system/cpu/cpu%d/online", cpu);
	if (read_number(path))
		SKIP(return, "needs the last CPU offline, as after booting with maxcpus=");

	for (int i = 0; i < 2; i++)
		fds[i] = open_event(pinned(disabled(source.attr)), SCOPE_TASK);
	ASSERT_EQ(0, set_for_test(path, 1));
	expect_sharing_on(_metadata, cpu, fds);
}

TEST_HARNESS_MAIN
