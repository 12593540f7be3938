# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# PAPI maps its event and reads the register, beside a perf stat that holds the last free
# counter for the same event. It follows monitors.sh.

# papi_count: leave PAPI's count of its own loop in $count, and set $mapped if it mapped its event
papi_count() {
	mapped=
	papi_command_line perf::INSTRUCTIONS >papi.result 2>&1 &
	while kill -0 $! 2>/dev/null; do
		! grep -q 'flags=[a-z,]*mapped' /sys/kernel/debug/perf_counters || mapped=yes
		usleep 20000
	done
	count=$(awk '$1 == "perf::INSTRUCTIONS" && $2 == ":" { print $3 }' papi.result)
}

# beside_perf SYSCTL WORD: the same, with sharing on or off. Leaves perf's running time in $ran.
beside_perf() {
	set_sharing "$1"
	start_perf stat root perf-new stat '-a -e instructions:u'
	ask stat enable
	note_times stat
	papi_count
	ran=$(least_running stat)
	stop stat
	printf '  %-34s %12s   perf stat runs %s%%\n' "beside perf stat, sharing $2" "$count" "$ran"
}

echo 1 >/proc/sys/kernel/perf_user_access

# The watchdog has the cycle counter, and these take five of the other six.
start_perf fillers root perf-new stat '-a -e r40:D,r41:D,r42:D,r43:D,r44:D'
ask fillers enable

echo "The instructions of papi_command_line $(version_of papi_command_line), with one counter free:"
papi_count
alone=$count
printf '  %-34s %12s\n' alone "$alone"

# PAPI pins its event.
beside_perf 0 off
[ "${ran%.*}" -lt 90 ] || fail "without sharing, perf stat should lose its counter to PAPI"

beside_perf 1 on
[ "$mapped" ] || fail "PAPI did not map its event"
[ "$ran" = 100.00 ] || fail "perf stat should run all the time"
[ $(((count - alone) * 1000 / alone)) = 0 ] || fail "PAPI should count what it does alone"
stop fillers
