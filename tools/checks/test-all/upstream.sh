# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Nothing that worked breaks: upstream's own tests, on both kernels and with both perfs.

build_upstream_tests() {
	local tools=$CACHE/unpatched/tools out=$SCRATCH/upstream peer=$CACHE/perf-bperf

	install_headers x86 unpatched
	mkdir -p "$out"
	arch_make x86 -C "$tools/testing/selftests/perf_events" OUTPUT="$out" USERLDFLAGS='-static -s' \
		KHDR_INCLUDES="-isystem $CACHE/unpatched/.build-x86-headers/usr/include"
	link_libperf_tests x86 unpatched "$peer" "$out/libperf-all" "$tools"/lib/perf/tests/*.c
}

# kunit_results SOURCE GUEST
kunit_results() {
	echo 'dmesg | grep -oE "(not )?ok [0-9]+ .*" | sed "s/^/result: kunit /"' >"$SCRATCH/script"
	run_guest "$1" "$2" "$SCRATCH/script" --boot kunit.enable=1
}

# On arm64 most of the suite fails on both kernels; see configs/kunit.config.
kunit_passes_on_x86() {
	kunit_results instrumented x86-rt
	! grep -aE '^result: kunit (not ok|.*SKIP)' "$SCRATCH/console" || die "a case did not pass"
	grep -a '^result: kunit ok 1 hw_breakpoint$' "$SCRATCH/console"
}

# upstream_results SOURCE: lines of "result: NAME VERDICT"
upstream_results() {
	local files=(old-perf="$CACHE/perf-bperf/perf.stripped") file

	for file in "$SCRATCH"/upstream/*; do
		files+=("${file##*/}=$file")
	done
	{
		run_guest "$1" x86-plain "$ROOT/tools/guest/upstream.sh" "${files[@]}"
		kunit_results "$1" arm64-smp
	} | tee /dev/stderr | grep -a '^result: ' >"$SCRATCH/$1.results"
}

same_results() {
	local suite

	diff "$SCRATCH"/{unpatched,patched}.results
	for suite in selftest kunit libperf old-perf perf exchange; do
		grep -qiE "^result: $suite (.* )?ok\b" "$SCRATCH/patched.results" || die "nothing of $suite passed"
		echo "upstream $suite: $(grep -c "^result: $suite " "$SCRATCH/patched.results") results, the same on both kernels"
	done >"$DONE/$job.report"
	! grep '^result: exchange .*failed' "$SCRATCH/patched.results" || die "a perf.data did not open"
}

job_upstream() {
	local source

	need_comparison
	step upstream-tests "Building upstream's tests" build_upstream_tests
	for source in unpatched patched; do
		step "all-upstream-$source" "Running them on the $source kernel" upstream_results $source
	done
	counted upstream all-upstream "Comparing the results" same_results
	# Both perfs are built for x86, and this check runs them on the host.
	if [[ $(uname -m) == x86_64 ]]; then
		counted upstream all-event-names "Parsing event names with both perfs" \
			"$ROOT/tools/checks/event-names.sh" "$CACHE"/perf-{bperf,x86}/perf.stripped "$CACHE/unpatched"
	fi

	need_instrumented x86-rt
	counted upstream all-kunit "The hw_breakpoint KUnit suite on x86" kunit_passes_on_x86
}
