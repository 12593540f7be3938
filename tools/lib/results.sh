# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Running tests, and the verdict on them.
#
# Each result is a line of the file $RESULTS: pass|fail|skip, where the test ran, its name.

# counted WHERE NAME TITLE COMMAND...: a step that counts as one test
counted() {
	try_step "${@:2}"
	if ((STATUS)); then
		show_cause "$2"
		echo "fail $1 $2"
	else
		echo "pass $1 $2"
	fi >>"$RESULTS"
}

# queue COMMAND...: run the command in the background, with its own $SCRATCH, as soon as
# one of $JOBS cores is free
queue() {
	local dir

	wait_for_core
	dir=$(mktemp -d "$SCRATCH/queued.XXXXXX")
	echo "fail rig did-not-finish:$(tr ' ' : <<<"${*:1:4}")" >"$dir/unfinished"
	(
		# Background commands would ignore Ctrl-C.
		trap - INT
		SCRATCH=$dir JOBS=1 "$@"
		rm "$dir/unfinished"
	) &
}

# Wait for the queued commands. One that has died or was killed counts as a failed test.
finish_queue() {
	wait
	find "$SCRATCH" -mindepth 2 -maxdepth 2 -name unfinished -exec cat {} \; -delete >>"$RESULTS"
}

# find_programs SELFTESTS PATTERNS: the test programs that match, among the tests of perf and
# those in a folder of build_selftests()
find_programs() {
	local patterns pattern name found

	read -ra patterns <<<"$2"
	for pattern in "${patterns[@]}"; do
		found=''
		for name in "$1"/bin/*_test counters_tool_test tools_test; do
			# shellcheck disable=SC2053
			[[ ${name##*/} != $pattern ]] || found+=" ${name##*/}"
		done
		[[ -n $found ]] || die "no selftest program is called '$pattern'"
		echo -n "$found"
	done
}

# check_only_tests GUEST VERDICTS: add a failure for each pattern in the guest's field "only"
# whose tests have not all run
check_only_tests() {
	local patterns pattern

	read -ra patterns < <(guest_field "$1" only)
	for pattern in "${patterns[@]}"; do
		awk -v pattern="$pattern" '$3 ~ pattern { n[$1]++ } END { exit n["skip"] || !n["pass"] }' "$2" ||
			echo "fail $1 all-of-$pattern" >>"$2"
	done
}

# run_selftests SOURCE GUEST [OPTION]...: run test programs in a guest, and record each result.
# The user's T, SEED and OPS take precedence over the options.
#
#   --log NAME           the name of the log and of the results (default: the guest's)
#   --programs PATTERNS  in place of the field "programs" of configs/guests
#   --filter OPTIONS     in place of the field "filter"
#   --seed N, --ops N    the seed and the length of the random tests
#   --before COMMANDS, --after COMMANDS    run these in the guest, around the programs
#
# Any other option is passed to run_guest().
run_selftests() {
	local source=$1 guest=$2 log=$2 seed='' ops='' before='' after='' options=() selftests programs filter
	shift 2

	selftests=$CACHE/selftests-$(guest_arch "$guest")
	programs=$(guest_field "$guest" programs '*_test') filter=$(guest_field "$guest" filter)
	while (($#)); do
		case $1 in
		--log | --programs | --filter | --seed | --ops | --before | --after | --selftests)
			printf -v "${1#--}" %s "$2" ;;
		*) options+=("$1" "$2") ;;
		esac
		shift 2
	done
	programs=${T:-$programs} seed=${SEED:-$seed} ops=${OPS:-$ops}
	[[ $programs != *:* ]] || filter="-t ${programs#*:}"
	programs=$(find_programs "$selftests" "${programs%%:*}")

	cat >"$SCRATCH/script" <<-EOF
		export ${seed:+PERF_EXT_SEED=$seed} ${ops:+PERF_EXT_OPS=$ops} $(guest_environment "$guest")
		$before
		for program in $programs; do
			echo "program: \$program"
			"./\$program" $filter
			echo "program: exit \$?"
		done
		$after
	EOF

	try_step "$log" "Running the selftests on $guest" \
		run_guest "$source" "$guest" "$SCRATCH/script" --selftests "$selftests" "${options[@]}"
	if ((STATUS)); then
		show_cause "$log"
		echo "fail $log the-guest" >>"$RESULTS"
	fi
	awk -v guest="$log" -v verbose="${T:+1}" -v log_name="$LOGS/$log.log" \
		-f "$ROOT/tools/lib/results.awk" "$LOGS/$log.log" >"$SCRATCH/verdicts" 2>"$SCRATCH/failures"
	[[ -n ${T:-} || $log != "$guest" ]] || check_only_tests "$guest" "$SCRATCH/verdicts"
	say "$(<"$SCRATCH/failures")"
	# cat appends all lines in one write, so they don't mix with those of another guest.
	cat "$SCRATCH/verdicts" >>"$RESULTS"
}

# has_passed LOG PROGRAM...: whether a test of those programs has passed, and not only
# skipped, in the run_selftests() of that --log
has_passed() {
	grep -E "^pass $1 ($(tr ' ' '|' <<<"${*:2}")):" "$RESULTS"
}

# summarise RESULTS EVERY-GUEST: print the totals, and fail if a test failed or none ran.
# If EVERY-GUEST is not empty, a test that has only skipped fails too, unless a guest
# claims it in the field "only".
summarise() {
	awk -v every_guest="$2" -v elsewhere="$(column_of guests only | cut -d' ' -f2- | xargs | tr ' ' '|')" '
		{ count[$1]++ }
		$1 == "fail" { print "FAILED on " $2 ": " $3 }
		$1 == "skip" && !(elsewhere && $3 ~ elsewhere) { skipped[$3] }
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
