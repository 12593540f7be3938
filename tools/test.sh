#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# make test: the static checks, then the selftests in every guest.

# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/results.sh
. "$ROOT/tools/results.sh"
# shellcheck source=tools/checks.sh
. "$ROOT/tools/checks.sh"
# shellcheck source=tools/release-tests.sh
. "$ROOT/tools/release-tests.sh"
# shellcheck source=tools/host-files.sh
. "$ROOT/tools/host-files.sh"

kernel=${KERNEL:-patched}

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
	release_tests
fi
for build in $(for guest in "${guests[@]}"; do guest_build "$guest"; done | uniq); do
	need_kernel "$kernel" "$build"
	need_userland "${build%%-*}"
done

# x86-debug takes one core, and as long as the others together.
for guest in "${guests[@]}"; do
	if [[ $guest == x86-debug && ${#guests[@]} -gt 1 && $JOBS -gt 1 ]]; then
		mkdir "$SCRATCH/beside"
		SCRATCH=$SCRATCH/beside run_selftests "$kernel" "$guest" &
		beside=$!
	else
		run_selftests "$kernel" "$guest"
	fi
done
[[ -z ${beside:-} ]] || wait "$beside"
[[ -n ${T:-} || " ${guests[*]} " != *' arm64-icount '* ]] ||
	counted rig rig-files-in-guest "The rig: files in a guest" test_files_in_guest "$kernel" arm64-icount

# A test that skips everywhere proves nothing. That takes all guests to know.
every_guest=
[[ -n ${GUEST:-} || $kernel != patched ]] || every_guest=1
summarise "$RESULTS" "$every_guest"
