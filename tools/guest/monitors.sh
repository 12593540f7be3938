# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Starting Debian's tools, the agent and the workloads, and talking to them.
#
# Each has a NAME. It takes commands from NAME.ctl, answers to NAME.ack, and writes its
# standard error to NAME.out.

set -e
cd /tmp

fail() {
	echo "FAILED: $*"
	exit 1
}

[ "$(cat /proc/sys/kernel/nmi_watchdog)" = 1 ] || fail "the NMI watchdog is off"
mkdir -p /etc /sys/fs/cgroup/web /sys/fs/cgroup/batch
echo 'user:x:1000:1000::/tmp:/bin/sh' >/etc/passwd
echo 'user:x:1000:' >/etc/group
ip link set lo up

# launch NAME COMMAND...
launch() {
	local name="$1"
	shift

	rm -f "$name".*
	mkfifo "$name.ctl" "$name.ack"
	{ "$@" <&3 >&4 2>"$name.out" & } 3<>"$name.ctl" 4<>"$name.ack"
	echo $! >"$name.pid"
}

pid_of() {
	cat "$1.pid"
}

# ask NAME LINE: leave the answer in $answer. This starts no process, so it costs little.
ask() {
	echo "$2" 1<>"$1.ctl"
	# shellcheck disable=SC3045
	read -r -t 30 answer <>"$1.ack" || fail "$1 does not answer: $(cat "$1.out")"
	[ -n "$answer" ]
}

# await NAME COMMAND...: until the command succeeds
await() {
	local name="$1" _
	shift

	for _ in $(seq 500); do
		! "$@" 2>/dev/null || return 0
		usleep 20000
	done
	fail "$name did not start: $(cat "$name.out")"
}

# end_with SIGNAL NAME...
end_with() {
	local signal="$1" name
	shift

	for name; do
		kill -s "$signal" "$(pid_of "$name")"
		wait "$(pid_of "$name")" 2>/dev/null || :
	done
}

stop() {
	end_with TERM "$@"
}

# For tools that report on Ctrl-C
interrupt() {
	end_with INT "$@"
}

set_sharing() {
	[ ! -e /proc/sys/kernel/perf_event_share ] || echo "$1" >/proc/sys/kernel/perf_event_share
}

# The version of Debian's package of a tool, without Debian's revision
version_of() {
	sed 's/.* //; s/-.*//' "/opt/$1/version"
}

# start_workload CGROUP: an ordinary user's, named after its cgroup
start_workload() {
	launch "$1" su user -c 'exec phases'
	pid_of "$1" >"/sys/fs/cgroup/$1/cgroup.procs"
	work "$1" 'u1 k1 s1'
}

# work NAME PHASES: return when it waits for input again
work() {
	ask "$1" "$2"
	usleep 1000
}

# start_perf NAME USER PROGRAM COMMAND OPTIONS: it counts once it is asked to "enable".
start_perf() {
	local command="exec $3 $4 --control fd:3,4 --delay -1 $5"

	if [ "$2" = root ]; then
		launch "$1" sh -c "$command"
	else
		launch "$1" su "$2" -c "$command"
	fi
	ask "$1" ping
}

# start_node_exporter NAME PROFILER...
start_node_exporter() {
	local name="$1"
	shift

	# shellcheck disable=SC2046
	launch "$name" node_exporter --web.listen-address=127.0.0.1:9100 --web.disable-exporter-metrics \
		--collector.disable-defaults --collector.perf --collector.perf.disable-cache-profilers \
		--collector.perf.disable-software-profilers $(printf -- '--collector.perf.hardware-profilers=%s ' "$@")
	await "$name" scrape "$name.first"
}

scrape() {
	wget -q -O "$1" http://127.0.0.1:9100/metrics
}

# note_times NAME...: begin the interval that running() tells of
note_times() {
	local name

	for name; do
		event_times "$(pid_of "$name")" >"$name.times"
	done
}

# running NAME: "FD PERCENT" for each event that has been enabled since then
running() {
	event_times "$(pid_of "$1")" | awk '
		NR == FNR { enabled[$1] = $2; running[$1] = $3; next }
		$2 > enabled[$1] { printf "%d %.2f\n", $1, 100 * ($3 - running[$1]) / ($2 - enabled[$1]) }' "$1.times" -
}

least_running() {
	running "$1" | cut -d' ' -f2 | sort -n | head -n 1
}

# sharing NAME: what fdinfo says of its events: "yes", or the reasons why not
sharing() {
	cat "/proc/$(pid_of "$1")"/fdinfo/* 2>/dev/null |
		awk '$1 == "share_reason:" || $1 $2 == "share:yes" { print $2 }' | sort -u | xargs | tr ' ' ,
}

# has_events NAME COUNT
has_events() {
	[ "$(find "/proc/$(pid_of "$1")/fd" -type l -exec readlink {} \; | grep -c perf_event)" -ge "$2" ]
}
