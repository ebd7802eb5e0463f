"""Building extension modules for the system's Python."""
import os
import shutil

import pytest
from harness import SYSTEM_PYTHON, execute, need, run


def ask_python(code):
    done = execute(need(SYSTEM_PYTHON), "-c", code)
    if done.returncode:
        pytest.skip(f"{SYSTEM_PYTHON} cannot run: {code}")
    return done.stdout.strip()


def python_headers():
    folder = ask_python("import sysconfig; print(sysconfig.get_paths()['include'])")
    if not os.path.exists(f"{folder}/Python.h"):
        pytest.skip("Python's headers are not installed")
    return f"-I{folder}"


def cythonize(source, folder, cython, flags):
    shutil.copy(source, folder)
    run(need(cython), source.name, cwd=folder)
    run("gcc", *flags.split(), "-shared", "-fPIC", python_headers(), f"{source.stem}.c", "-o", f"{source.stem}.so",
        cwd=folder, timeout=300)
    return folder


def build_f2py(folder, name):
    """From NAME.f90 in the folder, which must hold a Fortran module."""
    numpy, f2py = ask_python("import numpy.f2py; print(numpy.get_include(), numpy.f2py.get_include())").split()
    run(SYSTEM_PYTHON, "-m", "numpy.f2py", f"{name}.f90", "-m", name, cwd=folder)
    run(need("gfortran"), "-O0", "-g", "-w", "-shared", "-fPIC", python_headers(), f"-I{numpy}", f"-I{f2py}",
        f"{name}.f90", f"{name}-f2pywrappers2.f90", f"{name}module.c", f"{f2py}/fortranobject.c", "-o", f"{name}.so",
        cwd=folder)
