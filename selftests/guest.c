// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "feature.h"
#include "guest.h"

static int kvm = -1;

#ifdef __aarch64__
#include <linux/kvm.h>

#define MEMORY_SIZE	0x10000

static int vm, vcpu, run_size;
static struct kvm_run *run;
static __u32 *memory;

/*
 * The guest reads a loop count from the last word of its memory, runs the loop, and exits to
 * the host by writing past the end of its memory.
 */
static const __u32 guest_code[] = {
	0xd2a00021,	/* 0:	mov	x1, #MEMORY_SIZE */
	0xb85fc020,	/*	ldur	w0, [x1, #-4] */
	0x71000400,	/* 1:	subs	w0, w0, #1 */
	0x54ffffe1,	/*	b.ne	1b */
	0xb9000020,	/*	str	w0, [x1] */
	0x17fffffb,	/*	b	0b */
};

static void kvm_open(void)
{
	kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
}

static void kvm_create(void)
{
	struct kvm_userspace_memory_region region = { .memory_size = MEMORY_SIZE };
	struct kvm_vcpu_init init;

	memory = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	must(memory != MAP_FAILED);
	memcpy(memory, guest_code, sizeof(guest_code));
	memory[MEMORY_SIZE / 4 - 1] = source.unit / 2;
	region.userspace_addr = (unsigned long)memory;

	vm = ioctl(kvm, KVM_CREATE_VM, ioctl(kvm, KVM_CHECK_EXTENSION, KVM_CAP_ARM_VM_IPA_SIZE));
	must(vm >= 0 && !ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region));
	vcpu = ioctl(vm, KVM_CREATE_VCPU, 0);
	must(!ioctl(vm, KVM_ARM_PREFERRED_TARGET, &init) && !ioctl(vcpu, KVM_ARM_VCPU_INIT, &init));

	run_size = ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0);
	run = mmap(NULL, run_size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu, 0);
	must(run != MAP_FAILED);
}

static void kvm_run(void)
{
	must(!ioctl(vcpu, KVM_RUN, 0) && run->exit_reason == KVM_EXIT_MMIO);
}

static void kvm_destroy(void)
{
	munmap(run, run_size);
	close(vcpu);
	close(vm);
	munmap(memory, MEMORY_SIZE);
}
#else
static void kvm_open(void) { }
static void kvm_create(void) { }
static void kvm_run(void) { }
static void kvm_destroy(void) { }
#endif

/* KVM has a directory in debugfs for each VM, whose name starts with a PID. */
static bool host_has_vm(void)
{
	DIR *dir = opendir(DEBUGFS("kvm"));
	struct dirent *entry;
	bool found = false;

	if (!dir)
		return false;

	while ((entry = readdir(dir)))
		found |= !!isdigit(entry->d_name[0]);
	closedir(dir);
	return found;
}

const char *guest_prepare(const char *name)
{
	const char *missing = share_prepare(strcmp(name, "kvm") ? name : "cpu");

	if (missing)
		return missing;
	if (host_has_vm())
		return "a VM is running";

	if (!strcmp(name, "kvm")) {
		kvm_open();
		return kvm >= 0 && source.unit ? NULL : "needs arm64, KVM and instruction counts";
	}

	if (access(TEST_CORE("vm"), W_OK))
		return "needs CONFIG_PERF_EVENTS_TEST_PMU, and debugfs mounted";
	write_at_end(TEST_CORE("vm"), "0");
	return NULL;
}

void guest_create(void)
{
	if (kvm >= 0)
		kvm_create();
	else
		must(!write_text(TEST_CORE("vm"), "1"));
}

void guest_destroy(void)
{
	if (kvm >= 0)
		kvm_destroy();
	else
		must(!write_text(TEST_CORE("vm"), "0"));
}

int guest_work(int units)
{
	if (kvm < 0 && strcmp(source.name, "test_core"))
		return 0;

	for (int i = 0; i < units; i++) {
		if (kvm >= 0)
			kvm_run();
		else
			must(!write_text(TEST_CORE("inject"), "1 %llu guest",
					 (unsigned long long)source.unit));
	}
	return units;
}
