#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# make demo: boot the patched arm64 kernel, and play the scenes of tools/guest/.

# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"

play() {
	guest_cc arm64 "$SCRATCH/loop" "$ROOT/tools/guest/loop.c"
	build_workload arm64 >/dev/null
	cat "$ROOT"/tools/guest/demo-{share,trace,contexts}.sh >"$SCRATCH/script"
	run_guest patched arm64-icount "$SCRATCH/script" loop="$SCRATCH/loop" workload="$SCRATCH/workload"
}

need source build arm64
need_kernel patched arm64
need_userland arm64
step demo "Running the demo on arm64, where QEMU counts every instruction" play
sed '/^guest: exit/,$d' "$LOGS/demo.log"
