// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "machine.h"

#define MAX_SETTINGS	16
#define NOBODY		65534

/* What machine_restore() must undo. In shared memory, so that it survives a test that crashes. */
static struct changes {
	pid_t owner;
	int nr_settings;
	struct {
		char path[128];
		char text[64];
	} settings[MAX_SETTINGS];
	char cgroup_root[64];
} *changes;

static const char * const cgroup_names[NR_CGROUPS] = {
	[CGROUP_OUTER] = "perf_ext.outer",
	[CGROUP_INNER] = "perf_ext.outer/inner",
	[CGROUP_APART] = "perf_ext.apart",
};

static int cgroup_fds[NR_CGROUPS];
struct core_pmu core_pmu;
int home_cpu, other_cpu;

static void __attribute__((constructor)) map_changes(void)
{
	changes = mmap(NULL, sizeof(*changes), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	must(changes != MAP_FAILED);
	changes->owner = getpid();
}

/* The harness skips the teardown of a test that it kills. Only its own process calls exit(). */
static void __attribute__((destructor)) restore_at_exit(void)
{
	if (getpid() == changes->owner)
		machine_restore();
}

void give_up(const char *file, int line, const char *what)
{
	fprintf(stderr, "# %s:%d: failed: %s (errno: %m)\n", file, line, what);
	abort();
}

long long read_number(const char *path)
{
	int fd = open(path, O_RDONLY);
	char text[32] = "";
	ssize_t len;

	if (fd < 0)
		return -1;
	len = read(fd, text, sizeof(text) - 1);
	close(fd);
	return len > 0 ? atoll(text) : -1;
}

int write_text(const char *path, const char *format, ...)
{
	int ret, fd = open(path, O_WRONLY);
	va_list args;

	if (fd < 0)
		return -errno;
	va_start(args, format);
	ret = vdprintf(fd, format, args) < 0 ? -errno : 0;
	va_end(args);
	close(fd);
	return ret;
}

/* Later calls for the same file are ignored. */
void write_at_end(const char *path, const char *text)
{
	int i;

	for (i = 0; i < changes->nr_settings; i++) {
		if (!strcmp(changes->settings[i].path, path))
			return;
	}

	must(i < MAX_SETTINGS);
	snprintf(changes->settings[i].path, sizeof(changes->settings[i].path), "%s", path);
	snprintf(changes->settings[i].text, sizeof(changes->settings[i].text), "%s", text);
	changes->nr_settings++;
}

int set_for_test(const char *path, long long value)
{
	char before[32];

	if (access(path, W_OK))
		return -errno;

	sprintf(before, "%lld", read_number(path));
	write_at_end(path, before);
	return write_text(path, "%lld", value);
}

void move_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(!sched_setaffinity(0, sizeof(set), &set));
}

int set_cpu_online(int cpu, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);
	return set_for_test(path, online);
}

/* Keep the kernel from lowering the sample rate when overflows are slow to handle. */
void stop_throttling(void)
{
	set_for_test(SYSCTL("perf_event_max_sample_rate"), 100000);
	set_for_test(SYSCTL("perf_cpu_time_max_percent"), 100);
}

static int fail_nth;

bool faults_prepare(void)
{
	fail_nth = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
	set_for_test(DEBUGFS("failslab/verbose"), 0);
	return fail_nth >= 0 && !set_for_test(DEBUGFS("failslab/ignore-gfp-wait"), 0);
}

void fail_allocation(int nth)
{
	char text[16];
	int len = sprintf(text, "%d", nth);

	must(pwrite(fail_nth, text, len, 0) == len);
}

bool allocation_failed(void)
{
	char left[16] = "";

	must(pread(fail_nth, left, sizeof(left) - 1, 0) > 0);
	fail_allocation(0);
	return !atoi(left);
}

const char *feature_missing(bool present, const char *reason)
{
	return present || getenv("PERF_EXT_RUN_ANYWAY") ? NULL : reason;
}

bool is_intel(void)
{
#ifdef __x86_64__
	return __builtin_cpu_is("intel");
#else
	return false;
#endif
}

static const char *pmu_path(const char *pmu, const char *file)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), PMUS "%s/%s", pmu, file);
	return path;
}

const char *core_pmu_path(const char *file)
{
	return pmu_path(core_pmu.name, file);
}

/* Parse a list such as "0-3,8". Returns false if there is no such file. */
static bool read_cpu_list(const char *path, cpu_set_t *set)
{
	FILE *file = fopen(path, "r");
	int first, last;

	if (!file)
		return false;

	CPU_ZERO(set);
	for (; fscanf(file, "%d", &first) == 1; fgetc(file)) {
		if (fscanf(file, "-%d", &last) != 1)
			last = first;
		for (int cpu = first; cpu <= last; cpu++)
			CPU_SET(cpu, set);
	}
	fclose(file);
	return true;
}

/*
 * Set core_pmu, and leave only its CPUs in @allowed. A core PMU is called "cpu", or has a file
 * "cpus". Of several, prefer the one that PERF_TYPE_RAW names, and then the one with most CPUs.
 */
