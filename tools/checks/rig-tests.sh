# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Tests of the rig itself. Most run a copy of the project on a small kernel, which has
# little more than the files that the series changes.

# sandbox NAME [KERNEL-FILE]...: make the copy and the kernel, $kernel_repo, and go to the copy.
sandbox() {
	local dir=$SCRATCH/sandbox-$1

	mkdir -p "$dir/my project"
	small_base "$dir/kernel" Makefile kernel/events arch/x86/events/{Makefile,Kconfig} "${@:2}"
	cp -r "$ROOT"/{Makefile,README.md,LICENSE,.ci,.gitattributes,.gitignore,series} \
		"$ROOT"/{patches,selftests,Documentation,configs,tools} "$dir/my project"
	cd "$dir/my project" || exit
	kernel_repo=$dir/kernel
	export CACHE=$dir/cache BASE_URL=file://$kernel_repo GIT_CONFIG_GLOBAL=/dev/null
	plain_git -C "$kernel_repo" tag "v$BASE_VERSION"
}

# add_topic NAME NEEDS LINE...: commit a topic in ../made-up, with a patch for each LINE. The
# patch appends a mark to that line of kernel/events/core.c.
add_topic() {
	local line

	plain_git -C ../made-up commit -q --allow-empty -m "cover($1): perf: The topic $1" \
		-m "The letter of $1." -m "Needs: $2"
	for line in "${@:3}"; do
		sed -i "${line}s|\$|/* $1 */|" ../made-up/kernel/events/core.c
		plain_git -C ../made-up commit -qam "perf/core: Mark line $line for $1, under a subject so long that a mail folds it"
	done
}

# Replace the sandbox's series with this one. A topic's context lines hold marks of the
# topics that it needs.
#
#   root --+-- left ---+-- top        apart
#          `-- right --'
made_up_series() {
	plain_git clone -q "$kernel_repo" ../made-up
	add_topic root nothing 100 200
	add_topic apart nothing 500
	add_topic left root 101 300
	add_topic right root 201 400
	add_topic top 'right, left' 301 401
	exported_files . | xargs rm
	rm -r patches
	render ../made-up "v$BASE_VERSION" "$PWD"
}

# fails_with TEXT COMMAND...
fails_with() {
	local result

	set +e
	(set -e; "${@:2}") >"$SCRATCH/said" 2>&1
	result=$?
	set -e
	cat "$SCRATCH/said"
	((result)) || die "this should have failed: ${*:2}"
	grep -qF -- "$1" "$SCRATCH/said" || die "'${*:2}' should have said: $1"
}

# The variables of `make help`
make_variables() {
	make -s -C "$ROOT" help | grep -oP '\b[A-Z_]+(?==)'
}

same_as_project() {
	local part

	for part in series patches selftests Documentation; do
		diff -r "$ROOT/$part" $part
	done
}

test_round_trip() {
	sandbox round-trip
	make status
	make tree
	make status
	make export
	same_as_project

	echo '# new' >>"linux/$SELFTESTS/Makefile"
	fails_with 'Not committed' make status
	fails_with 'unexported work' make tree
	plain_git -C linux commit -qam 'selftests: Add a comment'
	fails_with 'changed since the last export' make status
	fails_with 'unexported work' make tree

	make export
	make status
	grep -qx '# new' selftests/Makefile
	grep -q 'selftests-Add-a-comment.patch$' series

	plain_git -C linux reset -q --hard HEAD^
	make export
	same_as_project
}

test_newer_patches() {
	local cover=patches/root/cover-letter.txt

	sandbox newer
	made_up_series
	make tree
	echo 'A line from somebody else.' >>"$cover"

	fails_with 'would undo that' make export
	make tree
	make export
	grep -q 'somebody else' "$cover"
	git -C linux branch | grep -q perf_ext-before-
}

