"""Greenlets as tasks, and the stacks of running greenlets and fibers."""
import re
from pathlib import Path

import pytest

from harness import SYSTEM_PYTHON, build_or_skip, count, execute, folded, need, pmp, share, started, total, wait_asleep
from interpreters import SCRIPTS, interpreter

# CI installs greenlet 1 for Python 3.8, and the newest for the others. Debian's is version 2.
VERSIONS = ["system", "3.8-greenlet", "3.10-greenlet", "3.12-greenlet", "3.14-greenlet"]


def scene(version, name, module="greenlet"):
    path = interpreter(version).path
    if execute(path, "-c", f"import {module}").returncode:
        pytest.skip(f"{module} is not installed for {path}")
    return started(path, SCRIPTS / "greenlet_scenes.py", name)


PARKED = r"^greenlet;through_c \(greenlet_scenes.py\);[^;]*<lambda> \(greenlet_scenes.py\);park \(greenlet_scenes.py\)$"


@pytest.mark.parametrize("version", VERSIONS)
def test_parked_ones_are_listed_beside_the_running_one(version):
    with scene(version, "running") as target:
        tasks = folded("--by=task", "--max=20", target.pid)
        thread = folded("--raw", "--max=20", target.pid)
        assert re.search("has greenlets.*Add --tasks", pmp("--max=5", target.pid).stdout)
    assert count(tasks, PARKED) == 20 * 20
    assert count(tasks, r"^main greenlet;<module> \(greenlet_scenes.py\);running \(greenlet_scenes.py\)$") == 20
    assert count(tasks, r"^greenlet;.*crunch \(") >= 15 and total(tasks) == 22 * 20
    assert share(thread, r"^[^;]*(inner_bootstrap|g_initialstub|greenlet[^;]*\+0x)[^;]*;.*crunch") == 100
    assert not count(thread, "truncated|switch|running|<module>")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_main_greenlet_that_blocks_the_others_is_shown(version):
    with scene(version, "main_blocks") as target:
        wait_asleep(target.pid)
        tasks = folded("--by=task", "--max=1", target.pid)
    assert count(tasks, PARKED) == 20 and count(tasks, r"main_blocks \(greenlet_scenes.py\);.*(pause|sigsuspend)$") == 1
    assert total(tasks) == 21


@pytest.mark.unsanitized  # a reading misses those that come or go meanwhile, and takes three times as long
@pytest.mark.parametrize("library", ["gevent", "eventlet"])
def test_new_ones_are_found_as_they_come(library):
    with scene("system", f"with_{library}", library) as target:
        tasks = folded("--tasks", "--by=wait", "--max=150", target.pid)
    assert count(tasks, r"^\[sleep\];.*request \(greenlet_scenes.py\);sleep") / 150 == pytest.approx(100, rel=0.25)


def test_an_unknown_version_is_refused_by_name():
    if execute(need(SYSTEM_PYTHON), "-c", "import greenlet").returncode:
        pytest.skip("greenlet is not installed")
    script = "import greenlet, signal; greenlet.__version__ = '4.0.1'; print('ready', flush=True); signal.pause()"
    with started(SYSTEM_PYTHON, "-c", script) as target:
        assert "greenlet 4.0.1 is unknown to pmp" in pmp("--tasks", "--max=2", target.pid).stdout


def test_a_boost_fiber_starts_at_its_own_root():
    if not Path("/usr/include/boost/context/fiber.hpp").exists():
        pytest.skip("Boost.Context is not installed")
    with started(build_or_skip("fiber.cpp", "g++", "-O2 -g -lboost_context")) as target:
        stacks = folded("--max=10", target.pid)
    assert share(stacks, "^make_fcontext;.*fiber_entry.*in_fiber") == 100
