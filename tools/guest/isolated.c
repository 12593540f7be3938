// SPDX-License-Identifier: GPL-2.0
/*
 * One task runs on the last CPU, which is to be nohz_full. No feature of the series, used on
 * the other CPUs, may send that CPU an IPI or a tick. Nor may events that count on it.
 *
 * Switching a static key interrupts every CPU. So one event stays open for each key: those
 * of task events, of a software event, of a tracepoint and of context exclusion.
 */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "event.h"
#include "kselftest.h"

#define NR_EVENTS	8
/* The rest of the kernel also interrupts the CPU now and then, so one quiet try is enough. */
#define NR_TRIES	3
#define TRACEPOINT(name) "/sys/kernel/tracing/events/" name "/id"

static int isolated, fds[NR_EVENTS];
static pid_t spinner;

/* The function call and irq_work interrupts of the isolated CPU */
static long long ipis(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	long long sum = 0;
	char line[1024];
	int rows = 0;

	must(file);
	while (fgets(line, sizeof(line), file)) {
		char *field = strchr(line, ':');

		if (!strstr(line, "Function call interrupts") && !strstr(line, "IRQ work interr"))
			continue;
		field++;
		for (int cpu = 0; cpu < isolated; cpu++)
			strtoll(field, &field, 10);
		sum += strtoll(field, NULL, 10);
		rows++;
	}
	fclose(file);
	must(rows == 2);
	return sum;
}

/* The PMU model has a timer on each CPU, so the number of timer interrupts would not do. */
static int open_ticks(void)
{
	long long id = read_number(TRACEPOINT("timer/hrtimer_expire_entry"));
	int fd = open_on(event_attr(PERF_TYPE_TRACEPOINT, id), -1, isolated);

	must(!ioctl(fd, PERF_EVENT_IOC_SET_FILTER, "function.function == tick_nohz_handler"));
	return fd;
}

static struct perf_event_attr cycles(void)
{
	return event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
}

static struct perf_event_attr without_hardirqs(void)
{
	struct perf_event_attr attr = cycles();

	attr.exclude_hardirq = 1;
	return attr;
}

static struct perf_event_attr switches(void)
{
	return event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
}

static struct perf_event_attr traced_switches(void)
{
	return event_attr(PERF_TYPE_TRACEPOINT, read_number(TRACEPOINT("sched/sched_switch")));
}

static void open_all(struct perf_event_attr attr, pid_t pid, int cpu)
{
	for (int i = 0; i < NR_EVENTS; i++)
		fds[i] = open_on(attr, pid, cpu);
}

/* Let the events count over some context switches, and read them. */
static void count_a_while(void)
{
	for (int i = 0; i < NR_EVENTS; i++) {
		usleep(20000);
		count_of(fds[i]);
	}
}

static void count_with(struct perf_event_attr attr, pid_t pid, int cpu)
{
	open_all(attr, pid, cpu);
	count_a_while();
	must(!strcmp(sharing(fds[0]), "yes"));
	close_all(fds, NR_EVENTS);
}

static void cpu_events(void)
{
	count_with(cycles(), -1, 0);
}

static void task_events(void)
{
	count_with(cycles(), 0, -1);
}

static void software_events(void)
{
	count_with(switches(), 0, -1);
}

static void tracepoints(void)
{
	count_with(traced_switches(), 0, -1);
}

static void context_exclusion(void)
{
	count_with(without_hardirqs(), 0, -1);
}

static void mapped_events(void)
{
	open_all(cycles(), 0, -1);
	count_from_page(map_event(fds[0]));
	count_a_while();
	close_all(fds, NR_EVENTS);
}

static void end_of_sharing(void)
{
	open_all(cycles(), 0, -1);
	count_a_while();
	must(!write_text(SYSCTL("perf_event_share"), "-1"));
	must(!write_text(SYSCTL("perf_event_share"), "1"));
	close_all(fds, NR_EVENTS);
}