static void find_core_pmu(cpu_set_t *allowed)
{
	cpu_set_t cpus, chosen = *allowed;
	int nr_pmus = 0, best = 0;
	DIR *dir = opendir(PMUS);
	struct dirent *pmu;

	core_pmu = (struct core_pmu) { .name = "cpu", .type = PERF_TYPE_RAW };
	if (!dir)
		return;

	while ((pmu = readdir(dir))) {
		int type, rank;

		if (!read_cpu_list(pmu_path(pmu->d_name, "cpus"), &cpus))
			continue;
		nr_pmus++;

		CPU_AND(&cpus, &cpus, allowed);
		type = read_number(pmu_path(pmu->d_name, "type"));
		rank = CPU_COUNT(&cpus) * (type == PERF_TYPE_RAW ? CPU_SETSIZE : 1);
		if (rank <= best)
			continue;

		best = rank;
		chosen = cpus;
		core_pmu.type = type;
		snprintf(core_pmu.name, sizeof(core_pmu.name), "%.63s", pmu->d_name);
	}
	closedir(dir);

	core_pmu.hybrid = nr_pmus > 1;
	*allowed = chosen;
}

const char *machine_prepare(void)
{
	cpu_set_t set;

	if (geteuid())
		return "needs root";

	set_for_test(SYSCTL("perf_event_share"), 1);
	/* The NMI watchdog takes a counter, which would upset the tests that fill the PMU. */
	if (read_number(SYSCTL("nmi_watchdog")) > 0)
		set_for_test(SYSCTL("nmi_watchdog"), 0);

	must(!sched_getaffinity(0, sizeof(set), &set));
	find_core_pmu(&set);
	home_cpu = -1;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &set)) {
			other_cpu = home_cpu;
			home_cpu = cpu;
		}
	}
	move_to_cpu(home_cpu);
	return NULL;
}

void become_nobody(void)
{
	struct rlimit files = { 4096, 4096 };

	must(!set_for_test(SYSCTL("perf_event_paranoid"), 2));
	must(!setrlimit(RLIMIT_NOFILE, &files));
	must(!setresuid(NOBODY, NOBODY, NOBODY));
	must(!prctl(PR_SET_DUMPABLE, 1));
}

static const char *cgroup_path(enum cgroup which, const char *file)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s%s", changes->cgroup_root, cgroup_names[which], file);
	return path;
}

bool cgroups_prepare(void)
{
	if (!access("/sys/fs/cgroup/perf_event/tasks", W_OK))
		strcpy(changes->cgroup_root, "/sys/fs/cgroup/perf_event");
	else if (!access("/sys/fs/cgroup/cgroup.procs", W_OK))
		strcpy(changes->cgroup_root, "/sys/fs/cgroup");
	else
		return false;

	for (int i = 0; i < NR_CGROUPS; i++) {
		must(!mkdir(cgroup_path(i, ""), 0755) || errno == EEXIST);
		cgroup_fds[i] = open(cgroup_path(i, ""), O_RDONLY | O_CLOEXEC);
		must(cgroup_fds[i] >= 0);
	}
	move_to_cgroup(CGROUP_INNER);
	return true;
}

int cgroup_fd(enum cgroup which)
{
	return cgroup_fds[which];
}

void move_to_cgroup(enum cgroup which)
{
	must(!write_text(cgroup_path(which, "/cgroup.procs"), "0"));
}

void machine_restore(void)
{
	while (changes->nr_settings) {
		int i = --changes->nr_settings;

		write_text(changes->settings[i].path, "%s", changes->settings[i].text);
	}

	for (int i = NR_CGROUPS - 1; i >= 0 && changes->cgroup_root[0]; i--)
		rmdir(cgroup_path(i, ""));
	changes->cgroup_root[0] = '\0';
}

bool partner_fork(struct partner *partner)
{
	int down[2], up[2];

	must(!pipe(down) && !pipe(up));
	partner->pid = fork();
	must(partner->pid >= 0);

	partner->in = partner->pid ? up[0] : down[0];
	partner->out = partner->pid ? down[1] : up[1];
	close(partner->pid ? up[1] : down[1]);
	close(partner->pid ? down[0] : up[0]);
	return !partner->pid;
}

void partner_wake(struct partner *partner)
{
	must(write(partner->out, "+", 1) == 1);
}

bool partner_wait(struct partner *partner)
{
	char byte;

	return read(partner->in, &byte, 1) == 1 && byte == '+';
}

void partner_turn(struct partner *partner)
{
	partner_wake(partner);
	must(partner_wait(partner));
}

int partner_end(struct partner *partner)
{
	int status;

	/* Closing is not enough: a later child may have the pipe open too. */
	must(write(partner->out, ".", 1) == 1);
	status = exit_status(partner->pid);
	close(partner->in);
	close(partner->out);
	return status;
}

int exit_status(pid_t pid)
{
	int status;

	must(waitpid(pid, &status, 0) == pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Spin for @ms of the caller's CPU time, as task events rotate only while the task runs. */
void spin_ms(int ms)
{
	clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		for (int i = 0; i < 10000; i++)
			asm volatile("");
}

__u64 now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_RAW, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}
