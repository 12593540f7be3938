#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# perf counters, and the causes that perf stat names. Prints TAP, as a selftest
# does, and likewise takes -t NAME.

SKIP=4
SELF=$(realpath "$0")
WATCHDOG=/proc/sys/kernel/nmi_watchdog
TRACING=/sys/kernel/tracing
DUMP=/sys/kernel/debug/perf_counters

skip() {
	echo "$1"
	exit $SKIP
}

# events N [SUFFIX]: N different raw events, each of which needs a general counter
events() {
	seq 145 $((144 + $1)) | xargs printf "r%x${2:-}\n" | paste -sd,
}

# Sets $GENERAL to the number of general counters.
needs_counters() {
	[ ! -e ../general ] || { read -r GENERAL <../general; return; }
	GENERAL=0
	while perf stat -x, -e "{$(events $((GENERAL + 1)))}" true >out 2>&1 && ! grep -q '<not' out; do
		GENERAL=$((GENERAL + 1))
		[ $GENERAL -lt 32 ] || skip "the driver accepts any group"
	done
	[ $GENERAL -ge 4 ] || skip "the PMU counts fewer than four raw events"
	echo $GENERAL >../general
}

needs_watchdog() {
	grep -q ' watchdog_overflow_callback$' /proc/kallsyms ||
		skip "the kernel has no NMI watchdog that uses a counter"
	# shellcheck disable=SC2064
	trap "echo $(cat $WATCHDOG) 2>/dev/null >$WATCHDOG || :" EXIT
	echo 1 2>/dev/null >$WATCHDOG || skip "the NMI watchdog can't be switched on"
}

# hold OPTIONS... -- COMMAND: run the command while another perf stat has events
hold() {
	perf stat -o /dev/null "$@"
}

as_user() {
	nsenter -S 1000 -G 1000 "$@"
}

# see COMMAND: leave the command's output in the file out, with single spaces
see() {
	"$@" >raw 2>&1
	cat raw
	sed 's/^ *//; s/  */ /g' raw >out
}

has() {
	grep -qE -- "$1" out || { echo "missing: $1"; false; }
}

lacks() {
	! grep -E -- "$1" out
}

# Long enough for flexible events to take turns
work() {
	i=0
	while [ $i -lt 3000 ]; do i=$((i + 1)); done
}

last_pinned_event_never_ran() {
	needs_counters
	cp /bin/perf agent
	see ./agent stat -o /dev/null -a -e "$(events $((GENERAL + 1)) :D)" -- perf counters
	has "of which $(nproc) never ran.* pinned in error: $(nproc);"
	has "=0x$(printf %x $((145 + GENERAL))) error \(no_counter\) never pinned .* $(nproc) agent\[[0-9]+\] cpu$"
	[ "$(grep -cE ' running 100% pinned .* agent\[[0-9]+\] cpu$' out)" = "$GENERAL" ]

	see hold -a -e "$(events $((GENERAL + 1)) :D)" -- perf counters --json
	has '^\{"missing": null'
	[ "$(grep -c '"never_ran": true' out)" = 1 ]
}

sharers_are_shown() {
	needs_counters
	cp /bin/perf agent
	see hold -a -e r91,r92 -- ./agent stat -o /dev/null -a -e r91,r92/no-share/ -- \
		perf record -q -o /dev/null -c 100000000 -e r91 -- perf counters
	has "=0x91 running 100% .*#1 $(nproc) perf\["
	has "=0x91 running 100% .*#1 $(nproc) agent\["
	has "=0x92 running 100% .*no: no_share $(nproc) agent\["
	has '=0x91 running .*sampling.* no: sampling 1 perf\[[0-9]+\] task perf\['
	has "saved: $(nproc);"
}

names_come_from_sysfs() {
	needs_counters
	for file in /sys/bus/event_source/devices/*/events/cpu?cycles; do
		pmu=$(basename "${file%/events/*}")
		see hold -C 0 -e "$pmu/$(cat "$file")/u" -- perf counters --pmu "$pmu"
		has " ${file##*/}:u running"
	done
}

cgroups_are_named_and_folded() {
	needs_counters
	top=/sys/fs/cgroup/perf_event
	[ -d $top ] || top=/sys/fs/cgroup
	trap 'rmdir $top/counted*' EXIT
	seq 10 59 | sed "s|^|$top/counted|" | xargs mkdir
	see hold -a -e r91,r92 --for-each-cgroup '^counted' -- perf counters
	has "=0x91 idle .* $((50 * $(nproc))) perf\[[0-9]+\] cgroup /counted10 and 49 more$"
	[ "$(grep -c cgroup out)" = 2 ]
}

