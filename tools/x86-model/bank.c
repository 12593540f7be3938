// SPDX-License-Identifier: GPL-2.0
/*
 * The model's counters, apart from any vendor's register layout.
 *
 * An enabled counter advances with the TSC, at a rate that depends on its event
 * code and its USR and OS bits. Nothing ticks: a read computes the value from
 * the TSC. A counter whose cmask is 255 has the rate 0, and shows only what
 * tests inject.
 *
 * No lock is taken, since an NMI can access a counter in the middle of another
 * access, and another CPU polls the counter for overflows.
 */
#include <linux/hash.h>
#include <linux/math64.h>

#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/tsc.h>

#include "bank.h"

#define RATE_SHIFT	14
#define RINGS		(ARCH_PERFMON_EVENTSEL_USR | ARCH_PERFMON_EVENTSEL_OS)

DEFINE_PER_CPU(struct bank, core_bank);
u32 still_event;
u32 still_all;

/* Counts per 2^RATE_SHIFT TSC cycles, if counter @idx had the event select value @ctl */
static u32 rate_of(struct bank *bank, int idx, u64 ctl)
{
	u32 event = ctl & ARCH_PERFMON_EVENTSEL_EVENT;
	u32 umask = (ctl & ARCH_PERFMON_EVENTSEL_UMASK) >> 8;
	u32 rings = (ctl & RINGS) >> 16;

	if (!(ctl & ARCH_PERFMON_EVENTSEL_ENABLE) || !rings || still_all ||
	    (still_event && (ctl & INTEL_ARCH_EVENT_MASK) == still_event) ||
	    (ctl & ARCH_PERFMON_EVENTSEL_CMASK) == ARCH_PERFMON_EVENTSEL_CMASK)
		return 0;

	/* The rate doubles from USR to OS to both. The rest adds less than a doubling. */
	return ((256 + event) * 32 + umask % 31 + hash_64(bank->response[idx], 11)) << (rings - 1);
}

static u64 value_at(u64 state, u64 tsc)
{
	return (state + mul_u64_u32_shr(tsc, state >> COUNTER_BITS, RATE_SHIFT)) & COUNTER_MASK;
}

static u64 state_for(u64 value, u64 rate, u64 tsc)
{
	rate <<= COUNTER_BITS;
	return rate | ((value - value_at(rate, tsc)) & COUNTER_MASK);
}

u64 counter_value(struct bank *bank, int idx)
{
	u64 state, tsc;

	do {
		state = READ_ONCE(bank->state[idx]);
		tsc = rdtsc_ordered();
	} while (state != READ_ONCE(bank->state[idx]));

	return value_at(state, tsc);
}

void counter_adjust(struct bank *bank, int idx, u64 delta)
{
	u64 new, tsc, old = READ_ONCE(bank->state[idx]);

	do {
		tsc = rdtsc();
		new = state_for(value_at(old, tsc) + delta,
				rate_of(bank, idx, READ_ONCE(bank->ctl[idx])), tsc);
	} while (!try_cmpxchg64(&bank->state[idx], &old, new));
}

u64 counter_left(struct bank *bank, int idx)
{
	u64 value;

	if (!test_bit(idx, &bank->armed))
		return U64_MAX;

	value = counter_value(bank, idx);
	return value & COUNTER_SIGN ? -value & COUNTER_MASK : 0;
}

/* Returns true once for each time that the counter wraps. PEBS takes its own overflows. */
static bool counter_overflows(struct bank *bank, int idx)
{
	if (test_bit(idx, &bank->precise) || counter_left(bank, idx) ||
	    !test_and_clear_bit(idx, &bank->armed))
		return false;

	set_bit(idx, &bank->overflowed);
	return true;
}

void bank_send_nmi(int cpu)
{
	__apic_send_IPI(cpu, NMI_VECTOR);
}

