# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The two forms of the series: files in this repository, and commits in git.
#
# In git, an empty commit opens each topic. Its subject is "cover(TOPIC): TITLE"
# and its body is the cover letter.

SELFTESTS=tools/testing/selftests/perf_ext
# The tag of the kernel below the series, in a work tree
# shellcheck disable=SC2034
BASE_TAG=perf_ext-base

# The patches in order, as paths below patches/
series_list() {
	awk 'NF && !/^#/ { print $1 }' "$ROOT/$SERIES"
}

# patches_of TOPIC...
patches_of() {
	series_list | grep -E "^($(tr ' ' '|' <<<"$*"))/"
}

# series_topics [DIR]: the topics in order. DIR holds `series` and patches/.
series_topics() {
	awk -F/ 'NF > 1 && !/^#/ && !seen[$1]++ { print $1 }' "${1:-$ROOT}/series" | xargs
}

# direct_needs TOPIC DIR: the topics in the line "Needs: a, b" of the topic's cover letter
direct_needs() {
	local cover=patches/$1/cover-letter.txt line topics name

	line=$(grep '^Needs:' "$2/$cover" || :)
	[[ $line =~ ^Needs:\ [a-z0-9-]+(,\ [a-z0-9-]+)*$ ]] ||
		die "$cover must have one line 'Needs: TOPIC, TOPIC' or 'Needs: nothing'"
	[[ $line != 'Needs: nothing' ]] || return 0

	topics=" $(series_topics "$2") " line=${line#Needs: }
	for name in ${line//,/}; do
		if [[ $topics != *" $name "* ]]; then
			# A work tree lacks the topics that its kernel has merged.
			[[ " $(series_topics) " != *" $name "* ]] || continue
			die "$cover needs '$name', which is no topic of the series"
		fi
		[[ "${topics%% "$1" *} " == *" $name "* ]] ||
			die "$cover needs '$name', which does not come before $1 in the series"
		echo "$name"
	done
}

# prerequisites TOPIC [DIR]: the topics that TOPIC needs, directly or not, in series order
prerequisites() {
	local dir=${2:-$ROOT} wanted topic found=''

	wanted=$(direct_needs "$1" "$dir")
	for topic in $(series_topics "$dir" | tr ' ' '\n' | tac); do
		grep -qxF "$topic" <<<"$wanted" || continue
		wanted+=$'\n'$(direct_needs "$topic" "$dir")
		found="$topic${found:+ $found}"
	done
	echo "$found"
}

# Every file that the series changes or adds
series_paths() {
	series_list | while read -r patch; do
		sed -n 's|^diff --git a/\([^ ]*\) .*|\1|p' "$ROOT/patches/$patch"
	done | sort -u
}

# Cover letters and patches, in the order of their commits
series_steps() {
	series_list | awk -F/ '$(NF - 1) != topic { topic = $(NF - 1); print topic "/cover-letter.txt" } 1'
}

# apply_step STEP GIT...: make one commit with the given git command
apply_step() {
	local file=$ROOT/patches/$1 topic=${1%%/*}
	shift

	if [[ $file == *.patch ]]; then
		"$@" am --quiet --3way --whitespace=nowarn "$file"
	else
		sed "1s/^Subject: /cover($topic): /" "$file" |
			"$@" commit --quiet --allow-empty --no-verify --cleanup=whitespace --file=-
	fi
}

# small_base DIR [PATH]...: a repository with only those paths of the base, and the
# files that the series changes.
# .gitattributes decides the function names in a patch's hunk headers.
small_base() {
	local dir=$1 paths
	shift

	mapfile -t paths < <(series_paths)
	mapfile -t paths < <(store ls-tree -r --name-only base -- .gitattributes "${paths[@]}" "$@")
	plain_git init -q -b base "$dir"
	store archive base -- "${paths[@]}" | tar -x -C "$dir"
	plain_git -C "$dir" add --all --force
	plain_git -C "$dir" commit -q -m "Linux $BASE_VERSION, in part"
}

render_topic() {
	local repo=$1 out=$2 cover=$3 last=$4 subject topic

	subject=$(plain_git -C "$repo" log -1 --format=%s "$cover")
	[[ $subject =~ ^cover\(([a-z0-9-]+)\):\ (.+) ]] || die "bad cover letter subject: $subject"
	topic=${BASH_REMATCH[1]}
	[[ ! -e $out/patches/$topic ]] || die "two cover letters name the topic $topic"
	[[ $cover != "$last" ]] || die "the topic $topic has no patch"
	plain_git -C "$repo" diff --quiet "$cover^" "$cover" ||
		die "the cover letter of $topic changes files"

	mkdir -p "$out/patches/$topic"
	printf '\n# %s\n' "${BASH_REMATCH[2]}" >>"$out/series"
	printf 'Subject: %s\n\n%s\n' "${BASH_REMATCH[2]}" \
		"$(plain_git -C "$repo" log -1 --format=%b "$cover")" \
		>"$out/patches/$topic/cover-letter.txt"
	plain_git -C "$repo" format-patch --zero-commit --no-signature --numbered --no-renames \
		--abbrev=12 --diff-algorithm=histogram --subject-prefix=PATCH --no-signoff \
		--no-cover-letter --no-thread --no-to --no-cc --no-base --no-notes \
		-o "$out/patches/$topic" "$cover..$last" | sed "s|.*/|$topic/|" >>"$out/series"
}

# render REPO BASE OUT: write the commits after BASE to OUT, as `series` and patches/, and
# copy the selftests and the new manual pages there
render() {
	local repo=$1 base=$2 out=$3 commit subject cover='' last='' copies

	mkdir -p "$out"/{patches,selftests,Documentation}
	echo "# perf_ext, for Linux $BASE_VERSION. Paths are relative to patches/." >"$out/series"
	[[ -z $(plain_git -C "$repo" rev-list --merges "$base..HEAD") ]] ||
		die "the series holds a merge"

	while read -r commit subject; do
		case $subject in
		'fixup! '* | 'squash! '* | 'amend! '*)
			die "fold '$subject' first: git rebase -i --autosquash $base" ;;
		'cover('*)
			[[ -z $cover ]] || render_topic "$repo" "$out" "$cover" "$last"
			cover=$commit ;;
		*)
			[[ -n $cover ]] || die "no cover letter comes before '$subject'" ;;
		esac
		last=$commit
	done < <(plain_git -C "$repo" log --reverse --format='%H %s' "$base..HEAD")
	[[ -n $cover ]] || die "no commit follows $base"
	render_topic "$repo" "$out" "$cover" "$last"

	if plain_git -C "$repo" cat-file -e "HEAD:$SELFTESTS" 2>/dev/null; then
		plain_git -C "$repo" -c tar.umask=022 archive "HEAD:$SELFTESTS" | tar -x -C "$out/selftests"
	fi
	mapfile -t copies < <(plain_git -C "$repo" diff --name-only --no-renames --diff-filter=A \
		"$base" HEAD -- 'Documentation/*.rst')
	((${#copies[@]} == 0)) ||
		plain_git -C "$repo" -c tar.umask=022 archive HEAD -- "${copies[@]}" | tar -x -C "$out"
}

# The files under $1 that `make export` writes. The project's own pages are Markdown.
exported_files() (
	cd "$1" || exit
	if [[ -n $PORT ]]; then
		find "patches/$PORT" -type f ! -name omitted
	else
		find series patches selftests Documentation -type f ! -path 'patches/linux-*' \
			\( ! -path 'Documentation/*' -o -name '*.rst' \)
	fi 2>/dev/null | sort || :
)

# A checksum of the series under $1. That of a port covers the main series too.
series_digest() (
	cd "$1" || exit
	find series patches -type f \( ! -path 'patches/linux-*' -o -path "patches/$PORT/*" \) ! -name omitted \
		-exec sha256sum {} + | sort | sha256sum | cut -d' ' -f1
)
