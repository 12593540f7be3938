# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Show that the tests can fail. One source holds all the bugs of mutants.txt, and
# mutant=N on its command line switches the Nth on.

MUTANTS=$ROOT/tools/checks/test-all/mutants.txt

# "NAME FILE GUEST TEST" for each bug
mutant_list() {
	grep '^[a-z]' "$MUTANTS"
}

mutate() {
	local index=$SCRATCH/mutant.index file

	indexed "$index" read-tree "$(<"$CACHE/patched.tree")"
	for file in $({ echo kernel/events/core.c; mutant_list | cut -d' ' -f2; } | sort -u); do
		indexed "$index" show ":$file" | awk -v file="$file" '
			NR == FNR && /^[a-z]/ { n++; ours = $2 == file; name = $1 }
			NR == FNR && ours && /^-/ { old = substr($0, 2); names[old] = name }
			NR == FNR && ours && /^\+/ {
				gsub(/BROKEN/, "({ extern int perf_mutant; perf_mutant == " n "; })")
				new[old] = substr($0, 2)
			}
			NR == FNR { next }
			$0 in new { seen[$0]++; $0 = new[$0] }
			{ print }
			END {
				if (file == "kernel/events/core.c")
					print "int perf_mutant; core_param(mutant, perf_mutant, int, 0);"
				for (old in new) {
					if (seen[old] != 1) {
						print "error: the mutant " names[old] " matches " seen[old] + 0 " lines" >"/dev/stderr"
						exit 1
					}
				}
			}' "$MUTANTS" - >"$SCRATCH/mutated"
		put_file "$index" "$file" <"$SCRATCH/mutated"
	done
	put_source variant "$(indexed "$index" write-tree)"
}

# is_caught N GUEST PROGRAM:TEST: the test passes without bug N, and fails or warns with the bug
is_caught() {
	echo "$(guest_environment "$2") ./${3%%:*} -t ${3#*:}" >"$SCRATCH/script"
	run_guest variant "$2" "$SCRATCH/script" --boot mutant=0
	grep -aE '^ok [0-9]+ [^#]*$' "$SCRATCH/console" || die "$3 did not run"

	(run_guest variant "$2" "$SCRATCH/script" --boot "mutant=$1") || :
	grep -aE '^not ok |WARNING:|BUG:|Oops' "$SCRATCH/console" || die "$3 did not notice"
}

job_mutants() {
	local nr=0 name guest test build

	need_source patched
	step source-mutants "Putting the bugs in" mutate
	for build in $(mutant_list | while read -r _ _ guest _; do guest_build "$guest"; done | sort -u); do
		need_userland "${build%%-*}"
		step "kernel-mutants-$build" "Building the kernel for $build with them" build_kernel variant "$build"
	done
	while read -r name _ guest test <&3; do
		counted mutants "mutant-$name" "The bug $name" is_caught $((++nr)) "$guest" "$test"
	done 3< <(mutant_list)
}
