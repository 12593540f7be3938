// SPDX-License-Identifier: GPL-2.0
/*
 * A movable event must count only the thread that it is attached to. A move must preserve the
 * event's count, times, state, ring buffer, sample period, filter and BPF program.
 */
#include <sys/ptrace.h>

#include "bpf.h"
#include "move.h"
#include "probe.h"

MOVE_FIXTURE(any)
OVER_SOURCE(any, cpu);
OVER_SOURCE(any, test_core);
OVER_SOURCE(any, cpu_clock);
OVER_SOURCE(any, task_clock);
OVER_SOURCE(any, page_faults);
OVER_SOURCE(any, tracepoint);
OVER_SOURCE(any, kprobe);
OVER_SOURCE(any, uprobe);
OVER_SOURCE(any, tracefs_uprobe);
OVER_SOURCE(any, breakpoint);

TEST_F(any, a_group_follows_the_work)
{
	struct partner second, third;
	struct reading detached;
	int fd, sibling;

	if (!copies_count())
		SKIP(return, "the emulator can tell only one breakpoint");

	start_worker(&second, other_cpu);
	start_worker(&third, -1);

	fd = open_movable(source.attr, -1, -1);
	sibling = open_movable(source.attr, -1, fd);
	map_event(fd);
	work(1);
	EXPECT_TRUE(stays_at(fd, (struct reading) {}));
	EXPECT_NE(NULL, strstr(info_of(fd), "\nattached:\tno\n"));

	ASSERT_EQ(0, attach(fd, 0));
	EXPECT_NE(NULL, strstr(info_of(sibling), "\nattached:\tyes\n"));
	work(1);
	ASSERT_EQ(0, detach(fd));
	detached = read_event(sibling);
	work(1);
	EXPECT_TRUE(stays_at(sibling, detached));
	EXPECT_FALSE(has_hung_up(fd));

	ASSERT_EQ(0, attach(fd, second.pid));
	have_work_done(&second, 2);
	work(1);
	ASSERT_EQ(0, partner_end(&second));
	EXPECT_TRUE(has_hung_up(fd));
	EXPECT_EQ(-ESRCH, attach(fd, second.pid));
	EXPECT_TRUE(has_hung_up(fd));

	ASSERT_EQ(0, attach(fd, third.pid));
	EXPECT_FALSE(has_hung_up(fd));
	have_work_done(&third, 1);

	/* Move directly from one thread to another. The old thread must add nothing afterwards. */
	ASSERT_EQ(0, attach(fd, 0));
	have_work_done(&third, 1);
	ASSERT_EQ(0, detach(fd));

	EXPECT_EXACT(fd, 4);
	EXPECT_EXACT(sibling, 4);
	EXPECT_EQ(read_event(fd).enabled, read_event(sibling).enabled);
	EXPECT_GT(count_of(sibling), detached.value);
	EXPECT_LT(read_event(fd).enabled, 60000000000);
	partner_end(&third);
}

/* The ways in which an event can lose its thread */
enum { BY_DETACH, BY_EXIT, BY_EXEC, NR_WAYS };

static int open_and_lose_thread(struct perf_event_attr attr, int how)
{
	struct partner child;
	int fd;

	if (partner_fork(&child)) {
		partner_wait(&child);
		if (how == BY_EXEC)
			exec_work(1);
		_exit(0);
	}

	attr.remove_on_exec = how == BY_EXEC;
	fd = open_movable(attr, child.pid, -1);
	if (how == BY_DETACH)
		must(!detach(fd));
	must(!partner_end(&child));
	event_ioctl(fd, PERF_EVENT_IOC_RESET);
	return fd;
}

/* Attach @fd to the caller for one unit of work. Returns true if the count grew. */
static bool counts_here(int fd)
{
	__u64 before = count_of(fd);

	must(!attach(fd, 0));
	work(1);
	must(!detach(fd));
	return count_of(fd) > before;
}

TEST_F(any, ioctls_work_without_a_thread)
{
	for (int how = 0; how < NR_WAYS; how++) {
		int fd = open_and_lose_thread(source.attr, how);

		EXPECT_TRUE(counts_here(fd));
		close(fd);

		fd = open_and_lose_thread(source.attr, how);
		event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
		EXPECT_FALSE(counts_here(fd));
		close(fd);

		fd = open_and_lose_thread(disabled(source.attr), how);
		event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
		event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
		EXPECT_FALSE(counts_here(fd));
		event_ioctl(fd, PERF_EVENT_IOC_RESUME);
		EXPECT_TRUE(counts_here(fd));
		close(fd);
	}
}

