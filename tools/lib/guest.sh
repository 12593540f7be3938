# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Booting the guests of configs/guests in QEMU.

# guest_build GUEST: the build that the guest boots
guest_build() {
	guest_field "$1" build | grep . || die "no guest is called '$1'. There are: $(rows_with guests name)"
}

guest_arch() {
	guest_build "$1" | cut -d- -f1
}

# The variables for a guest's test programs
guest_environment() {
	guest_field "$1" env PERF_EXT_PLOTS=1-3
}

# guest_machine GUEST: set the array $qemu to QEMU's command, and $cmdline to the kernel's
guest_machine() {
	local arch words icount

	arch=$(guest_arch "$1") icount=$(guest_field "$1" icount)
	words="$(arch_field "$arch" qemu) -m $(guest_field "$1" memory 1G)"
	cmdline="quiet loglevel=5 panic=-1 panic_on_warn=1 oops=panic"
	cmdline+=" console=$(arch_field "$arch" console) $(guest_field "$1" boot)"

	if [[ ${KVM:-0} != 0 ]]; then
		words+=" -enable-kvm -cpu host,pmu=on -smp 4,sockets=4 $(arch_field "$arch" kvm)"
	else
		words+=" -cpu $(guest_field "$1" cpu) -smp $(guest_field "$1" smp)"
		words+=" $(arch_field "$arch" tcg) $(guest_field "$1" qemu)"
		cmdline+=" $(arch_field "$arch" tcg_boot)"
		if [[ -n $icount ]]; then
			words+=" -icount shift=$icount,sleep=off -seed 1 -rtc base=2000-01-01,clock=vm"
			cmdline+=" $(arch_field "$arch" icount_boot)"
		fi
	fi
	read -ra qemu <<<"$words -nic none -no-reboot -nodefaults -display none"
}

# pack_root SOURCE BUILD SCRIPT SELFTESTS [NAME=FILE]...: print the guest's files as a cpio archive
pack_root() (
	local arch=${2%%-*} file

	# gen_init_cpio expands these variables, so the paths may hold spaces.
	export INIT=$ROOT/tools/guest/init SCRIPT=$3 TOOLS_TEST=$ROOT/tools/guest/tools-test.sh
	export COUNTERS_TEST=$ROOT/tools/guest/counters-test.sh
	{
		printf 'dir %s 755 0 0\n' /bin /dev /proc /sys /tmp /selftests
		echo 'nod /dev/console 600 0 0 c 5 1'
		# shellcheck disable=SC2016
		printf 'file %s 755 0 0\n' '/init ${INIT}' '/script ${SCRIPT}' \
			'/selftests/tools_test ${TOOLS_TEST}' '/selftests/counters_tool_test ${COUNTERS_TEST}'
		# Of two files with one name, the later wins.
		for file in "busybox=$CACHE/sysroot-$arch/busybox" "perf=$CACHE/perf-$arch/perf.stripped" \
			"libperf-test=$CACHE/perf-$arch/libperf-test" "${@:5}"; do
			echo "file /bin/${file%%=*} ${file#*=} 755 0 0"
		done
		for file in "$4"/bin/*; do
			echo "file /selftests/${file##*/} $file 755 0 0"
		done
	} | "$CACHE/$1/.build-$2/usr/gen_init_cpio" -t 0 -
)

# boot_installed SYSTEM SCRIPT SELFTESTS: add to $qemu what boots a folder of make_debian_system().
# What the guest writes to its disk is discarded.
boot_installed() {
	tar -cf "$SCRATCH/tests.tar" -C "$3" bin -C "${2%/*}" "${2##*/}" \
		--transform "s|^bin|selftests|;s|^${2##*/}\$|script|"
	qemu+=(-kernel "$1"/vmlinuz-* -initrd "$1"/initrd.img-*
		-drive "file=$1/root.ext4,format=raw,if=virtio,snapshot=on"
		-drive "file=$SCRATCH/tests.tar,format=raw,if=virtio"
		-append "$cmdline root=/dev/vda rw init=/debian-init")
}

