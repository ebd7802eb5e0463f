"""--count, by uprobes and by hardware breakpoints."""
import os
import re
import shlex
import signal
import subprocess
import time

import pytest

from harness import (PATIENCE, PMP, Terminal, build, execute, pmp, read_line, run, spawned, started, status_field,
                     wait_until)
from perf_events import need_breakpoints, need_uprobes

LATE = "counts may be too low"


@pytest.fixture(params=["uprobes", "breakpoints"])
def counter(request):
    """The command that runs pmp so that it counts in this way."""
    if request.param == "uprobes":
        need_uprobes()
        return [PMP]
    need_breakpoints()
    return [build("forbid.c"), "bpf", PMP]


def calls_in(report):
    """Of the last table in the report."""
    table = report[report.rindex("% time"):]
    return {name: int(calls) for calls, name in re.findall(r"^ *\S+ +\S+ +\S+ +(\d+) (\S+)$", table, re.M)}


def assert_exact(command, script, expected):
    """Probing new code is a race, which pmp can lose on a loaded machine, but never in silence."""
    # Only root may take a CPU from others, so a plain user loses more often.
    for _ in range(200 if os.geteuid() else 8):
        done = execute(*command, "--", build("caller.c"), input=script)
        if LATE not in done.stdout and "before it could be probed" not in done.stderr:
            assert done.returncode == 0, done.stderr
            assert {name: calls for name, calls in calls_in(done.stdout).items() if calls} == expected
            return
    pytest.fail(f"always late:\n{done.stdout}")


def tell(process, line):
    print(line, file=process.stdin, flush=True)
    assert read_line(process) == "done\n"


def library(name="libc++-odd+name.so"):
    return build("caller.c", flags="-O2 -shared -fPIC -DLIBRARY", name=name)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -static"])
def test_a_command_is_counted_from_its_start_and_in_threads_born_later(counter, flags):
    program = build("caller.c", flags=flags)
    report = run(*counter, "--count=counted", "--count=fgets", "--", program, input="here 1234\nthreads 1000\n")
    assert calls_in(report) == {"counted": 5234, "fgets": 3} and LATE not in report


def test_children_are_counted_unless_left_out(counter):
    assert_exact([*counter, "--count=counted"], "here 1\nfork 500\n", {"counted": 501})
    assert_exact([*counter, "--count=counted", "--no-children"], "here 1\nfork 500\n", {"counted": 1})


def test_a_child_that_shares_memory_is_counted_once(counter):
    assert_exact([*counter, "--count=counted"], "here 1\nvfork 100\n", {"counted": 101})


def test_probes_outlive_the_thread_that_loaded_the_library(counter):
    assert_exact([*counter, "--count=library_counted"], f"away 40 {library()}\n", {"library_counted": 40})


def test_stopping_pmp_releases_a_thread_that_waits_for_probes(counter):
    with started(build("caller.c"), stdin=subprocess.PIPE) as target, \
            spawned(*counter, "--count=counted", "--children", "--interval=100ms", target.pid) as profiler:
        read_line(profiler)
        for _ in range(10):
            print("fork 1", file=target.stdin, flush=True)
            time.sleep(0.002)
            profiler.send_signal(signal.SIGSTOP)
            assert read_line(target) == "done\n"
            profiler.send_signal(signal.SIGCONT)


def test_a_region_is_not_called_exact(counter):
    report = execute(*counter, "--count=counted", "--paused", "--", build("caller.c")).stdout
    assert f"{LATE} or too high" in report and "lower bounds" not in report


def test_a_library_that_is_loaded_later_and_again(counter):
    script = f"load 300 {library()}\nload 1000 {library('other.so')}\nload 20 {library()}\n"
    assert_exact([*counter, f"--count=library_counted@{library().name}"], script, {"library_counted": 320})


def test_every_function_of_a_module():
    need_uprobes()
    done = pmp(f"--count=@{library().name}", "--", build("caller.c"), input=f"load 77 {library()}\n")
    counts = calls_in(done.stdout)
    assert counts["library_b"] == 0 and (counts["library_counted"] == 77 or LATE in done.stdout)


def test_attaching_counts_only_that_process_and_a_kill_leaves_it_whole(counter):
    with started(build("caller.c"), stdin=subprocess.PIPE) as target, \
            started(build("caller.c"), stdin=subprocess.PIPE) as bystander:
        tell(target, "here 5")
        for ending in signal.SIGINT, signal.SIGKILL:
            with spawned(*counter, "--count=count*@caller", "--interval=100ms", target.pid) as profiler:
                read_line(profiler)
                tell(target, "threads 250")
                tell(bystander, "here 7")
                profiler.send_signal(ending)
                report = profiler.communicate(timeout=PATIENCE)[0]
            assert ending == signal.SIGKILL or calls_in(report) == {"counted": 1000}
        tell(target, "threads 10")