test_own_kernel() {
	local first before

	sandbox own
	made_up_series
	plain_git clone -q "$kernel_repo" ../own
	first=$(sed -n '/^root/{p;q}' series)

	# A change in a patch's context merges. A change in the patch's own lines conflicts.
	sed -i '98s|$|/* own */|' ../own/kernel/events/core.c
	plain_git -C ../own commit -qam 'Change the context'
	before=$(git -C ../own for-each-ref)
	make tree LINUX=../own
	make status
	grep -qF '/* own */' linux/kernel/events/core.c
	grep -qF '/* top */' linux/kernel/events/core.c
	[[ $(git -C ../own for-each-ref) == "$before" ]]

	sed -i '100s|$|/* own */|' ../own/kernel/events/core.c
	plain_git -C ../own commit -qam 'Change the line'
	fails_with "patches/$first conflicts" make tree TREE=second LINUX="file://$PWD/../own"
	fails_with 'under way' make status TREE=second
	fails_with "make tree TREE=" make tree TREE=second

	# Backing out of a patch does not lose it.
	plain_git -C second am --abort
	fails_with "patches/$first conflicts" make tree TREE=second

	git -C second checkout --theirs kernel/events/core.c
	git -C second add kernel/events/core.c
	plain_git -C second am --continue
	make tree TREE=second
	make status TREE=second
	grep -qF '/* top */' second/kernel/events/core.c
}

test_merged_topic() {
	sandbox merged
	made_up_series
	plain_git clone -q "$kernel_repo" ../own
	plain_git -C ../own am -q "$PWD"/patches/root/*.patch

	until make tree LINUX=../own; do
		plain_git -C linux am --skip
	done
	make status
	[[ $(git -C linux log --reverse --format=%s perf_ext-base.. | sed -n 1p) == 'cover(apart)'* ]]

	# The merged topic is no longer a prerequisite.
	render linux "$BASE_TAG" "$SCRATCH/merged"
	[[ $(ROOT=$PWD prerequisites top "$SCRATCH/merged") == 'left right' ]]
}

test_needs() {
	# refused TOPIC SED-COMMAND TEXT: check_needs says TEXT after that edit of the Needs: line
	refused() {
		sed -i.good "/^Needs:/$2" "patches/$1/cover-letter.txt"
		fails_with "$3" check_needs
		mv "patches/$1"/cover-letter.txt{.good,}
	}

	sandbox needs
	made_up_series
	local ROOT=$PWD

	check_needs
	[[ $(prerequisites top) == 'root left right' && $(prerequisites right) == root ]]
	[[ -z $(prerequisites apart) ]]

	refused top 's/right, //' 'top does not apply on just what it needs (root left)'
	refused left 's/root/apart/' 'left does not apply on just what it needs (apart)'
	refused left d 'patches/left/cover-letter.txt must have one line'
	refused left p 'must have one line'
	refused top 's/,//' 'must have one line'
	refused left 's/root/rot/' "needs 'rot', which is no topic"
	refused left 's/root/root, right/' "needs 'right', which does not come before left"
	refused left 's/root/left/' "needs 'left', which does not come before left"
}

test_wrong_base() {
	sandbox wrong
	echo '/* not pristine */' >>"$kernel_repo/kernel/events/core.c"
	plain_git -C "$kernel_repo" commit -qam 'Change perf'
	plain_git -C "$kernel_repo" tag -f "v$BASE_VERSION"
	fails_with 'is not pristine' make tree
	[[ ! -e linux ]]
}

test_other_distribution() {
	# shellcheck disable=SC2317
	on_debian() { false; }
	# shellcheck disable=SC2317
	requirements() { echo some-package:no-such-command; }
	fails_with 'please install: no-such-command' need build
}

test_verdicts() {
	local file=$SCRATCH/verdict

	results_of() {
		printf '%s\n' 'program: a_test' 1..2 "$@" |
			awk -v guest=g -f "$ROOT/tools/lib/results.awk" >"$file"
	}

	results_of 'ok 1 x' 'ok 2 y' 'program: exit 0'
	summarise "$file" 1 | grep -qx '2 passed, 0 failed, 0 skipped'
	results_of 'ok 1 x' 'not ok 2 y' 'program: exit 1'
	fails_with '1 passed, 1 failed' summarise "$file" 1
	results_of 'ok 1 x' 'program: exit 139'
	fails_with did-not-finish summarise "$file" 1
	results_of 'ok 1 x' 'ok 2 y # SKIP why' 'program: exit 0'
	fails_with 'skipped in every guest: a_test:y' summarise "$file" 1
	echo 'pass h a_test:y' >>"$file"
	summarise "$file" 1

	printf '%s\n' 'WARNING: CPU: 0 PID: 1' 'guest: exit 0' >"$file"
	fails_with 'the kernel complained' judge_console "$file"
	echo 'program: a_test' >"$file"
	fails_with 'never ended' judge_console "$file"
}

test_queue() {
	local RESULTS=$SCRATCH/queue-results

	# shellcheck disable=SC2317
	killed() { kill -KILL "$BASHPID"; }
	queue true
	queue false
	queue killed
	finish_queue
	printf 'fail rig did-not-finish:%s\n' false killed | diff - <(sort "$RESULTS")
}

