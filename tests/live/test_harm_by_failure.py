"""Whatever befalls pmp, at whatever moment, the target is not left held."""
import contextlib
import fcntl
import os
import pty
import random
import resource
import select
import signal
import subprocess
import termios
import time

import pytest

from harness import PATIENCE, PMP, parse_folded, status_field, wait_until
from perf_events import need_perf_events
from victim import unharmed

TRIALS = 8

# The first keeps the target held for nearly half of the time, so that a blow often lands in mid-tick.
EAGER_OPTIONS = [["--stop=all"], ["--stop=running"]]


@contextlib.contextmanager
def job(*arguments, **options):
    """pmp in a process group of its own, as a shell starts it. In a new session, SIGTSTP would be dropped."""
    def prepare():
        os.setpgid(0, 0)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)

    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **options}
    with subprocess.Popen([PMP, "--freq=10000", *map(str, arguments)], preexec_fn=prepare, **options) as profiler:
        try:
            yield profiler
        finally:
            profiler.kill()


def catch_tracer(victim):
    """The process that traces the victim, returned in the very moment that it does."""
    deadline = time.monotonic() + PATIENCE
    while not (tracer := int(status_field(victim.pid, "TracerPid"))):
        assert time.monotonic() < deadline, "the target was never traced"
    return tracer


@pytest.mark.parametrize("blow", ["SIGKILL", "SIGINT", "SIGTERM", "SIGHUP", "SIGTSTP", "SIGSTOP", "SIGABRT",
                                  pytest.param("SIGSEGV", marks=pytest.mark.unsanitized)])
def test_a_signal_to_pmp(blow):
    moments = random.Random(blow)
    with unharmed("few-threads") as victim:
        for trial in range(TRIALS):
            with job(*EAGER_OPTIONS[trial % 2], victim.pid) as profiler:
                if trial < 2:
                    time.sleep(moments.uniform(0, 0.02))  # while it starts
                else:
                    catch_tracer(victim)
                os.killpg(profiler.pid, signal.Signals[blow])
                time.sleep(0.02)
                victim.assert_not_held()
            wait_until(lambda: status_field(victim.pid, "TracerPid") == "0", "the tracer to follow pmp")


@pytest.mark.parametrize("blow", ["SIGKILL", "SIGSTOP"])
@pytest.mark.parametrize("stop", ["auto", "never"])
def test_a_signal_to_pmp_while_perf_events_watch_the_target(stop, blow):
    need_perf_events()
    with unharmed("few-threads") as victim:
        with job(f"--stop={stop}", "--interval=20ms", victim.pid, stdout=subprocess.PIPE) as profiler:
            assert profiler.stdout.readline()
            os.killpg(profiler.pid, signal.Signals[blow])
            assert_keeps_running(victim)


# The tracer blocks every signal that it can, so SIGKILL stands for its crash.
@pytest.mark.parametrize("blow", ["SIGKILL", "SIGSTOP"])
def test_a_signal_to_the_tracer_costs_neither_the_target_nor_the_run(blow):
    with unharmed("few-threads") as victim:
        with job("--stop=all", "--format=folded", victim.pid, stdout=subprocess.PIPE, text=True) as profiler:
            for _ in range(3):
                tracer = catch_tracer(victim)
                with contextlib.suppress(ProcessLookupError):
                    os.kill(tracer, signal.Signals[blow])
                time.sleep(0.02)
                victim.assert_not_held()
                wait_until(lambda: catch_tracer(victim) != tracer, "another tracer")
            profiler.send_signal(signal.SIGINT)
            assert parse_folded(profiler.communicate(timeout=PATIENCE)[0])
            assert profiler.returncode == 0


def assert_keeps_running(victim):
    for _ in range(10):
        time.sleep(0.05)
        victim.assert_not_held()


def test_a_blocked_stdout():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with unharmed("few-threads") as victim, open(reader, "rb") as output:
        with job("--stop=all", "--interval=20ms", victim.pid, stdout=writer) as profiler:
            os.close(writer)
            catch_tracer(victim)
            assert_keeps_running(victim)
            profiler.send_signal(signal.SIGINT)
            assert_keeps_running(victim)
            assert b"sleep_forever" in output.read()
            assert profiler.wait(PATIENCE) == 0


def test_a_frozen_terminal():
    controller, terminal = pty.openpty()
    with unharmed("few-threads") as victim, open(controller, "r+b", 0) as screen, open(terminal, "r+b", 0):
        with job("--stop=all", victim.pid, stdin=terminal, stdout=terminal,
                 env={**os.environ, "TERM": "xterm"}) as profiler:
            catch_tracer(victim)
            termios.tcflow(terminal, termios.TCOOFF)
            assert_keeps_running(victim)
            termios.tcflow(terminal, termios.TCOON)
            profiler.send_signal(signal.SIGINT)

            def has_ended():
                while select.select([screen], [], [], 0)[0]:
                    screen.read(4096)
                return profiler.poll() is not None
            wait_until(has_ended, "pmp to end")
            assert profiler.returncode == 0
