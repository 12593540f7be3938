// SPDX-License-Identifier: GPL-2.0
/*
 * One task runs on the last CPU, which is to be nohz_full. No feature of the series, used on
 * the other CPUs, may send that CPU an IPI or a tick. Nor may events that count on it.
 *
 * Without the series too, the first task event, software event or event on a tracepoint
 * switches a static key, which interrupts every CPU. So one of each stays open.
 */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "event.h"
#include "kselftest.h"
#include "source.h"

#define NR_EVENTS	8
/* The rest of the kernel also interrupts the CPU now and then, so one quiet try is enough. */
#define NR_TRIES	3
#define TRACEPOINT(name) "/sys/kernel/tracing/events/" name "/id"

static int isolated, fds[NR_EVENTS];
/* The events that count on the isolated CPU during a test */
static int residents[NR_EVENTS], nr_residents;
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

/* Not cycles, which the NMI watchdog's events would be partners for from the start. */
static struct perf_event_attr instructions(void)
{
	return event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
}

static struct perf_event_attr without_hardirqs(void)
{
	struct perf_event_attr attr = instructions();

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
	count_with(instructions(), -1, 0);
}

static void task_events(void)
{
	count_with(instructions(), 0, -1);
}

static void beside_the_watchdog(void)
{
	count_with(event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES), 0, -1);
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
	struct perf_event_mmap_page *page;

	open_all(instructions(), 0, -1);
	page = map_event(fds[0]);
	count_from_page(page);
	count_a_while();
	must(!munmap(page, page->data_offset + page->data_size));
	close_all(fds, NR_EVENTS);
}

static void end_of_sharing(void)
{
	open_all(instructions(), 0, -1);
	count_a_while();
	must(!write_text(SYSCTL("perf_event_share"), "-1"));
	must(!write_text(SYSCTL("perf_event_share"), "1"));
	close_all(fds, NR_EVENTS);
}

static void pause_and_move(void)
{
	struct perf_event_attach attach = { .size = sizeof(attach) };
	int fd = try_open(instructions(), -1, -1, -1, PERF_FLAG_DETACHED);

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

static void task_data(void)
{
	close(open_on(event_attr(pmu_type("test_task0"), 0), -1, 0));
}

static void remove_a_pmu(void)
{
	int fd = open_on(event_attr(pmu_type("test_core"), 1), 0, -1);

	must(!write_text(TEST_CORE("registered"), "0"));
	must(!write_text(TEST_CORE("registered"), "1"));
	close(fd);
}

static int add_resident(struct perf_event_attr attr, pid_t pid, int cpu)
{
	residents[nr_residents] = open_on(attr, pid, cpu);
	return residents[nr_residents++];
}

static void count_on_the_cpu(void)
{
	must(!strcmp(sharing(add_resident(instructions(), -1, isolated)), "alone"));
}

static void count_on_the_task(void)
{
	must(!strcmp(sharing(add_resident(instructions(), spinner, -1)), "alone"));
}

/* More events than counters, of which one is paused and one excludes a context level */
static void crowd_the_cpu(void)
{
	event_ioctl(add_resident(instructions(), -1, isolated), PERF_EVENT_IOC_PAUSE);
	add_resident(without_hardirqs(), spinner, -1);
	while (nr_residents < NR_EVENTS)
		add_resident(instructions(), spinner, -1);
}

/* An event is accumulated from the first switch after its proxies have been allocated. */
static void accumulate_on_the_task(void)
{
	count_on_the_task();
	usleep(500000);
	move_to_cpu(isolated);
	move_to_cpu(0);
}

/* Without CPU 1, the isolated CPU owns the second unit of test_uncore. */
static void own_an_uncore_unit(void)
{
	set_cpu_online(1, false);
	must(!write_text(DEBUGFS("perf_test_uncore/readers"), "1 0,%d", isolated));
	add_resident(event_attr(pmu_type("test_uncore"), 0), -1, isolated);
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
	info_of(residents[0]);
}

static void read_resident(void)
{
	must(count_of(residents[0]));
}

/* Two runnable tasks need the tick. */
static void visit_the_cpu(void)
{
	move_to_cpu(isolated);
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;)
		;
	move_to_cpu(0);
}

