"""What a sample costs the target, and the profiler, beside the floor and the peers."""
import signal
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

import samplers
from harness import PROGRAMS, SYSTEM_PYTHON, build, python, started
from measure import FAILURES, Missing, spread, table

DEPTH = 30
HEADER = ["Threads", "Sampler", "Stall, µs", "Stall / floor", "CPU a tick, µs", "CPU / floor", "Whole stacks",
          "Ticks a second"]


@dataclass
class Reading:
    stall: float  # microseconds
    cpu: float  # microseconds a tick
    whole: float  # the share of the busy thread's stacks; None if the sampler gives none
    rate: float


def read_gauge(gauge, sampler, ticks):
    with started(*gauge) as target:
        target.send_signal(signal.SIGUSR1)
        spent, stacks = sampler(target.pid, ticks)
        target.terminate()
        gaps = [float(line) for line in target.stdout]
    whole = None
    if stacks is not None:
        busy = {stack: samples for stack, samples in stacks.items() if "spin" in stack}
        ticks = sum(busy.values())
        assert ticks, "it never saw the busy thread"
        whole = sum(samples for stack, samples in busy.items() if stack.count("descend") >= DEPTH) / ticks
    # Each tick makes one long gap, so this is the median of them.
    stall = gaps[ticks // 2] if len(gaps) > ticks // 2 else 0
    return Reading(stall, spent.cpu_seconds / ticks * 1e6, whole, ticks / spent.seconds)


def compare(gauge, contenders, brief):
    """Readings by name, the floor's first, taken in turns so that each has a floor of its own moment.

    A peer that is missing, or fails, gets the reason in place of its readings.
    """
    readings, excuses = defaultdict(list), {}
    for _ in range(1 if brief else 3):
        for name, sampler in {"floor": samplers.floor, **contenders}.items():
            try:
                if name not in excuses:
                    readings[name].append(read_gauge(gauge, sampler, 20 if brief else 200))
            except Missing as why:
                excuses[name] = f"missing: {why}"
            except FAILURES as why:
                if name.startswith(("floor", "pmp")):
                    raise
                excuses[name] = "failed: " + str(why).strip().splitlines()[-1].replace("|", "/")[:80]
    return {**readings, **excuses}


def rows(threads, readings):
    for name, own in readings.items():
        if isinstance(own, str):
            yield [threads, name, own]
            continue
        pairs = list(zip(own, readings["floor"]))
        yield [threads, name,
               f"{median(one.stall for one in own):,.0f}", spread(a.stall / b.stall for a, b in pairs),
               f"{median(one.cpu for one in own):,.0f}", spread((a.cpu / b.cpu for a, b in pairs), ".1f"),
               "" if own[0].whole is None else f"{min(one.whole for one in own):.0%}",
               f"{median(one.rate for one in own):.3g}"]


def idle_cost(by_threads):
    fewest, most = min(by_threads), max(by_threads)
    extra = median(a.cpu - b.cpu for a, b in zip(by_threads[most]["pmp"], by_threads[fewest]["pmp"]))
    return f"\nEach idle thread costs pmp {extra / (most - fewest):.2f} µs of CPU a tick.\n"


def native(brief):
    """Native stacks at 100 Hz, 30 frames deep"""
    contenders = {"pmp": samplers.pmp, "pmp --stop=never": samplers.pmp_never_stopping,
                  "perf record --call-graph dwarf": samplers.perf, "eu-stack": samplers.eu_stack, "gdb": samplers.gdb,
                  "no sampler": samplers.nothing}
    by_threads = {threads: compare([build("gauge.c"), threads - 1, DEPTH, 600], contenders, brief)
                  for threads in ([1, 64] if brief else [1, 64, 1000])}
    return table(HEADER, [row for item in by_threads.items() for row in rows(*item)]) + idle_cost(by_threads)


def mixed(brief):
    """Mixed Python and native stacks at 100 Hz, 30 frames deep"""
    def on(interpreter, contenders):
        by_threads = {threads: compare([interpreter, PROGRAMS / "python/pygauge.py", threads - 1, DEPTH, 600],
                                       {"pmp": samplers.pmp, **contenders}, brief)
                      for threads in ([1, 4] if brief else [1, 64])}
        return table(HEADER, [row for item in by_threads.items() for row in rows(*item)]) + idle_cost(by_threads)

    text = "On the system's Python:\n\n" + on(SYSTEM_PYTHON, {"py-spy --native": samplers.py_spy,
                                                              "austinp": samplers.austinp})
    text += "\nOn Python 3.15, whose own sampler gives no native frames:\n\n"
    try:
        return text + on(python("3.15"), {"profiling.sampling --blocking": samplers.python_sampling})
    except Missing as why:
        return text + f"Missing: {why}."
