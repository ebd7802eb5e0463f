"""--tasks: a large dump, the rate, and the pause."""
import json
import tempfile
from pathlib import Path

from harness import PMP, PROGRAMS, SYSTEM_PYTHON, python, started
from measure import cost, report_figure, spread, table

SCENES = PROGRAMS / "python" / "task_scenes.py"


def dump(size, rounds):
    """CPython has a reader of its own from 3.14."""
    reader = python("3.14")
    with started(reader, SCENES, "crowd", size) as target:
        pairs = [(cost(PMP, "--tasks", "--max=1", target.pid), cost(reader, "-m", "asyncio", "ps", target.pid))
                 for _ in range(rounds)]
    assert all(ours.output.count("\nTask ") == size + 1 for ours, _ in pairs), "the dump lacks tasks"
    return [[f"A dump of {size:,} tasks, ms", spread((1000 * ours.seconds for ours, _ in pairs), ".0f")],
            ["`python -m asyncio ps`, as a multiple of that",
             spread((theirs.seconds / ours.seconds for ours, theirs in pairs), ".1f")]]


def rate(size, seconds, rounds):
    with started(SYSTEM_PYTHON, SCENES, "crowd", size) as target:
        runs = [cost(PMP, "--tasks", f"--duration={seconds}", target.pid) for _ in range(rounds)]
    slowed = sum("too many tasks" in run.output for run in runs)
    return [f"{size:,} tasks, 5 of them busy, at 100 Hz",
            spread((report_figure(run.output, "ticks") / seconds for run in runs), ".1f") + "% of ticks, for " +
            spread((100 * run.cpu_seconds / seconds for run in runs), ".0f") +
            f"% of a CPU; read less often in {slowed} of {rounds} runs"]


def pause(seconds, rounds):
    def microseconds(*options):
        saved = Path(folder) / "run.json"
        cost(PMP, *options, f"--duration={seconds}", "-o", saved, target.pid)
        run = json.loads(saved.read_text())["run"]
        return 1e6 * run["suspended_seconds"] / run["ticks"]

    with tempfile.TemporaryDirectory() as folder, started(SYSTEM_PYTHON, SCENES, "busy") as target:
        pairs = [(microseconds("--tasks"), microseconds()) for _ in range(rounds)]
    return ["The running thread's pause, with `--tasks` / without", spread(ours / plain for ours, plain in pairs)]


def tasks(brief):
    """asyncio tasks"""
    seconds, rounds = (0.3, 1) if brief else (3, 5)
    return table(["What", "Measured"], [*dump(500 if brief else 10000, rounds), rate(1000, seconds, rounds),
                                        rate(2000 if brief else 10000, seconds, rounds), pause(seconds, rounds)])
