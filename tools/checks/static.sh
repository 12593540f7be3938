# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The static checks.

checkpatch() {
	# Only the person who mails a patch signs it off. The MAINTAINERS entry
	# of the perf subsystem covers the new files by its patterns.
	(cd "$CACHE/patched" && scripts/checkpatch.pl --strict --quiet --show-types \
		--no-signoff --ignore FILE_PATH_CHANGES "$@")
}

# The further types of message that checkpatch ignores in the patch $1
exceptions_for() {
	local patch=$ROOT/patches/$1

	# The selftests have macros that declare fixtures, or that return from a test.
	! grep -qE '^Subject: \[[^]]*\] selftests' "$patch" ||
		echo COMPLEX_MACRO MACRO_ARG_REUSE MULTISTATEMENT_MACRO_USE_DO_WHILE MACRO_WITH_FLOW_CONTROL
	# A loop macro has to name its variable again, and may declare it.
	! grep -qE '^\+#define [a-z_]*for_each' "$patch" || echo MACRO_ARG_REUSE MACRO_ARG_PRECEDENCE
	# The source has no history in which to look a commit up, and a subject is quoted as it is.
	! grep -q '^Fixes: ' "$patch" || echo UNKNOWN_COMMIT_ID
	! grep -q '^Fixes: .* useable"' "$patch" || echo TYPO_SPELLING
	# A uapi header has no BIT(), and its ioctls stand in wide columns.
	! grep -qE '^\+#define PERF_EVENT_IOC_(AT|DE)TACH' "$patch" || echo BIT_MACRO LONG_LINE_COMMENT
	# inttypes.h names its own macros.
	! grep -qE '^\+.*PRI[dux]64' "$patch" || echo CAMELCASE
	# `perf test` takes a shell test's title from the second line.
	! grep -q '^+++ b/tools/perf/tests/shell/' "$patch" || echo SPDX_LICENSE_TAG
	# An older kernel has no kzalloc_obj().
	[[ $1 != linux-* ]] || echo ALLOC_WITH_SIZEOF
	# A prototype among older ones that all have "extern"
	[[ $1 != linux-*/*-perf_pmu_enabled.patch ]] || echo AVOID_EXTERNS
}

# checkpatch_once FILE ARGS...: checkpatch on a patch or a C file, unless the same text has
# passed before. Line numbers, blob IDs and a patch's position in its topic are left out of
# the comparison, because an edit of an earlier patch changes them.
checkpatch_once() {
	local file=$1 copy=$SCRATCH/checkpatch.$BASHPID stamp
	shift

	stamp=$CACHE/checked/$({
		sed -E '/^index [0-9a-f]+\.\./d; /^Date: /d; s/^@@ -[^@]*@@/@@/; s/^(Subject: \[PATCH) [0-9/]+/\1/' "$file"
		echo "$*"
		declare -f checkpatch
	} | sha256sum | cut -c1-32)
	[[ ! -e $stamp ]] || return 0

	if [[ $file == *.patch ]]; then
		checkpatch "$@" - <"$file"
	else
		# checkpatch relaxes some rules for a path that has tools/ in it.
		mkdir -p "$copy"
		cp "$file" "$copy"
		checkpatch "$@" --file "$copy/${file##*/}"
	fi || die "in ${file#"$ROOT"/}"
	mkdir -p "${stamp%/*}"
	touch "$stamp"
}

check_one_patch() {
	checkpatch_once "$ROOT/patches/$1" --ignore "$(exceptions_for "$1" | xargs | tr ' ' ,)"
	grep -qx 'Assisted-by: LLM' "$ROOT/patches/$1" || die "$1 lacks Assisted-by"
}

# The ports' patches too: an older checkpatch does not know the tag Assisted-by.
check_patch_style() {
	local patch

	for patch in $(series_list; cd "$ROOT/patches" && find linux-* -name '*.patch'); do
		wait_for_core
		{ (check_one_patch "$patch") || touch "$SCRATCH/style-failed"; } &
	done
	wait
	[[ ! -e $SCRATCH/style-failed ]]
}

check_rig_style() {
	find "$ROOT/tools" -name '*.[ch]' -print0 | while read -rd '' file; do
		# linux/nmi.h does not bring in the x86 NMI handlers that the model needs.
		checkpatch_once "$file" --ignore INCLUDE_LINUX
	done
}

check_shell() {
	cd "$ROOT" || exit
	find .ci tools selftests -type f \( -path 'tools/bin/*' -o -name '*.sh' -o -name run -o -name '*init' \) \
		! -name '*~' -exec shellcheck --external-sources --source-path=SCRIPTDIR {} +
}

# No file calls a function of a file that its command loads later, so there are no cycles.
check_layers() {
	local command files

	cd "$ROOT" || exit
	for command in tools/bin/*[!~]; do
		grep -q '^# Usage: ' "$command" || die "$command has no Usage line"
		mapfile -t files < <(sed -n 's|^\. ".ROOT/\(.*\)"$|\1|p' tools/lib/load.sh "$command")
		# The first pass finds the definitions, and the second the calls. A name without "_"
		# may also be a word of a message, so it counts only at the start of a command.
		awk '
			FNR == 1 { if (!rank[FILENAME]) rank[FILENAME] = ++files; else second = 1 }
			!second && /^[a-z_0-9]+\(\)/ { sub(/\(.*/, ""); home[$0] = FILENAME }
			second && !/^[ \t]*#/ {
				for (name in home) {
					if (rank[home[name]] <= rank[FILENAME] || !index($0, name))
						continue
					before = name ~ /_/ ? "(^|[ \t(])" : "(^|[(|&!;]|if|then)[ \t]*"
					if ($0 ~ before name "([ );]|$)") {
						print "error: " FILENAME ":" FNR " calls " name "() of " home[name]
						failed = 1
					}
				}
			}
			END { exit failed }' "${files[@]}" "$command" "${files[@]}"
	done
}

