// SPDX-License-Identifier: GPL-2.0
/*
 * exclude_task, exclude_softirq and exclude_hardirq each exclude one context level. Run known
 * work at each level, through debugfs' perf_test_cpu/burn. Each event must count the work of
 * its levels only, and the counts of the three levels must add up to the total.
 */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#include "bpf.h"
#include "fixture.h"
#include "probe.h"

#define MS	1000000LL

/* Masks of the context levels to count */
enum { TASK = 1, SOFTIRQ = 2, HARDIRQ = 4, ALL = 7 };

/* A split is a group of four events: the whole count, and its parts at the three levels. */
enum { WHOLE, IN_TASK, IN_SOFTIRQ, IN_HARDIRQ, NR_PARTS };

struct split {
	__u64 nr, enabled, running, parts[NR_PARTS];
};

/* The event under test; it counts in the kernel too. */
static struct perf_event_attr event;

static struct perf_event_attr only(int contexts, struct perf_event_attr attr)
{
	attr.exclude_task = !(contexts & TASK);
	attr.exclude_softirq = !(contexts & SOFTIRQ);
	attr.exclude_hardirq = !(contexts & HARDIRQ);
	return attr;
}

static void burn(const char *where, long long ns)
{
	must(!write_text(TEST_CPU("burn"), "%s %lld", where, ns));
}

/* Call @found for each kernel function, until it returns true. */
static void each_symbol(bool (*found)(__u64 address, const char *name, void *data), void *data)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	unsigned long long start;
	char line[512], name[256];

	must(file);
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%llx %*c %255s", &start, name) == 2 && found(start, name, data))
			break;
	}
	fclose(file);
}

static bool find_burn(__u64 address, const char *name, void *result)
{
	*(__u64 *)result = address;
	return !strcmp(name, "perf_test_burn");
}

static const char *choose_event(const char *name)
{
	if (access(TEST_CPU("burn"), W_OK))
		return "needs CONFIG_PERF_EVENTS_TEST_PMU, and debugfs mounted";

	if (!strcmp(name, "cycles")) {
		event = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	} else if (!strcmp(name, "cpu_clock")) {
		event = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	} else if (!strcmp(name, "task_clock")) {
		event = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	} else if (!strcmp(name, "software")) {
		event = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS);
	} else if (!strcmp(name, "kprobe")) {
		kprobe_attr(&event, "perf_test_burn");
	} else if (!strcmp(name, "tracefs_kprobe")) {
		tracefs_kprobe_attr(&event, "perf_test_burn");
	} else {
		event = event_attr(PERF_TYPE_BREAKPOINT, 0);
		event.bp_type = HW_BREAKPOINT_X;
		event.bp_len = sizeof(long);
		each_symbol(find_burn, &event.bp_addr);
	}

	if (close(try_open(event, 0, -1, -1, 0)))
		return "cannot open such an event";
	if (event.type == PERF_TYPE_HARDWARE && close(try_open(only(TASK, event), 0, -1, -1, 0)))
		return feature_missing(false, "the core PMU's driver lacks this feature");
	return NULL;
}

static const char *event_prepare(const char *name)
{
	const char *missing = source_prepare("task_clock") ?: exclusion_missing();

	if (missing)
		return missing;

	set_for_test(SYSCTL("perf_event_max_sample_rate"), 100000);
	return choose_event(name);
}

/* The variants of this fixture are the names that choose_event() knows. */
#define EVENT_FIXTURE(fixture) PREPARED_FIXTURE(fixture, event_prepare)

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

/*
 * Returns true if the clock advances by 1 ns per instruction, as under QEMU's -icount.
 * Only then is there an upper bound on how long anything takes. The bound is loose with
 * several CPUs, as the instructions of all CPUs advance the same clock.
 */
