# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Every command in tools/bin/ sources this file first. It sets the shell's options
# and the global variables, and loads the libraries.
#
# The other files here only define functions and constants. Each may call those
# that are loaded before it, and no later one; `make check` enforces that.

set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
# These would redirect cd and git. git sets its own for a hook, which may run `make status`.
unset CDPATH GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOP_CACHE=$(realpath -m "${CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perf_ext}")
JOBS=${JOBS:-$(nproc)}

SCRATCH=$(mktemp -d)
# A subshell that is killed as it starts still has this trap.
trap '((BASHPID != $$)) || rm -rf "$SCRATCH"' EXIT
RESULTS=$SCRATCH/results
: >"$RESULTS"

. "$ROOT/tools/lib/base.sh"
. "$ROOT/tools/lib/packages.sh"
. "$ROOT/tools/lib/store.sh"
. "$ROOT/tools/lib/series.sh"
. "$ROOT/tools/lib/port.sh"
. "$ROOT/tools/lib/source.sh"
. "$ROOT/tools/lib/worktree.sh"
. "$ROOT/tools/lib/build.sh"
. "$ROOT/tools/lib/deb.sh"
. "$ROOT/tools/lib/guest.sh"
. "$ROOT/tools/lib/debian-tools.sh"
. "$ROOT/tools/lib/results.sh"

select_base "${BASE:-}"
TREE=$(realpath -m "${TREE:-$ROOT/${PORT:-linux}}")
