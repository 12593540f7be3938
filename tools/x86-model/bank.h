/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PMU_MODEL_BANK_H
#define PMU_MODEL_BANK_H

#include <linux/percpu.h>
#include <linux/perf_event.h>

/* In a bank, the fixed counters follow MAX_GENERAL general ones. A CPU can have fewer of each. */
#define MAX_GENERAL	8
#define MAX_FIXED	4
#define NR_COUNTERS	(MAX_GENERAL + MAX_FIXED)
#define COUNTER_BITS	48
#define COUNTER_MASK	GENMASK_ULL(COUNTER_BITS - 1, 0)
#define COUNTER_SIGN	BIT_ULL(COUNTER_BITS - 1)

/**
 * struct bank - the counters of a CPU or an uncore unit
 * @ctl:	what each counter counts, in the format of an event select register
 * @response:	the offcore response MSR that a counter's event uses, or 0
 * @state:	a counter's rate in the top 16 bits, and its value at TSC 0 in
 *		the low 48; one word, so that an NMI never sees half an update
 * @last_enabled: the latest @ctl that had the enable bit
 * @recreates:	how often @last_enabled has changed
 * @armed:	bitmap of counters that were loaded with a negative value, until
 *		their own CPU notices the wrap
 * @overflowed:	bitmap of counters that have wrapped, until the driver clears the bit
 * @precise:	bitmap of counters for which PEBS is enabled
 */
struct bank {
	u64		ctl[NR_COUNTERS];
	u64		response[NR_COUNTERS];
	u64		state[NR_COUNTERS];
	u64		last_enabled[NR_COUNTERS];
	u64		recreates;
	unsigned long	armed;
	unsigned long	overflowed;
	unsigned long	precise;
};

/**
 * struct injection - events that a test makes happen
 * @event:	umask and event select
 * @user:	how many of them counters with the USR bit see
 * @kernel:	how many of them counters with the OS bit see
 * @response:	if not 0, a counter's offcore response MSR must have one of these bits
 */
struct injection {
	u64	event;
	u64	user;
	u64	kernel;
	u64	response;
};

DECLARE_PER_CPU(struct bank, core_bank);
/* An event code whose counters get the rate 0, or 0 for none */
extern u32 still_event;
/* If not 0, every counter gets the rate 0. */
extern u32 still_all;

u64 counter_value(struct bank *bank, int idx);
void counter_load(struct bank *bank, int idx, u64 value);
/* Add @delta to a counter, and recompute its rate. */
void counter_adjust(struct bank *bank, int idx, u64 delta);
void counter_control(struct bank *bank, int idx, u64 ctl);
/* The counts until an armed counter wraps, 0 once it has, and U64_MAX if it is not armed */
u64 counter_left(struct bank *bank, int idx);
/* Whether the counter is enabled, and an overflow leads to an interrupt or a PEBS record */
bool counter_interrupts(struct bank *bank, int idx);
/* What @in adds to the counter */
u64 counter_gain(struct bank *bank, int idx, const struct injection *in);
/* Whether @idx is the index of one of @nr counters. Warns if not. */
bool is_counter(int idx, int nr);

/* The bitmap of a global status register, and a write to the register that clears it */
unsigned long bank_status(struct bank *bank);
void bank_acknowledge(struct bank *bank, unsigned long counters);
/* TSC cycles until the next overflow that interrupts: 0 if one is due, U64_MAX if none comes */
u64 bank_cycles_left(struct bank *bank);
void bank_inject(struct bank *bank, const struct injection *in);
/* Send the calling CPU an NMI for each new overflow of its core counters. */
void bank_raise_overflows(void);
void bank_send_nmi(int cpu);

#endif /* PMU_MODEL_BANK_H */
