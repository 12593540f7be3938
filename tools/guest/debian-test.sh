#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# What only a distribution's kernel and tools can show, with the NMI watchdog on. "perf" is
# Debian's own. Prints TAP, as a selftest does, and likewise takes -t NAME.

L3=/sys/bus/event_source/devices/amd_l3
TO_IDLE='echo 5 >/sys/kernel/debug/pmu_model/wake_after && echo freeze >/sys/power/state'
TO_RAM='rtcwake -m mem -s 5'

# crowd EVENT: more copies of the event than there are counters
crowd() {
	echo "$1,$1,$1,$1,$1,$1,$1,$1"
}

# Each of the last eight events in the output of perf stat -x, has counted all the time.
# With -I a line has one more field in front, so $2 is 1.
all_exact() {
	cat "$1"
	grep , "$1" | tail -n 8 |
		awk -F, -v i="${2:-0}" '$(i + 1) + 0 > 0 && $(i + 5) == "100.00" { n++ } END { exit n != 8 }'
}

# await COMMAND...
await() {
	for _ in $(seq 120); do
		! "$@" || return 0
		sleep 0.5
	done
	return 1
}

# sharers PID: the number of its events that share
sharers() {
	cat "/proc/$1"/fdinfo/* | grep -c '^share:.yes' || :
}

packages_are_installed() {
	dpkg --verify "linux-image-$(uname -r)" perf-ext
	perf_ext stat -x, -o stat -e "$(crowd cycles/no-share/)" -a sleep 1
	if all_exact stat; then return 1; fi
	grep -q '^[1-9]' stat
}

perf_shares() {
	perf stat -x, -o stat -e "$(crowd cycles)" -a sleep 1
	all_exact stat
}

# The exporter opens more different events than there are counters, so all take turns.
node_exporter_shares() {
	busybox ip link set lo up
	prometheus-node-exporter --web.listen-address=127.0.0.1:9100 --collector.disable-defaults --collector.perf &
	exporter=$!
	trap 'kill $exporter' EXIT
	await busybox wget -q -O metrics http://127.0.0.1:9100/metrics
	before=$(sharers $exporter)
	perf stat -e instructions -a sh -c "cat /proc/$exporter/fdinfo/* >beside-perf"
	[ "$(grep -c '^share:.yes' beside-perf)" -eq $((before + $(getconf _NPROCESSORS_ONLN))) ]
	busybox wget -q -O - http://127.0.0.1:9100/metrics | grep '^node_perf_instructions_total.* [1-9]'
}

# PAPI pins and maps its event. The watchdog and four pinned events leave one counter for it and perf.
papi_shares() {
	perf stat -a -e r40:D,r41:D,r42:D,r43:D \
		perf stat -x, -o stat -e "$(crowd instructions:u)" -a papi_command_line perf::INSTRUCTIONS >papi
	all_exact stat
	grep '^perf::INSTRUCTIONS *:[[:space:]]*[1-9]' papi
}

# A BPF program on a tracepoint sees each hit, and so do the events that share the tracepoint.
bpftrace_counts_beside_perf() {
	event=syscalls:sys_enter_sync
	# shellcheck disable=SC2016
	echo 'sync; sync; sync; cat /proc/$(pgrep -x perf)/fdinfo/* >info' >three-syncs
	perf stat -x, -o stat -e "$(crowd $event)" -a \
		bpftrace -e "tracepoint:$event { @hits = count(); }" -c '/bin/sh three-syncs' >hits
	grep -x '@hits: 3' hits
	[ "$(grep -c '^3,' stat)" -eq 8 ]
	grep '^share:.yes' info
}

# The driver's events share, and other CPUs read them. The driver loads only until a CPU has been
# offline: that clears the TOPOEXT flag, which the register model has set.
module_reloads() {
	for _ in 1 2 3; do
		modprobe amd-uncore
		grep '^0: *0-1' $L3/readable_on_cpus
		taskset -c 1 perf stat -x, -o stat -e "$(crowd amd_l3/event=4/)" -C 0 sh -c '! rmmod amd-uncore && sleep 1'
		all_exact stat
		await rmmod amd-uncore
		[ ! -e $L3 ]
	done
}

# counts_after COMMAND [OPTION]: the command suspends the machine under perf stat. The events
# count in the last interval, which begins after the resume.
counts_after() {
	before=$(cat /sys/power/suspend_stats/success)
	perf stat -x, -o stat -I 2000 -e "$(crowd cycles)" ${2:+"$2"} sh -c \
		"$1 && timeout 5 sh -c 'while :; do :; done'; :"
	[ "$(cat /sys/power/suspend_stats/success)" -eq $((before + 1)) ]
	all_exact stat 1
}

cpu_events_survive_suspend_to_idle() {
	counts_after "$TO_IDLE" --all-cpus
}

task_events_survive_suspend_to_idle() {
	counts_after "$TO_IDLE"
}

cpu_events_survive_suspend_to_ram() {
	counts_after "$TO_RAM" --all-cpus
}

task_events_survive_suspend_to_ram() {
	counts_after "$TO_RAM"
}

# The commands of Documentation/rollout.md. They remove the packages, so this test is the last.
rollout_page() {
	yes | sh -ex /selftests/rollout.sh
	[ "$(sysctl -n kernel.perf_event_share)" = 1 ]
	[ ! -e "/boot/vmlinuz-$(uname -r)" ]
}

tests='packages_are_installed perf_shares node_exporter_shares papi_shares bpftrace_counts_beside_perf
	module_reloads cpu_events_survive_suspend_to_idle task_events_survive_suspend_to_idle
	cpu_events_survive_suspend_to_ram task_events_survive_suspend_to_ram rollout_page'
[ "${1:-}" != -t ] || tests=$2

cd "$(mktemp -d)" && sysctl -q kernel.nmi_watchdog=1 || exit
echo "1..$(echo "$tests" | wc -w)"
number=0
for name in $tests; do
	number=$((number + 1))
	(set -e; "$name") >log 2>&1
	case $? in
	0) echo "ok $number $name" ;;
	*) tail -n 30 log | sed 's/^/# /'; echo "not ok $number $name" ;;
	esac
done
