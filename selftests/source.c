// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"
#include "sbi.h"
#include "source.h"

#define UNIT		2000000
#define UNIT_OF_HITS	10
#define MIN_COUNTERS	4

#if defined(__aarch64__) || defined(__x86_64__)
#define LOOP_IS_KNOWN	true
#else
#define LOOP_IS_KNOWN	false
#endif

/* With this counter mask (cmask), the register model counts only what is injected. */
#define MODEL_STILL	0xff000000ULL
#define MODEL_EVENT	0xc0

struct source source;
static char injection[64];
static int inject_fd;

static void inject(void)
{
	must(write(inject_fd, injection, strlen(injection)) > 0);
}

/* In assembly, each round is two instructions, of which one is a branch. */
static void loop(unsigned long left)
{
#if defined(__aarch64__)
	asm volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(left) : : "cc");
#elif defined(__x86_64__)
	asm volatile("1: dec %0; jnz 1b" : "+r"(left) : : "cc");
#else
	while (left--)
		asm volatile("");
#endif
}

static void run_loop(void)
{
	loop((source.unit ?: UNIT) / 2);
}

static void run_branches(void)
{
	loop(source.unit);
}

void set_unit(int unit)
{
	source.unit = unit;

	/* Inject kernel counts too. They show up in an event that shares the wrong counter. */
	if (source.modelled)
		sprintf(injection, "%x %d %d", MODEL_EVENT, unit, 2 * unit);
	else
		sprintf(injection, "1 %d", unit);
}

static bool can_open(struct perf_event_attr attr)
{
	int fd = try_open(disabled(attr), 0, -1, -1, 0);

	close(fd);
	return fd >= 0;
}

static const char *find_cpu(void)
{
	source.limited = true;
	source.unit = UNIT;

	if (sbi_find_source())
		return NULL;

	inject_fd = open(MODEL("inject"), O_WRONLY | O_CLOEXEC);
	if (inject_fd >= 0) {
		source.attr = event_attr(PERF_TYPE_RAW, MODEL_STILL | MODEL_EVENT);
		source.attr.exclude_kernel = 1;
		source.modelled = true;
		source.run = inject;
		set_unit(UNIT);
		return NULL;
	}

	/* Instructions can have a fixed counter, for which no other event would compete. */
	source.attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
	source.attr.exclude_kernel = 1;
	source.slack = UNIT / 4;
	source.run = run_branches;
	if (LOOP_IS_KNOWN && can_open(source.attr))
		return NULL;

	source.attr.config = PERF_COUNT_HW_INSTRUCTIONS;
	source.unit = LOOP_IS_KNOWN ? UNIT : 0;
	source.run = run_loop;
	if (can_open(source.attr))
		return NULL;

	source.attr.config = PERF_COUNT_HW_CPU_CYCLES;
	source.unit = 0;
	return can_open(source.attr) ? NULL : "no hardware PMU";
}

bool has_fixed_counters(void)
{
	return is_intel() && !access(MODEL("inject"), F_OK);
}

/* On x86, interrupts add to the counts, and not to those of all counters alike. */
bool source_is_exact(void)
{
#ifdef __aarch64__
	return source.unit;
#else
	return source.unit && !source.slack;
#endif
}

bool counts_agree(__u64 first, __u64 second)
{
	if (llabs((long long)(first - second)) <= (source_is_exact() ? 0 : first / 1000))
		return true;

	fprintf(stderr, "# counted %llu and %llu\n", (unsigned long long)first,
		(unsigned long long)second);
	return false;
}

static const char *find_fixed(void)
{
	const char *missing = is_intel() ? find_cpu() : "needs Intel's fixed counters";

	if (missing)
		return missing;

	if (!source.modelled) {
		source.attr.config = PERF_COUNT_HW_INSTRUCTIONS;
		source.run = run_loop;
		return source.unit ? NULL : "the PMU counts no instructions";
	}

	/* A fixed counter has no counter mask, so tell the model to count only what is injected. */
	source.attr.config = MODEL_EVENT;
	set_for_test(MODEL("still_event"), MODEL_EVENT);
	return NULL;
}

