# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Each port of the series: its static checks, and the selftests in one guest.

check_and_boot_port() {
	need_kernel patched arm64
	need_userland arm64
	stress patched arm64-icount '' "-$BASE"
	queue_port_checks
	finish_queue
}

job_lts() {
	local port

	need check
	for port in $(port_names); do
		(on_port "$port" check_and_boot_port)
	done
}
