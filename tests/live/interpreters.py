"""The Python interpreters that are installed, and the scenes that they play."""
import contextlib
import copy
import functools
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import (PROGRAMS, SYSTEM_PYTHON, build, build_or_skip, folded, need, python, run, started, status_field,
                     wait_until)

SCRIPTS = PROGRAMS / "python"
VERSIONS = "2.7 3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15 system".split()
# One of each way to keep frames: on the heap, in a stack with entry marks, with shims, with bytecode per thread.
FAMILIES = ["2.7", "3.9", "3.11", "3.13", "3.14t"]
STRIPPED = ["2.7", "3.6", "3.8", "3.10", "3.12", "3.14"]


class Interpreter:
    def __init__(self, version):
        self.path = need(SYSTEM_PYTHON) if version == "system" else python(version)
        numbers = run(self.path, "-c", "import sys; print('%d %d' % sys.version_info[:2])")
        self.version = tuple(map(int, numbers.split()))
        self.has_gil = not version.endswith("t")

    @functools.lru_cache
    def config(self, name):
        return run(self.path, "-c", f"import sysconfig; print(sysconfig.get_config_var('{name}'))").strip()

    def compile(self, source, flags, name=None):
        headers = Path(self.config("INCLUDEPY"))
        if not (headers / "Python.h").exists():
            pytest.skip(f"{self.path} has no C headers")
        return build(SCRIPTS / source, flags=f"-O2 -g -I{headers} {flags}", name=name)

    def environment(self, **more):
        bridge = self.compile("bridge.c", "-shared -fPIC", "bridge.so")
        return {**os.environ, "PYTHONPATH": str(bridge.parent), "LC_ALL": "C.UTF-8", **more}

    @contextlib.contextmanager
    def scene(self, *arguments, wrapper=(), env=None, **options):
        with started(*wrapper, self.path, SCRIPTS / "scenes.py", *arguments, env=env or self.environment(),
                     **options) as target:
            if target.ready.startswith("blocking"):
                wait_until(lambda: status_field(target.pid, "State")[0] == "S", "the main thread to block")
            yield target

    def library(self):
        """The file that holds the interpreter."""
        maps = run(self.path, "-c", "print(open('/proc/self/maps').read())")
        found = re.search(r"/\S*libpython\d\.\S*", maps)
        return Path(found[0] if found else self.path).resolve()

    def method(self, owner, name):
        return f"{owner}.{name}" if self.version >= (3, 11) else name


interpreter = functools.lru_cache(Interpreter)


def strip(original, folder):
    """A stripped copy of the interpreter, and the environment to run it in."""
    stripped = copy.copy(original)
    file = shutil.copy(original.library(), folder)
    run(need("strip"), file)
    env = original.environment(PYTHONHOME=original.config("prefix"))
    if "libpython" in file:
        env["LD_PRELOAD"] = file
    else:
        stripped.path = file
    return stripped, env


def by_thread(*arguments):
    """The stacks of each thread, by its name."""
    threads = {}
    for (name, *frames), _ in folded("--by=thread", *arguments).most_common():
        threads.setdefault(name, []).append(frames)
    return threads


def need_static_python(flags):
    """A Python may have no archive, and Debian 13's lacks code that it calls."""
    build_or_skip("empty.c", "gcc", f"-Wl,--undefined=Py_Initialize {flags}")
