"""-p, --name, and patterns that are given more than once."""
import os
import shutil

from harness import build, folded, pmp, started, total


def test_pids_and_names(tmp_path):
    name = f"pmp-test-{os.getpid()}-with-a-long-name"
    program = shutil.copy(build("chain.c"), tmp_path / name)
    with started(program, "epoll") as first, started(program, "epoll") as second:
        for choice in (["-p", f"{first.pid},{second.pid}"], [f"--pid={first.pid}", second.pid], [f"--name={name}"],
                       [f"--name=pmp-test-{os.getpid()}-*", "-p", first.pid]):
            assert total(folded("--max=3", *choice)) == 6
        assert total(folded("--max=3", "-p", first.pid)) == 3
    assert f"no process is called {name}" in pmp(f"--name={name}", status=1).stderr
    assert "not a process id" in pmp("-p", "x", status=2).stderr


def test_any_focus_keeps_and_any_ignore_drops(tmp_path):
    path = tmp_path / "p.folded"
    path.write_text("main;parse 1\nmain;spin (work.py) 2\nmain;save;sync 4\nmain;save;pack 8\n")
    assert total(folded("--load", path, "--focus=parse", "--focus=spin (work.py)")) == 3
    assert total(folded("--load", path, "--ignore=parse", "--ignore=sync")) == 10
    assert total(folded("--load", path, "--focus=parse", "--focus=save", "--ignore=sync", "--ignore=x")) == 9
    assert "--focus=parse --focus=save" in pmp("--load", path, "--focus=parse", "--focus=save").stdout
    assert "'('" in pmp("--load", path, "--focus=parse", "--focus=(", status=2).stderr
