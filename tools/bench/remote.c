// SPDX-License-Identifier: GPL-2.0
/* The workloads that read an event of test_uncore's, which CPU 1 owns */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

#define OWNER 1

struct interrupts {
	long calls, all;
};

/* Each interrupt of an idle CPU wakes it up. */
static struct interrupts interrupts_of(int cpu)
{
	FILE *file = fopen("/proc/interrupts", "r");
	struct interrupts sum = {};
	char line[4096];

	must(file);
	while (fgets(line, sizeof(line), file)) {
		char *field = strchr(line, ':');
		long nr = 0;

		for (int i = 0; field && i <= cpu; i++)
			nr = strtol(field + 1, &field, 10);
		sum.all += nr;
		sum.calls += strstr(line, "Function call") ? nr : 0;
	}
	fclose(file);
	return sum;
}

static void print_since(struct interrupts before, int cpu)
{
	struct interrupts after = interrupts_of(cpu);

	printf("ipis %ld\nwakeups %ld\n", after.calls - before.calls, after.all - before.all);
}

void remote_reads(int cpu, int nr)
{
	int fd = open_on(attr_named("test_uncore"), -1, OWNER);
	struct interrupts before;
	double start;

	/* Let the owner finish with the open, and go idle. */
	move_to_cpu(cpu);
	usleep(200000);

	before = interrupts_of(OWNER);
	start = now(CLOCK_MONOTONIC);
	for (int i = 0; i < nr; i++)
		count_of(fd);
	printf("cost %.0f\n", (now(CLOCK_MONOTONIC) - start) / nr);
	print_since(before, OWNER);
}

/* What comes to @cpu in @ms, once a program that has just started is under way */
void disturbance(int cpu, int ms)
{
	struct interrupts before;

	usleep(1000000);
	before = interrupts_of(cpu);
	usleep(ms * 1000);
	print_since(before, cpu);
}
