# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The source trees that kernels are built from.
#
# A source is a folder $CACHE/SOURCE, such as "patched" or "unpatched". It is a
# checkout of one git tree of the store, whose ID is in $CACHE/SOURCE.tree. A change
# to the series touches only the files that differ, so builds stay incremental.

JUMP_LABELS=arch/arm64/kernel/jump_label.c

# tree_with PATCH...: the git tree of the base with those files of patches/ applied
tree_with() {
	local index=$SCRATCH/series.index patch

	indexed "$index" read-tree base
	# One call writes the large index only once, but does not say which patch failed.
	if ! indexed "$index" apply --cached --whitespace=nowarn "${@/#/"$ROOT/patches/"}" 2>/dev/null; then
		indexed "$index" read-tree base
		for patch; do
			indexed "$index" apply --cached --whitespace=nowarn "$ROOT/patches/$patch" ||
				die "patches/$patch does not apply to Linux $BASE_VERSION"
		done
	fi
	indexed "$index" write-tree
}

# The git tree of the work tree's files, committed or not
worktree_tree() {
	local index=$CACHE/worktree.index

	# shellcheck disable=SC2153
	[[ -e $TREE/.git ]] || die "FROM=tree needs a work tree at $TREE: run 'make tree${PORT:+ BASE=$BASE}'"
	rm -f "$index.lock"
	[[ -f $index ]] || indexed "$index" read-tree base
	indexed "$index" -C "$TREE" --work-tree=. add --all
	indexed "$index" write-tree
}

# The git tree $1 with the x86 register model added
with_model() {
	local index=$SCRATCH/model.index dir=arch/x86/events file

	indexed "$index" read-tree "$1"
	for file in "$ROOT"/tools/x86-model/*; do
		put_file "$index" "$dir/model/${file##*/}" <"$file"
	done
	{ store show "$1:$dir/Makefile"; echo 'obj-y += model/'; } | put_file "$index" $dir/Makefile
	{ store show "$1:$dir/Kconfig"; echo "source \"$dir/model/Kconfig\""; } | put_file "$index" $dir/Kconfig
	# The BRS driver goes around the paravirt hooks.
	store show "$1:$dir/amd/brs.c" |
		sed 's/native_rdmsrq/paravirt_read_msr/; s/native_wrmsrq/paravirt_write_msr/' |
		put_file "$index" $dir/amd/brs.c
	indexed "$index" write-tree
}

# The git tree $1, changed to write each arm64 jump label twice. QEMU drops its translation
# of an instruction before it stores the new instruction, and another CPU can translate
# the old one again in between. The second write drops that stale translation.
with_steady_labels() {
	local index=$SCRATCH/labels.index

	indexed "$index" read-tree "$1"
	store show "$1:$JUMP_LABELS" |
		sed 's/^\taarch64_insn_patch_text_nosync(.*/&\n\tkick_all_cpus_sync();\n&/' |
		put_file "$index" $JUMP_LABELS
	indexed "$index" write-tree
}

# The git tree $1, with what each test kernel needs in QEMU
with_rig_changes() {
	local tree

	tree=$(with_model "$1")
	with_steady_labels "$tree"
}

# put_source SOURCE TREE: make $CACHE/SOURCE a checkout of that git tree
put_source() {
	mkdir -p "$CACHE/$1"
	rm -f "$CACHE/$1.index.lock"
	indexed "$CACHE/$1.index" --work-tree="$CACHE/$1" read-tree --reset -u "$2"
	echo "$2" >"$CACHE/$1.tree"
}

# The base, with a dummy for each Kconfig option that the series adds. Both kernels then
# have the same autoconf.h, and ccache can build much of one from the other.
unpatched_tree() {
	local index=$SCRATCH/unpatched.index

	indexed "$index" read-tree base
	{
		store show base:lib/Kconfig.debug
		store diff base "$(<"$CACHE/patched.tree")" -- '*Kconfig*' ':!arch' |
			sed -n 's/^+\(config PERF_.*\)/\1\n\tbool "Nothing"/p'
	} | put_file "$index" lib/Kconfig.debug
	indexed "$index" write-tree
}

# The git tree of the base with the whole series, from where FROM says
series_tree() {
	local patches

	case ${FROM:-patches} in
	patches)
		mapfile -t patches < <(series_list)
		tree_with "${patches[@]}" ;;
	tree) worktree_tree ;;
	*) die "FROM is 'patches' or 'tree'" ;;
	esac
}

check_out() {
	local tree

	if [[ $1 == patched ]]; then
		tree=$(series_tree)
	else
		tree=$(unpatched_tree)
	fi
	tree=$(with_rig_changes "$tree")
	put_source "$1" "$tree"
}

# need_source patched|unpatched: bring $CACHE/$1 up to date
need_source() {
	[[ " $sources_ready " != *" $1 "* ]] || return 0
	[[ $1 == patched || $1 == unpatched ]] || die "KERNEL is 'patched' or 'unpatched'"
	need_base
	[[ $1 == patched ]] || need_source patched
	step "source-$1" "Checking out the $1 source" check_out "$1"
	sources_ready+=" $1"
}

# defines_option SOURCE NAME: whether a Kconfig file of the source has that option
defines_option() {
	store grep -qE "^[[:space:]]*(menu)?config[[:space:]]+$2\$" "$(<"$CACHE/$1.tree")" -- '*Kconfig*'
}