# No shell command opens an event and then forks, so edit what the kernel said.
list_without_owners() {
	sed 's/ owner=[1-9].*/ owner=0/' $DUMP >perf_counters
	DEBUGFS_PATH=$PWD perf counters
}

owner_is_found_by_its_file() {
	needs_counters
	see hold -e r91 -- "$SELF" list_without_owners
	has '=0x91 .* perf\[[0-9]+\] task'
	lacks unknown
}

user_sees_only_own_events() {
	needs_counters
	see hold -a -e r91 -- "$SELF" as_user perf stat -o /dev/null -e r92:u -- perf counters
	has '=0x92:u running .* perf\[[0-9]+\] task$'
	has 'Cannot read perf_counters in debugfs: Permission denied'
	lacks '0x91|free:|saved:'
}

root_manages_without_debugfs() {
	needs_counters
	see hold -C 0 -e r91 -- "$SELF" hold -C 0 -e "r91,$(events $((GENERAL + 1)) :D)" -- \
		env DEBUGFS_PATH="$PWD" perf counters
	has '^0 config=0x91 running .*3 events'
	has 'error \(no_counter\) never pinned'
	has 'Cannot read perf_counters in debugfs: No such file'
}

# Each event that is opened takes the next id.
next_id() {
	hold -i -e r91/no-share/ -- grep -m 1 ' config=0x91 ' $DUMP | sed 's/.* id=\([0-9]*\) .*/\1/'
}

ids_around_listing() {
	echo "$(next_id) $(next_id) $(perf counters >/dev/null && next_id)"
}

listing_opens_no_event() {
	needs_counters
	hold -C 0 -e r92/no-share/ -- "$SELF" ids_around_listing >ids
	read -r first second third <ids
	echo "ids: $first $second $third"
	[ $((third - second)) = $((second - first)) ]
}

# calls ARGS...: the functions that this perf command has other CPUs run, apart from
# those that any process causes
calls() {
	cp /bin/perf watched
	echo >$TRACING/trace
	echo 1 >$TRACING/events/csd/csd_queue_cpu/enable
	taskset -c 0 ./watched "$@" >/dev/null 2>&1
	echo 0 >$TRACING/events/csd/csd_queue_cpu/enable
	grep ' watched-' $TRACING/trace | grep -vE 'sched_ttwu_pending|nohz_csd_func|flush_tlb_func' || :
}

listing_interrupts_no_cpu() {
	needs_counters
	[ "$(nproc)" -ge 2 ] || skip "needs two CPUs"
	# perf stat would not do: some versions move to the CPU of each event.
	see calls record -o data --synth=no --no-buildid -C 1 -e r91 true
	has func=remote_function
	see hold -a -e r91,r91,r92 -- "$SELF" calls counters
	lacks func=
	see taskset -c 0 perf stat -x, -e migrations perf counters
	has '^0,,.*migrations'
}

watchdog_is_listed() {
	needs_counters
	needs_watchdog
	see hold -a -e cycles -- perf counters
	has "cycles running .*#1 $(nproc) NMI watchdog cpu$"
	has "cycles(:H)? running .*#1 $(nproc) perf\["
	see as_user perf counters
	has 'The NMI watchdog is on'
}

stat_blames_the_run() {
	needs_counters
	for options in '' -a '-r 2' '-I 1000' '-I 1000 --summary'; do
		# shellcheck disable=SC2086
		see perf stat $options -e "$(events $((GENERAL + 1)))" "$SELF" work
		has '^(# )?Had to wait for a counter: r9'
		[ "$(grep -c 'more events than the PMU can count' out)" = 1 ]
	done

	see perf stat -e "$(events $((GENERAL + 1)) :D)" true
	has "^Pinned, and stopped for lack of a counter: r$(printf %x $((145 + GENERAL))):D$"
	has 'more events than the PMU can count'

	see perf stat -e "$(events "$GENERAL"),r91/no-share/" "$SELF" work
	has '^Not sharing a counter \(opened with no-share\): r91'

	see perf stat -e "$(events "$GENERAL"),r91" "$SELF" work
	lacks 'counter[:.]'
}

stat_blames_others() {
	needs_counters
	for who in env as_user; do
		see hold -a -e "$(events "$GENERAL" :D)" -- "$SELF" $who perf stat -e r61:u,r61:u true
		has '^Had to wait for a counter: r61:u$'
		has "other events held the counters. See 'perf counters'"
	done
	see hold -a -e r91:De -- perf stat -e r92 true
	has "Another program's exclusive event"
}

