"""pmp -- COMMAND, regions, and families of processes."""
import os
import re
import signal
import subprocess
import time

import pytest

from harness import (PATIENCE, PMP, PROGRAMS, SYSTEM_PYTHON, Terminal, build, count, folded, need_free_ptrace,
                     parse_folded, pmp, read_line, run, share, spawned, started, total, wait_until)

INHERITANCE = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd; nice; echo end"


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", 143)])
def test_the_command_keeps_its_exit_status(script, status):
    pmp("--", "sh", "-c", script, status=status)


def test_a_command_that_cannot_run(tmp_path):
    missing = pmp("--", "no-such-command", status=127, env={"PATH": "/usr/bin"})
    assert missing.stderr == "pmp: cannot run no-such-command: command not found\n"
    (tmp_path / "text").touch()
    assert "Permission denied" in pmp("--", tmp_path / "text", status=126).stderr


def test_nothing_runs_if_the_output_cannot_be_written(tmp_path):
    pmp("-o", tmp_path / "missing/p.pprof", "--", "touch", tmp_path / "ran", status=1)
    assert not (tmp_path / "ran").exists()


def test_the_command_keeps_its_input_and_the_report_follows_its_output():
    assert re.match(r"HELLO\n#", pmp("--", "tr", "a-z", "A-Z", input="hello\n").stdout)


def test_the_command_inherits_what_it_would_without_pmp():
    def prepare():
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    limited = ["sh", "-c", 'ulimit -Sn 500; exec "$@"', "-"]
    plain = run(*limited, "sh", "-c", INHERITANCE, preexec_fn=prepare)
    assert run(*limited, PMP, "--", "sh", "-c", INHERITANCE, preexec_fn=prepare).startswith(plain)


def test_reaching_max_ends_the_sampling_and_not_the_command():
    report = pmp("--max=3", "--", "sh", "-c", "sleep 0.5; echo done; exit 3", status=3).stdout
    assert report.startswith("done\n") and "3 ticks" in report


def test_ctrl_c_reaches_the_command_once_and_gives_the_report():
    script = "import signal, time\ngot = []\nsignal.signal(2, lambda *_: got.append(1))\nprint('go')\n" \
             "while not got: time.sleep(0.01)\ntime.sleep(0.3)\nprint('got', len(got))\nexit(5)"
    with Terminal([PMP, "--top=1", "--depth=1", "--", SYSTEM_PYTHON, "-c", script]) as terminal:
        terminal.wait_for("^go")
        terminal.send("C-c")
        screen = terminal.wait_for("EXIT=5")
    assert "got 1" in screen and re.search("ticks? at 100 Hz", screen)


def test_a_signal_to_pmp_alone_is_passed_on():
    with started(PMP, "--", build("chain.c"), "epoll") as profiler:
        profiler.terminate()
        assert profiler.wait(PATIENCE) == 128 + signal.SIGTERM
        assert re.search(r"\d+ ticks? missed", profiler.stdout.read())


def test_signals_to_the_job_and_to_pmp_each_arrive_once():
    script = "import signal\nsignal.pthread_sigmask(0, [15])\nprint(flush=True)\n" \
             "while signal.sigtimedwait([15], 2): print('got', flush=True)"
    with started(PMP, "--", SYSTEM_PYTHON, "-c", script) as profiler:
        for send in os.killpg, os.kill, os.killpg, os.kill:
            send(profiler.pid, signal.SIGTERM)
            assert read_line(profiler) == "got\n"
            time.sleep(0.3)
        assert profiler.stdout.read().startswith("#")


def test_a_pause_and_a_start_that_arrive_together_leave_it_sampling():
    script = "for s in STOP USR2 USR1 CONT; do kill -$s $PMP_PID; done; exec sleep 0.5"
    assert count(folded("--by=process", "--", "sh", "-c", script), "^sleep") >= 5


def test_the_command_outlives_a_killed_pmp():
    with started(PMP, "--freq=1000", "--", "sh", "-c", "echo ready; read line; echo $line",
                 stdin=subprocess.PIPE) as profiler:
        profiler.kill()
        assert profiler.communicate("alive\n", PATIENCE)[0] == "alive\n"


def test_the_output_name_takes_the_commands_pid(tmp_path):
    pid = pmp("-o", tmp_path / "%p.folded", "--", "sh", "-c", "echo $$").stdout.strip()
    assert os.listdir(tmp_path) == [f"{pid}.folded"]


def test_one_region_only():
    script = "import os, signal, time\n" \
             "def outside(): time.sleep(0.5)\n" \
             "def inside(): time.sleep(1)\n" \
             "def tell(number): os.kill(int(os.environ['PMP_PID']), number)\n" \
             "outside(); tell(signal.SIGUSR1); inside(); tell(signal.SIGUSR2); outside()\n"
    assert share(folded("--paused", "--", SYSTEM_PYTHON, "-c", script), "inside") >= 85


def test_a_process_that_ends_during_a_tick_is_retired_once():
    for _ in range(30):
        pmp("--paused", "--", "sh", "-c", "kill -USR1 $PMP_PID; sleep 0.1; kill -USR2 $PMP_PID")


def test_a_region_that_never_starts_says_so():
    assert "SIGUSR1" in pmp("--paused", "--", "true").stdout


def test_a_command_is_followed_through_exec_under_its_new_name():
    stacks = folded("--by=process", "--", "sh", "-c", "sleep 0.3; exec sleep 0.3")
    assert count(stacks, r"^sh\b.*wait") >= 5
    assert len({frames[0] for frames in stacks if frames[0].startswith("sleep")}) == 2


def test_no_children():
    stacks = folded("--no-children", "--by=process", "--", "sh", "-c", "sleep 0.3; true")
    assert total(stacks) >= 5 and not count(stacks, "^sleep")


def test_an_orphan_is_followed():
    assert count(folded("--by=process", "--", "sh", "-c", "(tail -f /dev/null --pid=$$ &); sleep 0.5"), "^tail") >= 5


def test_asking_for_children_outlasts_the_command(tmp_path):
    script = f"(sleep 0.5; touch {tmp_path}/late) >/dev/null 2>&1 & exit 4"
    pmp("--children", "--", "sh", "-c", script, status=4)
    assert (tmp_path / "late").exists()


def test_existing_and_new_children_of_a_running_process():
    need_free_ptrace()
    with started(SYSTEM_PYTHON, PROGRAMS / "python/family.py") as target:
        def all_are_followed():
            stacks = folded("--children", "--by=process", "--max=100", target.pid)
            return min(count(stacks, name) for name in ("fork_work", "mp_work", "exec_work")) >= 50 and \
                len({frames[0] for frames in stacks if frames[0].startswith("sleep")}) >= 2

        wait_until(all_are_followed, "a run in which the new interpreter has started")


def test_children_are_followed_after_their_parent_exits(tmp_path):
    need_free_ptrace()
    saved = tmp_path / "p.folded"
    with started("sh", "-c", "(sleep 1; exec tail -f /dev/null) & echo; wait") as parent, \
            spawned(PMP, "--children", "--by=process", "--interval=100ms", "-o", saved, "-o", "-", parent.pid) as pmp_:
        read_line(pmp_)
        parent.kill()
        wait_until(lambda: saved.exists() and count(parse_folded(saved.read_text()), "^tail"), "the orphan's exec")
