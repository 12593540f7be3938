// SPDX-License-Identifier: GPL-2.0
/* What fdinfo, sysfs and debugfs say about the use of counters */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>

#include "fixture.h"
#include "probe.h"

static char figures[PATH_MAX];

/* Returns the value of a line of fdinfo, in a static buffer. */
static const char *info(int fd, const char *key)
{
	static char value[64];
	char prefix[64];
	const char *line;

	snprintf(prefix, sizeof(prefix), "\n%s:\t", key);
	line = strstr(info_of(fd), prefix);
	if (!line || sscanf(line + strlen(prefix), "%63s", value) != 1)
		return "(absent)";
	return value;
}

static long long figure(const char *name)
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%s/%s", figures, name);
	return read_number(path);
}

static void find_figures(int type)
{
	glob_t found;

	must(!glob("/sys/bus/event_source/devices/*/type", 0, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];

		if (read_number(path) == type)
			sprintf(figures, "%.*s/counters", (int)(strrchr(path, '/') - path), path);
	}
	globfree(&found);
}

static const char *prepare(const char *name)
{
	const char *missing = share_prepare(name);
	int fd;

	if (missing)
		return missing;

	/* Cycles can have a counter to themselves, which no filler takes. */
	if (!source.unit)
		source.attr = other_event(9);

	fd = open_event(disabled(source.attr), SCOPE_CPU);
	find_figures(atoi(info(fd, "pmu_type")));
	close(fd);
	return feature_missing(!access(figures, F_OK), "the kernel does not show its counters");
}

PREPARED_FIXTURE(status, prepare);
OVER_SOURCE(status, cpu);
OVER_SOURCE(status, test_core);

TEST_F(status, fdinfo_tells_events_apart)
{
	struct perf_event_attr attr = pinned(source.attr);
	int task = open_event(source.attr, SCOPE_TASK), wide;
	__u64 id;

	attr.exclude_kernel = 0;
	attr.exclude_user = 1;
	attr.exclude_hv = 1;
	wide = open_event(attr, SCOPE_CPU);
	ASSERT_EQ(0, ioctl(wide, PERF_EVENT_IOC_ID, &id));

	EXPECT_EQ(id, strtoull(info(wide, "event_id"), NULL, 10));
	EXPECT_STREQ("cpu", info(wide, "scope"));
	EXPECT_EQ(home_cpu, atoi(info(wide, "cpu")));
	EXPECT_STREQ("yes", info(wide, "pinned"));
	EXPECT_STREQ("user,hv", info(wide, "exclude"));

	EXPECT_STREQ("task", info(task, "scope"));
	EXPECT_STREQ("-1", info(task, "cpu"));
	EXPECT_STREQ("no", info(task, "pinned"));
	EXPECT_STREQ(source.attr.exclude_kernel ? "kernel" : "none", info(task, "exclude"));
}

TEST_F(status, states_of_a_task_event)
{
	struct partner child;
	int fd;

	if (partner_fork(&child)) {
		while (partner_wait(&child))
			partner_wake(&child);
		_exit(0);
	}
	partner_turn(&child);
	usleep(20000);

	fd = open_on(disabled(source.attr), child.pid, -1);
	EXPECT_STREQ("disabled", info(fd, "state"));
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	EXPECT_STREQ("idle", info(fd, "state"));
	EXPECT_STREQ("no", info(fd, "has_run"));

	/* The second turn finds the event accumulated. */
	for (int i = 0; i < 2; i++) {
		usleep(30000);
		partner_turn(&child);
		usleep(20000);
		EXPECT_STREQ("idle", info(fd, "state"));
		EXPECT_STREQ("yes", info(fd, "has_run"));
	}

	partner_end(&child);
	EXPECT_STREQ("exited", info(fd, "state"));
	EXPECT_STREQ("none", info(fd, "wait_reason"));
}

TEST_F(status, states_of_a_cgroup_event)
{
	int fd;

	if (!cgroups_prepare())
		SKIP(return, "needs the perf_event cgroup controller");

	fd = open_event(source.attr, SCOPE_CGROUP);
	EXPECT_STREQ("cgroup", info(fd, "scope"));
	for (int i = 0; i < 2; i++) {
		EXPECT_STREQ("running", info(fd, "state"));
		move_to_cgroup(CGROUP_APART);
		EXPECT_STREQ("idle", info(fd, "state"));
		usleep(30000);
		move_to_cgroup(CGROUP_INNER);
	}
}

TEST_F(status, events_that_never_ran)
{
	int first, second, failed;

	leave_counters(0);
	first = open_event(source.attr, SCOPE_CPU);
	second = open_event(source.attr, SCOPE_CPU);
	failed = open_event(pinned(other_event(1)), SCOPE_CPU);
	spin_ms(20);

	EXPECT_STREQ("yes", sharing(first));
	EXPECT_STREQ("waiting", info(first, "state"));
	EXPECT_STREQ("no", info(first, "has_run"));
	EXPECT_STREQ("0", info(second, "counter_users"));
	EXPECT_STRNE("none", info(second, "wait_reason"));
	EXPECT_STRNE("(absent)", info(second, "wait_reason"));

	EXPECT_STREQ("error", info(failed, "state"));
	EXPECT_STREQ("no_counter", info(failed, "wait_reason"));
}

