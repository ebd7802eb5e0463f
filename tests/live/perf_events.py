"""What the tests of perf events share."""
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import PMP, execute, need

PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")


def need_perf_events(*prefix):
    """Skips the test if the system denies them to pmp, run under `prefix`."""
    done = execute(*(prefix or [PMP]), "--stop=never", "--", "true")
    if "cannot sample without pausing" in done.stderr:
        pytest.skip(done.stderr)


def need_kernel_sight():
    need_perf_events()
    if "have no stacks" in execute(PMP, "--stop=never", "--kernel", "--", "true").stdout:
        pytest.skip("perf events may not sample the kernel")


@contextlib.contextmanager
def plain_user(*programs):
    """Yields the words that run a command as a user who may not sample the kernel, then copies of pmp and of
    `programs` that this user can reach."""
    if not PARANOIA.exists() or int(PARANOIA.read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    become = [] if os.geteuid() else [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        copies = [shutil.copy(program, folder) for program in (PMP, *programs)]
        need_perf_events(*become, copies[0])
        yield become, *copies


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