test_checkpatch_cache() {
	local CACHE=$SCRATCH/cache patch=$SCRATCH/a.patch

	# Counts its calls, and refuses the word "bad"
	# shellcheck disable=SC2317
	checkpatch() {
		echo >>"$SCRATCH/calls"
		! grep bad
	}
	# calls_after SED-COMMAND: check the patch after that edit, and print the calls so far
	calls_after() {
		sed -i "$1" "$patch"
		checkpatch_once "$patch"
		wc -l <"$SCRATCH/calls"
	}

	printf '%s\n' 'Subject: [PATCH 1/2] a' 'index 12..34 100644' '@@ -1,1 +1,2 @@ f()' +good >"$patch"
	[[ $(calls_after '') == 1 && $(calls_after 's|1/2|2/3|; s/34/56/; s/+1,/+9,/') == 1 ]]
	[[ $(calls_after s/good/better/) == 2 ]]
	fails_with a.patch calls_after s/better/bad/
	fails_with a.patch calls_after ''
}

# A row and a fragment are all that a guest takes, and a job of `make test-all`.
test_new_guest() {
	local qemu cmdline

	cp -r "$ROOT"/{Makefile,series,configs,tools} "$SCRATCH"
	local ROOT=$SCRATCH

	printf '%s\n' 'new arm64-extra max 3 - test' '	boot quiet=very' 'long arm64 max 1 0 new_job' >>"$ROOT/configs/guests"
	fails_with 'needs configs/extra.config' fragments "$(guest_build new)"
	echo CONFIG_EXTRA=y >"$ROOT/configs/extra.config"
	[[ $(fragments "$(guest_build new)") == *CONFIG_EXTRA=y && $(rows_with guests job test) == *' new' ]]
	guest_machine new
	[[ ${qemu[*]} == 'qemu-system-aarch64 '*' -cpu max -smp 3 '* && $cmdline == *' quiet=very'* ]]
	fails_with 'mutants new_job' make -C "$ROOT" test-all JOB=nothing

	echo 'short arm64 max' >>"$ROOT/configs/guests"
	fails_with 'not 6 columns' guest_build new
}

