# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153
# The checks of a port; see tools/lib/port.sh.

# The subjects in the port's file "omitted"
omitted_subjects() {
	awk '
		function complain() { print "error: " FILENAME ": no reason for: " subject >"/dev/stderr"; failed = 1 }
		!NF || /^#/ { next }
		/^[ \t]/ { subject = ""; next }
		subject { complain() }
		{ print subject = $0 }
		END { if (subject) complain(); exit failed }' "$ROOT/patches/$PORT/omitted"
}

# check_copy COPY MAIN-PATCH: both are paths below patches/
check_copy() {
	local mark

	mark="[ Main patch $(patch_version "$ROOT/patches/$2") ]"
	grep -qxF "$mark" "$ROOT/patches/$1" ||
		die "patches/$2 has changed since patches/$1 was made." \
			"Make the same change to the copy, and begin its changelog with: $mark"
	grep -qF "[ $BASE: " "$ROOT/patches/$1" || die "patches/$1 does not say how it differs: [ $BASE: ... ]"
}

# The port has each main patch, a current copy of it, or a reason to go without. This needs no kernel.
check_port_list() {
	local omitted path subject topic
	local -A main_of

	for path in $(series_list); do
		[[ -e $ROOT/patches/$path ]] || die "$SERIES lists $path, which does not exist"
	done
	for path in $(exported_files "$ROOT"); do
		[[ $path == "$SERIES" ]] || grep -qxF "${path#patches/}" "$ROOT/$SERIES" || die "$SERIES does not list $path"
	done

	omitted=$(omitted_subjects)
	while read -r path subject; do
		main_of[$subject]=$path
		grep -qxF -- "$subject" <<<"$omitted" || echo "${path%/*}: $subject"
	done < <(subjects "$ROOT" series) >"$SCRATCH/wanted"
	while read -r subject; do
		[[ -z $subject || -n ${main_of[$subject]:-} ]] || die "patches/$PORT/omitted names no main patch: $subject"
	done <<<"$omitted"

	while read -r path subject; do
		if [[ -z ${main_of[$subject]:-} ]]; then
			! grep -q '^\[ Main patch ' "$ROOT/patches/$path" || die "patches/$path is a copy of no main patch"
			continue
		fi
		[[ $path != "$PORT"/* ]] || check_copy "$path" "${main_of[$subject]}"
		topic=${path#"$PORT"/}
		echo "${topic%/*}: $subject"
	done < <(subjects "$ROOT" "$SERIES") >"$SCRATCH/listed"
	diff "$SCRATCH"/{wanted,listed} ||
		die "$SERIES must list the main patches (<) in their order, but for those in patches/$PORT/omitted"
}

# Applying and exporting the port gives back the same bytes, so it has no copy that it could do without.
check_port_export() {
	local step

	small_base "$SCRATCH/round"
	plain_git -C "$SCRATCH/round" tag start
	for step in $(series_steps); do
		apply_step "$step" plain_git -C "$SCRATCH/round"
	done
	render "$SCRATCH/round" start "$SCRATCH/rendered"
	render_port "$SCRATCH/round" start "$SCRATCH/rendered" "$SCRATCH/again"
	diff -ru -x omitted {"$ROOT","$SCRATCH/again"}/patches/"$PORT" ||
		die "these files are not what 'make export BASE=$BASE' writes"
}

# The attribute's bits, the flags and the ioctls that the series adds have the main series' numbers.
check_port_numbers() {
	local header=include/uapi/linux/perf_event.h names name

	# numbers TREE: run a program that prints them, built on that git tree's header
	numbers() {
		store show "$1:$header" | sed '/#include <linux\/compiler/d' >"$SCRATCH/uapi.h"
		gcc -w -D__EXPORTED_HEADERS__ -o "$SCRATCH/numbers" "$SCRATCH/numbers.c"
		"$SCRATCH/numbers"
	}

	names=$(cd "$ROOT/patches" && sed -sn "\|^+++ b/$header|,/^diff /{
		s/^+#define \(PERF_[A-Z0-9_]*\).*/\1/p; s/^+\t*\([a-z][a-z_]*\) *:  *1,.*/\1/p }" ./*/*.patch | sort -u)
	{
		printf '%s\n' '#include <stdio.h>' '#include "uapi.h"' 'int main(void) {'
		for name in $names; do
			if [[ $name == PERF_* ]]; then
				printf '%s\n' "printf(\"$name %#lx\\n\", (long)$name);"
			else
				printf '%s\n' "printf(\"$name %#llx\\n\", (&(struct perf_event_attr){ .$name = 1 }.read_format)[1]);"
			fi
		done
		echo '}'
	} >"$SCRATCH/numbers.c"
	numbers "$(<"$CACHE/patched.tree")" | tee "$SCRATCH/port.numbers"
	grep -q '^no_share 0x' "$SCRATCH/port.numbers"

	# The main series' header is its base's with the patches applied.
	select_base ''
	# `make test-all` holds the lock that need_base() takes, and has fetched the base.
	store rev-parse -q --verify refs/tags/base >/dev/null || need_base
	mapfile -t names < <(series_list)
	numbers "$(tree_with "${names[@]}")" | diff - "$SCRATCH/port.numbers"
}

# on_port NAME COMMAND...
on_port() {
	select_base "${1#linux-}"
	"${@:2}"
}

# Part of the main series' checks
queue_port_lists() {
	local port

	for port in $(port_names); do
		queue counted static "list-$port" "The list of patches for $port" on_port "$port" check_port_list
	done
}

# In place of the main series' checks, with BASE=. The rig's own tests don't depend on the base.
queue_port_checks() {
	local arch

	for arch in $(rows_with architectures check); do
		queue counted_once source static "warnings-$arch" "sparse and W=1, $arch" check_warnings "$arch"
	done
	queue counted static list "The list of patches" check_port_list
	queue counted_once project static apply "git am and quilt" check_apply
	queue counted_once project static export "The export" check_port_export
	queue counted_once project static numbers "The numbers of the interface" check_port_numbers
	queue counted static uapi "The copy of the uapi" check_uapi_copy
	queue counted static maintainers "MAINTAINERS" check_maintainers
}
