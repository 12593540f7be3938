/* SPDX-License-Identifier: GPL-2.0 */
/* The few BPF programs that the tests need, built without libbpf */
#ifndef PERF_EXT_BPF_H
#define PERF_EXT_BPF_H

#include <linux/types.h>
#include <stdbool.h>

/* What a watcher has seen of an event's count */
struct watch {
	__u64 last, reads, steps_back;
	/* The reads that failed: with EBUSY, and otherwise */
	__u64 busy, refused;
};

/*
 * A program for a sampling event that reads @event_fd at each overflow, or -1
 * if BPF is missing. Sets @map for read_watch().
 */
int load_watcher(int event_fd, int *map);
/* The same for a kprobe */
int load_probe_watcher(int event_fd, int *map);
struct watch read_watch(int map);

/* A program for a kprobe or uprobe, or else a tracepoint. It says whether a hit counts. */
int load_verdict(bool for_probe, bool counts);

/* A program for a kprobe. It reads the clock @rounds times. */
int load_dawdler(int rounds);

#endif /* PERF_EXT_BPF_H */
