"""The timeline, stalls and the flight recorder."""
import os
import tempfile
import time
from pathlib import Path

from harness import PATIENCE, PMP, build, need, run, spawned, started
from limits import gauge
from measure import cost, peak_megabytes, report_figure, table
from timed import exported, order, recording, turning


def made_up(ticks, busy, idle, path):
    printed = run(PMP.parent / "bench/long_timeline", ticks, busy, idle, path, timeout=300)
    return [float(word) for word in printed.split()]


def cpu_rows(brief, folder):
    for busy, running in (1, gauge(1)), (8, started(build("crowd.c"), 8, 600)):
        with running as target:
            spent = cost(PMP, f"--duration={0.3 if brief else 5}", target.pid)
        whole = spent.cpu_seconds / report_figure(spent.output, "ticks") * 1e6
        own = made_up(3000 if brief else 60000, busy, 0, folder / "p.pprof")[0]
        yield [f"CPU a tick, {busy} busy", f"{own:.1f} µs, {100 * own / whole:.1f}% of a real tick's {whole:.0f}"]


def hour_rows(brief, folder):
    saved, peak, ticks = folder / "p.pprof", folder / "peak", 3000 if brief else 360000
    _, megabytes, buckets = made_up(ticks, 8, 192, saved)
    yield ["An hour of 200 threads, 8 busy", f"{megabytes:.0f} MB of memory, {'' if buckets else 'not '}coarsened; "
           f"a file of {saved.stat().st_size / 1e6:.1f} MB"]
    for name, options, samples in ("Opening it", [], 200 * ticks), ("Its last 10 s", ["--since=-10"], 200 * 1000):
        spent = cost(need("time"), "-f", "%M", "-o", peak, PMP, "--load", saved, *options)
        assert report_figure(spent.output, "samples") == samples, spent.output
        yield [name, f"{spent.seconds:.2f} s, {int(peak.read_text()) / 1024:.0f} MB"]


def trigger_rows(brief, folder):
    triggers = [f"--trigger={when}" for when in ("stall:5s", "deadlock", "blocked:500", "frame:absent", "cpu:900")]
    with gauge(100) as target, spawned(PMP, *triggers, "--keep=1s", "--freq=1000", f"--max={1000 if brief else 100000}",
                                       "--format=threads", "-o", folder / "%n.pprof", target.pid) as profiler:
        looks = []
        while profiler.poll() is None:
            time.sleep(0.1)
            looks.append((peak_megabytes(profiler.pid), len(os.listdir(f"/proc/{profiler.pid}/fd"))))
        report = profiler.communicate(timeout=PATIENCE)[0]
    some = [looks[len(looks) * tenths // 10] for tenths in (1, 5, 7, 9)]
    yield [f"Five triggers over {report_figure(report, 'samples'):,} samples, at 10, 50, 70 and 90% of the run",
           f"{', '.join(f'{size:.1f}' for size, _ in some)} MB; {', '.join(str(open) for _, open in some)} descriptors"]


def accuracy_rows(brief, folder):
    truths = []
    with turning() as target, recording(folder, "-o", folder / "p.pprof", target.pid) as profiler:
        for number in range(2 if brief else 30):
            truths.append(order(target, f"{'csl'[number % 3]} {200 + 7 * number}"))
            profiler.let_pass(70)
        profiler.finish()
    profile = exported("--load", folder / "p.pprof")
    stalls, zero = profile["stalls"], profile["run"]["start_time"]
    pairs = [(zero + stall["start"] - start, stall["seconds"] - (end - start)) for stall in stalls
             for start, end in truths if start - 0.2 < zero + stall["start"] < end]
    assert pairs, "no stall was found"
    start, length = (100 * max(map(abs, errors)) for errors in zip(*pairs))
    yield [f"{len(truths)} stalls of 200 to 400 ms", f"{len(pairs)} found, {len(stalls) - len(pairs)} false; "
           f"at worst {start:.1f} ticks off in start, {length:.1f} in length"]


def timeline(brief):
    """The timeline, at 100 Hz"""
    with tempfile.TemporaryDirectory() as folder:
        parts = cpu_rows, hour_rows, trigger_rows, accuracy_rows
        return table(["What", "Measured"], [row for rows in parts for row in rows(brief, Path(folder))])
