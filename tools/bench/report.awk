# SPDX-License-Identifier: GPL-2.0
# Read the raw figures, as lines of "KERNEL.ARCH.NAME.WHAT NUMBER". Print every
# row of the benchmark, in the format that compare.sh reads. Into the folder that
# the variable "out" names, write chart.dat and a file table.NAME for each table
# of Documentation/performance.md.

{ figure[$1] = $2 }

function get(key) {
	if (!(key in figure)) {
		print "error: nothing was measured for " key >"/dev/stderr"
		exit 1
	}
	return figure[key]
}

# A figure of the unpatched kernel, and one of the patched kernel
function old(name) { return get("unpatched." name) }
function new(name) { return get("patched." name) }

# What @nr tools add to a round trip. @tool is PLAIN, OURS or BPERF. Noise can make
# the difference negative when the tools add nothing; that counts as 0.
#
# The disabled event that prevents swaps has a cost, which accumulators remove. So as not
# to credit them with that, OURS is compared with a round trip that has no event at all.
function added(tool, shape, nr,    bare, more) {
	bare = tool
	if (shape == "cgroups")
		bare = tool ".cgroups.0"
	else
		sub(/[a-z]*$/, shape ~ /unswapped|default/ && tool != OURS ? "stat.none-unswapped" : "stat.none", bare)
	more = get(tool "." shape "." nr ".cost") - get(bare ".cost")
	return more > 0 ? more : 0
}

function counted(tool, shape, nr) {
	return get(tool "." shape "." nr ".counted")
}

function against_bperf(shape, nr) {
	return added(OURS, shape, nr) / added(BPERF, shape, nr)
}

# What @nr events on a task or a cgroup add to a round trip
function flat(arch, scope, nr) {
	return new(arch ".flat." scope "." nr ".cost") - new(arch ".flat." scope ".0.cost")
}

# The tables of performance.md

function commas(n,    text) {
	text = sprintf("%.0f", n)
	while (match(text, /[0-9][0-9][0-9][0-9]($|,)/))
		text = substr(text, 1, RSTART) "," substr(text, RSTART + 1)
	return text
}

function table(name, columns,    rule) {
	table_file = out "/table." name
	rule = columns
	gsub(/[^|]+/, "--:", rule)
	print "| | " columns " |\n|---|" rule "|" >table_file
}

function cells(title, values) {
	print "| " title " | " values " |" >table_file
}

function watchdog_cells(title, shape,    name) {
	name = "arm64.watchdog." shape
	cells(title, commas(old(name ".1.cost") - old(name ".0.cost")) " | " \
	      commas(new(name ".1.cost") - new(name ".0.cost")))
}

function difference_cells(title, name,    change) {
	change = new(name) - old(name)
	cells(title, commas(old(name)) " | " commas(new(name)) " | " (change > 0 ? "+" : "") commas(change))
}

function ratio_cells(title, before, after) {
	cells(title, commas(before) " | " commas(after) " | " sprintf("%.2f", after / before))
}

function tool_cell(tool, shape, nr) {
	return commas(added(tool, shape, nr)) " (" counted(tool, shape, nr) "%)"
}

function tool_cells(title, shape, nr) {
	cells(title, tool_cell(PLAIN, shape, nr) " | " tool_cell(OURS, shape, nr) " | " \
	      tool_cell(BPERF, shape, nr) " | " sprintf("%.2f", against_bperf(shape, nr)))
}

