// SPDX-License-Identifier: GPL-2.0
/*
 * QEMU's RTC cannot end a suspend to idle. Write a number of seconds to debugfs'
 * pmu_model/wake_after, and a timer does. Timers go on running in that state,
 * because the guest has no cpuidle driver.
 */
#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/suspend.h>

#include "model.h"

static struct hrtimer wake_timer;

static enum hrtimer_restart wake(struct hrtimer *timer)
{
	pm_system_wakeup();
	return HRTIMER_NORESTART;
}

static int wake_after_set(void *unused, u64 seconds)
{
	hrtimer_start(&wake_timer, ktime_set(seconds, 0), HRTIMER_MODE_REL);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(wake_after_fops, NULL, wake_after_set, "%llu\n");

void __init wake_after_init(struct dentry *dir)
{
	hrtimer_setup(&wake_timer, wake, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	debugfs_create_file_unsafe("wake_after", 0200, dir, NULL, &wake_after_fops);
}
