#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# measure.sh SUITE...: run the workloads on the running kernel, as root, with
# `workload` and `perf` in the path. Prints lines of "measured NAME.WHAT NUMBER".
# The suites events, operations, memory, tools, bperf, registers, watchdog and
# call_stacks also run on an unpatched kernel. The others need the series.

set -eu
work=$(mktemp -d)
cgroups=/sys/fs/cgroup/perf_event
[ -d $cgroups ] || cgroups=/sys/fs/cgroup
trap 'rm -rf "$work"; rmdir $cgroups/perf_ext.bench.* 2>/dev/null || :' EXIT

# measure NAME COMMAND...: run COMMAND, and put NAME before each figure that it prints
measure() {
	local name="$1"
	shift
	"$@" >"$work/out"
	sed "s/^/measured $name./" "$work/out"
}

# The scheduler's perf hooks stay on for a second after the last task or cgroup event.
quiesce() {
	sleep 2
}

# under_tools N OPTIONS COMMAND...: run COMMAND under N nested perf stat, and print
# the mean share of the time that their events were running
under_tools() {
	local tools="$1" options="$2" tool
	shift 2

	rm -f "$work"/stat.*
	for tool in $(seq "$tools"); do
		# shellcheck disable=SC2086
		set -- perf stat -x, -o "$work/stat.$tool" $options -- "$@"
	done
	"$@"
	# With cgroups, perf prints one more column, and only cgroups 1 and 2 have a task.
	awk -F, '
		/^#/ || NF < 5 || ($4 ~ /perf_ext/ && $4 !~ /\.[12]$/) { next }
		{ lines++; if ($1 !~ /^</) sum += $4 ~ /perf_ext/ ? $6 : $5 }
		END { printf "counted %.0f\n", sum / lines }' "$work"/stat.*
}

suite_events() {
	local nr probe

	# These two come first: the other workloads leave timers and partly used slabs behind.
	measure interrupt.0 workload interrupts task 0
	measure forks workload forks 400
	quiesce
	for nr in 0 1 2 4 16 64; do
		measure "pipe.$nr" workload pipe instructions $nr
	done
	for nr in 0 1 64; do
		measure "tracepoint.$nr" workload hits tracepoint $nr
	done
	for probe in kprobe uprobe; do
		measure "$probe.16" workload hits $probe 16
		measure "attach.$probe.1" workload attach $probe 1
		measure "attach.$probe.16" workload attach $probe 16
		measure "attach-late.$probe.16" workload attach-late $probe 16
	done
	for nr in 1000 10000; do
		measure "open.disabled.$nr" workload open disabled $nr
		measure "open.enabled.$nr" workload open enabled $nr
	done
	measure disable.4 workload toggle disable 4
	measure reopen workload reopen instructions
}

# What must not grow with the number of events on a task or a cgroup
suite_flat() {
	local nr what

	mkdir -p $cgroups/perf_ext.bench.0
	quiesce
	for nr in 0 2 1000; do
		measure "flat.task.$nr" workload pipe instructions $nr
		measure "flat.cgroup.$nr" workload pipe-cgroup $cgroups/perf_ext.bench.0 $nr
		for what in spin mmap move; do
			measure "flat.$what.$nr" workload among $what $nr
		done
	done
}

suite_operations() {
	local nr what

	for nr in 0 4; do
		for what in read reopen close fork; do
			measure "among.$what.$nr" workload among $what $nr
		done
	done
}

# spread EVENT: the "+-" that perf stat --repeat prints, in per cent
spread() {
	perf stat -x, --repeat 20 -e "$1" -- workload spin 20000000 2>&1 |
		awk -F, '{ print "spread", $4 + 0 }'
}

# Paused events and context exclusion
suite_pause() {
	local nr noise

	for nr in 4 64; do
		measure "pause.$nr" workload toggle pause $nr
	done
	for nr in 1 4; do
		measure "interrupt.$nr" workload interrupts task $nr
	done
	measure interrupt.split workload interrupts split 3
	measure interrupt.split-clock workload interrupts split-clock 3

	workload noise 30 &
	noise=$!
	measure repeat.plain spread instructions
	measure repeat.task spread instructions:T
	kill $noise
}

suite_move() {
	local event

	for event in instructions faults tracepoint; do
		measure "move.$event" workload move $event sleeping
	done
	measure move.mapped workload move-mapped instructions sleeping
}

# Moves off a running thread. This suite needs three CPUs.
suite_move_running() {
	measure move.user workload move instructions user
	measure move.kernel workload move instructions kernel
}

suite_scale() {
	local kind nr

	for kind in copies pairs detached; do
		for nr in 1000 10000; do
			measure "scale.$kind.$nr" workload scale $kind $nr
		done
	done
	for nr in 100 1000; do
		measure "scale.cgroups.$nr" workload scale cgroups $nr $cgroups
		measure "scale.move.$nr" workload large-move faults $nr
	done
	measure memory.detached workload memory detached
}

