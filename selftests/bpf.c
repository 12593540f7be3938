// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <linux/bpf.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf.h"
#include "kselftest.h"
#include "machine.h"

#define INSN(op, dst, src, offset, value) \
	{ .code = (op), .dst_reg = (dst), .src_reg = (src), .off = (offset), .imm = (value) }

#define SET(dst, value)		INSN(BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, value)
#define COPY(dst, src)		INSN(BPF_ALU64 | BPF_MOV | BPF_X, dst, src, 0, 0)
#define ADD(dst, value)		INSN(BPF_ALU64 | BPF_ADD | BPF_K, dst, 0, 0, value)
#define LOAD(dst, src, offset)	INSN(BPF_LDX | BPF_MEM | BPF_DW, dst, src, offset, 0)
#define STORE(dst, offset, src)	INSN(BPF_STX | BPF_MEM | BPF_DW, dst, src, offset, 0)
#define CALL(helper)		INSN(BPF_JMP | BPF_CALL, 0, 0, 0, helper)
#define EXIT			INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)
/* Takes two instructions; the second is UPPER_HALF. */
#define MAP(dst, kind, fd)	INSN(BPF_LD | BPF_IMM | BPF_DW, dst, kind, 0, fd)
#define UPPER_HALF		INSN(0, 0, 0, 0, 0)

static int bpf(int command, union bpf_attr *attr)
{
	return syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int load(enum bpf_prog_type type, struct bpf_insn *insns, int nr)
{
	static __thread union bpf_attr attr;

	attr.prog_type = type;
	attr.insns = (unsigned long)insns;
	attr.insn_cnt = nr;
	attr.license = (unsigned long)"GPL";
	return bpf(BPF_PROG_LOAD, &attr);
}

static int make_map(enum bpf_map_type type, int value_size)
{
	static __thread union bpf_attr attr;

	attr.map_type = type;
	attr.key_size = sizeof(int);
	attr.value_size = value_size;
	attr.max_entries = 1;
	return bpf(BPF_MAP_CREATE, &attr);
}

static void access_map(int command, int map, void *value)
{
	static __thread union bpf_attr attr;
	static int key;

	attr.map_fd = map;
	attr.key = (unsigned long)&key;
	attr.value = (unsigned long)value;
	must(!bpf(command, &attr));
}

static int load_watcher_of_type(enum bpf_prog_type type, int event_fd, int *map)
{
	const int size = sizeof(struct bpf_perf_event_value);
	int events = make_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int));
	int seen = make_map(BPF_MAP_TYPE_ARRAY, sizeof(struct watch));
	struct bpf_insn insns[] = {
		MAP(1, BPF_PSEUDO_MAP_FD, events), UPPER_HALF,
		SET(2, 0),
		COPY(3, 10), ADD(3, -size),
		SET(4, size),
		CALL(BPF_FUNC_perf_event_read_value),
		MAP(6, BPF_PSEUDO_MAP_VALUE, seen), UPPER_HALF,

		INSN(BPF_JMP | BPF_JNE | BPF_K, 0, 0, 5, -EBUSY),
		LOAD(3, 6, offsetof(struct watch, busy)), ADD(3, 1),
		STORE(6, offsetof(struct watch, busy), 3),
		SET(0, 0), EXIT,

		INSN(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 5, 0),
		LOAD(3, 6, offsetof(struct watch, refused)), ADD(3, 1),
		STORE(6, offsetof(struct watch, refused), 3),
		SET(0, 0), EXIT,

		LOAD(1, 10, -size),
		LOAD(2, 6, offsetof(struct watch, last)),
		STORE(6, offsetof(struct watch, last), 1),
		INSN(BPF_JMP | BPF_JGE | BPF_X, 1, 2, 3, 0),
		LOAD(3, 6, offsetof(struct watch, steps_back)), ADD(3, 1),
		STORE(6, offsetof(struct watch, steps_back), 3),

		LOAD(3, 6, offsetof(struct watch, reads)), ADD(3, 1),
		STORE(6, offsetof(struct watch, reads), 3),
		SET(0, 0), EXIT,
	};

	if (events < 0 || seen < 0)
		return -1;

	access_map(BPF_MAP_UPDATE_ELEM, events, &event_fd);
	*map = seen;
	return load(type, insns, ARRAY_SIZE(insns));
}

int load_watcher(int event_fd, int *map)
{
	return load_watcher_of_type(BPF_PROG_TYPE_PERF_EVENT, event_fd, map);
}

int load_probe_watcher(int event_fd, int *map)
{
	return load_watcher_of_type(BPF_PROG_TYPE_KPROBE, event_fd, map);
}

struct watch read_watch(int map)
{
	struct watch watch;

	access_map(BPF_MAP_LOOKUP_ELEM, map, &watch);
	return watch;
}

int load_verdict(bool for_probe, bool counts)
{
	struct bpf_insn insns[] = { SET(0, counts), EXIT };

	return load(for_probe ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_TRACEPOINT, insns,
		    ARRAY_SIZE(insns));
}

int load_dawdler(int rounds)
{
	struct bpf_insn insns[] = {
		SET(6, rounds),
		CALL(BPF_FUNC_ktime_get_ns),
		ADD(6, -1),
		INSN(BPF_JMP | BPF_JNE | BPF_K, 6, 0, -3, 0),
		SET(0, 1), EXIT,
	};

	return load(BPF_PROG_TYPE_KPROBE, insns, ARRAY_SIZE(insns));
}
