"""--stop=never: running threads are sampled through perf events, and nothing is paused."""
import json
import os
import platform
import signal

import pytest
from harness import (PMP, PROGRAMS, SYSTEM_PYTHON, assert_shares, build, build_or_skip, count, execute, folded, need,
                     need_free_ptrace, parse_folded, pmp, run, share, spawned, started, status_field, total,
                     wait_asleep, wait_until)
from perf_events import need_kernel_sight, need_perf_events, plain_user

NEVER = "--stop=never"
CHAIN = "main;outer;middle;inner"


@pytest.fixture(autouse=True)
def perf_events():
    need_perf_events()


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-O2 -m32", "-O2 -static"])
def test_a_running_thread_has_its_whole_stack(flags):
    with started(build_or_skip("chain.c", "gcc", flags), "spin") as target:
        stacks = folded(NEVER, "--max=50", target.pid)
    assert total(stacks) == 50
    assert share(stacks, f"^{CHAIN}$") >= 70


def test_a_sleeper_is_read_in_place():
    with started(build("chain.c"), "epoll") as target:
        wait_asleep(target.pid)
        assert count(folded(NEVER, "--max=20", target.pid), f"^{CHAIN};epoll_wait$") == 20
        assert target.poll() is None


@pytest.mark.unsanitized  # the leak check calls ptrace
def test_ptrace_is_never_called():
    forbid = build("forbid.c")
    with started(build("chain.c"), "spin") as target:
        switches = status_field(target.pid, "voluntary_ctxt_switches")
        report = run(forbid, "ptrace", PMP, NEVER, "--max=30", target.pid)
        assert status_field(target.pid, "voluntary_ctxt_switches") == switches
    assert "inner:middle:outer:main" in report
    assert "suspended 0.00%" in report


def test_a_traced_process_can_be_sampled():
    need_free_ptrace()
    with started(need("strace"), "-o", os.devnull, build("chain.c"), "spin") as tracer:
        target = int(run("cat", f"/proc/{tracer.pid}/task/{tracer.pid}/children"))
        assert share(folded(NEVER, "--max=30", target), CHAIN) >= 70


def test_a_periodic_program_does_not_alias():
    with started(build("split.c")) as target:
        stacks = folded(NEVER, "--max=400", target.pid)
    assert_shares(stacks, {"half": 50, "three_tenths": 30, "fifth": 20}, 13)


def test_threads_that_queue_for_a_cpu_get_a_sample_on_every_tick():
    with started(build("crowd.c"), 16, 60) as target:
        wait_until(lambda: status_field(target.pid, "State")[0] == "S", "the main thread to sleep")
        stacks = folded(NEVER, "--max=60", target.pid)
    assert total(stacks) == 17 * 60
    assert count(stacks, "main;sleep") == 60
    assert count(stacks, "toil$") >= 0.7 * 16 * 60


def test_a_dump_shows_a_running_thread():
    need_kernel_sight()
    with started(build("chain.c"), "spin") as target:
        assert "inner" in pmp(NEVER, "--max=1", target.pid).stdout


def test_a_command_and_its_children_keep_their_status_and_get_their_names():
    done = pmp(NEVER, "--format=folded", "--by=process", "--", "sh", "-c", f"{build('split.c')} 1 >&2; exit 5",
               status=5)
    assert count(parse_folded(done.stdout), r"^split \(\d+\);main;half") > 0


@pytest.mark.alone
def test_a_stack_beyond_the_copy_is_marked_as_cut():
    with started(build("gauge.c", flags="-O0"), 0, 4000, 60) as target:
        stacks = folded(NEVER, "--max=20", target.pid)
    # It is read whole, in place, whenever it has lost its CPU.
    assert share(stacks, r"^\[truncated\]|^main;(descend;){4000}") == 100
    assert share(stacks, r"^(\[truncated\]|main);(descend;){500}") >= 70 and count(stacks, r"^\[truncated\]")


