"""The manual's unit, under a real systemd that has namespaces and cgroups of its own."""
import contextlib
import os
import re
import time
from pathlib import Path

import pytest
from harness import PMP, ROOT, build, execute, need, need_root, spawned, wait_until
from timed import exported

pytestmark = pytest.mark.unsanitized


def unit_of_the_manual():
    manual = (ROOT / "man/pmp.1").read_text()
    text = re.search(r"^\.EX\n(\[Unit\].*?)^\.EE", manual, re.M | re.S)[1]
    return text.replace("\\-", "-").replace("\\(aq", "'").replace("\\e", "\\")


def test_systemd_finds_no_fault_in_it(tmp_path):
    (tmp_path / "pmp@.service").write_text(unit_of_the_manual())
    (tmp_path / "app.service").write_text("[Service]\nExecStart=/bin/true\n")
    done = execute(need("systemd-analyze"), "verify", "--man=no", tmp_path / "pmp@app.service",
                   tmp_path / "app.service")
    assert (done.returncode, done.stderr) == (0, "")


@contextlib.contextmanager
def own_cgroups():
    """One in each hierarchy that systemd keeps track of processes in."""
    roots = [Path("/sys/fs/cgroup", name) for name in ("", "unified", "systemd")]
    roots = [root for root in roots if (root / "cgroup.procs").exists()]
    if not roots or not all(os.access(root, os.W_OK) for root in roots):
        pytest.skip("may not make a cgroup")
    groups = [root / f"pmp-systemd-{os.getpid()}" for root in roots]
    for group in groups:
        group.mkdir()
    try:
        yield groups
    finally:
        for group in groups:
            for folder, _, _ in os.walk(group, topdown=False):
                wait_until(lambda: not Path(folder, "cgroup.procs").read_text(), "the cgroup to empty")
                os.rmdir(folder)


def test_it_starts_and_stops_with_its_service_and_saves_a_stall(tmp_path):
    need_root()
    namespaces = [need("unshare"), "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not os.path.exists("/lib/systemd/systemd") or execute(*namespaces, "true").returncode:
        pytest.skip("needs systemd, and namespaces")
    units, programs = tmp_path / "units", tmp_path / "bin"
    for folder in units / "app.service.wants", programs, tmp_path / "run":
        folder.mkdir(parents=True)
    os.mkfifo(tmp_path / "orders")
    for name in "default", "basic", "shutdown":
        wants = "Wants=app.service\n" if name == "default" else ""
        (units / f"{name}.target").write_text(f"[Unit]\nDefaultDependencies=no\n{wants}")
    (units / "app.service").write_text(f"[Service]\nExecStart={build('turns.c')}\n"
                                       f"StandardInput=file:{tmp_path}/orders\n"
                                       f"StandardOutput=file:{tmp_path}/app.log\n")
    # The additions only make up for this being a user's systemd, without a journal.
    (units / "pmp@.service").write_text(f"{unit_of_the_manual()}[Service]\nEnvironment=PATH={programs}:/usr/bin:/bin\n"
                                        f"StandardOutput=append:{tmp_path}/pmp.log\n")
    (units / "app.service.wants/pmp@app.service").symlink_to(units / "pmp@.service")
    (programs / "pmp").symlink_to(PMP)
    (programs / "systemctl").write_text(f'#!/bin/sh\nexec {need("systemctl")} --user "$@"\n')
    (programs / "systemctl").chmod(0o755)
    env = {"HOME": tmp_path, "XDG_RUNTIME_DIR": tmp_path / "run", "SYSTEMD_UNIT_PATH": units,
           "PATH": os.environ["PATH"],
           "SYSTEMD_GENERATOR_PATH": programs / "none", "SYSTEMD_ENVIRONMENT_GENERATOR_PATH": programs / "none"}
    script = "mount -t tmpfs none /run && mkdir -p /run/systemd/system && /lib/systemd/systemd --user; exit"
    with own_cgroups() as groups, open(tmp_path / "orders", "r+b", buffering=0) as orders:
        def join():
            for group in groups:
                (group / "cgroup.procs").write_text(str(os.getpid()))

        def stall_and_look():
            orders.write(b"s 400\n")
            time.sleep(3)
            return list(tmp_path.glob("**/pmp/app.*.pprof"))
        with spawned(*namespaces, "sh", "-c", script, preexec_fn=join, env=env):
            first = wait_until(stall_and_look, "an incident")[0]
            assert exported("--load", first)["stalls"][-1]["function"] == "flush"
            orders.close()
            wait_until(lambda: "ticks at 100 Hz" in (tmp_path / "pmp.log").read_text(), "the closing report")
    assert "stall:200ms: thread" in (tmp_path / "pmp.log").read_text()
