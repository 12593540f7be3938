# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The guests: what each one boots, and how QEMU runs it.

# shellcheck disable=SC2034
TEST_GUESTS=(x86-debug x86-intel x86-icount arm64-icount arm64-smp arm64-vhe arm64-nvhe)
OTHER_GUESTS=(arm64-debug arm64-rt arm64-rt-smp arm64-nmi arm64-kcsan arm64-tools x86-rt
	arm64-plots x86-plots x86-intel-plots)

# Further arguments for QEMU
devices=()
# Folders whose contents are added to the guest's root
overlays=()

# The build of configs/ that a guest boots
guest_build() {
	case $1 in
	arm64-icount | arm64-smp | arm64-bench | arm64-vhe | arm64-nvhe | arm64-tools | arm64-plots) echo arm64 ;;
	x86-debug | x86-icount | x86-intel) echo x86-debug ;;
	arm64-debug | arm64-kcsan) echo "$1" ;;
	arm64-rt | arm64-rt-smp | arm64-nmi) echo arm64-rt ;;
	x86-rt) echo x86-rt-atomic-kcsan-kunit ;;
	x86-bench | x86-intel-bench | x86-plain | x86*-plots) echo x86-bperf ;;
	*) die "no guest is called '$1'. There are: ${TEST_GUESTS[*]} ${OTHER_GUESTS[*]}" ;;
	esac
}

# The test programs of a guest, as patterns. x86-icount adds only a steady clock,
# and x86-intel another driver for the core PMU.
guest_programs() {
	case $1 in
	x86-icount) echo exclude_test ;;
	x86-intel) echo 'share_[!t]*_test hotplug_test pause_test exclude_test task_data_lbr_test move_test random_test' ;;
	arm64-vhe | arm64-nvhe) echo share_exclude_test ;;
	arm64-nmi) echo 'share_race_test share_hardware_test pause_test exclude_test' ;;
	*) echo '*_test' ;;
	esac
}

# The options that pick a guest's tests within those
guest_filter() {
	[[ $1 != x86-intel ]] || echo '-v cpu -v fixed -v cycles'
}

# share_fair_test is quick where the PMU can rotate often, and elsewhere plays fewer plots.
guest_environment() {
	case $1 in
	arm64-icount | arm64-rt) echo PERF_EXT_INTERVAL_MS=1 ;;
	*) echo PERF_EXT_PLOTS=1-3 ;;
	esac
}

# Set the array $qemu and the string $cmdline for a guest. $BOOT adds to the latter.
guest_machine() {
	# One nanosecond is one instruction, and every boot is the same.
	local icount=(-icount 'shift=0,sleep=off' -seed 1 -rtc 'base=2000-01-01,clock=vm') memory=1G

	# With eight nanoseconds to an instruction, time passes faster.
	[[ $1 != *-plots ]] || icount[1]='shift=3,sleep=off'

	cmdline="quiet loglevel=5 panic=-1 panic_on_warn=1 oops=panic ${BOOT:-}"
	case $1 in
	arm64-*) qemu=(qemu-system-aarch64 -M 'virt,dtb-randomness=off') cmdline+=' console=ttyAMA0' ;;
	x86-*) qemu=(qemu-system-x86_64) cmdline+=' console=ttyS0' ;;
	esac

	# Debian's tools are large, and the root file system may take only half of the memory.
	[[ $1 != arm64-tools ]] || memory=2G cmdline+=' cgroup_no_v1=all'

	if [[ ${KVM:-0} != 0 ]]; then
		qemu+=(-enable-kvm -cpu 'host,pmu=on' -smp '4,sockets=4')
		[[ $1 == x86-* ]] || qemu+=(-M gic-version=host)
	else
		case $1 in
		arm64-nmi) qemu+=(-cpu cortex-a57 -M gic-version=3) cmdline+=' irqchip.gicv3_pseudo_nmi=1 nowatchdog' ;;
		arm64-tools) qemu+=(-cpu cortex-a57 -M gic-version=3) cmdline+=' irqchip.gicv3_pseudo_nmi=1' ;;
		arm64-vhe) qemu+=(-cpu cortex-a76 -M 'virtualization=on,gic-version=3') ;;
		arm64-nvhe) qemu+=(-cpu cortex-a57 -M 'virtualization=on,gic-version=3') ;;
		arm64-*) qemu+=(-cpu cortex-a57) ;;
		x86-intel*) qemu+=(-cpu Skylake-Client) ;;
		x86-*) qemu+=(-cpu EPYC) cmdline+=' amd_uncore.update_interval=1' ;;
		esac
		# With a thread for each CPU, QEMU 7.2 can go on running an int3 that the
		# kernel has already patched away.
		[[ $1 != x86-* ]] || qemu+=(-accel 'tcg,thread=single') cmdline+=' pmu_model tsc=reliable no_timer_check'
		case $1 in
		arm64-icount | arm64-rt | arm64-nmi | arm64-tools | arm64-*vhe | x86*-bench | *-plots)
			qemu+=(-smp 1 "${icount[@]}")
			;;
		arm64-bench) qemu+=(-smp 4 "${icount[@]}") ;;
		# The model's NMIs come from the other CPU.
		x86-icount) qemu+=(-smp '2,sockets=2' "${icount[@]}") ;;
		*) qemu+=(-smp '4,sockets=4') ;;
		esac
		# Measuring the TSC fails on a busy host, and leaves a clock of jiffies. The
		# guest has no other clock to compare it with, so a rough rate will do.
		case $1 in
		x86-icount | x86*-bench | x86*-plots) cmdline+=' tsc_early_khz=1000000' ;;
		x86-*) cmdline+=' tsc_early_khz=2500000' ;;
		esac
	fi
	qemu+=(-m "$memory" -nic none -no-reboot -nodefaults -display none "${devices[@]}")
}

