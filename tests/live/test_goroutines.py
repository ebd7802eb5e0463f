"""Goroutines as tasks, from the system's Go and the newest."""
import os
import re
import shutil
import signal
import struct

import pytest

from harness import build, count, folded, need, pmp, run, share, started, total, wait_asleep

COMPILERS = ["go", "go-newest"]


def program(compiler, *flags):
    return build("goroutines.go", compiler=compiler, flags=" ".join(flags))


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flags", ["", "-ldflags=-s -buildmode=pie"])
def test_parked_ones_agree_with_gos_own_profile(compiler, flags):
    with started(program(compiler, flags), "parked") as target:
        wait_asleep(target.pid)
        stacks = folded("--tasks", "--by=wait", "--max=1", target.pid)
        report = pmp("--tasks", "--max=10", target.pid).stdout
        unasked = pmp("--max=1", target.pid).stdout
    assert total(stacks) == int(target.ready) == 155, report
    assert re.search("has goroutines.*Add --tasks", unasked)
    assert count(stacks, r"^\[(semacquire|sync.Mutex.Lock)\];runtime.goexit;main.update;.*lockSlow") == 100
    assert count(stacks, r"^\[chan receive\];runtime.goexit;.*main.consume;runtime.chanrecv1") == 50
    assert count(stacks, r"^\[IO wait\];runtime.goexit;.*main.accept;") == 1
    assert count(stacks, r"^\[read pipe\];runtime.goexit;main.inSystemCall;") == 1
    assert count(stacks, r"^\[sleep\];runtime.goexit;.*?(main.dive;){701}main.slowFlush") == 1
    assert re.search(r"1\. 100 tasks wait for a (lock|mutex), in main.update", report)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_three_that_share_one_cpu_take_turns(compiler):
    with started(program(compiler), "busy") as target:
        stacks = folded("--tasks", "--state=running", "--max=100", target.pid)
    assert total(stacks) == pytest.approx(300, abs=10)
    assert share(stacks, "^runtime.goexit;main.spin") > 90
    assert share(stacks, "asyncPreempt") == pytest.approx(67, abs=10)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_brief_ones_are_never_mixed_up(compiler):
    with started(program(compiler), "churn") as target:
        stacks = folded("--tasks", "--freq=500", "--max=400", target.pid)
    assert count(stacks, "main.update") == 101 * 400
    assert count(stacks, "main.left;main.leftLeaf") and count(stacks, "main.right;main.rightLeaf")
    assert not count(stacks, r"main\.left.*main\.right|main\.right.*main\.left")
    assert share(stacks, "truncated") < 5
    assert share(stacks, r"^\[truncated\];") < 1, "a torn stack is read again, even if it was met before"


def test_an_absurd_list_ends_quickly():
    path = program("go")
    address = int(re.search(r"(\w+) \w runtime.allgs$", run(need("nm"), path), re.M)[1], 16)
    with started(path, "parked") as target:
        os.kill(target.pid, signal.SIGSTOP)
        with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), struct.pack("Q", 1 << 60), address + 8)
        report = pmp("--tasks", "--max=2", target.pid).stdout
    assert "has over 200000 goroutines" in report and "main.update" in report


def test_an_old_version_is_refused_by_name(tmp_path):
    path = shutil.copy(program("go"), tmp_path / "old")
    version = run(need("go"), "env", "GOVERSION").strip().encode()
    path.write_bytes(path.read_bytes().replace(version, b"go1.16".ljust(len(version), b"x")))
    with started(path, "parked") as target:
        assert re.search("cannot read the goroutines of this go1.16", pmp("--tasks", "--max=1", target.pid).stdout)