static const struct test {
	const char *name;
	void (*use)(void);
	/* Opens the resident events beforehand, which may interrupt the CPU */
	void (*prepare)(void);
	enum { NOTHING, IPIS, TICKS } expected;
} tests[] = {
	/* The first two show that the instruments work. A read of the core PMU needs an IPI. */
	{ "a_read_is_seen", read_resident, count_on_the_cpu, IPIS },
	{ "a_tick_is_seen", visit_the_cpu, NULL, TICKS },
	{ "cpu_events", cpu_events },
	{ "task_events", task_events },
	{ "software_events", software_events },
	{ "tracepoints", tracepoints },
	{ "context_exclusion", context_exclusion },
	{ "end_of_sharing", end_of_sharing },
	{ "pause_and_move", pause_and_move },
	{ "task_data", task_data },
	{ "the_watchdog", beside_the_watchdog },
	{ "a_crowd_of_its_own", cpu_events, crowd_the_cpu },
	{ "partners_for_its_cpu_event", task_events, count_on_the_cpu },
	{ "partners_for_its_task_event", cpu_events, count_on_the_task },
	{ "partners_for_its_accumulated_event", cpu_events, accumulate_on_the_task },
	{ "removal_of_another_pmu", remove_a_pmu, accumulate_on_the_task },
	{ "listing_its_cpu_events", list_counters, count_on_the_cpu },
	{ "listing_its_task_events", list_counters, count_on_the_task },
	{ "mapped_events", mapped_events },
	{ "remote_reads", read_resident, own_an_uncore_unit },
};

/* Returns true if the CPU gets what is expected. The kernel's deferred work gets time to run. */
static bool try_once(const struct test *test, int tick_fd)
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
	close_all(residents, nr_residents);
	nr_residents = 0;

	ksft_print_msg("%s: %lld IPIs, %lld ticks\n", test->name, nr_ipis, nr_ticks);
	if (test->expected == NOTHING)
		return !nr_ipis && !nr_ticks;
	return test->expected == IPIS ? nr_ipis : nr_ticks;
}

/* A pinned event that has been left on its own counter gives that up once another needs it. */
static bool shares_when_counters_run_out(void)
{
	int first = open_on(pinned(instructions()), -1, isolated);
	int fillers[MAX_FILLERS], nr = 0, second;
	bool full;

	do {
		must(nr < MAX_FILLERS);
		fillers[nr] = open_on(pinned(unshared(instructions())), -1, isolated);
	} while (is_full(fillers[nr++]));

	task_events();
	second = open_on(instructions(), -1, isolated);
	usleep(100000);
	full = is_full(first) && is_full(second) && is_full(fillers[nr - 2]);

	close_all(fillers, nr);
	close(second);
	close(first);
	return full;
}

int main(void)
{
	int nr_tests = sizeof(tests) / sizeof(*tests), tick_fd;

	ksft_print_header();
	ksft_set_plan(nr_tests + 1);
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

	must(!write_text(SYSCTL("nmi_watchdog"), "1"));
	tick_fd = open_ticks();
	open_on(disabled(unshared(switches())), 0, -1);
	open_on(disabled(unshared(traced_switches())), 0, -1);

	for (const struct test *test = tests; test < tests + nr_tests; test++) {
		bool passed = false;

		for (int i = 0; i < NR_TRIES && !passed; i++)
			passed = try_once(test, tick_fd);
		ksft_test_result(passed, "%s\n", test->name);
	}
	must(!set_cpu_online(1, true));
	ksft_test_result(shares_when_counters_run_out(), "shares_when_counters_run_out\n");
	kill(spinner, SIGKILL);
	ksft_finished();
}
