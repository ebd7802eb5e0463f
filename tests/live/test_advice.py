"""Hints and verdicts: each appears where it helps, and only there."""
import re
import shutil
import struct

import pytest
from extensions import cythonize
from harness import PMP, SYSTEM_PYTHON, Terminal, build, pmp, run, started, wait_asleep
from naming import NAMES
from viewing import viewing

ONE_BUSY_CHILD = """
import os, time
end = time.monotonic() + 1.5
for child in range(3):
    if not os.fork():
        while child == 0 and time.monotonic() < end:
            pass
        time.sleep(max(0, end - time.monotonic()))
        os._exit(0)
for child in range(3):
    os.wait()
"""

TWO_MUTEXES = """
import ctypes, sys, threading, time
lock = ctypes.CDLL(None).pthread_mutex_lock
a, b, both = ctypes.create_string_buffer(64), ctypes.create_string_buffer(64), threading.Barrier(3)
def take(first, second):
    lock(first)
    both.wait()
    lock(second) if sys.argv[1] == "crossed" else time.sleep(999)
for pair in (a, b), (b, a):
    threading.Thread(target=take, args=pair).start()
both.wait()
print(flush=True)
time.sleep(999)
"""

PARENT = """
import os, sys, time
if sys.argv[1] != "childless" and not os.fork():
    os._exit(0) if sys.argv[1] == "zombie" else time.sleep(999)
time.sleep(0.2)
print(flush=True)
while sys.argv[1] == "busy":
    pass
time.sleep(999)
"""

CROWD = """
import threading, time
for _ in range(30):
    threading.Thread(target=time.sleep, args=[999]).start()
print(flush=True)
time.sleep(999)
"""


def notes(*arguments):
    return re.findall(r"^# Note: (.*)", pmp(*arguments).stdout, re.M)


def test_idle_processes_do_not_reverse_the_verdict():
    text = pmp("--format=gil", "--", SYSTEM_PYTHON, "-c", ONE_BUSY_CHILD).stdout
    assert "the mean of 4 processes" in text and text.splitlines()[-1].startswith("More threads will not help")


@pytest.mark.parametrize("order, verdict", [("crossed", "in a deadlock"), ("apart", "hardly ran")])
def test_a_stuck_program_gets_no_advice_on_throughput(order, verdict):
    with started(SYSTEM_PYTHON, "-c", TWO_MUTEXES, order) as target:
        wait_asleep(target.pid)
        text = pmp("--format=gil", "--max=30", target.pid).stdout
    assert verdict in text.splitlines()[-1] and "help" not in text and "no symbol" not in text
    assert ("deadlock" in text.lower()) == (order == "crossed")


@pytest.mark.parametrize("kind, options, hinted", [
    ("waiting", ["--max=1"], True), ("waiting", ["--max=40"], True), ("waiting", ["--max=5", "--children"], False),
    ("busy", ["--max=5"], False), ("childless", ["--max=5"], False), ("zombie", ["--max=5"], False)])
def test_a_parent_that_only_waits_suggests_children(kind, options, hinted):
    with started(SYSTEM_PYTHON, "-c", PARENT, kind) as target:
        if kind != "busy":
            wait_asleep(target.pid)
        assert sum("Add --children" in note for note in notes(*options, target.pid)) == hinted


def stripped(path, flags="-O2 -g", how=("--strip-all",)):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", *how, build("chain.c", flags=flags), path)
    return path


def symbol_notes(program, *options):
    with started(program, "spin") as target:
        return [note for note in notes("--max=10", *options, target.pid) if "no symbol" in note]


@pytest.mark.parametrize("place, flags, advice", [
    ("app", "-O2 -g", "unstripped copy with --debug-dir"),
    ("app", "-O2 -g -Wl,--build-id=none", "no build id"),
    ("venv/lib/python3.12/site-packages/app", "-O2 -g", "pip and conda have no debug files"),
    ("env/bin/app", "-O2 -g", "pip and conda have no debug files")])
def test_the_note_on_symbols_says_what_would_help(tmp_path, place, flags, advice):
    (tmp_path / "env/conda-meta").mkdir(parents=True)
    (tmp_path / "env/conda-meta/history").touch()
    program = stripped(tmp_path / place, flags)
    (note,) = symbol_notes(program)
    assert str(program) in note and advice in note and ("--debug-dir" in note) == ("--debug-dir" in advice)


