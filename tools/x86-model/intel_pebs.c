// SPDX-License-Identifier: GPL-2.0
/*
 * PEBS through the DS area: format 3, adaptive format 4, and format 6 with
 * counter snapshots.
 *
 * When a counter with PEBS wraps, the "assist" appends a record, reloads the
 * counter from the DS area, and interrupts if the buffer has reached its
 * threshold. The model runs the assist late: when the driver next looks at the
 * PMU, or in the NMI that the poller sends. The counter keeps what it has counted
 * since the wrap.
 */
#include <linux/math64.h>
#include <linux/sched/task_stack.h>

#include <asm/intel_ds.h>
#include <asm/msr.h>
#include <asm/nmi.h>

#include "intel.h"

#define SUPPORTED_GROUPS	(PEBS_DATACFG_MEMINFO | PEBS_DATACFG_GP | PEBS_DATACFG_XMMS)
#define SNAPSHOT_GROUPS		(PEBS_DATACFG_CNTR | PEBS_DATACFG_METRICS)

/* Every access is a load from the top of the stack that hits in L1. */
#define SOURCE_L1		1
#define LATENCY_L1		5

struct record_format_3 {
	u64 flags, ip, ax, bx, cx, dx, si, di, bp, sp;
	u64 r8, r9, r10, r11, r12, r13, r14, r15;
	u64 applicable_counters, address, source, latency;
	u64 eventing_ip, tsx_tuning, tsc;
};

#define MAX_RECORD_SIZE							\
	(sizeof(struct pebs_basic) + sizeof(struct pebs_meminfo) +	\
	 sizeof(struct pebs_gprs) + sizeof(struct pebs_xmm) +		\
	 sizeof(struct pebs_cntr_header) + (NR_COUNTERS + 2) * sizeof(u64))

/**
 * struct pebs - a CPU's PEBS state
 * @ds_area:	IA32_DS_AREA
 * @enable:	IA32_PEBS_ENABLE
 * @data_cfg:	MSR_PEBS_DATA_CFG
 * @at_threshold: the global status bit for the buffer
 * @busy:	an assist is running. On silicon nothing interrupts one, so an NMI
 *		in the middle sees an empty global status.
 * @nmi_owed:	that has happened, and the NMI must be sent again
 * @record:	the record under construction
 */
struct pebs {
	u64	ds_area;
	u64	enable;
	u64	data_cfg;
	bool	at_threshold;
	bool	busy;
	bool	nmi_owed;
	u64	record[MAX_RECORD_SIZE / sizeof(u64)];
};

static DEFINE_PER_CPU(struct pebs, pebs);

/* The place of kernel events whose instruction is not known */
static const struct pt_regs kernel_regs = {
	.ip	= (unsigned long)pebs_catch_up,
	.cs	= __KERNEL_CS,
	.flags	= X86_EFLAGS_FIXED,
};

/* The registers for a record: @regs if there are any and @ctl counts in their ring */
static const struct pt_regs *regs_for(u64 ctl, const struct pt_regs *regs)
{
	bool user = ctl & ARCH_PERFMON_EVENTSEL_USR, kernel = ctl & ARCH_PERFMON_EVENTSEL_OS;

	if (regs && (regs->cs & SEGMENT_RPL_MASK ? user : kernel))
		return regs;

	return user && (!kernel || current->mm) ? task_pt_regs(current) : &kernel_regs;
}

static void build_gprs(struct pebs_gprs *gprs, const struct pt_regs *regs)
{
	*gprs = (struct pebs_gprs) {
		.flags = regs->flags, .ip = regs->ip,
		.ax = regs->ax, .bx = regs->bx, .cx = regs->cx, .dx = regs->dx,
		.si = regs->si, .di = regs->di, .bp = regs->bp, .sp = regs->sp,
		.r8 = regs->r8, .r9 = regs->r9, .r10 = regs->r10, .r11 = regs->r11,
		.r12 = regs->r12, .r13 = regs->r13, .r14 = regs->r14, .r15 = regs->r15,
	};
}

static size_t build_format_3(void *at, unsigned long counters, const struct pt_regs *regs)
{
	*(struct record_format_3 *)at = (struct record_format_3) {
		.flags = regs->flags, .ip = regs->ip,
		.ax = regs->ax, .bx = regs->bx, .cx = regs->cx, .dx = regs->dx,
		.si = regs->si, .di = regs->di, .bp = regs->bp, .sp = regs->sp,
		.r8 = regs->r8, .r9 = regs->r9, .r10 = regs->r10, .r11 = regs->r11,
		.r12 = regs->r12, .r13 = regs->r13, .r14 = regs->r14, .r15 = regs->r15,
		.applicable_counters	= to_global(counters),
		.address		= regs->sp,
		.source			= SOURCE_L1,
		.latency		= LATENCY_L1,
		.eventing_ip		= regs->ip,
		.tsc			= rdtsc(),
	};

	return sizeof(struct record_format_3);
}