# make_initramfs SOURCE BUILD SCRIPT [NAME=FILE]...: the guest runs SCRIPT, and
# finds each FILE as /bin/NAME.
make_initramfs() {
	local packer=$CACHE/$1/.build-$2/usr/gen_init_cpio arch=${2%%-*} script=$3 file dir
	shift 3

	# Through the environment, so that the paths may hold spaces
	export INIT=$ROOT/tools/guest/init SCRIPT=$script TOOLS_TEST=$ROOT/tools/guest/tools-test.sh
	{
		printf 'dir %s 755 0 0\n' /bin /dev /proc /sys /tmp /selftests
		echo 'nod /dev/console 600 0 0 c 5 1'
		# shellcheck disable=SC2016
		printf 'file %s 755 0 0\n' '/init ${INIT}' '/script ${SCRIPT}' \
			'/selftests/tools_test ${TOOLS_TEST}'
		# Of two files with one name, the later wins.
		for file in "busybox=$CACHE/sysroot-$arch/busybox" "perf=$CACHE/perf-$arch/perf.stripped" \
			"libperf-test=$CACHE/perf-$arch/libperf-test" "$@"; do
			echo "file /bin/${file%%=*} ${file#*=} 755 0 0"
		done
		for file in "${SELFTEST_BUILD:-$CACHE/selftests-$arch}"/bin/*; do
			echo "file /selftests/${file##*/} $file 755 0 0"
		done
	} | "$packer" -t 0 - >"$SCRATCH/initramfs"

	# The kernel unpacks one archive after another. gen_init_cpio takes no name with a space.
	for dir in "${overlays[@]}"; do
		(cd "$dir" && find . -mindepth 1 -print0 | sort -z | cpio --quiet --null -o -H newc -R 0:0 --reproducible)
	done >>"$SCRATCH/initramfs"
}

# prepare_guest SOURCE GUEST SCRIPT [NAME=FILE]...: complete $qemu
prepare_guest() {
	local build

	build=$(guest_build "$2")
	make_initramfs "$1" "$build" "${@:3}"
	guest_machine "$2"
	qemu+=(-kernel "$(kernel_image "$1" "$build")" -initrd "$SCRATCH/initramfs" -append "$cmdline")
}

# QEMU names each feature of the x86 CPU models that it does not emulate.
quiet_qemu() {
	grep -v "TCG doesn't support requested feature" >&2
}

# run_guest SOURCE GUEST SCRIPT [NAME=FILE]...: print the console. Fail if the
# script does, on a timeout, and on any complaint of the kernel.
run_guest() {
	local console=$SCRATCH/console limit=${TIMEOUT:-1800} result=0

	prepare_guest "$@"
	timeout --foreground -k 5 "$limit" "${qemu[@]}" -serial stdio </dev/null 2> >(quiet_qemu) |
		sed -u 's/\r$//' | tee "$console" || result=$?
	((result != 124 && result != 137)) || die "the guest $2 timed out after $limit seconds"
	judge_console "$console"
}

judge_console() {
	local complaint

	# KCSAN also reports the races that Linux already had; see own_races().
	complaint=$(grep -av 'BUG: KCSAN' "$1" | grep -a -m 1 -E \
		'WARNING:|BUG:|Oops|Kernel panic|INFO: (task|rcu|trying|NMI handler.*stuck)|rcu: INFO|Initramfs unpacking failed' || :)
	[[ -z $complaint ]] || die "the kernel complained: $complaint"
	grep -aq '^guest: exit 0$' "$1" || die "the guest's script failed, or never ended"
}
