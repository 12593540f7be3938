# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash disable=SC2154
# The mix of mix.sh, with PAPI and bpftrace in it as well

# This PAPI has no presets for the Cortex-A57.
papi() {
	papi_command_line perf::INSTRUCTIONS | awk '$1 == "perf::INSTRUCTIONS" { print $3 }' >papi.count
}

# QEMU has a cycle in each nanosecond, so the samples tell how long their event ran.
start_bpftrace() {
	launch bpftrace bpftrace -q -o bpftrace.maps -e '
		hardware:cpu-cycles:1000000 { @samples = count(); @first = min(nsecs); @last = max(nsecs); }
		tracepoint:syscalls:sys_enter_getrandom /comm == "phases"/ { @calls = count(); }'
	await bpftrace has_events bpftrace 2
}

# PAPI pins its event and has no times. Only one that ran throughout has the whole count.
more_rows() {
	local calls

	echo "PAPI $(version_of papi_command_line)|its own loop|$(cat papi.count)|$(
		awk -v alone="$papi_count" '{ printf "%.2f", 100 * $1 / alone }' papi.count)|$papi_count|$papi_count"

	calls=$(($(echo "$WEB $BATCH" | grep -o 'k[0-9]*' | tr -d '\n' | tr k +)))
	awk -v tool="bpftrace $(version_of bpftrace)" -v calls="$calls" '
		{ map[$1] = $2 }
		END {
			# The PMU stands still while it handles a sample.
			running = 100 * (map["@samples:"] - 1) * 1e6 / (map["@last:"] - map["@first:"])
			printf "%s|getrandom()|%s|%s|%d|%d\n", tool, map["@calls:"], (running > 99 ? 100 : running), calls, calls
		}' bpftrace.maps
}

start_services
papi
papi_count=$(cat papi.count)
[ "$papi_count" -gt 1000000 ] || fail "PAPI does not count, even alone"

for share in 0 1; do
	set_sharing $share
	start_mix
	start_bpftrace
	run_mix papi
	interrupt bpftrace
	{ mix_rows; more_rows; } >rows.$share
done
compare_mixes rows.0 rows.1
