/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Workers are processes that run only when given a turn. They are ptraced, so they execute no
 * instruction between two turns, and a turn ends exactly at a fork or an exec.
 */
#ifndef PERF_EXT_WORKER_H
#define PERF_EXT_WORKER_H

#include "source.h"

/* After ORDER_FORK or ORDER_EXEC, a worker's next turn is ORDER_RETURN. So is a child's first. */
enum order { ORDER_WORK, ORDER_FORK, ORDER_EXEC, ORDER_RETURN };

/* Call this first in main(). In a worker that has just called exec, it does not return. */
void worker_after_exec(void);

pid_t worker_start(void);
/* The work is one unit of source.unit. ORDER_FORK returns the child. */
pid_t worker_turn(pid_t pid, enum order order);
/* A turn can end a moment before the worker leaves its CPU. */
void worker_wait_off_cpu(pid_t pid);
void worker_end(pid_t pid);

/* These return 0 or -errno. */
int send_to_cpu(pid_t pid, int cpu);
int send_to_cgroup(pid_t pid, enum cgroup which);

#endif /* PERF_EXT_WORKER_H */
