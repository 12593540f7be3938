// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "probe.h"
#include "source.h"
#include "unit.h"

#define MODEL_EVENT	0x06

struct unit unit;
static const char *injection;
static int inject_fd;

const char *knob(const char *file)
{
	static char path[128];

	snprintf(path, sizeof(path), DEBUGFS("perf_%s/%s"), unit.name, file);
	return path;
}

static const char *attribute_of(const char *pmu, const char *file)
{
	static char text[4096];
	int fd;

	snprintf(text, sizeof(text), "/sys/bus/event_source/devices/%s/%s", pmu, file);
	fd = open(text, O_RDONLY);
	if (fd < 0)
		return "(absent)";

	memset(text, 0, sizeof(text));
	must(read(fd, text, sizeof(text) - 1) >= 0);
	close(fd);
	return text;
}

const char *masks_of(const char *pmu)
{
	return attribute_of(pmu, "readable_on_cpus");
}

/* On the register model, CPUs 2 and 3 share a unit. Hotplug decides which of them owns it. */
static const char *model_prepare(void)
{
	inject_fd = pmu_type(unit.name) < 0 ? -1 : open(MODEL("inject"), O_WRONLY);
	if (inject_fd < 0)
		return "needs a model of this PMU's registers";

	injection = "6 %llu 0";
	unit.attr.config = MODEL_EVENT;
	unit.owner = strchr(attribute_of(unit.name, "cpumask"), '3') ? 3 : 2;
	unit.inside = unit.owner ^ 1;
	unit.outside = 1;
	unit.modelled = true;
	set_for_test(MODEL("still_event"), MODEL_EVENT);
	move_to_cpu(unit.inside);

	if (!strncmp(unit.name, "uncore_", 7)) {
		unit.read_function = "uncore_pmu_event_read";
		unit.bits = 44;
		return NULL;
	}

	unit.bits = 48;
	unit.by_mask = true;
	unit.read_function = "amd_uncore_read";
	return feature_missing(strcmp(masks_of(unit.name), "(absent)"),
			       "the PMU has no readable_on_cpus");
}

static const char *modelled_pmu(void)
{
	if (pmu_type("uncore_cbox_0") >= 0)
		return "uncore_cbox_0";

	return pmu_type("amd_df") >= 0 ? "amd_df" : "amd_l3";
}

const char *unit_sharing_missing(void)
{
	int fd = open_on(disabled(unit.attr), -1, unit.owner);
	const char *reason = sharing(fd);

	/* A BPF map of an earlier test can still hold a twin. */
	close(fd);
	return feature_missing(!strcmp(reason, "alone") || !strcmp(reason, "yes"),
			       "the PMU's counters cannot be shared");
}

static const char *prepare_with_twin(const char *name)
{
	const char *missing = unit_prepare(name) ?: unit_sharing_missing();

	if (!missing)
		open_owned();
	return missing;
}

const char *unit_prepare(const char *name)
{
	const char *missing;

	if (!strncmp(name, "shared_", 7))
		return prepare_with_twin(name + 7);
	if (!strcmp(name, "modelled"))
		name = modelled_pmu();

	missing = machine_prepare();
	if (missing)
		return missing;
	if (home_cpu < 3)
		return "needs four CPUs";

	unit.name = name;
	unit.attr = event_attr(pmu_type(name), 1);
	unit.owner = 1;
	unit.inside = 3;
	unit.outside = 2;
	unit.read_function = "test_scope_read";
	injection = "%llu";

	if (strncmp(name, "test_", 5))
		return model_prepare();

	if (!strcmp(name, "test_uncore")) {
		unit.by_mask = true;
		unit.read_function = "test_uncore_read";
		unit.bits = 36;
	}

	inject_fd = open(knob("inject"), O_WRONLY);
	if (inject_fd < 0)
		return "needs this PMU of CONFIG_PERF_EVENTS_TEST_PMU, and debugfs mounted";

	move_to_cpu(unit.inside);
	return NULL;
}

void inject_many(__u64 count)
{
	char text[32];
	int len = sprintf(text, injection, (unsigned long long)count);

	must(write(inject_fd, text, len) > 0);
}

int open_owned(void)
{
	return open_on(unit.attr, -1, unit.owner);
}

int open_ipi_counter(void)
{
	struct perf_event_attr attr;
	int fd;

	must(tracepoint_attr(&attr, "csd", "csd_queue_cpu"));
	fd = open_on(disabled(attr), 0, -1);

	/*
	 * Any system call can happen to wake a thread on another CPU. The flags are
	 * TRACE_FLAG_HARDIRQ, TRACE_FLAG_SOFTIRQ and TRACE_FLAG_NMI.
	 */
	must(!ioctl(fd, PERF_EVENT_IOC_SET_FILTER,
		    "func.function != sched_ttwu_pending && !(common_flags & 0x58)"));
	event_ioctl(fd, PERF_EVENT_IOC_ENABLE);
	return fd;
}

__u64 ipis_for_reads(int fd)
{
	int ipis = open_ipi_counter();
	__u64 values[16], nr;

	for (int i = 0; i < READS; i++)
		must(read(fd, values, sizeof(values)) > 0);

	nr = count_of(ipis);
	close(ipis);
	return nr;
}
