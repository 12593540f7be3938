// SPDX-License-Identifier: GPL-2.0
/*
 * A driver mutes a counter while the CPU is at a context level that the event excludes. Nothing
 * else that the driver does may unmute the counter, and muting must be cheap in a guest.
 */
#include "x86_model.h"

static const char *mute_prepare(const char *name)
{
	return source_prepare(name) ?: exclusion_missing();
}

PREPARED_FIXTURE(mute, mute_prepare)
OVER_SOURCE(mute, cpu);
OVER_SOURCE(mute, fixed);

/* An interrupt unmutes and mutes the counter again, which would hide a fault. So try often. */
#define EXPECT_MUTED_AFTER(fd, action) do {				\
	for (int __round = 0; __round < 10; __round++) {		\
		action;							\
		work(1);						\
	}								\
	EXPECT_EQ(0, count_of(fd));					\
} while (0)

static void pause_and_resume(int fd)
{
	event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
	event_ioctl(fd, PERF_EVENT_IOC_RESUME);
}

TEST_F(mute, reprogramming_does_not_unmute)
{
	struct perf_event_attr attr = sampling(source.attr, 1 << 30);
	int fd, other;

	/* User space runs only at task level, so the event must count nothing. */
	attr.exclude_task = 1;
	other = open_event(sampling(other_event(0), 1 << 30), SCOPE_CPU);
	fd = open_event(attr, SCOPE_TASK);

	EXPECT_MUTED_AFTER(fd, usleep(100));
	EXPECT_MUTED_AFTER(fd, set_period(fd, 1 << 30));
	EXPECT_MUTED_AFTER(fd, set_period(other, 1 << 30));
	EXPECT_MUTED_AFTER(fd, pause_and_resume(fd));
	EXPECT_MUTED_AFTER(fd, write_text(TEST_CPU("power_down"), "1"));
	EXPECT_TRUE(is_full(fd));
}

TEST_F(mute, unmuting_does_not_resume)
{
	struct perf_event_attr attr = unshared(source.attr);
	int fd;

	attr.exclude_hardirq = 1;
	fd = open_event(attr, SCOPE_CPU);
	event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
	spin_ms(20);
	work(1);
	event_ioctl(fd, PERF_EVENT_IOC_RESUME);
	work(2);
	event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
	EXPECT_EXACT(fd, 2);
}

/* The interrupts that home_cpu has taken, of the kinds that pass through irq_enter() */
static long long irqs_taken(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	char line[4096], name[16], *at;
	long long sum = 0, count = 0;
	int column = 0;

	must(file && fgets(line, sizeof(line), file));
	sprintf(name, "CPU%d", home_cpu);
	for (at = strtok(line, "\n "); strcmp(at, name); at = strtok(NULL, "\n "))
		column++;

	while (fgets(line, sizeof(line), file)) {
		if (strstr(line, "RES:") || strstr(line, "NMI:") || strstr(line, "PMI:"))
			continue;

		at = strchr(line, ':') + 1;
		for (int i = 0; i <= column; i++)
			count = strtoll(at, &at, 10);
		sum += count;
	}
	fclose(file);
	return sum;
}

TEST_F(mute, an_interrupt_costs_two_writes_and_no_new_host_event)
{
	struct perf_event_attr attr = source.attr;
	long long irqs, writes, accesses, recreates;

	if (access(MODEL("recreates"), R_OK))
		SKIP(return, "needs the x86 register model");

	attr.exclude_hardirq = 1;
	open_event(attr, SCOPE_CPU);
	spin_ms(20);

	/* Each window encloses the next, so that an interrupt in between fails no check. */
	recreates = read_number(MODEL("recreates"));
	irqs = irqs_taken();
	writes = read_number(MODEL("writes"));
	accesses = read_number(MODEL("accesses"));
	spin_ms(1000);
	accesses = read_number(MODEL("accesses")) - accesses;
	writes = read_number(MODEL("writes")) - writes;
	irqs = irqs_taken() - irqs;
	recreates = read_number(MODEL("recreates")) - recreates;

	TH_LOG("%lld interrupts: %lld accesses, %lld writes, %lld new host events",
	       irqs, accesses, writes, recreates);
	EXPECT_LT(irqs, writes);
	EXPECT_GE(2 * irqs, writes);
	EXPECT_GE(writes, accesses);
	EXPECT_EQ(0, recreates);
}

TEST_HARNESS_MAIN
