# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The work tree: a kernel git tree with the series as commits.
#
# The tree's git config remembers, under "perf-ext":
#   port     the port that it is for, if any
#   next     how many steps of the series are applied, until all are
#   conflict the step that stopped with a conflict
#   commits  the digest of its commits at the last `make tree` or `make export`
#   patches  the digest of patches/ at that time

BRANCH=perf_ext

# git can leave a repack running, which must not keep the cache's lock.
in_tree() {
	git -C "$TREE" "$@" 9>&-
}

# git in the work tree, with the user as committer if git knows the user's name
committing() {
	if in_tree var GIT_COMMITTER_IDENT >/dev/null 2>&1; then
		in_tree "$@"
	else
		plain_git -C "$TREE" "$@"
	fi
}

recall() {
	in_tree config --local "perf-ext.$1" || :
}

record_sync() {
	in_tree config perf-ext.commits "$(series_digest "$1")"
	in_tree config perf-ext.patches "$(series_digest "$ROOT")"
}

require_our_tree() {
	if [[ ! -d $TREE/.git ]] || ! in_tree rev-parse -q --verify "refs/tags/$BASE_TAG" >/dev/null; then
		die "$TREE is not a tree that 'make tree' made"
	fi
	[[ $(recall port) == "$PORT" ]] || die "$TREE was made for another BASE than $BASE"
}

midway() {
	[[ -d $TREE/.git/rebase-apply || -d $TREE/.git/rebase-merge ]]
}

require_whole_series() {
	require_our_tree
	if midway || [[ -n $(recall next) ]]; then
		die "the series is only partly applied in $TREE"
	fi
}

patches_changed() {
	[[ $(series_digest "$ROOT") != "$(recall patches)" ]]
}

# Print what the tree holds that patches/ doesn't.
unexported() {
	local digest

	! midway || echo "A git am or rebase is under way."
	in_tree status --short | sed 's/^/Not committed: /'
	in_tree stash list | sed 's/^/Stashed: /'
	in_tree log --format='On another branch: %h %s' --exclude="$BRANCH-before-*" --branches \
		--not HEAD "$BASE_TAG" --remotes
	if [[ -n $(recall next) ]]; then
		echo "The series is only partly applied: '$(make_command tree)' goes on with it."
	elif (render "$TREE" "$BASE_TAG" "$SCRATCH/now") 2>&1; then
		digest=$(series_digest "$SCRATCH/now")
		[[ $digest == "$(recall commits)" || $digest == "$(series_digest "$ROOT")" ]] ||
			echo "The commits changed since the last export."
	fi
}

clone_kernel() {
	local new=$TREE.partial options=(--no-checkout) start=HEAD

	rm -rf "$new"
	if [[ -z ${LINUX:-} ]]; then
		plain_git clone -q "${options[@]}" "$STORE" "$new"
		start=refs/tags/base
	elif [[ -d $LINUX ]]; then
		start=$(git -C "$LINUX" rev-parse --verify "${REF:-HEAD}^{commit}") ||
			die "$LINUX is no git repository, or has no ${REF:-HEAD}"
		git clone -q "${options[@]}" "$LINUX" "$new"
		git -C "$new" cat-file -e "$start" || git -C "$new" fetch origin "$start"
	else
		git clone --progress --depth=1 "${options[@]}" ${REF:+--branch "$REF"} "$LINUX" "$new"
	fi
	git -C "$new" update-ref "refs/tags/$BASE_TAG" "$start^{commit}"
	git -C "$new" checkout -q -B $BRANCH "$BASE_TAG"
	git -C "$new" config perf-ext.next 0
	[[ -z $PORT ]] || git -C "$new" config perf-ext.port "$PORT"
	mv -T "$new" "$TREE"
}

# A 3-way merge needs the files that the patches were made against.
add_preimages() {
	local small=$SCRATCH/small$PORT step

	[[ -z $PORT ]] || (select_base ''; add_preimages)
	need_base
	small_base "$small"
	for step in $(series_steps); do
		# A port can list a main patch that has changed, and does not apply any more.
		apply_step "$step" plain_git -C "$small" || { [[ -n $PORT ]] && break; } || return
	done
	plain_git -C "$TREE" fetch -q --no-tags "$small" HEAD
}

# The make command for the target $1 on this tree
make_command() {
	printf 'make %s' "$1"
	[[ -z $PORT ]] || printf ' BASE=%s' "$BASE"
	[[ $TREE == "$(realpath -m "$ROOT/${PORT:-linux}")" ]] || printf ' TREE=%q' "$TREE"
}

how_to_resolve() {
	local git

	git=$(printf 'git -C %q' "$TREE")
	cat <<-EOF
		Resolve the conflict markers in:
		$(in_tree diff --name-only --diff-filter=U | sed 's/^/    /')
		Then go on with:
		    $git add -u
		    $git am --continue
		    $(make_command tree)
		If this kernel has the change already, 'am --skip' in place of the first two leaves it out.
		Documentation/installing.md has more, under "Rebasing".
	EOF
}

