# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# More events than counters: two agents and a profiler are running when a user starts to
# count. It follows monitors.sh, and prints "ran: SCENE TOOL FD PERCENT" for each event.

GROUP='{cycles,instructions,r3,r4}'

start_user() {
	start_perf user user perf-6.12 stat "-e {cycles,instructions}:u -p $(pid_of web)"
	ask user enable
}

# play SCENE STEP...: a step is "user", or a value for the sysctl
play() {
	local scene="$1" step name
	shift

	set_sharing 1
	start_perf cpu root perf-6.12 stat "-a -e $GROUP"
	start_perf cgroups root perf-6.12 stat "-a -e $GROUP --for-each-cgroup web,batch"
	start_perf record root perf-6.12 record '-a -e cycles -F 99 --running-time --no-buildid -o record.data'
	for name in cpu cgroups record; do
		ask $name enable
	done
	for step; do
		work web u50
		case $step in
		user) start_user ;;
		*) set_sharing "$step" ;;
		esac
	done

	# A thousand rotations
	note_times cpu cgroups record user
	work web u4000
	for name in cpu cgroups record user; do
		running $name | sed "s/^/ran: $scene $name /"
	done
	interrupt cpu cgroups record user
}

start_workload web
play 1 user
play 0,user 0 user
play user,0 user 0
play -1,user -1 user
play user,-1 user -1
