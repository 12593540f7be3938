# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash disable=SC2154
# The mix of mix.sh, with PAPI and bpftrace in it as well

# This PAPI has no presets for the Cortex-A57.
papi() {
	papi_command_line perf::INSTRUCTIONS | awk '$1 == "perf::INSTRUCTIONS" { print $3 }' >papi.count
}

# Its sampling event needs a counter of its own.
start_bpftrace() {
	# Without BTF it includes this header for any tracepoint, and needs nothing from it.
	mkdir -p headers/linux
	: >headers/linux/types.h
	launch bpftrace bpftrace -I headers -q -o bpftrace.maps -e '
		hardware:cpu-cycles:1000000 { @samples = count(); }
		tracepoint:syscalls:sys_enter_getrandom /comm == "phases"/ { @calls = count(); }'
	await bpftrace has_events bpftrace 2
	note_times bpftrace
}

# PAPI pins its event and has no times. Only one that ran throughout has the whole count.
more_rows() {
	local calls

	echo "PAPI $(version_of papi_command_line)|its own loop|$(cat papi.count)|$(
		awk -v alone="$papi_count" '{ printf "%.2f", 100 * $1 / alone }' papi.count)|$papi_count|$papi_count"

	calls=$(($(echo "$WEB $BATCH" | grep -o 'k[0-9]*' | tr -d '\n' | tr k +)))
	grep -q '^@samples: [1-9]' bpftrace.maps || fail "bpftrace has no samples" >&2
	echo "bpftrace $(version_of bpftrace)|getrandom()|$(sed -n 's/^@calls: //p' bpftrace.maps)|$(
		cat bpftrace.running)|$calls|$calls"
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
	# Of its two events the cycles count more. They stand still while the PMU is being programmed.
	running bpftrace | awk '$2 > most { most = $2 } END { print (most > 98 ? 100 : most) }' >bpftrace.running
	interrupt bpftrace
	{ mix_rows; more_rows; } >rows.$share
done
compare_mixes rows.0 rows.1
