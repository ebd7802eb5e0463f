"""Targets that cost the most, or are the hardest to see."""
import tempfile

import samplers
from costs import HEADER, compare, rows
from harness import PMP, PROGRAMS, SYSTEM_PYTHON, build, count, need, parse_folded, python, share, started
from measure import Missing, cost, report_figure, spread, table


def deep(brief):
    """Python 900 frames deep, at 100 Hz"""
    lines = []
    for version in "3.8", "3.12":
        try:
            gauge = [python(version), PROGRAMS / "python/pygauge.py", 0, 900, 600]
            lines += rows(version, compare(gauge, {"pmp": samplers.pmp}, brief))
        except Missing as why:
            lines.append([version, f"missing: {why}"])
    return table(["Python", *HEADER[1:]], lines)


def blame(brief):
    """Six threads that queue for one mutex, at 100 Hz"""
    ticks = 20 if brief else 200

    def perf(pid):
        """It records each thread that goes to sleep, but not for whom."""
        with tempfile.TemporaryDirectory() as folder:
            return samplers.pinned(need("perf"), "record", "--no-buildid-cache", "--no-bpf-event", "--count=1",
                                   "--event=context-switches", "--call-graph=dwarf", f"--output={folder}/data",
                                   f"--pid={pid}", "--", "sleep", ticks / samplers.RATE), None

    def row(name, sampler):
        costs, known = [], []
        for _ in range(1 if brief else 3):
            with started(build("locks.c"), "convoy", "mutex") as target:
                try:
                    spent, stacks = sampler(target.pid)
                except Missing as why:
                    return [name, f"missing: {why}"]
            costs.append(spent.cpu_seconds / ticks * 1e6)
            if stacks:
                waits = parse_folded(spent.output)
                known.append(100 * count(waits, "mutex_lock;.*;(slow_disk|checksum)") / count(waits, "mutex_lock"))
        return [name, spread(costs, ",.0f"), spread(known, ".0f") if known else "0"]

    return table(["Sampler", "CPU a tick, µs", "Waits that show what the holder does, %"],
                 [row("pmp --blame", lambda pid: samplers.pmp(pid, ticks, "--blame")),
                  row("perf record -e context-switches --call-graph dwarf", perf)])


def gaps(brief):
    """What a run does not see"""
    def missed():
        report = cost(PMP, "--text", "--", "sleep", 0.3 if brief else 10).output
        lost = report_figure(report, "ticks missed")
        return 100 * lost / (lost + report_figure(report, "ticks"))

    def unknown(stop):
        with started(SYSTEM_PYTHON, PROGRAMS / "python/short_calls.py") as target:
            spent = samplers.pinned(PMP, f"--stop={stop}", "--freq=1000", f"--max={100 if brief else 1000}",
                                    "--frames=python", "--format=folded", target.pid)
        return share(parse_folded(spent.output), r"\[unknown|\[truncated")

    runs = range(1 if brief else 3)
    return table(["What", "%"], [
        ["Ticks missed for `sleep 10`", spread(missed() for _ in runs)],
        ["Samples of short Python calls with an unknown frame", spread((unknown("auto") for _ in runs), ".0f")],
        ["The same with `--stop=never`", spread((unknown("never") for _ in runs), ".0f")]])
