# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Running tests, and the verdict on them.
#
# Each result is a line of $RESULTS: pass|fail|skip, where it ran, its name.

RESULTS=$SCRATCH/results
: >"$RESULTS"

# counted WHERE NAME TITLE COMMAND...: a step that counts as one test
counted() {
	try_step "${@:2}"
	# shellcheck disable=SC2154
	if ((status)); then
		show_cause "$2"
		echo "fail $1 $2"
	else
		echo "pass $1 $2"
	fi >>"$RESULTS"
}

# run_selftests SOURCE GUEST [LOG]: the test $T, or $PROGRAMS, or the usual ones.
# They get the options in $FILTER, and the commands in $BEFORE and $AFTER run around them.
run_selftests() {
	local guest=$2 log=${3:-$2} program=${T:-${PROGRAMS:-$(guest_programs "$2")}} filter

	filter=${FILTER:-$(guest_filter "$guest")}
	[[ $program != *:* ]] || filter="-t ${program#*:}" program=${program%%:*}
	[[ -z ${T:-} || $program == tools_test ]] ||
		compgen -G "$CACHE/selftests-${guest%%-*}/bin/$program" >/dev/null ||
		die "no selftest program is called '$program'"
	cat >"$SCRATCH/script" <<-EOF
		export ${SEED:+PERF_EXT_SEED=$SEED} ${OPS:+PERF_EXT_OPS=$OPS} PATH
		export $(guest_environment "$guest")
		${BEFORE:-}
		for program in $program; do
			echo "program: \$program"
			"./\$program" $filter
			echo "program: exit \$?"
		done
		${AFTER:-}
	EOF

	try_step "$log" "Running the selftests on $guest" run_guest "$1" "$guest" "$SCRATCH/script"
	if ((status)); then
		show_cause "$log"
		echo "fail $log the-guest" >>"$RESULTS"
	fi
	awk -v guest="$log" -v verbose="${T:+1}" -v log_name="$LOGS/$log.log" \
		-f "$ROOT/tools/results.awk" "$LOGS/$log.log" >>"$RESULTS"
}

# summarise RESULTS EVERY-GUEST: print the totals, and fail unless all is well
summarise() {
	awk -v every_guest="$2" '
		{ count[$1]++ }
		$1 == "fail" { print "FAILED on " $2 ": " $3 }
		$1 == "skip" { skipped[$3] }
		$1 != "skip" { ran[$3] }
		END {
			for (name in skipped)
				if (every_guest && !(name in ran)) {
					print "FAILED, as it skipped in every guest: " name
					count["fail"]++
				}
			if (!NR) {
				print "FAILED: no test ran"
				count["fail"]++
			}
			printf "%d passed, %d failed, %d skipped\n", count["pass"], count["fail"], count["skip"]
			exit count["fail"] > 0
		}' "$1"
}
