"""What a link register makes hard: sleepers in leaf functions, signed return addresses. Most of it runs anywhere."""
import os
from pathlib import Path

import pytest

from harness import ON_ARM64, build, count, execute, folded, pmp, share, spawned, started, status_field, wait_asleep

on_arm64 = pytest.mark.skipif(not ON_ARM64, reason="needs ARM64")


def sample_asleep(program, mode):
    def wakings():
        return [status_field(tid, "voluntary_ctxt_switches") for tid in os.listdir(f"/proc/{target.pid}/task")]

    with started(program, mode) as target:
        wait_asleep(target.pid)
        before = wakings()
        stacks = folded("--max=3", target.pid)
        assert wakings() == before
    return stacks


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2"), ("gcc", "-O0"), ("gcc", "-O2 -static"), ("gcc", "-O2 -fno-plt"), ("clang", "-O2"),
    ("gcc", "-O2 -fomit-frame-pointer"), pytest.param("gcc", "-O2 -mbranch-protection=standard", marks=on_arm64),
])
def test_a_sleeper_in_a_leaf_gives_its_whole_stack_unwoken(compiler, flags):
    program = build("leaf_sleeper.c", flags=flags, compiler=compiler)
    for mode, stack in {"first": "main;first", "second": "main;second", "tail": "main;tail(;jump)?",
                        "growing": "main;growing", "twice": "main;twice", "thread": "alone"}.items():
        if mode in ("tail", "twice", "thread") and "-fno-plt" in flags:  # the address is loaded long before
            stack = rf"({stack}|\[truncated\])"
        stacks = sample_asleep(program, mode)
        assert count(stacks, f"^{stack};(syscall|jump)$") == 3, stacks


def test_callers_that_cannot_be_told_apart_are_not_guessed():
    stacks = sample_asleep(build("leaf_sleeper.c"), "twins")
    assert count(stacks, r"^(other_twin|\[truncated\]);syscall$") == 3, stacks


@on_arm64
@pytest.mark.parametrize("options", [[], ["--libunwind"], ["--framepointer"], ["--stop=never"]], ids=str)
@pytest.mark.parametrize("flags", ["-mbranch-protection=standard", "-mbranch-protection=pac-ret+leaf+b-key",
                                   "-mbranch-protection=standard -march=armv8.3-a -fno-asynchronous-unwind-tables "
                                   "-fno-unwind-tables"])
def test_signed_return_addresses(flags, options):
    if "paca" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this CPU has no pointer authentication")
    for mode in "spin", "epoll":
        with started(build("chain.c", flags=f"-O2 {flags}"), mode) as target:
            if mode == "epoll":
                wait_asleep(target.pid)
            stacks = folded("--max=20", *options, target.pid)
        assert share(stacks, "^main;outer;middle;inner") > 90, stacks


@on_arm64
def test_a_32_bit_program_is_unknown_and_never_stopped():
    program = build("spin_32.S", flags="--target=armv7-linux-gnueabi -nostdlib -static -fuse-ld=lld", compiler="clang")
    try:
        execute(program, "exit")
    except OSError:
        pytest.skip("this CPU runs no 32-bit programs")
    with spawned(program) as target:
        before = status_field(target.pid, "voluntary_ctxt_switches")
        report = pmp("--max=20", target.pid)
        assert int(status_field(target.pid, "voluntary_ctxt_switches")) - int(before) < 5
    assert "32-bit" in report.stdout + report.stderr
    assert "[truncated]" in report.stdout and "_start" not in report.stdout