suite_memory() {
	local kind

	for kind in distinct copies pairs cgroups; do
		measure "memory.$kind" workload memory $kind $cgroups
	done
}

suite_task_data() {
	measure system-wide.500 workload system-wide 500
	measure system-wide.5000 workload system-wide 5000
}

# under_stat CPU MS: the interrupts that CPU 1 takes in a second, while perf stat runs
# on CPU and reads two of CPU 1's events every MS milliseconds
under_stat() {
	taskset -c "$1" perf stat -o /dev/null -I "$2" --interval-count $((3000 / $2)) -C 1 \
		-e test_uncore/config=0/,test_uncore/config=0/ 2>/dev/null &
	workload disturbance 1 1000
	wait $!
}

# Reads without an IPI. The test_uncore PMU lets CPU 3 read the events of CPU 1
# directly ("inside" its mask), but not CPU 2 ("outside").
suite_remote() {
	local period=/sys/kernel/debug/perf_test_uncore/period_us before

	# Slow down the driver's own timer, whose interrupts would be put down to the reader.
	before=$(cat $period)
	echo 30000000 >$period
	measure remote.owner workload remote 1 1000
	measure remote.inside workload remote 3 1000
	measure remote.outside workload remote 2 1000
	measure remote.stat-inside under_stat 3 2
	measure remote.stat-idle under_stat 3 3000
	measure remote.stat-outside under_stat 2 2
	echo "$before" >$period
}

suite_call_stacks() {
	measure call-stacks.none workload pipe call_stacks 0
	measure call-stacks.one workload pipe call_stacks 1
	measure call-stacks.inherited workload pipe-inherited call_stacks
}

# calls NAME EVENT FILE: the driver calls or register accesses of a round trip, which
# FILE in debugfs counts
calls() {
	local nr

	for nr in 1 2 64; do
		measure "$1.$nr" env METER="/sys/kernel/debug/$3" workload pipe "$2" $nr
	done
}

suite_driver() {
	calls driver test_core perf_test_core/calls
}

suite_registers() {
	calls registers instructions pmu_model/accesses
	calls writes instructions pmu_model/writes
}

# tools PREFIX OPTIONS: round trips under several perf stat that all have OPTIONS
tools() {
	local nr list

	for nr in 1 2 4 8 16; do
		measure "$1.task.$nr" under_tools $nr "$2 -e instructions" workload watched swapped
		measure "$1.all.$nr" under_tools $nr "$2 -a -e instructions" workload watched swapped
		measure "$1.unswapped.$nr" under_tools $nr "$2 -e instructions" workload watched unswapped
	done

	list=$(seq 100 | sed 's/^/perf_ext.bench./' | xargs)
	# shellcheck disable=SC2086
	(cd $cgroups && mkdir -p $list)
	set -- "$1" "$2" $cgroups/perf_ext.bench.1/cgroup.procs $cgroups/perf_ext.bench.2/cgroup.procs
	quiesce
	measure "$1.cgroups.0" workload cgroups "$3" "$4"
	for nr in 1 3; do
		measure "$1.cgroups.$nr" under_tools $nr \
			"$2 -a -e instructions,cycles,branches --for-each-cgroup $(echo "$list" | tr ' ' ,)" \
			workload cgroups "$3" "$4"
	done
}

suite_tools() {
	local nr

	quiesce
	measure stat.none workload watched swapped
	measure stat.none-unswapped workload watched unswapped
	tools stat ''

	# bperf refuses the default events, as some of them are in groups.
	for nr in 2 16; do
		measure "stat.default.$nr" under_tools $nr '' workload watched unswapped
	done
}

# What the NMI watchdog adds to a round trip, under a perf stat that counts cycles too
suite_watchdog() {
	local state events=instructions,cycles sysctl=/proc/sys/kernel/nmi_watchdog before

	before=$(cat $sysctl)
	mkdir -p $cgroups/perf_ext.bench.1 $cgroups/perf_ext.bench.2
	for state in 0 1; do
		echo $state >$sysctl
		measure "watchdog.task.$state" under_tools 1 "-e $events" workload watched unswapped
		measure "watchdog.cgroups.$state" under_tools 1 \
			"-a -e $events --for-each-cgroup perf_ext.bench.1,perf_ext.bench.2" \
			workload cgroups $cgroups/perf_ext.bench.1/cgroup.procs $cgroups/perf_ext.bench.2/cgroup.procs
	done
	echo "$before" >$sysctl
}

suite_bperf() {
	tools bperf --bpf-counters
}

for suite; do
	"suite_$suite"
done
