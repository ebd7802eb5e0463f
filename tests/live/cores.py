"""Making core files."""
import os
import resource
from pathlib import Path

import pytest
from harness import PATIENCE, execute, need, run


def allow_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)


def need_kernel_cores():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if not pattern.startswith("core") or "/" in pattern or \
            resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("the kernel writes no cores to the working directory")


def only_core(folder):
    core, = Path(folder).glob("core*")
    return core


def core_of_crash(folder, *argv):
    """The kernel's core of a command that crashes."""
    need_kernel_cores()
    assert execute(*argv, cwd=folder, preexec_fn=allow_cores).returncode < 0
    return only_core(folder)


def core_by_kernel(target, folder):
    """Of a target that was started in that folder, with allow_cores. It ends the target."""
    need_kernel_cores()
    os.kill(target.pid, 3)
    target.wait(PATIENCE)
    return only_core(folder)


def core_by_gcore(target, folder):
    run(need("gcore"), "-o", Path(folder) / "core", target.pid)
    return only_core(folder)