function write_tables() {
	table("non-user", "Unpatched | Patched | Difference")
	difference_cells("A round trip with no events", "arm64.pipe.0.cost")
	difference_cells("A round trip with one event", "arm64.pipe.1.cost")
	difference_cells("Opening and closing an event", "arm64.among.reopen.0.cost")
	difference_cells("Closing an event that has counted alone", "arm64.among.close.0.cost")
	difference_cells("A timer interrupt", "arm64.interrupt.0.cost")
	difference_cells("Bytes of kernel memory for an event that shares with none", "arm64.memory.distinct.bytes")

	table("tools", "Unpatched | Patched | bperf | Patched / bperf")
	tool_cells("1 `perf stat` on one workload", "task", 1)
	tool_cells("16 `perf stat` on one workload", "task", 16)
	tool_cells("1 `perf stat`, contexts not swapped", "unswapped", 1)
	tool_cells("16 `perf stat`, contexts not swapped", "unswapped", 16)
	cells("16 `perf stat` with the default events, not swapped", tool_cell(PLAIN, "default", 16) " | " \
	      tool_cell(OURS, "default", 16) " | refuses |")
	tool_cells("1 `perf stat` on 100 cgroups, a round trip between two of those", "cgroups", 1)
	tool_cells("3 `perf stat` on 100 cgroups, likewise", "cgroups", 3)

	table("watchdog", "Unpatched | Patched")
	watchdog_cells("Added by the watchdog to a round trip between two tasks", "task")
	watchdog_cells("The same, between two cgroups", "cgroups")

	table("flat", "2 events | 1,000 events")
	cells("Added to a round trip, events on a task", commas(flat("arm64", "task", 2)) " | " commas(flat("arm64", "task", 1000)))
	cells("The same, events on two nested cgroups", commas(flat("arm64", "cgroup", 2)) " | " commas(flat("arm64", "cgroup", 1000)))
	cells("`mmap()` and `munmap()` of one more event", commas(new("arm64.flat.mmap.2.cost")) " | " commas(new("arm64.flat.mmap.1000.cost")))

	table("features", "Without | With | With / without")
	ratio_cells("**Shared tracepoints:** a system call whose tracepoint has 64 counting events",
		    old("arm64.tracepoint.64.cost"), new("arm64.tracepoint.64.cost"))
	ratio_cells("**Pause:** stop and start an event, by `DISABLE` and `ENABLE` or by `PAUSE` and `RESUME`",
		    old("arm64.disable.4.cost"), new("arm64.pause.4.cost"))
	ratio_cells("**Context exclusion:** a timer interrupt, with one event that excludes interrupts",
		    old("arm64.interrupt.0.cost"), new("arm64.interrupt.1.cost"))
	ratio_cells("**Remote reads:** IPIs for 1,000 reads of another CPU's `test_uncore` event",
		    new("arm64.remote.outside.ipis"), new("arm64.remote.inside.ipis"))
	ratio_cells("**Per-task data:** a round trip with inherited LBR call stacks",
		    old("x86.call-stacks.inherited.cost"), new("x86.call-stacks.inherited.cost"))
	ratio_cells("**Movable events:** take a group of four to another thread, by reopening or by `ATTACH`",
		    old("arm64.reopen.cost"), new("arm64.move.instructions.cost"))
}

function write_chart(    i) {
	for (i = 1; i in TOOL_COUNTS; i++)
		print TOOL_COUNTS[i], chart_pair(PLAIN, i), chart_pair(BPERF, i), chart_pair(OURS, i) >(out "/chart.dat")
}

function chart_pair(tool, i) {
	return added(tool, "unswapped", TOOL_COUNTS[i]) " " counted(tool, "unswapped", TOOL_COUNTS[i])
}

# The rows: three values, of which "-" is one that was not measured, then a title

function heading(title, columns,    names) {
	split(columns == "" ? "unpatched patched bperf" : columns, names)
	printf "%s# %s\n#%9s %10s %10s\n", headings++ ? "\n" : "", title, names[1], names[2], names[3]
}

function row(title, first, second, third) {
	printf "%10s %10s %10s  %s\n", first, second, third == "" ? "-" : third, title
}

function both(title, name) { row(title, old(name), new(name)) }
function patched(title, name) { row(title, "-", new(name)) }
function derived(title, value) { row(title, "-", sprintf("%.0f", value)) }

# CPU-wide events add almost nothing, so their rows have the whole round trip. A small
# difference would be mostly noise.
function tool_cost(tool, shape, nr) {
	return shape == "all" ? get(tool ".all." nr ".cost") : added(tool, shape, nr)
}