# The unit of CPU 0 has room for both events, and that of CPU 1 for only the first.
stat_blames_others_on_one_unit() {
	[ -d /sys/bus/event_source/devices/test_uncore ] || skip "needs the test PMUs"
	[ "$(nproc)" -ge 2 ] || skip "needs two CPUs"
	own=test_uncore/config=0,no-share/
	see hold -C 1 -e ${own}D,${own}D,${own}D -- perf stat -a -e ${own}D,$own true
	has 'other events held the counters'
}

work_in() {
	echo $$ >"$1/cgroup.procs"
	work
}

# The events fit once, but not for both a cgroup and its parent.
stat_blames_nested_cgroups() {
	needs_counters
	top=/sys/fs/cgroup/perf_event
	[ -d $top ] || top=/sys/fs/cgroup
	trap 'rmdir $top/outer/inner $top/outer' EXIT
	mkdir -p $top/outer/inner
	see perf stat -a -e "$(events "$GENERAL" /no-share/)" --for-each-cgroup outer,outer/inner \
		-- "$SELF" work_in $top/outer/inner
	has 'more events than the PMU can count'
}

stat_formats_have_no_note() {
	needs_counters
	see perf stat -x, -I 1000 -e "$(events $((GENERAL + 1)))" "$SELF" work
	lacks '^[^0-9]'
	see perf stat -j -e "$(events $((GENERAL + 1)))" "$SELF" work
	lacks '^[^{]'
}

# Intel and Arm have a counter for cycles alone. cycles:u fills it, and can't share it.
stat_blames_the_watchdog() {
	needs_counters
	full="cycles:u,$(events "$GENERAL" :u)"
	see perf stat -e "{$full}" true || :
	! grep -q '<not supp' out || full="cycles:u,$(events $((GENERAL - 1)) :u)"
	needs_watchdog

	for who in env as_user; do
		for set in "{$full}" "$full" "{$full},r61:u"; do
			see "$SELF" $who perf stat -e "$set" "$SELF" work
			has 'Try disabling the NMI watchdog'
		done
	done
}

stat_spares_the_watchdog() {
	needs_counters
	needs_watchdog

	see perf stat -e "{cycles,$(events $((GENERAL - 1)))}" "$SELF" work
	lacks 'watchdog|<not|%\)'

	see perf stat -e "$(events $((GENERAL + 1)))" true
	has 'more events than the PMU can count'
	lacks watchdog

	see hold -a -e "$(events "$GENERAL" :D)" -- perf stat -e r61 true
	has 'other events held the counters'
	lacks watchdog

	# The group's cycles are on the watchdog's counter.
	see hold -a -e r61:D,r62:D -- perf stat -e "{cycles,$(events $((GENERAL - 1)))}" true
	has 'other events held the counters'
	lacks watchdog

	see perf stat -D -1 -e r91 true
	has '^Not counted, because never enabled.*: r91$'
	lacks watchdog

	see perf stat -e r91/start-paused/ true
	has '^Not counted, because paused: r91'
	lacks watchdog
}

old_kernel_is_named() {
	see hold -e cycles -- perf counters
	has '^cycles .*perf\['
	has 'This kernel does not report who holds the counters'

	# The guests' unpatched kernels have no watchdog.
	mkdir -p sys/kernel
	echo 1 >sys/kernel/nmi_watchdog
	see env PROCFS_PATH="$PWD" perf stat -D -1 -e cycles true
	has "Some events weren't counted. Try disabling the NMI watchdog"
}

tests='last_pinned_event_never_ran sharers_are_shown names_come_from_sysfs
	cgroups_are_named_and_folded owner_is_found_by_its_file user_sees_only_own_events
	root_manages_without_debugfs listing_opens_no_event listing_interrupts_no_cpu
	watchdog_is_listed stat_blames_the_run stat_blames_others stat_blames_others_on_one_unit
	stat_blames_nested_cgroups stat_formats_have_no_note
	stat_blames_the_watchdog stat_spares_the_watchdog'
[ -e $DUMP ] || tests=old_kernel_is_named

case ${1:-} in
'') ;;
-t) tests=$2 ;;
*) "$@"; exit ;;
esac

cd "$(mktemp -d)" || exit
chmod 755 .
echo "1..$(echo "$tests" | wc -w)"
number=0
for name in $tests; do
	number=$((number + 1))
	mkdir "$name"
	(set -e; cd "$name"; "$name") >log 2>&1
	case $? in
	0) echo "ok $number $name" ;;
	"$SKIP") echo "ok $number $name # SKIP $(tail -n 1 log)" ;;
	*) tail -n 40 log | sed 's/^/# /'; echo "not ok $number $name" ;;
	esac
done