# prepare_guest SOURCE GUEST SCRIPT [OPTION | NAME=FILE]...: make an initramfs that runs
# SCRIPT, and set the array $qemu to the command that boots it.
#
#   NAME=FILE          add FILE as /bin/NAME
#   --overlay DIR      add the contents of DIR to the guest's root
#   --selftests DIR    take the selftests from this folder of build_selftests()
#   --installed DIR    boot this Debian system and its kernel, with only SCRIPT and the selftests added
#   --boot PARAMETERS  add to the kernel's command line
#   --qemu ARGUMENT    add one argument to QEMU's
#   --timeout SECONDS  the limit for run_guest(), in $time_limit, unless the user sets TIMEOUT
prepare_guest() {
	local source=$1 guest=$2 script=$3 build selftests cmdline files=() overlays=() dir installed=''
	shift 3

	build=$(guest_build "$guest")
	selftests=$CACHE/selftests-${build%%-*} time_limit=${TIMEOUT:-1800}
	guest_machine "$guest"
	while (($#)); do
		case $1 in
		[!-]*=*) files+=("$1") && shift && continue ;;
		--overlay) overlays+=("$2") ;;
		--selftests) selftests=$2 ;;
		--installed) installed=$2 ;;
		--boot) cmdline+=" $2" ;;
		--qemu) qemu+=("$2") ;;
		--timeout) time_limit=${TIMEOUT:-$2} ;;
		*) die "a guest has no option '$1'" ;;
		esac
		shift 2
	done

	[[ -z $installed ]] || { boot_installed "$installed" "$script" "$selftests"; return; }
	pack_root "$source" "$build" "$script" "$selftests" "${files[@]}" >"$SCRATCH/initramfs"
	# The kernel unpacks one archive after another. gen_init_cpio takes no name with a space.
	for dir in "${overlays[@]}"; do
		(cd "$dir" && find . -mindepth 1 -print0 | sort -z | cpio --quiet --null -o -H newc -R 0:0 --reproducible)
	done >>"$SCRATCH/initramfs"
	qemu+=(-kernel "$(kernel_image "$source" "$build")" -initrd "$SCRATCH/initramfs" -append "$cmdline")
}

# copy_host_files LIST OVERLAY: copy the files of FILES= to OVERLAY/host. LIST is split at
# spaces, and takes quotes and backslashes.
copy_host_files() {
	local host=$2/host files file name
	local -A taken

	mkdir -p "$2"
	xargs --no-run-if-empty printf '%s\0' <<<"$1" >"$SCRATCH/names" 2>/dev/null ||
		die "FILES has a quote that is not closed"
	mapfile -d '' files <"$SCRATCH/names"
	((${#files[@]})) || return 0

	mkdir -p "$host"
	for file in "${files[@]/#\~\//$HOME/}"; do
		[[ -e $file ]] || die "FILES: '$file' does not exist." \
			"Write a name with a space as FILES='\"a b\"' or FILES='a\\ b'."
		[[ -f $file || -d $file ]] || die "FILES: '$file' is neither a file nor a folder"
		name=$(realpath --no-symlinks -- "$file")
		name=${name##*/}
		[[ -n $name ]] || die "FILES: '$file' is the whole file system"
		[[ -z ${taken[$name]:-} ]] || die "FILES: '${taken[$name]}' and '$file' would both be /host/$name"
		taken[$name]=$file
		cp -RH --no-preserve=mode -- "$file" "$host/$name" || die "FILES: '$file' can't be copied"
	done
	chmod -R 755 "$host"
}

# Drop QEMU's warnings about the features of an x86 CPU model that TCG lacks.
quiet_qemu() {
	grep -v "TCG doesn't support requested feature" >&2
}

# run_guest SOURCE GUEST SCRIPT [OPTION | NAME=FILE]...: boot as prepare_guest() describes,
# print the console, and keep a copy in $SCRATCH/console. Fail if the script fails, on a
# timeout, and on any warning of the kernel.
run_guest() {
	local console=$SCRATCH/console qemu time_limit result=0

	prepare_guest "$@"
	timeout --foreground -k 5 "$time_limit" "${qemu[@]}" -serial stdio </dev/null 2> >(quiet_qemu) |
		sed -u 's/\r$//' | tee "$console" || result=$?
	((result != 124 && result != 137)) || die "the guest $2 timed out after $time_limit seconds"
	judge_console "$console"
}

judge_console() {
	local complaint

	# KCSAN also reports the races of the base kernel, so its jobs judge those reports themselves.
	# A taint can switch lockdep off, which would hide later errors.
	complaint=$(grep -av 'BUG: KCSAN' "$1" | grep -a -m 1 -E \
		'WARNING:|BUG:|Oops|Kernel panic|INFO: (task|rcu|trying|NMI handler.*stuck)|rcu: INFO|Initramfs unpacking failed|Disabling lock debugging' || :)
	[[ -z $complaint ]] || die "the kernel complained: $complaint"
	grep -aq '^guest: exit 0$' "$1" || die "the guest's script failed, or never ended"
}
