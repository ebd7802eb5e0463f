"""Sampling leaves the target as it was. Verdicts count events, never time, so that load cannot change them."""
import os
import re
import resource
import time
from pathlib import Path

import pytest

from harness import (ON_ARM64, PATIENCE, PMP, build, count, execute, folded, need, pmp, share, started, total,
                     wait_asleep)
from perf_events import need_perf_events
from victim import UNSUPPORTED, unharmed

TICKS = 300
RACY_RATES = [1000, 10000]
TIMED_WAITS = ["epoll-timeout", "sigtimedwait", "semtimedop", "recv-timeout", "uring", "nanosleep", "poll", "futex"]


def sample(victim, *options, rate=1000, ticks=TICKS):
    stacks = folded(f"--freq={rate}", f"--max={ticks}", *options, victim.pid)
    assert stacks, "no samples were taken"
    return stacks


def sample_without_stopping(victim):
    need_perf_events()
    sample(victim, "--stop=never")


@pytest.mark.parametrize("mode", ["epoll", "semop", "pipe-write", "socket-write", "waitall"])
def test_a_sleeper_is_never_woken(mode):
    with unharmed(mode) as victim:
        wait_asleep(victim.pid)
        assert count(sample(victim), "repeat_(wait|transfer)") == TICKS
        assert victim.counter("operations") == 0
    assert victim.final["wakeups"] == 0


@pytest.mark.parametrize("mode", TIMED_WAITS)
def test_a_timeout_is_not_stretched(mode):
    # On ARM64, these two calls leave no copy of their first argument to run them again with.
    unmendable = ON_ARM64 and mode in ("sigtimedwait", "semtimedop")
    with unharmed(mode, allowing={"interrupted"} if unmendable else ()) as victim:
        assert share(sample(victim), "repeat_wait") > 90
    # Only a restart stretches a timeout, and each is a wakeup. A thread caught running has a few.
    assert victim.final["wakeups"] < TICKS / 3


@pytest.mark.parametrize("rate", RACY_RATES)
@pytest.mark.parametrize("mode", ["ping-pong", "ignored-signals", "queued-signals", "job-control", "churn", "dlopen"])
def test_races_do_no_harm(mode, rate):
    with unharmed(mode) as victim:
        before = victim.counter("operations")
        assert total(sample(victim, rate=rate, ticks=1000)) >= 500
        assert victim.counter("operations") > before


@pytest.mark.parametrize("mode", ["ping-pong", "queued-signals", "job-control", "churn", "exec", "vfork"])
def test_stopping_every_thread_does_no_harm(mode):
    with unharmed(mode) as victim:
        sample(victim, "--stop=all", ticks=100)


@pytest.mark.parametrize("mode", ["pipe-fast", "zero-read"])
def test_a_running_transfer_is_at_worst_cut_short(mode):
    with unharmed(mode, allowing={"short_transfers"}) as victim:
        sample(victim)


@pytest.mark.parametrize("mode", ["pipe-fast", "zero-read", "epoll-timeout", "ping-pong"])
def test_stop_never_leaves_even_running_transfers_whole(mode):
    with unharmed(mode) as victim:
        sample_without_stopping(victim)


@pytest.mark.parametrize("mode", ["parent", "leader-exit", "deep", "altstack", "context", "jit"])
def test_an_odd_target_is_sampled_and_its_parent_sees_nothing(mode):
    with unharmed(mode) as victim:
        stacks = sample(victim)
    assert total(stacks) >= 0.9 * TICKS and count(stacks, ";beat")


def test_a_stopped_target_is_sampled_and_stays_stopped():
    with unharmed("stopped") as victim:
        for options in [], ["--stop=all"]:
            assert count(sample(victim, *options), "heartbeat") == TICKS


@pytest.mark.parametrize("rate", RACY_RATES)
def test_sampling_carries_on_through_exec_from_any_thread(rate):
    with unharmed("exec") as victim:
        before = victim.counter("operations")
        report = pmp(f"--freq={rate}", "--max=1000", "--top=0", victim.pid).stdout
        assert victim.counter("operations") > before
    assert " 1000 ticks" in report and "sleep_forever" in report


def test_a_thread_that_cannot_stop_costs_no_tick():
    with unharmed("vfork") as victim:
        stacks = sample(victim)
        assert victim.counter("beats") > 0
    assert count(stacks, "beat_once_ready") >= 0.9 * 2 * TICKS
    assert count(stacks, "stay_in_vfork|vfork$") >= 0.9 * TICKS


def test_a_thousand_threads():
    with unharmed("many-threads") as victim:
        assert count(sample(victim, rate=100, ticks=20), "sleep_forever") >= 0.9 * 1000 * 20


def test_more_threads_than_the_descriptor_limit():
    def limit_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    with started(build("gauge.c"), 300, 3, 600) as target:
        stacks = folded("--max=10", target.pid, preexec_fn=limit_descriptors)
    assert count(stacks, "park;sem_wait$") >= 0.9 * 300 * 10 and count(stacks, ";spin")


@pytest.mark.parametrize("threads", [0, 3])
def test_an_exit_in_mid_tick_reaches_the_parent_and_gives_a_report(threads):
    for _ in range(8):
        with started(build("fleeting.c"), threads) as target:
            stacks = folded("--freq=10000", target.pid)
            assert target.wait(PATIENCE) == 7
        assert stacks


@pytest.mark.parametrize("rate", [20, 10000])
def test_a_process_that_inherits_the_pid_is_left_alone(rate):
    namespace = [need("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0:
        namespace.append("--map-root-user")
    if execute(*namespace, "true").returncode != 0:
        pytest.skip("cannot make a PID namespace")
    done = execute(*namespace, build("fleeting.c"), "reuse", PMP, "--format=folded", f"--freq={rate}", "--duration=20")
    if done.returncode == UNSUPPORTED:
        pytest.skip("cannot choose a PID with clone3")
    assert done.returncode == 0, done.stderr
    assert "first_owner" in done.stdout and "second_owner" not in done.stdout


def seconds_not_held(pid):
    """The time that a busy thread has run, or waited for a CPU."""
    running, queued, _ = Path(f"/proc/{pid}/schedstat").read_text().split()
    return (int(running) + int(queued)) / 1e9


@pytest.mark.parametrize("sleepers, options", [(0, []), (500, ["--stop=all"])])
def test_no_rate_starves_the_target(sleepers, options):
    with started(build("gauge.c"), sleepers, 30, 600) as target:
        start, before = time.monotonic(), seconds_not_held(target.pid)
        report = pmp("--freq=10000", "--duration=1.5", *options, target.pid).stdout
        free = (seconds_not_held(target.pid) - before) / (time.monotonic() - start)
    # The promise is a half. The rest allows for time that a hypervisor takes.
    assert free > 0.35
    assert float(re.search(r"suspended ([\d.]+)%", report)[1]) <= 55
    if sleepers:
        assert int(re.search(r"(\d+) ticks? missed", report)[1]) > 0
