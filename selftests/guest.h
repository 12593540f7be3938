/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A virtual machine. With the source "kvm", which is "cpu" otherwise, it is one of
 * KVM's. With any other, test_core tells the kernel that there is one.
 */
#ifndef PERF_EXT_GUEST_H
#define PERF_EXT_GUEST_H

#include "source.h"

/* Like source_prepare() */
const char *guest_prepare(const char *name);
void guest_create(void);
void guest_destroy(void);
/* At the guest's kernel level. Returns the units done, which is 0 if no guest can run. */
int guest_work(int units);

#endif /* PERF_EXT_GUEST_H */
