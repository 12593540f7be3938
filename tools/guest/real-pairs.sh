# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Which tools share with which. It follows monitors.sh.
#
# Each pair counts instructions, and only one counter is free. They share if fdinfo says so
# and both run all the time. Those that count the same modes of the CPU must, and no others.

WITH_KERNEL='agent perf-6.1 perf-6.12 perf-new node_exporter'
USER_ONLY='agent:u user-6.1 user-6.12 user-new'

start_tool() {
	case $1 in
	agent*) launch "$1" agent "instructions${1#agent}" ;;
	perf-*) start_perf "$1" root "$1" stat '-a -e instructions' ;;
	user-*) start_perf "$1" user "perf-${1#user-}" stat "-e instructions -p $(pid_of web)" ;;
	node_exporter) start_node_exporter "$1" CpuInstr ;;
	esac
	[ "$1" = node_exporter ] || ask "$1" enable
}

describe() {
	case $1 in
	agent) echo "the agent, with instructions" ;;
	agent:u) echo "the agent, with instructions:u" ;;
	perf-*) echo "root's perf $(version_of "$1") stat -a" ;;
	user-*) echo "a user's perf $(version_of "perf-${1#user-}") stat -p" ;;
	node_exporter) echo "node_exporter $(version_of "$1")" ;;
	esac
}

modes() {
	case " $USER_ONLY " in
	*" $1 "*) echo user ;;
	*) echo all ;;
	esac
}

# try_pair FIRST SECOND: the first is running. Add "FIRST SECOND FDINFO PERCENT" to pairs.
try_pair() {
	local fdinfo least

	start_tool "$2"
	note_times "$1" "$2"
	work web u96
	fdinfo=$(sharing "$2")
	least=$({ least_running "$1"; least_running "$2"; } | sort -n | head -n 1)
	echo "$1 $2 ${fdinfo:-none} $least" >>pairs
	stop "$2"

	if [ "$(modes "$1")" = "$(modes "$2")" ]; then
		[ "$fdinfo $least" = 'yes 100.00' ] || echo "$1 and $2 should share" >>faults
	else
		[ "$fdinfo" = alone ] && [ "${least%.*}" -le 55 ] || echo "$1 and $2 should take turns" >>faults
	fi
}

print_pairs() {
	local tool

	for tool; do
		echo "$tool|$(describe "$tool")"
	done | awk -F'[ |]' '
		NR == FNR { cell[$1, $2] = cell[$2, $1] = $3 == "yes" && $4 == 100 ? "yes" : sprintf("%.0f%%", $4); next }
		{ tool[++n] = $1; sub(/.*\|/, ""); title[n] = $0 }
		END {
			printf "  %34s", ""
			for (j = 1; j <= n; j++)
				printf "%5d", j
			for (i = 1; i <= n; i++) {
				printf "\n  %d %-32s", i, title[i]
				for (j = 1; j <= n; j++)
					printf "%5s", i == j ? "-" : cell[tool[i], tool[j]]
			}
			print ""
		}' pairs -
}

# says TITLE EXPECTED FDINFO
says() {
	printf '    %-32s %s\n' "$1" "${3:-none}"
	[ "$3" = "$2" ] || echo "the fdinfo of $1 should say $2" >>faults
}

# PAPI is soon done, and tries some events before it opens its own: take the last look at one.
papi_sharing() {
	local now last=

	launch papi papi_command_line perf::INSTRUCTIONS
	while [ -e "/proc/$(pid_of papi)/fd/0" ]; do
		now=$(sharing papi)
		last=${now:-$last}
		usleep 5000
	done
	echo "$last"
}

: >faults
start_workload web

# The watchdog has the cycle counter, and these take five of the other six.
start_perf fillers root perf-new stat '-a -e r40:D,r41:D,r42:D,r43:D,r44:D'
ask fillers enable
# shellcheck disable=SC2086
set -- $WITH_KERNEL $USER_ONLY
while [ $# -gt 1 ]; do
	first=$1
	shift
	start_tool "$first"
	for second; do
		try_pair "$first" "$second"
	done
	stop "$first"
done
stop fillers

echo "Two tools count instructions on one free counter. 'yes': fdinfo says that they share, and"
echo "both run all the time. Otherwise, how long the one that runs less does."
# shellcheck disable=SC2086
print_pairs $WITH_KERNEL $USER_ONLY
echo "The reason in fdinfo for the others: $(awk '$3 != "yes" { print $3 }' pairs | sort -u | xargs)." \
	"An ordinary user may count only user space."

echo "Beside both agents, the fdinfo of these says 'yes', or why they keep a counter of their own:"
start_tool agent
start_tool agent:u
says "PAPI $(version_of papi_command_line)" yes "$(papi_sharing)"
echo 1 >/proc/sys/kernel/perf_user_access
says "the same, reading the register" yes "$(papi_sharing)"

launch bpftrace bpftrace -q -e 'hardware:instructions:10000000 { @ = count(); }'
await bpftrace has_events bpftrace 1
says "bpftrace $(version_of bpftrace), hardware:" sampling "$(sharing bpftrace)"
stop bpftrace

start_perf record root perf-new record '-e instructions --no-buildid -o record.data -- sleep 100'
# Its other event is a software dummy.
says "perf $(version_of perf-new) record" sampling "$(sharing record | sed 's/^driver,//')"
stop record agent agent:u

[ ! -s faults ] || fail "$(cat faults)"
