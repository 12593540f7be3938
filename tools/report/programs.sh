# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The static programs that `make report` runs.

# need_programs ARCH: build the selftests, perf and the workloads, and collect them in
# $CACHE/report-programs/bin. Unlike need_userland(), this takes no QEMU and no busybox.
need_programs() {
	local bin=$CACHE/report-programs/bin

	need build
	need_source patched
	step "selftests-$1" "Building the selftests for $1" when_changed "$CACHE/selftests-$1" \
		"$SELFTESTS include/uapi" build_selftests "$1"
	step "perf-$1" "Building perf for $1" when_changed "$CACHE/perf-$1" \
		"tools/perf tools/lib tools/include" build_perf "$1"
	step workload "Building the workloads" build_workload "$1"

	rm -rf "$bin"
	mkdir -p "$bin"
	cp "$CACHE/selftests-$1"/bin/*_test "$SCRATCH/workload" "$bin"
	cp "$CACHE/perf-$1/perf.stripped" "$bin/perf"
}
