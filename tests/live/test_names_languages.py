"""C++, Rust, Go, Fortran and generated code, by the names in their sources."""
import contextlib
import os
import re
import signal
from pathlib import Path

import pytest
from harness import PMP, build, count, folded, need, parse_folded, pmp, python, read_line, spawned, started
from naming import NAMES, hottest, place, stack_of


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp(compiler):
    program = build(NAMES / "shapes.cc", compiler=compiler)
    assert re.fullmatch(r"main;geometry::draw;geometry::draw::(\{lambda#1\}|\$_0)::operator\(\);"
                        r"geometry::Grid<int>::operator\(\);geometry::\(anonymous namespace\)::rest;sleep",
                        stack_of(program))
    assert ";_ZN8geometry4drawEi;" in stack_of(program, options=["--raw"])


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", ["", "-Csymbol-mangling-version=v0"])
def test_rust(flags):
    stack = hottest(build(NAMES / "shapes.rs", flags=f"-O -g {flags}"))
    assert re.search(r";shapes::main;shapes::geometry::show;<?shapes::geometry::Grid>?::draw(;|$)", stack)


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", ["", "-ldflags='-s -w'", "-ldflags='-s -w' -buildmode=pie"])
def test_go(flags):
    stack = hottest(build(NAMES / "shapes.go", flags=flags), options=["--state=running"])
    assert "runtime.main;main.main;main.(*Grid).Draw" in stack


def fortran_stacks(flags, *options):
    with started(build(NAMES / "solver.f90", flags=f"-fopenmp {flags}")) as target:
        return [";".join(stack) for stack in folded("--max=20", *options, target.pid)]


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g -fno-optimize-sibling-calls"])
def test_fortran(flags):
    region = "solver::relax [OpenMP];solver::relax::sweep"
    stacks = fortran_stacks(flags)
    assert f"main;heat;smooth;solver::relax;GOMP_parallel;{region}" in stacks
    assert any(stack.endswith(region) and not stack.startswith("main") for stack in stacks)


def test_fortran_lines():
    leaf = f"solver::relax [OpenMP] {place('solver.f90', 'region')};solver::relax::sweep {place('solver.f90', 'sweep')}"
    assert any(f"smooth {place('solver.f90', 'smooth')}" in stack and stack.endswith(leaf)
               for stack in fortran_stacks("-O0 -g", "--lines"))


def test_fortran_without_debug_information():
    assert "main;MAIN__;smooth;solver::relax;GOMP_parallel;solver::relax [OpenMP];sweep" in fortran_stacks("-O0")


@contextlib.contextmanager
def with_perf_map(*argv, **options):
    with started(*argv, **options) as target:
        target.map = Path(f"/tmp/perf-{target.pid}.map")
        try:
            yield target
        finally:
            target.map.unlink(missing_ok=True)


def generated():
    return with_perf_map(build(NAMES / "generated.c", flags="-O1 -fno-stack-protector"))


def test_reused_address_takes_its_new_name():
    with generated() as target, spawned(PMP, "--interval=100ms", target.pid) as profiler:
        while "first_name" not in (line := read_line(profiler)):
            assert line
        target.send_signal(signal.SIGUSR1)
        while "second_name" not in (line := read_line(profiler)):
            assert line


def test_the_perf_map_of_an_earlier_process_with_that_id_is_not_believed():
    with generated() as target:
        assert "first_name" in pmp("--max=10", target.pid).stdout
        os.utime(target.map, (0, target.map.stat().st_mtime - 60))
        report = pmp("--max=10", target.pid).stdout
    assert "[unknown code]" in report and "first_name" not in report


def test_missing_perf_map_gets_a_note():
    with generated() as target:
        target.map.unlink()
        os.mkfifo(target.map)
        report = pmp("--max=10", target.pid).stdout
    assert "[unknown code]" in report and "/tmp/perf-PID.map" in report


@pytest.mark.unsanitized
def test_node(tmp_path):
    (tmp_path / "app.js").write_text("function spin(n) { let x = 0; while (n--) x = (x * 3 + n) % 7; return x; }\n"
                                     "for (let i = 0; i < 200; i++) spin(1e5);\n"
                                     "require('fs').writeSync(1, 'ready\\n'); for (;;) spin(1e7);\n")
    with with_perf_map(need("node"), "--perf-basic-prof", "--no-turbo-inlining", "app.js", cwd=tmp_path) as target:
        assert count(folded("--max=30", target.pid), r"node::Start;.*;spin$")


def test_python_trampolines_do_not_repeat_frames():
    script = "import time\ndef rest(): print(flush=True); time.sleep(120)\nrest()"
    with with_perf_map(python("3.12"), "-X", "perf", "-c", script) as target:
        mixed = parse_folded(pmp("--max=20", "--format=folded", target.pid).stdout)
        raw = folded("--max=5", "--raw", target.pid)
    assert count(mixed, r"<module> \(<string>\);rest \(<string>\)") and not count(mixed, "py::")
    assert count(raw, "py::rest")