TEST_F(status, a_parent_shows_that_its_child_waited)
{
	struct perf_event_attr attr = inherited(disabled(source.attr));
	int fd;

	leave_counters(0);
	attr.enable_on_exec = 1;
	fd = open_event(attr, SCOPE_TASK);
	EXPECT_STREQ("none", info(fd, "wait_reason"));

	ASSERT_EQ(0, let_go(exec_and_hold(1)));
	EXPECT_STREQ("no_counter", info(fd, "wait_reason"));
	EXPECT_STREQ("no", info(fd, "has_run"));
}

TEST_F(status, an_ordinary_user_learns_nothing_of_others)
{
	struct perf_event_attr attr = pinned(other_event(0));
	int fd;

	attr.exclusive = 1;
	open_event(attr, SCOPE_CPU);
	fd = open_event(source.attr, SCOPE_TASK);
	EXPECT_STREQ("exclusive", info(fd, "wait_reason"));

	become_nobody();
	EXPECT_STREQ("no_counter", info(fd, "wait_reason"));
	EXPECT_STREQ("(absent)", info(fd, "counter_users"));
	EXPECT_EQ(-1, figure("free"));
	EXPECT_EQ(-1, figure("saved"));
	EXPECT_EQ(-1, figure("multiplexed_ns"));
	EXPECT_EQ(-1, figure("pinned_errors"));
	EXPECT_EQ(-1, open(DEBUGFS("perf_counters"), O_RDONLY));
}

TEST_F(status, counters_free_and_saved)
{
	long long free = figure("free"), saved = figure("saved");
	int wide, fds[3];

	EXPECT_LE(free_counters(SCOPE_CPU), figure("total"));
	wide = open_event(source.attr, SCOPE_CPU);
	EXPECT_STREQ("1", info(wide, "counter_users"));
	EXPECT_EQ(free - 1, figure("free"));

	for (int i = 0; i < 3; i++)
		fds[i] = open_event(source.attr, SCOPE_TASK);
	open_event(unshared(source.attr), SCOPE_TASK);

	/* Scheduled as usual, and then accumulated */
	for (int i = 0; i < 2; i++) {
		EXPECT_STREQ("running", info(fds[0], "state"));
		EXPECT_STREQ("4", info(fds[0], "counter_users"));
		EXPECT_EQ(free - 2, figure("free"));
		EXPECT_EQ(saved + 3, figure("saved"));
		usleep(1000);
	}

	close_all(fds, 3);
	EXPECT_STREQ("yes", sharing(wide));
	EXPECT_STREQ("1", info(wide, "counter_users"));
	EXPECT_EQ(saved, figure("saved"));
}

TEST_F(status, time_is_multiplexed_only_while_a_group_waits)
{
	long long before;

	/* Without sharing these would rotate, and the kernel goes through the motions. */
	leave_counters(1);
	open_event(source.attr, SCOPE_CPU);
	open_event(source.attr, SCOPE_CPU);
	close(open_event(other_event(1), SCOPE_CPU));
	spin_ms(50);
	before = figure("multiplexed_ns");
	spin_ms(100);
	EXPECT_EQ(before, figure("multiplexed_ns"));

	open_event(other_event(1), SCOPE_CPU);
	spin_ms(100);
	EXPECT_LT(before, figure("multiplexed_ns"));
}

TEST_F(status, pinned_errors_are_those_of_the_moment)
{
	long long before = figure("pinned_errors");
	int holder, first, second;

	leave_counters(1);
	holder = open_event(pinned(other_event(0)), SCOPE_CPU);
	first = open_event(pinned(other_event(1)), SCOPE_CPU);
	second = open_event(pinned(other_event(2)), SCOPE_TASK);
	EXPECT_EQ(before + 2, figure("pinned_errors"));

	event_ioctl(first, PERF_EVENT_IOC_ENABLE);
	EXPECT_EQ(before + 2, figure("pinned_errors"));
	close(second);
	EXPECT_EQ(before + 1, figure("pinned_errors"));

	close(holder);
	event_ioctl(first, PERF_EVENT_IOC_ENABLE);
	EXPECT_EQ(before, figure("pinned_errors"));
}

/* An event that is not inherited keeps a child's context from being swapped with the caller's. */
static void prevent_swaps(void)
{
	open_event(disabled(other_event(1)), SCOPE_TASK);
}

