// SPDX-License-Identifier: GPL-2.0
/* Check which events share a counter, and the share_reason in fdinfo of those that do not. */
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>

#include "fixture.h"

#define USER_LIMIT 256

SHARE_FIXTURE(rules)
OVER_SOURCE(rules, cpu);
OVER_SOURCE(rules, test_core);

/* A pinned event that takes a general counter, and so lowers free_counters() */
static struct perf_event_attr held(void)
{
	return pinned(other_event(0));
}

TEST_F(rules, events_that_cannot_meet_stay_alone)
{
	struct partner child;
	int fds[2];

	if (partner_fork(&child))
		_exit(partner_wait(&child));

	fds[0] = open_on(source.attr, 0, -1);
	fds[1] = open_on(source.attr, child.pid, -1);
	EXPECT_STREQ("alone", sharing(fds[0]));
	EXPECT_STREQ("alone", sharing(fds[1]));

	/* A second event on the child does not make the parent's event share. */
	EXPECT_STREQ("yes", sharing(open_on(source.attr, child.pid, -1)));
	EXPECT_STREQ("alone", sharing(fds[0]));
	EXPECT_EQ(0, partner_end(&child));
}

TEST_F(rules, one_event_for_each_cpu_stays_alone)
{
	if (other_cpu < 0)
		SKIP(return, "needs two CPUs");

	for (pid_t pid = -1; pid <= 0; pid++) {
		int fds[3] = { open_on(source.attr, pid, home_cpu),
			       open_on(source.attr, pid, other_cpu) };

		EXPECT_STREQ("alone", sharing(fds[0]));
		EXPECT_STREQ("alone", sharing(fds[1]));

		fds[2] = open_on(source.attr, 0, -1);
		EXPECT_STREQ("yes", sharing(fds[0]));
		EXPECT_STREQ("yes", sharing(fds[1]));
		close_all(fds, ARRAY_SIZE(fds));
	}
}

TEST_F(rules, no_share_takes_a_counter)
{
	int before = free_counters(SCOPE_TASK);

	for (int i = 0; i < 3; i++)
		open_event(held(), SCOPE_TASK);
	EXPECT_EQ(before - 1, free_counters(SCOPE_TASK));

	EXPECT_STREQ("no_share", sharing(open_event(unshared(held()), SCOPE_TASK)));
	EXPECT_EQ(before - 2, free_counters(SCOPE_TASK));
}

TEST_F(rules, a_mapped_event_takes_a_counter)
{
	int before = free_counters(SCOPE_TASK), early = open_event(held(), SCOPE_TASK), late;
	bool shares = mapped_events_share();

	map_event(early);
	late = open_event(held(), SCOPE_CPU);
	EXPECT_STREQ(shares ? "yes" : "alone", sharing(late));
	open_event(held(), SCOPE_TASK);
	EXPECT_STREQ(shares ? "yes" : "mapped", sharing(early));
	EXPECT_EQ(before - 2 + shares, free_counters(SCOPE_TASK));

	/* A shared counter has room for only one event whose register user space may read. */
	if (map_event(late)->cap_user_rdpmc || !shares)
		before--;
	EXPECT_EQ(before - 2 + shares, free_counters(SCOPE_TASK));
}

TEST_F(rules, the_sysctl_applies_to_later_events)
{
	int before = free_counters(SCOPE_TASK), old = open_event(held(), SCOPE_TASK), new;

	open_event(held(), SCOPE_TASK);
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_share"), 0));
	new = open_event(held(), SCOPE_TASK);
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_share"), 1));
	open_event(held(), SCOPE_TASK);

	EXPECT_STREQ("yes", sharing(old));
	EXPECT_STREQ("sysctl", sharing(new));
	EXPECT_EQ(before - 2, free_counters(SCOPE_TASK));

	EXPECT_EQ(-EINVAL, set_for_test(SYSCTL("perf_event_share"), 2));
	EXPECT_EQ(-EINVAL, set_for_test(SYSCTL("perf_event_share"), -2));
	EXPECT_EQ(1, read_number(SYSCTL("perf_event_share")));
}