static void pause_and_move(void)
{
	struct perf_event_attach attach = { .size = sizeof(attach) };
	int fd = try_open(cycles(), -1, -1, -1, PERF_FLAG_DETACHED);

	must(fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_ATTACH, &attach));
	event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
	event_ioctl(fd, PERF_EVENT_IOC_RESUME);
	event_ioctl(fd, PERF_EVENT_IOC_DETACH);
	close(fd);
}

static void read_file(int dir, const char *path)
{
	int fd = openat(dir, path, O_RDONLY);
	char text[4096];

	must(fd >= 0 && read(fd, text, sizeof(text)) > 0);
	while (read(fd, text, sizeof(text)) > 0)
		;
	close(fd);
}

static void count_on_the_cpu(void)
{
	open_all(cycles(), -1, isolated);
}

static void count_on_the_task(void)
{
	open_all(cycles(), spinner, -1);
}

/* Look at the events that count on the isolated CPU. */
static void list_counters(void)
{
	DIR *dir = opendir(core_pmu_path("counters"));
	struct dirent *entry;

	must(dir);
	while ((entry = readdir(dir))) {
		if (entry->d_name[0] != '.')
			read_file(dirfd(dir), entry->d_name);
	}
	closedir(dir);
	read_file(AT_FDCWD, DEBUGFS("perf_counters"));
	info_of(fds[0]);
}

/* A read of the core PMU needs an IPI. This shows that ipis() sees one. */
static void read_the_cpu(void)
{
	count_of(fds[0]);
}

static const struct test {
	const char *name;
	void (*use)(void);
	/* Opens fds[] beforehand, which may interrupt the CPU */
	void (*prepare)(void);
	bool interrupts;
} tests[] = {
	{ "a_read_is_seen", read_the_cpu, count_on_the_cpu, true },
	{ "cpu_events", cpu_events },
	{ "task_events", task_events },
	{ "software_events", software_events },
	{ "tracepoints", tracepoints },
	{ "context_exclusion", context_exclusion },
	{ "end_of_sharing", end_of_sharing },
	{ "pause_and_move", pause_and_move },
	{ "listing_its_cpu_events", list_counters, count_on_the_cpu },
	{ "listing_its_task_events", list_counters, count_on_the_task },
	{ "mapped_events", mapped_events },
};

/* Returns true if the CPU stays undisturbed. The kernel's deferred work gets time to run. */
static bool stays_quiet(const struct test *test, int tick_fd)
{
	long long nr_ipis, nr_ticks;

	if (test->prepare)
		test->prepare();
	sleep(1);
	nr_ticks = -count_of(tick_fd);
	usleep(100000);
	nr_ipis = -ipis();
	test->use();
	sleep(2);
	nr_ipis += ipis();
	nr_ticks += count_of(tick_fd);
	if (test->prepare)
		close_all(fds, NR_EVENTS);

	ksft_print_msg("%s: %lld IPIs, %lld ticks\n", test->name, nr_ipis, nr_ticks);
	return test->interrupts ? nr_ipis > 0 : !nr_ipis && !nr_ticks;
}

int main(void)
{
	int nr_tests = sizeof(tests) / sizeof(*tests), tick_fd;

	ksft_print_header();
	ksft_set_plan(nr_tests);
	must(!machine_prepare());
	isolated = sysconf(_SC_NPROCESSORS_ONLN) - 1;
	must(isolated > 0);

	move_to_cpu(0);
	spinner = fork();
	must(spinner >= 0);
	if (!spinner) {
		move_to_cpu(isolated);
		for (;;)
			;
	}

	tick_fd = open_ticks();
	open_on(disabled(unshared(without_hardirqs())), 0, -1);
	open_on(disabled(unshared(switches())), 0, -1);
	open_on(disabled(unshared(traced_switches())), 0, -1);

	for (const struct test *test = tests; test < tests + nr_tests; test++) {
		bool passed = false;

		for (int i = 0; i < NR_TRIES && !passed; i++)
			passed = stays_quiet(test, tick_fd);
		ksft_test_result(passed, "%s\n", test->name);
	}
	kill(spinner, SIGKILL);
	ksft_finished();
}
