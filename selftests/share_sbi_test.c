// SPDX-License-Identifier: GPL-2.0
/*
 * Counter sharing on the hardware counters of RISC-V's SBI PMU. The other programs use its
 * firmware counters; see sbi.h. On any other architecture this program has no tests.
 */
#include <setjmp.h>

#include "fixture.h"

#ifdef __riscv

/* More than the architecture has counters */
#define NR_TWINS	40
#define NR_CSRS		32
#define CSR_TIME	1
#define INSTRUCTIONS	20000000

enum { USER_ACCESS = 1, LEGACY = 2 };

static struct perf_event_attr instructions(void)
{
	return event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
}

/* The @nr-th of four different events that only a programmable counter can count */
static struct perf_event_attr tlb_misses(int nr)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HW_CACHE,
						 PERF_COUNT_HW_CACHE_RESULT_MISS << 16);

	attr.config |= nr & 1 ? PERF_COUNT_HW_CACHE_ITLB : PERF_COUNT_HW_CACHE_DTLB;
	attr.exclude_kernel = nr >> 1;
	return attr;
}

static const char *prepare(const char *name)
{
	const char *missing = machine_prepare() ?: sharing_missing(instructions());

	if (missing)
		return missing;
	if (set_for_test(SYSCTL("perf_user_access"), USER_ACCESS))
		return "needs the SBI PMU";

	for (int nr = 0; nr < 4; nr++) {
		int fd = try_open(tlb_misses(nr), 0, -1, -1, 0);

		if (fd < 0)
			return "needs filters, and events for TLB misses";
		close(fd);
	}
	return NULL;
}

static void run_instructions(void)
{
	unsigned long left = INSTRUCTIONS / 2;

	asm volatile("1: addi %0, %0, -1; bnez %0, 1b" : "+r"(left));
}

/* The count can include the kernel: QEMU 7.2 ignores the filters. */
static bool has_count_of(int fd, int runs)
{
	__u64 count = count_of(fd);

	if (is_full(fd) && (count + INSTRUCTIONS / 2) / INSTRUCTIONS == runs &&
	    count >= (__u64)runs * INSTRUCTIONS)
		return true;

	ksft_print_msg("counted %llu in %d runs\n", (unsigned long long)count, runs);
	return false;
}

/* The number of a CSR is part of the instruction, so jump into a table of reads. */
static void read_csr(int csr)
{
	unsigned long target;

	asm volatile(".option push; .option norvc\n"
		     "lla %0, 1f; add %0, %0, %1; jr %0\n"
		     "1: .set csr, 0xc00\n"
		     ".rept 32; csrrs %0, csr, zero; j 2f; .set csr, csr + 1; .endr\n"
		     "2: .option pop" : "=&r"(target) : "r"(8L * csr));
}

static sigjmp_buf refused;

static void on_sigill(int signal)
{
	siglongjmp(refused, 1);
}

static bool can_read(int csr)
{
	if (sigsetjmp(refused, 1))
		return false;

	read_csr(csr);
	return true;
}

/* Returns a mask of the counters that the caller can read. */
static __u64 readable_counters(void)
{
	__u64 mask = 0;

	signal(SIGILL, on_sigill);
	for (int csr = 0; csr < NR_CSRS; csr++)
		mask |= (__u64)(csr != CSR_TIME && can_read(csr)) << csr;
	signal(SIGILL, SIG_DFL);
	return mask;
}

PREPARED_FIXTURE(sbi, prepare)
OVER_SOURCE(sbi, cpu);

TEST_F(sbi, more_twins_than_counters)
{
	struct partner busy;
	int fds[NR_TWINS];

	if (partner_fork(&busy)) {
		while (partner_wait(&busy)) {
			run_instructions();
			partner_wake(&busy);
		}
		_exit(0);
	}

	for (int i = 0; i < NR_TWINS; i++)
		fds[i] = open_event(disabled(instructions()), i % 2 ? SCOPE_CPU : SCOPE_TASK);
	for (int i = 0; i < NR_TWINS; i++)
		event_ioctl(fds[i], PERF_EVENT_IOC_ENABLE);
	for (int i = 0; i < 3; i++) {
		run_instructions();
		partner_turn(&busy);
	}
	for (int i = 0; i < NR_TWINS; i++)
		event_ioctl(fds[i], PERF_EVENT_IOC_DISABLE);

	for (int i = 0; i < NR_TWINS; i++)
		EXPECT_TRUE(has_count_of(fds[i], i % 2 ? 6 : 3));
	EXPECT_EQ(0, partner_end(&busy));
}

