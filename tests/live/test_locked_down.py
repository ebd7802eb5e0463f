"""Kernels that refuse things. Each refusal names its cause, and each remedy that it prints is followed.

No test changes a setting: each skips unless the machine was booted with the one that it needs, as those of
tests/guests are.
"""
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import (PATIENCE, PMP, build, count, execute, need, need_root,
                     parse_folded, read_line, run, share, spawned, started, wait_until)
from perf_events import isolated, need_feature, need_uprobes
from test_counting import assert_exact, calls_in

CHAIN = "main;outer;middle;inner"
YAMA, PARANOIA = "kernel/yama/ptrace_scope", "kernel/perf_event_paranoid"


def need_setting(name, *values):
    path = Path("/proc/sys", name)
    if not path.exists() or int(path.read_text()) not in values:
        pytest.skip(f"needs {name} at {' or '.join(map(str, values))}")


def need_ptrace_for_root():
    if Path("/proc/sys", YAMA).exists():
        need_setting(YAMA, 0, 1, 2)


def as_user(*capabilities, user=65534):
    granted = ",".join(f"+{name}" for name in capabilities)
    return [need("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups",
            *[f"--inh-caps={granted}", f"--ambient-caps={granted}"] * bool(capabilities)]


@pytest.fixture
def public():
    """Copies of the programs that any user can run."""
    need_root()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield SimpleNamespace(pmp=shutil.copy(PMP, folder), chain=shutil.copy(build("chain.c"), folder),
                              caller=shutil.copy(build("caller.c"), folder))


def refusal(*argv):
    done = execute(*argv)
    assert done.returncode == 1 and not done.stdout, done.stdout + done.stderr
    return done.stderr


def assert_samples(*argv):
    assert share(parse_folded(run(*argv[:-1], "--max=20", "--format=folded", argv[-1])), CHAIN) > 50


def stranger(public):
    """A process of the plain user's that has not let anybody trace it."""
    return started(*as_user(), "sh", "-c", f"{public.chain} spin & echo $!; wait")


def pid_of(shell):
    lines = shell.ready, read_line(shell)
    return next(int(line) for line in lines if line.strip().isdigit())


def test_yama_1_refuses_attaching_but_not_a_command(public):
    need_setting(YAMA, 1)
    with stranger(public) as shell:
        pid = pid_of(shell)
        said = refusal(*as_user(), public.pmp, pid)
        assert "ptrace_scope is 1" in said and "pmp -- COMMAND" in said and f"sudo pmp {pid}" in said
        assert_samples(public.pmp, pid)
    screen = run(*as_user(), public.pmp, "--check")
    assert re.search(r"commands +yes.*\nattach +no +kernel.yama.ptrace_scope is 1", screen)
    report = execute(*as_user(), public.pmp, "--format=folded", "--", "timeout", "2", public.chain, "spin").stdout
    assert count(parse_folded(report.split("\n", 1)[1]), CHAIN) > 20


def test_under_yama_1_a_new_tracer_still_reaches_the_children(public):
    need_setting(YAMA, 1)
    script = f"echo $PPID; read go; {public.chain} spin >/dev/null & sleep 2; kill $!"
    with started(*as_user(), public.pmp, "--stop=running", "--format=folded", "--", "sh", "-c", script,
                 stdin=subprocess.PIPE) as profiler:
        # The tracer is pmp's only child, and pmp's own to lose.
        tracer, = (int(child) for listing in Path(f"/proc/{profiler.pid}/task").glob("*/children")
                   for child in listing.read_text().split())
        os.kill(tracer, signal.SIGKILL)
        stacks = parse_folded(profiler.communicate("\n", timeout=PATIENCE)[0])
    assert count(stacks, CHAIN) > 20


def test_under_yama_1_a_commands_children_are_counted(public):
    need_setting(YAMA, 1)
    need_feature("breakpoint", "hardware breakpoints", *as_user())
    for _ in range(50):  # a plain user may lose the race for a new process, and says so
        report = run(*as_user(), public.pmp, "--count=counted", "--", public.caller, input="here 1\nfork 500\n")
        if "too low" not in report:
            break
    assert calls_in(report) == {"counted": 501} and "too low" not in report


def test_under_yama_1_all_says_why_it_cannot_read_sleepers(public):
    need_setting(YAMA, 1)
    said = refusal(*isolated(f"{' '.join(as_user())} {public.pmp} --all --state=all --max=3"))
    assert "this user's other processes: kernel.yama.ptrace_scope is 1" in said and "sudo pmp --all" in said
    report = run(*isolated(f"start {' '.join(as_user())} {public.chain} epoll; {public.pmp} --all --state=all --max=3"))
    assert "inner:middle:outer" in report


def test_yama_2_names_the_command_and_root_may(public):
    need_setting(YAMA, 2)
    said = refusal(*as_user(), public.pmp, "--", "sleep", "0.3")
    assert said.startswith("pmp: cannot sample sleep: kernel.yama.ptrace_scope is 2") and "sudo pmp -- COMMAND" in said
    assert "nanosleep" in run(public.pmp, "--", "sleep", "0.5")
    assert execute(*as_user(), public.pmp, "--check").returncode == 1


def test_yama_3_refuses_root_too(public):
    need_setting(YAMA, 3)
    assert "cannot sample sleep: kernel.yama.ptrace_scope is 3" in refusal(public.pmp, "--", "sleep", "0.3")
    with started(public.chain, "spin") as target:
        assert f"{target.pid} (chain): kernel.yama.ptrace_scope is 3" in refusal(public.pmp, target.pid)


def test_another_users_process_needs_two_capabilities(public):
    need_ptrace_for_root()
    if execute(*as_user("sys_ptrace", "dac_read_search"), "true").returncode:
        pytest.skip("may not grant capabilities")
    with started(*as_user(user=65533), public.chain, "epoll") as target:
        assert "but not CAP_DAC_READ_SEARCH" in refusal(*as_user("sys_ptrace"), public.pmp, target.pid)
        assert_samples(*as_user("sys_ptrace", "dac_read_search"), public.pmp, target.pid)


@pytest.mark.parametrize("capabilities", [[], ["perfmon"]])
def test_paranoia_3_is_mended_by_root(public, capabilities):
    need_setting(PARANOIA, 3)
    need_ptrace_for_root()
    user = as_user("sys_ptrace", *capabilities)
    if not execute(*user, shutil.copy(build("can.c"), Path(public.pmp).parent), "sample").returncode:
        pytest.skip("this kernel lets the user have perf events")
    with started(*as_user(), public.chain, "spin") as target:
        said = refusal(*user, public.pmp, "--stop=never", target.pid)
        assert "perf_event_paranoid is 3" in said and "as root" in said and "PERFMON" not in said
        assert_samples(public.pmp, "--stop=never", target.pid)
        assert_samples(*user, public.pmp, target.pid)


def test_paranoia_2_is_enough_for_a_user(public):
    need_setting(PARANOIA, 2)
    need_setting(YAMA, 0, 1)
    with started(*as_user(), public.chain, "spin") as target:
        assert_samples(*as_user(), public.pmp, "--stop=never", target.pid)


def test_root_counts_under_a_small_limit_on_locked_memory():
    need_ptrace_for_root()
    need_uprobes()
    assert_exact([need("prlimit"), "--memlock=65536", PMP, "--count=counted"], "here 7\n", {"counted": 7})


def test_pmp_does_not_wait_for_an_old_kernel_to_remove_its_probes(tmp_path):
    need_ptrace_for_root()
    need_uprobes()
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 6):
        pytest.skip("needs Linux before 6.6")
    expected = {f"step_{number}": number for number in range(1, 201)}
    source = tmp_path / "steps.c"
    source.write_text("\n".join(
        ["#include <stdio.h>", "volatile int sink;", *
         (f"void {name}(void) {{ sink++; }}" for name in expected),
         "int main(void) { setlinebuf(stdout);", *
         (f'printf("%p ", {name});' for name in expected),
         'puts(""); getchar();', *
         (f"for (int i = 0; i < {calls}; i++) {name}();" for name, calls in expected.items()),
         'puts(""); getchar(); }']))
    with started(build(source, flags="-O0"), stdin=subprocess.PIPE) as target:
        def probed():
            with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
                return sum(os.pread(memory.fileno(), 4, address) != code for address, code in entries.items())

        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as before:
            entries = {int(word, 16): os.pread(before.fileno(), 4, int(word, 16)) for word in target.ready.split()}
        with spawned(PMP, "--count=step_*", "--format=calls", "--top=0", target.pid) as profiler:
            wait_until(lambda: probed() == len(expected), "the probes")
            tasks = Path(f"/proc/{profiler.pid}/task")
            wait_until(lambda: "pmp-tick\n" in [path.read_text() for path in tasks.glob("*/comm")], "the first tick")
            print(file=target.stdin, flush=True)
            read_line(target)
            profiler.terminate()
            report = profiler.communicate(timeout=PATIENCE)[0]
        assert calls_in(report) == expected and "each of the 200 probes" in report
        assert probed() > 0
        wait_until(lambda: not probed(), "their removal", timeout=3 * PATIENCE)


