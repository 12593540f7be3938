/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Helpers for the machine that a test runs on: its sysctl and debugfs files, CPUs, cgroups
 * and processes. machine_restore() undoes the changes to files and removes the cgroups.
 */
#ifndef PERF_EXT_MACHINE_H
#define PERF_EXT_MACHINE_H

#include <linux/types.h>
#include <stdbool.h>
#include <sys/types.h>

#define SYSCTL(name)	"/proc/sys/kernel/" name
#define DEBUGFS(name)	"/sys/kernel/debug/" name
#define PMUS		"/sys/bus/event_source/devices/"

/* Abort the test if a step fails that is only preparation, and not under test. */
#define must(condition)	((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
void give_up(const char *file, int line, const char *what);

/* Returns the number in a file, or -1. */
long long read_number(const char *path);
/* Returns 0 or -errno. */
int write_text(const char *path, const char *format, ...);

/* Set a file to @value until machine_restore(). Returns 0 or -errno. */
int set_for_test(const char *path, long long value);
/* Have machine_restore() write @text to a file. */
void write_at_end(const char *path, const char *text);

/*
 * Returns NULL if a kernel feature is @present, and otherwise @reason to skip the test.
 * With PERF_EXT_RUN_ANYWAY in the environment it always returns NULL, so that a test
 * can be seen to fail on a kernel that lacks the feature.
 */
const char *feature_missing(bool present, const char *reason);

/* Bind the caller to home_cpu. Returns the reason why no test can run, or NULL. */
const char *machine_prepare(void);
void machine_restore(void);

/*
 * The core PMU under test. A hybrid machine has one for each kind of CPU. The tests then use
 * only one kind, which taskset(1) can select.
 */
extern struct core_pmu {
	char name[64];
	int type;
	bool hybrid;
} core_pmu;

/* The path of @file in the core PMU's sysfs directory, in a static buffer */
const char *core_pmu_path(const char *file);
bool is_intel(void);

/* home_cpu is the last CPU of core_pmu that the test may use. other_cpu is another one, or -1. */
extern int home_cpu, other_cpu;
void move_to_cpu(int cpu);
int set_cpu_online(int cpu, bool online);

void stop_throttling(void);

/* Returns false if the kernel cannot inject allocation failures. */
bool faults_prepare(void);
/* Make the caller's @nth allocation from now fail. */
void fail_allocation(int nth);
/* Cancel fail_allocation(). Returns true if an allocation has failed. */
bool allocation_failed(void);

/* Drop root, with perf_event_paranoid at 2: the caller may count only its own user space. */
void become_nobody(void);

/* CGROUP_INNER is a child of CGROUP_OUTER. CGROUP_APART is outside both. */
enum cgroup { CGROUP_OUTER, CGROUP_INNER, CGROUP_APART, NR_CGROUPS };

/* Make the cgroups, and move the caller to CGROUP_INNER. */
bool cgroups_prepare(void);
int cgroup_fd(enum cgroup which);
void move_to_cgroup(enum cgroup which);

/* One end of a pair of pipes, through which a parent and its child take turns to run */
struct partner {
	pid_t pid;
	int in, out;
};

/* Returns true in the child. */
bool partner_fork(struct partner *partner);
void partner_wake(struct partner *partner);
/* Sleep until the other side calls partner_wake(). Returns false once that side is gone. */
bool partner_wait(struct partner *partner);
/* Wake the other side, and sleep until it wakes the caller. */
void partner_turn(struct partner *partner);
/* Make the child's partner_wait() return false, and return the child's exit status. */
int partner_end(struct partner *partner);

int exit_status(pid_t pid);
void spin_ms(int ms);
__u64 now_ns(void);

#endif /* PERF_EXT_MACHINE_H */
