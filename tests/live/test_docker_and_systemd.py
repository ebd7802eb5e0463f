"""Each remedy that pmp prints for a container or a service is followed, under the real Docker and systemd.

Both take over parts of the machine, so they run only on an emulated one. The pmp here is the static file.
"""
import contextlib
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from harness import EMULATED, PATIENCE, PMP, build, execute, need, parse_folded, run, share, spawned, wait_until

pytestmark = pytest.mark.skipif(not EMULATED, reason="needs a machine of its own")

STATIC = Path(PMP).with_name("pmp-static")
SAMPLE = "--max=20", "--format=folded"
SLOW = 4 * PATIENCE


def assert_sampled(folded):
    assert share(parse_folded(folded), "main;outer;middle;inner") > 50, folded


@pytest.fixture(scope="module")
def cgroups():
    run("mount", "-t", "cgroup2", "none", "/sys/fs/cgroup")


@pytest.fixture(scope="module")
def docker(cgroups, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docker")
    client = [need("docker"), f"--host=unix://{folder}/socket"]
    with tarfile.open(folder / "image.tar", "w") as image:
        image.add(STATIC, "pmp")
        image.add(build("chain.c", flags="-O2 -static"), "chain")
    with open(folder / "log", "w") as log, \
            spawned(need("dockerd"), client[1], f"--data-root={folder}/data", "--storage-driver=vfs", "--bridge=none",
                    "--iptables=false", stdout=log, stderr=log) as daemon:
        wait_until(lambda: daemon.poll() is not None or not execute(*client, "version").returncode, "Docker", SLOW)
        assert daemon.poll() is None, (folder / "log").read_text()
        run(*client, "import", folder / "image.tar", "target", timeout=SLOW)
        yield client
        daemon.terminate()
        daemon.wait(SLOW)


@contextlib.contextmanager
def container(docker, *options):
    """Its first process is the target. Yields its name."""
    name = run(*docker, "run", "--detach", "--network=none", *options, "target", "/chain", "spin", timeout=SLOW).strip()
    try:
        wait_until(lambda: "ready" in run(*docker, "logs", name), "the target")
        yield name
    finally:
        run(*docker, "rm", "--force", name, timeout=SLOW)


def inside(docker, options, *arguments):
    with container(docker, *options) as name:
        return execute(*docker, "exec", "--user=0", name, "/pmp", *SAMPLE, *arguments, 1, timeout=SLOW)


def follow_advice(docker, options, *arguments):
    """Adds the first thing in each refusal that this Docker knows, and returns all that it took."""
    added = []
    while (done := inside(docker, options + added, *arguments)).returncode:
        advice = next((option for option in re.findall(r"--cap-add=\w+", done.stderr)
                       if not execute(*docker, "create", option, "target", "/chain").returncode), None)
        assert advice and advice not in added, (added, done.stderr)
        added.append(advice)
    assert_sampled(done.stdout)
    return added


def test_from_the_host(docker):
    with container(docker) as name:
        assert_sampled(run(STATIC, *SAMPLE, run(*docker, "inspect", "--format={{.State.Pid}}", name).strip()))


def test_in_a_plain_container(docker):
    assert follow_advice(docker, []) == ["--cap-add=SYS_PTRACE"]


def test_another_users_process_in_a_container_without_capabilities(docker):
    assert follow_advice(docker, ["--user=65533", "--cap-drop=ALL"]) == ["--cap-add=SYS_PTRACE",
                                                                         "--cap-add=DAC_READ_SEARCH"]


def test_perf_events_in_a_container(docker):
    assert follow_advice(docker, ["--cap-add=SYS_PTRACE"], "--stop=never")


def as_service(folder, *settings):
    """Samples another user's process from a service. Returns pmp's output and its errors."""
    if not os.path.exists("/lib/systemd/systemd"):
        pytest.skip("needs systemd")
    pmp, chain = (shutil.copy(path, "/usr/bin") for path in (STATIC, build("chain.c")))
    (folder / "job.service").write_text("\n".join([
        "[Unit]", "DefaultDependencies=no", "SuccessAction=exit-force", "FailureAction=exit-force",
        "[Service]", "Type=oneshot", f"ExecStart={pmp} {' '.join(SAMPLE)} 2",
        f"StandardOutput=truncate:{folder}/out", f"StandardError=truncate:{folder}/errors", *settings]))
    script = (f"setpriv --reuid=65533 {chain} epoll & "  # the namespace's second process
              "mount --bind /dev/null /dev/console && exec /lib/systemd/systemd --unit=job.service")
    execute("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, timeout=SLOW,
            env={"PATH": os.environ["PATH"], "container": "test", "SYSTEMD_UNIT_PATH": str(folder)})
    return (folder / "out").read_text(), (folder / "errors").read_text()


def test_a_service_with_a_filter_on_system_calls(cgroups, tmp_path):
    setting = "SystemCallFilter=@system-service"
    advice = re.search(r"add (@\w+) to SystemCallFilter", as_service(tmp_path, setting)[1])
    assert_sampled(as_service(tmp_path, f"{setting} {advice[1]}")[0])


def test_a_service_of_another_user(cgroups, tmp_path):
    errors = as_service(tmp_path, "User=nobody", "AmbientCapabilities=CAP_SYS_PTRACE")[1]
    assert_sampled(as_service(tmp_path, "User=nobody", re.search("AmbientCapabilities=.*", errors)[0])[0])