TEST_F(rules, minus_one_ends_sharing_and_loses_no_count)
{
	int cpu = open_event(source.attr, SCOPE_CPU);
	int task = open_event(inherited(source.attr), SCOPE_TASK), spare;
	struct partner child;

	if (partner_fork(&child)) {
		for (; partner_wait(&child); partner_wake(&child))
			work(1);
		_exit(0);
	}
	work(1);
	partner_turn(&child);

	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_share"), -1));
	work(1);
	partner_turn(&child);
	EXPECT_STREQ("sysctl", sharing(cpu));
	EXPECT_STREQ("sysctl", sharing(task));
	EXPECT_STREQ("sysctl", sharing(open_event(disabled(source.attr), SCOPE_TASK)));
	EXPECT_EXACT(cpu, 4);
	EXPECT_EXACT(task, 4);
	EXPECT_EQ(0, partner_end(&child));
	close(cpu);
	close(task);

	/* At -1 the sharers get their own counters at once, for good. Later events share again. */
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_share"), 1));
	spare = free_counters(SCOPE_TASK);
	for (int i = 0; i < 2; i++)
		open_event(held(), SCOPE_CPU);
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_share"), -1));
	EXPECT_EQ(spare - 2, free_counters(SCOPE_TASK));

	ASSERT_EQ(0, set_for_test(SYSCTL("perf_event_share"), 1));
	for (int i = 0; i < 2; i++)
		open_event(held(), SCOPE_CPU);
	EXPECT_EQ(spare - 3, free_counters(SCOPE_TASK));
}

TEST_F(rules, exclusive_groups_and_other_pmus)
{
	struct perf_event_attr attr = source.attr;
	int leader;

	open_event(attr, SCOPE_TASK);
	attr.exclusive = 1;
	leader = open_event(attr, SCOPE_TASK);
	EXPECT_STREQ("exclusive", sharing(leader));
	EXPECT_STREQ("group", sharing(open_in(source.attr, SCOPE_TASK, leader)));

	attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	open_event(attr, SCOPE_TASK);
	EXPECT_STREQ("pmu", sharing(open_event(attr, SCOPE_TASK)));
}

TEST_F(rules, a_difference_in_the_count_keeps_events_apart)
{
	struct perf_event_attr attrs[5];
	int fds[ARRAY_SIZE(attrs)];

	for (int i = 0; i < ARRAY_SIZE(attrs); i++)
		attrs[i] = disabled(source.attr);
	attrs[1] = disabled(other_event(0));
	attrs[2].exclude_user ^= 1;
	attrs[3].exclude_kernel ^= 1;
	attrs[4].exclude_host ^= 1;

	for (int i = 0; i < ARRAY_SIZE(attrs); i++)
		fds[i] = open_event(attrs[i], SCOPE_TASK);
	for (int i = 0; i < ARRAY_SIZE(attrs); i++) {
		EXPECT_STREQ("alone", sharing(fds[i]))
			TH_LOG("difference %d", i);
	}
}

TEST_F(rules, reserved_bits_are_refused)
{
	for (int bit = 40; bit < 64; bit++) {
		struct perf_event_attr attr = source.attr;
		__u64 flags;
		int fd;

		if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
			SKIP(return, "the bits are numbered for little endian");

		/* The flags come right after read_format. */
		memcpy(&flags, (char *)&attr + offsetof(typeof(attr), read_format) + 8, 8);
		flags |= 1ULL << bit;
		memcpy((char *)&attr + offsetof(typeof(attr), read_format) + 8, &flags, 8);

		fd = try_open(attr, 0, -1, -1, 0);
		if (bit == 40 && !pause_missing()) {
			EXPECT_NE(NULL, strstr(info_of(fd), "paused:\tyes"));
			continue;
		}
		/* exclude_test covers the bits for the context levels. */
		if (bit < 44)
			continue;
		EXPECT_TRUE(bit == 44 ? !strcmp("no_share", sharing(fd)) : fd == -EINVAL)
			TH_LOG("bit %d", bit);
	}
}

TEST_F(rules, no_privilege_is_needed)
{
	int root, user;

	source.attr.exclude_kernel = 1;
	leave_counters(1);
	root = open_event(pinned(source.attr), SCOPE_CPU);
	work(1);

	become_nobody();
	user = open_event(source.attr, SCOPE_TASK);
	work(2);
	EXPECT_STREQ("yes", sharing(user));
	EXPECT_EXACT(user, 2);
	EXPECT_EXACT(root, 3);

	/* A compatible event of root's does not spare the user the permission checks. */
	EXPECT_EQ(-EACCES, try_open(source.attr, -1, home_cpu, -1, 0));
}

