// SPDX-License-Identifier: GPL-2.0
/*
 * Counting without scheduling events. Once a task or a cgroup has been scheduled out a few
 * times, accumulators count for its events, and the counters keep running. That must save
 * the driver's work, and change no count and no time.
 */
#include <sched.h>
#include <sys/mman.h>

#include "move.h"

/* Longer than a lone event waits for its shared counters, and than a counter stays idle */
#define LONE_MS		60
#define IDLE_MS		400
#define FEW		2
#define MANY		1000

static struct partner worker;
static int fds[MANY];

/* Nothing is accumulated for up to two seconds after the counters have run out. */
static void __attribute__((constructor)) wait_out_contention(void)
{
	usleep(2200000);
}

static const char *prepare(const char *name)
{
	const char *missing = share_prepare(name);

	return missing ?: cgroups_prepare() ? NULL : "needs a cgroup file system";
}

/* Schedule the caller out and in, until its events are accumulated. No work is done. */
static void settle(void)
{
	usleep(LONE_MS * 1000);
	for (int i = 0; i < 3; i++)
		usleep(1000);
}

/* Start the worker in a cgroup that has no events, and come back to CGROUP_INNER. */
static void start_stranger(void)
{
	move_to_cgroup(CGROUP_APART);
	start_worker(&worker, -1);
	move_to_cgroup(CGROUP_INNER);
}

/* Do @units of work, and after each let the stranger do one too. */
static void take_turns(int units)
{
	while (units--) {
		work(1);
		partner_turn(&worker);
	}
}

#define for_each_scope(scope) \
	for (enum scope scope = 0; scope < NR_SCOPES; scope += scope == SCOPE_TASK ? 2 : 1)

PREPARED_FIXTURE(count, prepare);
OVER_SOURCE(count, cpu);
OVER_SOURCE(count, test_core);
OVER_SOURCE(count, tracepoint);
OVER_SOURCE(count, uprobe);