static bool time_is_steady(void)
{
	long long last = 0;
	int exact = 0;

	/* Rounds that nothing interrupts all take the same time. */
	for (int i = 0; i < 100 && exact < 3; i++) {
		long long start = now(), took;

		work(1);
		took = now() - start;
		if (llabs(took - 2 * MS) < MS / 200) {
			exact += llabs(took - last) < 100;
			last = took;
		}
	}
	return exact >= 3;
}

/* Open and enable a group of @attr and its three parts. stop_split() closes the group. */
static void start_split(int *fds, struct perf_event_attr attr, enum scope scope)
{
	struct perf_event_attr leader = disabled(attr);

	leader.read_format |= PERF_FORMAT_GROUP;
	fds[WHOLE] = open_event(leader, scope);
	fds[IN_TASK] = open_in(only(TASK, attr), scope, fds[WHOLE]);
	fds[IN_SOFTIRQ] = open_in(only(SOFTIRQ, attr), scope, fds[WHOLE]);
	fds[IN_HARDIRQ] = open_in(only(HARDIRQ, attr), scope, fds[WHOLE]);
	event_ioctl(fds[WHOLE], PERF_EVENT_IOC_ENABLE);
}

static struct split stop_split(int *fds)
{
	struct split split;

	event_ioctl(fds[WHOLE], PERF_EVENT_IOC_DISABLE);
	must(read(fds[WHOLE], &split, sizeof(split)) == sizeof(split));

	/* Excluded time is not time spent waiting for a counter. */
	must(split.running == split.enabled);
	for (int part = IN_TASK; part < NR_PARTS; part++)
		must(is_full(fds[part]));

	close_all(fds, NR_PARTS);
	return split;
}

static long long unassigned(struct split split)
{
	return split.parts[WHOLE] - split.parts[IN_TASK] - split.parts[IN_SOFTIRQ] -
	       split.parts[IN_HARDIRQ];
}

/* Convert one part of @split to nanoseconds, by its share of the whole count. */
static long long ns_of(struct split split, int part)
{
	return (double)split.parts[part] / split.parts[WHOLE] * split.running;
}

EVENT_FIXTURE(hits)
OVER_SOURCE(hits, software);
OVER_SOURCE(hits, kprobe);
OVER_SOURCE(hits, tracefs_kprobe);
OVER_SOURCE(hits, breakpoint);

/* One hit in the task, two in softirqs, and four in hardirqs */
static void hit_everywhere(void)
{
	burn("task", 0);
	for (int i = 0; i < 2; i++) {
		burn("softirq", 0);
		burn("hardirq", 0);
		burn("nested", 0);
	}
}

TEST_F(hits, each_counts_where_it_happened)
{
	for (int contexts = 1; contexts <= ALL; contexts++) {
		struct perf_event_attr attr = only(contexts, event);
		int fd = open_event(sampling(attr, 1), SCOPE_CPU);
		struct perf_event_mmap_page *page = map_event(fd);

		/* With 1, 2 and 4 hits, the count equals the mask of contexts. */
		hit_everywhere();
		EXPECT_EQ(contexts, count_of(fd));
		EXPECT_EQ(contexts, count_records(page, PERF_RECORD_SAMPLE));
		EXPECT_TRUE(is_full(fd));

		munmap(page, page->data_offset + page->data_size);
		close(fd);
	}
}

EVENT_FIXTURE(shared_hits)
OVER_SOURCE(shared_hits, kprobe);
OVER_SOURCE(shared_hits, tracefs_kprobe);

TEST_F(shared_hits, only_equal_exclusions_share)
{
	int fds[2][ALL + 1];

	SKIP_IF(sharing_missing(event));

	for (int copy = 0; copy < 2; copy++) {
		for (int contexts = 1; contexts <= ALL; contexts++) {
			fds[copy][contexts] = open_event(only(contexts, event), SCOPE_CPU);
			EXPECT_STREQ(copy ? "yes" : "alone", sharing(fds[copy][contexts]));
		}
	}
	hit_everywhere();

	for (int contexts = 1; contexts <= ALL; contexts++) {
		EXPECT_EQ(contexts, count_of(fds[0][contexts]));
		EXPECT_EQ(contexts, count_of(fds[1][contexts]));
	}
}