# Plain git am and plain quilt give the same files, with no fuzz. Only a port may have offsets.
check_apply() {
	local patches

	small_base "$SCRATCH/am"
	cp -r "$SCRATCH/am" "$SCRATCH/quilt"
	mapfile -t patches < <(series_list)
	plain_git -C "$SCRATCH/am" am --whitespace=error "${patches[@]/#/"$ROOT/patches/"}"

	cd "$SCRATCH/quilt" || exit
	ln -s "$ROOT/patches" "$ROOT/$SERIES" .
	quilt --quiltrc=- push -a --fuzz=0 | tee "$SCRATCH/quilt.log"
	! grep '^Hunk.* fuzz' "$SCRATCH/quilt.log" || die "a patch applies only with fuzz"
	[[ -n $PORT ]] || ! grep '^Hunk.*offset' "$SCRATCH/quilt.log" || die "a patch applies only at an offset"
	diff -r -x .git -x .pc -x patches -x series "$SCRATCH/am" .
}

# Each topic applies with plain git am on just the topics that it needs.
check_needs() {
	local repo topic needs name

	repo=$(mktemp -d -p "$SCRATCH")
	small_base "$repo"
	for topic in $(series_topics); do
		needs=$(prerequisites "$topic")
		plain_git -C "$repo" checkout -q --detach base
		for name in $needs $topic; do
			plain_git -C "$repo" am --quiet "$ROOT/patches/$name"/*.patch ||
				die "$topic does not apply on just what it needs ($needs): git am fails in" \
					"patches/$name. Correct the patch, or the Needs: line in patches/$topic/cover-letter.txt."
		done
	done
}

# Applying and exporting the series gives back the same bytes, in selftests/ and Documentation/ too.
check_export() {
	local step file

	small_base "$SCRATCH/round"
	plain_git -C "$SCRATCH/round" tag start
	for step in $(series_steps); do
		apply_step "$step" plain_git -C "$SCRATCH/round"
	done
	render "$SCRATCH/round" start "$SCRATCH/again"

	diff <(exported_files "$ROOT") <(exported_files "$SCRATCH/again") ||
		die "these files are not what 'make export' writes"
	exported_files "$ROOT" | while read -r file; do
		diff -u "$ROOT/$file" "$SCRATCH/again/$file" || die "$file has drifted from patches/"
	done
}

# The series makes the same changes to the uapi header and to its copy in tools/. The
# files themselves already differ in the base.
check_uapi_copy() {
	local header=include/uapi/linux/perf_event.h file

	for file in $header tools/$header; do
		store diff -U0 base "$(<"$CACHE/patched.tree")" -- "$file" |
			grep -E '^[-+]([^-+]|$)' >"$SCRATCH/${file%%/*}.changes"
	done
	diff "$SCRATCH"/{include,tools}.changes
}

# The MAINTAINERS entry of the perf subsystem covers each new file.
check_maintainers() {
	local patterns file pattern

	mapfile -t patterns < <(sed -n '/^PERFORMANCE EVENTS SUBSYSTEM$/,/^$/s/^F:\t//p' "$CACHE/patched/MAINTAINERS")
	for file in $(store diff --name-only --no-renames --diff-filter=A base "$(<"$CACHE/patched.tree")"); do
		for pattern in "${patterns[@]}"; do
			# shellcheck disable=SC2053
			[[ $file != ${pattern/%\//\/*} ]] || continue 2
		done
		die "MAINTAINERS lacks $file"
	done
}

# "FILE:LINE:" for each line that the series and tools/x86-model add
added_lines() {
	store diff -U0 --no-renames base "$(<"$CACHE/patched.tree")" | awk '
		/^\+\+\+ / { file = substr($2, 3) }
		/^@@ / {
			n = split(substr($3, 2), range, ",")
			for (i = 0; i < (n > 1 ? range[2] : 1); i++)
				print file ":" range[1] + i ":"
		}'
}

# objects_for ARCH: the objects of those C files on standard input that ARCH compiles
objects_for() {
	{ grep -E "$(arch_field "$1" files)" || :; } | sed -n 's/\.c$/.o/p'
}

# changed_c_files AM|M [SOURCE]: the C files of the kernel that the series adds (A) or modifies (M)
changed_c_files() {
	store diff --name-only --no-renames --diff-filter="$1" base "$(<"$CACHE/${2:-patched}.tree")" -- '*.c' \
		':!tools' ':!samples' ':!arch/x86/events/model' ":!$JUMP_LABELS"
}

# Some architecture compiles each changed C file in check_warnings().
check_all_compiled() {
	! changed_c_files AM | grep -vE -f <(column_of architectures files | cut -d' ' -f2) ||
		die "no field 'files' of configs/architectures matches these files"
}

# configure_check ARCH [FOLDER [LINE]]: a config in which the files that the series changes
# compile, with one more line if given. The default folder is ARCH-check.
configure_check() {
	local wanted

	wanted=$(fragments "$(arch_field "$1" check)")
	configure patched "${2:-$1-check}" "$wanted" "${@:3}"
}

# check_warnings ARCH: sparse and W=1 on the changed C files. Only added lines count.
check_warnings() {
	local folder=$1-check objects

	mapfile -t objects < <(added_lines | cut -d: -f1 | uniq | objects_for "$1")
	((${#objects[@]})) || return 0
	configure_check "$1"
	cp "$ROOT/tools/checks/sparse.sh" "$SCRATCH/sparse"
	kbuild patched "$folder" W=1 prepare
	(cd "$CACHE/patched/.build-$folder" && rm -f "${objects[@]}")
	kbuild patched "$folder" W=1 C=1 CHECK="$SCRATCH/sparse" \
		"${objects[@]}" 2>&1 | tee "$SCRATCH/warnings"

	(($(grep -c '^  CHECK .*\.c$' "$SCRATCH/warnings") >= ${#objects[@]})) || die "sparse did not run"
	! grep -F 'too many' "$SCRATCH/warnings" || die "sparse gave up"
	! grep -E '[Ww]arning|error' "$SCRATCH/warnings" | sed 's/\.c:\([0-9]*\) /.c:\1: /' |
		grep -F -f <(added_lines) || die "new code has warnings"
}

# counted_once INPUT WHERE NAME TITLE COMMAND...: like counted(), but a check that has passed
# is not run again until the rig or the check's INPUT changes. INPUT is "source" for the
# patched source, "project" for all files of the project, or "rig" for nothing more.
counted_once() {
	local input=$1 stamp=$CACHE/checked/$3 paths=(.ci Makefile configs tools) digest
	shift

	[[ $input != project ]] ||
		paths+=(.gitattributes .gitignore Documentation LICENSE README.md patches selftests series)
	digest=$(cd "$ROOT" && {
		[[ $input != source ]] || cat "$CACHE/patched.tree"
		[[ $input != project ]] || ls -A
		find "${paths[@]}" -type f -printf '%m %p\n' -exec sha256sum {} + | sort
	} | sha256sum)
	if [[ $(cat "$stamp" 2>/dev/null) == "$digest" ]]; then
		say "==> $3: passed before, and nothing has changed"
		echo "pass $1 $2" >>"$RESULTS"
	else
		counted "$@"
		mkdir -p "${stamp%/*}"
		((STATUS)) || echo "$digest" >"$stamp"
	fi
}

queue_static_checks() {
	local arch

	for arch in $(rows_with architectures check); do
		queue counted_once source static "warnings-$arch" "sparse and W=1, $arch" check_warnings "$arch"
	done
	queue counted_once project static shellcheck "shellcheck" check_shell
	queue counted_once project static needs "Each topic on just what it needs" check_needs
	queue counted_once project static apply "git am and quilt" check_apply
	queue counted_once project static export "The export and its copies" check_export
	queue counted static checkpatch-rig "checkpatch, on the rig" check_rig_style
	queue counted static layers "The order of the rig's files" check_layers
	queue counted static compiled "Each changed file has an architecture" check_all_compiled
	queue counted static uapi "The copy of the uapi" check_uapi_copy
	queue counted static maintainers "MAINTAINERS" check_maintainers
}
