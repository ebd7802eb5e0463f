"""A process that cannot be sampled gets its actual cause. Yama's are in test_locked_down.py."""
import os
import shutil
import tempfile

import pytest

from harness import (PMP, SYSTEM_PYTHON, build, execute, need, need_root, pmp, spawned, started, status_field,
                     wait_until)

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
NOT_DUMPABLE = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print(flush=True); time.sleep(600)"


@pytest.fixture
def as_plain_user():
    """A pmp that the user can run, and the options that start a process as that user."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield shutil.copy(PMP, folder), {**NOBODY, "cwd": folder} if os.geteuid() == 0 else {}


def refusal(*argv, **options):
    done = execute(*argv, **options)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


def test_no_such_process():
    assert pmp(4194305, status=1).stderr == "pmp: cannot sample 4194305: no such process\n"


@pytest.mark.parametrize("order", ["{live} {absent} {zombie}", "{zombie} {absent} {live}"])
def test_those_that_have_vanished_are_left_out(order):
    with started(build("chain.c"), "epoll") as target, spawned("true") as child:
        wait_until(lambda: status_field(child.pid, "State")[0] == "Z", "the exit")
        done = pmp("--max=2", *order.format(live=target.pid, absent=4194305, zombie=child.pid).split())
        assert done.stdout.startswith(f"# chain ({target.pid}): 2 ticks")
        for errors in done.stderr, refusal(PMP, 4194305, child.pid):
            assert errors.count("\n") == 2 and "4194305: no such process" in errors and "is a zombie" in errors
        assert "that is pmp itself" in refusal("sh", "-c", f'exec "$0" {target.pid} $$', PMP)


def test_a_zombie():
    with spawned("true") as child:
        wait_until(lambda: status_field(child.pid, "State")[0] == "Z", "the exit")
        assert "is a zombie" in refusal(PMP, child.pid)


def test_pmp_itself():
    assert "that is pmp itself" in refusal("sh", "-c", 'exec "$0" $$', PMP)


def test_another_users_process(as_plain_user):
    need_root()
    program, user = as_plain_user
    with started(build("chain.c"), "epoll") as target:
        message = refusal(program, target.pid, **user)
    assert "belongs to another user, root" in message and f"sudo pmp {target.pid}" in message


def test_not_dumpable(as_plain_user):
    program, user = as_plain_user
    with started(SYSTEM_PYTHON, "-c", NOT_DUMPABLE, **user) as target:
        assert "not dumpable" in refusal(program, target.pid, **user)


def test_root_without_the_capability(as_plain_user):
    need_root()
    with started("sh", "-c", "echo; exec sleep 600", **as_plain_user[1]) as target:
        message = refusal(need("setpriv"), "--bounding-set=-sys_ptrace", PMP, target.pid)
    assert "without CAP_SYS_PTRACE" in message and "sudo" not in message


def test_already_traced():
    seize = "import ctypes, sys, time; ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0); print(flush=True); " \
            "time.sleep(600)"
    with started(build("chain.c"), "epoll") as target, started(SYSTEM_PYTHON, "-c", seize, target.pid) as tracer:
        assert f"already traced by python3 ({tracer.pid})" in refusal(PMP, target.pid)


@pytest.mark.unsanitized
@pytest.mark.parametrize("call", ["ptrace", "process_vm_readv"])
def test_a_seccomp_filter(call):
    with started(build("chain.c"), "epoll") as target:
        message = refusal(build("forbid.c"), call, PMP, target.pid)
    assert "seccomp" in message and "--cap-add=SYS_PTRACE" in message
