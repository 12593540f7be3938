# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The selftests and long random runs, on kernels that look for more kinds of bugs.

# The source "instrumented": the files that the series changes have line numbers,
# and are the only ones that gcov and KCSAN look at.
instrument() {
	local index=$SCRATCH/instrumented.index file dir makefile object

	indexed "$index" read-tree "$(<"$CACHE/patched.tree")"
	{ indexed "$index" show :Makefile; echo 'export KCSAN_SANITIZE := n'; } >"$SCRATCH/makefile"
	put_file "$index" Makefile <"$SCRATCH/makefile"
	for file in $(changed_c_files AM); do
		# A folder without a Makefile is built by that of its parent.
		dir=${file%/*}
		[[ -e $CACHE/patched/$dir/Makefile ]] || dir=${dir%/*}
		makefile=$dir/Makefile object=${file#"$dir"/}
		object=${object%.c}.o
		{
			indexed "$index" show ":$makefile"
			printf '%s\n' "GCOV_PROFILE_$object := y" "CFLAGS_$object += -g"
			# KCSAN must not instrument interrupt entry.
			[[ $file == kernel/softirq.c ]] || echo "KCSAN_SANITIZE_$object := y"
		} >"$SCRATCH/makefile"
		put_file "$index" "$makefile" <"$SCRATCH/makefile"
	done
	put_source instrumented "$(indexed "$index" write-tree)"
}

need_instrumented() {
	local build

	build=$(guest_build "$1")
	step source-instrumented "Checking out the instrumented source" instrument
	step "kernel-instrumented-$build" "Building the instrumented kernel for $build" \
		build_kernel instrumented "$build"
	need_userland "${build%%-*}"
}

# stress SOURCE GUEST OPS [LOG-SUFFIX [OPTION]...]: run_selftests, with OPS operations in
# each random test
stress() {
	local log=all-$job-$2${4:-}

	# The seed comes from the log's name, so runs differ from each other but repeat.
	run_selftests "$1" "$2" --log "$log" --seed "$(cksum <<<"$log" | cut -d' ' -f1)" --ops "$3" \
		--timeout 3600 "${@:5}"
	grep -a '^# ops: ' "$LOGS/$log.log" >>"$DONE/$job.ops" || :
}

# Build and boot the rows of configs/guests that name the running job. That is all of a job
# that has no function of its own.
boot_rows() {
	local guest build

	for guest in $(rows_with guests job "$job"); do
		build=$(guest_build "$guest")
		need_kernel patched "$build"
		need_userland "${build%%-*}"
		stress patched "$guest" "$(guest_field "$guest" ops)"
	done
}

# Add up the lines "# ops: PROGRAM SOURCE NAME=N..."
sum_operations() {
	awk '
		{
			for (i = 5; i <= NF; i++) {
				split($i, pair, "=")
				if (pair[1] == "total")
					by_source[$3 " " $4] += pair[2]
				sum[pair[1]] += pair[2]
			}
		}
		END {
			for (name in by_source)
				print "operations of " name ": " by_source[name] | "sort"
			for (name in sum)
				print "operations, " name ": " sum[name] | "sort"
		}'
}

# kmemleak reports only what two scans find, and what is five seconds old.
# shellcheck disable=SC2016
LEAKS_AND_COVERAGE='
	for scan in 1 2; do sleep 5; echo scan >/sys/kernel/debug/kmemleak || exit; done
	echo "leaks: $(grep -c "^unreferenced" /sys/kernel/debug/kmemleak)"
	head -n 200 /sys/kernel/debug/kmemleak
	cd /sys/kernel/debug/gcov
	for file in $(find . -name "*.gcda"); do
		mkdir -p "/tmp/gcov/${file%/*}"
		cat "$file" >"/tmp/gcov/$file"
	done
	tar -C /tmp/gcov -c . | gzip | base64 | sed "s/^/gcov: /"'

# executed_lines LOG BUILD: "FILE:LINE: COUNT" for each line that has code
executed_lines() {
	local data=$SCRATCH/gcov out=$CACHE/instrumented/.build-$2 file

	rm -rf "$data"
	mkdir "$data"
	sed -n 's/^gcov: //p' "$1" | base64 -d | tar -xzm -C "$data"
	cd "$out" || exit
	find "$data" -name '*.gcda' | while read -r file; do
		cp "$file" "${file##*/.build-"$2"/}"
		"$(cross_prefix "${2%%-*}")gcov" --stdout "${file##*/.build-"$2"/}"
	done | awk -F: '
		$3 == "Source" { file = $4; sub(/^(\.\.?\/)+/, "", file) }
		$1 ~ /[0-9#=]/ && $2 + 0 { print file ":" $2 + 0 ": " $1 + 0 }'
}

# sanitized GUEST OPS: the selftests with kmemleak and gcov
sanitized() {
	local log=$LOGS/all-$job-$1.log

	need_instrumented "$1"
	stress instrumented "$1" "$2" '' --boot kmemleak=on --after "$LEAKS_AND_COVERAGE"
	counted "$1" "all-leaks-$1" "Looking for leaks" grep -a '^leaks: 0$' "$log"
	if grep -aq '^gcov: ' "$log"; then
		(executed_lines "$log" "$(guest_build "$1")") >>"$DONE/$job.lines"
	fi
}

job_x86_debug() {
	sanitized x86-debug 3000
	sanitized x86-intel 3000
	sanitized x86-pebs 0
	sanitized x86-lbr 0
}

job_arm64_debug() {
	sanitized arm64-debug 5000
}

# The coverage of the lines that the series adds and that either architecture compiles
report_coverage() {
	added_lines | grep -v -e '^arch/x86/events/model/' -e "^$JUMP_LABELS:" >"$SCRATCH/added"
	awk -v missed="$LOGS/uncovered-lines.txt" '
		NR == FNR { added[$1]; next }
		$1 in added { hits[$1] += $2 }
		END {
			for (line in hits) {
				split(line, part, ":")
				lines[part[1]]++
				total++
				if (hits[line]) {
					covered[part[1]]++
					sum++
				} else {
					print line | "sort -V >" missed
				}
			}
			for (file in lines)
				printf "coverage of %s: %d of %d\n", file, covered[file], lines[file] | "sort"
			close("sort")
			printf "coverage: %d of %d added lines, %.1f%%\n", sum, total, 100 * sum / total
			exit sum < 0.9 * total
		}' "$SCRATCH/added" "$DONE"/{x86,arm64}_debug.lines >"$DONE/coverage.report"
}

job_coverage() {
	[[ -s $DONE/x86_debug.lines && -s $DONE/arm64_debug.lines ]] ||
		die "the job coverage needs x86_debug and arm64_debug to have run"
	counted all all-coverage "Adding up the coverage" report_coverage
}

# own_races LOG BUILD: fail on a report that has one of its accesses in an added line.
# The first frames after "read to" or "write to" are an access.
own_races() {
	local source=$CACHE/instrumented frames

	mapfile -t frames < <(awk '
		{ sub(/^\[[ 0-9.]*\]/, "") }
		/(read|write).* to 0x[0-9a-f]* of [0-9]* bytes/ { wanted = 1; next }
		wanted && /\+0x/ { print $1; wanted = 0 }' "$1" | sort -u)
	echo "$(grep -ac 'BUG: KCSAN' "$1" || :) reports"
	((${#frames[@]})) || return 0

	cd "$source/.build-$2" || exit
	CROSS_COMPILE=$(cross_prefix "${2%%-*}") ../scripts/faddr2line vmlinux "${frames[@]}" |
		tee "$SCRATCH/frames"
	# The access may be in a helper that is inlined from a header: take the first C file.
	! awk '/^[^ ]*\+0x.*:$/ { wanted = 1 }
		wanted && match($0, /(kernel|arch|drivers)\/[^ ]*\.c:[0-9]+/) {
			print substr($0, RSTART, RLENGTH) ":"
			wanted = 0
		}' "$SCRATCH/frames" | grep -xF -f <(added_lines) || die "new code has data races"
}

# with_kcsan GUEST OPS LOG-SUFFIX [OPTION]...
with_kcsan() {
	stress instrumented "$@" --boot panic_on_warn=0 --before 'echo on >/sys/kernel/debug/kcsan || exit'
	counted "$1" "all-races-$1$3" "Looking for races in new code" \
		own_races "$LOGS/all-$job-$1$3.log" "$(guest_build "$1")"
}

# find_races GUEST KCSAN-PARAMETERS: in an emulator KCSAN finds little unless it sets many
# watchpoints and waits long at each. Those parameters are too slow for most tests, and
# starve the test whose BPF program runs at each overflow.
find_races() {
	need_instrumented "$1"
	with_kcsan "$1" 3000 ''
	with_kcsan "$1" 2500 -dense --boot "$2" --programs '*_race_test remote_test torture_test' \
		--filter '-T bpf_reads_never_step_back'
}

job_arm64_kcsan() {
	find_races arm64-kcsan 'kcsan.skip_watch=60 kcsan.udelay_task=200 kcsan.udelay_interrupt=80'
}

# The CPUs of an x86 guest take turns on one host thread, so even a short delay lets the others run.
job_x86_rt() {
	find_races x86-rt kcsan.skip_watch=50
}

run_compat() {
	install_headers x86
	"$(cross_prefix x86)gcc" -m32 -O2 -Wall -Werror -static -nostdlib -nostdinc -fno-stack-protector \
		-isystem "$CACHE/patched/tools/include/nolibc" -isystem "$CACHE/patched/.build-x86-headers/usr/include" \
		-o "$SCRATCH/compat" "$ROOT/tools/guest/compat.c"
	echo compat >"$SCRATCH/script"
	run_guest patched x86-debug "$SCRATCH/script" compat="$SCRATCH/compat"
}

job_compat() {
	need_kernel patched x86-debug
	need_userland x86
	counted x86-debug all-compat "The ioctls, from a 32-bit program" run_compat
}