function tool_rows(title, shape, nr) {
	row(title, tool_cost(PLAIN, shape, nr), tool_cost(OURS, shape, nr), tool_cost(BPERF, shape, nr))
	row(title ": % of the time counted", counted(PLAIN, shape, nr), counted(OURS, shape, nr),
	    counted(BPERF, shape, nr))
}

function flat_row(title, name) {
	row(title, new(name ".0.cost"), new(name ".2.cost"), new(name ".1000.cost"))
}

function attach_rows(title, name) {
	both(title, "arm64." name ".cost")
	both(title ": sleeps", "arm64." name ".sleeps")
}

function move_rows(title, name) {
	patched(title, "arm64.move." name ".cost")
	patched(title ": sleeps", "arm64.move." name ".sleeps")
}

# The instructions that count neither as task, softirq nor hardirq, for each change of
# context level. A tick makes two changes.
function gap(name) {
	return (new("arm64.interrupt." name ".cost") - new("arm64.interrupt." name ".parts")) / 2
}

# The wake-ups of the owner CPU under perf stat, less those of a second with no reads
function stat_wakeups(where,    woken) {
	woken = new("arm64.remote.stat-" where ".wakeups") - new("arm64.remote.stat-idle.wakeups")
	return woken > 0 ? woken : 0
}

# The cost of one more event. On the unpatched kernel, only four are sure to get a counter.
function slope(kernel, few, many) {
	kernel = kernel ".arm64.pipe."
	return (get(kernel many ".cost") - get(kernel few ".cost")) / (many - few)
}

function print_sharing(    i, n, list) {
	heading("A pipe round trip on arm64")
	n = split("0 1 2 4 16 64", list)
	for (i = 1; i <= n; i++)
		both("Equal events on one process: " list[i], "arm64.pipe." list[i] ".cost")
	row("Each further event", int(slope("unpatched", 1, 4)), int(slope("patched", 2, 64)))
	patched("Calls of test_core's driver, 2 events", "arm64.driver.2.calls")
	patched("Calls of test_core's driver, 64 events", "arm64.driver.64.calls")

	heading("A pipe round trip on x86")
	row("No tools", old("x86.stat.none.cost"), new("x86.stat.none.cost"))
	n = split("1 2 64", list)
	for (i = 1; i <= n; i++) {
		both("Register accesses, events: " list[i], "x86.registers." list[i] ".calls")
		both("Register writes, events: " list[i], "x86.writes." list[i] ".calls")
	}
	for (i = 1; i in TOOL_COUNTS; i++)
		tool_rows("Under " TOOL_COUNTS[i] " nested perf stat -a", "all", TOOL_COUNTS[i])

	heading("What nested perf stat add to a round trip on x86")
	for (i = 1; i in TOOL_COUNTS; i++)
		tool_rows(TOOL_COUNTS[i] " on the workload", "task", TOOL_COUNTS[i])
	tool_rows("1, contexts not swapped", "unswapped", 1)
	tool_rows("16, contexts not swapped", "unswapped", 16)
	for (i = 2; i <= 16; i += 14)
		row(i " with the default events, contexts not swapped", added(PLAIN, "default", i), added(OURS, "default", i))
	tool_rows("1 on 100 cgroups", "cgroups", 1)
	tool_rows("3 on 100 cgroups", "cgroups", 3)

	heading("With equal events on one task or on two nested cgroups", "none two thousand")
	n = split("task cgroup spin mmap move", list)
	for (i = 1; i <= n; i++) {
		flat_row(FLAT[list[i]] ", arm64", "arm64.flat." list[i])
		flat_row(FLAT[list[i]] ", x86", "x86.flat." list[i])
	}

	heading("One operation on a running task's event on arm64")
	n = split("read reopen close fork", list)
	for (i = 1; i <= n; i++) {
		both(list[i] ", alone", "arm64.among." list[i] ".0.cost")
		both(list[i] ", beside 4 equal, inherited events", "arm64.among." list[i] ".4.cost")
	}

	heading("A call that hits a tracepoint or probe on arm64")
	both("Tracepoint, no events", "arm64.tracepoint.0.cost")
	both("Tracepoint, 1 event", "arm64.tracepoint.1.cost")
	both("Tracepoint, 64 events", "arm64.tracepoint.64.cost")
	both("kprobe, 16 events", "arm64.kprobe.16.cost")
	both("uprobe, 16 events", "arm64.uprobe.16.cost")

	heading("Open a probe, attach BPF and close on arm64, for each tool")
	for (i = 1; i in PROBES; i++) {
		attach_rows(PROBES[i] ", 1 tool", "attach." PROBES[i] ".1")
		attach_rows(PROBES[i] ", 16 tools", "attach." PROBES[i] ".16")
		attach_rows(PROBES[i] ", 16 tools that all open first", "attach-late." PROBES[i] ".16")
	}
}