static const char *find_test_core(void)
{
	inject_fd = open(TEST_CORE("inject"), O_WRONLY | O_CLOEXEC);
	if (inject_fd < 0)
		return "needs CONFIG_PERF_EVENTS_TEST_PMU, and debugfs mounted";

	source.attr = event_attr(pmu_type("test_core"), 1);
	source.limited = true;
	source.run = inject;
	set_unit(UNIT);
	return NULL;
}

static void hit_in_kernel(void)
{
	for (int i = 0; i < UNIT_OF_HITS; i++)
		syscall(SYS_getppid);
}

static void hit_in_user(void)
{
	for (int i = 0; i < UNIT_OF_HITS; i++)
		probed_function();
}

static const char *find_probe(const char *name)
{
	bool found = false;

	source.unit = UNIT_OF_HITS;
	source.run = strstr(name, "uprobe") ? hit_in_user : hit_in_kernel;

	if (!strcmp(name, "tracepoint"))
		found = tracepoint_attr(&source.attr, "syscalls", "sys_enter_getppid");
	else if (!strcmp(name, "kprobe"))
		found = kprobe_attr(&source.attr, SYSCALL_SYMBOL("getppid"));
	else if (!strcmp(name, "uprobe"))
		found = uprobe_attr(&source.attr);
	else if (!strcmp(name, "tracefs_kprobe"))
		found = tracefs_kprobe_attr(&source.attr, SYSCALL_SYMBOL("getppid"));
	else if (!strcmp(name, "tracefs_uprobe"))
		found = tracefs_uprobe_attr(&source.attr);

	return found ? NULL : "the kernel has no such events, or tracefs is not mounted";
}

static void fault_pages(void)
{
	size_t size = UNIT_OF_HITS * getpagesize();
	char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(pages != MAP_FAILED);
	for (size_t offset = 0; offset < size; offset += getpagesize())
		pages[offset] = 1;
	munmap(pages, size);
}

static long watched_word;

static void write_watched_word(void)
{
	for (int i = 0; i < UNIT_OF_HITS; i++)
		__atomic_store_n(&watched_word, i, __ATOMIC_RELAXED);
}

bool copies_count(void)
{
	return source.attr.type != PERF_TYPE_BREAKPOINT || access(MODEL("inject"), F_OK);
}

static const char *find_breakpoint(void)
{
	source.attr = event_attr(PERF_TYPE_BREAKPOINT, 0);
	source.attr.bp_type = HW_BREAKPOINT_W;
	source.attr.bp_addr = (unsigned long)&watched_word;
	source.attr.bp_len = sizeof(watched_word);
	source.attr.exclude_kernel = 1;
	source.unit = UNIT_OF_HITS;
	source.run = write_watched_word;
	return can_open(source.attr) ? NULL : "no hardware breakpoints";
}

static const char *find_software(__u64 config, void (*run)(void))
{
	source.attr = event_attr(PERF_TYPE_SOFTWARE, config);
	source.run = run;
	return NULL;
}

static const char *find_source(const char *name)
{
	source = (struct source) { .name = name };

	if (!strcmp(name, "cpu"))
		return find_cpu();

	if (!strcmp(name, "fixed"))
		return find_fixed();

	if (!strcmp(name, "test_core"))
		return find_test_core();

	if (!strcmp(name, "breakpoint"))
		return find_breakpoint();

	if (!strcmp(name, "page_faults"))
		return find_software(PERF_COUNT_SW_PAGE_FAULTS, fault_pages);

	if (!strcmp(name, "cpu_clock"))
		return find_software(PERF_COUNT_SW_CPU_CLOCK, run_loop);

	if (!strcmp(name, "task_clock"))
		return find_software(PERF_COUNT_SW_TASK_CLOCK, run_loop);

	return find_probe(name);
}

const char *source_prepare(const char *name)
{
	const char *missing = machine_prepare() ?: find_source(name);

	if (!missing && source.attr.type == PERF_TYPE_HARDWARE && source.unit &&
	    general_counters(MIN_COUNTERS) < MIN_COUNTERS)
		return "needs four general counters";
	return missing;
}

void work(int units)
{
	while (units--)
		source.run();
}

void exec_work(int units)
{
	char number[16];

	sprintf(number, "%d", units);
	setenv("PERF_EXT_SOURCE", source.name, 1);
	setenv("PERF_EXT_UNITS", number, 1);
	must(!execl("/proc/self/exe", "work", NULL));
}

