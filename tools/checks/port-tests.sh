# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2030,SC2031,SC2034,SC2154
# Tests of BASE= and of a port, in the sandbox of rig-tests.sh.

OLD=patches/linux-6.18

# A made-up "Linux 6.18" for the made-up series. It differs in a line that root's first patch
# changes and in the context of apart's patch, and its core.c is longer.
made_up_port() {
	local core=$kernel_repo/kernel/events/core.c version

	version=$(field_of kernels 6.18 version)
	made_up_series
	sed -i -e '100s|$|/* old */|; 498s|$|/* old */|' -e '10a /* old */' "$core"
	tr . '\n' <<<"$version" | paste -d ' ' <(printf '%s =\n' VERSION PATCHLEVEL SUBLEVEL) - >"$kernel_repo/Makefile"
	plain_git -C "$kernel_repo" commit -qam 'An older release'
	plain_git -C "$kernel_repo" tag "v$version"
	sed -i "s/$(field_of kernels 6.18 events)/$(git -C "$kernel_repo" rev-parse HEAD:kernel/events)/" configs/kernels
	mkdir $OLD
	cp series $OLD
	: >$OLD/omitted
}

# The checks of the sandbox's port
port_check() (
	ROOT=$PWD TOP_CACHE=$CACHE SCRATCH=$(mktemp -d -p "$SCRATCH")
	on_port linux-6.18 "${1:-check_port_list}"
)

# reword TREE PATTERN SED-COMMAND: edit the changelog of the commit whose subject matches
reword() {
	GIT_SEQUENCE_EDITOR="sed -i '/$2/s/^pick/reword/'" GIT_EDITOR="sed -i '$3'" \
		plain_git -C "$1" rebase -qi "$BASE_TAG"
}

port_is_made() {
	local main

	main=$(ROOT=$PWD series_digest .)
	fails_with 'make tree BASE=6.18' make tree BASE=6.18
	sed -i '/^<<<<<<<\|^=======\|^>>>>>>>/d; /\/\* old \*\/$/{x;/./{x;b};x}' linux-6.18/kernel/events/core.c
	plain_git -C linux-6.18 commit -qam 'Resolve'
	plain_git -C linux-6.18 reset -q --soft HEAD^
	plain_git -C linux-6.18 am --continue
	make tree BASE=6.18

	fails_with 'says how: [ 6.18: ... ]' make export BASE=6.18
	reword linux-6.18 'line 100 for' '1s/$/\n\n[ 6.18: The line is longer. ]/'
	echo '/* lacking */' >>linux-6.18/kernel/events/internal.h
	plain_git -C linux-6.18 commit -qam 'perf: Add what is lacking'
	fails_with 'unexported work' make status BASE=6.18
	make export BASE=6.18
	make status BASE=6.18

	[[ $(series_digest .) == "$main" ]]
	grep -qxF '[ 6.18: Only the context differs. ]' $OLD/apart/*.patch
	grep -qx 'linux-6.18/top/perf-Add-what-is-lacking.patch' $OLD/series
	grep -q '^right/0002-' $OLD/series
	port_check
	port_check check_apply
	port_check check_port_export
}

# Neither base's export touches the other's files, except to follow a new number.
port_follows_renumbering() {
	make tree
	cp -r $OLD ../before
	make export
	diff -r ../before $OLD
	fails_with 'made for another BASE' make export BASE=6.18 TREE=linux
	fails_with 'made for another BASE' make export TREE=linux-6.18

	echo '/* new */' >>linux/kernel/events/callchain.c
	plain_git -C linux commit -qam 'perf: Come first'
	GIT_SEQUENCE_EDITOR="sed -i -e '/Come first/d' -e '/cover(right)/a pick $(git -C linux rev-parse HEAD)'" \
		plain_git -C linux rebase -qi "$BASE_TAG"
	make export
	grep -q '^right/0003-' $OLD/series
	diff -r -x series ../before $OLD
	fails_with '< right: perf: Come first' port_check

	echo 'perf: Come first' >$OLD/omitted
	fails_with 'no reason for' port_check
	printf '\tThere is no such bug.\n' >>$OLD/omitted
	port_check
	sed -i 's/first/last/' $OLD/omitted
	fails_with 'names no main patch' port_check
	sed -i 's/last/first/' $OLD/omitted

	fails_with 'would undo that' make export BASE=6.18
	make tree BASE=6.18
	make export BASE=6.18
	grep -q 'Come first' $OLD/omitted
	port_check check_port_export
}

port_notices_a_change() {
	local mark

	reword linux 'line 500 for' '1s/$/\n\nA better changelog./'
	make export
	fails_with 'has changed since patches/linux-6.18/apart/' port_check
	mark=$(grep -o '\[ Main patch .*\]' "$SCRATCH/said")
	# An export alone does not count as a look at the copy.
	make tree BASE=6.18
	make export BASE=6.18
	fails_with 'has changed since' port_check
	sed -i "s/^\[ Main patch .*/$mark/" $OLD/apart/*.patch
	port_check

	touch $OLD/top/stray.patch
	fails_with 'does not list' port_check
	rm $OLD/top/stray.patch
}

port_is_released() {
	local version

	version=$(field_of kernels 6.18 version)
	make dist BASE=6.18
	plain_git -C "$kernel_repo" am -q "$PWD/dist/perf_ext-$version.mbox"
	[[ $(git -C "$kernel_repo" rev-parse 'HEAD^{tree}') == "$(git -C linux-6.18 rev-parse 'HEAD^{tree}')" ]]
	tar -tf "dist/perf_ext-$version.tar.gz" "perf_ext-$version/$OLD/series"
}

test_port() {
	sandbox port
	made_up_port
	port_is_made
	port_follows_renumbering
	port_notices_a_change
	port_is_released
}

test_bad_base() {
	local target

	export CACHE=$SCRATCH/cache BASE_URL=file://$SCRATCH/none TREE=$SCRATCH/tree
	for target in demo test shell tree export dist deb; do
		fails_with "there is no BASE '6.1'. There are: 7.3 6.18" make -C "$ROOT" $target BASE=6.1
	done
	for target in test-all bench mail; do
		fails_with 'only for the main series' make -C "$ROOT" $target BASE=6.18
	done
	[[ ! -e $CACHE ]]
}

queue_port_tests() {
	queue_tests rig port bad_base
}
