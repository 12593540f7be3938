# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The settings of this machine that the selftests and the benchmark change. Each program
# puts them back itself, but not when it is killed.

DEBUGFS=/sys/kernel/debug
TRACEFS=/sys/kernel/tracing
PMUS=/sys/bus/event_source/devices

# The files that hold one setting each, in an order in which they can be restored
setting_files() {
	printf '%s\n' /sys/devices/system/cpu/cpu[0-9]*/online \
		/proc/sys/kernel/{perf_*,watchdog_thresh,watchdog_cpumask,nmi_watchdog,soft_watchdog} \
		"$PMUS"/*/{perf_event_mux_interval_ms,rdpmc} \
		"$DEBUGFS"/failslab/{verbose,ignore-gfp-wait} \
		"$DEBUGFS"/perf_test_*/{fail_*,*_us} "$DEBUGFS"/pmu_model/still*
	# A cpuset of cgroup v1 does not get a CPU back that has been offline.
	find /sys/fs/cgroup/cpuset/ -mindepth 2 -name cpuset.cpus 2>/dev/null || :
}

# Print "FILE<tab>VALUE" for each setting.
read_settings() {
	local file value

	# The file "registered" of a test PMU cannot be read.
	for file in "$DEBUGFS"/perf_test_*/registered; do
		value=${file#"$DEBUGFS"/perf_}
		[[ ! -e $file || ! -e $PMUS/${value%/*} ]] || printf '%s\t1\n' "$file"
	done
	while read -r file; do
		! read -r value 2>/dev/null <"$file" || printf '%s\t%s\n' "$file" "$value"
	done < <(setting_files)
}

save_settings() {
	read_settings >"$SCRATCH/settings"
}

# The saved settings that have another value now
changed_settings() {
	local file value

	read_settings >"$SCRATCH/settings.now"
	while IFS=$'\t' read -r file value; do
		[[ ! -e $file ]] || printf '%s\t%s\n' "$file" "$value"
	done < <(grep -vxFf "$SCRATCH/settings.now" "$SCRATCH/settings")
}

# The cgroups and trace instances of the programs, children first
leftover_folders() {
	find /sys/fs/cgroup/{,perf_event/}perf_ext.* "$TRACEFS"/instances/perf_ext.* -maxdepth 1 -depth \
		-type d ! -path "$TRACEFS/instances/*/*" 2>/dev/null || :
}

# Print "FILE<tab>PROBE" for each probe of the programs.
leftover_probes() {
	grep -sHoP '^\w+:\Kperf_ext/\S+' "$TRACEFS"/[ku]probe_events | tr : '\t' || :
}

# Try once to undo each change, and print a line for each.
undo_changes() {
	local file value

	while IFS=$'\t' read -r file value; do
		echo "$file to $value"
		echo "$value" >"$file" || :
	done < <(changed_settings)
	while read -r file; do
		echo "removal of $file"
		rmdir "$file" || :
	done < <(leftover_folders)
	# Opening such a file without O_APPEND would remove everybody's probes.
	while IFS=$'\t' read -r file value; do
		echo "removal of $value from $file"
		echo "-:$value" >>"$file" || :
	done < <(leftover_probes)
} 2>/dev/null

# Put everything back, and say what that took. A killed program can hold on to its cgroups
# and probes for a while, so keep trying. Fail if something is left.
restore_settings() {
	local changes try

	# These two cannot be read either, so give them the values that they have at boot.
	{
		echo 0 >"$DEBUGFS/perf_test_core/vm" || :
		echo '1 1-N:1/2' >"$DEBUGFS/perf_test_uncore/readers" || :
	} 2>/dev/null

	for ((try = 0; try < 60; try++)); do
		changes=$(undo_changes)
		[[ -n $changes ]] || return 0
		((try)) || echo "restored: ${changes//$'\n'/$'\n'restored: }"
		sleep 0.5
	done
	echo "NOT RESTORED: ${changes//$'\n'/$'\n'NOT RESTORED: }"
	return 1
}
