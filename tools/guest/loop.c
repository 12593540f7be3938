// SPDX-License-Identifier: GPL-2.0
/* The demo's workload: wait for a line of input, then run 400,000,000 instructions. */
#include <unistd.h>

int main(void)
{
	unsigned long left = 200000000;
	char byte;

	if (read(STDIN_FILENO, &byte, 1) != 1)
		return 1;

	asm volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(left) : : "cc");
	return 0;
}