/* The counter keeps running while the other task has the CPU. */
TEST_F(sbi, a_task_counts_nothing_of_another)
{
	struct partner busy;
	int fds[2];

	if (partner_fork(&busy)) {
		while (partner_wait(&busy)) {
			run_instructions();
			partner_wake(&busy);
		}
		_exit(0);
	}

	for (int i = 0; i < 2; i++)
		fds[i] = open_event(instructions(), SCOPE_TASK);
	for (int i = 0; i < 5; i++) {
		partner_turn(&busy);
		run_instructions();
	}

	EXPECT_TRUE(has_count_of(fds[0], 5));
	EXPECT_TRUE(has_count_of(fds[1], 5));
	EXPECT_EQ(0, partner_end(&busy));
}

static bool shares_with_instructions(struct perf_event_attr attr)
{
	int fds[] = { open_event(instructions(), SCOPE_TASK), open_event(attr, SCOPE_TASK) };
	bool shares = !strcmp(sharing(fds[1]), "yes");

	close_all(fds, ARRAY_SIZE(fds));
	return shares;
}

TEST_F(sbi, only_filters_that_change_the_count_keep_events_apart)
{
	struct perf_event_attr attr = instructions();

	attr.exclude_guest = 1;
	attr.exclude_hv = 1;
	attr.exclude_idle = 1;
	EXPECT_TRUE(shares_with_instructions(attr));

	/* For an event that is about guests, the hypervisor is this kernel. */
	attr.config1 = 1;
	EXPECT_FALSE(shares_with_instructions(attr));

	attr = instructions();
	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	EXPECT_FALSE(shares_with_instructions(attr));
}

TEST_F(sbi, legacy_access_keeps_the_fixed_counters_private)
{
	ASSERT_EQ(0, set_for_test(SYSCTL("perf_user_access"), LEGACY));

	EXPECT_STREQ("driver", sharing(open_event(instructions(), SCOPE_TASK)));
	open_event(tlb_misses(0), SCOPE_TASK);
	EXPECT_STREQ("yes", sharing(open_event(tlb_misses(0), SCOPE_TASK)));
}

TEST_F(sbi, a_mapping_opens_no_shared_counter)
{
	int twin = open_event(pinned(instructions()), SCOPE_CPU);
	int fd = open_event(instructions(), SCOPE_TASK);
	struct perf_event_mmap_page *page;

	/* A read leaves the shared counter's index in the event. */
	EXPECT_STREQ("yes", sharing(fd));
	EXPECT_GT(count_of(fd), 0);
	EXPECT_EQ(0, readable_counters());

	page = map_event(fd);
	EXPECT_STREQ("mapped", sharing(fd));
	ASSERT_TRUE(page->cap_user_rdpmc && page->index);
	EXPECT_EQ(1ULL << (page->index - 1), readable_counters());

	munmap(page, page->data_offset + page->data_size);
	EXPECT_EQ(0, readable_counters());
	EXPECT_TRUE(is_full(twin));
}

/*
 * Three programmable counters are left, for the CPU's groups {A,B} and {A,C} and the task's {D}.
 * D always runs without sharing, so the driver must not count on the other kinds of counter.
 */
TEST_F(sbi, sharing_takes_no_counter_from_a_task)
{
	int fds[NR_CSRS], nr = 0, task;

	do {
		ASSERT_LT(nr, NR_CSRS);
		fds[nr] = open_event(pinned(unshared(tlb_misses(0))), SCOPE_CPU);
	} while (read_event(fds[nr++]).enabled);
	if (nr < 4)
		SKIP(return, "needs three programmable counters");
	close_all(fds + nr - 4, 4);

	for (int i = 1; i <= 2; i++)
		open_in(tlb_misses(i), SCOPE_CPU, open_event(tlb_misses(0), SCOPE_CPU));
	task = open_event(tlb_misses(3), SCOPE_TASK);

	for (int i = 0; i < 10; i++) {
		spin_ms(5);
		usleep(1000);
	}
	EXPECT_TRUE(is_full(task));
}

#endif /* __riscv */

TEST_HARNESS_MAIN