def test_the_note_on_symbols_knows_what_was_tried(tmp_path):
    program, folder = stripped(tmp_path / "app"), tmp_path / "debug"
    folder.mkdir()
    assert "No file under --debug-dir" in symbol_notes(program, f"--debug-dir={folder}")[0]
    stripped(folder / "app", how=["--strip-debug", "--strip-symbol=inner"])
    assert "loaded already" in symbol_notes(program, f"--debug-dir={folder}")[0]
    stripped(folder / "app", how=[])
    assert not symbol_notes(program, f"--debug-dir={folder}")


def test_an_idle_program_gets_no_note_on_symbols(tmp_path):
    run("objcopy", "--strip-all", build(NAMES / "inlines.c"), tmp_path / "app")
    with started(tmp_path / "app") as target:
        wait_asleep(target.pid)
        assert not notes("--max=5", target.pid)


def test_a_reader_that_waits_for_its_writer_gets_none_either(tmp_path):
    script = f"timeout 0.5 {build('chain.c')} spin | cat; :"
    assert not [note for note in notes("--", "sh", "-c", script) if "no symbol" in note]


def test_the_note_on_symbols_shows_live(tmp_path):
    with started(stripped(tmp_path / "app"), "spin") as target, viewing(target.pid, columns=120) as view:
        view.wait_for(r"! \d note")
        view.press("!", then="no\\s+symbol")


@pytest.mark.parametrize("parent, advice", [("src", "Compile them with -g"), ("site-packages", "pip or conda")])
def test_cython_modules_share_one_note(tmp_path, parent, advice):
    cythonize(NAMES / "kinds.pyx", tmp_path, "cython3", "-O0")
    for package in "abc":
        (tmp_path / parent / package).mkdir(parents=True)
        shutil.copy(tmp_path / "kinds.so", tmp_path / parent / package)
    script = """import importlib.util as util, threading
for package in "abc":
    spec = util.spec_from_file_location("kinds", f"{package}/kinds.so")
    spec.loader.exec_module(module := util.module_from_spec(spec))
    threading.Thread(target=module.releases).start()
print(flush=True)"""
    with started(SYSTEM_PYTHON, "-c", script, cwd=tmp_path / parent) as target:
        wait_asleep(target.pid)
        (note,) = [note for note in notes("--max=2", "--lines", target.pid) if "Cython" in note]
    assert "kinds.so and 2 other modules" in note and advice in note


@pytest.mark.parametrize("name", ["core", "1234.core"])
def test_a_core_is_sent_to_load_which_says_if_it_is_damaged(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<H", 4) + bytes(100))
    assert f"To open a core: pmp --load {name}\n" in pmp(name, status=2, cwd=tmp_path).stderr
    assert "core" in pmp("--load", name, status=1, cwd=tmp_path).stderr.replace(name, "", 1)


def test_only_a_profile_is_sent_to_load(tmp_path):
    for name, text, hint in [("a.folded", "main 1\n", "pmp --load a.folded"), ("a.py", "pass\n", "pmp -- python3 a.py"),
                             ("a.sh", "#!/bin/sh\n", "It is a script"), ("a.json", '{"a": 1}', "It is a JSON file")]:
        (tmp_path / name).write_text(text)
        assert hint in pmp(name, status=2, cwd=tmp_path).stderr


def test_a_crowd_is_grouped():
    with started(SYSTEM_PYTHON, "-c", CROWD) as target:
        wait_asleep(target.pid)
        plain, grouped = pmp("--max=1", target.pid).stdout, pmp("--max=2", "--group", target.pid).stdout
        assert "--group is for the dump" in pmp("--group", "--format=tree", target.pid, status=2).stderr
    tids = re.findall(r"^Thread (\d+)", plain, re.M)
    assert len(tids) == 31 and "--group prints each once" in plain
    assert "\n30 threads: waiting" in grouped and set(tids) <= set(re.findall(r"\d+", grouped))


def test_only_a_terminal_gets_short_rows(tmp_path):
    frames = [f"function_{number}" for number in range(500)]
    (path := tmp_path / "deep.folded").write_text(";".join(frames) + " 1\n")
    with Terminal([PMP, "--load", path, "-o", tmp_path / "out.txt", "-o", "-"], columns=90) as terminal:
        screen = terminal.wait_for("EXIT=0")
    assert len(re.findall(r"^.*function_.*", screen, re.M)) == 2 and screen.count("are shortened") == 1
    for text in pmp("--load", path).stdout, (tmp_path / "out.txt").read_text():
        assert ":".join(reversed(frames)) in text and "shortened" not in text