test_tables() {
	local table field guest build qemu cmdline file dir=$SCRATCH/programs

	# A misspelt field would be ignored, so each must be one that the table's comment describes.
	for table in "$ROOT"/configs/{guests,architectures}; do
		grep -oP '^\s+\K\w+' "$table" | while read -r field; do
			grep -qE "^#   ([a-z]+, )?${field}[ ,]" "$table" || die "$table does not describe the field '$field'"
		done
	done

	mkdir -p "$SCRATCH/real/bin"
	for file in "$ROOT"/selftests/*_test.c; do
		touch "$SCRATCH/real/bin/$(basename "$file" .c)"
	done
	for guest in $(rows_with guests name); do
		build=$(guest_build "$guest")
		fragments "$build" >/dev/null
		find_programs "$SCRATCH/real" "$(guest_field "$guest" programs)" >/dev/null
		guest_machine "$guest"
		[[ ${qemu[0]} == qemu-system-* && $cmdline == *' console=tty'* ]]
	done
	fails_with "There are: $(rows_with guests name)" guest_build nothing

	mkdir -p "$dir/bin"
	touch "$dir"/bin/{a_test,a_race_test,settings}
	[[ $(find_programs "$dir" 'a!(_race)_test t*') == ' a_test tools_test' ]]
	fails_with "no selftest program is called 'b*_test'" find_programs "$dir" 'a*_test b*_test'
}

# Only the variables of `make help` come from the environment.
test_environment() {
	local known others

	# Print what a run of the selftests would hand to QEMU.
	describe_run() {
		rm -rf "$SCRATCH/cache"
		# shellcheck disable=SC2016
		env CACHE="$SCRATCH/cache" "$@" bash -c '
			. tools/lib/load.sh
			need_base() { lock_cache; }
			check_out() { :; }
			pack_root() { echo "$@"; cat "$3"; }
			timeout() { echo "$@"; cat "$SCRATCH/initramfs"; echo "guest: exit 0"; }
			need_source patched
			run_selftests patched arm64-icount
			ls "$CACHE"
			for_build env | sort
			sed "s|$SCRATCH||g" "$LOGS/arm64-icount.log"' </dev/null
	}

	cd "$ROOT" || exit
	known=$(make_variables; echo XDG_CACHE_HOME)
	# Under `set -u`, a script can read a variable that it has not set only with a default.
	! grep -rhoP '\$\{\K(\w*[a-zA-Z](?=:?[-=])|[A-Z_]+(?=:?\+))' tools/{bin,lib,checks} |
		grep -vxF -e "$known" -e PORT || die "these variables are not in 'make help'"

	# Give a value to every other name in the rig's scripts that bash does not have already.
	mapfile -t others < <({
		grep -rhoP '\$\{?\K[a-zA-Z_]\w*' tools/{bin,lib,checks}
		printf '%s\n' FILTER BOOT BEFORE AFTER PROGRAMS SELFTEST_BUILD CFLAGS DEBUG KBUILD_OUTPUT GIT_DIR
	} | grep -vxF "$known"$'\n'"$(bash -c 'compgen -v')" | sort -u | sed 's/$/=patched/')
	describe_run >"$SCRATCH/plain"
	grep -q 'qemu-system-aarch64' "$SCRATCH/plain"
	describe_run "${others[@]}" sources_ready=' patched' | diff "$SCRATCH/plain" -
}

test_layers() {
	cp -r "$ROOT/tools" "$SCRATCH"
	local ROOT=$SCRATCH

	printf '%s\n' 'new() {' '	true && kbuild patched x86' '}' >>"$ROOT/tools/lib/base.sh"
	fails_with 'calls kbuild() of tools/lib/build.sh' check_layers
}

test_refused_files() {
	# If a refusal is missing, the run still ends before it builds anything.
	refused() {
		CACHE=$PWD/cache BASE_URL=file://$PWD/none \
			fails_with "$1" make -C "$ROOT" shell RUN=true FILES="$2"
		[[ ! -e cache ]] || die "FILES=$2 was refused too late"
	}

	mkdir -p "$SCRATCH"/refused/{one,two}
	cd "$SCRATCH/refused" || exit
	touch one/same two/same 'a b'
	mkfifo pipe

	refused "'$PWD/missing' does not exist" "'$PWD/one' '$PWD/missing'"
	refused 'a name with a space' "$PWD/a b"
	refused 'quote that is not closed' "'$PWD/a b"
	refused 'would both be /host/same' "'$PWD/one/same' '$PWD/two/same'"
	refused 'would both be /host/one' "'$PWD/one/' '$PWD/two/../one/.'"
	refused 'neither a file nor a folder' "'$PWD/pipe'"
}

# test_files_in_guest SOURCE GUEST
test_files_in_guest() {
	local file

	mkdir -p "$SCRATCH"/files/{'dir/sub dir',dir/empty,far}
	cd "$SCRATCH/files" || exit
	for file in plain 'in quotes' 'with backslash' 'dir/sub dir/deep' far/target; do
		printf '#!/bin/sh\necho "ran %s"\n' "$file" >"$file"
		chmod 600 "$file"
	done
	ln -s far/target link
	ln -s 'sub dir/deep' dir/link

	copy_host_files 'plain "in quotes" with\ backslash dir/ link' "$SCRATCH/overlay"
	cat >"$SCRATCH/script" <<-'EOF'
		set -e
		cd /host
		for file in plain 'in quotes' 'with backslash' 'dir/sub dir/deep' dir/link link; do
			"./$file"
		done
		[ -d dir/empty ]
	EOF
	run_guest "$1" "$2" "$SCRATCH/script" --overlay "$SCRATCH/overlay"
	printf 'ran %s\n' plain 'in quotes' 'with backslash' 'dir/sub dir/deep'{,} far/target |
		diff - <(grep -a '^ran ' "$SCRATCH/console")
}

# rig_test NAME: the function test_NAME, without the variables that the user gave to make
rig_test() {
	local name

	for name in $(make_variables); do
		case $name in
		CACHE | JOBS | CLANG) ;;
		*) unset "$name" ;;
		esac
	done
	"test_$1"
}

# queue_tests INPUT NAME...: counted_once() describes INPUT
queue_tests() {
	local name

	for name in "${@:2}"; do
		queue counted_once "$1" rig "rig-$name" "The rig: ${name//_/ }" rig_test "$name"
	done
}

queue_rig_tests() {
	queue_tests project round_trip tables
	queue_tests rig newer_patches own_kernel merged_topic needs wrong_base other_distribution \
		verdicts queue checkpatch_cache new_guest environment layers refused_files
}