/* Returns the end of the group. The @counters that wrapped appear as they were at that moment. */
static void *build_snapshot(struct pebs_cntr_header *header, u64 cfg, unsigned long counters)
{
	struct bank *bank = raw_cpu_ptr(&core_bank);
	u64 *value = (u64 *)(header + 1);
	unsigned long chosen = 0;
	int idx;

	memset(header, 0, sizeof(*header));
	if (cfg & PEBS_DATACFG_CNTR) {
		header->cntr = (cfg >> PEBS_DATACFG_CNTR_SHIFT) & GENMASK(MAX_GENERAL - 1, 0);
		header->fixed = (cfg >> PEBS_DATACFG_FIX_SHIFT) & GENMASK(MAX_FIXED - 1, 0);
		chosen = header->cntr | header->fixed << MAX_GENERAL;
	}

	for_each_set_bit(idx, &chosen, NR_COUNTERS) {
		*value = counters & BIT(idx) ? 0 : counter_value(bank, idx);
		value++;
	}

	if (cfg & PEBS_DATACFG_METRICS) {
		header->metrics = INTEL_CNTR_METRICS;
		*value++ = counter_value(bank, SLOTS_IDX);
		*value++ = topdown_read_metrics();
	}

	return value;
}

static size_t build_adaptive(void *start, u64 cfg, unsigned long counters,
			     const struct pt_regs *regs)
{
	u32 groups = cfg & (SUPPORTED_GROUPS | (model_has(MODEL_SNAPSHOT) ? SNAPSHOT_GROUPS : 0));
	void *at = start + sizeof(struct pebs_basic);

	if (groups & PEBS_DATACFG_MEMINFO) {
		*(struct pebs_meminfo *)at = (struct pebs_meminfo) {
			.address	= regs->sp,
			.aux		= SOURCE_L1,
			.instr_latency	= LATENCY_L1,
			.cache_latency	= LATENCY_L1,
		};
		at += sizeof(struct pebs_meminfo);
	}
	if (groups & PEBS_DATACFG_GP) {
		build_gprs(at, regs);
		at += sizeof(struct pebs_gprs);
	}
	if (groups & PEBS_DATACFG_XMMS) {
		memset(at, 0, sizeof(struct pebs_xmm));
		at += sizeof(struct pebs_xmm);
	}
	if (groups & SNAPSHOT_GROUPS)
		at = build_snapshot(at, cfg, counters);

	*(struct pebs_basic *)start = (struct pebs_basic) {
		.format_group		= groups,
		.format_size		= at - start,
		.ip			= regs->ip,
		.applicable_counters	= to_global(counters),
		.tsc			= rdtsc(),
	};

	return at - start;
}

/* Append one record for all of @counters. Returns false if the buffer is full. */
static bool append(struct pebs *p, struct debug_store *ds, unsigned long counters,
		   const struct pt_regs *regs)
{
	u64 ctl = raw_cpu_ptr(&core_bank)->ctl[__ffs(counters)];
	size_t size;

	regs = regs_for(ctl, regs);
	if (model_has(MODEL_ADAPTIVE))
		size = build_adaptive(p->record, ctl & ICL_EVENTSEL_ADAPTIVE ? p->data_cfg : 0,
				      counters, regs);
	else
		size = build_format_3(p->record, counters, regs);

	if (ds->pebs_index + size > ds->pebs_absolute_maximum)
		return false;

	memcpy((void *)ds->pebs_index, p->record, size);
	ds->pebs_index += size;
	return true;
}

static void reload(struct bank *bank, struct debug_store *ds, int idx, bool full)
{
	int first_fixed = pebs_format() < 5 ? MAX_PEBS_EVENTS_FMT4 : MAX_PEBS_EVENTS;
	u64 reset = ds->pebs_event_reset[idx < MAX_GENERAL ? idx : idx - MAX_GENERAL + first_fixed];
	u64 period = -reset & COUNTER_MASK;

	if (!(reset & COUNTER_SIGN))
		clear_bit(idx, &bank->armed);
	else if (full)	/* The assist is later than silicon's would be. Skip the missed periods. */
		reset -= div64_u64(counter_value(bank, idx), period) * period;

	counter_adjust(bank, idx, reset);
}

static unsigned long wrapped_counters(struct bank *bank)
{
	unsigned long counters = 0;
	int idx;

	for_each_set_bit(idx, &bank->precise, NR_COUNTERS) {
		if (!counter_left(bank, idx))
			counters |= BIT(idx);
	}

	return counters;
}