function print_features() {
	heading("Stop and start an event on arm64")
	both("DISABLE and ENABLE, beside 4 events", "arm64.disable.4.cost")
	patched("PAUSE and RESUME, beside 4 events", "arm64.pause.4.cost")
	patched("PAUSE and RESUME, beside 64 events", "arm64.pause.64.cost")

	heading("A timer interrupt on arm64")
	both("No event excludes a context level", "arm64.interrupt.0.cost")
	patched("1 event excludes interrupts", "arm64.interrupt.1.cost")
	patched("4 events exclude interrupts", "arm64.interrupt.4.cost")
	patched("The part that a task-only event still counts", "arm64.interrupt.1.parts")
	derived("Counted at no context level, for each change of level", gap("split"))
	derived("The same for cpu-clock, whose steps are 16 ns", gap("split-clock"))

	heading("The spread of perf stat --repeat 20 under a changing interrupt load, in %")
	patched("instructions", "arm64.repeat.plain.spread")
	patched("instructions:T", "arm64.repeat.task.spread")

	heading("Reading a test_uncore event on arm64, from outside and inside the driver's CPU mask",
		"outside inside owner")
	row("A read", new("arm64.remote.outside.cost"), new("arm64.remote.inside.cost"), new("arm64.remote.owner.cost"))
	row("1,000 reads: IPIs", new("arm64.remote.outside.ipis"), new("arm64.remote.inside.ipis"))
	row("1,000 reads: wake-ups of the owner CPU", new("arm64.remote.outside.wakeups"),
	    new("arm64.remote.inside.wakeups"))
	row("A second of perf stat -I 2: IPIs", new("arm64.remote.stat-outside.ipis"),
	    new("arm64.remote.stat-inside.ipis"))
	row("A second of perf stat -I 2: wake-ups of the owner CPU", stat_wakeups("outside"), stat_wakeups("inside"))

	heading("Per-task data")
	both("fork and exit on arm64, with none in use", "arm64.forks.cost")
	patched("Opening a CPU event on arm64, for each of 500 threads", "arm64.system-wide.500.cost")
	patched("Opening a CPU event on arm64, for each of 5,000 threads", "arm64.system-wide.5000.cost")
	both("A round trip on the Intel model, no events", "x86.call-stacks.none.cost")
	both("The same with LBR call stacks on one process", "x86.call-stacks.one.cost")
	both("The same with LBR call stacks inherited by both", "x86.call-stacks.inherited.cost")

	heading("Taking a group of four to another thread on arm64")
	both("Open, read and close", "arm64.reopen.cost")
	move_rows("ATTACH, the old thread sleeps", "instructions")
	move_rows("ATTACH, software events", "faults")
	move_rows("ATTACH, tracepoints", "tracepoint")
	move_rows("ATTACH, with a mapped buffer", "mapped")
	move_rows("ATTACH, the old thread runs in user mode", "user")
	move_rows("ATTACH, the old thread runs in the kernel", "kernel")
}

