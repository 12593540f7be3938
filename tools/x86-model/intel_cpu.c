// SPDX-License-Identifier: GPL-2.0
/*
 * Which Intel CPU the model is, and how CPUID and PERF_CAPABILITIES enumerate its
 * PMU. QEMU's "model=" chooses Sapphire Rapids, Alder Lake or Clearwater Forest; all
 * else is Skylake.
 */
#include <asm/apic.h>
#include <asm/cpu_device_id.h>
#include <asm/cpufeature.h>
#include <asm/cpuid/api.h>
#include <asm/intel-family.h>
#include <asm/msr.h>
#include <asm/paravirt.h>

#include "../../kernel/cpu/topology.h"
#include "intel.h"

#define PERFMON_LEAF	0x0a
#define TOPOLOGY_LEAF	0x0b
#define CORE_SUBLEAF	1
#define HYBRID_LEAF	0x1a
#define LBR_WITH_INFO	5

/* Silicon has four general counters with SMT and eight without. Six match the AMD model. */
static const struct core_type skylake = {
	.general = 6, .fixed = 3, .offcore = { 0x01b7, 0x01bb },
};

static const struct core_type golden_cove = {
	.general = 8, .fixed = 4, .offcore = { 0x012a, 0x012b }, .metrics = true,
};

static const struct core_type gracemont = {
	.general = 6, .fixed = 3, .offcore = { 0x01b7, 0x02b7 },
};

/* The type of all CPUs, or of a hybrid's big ones */
static const struct core_type *main_type;
static int version;

/* On a hybrid, pairs of big and small CPUs alternate. */
const struct core_type *this_core_type(void)
{
	return model_has(MODEL_HYBRID) && (raw_smp_processor_id() & 2) ? &gracemont : main_type;
}

int intel_model_version(void)
{
	return version;
}

int pebs_format(void)
{
	return model_has(MODEL_SNAPSHOT) ? 6 : model_has(MODEL_ADAPTIVE) ? 4 : 3;
}

u64 intel_model_capabilities(void)
{
	u64 caps = PERF_CAP_FW_WRITES;

	if (model_has(MODEL_LBR))
		caps |= LBR_WITH_INFO;
	if (model_has(MODEL_PEBS))
		caps |= PERF_CAP_PEBS_TRAP | PERF_CAP_ARCH_REG | pebs_format() << 8;
	if (model_has(MODEL_ADAPTIVE))
		caps |= PERF_CAP_PEBS_BASELINE;
	if (this_core_type()->metrics)
		caps |= BIT_ULL(PERF_CAP_METRICS_IDX);

	return caps;
}

static void perfmon_leaf(unsigned int *eax, unsigned int *ebx, unsigned int *ecx, unsigned int *edx)
{
	const struct core_type *common = model_has(MODEL_HYBRID) ? &gracemont : main_type;
	union cpuid10_eax general = {
		.split = {
			.version_id	= version,
			.num_counters	= common->general,
			.bit_width	= COUNTER_BITS,
			.mask_length	= ARCH_PERFMON_EVENTS_COUNT,
		},
	};
	union cpuid10_edx fixed = {
		.split = {
			.num_counters_fixed	= common->fixed,
			.bit_width_fixed	= COUNTER_BITS,
			.anythread_deprecated	= version >= 5,
		},
	};

	*eax = general.full;
	*ebx = 0;
	*ecx = version >= 5 ? GENMASK(common->fixed - 1, 0) : 0;
	*edx = fixed.full;
}

/* The extended leaf, with only the subleaf that says which counters reload and cause reloads */
static void acr_leaf(unsigned int subleaf, unsigned int *eax, unsigned int *ebx,
		     unsigned int *ecx, unsigned int *edx)
{
	*eax = 0;
	*ebx = 0;
	*ecx = 0;
	*edx = 0;

	if (!subleaf) {
		*eax = BIT(0) | BIT(ARCH_PERFMON_ACR_LEAF);
	} else if (subleaf == ARCH_PERFMON_ACR_LEAF) {
		*eax = GENMASK(main_type->general - 1, 0);
		*ecx = *eax;
	}
}

