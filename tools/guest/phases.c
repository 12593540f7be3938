// SPDX-License-Identifier: GPL-2.0
/*
 * A workload of known size. It runs each line of input, and answers "ack". A line is a
 * list of phases:
 *
 *	uN	N million instructions in user space
 *	kN	the kernel makes N times 64 KiB of random bytes, in N system calls
 *	sN	sleep for N milliseconds
 *
 * After the first time, a line always takes the same number of user instructions.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* A turn is 1,000 instructions, and costs QEMU about as much as one of two. */
static void spin(unsigned long turns)
{
	asm volatile("1: .rept 998; nop; .endr; subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
}

static void run_phase(const char *phase)
{
	long size = atol(phase + 1);
	static char bytes[65536];

	if (size <= 0)
		errx(1, "'%s' has no size", phase);

	switch (phase[0]) {
	case 'u':
		spin(size * 1000);
		break;
	case 'k':
		while (size--)
			if (getrandom(bytes, sizeof(bytes), GRND_INSECURE) != sizeof(bytes))
				err(1, "getrandom");
		break;
	case 's':
		usleep(size * 1000);
		break;
	default:
		errx(1, "'%s' is no phase", phase);
	}
}

int main(void)
{
	static char line[4096];
	ssize_t length;

	while ((length = read(STDIN_FILENO, line, sizeof(line) - 1)) > 0) {
		line[length] = '\0';
		for (char *phase = strtok(line, "\n "); phase; phase = strtok(NULL, "\n "))
			run_phase(phase);
		if (write(STDOUT_FILENO, "ack\n", 4) != 4)
			err(1, "write");
	}
	return 0;
}