/* Record each overflow so far, at @regs if not NULL. Returns true if the CPU needs an NMI. */
static bool assist(const struct pt_regs *regs)
{
	struct bank *bank = raw_cpu_ptr(&core_bank);
	struct pebs *p = raw_cpu_ptr(&pebs);
	struct debug_store *ds = (void *)p->ds_area;
	bool full = false, interrupt = false;
	unsigned long flags, counters;
	int idx;

	if (!bank->precise || READ_ONCE(p->busy) || !wrapped_counters(bank) ||
	    WARN_ONCE(!ds, "pmu_model: PEBS without a DS area\n"))
		return false;

	raw_local_irq_save(flags);
	WRITE_ONCE(p->busy, true);
	barrier();

	while (!full && (counters = wrapped_counters(bank))) {
		full = !append(p, ds, counters, regs);
		for_each_set_bit(idx, &counters, NR_COUNTERS)
			reload(bank, ds, idx, full);

		if (ds->pebs_index >= ds->pebs_interrupt_threshold) {
			p->at_threshold = true;
			interrupt = true;
		}
	}

	barrier();
	WRITE_ONCE(p->busy, false);
	interrupt |= xchg(&p->nmi_owed, false);
	raw_local_irq_restore(flags);

	return interrupt;
}

void pebs_catch_up(void)
{
	if (assist(NULL))
		bank_send_nmi(raw_smp_processor_id());
}

/* Runs before the driver's handler, which then finds the status bit. */
static int assist_in_nmi(unsigned int type, struct pt_regs *regs)
{
	assist(regs);
	return NMI_DONE;
}

u64 pebs_status(u64 counters)
{
	struct pebs *p = raw_cpu_ptr(&pebs);

	if (READ_ONCE(p->busy)) {
		WRITE_ONCE(p->nmi_owed, true);
		return 0;
	}

	return counters | (READ_ONCE(p->at_threshold) ? GLOBAL_STATUS_BUFFER_OVF : 0);
}

void pebs_acknowledge(u64 bits)
{
	if (bits & GLOBAL_STATUS_BUFFER_OVF)
		raw_cpu_write(pebs.at_threshold, false);
}

/* Inject *@count events, up to one overflow at a time. @count is a member of @in. */
static void inject_ring(struct injection *in, u64 *count, const struct pt_regs *regs)
{
	struct bank *bank = this_cpu_ptr(&core_bank);
	int idx;

	for (u64 left = *count; left; left -= *count) {
		pebs_catch_up();

		*count = left;
		for_each_set_bit(idx, &bank->precise, NR_COUNTERS) {
			if (counter_gain(bank, idx, in))
				*count = clamp(counter_left(bank, idx), 1, *count);
		}

		bank_inject(bank, in);
		if (assist(regs))
			bank_send_nmi(smp_processor_id());
		bank_raise_overflows();
	}
}

void pebs_inject(const struct injection *in)
{
	struct injection user = *in, kernel = *in;

	user.kernel = 0;
	inject_ring(&user, &user.user, task_pt_regs(current));
	kernel.user = 0;
	inject_ring(&kernel, &kernel.kernel, &kernel_regs);
}

static u64 *pebs_register(u32 msr)
{
	struct pebs *p = raw_cpu_ptr(&pebs);

	if (!model_has(MODEL_PEBS) && !model_has(MODEL_BTS))
		return NULL;

	switch (msr) {
	case MSR_IA32_DS_AREA:
		return &p->ds_area;
	case MSR_IA32_PEBS_ENABLE:
		return &p->enable;
	case MSR_PEBS_DATA_CFG:
		return model_has(MODEL_ADAPTIVE) ? &p->data_cfg : NULL;
	}

	return NULL;
}

bool pebs_read_msr(u32 msr, u64 *val)
{
	u64 *reg = pebs_register(msr);

	if (reg)
		*val = *reg;
	return reg;
}

bool pebs_write_msr(u32 msr, u64 val)
{
	u64 *reg = pebs_register(msr);

	if (!reg)
		return false;

	pebs_catch_up();
	*reg = val;

	/* In format 3, fixed counters have no PEBS, and those bits enable load latency. */
	if (msr == MSR_IA32_PEBS_ENABLE)
		raw_cpu_write(core_bank.precise,
			      from_global(model_has(MODEL_ADAPTIVE) ? val : lower_32_bits(val)));
	return true;
}

int pebs_model_init(void)
{
	return register_nmi_handler(NMI_LOCAL, assist_in_nmi, NMI_FLAG_FIRST, "pmu_model_pebs");
}
