# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153
# A port: the series on another release of Linux, in patches/linux-NAME/.
#
#   series         its patches, as paths below patches/. Most are the main series' own files.
#   TOPIC/*.patch  a copy of each main patch that has to differ, and the port's own patches
#   omitted        the subjects of the main patches that it goes without, each with a reason
#
# The subject ties a patch of a port to a main patch. A copy's changelog begins with
# "[ Main patch ID ]", the version that it was made from, and ends with "[ NAME: ... ]",
# which says how it differs.

# The folders of the ports, below patches/
port_names() {
	column_of kernels version | awk 'NR > 1 { print "linux-" $1 }'
}

# subjects DIR SERIES-FILE: "PATH SUBJECT" for each patch that is listed there and exists in DIR/patches
subjects() (
	cd "$1" || exit
	awk 'NF && !/^#/ {
		file = "patches/" $1; subject = ""
		while ((getline line <file) > 0 && line != "")
			if (sub(/^Subject: \[[^]]*\] */, "", line) || (subject != "" && line ~ /^ /))
				subject = subject line
		close(file)
		if (subject != "")
			print $1, subject
	}' "$2"
)

changelog_of() {
	sed -n '1,/^$/d; /^---$/q; p' "$1"
}

# The lines that a patch adds and removes, and the names of their files
changes_of() {
	sed -n '/^diff --git /,$ { /^[-+]/p }' "$1"
}

# An ID for a patch's changelog and changes. Its number, line numbers and context don't count.
patch_version() {
	{ changelog_of "$1"; changes_of "$1"; } | sha256sum | cut -c1-8
}

# The number of hunks that have less context after than before. Without fuzz, patch(1) applies
# those only at the end of a file.
short_hunks() {
	awk '
		function end_hunk() { n += changed && after < before; before = after = changed = 0 }
		/^(@@|diff) / { end_hunk(); inside = /^@/; next }
		inside && /^[-+]/ { changed = 1; after = 0 }
		inside && /^ / { if (changed) after++; else before++ }
		END { end_hunk(); print n }' "$1"
}

# write_copy PATCH MAIN-PATCH: print PATCH as the copy of a main patch
write_copy() {
	local mark note=''

	mark="[ Main patch $(patch_version "$2") ]\\n\\n"
	! changelog_of "$1" | grep '^\[ Main patch ' >/dev/null || mark=''
	if ! changelog_of "$1" | grep -F "[ $BASE: " >/dev/null; then
		[[ $(patch_version "$1") == "$(patch_version "$2")" ]] ||
			die "the commit of ${2#"$ROOT"/} differs from that patch." \
				"End its changelog with a note that says how: [ $BASE: ... ]"
		note="[ $BASE: Only the context differs. ]\\n"
	fi
	awk -v mark="$mark" -v note="$note" '
		body == 1 && $0 == "---" { printf "%s", note; body++ }
		{ print }
		!body && $0 == "" { printf "%s", mark; body++ }' "$1"
}

# render_port REPO BASE RENDERED OUT: turn what render() has made of a port's commits into
# the port's files
render_port() {
	local repo=$1 rendered=$3 out=$4/patches/$PORT index=$SCRATCH/port.index
	local line path subject commit main name paths commits next=0
	local -A main_of subject_of

	port_git() {
		GIT_INDEX_FILE=$index plain_git -C "$repo" "$@"
	}
	# An index with only the files that matter is much faster than one with the whole kernel.
	start_at() {
		rm -f "$index"
		port_git ls-tree -r "$1" -- "${paths[@]}" | port_git update-index --index-info
	}
	# Whether the main patch gives the commit's changelog and files
	main_will_do() {
		[[ $(changelog_of "$main") == "$(changelog_of "$rendered/patches/$line")" ]] &&
			[[ $(short_hunks "$main") == "$(short_hunks "$rendered/patches/$line")" ]] &&
			port_git apply --cached --whitespace=nowarn "$main" 2>/dev/null &&
			port_git diff-index --cached --quiet "$commit" -- "${paths[@]}"
	}

	while read -r path subject; do main_of[$subject]=$path; done < <(subjects "$ROOT" series)
	while read -r path subject; do subject_of[$path]=$subject; done < <(subjects "$rendered" series)
	mapfile -t paths < <(sed -n 's|^diff --git a/\([^ ]*\) .*|\1|p' "$rendered"/patches/*/*.patch | sort -u)
	mapfile -t commits < <(plain_git -C "$repo" log --reverse --format='%H %f' --invert-grep --grep='^cover(' "$2..HEAD")
	for name in $(series_topics "$rendered"); do
		cmp -s {"$rendered","$ROOT"}/patches/"$name"/cover-letter.txt ||
			die "a port has the cover letters of the main series, and that of $name differs"
	done

	mkdir -p "$out"
	start_at "$2"
	while IFS= read -r line; do
		[[ $line == [!#]* ]] || { echo "$line"; continue; }
		read -r commit name <<<"${commits[next++]}"
		path=${main_of[${subject_of[$line]}]:-} main=$ROOT/patches/$path
		if [[ -n $path ]] && main_will_do; then
			echo "$path"
			continue
		fi

		# The name has no number, so that it stays when the main series is renumbered.
		name=${line%%/*}/$name.patch
		mkdir -p "$out/${name%/*}"
		if [[ -n $path ]]; then
			write_copy "$rendered/patches/$line" "$main"
		else
			cat "$rendered/patches/$line"
		fi | sed "1,/^\$/s|^Subject: \[[^]]*\]|Subject: [PATCH $BASE]|" >"$out/$name"
		echo "$PORT/$name"
		start_at "$commit"
	done <"$rendered/series" >"$out/series"
}

# follow_renames NEW: in each port's list, name the main patches as the export in NEW does
follow_renames() {
	local port list

	for port in $(port_names); do
		list=$ROOT/patches/$port/series
		[[ -e $list ]] || continue
		awk '
			{ subject = substr($0, length($1) + 2) }
			FILENAME == ARGV[1] { old[$1] = subject; next }
			FILENAME == ARGV[2] { new[subject] = $1; next }
			{ print ($1 in old) && (old[$1] in new) ? new[old[$1]] : $0 }' \
			<(subjects "$ROOT" series) <(subjects "$1" series) "$list" >"$SCRATCH/renamed"
		cmp -s "$SCRATCH/renamed" "$list" || { cp "$SCRATCH/renamed" "$list"; say "wrote ${list#"$ROOT"/}"; }
	done
}
