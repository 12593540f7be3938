/* SPDX-License-Identifier: GPL-2.0 */
/* Random choices that a seed repeats, and a tally of them */
#ifndef PERF_EXT_DICE_H
#define PERF_EXT_DICE_H

#include <linux/types.h>
#include <stdbool.h>

/* The harness's limit in seconds; PERF_EXT_OPS decides how long a run is. */
#define LONG_RUN	(7 * 24 * 3600)

/* Any value is a seed. */
extern __thread unsigned long long dice;

/* Set the caller's dice from PERF_EXT_SEED. Returns PERF_EXT_OPS, or else @ops. */
long dice_prepare(long ops);
__u64 random_bits(void);

static inline int roll(int sides)
{
	return random_bits() % sides;
}

static inline bool one_in(int nr)
{
	return !roll(nr);
}

/**
 * struct op - a kind of operation, in a table that ends with an empty entry
 * @name:	for the report
 * @weight:	how likely pick_op() is to return it
 * @run:	does it to the event in a slot; NULL for what is only tallied
 * @done:	the tally
 */
struct op {
	const char *name;
	int weight;
	void (*run)(int slot);
	long done;
};

struct op *pick_op(struct op *ops);
void tally(struct op *ops, const char *name);
/* The sum over all that can be run */
long ops_done(struct op *ops);
void report_ops(const char *program, const char *source, struct op *ops);

#endif /* PERF_EXT_DICE_H */