def test_time_in_the_kernel_goes_to_its_caller():
    need_kernel_sight()
    with started(build("two_sides.c")) as target:
        plain, traced = (folded(NEVER, "--freq=300", "--max=300", *more, target.pid) for more in ([], ["--kernel"]))
    assert count(plain, r"\[k\]") == 0
    assert share(plain, "^main;in_kernel;read$") > 25
    assert share(traced, r"^main;in_kernel;read;(\S+_\[k\];){2}") > 25
    assert share(traced, "^main;in_user$") > 10


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only these registers tell a call from an interrupt")
def test_the_interrupt_that_took_a_threads_cpu_is_not_time_in_the_kernel():
    need_kernel_sight()
    one_cpu = [need("taskset"), "-c", min(os.sched_getaffinity(0))]
    with started(*one_cpu, build("two_sides.c")) as target, started(*one_cpu, build("crowd.c"), 3, 600):
        stacks = folded(NEVER, "--freq=300", "--max=600", "--kernel", target.pid)
    assert count(stacks, "^main;in_user$") > 3 * count(stacks, r"^main;in_user;[^;]*_\[k\]")


def test_a_hidden_kernel_is_neither_dropped_nor_blamed_on_other_code():
    with plain_user(build("two_sides.c")) as (become, profiler, program), started(*become, program) as target:
        done = execute(*become, profiler, NEVER, "--freq=300", "--max=300", "--format=folded", target.pid)
    stacks = parse_folded(done.stdout)
    assert total(stacks) == 300
    assert share(stacks, r"^\[truncated\];\[kernel\]_\[k\]$") > 25
    assert share(stacks, "^main;in_user$") > 10
    assert share(stacks, "aftermath") < 5
    assert "perf_event_paranoid" in done.stderr


@pytest.mark.unsanitized
def test_a_slow_start_is_not_taken_for_time_in_a_hidden_kernel():
    with plain_user(build("chain.c")) as (become, profiler, program), started(*become, program, "spin") as target:
        runs = [run(*become, profiler, "--freq=500", "--max=3", "-f", "folded", target.pid) for _ in range(150)]
    assert sum("[kernel]" in stacks for stacks in runs) <= 1


def test_kernel_frames_with_stops_say_what_they_lack():
    with started(build("chain.c"), "spin") as target:
        assert "--stop=never" in pmp("--kernel", "--stop=running", "--max=2", target.pid).stdout


def test_python_frames_are_true_or_unknown(tmp_path):
    script = tmp_path / "turns.py"
    script.write_text("import zlib\n"
                      "data = bytes(range(256)) * 2000\n"
                      "def squeeze(): zlib.compress(data)\n"
                      "def total(): sum(range(100000))\n"
                      "print('ready', flush=True)\n"
                      "while True: squeeze(); total()\n")
    with started(SYSTEM_PYTHON, script) as target:
        stacks = folded(NEVER, "--max=200", target.pid)
    assert count(stacks, r"squeeze \(turns.py\);.*deflate") > count(stacks, "deflate") / 5
    assert count(stacks, r"total \(turns.py\);.*deflate") == 0


def test_the_gil_report_works():
    with started(SYSTEM_PYTHON, PROGRAMS / "python/gil_threads.py") as target:
        held, waiting = (folded(NEVER, "--max=100", f"--gil={role}", target.pid) for role in ("held", "waiting"))
    assert total(waiting) > total(held) > 0


def test_nothing_is_sampled_while_paused():
    with started(build("chain.c"), "spin") as target, \
            spawned(PMP, NEVER, "--paused", "--max=10", "--format=json", target.pid) as profiler:
        wait_until(lambda: int(status_field(profiler.pid, "Threads")) >= 3, "pmp to start")
        profiler.send_signal(signal.SIGUSR1)
        report = profiler.stdout.read()
    assert "inner" in report
    assert json.loads(report)["run"]["ticks"] == 10


def test_a_refusal_names_its_cause_and_runs_no_command(tmp_path):
    done = execute(build("forbid.c"), "perf_event_open", PMP, NEVER, "--", "touch", tmp_path / "ran")
    assert done.returncode == 1
    assert "a seccomp filter blocks perf_event_open" in done.stderr
    assert not (tmp_path / "ran").exists()
