#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# make dist: the project as a tarball, and the series as one mbox.
#
# Their bytes depend only on the files' contents and execute bits, so the
# unpacked tarball makes the same two files again.

# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"

NAME=perf_ext-$BASE_VERSION
DIST=$ROOT/dist

# A repository of its own, as the project may have none
packing() {
	plain_git -C "$ROOT" --git-dir="$SCRATCH/git" --work-tree=. -c core.excludesFile=/dev/null \
		-c core.attributesFile=/dev/null -c tar.umask=022 "$@"
}

write_mbox() {
	local patch

	for patch in $(series_list); do
		cat "$ROOT/patches/$patch"
		echo
	done
}

# Every file gets the date of the newest patch.
write_tarball() {
	local date tree commit

	date=$(series_list | while read -r patch; do
		sed -n '/^Date: /{s///p;q}' "$ROOT/patches/$patch"
	done | date -f - '+@%s +0000' | sort | tail -n 1)

	plain_git init -q --bare --template= "$SCRATCH/git"
	packing add -- .ci .gitattributes .gitignore Documentation LICENSE Makefile README.md \
		configs patches selftests series tools
	tree=$(packing write-tree)
	commit=$(GIT_AUTHOR_DATE=$date GIT_COMMITTER_DATE=$date packing commit-tree -m "$NAME" "$tree")
	packing archive --prefix="$NAME/" "$commit" | gzip -9 --no-name
}

need source
unset "${!GIT_@}"
write_mbox >"$SCRATCH/$NAME.mbox"
write_tarball >"$SCRATCH/$NAME.tar.gz"
mkdir -p "$DIST"
mv "$SCRATCH/$NAME".{tar.gz,mbox} "$DIST"
cd "$ROOT"
sha256sum "dist/$NAME".{tar.gz,mbox}
