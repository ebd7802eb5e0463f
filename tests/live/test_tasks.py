"""--tasks on asyncio: its stacks, states and holders, in each kind of output."""
import contextlib
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import (EMULATED, SYSTEM_PYTHON, build, count, execute, folded, need, parse_folded, pmp, share, started,
                     total, wait_asleep)
from interpreters import SCRIPTS, interpreter
from saved import go_pprof
from viewing import in_order, viewing

VERSIONS = "3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15 system".split()
FAMILIES = ["3.9", "3.11", "3.13", "3.14t"]


@contextlib.contextmanager
def scene(version, *arguments, **env):
    with started(interpreter(version).path, SCRIPTS / "task_scenes.py", *arguments,
                 env={**os.environ, "LC_ALL": "C.UTF-8", **env}) as target:
        yield target


def bare(frames):
    """Without files, and without the classes that newer versions name."""
    return [re.sub(r"^\w+\.| \(.*", "", frame) for frame in frames]


def by_task(*arguments):
    return {name: bare(frames) for name, *frames in folded("--by=task", "--max=1", *arguments)}


def check_shapes(target, has_groups):
    wait_asleep(target.pid)
    stacks, blamed = by_task(target.pid), by_task("--blame", target.pid)
    assert set(stacks) == {*target.ready.split(), "pure"}  # which all_tasks() overlooks from 3.14
    assert stacks["generator"] == ["read_rows", "rows", "backend", "sleep"]
    assert stacks["delegate"] == ["call", "old_style", "__await__", "backend", "sleep"]
    assert stacks["bare"] == ["call", "bare_yield"]
    assert stacks["pure"] == stacks["elsewhere"] == stacks["näme"] == ["backend", "sleep"]
    child = ["[blocked by]", "child", "backend", "sleep"]
    assert blamed["await"] == ["by_await", "[blocked by]", "by_gather", *child]
    for name in ["wait", "wait_for", *["group"] * has_groups]:
        assert blamed[name] == stacks[name] + child
    assert blamed["lock"] == stacks["lock"] == ["locked", "acquire"]
    dump = pmp("--tasks", "--max=1", target.pid).stdout
    waits = {"lock": "lock", "queue": "queue get", "timed": "sleep", "await": "task", "bare": "future"}
    for name, wait in waits.items():
        assert f'"{name}": waiting in {wait}\n' in dump
    middle = re.search(r'Task (\d+) "middle"', dump)[1]
    assert re.search(rf"by_await \(task_scenes.py\)\n#   waits on task {middle}\n", dump)


@pytest.mark.parametrize("version", VERSIONS)
def test_every_way_to_wait(version):
    with scene(version, "shapes") as target:
        check_shapes(target, interpreter(version).version >= (3, 11))


def test_uvloop():
    if execute(need(SYSTEM_PYTHON), "-c", "import uvloop").returncode:
        pytest.skip("uvloop is not installed")
    with scene("system", "shapes", LOOP="uvloop") as target:
        check_shapes(target, interpreter("system").version >= (3, 11))


@pytest.mark.parametrize("version", VERSIONS)
def test_lines_and_the_finding_on_a_semaphore(version):
    source = (SCRIPTS / "task_scenes.py").read_text().splitlines()
    with scene(version, "pool") as target:
        stacks = folded("--tasks", "--lines", "--max=20", target.pid)
        report = pmp("--tasks", "--max=30", target.pid).stdout
    for text, tasks in {"    async with connections:": 290, "        await backend(seconds)": 10}.items():
        assert count(stacks, rf"query \(task_scenes.py:{source.index(text) + 1}\)") / 20 == pytest.approx(tasks, abs=5)
    assert re.search(r"1\. 2[89]\d (of \d+ )?tasks wait for a semaphore, in query \(task_scenes.py\)", report)
    assert "301 tasks" in report


@pytest.mark.parametrize("version", FAMILIES)
def test_running_tasks_have_true_shares_and_native_frames(version):
    rate = 50 if EMULATED else 300  # low enough for the tasks to be read on every tick
    with scene(version, "busy") as target:
        stacks = folded("--by=task", "--state=running", f"--freq={rate}", "--max=400", target.pid)
    spinning = Counter({frames: n for frames, n in stacks.items() if "spin (task_scenes.py)" in frames})
    assert total(spinning) == pytest.approx(400, abs=80), stacks
    assert share(spinning, r"^heavy;compute \(task_scenes.py\);spin") == pytest.approx(75, abs=15)
    assert count(spinning, "clock_gettime") and not count(stacks, "run_forever")
    assert total(stacks) == pytest.approx(800, abs=40)


@pytest.mark.parametrize("version", FAMILIES)
def test_a_task_that_blocks_the_loop(version):
    with scene(version, "blocked") as target:
        wait_asleep(target.pid)
        dump = pmp("--tasks", "--max=1", target.pid).stdout
    assert re.search(
        r'"blocker": waiting in \w+\n    (pause|sigsuspend)\n(    .*\n)*    block \(task_scenes.py\)\n(?! )', dump)
    assert '"next": ready to run\n' in dump


