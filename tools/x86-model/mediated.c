// SPDX-License-Identifier: GPL-2.0
/*
 * KVM's side of the mediated vPMU, without a guest.
 *
 * A write to debugfs' pmu_model/run_guest takes the writer's PMU from perf, leaves
 * other values in the counters, and gives the PMU back. The write fails with EBUSY
 * if an event includes guests, and with EIO if perf leaves a counter enabled.
 */
#include <linux/debugfs.h>
#include <linux/perf_event.h>

#include "model.h"

/* Linux 6.18 has no mediated vPMU. */
#ifdef CONFIG_PERF_GUEST_MEDIATED_PMU
static int run_guest(void *unused, u64 value)
{
	int ret = perf_create_mediated_pmu();

	if (ret)
		return ret;

	scoped_guard(irqsave) {
		struct bank *bank = this_cpu_ptr(&core_bank);

		perf_load_guest_context();
		for (int idx = 0; idx < NR_COUNTERS; idx++) {
			if (bank->ctl[idx] & ARCH_PERFMON_EVENTSEL_ENABLE)
				ret = -EIO;
			counter_load(bank, idx, value);
		}
		perf_put_guest_context();
	}

	perf_release_mediated_pmu();
	return ret;
}
DEFINE_DEBUGFS_ATTRIBUTE(run_guest_fops, NULL, run_guest, "%llu\n");

static int __init mediated_init(void)
{
	if (model_kind)
		debugfs_create_file_unsafe("run_guest", 0200, debugfs_lookup("pmu_model", NULL),
					   NULL, &run_guest_fops);
	return 0;
}
device_initcall(mediated_init);
#endif
