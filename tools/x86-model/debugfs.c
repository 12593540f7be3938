// SPDX-License-Identifier: GPL-2.0
/*
 * The files in debugfs' pmu_model/ that every kind of model has, apart from
 * nmi_after and wake_after:
 *
 *  kind	The name of the modelled CPU.
 *  features	What the model has beside plain counters, as a line of words.
 *  inject	Write "EVENT USER KERNEL [RESPONSE]". On the writer's CPU and in
 *		its uncore units, each enabled counter for EVENT (hex: umask and
 *		event select) gains USER if its USR bit is set, and KERNEL if its
 *		OS bit is set. With RESPONSE (hex), the counter's offcore response
 *		MSR must have one of those bits. If a counter overflows, the NMI
 *		is taken before the write returns.
 *  still_event	Counters that are enabled for this EVENT do not advance with
 *		time, as if their cmask were 255. Fixed counters have no cmask.
 *  still	While this is 1, the same goes for every event.
 *  accesses	The number of register accesses so far, on all CPUs.
 *  writes	How many of those were writes.
 *  recreates	How often a core counter was enabled with another configuration
 *		than the last time. A KVM host creates a new event for each.
 */
#include <linux/debugfs.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "model.h"

int model_copy_line(char *buf, size_t size, const char __user *ubuf, size_t len)
{
	if (len >= size)
		return -EINVAL;
	if (copy_from_user(buf, ubuf, len))
		return -EFAULT;

	buf[len] = '\0';
	return 0;
}

static ssize_t inject_write(struct file *file, const char __user *ubuf, size_t len, loff_t *pos)
{
	struct injection in = {};
	char buf[96];
	int ret;

	ret = model_copy_line(buf, sizeof(buf), ubuf, len);
	if (ret)
		return ret;
	if (sscanf(buf, "%llx %llu %llu %llx", &in.event, &in.user, &in.kernel, &in.response) < 3)
		return -EINVAL;

	model_inject(&in);
	return len;
}

static const struct file_operations inject_fops = {
	.write = inject_write,
};

static int kind_show(struct seq_file *m, void *unused)
{
	seq_printf(m, "%s\n", model_kind);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(kind);

static int features_show(struct seq_file *m, void *unused)
{
	int feature;

	for_each_set_bit(feature, &model_features, NR_MODEL_FEATURES)
		seq_printf(m, "%s%s", m->count ? " " : "", model_feature_names[feature]);
	seq_putc(m, '\n');
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(features);

/* @data is a per-CPU counter. */
static int sum_get(void *data, u64 *val)
{
	u64 __percpu *counter = (u64 __percpu __force *)(unsigned long)data;
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += *per_cpu_ptr(counter, cpu);
	*val = sum;
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(sum_fops, sum_get, NULL, "%llu\n");

void model_create_sum(const char *name, struct dentry *dir, u64 __percpu *counter)
{
	debugfs_create_file_unsafe(name, 0400, dir, (void *)(unsigned long __force)counter,
				   &sum_fops);
}

struct dentry * __init model_debugfs_init(void)
{
	struct dentry *dir = debugfs_create_dir("pmu_model", NULL);

	debugfs_create_file("kind", 0444, dir, NULL, &kind_fops);
	debugfs_create_file("features", 0444, dir, NULL, &features_fops);
	debugfs_create_file("inject", 0200, dir, NULL, &inject_fops);
	debugfs_create_u32("still_event", 0600, dir, &still_event);
	debugfs_create_u32("still", 0600, dir, &still_all);
	model_create_sum("accesses", dir, &model_accesses);
	model_create_sum("writes", dir, &model_writes);
	model_create_sum("recreates", dir, &core_bank.recreates);
	return dir;
}