TEST_F(any, each_member_keeps_its_state)
{
	int fd = open_movable(disabled(source.attr), 0, -1);
	int off = open_movable(disabled(source.attr), 0, fd);
	int paused = open_movable(source.attr, 0, fd);
	struct partner worker;

	if (!copies_count())
		SKIP(return, "the emulator can tell only one breakpoint");

	start_worker(&worker, other_cpu);
	event_ioctl(paused, PERF_EVENT_IOC_PAUSE);
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);

	ASSERT_EQ(0, attach(fd, worker.pid));
	have_work_done(&worker, 2);
	EXPECT_EXACT(fd, 2);
	EXPECT_TRUE(stays_at(off, (struct reading) {}));
	EXPECT_TRUE(stays_at(paused, (struct reading) {}));

	event_ioctl(paused, PERF_EVENT_IOC_RESUME);
	have_work_done(&worker, 1);
	EXPECT_EXACT(paused, 1);
	partner_end(&worker);
}

MOVE_FIXTURE(shared)
OVER_SOURCE(shared, cpu);
OVER_SOURCE(shared, fixed);
OVER_SOURCE(shared, test_core);
OVER_SOURCE(shared, tracepoint);
OVER_SOURCE(shared, kprobe);
OVER_SOURCE(shared, tracefs_uprobe);

TEST_F(shared, it_shares_with_what_it_meets)
{
	struct partner worker;
	int fd, resident;

	SKIP_IF(sharing_missing(source.attr));

	start_worker(&worker, -1);
	leave_counters(1);
	fd = open_movable(pinned(source.attr), 0, -1);
	work(1);
	resident = open_on(pinned(source.attr), worker.pid, -1);

	ASSERT_EQ(0, attach(fd, worker.pid));
	have_work_done(&worker, 2);
	EXPECT_STREQ("yes", sharing(fd));
	EXPECT_STREQ("yes", sharing(resident));

	ASSERT_EQ(0, detach(fd));
	have_work_done(&worker, 1);
	EXPECT_EXACT(fd, 3);
	EXPECT_EXACT(resident, 3);
	partner_end(&worker);
}

MOVE_FIXTURE(sample)
OVER_SOURCE(sample, tracepoint);
OVER_SOURCE(sample, uprobe);
OVER_SOURCE(sample, breakpoint);

struct id_sample {
	struct perf_event_header header;
	__u32 pid, tid;
	__u64 id;
};

TEST_F(sample, the_period_buffer_and_id_go_along)
{
	struct perf_event_attr attr = sampling(source.attr, 10 * source.unit);
	struct perf_event_mmap_page *page;
	struct id_sample *sample;
	struct partner worker;
	__u64 id;
	int fd;

	start_worker(&worker, other_cpu);
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_ID;
	fd = open_movable(attr, 0, -1);
	page = map_event(fd);
	ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_ID, &id));

	work(6);
	ASSERT_EQ(0, attach(fd, worker.pid));
	have_work_done(&worker, 3);
	EXPECT_EQ(0, count_records(page, PERF_RECORD_SAMPLE));
	have_work_done(&worker, 1);
	ASSERT_EQ(1, count_records(page, PERF_RECORD_SAMPLE));

	sample = (void *)next_record(page, NULL, PERF_RECORD_SAMPLE);
	EXPECT_EQ(worker.pid, sample->tid);
	EXPECT_EQ(id, sample->id);
	partner_end(&worker);
}

TEST_F(sample, period_and_refresh_work_without_a_thread)
{
	for (int how = 0; how < NR_WAYS; how++) {
		int fd = open_and_lose_thread(disabled(sampling(source.attr, 1000)), how);
		struct perf_event_mmap_page *page = map_event(fd);
		__u64 period = source.unit;

		ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_PERIOD, &period));
		ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_REFRESH, 2));
		ASSERT_EQ(0, attach(fd, 0));
		work(4);
		ASSERT_EQ(0, detach(fd));
		EXPECT_EQ(2, count_records(page, PERF_RECORD_SAMPLE));

		/* The refresh count is used up, and another attach does not renew it. */
		EXPECT_FALSE(counts_here(fd));
	}
}

