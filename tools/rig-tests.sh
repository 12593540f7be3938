# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Tests of the rig itself. They run a copy of the project on a small kernel,
# which has only the files that the series changes.

# sandbox NAME [KERNEL-FILE]...: make the copy and the kernel, and go there.
sandbox() {
	local dir=$SCRATCH/sandbox-$1

	mkdir -p "$dir/my project"
	small_base "$dir/kernel" Makefile kernel/events arch/x86/events/{Makefile,Kconfig} "${@:2}"
	cp -r "$ROOT"/{Makefile,README.md,LICENSE,.ci,.gitattributes,.gitignore,series} \
		"$ROOT"/{patches,selftests,Documentation,configs,tools} "$dir/my project"
	cd "$dir/my project" || exit
	kernel_repo=$dir/kernel
	unset TREE FROM LINUX REF FORCE TOPIC SIGNOFF OUTBOX
	export CACHE=$dir/cache BASE_URL=file://$kernel_repo GIT_CONFIG_GLOBAL=/dev/null
	plain_git -C "$kernel_repo" tag "v$BASE_VERSION"
}

# Cut the copy's series down to its first topic, $first, and the start of $second.
two_topics() {
	read -r first second _ < <(series_list | cut -d/ -f1 | uniq | xargs)
	series_list | grep -E "^($first/|$second/000[12])" >series
}

# fails_with TEXT COMMAND...
fails_with() {
	! "${@:2}" >"$SCRATCH/said" 2>&1 || die "this should have failed: ${*:2}"
	cat "$SCRATCH/said"
	grep -qF -- "$1" "$SCRATCH/said" || die "'${*:2}' should have said: $1"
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

	echo '/* new */' >>"linux/$SELFTESTS/event.h"
	fails_with 'Not committed' make status
	fails_with 'unexported work' make tree
	plain_git -C linux commit -qam 'selftests: Add a comment'
	fails_with 'changed since the last export' make status
	fails_with 'unexported work' make tree

	make export
	make status
	grep -qF '/* new */' selftests/event.h
	grep -q 'selftests-Add-a-comment.patch$' series

	plain_git -C linux reset -q --hard HEAD^
	make export
	same_as_project
}

test_newer_patches() {
	local cover

	sandbox newer
	make tree
	cover=patches/$(series_steps | sed -n 1p)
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
	plain_git clone -q "$kernel_repo" ../own
	first=$(series_list | sed -n 1p)

	# A change in the patch's context merges. One in its own lines conflicts.
	sed -i 's/Parent events are governed by/Parents are governed by/; s/Kick perf_poll() for/Wake perf_poll() for/
		s/Child events can be freed\./Children can be freed./' ../own/kernel/events/core.c
	plain_git -C ../own commit -qam 'Reword comments'
	before=$(git -C ../own for-each-ref)
	make tree LINUX=../own
	make status
	grep -q 'Children can be freed' linux/kernel/events/core.c
	[[ -f linux/kernel/events/share.c && $(git -C ../own for-each-ref) == "$before" ]]

	sed -i 's/sync_child_event(event, task);/sync_child_event(event, current);/' \
		../own/kernel/events/core.c
	plain_git -C ../own commit -qam 'Change a call'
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
	[[ -f second/kernel/events/share.c ]]
}

test_merged_topic() {
	local first second patch

	sandbox merged
	two_topics
	plain_git clone -q "$kernel_repo" ../own
	for patch in "$PWD/patches/$first"/*.patch; do
		plain_git -C ../own am -q "$patch"
	done

	until make tree LINUX=../own; do
		plain_git -C linux am --skip
	done
	make status
	[[ $(git -C linux log --reverse --format=%s perf_ext-base.. | sed -n 1p) == "cover($second)"* ]]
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
	requirements() { echo some-package:no-such-command; }
	fails_with 'please install: no-such-command' eval '(OS_RELEASE=/dev/null need build)'
}

test_verdicts() {
	local file=$SCRATCH/verdict

	results_of() {
		printf '%s\n' 'program: a_test' 1..2 "$@" |
			awk -v guest=g -f "$ROOT/tools/results.awk" >"$file"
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
	fails_with 'the kernel complained' eval "(judge_console '$file')"
	echo 'program: a_test' >"$file"
	fails_with 'never ended' eval "(judge_console '$file')"
}

test_refused_files() {
	# If a refusal is missing, the run still ends before it installs or builds anything.
	refused() {
		CACHE=$PWD/cache BASE_URL=file://$PWD/none OS_RELEASE=/dev/null \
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

	add_host_files 'plain "in quotes" with\ backslash dir/ link'
	cat >"$SCRATCH/script" <<-'EOF'
		set -e
		cd /host
		for file in plain 'in quotes' 'with backslash' 'dir/sub dir/deep' dir/link link; do
			"./$file"
		done
		[ -d dir/empty ]
	EOF
	run_guest "$1" "$2" "$SCRATCH/script"
	printf 'ran %s\n' plain 'in quotes' 'with backslash' 'dir/sub dir/deep'{,} far/target |
		diff - <(grep -a '^ran ' "$SCRATCH/console")
}

rig_tests() {
	local name

	for name in round_trip newer_patches own_kernel merged_topic wrong_base other_distribution verdicts \
		refused_files; do
		counted rig "rig-$name" "The rig: ${name//_/ }" "test_$name"
	done
}
