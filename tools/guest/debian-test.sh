#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# What only a distribution's kernel and tools can show. "perf" is Debian's own. Prints TAP,
# as a selftest does, and likewise takes -t NAME.

L3=/sys/bus/event_source/devices/amd_l3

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

shares() {
	grep -qs '^share:.yes' "/proc/$1"/fdinfo/*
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

node_exporter_shares() {
	busybox ip link set lo up
	prometheus-node-exporter --web.listen-address=127.0.0.1:9100 --collector.disable-defaults \
		--collector.perf --collector.perf.disable-cache-profilers \
		--collector.perf.disable-software-profilers --collector.perf.hardware-profilers=CpuInstr &
	exporter=$!
	trap 'kill $exporter' EXIT
	await busybox wget -q -O metrics http://127.0.0.1:9100/metrics
	perf stat -x, -o stat -e "$(crowd instructions)" -a sleep 1
	all_exact stat
	shares $exporter
	busybox wget -q -O - http://127.0.0.1:9100/metrics | grep '^node_perf_instructions_total.* [1-9]'
}

# The driver's events share, and other CPUs read them.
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

# suspend_under OPTION: the events count in the last interval, which begins after the resume
suspend_under() {
	before=$(cat /sys/power/suspend_stats/success)
	# shellcheck disable=SC2016
	perf stat -x, -o stat -I 2000 -e "$(crowd cycles)" "$1" sh -c \
		'rtcwake -m freeze -s 5 && timeout 5 sh -c "while :; do :; done"; :'
	[ "$(cat /sys/power/suspend_stats/success)" -eq $((before + 1)) ]
	all_exact stat 1
}

cpu_events_survive_suspend() {
	suspend_under --all-cpus
}

task_events_survive_suspend() {
	suspend_under --no-big-num
}

# share_memory_test then shows that those CPUs cost no proxy.
many_cpus_are_possible() {
	[ "$(cat /sys/devices/system/cpu/kernel_max)" -ge 8191 ]
	[ "$(cut -d- -f2 /sys/devices/system/cpu/possible)" -ge 200 ]
}

# The commands of Documentation/rollout.md. They remove the packages, so this test is the last.
rollout_page() {
	yes | sh -ex /selftests/rollout.sh
	[ "$(sysctl -n kernel.perf_event_share)" = 1 ]
	[ ! -e "/boot/vmlinuz-$(uname -r)" ]
}

tests='packages_are_installed perf_shares node_exporter_shares module_reloads
	cpu_events_survive_suspend task_events_survive_suspend many_cpus_are_possible rollout_page'
[ "${1:-}" != -t ] || tests=$2

cd "$(mktemp -d)" || exit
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
