"""Every thread on every tick, in its true state and share."""
import os
import re
import signal
from pathlib import Path

import pytest

from harness import (PATIENCE, PMP, SYSTEM_PYTHON, assert_shares, build, count, folded, need_root, pmp, read_line,
                     share, spawned, started, status_field, total, wait_asleep, wait_until)


def tids(pid):
    return sorted(map(int, os.listdir(f"/proc/{pid}/task")))


def wakings(threads):
    return [status_field(tid, "voluntary_ctxt_switches") for tid in threads]


@pytest.fixture
def waits(tmp_path):
    os.mkfifo(tmp_path / "my fifo")
    with started(build("waits.c"), tmp_path / "my fifo") as target:
        wait_until(lambda: [status_field(tid, "State")[0] for tid in tids(target.pid)].count("S") == 5, "sleep")
        yield target.pid


def test_a_program_in_step_with_the_rate_reads_true():
    with started(build("split.c")) as target:
        stacks = folded("--freq=100", "--max=400", target.pid)
    assert_shares(stacks, {";half": 50, ";three_tenths": 30, ";fifth": 20}, 15)


@pytest.mark.parametrize("stop", ["running", "all"])
def test_every_thread_is_sampled_on_every_tick(stop):
    with started(build("gauge.c"), 63, 30, 60) as target:
        stacks = folded(f"--stop={stop}", "--max=20", target.pid)
    assert count(stacks, r"(descend;){30}park;sem_wait$") == 63 * 20
    assert total(stacks) == 64 * 20


def test_busy_threads_outnumbering_the_cpus_are_all_running():
    with started(build("crowd.c"), 16, 60) as target:
        stacks = folded("--state=running", "--max=20", target.pid)
    assert count(stacks, "toil") == 16 * 20


def test_a_thread_just_let_go_is_not_waiting():
    with started(build("odd_frames.c"), "aligned", "spin") as target:
        report = pmp("--state=waiting", "--freq=10000", "--duration=3", target.pid).stdout
    assert re.search("Selected 0 of [1-9]", report), report


def test_a_thread_that_queues_behind_another_program_keeps_its_samples():
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with started(*one_cpu, build("chain.c"), "spin") as target, started(*one_cpu, build("crowd.c"), 4, 60):
        stacks = folded("--freq=1000", "--max=300", target.pid)
    assert share(stacks, "main;outer;middle;inner") == 100 and total(stacks) == 300


def test_a_thread_that_replaces_another_is_sampled_on_its_first_tick():
    with started(build("relay.c")) as target:
        stacks = folded("--freq=20", "--max=40", target.pid)
    assert count(stacks, "leg") >= 20


def test_sleepers_are_not_woken(waits):
    sleepers = tids(waits)[:5]
    before = wakings(sleepers)
    pmp("--freq=1000", "--max=100", waits)
    assert wakings(sleepers) == before


def test_stop_all_wakes_only_those_whose_call_resumes_unseen(waits):
    main, on_pipe, _, _, polls, _ = tids(waits)
    before = wakings([main, polls, on_pipe])
    stacks = folded("--stop=all", "--by=wait", "--max=20", waits)
    assert [a != b for a, b in zip(before, wakings([main, polls, on_pipe]))] == [True, True, False]
    assert count(stacks, "poll pipe") >= 10 and not count(stacks, "restart_syscall")


def test_waits_name_the_call_and_its_descriptor(waits, tmp_path):
    stacks = folded("--by=wait", "--state=waiting", "--max=5", waits)
    for wait in "read pipe", r"read socket \(UNIX", f"read {tmp_path}/my fifo", "p?poll pipe", "clock_nanosleep":
        assert count(stacks, rf"^\W?{wait}") == 5, stacks


def test_states_and_threads_select(waits):
    assert total(folded("--state=running", "--max=5", waits)) == 5
    assert total(folded("--thread=on-*", "--max=5", waits)) == 15
    assert total(folded(f"--thread={waits}", "--max=5", waits)) == 5


def test_one_tick_dumps_every_thread_with_its_name_as_text(waits):
    dump = pmp("--max=1", waits).stdout
    assert all(str(tid) in dump for tid in tids(waits))
    assert r"\x1b[2J) R\x0a;" in dump and "\x1b" not in dump