@pytest.mark.parametrize("version", [*FAMILIES, "3.15"])
def test_brief_tasks_are_never_mixed_up(version):
    with scene(version, "churn") as target:
        done = pmp("--tasks", "--frames=python", "--format=folded", "--freq=200", "--max=400", target.pid)
    stacks = parse_folded(done.stdout)
    assert "too brief" in done.stderr
    assert count(stacks, r"^backend") / 400 == pytest.approx(50, abs=1)
    assert count(stacks, "left_leaf") and count(stacks, "right_leaf")
    assert share(stacks, "left.*right|right.*left|^(left|right)_leaf|backend.*(left|right)") == 0
    assert share(stacks, "truncated|unknown") < 5


@pytest.mark.parametrize("version", [*FAMILIES, "3.15"])
@pytest.mark.parametrize("seed", [2, 3])
def test_damaged_tasks_end_quickly(version, seed):
    with scene(version, "vandal", seed) as target:
        stacks = folded("--tasks", "--max=3", target.pid)
    assert count(stacks, r"^vandal \(") == 3 or seed == 3
    assert total(stacks) <= 3 * 400


def test_too_many_for_the_rate_are_read_less_often():
    with scene("system", "crowd", 5000) as target:
        found = json.loads(pmp("--tasks", "--format=json", "--freq=5000", "--max=300", target.pid).stdout)
    assert found["tracks"] == "tasks" and found["selected"]["samples"] == 5001 * 300
    assert any("too many tasks to read on every tick" in note for note in found["run"]["notes"])


def test_a_launched_command_is_followed_from_its_start():
    script = "import asyncio\nasync def nap(): await asyncio.sleep(1.5)\nasyncio.run(nap())"
    assert count(folded("--tasks", "--", need(SYSTEM_PYTHON), "-c", script), r"^nap \(<string>\);sleep") > 20


def test_an_old_python_is_refused_by_name():
    script = "import asyncio, signal; print('ready', flush=True); signal.pause()"
    with started(interpreter("3.7").path, "-c", script) as target:
        assert "the asyncio of this Python 3.7 is unknown to pmp" in pmp("--tasks", "--max=2", target.pid).stdout


def test_the_note_comes_only_where_there_are_tasks():
    with scene("system", "pool") as target:
        assert re.search("# Note: .* has asyncio tasks.*Add --tasks", pmp("--max=1", target.pid).stdout)
    with started(SYSTEM_PYTHON, "-c", "import asyncio, signal; print('ready', flush=True); signal.pause()") as target:
        assert "--tasks" not in pmp("--max=1", target.pid).stdout
    with started(build("chain.c"), "epoll") as target:
        assert "has no asyncio task, greenlet or goroutine" in pmp("--tasks", "--max=2", target.pid).stdout
        assert "has no asyncio task" in pmp("--tasks", "--format=folded", "--max=2", target.pid).stderr


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    with scene("system", "pool") as target:
        pmp("--tasks", "--max=20", "-o", folder / "p.pprof", "-o", folder / "p.folded", target.pid)
    return folder


def test_a_saved_profile_has_both_tasks_and_threads(recorded):
    path = recorded / "p.pprof"
    assert pmp("--tasks", "--format=folded", "--load", path).stdout == (recorded / "p.folded").read_text()
    assert total(folded("--load", path)) == 20
    assert "This profile has tasks too" in pmp("--load", path).stdout
    assert total(folded("--tasks", "--load", path, path)) == 40 * 301
    assert total(folded("--tasks", "--thread=client-7", "--load", path)) == 20
    assert total(folded("--tasks", "--until=0.1", "--load", path)) % 301 == 0


def test_other_tools_do_not_add_tasks_to_threads(recorded):
    assert f"of {20 * 301} total" in go_pprof("-top", "-sample_index=samples", recorded / "p.pprof")


@pytest.mark.parametrize("name", "stacks functions callers tree threads lines why dump flamegraph json speedscope "
                                 "firefox dot callgrind".split())
def test_each_format_shows_tasks(recorded, name):
    text = pmp("--tasks", f"--format={name}", "--load", recorded / "p.pprof").stdout
    assert ("client-" if name == "threads" else "query") in text and "epoll" not in text


def test_a_file_of_format_version_2_still_opens():
    path = Path(__file__).parent / "version2" / "tasks.pprof"
    assert count(folded("--by=task", "--load", path), r"^client-\d+;handle \(task_scenes.py\);query") == 30 * 10
    assert total(folded("--load", path)) == 10


def test_a_key_switches_the_view(recorded):
    with viewing("--load", recorded / "p.pprof") as view:
        view.press("A", then=in_order("301 tasks", "wait for a semaphore"))
        view.press("4", then=in_order("4 Tasks", "client-"))
        view.press("A", then=in_order("1 thread", "4 Threads"))


def test_the_key_starts_sampling_tasks():
    with scene("system", "pool") as target, viewing(target.pid) as view:
        view.press("A", then="sample tasks too")
        view.press("y", then=in_order("301 tasks", "wait for a semaphore"))