EVENT_FIXTURE(timed)
OVER_SOURCE(timed, cycles);
OVER_SOURCE(timed, cpu_clock);
OVER_SOURCE(timed, task_clock);

/* Do 20 units of work in the task, and spin for @ns in softirqs and 3 * @ns in hardirqs. */
static struct split split_of_burn(long long ns)
{
	int fds[NR_PARTS];

	start_split(fds, event, SCOPE_CPU);
	work(20);
	burn("softirq", ns);
	burn("hardirq", ns);
	burn("nested", 2 * ns);
	return stop_split(fds);
}

TEST_F(timed, each_part_has_its_burn)
{
	struct split split = split_of_burn(5 * MS);

	EXPECT_GT(ns_of(split, IN_SOFTIRQ) + ns_of(split, IN_HARDIRQ), 19 * MS);
	EXPECT_GT(ns_of(split, IN_HARDIRQ), 14 * MS);
	EXPECT_GT(split.parts[IN_SOFTIRQ], 0);
	EXPECT_GT(split.parts[IN_TASK], 0);
}

/* The kernel's own softirqs, such as a batch of RCU callbacks, can only add to the burn. */
static struct split quietest_split_of_burn(long long ns)
{
	struct split best = split_of_burn(ns);

	for (int i = 0; i < 2; i++) {
		struct split split = split_of_burn(ns);

		if (split.parts[IN_SOFTIRQ] < best.parts[IN_SOFTIRQ])
			best = split;
	}
	return best;
}

TEST_F(timed, the_parts_add_up)
{
	struct split single, twice;

	if (!time_is_steady())
		SKIP(return, "needs a clock that counts instructions");

	single = quietest_split_of_burn(5 * MS);
	twice = quietest_split_of_burn(10 * MS);

	EXPECT_LT(llabs(unassigned(single)), single.parts[WHOLE] / 200);
	EXPECT_LT(llabs(ns_of(single, IN_SOFTIRQ) - 5 * MS), MS);
	EXPECT_LT(llabs(ns_of(twice, IN_SOFTIRQ) - 10 * MS), MS);
	EXPECT_GT(ns_of(twice, IN_HARDIRQ), 29 * MS);
	EXPECT_LT(llabs(ns_of(twice, IN_TASK) - ns_of(single, IN_TASK)),
		  other_cpu < 0 ? ns_of(single, IN_TASK) / 100 : 3 * MS);
}

/* Most of these short runs see no interrupt, which would correct a wrong initial state. */
TEST_F(timed, it_starts_out_excluded)
{
	int whole = open_on(disabled(event), 0, -1);
	int hardirq = open_in(only(HARDIRQ, event), SCOPE_TASK, whole);

	if (!time_is_steady())
		SKIP(return, "needs a clock that counts instructions");

	for (int i = 0; i < 20; i++) {
		event_ioctl(whole, PERF_EVENT_IOC_ENABLE);
		burn("task", MS / 4);
		event_ioctl(whole, PERF_EVENT_IOC_DISABLE);
	}
	EXPECT_LT(count_of(hardirq), count_of(whole) / 4);
}

TEST_F(timed, paused_and_excluded)
{
	int fd = open_event(only(HARDIRQ, event), SCOPE_TASK);
	__u64 before;

	event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
	before = count_of(fd);
	burn("hardirq", MS);
	usleep(1000);
	EXPECT_EQ(before, count_of(fd));

	event_ioctl(fd, PERF_EVENT_IOC_RESUME);
	burn("hardirq", MS);
	EXPECT_GT(count_of(fd), before);
}

static void *hog(void *unused)
{
	struct sched_param first = { .sched_priority = 50 };
	long long end;

	must(!sched_setscheduler(0, SCHED_FIFO, &first));
	usleep(3000);
	for (end = now() + 50 * MS; now() < end;)
		;
	return NULL;
}

