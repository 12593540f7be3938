// SPDX-License-Identifier: GPL-2.0
/* Mapped events share, and their user pages and registers read as they do without sharing. */
#include "fixture.h"

#define TWINS 12

static struct perf_event_attr readable;

static const char *prepare(const char *name)
{
	const char *missing = share_prepare(name);
	struct perf_event_attr attr = disabled(other_event(0));

	if (missing)
		return missing;

	readable = source.attr;
	if (!source.unit || !allow_user_read(&readable) || !allow_user_read(&attr))
		return "user space cannot read a counter of instructions";
	if (!map_event(open_event(attr, SCOPE_TASK))->cap_user_rdpmc)
		return "user space may not read counters";
	return NULL;
}

PREPARED_FIXTURE(mapped, prepare);
OVER_SOURCE(mapped, cpu);
OVER_SOURCE(mapped, fixed);

static void start_stranger(struct partner *stranger, bool maps)
{
	if (partner_fork(stranger)) {
		if (maps)
			map_event(open_event(readable, SCOPE_TASK));
		while (partner_wait(stranger)) {
			work(25);
			partner_wake(stranger);
		}
		_exit(0);
	}
}

/* What a benchmark does: subtract raw values of the register with a cached @index. */
static __u32 raw_since(__u32 index, __u32 before)
{
	return read_register(index - 1) - before;
}

static void run_beside_twin(struct __test_metadata *_metadata, int fd, int wide,
			    struct perf_event_mmap_page *page, struct partner *stranger)
{
	__u32 index = page->index, raw;
	__u64 start = count_from_page(page), wide_start = count_of(wide);

	ASSERT_NE(0, index);
	raw = read_register(index - 1);
	for (int i = 0; i < 3; i++) {
		work(1);
		partner_turn(stranger);
	}

	EXPECT_EQ(index, page->index);
	EXPECT_TRUE(is_count_of(raw_since(index, raw), 3));
	EXPECT_TRUE(is_count_of(count_from_page(page) - start, 3));
	EXPECT_TRUE(is_count_of(count_of(wide) - wide_start, 3 + 75));
	EXPECT_STREQ("yes", sharing(fd));
	EXPECT_TRUE(is_full(fd) && is_full(wide));
}

TEST_F(mapped, before_the_twin_opens)
{
	struct perf_event_mmap_page *page;
	struct partner stranger;
	int fd;

	start_stranger(&stranger, false);
	leave_counters(1);
	fd = open_event(readable, SCOPE_TASK);
	page = map_event(fd);
	work(1);
	run_beside_twin(_metadata, fd, open_event(source.attr, SCOPE_CPU), page, &stranger);
	EXPECT_TRUE(is_count_of(count_from_page(page), 4));
}

/* The other task maps its event too, and lends the same register in its turn. */
TEST_F(mapped, after_the_twin_opens)
{
	struct partner stranger;
	int fd, wide;

	start_stranger(&stranger, true);
	leave_counters(1);
	wide = open_event(source.attr, SCOPE_CPU);
	partner_turn(&stranger);
	fd = open_event(readable, SCOPE_TASK);
	work(1);
	run_beside_twin(_metadata, fd, wide, map_event(fd), &stranger);
}

TEST_F(mapped, a_twin_that_opens_and_closes_leaves_the_register_alone)
{
	int fd = open_event(readable, SCOPE_TASK), twin;
	struct perf_event_mmap_page *page = map_event(fd);
	__u32 index = page->index, raw = read_register(index - 1);

	work(1);
	twin = open_event(source.attr, SCOPE_TASK);
	work(1);
	usleep(30000);
	work(1);
	usleep(1000);
	EXPECT_EXACT(twin, 2);
	close(twin);
	work(1);

	EXPECT_EQ(index, page->index);
	EXPECT_TRUE(is_count_of(raw_since(index, raw), 4));
}

TEST_F(mapped, the_page_follows_reset_and_disable)
{
	int wide = open_event(source.attr, SCOPE_CPU), fd = open_event(readable, SCOPE_TASK);
	struct perf_event_mmap_page *page = map_event(fd);

	work(2);
	event_ioctl(fd, PERF_EVENT_IOC_RESET);
	work(1);
	EXPECT_TRUE(is_count_of(count_from_page(page), 1));

	event_ioctl(fd, PERF_EVENT_IOC_DISABLE);
	work(2);
	EXPECT_EQ(0, page->index);
	EXPECT_EQ(count_of(fd), count_from_page(page));

	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	work(1);
	EXPECT_NE(0, page->index);
	EXPECT_TRUE(is_count_of(count_from_page(page), 2));
	EXPECT_EXACT(wide, 6);
}

