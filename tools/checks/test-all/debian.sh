# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The packages of `make deb`, built with Debian's config, and installed in a Debian system.

# What the job is about. The config has to keep these.
DEBIAN_OPTIONS=(PREEMPT_LAZY=y NO_HZ_FULL=y MAXSMP=y KVM=m HARDLOCKUP_DETECTOR=y MODULES=y SUSPEND=y
	X86_PMU_MODEL=y PERF_EVENTS_TEST_PMU=y PERF_EVENTS_AMD_UNCORE=m)

# write_debian_config FILE: that of Debian's flavour amd64, less its modules for devices and
# file systems, with configs/debian.config. Debian's files say which Kconfig file has each option.
write_debian_config() {
	local packaging

	packaging=$CACHE/download/linux_$(base_field package).debian.tar.xz
	[[ -e $packaging ]] || download_package
	{
		tar -xOf "$packaging" debian/config/config
		tar -xOf "$packaging" debian/config/amd64/config
	} | awk '/^## file:/ { driver = $3 ~ "^(drivers|sound|fs)/" }
		driver && sub(/=m$/, " is not set") { $0 = "# " $0 } 1' | cat - "$ROOT/configs/debian.config" |
		tac | awk -F'[ =]' '/^(# )?CONFIG_/ && !seen[/^#/ ? $2 : $1]++' | tac >"$1"
}

has_debian_options() {
	local option

	for option in "${DEBIAN_OPTIONS[@]}"; do
		grep -x "CONFIG_$option" "$CACHE/deb/build/.config" || die "the kernel's config lacks $option"
	done
}

# make_debian_system FOLDER [PACKAGE-FILE]...: the host's release of Debian, as FOLDER/root.ext4,
# and the files in its /boot
make_debian_system() {
	local dir=$1 archive file hooks=()
	shift

	archive=$(debian_archive)
	rm -rf "$dir"
	mkdir -p "$dir"
	for file; do
		hooks+=(--customize-hook="copy-in $(printf %q "$file") /tmp")
	done
	# shellcheck disable=SC2016
	(($# == 0)) || hooks+=(--customize-hook='chroot "$1" sh -c "apt-get install -y /tmp/*.deb && rm /tmp/*.deb"')
	cp "$ROOT/tools/guest/debian-init" "$SCRATCH"
	mmdebstrap --variant=apt --include=busybox,initramfs-tools,kmod,procps,zstd \
		--include=bpftrace,linux-perf,papi-tools,prometheus-node-exporter \
		"${hooks[@]}" --customize-hook="copy-in $SCRATCH/debian-init /" "${archive#* }" "$dir/root.tar" "${archive% *}"
	# Without root, only fakeroot keeps the files' owners from tar to mke2fs.
	# shellcheck disable=SC2016
	fakeroot sh -ec 'mkdir "$1/root"; tar -xf "$1/root.tar" -C "$1/root"
		PATH=$PATH:/usr/sbin mke2fs -q -t ext4 -d "$1/root" "$1/root.ext4" 2G' sh "$dir"
	find "$dir/root/boot" -type f -exec cp {} "$dir" \;
	rm -rf "${dir:?}"/root{,.tar}
}

# The selftests, and the programs of this job, as a folder for --selftests
gather_debian_tests() {
	local helpers=$CACHE/patched/$SELFTESTS

	mkdir -p "$1"
	cp -r "$CACHE/selftests-x86/bin" "$1"
	install "$ROOT/tools/guest/debian-test.sh" "$1/bin/debian_test"
	commands_of rollout.md >"$1/bin/rollout.sh"
	guest_cc x86 "$1/bin/isolated_test" "$ROOT/tools/guest/isolated.c" -pthread \
		"$helpers"/{event,machine,probe}.c -iquote "$helpers" -iquote "$helpers/.." \
		-isystem "$CACHE/patched/.build-x86-headers/usr/include"
}

nothing_skipped() {
	! grep "^skip $1 " "$RESULTS" || die "these tests have to run on this kernel"
}

starts_without_sharing() {
	echo 'sysctl kernel.perf_event_share | grep -x "kernel.perf_event_share = 0"' >"$SCRATCH/script"
	run_guest patched x86-debian "$SCRATCH/script" "$@" \
		--boot "$(grep -o -m 1 'sysctl\.kernel\.[a-z_]*=0' "$ROOT/Documentation/rollout.md")"
}

job_debian() {
	local system=$CACHE/deb/system tests=$SCRATCH/debian-tests

	if ! on_debian || [[ -n $(cross_prefix x86) ]]; then
		die "the job debian needs an x86 Debian host"
	fi
	need deb system x86
	step selftests-x86 "Building the selftests for x86" when_changed "$CACHE/selftests-x86" \
		"$SELFTESTS include/uapi" build_selftests x86
	step debian-tests "Building the tests for the Debian system" gather_debian_tests "$tests"
	step debian-config "Taking Debian's config" write_debian_config "$SCRATCH/debian.config"
	# Unlike that of `make deb`, this source has the register model.
	make_packages "$(<"$CACHE/patched.tree")" "$SCRATCH/debian.config"
	counted x86-debian all-debian-options "Checking the kernel's config" has_debian_options
	# With no debug info there is no BTF, so bpftrace needs the headers.
	step debian-system "Installing the packages in a Debian system" \
		make_debian_system "$system" "$CACHE"/deb/{linux-{image,headers}-*-perf-ext,perf-ext}_*.deb

	stress patched x86-debian '' '' --installed "$system"
	stress patched x86-debian '' -tools --installed "$system" --selftests "$tests" --programs debian_test
	stress patched x86-debian-nohz '' '' --installed "$system" --selftests "$tests" \
		--programs "$(guest_field x86-debian-nohz programs) isolated_test" \
		--before 'grep -x 0-254 /sys/devices/system/cpu/possible || exit'
	counted x86-debian-nohz all-debian-ran "Checking that no test has skipped" nothing_skipped all-debian-x86-debian-nohz
	counted x86-debian all-debian-boot "Booting with sharing off" starts_without_sharing --installed "$system"
}
