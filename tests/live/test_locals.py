"""--locals shows what Python itself would print, and only when asked."""
import gzip
import re

import pytest
from cores import core_by_gcore
from harness import SYSTEM_PYTHON, pmp, started, wait_asleep
from interpreters import VERSIONS, interpreter

VALUES = [
    "0", "-7", "2**64 + 1", "-10**30", "True", "False", "None", "0.1", "1e300", "100.0", "float('inf')", "''",
    r"'db://orders'", r"'caf\xe9 \u20ac \U0001f600'", r"'a\n\t\\\x1b[2J'", r"b'\x00\xffab'", "bytearray(b'xy')", "[]",
    "[4, [5, (6,)]]", "()", "(1, 'a')", "{'k': 1, 2: [None]}", "{}", "{3}", "set()", "frozenset({3})", "int"]
SCRIPT = """
import sys, time
class Order: pass
def outer(shared, free=5):
    def fetch(%s):
        order, long_text, long_list, huge, gone = Order(), 'x' * 9999, list(range(999)), 2**999, 1
        ring = []; ring.append(ring)
        del gone
        print(ascii([repr(value) for value in (%s,)])); sys.stdout.flush()
        time.sleep(99)
        return shared
    fetch(%s)
outer('captured')
""" % (*[", ".join(f"v{i}" for i in range(len(VALUES)))] * 2, ", ".join(VALUES))


def variables(dump):
    """By the name of each function."""
    return {name.rpartition(".")[2]: dict(re.findall(r"^#       (\S+) = (.*)", block, re.M))
            for name, block in re.findall(r"^    (\S+) \(.*\)\n((?:#       .*\n)*)", dump, re.M)}


def check(dump, printed):
    found = variables(dump)
    own = found["fetch"]
    assert [own[f"v{i}"] for i in range(len(VALUES))] == eval(printed)
    assert re.fullmatch(r"<Order at 0x[0-9a-f]+>", own["order"]) and "gone" not in own
    assert re.fullmatch(
        r"'x{90,100}\.\.\.", own["long_text"]) and re.fullmatch(
        r"\[0, 1, [\d, ]+\.\.\.", own["long_list"])
    assert (own["huge"], own["ring"]) == ("<int of over 120 bits>", "[[[[...]]]]")
    assert own["shared"] == found["outer"]["shared"] == "'captured'" and found["outer"]["free"] == "5"


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_built_in_types(version):
    with started(interpreter(version).path, "-c", SCRIPT) as target:
        wait_asleep(target.pid)
        check(pmp("--locals", target.pid, encoding="utf-8").stdout, target.ready)


def test_in_a_core_and_never_unasked_or_saved(tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    with started(SYSTEM_PYTHON, tmp_path / "job.py") as target:
        wait_asleep(target.pid)
        assert "captured" not in pmp("--max=1", target.pid).stdout
        core = core_by_gcore(target, tmp_path)
    assert "captured" not in pmp("--load", core).stdout
    saved = tmp_path / "saved.pprof"
    check(pmp("--load", core, "--locals", "--format=dump", "-o", saved, encoding="utf-8").stdout, target.ready)
    assert b"captured" not in gzip.decompress(saved.read_bytes())


def test_those_of_a_busy_loop_are_of_one_moment():
    script = ("def spin():\n  pair = (0, 0); i = 0; print('ready', flush=True)\n"
              "  while True: i += 1000; pair = (i, -i)\nspin()")
    with started(SYSTEM_PYTHON, "-c", script) as target:
        seen = [variables(pmp("--locals", target.pid).stdout).get("spin") for _ in range(10)]
    assert any(seen)
    for own in filter(None, seen):
        first, second = eval(own["pair"])
        assert first == -second and int(own["i"]) - first in (0, 1000)


def test_each_frame_of_a_recursion_has_its_own():
    script = "import time\ndef down(n):\n  if n: down(n - 1)\n  print('ready', flush=True); time.sleep(99)\ndown(3)"
    with started(SYSTEM_PYTHON, "-c", script) as target:
        wait_asleep(target.pid)
        assert re.findall(r"n = (\d)", pmp("--locals", target.pid).stdout) == list("0123")


@pytest.mark.parametrize("words", ["--max=5", "--duration=1", "--group", "--tasks", "--format=json"])
def test_it_is_only_for_the_dump(words):
    assert "--locals" in pmp("--locals", words, 4194305, status=2).stderr
