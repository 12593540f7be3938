# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The parts of the report that describe this machine and its kernel.

report_heading() {
	printf '\n== %s ==\n\n' "$*"
}

# Print "FILE: LINE" for each line of the files that exist.
show_files() {
	grep -sH '' "$@" | sed 's/:/: /' || :
}

describe_cpu() {
	report_heading CPU
	lscpu 2>/dev/null || sed '/^$/q' /proc/cpuinfo
	grep -m 1 '^microcode' /proc/cpuinfo || :

	report_heading PMUs
	(
		cd "$PMUS" || exit
		echo *
		show_files cpu/type ./*/cpus ./*/caps/* ./*/rdpmc ./*/counters/total | sed 's|^\./||'
	)
	show_files "$DEBUGFS"/pmu_model/{kind,features}
}

describe_kernel() {
	report_heading Kernel
	cat /proc/version
	show_files /proc/{cmdline,loadavg} /proc/sys/kernel/{perf_*,nmi_watchdog,tainted} \
		/sys/devices/system/{cpu/online,cpu/smt/control,clocksource/*/current_clocksource}
	awk '$3 ~ /^(cgroup2?|debugfs|tracefs)$/ { print "mounted:", $3, "on", $2 }' /proc/mounts
}

kernel_config() {
	local file

	for file in /proc/config.gz "/boot/config-$(uname -r)" "/lib/modules/$(uname -r)/build/.config"; do
		[[ ! -r $file ]] || { gzip -cdf "$file"; return; }
	done
}

describe_config() {
	report_heading Config
	kernel_config >"$SCRATCH/config"
	if [[ ! -s $SCRATCH/config ]]; then
		echo "The config is not in /proc, /boot or /lib/modules. Please attach it as well."
		return
	fi
	grep -vxFf "$SCRATCH/config" "$ROOT/selftests/config" | sed 's/^/Some selftests skip without /' || :
	echo "The options that are set, without the modules other than those for perf:"
	awk '/^CONFIG_/ && (!/=m$/ || /PERF|PMU|KVM/)' "$SCRATCH/config"
}

# Keep the kernel's log as it is now, so that new_kernel_log() can leave it out.
describe_boot_log() {
	report_heading "Kernel log before the run: the lines on perf"
	dmesg --raw >"$SCRATCH/old-log" 2>&1 || :
	grep -iE '\bperf|pmu|watchdog|ibs\b' "$SCRATCH/old-log" | head -n 100 || :
}

# Print what the kernel has logged since the last call. Each line has a time, and so is unique.
new_kernel_log() {
	dmesg --raw 2>&1 | grep -avxFf "$SCRATCH/old-log" >"$SCRATCH/new-log" || :
	tee -a "$SCRATCH/old-log" <"$SCRATCH/new-log"
}
