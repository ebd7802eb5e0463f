"""Sampling leaves the target as it was. Verdicts count events, never time, so that load cannot change them."""
import os
import re
import resource
import subprocess
import time
from pathlib import Path

import pytest

from harness import (EMULATED, ON_ARM64, PATIENCE, PMP, build, build_or_skip, count, execute, folded, need,
                     need_free_ptrace, parse_folded, pmp, read_line, run, share, spawned, started, total, wait_asleep)
from perf_events import STOP_MODES, need_kernel_sight, pmp_in_mode
from victim import UNSUPPORTED, unharmed

TICKS = 300
RACY_RATES = [1000, 10000]
TIMED_WAITS = ["epoll-timeout", "sigtimedwait", "semtimedop", "recv-timeout", "uring", "nanosleep", "poll", "futex"]


@pytest.fixture(params=STOP_MODES)
def profiler(request):
    """The words that run pmp in each of its ways of capturing threads."""
    return pmp_in_mode(request.param)


def sample(profiler, victim, rate=1000, ticks=TICKS):
    stacks = parse_folded(run(*profiler, "--format=folded", f"--freq={rate}", f"--max={ticks}", victim.pid))
    assert stacks, "no samples were taken"
    return stacks


@pytest.mark.parametrize("mode", ["epoll", "semop", "pipe-write", "socket-write", "waitall"])
def test_a_sleeper_is_never_woken(profiler, mode):
    with unharmed(mode) as victim:
        wait_asleep(victim.pid)
        assert count(sample(profiler, victim), "repeat_(wait|transfer)") == TICKS
        assert victim.counter("operations") == 0
    assert victim.final["wakeups"] == 0


@pytest.mark.parametrize("mode", TIMED_WAITS)
def test_a_timeout_is_not_stretched(profiler, mode):
    # On ARM64, these two calls leave no copy of their first argument to run them again with.
    unmendable = ON_ARM64 and mode in ("sigtimedwait", "semtimedop")
    with unharmed(mode, allowing={"interrupted"} if unmendable else ()) as victim:
        assert share(sample(profiler, victim), "repeat_wait") > 90
    # Only a restart stretches a timeout, and each is a wakeup. A thread caught running has a few.
    # --stop=all wakes those calls that keep their deadline.
    if "--stop=all" not in profiler or mode not in ("nanosleep", "poll", "futex"):
        assert victim.final["wakeups"] < TICKS / 3


@pytest.mark.parametrize("rate", RACY_RATES)
@pytest.mark.parametrize("mode", ["ping-pong", "ignored-signals", "queued-signals", "job-control", "churn", "dlopen"])
def test_races_do_no_harm(profiler, mode, rate):
    with unharmed(mode) as victim:
        before = victim.counter("operations")
        assert total(sample(profiler, victim, rate=rate, ticks=1000)) >= 500
        assert victim.counter("operations") > before


@pytest.mark.parametrize("stop", ["running", "all", "auto without perf events"])
@pytest.mark.parametrize("mode", ["pipe-fast", "zero-read"])
def test_a_paused_transfer_is_at_worst_cut_short(mode, stop):
    with unharmed(mode, allowing={"short_transfers"}) as victim:
        sample(pmp_in_mode(stop), victim)


@pytest.mark.parametrize("stop", ["auto", "never"])
@pytest.mark.parametrize("mode", ["pipe-fast", "zero-read"])
def test_perf_events_leave_even_running_transfers_whole(mode, stop):
    with unharmed(mode) as victim:
        sample(pmp_in_mode(stop), victim, ticks=1500)


@pytest.mark.parametrize("mode", ["epoll-timeout", "ping-pong"])
def test_by_default_native_threads_are_not_paused_at_all(mode):
    need_kernel_sight()
    with unharmed(mode) as victim:
        assert "suspended 0.00%" in pmp("--freq=1000", f"--max={TICKS}", victim.pid).stdout


@pytest.mark.parametrize("mode", ["parent", "leader-exit", "deep", "altstack", "context", "jit"])
def test_an_odd_target_is_sampled_and_its_parent_sees_nothing(profiler, mode):
    with unharmed(mode) as victim:
        stacks = sample(profiler, victim)
    assert total(stacks) >= 0.9 * TICKS and count(stacks, ";beat")


def test_a_stopped_target_is_sampled_and_stays_stopped(profiler):
    with unharmed("stopped") as victim:
        stacks = sample(profiler, victim)
    # On ARM64 a leaf's caller is in a register, which only a pause shows.
    lacks_register = ON_ARM64 and "--stop=never" in profiler
    assert count(stacks, r"heartbeat|^\[truncated\];[^;]+$" if lacks_register else "heartbeat") == TICKS


@pytest.mark.parametrize("rate", RACY_RATES)
def test_sampling_carries_on_through_exec_from_any_thread(profiler, rate):
    with unharmed("exec") as victim:
        before = victim.counter("operations")
        report = run(*profiler, f"--freq={rate}", "--max=1000", "--top=0", victim.pid)
        assert victim.counter("operations") > before
    assert " 1000 ticks" in report and "sleep_forever" in report


