// SPDX-License-Identifier: GPL-2.0
/*
 * A model of an x86 PMU, for test kernels. QEMU's TCG emulates no PMU, so this
 * code keeps the registers in memory behind the paravirt MSR and RDPMC hooks,
 * and the unmodified perf core and drivers run on them.
 *
 * "pmu_model" on the command line turns the model on, and the CPU's vendor,
 * family and model choose the PMU. "pmu_model_with=" adds a comma-separated list
 * of features: pebs, bts and tfa to a Skylake, snapshot to a Sapphire Rapids, ibs,
 * ibs_dis and amd_lbr to a Zen 4, and unstable to any CPU.
 *
 * This file has the hooks. amd*.c and intel*.c map each vendor's MSRs to the
 * counters, which are in bank.c.
 */
#include <linux/debugfs.h>
#include <linux/kdebug.h>
#include <linux/perf_event.h>
#include <linux/sched/clock.h>
#include <linux/uaccess.h>

#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/paravirt.h>
#include <asm/trapnr.h>

#include "model.h"

DEFINE_PER_CPU(u64, model_accesses);
DEFINE_PER_CPU(u64, model_writes);

const char *model_kind;
unsigned long model_features;

const char *const model_feature_names[NR_MODEL_FEATURES] = {
	[MODEL_HYBRID]		= "hybrid",
	[MODEL_LBR]		= "lbr",
	[MODEL_PEBS]		= "pebs",
	[MODEL_ADAPTIVE]	= "adaptive",
	[MODEL_TOPDOWN]		= "topdown",
	[MODEL_OFFCORE]		= "offcore",
	[MODEL_SNAPSHOT]	= "snapshot",
	[MODEL_TFA]		= "tfa",
	[MODEL_UNCORE]		= "uncore",
	[MODEL_L3]		= "l3",
	[MODEL_DF]		= "df",
	[MODEL_PERFMON_V2]	= "perfmon_v2",
	[MODEL_IBS]		= "ibs",
	[MODEL_IBS_DIS]		= "ibs_dis",
	[MODEL_AMD_LBR]		= "amd_lbr",
	[MODEL_BTS]		= "bts",
	[MODEL_BRS]		= "brs",
	[MODEL_ACR]		= "acr",
	[MODEL_UNSTABLE]	= "unstable",
};

static const struct vendor *vendor;
/* The features that "pmu_model_with=" names */
static unsigned long wanted __initdata;

/* Count an access if the model handled it. Returns @accessed. */
static bool counted(bool accessed)
{
	if (accessed)
		raw_cpu_inc(model_accesses);
	return accessed;
}

static bool counted_write(u32 msr, u64 val)
{
	bool waiting = unlikely(nmi_after_waits());

	if (!counted(vendor->write_msr(msr, val)))
		return false;

	raw_cpu_inc(model_writes);
	if (model_has(MODEL_UNSTABLE))
		model_poll_sooner();
	if (waiting)
		nmi_after_begin();
	return true;
}

static u64 model_read_pmc(int index)
{
	u64 val = 0;

	WARN_ONCE(!counted(vendor->read_pmc(index, &val)), "pmu_model: bad rdpmc %#x\n", index);
	return val;
}

static u64 model_read_msr(u32 msr)
{
	u64 val = 0;

	return counted(vendor->read_msr(msr, &val)) ? val : native_read_msr(msr);
}

static void model_write_msr(u32 msr, u64 val)
{
	if (!counted_write(msr, val))
		native_write_msr(msr, val);
}

static int model_read_msr_safe(u32 msr, u64 *val)
{
	return counted(vendor->read_msr(msr, val)) ? 0 : native_read_msr_safe(msr, val);
}

static int model_write_msr_safe(u32 msr, u64 val)
{
	return counted_write(msr, val) ? 0 : native_write_msr_safe(msr, val);
}

/* TCG raises #UD for an RDPMC in user space that CR4.PCE allows. Emulate the instruction. */
static int emulate_user_rdpmc(struct notifier_block *nb, unsigned long why, void *data)
{
	static const u8 rdpmc_insn[] = { 0x0f, 0x33 };
	struct die_args *args = data;
	struct pt_regs *regs = args->regs;
	u8 insn[sizeof(rdpmc_insn)];
	u64 value;

	if (why != DIE_TRAP || args->trapnr != X86_TRAP_UD || !user_mode(regs) ||
	    copy_from_user_nofault(insn, (void __user *)regs->ip, sizeof(insn)) ||
	    memcmp(insn, rdpmc_insn, sizeof(insn)) || !vendor->read_pmc(regs->cx, &value))
		return NOTIFY_DONE;

	regs->ax = lower_32_bits(value);
	regs->dx = upper_32_bits(value);
	regs->ip += sizeof(insn);
	return NOTIFY_STOP;
}

static struct notifier_block rdpmc_notifier = {
	.notifier_call = emulate_user_rdpmc,
};

void model_inject(const struct injection *in)
{
	guard(irqsave)();

	vendor->inject(in);
	bank_raise_overflows();
	if (model_has(MODEL_UNSTABLE))
		model_poll_sooner();
}

/* An early parameter, because pv_ops must change before its call sites are patched. */
static int __init model_setup(char *unused)
{
	if (boot_cpu_data.x86_vendor == X86_VENDOR_INTEL)
		vendor = intel_model_setup(wanted);
	else
		vendor = amd_model_setup(wanted);

	if (wanted & BIT(MODEL_UNSTABLE)) {
		model_features |= BIT(MODEL_UNSTABLE);
		clear_sched_clock_stable();
	}

	pv_ops.cpu.read_msr = model_read_msr;
	pv_ops.cpu.write_msr = model_write_msr;
	pv_ops.cpu.read_msr_safe = model_read_msr_safe;
	pv_ops.cpu.write_msr_safe = model_write_msr_safe;
	pv_ops.cpu.read_pmc = model_read_pmc;

	/* QEMU's APIC timer runs at 1 GHz. Calibration fails on a busy host, so skip it. */
	lapic_timer_period = NSEC_PER_SEC / HZ;
	return 0;
}
early_param("pmu_model", model_setup);

static int __init model_with(char *list)
{
	for (int feature = 0; list && feature < NR_MODEL_FEATURES; feature++) {
		if (parse_option_str(list, model_feature_names[feature]))
			wanted |= BIT(feature);
	}

	/* The two parameters can come in either order. */
	return vendor ? model_setup(NULL) : 0;
}
early_param("pmu_model_with", model_with);

static int __init model_init(void)
{
	struct dentry *dir;

	if (!vendor)
		return 0;

	WARN(wanted & ~model_features, "pmu_model: %s cannot have all of pmu_model_with=\n",
	     model_kind);

	dir = model_debugfs_init();
	nmi_after_init(dir);
	wake_after_init(dir);
	register_die_notifier(&rdpmc_notifier);

	return model_poll_init() ?: vendor->init(dir);
}
fs_initcall(model_init);
