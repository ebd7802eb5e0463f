"""Cython functions and their .pyx lines, and Fortran behind f2py.

PMP_TEST_CYTHONS lists more Cython compilers to try, separated by colons.
"""
import os
import re

import pytest
from extensions import ask_python, build_f2py, cythonize, python_headers
from harness import SYSTEM_PYTHON, build, folded, pmp, share, started, wait_asleep
from interpreters import need_static_python
from naming import NAMES, place, stack_of

CYTHONS = ["cython3", *filter(None, os.environ.get("PMP_TEST_CYTHONS", "").split(":"))]
CALLS = {
    "load_data()": {"load_data": "load_data"},
    "sum_1d(0)": {"sum_1d": "sum_1d"},
    "releases()": {"releases": "releases", "released": "released"},
    "both()": {"both": "both"},
    "scale(1.5)": {"scale": "scale"},
    "next(rows())": {"rows": "rows"},
    "nests()": {"nests": "nests", "nests.inner": "inner"},
    "Grid().draw()": {"Grid.draw": "draw", "Grid.fill": "fill"},
    "Grid().size": {"Grid.size.__get__": "size"},
    "nameless()": {"<lambda>": "nameless"},
}


def calling(folder, call, module="kinds"):
    script = f"import sys; sys.path[0] = '{folder}'\nfrom {module} import *\nprint(flush=True)\n{call}"
    return SYSTEM_PYTHON, "-c", script


@pytest.fixture(name="kinds", scope="module", params=[(c, f) for c in CYTHONS for f in ("-O2 -g", "-O0 -g")], ids=str)
def kinds_fixture(request, tmp_path_factory):
    return cythonize(NAMES / "kinds.pyx", tmp_path_factory.mktemp("cython"), *request.param)


@pytest.mark.parametrize("call", CALLS)
def test_each_kind_of_function(kinds, call):
    frames = [f"kinds.{name} {place('kinds.pyx', mark)}" for name, mark in CALLS[call].items()]
    assert stack_of(*calling(kinds, call), options=["--lines"]).split(";")[1:] == [*frames, "sleep"]


def test_python_reading_has_cython_functions(kinds):
    stack = stack_of(*calling(kinds, "Grid().draw()"), options=["--frames=python"])
    assert stack == "<module> (<string>);kinds.Grid.draw;kinds.Grid.fill"


def test_c_api_time_is_charged_to_the_calling_line(kinds):
    with started(*calling(kinds, "formats()")) as target:
        stacks = folded("--max=40", "--lines", target.pid)
        listing = pmp("--max=40", "--format=lines", target.pid).stdout
    assert share(stacks, re.escape(f"kinds.formats {place('kinds.pyx', 'formats')}")) > 75
    assert share(stacks, "__Pyx_") == 0
    assert float(re.search(r"([\d.]+)%.*IN formats", listing)[1]) > 75


def report(folder, *options):
    with started(*calling(folder, "load_data()")) as target:
        wait_asleep(target.pid)
        return pmp("--max=2", "--lines", *options, target.pid).stdout


def test_generated_file_changed_or_moved(tmp_path):
    cythonize(NAMES / "kinds.pyx", tmp_path, CYTHONS[0], "-O0 -g")
    (tmp_path / "kept").mkdir()
    (tmp_path / "kinds.c").rename(tmp_path / "kept/kinds.c")
    text = report(tmp_path)
    assert "sleep:kinds.load_data:" in text and f"{tmp_path}/kinds.c, which is missing" in text

    (tmp_path / "kinds.c").write_text("\n" * 7 + (tmp_path / "kept/kinds.c").read_text())
    text = report(tmp_path)
    assert "sleep:kinds.load_data:" in text and "which has changed" in text

    assert place("kinds.pyx", "load_data") in report(tmp_path, f"--source-dir={tmp_path}/kept")


def test_without_debug_information(tmp_path):
    cythonize(NAMES / "kinds.pyx", tmp_path, CYTHONS[0], "-O0")
    text = report(tmp_path)
    assert "sleep:kinds.load_data:" in text and "Compile it with -g" in text
    assert stack_of(*calling(tmp_path, "next(rows())")).endswith(");kinds.rows;sleep")


@pytest.mark.unsanitized
def test_f2py_wrappers_are_folded(tmp_path):
    (tmp_path / "slow.f90").write_text("module solver\ncontains\nfunction relax(n)\nreal relax\ncall sleep(n)\n"
                                       "relax = n\nend function\nend module\n")
    build_f2py(tmp_path, "slow")
    stack = stack_of("env", "OPENBLAS_NUM_THREADS=1", *calling(tmp_path, "solver.relax(120)", "slow"))
    assert stack.startswith("<module> (<string>);solver::relax;")


@pytest.mark.unsanitized
def test_host_of_a_static_interpreter_keeps_its_frames():
    archive = ask_python("import sysconfig; print('{LIBPL}/{LIBRARY}'.format_map(sysconfig.get_config_vars()))")
    libraries = ask_python("import sysconfig; print('{MODLIBS} {LIBS} -lm'.format_map(sysconfig.get_config_vars()))")
    need_static_python(f"-no-pie {archive} {libraries}")
    program = build(NAMES / "python_host.c", flags=f"-O2 -g -no-pie {python_headers()} {archive} {libraries}")
    assert stack_of(program) == "main;run_script;<module> (<string>);rest;sleep"
