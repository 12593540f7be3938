#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# make test: the static checks, then the selftests in every guest.

# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/results.sh
. "$ROOT/tools/results.sh"
# shellcheck source=tools/checks.sh
. "$ROOT/tools/checks.sh"
# shellcheck source=tools/rig-tests.sh
. "$ROOT/tools/rig-tests.sh"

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
fi
for guest in "${guests[@]}"; do
	build=$(guest_build "$guest")
	need_kernel "$kernel" "$build"
	need_userland "${build%%-*}"
	run_selftests "$kernel" "$guest"
done

# A test that skips everywhere proves nothing. That takes all guests to know.
every_guest=
[[ -n ${GUEST:-} || $kernel != patched ]] || every_guest=1
summarise "$RESULTS" "$every_guest"