TEST_F(rules, past_the_limit_events_count_unshared)
{
	int fds[USER_LIMIT][2], first, second;

	source.attr.exclude_kernel = 1;
	become_nobody();

	for (int i = 0; i < USER_LIMIT; i++) {
		fds[i][0] = open_event(disabled(other_event(i)), SCOPE_TASK);
		fds[i][1] = open_event(disabled(other_event(i)), SCOPE_TASK);
	}
	EXPECT_STREQ("yes", sharing(fds[USER_LIMIT - 1][0]));

	first = open_event(source.attr, SCOPE_TASK);
	second = open_event(source.attr, SCOPE_TASK);
	work(1);
	EXPECT_STREQ("limit", sharing(second));
	EXPECT_EXACT(first, 1);
	EXPECT_EXACT(second, 1);

	close_all(fds[0], 2);
	EXPECT_STREQ("yes", sharing(open_event(source.attr, SCOPE_TASK)));
}

TEST_F(rules, without_memory_events_count_unshared)
{
	bool reached = true;
	int fell_back = 0;

	if (!faults_prepare())
		SKIP(return, "needs CONFIG_FAILSLAB");

	/* Fail each allocation of the open in turn. */
	for (int nth = 1; reached; nth++) {
		int fd;

		fail_allocation(nth);
		fd = try_open(source.attr, 0, -1, -1, 0);
		reached = allocation_failed();

		if (fd < 0) {
			EXPECT_EQ(-ENOMEM, fd);
			continue;
		}
		work(1);
		EXPECT_EXACT(fd, 1);
		fell_back += !strcmp(sharing(fd), "memory");
		close(fd);
	}
	EXPECT_EQ(1, fell_back);
}

SHARE_FIXTURE(driver)
OVER_SOURCE(driver, cpu);
OVER_SOURCE(driver, fixed);

/* Returns the raw code of cycles as sysfs has it for x86 or PMUv3, or 0. */
static int cycles_code(void)
{
	FILE *file = fopen(core_pmu_path("events/cpu-cycles"), "r") ?:
		     fopen(core_pmu_path("events/cpu_cycles"), "r");
	int code;

	if (!file)
		return 0;
	if (fscanf(file, "event=%i", &code) != 1)
		code = 0;
	fclose(file);
	return code;
}

static bool has_format(const char *file)
{
	return !access(core_pmu_path(file), F_OK);
}

TEST_F(driver, the_encoding_decides)
{
	struct perf_event_attr generic = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	struct perf_event_attr raw = event_attr(PERF_TYPE_RAW, cycles_code());
	int fd = open_event(generic, SCOPE_TASK);

	if (!raw.config)
		SKIP(return, "the encoding of cycles is not known");

	/* x86's inverted counter mask; PMUv3's 64-bit and user access bits */
	if (has_format("format/inv")) {
		struct perf_event_attr other = raw;

		other.config |= 1 << 23;
		EXPECT_STREQ("alone", sharing(open_event(other, SCOPE_TASK)));
	} else if (has_format("format/rdpmc")) {
		int reader;

		generic.config1 = 1;
		EXPECT_STREQ("alone", sharing(open_event(generic, SCOPE_TASK)));
		generic.config1 = 2;
		reader = open_event(generic, SCOPE_TASK);
		EXPECT_STREQ(mapped_events_share() ? "yes" : "driver", sharing(reader));
		close(reader);
	}

	EXPECT_STREQ("yes", sharing(open_event(raw, SCOPE_TASK)));
	EXPECT_STREQ("yes", sharing(fd));
}

TEST_F(driver, user_and_kernel_counts_do_not_mix)
{
	struct perf_event_attr attrs[3] = { source.attr, source.attr, source.attr };
	int fds[2 * ARRAY_SIZE(attrs)];

	if (!source.modelled)
		SKIP(return, "needs the register model");

	/* work() injects one unit in user mode and two in kernel mode. */
	attrs[1].exclude_user = 1;
	attrs[1].exclude_kernel = 0;
	attrs[2].exclude_kernel = 0;

	leave_counters(3);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_event(attrs[i % 3], SCOPE_TASK);
	work(1);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		EXPECT_EXACT(fds[i], 1 + i % 3);
}

/* Each step overflows the 48-bit register, and the NMI handler reloads the shared counter. */
TEST_F(driver, the_counter_wraps)
{
	const __u64 step = (1ULL << 47) - 1;
	int early, late;

	if (!source.modelled)
		SKIP(return, "needs the register model");

	early = open_event(source.attr, SCOPE_TASK);
	open_event(source.attr, SCOPE_CPU);
	work(1);
	late = open_event(source.attr, SCOPE_TASK);
	for (int i = 0; i < 10; i++)
		ASSERT_EQ(0, write_text(MODEL("inject"), "c0 %llu 0", (unsigned long long)step));

	EXPECT_EQ(10 * step + source.unit, count_of(early));
	EXPECT_EQ(10 * step, count_of(late));
}

TEST_HARNESS_MAIN
