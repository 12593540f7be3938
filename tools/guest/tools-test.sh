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

needs_cpus() {
	[ "$(nproc)" -ge "$1" ] || { echo "needs $1 CPUs"; exit $SKIP; }
}

# One line for each event, even on a hybrid CPU. Its PMUs take turns, so scaling would count twice.
STAT='perf stat -x, -o stat --hybrid-merge --no-scale'

perf_stat() {
	$STAT "$@"
}

# The count of event number $1 of perf_stat
count() {
	grep , stat | sed -n "$1s/[,.].*//p"
}

# A command for a perf that runs with --control fifo:ctl,ack. Adds the answer to the file "answers".
tell() {
	# Hold both open: perf may be yet to start, may exit once it has answered, or may have failed.
	{ echo "$1" >&3; timeout 60 dd bs=5 count=1 2>/dev/null; } <>ack 3<>ctl | tr -d '\0' >>answers
}

# Adds the lines of the status, and the answer, to the file "answers".
ask_status() {
	{ echo status >&3; timeout 60 awk '{ print } /^(ack|nak)$/ { exit }'; } <>ack 3<>ctl >>answers
}

answers_are() {
	printf '%s\n' "$@" | diff - answers
}

# Starts $worker, which makes $1 emulation faults by itself for each "work $1", and exits at "work exit".
start_worker() {
	mkfifo orders finished
	"$SELF" serve <>orders 1<>finished &
	worker=$!
	# shellcheck disable=SC2064
	trap "kill $worker 2>/dev/null || :" EXIT
	exec 7<>orders 8<>finished
	work 0
}

serve() {
	while read -r n && [ "$n" != exit ]; do
		while [ $((n -= 1)) -ge 0 ]; do burn task 0; done
		echo
	done
}

work() {
	echo "$1" >&7
	if [ "$1" = exit ]; then wait "$worker" || :; else read -r _ <&8; fi
}

burn() {
	echo "$1 $2" >$BURN
}

event_parsing() {
	perf test -v 'Parse event definition strings' >out 2>&1 || :
	cat out
	grep -q 'Test event parsing.*: Ok' out
	grep -q 'Context terms beside modifiers.*: Ok' out
}

# Each name is made of modifier letters, or reads as an event with modifiers. sync hits each probe.
names_of_modifier_letters() {
	local names='probe:queue probe:Queue probe:TX queue:hit q:q cs:Tq' modified=
	local probes=/sys/kernel/tracing/kprobe_events

	[ -e $probes ] || { echo "needs kprobe events"; exit $SKIP; }
	# shellcheck disable=SC2064
	trap "for name in $(echo "$names" | tr : /); do echo -:\$name >>$probes; done" EXIT
	for name in $names; do
		echo "p:${name%:*}/${name#*:} iterate_supers" >>$probes
	done

	! patched || modified='probe:queue:T queue:hit:Tq queue:hit//T queue{q:q}:T'
	for event in $names $modified; do
		perf stat -vv -x, -o stat -e "$event" sync 2>out
		grep PERF_TYPE_TRACEPOINT out
		[ "$(count 1)" -gt 0 ]
	done
}

# 1 fault in task context, 2 in softirqs and 4 in hardirqs
fault_in_each_context() {
	for context in task softirq softirq hardirq hardirq hardirq hardirq; do burn $context 0; done
}

terms_limit_modifiers() {
	local fault=emulation-faults

	needs_series
	perf_stat -a -e "$fault/exclude-hardirq/T,$fault/exclude-task/q,$fault/exclude-softirq/TqQ" \
		-e "{$fault/exclude-task/q}:TQ" -- "$SELF" fault_in_each_context
	cat stat
	[ "$(count 1),$(count 2),$(count 3),$(count 4)" = 1,2,5,6 ]

	perf stat -e cs/exclude-task/T true 2>&1 | grep 'exclude every selected context'
	perf stat -e cs/exclude-task,exclude-softirq,exclude-hardirq/ true 2>&1 | grep 'exclude every context'
}

