"""Launching a command, counting calls, and sampling a whole system."""
import contextlib
import os
import re
import sys
import time
from pathlib import Path
from statistics import median

from harness import PATIENCE, PMP, build, count, execute, need, parse_folded, run, spawned, started
from measure import Missing, cost, cpu_of_children, peak_megabytes, spread, table


def launch(brief):
    """What `pmp -- COMMAND` adds to a command's time"""
    def added(*command):
        return spread((1000 * (cost(PMP, "--", *command).seconds - cost(*command).seconds)
                       for _ in range(2 if brief else 21)), ".1f")
    return table(["Command", "Added, ms"], [["`true`", added("true")], ["`sleep 0.1`", added("sleep", 0.1)]])


def calls(brief):
    """The cost of a counted call"""
    def microseconds(number, *tool):
        def timed(times):
            spent = cost(*tool, build("chain.c"), "count", times)
            assert re.search(rf"\b{times} +counted\b", spent.output), f"a wrong count:\n{spent.output}"
            return spent.seconds
        return [1e6 * (timed(number + 1) - timed(1)) / number for _ in range(1 if brief else 3)]

    ours = microseconds(5000 if brief else 300000, PMP, "--count=counted", "--format=calls", "--")
    rows = [["pmp --count", spread(ours), "1"]]
    try:
        theirs = microseconds(500 if brief else 30000, need("ltrace"), "-c", "-L", "-x", "counted", "-o", "/dev/stdout")
        rows.append(["ltrace -c", spread(theirs), f"{median(theirs) / median(ours):.1f}"])
    except Missing:
        rows.append(["ltrace -c", "missing"])
    return table(["Tool", "µs a call", "Against pmp"], rows)


def system(brief):
    """`--all` at 100 Hz over 200 processes, two of them busy, as others come and go"""
    namespace = [need("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    if execute(*namespace, "true").returncode != 0:
        raise Missing("the right to make a PID namespace, which root has")
    return run(*namespace, sys.executable, "-B", Path(__file__), 1 if brief else 20, timeout=300)


def sample_own_namespace(seconds):
    assert os.getpid() == 1, "this samples every process, so it runs only in a PID namespace of its own"
    with contextlib.ExitStack() as running:
        for _ in range(197):
            running.enter_context(spawned("sleep", 600, stdout=None))
        for _ in range(2):
            running.enter_context(started(build("chain.c"), "spin"))
        running.enter_context(spawned("sh", "-c", "while sleep 0.05; do :; done", stdout=None))
        before = cpu_of_children()
        with spawned(PMP, "--all", f"--duration={seconds}", "--format=folded") as profiler:
            peaks = []
            for _ in range(2):
                time.sleep(0.45 * seconds)
                peaks.append(peak_megabytes(profiler.pid))
            stacks = parse_folded(profiler.communicate(timeout=PATIENCE)[0])
        assert profiler.returncode == 0, "pmp --all failed"
        cpu = cpu_of_children() - before
    return table(["Share of a CPU", "Peak at 45% of the run, MB", "At 90%, MB", "Whole busy stacks a second"],
                 [[f"{cpu / seconds:.1%}", *(f"{peak:.1f}" for peak in peaks),
                   f"{count(stacks, 'main;outer;middle;inner') / seconds:.0f}"]])


if __name__ == "__main__":
    print(sample_own_namespace(float(sys.argv[1])))
