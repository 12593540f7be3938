# SPDX-License-Identifier: GPL-2.0

define HELP
make demo     build, boot arm64, and show what the series changes
make test     run the static checks, then the selftests in every guest
                GUEST=NAME          one guest only, such as arm64-icount or x86-debug;
                                    configs/guests has them all
                T=PROGRAM[:TEST]    one selftest program, or one of its tests
                KERNEL=unpatched    boot a kernel without the series
                SEED=N OPS=N        the seed and the length of the random tests
make test-all run the long checks: sanitizers, RT, torture, other configs, mutants
                JOB='NAME...'       only those; see Documentation/verification.md
                TOPIC='NAME...'     the topics of the job 'topics_alone' (default: all)
                PLOTS=N             the random test cases of the job 'plots' (default 5000)
                CLANG=PROGRAM       the clang to compile with (default clang-22)
make check    run only the static checks and the rig's own tests
make shell    open a shell in the patched kernel, with perf and the selftests
                ARCH=arm64|x86 or GUEST=...   which guest (default arm64-icount)
                KVM=1               use KVM and the host's PMU
                KERNEL=unpatched    boot a kernel without the series
                RUN='COMMAND'       run one command in place of the shell
                FILES='a "b c" dir/'   copy these to /host in the guest, executable
make bench    measure the unpatched and the patched kernel, and bperf, in QEMU;
              rewrite the table and the chart of Documentation/performance.md
make bench-native   run the same workloads on this machine's kernel
                SUITES='events tools bperf pause move scale'   (default: the first two)
make report   as root on a patched kernel: run the selftests and that benchmark, and
              write one text file to attach to a mail
                REPORT=FILE         (default ./perf_ext-report-DATE.txt)
                T= SEED= OPS= SUITES=   as above; SUITES=none leaves out the benchmark
                PREBUILT=DIR        build nothing: use this copy of CACHE/report-programs

make tree     make the kernel git tree to work in, with the series applied
                LINUX=PATH-OR-GIT-URL [REF=NAME]   start from your own kernel
make export   write that tree's commits back to patches/ and its copies
                FORCE=1             even if patches/ has changed since
make status   fail if that tree holds anything unexported
make mail TOPIC=NAME   prepare a topic as a b4 branch, on top of the topics that it needs,
                       and print the command that sends it
                SIGNOFF=1           add your Signed-off-by
                OUTBOX=DIR          where the branches are kept (default ./outbox)
                FORCE=1             replace a branch that was changed there
make dist     write a reproducible tarball and one mbox to dist/
make deb      write Debian packages of the patched kernel and perf to dist/
                CONFIG=FILE         the kernel config (default: the running kernel's)

For the targets that build or use the work tree:
  BASE=6.18       the long-term kernel, in place of 7.3; not for test-all, bench and mail
  FROM=tree       build the work tree as it stands, in place of patches/
  TREE=DIR        the work tree (default ./linux, or ./linux-6.18)
  CACHE=DIR       downloads, builds and logs (default ~/.cache/perf_ext)
  BASE_URL=URL    take Linux from this git repository's tag, not from Debian
  JOBS=N          compile jobs, and guests or checks at once (default: one for each CPU)
  TIMEOUT=N       seconds that a guest may run (default 1800; more for long runs)
endef

# The scripts run the kernel's make, which must not inherit our variables.
RUN_TOOL = @env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS

.PHONY: help demo test test-all check shell bench bench-native report mail dist deb tree export status
.NOTPARALLEL:

help:
	$(info $(HELP))
	@:

demo test test-all shell bench report mail dist deb:
	$(RUN_TOOL) tools/bin/$@

check:
	$(RUN_TOOL) tools/bin/test check

bench-native:
	$(RUN_TOOL) tools/bin/bench native

tree export status:
	$(RUN_TOOL) tools/bin/worktree $@
