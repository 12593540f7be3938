# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# FILES=: the user's own files, under /host in the guest.

# add_host_files LIST: the names are split at spaces, and take quotes and backslashes.
add_host_files() {
	local host=$SCRATCH/host-files/host files file name
	local -A taken

	xargs --no-run-if-empty printf '%s\0' <<<"$1" >"$SCRATCH/names" 2>/dev/null ||
		die "FILES has a quote that is not closed"
	mapfile -d '' files <"$SCRATCH/names"
	((${#files[@]})) || return 0

	mkdir -p "$host"
	for file in "${files[@]/#\~\//$HOME/}"; do
		[[ -e $file ]] || die "FILES: '$file' does not exist." \
			"Write a name with a space as FILES='\"a b\"' or FILES='a\\ b'."
		[[ -f $file || -d $file ]] || die "FILES: '$file' is neither a file nor a folder"
		name=$(realpath --no-symlinks -- "$file")
		name=${name##*/}
		[[ -n $name ]] || die "FILES: '$file' is the whole file system"
		[[ -z ${taken[$name]:-} ]] || die "FILES: '${taken[$name]}' and '$file' would both be /host/$name"
		taken[$name]=$file
		cp -RH --no-preserve=mode -- "$file" "$host/$name" || die "FILES: '$file' can't be copied"
	done
	chmod -R 755 "$host"
	overlays+=("${host%/*}")
}
