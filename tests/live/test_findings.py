"""Findings: each kind where it must appear, and where it must not. Also idle and queued samples."""
import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import (PMP, PROGRAMS, ROOT, SYSTEM_PYTHON, build, count, folded, need, need_free_ptrace, pmp, run, share,
                     started, status_field, total, wait_asleep, wait_until)
from perf_events import STOP_MODES, pmp_in_mode
from victim import unharmed

QUICKLY = ["--freq=400", "--max=200"]


def findings(*arguments, profiler=(PMP,)):
    profile = json.loads(run(*profiler, "-f", "json", *arguments))
    names = {thread["tid"]: thread["name"] for thread in profile["threads"]}
    return [{**finding, "names": sorted(names[tid] for tid in finding["tids"])} for finding in profile["findings"]]


def of_kind(kind, found):
    return [finding for finding in found if finding["kind"] == kind]


def locks(*arguments, flags="-O2 -g"):
    return started(build("locks.c", flags=flags), *arguments)


def line_of(mark):
    lines = (PROGRAMS / "locks.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"/* {mark} */"))


def test_a_convoy_is_named_with_no_options(tmp_path):
    saved = tmp_path / "p.pprof"
    with locks("convoy") as target:
        report = pmp(*QUICKLY, "-f", "stacks", "-o", saved, target.pid).stdout
    first = re.search(r"^# Findings.*\n#  1\. (.*)", report, re.M)[1]
    assert re.fullmatch(r"[345]\.\d of 6 threads wait for ledger_lock, in take\. Its holder is in slow_disk.*",
                        first)
    assert re.search(r"^#  \d more threads are idle: 4 in next_job", report, re.M)
    assert "deadlock" not in report.lower() and pmp("--load", saved).stdout == report
    finding = findings("--load", saved)[0]
    assert (finding["kind"], finding["text"], finding["names"]) == ("lock", first, ["clerk"] * 6)
    assert finding["samples"] == total(folded("--by=object", "--state=waiting", "--focus=mutex_lock", "--load", saved))
    assert re.search(rf"1\. {re.escape(first)}\.\n.*clerk \(\d+\).*Stack,.*post_entry\n.*Held up by,.*slow_disk\n.*"
                     "What to try", pmp("-f", "why", "--load", saved).stdout, re.S)
    assert not findings("--thread=pool", "--load", saved)


def test_an_idle_process_has_none():
    with locks("pool") as target:
        wait_asleep(target.pid)
        assert not findings("--max=20", target.pid)
        assert "Findings" not in pmp("--max=20", target.pid).stdout + pmp("--max=1", target.pid).stdout
        assert "Nothing stands out.\n\n5 threads are idle" in pmp("-f", "why", "--max=5", target.pid).stdout
        assert "Every selected thread was idle" in pmp("--no-idle", "--max=5", target.pid).stdout


def test_no_idle_keeps_waiters_and_holders():
    with locks("convoy") as target:
        stacks = folded("--no-idle", *QUICKLY, target.pid)
    assert not count(stacks, "next_job|^main") and count(stacks, "slow_disk") and share(stacks, "mutex_lock") > 50


def test_no_idle_works_on_stacks_from_other_tools(tmp_path):
    path = tmp_path / "other.folded"
    path.write_text("main;epoll_wait 5\nworker;pthread_cond_wait 5\nworker;save;pthread_mutex_lock 3\nworker;parse 2\n")
    assert total(folded("--no-idle", "--load", path)) == 5
    assert "does not say" in pmp("-f", "why", "--load", path).stdout


@pytest.mark.parametrize("size, kind", [(1, "mutex"), (2, "mutex"), (2, "robust"), (3, "checked"), (500, "mutex")])
def test_one_tick_finds_a_cycle_of_any_length(size, kind):
    with locks("ring", size, kind) as target:
        wait_asleep(target.pid)
        (found,) = findings("--max=1", target.pid)
        assert total(folded("--blame", "--max=2", target.pid)) == 2 * (size + 6)
    assert (found["kind"], found["names"], found["samples"]) == ("deadlock", ["ring"] * size, size)
    assert "1 more thread waits behind" in found["text"] and len(found["text"]) < 1000


@pytest.mark.parametrize("mode", STOP_MODES)
def test_a_deadlock_has_each_threads_lock_and_line(mode, tmp_path):
    with locks("join") as target:
        wait_asleep(target.pid)
        dump = run(*pmp_in_mode(mode), "--max=1", target.pid)
        run(*pmp_in_mode(mode), "--max=10", "-o", tmp_path / "p.pprof", target.pid)
    sentence = (rf"Deadlock of 2 threads: joiner \((\d+)\) waits in joiner \(locks.c:{line_of('JOINS')}\) for the "
                rf"end of joined \(\d+\), which waits for ledger_lock in latecomer \(locks.c:{line_of('WANTS')}\)")
    assert re.search(sentence, dump), dump
    joiner = re.search(sentence, dump)[1]
    assert f"#   waits on ledger_lock, blocked by thread {joiner}\n" in dump
    why = pmp("-f", "why", "--load", tmp_path / "p.pprof").stdout
    assert len(re.findall(sentence, why)) == 1 and f"      latecomer (locks.c:{line_of('WANTS')})\n" in why


def test_a_deadlock_in_a_stripped_program():
    with locks("ring", 2, "mutex", flags="-O2 -s") as target:
        wait_asleep(target.pid)
        assert [found["names"] for found in of_kind("deadlock", findings("--max=1", target.pid))] == [["ring"] * 2]


@pytest.mark.parametrize("mode, expected", [("crossed", 1), ("full", 1), ("prefork", 0), ("flock", 0), ("pipe", 0)])
def test_deadlocks_between_processes(mode, expected, tmp_path):
    need_free_ptrace()
    with started(build("peers.c", flags="-O1"), mode, tmp_path) as target:
        if mode in ("crossed", "full", "prefork"):
            wait_asleep(target.pid)
            wait_asleep(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().split()[0])
        found = of_kind("deadlock", findings("--children", "--max=1" if expected else "--max=30", target.pid))
    assert [finding["names"] for finding in found] == [["peers"] * 2] * expected


@pytest.mark.parametrize("arguments", ["ring 2 timed", "hot", "hot write", "chain", "producer", "owner 0"])
def test_no_false_deadlock(arguments):
    with locks(*arguments.split()) as target:
        assert "deadlock" not in pmp("--freq=2000", "-d1", "-f", "why", target.pid).stdout.lower()


@pytest.mark.parametrize("mode, kind, words", [("tcp", "peer", "The other end"), ("child", "child", "The child"),
                                               ("flock", "lock", "Its holder")])
def test_a_wait_for_another_process(mode, kind, words, tmp_path):
    need_free_ptrace()
    with started(build("peers.c", flags="-O1"), mode, tmp_path) as target:
        (alone,) = findings("--max=30", target.pid)
        (both,) = findings("--max=30", "--children", target.pid)
    assert alone["kind"] == both["kind"] == kind and target.ready.strip() in alone["text"]
    assert "slow_answer" not in alone["text"] and f"{words} is in slow_answer" in both["text"]


def test_an_uninterruptible_wait():
    with unharmed("vfork") as victim:
        (found,) = of_kind("disk", findings("--max=20", victim.pid))
    assert "uninterruptibly" in found["text"]


def test_a_deep_sleep_is_a_wait_but_no_lock():
    with started(build("chain.c"), "spin") as target:
        assert {found["kind"] for found in findings("--max=30", target.pid)} <= {"cpu", "queued"}
    script = ("import time\ndef back_off(): time.sleep(60)\ndef handle(): back_off()\nprint(flush=True)\nhandle()")
    with started(need(SYSTEM_PYTHON), "-c", script) as target:
        wait_asleep(target.pid)
        (found,) = findings("--max=10", target.pid)
    assert (found["kind"], found["text"]) == ("wait", "1 thread sleeps, in back_off (<string>)")


@pytest.mark.parametrize("threads, expected", [(1, 0), (4, 1)])
def test_contention_for_the_gil(threads, expected):
    script = ("import threading\ndef grind():\n  while True: pass\n"
              f"for _ in range({threads}): threading.Thread(target=grind).start()\nprint(flush=True)")
    with started(need(SYSTEM_PYTHON), "-c", script) as target:
        found = of_kind("gil", findings("--max=100", target.pid))
    assert ["wait for the GIL. Its holder is in grind" in gil["text"] for gil in found] == [True] * expected


def on_one_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def need_scheduler_times():
    if not Path("/proc/self/schedstat").exists():
        pytest.skip("the kernel keeps no times of queueing")


def queued_share(pid):
    times = [(task / "schedstat").read_text().split() for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int(time[1]) for time in times) / sum(int(time[0]) + int(time[1]) for time in times)


@pytest.mark.parametrize("mode", ["auto", "auto without perf events"])
def test_threads_that_queue_for_one_cpu(mode, tmp_path):
    need_scheduler_times()
    saved = tmp_path / "p.pprof"
    with started(build("crowd.c"), 5, 600, preexec_fn=on_one_cpu) as target:
        run(*pmp_in_mode(mode), "-d1.6", "-o", saved, target.pid)
        true = queued_share(target.pid)
    cpu, queued, running = (total(folded(f"--state={state}", "--load", saved))
                            for state in ("cpu", "queued", "running"))
    assert cpu + queued == running and queued / running == pytest.approx(true, abs=0.1)
    first = findings("--load", saved)[0]
    assert first["kind"] == "queued" and re.search("crowds? the 1 CPU that", first["text"])


def test_a_thread_that_mostly_sleeps_is_not_said_to_queue():
    with locks("producer") as target:
        assert not {"cpu", "gil", "disk", "peer"} & {found["kind"] for found in findings(*QUICKLY, target.pid)}
    with locks("pool") as target:
        assert not folded("--state=queued", "--max=10", target.pid)


@contextlib.contextmanager
def cgroup_with_quota(microseconds):
    for root, file, text in (("cpu", "cpu.cfs_quota_us", f"{microseconds}"), ("", "cpu.max", f"{microseconds} 100000")):
        group = Path("/sys/fs/cgroup", root, f"pmp-test-{os.getpid()}")
        if not (group.parent / "cgroup.procs").exists() or not os.access(group.parent, os.W_OK):
            continue
        group.mkdir()
        try:
            if (group / file).exists():
                (group / file).write_text(text)
                yield group
                return
        finally:
            wait_until(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to empty")
            group.rmdir()
    pytest.skip("may not make a cgroup with a CPU quota")


def test_a_cgroups_quota_is_named(tmp_path):
    need_scheduler_times()
    with cgroup_with_quota(5000) as group, started(build("chain.c"), "spin") as target:
        (group / "cgroup.procs").write_text(str(target.pid))
        pmp("-d2", "-o", tmp_path / "p.pprof", target.pid)
    first = findings("--load", tmp_path / "p.pprof")[0]
    assert first["kind"] == "queued" and "quota of 0.05 CPUs ran out" in first["text"]
    assert total(folded("--state=cpu", "--load", tmp_path / "p.pprof")) < 0.25 * first["samples"]


def test_a_busy_thread_is_named_by_its_own_function():
    with started(build("chain.c"), "spin") as target:
        (found,) = of_kind("cpu", findings("--max=50", target.pid))
    assert found["text"].endswith("on a CPU, in inner")


def test_a_first_release_profile_does_not_pretend_to_know_who_queued():
    old = ROOT / "tests/live/version1/app.pprof"
    assert "does not tell threads on a CPU" in pmp("--state=cpu", "--load", old).stdout
    assert folded("--blame", "--load", old) == folded("--load", old)


def test_a_holder_inside_a_library_is_named_by_where_it_parts_from_its_waiters():
    script = """import logging, os, threading
logging.basicConfig(stream=open(os.pipe()[1], "w"))
def handle():
    while True: logging.warning("x" * 4000)
for _ in range(4): threading.Thread(target=handle).start()
print(flush=True)"""
    with started(need(SYSTEM_PYTHON), "-c", script) as target:
        wait_until(lambda: of_kind("peer", findings("--max=10", target.pid)), "the pipe to fill")
        (found,) = of_kind("lock", findings("--max=10", target.pid))
    assert re.fullmatch(r"3 threads wait for .*, in handle \(<string>\)\. Its holder is in .*emit .*", found["text"])


def test_a_lock_whose_owner_has_exited():
    with locks("owner", 0) as target:
        wait_asleep(target.pid)
        for ticks in 1, 20:
            (found,) = findings(f"--max={ticks}", target.pid)
            assert found["kind"] == "lock" and found["text"].endswith("Its owner is no thread of the process")


def test_a_stopped_process_is_said_to_be_so():
    with locks("convoy") as target:
        assert not of_kind("stopped", findings("--max=20", target.pid))
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: all(status_field(tid, "State")[0] == "T" for tid in os.listdir(f"/proc/{target.pid}/task")),
                   "the target to stop")
        (found,) = findings("--max=5", target.pid)
    assert (found["kind"], found["text"]) == ("stopped", "12 threads stand stopped, by a signal or a debugger")


@pytest.mark.parametrize("script", [
    "flock lock flock -w 1 lock true",
    "mkfifo fifo; exec 3<>fifo; timeout 1 head -c 1M /dev/zero >fifo"], ids=["alarm", "named pipe"])
def test_a_cycle_that_something_else_can_end_is_no_deadlock(script, tmp_path):
    need("flock")
    report = pmp("--", "sh", "-c", script, cwd=tmp_path, status=None).stdout
    assert "Findings" in report and "deadlock" not in report.lower()


def test_a_pools_running_task_is_not_idle():
    script = """import concurrent.futures, time
def fetch(): print(flush=True); time.sleep(60)
concurrent.futures.ThreadPoolExecutor().submit(fetch)
time.sleep(60)"""
    with started(need(SYSTEM_PYTHON), "-c", script) as target:
        wait_asleep(target.pid)
        stacks = folded("--no-idle", "--max=5", target.pid)
    assert count(stacks, "fetch") == 5