def test_a_thread_that_cannot_stop_costs_no_tick(profiler):
    with unharmed("vfork") as victim:
        stacks = sample(profiler, victim)
        assert victim.counter("beats") > 0
    assert count(stacks, "beat_once_ready") >= 0.9 * 2 * TICKS
    assert count(stacks, "stay_in_vfork|vfork$") >= 0.9 * TICKS


def test_a_thousand_threads(profiler):
    with unharmed("many-threads") as victim:
        stacks = sample(profiler, victim, rate=100, ticks=20)
    # --stop=all wakes them all at once, and those that then queue too long for a CPU have unknown stacks.
    unknown = stacks["[truncated]",] if "--stop=all" in profiler else 0
    assert count(stacks, "sleep_forever") >= max(1000, 0.9 * 1000 * 20 - unknown)


def limit_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))


def test_more_threads_than_the_descriptor_limit():
    with started(build("gauge.c"), 300, 3, 600) as target:
        stacks = folded("--max=10", target.pid, preexec_fn=limit_descriptors)
    assert count(stacks, "park;sem_wait$") == 300 * 10 and count(stacks, ";spin")


def test_more_processes_than_the_descriptor_limit():
    script = "for i in $(seq 100); do sleep 600 & done; echo ready; wait"
    with started("sh", "-c", script) as target:
        need_free_ptrace()
        done = pmp("--children", "--max=10", "--format=folded", target.pid, preexec_fn=limit_descriptors)
    assert total(parse_folded(done.stdout)) == 101 * 10 and "descriptors" not in done.stderr


@pytest.mark.unsanitized  # the sanitizers need descriptors of their own
def test_looks_that_find_no_descriptor_are_counted():
    with started(build("gauge.c"), 300, 3, 600) as target, spawned(
            PMP, "--stop=all", "--interval=50ms", target.pid, stderr=subprocess.PIPE,
            preexec_fn=limit_descriptors) as profiler:
        read_line(profiler)
        resource.prlimit(profiler.pid, resource.RLIMIT_NOFILE, (3, 3))
        for _ in range(3):
            while " ticks at " not in read_line(profiler):
                pass
        profiler.terminate()
        assert re.search(r"ran out of descriptors: [1-9]\d* looks", profiler.communicate(timeout=PATIENCE)[1])


@pytest.mark.parametrize("stop", ["auto", "running", "never"])
def test_samples_that_arrive_after_their_process_has_exited(stop, tmp_path):
    saved = tmp_path / "p.folded"
    run(*pmp_in_mode(stop), "--freq=5000", "--interval=10ms", "-o", saved, "--", build("bursts.c"), "exits", 1)
    assert count(parse_folded(saved.read_text()), "toil")


@pytest.mark.parametrize("stop", ["auto", "auto without perf events"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_leak_checker_can_trace_its_own_threads(compiler, stop):
    program = build_or_skip("leak_free.c", compiler, "-O1 -g -fno-omit-frame-pointer -fsanitize=address")
    if execute(program).returncode:
        pytest.skip("LeakSanitizer cannot run here")
    for _ in range(2 if EMULATED else 10):  # there a search for leaks takes ten seconds
        report = run(*pmp_in_mode(stop), "--freq=5000", "--", program)
        assert re.search("suspended 0.00%|not suspended", report), report  # the second after just one tick


@pytest.mark.parametrize("threads", [0, 3])
def test_an_exit_in_mid_tick_reaches_the_parent_and_gives_a_report(threads):
    for _ in range(8):
        with started(build("fleeting.c"), threads) as target:
            stacks = folded("--stop=running", "--freq=10000", target.pid)
            assert target.wait(PATIENCE) == 7
        assert stacks


@pytest.mark.parametrize("rate", [20, 10000])
def test_a_process_that_inherits_the_pid_is_left_alone(rate):
    namespace = [need("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0:
        namespace.append("--map-root-user")
    if execute(*namespace, "true").returncode != 0:
        pytest.skip("cannot make a PID namespace")
    done = execute(*namespace, build("fleeting.c"), "reuse", PMP, "--stop=running", "--format=folded",
                   f"--freq={rate}", "--duration=20")
    if done.returncode == UNSUPPORTED:
        pytest.skip("cannot choose a PID with clone3")
    assert done.returncode == 0, done.stderr
    assert "first_owner" in done.stdout and "second_owner" not in done.stdout


def seconds_not_held(pid):
    """The time that a busy thread has run, or waited for a CPU."""
    running, queued, _ = Path(f"/proc/{pid}/schedstat").read_text().split()
    return (int(running) + int(queued)) / 1e9


@pytest.mark.parametrize("sleepers, options", [(0, []), (0, ["--stop=running"]), (500, ["--stop=all"])])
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
