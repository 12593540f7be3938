/* SPDX-License-Identifier: GPL-2.0 */
/* Random calls on the events of a source, checked against the model */
#ifndef PERF_EXT_SCENE_H
#define PERF_EXT_SCENE_H

#include <stdbool.h>

/*
 * Play @nr_ops operations, and report them in the name of @program. Unless
 * @alone, others use the source too, and have CGROUP_INNER to themselves.
 * The caller is in CGROUP_APART.
 *
 * Returns false at the first mismatch, and prints the steps that led to it.
 */
bool play_scenes(const char *program, long nr_ops, bool alone);

/* Hold events open that spare the others the cost of being the first or the last. */
void open_keepers(void);

#endif /* PERF_EXT_SCENE_H */
