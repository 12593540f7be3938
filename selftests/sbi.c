// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "sbi.h"
#include "source.h"

#define FIRMWARE		0x8000000000000000ULL
#define FW_ILLEGAL_INSN		4
/* The first of eight events that occur only while a VM runs */
#define FW_HFENCE_GVMA_SENT	14

struct perf_event_attr sbi_other_event(int nr)
{
	struct perf_event_attr attr = source.attr;

	/* Firmware counters ignore the filters, but the driver keeps such events apart. */
	attr.config = FIRMWARE | (FW_HFENCE_GVMA_SENT + nr % 8);
	attr.config1 = nr >> 3 & 1;
	attr.exclude_host = nr >> 4;
	attr.exclude_user = nr >> 5;
	return attr;
}

#ifdef __riscv
static void skip_instruction(int signal, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.__gregs[REG_PC] += 4;
}

static void run_illegal_instructions(void)
{
	struct sigaction skip = { .sa_sigaction = skip_instruction, .sa_flags = SA_SIGINFO }, old;

	must(!sigaction(SIGILL, &skip, &old));
	/* The opcode is reserved for instructions of 80 bits and more. */
	for (int i = 0; i < source.unit; i++)
		asm volatile(".4byte 0x7f");
	must(!sigaction(SIGILL, &old, NULL));
}

bool sbi_find_source(void)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_RAW, FIRMWARE | FW_ILLEGAL_INSN);
	int fd;

	attr.exclude_kernel = 1;
	fd = try_open(disabled(attr), 0, -1, -1, 0);
	if (fd < 0)
		return false;
	close(fd);

	source.attr = attr;
	source.unit = 10;
	source.run = run_illegal_instructions;
	return true;
}
#else
bool sbi_find_source(void)
{
	return false;
}
#endif