def test_no_match_suggests_near_names(counter):
    with started(build("chain.c"), "epoll") as target:
        done = execute(*counter, "--count=conted", target.pid)
    assert done.returncode == 1
    assert re.match(r"pmp: --count=conted: no function matches\nNear names: .*counted", done.stderr)


def test_a_module_that_never_loads_is_an_error_at_the_end(counter):
    done = execute(*counter, "--count=@nothing.so", "--", "true")
    assert (done.returncode, done.stderr) == (1, "pmp: --count=@nothing.so: no such module was loaded\n")


def test_too_many_for_the_hardware():
    need_breakpoints()
    with started(build("chain.c"), "epoll") as target:
        done = execute(build("forbid.c"), "bpf", PMP, "--count=str*@libc", target.pid)
    assert done.returncode == 1 and "too few hardware breakpoints" in done.stderr


def test_heavy_counting_warns_and_is_saved(counter, tmp_path):
    saved = tmp_path / "p.pprof"
    with started(*counter, "--count=counted", "-o", saved, "--", build("caller.c"), stdin=subprocess.PIPE) as profiler:
        profiler.communicate("here 50000\n", PATIENCE)
    report = pmp("--load", saved, "--format=calls").stdout
    assert "Counting distorts" in report and calls_in(report) == {"counted": 50000} and LATE not in report


def test_stopping_every_thread_is_exact_or_says_so(counter):
    report = run(*counter, "--count=counted", "--stop=all", "--", build("caller.c"), input="here 20000\n")
    assert calls_in(report) == {"counted": 20000} or "--stop=all can switch breakpoints off" in report


@pytest.mark.parametrize("comes_back", [False, True])
def test_another_library_at_a_breakpoints_address_is_not_counted_in_silence(counter, comes_back):
    with started(build("caller.c"), stdin=subprocess.PIPE) as target, \
            spawned(*counter, f"--count=library_counted@{library().name}", "--interval=100ms", target.pid) as profiler:
        read_line(profiler)
        tell(target, f"load 300 {library()}")
        profiler.send_signal(signal.SIGSTOP)
        tell(target, f"load 1000 {library('other.so')}")
        if comes_back:
            tell(target, f"stay 0 {library()}")
        profiler.send_signal(signal.SIGCONT)
        profiler.send_signal(signal.SIGINT)
        report = profiler.communicate(timeout=PATIENCE)[0]
    assert calls_in(report).get("library_counted", 0) <= 300 or "# Calls are approximate" in report


def test_a_library_that_was_missed_is_not_said_never_to_have_loaded(counter):
    with started(build("caller.c"), stdin=subprocess.PIPE) as target, \
            spawned(*counter, f"--count=@{library().name}", "--interval=100ms", target.pid,
                    stderr=subprocess.PIPE) as profiler:
        read_line(profiler)
        profiler.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_field(profiler.pid, "State")[0] == "T", "pmp to stop")
        tell(target, f"load 300 {library()}")
        profiler.send_signal(signal.SIGCONT)
        profiler.send_signal(signal.SIGINT)
        assert "that module was unloaded before it could be probed" in profiler.communicate(timeout=PATIENCE)[1]


@pytest.fixture
def doubtful(counter):
    """A command whose run ends with a warning: counts are approximate once counting has been paused."""
    with started(build("chain.c"), "epoll") as target:
        yield [*counter, "--count=counted", "--paused", "--interval=50ms", target.pid]


def interrupted(command, **options):
    """The first line on calls, and the rest of stdout and stderr, of a run that is let go and then ended."""
    with spawned(*command, **options) as profiler:
        read_line(profiler)
        profiler.send_signal(signal.SIGUSR1)
        while not (line := read_line(profiler)).startswith("# Calls are"):
            assert line
        profiler.send_signal(signal.SIGINT)
        return line, *profiler.communicate(timeout=PATIENCE)


def test_doubts_come_with_the_first_counts_and_end_up_on_stderr(doubtful):
    claim, report, errors = interrupted(doubtful, stderr=subprocess.PIPE)
    assert claim.startswith("# Calls are approximate")
    assert LATE in report and errors.count(LATE) == 1
    assert f"pmp: Call {LATE}" not in interrupted(doubtful, stderr=subprocess.STDOUT)[1]


@pytest.mark.parametrize("output", ["-", "/dev/tty", "report.txt", "report.folded"])
def test_a_warning_is_on_the_terminal_once(counter, tmp_path, output):
    command = [*counter, "--count=counted", "--paused", "-o", output, "--", build("caller.c")]
    with Terminal(f"cd {tmp_path}; {shlex.join(map(str, command))} </dev/null", columns=200) as terminal:
        assert terminal.wait_for("EXIT=").count("counting starts and pauses") == 1
