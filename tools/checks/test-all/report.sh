# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# make report, typed in a guest that mounts the host's files.

# run_report SOURCE patched|unpatched PROGRAMS
run_report() {
	cat >"$SCRATCH/script" <<-EOF
		set -e
		mkdir /host /tmp/rig /tmp/programs
		mount -t 9p -o trans=virtio,cache=loose,msize=262144,ro host /host
		mount -o bind '/host$ROOT' /tmp/rig
		mount -o bind '/host$3' /tmp/programs
		for dir in dev proc sys tmp; do mount -o rbind /\$dir /host/\$dir; done
		ln -s /proc/self/fd /dev/fd
		ln -s fd/2 /dev/stderr
		mount -t tmpfs none /host/boot
		cp /bin/config /host/boot/config-\$(uname -r)
		report-test $2
	EOF
	run_guest "$1" x86-plain "$SCRATCH/script" \
		report-test="$ROOT/tools/guest/report-test.sh" config="$CACHE/$1/.build-x86-bperf/.config" \
		--qemu -virtfs --qemu local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
}

job_report() {
	local source

	[[ -z $(cross_prefix x86) ]] || die "the job report runs the host's programs in an x86 guest"
	need bench
	need_userland x86
	# Compiling in the guest would take hours.
	need_programs x86
	for source in patched unpatched; do
		need_kernel $source x86-bperf
		counted x86-plain "all-report-$source" "make report, on the $source kernel" \
			run_report $source $source "$CACHE/report-programs"
	done
}
