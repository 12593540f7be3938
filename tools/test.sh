#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# make test: the static checks, then the selftests in every guest.
#
# Each result is a line of $RESULTS: pass|fail|skip, where it ran, its name.

# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/checks.sh
. "$ROOT/tools/checks.sh"
# shellcheck source=tools/rig-tests.sh
. "$ROOT/tools/rig-tests.sh"

RESULTS=$SCRATCH/results
kernel=${KERNEL:-patched}

# counted WHERE NAME TITLE COMMAND...: a step that counts as one test
counted() {
	try_step "${@:2}"
	if ((status)); then
		show_cause "$2"
		echo "fail $1 $2"
	else
		echo "pass $1 $2"
	fi >>"$RESULTS"
}

run_selftests() {
	local guest=$1 build program=${T:-$(guest_programs "$1")} filter=''

	build=$(guest_build "$guest")
	need_kernel "$kernel" "$build"
	need_userland "${build%%-*}"

	[[ $program != *:* ]] || filter="-t ${program#*:}" program=${program%%:*}
	[[ -z ${T:-} || $program == tools_test ]] || compgen -G "$CACHE/selftests-${build%%-*}/bin/$program" >/dev/null ||
		die "no selftest program is called '$program'"
	cat >"$SCRATCH/script" <<-EOF
		for program in $program; do
			echo "program: \$program"
			"./\$program" $filter
			echo "program: exit \$?"
		done
	EOF

	try_step "$guest" "Running the selftests on $guest" run_guest "$kernel" "$guest" "$SCRATCH/script"
	if ((status)); then
		show_cause "$guest"
		echo "fail $guest the-guest" >>"$RESULTS"
	fi
	awk -v guest="$guest" -v verbose="${T:+1}" -v log_name="$LOGS/$guest.log" \
		-f "$ROOT/tools/results.awk" "$LOGS/$guest.log" >>"$RESULTS"
}

: >"$RESULTS"
case ${GUEST:-} in
'') guests=("${TEST_GUESTS[@]}") ;;
none) guests=() ;;
*) guest_build "$GUEST" >/dev/null && guests=("$GUEST") ;;
esac

if [[ ${GUEST:-none} == none && -z ${T:-} ]]; then
	need source build arm64 x86 check
	need_source patched
	static_checks
	rig_tests
fi
for guest in "${guests[@]}"; do
	run_selftests "$guest"
done

# A test that skips everywhere proves nothing. That takes all guests to know.
every_guest=
[[ -n ${GUEST:-} || $kernel != patched ]] || every_guest=1
summarise "$RESULTS" "$every_guest"