/* On PREEMPT_RT the hog runs in the middle of the tasklet. */
TEST_F(timed, a_task_that_preempts_a_softirq_is_a_task)
{
	struct split split;
	int fds[NR_PARTS];
	pthread_t thread;

	if (!time_is_steady())
		SKIP(return, "needs a clock that counts instructions");

	start_split(fds, event, SCOPE_CPU);
	ASSERT_EQ(0, pthread_create(&thread, NULL, hog, NULL));
	usleep(1000);
	burn("softirq", 70 * MS);
	pthread_join(thread, NULL);
	split = stop_split(fds);

	/* The tasklet ends at a fixed time, so either the hog takes part of that time or waits. */
	EXPECT_GT(ns_of(split, IN_TASK), 40 * MS);
	EXPECT_GT(ns_of(split, IN_SOFTIRQ), 15 * MS);
}

static atomic_bool done;

static void *burn_on_home_cpu(void *unused)
{
	while (!done)
		hit_everywhere();
	return NULL;
}

/* The interrupt hooks are patched in, and the events installed by IPI, at any context level. */
TEST_F(timed, opened_from_afar_under_load)
{
	pthread_t thread;

	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	ASSERT_EQ(0, pthread_create(&thread, NULL, burn_on_home_cpu, NULL));
	move_to_cpu(other_cpu);

	for (int i = 0; i < 12; i++) {
		/* A group's events start and stop one by one, so a part can exceed the leader. */
		int around = open_event(event, SCOPE_CPU), fds[NR_PARTS];
		struct split split;

		start_split(fds, event, SCOPE_CPU);
		while (!count_of(fds[IN_SOFTIRQ]) || !count_of(fds[IN_HARDIRQ]))
			usleep(1000);
		split = stop_split(fds);
		for (int part = IN_TASK; part < NR_PARTS; part++)
			EXPECT_LT(split.parts[part], count_of(around));
		close(around);

		/* Sleep until the kernel has turned the hooks' static key off again. */
		if (i == 5)
			usleep(1200000);
	}
	done = true;
	pthread_join(thread, NULL);
}

TEST_F(timed, bpf_reads_never_step_back)
{
	struct perf_event_attr cycles = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	int watched = open_event(only(TASK | HARDIRQ, event), SCOPE_CPU), map;
	int trigger = try_open(sampling(cycles, 1000003), -1, home_cpu, -1, 0);
	int prog = load_watcher(watched, &map);

	if (trigger < 0 || prog < 0)
		SKIP(return, "cannot run a BPF program on cycles");
	set_for_test(SYSCTL("perf_cpu_time_max_percent"), 100);
	ASSERT_EQ(0, ioctl(trigger, PERF_EVENT_IOC_SET_BPF, prog));

	while (read_watch(map).reads < 300)
		hit_everywhere();
	close(trigger);

	EXPECT_EQ(0, read_watch(map).steps_back);
	EXPECT_LE(read_watch(map).last, count_of(watched));
}

EVENT_FIXTURE(sampled)
OVER_SOURCE(sampled, cycles);
OVER_SOURCE(sampled, cpu_clock);

struct sample {
	struct perf_event_header header;
	__u64 ip;
};

struct idle_search {
	struct perf_event_mmap_page *page;
	__u64 start;
	int samples;
};

static bool count_idle_samples(__u64 address, const char *name, void *data)
{
	static const char * const idle[] = {
		"arch_cpu_idle", "cpu_do_idle", "default_idle", "default_idle_call", "do_idle",
		"pv_native_safe_halt", "native_safe_halt", "cpuidle_enter_state", "poll_idle",
		"mwait_idle", "intel_idle", "intel_idle_irq", "acpi_safe_halt",
	};
	struct perf_event_header *header = NULL;
	struct idle_search *search = data;

	/* @address is the end of the previous symbol. */
	while (search->start && (header = next_record(search->page, header, PERF_RECORD_SAMPLE))) {
		__u64 ip = ((struct sample *)header)->ip;

		search->samples += ip >= search->start && ip < address;
	}

	search->start = 0;
	for (int i = 0; i < ARRAY_SIZE(idle); i++) {
		if (!strcmp(name, idle[i]))
			search->start = address;
	}
	return false;
}