# A topic whose patches were all left out needs no cover letter.
drop_empty_topic() {
	[[ $(plain_git -C "$TREE" log -1 --format=%s "$BASE_TAG..HEAD") =~ ^cover\(([a-z0-9-]+) ]] || return 0
	say "Nothing is left of the topic ${BASH_REMATCH[1]}."
	in_tree reset -q --soft HEAD^
}

apply_remaining() {
	local steps next preimages=''

	! midway || die "a git am is under way in $TREE."$'\n'"$(how_to_resolve)"
	mapfile -t steps < <(series_steps)
	next=$(recall next)
	# The patch that conflicted is tried again if the user backed out of it.
	if [[ -n $(recall conflict) ]]; then
		[[ $(in_tree reflog -1 --format=%gs) != 'am --abort' ]] || next=$(recall conflict)
		in_tree config perf-ext.next "$next"
		in_tree config --unset perf-ext.conflict
	fi

	say "==> Applying the series"
	for (( ; next < ${#steps[@]}; next++)); do
		[[ ${steps[next]} == *.patch ]] || drop_empty_topic
		if ! apply_step "${steps[next]}" committing >"$SCRATCH/am" 2>&1; then
			midway || die "patches/${steps[next]}: $(<"$SCRATCH/am")"
			if [[ -z $preimages ]]; then
				committing am --abort
				add_preimages
				preimages=1 next=$((next - 1))
				continue
			fi
			in_tree config perf-ext.next $((next + 1))
			in_tree config perf-ext.conflict "$next"
			committing update-ref -m "conflict: ${steps[next]}" HEAD HEAD
			grep -E '^(CONFLICT|error)' "$SCRATCH/am" >&2 || :
			die "patches/${steps[next]} conflicts with this kernel."$'\n'"$(how_to_resolve)"
		fi
		in_tree config perf-ext.next $((next + 1))
	done
	drop_empty_topic

	rm -rf "$SCRATCH/now"
	render "$TREE" "$BASE_TAG" "$SCRATCH/now"
	record_sync "$SCRATCH/now"
	in_tree config --unset perf-ext.next
	say "The series is on the branch $BRANCH of $TREE"
}

make_tree() {
	local work backup

	need source
	if [[ ! -e $TREE || -z $(ls -A "$TREE") ]]; then
		[[ -n ${LINUX:-} ]] || need_base
		step clone "Making the tree at $TREE" clone_kernel
	else
		require_our_tree
		if [[ -z $(recall next) ]]; then
			[[ -z ${LINUX:-} ]] || die "$TREE exists. Name a new place with TREE=DIR."
			work=$(unexported)
			[[ -z $work ]] || die "$TREE holds unexported work, and stays as it is:"$'\n'"$work"
			patches_changed || { say "$TREE is up to date"; return; }

			backup=$BRANCH-before-$(in_tree rev-parse --short HEAD)
			in_tree branch --force "$backup"
			say "patches/ changed. The old commits stay on the branch $backup."
			in_tree checkout -q -B $BRANCH "$BASE_TAG"
			in_tree config perf-ext.next 0
		fi
	fi
	apply_remaining
}

make_export() {
	local new=$SCRATCH/export files=$SCRATCH/export file

	require_whole_series
	render "$TREE" "$BASE_TAG" "$new"
	if patches_changed && [[ $(series_digest "$new") != "$(series_digest "$ROOT")" && -z ${FORCE:-} ]]; then
		die "patches/ changed since this tree was made, and an export would undo that." \
			$'\n'"'$(make_command tree)' brings a clean tree up to date; FORCE=1 overwrites."
	fi
	if [[ -n $PORT ]]; then
		files=$SCRATCH/port
		render_port "$TREE" "$BASE_TAG" "$new" "$files"
	else
		follow_renames "$new"
	fi

	comm -23 <(exported_files "$ROOT") <(exported_files "$files") | while read -r file; do
		rm "$ROOT/$file"
		(cd "$ROOT" && rmdir -p --ignore-fail-on-non-empty "${file%/*}")
	done
	exported_files "$files" | while read -r file; do
		mkdir -p "$(dirname "$ROOT/$file")"
		cmp -s "$files/$file" "$ROOT/$file" || say "wrote $file"
		cp --preserve=mode "$files/$file" "$ROOT/$file"
	done
	record_sync "$new"
	[[ -z $(in_tree status --short) ]] || say "Changes that are not committed in $TREE were left out."
}

make_status() {
	local work

	if [[ ! -e $TREE ]]; then
		say "No work tree at $TREE"
		return
	fi
	require_our_tree
	work=$(unexported)
	[[ -z $work ]] || die "$TREE holds unexported work:"$'\n'"$work"
	say "$TREE holds nothing unexported"
	! patches_changed || say "patches/ is newer: '$(make_command tree)' brings the tree up to date"
}

# Make a work tree if there is none, and fail unless it has all of the present series.
need_current_tree() {
	[[ -e $TREE/.git ]] || make_tree
	require_whole_series
	! patches_changed || die "patches/ is newer than $TREE: run '$(make_command tree)' first"
	[[ -z $(in_tree status --short) ]] || say "Changes that are not committed in $TREE are left out."
}
