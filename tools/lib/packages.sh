# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The host's tools, and downloads from Debian that leave the host's apt alone.

CLANG=${CLANG:-clang-22}

on_debian() {
	grep -qsx 'ID=debian' /etc/os-release
}

# cross_prefix ARCH: the prefix of the compiler, which is empty for the host's architecture
cross_prefix() {
	[[ $(arch_field "$1" machine) == "$(uname -m)" ]] || arch_field "$1" cross
}

# requirements GROUP|ARCH: a list of PACKAGE:FILE, where FILE is a command, a header or a
# library that shows that the package is installed
requirements() {
	local qemu cross

	case $1 in
	source) echo git:git xz-utils:xz ;;
	build)
		echo gcc:gcc libc6-dev:stdio.h bc:bc bison:bison flex:flex perl:perl \
			rsync:rsync ccache:ccache libelf-dev:gelf.h pkgconf:pkg-config \
			python3:python3 cpio:cpio ;;
	mail) echo b4:b4 perl:perl python3:python3 ;;
	check)
		echo quilt:quilt shellcheck:shellcheck sparse:sparse python3-aiosmtpd:aiosmtpd
		requirements mail ;;
	deb)
		echo dpkg-dev:dpkg-buildpackage debhelper:dh kmod:kmod libdw-dev:dwarf.h dwarves:pahole \
			libssl-dev:openssl/opensslv.h openssl:openssl zstd:zstd libtraceevent-dev:traceevent/event-parse.h ;;
	system) echo mmdebstrap:mmdebstrap fakeroot:fakeroot e2fsprogs:chattr uidmap:newuidmap ;;
	clang) echo "$CLANG:$CLANG" ;;
	docs) echo python3-sphinx:sphinx-build graphviz:dot ;;
	bench)
		echo dwarves:pahole clang:clang llvm:llvm-strip gnuplot-nox:gnuplot \
			libssl-dev:openssl/opensslv.h zlib1g-dev:zlib.h libzstd-dev:zstd.h ;;
	*)
		qemu=$(arch_field "$1" qemu) cross=$(cross_prefix "$1")
		[[ -n $qemu ]] || die "configs/architectures has no QEMU for '$1'"
		echo "$(arch_field "$1" package):${qemu%% *}"
		[[ -z $cross ]] || echo "gcc-$(tr _ - <<<"${cross%-}"):${cross}gcc" \
			"libc6-dev-$(arch_field "$1" debian)-cross:${cross}libc.a" ;;
	esac
}

have() {
	case $1 in
	*.h) gcc -E -include "$1" - </dev/null ;;
	*libc.a) [[ $("${1%libc.a}gcc" -print-file-name=libc.a) == /* ]] ;;
	*) command -v "$1" ;;
	esac >/dev/null 2>&1
}

# need GROUP|ARCH...: install the packages that are missing, or list them where that can't be done
need() {
	local group entries entry missing=() proofs=() sudo=()

	for group; do
		entries=$(requirements "$group")
		for entry in $entries; do
			have "${entry#*:}" || missing+=("${entry%:*}") proofs+=("${entry#*:}")
		done
	done
	((${#missing[@]})) || return 0

	on_debian || die "please install: ${proofs[*]}"$'\n'"Debian's packages for them: ${missing[*]}"
	if ((EUID)); then
		have sudo || die "please run, as root: apt-get install ${missing[*]}"
		say "Asking sudo, to install: ${missing[*]}"
		sudo true
		sudo=(sudo)
	fi
	step apt-update "Updating the package lists" "${sudo[@]}" apt-get update
	step apt-install "Installing ${missing[*]}" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends "${missing[@]}"
}

# "MIRROR RELEASE" of the host's Debian archive
debian_archive() {
	# shellcheck disable=SC2016
	apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' |
		awk -v release="$(. /etc/os-release && echo "$VERSION_CODENAME")" '
			$3 == "main" && ($2 == release || $2 ~ /^((old)*stable|testing|unstable|sid)$/) &&
			!found++ { print $1, $2 }
			END { exit !found }' || die "apt's sources name no Debian mirror"
}

# private_apt SOURCE-LINE ARCH ARGS...: apt-get, with a source list of its own
private_apt() {
	local dir=$SCRATCH/apt-$2 line=$1 arch=$2 options
	shift 2

	mkdir -p "$dir"/{lists/partial,cache/archives/partial,parts}
	options=(-oDir::Etc::SourceList="$dir/sources.list" -oDir::Etc::SourceParts="$dir/parts"
		-oDir::State::Lists="$dir/lists" -oDir::Cache="$dir/cache"
		-oDir::State::status=/dev/null -oAPT::Sandbox::User="$(id -un)"
		-oAPT::Architecture="$arch" -oAPT::Architectures="$arch" -oAcquire::Retries=3
		-oDir::Cache::pkgcache=pkgcache.bin)
	if [[ $(cat "$dir/updated" 2>/dev/null) != "$line" ]]; then
		rm -f "$dir/updated"
		echo "$line" >"$dir/sources.list"
		apt-get "${options[@]}" update
		echo "$line" >"$dir/updated"
	fi
	apt-get "${options[@]}" "$@"
}

unpack_sysroot() {
	local dir=$CACHE/sysroot-$1 archive deb

	archive=$(debian_archive)
	archive="${archive% *} $(arch_field "$1" release "${archive#* }")"
	rm -rf "$dir.partial"
	mkdir -p "$dir.partial"
	cd "$dir.partial" || exit
	private_apt "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive main" \
		"$(arch_field "$1" debian)" download busybox-static
	for deb in *.deb; do
		dpkg-deb -x "$deb" .
	done
	cp "$(find bin usr/bin -name busybox -type f -print -quit 2>/dev/null)" busybox
	mv "$dir.partial" "$dir"
}

# A static busybox for the guests of an architecture
need_sysroot() {
	[[ ! -x $CACHE/sysroot-$1/busybox ]] || return 0
	on_debian || die "please put a static busybox for $1 at $CACHE/sysroot-$1/busybox"
	step "sysroot-$1" "Fetching busybox for $1" unpack_sysroot "$1"
}