MOVE_FIXTURE(trace)
OVER_SOURCE(trace, tracepoint);

TEST_F(trace, a_filter_goes_along)
{
	int fd = open_movable(source.attr, -1, -1);
	struct partner chosen, other;
	char filter[32];

	start_worker(&chosen, -1);
	start_worker(&other, -1);
	sprintf(filter, "common_pid == %d", chosen.pid);
	ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter));

	ASSERT_EQ(0, attach(fd, other.pid));
	have_work_done(&other, 1);
	ASSERT_EQ(0, attach(fd, chosen.pid));
	have_work_done(&chosen, 2);
	EXPECT_EXACT(fd, 2);
	partner_end(&other);
	partner_end(&chosen);
}

TEST_F(trace, an_exclusion_goes_along)
{
	struct perf_event_attr attr;
	int fd;

	SKIP_IF(exclusion_missing());

	attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS);
	attr.exclude_task = 1;
	fd = open_movable(attr, -1, -1);
	ASSERT_EQ(0, attach(fd, 0));
	if (write_text(TEST_CPU("burn"), "task 0"))
		SKIP(return, "needs CONFIG_PERF_EVENTS_TEST_PMU");
	EXPECT_EQ(0, count_of(fd));
	ASSERT_EQ(0, write_text(TEST_CPU("burn"), "softirq 0"));
	EXPECT_EQ(1, count_of(fd));
}

TEST_F(trace, enable_on_exec_goes_along)
{
	struct perf_event_attr attr = disabled(source.attr);
	struct partner child;
	int fd;

	if (partner_fork(&child)) {
		partner_wait(&child);
		work(1);
		exec_work(2);
	}

	attr.enable_on_exec = 1;
	fd = open_movable(attr, 0, -1);
	ASSERT_EQ(0, attach(fd, child.pid));
	ASSERT_EQ(0, partner_end(&child));
	EXPECT_EXACT(fd, 2);
}

TEST_F(trace, task_data_stays_with_its_thread)
{
	struct partner worker;
	int fd;

	if (pmu_type("test_task0") < 0)
		SKIP(return, "needs CONFIG_PERF_EVENTS_TEST_PMU");

	start_worker(&worker, -1);
	fd = open_movable(event_attr(pmu_type("test_task0"), 0), -1, -1);
	EXPECT_EQ(0, read_number(DEBUGFS("perf_test_task0/live")));

	ASSERT_EQ(0, attach(fd, worker.pid));
	have_work_done(&worker, 50);
	EXPECT_GE(count_of(fd), 50);

	ASSERT_EQ(0, attach(fd, 0));
	usleep(2000);
	EXPECT_GE(count_of(fd), 1);
	EXPECT_LT(count_of(fd), 50);
	EXPECT_EQ(1, read_number(DEBUGFS("perf_test_task0/live")));

	ASSERT_EQ(0, detach(fd));
	EXPECT_EQ(0, read_number(DEBUGFS("perf_test_task0/live")));
	partner_end(&worker);
}

