# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The store: a bare git repository in the cache, whose tag "base" is pristine Linux.

BASE_STABLE_URL=https://git.kernel.org/pub/scm/linux/kernel/git/stable/linux.git

# select_base NAME: work on that row of configs/kernels, or on the first if NAME is empty.
# $PORT is empty for the first. Each other has a cache and a lock of its own.
# shellcheck disable=SC2034
select_base() {
	local names

	read -ra names < <(rows_with kernels name)
	BASE=${1:-${names[0]}} PORT='' SERIES=series
	BASE_VERSION=$(field_of kernels "$BASE" version)
	[[ -n $BASE_VERSION ]] || die "there is no BASE '$BASE'. There are: ${names[*]}"
	[[ $BASE == "${names[0]}" ]] || PORT=linux-$BASE SERIES=patches/linux-$BASE/series
	CACHE=$TOP_CACHE${PORT:+/$PORT} cache_locked='' sources_ready=''
	LOGS=$CACHE/logs STORE=$CACHE/linux.git
}

base_field() {
	field_of kernels "$BASE" "$1"
}

# only_main_base TARGET
only_main_base() {
	[[ -z $PORT ]] || die "'make $1' is only for the main series, and takes no BASE=$BASE"
}

store() {
	plain_git --git-dir="$STORE" "$@"
}

# indexed INDEX ARGS...: git in the store, with that index file
indexed() {
	GIT_INDEX_FILE=$1 store "${@:2}"
}

# put_file INDEX PATH: store standard input, and add it to the index as PATH
put_file() {
	indexed "$1" update-index --add --cacheinfo "100644,$(store hash-object -w --stdin),$2"
}

# Download Debian's source package of the base, and go to its folder.
download_package() {
	local tarball=$CACHE/download/linux_$BASE_VERSION.orig.tar.xz archive

	mkdir -p "$CACHE/download"
	cd "$CACHE/download" || exit
	if ! sha256sum --status -c <<<"$(base_field sha256)  $tarball" ||
		[[ ! -e linux_$(base_field package).debian.tar.xz ]]; then
		# An older host lacks the suite's key. The checksum vouches for the file.
		archive=$(debian_archive)
		private_apt "deb-src [trusted=yes] ${archive% *} $(base_field suite) main" amd64 \
			source --download-only "linux=$(base_field package)"
		sha256sum -c <<<"$(base_field sha256)  $tarball"
	fi
}

fetch_from_debian() {
	local tree

	download_package
	echo "Unpacking"
	rm -rf unpacked index index.lock
	mkdir unpacked
	tar -xf "linux_$BASE_VERSION.orig.tar.xz" -C unpacked --strip-components=1
	echo "Adding it to git"
	indexed "$PWD/index" -c core.looseCompression=1 --work-tree=unpacked add --all --force
	tree=$(indexed "$PWD/index" write-tree)
	store tag base "$(GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000' \
		store commit-tree -m "Linux $BASE_VERSION" "$tree")"
	rm -rf unpacked index
}

# The version in the kernel Makefile on standard input
kernel_version() {
	awk '
		/^(VERSION|PATCHLEVEL|SUBLEVEL) = / { printf "%s%s", dot, $3; dot = "." }
		/^EXTRAVERSION = / { printf "%s", $3 }'
}

fetch_from_git() {
	local version

	rm -f "$STORE/shallow.lock"
	git --git-dir="$STORE" fetch --progress --depth=1 "$1" "refs/tags/v$BASE_VERSION"
	version=$(store show FETCH_HEAD:Makefile | kernel_version)
	[[ $version == "$BASE_VERSION" &&
	   $(store rev-parse FETCH_HEAD:kernel/events) == "$(base_field events)" ]] ||
		die "the tag v$BASE_VERSION of $1 is not pristine Linux $BASE_VERSION"
	store tag base 'FETCH_HEAD^{commit}'
}

# Fetch pristine Linux, unless the store has it.
need_base() {
	local url=${BASE_URL:-$BASE_STABLE_URL}

	need source
	lock_cache
	[[ -d $STORE/objects ]] || plain_git init -q --bare "$STORE"
	! store rev-parse -q --verify refs/tags/base >/dev/null || return 0

	if on_debian && [[ -z ${BASE_URL:-} ]]; then
		try_step base-debian "Fetching Linux $BASE_VERSION from Debian" fetch_from_debian
		((STATUS)) || return 0
		show_cause base-debian
	fi
	step base-git "Fetching Linux $BASE_VERSION from $url" fetch_from_git "$url"
}
