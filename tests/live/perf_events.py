"""What the tests of perf events share."""
import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import PMP, build, execute, need
from victim import UNSUPPORTED

PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")


@functools.cache
def refusal(feature, *prefix):
    """Why the machine denies a feature of programs/can.c to a command run under `prefix`; "" if it works."""
    # By descriptor, since another user may not reach the folder.
    with open(build("can.c")) as probe:
        done = execute(*prefix, f"/proc/self/fd/{probe.fileno()}", feature, pass_fds=[probe.fileno()])
    assert done.returncode in (0, UNSUPPORTED), f"the probe exited {done.returncode}: {done.stderr}"
    return done.stdout.strip()


def need_feature(feature, what, *prefix):
    if why := refusal(feature, *prefix):
        pytest.skip(f"needs {what} ({why})")


def need_perf_events(*prefix):
    """`prefix` is the words that run a command in some other way, such as under another user."""
    need_feature("sample", "perf events", *prefix)


def need_kernel_sight():
    need_feature("sample-kernel", "perf events that sample the kernel")


def need_uprobes():
    need_feature("uprobe", "uprobes with BPF")


def need_breakpoints():
    need_feature("breakpoint", "hardware breakpoints")


def need_counting():
    if refusal("uprobe"):
        need_feature("breakpoint", "uprobes or hardware breakpoints")


def without_perf_events():
    """The words that run a command as a container's seccomp filter would."""
    forbid = [build("forbid.c"), "perf_event_open"]
    if execute(*forbid, need("true")).returncode == UNSUPPORTED:
        pytest.skip("needs seccomp filters")
    return forbid


STOP_MODES = ["auto", "auto without perf events", "running", "all", "never"]


def pmp_in_mode(mode):
    """The words that run pmp in one of STOP_MODES."""
    if mode == "auto without perf events":
        return [*without_perf_events(), PMP]
    if mode in ("auto", "never"):
        need_perf_events()
    return [PMP] if mode == "auto" else [PMP, f"--stop={mode}"]


@contextlib.contextmanager
def plain_user(*programs):
    """Yields the words that run a command as a user who may not sample the kernel, then copies of pmp and of
    `programs` that this user can reach."""
    if not PARANOIA.exists() or int(PARANOIA.read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    become = [] if os.geteuid() else [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    need_perf_events(*become)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield become, *(shutil.copy(program, folder) for program in (PMP, *programs))


# `start COMMAND...` runs one in the background, and waits for its first line.
# `await_ticks` waits until the latest background command, a pmp, is sampling.
PRELUDE = """
start() { read -r _ < <(exec "$@"); }
await_ticks() { until grep -qs pmp-tick /proc/$!/task/*/comm; do sleep 0.02; done; sleep 0.1; }
"""


def isolated(script, mounts_proc=True):
    """The words that run a bash script as the first process of a new PID namespace."""
    namespace = [need("unshare"), "--pid", "--fork", "--kill-child", *["--mount-proc"] * mounts_proc]
    if execute(*namespace, "true").returncode != 0:
        pytest.skip("may not make a PID namespace")
    need_perf_events()
    return [*namespace, need("bash"), "-c", f"[ $$ = 1 ] || exit 9\n{PRELUDE}{script}\nexit $?"]
