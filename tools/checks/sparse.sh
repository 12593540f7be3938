#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# sparse, as kbuild's CHECK. Released versions lack __typeof_unqual__, without which kbuild
# skips the check, and refuse the extensions in RISC-V's -march.
# In Linux 6.18 sparse still counts locks, but cannot follow guard(). Lockdep checks those.
exec sparse -Wno-context -D__typeof_unqual__=__typeof__ "${@/#-march=rv64*/-march=rv64imafdc}"
