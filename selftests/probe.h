/* SPDX-License-Identifier: GPL-2.0 */
/* Helpers that fill in a perf_event_attr for a tracepoint, a kprobe or a uprobe */
#ifndef PERF_EXT_PROBE_H
#define PERF_EXT_PROBE_H

#include "event.h"

#define TRACEFS(file)	"/sys/kernel/tracing/" file

#if defined(__x86_64__)
#define SYSCALL_SYMBOL(name)	"__x64_sys_" name
#elif defined(__aarch64__)
#define SYSCALL_SYMBOL(name)	"__arm64_sys_" name
#elif defined(__riscv)
#define SYSCALL_SYMBOL(name)	"__riscv_sys_" name
#else
#define SYSCALL_SYMBOL(name)	"sys_" name
#endif

/* The function that the uprobes are on */
void probed_function(void);

/* Each returns false if the kernel has no such event. */
bool tracepoint_attr(struct perf_event_attr *attr, const char *system, const char *name);
bool kprobe_attr(struct perf_event_attr *attr, const char *symbol);
bool uprobe_attr(struct perf_event_attr *attr);

/* These define a probe in tracefs, until machine_restore(). */
bool tracefs_kprobe_attr(struct perf_event_attr *attr, const char *symbol);
bool tracefs_uprobe_attr(struct perf_event_attr *attr);

#endif /* PERF_EXT_PROBE_H */
