"""Brief work gets its true time, or a note."""
import re
import subprocess

import pytest

from harness import (PATIENCE, build, count, need_free_ptrace, parse_folded, read_line, share, spawned, started,
                     wait_until)
from perf_events import need_kernel_sight, pmp_in_mode

pytestmark = pytest.mark.alone


def measure(stop, arguments, folder):
    """The sampled and the true seconds in early() and late(), the stacks, and what pmp said."""
    need_kernel_sight()
    need_free_ptrace()
    saved = folder / "p.folded"
    with started(build("bursts.c"), *arguments.split(), stdin=subprocess.PIPE) as target, spawned(
            *pmp_in_mode(stop), "--freq=1000", "--children", "--interval=500ms", "-o", saved, "-o", folder / "p.txt",
            target.pid, stderr=subprocess.PIPE) as profiler:
        wait_until(lambda: saved.exists() and saved.stat().st_size, "the first samples")
        target.stdin.close()
        true = [float(word) for word in read_line(target).split()]
        said = profiler.communicate(timeout=PATIENCE)[1]
    stacks, heading = parse_folded(saved.read_text()), (folder / "p.txt").read_text()
    tick = float(re.search(r"of ([\d.]+) seconds", heading)[1]) / int(re.search(r"(\d+) ticks at", heading)[1])
    return [count(stacks, f"(^|;){name}(;|$)") * tick for name in ("early", "late")], true, stacks, said


# How much of a short life is seen depends on pmp's own speed, which the sanitizers cut.
SHORT_LIVES = [pytest.param(f"{kind} 2 3000", marks=pytest.mark.unsanitized) for kind in ("threads", "processes")]


@pytest.mark.parametrize("stop", ["auto", "never"])
@pytest.mark.parametrize("arguments", ["wakers 4 800", *SHORT_LIVES, "handover 2 300", "fork 2"])
def test_brief_work_gets_its_time(arguments, stop, tmp_path):
    sampled, true, stacks, _ = measure(stop, arguments, tmp_path)
    assert sampled == pytest.approx(true, rel=0.35)
    assert share(stacks, r"\[unknown code\]") < 1


@pytest.mark.parametrize("arguments", ["threads 2 30", "threads 2 700", "processes 2 30", "handover 2 6"])
def test_work_too_brief_to_measure_is_called_so(arguments, tmp_path):
    _, _, stacks, said = measure("auto", arguments, tmp_path)
    assert re.search("bursts .* too brief to measure", said)
    assert share(stacks, r"\[unknown code\]") < 1
