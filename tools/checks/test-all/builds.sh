# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Jobs that build the series in other ways: patch by patch, in other configurations, with
# clang, as a manual, and with only some of its topics or features.

# strictly SOURCE FOLDER ARGS...: kbuild, where a warning is an error
strictly() {
	kbuild "$@" KCFLAGS=-Werror
}

# compile_patch NUMBER PATCH: at that point of the series, compile what the patch changes.
# A changed header is compiled as part of kernel/events/core.c.
compile_patch() {
	local source=$CACHE/stepwise patches files arch objects tree

	mapfile -t patches < <(series_list)
	tree=$(tree_with "${patches[@]:0:$1}")
	put_source stepwise "$tree"
	files=$(sed -n 's|^+++ b/||p' "$ROOT/patches/$2")
	if grep -qE '^(include|kernel/events)/.*\.h$' <<<"$files"; then
		files+=$'\n'kernel/events/core.c
	fi

	for arch in $(rows_with architectures check); do
		mapfile -t objects < <(sort -u <<<"$files" | objects_for "$arch")
		((${#objects[@]})) || continue
		if [[ ! -e $source/.build-$arch/.config ]] || grep -q Kconfig <<<"$files"; then
			mkdir -p "$source/.build-$arch"
			cp "$CACHE/patched/.build-$arch-check/.config" "$source/.build-$arch"
			kbuild stepwise "$arch" olddefconfig
		fi
		# The least optimisation that the kernel compiles with
		kbuild stepwise "$arch" KCFLAGS='-O1 -Werror -Wno-maybe-uninitialized' "${objects[@]}"
	done

	if grep -qE "^($SELFTESTS|samples)/" <<<"$files"; then
		install_headers x86 stepwise
		(cd "$source" && store ls-tree -r --name-only "$tree" -- "$SELFTESTS" samples/perf | grep '\.c$' |
			xargs -P "$JOBS" -n 4 "$(cross_prefix x86)gcc" -fsyntax-only -Wall -Werror -D_GNU_SOURCE= \
			-I tools/testing/selftests -isystem .build-x86-headers/usr/include)
	fi
	if grep -qE '^tools/(perf|lib)/' <<<"$files"; then
		make_perf x86 stepwise "$CACHE/perf-stepwise" NO_LIBELF=1 BUILD_BPF_SKEL=0 DEBUG=1 \
			EXTRA_CFLAGS='-O0 -g0'
	fi
}

job_each_patch() {
	local arch patch number=0

	for arch in $(rows_with architectures check); do
		step "config-$arch" "Configuring $arch" configure_check "$arch"
	done
	for patch in $(series_list); do
		number=$((number + 1))
		counted patch "patch-$number-${patch%%/*}" "$patch" compile_patch $number "$patch"
	done
}

# tiny_kernel FOLDER OPTION...: link tinyconfig with those options on, or off if -OPTION
tiny_kernel() {
	configure patched "$1" "$(printf '%s\n' "${@:2}" | sed 's/^-\(.*\)/# CONFIG_\1 is not set/; t; s/.*/CONFIG_&=y/')"
	strictly patched "$1" vmlinux
}

# The Kconfig options of the features that can be switched off
feature_options() {
	sed -n 's/^# CONFIG_\(.*\) is not set$/\1/p' "$ROOT/configs/off.config"
}

job_configs() {
	local tracing=(FTRACE KPROBES KPROBE_EVENTS) series

	# tinyconfig switches the features off.
	mapfile -t series < <(feature_options)
	series+=(DEBUG_KERNEL DEBUG_FS RUNTIME_TESTING_MENU PERF_EVENTS_TEST_PMU)

	counted config config-no-perf "arm64 with PERF_EVENTS=n" \
		tiny_kernel arm64-no-perf -PERF_EVENTS "${tracing[@]}"
	counted config config-i386-up "i386 with SMP=n" \
		tiny_kernel i386-up -64BIT -SMP CGROUPS CGROUP_PERF "${tracing[@]}" UPROBE_EVENTS "${series[@]}"
	counted config config-bare "x86 with no cgroups and no tracing" \
		tiny_kernel x86-bare 64BIT SMP -CGROUPS -TRACING "${series[@]}"
}

# with_clang ARCH: compile the files that the series changes
with_clang() {
	local out=$CACHE/patched/.build-$1-clang objects

	mapfile -t objects < <(changed_c_files AM | objects_for "$1")
	((${#objects[@]})) || return 0
	configure_check "$1"
	mkdir -p "$out"
	cp "$CACHE/patched/.build-$1-check/.config" "$out"
	arch_make "$1" -C "$CACHE/patched" O="$out" CC="$CLANG" LLVM_IAS=1 olddefconfig
	arch_make "$1" -C "$CACHE/patched" O="$out" CC="$CLANG" LLVM_IAS=1 KCFLAGS=-Werror "${objects[@]}"
}

job_clang() {
	local arch

	need clang
	for arch in $(rows_with architectures check); do
		counted clang "clang-$arch" "$CLANG, $arch" with_clang "$arch"
	done
}

# The kernel's Sphinx set-up, on the new pages alone
build_docs() {
	local docs=$SCRATCH/docs/Documentation kernel=$CACHE/patched

	mkdir -p "$docs"
	ln -s "$kernel/MAINTAINERS" "$docs/.."
	(cd "$ROOT/Documentation" && cp -r --parents driver-api userspace-api "$docs")
	printf '%s\n' Pages ===== '' '.. toctree::' '   :glob:' '' '   driver-api/perf/index' \
		'   userspace-api/*' >"$docs/index.rst"
	srctree=$kernel PYTHONDONTWRITEBYTECODE=1 \
		sphinx-build -W --keep-going -b html -c "$kernel/Documentation" \
		-D "kerneldoc_srctree=$kernel" "$docs" "$SCRATCH/html"
}

job_docs() {
	need docs
	counted docs sphinx "Sphinx, on the new pages" build_docs
}

# check_out_topics TOPIC...: the source "variant", with only those topics
check_out_topics() {
	local patches tree

	mapfile -t patches < <(patches_of "$@")
	tree=$(tree_with "${patches[@]}")
	tree=$(with_rig_changes "$tree")
	put_source variant "$tree"
}

# compile_variant ARCH: the changed C files of that source
compile_variant() {
	local objects wanted

	mapfile -t objects < <(changed_c_files AM variant | objects_for "$1")
	((${#objects[@]})) || return 0
	wanted=$(fragments "$(arch_field "$1" check)")
	configure variant "$1-check" "$wanted"
	strictly variant "$1-check" "${objects[@]}"
}

# build_variant BUILD: a kernel and the selftests of that source
build_variant() {
	build_kernel variant "$1"
	build_selftests "${1%%-*}" variant "$CACHE/selftests-variant"
}

# boot_variant TOPIC PROGRAMS GUEST...: guests of one build
boot_variant() {
	local build guest

	build=$(guest_build "$3")
	need_userland "${build%%-*}"
	counted "$1-alone" "kernel-$1-alone-$build" "Building that kernel for $build" build_variant "$build"
	((STATUS == 0)) || return 0
	for guest in "${@:3}"; do
		run_selftests variant "$guest" --log "all-$1-alone-$guest" \
			--selftests "$CACHE/selftests-variant" --programs "$2"
	done
}

# programs_of TOPIC: the selftest programs that the topic adds, or if none, those that it changes
programs_of() {
	local name="s|^+++ b/$SELFTESTS/\(.*_test\)\.c\$|\1|p" patches=("$ROOT/patches/$1"/*.patch)

	{ sed -n "\|^--- /dev/null|{n;$name}" "${patches[@]}" | grep . || sed -n "$name" "${patches[@]}"; } |
		sort -u | xargs
}

# topic_alone TOPIC: build the topic with just those that it needs, and run the selftests of
# that tree. The tests of perf are left out, because the guests' perf has the whole series.
topic_alone() {
	local topics own arch

	topics=$(prerequisites "$1")
	read -ra topics <<<"$topics $1"
	own=$(programs_of "$1")
	step "source-$1-alone" "Checking out only ${topics[*]}" check_out_topics "${topics[@]}"
	for arch in $(rows_with architectures check); do
		counted "$1-alone" "files-$1-alone-$arch" "Compiling the changed files for $arch" compile_variant "$arch"
	done
	boot_variant "$1" '!(tools|counters_tool)_test' arm64-icount arm64-smp
	[[ -n $own && -z ${T:-} ]] || return 0
	# The tests of LBRs skip on arm64.
	if ((STATUS == 0)) && ! has_passed "all-$1-alone-.*" "$own" >/dev/null; then
		boot_variant "$1" "$own" x86-lbr
	fi
	counted "$1-alone" "ran-$1-alone" "Checking that the tests of $1 have not all skipped" \
		has_passed "all-$1-alone-.*" "$own"
}

job_sharing_alone() {
	topic_alone share
}

# By default each topic but share, which has a job of its own, and but one that needs all others
job_topics_alone() {
	local topic

	for topic in ${TOPIC:-$(series_topics)}; do
		if [[ -n ${TOPIC:-} || ($topic != share && "$(prerequisites "$topic") $topic" != "$(series_topics)") ]]; then
			topic_alone "$topic"
		fi
	done
}

# compile_without ARCH OPTION: kernel/events/, and the files of the base that the series
# changes elsewhere, such as the drivers
compile_without() {
	local objects

	defines_option patched "$2" || die "the series has no option $2"
	mapfile -t objects < <(changed_c_files M | grep -v '^kernel/events/' | objects_for "$1")
	configure_check "$1" "$1-without" "# CONFIG_$2 is not set"
	strictly patched "$1-without" kernel/events/ "${objects[@]}"
}

job_features_off() {
	local arch option

	for arch in $(rows_with architectures check); do
		for option in $(feature_options); do
			counted config "config-$arch-no-$option" "$arch with $option=n" compile_without "$arch" "$option"
		done
	done
	boot_rows
	[[ -n ${T:-} ]] || counted config ran-features-off "Checking that config_off_test has not skipped" \
		has_passed 'all-features_off-.*' config_off_test
}
