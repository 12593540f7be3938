#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Usage: report-test patched|unpatched
# Test `make report`, in a guest that has the host's files in /host. Within /host, the
# rig is in /tmp/rig and the programs are in /tmp/programs.

set -eu
export PREBUILT=/tmp/programs REPORT=/tmp/report.txt SUITES=none
sysctl=/proc/sys/kernel tracefs=/sys/kernel/tracing

on_host() {
	chroot /host /usr/bin/env -C /tmp/rig PATH=/usr/bin:/bin "$@"
}

fail() {
	echo "error: $*"
	cat /tmp/output
	exit 1
}

reports() {
	grep -q "$1" $REPORT || fail "the report lacks '$1'"
}

# refused MESSAGE COMMAND...
refused() {
	local message="$1"
	shift
	! on_host "$@" >/tmp/output 2>&1 || fail "not refused: $*"
	grep -q "$message" /tmp/output || fail "no '$message' from: $*"
	[ ! -e $REPORT ] || fail "a refusal wrote a report"
	echo "refused: $message"
}

state() {
	grep -s . $sysctl/perf_* $sysctl/*watchdog* /sys/devices/system/cpu/online $tracefs/[ku]probe_events || :
	find /sys/fs/cgroup -type d
	ls /sys/bus/event_source/devices $tracefs/instances
}

is_restored() {
	state | diff /tmp/state - || fail "the settings have changed"
}

# interrupt SIGNAL PROGRAM FILE: run the program, and send the signal once the file exists
interrupt() {
	local pid

	T=$2 OPS=1000000 chroot /host /usr/bin/env --default-signal PATH=/usr/bin:/bin \
		/tmp/rig/tools/bin/report >/tmp/output 2>&1 &
	pid=$!
	until [ -e "$3" ]; do
		kill -0 $pid || fail "the run ended too early"
		sleep 1
	done

	kill "-$1" $pid
	! wait $pid || fail "an interrupted run succeeded"
	is_restored
	! grep -qs PERF_EXT_REPORT /proc/[0-9]*/environ || fail "a test is still running"
	reports the-run-was-cut-short
	echo "after SIG$1:"
	grep '^restored: ' $REPORT
}

if [ "$1" = unpatched ]; then
	refused 'lacks the series' make report
	exit
fi

refused 'need root' setpriv --reuid=65534 make report
refused "no suite 'nothing'" make report SUITES=nothing
refused "no selftest program is called 'nothing'" make report T=nothing

# Settings that are not the defaults, and a probe and a cgroup of somebody else's
echo 0 >$sysctl/perf_event_share
echo 1 >$sysctl/perf_event_paranoid
echo 20000 >$sysctl/perf_event_max_sample_rate
[ ! -e $sysctl/nmi_watchdog ] || echo 1 >$sysctl/nmi_watchdog
echo 'p:theirs/probe do_exit' >>$tracefs/kprobe_events
mkdir /sys/fs/cgroup/perf_event/theirs
state >/tmp/state

on_host make report T='cgroup_time_test hotplug_test' SUITES=move >/tmp/output 2>&1 ||
	fail "make report failed: $(grep -v ^CONFIG_ $REPORT)"
grep -v ^CONFIG_ $REPORT
is_restored
for text in '^Model name: ' '^CONFIG_PERF_EVENTS_SHARE=y' 'Performance Events' '^ok .* hotplug\.cpu\.' \
	'^kernel: .* is now offline' '^measured move\.' '^[1-9][0-9]* passed, 0 failed'; do
	reports "$text"
done

interrupt INT torture_test /sys/fs/cgroup/perf_event/perf_ext.apart
reports '^restored: .*perf_event_share to 0'

# No selftest holds all its kinds of change at one moment, so here is a program that does.
mkdir -p /tmp/stuck/bin
ln -s $PREBUILT/bin/workload /tmp/stuck/bin
cat >/tmp/stuck/bin/stuck_test <<EOF
#!/bin/bash -em
echo 0 >/sys/devices/system/cpu/cpu1/online
echo 5000 >$sysctl/perf_event_max_sample_rate
echo 100 >$sysctl/perf_cpu_time_max_percent
[ ! -e $sysctl/nmi_watchdog ] || echo 0 >$sysctl/nmi_watchdog
echo 0 >/sys/kernel/debug/perf_test_core/registered
echo 'p:perf_ext/kprobe do_exit' >>$tracefs/kprobe_events
mkdir -p $tracefs/instances/perf_ext.bench /sys/fs/cgroup/perf_event/perf_ext.outer/inner
sleep 1000 &
echo \$! >/sys/fs/cgroup/perf_event/perf_ext.outer/inner/cgroup.procs
touch /tmp/stuck/ready
wait
EOF
chmod +x /tmp/stuck/bin/stuck_test
PREBUILT=/tmp/stuck
interrupt HUP stuck_test /tmp/stuck/ready

! on_host make report T=stuck_test TIMEOUT=20 >/tmp/output 2>&1 || fail "a program that hangs has passed"
is_restored
reports '^Stopped after 20 seconds'
reports '^restored: .*cpu1/online to 1'