TEST_F(trace, back_to_the_thread_whose_exec_removed_it)
{
	struct perf_event_attr attr = source.attr;
	struct partner child;
	int fd;

	if (partner_fork(&child)) {
		partner_wait(&child);
		work(1);
		must(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		exec_work(2);
	}

	/* An event without remove_on_exec keeps the thread's context alive across the exec. */
	open_on(attr, child.pid, -1);
	attr.remove_on_exec = 1;
	fd = open_movable(attr, child.pid, -1);
	partner_wake(&child);
	ASSERT_EQ(child.pid, waitpid(child.pid, NULL, 0));

	ASSERT_EQ(0, attach(fd, child.pid));
	ASSERT_EQ(0, let_go(child.pid));
	EXPECT_EXACT(fd, 3);
}

/* Returns an attach's kernel instructions per event, for a group of @nr with one ring buffer. */
static __u64 cost_of_attach(int nr, pid_t pid)
{
	struct perf_event_attr dummy = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int leader = open_movable(dummy, -1, -1);
	__u64 cost;

	map_event(leader);
	for (int i = 1; i < nr; i++)
		must(!ioctl(open_movable(dummy, -1, leader), PERF_EVENT_IOC_SET_OUTPUT, leader));

	cost = read_meter();
	must(!attach(leader, pid));
	cost = read_meter() - cost;

	must(!detach(leader));
	return cost / nr;
}

TEST_F(trace, the_cost_is_linear_in_the_group)
{
	struct partner worker;
	__u64 few;

	SKIP_IF(meter_prepare());

	start_worker(&worker, -1);
	few = cost_of_attach(100, worker.pid);
	EXPECT_LT(cost_of_attach(1000, worker.pid), few * 3 / 2);
	EXPECT_EQ(0, partner_end(&worker));
}

MOVE_FIXTURE(probe)
OVER_SOURCE(probe, kprobe);
OVER_SOURCE(probe, uprobe);

TEST_F(probe, a_bpf_program_goes_along)
{
	int muted = open_movable(source.attr, 0, -1), fd = open_movable(source.attr, -1, -1);
	struct partner worker;

	start_worker(&worker, -1);
	ASSERT_EQ(0, ioctl(muted, PERF_EVENT_IOC_SET_BPF, load_verdict(true, false)));
	ASSERT_EQ(0, attach(muted, worker.pid));
	ASSERT_EQ(0, attach(fd, worker.pid));
	have_work_done(&worker, 1);
	EXPECT_EXACT(muted, 0);
	EXPECT_EXACT(fd, 1);
	partner_end(&worker);
}

MOVE_FIXTURE(uprobe)
OVER_SOURCE(uprobe, uprobe);
OVER_SOURCE(uprobe, tracefs_uprobe);

TEST_F(uprobe, only_its_process_has_the_breakpoint)
{
	char clean[4];
	struct partner worker;
	int fd;

	memcpy(clean, probed_function, sizeof(clean));
	start_worker(&worker, -1);

	fd = open_movable(source.attr, -1, -1);
	EXPECT_EQ(0, memcmp(clean, probed_function, sizeof(clean)));
	ASSERT_EQ(0, attach(fd, 0));
	EXPECT_NE(0, memcmp(clean, probed_function, sizeof(clean)));
	ASSERT_EQ(0, attach(fd, worker.pid));
	EXPECT_EQ(0, memcmp(clean, probed_function, sizeof(clean)));

	/* Closing a detached event must not remove the attached event's breakpoint. */
	close(open_movable(source.attr, -1, -1));
	have_work_done(&worker, 1);
	EXPECT_EXACT(fd, 1);
	partner_end(&worker);
}

MOVE_FIXTURE(counter)
OVER_SOURCE(counter, cpu);

TEST_F(counter, a_mapped_page_names_no_register_while_detached)
{
	struct perf_event_attr attr = source.attr;
	struct perf_event_mmap_page *page;
	struct partner worker;
	int fd;

	if (!allow_user_read(&attr))
		SKIP(return, "user space cannot read counters");

	start_worker(&worker, other_cpu);
	fd = open_movable(attr, 0, -1);
	page = map_event(fd);
	if (!page->cap_user_rdpmc) {
		partner_end(&worker);
		SKIP(return, "user space may not read counters");
	}
	work(1);
	EXPECT_NE(0, page->index);

	ASSERT_EQ(0, detach(fd));
	EXPECT_EQ(0, page->index);
	EXPECT_EQ(count_of(fd), page->offset);
	EXPECT_EQ(read_event(fd).enabled, page->time_enabled);

	ASSERT_EQ(0, attach(fd, worker.pid));
	have_work_done(&worker, 1);
	ASSERT_EQ(0, attach(fd, 0));
	work(1);
	EXPECT_NE(0, page->index);
	EXPECT_TRUE(is_count_of(count_from_page(page), 3));
	partner_end(&worker);
}

TEST_F(counter, a_software_leader_still_respects_an_exclusive_group)
{
	struct perf_event_attr clock = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	struct perf_event_attr exclusive = pinned(other_event(0));
	int fd = open_movable(clock, -1, -1), sibling = open_movable(source.attr, -1, fd);

	exclusive.exclusive = 1;
	open_event(exclusive, SCOPE_TASK);
	ASSERT_EQ(0, attach(fd, 0));
	work(1);
	EXPECT_GT(read_event(sibling).enabled, 0);
	EXPECT_EQ(0, read_event(sibling).running);
}

TEST_HARNESS_MAIN
