// SPDX-License-Identifier: GPL-2.0
/*
 * Zen 4's LbrExtV2: a stack of the latest branches, the newest first.
 *
 * The model sees no real branches. A test writes "FROM TO" in hex to debugfs'
 * pmu_model/amd_branch for a branch on its CPU, which is recorded while LBRV2EN
 * is set.
 */
#include <linux/debugfs.h>

#include <asm/msr.h>

#include "amd.h"

#define TO_VALID	BIT_ULL(63)

struct lbrs {
	u64	config, select;
	/* FROM and TO alternate. */
	u64	stack[2 * NR_AMD_LBRS];
};

static DEFINE_PER_CPU(struct lbrs, lbrs);

u64 *amd_lbr_register(u32 msr)
{
	struct lbrs *l = raw_cpu_ptr(&lbrs);

	if (!model_has(MODEL_AMD_LBR))
		return NULL;

	switch (msr) {
	case MSR_AMD_DBG_EXTN_CFG:
		return &l->config;
	case MSR_AMD64_LBR_SELECT:
		return &l->select;
	case MSR_AMD_SAMP_BR_FROM ... MSR_AMD_SAMP_BR_FROM + 2 * NR_AMD_LBRS - 1:
		return &l->stack[msr - MSR_AMD_SAMP_BR_FROM];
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

	if (l->config & DBG_EXTN_CFG_LBRV2EN) {
		memmove(&l->stack[2], l->stack, sizeof(l->stack) - 2 * sizeof(u64));
		l->stack[0] = from;
		l->stack[1] = to | TO_VALID;
	}

	return len;
}

static const struct file_operations branch_fops = {
	.write = branch_write,
};

void __init amd_lbr_model_init(struct dentry *dir)
{
	debugfs_create_file("amd_branch", 0200, dir, NULL, &branch_fops);
}