def test_gvisor_is_refused_by_name(public, tmp_path):
    sandbox = [need("runsc"), "--network=none", "--ignore-cgroups", f"--root={tmp_path}", "do"]
    if execute(*sandbox, "true").returncode:
        pytest.skip("gVisor does not run here")
    done = execute(*sandbox, public.pmp, "--", "sleep", "0.3")
    assert done.returncode == 1 and "cannot sample sleep: there is no /proc/PID/syscall" in done.stdout + done.stderr


def test_children_are_found_without_the_kernels_lists(public):
    """No distribution's kernel lacks them, so pmp's own folder, where it looks for one, is covered up."""
    need_ptrace_for_root()
    if execute(need("unshare"), "--mount", "true").returncode:
        pytest.skip("may not make a mount namespace")
    script = 'mount -t tmpfs none /proc/$$/task/$$ && touch /proc/$$/task/$$/syscall && exec "$@"'
    orphan_and_grandchild = f"(timeout 2 {public.chain} epoll &); timeout 2 {public.chain} spin; true"
    report = run("unshare", "--mount", "sh", "-c", script, "sh", public.pmp, "--format=folded", "--", "sh", "-c",
                 f"exec >/dev/null; {orphan_and_grandchild}")
    stacks = parse_folded(report)
    assert count(stacks, f"{CHAIN}.*epoll") > 20 and count(stacks, f"{CHAIN}(?!.*epoll)") > 20
