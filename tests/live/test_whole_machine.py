"""--all as root on a host, where events watch whole CPUs. Only the emulated machine has nobody else on it."""
import os
import re
from pathlib import Path

import pytest
from harness import (EMULATED, PATIENCE, PMP, build, count, execute, parse_folded, run, share, spawned, started,
                     wait_until)

pytestmark = pytest.mark.skipif(not EMULATED, reason="needs a machine of its own")

CHAIN = "main;outer;middle;inner"


def seconds_run(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def profile_during(work, *options):
    with spawned(PMP, "--all", "--format=folded", *options) as profiler:
        tasks = Path(f"/proc/{profiler.pid}/task")
        wait_until(lambda: "pmp-tick\n" in [path.read_text() for path in tasks.glob("*/comm")], "the first tick")
        work()
        events = [path for path in Path(f"/proc/{profiler.pid}/fd").iterdir() if "perf_event" in os.readlink(path)]
        assert len(events) == 2 * os.cpu_count(), "a ring and a clock for each CPU"
        profiler.terminate()
        return parse_folded(profiler.communicate(timeout=PATIENCE)[0])


def test_a_process_gets_samples_for_its_cpu_time_and_a_sleeper_none():
    with started(build("chain.c", name="busy"), "spin") as busy, started(build("chain.c", name="idle"), "epoll"):
        def work():
            nonlocal start
            start = seconds_run(busy.pid)
            wait_until(lambda: seconds_run(busy.pid) > start + 5, "the target to run")

        start = None
        stacks = profile_during(work)
    assert count(stacks, f"^busy .*{CHAIN}") == pytest.approx(500, rel=0.3)
    assert not count(stacks, "^(idle|pmp|swapper)")


def test_a_process_that_has_come_and_gone_has_its_names():
    program = build("chain.c", name="passing")
    stacks = profile_during(lambda: execute("timeout", 3, program, "spin"))
    assert count(stacks, f"^passing .*{CHAIN}") > 50


def test_the_kernel_and_its_own_threads_are_named(tmp_path):
    def work():
        execute("timeout", 3, build("two_sides.c"))
        run("sh", "-c", "dd if=/dev/zero of=filler bs=1M count=200 && sync && rm filler", cwd=tmp_path)

    stacks = profile_during(work, "--kernel")
    assert count(stacks, r"^two_sides .*main;in_kernel;read;(\w+_\[k\];){2}") > 10
    workers = {stack: samples for stack, samples in stacks.items() if re.match("kworker", stack[0])}
    assert share(workers, r";worker_thread_\[k\]") > 50 and not count(workers, "truncated")