TEST_F(status, a_close_ends_the_errors_of_inherited_events)
{
	long long before = figure("pinned_errors");
	struct partner child;
	int fd;

	leave_counters(1);
	fd = open_event(inherited(pinned(source.attr)), SCOPE_TASK);
	prevent_swaps();
	if (partner_fork(&child)) {
		close(fd);
		while (partner_wait(&child))
			partner_wake(&child);
		_exit(0);
	}

	open_event(pinned(other_event(0)), SCOPE_CPU);
	partner_turn(&child);
	EXPECT_EQ(before + 2, figure("pinned_errors"));

	close(fd);
	EXPECT_EQ(before, figure("pinned_errors"));
}

/* Returns how many lines of the debugfs file contain @text, and keeps the last in @found. */
static int find_lines(const char *text, char found[static 1024])
{
	FILE *file = fopen(DEBUGFS("perf_counters"), "r");
	char line[1024];
	int nr = 0;

	must(file);
	while (fgets(line, sizeof(line), file)) {
		if (strstr(line, text)) {
			strcpy(found, line);
			nr++;
		}
	}
	fclose(file);
	return nr;
}

static long long listed(int fd, const char *key)
{
	char text[64], line[1024], *value;

	sprintf(text, " id=%s ", info(fd, "event_id"));
	if (find_lines(text, line) != 1)
		return -2;

	sprintf(text, " %s=", key);
	value = strstr(line, text);
	return value ? atoll(value + strlen(text)) : -2;
}

static const char *list_missing(void)
{
	return access(DEBUGFS("perf_counters"), R_OK) ? "needs debugfs mounted" : NULL;
}

TEST_F(status, the_list_shows_who_shares_with_whom)
{
	int wide = open_event(source.attr, SCOPE_CPU), own;
	int task = open_event(inherited(source.attr), SCOPE_TASK);
	char text[64], line[1024];
	struct partner child;

	SKIP_IF(list_missing());
	own = open_event(unshared(source.attr), SCOPE_CPU);
	ASSERT_EQ(0, write_text("/proc/self/comm", "a b\\c"));
	prevent_swaps();
	if (partner_fork(&child))
		_exit(partner_wait(&child));

	EXPECT_EQ(getpid(), listed(wide, "owner"));
	EXPECT_LT(0, listed(wide, "shared"));
	EXPECT_EQ(listed(wide, "shared"), listed(task, "shared"));
	EXPECT_EQ(listed(wide, "counter"), listed(task, "counter"));
	EXPECT_EQ(0, listed(own, "shared"));
	EXPECT_NE(listed(wide, "counter"), listed(own, "counter"));

	sprintf(text, " parent=%s ", info(task, "event_id"));
	ASSERT_EQ(1, find_lines(text, line));
	sprintf(text, " target=%d ", child.pid);
	EXPECT_NE(NULL, strstr(line, text));
	EXPECT_NE(NULL, strstr(line, " comm=a\\040b\\134c\n"));
}

TEST_F(status, the_list_is_whole_while_events_close)
{
	char text[64], line[1024];
	pid_t churner;

	SKIP_IF(list_missing());
	churner = fork();
	if (!churner) {
		if (other_cpu >= 0)
			move_to_cpu(other_cpu);
		for (int i = 0;; i++) {
			int fd = open_on(inherited(other_event(i % 4)), 0, -1);

			if (i % 8 == 0 && !fork())
				_exit(0);
			close(fd);
			waitpid(-1, NULL, WNOHANG);
		}
	}

	for (int i = 0; i < 300; i++)
		open_event(disabled(source.attr), SCOPE_CPU);

	sprintf(text, " owner=%d ", getpid());
	for (int i = 0; i < 20; i++)
		EXPECT_EQ(300, find_lines(text, line));
	kill(churner, SIGKILL);
	waitpid(churner, NULL, 0);
}

TEST_F(status, looking_sends_no_ipi)
{
	int fd, calls, rounds = 20;
	struct perf_event_attr attr;
	__u64 before;

	SKIP_IF(list_missing() ?: exclusion_missing());
	if (other_cpu < 0 || !tracepoint_attr(&attr, "csd", "csd_queue_cpu"))
		SKIP(return, "needs two CPUs, and the tracepoint of cross-CPU calls");

	attr.exclude_softirq = 1;
	attr.exclude_hardirq = 1;
	calls = open_event(attr, SCOPE_TASK);
	open_on(source.attr, -1, other_cpu);
	fd = open_on(source.attr, -1, other_cpu);

	before = count_of(calls);
	for (int i = 0; i < rounds; i++) {
		ASSERT_EQ(other_cpu, listed(fd, "oncpu"));
		ASSERT_LE(1, figure("saved"));
	}

	/* The occasional wakeup of a kernel thread is a cross-CPU call too. */
	EXPECT_GT(rounds / 2, count_of(calls) - before);

	before = count_of(calls);
	read_event(fd);
	EXPECT_LT(before, count_of(calls));
}

TEST_HARNESS_MAIN
