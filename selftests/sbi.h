/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The source "cpu" on RISC-V. Each platform has raw events of its own, so there is no portable
 * supply of events that compete for the hardware counters. The SBI firmware counters go through
 * the same driver, and count the same everywhere. The work is illegal instructions.
 */
#ifndef PERF_EXT_SBI_H
#define PERF_EXT_SBI_H

#include "event.h"

/* Returns false on any other architecture, or without firmware counters. */
bool sbi_find_source(void);
/* The @nr-th of 64 firmware events that count nothing, and do not share with each other */
struct perf_event_attr sbi_other_event(int nr);

static inline bool is_sbi_event(struct perf_event_attr attr)
{
#ifdef __riscv
	return attr.type == PERF_TYPE_RAW && attr.config >> 63;
#else
	return false;
#endif
}

#endif /* PERF_EXT_SBI_H */
