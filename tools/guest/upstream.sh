#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Run upstream's tests, and print a line "result: SUITE ..." for each. `perf` has
# the series, and `old-perf` has not.

cd /tmp || exit

for program in sigtrap_threads remove_on_exec watermark_signal mmap; do
	timeout 120 /bin/$program 2>&1 | sed -n "s/^\(not \)\{0,1\}ok /result: selftest $program &/p"
done

timeout 120 libperf-all 2>&1 | sed -n 's/^- running .*\/\(test-.*\.c\)\.\.\./result: libperf \1 /p; s/^ *FAILED .*\/test-/result: libperf failed test-/p'

for perf in old-perf perf; do
	timeout 400 $perf test --sequential 2>&1 | sed -n "s/^ *[0-9.]*: *\(.*[^ ]\) *: /result: $perf \1: /p"
	$perf record -q -e cpu-clock -c 1000000 -o $perf.data -- dd if=/dev/zero of=/dev/null count=20000 2>/dev/null
	$perf stat record -o $perf.stat -e instructions,page-faults -- true 2>/dev/null
done

# Each reads from a file what its writer does.
for file in old-perf perf; do
	for perf in old-perf perf; do
		$perf script -i $file.data -F tid,time,period,ip >$perf.read
		$perf stat report -i $file.stat 2>&1 | awk '/instructions|page-faults/ { print $1, $2 }' >>$perf.read
	done
	[ "$(wc -l <perf.read)" -gt 10 ] && cmp old-perf.read perf.read && verdict=ok || verdict=failed
	echo "result: exchange the files of $file: $verdict"
done
