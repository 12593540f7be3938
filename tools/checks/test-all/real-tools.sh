# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Tools that know nothing of the series: Debian's own, unchanged.

REAL_TOOLS=("${MIX_TOOLS[@]}" papi_command_line bpftrace)

# report_real_tools TITLE SCRIPT...: run them on the patched kernel, and add the output to the job's report
report_real_tools() {
	run_with_tools patched "${REAL_TOOLS[*]}" "${@:2}"
	printf '\n%s\n' "$1" | cat - "$SCRATCH/console" | sed '/^guest: exit/,$d' >>"$DONE/$job.report"
}

# No event may run for less of the time on the patched kernel than on the unpatched one.
# One percentage point is allowed, as the result depends on where the rotation begins.
nobody_runs_less() {
	local source

	for source in unpatched patched; do
		run_with_tools $source perf-6.12 real-scene
		grep -a '^ran: ' "$SCRATCH/console" >"$SCRATCH/$source.ran"
	done
	awk '
		function least(table, row, percent) {
			if (!(row in table) || percent < table[row])
				table[row] = percent
		}
		{ event = $2 " " $3 " " $4; row = $2 " " $3 }
		NR == FNR {
			if (!(row in unpatched))
				rows[++n] = row
			least(unpatched, row, $5)
			owed[event] = $5
			next
		}
		{ least(patched, row, $5); ran[event] = $5 }
		END {
			print "\nTwo agents and a profiler of perf 6.12, then these steps: a user starts to count, or"
			print "the sysctl gets a value. The time that each tool runs, unpatched and patched."
			for (i = 1; i <= n; i++) {
				split(rows[i], part, " ")
				if (part[1] != scene)
					printf "%s  %-8s", (i > 1 ? "\n" : ""), scene = part[1]
				printf "   %s %3.0f%% %3.0f%%", part[2], unpatched[rows[i]], patched[rows[i]]
				contended += part[2] == "user" && unpatched[rows[i]] > 10 && unpatched[rows[i]] < 90
			}
			print ""
			for (event in owed)
				if (!(event in ran) || ran[event] < owed[event] - 1) {
					printf "error: %s ran %s%%, and %s%% unpatched\n", event, ran[event], owed[event]
					failed = 1
				}
			if (!contended || n != 4 * contended)
				print "error: on the unpatched kernel, the user should have to take turns in each scene"
			exit failed || !contended || n != 4 * contended
		}' "$SCRATCH"/{unpatched,patched}.ran | tee -a "$DONE/$job.report"
}

job_real_tools() {
	need_debian_tools "${REAL_TOOLS[@]}"
	need_kernel unpatched arm64
	need_kernel patched arm64
	need_userland arm64
	counted arm64-tools all-real-mix "Debian's tools, all together" \
		report_real_tools "Debian's tools, all together" mix real-mix
	counted arm64-tools all-real-pairs "Debian's tools, in pairs" \
		report_real_tools "Debian's tools, in pairs" real-pairs
	counted arm64-tools all-real-papi "Debian's PAPI beside perf stat" \
		report_real_tools "Debian's PAPI beside perf stat" real-papi
	counted arm64-tools all-real-scene "Debian's perf, on both kernels" nobody_runs_less
}