TEST_F(mapped, a_pause_is_left_out_of_the_register)
{
	int wide = open_event(source.attr, SCOPE_CPU), fd = open_event(readable, SCOPE_TASK);
	struct perf_event_mmap_page *page = map_event(fd);
	__u32 index = page->index, raw = read_register(index - 1);

	SKIP_IF(pause_missing());
	for (int sleeps = 0; sleeps < 2; sleeps++) {
		work(1);
		event_ioctl(fd, PERF_EVENT_IOC_PAUSE);
		work(5);
		if (sleeps)
			usleep(1000);
		EXPECT_EQ(0, page->index);
		event_ioctl(fd, PERF_EVENT_IOC_RESUME);
	}

	EXPECT_EQ(index, page->index);
	EXPECT_TRUE(is_count_of(raw_since(index, raw), 2));
	EXPECT_TRUE(is_count_of(count_from_page(page), 2));
	EXPECT_EXACT(wide, 12);
}

TEST_F(mapped, the_page_follows_overflows)
{
	int wide = open_event(source.attr, SCOPE_CPU), fd = open_event(readable, SCOPE_TASK);
	struct perf_event_mmap_page *page = map_event(fd);
	const unsigned long long step = 3ULL << 44;
	__u32 lock = page->lock;

	if (!source.modelled)
		SKIP(return, "only the register model can reach an overflow quickly");

	for (int i = 1; i <= 12; i++) {
		ASSERT_EQ(0, write_text(MODEL("inject"), "%llx %llu 0", source.attr.config & 0xffff,
					step));
		ASSERT_EQ(i * step, count_from_page(page));
	}
	EXPECT_NE(lock, page->lock);
	EXPECT_EQ(12 * step, count_of(wide));
}

TEST_F(mapped, a_second_one_has_a_register_of_its_own)
{
	struct perf_event_mmap_page *first = map_event(open_event(readable, SCOPE_TASK)), *second;

	work(1);
	second = map_event(open_event(readable, SCOPE_TASK));
	usleep(1000);
	work(1);

	EXPECT_NE(0, first->index);
	EXPECT_NE(0, second->index);
	EXPECT_NE(first->index, second->index);
	EXPECT_TRUE(is_count_of(count_from_page(first), 2));
	EXPECT_TRUE(is_count_of(count_from_page(second), 1));
}

static void run_twins(struct __test_metadata *_metadata, struct perf_event_attr attr)
{
	struct perf_event_mmap_page *pages[TWINS];
	int fds[TWINS], with_index = 0;

	leave_counters(2);
	for (int i = 0; i < TWINS; i++) {
		fds[i] = open_event(disabled(attr), SCOPE_TASK);
		pages[i] = map_event(fds[i]);
	}
	for (int i = 0; i < TWINS; i++)
		event_ioctl(fds[i], PERF_EVENT_IOC_ENABLE);

	for (int i = 0; i < 4; i++) {
		work(1);
		usleep(5000);
	}

	for (int i = 0; i < TWINS; i++) {
		__u32 lock = __atomic_load_n(&pages[i]->lock, __ATOMIC_ACQUIRE);
		__u64 count = pages[i]->index ? count_from_page(pages[i]) : count_of(fds[i]);

		/* A rotation can take the register away between the test and the read. */
		if (lock == __atomic_load_n(&pages[i]->lock, __ATOMIC_ACQUIRE))
			EXPECT_TRUE(is_count_of(count, 4));
		with_index += !!pages[i]->index;
		EXPECT_EXACT(fds[i], 4);
	}
	EXPECT_NE(0, with_index);
}

TEST_F(mapped, more_than_there_are_counters_all_run)
{
	run_twins(_metadata, readable);
}

TEST_F(mapped, more_than_there_are_counters_can_be_pinned)
{
	run_twins(_metadata, pinned(readable));
}

TEST_F(mapped, a_register_comes_back_with_a_free_counter)
{
	struct perf_event_mmap_page *pages[2];
	int holder;

	leave_counters(2);
	holder = open_event(pinned(other_event(0)), SCOPE_CPU);
	for (int i = 0; i < 2; i++)
		pages[i] = map_event(open_event(readable, SCOPE_TASK));

	/* Don't sleep: a context switch would schedule the events afresh. */
	spin_ms(20);
	close(holder);
	spin_ms(100);
	EXPECT_NE(0, pages[0]->index);
	EXPECT_NE(0, pages[1]->index);
}

TEST_F(mapped, the_next_task_finds_nothing_in_the_register)
{
	struct perf_event_mmap_page *page;
	struct partner stranger;
	__u32 index, raw;
	int fd;

	/* Learn which register the CPU's event has. */
	start_stranger(&stranger, true);
	open_event(source.attr, SCOPE_CPU);
	fd = open_event(readable, SCOPE_TASK);
	page = map_event(fd);
	index = page->index;
	ASSERT_NE(0, index);
	event_ioctl(fd, PERF_EVENT_IOC_DISABLE);

	/* With no event on it, the task would lose its access to the registers on arm64. */
	readable.config = other_event(0).config;
	readable.type = other_event(0).type;
	map_event(open_event(readable, SCOPE_TASK));

	partner_turn(&stranger);
	raw = read_register(index - 1);
	partner_turn(&stranger);
	EXPECT_GT(source.unit, abs((int)raw_since(index, raw)));
}

TEST_HARNESS_MAIN
