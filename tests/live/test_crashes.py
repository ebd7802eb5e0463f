"""--on-crash=dump shows a command's last stacks, and changes nothing else."""
import os
import re
import signal

import pytest
from cores import allow_cores, need_kernel_cores, only_core
from harness import (ON_ARM64, PMP, SYSTEM_PYTHON, build, build_or_skip, count, folded, need, parse_folded, pmp,
                     read_line, run, spawned, status_field, wait_until)
from perf_events import pmp_in_mode

OPTION = "--on-crash=dump"


def watch(*argv, status, options=(), **more):
    return pmp(OPTION, *options, "--", *argv, status=status, **more)


def threads(dump):
    """The names of each thread's frames."""
    return [re.findall(r"^    (\S+)", block, re.M) for block in dump.split("\nThread ")[1:]]


@pytest.mark.parametrize("mode, name, leaf",
                         [("segv", "SIGSEGV at address 0x8", "store"),
                          ("abort", "SIGABRT", "abort"),
                          ("overflow", "SIGSEGV at address 0x", "descend")])
def test_the_faulting_thread_comes_first(mode, name, leaf):
    done = watch(build("crashing.c"), mode, status=128 + getattr(signal, name[:7]), options=["--format=folded"])
    faulting, waiting = threads(done.stderr)
    assert f"got {name}" in done.stderr and "crashing.c:" in done.stderr
    assert faulting[0] == leaf and faulting[-3:] == ["store", "parse", "worker"]
    assert waiting == ["pthread_join", "await_worker", "main"]
    assert count(parse_folded(done.stdout), "worker;parse;usleep")


def test_faults_that_the_program_handles_are_its_own():
    assert watch(build("crashing.c"), "handled", status=7).stderr == ""


def test_a_handler_runs_before_the_dump():
    done = watch(build("crashing.c"), "reraise", status=139)
    assert "handler ran" in done.stdout and done.stderr.count("got SIGSEGV") == 2  # the heading and the finding
    assert threads(done.stderr)[0][-3:] == ["store", "parse", "worker"]


@pytest.mark.unsanitized  # ASan turns cores off, for the command too
def test_its_core_is_as_it_would_have_been(tmp_path):
    need_kernel_cores()
    watch(build("crashing.c"), "segv", status=139, cwd=tmp_path, preexec_fn=allow_cores)
    core = only_core(tmp_path)
    assert set(folded("--load", core)) == {("worker", "parse", "store"), ("main", "await_worker", "pthread_join")}
    assert "got SIGSEGV at address 0x8" in pmp("--load", core).stdout


@pytest.mark.skipif(ON_ARM64, reason="its kernel forgets the call")
@pytest.mark.parametrize("call, result", [("write", 4 << 20), ("writev", 4 << 20), ("epoll", 0)])
def test_ignored_signals_stay_unnoticed(call, result):
    done = watch(build("crashing.c"), call, status=0)
    assert f"result {result}\n" in done.stdout and "cut" not in done.stderr


def test_python_with_its_locals():
    script = "import ctypes\ndef peek(address): ctypes.string_at(address)\npeek(8)"
    assert "address = 8" not in watch(SYSTEM_PYTHON, "-c", script, status=139).stderr
    assert "    peek (<string>:2)\n#       address = 8\n" in watch(SYSTEM_PYTHON, "-c", script, status=139,
                                                                   options=["--locals"]).stderr


def test_go_recovers_from_its_faults(tmp_path):
    source = tmp_path / "recovers.go"
    source.write_text("package main\nvar p *int\nfunc try() { defer func() { recover() }(); *p = 1 }\n"
                      'func main() { for i := 0; i < 5000; i++ { try() }; println("survived") }\n')
    stderr = watch(build(source, flags=""), status=0).stderr
    assert "survived" in stderr and "SIGSEGV" not in stderr


def test_children_are_watched_only_when_asked():
    script = f"{build('crashing.c')} segv; exit 5"
    assert "got SIGSEGV" not in watch("sh", "-c", script, status=5).stderr
    assert "got SIGSEGV" in watch("sh", "-c", script, status=5, options=["--children"]).stderr
    assert "got SIGSEGV" in watch("sh", "-c", f"exec {build('crashing.c')} segv", status=139).stderr


def test_a_leak_checker_is_left_to_work():
    program = build_or_skip("crashing.c", "gcc", "-O1 -fsanitize=address")
    assert "is not watched for crashes" in watch(program, "handled", status=7).stderr


def test_without_perf_events():
    done = run(*pmp_in_mode("auto without perf events"), OPTION, "--", "sh", "-c",
               "i=0; while [ $i -lt 90000 ]; do i=$((i+1)); done")
    assert "[not paused]" in done


def test_job_control_works_and_a_killed_pmp_lets_go():
    with spawned(PMP, OPTION, "--", need("sh"), "-c", "echo $$; exec sleep 99") as profiler:
        pid = int(read_line(profiler))
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: status_field(pid, "State")[0] in "tT", "the stop")
        os.kill(pid, signal.SIGCONT)
        wait_until(lambda: status_field(pid, "State")[0] == "S", "it to go on")
        profiler.kill()
        wait_until(lambda: status_field(pid, "TracerPid") == "0", "the watcher to go")
        assert status_field(pid, "State")[0] in "SR"


@pytest.mark.parametrize("words, message", [("4194305", "needs a command"), ("--stop=all -- true", "--stop=all"),
                                            ("--count=f -- true", "--count")])
def test_refusals(words, message):
    assert message in pmp(OPTION, *words.split(), status=2).stderr
