"""How fast, how many threads, and how much memory."""
import re
import subprocess
import time

from costs import DEPTH
from harness import PATIENCE, PMP, build, count, parse_folded, spawned, started
from measure import cost, peak_megabytes, report_figure, spread, table


def gauge(threads):
    return started(build("gauge.c"), threads - 1, DEPTH, 600)


def rate(brief):
    """The highest rate, on one busy thread"""
    seconds = 0.2 if brief else 3

    def kept(hertz):
        with gauge(1) as target:
            spent = cost(PMP, f"--freq={hertz}", f"--duration={seconds}", "--format=folded", target.pid)
        return 100 * count(parse_folded(spent.output), rf"(descend;){{{DEPTH}}}spin") / (hertz * seconds)
    return table(["Asked, Hz", "Ticks that gave a whole stack, %"],
                 [[f"{hertz:,}", spread((kept(hertz) for _ in range(1 if brief else 3)), ".1f")]
                  for hertz in (1000, 5000, 10000)])


def scaling(brief):
    """Cost against the number of threads, at 100 Hz"""
    seconds = 0.3 if brief else 4

    def row(kind, threads, running):
        with running as target:
            spent = cost(PMP, f"--duration={seconds}", target.pid)
        ticks, samples = (report_figure(spent.output, name) for name in ("ticks", "samples"))
        return [f"{threads:,} {kind}", f"{ticks / seconds:.0f}", f"{spent.cpu_seconds / ticks * 1e6:,.0f}",
                f"{spent.cpu_seconds / samples * 1e6:.2f}"]
    return table(["Threads", "Ticks a second", "CPU a tick, µs", "CPU a sample, µs"],
                 [row("(one busy)", n, gauge(n)) for n in ([100] if brief else [100, 1000, 10000])] +
                 [row("(all busy)", n, started(build("crowd.c"), n, 600)) for n in ([4] if brief else [4, 16, 64])])


def peaks_and_report(running, *options):
    with running as target, spawned(PMP, "--top=1", *options, target.pid, stderr=subprocess.STDOUT) as profiler:
        peaks = [0]
        while profiler.poll() is None:
            peaks.append(max(peaks[-1], peak_megabytes(profiler.pid)))
            time.sleep(0.02)
        report = profiler.communicate(timeout=PATIENCE)[0]
    assert profiler.returncode == 0, report
    return peaks, report


def memory(brief):
    """Peak memory of all of pmp's processes"""
    scale = 0.01 if brief else 1
    runs = [("64 threads", peaks_and_report(gauge(64), f"--max={int(500 * scale)}"))]
    runs += [("1,000 threads", peaks_and_report(gauge(1000), "--freq=2000", f"--max={int(ticks * scale)}"))
             for ticks in (1000, 10000)]
    runs += [("a new stack of 900 frames in every sample",
              peaks_and_report(started(build("wander.c")), "--freq=10000", f"--duration={120 * scale}"))]

    def overflow(report):
        return "".join(re.findall(r"^(?:#|pmp:) (.*overflow.*)", report, re.M)) or "none"
    return table(["Target", "Samples", "Peak at 3/4 of the run, MB", "Peak, MB", "Overflow reported"],
                 [[name, f"{report_figure(report, 'samples'):,}", f"{peaks[len(peaks) * 3 // 4]:.1f}",
                   f"{peaks[-1]:.1f}", overflow(report)] for name, (peaks, report) in runs])