tracepoints_take_terms() {
	local exec=sched:sched_process_exec

	needs_series
	perf_stat -e "$exec,$exec/exclude-task/,$exec/start-paused/" true
	cat stat
	[ "$(count 1),$(count 2)" = 1,0 ]
	grep 'not counted' stat
	perf stat -vv -e $exec/no-share/ true 2>&1 | grep -E '^ +no_share +1'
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
	perf_stat -a -e cycles:T,cycles:q,cycles:Q -- "$SELF" burn softirq 20000000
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
	perf_stat --control fifo:ctl,ack \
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

# A zombie in the list of pids has no events, and comes before the worker.
record_pauses_on_every_cpu() {
	needs_series
	needs_cpus 2
	mkfifo ctl ack pid
	sh -c 'sleep 100 & echo $! >pid; exec sleep 100' &
	parent=$!
	read -r zombie <pid
	until grep -q ^sleep /proc/$parent/comm; do usleep 10000; done
	kill "$zombie"
	until grep -q '^State:.Z' "/proc/$zombie/status"; do usleep 10000; done
	start_worker

	perf record -o data -c 1 -e emulation-faults --control fifo:ctl,ack -p "$zombie,$worker" &
	recorder=$!
	for step in pause:1 resume:2; do
		tell "${step%:*}"
		for cpu in 0 1; do
			taskset -p -c $cpu $worker
			work "${step#*:}"
		done
	done
	tell stop
	wait $recorder
	kill $parent
	[ "$(perf script -i data -F event | wc -l)" = 4 ]
}

script_of_answers() {
	ask_status
	for command in 'pause second' 'pause third' pauses 'resume first' 'status now' detach 'attach 1'; do
		tell "$command"
	done
	ask_status
}

failures_are_answered_nak() {
	needs_series
	mkfifo ctl ack
	for tool in stat record; do
		rm -f answers
		perf $tool -o out --control fifo:ctl,ack -e cs/start-paused,name=first/,faults/name=second/ \
			-- "$SELF" script_of_answers
		answers_are 'paused=yes event=first' 'paused=no event=second' ack ack nak nak ack nak nak nak \
			'paused=no event=first' 'paused=yes event=second' ack
	done

	rm answers
	perf stat -e bpf-output --control fifo:ctl,ack -- "$SELF" tell pause
	answers_are nak
}

# The dummy event is never paused, so the sibling must be.
pause_reaches_siblings_of_dummy() {
	needs_series
	mkfifo ctl ack
	perf_stat --control fifo:ctl,ack -e '{dummy,emulation-faults}' -- "$SELF" script_of_pauses
	cat stat
	[ "$(count 2)" = 7 ]
}

commands_before_eof_are_run() {
	printf 'ping\nping\nping\n' | { sleep 1; perf stat -e cs --control fd:0,3 sleep 2 3>out; }
	[ "$(grep -ac ack out)" = 3 ]
}

# migrations CPU: how often a perf stat that is bound to CPU moves, over 40 intervals
migrations() {
	perf_stat -e migrations -- taskset -c "$1" perf stat -o /dev/null -I 10 \
		--interval-count 40 -C 1 -e test_uncore/config=0/,test_uncore/config=0/
	count 1
}

stat_reads_in_place() {
	needs_series
	needs_cpus 4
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
	perf_stat --movable --control fifo:ctl,ack -e '{emulation-faults,cs},duration_time' \
		-- "$SELF" script_of_moves 2>said
	cat stat said
	[ "$(count 1)" = 7 ]
	grep "attach TID" said
	grep "No such process" said
	answers_are ack nak nak ack

	perf stat --movable -a true 2>&1 | grep 'needs a command'
	perf stat -e cs --control fifo:ctl,ack -- "$SELF" tell detach 2>&1 | grep 'needs --movable'
}

stat_outlives_control_fd() {
	needs_series
	mkfifo ctl ack
	start_worker
	sleep 100 &
	first=$!
	exec 6<>ack
	$STAT -e emulation-faults --movable --control fd:5,6 -p $first 5<ctl &
	counter=$!
	tell "attach $worker"
	kill $first
	wait $first || :

	# perf looks for its target once a second.
	sleep 3
	work 3
	kill -INT $counter
	wait $counter || :
	cat stat
	[ "$(count 1)" = 3 ]
}

# The worker has no breakpoint slot left, so the second group cannot follow the first.
failed_attach_moves_nothing() {
	local slots=mem:0x1000:w

	needs_series
	mkfifo ctl ack
	start_worker
	perf stat -e $slots true 2>&1 | grep -E '^ +0 +mem' || { echo "needs breakpoints"; exit $SKIP; }
	for _ in $(seq 16); do slots=$slots,mem:0x1000:w; done
	perf stat -o /dev/null -e "$slots" -p $worker -- sh -c 'echo >finished; exec sleep 100' &
	holder=$!
	read -r _ <&8

	perf_stat --movable --control fifo:ctl,ack -e emulation-faults,mem:0x2000:w \
		-- "$SELF" script_of_failed_attach $worker
	kill $holder
	cat stat
	answers_are nak
	[ "$(count 1)" = 1 ]
}

script_of_failed_attach() {
	tell "attach $1"
	burn task 0
	work 2
}

several_threads_are_refused() {
	needs_series
	start_worker
	for tool in stat record; do
		perf $tool -o out --movable -e cs -p $$,$worker true 2>said && return 1
		grep 'needs a single thread' said
	done
	perf record --movable -e cs -a true 2>&1 | grep 'needs a command'
	perf record --movable -e cs --per-thread true 2>&1 | grep 'needs a command'
}

# The recording outlives two threads, and can name the code of those that it was attached to.
record_moves() {
	needs_series
	mkfifo ctl ack
	start_worker
	sleep 100 &
	first=$!
	perf record -o data -c 1 -e emulation-faults,faults/period=1000000/ --movable \
		--control fifo:ctl,ack -p $first &
	recorder=$!
	tell ping
	work 1
	kill $first
	wait $first || :
	ask_status
	tell "attach $worker"
	ask_status
	work 2
	tell detach
	work 4
	tell "attach $worker"
	work 8
	work exit
	tell "attach $worker"
	tell "attach $$"
	tell stop
	wait $recorder

	answers_are ack 'paused=no attached=no event=emulation-faults' \
		'paused=no attached=no event=faults/period=1000000/' ack ack \
		"paused=no attached=$worker event=emulation-faults" \
		"paused=no attached=$worker event=faults/period=1000000/" ack ack ack nak ack ack
	perf script -i data -F comm,tid --show-mmap-events >out
	cat out
	[ "$(grep -cE "^ *$(cut -c 1-15 /proc/$$/comm) +$worker *$" out)" = 10 ]
	grep "PERF_RECORD_MMAP2 $worker/$worker:" out
}

unresumable_event_is_said() {
	needs_series
	needs_instructions
	for tool in stat record; do
		perf $tool -o out -e instructions/start-paused/ true 2>&1 | grep 'only --control can resume'
		[ $tool = record ] || ! grep watchdog out || return 1
	done
}

missing_permission_is_said() {
	needs_series
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] ||
		{ echo "needs a perf_event_paranoid of 2"; exit $SKIP; }
	[ -e /etc/passwd ] || { mkdir -p /etc; echo nobody:x:65534:65534::/:/bin/sh >/etc/passwd; }
	for command in 'stat -e cs:uT' 'stat -e cs,cs/exclude-hardirq/' 'record -o /dev/null -e cs:uT'; do
		su -s /bin/sh -c "perf $command true" nobody 2>&1 | tee said
		grep 'even with the modifier u' said
	done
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
	# Its hardware events name no PMU, so on a hybrid CPU they count only on the big cores.
	taskset -c "$(cat /sys/bus/event_source/devices/cpu_core/cpus 2>/dev/null ||
		cat /sys/devices/system/cpu/online)" libperf-test
}

tests='event_parsing names_of_modifier_letters terms_limit_modifiers tracepoints_take_terms
	attributes_are_printed stat_splits_cycles record_samples_softirqs
	stat_pauses record_pauses record_pauses_on_every_cpu pause_reaches_siblings_of_dummy
	failures_are_answered_nak commands_before_eof_are_run stat_reads_in_place
	stat_moves stat_outlives_control_fd failed_attach_moves_nothing several_threads_are_refused
	record_moves what_is_missing_is_said unresumable_event_is_said missing_permission_is_said libperf'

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