static void interrupt_if_wrapped(struct bank *bank, int idx)
{
	/* In an NMI, the driver's handler is running and is about to reload the counter. */
	if (!in_nmi() && (READ_ONCE(bank->ctl[idx]) & ARCH_PERFMON_EVENTSEL_INT) &&
	    counter_overflows(bank, idx))
		bank_send_nmi(raw_smp_processor_id());
}

void counter_load(struct bank *bank, int idx, u64 value)
{
	clear_bit(idx, &bank->armed);
	WRITE_ONCE(bank->state[idx], state_for(value, rate_of(bank, idx, bank->ctl[idx]), rdtsc()));
	if (value & COUNTER_SIGN)
		set_bit(idx, &bank->armed);
}

void counter_control(struct bank *bank, int idx, u64 ctl)
{
	WRITE_ONCE(bank->ctl[idx], ctl);
	counter_adjust(bank, idx, 0);

	if (!(ctl & ARCH_PERFMON_EVENTSEL_ENABLE)) {
		/* AMD's driver waits for the NMI of a counter that wrapped before it stopped. */
		interrupt_if_wrapped(bank, idx);
	} else if (ctl != bank->last_enabled[idx] && (idx < MAX_GENERAL || (ctl & RINGS))) {
		/* As in KVM's reprogram_counter(). A fixed counter is enabled by its rings. */
		bank->last_enabled[idx] = ctl;
		bank->recreates++;
	}
}

bool is_counter(int idx, int nr)
{
	return !WARN_ONCE(idx < 0 || idx >= nr, "pmu_model: bad counter index %d\n", idx);
}

unsigned long bank_status(struct bank *bank)
{
	int idx;

	for_each_set_bit(idx, &bank->armed, NR_COUNTERS) {
		interrupt_if_wrapped(bank, idx);
		counter_overflows(bank, idx);
	}

	return READ_ONCE(bank->overflowed);
}

void bank_acknowledge(struct bank *bank, unsigned long counters)
{
	int idx;

	for_each_set_bit(idx, &counters, NR_COUNTERS)
		clear_bit(idx, &bank->overflowed);
}

bool counter_interrupts(struct bank *bank, int idx)
{
	u64 ctl = READ_ONCE(bank->ctl[idx]);

	return (ctl & ARCH_PERFMON_EVENTSEL_ENABLE) &&
	       ((ctl & ARCH_PERFMON_EVENTSEL_INT) || test_bit(idx, &bank->precise));
}

u64 bank_cycles_left(struct bank *bank)
{
	u64 cycles = U64_MAX;
	int idx;

	for_each_set_bit(idx, &bank->armed, NR_COUNTERS) {
		u64 left = counter_left(bank, idx), ctl = READ_ONCE(bank->ctl[idx]);
		/* A counter with neither USR nor OS can have wrapped, and can resume. */
		u32 rate = rate_of(bank, idx, ctl & RINGS ? ctl : ctl | RINGS);

		if (rate && left != U64_MAX && counter_interrupts(bank, idx))
			cycles = min(cycles, div_u64(left << RATE_SHIFT, rate));
	}

	return cycles;
}

u64 counter_gain(struct bank *bank, int idx, const struct injection *in)
{
	u64 ctl = READ_ONCE(bank->ctl[idx]);

	if (!(ctl & ARCH_PERFMON_EVENTSEL_ENABLE) || (ctl & INTEL_ARCH_EVENT_MASK) != in->event ||
	    (in->response && !(in->response & bank->response[idx])))
		return 0;

	return (ctl & ARCH_PERFMON_EVENTSEL_USR ? in->user : 0) +
	       (ctl & ARCH_PERFMON_EVENTSEL_OS ? in->kernel : 0);
}

void bank_inject(struct bank *bank, const struct injection *in)
{
	for (int idx = 0; idx < NR_COUNTERS; idx++) {
		u64 gain = counter_gain(bank, idx, in);

		if (gain)
			counter_adjust(bank, idx, gain);
	}
}

void bank_raise_overflows(void)
{
	for (int idx = 0; idx < NR_COUNTERS; idx++)
		interrupt_if_wrapped(this_cpu_ptr(&core_bank), idx);
}
