// SPDX-License-Identifier: GPL-2.0
/*
 * Skylake's 32 LBRs, as a call stack.
 *
 * The model sees no real branches. A test writes "FROM TO" in hex to debugfs'
 * pmu_model/branch for a call on its CPU, and "0 0" for a return. As on silicon,
 * the LBRs record only while DEBUGCTL.LBR is set, and are not switched with tasks
 * unless the driver saves and restores them.
 */
#include <linux/debugfs.h>

#include <asm/msr.h>

#include "intel.h"

#define NR_LBRS	32

struct lbrs {
	u64	debugctl, select, top;
	u64	from[NR_LBRS], to[NR_LBRS], info[NR_LBRS];
};

static DEFINE_PER_CPU(struct lbrs, lbrs);

u64 *lbr_register(u32 msr)
{
	struct lbrs *l = raw_cpu_ptr(&lbrs);

	switch (msr) {
	case MSR_IA32_DEBUGCTLMSR:
		return &l->debugctl;
	case MSR_LBR_SELECT:
		return &l->select;
	case MSR_LBR_TOS:
		return &l->top;
	case MSR_LBR_NHM_FROM ... MSR_LBR_NHM_FROM + NR_LBRS - 1:
		return &l->from[msr - MSR_LBR_NHM_FROM];
	case MSR_LBR_NHM_TO ... MSR_LBR_NHM_TO + NR_LBRS - 1:
		return &l->to[msr - MSR_LBR_NHM_TO];
	case MSR_LBR_INFO_0 ... MSR_LBR_INFO_0 + NR_LBRS - 1:
		return &l->info[msr - MSR_LBR_INFO_0];
	}

	return NULL;
}

static ssize_t branch_write(struct file *file, const char __user *ubuf, size_t len, loff_t *pos)
{
	struct lbrs *l;
	char buf[48];
	u64 from, to;
	int ret;

	ret = model_copy_line(buf, sizeof(buf), ubuf, len);
	if (ret)
		return ret;
	if (sscanf(buf, "%llx %llx", &from, &to) != 2)
		return -EINVAL;

	guard(irqsave)();
	l = this_cpu_ptr(&lbrs);

	if (!(l->debugctl & DEBUGCTLMSR_LBR))
		return len;

	l->top = (l->top + !!from) % NR_LBRS;
	l->from[l->top] = from;
	l->to[l->top] = to;
	if (!from)
		l->top = (l->top + NR_LBRS - 1) % NR_LBRS;

	return len;
}

static const struct file_operations branch_fops = {
	.write = branch_write,
};

void lbr_model_init(struct dentry *dir)
{
	debugfs_create_file("branch", 0200, dir, NULL, &branch_fops);
}
