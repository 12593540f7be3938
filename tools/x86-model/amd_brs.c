// SPDX-License-Identifier: GPL-2.0
/*
 * Zen 3's branch sampling (BRS). While BRSMEN is set, an overflow of the chosen
 * counter starts the recording of the next 16 taken branches. The counter's NMI is
 * held until the buffer is full, which clears BRSMEN, or until the driver clears it.
 *
 * The model's only branches are the injected user events 0xc4. Each goes from the
 * writer's thread ID, which lets a test tell whose it is, to the writer's user IP.
 */
#include <linux/bitfield.h>
#include <linux/sched/task_stack.h>

#include <asm/msr.h>

#include "amd.h"

#define CFG_BRSMEN	BIT_ULL(2)
#define CFG_VALID	BIT_ULL(5)
#define CFG_NEXT	GENMASK_ULL(19, 16)
#define CFG_COUNTER	GENMASK_ULL(26, 24)
#define DEPTH		16

struct brs {
	u64	config;
	/* FROM and TO alternate. */
	u64	buffer[2 * DEPTH];
	bool	recording;
};

static DEFINE_PER_CPU(struct brs, brs);

u64 *brs_register(u32 msr)
{
	struct brs *b = raw_cpu_ptr(&brs);

	if (!model_has(MODEL_BRS))
		return NULL;
	if (msr == MSR_AMD_DBG_EXTN_CFG)
		return &b->config;

	msr -= MSR_AMD_SAMP_BR_FROM;
	return msr < ARRAY_SIZE(b->buffer) ? &b->buffer[msr] : NULL;
}

bool brs_holds_nmi(int idx)
{
	struct brs *b = raw_cpu_ptr(&brs);

	return READ_ONCE(b->recording) && idx == FIELD_GET(CFG_COUNTER, b->config);
}

static void set_recording(struct brs *b, bool recording)
{
	WRITE_ONCE(b->recording, recording);
	amd_apply_controls();
}

void brs_written(void)
{
	struct brs *b = raw_cpu_ptr(&brs);

	if (b->recording && !(b->config & CFG_BRSMEN)) {
		set_recording(b, false);
		bank_raise_overflows();
	}
}

static void record_branch(struct brs *b)
{
	u64 next = FIELD_GET(CFG_NEXT, b->config);

	b->buffer[2 * next] = task_pid_nr(current);
	b->buffer[2 * next + 1] = task_pt_regs(current)->ip;

	next = (next + 1) % DEPTH;
	b->config = (b->config & ~CFG_NEXT) | FIELD_PREP(CFG_NEXT, next) | CFG_VALID;
	if (!next) {
		b->config &= ~CFG_BRSMEN;
		brs_written();
	}
}

void brs_inject(const struct injection *in)
{
	struct injection step = { .event = in->event, .kernel = in->kernel };
	struct bank *bank = this_cpu_ptr(&core_bank);
	struct brs *b = this_cpu_ptr(&brs);

	bank_inject(bank, &step);
	step.kernel = 0;

	for (u64 left = in->user; left; left -= step.user) {
		int idx = FIELD_GET(CFG_COUNTER, b->config);
		bool recording = b->recording;

		step.user = recording ? 1 : left;
		if (!recording && (b->config & CFG_BRSMEN) && counter_gain(bank, idx, &step) &&
		    counter_left(bank, idx) <= left) {
			step.user = counter_left(bank, idx);
			set_recording(b, true);
		}

		bank_inject(bank, &step);
		if (recording)
			record_branch(b);
	}
}
