#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# make test-all: the long checks, which are no part of CI.
#
# A job is a function job_NAME in tools/test-all/. One that has passed is not run
# again until the series, a config or the rig changes.

# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/results.sh
. "$ROOT/tools/results.sh"
# shellcheck source=tools/checks.sh
. "$ROOT/tools/checks.sh"
# shellcheck source=tools/debian-tools.sh
. "$ROOT/tools/debian-tools.sh"
# shellcheck source=tools/test-all/guests.sh
. "$ROOT/tools/test-all/guests.sh"
# shellcheck source=tools/test-all/builds.sh
. "$ROOT/tools/test-all/builds.sh"
# shellcheck source=tools/test-all/upstream.sh
. "$ROOT/tools/test-all/upstream.sh"
# shellcheck source=tools/test-all/kselftest.sh
. "$ROOT/tools/test-all/kselftest.sh"
# shellcheck source=tools/test-all/real-tools.sh
. "$ROOT/tools/test-all/real-tools.sh"
# shellcheck source=tools/test-all/plots.sh
. "$ROOT/tools/test-all/plots.sh"
# shellcheck source=tools/test-all/mutants.sh
. "$ROOT/tools/test-all/mutants.sh"

ALL_JOBS=(x86_debug arm64_debug coverage arm64_rt x86_rt arm64_kcsan compat
	each_patch configs clang docs sharing_alone upstream kselftest real_tools plots mutants)

read -ra jobs <<<"${JOB:-${ALL_JOBS[*]}}"
for job in "${jobs[@]}"; do
	[[ " ${ALL_JOBS[*]} " == *" $job "* ]] || die "no job is called '$job'. There are: ${ALL_JOBS[*]}"
done

need source build arm64 x86
need_source patched
DONE=$CACHE/test-all/$(cd "$ROOT" && {
	echo "$(<"$CACHE/patched.tree") ${SEED:-} ${OPS:-} ${PLOTS:-} ${GUEST:-}"
	find configs tools -type f | sort | xargs cat
} | sha256sum | cut -c1-16)
mkdir -p "$DONE"

for job in "${jobs[@]}"; do
	if [[ -s $DONE/$job.results ]] && ! grep -q '^fail' "$DONE/$job.results"; then
		say "==> $job has passed already"
		continue
	fi
	: >"$RESULTS"
	rm -f "$DONE/$job".*
	"job_$job"
	cp "$RESULTS" "$DONE/$job.results"
done

for job in "${jobs[@]}"; do
	cat "$DONE/$job.results" >&3
	cat "$DONE/$job.report" 2>/dev/null || :
done 3>"$RESULTS"
for job in "${jobs[@]}"; do
	cat "$DONE/$job.ops" 2>/dev/null || :
done | sum_operations
summarise "$RESULTS" ''
