#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# make demo: boot the patched arm64 kernel, and play the scenes of tools/guest/.

# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/debian-tools.sh
. "$ROOT/tools/debian-tools.sh"

# play GUEST SCENE...
play() {
	local scene

	echo 'set -e' >"$SCRATCH/script"
	for scene in "${@:2}"; do
		cat "$ROOT/tools/guest/demo-$scene.sh"
	done >>"$SCRATCH/script"
	run_guest patched "$1" "$SCRATCH/script" loop="$SCRATCH/loop" workload="$SCRATCH/workload" \
		request_counts="$SCRATCH/request_counts"
}

build_programs() {
	guest_cc arm64 "$SCRATCH/loop" "$ROOT/tools/guest/loop.c"
	build_workload arm64
	guest_cc arm64 "$SCRATCH/request_counts" "$CACHE/patched/samples/perf/request_counts.c" \
		-U_GNU_SOURCE -pthread -isystem "$CACHE/patched/.build-arm64-headers/usr/include"
}

need source build arm64
need_debian_tools "${MIX_TOOLS[@]}"
need_kernel patched arm64
need_userland arm64
step demo-programs "Building the demo's programs" build_programs
step demo-tools "Running the demo on arm64, where QEMU counts every instruction" \
	run_with_tools patched "${MIX_TOOLS[*]}" mix demo-tools
step demo "Running its further scenes" play arm64-icount share trace contexts move
step demo-smp "Running its last scene on four CPUs" play arm64-bench remote
sed -s '/^guest: exit/,$d' "$LOGS"/demo{-tools,,-smp}.log
