# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Kernels, perf and the selftests.
#
# A build is named ARCH[-FRAGMENT]... after its files in configs/. Its output goes to
# SOURCE/.build-FOLDER, where FOLDER starts with ARCH and is usually the build's name.
# kbuild uses relative paths there, so ccache can share objects between sources.

# for_build COMMAND...: run the command with only those variables of the user's that locate
# tools and libraries. The kernel's makefiles would also obey CFLAGS, DEBUG, PROGRAMS and more.
for_build() {
	local name kept=()

	for name in $(compgen -e); do
		case $name in
		PATH | HOME | TMPDIR | LC_ALL | CPATH | C_INCLUDE_PATH | *LIBRARY_PATH | PKG_CONFIG_* | NIX_*)
			kept+=("$name=${!name}") ;;
		esac
	done
	env -i "${kept[@]}" CCACHE_DIR="$CACHE/ccache" CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1 \
		KBUILD_BUILD_TIMESTAMP=@0 KBUILD_BUILD_USER=perf_ext KBUILD_BUILD_HOST=perf_ext "$@"
}

# arch_make ARCH ARGS...: make, with the kernel's variables for that architecture
arch_make() {
	for_build make -j"$JOBS" ARCH="$(arch_field "$1" kbuild)" CROSS_COMPILE="$(cross_prefix "$1")" "${@:2}"
}

# kbuild SOURCE FOLDER ARGS...
kbuild() {
	local arch=${2%%-*}

	arch_make "$arch" -C "$CACHE/$1" O=".build-$2" CC="ccache $(cross_prefix "$arch")gcc" "${@:3}"
}

