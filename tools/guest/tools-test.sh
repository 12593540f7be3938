#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# The series' changes to perf and libperf, as a user meets them. Prints TAP, as
# a selftest does, and likewise takes -t NAME.

SKIP=4
SELF=$(realpath "$0")
BURN=/sys/kernel/debug/perf_test_cpu/burn

patched() {
	[ -e /proc/sys/kernel/perf_event_share ]
}

needs_series() {
	patched || { echo "the kernel lacks the perf_ext series"; exit $SKIP; }
}

needs_instructions() {
	perf stat -x, -e instructions true 2>&1 | grep -q '^[0-9]' ||
		{ echo "the PMU counts no instructions"; exit $SKIP; }
}

# The count on line $1 of the output of perf stat -x, -o stat
count() {
	grep , stat | sed -n "$1s/[,.].*//p"
}

# A command for a perf that runs with --control fifo:ctl,ack
tell() {
	echo "$1" >ctl
	head -c 5 ack >/dev/null
}

burn() {
	echo "$1 $2" >$BURN
}

event_parsing() {
	perf test -v 'Parse event definition strings' >out 2>&1 || :
	cat out
	grep -q 'Test event parsing.*: Ok' out
}

attributes_are_printed() {
	needs_series
	perf stat -vv -e 'cs/no-share,start-paused/T' true >out 2>&1
	for bit in no_share start_paused exclude_softirq exclude_hardirq; do
		grep -E "^ +$bit +1" out
	done
	! grep exclude_task out
}

stat_splits_cycles() {
	needs_series
	perf stat -x, -o stat -a -e cycles:T,cycles:q,cycles:Q -- "$SELF" burn softirq 20000000
	cat stat
	[ "$(grep -c ',100.00,' stat)" = 3 ]
	[ "$(count 1)" -gt 0 ]
	[ "$(count 2)" -gt 10000000 ]
}

record_samples_softirqs() {
	needs_series
	perf record -o data -c 1000000 -e cycles:q -a -- "$SELF" burn softirq 90000000
	perf evlist -i data -v | grep 'exclude_task: 1, exclude_hardirq: 1'
	[ "$(perf script -i data -F ip | wc -l)" -ge 5 ]
}

# Each burn is one emulation fault.
script_of_pauses() {
	burn task 0
	tell resume
	for _ in 1 2; do burn task 0; done
	tell 'pause first'
	for _ in 1 2 3 4; do burn task 0; done
	tell pause
	for _ in 1 2 3 4 5 6 7 8; do burn task 0; done
}

stat_pauses() {
	needs_series
	mkfifo ctl ack
	perf stat -x, -o stat --control fifo:ctl,ack \
		-e 'emulation-faults/start-paused,name=first/,emulation-faults/name=second/' \
		-- "$SELF" script_of_pauses
	cat stat
	[ "$(count 1),$(count 2)" = 2,7 ]
}

record_pauses() {
	needs_series
	mkfifo ctl ack
	perf record -o data -c 1 --control fifo:ctl,ack -e 'emulation-faults/start-paused,name=first/' \
		-- "$SELF" script_of_pauses
	[ "$(perf script -i data -F event | wc -l)" = 2 ]
}

# migrations CPU: how often a perf stat that is bound to CPU moves, over 40 intervals
migrations() {
	perf stat -x, -o stat -e migrations -- taskset -c "$1" perf stat -o /dev/null -I 10 \
		--interval-count 40 -C 1 -e test_uncore/config=0/,test_uncore/config=0/
	count 1
}

stat_reads_in_place() {
	needs_series
	[ "$(nproc)" -ge 4 ] || { echo "needs four CPUs"; exit $SKIP; }
	[ "$(migrations 2)" -ge 80 ]
	[ "$(migrations 3)" -lt 20 ]
}

# This shell is counted for 1 fault, another for 2, and this one again for 4.
script_of_moves() {
	burn task 0
	tell detach
	burn task 0
	# shellcheck disable=SC2016
	sh -c 'echo "attach $$" >ctl; head -c 5 ack; echo task 0 >"$0"; echo task 0 >"$0"' $BURN
	tell 'attach 0'
	tell 'attach 4000000'
	burn task 0
	tell "attach $$"
	for _ in 1 2 3 4; do burn task 0; done
}

stat_moves() {
	needs_series
	mkfifo ctl ack
	perf stat -x, -o stat --movable --control fifo:ctl,ack -e '{emulation-faults,cs},duration_time' \
		-- "$SELF" script_of_moves 2>said
	cat stat said
	[ "$(count 1)" = 7 ]
	grep "attach TID" said
	grep "No such process" said

	perf stat --movable -a true 2>&1 | grep 'needs a command'
	perf stat -e cs --control fifo:ctl,ack -- "$SELF" tell detach 2>&1 | grep 'needs perf stat --movable'
}

# With the series, it is a PMU that lacks the feature, and without it the kernel.
what_is_missing_is_said() {
	mkfifo ctl ack
	if patched; then
		perf stat -e 'test_core/config=1/T' true 2>&1 | grep 'just those contexts'
		perf stat -e 'bpf-output/start-paused/' true 2>&1 | grep 'cannot pause'
		perf stat -e bpf-output --control fifo:ctl,ack -- "$SELF" tell pause 2>&1 | grep 'cannot pause'
		perf stat --movable -e test_scope/config=0/ true 2>&1 | grep 'cannot move'
	else
		perf stat -e cs,cs:T true 2>&1 | grep 'kernel cannot count task, softirq and hardirq'
		perf record -e cpu-clock:q true 2>&1 | grep 'kernel cannot count task, softirq and hardirq'
		perf stat -e cs,cs/start-paused/ true 2>&1 | grep 'kernel cannot pause'
		perf stat -e cs,cs/no-share/ true 2>&1 | grep 'kernel never shares'
		perf stat --movable -e cs true 2>&1 | grep 'kernel cannot move'
		perf stat -e cs --control fifo:ctl,ack -- "$SELF" tell pause 2>&1 | grep 'kernel cannot pause'
	fi
}

libperf() {
	needs_series
	needs_instructions
	[ ! -e /proc/sys/kernel/perf_user_access ] || echo 1 >/proc/sys/kernel/perf_user_access
	libperf-test
}

tests='event_parsing attributes_are_printed stat_splits_cycles record_samples_softirqs
	stat_pauses record_pauses stat_reads_in_place stat_moves what_is_missing_is_said libperf'

case ${1:-} in
'') ;;
-t) tests=$2 ;;
*) "$@"; exit ;;
esac

cd "$(mktemp -d)" || exit
echo "1..$(echo "$tests" | wc -w)"
number=0
for name in $tests; do
	number=$((number + 1))
	mkdir "$name"
	(set -e; cd "$name"; "$name") >log 2>&1
	case $? in
	0) echo "ok $number $name" ;;
	"$SKIP") echo "ok $number $name # SKIP $(cat log)" ;;
	*) tail -n 30 log | sed 's/^/# /'; echo "not ok $number $name" ;;
	esac
done
