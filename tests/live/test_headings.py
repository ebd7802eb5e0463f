"""What a profile says that it is of: how many processes, and under which names."""
import json
import os
import signal
import subprocess

import pytest

from harness import PATIENCE, PMP, build, execute, need_free_ptrace, pmp, spawned, started, wait_until
from perf_events import isolated
from viewing import viewing


def titles(path):
    processes = json.loads(path.read_text())["processes"] if path.exists() else []
    return [(process["name"], process["command"]) for process in processes]


def test_a_process_counts_once_through_exec_saving_and_merging(tmp_path):
    saved = tmp_path / "p.pprof"
    done = pmp("-o", saved, "--format=stacks", "--no-children", "--",
               "sh", "-c", "echo $$; sleep 0.2; exec sleep 1")
    pid, heading = done.stdout.splitlines()[:2]
    for line in heading, pmp("--load", saved, saved).stdout.splitlines()[0]:
        assert line.startswith(f"# sleep ({pid}): ") and " 1 thread, " in line
    with viewing("--load", saved, saved) as view:
        view.wait_for(rf"^sleep \({pid}\)  .*\n1 thread ")


def test_two_runs_on_one_process_and_one_on_another(tmp_path):
    paths = [tmp_path / f"{number}.pprof" for number in range(3)]
    with started(build("chain.c"), "epoll") as one, started(build("chain.c"), "epoll") as other:
        for path, target in zip(paths, [one, one, other]):
            pmp("--max=2", "-o", path, target.pid)
    assert pmp("--load", *paths).stdout.startswith(f"# chain ({one.pid}) and 1 other process: ")


@pytest.mark.parametrize("children", [0, 300])
def test_a_rewritten_title_is_followed(tmp_path, children):
    if children:
        need_free_ptrace()
    path = tmp_path / "p.json"
    with started(build("retitle.c"), children) as target, \
            spawned(PMP, "--children", "--freq=10", "--interval=200ms", "-o", path, target.pid) as profiler:
        wait_until(lambda: [name for name, _ in titles(path)] == ["retitle"] * (children + 1), "the first titles")
        os.killpg(target.pid, signal.SIGUSR1)
        wait_until(lambda: titles(path) == [("worker", "serving")] * (children + 1), "the new titles")
        profiler.send_signal(signal.SIGINT)
        assert profiler.wait(PATIENCE) == 0


def test_a_rewritten_title_is_followed_among_all_processes(tmp_path):
    path = tmp_path / "p.json"
    done = execute(*isolated(f"""
        {build('retitle.c')} >/dev/null & target=$!
        {PMP} --all --interval=100ms -o {path} & profiler=$!
        until grep -qs '"name":"retitle"' {path}; do sleep 0.05; done
        kill -USR1 $target
        until grep -qs '"command":"serving"' {path}; do sleep 0.05; done
        kill $profiler; wait $profiler"""))
    assert done.returncode == 0, done.stderr
    assert ("worker", "serving") in titles(path) and "retitle" not in dict(titles(path))


def test_an_exec_between_ticks_does_not_rename_the_samples_before_it(tmp_path):
    path = tmp_path / "p.json"
    with started("sh", "-c", "echo; read line; exec sleep 600", stdin=subprocess.PIPE) as target, \
            spawned(PMP, "--freq=0.5", "--interval=100ms", "-o", path, target.pid):
        wait_until(lambda: path.exists() and json.loads(path.read_text())["run"]["samples"], "a sample")
        target.stdin.close()
        wait_until(lambda: "sleep" in dict(titles(path)), "the new program")
        assert [name for name, _ in titles(path)] == ["sh", "sleep"]
