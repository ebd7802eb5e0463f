"""Every example in the manual and the README runs, against a program that stands in for process 4242."""
import contextlib
import os
import re
import shutil

import pytest
from cores import core_by_gcore
from extensions import build_f2py, cythonize, python_headers
from harness import PMP, PROGRAMS, ROOT, SYSTEM_PYTHON, build, execute, need, need_root, pmp, started
from perf_events import isolated, need_counting, need_perf_events

SCRIPTS = PROGRAMS / "python"
EXAMPLE = re.compile(r"^([$#]) (pmp (?!\().*)\n((?:(?![$#] pmp |\.EE|```).*\n)*)", re.M)


def examples():
    """The prompt, the command, and the output that is shown after it."""
    manual = (ROOT / "man/pmp.1").read_text().replace("\\-", "-").replace("\\(aq", "'").replace("\\&", "")
    found = EXAMPLE.findall(manual)
    assert len(found) > 10
    found += EXAMPLE.findall((ROOT / "README.md").read_text())
    return [pytest.param(*example, id=example[1]) for example in found]


def with_c_extension(folder):
    shutil.copy(build("python/cext.c", flags=f"-O2 -g -shared -fPIC {python_headers()}"), folder / "cext.so")
    return SYSTEM_PYTHON, SCRIPTS / "run_cext.py"


def with_fortran(folder):
    shutil.copy(SCRIPTS / "fmod.f90", folder)
    build_f2py(folder, "fmod")
    return SYSTEM_PYTHON, SCRIPTS / "run_f2py.py"


def with_cython(folder):
    cythonize(SCRIPTS / "cymod.pyx", folder, "cython3", "-O1 -g")
    return SYSTEM_PYTHON, SCRIPTS / "run_cython.py"


def with_gil(_):
    return need(SYSTEM_PYTHON), SCRIPTS / "gil_threads.py"


def with_malloc(_):
    return need(SYSTEM_PYTHON), "-c", "print(flush=True)\nwhile True: bytearray(600)"


# By a word in the example: the program for it, and what pmp must then print.
TARGETS = {
    "run_cext.py": (with_c_extension, r"heavy_part:cext_burn:compute \(run_cext\.py\)"),
    "run_f2py.py": (with_fortran, r"solver::relax \(fmod\.f90:\d+\):step \(run_f2py\.py:11\)"),
    "cymod": (with_cython, r"(?s)cymod\.score in cymod\.so.*% +\d+ +x = "),
    "GIL held": (with_gil, r"(?s)GIL held.*worker-\d"),
    "gil": (with_gil, r"spin \(gil_threads\.py\)"),
    "--count": (with_malloc, r"[1-9]\d* malloc\n"),
    "malloc": (with_malloc, r"total .* malloc\n"),
    "": (lambda _: (build("chain.c"), "spin"), r"\S"),
}


def shortened(command):
    command = re.sub(r"(-d |--duration=)\S+", r"-d 0.7 --freq=300", command)
    command = re.sub(r"--max=\d\d+", "--max=5", command)
    endless = not re.search(r" (-d|--max|--load|--check|-- )", command)
    return command.replace("pmp ", "pmp -d 0.3 ", 1) if endless else command


@pytest.mark.parametrize("prompt, command, shown", examples())
def test_example(tmp_path, prompt, command, shown):
    if prompt == "#":
        need_root()
    if "--stop=never" in command:
        need_perf_events()
    if "--count" in command:
        need_counting()
    make_target, expected = next(target for word, target in TARGETS.items() if word in command + shown)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/pmp").symlink_to(PMP)
    env = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "PYTHONPATH": str(tmp_path)}
    script = "set -o pipefail; " + shortened(command)
    with contextlib.ExitStack() as stack:
        if "--all" in command or prompt == "#":
            argv = isolated(f"start {build('chain.c')} spin\n" + script.replace("4242", "$!"))
        else:
            target = stack.enter_context(started(*make_target(tmp_path), env=env))
            if "--load core" in command:
                core_by_gcore(target, tmp_path).rename(tmp_path / "core")
            for name in re.findall(r"(?:--diff|--load)[= ](\S+\.pprof)", command):
                pmp("--max=5", "-o", tmp_path / name.replace("*", "1"), target.pid)
            argv = need("bash"), "-c", script.replace("4242", str(target.pid))
        done = execute(*argv, cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stderr
    files = re.findall(r" -o (\S+)", command)
    for name in files:
        (path,) = tmp_path.glob(re.sub("%[hp]", "*", name))
        assert path.stat().st_size
    assert files or re.search(expected, done.stdout), done.stdout