static void intel_cpuid(unsigned int *eax, unsigned int *ebx, unsigned int *ecx, unsigned int *edx)
{
	unsigned int leaf = *eax, subleaf = *ecx;

	native_cpuid(eax, ebx, ecx, edx);

	if (leaf == PERFMON_LEAF) {
		perfmon_leaf(eax, ebx, ecx, edx);
	} else if (leaf == ARCH_PERFMON_EXT_LEAF && model_has(MODEL_ACR)) {
		acr_leaf(subleaf, eax, ebx, ecx, edx);
	} else if (leaf == HYBRID_LEAF && model_has(MODEL_HYBRID)) {
		*eax = (this_core_type() == &gracemont ? INTEL_CPU_TYPE_ATOM :
							 INTEL_CPU_TYPE_CORE) << 24 | 1;
	} else if (leaf == TOPOLOGY_LEAF && subleaf == CORE_SUBLEAF && model_has(MODEL_UNCORE)) {
		/*
		 * Make a package of each two of QEMU's sockets. With QEMU's own "cores=",
		 * the firmware's MP table would list only the first CPU of each package.
		 */
		*eax = 1;
		*ebx = 2;
	}
}

void __init intel_model_identify(unsigned long wanted)
{
	model_features = BIT(MODEL_PEBS) | BIT(MODEL_ADAPTIVE) | BIT(MODEL_TOPDOWN);
	main_type = &golden_cove;
	version = 5;

	switch (boot_cpu_data.x86_vfm) {
	case INTEL_SAPPHIRERAPIDS_X:
		model_kind = "sapphirerapids";
		/* Later CPUs' snapshots, without their other changes */
		model_features |= wanted & BIT(MODEL_SNAPSHOT);
		if (model_has(MODEL_SNAPSHOT))
			version = 6;
		break;
	case INTEL_ALDERLAKE:
		model_kind = "alderlake";
		/* The kernel reads a CPU's type only if QEMU's "level=" reaches the leaf. */
		if (boot_cpu_data.cpuid_level >= HYBRID_LEAF) {
			model_features |= BIT(MODEL_HYBRID);
			setup_force_cpu_cap(X86_FEATURE_HYBRID_CPU);
		}
		break;
	case INTEL_ATOM_DARKMONT_X:
		/* Auto counter reload on Gracemont's counters, without architectural PEBS */
		model_kind = "clearwaterforest";
		model_features = BIT(MODEL_ACR);
		main_type = &gracemont;
		version = 6;
		setup_force_cpu_cap(X86_FEATURE_ARCH_PERFMON_EXT);
		break;
	default:
		model_kind = "skylake";
		model_features = BIT(MODEL_LBR) |
				 (wanted & (BIT(MODEL_PEBS) | BIT(MODEL_BTS) | BIT(MODEL_TFA)));
		/* The uncore driver does not load in a VM, so this takes QEMU's "-hypervisor". */
		if (!boot_cpu_has(X86_FEATURE_HYPERVISOR))
			model_features |= BIT(MODEL_UNCORE);
		main_type = &skylake;
		version = 4;
	}
	model_features |= BIT(MODEL_OFFCORE);

	pv_ops.cpu.cpuid = intel_cpuid;
	if (model_has(MODEL_UNCORE))
		cpu_init_topology(&boot_cpu_data);

	setup_force_cpu_cap(X86_FEATURE_PDCM);
	if (model_has(MODEL_BTS)) {
		setup_force_cpu_cap(X86_FEATURE_DTES64);
		setup_force_cpu_cap(X86_FEATURE_BTS);
	}
	if (model_has(MODEL_TFA))
		setup_force_cpu_cap(X86_FEATURE_TSX_FORCE_ABORT);
	/* X86_FEATURE_DS would also bring BTS. */
	if (model_has(MODEL_PEBS)) {
		setup_force_cpu_cap(X86_FEATURE_DTES64);
		setup_force_cpu_cap(X86_FEATURE_PEBS);
	}
}