static int samples_in_idle(struct perf_event_mmap_page *page)
{
	struct idle_search search = { .page = page };

	each_symbol(count_idle_samples, &search);
	return search.samples;
}

TEST_F(sampled, a_tasklet_on_an_idle_cpu)
{
	struct perf_event_attr attr = sampling(event, 700001);
	struct perf_event_mmap_page *page, *plain;
	__u64 address;
	int fds[2];

	each_symbol(find_burn, &address);
	if (!address)
		SKIP(return, "kernel.kptr_restrict hides the addresses of the idle loop");

	attr.sample_type = PERF_SAMPLE_IP;
	fds[0] = open_event(only(SOFTIRQ | HARDIRQ, attr), SCOPE_CPU);
	page = map_event(fds[0]);

	/* An event without exclusions shows that samples in the idle loop would be found. */
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.sample_period = 3 * MS;
	fds[1] = open_event(attr, SCOPE_CPU);
	plain = map_event(fds[1]);

	for (int i = 0; i < 15; i++) {
		burn("softirq", 4 * MS);
		usleep(16000);
	}
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		event_ioctl(fds[i], PERF_EVENT_IOC_DISABLE);

	EXPECT_GE(count_records(page, PERF_RECORD_SAMPLE), 10);
	EXPECT_EQ(0, samples_in_idle(page));
	EXPECT_GT(samples_in_idle(plain), 0);
}

static int samples_of_work(struct perf_event_attr attr)
{
	int samples, fd = open_event(attr, SCOPE_TASK);
	struct perf_event_mmap_page *page = map_event(fd);

	spin_ms(200);
	samples = count_records(page, PERF_RECORD_SAMPLE);
	munmap(page, page->data_offset + page->data_size);
	close(fd);
	return samples;
}

/* A hardirq or an NMI reports each sample, but the sample belongs to the task. */
TEST_F(sampled, excluding_hardirqs_loses_none)
{
	struct perf_event_attr attr = sampling(event, 2100001);
	int plain, excluded;

	if (!time_is_steady())
		SKIP(return, "needs a clock that counts instructions");

	plain = samples_of_work(attr);
	excluded = samples_of_work(only(TASK | SOFTIRQ, attr));
	EXPECT_GT(plain, 50);
	EXPECT_LE(abs(plain - excluded), plain / (other_cpu < 0 ? 10 : 3));
}

/* The tick that unthrottles the event runs in a hardirq, which the event excludes. */
TEST_F(sampled, throttling_ends)
{
	struct perf_event_attr attr = only(TASK, sampling(event, 20000000));
	int samples = 0, throttles = 0;

	if (set_for_test(SYSCTL("perf_event_max_sample_rate"), 1))
		SKIP(return, "throttling is switched off");

	/*
	 * An x86 counter raises no more interrupts if it wraps again before its handler
	 * has throttled it. An emulator can be that slow, so try several events.
	 */
	for (int try = 0; try < 5 && samples <= 5; try++) {
		int fd = open_event(attr, SCOPE_CPU);
		struct perf_event_mmap_page *page = map_event(fd);

		for (int i = 0; i < 100 && count_records(page, PERF_RECORD_SAMPLE) <= 5; i++)
			spin_ms(10);

		samples = count_records(page, PERF_RECORD_SAMPLE);
		throttles = count_records(page, PERF_RECORD_THROTTLE);
		munmap(page, page->data_offset + page->data_size);
		close(fd);
	}

	EXPECT_GT(samples, 5);
	EXPECT_GT(throttles, 1);
}

