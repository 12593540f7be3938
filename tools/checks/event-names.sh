#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# Usage: event-names.sh UNPATCHED-PERF PATCHED-PERF UNPATCHED-SOURCE
# Both perfs must parse these alike: each tracepoint that the source defines, each string in
# perf's parser tests, and names that consist of modifier letters.
#
# It runs on the host, against a made-up tracefs. The IDs in there are above any kernel's.

set -euo pipefail
old=$1 new=$2 source=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# For a macro that adds a prefix to its argument, this prints the bare argument: a harder name.
source_tracepoints() {
	grep -rE --include='*.h' '^\s*(#\s*define\s+TRACE_SYSTEM\s|(TRACE|DEFINE)_\w*EVENT\w*\()' \
		"$source"/{arch,block,drivers,fs,include,io_uring,kernel,lib,mm,net,samples,security,sound} |
		awk -F '[:(), \t]+' '
			$1 != file { file = $1; sys = "" }
			/TRACE_SYSTEM/ { sys = $NF; next }
			{ name = $2 ~ /^DEFINE_EVENT(_FN|_PRINT|_CONDITION)?$/ ? $4 : $3 }
			sys && name ~ /^[a-zA-Z0-9_]+$/ { print sys ":" name }'
}

# Users name their own probes. "cs:T" also reads as an event with a modifier.
probe_names() {
	printf '%s\n' {probe,queue,q,cs}:{queue,Queue,TX,T,q,Q,TqQ,keep_up,eeeeeeeeeeeeeeeeeee}
}

test_strings() {
	sed -nE 's/^\s*\.(name|str)\s*= "(.*)",$/\2/p' "$source/tools/perf/tests/parse-events.c" |
		sed 's/\\\(.\)/\1/g'
}

# make_tracefs SYSTEM:NAME...: keep it small, since perf searches it for each event that it prints.
make_tracefs() {
	local folders=("${@/://}") folder id=100000

	rm -rf "$work/tracing"
	mkdir -p "${folders[@]/#/$work/tracing/events/}"
	for folder in "${folders[@]}"; do
		echo $((id += 1)) >"$work/tracing/events/$folder/id"
	done
}

# parse PERF EVENTS: the attributes of each event, or the parser's complaint
parse() {
	TRACEFS_PATH=$work/tracing "$1" stat -vv -e "$2" true 2>&1 </dev/null |
		sed -nE '/^perf_event_attr:/,/^---/{/^(perf_event_attr|  )/p}; /^event syntax error|\\___/p' || :
}

# compare EVENTS [list]: a list of tracepoints is parsed in one go, unless that fails.
compare() {
	local event

	parse "$old" "$1" >"$work/old"
	if [[ ${2:-} == list && $1 == *,* ]] && ! grep -q '^perf_event_attr' "$work/old"; then
		for event in ${1//,/ }; do compare "$event"; done
		return
	fi

	parse "$new" "$1" >"$work/new"
	accepted=$((accepted + $(grep -c '^perf_event_attr' "$work/old" || :)))
	diff "$work/old" "$work/new" >"$work/diff" && return
	echo "parsed differently: $1"
	head -n 8 "$work/diff"
	different=$((different + 1))
}

{ source_tracepoints; probe_names; } | sort -u >"$work/tracepoints"
test_strings | sort -u >"$work/strings"
probe_names | sed 's/.*/&\n&:k\n{&,cs}:u\n*&/' >>"$work/strings"

accepted=0 different=0
while read -ra names; do
	make_tracefs "${names[@]}"
	compare "$(IFS=,; echo "${names[*]}")" list
done < <(xargs -n 30 <"$work/tracepoints")

mapfile -t names < <(probe_names; grep -oE '\b(sched|syscalls|raw_syscalls|9p):\w+' "$work/strings")
make_tracefs "${names[@]}"
while read -r string; do
	compare "$string"
done <"$work/strings"

tracepoints=$(wc -l <"$work/tracepoints")
echo "$tracepoints tracepoints and $(wc -l <"$work/strings") strings: $different differences"
((accepted > tracepoints / 2)) || { echo "the unpatched perf accepted only $accepted events"; exit 1; }
((different == 0))