function print_growth(    nr) {
	heading("Open and close on arm64, for each event")
	for (nr = 1000; nr <= 10000; nr *= 10) {
		both(commas(nr) " equal events, disabled", "arm64.open.disabled." nr ".cost")
		both(commas(nr) " equal events, enabled on a running task", "arm64.open.enabled." nr ".cost")
		patched(commas(nr) " equal events, with a wait before the closes", "arm64.scale.copies." nr ".cost")
		patched(commas(nr) " events in pairs that each share", "arm64.scale.pairs." nr ".cost")
		patched(commas(nr) " detached events", "arm64.scale.detached." nr ".cost")
		patched("3 events on each of " commas(nr / 10) " cgroups", "arm64.scale.cgroups." nr / 10 ".cost")
	}

	heading("Moving a large group on arm64, for each event")
	derived("100 events", new("arm64.scale.move.100.cost") / 100)
	derived("1,000 events", new("arm64.scale.move.1000.cost") / 1000)

	heading("Bytes of kernel memory on arm64 with one CPU, for each further event")
	both("An event that is compatible with no other", "arm64.memory.distinct.bytes")
	both("A copy of another event", "arm64.memory.copies.bytes")
	both("An event of a pair that shares", "arm64.memory.pairs.bytes")
	both("A copy on a cgroup", "arm64.memory.cgroups.bytes")
	patched("A detached event", "arm64.memory.detached.bytes")

	heading("Bytes of structures on x86")
	both("struct perf_event", "size.perf_event")
	patched("The part of struct perf_event that is for sharing", "size.perf_event_share")
	patched("struct perf_share_class, for each set of compatible events", "size.perf_share_class")
	patched("struct perf_shared_counter, for each CPU that needs one", "size.perf_shared_counter")
}

function goal(title, value, limit) {
	row(title, sprintf("%.4g", value), limit, value <= limit ? "met" : "missed")
}

function cost_ratio(name) { return new(name ".cost") / old(name ".cost") }
function patched_ratio(name, base) { return new("arm64." name ".cost") / new("arm64." base ".cost") }

function attach_goal(title, name) {
	goal(title ", patched / unpatched", cost_ratio("arm64." name), 1.05)
}