EVENT_FIXTURE(misc)
OVER_SOURCE(misc, cycles);

TEST_F(misc, a_tracepoint_adds_up_exactly)
{
	struct perf_event_attr attr;
	struct split split;
	int fds[NR_PARTS];

	if (!tracepoint_attr(&attr, "irq", "softirq_raise"))
		SKIP(return, "tracefs is not mounted");

	start_split(fds, attr, SCOPE_CPU);
	for (int i = 0; i < 20; i++) {
		hit_everywhere();
		spin_ms(5);
		/* On PREEMPT_RT the tick may raise no softirq, but this timer does. */
		usleep(1000);
	}
	split = stop_split(fds);

	EXPECT_EQ(0, unassigned(split));
	EXPECT_GE(split.parts[IN_TASK], 20 * 4);
	EXPECT_GT(split.parts[IN_HARDIRQ], 0);
}

TEST_F(misc, equal_exclusions_share_a_counter)
{
	bool steady = time_is_steady();
	struct split splits[3];
	int fds[3][NR_PARTS];

	SKIP_IF(sharing_missing(event));

	/* Without sharing, these twelve events would not fit on the PMU. */
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		start_split(fds[i], event, SCOPE_CPU);
	EXPECT_STREQ("yes", sharing(fds[0][IN_SOFTIRQ]));
	burn("nested", 20 * MS);

	for (int i = ARRAY_SIZE(fds) - 1; i >= 0; i--) {
		splits[i] = stop_split(fds[i]);
		EXPECT_GT(ns_of(splits[i], IN_HARDIRQ), 19 * MS);
		if (steady)
			EXPECT_LT(splits[i].parts[IN_SOFTIRQ], splits[i].parts[IN_HARDIRQ]);
	}
}

TEST_F(misc, the_mapped_page_under_interrupts)
{
	struct perf_event_attr attr = only(TASK, event);
	struct perf_event_mmap_page *page;
	int fd;

	/* The cycle counter is read through a register of its own on arm64. */
	attr.config = PERF_COUNT_HW_INSTRUCTIONS;
	if (!allow_user_read(&attr))
		SKIP(return, "user space cannot read counters");
	fd = try_open(attr, 0, -1, -1, 0);
	if (fd < 0)
		SKIP(return, "the PMU counts no instructions");
	page = map_event(fd);
	if (!page->cap_user_rdpmc)
		SKIP(return, "user space may not read counters");

	for (int i = 0; i < 20; i++) {
		__u64 before = count_from_page(page), by_read;

		hit_everywhere();
		by_read = count_of(fd);
		EXPECT_LT(before, by_read);
		EXPECT_LE(by_read, count_from_page(page));
		EXPECT_NE(0, page->index);
	}
}

TEST_F(misc, refusals)
{
	struct perf_event_attr clock = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	struct perf_event_attr output = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
	struct perf_event_attr unaware = event_attr(pmu_type("test_core"), 0);

	EXPECT_EQ(-EINVAL, try_open(only(0, event), 0, -1, -1, 0));
	EXPECT_EQ(-EOPNOTSUPP, try_open(only(TASK, unaware), 0, -1, -1, 0));
	EXPECT_EQ(-EOPNOTSUPP, try_open(only(TASK, output), 0, -1, -1, 0));
	EXPECT_EQ(-EOPNOTSUPP, try_open(only(HARDIRQ, sampling(clock, MS)), 0, -1, -1, 0));
}

TEST_F(misc, each_bit_needs_privilege)
{
	event.exclude_kernel = 1;
	become_nobody();

	EXPECT_GE(try_open(event, 0, -1, -1, 0), 0);
	for (int context = TASK; context <= HARDIRQ; context <<= 1)
		EXPECT_EQ(-EACCES, try_open(only(ALL & ~context, event), 0, -1, -1, 0));
}

TEST_HARNESS_MAIN
