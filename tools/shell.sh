#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# make shell: a shell, or one command, in a guest.

# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/host-files.sh
. "$ROOT/tools/host-files.sh"

default=arm64
[[ ${KVM:-0} == 0 ]] || default=$(uname -m)
case ${ARCH:-$default} in
arm64 | aarch64) guest=${GUEST:-arm64-icount} ;;
x86 | x86_64) guest=${GUEST:-x86-debug} ;;
*) die "ARCH is arm64 or x86" ;;
esac
build=$(guest_build "$guest")
kernel=${KERNEL:-patched}

if [[ ${KVM:-0} != 0 ]]; then
	[[ -z $(cross_prefix "${build%%-*}") ]] || die "KVM can't run $guest on $(uname -m)"
	[[ -r /dev/kvm && -w /dev/kvm ]] || die "KVM=1 needs access to /dev/kvm"
fi

add_host_files "${FILES:-}"
need_kernel "$kernel" "$build"
need_userland "${build%%-*}"

if [[ -n ${RUN:-} ]]; then
	printf '%s\n' "$RUN" >"$SCRATCH/script"
	run_guest "$kernel" "$guest" "$SCRATCH/script"
	exit
fi

echo 'setsid cttyhack sh' >"$SCRATCH/script"
prepare_guest "$kernel" "$guest" "$SCRATCH/script"
# With nothing to do, this guest's clock would race ahead and keep a host CPU busy.
qemu=("${qemu[@]/sleep=off/sleep=on}")
flock -u 9
say "This is $guest. The selftests are in /selftests. 'exit' or Ctrl-A X leaves."
timeout --foreground "${TIMEOUT:-1d}" "${qemu[@]}" -serial mon:stdio 2> >(quiet_qemu)