# The limits that the series was designed to. A change should not turn a "met" into a "missed".
function print_goals(    i) {
	heading("Design goals", "measured limit verdict")
	goal("A round trip with no events, patched / unpatched", cost_ratio("arm64.pipe.0"), 1.005)
	goal("A round trip with one event, patched / unpatched", cost_ratio("arm64.pipe.1"), 1.02)
	goal("Each further event, patched / unpatched", slope("patched", 2, 64) / slope("unpatched", 1, 4), 0.5)
	goal("Driver calls, 64 events / 2", new("arm64.driver.64.calls") / new("arm64.driver.2.calls"), 1)
	goal("Register accesses, 64 events / 2", new("x86.registers.64.calls") / new("x86.registers.2.calls"), 1)
	goal("Register writes in a round trip", new("x86.writes.1.calls") + new("x86.writes.64.calls"), 0)
	goal("1 perf stat on the workload, patched / bperf", against_bperf("task", 1), 0.5)
	goal("16 perf stat on the workload / 1 with bperf", added(OURS, "task", 16) / added(BPERF, "task", 1), 0.5)
	goal("1 perf stat, not swapped, patched / bperf", against_bperf("unswapped", 1), 1)
	goal("16 perf stat, not swapped, patched / bperf", against_bperf("unswapped", 16), 0.2)
	goal("3 perf stat on cgroups, patched / bperf", against_bperf("cgroups", 3), 0.25)
	goal("1 perf stat on cgroups, patched / bperf", against_bperf("cgroups", 1), 1)
	goal("1 perf stat on cgroups, patched / unpatched", added(OURS, "cgroups", 1) / added(PLAIN, "cgroups", 1), 0.5)
	goal("The default events, 16 perf stat / 2", added(OURS, "default", 16) / added(OURS, "default", 2), 1.1)
	goal("Added by 16 events patched / by 1 unpatched", (new("arm64.pipe.16.cost") - new("arm64.pipe.0.cost")) / \
	     (old("arm64.pipe.1.cost") - old("arm64.pipe.0.cost")), 0.6)
	for (i = 1; i in ARCHES; i++) {
		goal("Added by 1,000 events on a task / by 2, " ARCHES[i], flat(ARCHES[i], "task", 1000) / flat(ARCHES[i], "task", 2), 1.1)
		goal("Added by 1,000 events on cgroups / by 2, " ARCHES[i], flat(ARCHES[i], "cgroup", 1000) / flat(ARCHES[i], "cgroup", 2), 1.1)
	}
	goal("mmap() among 1,000 events / among 2", patched_ratio("flat.mmap.1000", "flat.mmap.2"), 1.1)
	goal("ATTACH among 1,000 events / among 2", patched_ratio("flat.move.1000", "flat.move.2"), 1.1)
	goal("16 perf stat -a, patched / bperf", against_bperf("all", 16), 0.05)
	goal("A tracepoint hit, 64 events patched / 1 unpatched",
	     new("arm64.tracepoint.64.cost") / old("arm64.tracepoint.1.cost"), 1.05)
	goal("A kprobe hit with 16 events, patched / unpatched", cost_ratio("arm64.kprobe.16"), 0.333)
	for (i = 1; i in PROBES; i++) {
		attach_goal("BPF on a " PROBES[i] ", 1 tool", "attach." PROBES[i] ".1")
		attach_goal("BPF on a " PROBES[i] ", 16 tools", "attach." PROBES[i] ".16")
		attach_goal("BPF on a " PROBES[i] ", 16 tools that all open first", "attach-late." PROBES[i] ".16")
	}
	goal("An open, 10,000 disabled events / 1,000", patched_ratio("open.disabled.10000", "open.disabled.1000"), 1.2)
	goal("PAUSE and RESUME / unpatched DISABLE and ENABLE", new("arm64.pause.4.cost") / old("arm64.disable.4.cost"), 0.33)
	goal("PAUSE and RESUME, beside 64 events / 4", patched_ratio("pause.64", "pause.4"), 1)
	goal("An interrupt in a task-only count / in a plain count",
	     new("arm64.interrupt.1.parts") / new("arm64.interrupt.0.cost"), 0.2)
	goal("Instructions added to an interrupt that nobody excludes",
	     new("arm64.interrupt.0.cost") - old("arm64.interrupt.0.cost"), 2)
	goal("IPIs and wake-ups for reads inside the mask", new("arm64.remote.inside.ipis") + \
	     new("arm64.remote.inside.wakeups") + new("arm64.remote.stat-inside.ipis") + stat_wakeups("inside"), 0)
	goal("A read inside the mask / on the owner CPU", patched_ratio("remote.inside", "remote.owner"), 1.15)
	goal("fork and exit, patched / unpatched", cost_ratio("arm64.forks"), 1.005)
	goal("Task data for each thread, 5,000 threads / 500", patched_ratio("system-wide.5000", "system-wide.500"), 1.2)
	goal("ATTACH / unpatched open, read and close", new("arm64.move.instructions.cost") / old("arm64.reopen.cost"), 0.35)
	goal("Sleeps in a move off a sleeping thread", new("arm64.move.instructions.sleeps") + \
	     new("arm64.move.faults.sleeps") + new("arm64.move.tracepoint.sleeps"), 0)
	goal("Bytes of struct perf_event that are for sharing", new("size.perf_event_share"), 64)
}

END {
	PLAIN = "unpatched.x86.stat"
	OURS = "patched.x86.stat"
	BPERF = "unpatched.x86.bperf"
	split("1 2 4 8 16", TOOL_COUNTS)
	split("kprobe uprobe", PROBES)
	split("arm64 x86", ARCHES)
	FLAT["task"] = "A round trip, events on a task"
	FLAT["cgroup"] = "A round trip, events on cgroups"
	FLAT["spin"] = "A loop with its ticks"
	FLAT["mmap"] = "mmap() and munmap() of one more"
	FLAT["move"] = "ATTACH of one more"

	write_tables()
	write_chart()
	print_sharing()
	print_features()
	print_growth()
	print_goals()
}
