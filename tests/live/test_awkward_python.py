"""Python that is started, embedded or compiled in unusual ways, and names that tell its functions apart."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import (ON_ARM64, SYSTEM_PYTHON, count, execute, folded,
                     need, pmp, run, share, started, total, wait_asleep)
from interpreters import by_thread, interpreter

READY = "print('ready', flush=True)"
SPIN = f"def spin():\n  {READY}\n  while True: pass\nspin()\n"
SPINNING = r"^<module> \(<string>\);spin \(<string>\)"


def sample(*argv, options=("--max=20",), **more):
    with started(*argv, **more) as target:
        return folded(*options, target.pid)


def with_module(version, module):
    path = interpreter(version).path
    if execute(path, "-c", f"import {module}").returncode:
        pytest.skip(f"{module} is not installed for {path}")
    return path


def shared_library(version):
    library = interpreter(version).library()
    if "libpython" not in library.name:
        pytest.skip(f"Python {version} is not a shared library")
    return library


@pytest.mark.parametrize("version", ["system", "3.12"])
def test_through_the_loader(version):
    path = Path(interpreter(version).path).resolve()
    loader = re.search(r"interpreter: (.*)\]", run(need("readelf"), "-l", path))[1]
    assert share(sample(loader, path, "-c", SPIN), SPINNING) == 100


@pytest.mark.parametrize("other", ["3.8", "3.13"])
def test_beside_another_libpython(other):
    script = f"import ctypes; ctypes.CDLL({str(shared_library(other))!r})\n{SPIN}"
    assert share(sample(interpreter("3.11").path, "-c", script), SPINNING) == 100


def test_with_its_own_library_mapped_twice():
    script = (f"import mmap; file = open({str(shared_library('3.11'))!r}, 'rb')\n"
              f"twin = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)\n{SPIN}")
    assert share(sample(interpreter("3.11").path, "-c", script), SPINNING) == 100


def test_under_another_file_name(tmp_path):
    engine = shutil.copy(shared_library("3.11"), tmp_path / "engine.so")
    stacks = sample(interpreter("3.11").path, "-c", SPIN, env={**os.environ, "LD_PRELOAD": str(engine)},
                    options=["--max=1"])
    assert share(stacks, SPINNING) == 100


@pytest.mark.parametrize("version", ["3.8", "3.10", "3.11", "3.13"])
def test_a_state_is_shown_on_the_thread_that_runs_it(version):
    library = shared_library(version)
    host = interpreter(version).compile("handover.c", f"{library} -Wl,-rpath,{library.parent}")
    with started(host) as target:
        threads = by_thread("--frames=python", "--max=20", target.pid)
        holders = folded("--gil=held", "--by=thread", "--depth=1", "--max=10", target.pid)
    functions = {name: {frame.split()[0] for stack in stacks for frame in stack} for name, stacks in threads.items()}
    expected = {"first": "first", "second": "second", "third": "third",
                "MainThread" if "MainThread" in threads else "handover": "maker"}
    assert functions == {name: {"<module>", own} for name, own in expected.items()}
    assert count(holders, "^third;") == total(holders) >= 8


def dive(depth, then):
    return (f"import sys, time\nsys.setrecursionlimit(99999)\ndef end():\n  {READY}\n  {then}\n"
            f"def dive(n): return dive(n - 1) if n > 1 else end()\ndef begin(): dive({depth})\nbegin()")


@pytest.mark.parametrize("then", ["while True: pass", "time.sleep(99)"])
@pytest.mark.parametrize("version, depth", [("3.8", 900), ("3.10", 900), ("3.12", 3000), ("3.14", 3000)])
def test_a_deep_stack_is_whole_from_the_first_sample(version, depth, then):
    frames, = sample(interpreter(version).path, "-c", dive(depth, then), options=["--max=1", "--frames=python"])
    assert [frame.split()[0] for frame in frames] == ["<module>", "begin", *["dive"] * depth, "end"]


@pytest.mark.parametrize("version, depth", [("3.8", 3000), ("3.9", 6000), ("3.11", 20000), ("3.13", 20000)])
def test_past_the_limit_both_ends_are_kept(version, depth):
    with started(interpreter(version).path, "-c", dive(depth, "time.sleep(99)")) as target:
        wait_asleep(target.pid)
        frames, = folded("--max=1", target.pid)
    names = "".join(frame.removesuffix(" (<string>)") + ";" for frame in frames)
    assert re.match(r"<module>;begin;(dive;){100,}\[frames left out\];(dive;){100,}end;", names)


@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_cpythons_own_jit(version):
    script = ("def leaf(x):\n  t = 0\n  for i in range(1000): t += i * x\n  return t\n"
              f"def top():\n  for i in range(500): leaf(i)\n  {READY}\n  while True: len(str(leaf(7)))\ntop()")
    if run(interpreter(version).path, "-c", "import sys; print(sys._jit.is_available())") != "True\n":
        pytest.skip(f"Python {version} has no JIT")
    with started(interpreter(version).path, "-c", script, env={**os.environ, "PYTHON_JIT": "1"}) as target:
        stacks, raw = folded("--max=100", target.pid), folded("--raw", "--max=50", target.pid)
    assert share(stacks, r"^<module> \(<string>\);top \(<string>\)") >= 98 and share(stacks, "unknown") <= 2
    assert share(raw, r"Py_RunMain.*_PyEval_EvalFrameDefault.*leaf \(<string>\);.*(\[unknown code\]|py::jit)") > 50
    assert share(raw, r"^_start;.*Py_RunMain") >= 98 and share(stacks, "JIT|jit") == 0


def test_numba():
    script = ("import numba\n@numba.njit('f8(f8, i8)')\ndef inner(x, n):\n  if n: return inner(x, n - 1) % 5\n"
              "  for _ in range(99999): x = (x * x + 1) % 7\n  return x\n"
              f"@numba.njit\ndef outer(x): return inner(x, 1) + 1\ndef step(): outer(.3)\nstep()\n{READY}\n"
              "while True: step()")
    stacks = sample(with_module("3.12-numba", "numba"), "-c", script, options=["--max=50", "--state=running"])
    assert share(stacks, r"^<module> \(<string>\);step \(<string>\);(\w+;)*(?<!outer;)outer;inner") >= 95


@pytest.mark.skipif(ON_ARM64, reason="these kernels are for x86-64")
@pytest.mark.parametrize("core", ["Haswell", "Zen", "Sandybridge"])
def test_openblas(core):
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the CPU has no AVX2")
    script = f"import numpy\na = numpy.ones((900, 900))\ndef product():\n  while True: a @ a\n{READY}\nproduct()"
    stacks = sample(with_module("3.12-numba", "numpy"), "-c", script, options=["--max=50"],
                    env={**os.environ, "OPENBLAS_CORETYPE": core, "OPENBLAS_NUM_THREADS": "1"})
    assert share(stacks, r"^<module> \(<string>\);product \(<string>\);.*cblas_dgemm;.*dgemm_kernel") > 60
    assert share(stacks, "truncated") <= 2


@pytest.mark.parametrize("work, name", [("zlib.compress(data)", "zlib.compress"),
                                        ("zlib.compressobj().compress(data)", "zlib.Compress.compress"),
                                        ("bz2.compress(data)", "_bz2.BZ2Compressor.compress"),
                                        ("data.swapcase()", "bytes.swapcase")])
def test_built_ins_of_a_stripped_python_have_their_python_names(work, name):
    path = Path(need(SYSTEM_PYTHON)).resolve()
    if ".symtab" in run(need("readelf"), "-S", path):
        pytest.skip(f"{path} is not stripped")
    stacks = sample(path, "-c", f"import bz2, os, zlib\ndata = os.urandom(1 << 22)\n{READY}\nwhile True: {work}")
    assert share(stacks, f";{re.escape(name)}(;|$)") >= 80


@pytest.fixture(scope="module")
def namesakes(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    for package, other in ("shop", "cart"), ("blog", "post"):
        (root / package).mkdir()
        (root / package / "views.py").write_text(
            f"def index(): {other}()\ndef {other}():\n  for _ in range(99999): pass\n")
    script = f"import shop.views, blog.views\n{READY}\nwhile True: shop.views.index(); blog.views.index()"
    with started(need(SYSTEM_PYTHON), "-c", script, cwd=root) as target:
        pmp("--max=60", "-o", root / "p.pprof", "-o", root / "p.folded", target.pid)
    return root


@pytest.mark.parametrize("file", ["p.pprof", "p.folded"])
def test_namesakes_have_as_much_path_as_tells_them_apart(namesakes, file):
    stacks = folded("--load", namesakes / file)
    assert count(stacks, r";index \(shop/views.py\);cart \(views.py\)") > 10
    assert count(stacks, r";index \(blog/views.py\);post \(views.py\)") > 10


def test_namesakes_stay_apart_with_lines_and_in_a_comparison(namesakes):
    path = namesakes / "p.pprof"
    assert count(folded("--lines", "--load", path), r";index \(shop/views.py:1\);")
    report = pmp("--format=functions", "--diff", path, "--load", path).stdout
    assert "index (shop/views.py)" in report and "index (blog/views.py)" in report


def test_imports_are_charged_to_their_modules(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").write_text("import time\ntime.sleep(0.3)\nfrom . import prices\n")
    (tmp_path / "shop/prices.py").write_text("import time\ndef load(): time.sleep(0.9)\nload()\n")
    (tmp_path / "app.py").write_text("import shop\n")
    pmp("-o", "p.pprof", "--", need(SYSTEM_PYTHON), "app.py", cwd=tmp_path)
    report = pmp("--format=imports", "--load", tmp_path / "p.pprof").stdout
    rows = {name: int(ms) for ms, name in re.findall(r"^ *\S+% +(\d+) +\S+% +\S+%  ( *[\w.]+)$", report, re.M)}
    assert rows["shop"] == pytest.approx(1200, rel=0.3) and rows["  shop.prices"] == pytest.approx(900, rel=0.3)
    findings = json.loads(pmp("--format=json", "--load", tmp_path / "p.pprof").stdout)["findings"]
    assert any(finding["kind"] == "import" and ": shop " in finding["text"] for finding in findings)


def test_the_users_own_lines_come_first(tmp_path):
    (tmp_path / "report.py").write_text(f"import json\nrows = [{{'n': n}} for n in range(999)]\n{READY}\n"
                                        "def save():\n  while True:\n    json.dumps(rows, indent=1)\nsave()\n")
    with started(need(SYSTEM_PYTHON), tmp_path / "report.py") as target:
        report = pmp("--format=lines", "--max=30", target.pid).stdout
    titles = re.findall(r"^(\S.*): [\d.]+% total", report, re.M)
    assert titles[0] == "save (report.py)" and any("encoder.py" in title for title in titles)