# fragments BUILD: the text of the build's files in configs/
fragments() {
	local name

	for name in common ${1//-/ }; do
		[[ -f $ROOT/configs/$name.config ]] || die "the build $1 needs configs/$name.config"
		cat "$ROOT/configs/$name.config"
	done
}

# verify_config SOURCE CONFIG WANTED: each option in the file CONFIG must be as the file
# WANTED last sets it. A source with only part of the series may lack an option of the rest.
verify_config() {
	local name line

	while read -r name line; do
		if [[ $line == '#'* ]]; then
			! grep "^$name=" "$2" || die "$name is still on in the kernel's config"
		elif ! grep -qxF "$line" "$2"; then
			! defines_option "$1" "${name#CONFIG_}" && defines_option patched "${name#CONFIG_}" && continue
			die "the kernel's config lacks $line"
		fi
	done < <(tac "$3" | awk -F'[ =]' '/^(# )?CONFIG_/ && !seen[name = /^#/ ? $2 : $1]++ { print name, $0 }')
}

# configure SOURCE FOLDER LINES...: merge those config lines over tinyconfig
configure() {
	local out=$CACHE/$1/.build-$2 wanted=$SCRATCH/wanted.config stamp

	printf '%s\n' "${@:3}" >"$wanted"
	# A changed patch may add an option that a fragment asks for.
	stamp=$(cat "$wanted" "$CACHE/$1.tree" | sha256sum)
	[[ $(cat "$out/configured" 2>/dev/null) != "$stamp" ]] || return 0

	rm -f "$out"/{configured,built}
	kbuild "$1" "$2" tinyconfig
	(cd "$out" && for_build ../scripts/kconfig/merge_config.sh -m .config "$wanted")
	kbuild "$1" "$2" olddefconfig
	verify_config "$1" "$out/.config" "$wanted"
	echo "$stamp" >"$out/configured"
}

# kernel_image SOURCE BUILD
kernel_image() {
	echo "$CACHE/$1/.build-$2/$(arch_field "${2%%-*}" image)"
}

# build_kernel SOURCE BUILD: even a kbuild with nothing to do is slow, so it is skipped until
# configure() sees a change to the source or the fragments.
build_kernel() {
	local out=$CACHE/$1/.build-$2 wanted image

	wanted=$(fragments "$2")
	image=$(kernel_image "$1" "$2")
	configure "$1" "$2" "$wanted"
	[[ ! -e $out/built || ! -e $image ]] || return 0
	kbuild "$1" "$2" "${image##*/}"
	touch "$out/built"
}

# need_kernel patched|unpatched BUILD: install, check out and build all that the kernel takes
need_kernel() {
	need build "${2%%-*}"
	need_source "$1"
	step "kernel-$1-$2" "Building the $1 kernel for $2" build_kernel "$1" "$2"
}

# when_changed FOLDER PATHS FUNCTION ARGS...: call the function, which builds into FOLDER,
# if its own text or those paths of the patched source have changed since the last call
when_changed() {
	local out=$1 paths=$2 stamp
	shift 2

	# shellcheck disable=SC2086
	stamp=$(store ls-tree "$(<"$CACHE/patched.tree")" -- $paths; declare -f "$1")
	[[ $(cat "$out/built" 2>/dev/null) != "$stamp" ]] || return 0
	mkdir -p "$out"
	rm -f "$out/built"
	"$@"
	echo "$stamp" >"$out/built"
}

# make_perf ARCH SOURCE FOLDER OPTIONS...: a static perf
make_perf() {
	mkdir -p "$3"
	# With gcc 12 for RISC-V, -pthread brings in libatomic.
	arch_make "$1" -C "$CACHE/$2/tools/perf" O="$3" LDFLAGS='-static -pthread' WERROR=0 \
		NO_LIBTRACEEVENT=1 NO_JEVENTS=1 NO_LIBPYTHON=1 NO_SHELLCHECK=1 NO_RUST=1 NO_JVMTI=1 \
		NO_SLANG=1 NO_LIBLLVM=1 NO_CAPSTONE=1 NO_LIBDW=1 "${@:4}" perf
	"$(cross_prefix "$1")strip" -o "$3/perf.stripped" "$3/perf"
}

# The unpatched perf, with its BPF programs
build_peer() {
	[[ ! -x $CACHE/perf-bperf/perf.stripped ]] || return 0
	make_perf x86 unpatched "$CACHE/perf-bperf" BUILD_BPF_SKEL=1
}

# link_libperf_tests ARCH SOURCE PERF-FOLDER OUTPUT ARGS...
link_libperf_tests() {
	local tools=$CACHE/$2/tools

	"$(cross_prefix "$1")gcc" -O2 -static -s -o "${@:4}" \
		-I "$tools/lib/perf/include" -I "$tools/lib" -I "$tools/include" -I "$tools/include/uapi" \
		-I "$tools/arch/$1/include" -I "$tools/arch/$1/include/uapi" \
		"$3/libperf/libperf.a" "$3/libapi/libapi.a"
}

build_perf() {
	local out=$CACHE/perf-$1

	make_perf "$1" patched "$out" NO_LIBELF=1 BUILD_BPF_SKEL=0

	# Only libperf's evsel tests: its evlist tests fail in the guests, even without the series.
	link_libperf_tests "$1" patched "$out" "$out/libperf-test" \
		-Dtest_cpumap=test_evsel -Dtest_threadmap=test_evsel -Dtest_evlist=test_evsel \
		"$CACHE"/patched/tools/lib/perf/tests/{main,test-evsel}.c
}

# install_headers ARCH [SOURCE]
install_headers() {
	arch_make "$1" -C "$CACHE/${2:-patched}" O=".build-$1-headers" headers
}

# build_selftests ARCH [SOURCE FOLDER]
build_selftests() {
	local source=${2:-patched} out=${3:-$CACHE/selftests-$1}

	rm -rf "${out:?}"/{bin,obj}
	install_headers "$1" "$source"
	mkdir -p "$out/obj"
	arch_make "$1" -C "$CACHE/$source/$SELFTESTS" OUTPUT="$out/obj" INSTALL_PATH="$out/bin" \
		KHDR_INCLUDES="-isystem $CACHE/$source/.build-$1-headers/usr/include" \
		USERCFLAGS=-Werror USERLDFLAGS='-static -s' install
}

# need_userland ARCH: busybox, perf and the selftests
need_userland() {
	need build "$1"
	need_source patched
	need_sysroot "$1"
	step "perf-$1" "Building perf for $1" when_changed "$CACHE/perf-$1" \
		"tools/perf tools/lib tools/include" build_perf "$1"
	step "selftests-$1" "Building the selftests for $1" when_changed "$CACHE/selftests-$1" \
		"$SELFTESTS include/uapi" build_selftests "$1"
}

# The patched and the unpatched kernels and perf, for comparisons between them
need_comparison() {
	local source

	need source build arm64 x86 bench
	need_userland arm64
	need_userland x86
	for source in unpatched patched; do
		need_kernel $source arm64
		need_kernel $source x86-bperf
	done
	step perf-bperf "Building the unpatched perf, with its BPF programs" build_peer
}

# guest_cc ARCH OUTPUT SOURCES...: a static program for the guests
guest_cc() {
	"$(cross_prefix "$1")gcc" -O2 -Wall -Werror -static -s -D_GNU_SOURCE -o "${@:2}"
}

# build_workload ARCH: build tools/bench/*.c and the selftests' helpers as $SCRATCH/workload
build_workload() {
	local helpers=$CACHE/patched/$SELFTESTS

	install_headers "$1"
	guest_cc "$1" "$SCRATCH/workload" "$ROOT"/tools/bench/*.c -pthread \
		"$helpers"/{bpf,event,machine,probe}.c -iquote "$helpers" -iquote "$helpers/.." \
		-isystem "$CACHE/patched/.build-$1-headers/usr/include"
}
