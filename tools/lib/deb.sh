# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153
# Debian packages of the patched kernel and of its perf, for this machine's architecture.
#
# They are built in $CACHE/deb: linux/ is the source, and build/ and perf/ hold the objects.

# commands_of PAGE [HEADING]: the shell blocks of a page of Documentation/, or of one section
commands_of() {
	awk -v heading="${2:-}" '
		/^```/ { block = $0 == "```sh"; next }
		!block && sub(/^#+ /, "") { section = $0 }
		block && (heading == "" || section == heading)' "$ROOT/Documentation/$1" | grep . ||
		die "Documentation/$1 has no commands${2:+ under $2}"
}

# read_config [FILE]: print that kernel config, or the running kernel's
read_config() {
	local file=${1:-/boot/config-$(uname -r)}

	[[ -n ${1:-} || -e $file ]] || file=/proc/config.gz
	[[ -n ${1:-} || -e $file ]] || die "the running kernel's config is not in /boot or /proc. Name one with CONFIG=FILE."
	[[ -f $file && -r $file ]] || die "CONFIG: '$file' is no file that can be read"
	zcat -f -- "$file" >"$SCRATCH/read.config"
	grep -qx CONFIG_PERF_EVENTS=y "$SCRATCH/read.config" ||
		die "CONFIG: '$file' is no kernel config with CONFIG_PERF_EVENTS=y"
	cat "$SCRATCH/read.config"
}

# with_ccache COMMAND...: for_build, for commands that call gcc and nproc themselves
with_ccache() {
	PATH=/usr/lib/ccache:$PATH for_build OMP_NUM_THREADS="$JOBS" "$@"
}

# package_kernel CONFIG: run the commands of installing.md, so that the page cannot go stale
package_kernel() {
	local commands

	commands=$(commands_of installing.md 'By hand')
	rm -f "$CACHE"/deb/*.{deb,buildinfo,changes}
	cd "$CACHE/deb/linux" || exit
	with_ccache CONFIG="$1" bash -euxc "$commands"
}

# package_perf PROGRAM: the package perf-ext. perf would take the name perf-ext for "perf ext".
package_perf() {
	local root=$SCRATCH/perf-package/debian/perf-ext depends

	install -D -s "$1" "$root/usr/bin/perf_ext"
	mkdir "$root/DEBIAN"
	touch "$root/../control"
	depends=$(cd "$root/../.." && dpkg-shlibdeps -O debian/perf-ext/usr/bin/perf_ext)
	sed '/^Depends: $/d' >"$root/DEBIAN/control" <<-EOF
		Package: perf-ext
		Version: $BASE_VERSION
		Architecture: $(dpkg --print-architecture)
		Maintainer: perf_ext developers <$NOBODY>
		Depends: ${depends#*=}
		Section: devel
		Priority: optional
		Description: perf of Linux $BASE_VERSION with the perf_ext series, as perf_ext
	EOF
	chmod -R u=rwX,go=rX "$root"
	dpkg-deb --root-owner-group --build "$root" "$CACHE/deb"
}

# A package can depend only on Debian's Python, whichever is first in the path.
build_packaged_perf() {
	mkdir -p "$CACHE/deb/perf"
	with_ccache make -j"$JOBS" -C "$CACHE/deb/linux/tools/perf" O="$CACHE/deb/perf" prefix=/usr \
		WERROR=0 NO_SHELLCHECK=1 NO_RUST=1 NO_JVMTI=1 PYTHON=/usr/bin/python3 perf
	package_perf "$CACHE/deb/perf/perf"
}

# make_packages GIT-TREE CONFIG: leave the packages in $CACHE/deb
make_packages() {
	step source-deb "Checking out the source for the packages" put_source deb/linux "$1"
	step deb-kernel "Building the kernel's packages" package_kernel "$2"
	step deb-perf "Building the package of perf" build_packaged_perf
}
