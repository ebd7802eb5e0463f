"""Python's names for its threads, and the GIL."""
import os
import re
import subprocess

import pytest
from harness import PMP, SYSTEM_PYTHON, count, folded, need, pmp, run, spawned, started, total, wait_until
from interpreters import FAMILIES, SCRIPTS, STRIPPED, VERSIONS, by_thread, interpreter, strip
from perf_events import need_perf_events, plain_user


@pytest.mark.unsanitized
@pytest.mark.parametrize("version", ["2.7", "3.9", "3.11", "3.12", "3.14t"])
def test_a_sleeping_thread_is_renamed(version, tmp_path):
    report = tmp_path / "report"
    with interpreter(version).scene("rename", stdin=subprocess.PIPE) as target, report.open("w") as output:
        with spawned(PMP, "--format=threads", "--interval=100ms", target.pid, stdout=output):
            for number in range(2):
                print(number, file=target.stdin, flush=True)
                wait_until(lambda n=number: all(f"{name}-{n}" in report.read_text() for name in ("plain", "opened")),
                           "the new names")


@pytest.mark.unsanitized
def test_a_sleeper_among_many_is_renamed_in_its_turn(tmp_path):
    source = ("import threading, time\n"
              "threads = [threading.Thread(target=time.sleep, args=[1000], name='old') for _ in range(70)]\n"
              "for thread in threads: thread.start()\n"
              "print('ready', flush=True); input()\n"
              "for thread in threads: thread.name = 'renamed'\n")
    report = tmp_path / "report"
    with started(SYSTEM_PYTHON, "-c", source, stdin=subprocess.PIPE) as target, report.open("w") as output, \
            spawned(PMP, "--format=threads", "--top=0", "--interval=500ms", target.pid, stdout=output):
        wait_until(lambda: report.read_text().count(" old") >= 70, "the old names")
        print(file=target.stdin, flush=True)
        wait_until(lambda: len(set(re.findall(r"(?m)^ *(\d+) .* renamed ", report.read_text()))) == 70, "the new names")


def held_percent(report):
    return float(re.search(r"GIL held +([\d.]+)%", report)[1])


def check_hog(each, pid):
    wait_until(lambda: count(folded("--max=1", pid), "block_with_gil|want_gil.*(take_gil|acquire_lock)") == 3,
               "the hog and its waiters")
    waiting = by_thread("--max=3", "--gil=waiting", pid)
    assert sorted(waiting) == ["waiter-1", "waiter-2"]
    wait = ["PyThread_acquire_lock", "sem_wait"] if each.version < (3,) else ["take_gil", "pthread_cond_timedwait"]
    assert all(stacks[0][-2:] == wait for stacks in waiting.values())
    assert list(by_thread("--max=3", "--gil=held", pid)) == ["MainThread"]


@pytest.mark.parametrize("version", VERSIONS)
def test_holder_and_waiters(version):
    each = interpreter(version)
    with each.scene("hog", env=each.environment(PYTHON_GIL="1")) as target:
        check_hog(each, target.pid)
        assert held_percent(pmp("--max=5", "--format=gil", target.pid).stdout) == 100


@pytest.mark.parametrize("version", STRIPPED)
def test_holder_and_waiters_in_a_stripped_interpreter(version, tmp_path):
    stripped, env = strip(interpreter(version), tmp_path)
    with stripped.scene("hog", env=env) as target:
        check_hog(stripped, target.pid)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_single_thread_with_and_without_the_gil(version):
    each = interpreter(version)
    for scene, expected in ("alternate", 100), ("nogil", 0):
        with each.scene(scene) as target:
            report = pmp("--max=20", "--freq=500", "--format=gil", target.pid).stdout
        if each.has_gil:
            assert held_percent(report) == pytest.approx(expected, abs=25)
        else:
            assert "no GIL" in report and "GIL held" not in report


def test_contending_threads_hand_the_gil_over():
    with started(interpreter("system").path, SCRIPTS / "gil_threads.py") as target:
        report = pmp("--max=100", "--format=gil", target.pid).stdout
    assert held_percent(report) > 50
    assert 10 < float(re.search(r"Handovers: ([\d.]+)", report)[1]) < 1000


def among_rivals(*command):
    pinned = [need("taskset"), "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    return *pinned, "sh", "-c", 'for rival in 1 2 3 4; do (while :; do :; done) & done; exec "$@"', "sh", *command


def sum_of_holders(report):
    return sum(map(float, re.findall(r"^ +([\d.]+)% +[\d.]+% +\d+ ", report, re.M)))


@pytest.mark.parametrize("stop, tolerance", [("running", 20), ("never", 10)])
def test_holders_that_queue_for_a_cpu_add_up_to_the_time_held(stop, tolerance):
    if stop == "never":
        need_perf_events()
    with started(*among_rivals(SYSTEM_PYTHON, SCRIPTS / "gil_threads.py")) as target:
        report = pmp("--max=400", "--freq=200", "--format=gil", f"--stop={stop}", target.pid).stdout
    assert sum_of_holders(report) == pytest.approx(held_percent(report), abs=tolerance)


def test_a_plain_users_late_copy_does_not_turn_a_holder_into_a_waiter():
    with plain_user(SCRIPTS / "gil_threads.py", SCRIPTS / "common.py") as (become, profiler, script, _), \
            started(*among_rivals(*become, SYSTEM_PYTHON, "-B", script)) as target:
        report = run(*become, profiler, "--max=600", "--freq=200", "--format=gil", "--stop=never", target.pid)
    assert sum_of_holders(report) == pytest.approx(held_percent(report), abs=4)


@pytest.mark.parametrize("version", FAMILIES)
def test_the_holder_is_known_without_a_pause(version):
    need_perf_events()
    each = interpreter(version)
    for scene, expected in ("alternate", 20), ("nogil", 0):
        with each.scene(scene, env=each.environment(PYTHON_GIL="1")) as target:
            held = folded("--max=20", "--freq=500", "--stop=never", "--gil=held", target.pid)
        assert total(held) == pytest.approx(expected, abs=5)


HANDOVERS_IN_A_PAUSE = """
import os, queue, signal, threading, time
def tell(number): os.kill(int(os.environ["PMP_PID"]), number); time.sleep(0.5)
there, back = queue.Queue(), queue.Queue()
def echo():
    while True: back.put(there.get())
threading.Thread(target=echo, daemon=True).start()
tell(signal.SIGUSR1); tell(signal.SIGUSR2)
for _ in range(2000): there.put(0); back.get()
tell(signal.SIGUSR1)
"""


def test_handovers_during_a_pause_are_left_out():
    report = pmp("--paused", "--format=gil", "--", SYSTEM_PYTHON, "-c", HANDOVERS_IN_A_PAUSE).stdout
    assert float(re.search(r"Handovers: ([\d.]+)", report)[1]) < 200


@pytest.mark.parametrize("version", ["2.7", "3.6"])
def test_handovers_that_are_not_counted_are_unknown(version, tmp_path):
    stripped, env = strip(interpreter(version), tmp_path)
    with stripped.scene("hog", env=env) as target:
        assert "Handovers: unknown" in pmp("--max=5", "--format=gil", target.pid).stdout