TEST_F(count, a_lone_event_counts_only_its_scope)
{
	start_stranger();
	for_each_scope(scope) {
		int fd = open_event(source.attr, scope);

		settle();
		take_turns(3);
		EXPECT_EXACT(fd, 3);
		take_turns(2);
		EXPECT_EXACT(fd, 5);
		close(fd);
	}
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(count, late_and_early_events_keep_their_own_totals)
{
	start_stranger();
	for_each_scope(scope) {
		for (int i = 0; i < 4; i++) {
			fds[i] = open_event(source.attr, scope);
			settle();
			take_turns(1);
		}
		close(fds[0]);
		take_turns(1);
		for (int i = 1; i < 4; i++)
			EXPECT_EXACT(fds[i], 5 - i);
		close_all(fds + 1, 3);
	}
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(count, a_sleeping_task_is_up_to_date)
{
	struct reading asleep;

	start_stranger();
	for (int i = 0; i < 2; i++)
		fds[i] = open_on(source.attr, worker.pid, -1);
	have_work_done(&worker, 4);
	usleep(1000);

	asleep = read_event(fds[0]);
	EXPECT_TRUE(stays_at(fds[0], asleep));
	EXPECT_EXACT(fds[0], 4);

	event_ioctl(fds[0], PERF_EVENT_IOC_DISABLE);
	have_work_done(&worker, 2);
	EXPECT_EQ(0, partner_end(&worker));
	EXPECT_EXACT(fds[0], 4);
	EXPECT_EXACT(fds[1], 6);
}

TEST_F(count, a_task_on_another_cpu_is_read_and_changed_there)
{
	int *stop = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	if (partner_fork(&worker)) {
		move_to_cpu(other_cpu);
		partner_wake(&worker);
		partner_wait(&worker);
		settle();
		work(3);
		partner_wake(&worker);
		while (!__atomic_load_n(stop, __ATOMIC_RELAXED))
			spin_ms(1);
		work(2);
		_exit(0);
	}
	partner_wait(&worker);
	for (int i = 0; i < 3; i++)
		fds[i] = open_on(source.attr, worker.pid, -1);
	partner_turn(&worker);

	EXPECT_EXACT(fds[0], 3);
	map_event(fds[1]);
	event_ioctl(fds[2], PERF_EVENT_IOC_DISABLE);
	__atomic_store_n(stop, 1, __ATOMIC_RELAXED);

	EXPECT_EQ(0, partner_end(&worker));
	EXPECT_EXACT(fds[0], 5);
	EXPECT_EXACT(fds[1], 5);
	EXPECT_EXACT(fds[2], 3);
}

/* Each change comes after work that no read and no context switch has recorded. */
TEST_F(count, changes_to_a_running_event_lose_nothing)
{
	enum { KEPT, DISABLED, RESET, PAUSED, MAPPED, LEADER, SIBLING, NR };

	start_stranger();
	for_each_scope(scope) {
		struct perf_event_mmap_page *page;

		for (int i = 0; i <= LEADER; i++)
			fds[i] = open_event(source.attr, scope);
		settle();
		work(2);

		event_ioctl(fds[DISABLED], PERF_EVENT_IOC_DISABLE);
		event_ioctl(fds[PAUSED], PERF_EVENT_IOC_PAUSE);
		event_ioctl(fds[RESET], PERF_EVENT_IOC_RESET);
		fds[SIBLING] = open_in(source.attr, scope, fds[LEADER]);
		page = map_event(fds[MAPPED]);
		take_turns(3);

		event_ioctl(fds[DISABLED], PERF_EVENT_IOC_ENABLE);
		event_ioctl(fds[PAUSED], PERF_EVENT_IOC_RESUME);
		settle();
		work(1);
		close(fds[LEADER]);
		take_turns(1);

		EXPECT_EXACT(fds[KEPT], 7);
		EXPECT_EXACT(fds[DISABLED], 4);
		EXPECT_EXACT(fds[PAUSED], 4);
		EXPECT_EXACT(fds[RESET], 5);
		EXPECT_EXACT(fds[MAPPED], 7);
		EXPECT_EXACT(fds[SIBLING], 5);

		munmap(page, page->data_offset + page->data_size);
		close_all(fds, LEADER);
		close(fds[SIBLING]);
	}
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(count, an_event_enabled_beside_accumulated_ones_is_scheduled)
{
	int late;

	start_stranger();
	late = open_on(disabled(unshared(source.attr)), worker.pid, -1);
	for (int i = 0; i < 2; i++)
		fds[i] = open_on(source.attr, worker.pid, -1);
	have_work_done(&worker, 2);
	usleep(1000);

	event_ioctl(late, PERF_EVENT_IOC_ENABLE);
	have_work_done(&worker, 3);
	EXPECT_EXACT(late, 3);
	EXPECT_EXACT(fds[0], 5);
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(count, a_mapped_page_starts_with_the_count_of_a_sleeping_task)
{
	start_stranger();
	for (int i = 0; i < 2; i++)
		fds[i] = open_on(source.attr, worker.pid, -1);
	have_work_done(&worker, 4);
	usleep(1000);

	EXPECT_TRUE(is_count_of(map_event(fds[0])->offset, 4));
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(count, children_inherit_accumulated_events)
{
	for (int i = 0; i < 2; i++)
		fds[i] = open_event(inherited(source.attr), SCOPE_TASK);
	/* This one keeps the contexts from being swapped. */
	fds[2] = open_event(source.attr, SCOPE_TASK);
	settle();
	work(1);

	start_worker(&worker, -1);
	take_turns(4);
	EXPECT_EXACT(fds[0], 9);
	EXPECT_EQ(0, partner_end(&worker));
	EXPECT_EXACT(fds[1], 9);
	EXPECT_EXACT(fds[2], 5);
}

TEST_F(count, a_move_takes_the_count_along)
{
	start_stranger();
	for (int i = 0; i < 2; i++)
		fds[i] = open_movable(source.attr, 0, -1);
	settle();
	work(2);

	ASSERT_EQ(0, attach(fds[0], worker.pid));
	have_work_done(&worker, 5);
	work(1);
	EXPECT_EXACT(fds[0], 7);
	EXPECT_EXACT(fds[1], 3);
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(count, nested_cgroups_follow_a_task_that_moves)
{
	int outer = open_event(source.attr, SCOPE_CGROUP);
	int inner = open_event(source.attr, SCOPE_NESTED_CGROUP);

	start_stranger();
	settle();
	take_turns(1);
	move_to_cgroup(CGROUP_OUTER);
	take_turns(2);
	move_to_cgroup(CGROUP_APART);
	take_turns(4);
	move_to_cgroup(CGROUP_INNER);
	work(8);

	EXPECT_EXACT(outer, 11);
	EXPECT_EXACT(inner, 9);
	EXPECT_LT(read_event(inner).enabled, read_event(outer).enabled);
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(count, ending_all_sharing_loses_nothing)
{
	start_stranger();
	for (int i = 0; i < 4; i++)
		fds[i] = open_event(source.attr, i < 2 ? SCOPE_TASK : SCOPE_CGROUP);
	settle();
	work(2);

	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_share"), -1));
	take_turns(3);
	for (int i = 0; i < 4; i++)
		EXPECT_EXACT(fds[i], 5);
	EXPECT_EQ(0, partner_end(&worker));
}

PREPARED_FIXTURE(software, prepare);
OVER_SOURCE(software, page_faults);
OVER_SOURCE(software, task_clock);
OVER_SOURCE(software, cpu_clock);

/* The twin is scheduled as on any kernel. */
TEST_F(software, counts_as_an_unshared_twin_does)
{
	bool is_clock = source.attr.config != PERF_COUNT_SW_PAGE_FAULTS;
	struct reading ours, twins;
	int twin;

	start_stranger();
	usleep(1000);
	twin = open_on(unshared(source.attr), worker.pid, -1);
	for (int i = 0; i < 2; i++)
		fds[i] = open_on(source.attr, worker.pid, -1);
	EXPECT_STREQ(is_clock ? "pmu" : "yes", sharing(fds[0]));

	for (int i = 0; i < 8; i++) {
		take_turns(1);
		if (i == 4)
			map_event(fds[1]);
	}
	EXPECT_EQ(0, partner_end(&worker));

	twins = read_event(twin);
	for (int i = 0; i < 2; i++) {
		ours = read_event(fds[i]);
		EXPECT_EQ(twins.enabled, ours.enabled);
		EXPECT_EQ(twins.running, ours.running);
		EXPECT_GT(ours.value, 0);

		/* cpu-clock reads the clock by itself, a little after its context does. */
		EXPECT_LE(llabs((long long)(ours.value - twins.value)),
			  source.attr.config == PERF_COUNT_SW_CPU_CLOCK ? twins.value / 4 : 0);
	}
}

TEST_F(software, each_context_switch_counts_once)
{
	struct perf_event_attr attr = source.attr;
	int twin;

	attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	start_stranger();
	usleep(1000);
	twin = try_open(unshared(attr), cgroup_fd(CGROUP_APART), home_cpu, -1,
			PERF_FLAG_PID_CGROUP);
	for (int i = 0; i < 2; i++)
		fds[i] = open_on(attr, worker.pid, -1);
	take_turns(20);
	usleep(1000);

	EXPECT_GE(count_of(fds[0]), 20);
	EXPECT_EQ(count_of(twin), count_of(fds[0]));
	EXPECT_EQ(0, partner_end(&worker));
}

/* Leave the worker with two accumulated events, and their counter idle. */
static void leave_a_counter_idle(struct perf_event_attr attr)
{
	start_stranger();
	for (int i = 0; i < 2; i++)
		fds[i] = open_on(attr, worker.pid, -1);
	have_work_done(&worker, 3);
}

PREPARED_FIXTURE(kept, prepare);
OVER_SOURCE(kept, test_core);

#define counters_in_use() read_number(TEST_CORE("in_use"))

TEST_F(kept, an_idle_counter_goes_with_its_last_event)
{
	leave_a_counter_idle(source.attr);
	EXPECT_EQ(1, counters_in_use());
	close_all(fds, 2);
	EXPECT_EQ(0, counters_in_use());
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(kept, an_idle_counter_expires)
{
	leave_a_counter_idle(source.attr);
	EXPECT_EQ(1, counters_in_use());
	spin_ms(IDLE_MS);
	EXPECT_EQ(0, counters_in_use());

	have_work_done(&worker, 2);
	EXPECT_EXACT(fds[0], 5);
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(kept, an_idle_counter_goes_with_its_pmu)
{
	leave_a_counter_idle(source.attr);
	write_at_end(TEST_CORE("registered"), "1");
	ASSERT_EQ(0, write_text(TEST_CORE("registered"), "0"));
	EXPECT_EQ(0, counters_in_use());
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(kept, a_vm_separates_accumulated_events)
{
	struct perf_event_attr host = source.attr;

	host.exclude_guest = 1;
	fds[0] = open_event(source.attr, SCOPE_TASK);
	fds[1] = open_event(host, SCOPE_TASK);
	settle();
	work(1);

	write_at_end(TEST_CORE("vm"), "0");
	ASSERT_EQ(0, write_text(TEST_CORE("vm"), "1"));
	ASSERT_EQ(0, write_text(TEST_CORE("inject"), "1 %llu guest", 2 * source.unit));
	EXPECT_EXACT(fds[0], 3);
	EXPECT_EXACT(fds[1], 1);
}

/* The peek file reads the event as a BPF program does. */
TEST_F(kept, bpf_sees_an_up_to_date_count)
{
	int fd = open_event(source.attr, SCOPE_TASK);

	settle();
	work(2);
	ASSERT_EQ(0, write_text(TEST_CORE("peek"), "%d", fd));
	EXPECT_TRUE(is_count_of(read_number(TEST_CORE("peek")), 2));
}

/* What @meter gains in the cheapest of several round trips */
static long long cost_of_turn(long long (*meter)(void))
{
	long long least = -1;

	settle();
	for (int i = 0; i < 20; i++) {
		long long cost = meter();

		partner_turn(&worker);
		cost = meter() - cost;
		if (least < 0 || cost < least)
			least = cost;
	}
	return least;
}

static long long driver_calls(void)
{
	return read_number(TEST_CORE("calls"));
}

/* The stranger has events too, so each of the two switches has a counter to read. */
TEST_F(kept, a_switch_reads_each_counter_once)
{
	start_stranger();
	for (int i = 0; i < 8; i++)
		open_on(i & 1 ? source.attr : other_event(0), i & 2 ? worker.pid : 0, -1);
	open_event(source.attr, SCOPE_CGROUP);

	EXPECT_EQ(4, cost_of_turn(driver_calls));
	EXPECT_EQ(0, partner_end(&worker));
}

static int instructions_fd;

static long long instructions(void)
{
	return count_of(instructions_fd);
}

TEST_F(kept, a_switch_costs_the_same_for_any_number_of_events)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	struct sched_param first = { .sched_priority = 1 };
	struct perf_event_attr kinds[] = {
		source.attr,
		event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK),
		event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES),
	};

	SKIP_IF(meter_prepare());
	start_stranger();
	instructions_fd = open_event(pinned(unshared(attr)), SCOPE_CPU);

	/* The fair scheduler's own cost varies by a tenth from one round trip to another. */
	sched_setscheduler(0, SCHED_FIFO, &first);
	sched_setscheduler(worker.pid, SCHED_FIFO, &first);

	for_each_scope(scope) {
		for (int kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
			long long few = 0;

			for (int i = 0; i < MANY; i++) {
				if (i == FEW)
					few = cost_of_turn(instructions);
				fds[i] = open_event(kinds[kind], scope);
			}
			EXPECT_LT(cost_of_turn(instructions), few + few / 50)
				TH_LOG("scope %d, kind %d", scope, kind);
			close_all(fds, MANY);
		}
	}
	EXPECT_EQ(0, partner_end(&worker));
}

/* How many more cycles than instructions a group on the worker counts over some turns */
static long long extra_cycles(bool no_share)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	long long extra;

	attr.no_share = no_share;
	fds[0] = open_on(attr, worker.pid, -1);
	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	fds[1] = try_open(attr, worker.pid, -1, fds[0], 0);

	settle();
	have_work_done(&worker, 20);
	usleep(1000);
	extra = count_of(fds[1]) - count_of(fds[0]);
	close_all(fds, 2);
	return extra;
}

TEST_F(kept, the_events_of_a_group_count_equally_long)
{
	SKIP_IF(meter_prepare());
	start_stranger();
	if (extra_cycles(true))
		SKIP(return, "needs an emulator that takes one cycle for each instruction");

	EXPECT_EQ(0, extra_cycles(false));
	EXPECT_EQ(0, partner_end(&worker));
}

static const char *prepare_model(const char *name)
{
	return prepare(name) ?: source.modelled ? NULL : "needs the register model";
}

PREPARED_FIXTURE(registers, prepare_model);
OVER_SOURCE(registers, cpu);

static long long register_writes(void)
{
	return read_number(MODEL("writes"));
}

TEST_F(registers, a_switch_writes_none)
{
	start_stranger();
	/* Even the watchdog's kind of event stays where it is. */
	open_event(pinned(unshared(other_event(0))), SCOPE_CPU);

	for_each_scope(scope) {
		int fd = open_event(source.attr, scope);

		EXPECT_EQ(0, cost_of_turn(register_writes));
		close(fd);
	}
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(registers, a_swap_of_unshared_events_writes_none)
{
	int fd = open_event(inherited(unshared(source.attr)), SCOPE_TASK);

	start_worker(&worker, -1);
	EXPECT_EQ(0, cost_of_turn(register_writes));
	EXPECT_EXACT(fd, 20);
	EXPECT_EQ(0, partner_end(&worker));
}

/* The remaining tests run out of counters, which is why they come last. */
static const char *prepare_uncontended(const char *name)
{
	wait_out_contention();
	return prepare(name);
}

PREPARED_FIXTURE(leak, prepare_uncontended);
OVER_SOURCE(leak, cpu);

/* Returns how many of the first @nr registers count the caller's work. */
static int count_running_registers(int nr)
{
	__u32 before[MAX_FILLERS];
	int running = 0;

	for (int i = 0; i < nr; i++)
		before[i] = read_register(i);
	work(2);
	for (int i = 0; i < nr; i++)
		running += (__u32)(read_register(i) - before[i]) >= source.unit;
	return running;
}

TEST_F(leak, an_idle_counter_is_gone_before_a_reader_runs)
{
	struct perf_event_attr key = other_event(0);
	int nr = free_counters(SCOPE_TASK);

	/* First the access comes while the counter is idle, then the other way round. */
	leave_a_counter_idle(source.attr);
	if (!source.unit || !allow_user_read(&key) ||
	    !map_event(open_event(key, SCOPE_TASK))->cap_user_rdpmc)
		SKIP(return, "user space cannot read a counter of instructions");
	EXPECT_EQ(0, count_running_registers(nr));

	have_work_done(&worker, 2);
	EXPECT_EQ(0, count_running_registers(nr));
	EXPECT_EXACT(fds[0], 5);
	EXPECT_EQ(0, partner_end(&worker));
}

PREPARED_FIXTURE(place, prepare_uncontended);
OVER_SOURCE(place, cpu);
OVER_SOURCE(place, test_core);

TEST_F(place, an_idle_counter_gives_way)
{
	int all = free_counters(SCOPE_CPU);

	leave_a_counter_idle(source.attr);
	EXPECT_EQ(all, free_counters(SCOPE_CPU));
	have_work_done(&worker, 2);
	EXPECT_EXACT(fds[0], 5);
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(place, time_without_a_counter_is_not_running_time)
{
	struct reading before, after;

	/* Cycles can have a counter of their own, which no other event takes. */
	leave_a_counter_idle(source.unit ? source.attr : other_event(0));
	usleep(1000);
	before = read_event(fds[0]);
	leave_counters(0);
	have_work_done(&worker, 2);

	after = read_event(fds[0]);
	EXPECT_EQ(before.value, after.value);
	EXPECT_EQ(before.running, after.running);
	EXPECT_GT(after.enabled, before.enabled);
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(place, a_running_accumulator_gives_way_to_a_pinned_event)
{
	int all = free_counters(SCOPE_CPU);

	for_each_scope(scope) {
		int fd = open_event(source.attr, scope);

		settle();
		work(2);
		EXPECT_EQ(all, free_counters(SCOPE_CPU));
		EXPECT_TRUE(is_count_of(count_of(fd), 2));
		close(fd);
		wait_out_contention();
	}
}

TEST_F(place, a_pinned_event_keeps_its_rank)
{
	int all = free_counters(SCOPE_CPU);

	leave_a_counter_idle(pinned(source.attr));
	for (int i = 0; i < all; i++)
		open_event(unshared(other_event(i)), SCOPE_CPU);
	have_work_done(&worker, 2);
	EXPECT_EXACT(fds[0], 5);
	EXPECT_EQ(0, partner_end(&worker));
}

TEST_F(place, an_exclusive_event_waits_for_an_accumulated_one)
{
	struct perf_event_attr attr = other_event(0);
	struct reading before, after, exclusive;

	fds[0] = open_event(source.attr, SCOPE_TASK);
	settle();
	before = read_event(fds[0]);

	/* Both are flexible, so they take turns, as on any kernel. */
	attr.exclusive = 1;
	fds[1] = open_event(attr, SCOPE_TASK);
	spin_ms(20);
	exclusive = read_event(fds[1]);
	after = read_event(fds[0]);
	EXPECT_LE(exclusive.running + after.running - before.running,
		  after.enabled - before.enabled);
}

TEST_HARNESS_MAIN
