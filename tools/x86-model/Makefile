# SPDX-License-Identifier: GPL-2.0

# No instrumentation: the MSR hooks also run on a CPU that is still being brought up.
KASAN_SANITIZE := n
KCSAN_SANITIZE := n
GCOV_PROFILE := n
ccflags-remove-y += $(CC_FLAGS_FTRACE)
ccflags-y += -fno-stack-protector

obj-$(CONFIG_X86_PMU_MODEL) += model.o bank.o debugfs.o nmi_after.o poll.o wake.o
obj-$(CONFIG_X86_PMU_MODEL) += amd.o amd_brs.o amd_ibs.o amd_lbr.o amd_uncore.o
obj-$(CONFIG_X86_PMU_MODEL) += intel.o intel_cpu.o intel_lbr.o intel_pebs.o intel_topdown.o
obj-$(CONFIG_X86_PMU_MODEL) += intel_acr.o intel_bts.o intel_uncore.o
obj-$(CONFIG_X86_PMU_MODEL_MEDIATED) += mediated.o
