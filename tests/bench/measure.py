"""What the sections share: the cost of a command, and tables."""
import contextlib
import ctypes
import os
import re
import resource
import shlex
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import execute

Missing = pytest.skip.Exception  # raised by the harness for an absent tool
FAILURES = (AssertionError, OSError, subprocess.SubprocessError)
PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Cost:
    output: str
    seconds: float
    cpu_seconds: float


def adopt_orphans():
    """Makes a helper that outlives its profiler our child, so that its CPU time is counted too."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children(pid):
    return {int(child) for listing in Path(f"/proc/{pid}/task").glob("*/children")
            for child in listing.read_text().split()}


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(*argv, statuses=(0,), **options):
    """Runs a command; the CPU time covers every process that it made."""
    known, cpu, start = children(os.getpid()), cpu_of_children(), time.monotonic()
    done = execute(*argv, timeout=300, **options)
    seconds = time.monotonic() - start
    for orphan in children(os.getpid()) - known:
        os.waitpid(orphan, 0)
    if done.returncode != 0 and "perf_event_paranoid" in done.stderr:
        raise Missing("the right to use perf events")
    assert done.returncode in statuses, f"{shlex.join(done.args)} exited {done.returncode}:\n{done.stderr}"
    return Cost(done.stdout, seconds, cpu_of_children() - cpu)


def on_first_cpu():
    """The gauges spin on the last one."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def peak_megabytes(pid):
    """The peak resident size so far of a process and its descendants. Shared pages count in each."""
    with contextlib.suppress(OSError):
        if own := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(own[1]) / 1024 + sum(map(peak_megabytes, children(pid)))
    return 0


def report_figure(report, name):
    """A number in the header of pmp's text report: "ticks", "samples", "ticks missed"."""
    found = re.search(r"([\d,]+) " + re.sub(r"s\b", "s?", name, count=1), report)  # "1 tick missed" too
    assert found, f"the report does not count {name}:\n{report}"
    return int(found[1].replace(",", ""))


def spread(values, form=".2f"):
    """The median, and the range in brackets."""
    values = list(values)
    middle = f"{statistics.median(values):{form}}"
    return f"{middle} ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else middle


def table(header, rows):
    """Markdown. A short row, such as one that says "missing", is padded."""
    lines = [header, ["---"] * len(header), *([*row, *[""] * (len(header) - len(row))] for row in rows)]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
