# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash disable=SC2154
# Different tools count together, while two services work in phases. It follows monitors.sh.
#
# A result is a row "TOOL|WHAT|COUNT|PERCENT RUNNING|LEAST|MOST", and the true count lies
# between the last two. A service's user instructions are known exactly. The whole CPU's
# include the tools' own work, so the witness is read around a tool's start and its end.

WEB='u31 s17 k40 u6 s29 u47 k15 s9 u11 s23 k55 u26 s13 u19'
BATCH='s41 k20 u22 s67 u38 k10'
CPU_WIDE='agent perf-6.1 node_exporter'

# The number of user instructions in CGROUP PHASES, by one perf stat with the PMU to itself
true_count() {
	start_perf alone root perf-new stat "-x, -e instructions:u -p $(pid_of "$1")"
	ask alone enable
	work "$1" "$2"
	interrupt alone
	awk -F, -v phases="$2" '
		BEGIN { for (i = split(phases, phase, " "); i; i--) if (sub(/^u/, "", phase[i])) size += phase[i] * 1e6 }
		$3 == "instructions:u" && $1 >= size && $1 < size * 1.001 { print $1; found = 1 }
		END { exit !found }' alone.out || fail "one perf stat miscounts $1: $(cat alone.out)" >&2
}

start_services() {
	start_workload web
	start_workload batch
	work web "$WEB"
	work batch "$BATCH"
	web_count=$(true_count web "$WEB")
	batch_count=$(true_count batch "$BATCH")
}

start_mix() {
	launch witness witness
	launch agent agent cycles,instructions,instructions:u web batch
	start_node_exporter node_exporter CpuCycles CpuInstr
	start_perf perf-6.1 root perf-6.1 stat '-x, -a -e {cycles,instructions}'
	start_perf perf-6.12 root perf-6.12 stat '-x, -a -e cycles,instructions:u --for-each-cgroup web,batch'
	start_perf perf-new user perf-new stat "-x, -e instructions -p $(pid_of web)"
}

# witnessed NAME enable|disable
witnessed() {
	local before

	ask witness read
	before=$answer
	case $1 in
	node_exporter) scrape "$1.$2" ;;
	*) ask "$1" "$2" ;;
	esac
	ask witness read
	echo "$before $answer" >>"$1.witness"
}

# run_mix [COMMAND...]: the command runs beside the services
run_mix() {
	local name

	ask perf-6.12 enable
	ask perf-new enable
	note_times node_exporter
	for name in $CPU_WIDE; do
		witnessed "$name" enable
	done

	echo "$BATCH" >batch.ctl
	echo "$WEB" >web.ctl
	"$@"
	read -r _ <batch.ack
	read -r _ <web.ack
	usleep 1000

	for name in $CPU_WIDE; do
		witnessed "$name" disable
	done
	least_running node_exporter >node_exporter.running
	interrupt perf-6.1 perf-6.12 perf-new
	stop agent node_exporter witness
}

# "COUNT|PERCENT" in the report of NAME, for EVENT [CGROUP]
reported() {
	awk -F, -v event="$2" -v cgroup="${3:-}" '
		$3 == event && ($4 ~ /^[0-9]/ ? "" : $4) == cgroup { print $1 "|" ($4 ~ /^[0-9]/ ? $5 : $6) }' "$1.out"
}

cpu_bounds() {
	xargs <"$1.witness" | awk '{ printf "%.0f|%.0f\n", $3 - $2, $4 - $1 }'
}

scraped() {
	awk '/^node_perf_instructions_total/ { count = $2 - count } END { printf "%.0f\n", count }' \
		node_exporter.enable node_exporter.disable
}

mix_rows() {
	local web="$web_count|$web_count" batch="$batch_count|$batch_count"

	cat <<-EOF
		the agent|cgroup web|$(reported agent instructions:u web)|$web
		the agent|cgroup batch|$(reported agent instructions:u batch)|$batch
		perf $(version_of perf-6.12)|cgroup web|$(reported perf-6.12 instructions:u web)|$web
		perf $(version_of perf-6.12)|cgroup batch|$(reported perf-6.12 instructions:u batch)|$batch
		a user's perf $(version_of perf-new)|process web|$(reported perf-new instructions:u)|$web
		the agent|the CPU|$(reported agent instructions)|$(cpu_bounds agent)
		perf $(version_of perf-6.1)|the CPU|$(reported perf-6.1 instructions)|$(cpu_bounds perf-6.1)
		node_exporter $(version_of node_exporter)|the CPU|$(scraped)|$(cat node_exporter.running)|$(cpu_bounds node_exporter)
	EOF
}

# compare_mixes OFF ON: print both files of rows. Fail unless all is right with sharing,
# and some estimates are 5% off without it.
compare_mixes() {
	awk -F'|' '
		function error(count) {
			return 100 * (count < $5 ? count / $5 - 1 : count > $6 ? count / $6 - 1 : 0)
		}
		function verdict() {
			if ($3 !~ /^[1-9]/)
				return "none"
			if (error($3))
				return sprintf("%+.1f%%", error($3))
			return $5 == $6 ? "exact" : sprintf("<%.1f%%", 100 * ($6 / $5 - 1) + 0.05)
		}
		function line(tool, what, off, on) { printf "  %-20s %-13s %27s   %27s\n", tool, what, off, on }

		{ cell = sprintf("%11s %7.0f%% %7s", $3 ~ /^[1-9]/ ? $3 : "-", $4, verdict()) }
		NR == FNR {
			off[FNR] = cell
			misled += $3 ~ /^[1-9]/ && (error($3) > 5 || error($3) < -5)
			next
		}
		FNR == 1 {
			line("", "", "------- sharing off --------", "-------- sharing on --------")
			heading = sprintf("%11s %8s %7s", "count", "counted", "error")
			line("tool", "watches", heading, heading)
		}
		{
			line($1, $2, off[FNR], cell)
			wrong += NF != 6 || $3 !~ /^[1-9]/ || error($3) || $4 != 100 || $6 > 1.02 * $5
		}
		END {
			if (wrong)
				print "FAILED: with sharing, " wrong " of these are wrong, or did not count all the time"
			if (misled < 2)
				print "FAILED: without sharing, the estimates should be visibly wrong"
			exit wrong || misled < 2
		}' "$1" "$2"
}