pid_t exec_and_hold(int units)
{
	pid_t child = fork();

	must(child >= 0);
	if (!child) {
		must(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		exec_work(units);
	}
	must(waitpid(child, NULL, 0) == child);
	return child;
}

int let_go(pid_t child)
{
	must(!ptrace(PTRACE_DETACH, child, NULL, NULL));
	return exit_status(child);
}

static void __attribute__((constructor)) work_after_exec(void)
{
	const char *name = getenv("PERF_EXT_SOURCE");

	if (!name)
		return;
	must(!find_source(name));
	work(atoi(getenv("PERF_EXT_UNITS")));
	_exit(0);
}

bool is_count_of(__u64 value, int units)
{
	__u64 least = units * source.unit;

	if (source.unit ? value >= least && value <= least + source.slack : value || !units)
		return true;

	fprintf(stderr, "# counted %llu for %d units of %llu\n", (unsigned long long)value, units,
		(unsigned long long)source.unit);
	return false;
}

static struct perf_event_attr raw_event(int code)
{
	struct perf_event_attr attr = source.attr;

	if (is_sbi_event(attr))
		return sbi_other_event(code);

	if (attr.type == PERF_TYPE_HARDWARE)
		attr.type = PERF_TYPE_RAW;
	attr.config = code | (source.modelled ? MODEL_STILL : 0);
	return attr;
}

/*
 * Since Ice Lake, Intel allows many event codes only on the first four counters. No model
 * restricts the codes 0x90 to 0x98, with any unit mask.
 */
struct perf_event_attr other_event(int nr)
{
	if (is_intel())
		return raw_event(0x90 + nr % 8 + (nr / 8 << 8));
	return raw_event(0x40 + nr % 32 + (nr / 32 << 8));
}

static struct perf_event_attr filler_event(void)
{
	return raw_event(is_intel() ? 0x98 : 0x80);
}

struct perf_event_attr sampler(int per_unit)
{
	struct perf_event_attr attr = sampling(source.attr, UNIT / per_unit);

	/* An emulator may be late with the overflows of other events. */
	if (attr.type == PERF_TYPE_HARDWARE)
		attr.config = PERF_COUNT_HW_CPU_CYCLES;
	return attr;
}

/* The driver refuses a group that could never fit. This group takes no counter from anyone. */
int general_counters(int limit)
{
	struct perf_event_attr leader = disabled(other_event(0));
	int fds[MAX_FILLERS], nr;

	/* Arm's driver leaves out a disabled event, unless an exec would enable the event. */
	leader.enable_on_exec = 1;

	for (nr = 0; nr < limit && nr < MAX_FILLERS; nr++) {
		fds[nr] = try_open(nr ? other_event(nr) : leader, 0, -1, nr ? fds[0] : -1, 0);
		if (fds[nr] < 0)
			break;
	}
	close_all(fds, nr);
	return nr;
}

static int fill(int *fds, enum scope scope)
{
	struct perf_event_attr filler = pinned(filler_event());
	int nr;

	/* Each filler needs a counter of its own. Older kernels refuse the bit. */
	filler.no_share = !access(SYSCTL("perf_event_share"), F_OK);

	for (nr = 0; nr < MAX_FILLERS; nr++) {
		fds[nr] = open_event(filler, scope);
		if (!read_event(fds[nr]).enabled)
			break;
	}
	must(nr < MAX_FILLERS);
	close(fds[nr]);
	return nr;
}

int free_counters(enum scope scope)
{
	int fds[MAX_FILLERS], nr = fill(fds, scope);

	close_all(fds, nr);
	return nr;
}

void leave_counters(int spare)
{
	int fds[MAX_FILLERS], nr;

	if (!source.limited)
		return;

	nr = fill(fds, SCOPE_CPU);
	must(nr >= spare);
	close_all(fds + nr - spare, spare);
}

static int meter;

const char *meter_prepare(void)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	struct rlimit files = { 16384, 16384 };

	/* The tests that use the meter open thousands of events. */
	must(!setrlimit(RLIMIT_NOFILE, &files));

	attr.exclude_user = 1;
	meter = try_open(pinned(unshared(attr)), 0, -1, -1, 0);
	return meter >= 0 && access(MODEL("inject"), F_OK) ? NULL : "no PMU counts instructions";
}

__u64 read_meter(void)
{
	return count_of(meter);
}
