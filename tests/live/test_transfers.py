"""By default no transfer is cut short; where a pause does cut one, pmp says so."""
import re
import subprocess

import pytest

from harness import PATIENCE, PMP, SYSTEM_PYTHON, build, count, execute, parse_folded, read_line, started, total
from perf_events import need_kernel_sight, need_perf_events, plain_user, pmp_in_mode, without_perf_events

STREAMS = ["pipe", "writev", "socket", "sendmsg", "waitall", "sendfile", "copy"]
DEVICES = ["zero", "urandom", "getrandom"]
TICKS = 600


def profile(kind, profiler, become=(), program=None, ticks=TICKS):
    """How many transfers were cut, the stacks, and what pmp said."""
    with started(*become, program or build("transfers.c"), kind) as target:
        done = execute(*become, *profiler, "--format=folded", "--freq=1000", f"--max={ticks}", target.pid)
        target.terminate()
        cut, made = map(int, read_line(target).split())
    assert done.returncode == 0 and made > 1, done.stderr
    return cut, parse_folded(done.stdout), done.stderr


@pytest.mark.parametrize("kind", STREAMS + DEVICES)
def test_transfers_stay_whole_and_are_sampled(kind):
    need_kernel_sight()
    cut, stacks, said = profile(kind, [PMP])
    assert cut == 0 and "cut" not in said
    assert count(stacks, "main;compute") and count(stacks, "main;transfer")
    assert count(stacks, "(^|;)main(;|$)") == total(stacks) == TICKS


@pytest.mark.parametrize("kind", ["pipe", "waitall", "urandom"])
def test_they_stay_whole_for_a_user_who_may_not_see_the_kernel(kind):
    with plain_user(build("transfers.c")) as (become, profiler, program):
        cut, stacks, _ = profile(kind, [profiler], become, program, ticks=3000)
    assert cut == 0 and count(stacks, "main;compute")


def test_that_user_gets_the_stacks_of_small_calls_once_they_have_proved_safe():
    with plain_user() as (become, profiler):
        done = execute(*become, profiler, "--format=folded", "--freq=200", "--duration=4", "--",
                       "timeout", "5", "dd", "if=/dev/zero", "of=/dev/null", "bs=4096")
    assert count(parse_folded(done.stdout), ";read$") > 20


@pytest.mark.parametrize("size, command", [
    (30 << 20, ["dd", "if=/dev/urandom", "bs=1M", "count=30"]),
    (256 << 20, ["dd", "if=/dev/zero", "bs=256M", "count=1"]),
    (100_000_000, [SYSTEM_PYTHON, "-uc", "for _ in range(100): sum(range(200000)); print('x' * 999999)"])],
    ids=["dd urandom", "dd zero", "python -u"])
def test_programs_that_do_not_retry_lose_nothing(size, command, tmp_path):
    need_perf_events()
    done = subprocess.run([PMP, "-o", tmp_path / "report", "--", *command], capture_output=True, timeout=PATIENCE)
    assert len(done.stdout) == size


@pytest.mark.parametrize("kind", STREAMS)
def test_without_perf_events_one_transfer_is_cut_and_reported(kind):
    cut, stacks, said = profile(kind, pmp_in_mode("auto without perf events"), ticks=1500)
    assert cut == 1 and total(stacks) == 1500 and count(stacks, r"^\[not paused\]$")
    assert re.search(r"cut short by a pause: \w+ in thread \d+ of transfers returned \d+ of 4194304 bytes.*"
                     r"seccomp.*--cap-add=(PERFMON|SYS_ADMIN)", said)


@pytest.mark.parametrize("kind", DEVICES)
def test_without_perf_events_a_read_of_a_device_starts_again(kind):
    cut, stacks, said = profile(kind, pmp_in_mode("auto without perf events"))
    assert cut == 0 and "cut short" not in said and total(stacks) == TICKS


@pytest.mark.parametrize("kind", ["nonblocking", "stream", "tail"])
def test_a_transfer_that_is_short_by_nature_is_no_cut(kind):
    cut, stacks, said = profile(kind, pmp_in_mode("auto without perf events"))
    assert cut and "cut short" not in said and count(stacks, "(^|;)main(;|$)") == TICKS


def test_every_cut_of_stop_running_is_counted():
    cut, _, said = profile("urandom", [PMP, "--stop=running"])
    assert cut > 1 and f"pauses cut {cut} transfers short" in said


def test_a_filter_that_kills_the_caller_of_perf_events_is_survived():
    forbid, call = without_perf_events()
    _, stacks, _ = profile("stream", [forbid, "--kill", call, PMP])
    assert total(stacks) == TICKS