def test_kernel_frames_of_sleepers(waits):
    need_root()
    if not os.path.exists("/proc/self/stack"):
        pytest.skip("this kernel does not show its stacks")
    assert count(folded("--kernel", "--thread=on-pipe", "--max=3", waits), r"read_from;read;.*pipe_read_\[k\]") == 3


def test_a_thread_id_stands_for_its_process(waits):
    tid = tids(waits)[1]
    report = pmp("--max=2", tid).stdout
    assert "6 threads" in report and f"{tid} is a thread of process {waits}" in report


def test_a_rare_and_brief_waker_keeps_its_share():
    with started(build("rare_waker.c")) as target:
        target.send_signal(signal.SIGUSR1)
        stacks = folded("--freq=1000", "--max=3000", f"--thread={target.pid}", target.pid)
        target.terminate()
        true_share = float(read_line(target))
    assert 100 * count(stacks, "brief_work") / 3000 == pytest.approx(true_share, rel=0.6)


@pytest.mark.parametrize("mode, call", [("nanosleep", "clock_nanosleep"), ("poll", "p?poll"), ("futex", "futex")])
def test_a_sleeper_that_was_stopped_and_continued_keeps_its_call(mode, call):
    scripts = {"nanosleep": None, "poll": "import select; print(flush=True); select.poll().poll(600000)",
               "futex": "import threading; print(flush=True); threading.Event().wait(600)"}
    command = [SYSTEM_PYTHON, "-c", scripts[mode]] if scripts[mode] else ["sh", "-c", "echo; exec sleep 600"]
    with started(*command) as target:
        wait_until(lambda: not Path(f"/proc/{target.pid}/cmdline").read_text().startswith("sh"), "the exec")
        wait_asleep(target.pid)
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_field(target.pid, "State")[0] == "T", "the stop")
        target.send_signal(signal.SIGCONT)
        wait_asleep(target.pid)
        if Path(f"/proc/{target.pid}/wchan").read_text() == "0":
            pytest.skip("this kernel does not say where threads sleep")
        stacks = folded("--max=3", "--by=wait", target.pid)
    assert count(stacks, rf"^\[{call}\]") == total(stacks) == 3


def test_the_targets_exit_ends_even_the_slowest_rate():
    with started(build("chain.c"), "epoll") as target:
        wait_asleep(target.pid)
        with spawned(PMP, "--freq=0.01", "--interval=200ms", target.pid) as profiler:
            while "epoll_wait" not in read_line(profiler):
                pass
            target.kill()
            assert profiler.wait(PATIENCE) == 0
            assert "epoll_wait:inner" in profiler.stdout.read()


def test_ticks_taken_and_missed_add_up_after_pmp_was_stopped():
    with started(build("chain.c"), "epoll") as target, \
            spawned(PMP, "--duration=2", "--interval=100ms", target.pid) as profiler:
        read_line(profiler)
        profiler.send_signal(signal.SIGSTOP)
        with pytest.raises(Exception, match="timed out"):
            profiler.wait(0.5)
        profiler.send_signal(signal.SIGCONT)
        report = profiler.stdout.read()
    taken, missed = map(int, re.findall(r"(\d+) ticks? at 100 Hz.* (\d+) ticks? missed", report)[-1])
    seconds = float(re.findall(r"of ([\d.]+) seconds", report)[-1])
    assert missed >= 30 and taken + missed == pytest.approx(100 * seconds, abs=2)


def test_several_pids_as_pidof_and_pgrep_print_them():
    with started(build("chain.c"), "epoll") as a, started(build("chain.c"), "epoll") as b:
        for pids in [a.pid, b.pid], [f"{a.pid},{b.pid}"], [f"{a.pid} {b.pid}\n", a.pid]:
            stacks = folded("--by=process", "--max=5", *pids)
            assert [count(stacks, rf"^[^;]*\b{pid}\b") for pid in (a.pid, b.pid)] == [5, 5]


def test_an_exec_is_noticed_though_the_thread_never_sleeps():
    twins = [build("exec_twins.c", flags=f"-O2 -no-pie -DWORK={name}", name=name) for name in ("castor", "pollux")]
    stacks = folded("--by=process", "--freq=1000", "--", *twins, 8)
    assert not count(stacks, "^castor.*;pollux|^pollux.*;castor")
    assert min(count(stacks, f"^{name}.*;main;{name}") for name in ("castor", "pollux")) > total(stacks) / 4
