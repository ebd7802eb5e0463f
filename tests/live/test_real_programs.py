"""Servers under load, and interpreters: whole stacks, the frames that eu-stack sees, and no error for a client."""
import contextlib
import functools
import getpass
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from harness import (ON_ARM64, PATIENCE, SYSTEM_PYTHON, execute, folded, need, need_free_ptrace, run, share,
                     spawned, started, status_field, total, wait_until)

pytestmark = pytest.mark.unsanitized


def succeeds(*argv):
    return execute(*argv).returncode == 0


# Each server yields a function that lists its processes, and a client's command that makes a short load.

@contextlib.contextmanager
def redis(folder):
    path = folder / "socket"
    with spawned(need("redis-server"), "--port", 0, "--unixsocket", path, "--save", "", "--dir", folder,
                 stdout=subprocess.DEVNULL) as server:
        wait_until(lambda: succeeds(need("redis-cli"), "-s", path, "ping"), "redis-server")
        yield lambda: [server.pid], [need("redis-benchmark"), "-s", path, "-q", "-n", 3000, "-c", 4, "-P", 8]


@contextlib.contextmanager
def postgresql(folder):
    need_free_ptrace()
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"), default=folder)
    user = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
    if user:
        shutil.chown(folder, "nobody")
    address = ["-h", folder, "-U", "test"]
    run(need(tools / "initdb"), "--no-sync", "-A", "trust", "-U", "test", folder / "data", timeout=300, **user)
    # Its System V segment would outlive a SIGKILL, hence the orderly end.
    with spawned(tools / "postgres", "-D", folder / "data", "-k", folder, "-h", "", "-F", stderr=subprocess.DEVNULL,
                 **user) as server:
        try:
            wait_until(lambda: succeeds(tools / "pg_isready", *address), "PostgreSQL")
            run(tools / "pgbench", *address, "-i", "postgres")
            children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
            yield (lambda: [server.pid, *map(int, children.read_text().split())],
                   [tools / "pgbench", *address, "-n", "-c", 2, "-T", 2, "postgres"])
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait(PATIENCE)


@contextlib.contextmanager
def mariadb(folder):
    settings = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}", "--innodb-log-file-size=8M"]
    address = ["--no-defaults", f"--socket={folder}/socket"]
    run(need("mariadb-install-db"), *settings, "--skip-test-db", timeout=300)
    with spawned(need("mariadbd"), *settings, address[1], "--skip-networking", "--skip-grant-tables",
                 "--innodb-flush-log-at-trx-commit=0", stderr=subprocess.DEVNULL) as server:
        wait_until(lambda: succeeds(need("mariadb"), *address, "-e", "SELECT 1"), "MariaDB")
        yield lambda: [server.pid], [need("mariadb-slap"), *address, "--auto-generate-sql", "--concurrency=3",
                                     "--number-of-queries=1500"]


@contextlib.contextmanager
def node(folder):
    serve = """require('http').createServer((request, response) => response.end(JSON.stringify(request.headers)))
        .listen(process.argv[1], () => console.log('ready'))"""
    ask = """const ask = left => left && require('http').get({socketPath: process.argv[1]},
        response => response.resume().on('end', () => ask(left - 1))); ask(2000)"""
    with started(need("node"), "-e", serve, folder / "socket") as server:
        yield lambda: [server.pid], ["node", "-e", ask, folder / "socket"]


@functools.lru_cache(None)
def addresses_by_name(module):
    """Of the functions in a file and its debug file, so that aliases can be told from wrong names."""
    build_id = re.search(r"Build ID: (\w\w)(\w+)", execute("eu-readelf", "-n", module).stdout)
    files = [module, *(["/usr/lib/debug/.build-id/{}/{}.debug".format(*build_id.groups())] if build_id else [])]
    addresses = defaultdict(set)
    symbols = execute("eu-readelf", "-s", *files).stdout
    for address, name in re.findall(r"^ *\d+: (\w+) +\d+ \w+ +\w+ +\w+ +\d+ ([^@\n]+)", symbols, re.M):
        addresses[name].add(address)
    return addresses


def is_same_frame(ours, theirs, module):
    if not theirs:
        return bool(re.search(r"\+0x|@plt|unknown code", ours))
    ours, theirs = ours.partition("@")[0], theirs.partition("@")[0]
    return ours == theirs or bool(addresses_by_name(module)[ours] & addresses_by_name(module)[theirs])


def stacks_by_eu_stack(pid, *options):
    """Each thread's frames, leaf first, as pairs of name and file."""
    files = {Path(path).name: path for path in re.findall(r" (/.*)", Path(f"/proc/{pid}/maps").read_text())}
    parts = re.split(r"^TID (\d+):", execute("eu-stack", "-r", "-m", "-n0", *options, "-p", pid).stdout, flags=re.M)
    frame = re.compile(r"^#\d+ +0x\w+ *([^-\s]\S*|) *(?:- (.*))?$", re.M)
    return {tid: [(name, files.get(module, module)) for name, module in frame.findall(text)]
            for tid, text in zip(parts[1::2], parts[2::2])}


def stacks_by_pmp(pid):
    stacks = {}
    for tid in os.listdir(f"/proc/{pid}/task"):
        (stack,) = folded("--max=1", "--raw", "--frames=native", f"--thread={tid}", pid)
        stacks[tid] = stack[::-1]
    return stacks


def stop(pid):
    """False if the process has ended instead, as PostgreSQL's do with their connections."""
    def states():
        return {status_field(tid, "State")[0] for tid in os.listdir(f"/proc/{pid}/task")}

    try:
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: states() <= {"T", "Z"}, "the target to stop")
        return states() == {"T"}
    except (ProcessLookupError, FileNotFoundError):
        return False


def compare_with_eu_stack(pid):
    """Stops a process for a moment. Returns how many frames were compared."""
    need("eu-stack")
    if not stop(pid):
        return 0
    try:
        ours, theirs, with_inlines = stacks_by_pmp(pid), stacks_by_eu_stack(pid), stacks_by_eu_stack(pid, "-i")
    finally:
        os.kill(pid, signal.SIGCONT)
    assert ours.keys() == theirs.keys()
    for tid, stack in ours.items():
        # No table describes a stub or the vdso there, so eu-stack goes astray.
        if ON_ARM64 and (stack[0].endswith("@plt") or stack[0].startswith("__kernel_")):
            continue
        # With -i, eu-stack also expands the C library and renames real frames. So that only vouches for extra ones.
        left, inlines = list(theirs[tid]), {name for name, _ in with_inlines[tid]}
        for name in stack:
            if left and is_same_frame(name, *left[0]):
                del left[0]
            else:
                assert name in inlines, (stack, theirs[tid])
        assert not left, (stack, theirs[tid])
    return sum(map(len, ours.values()))


@contextlib.contextmanager
def under_load(command):
    """Repeats a client until the block ends. It must never fail or complain."""
    script = 'trap "done=1" TERM; echo ready; while [ -z "$done" ]; do "$@" >/dev/null || exit; done'
    with started("sh", "-c", script, "sh", *command, stderr=subprocess.PIPE) as client:
        yield
        client.terminate()
        errors = client.communicate(timeout=PATIENCE)[1]
    assert (client.returncode, errors) == (0, "")


@pytest.mark.parametrize("server", [redis, postgresql, mariadb, node])
def test_server(server):
    with tempfile.TemporaryDirectory() as folder, server(Path(folder)) as (processes, client):
        with under_load(client):
            stacks = folded("--freq=500", "--duration=3", "--children", processes()[0])
            frames = sum(compare_with_eu_stack(pid) for pid in processes())
    whole = 100 - share(stacks, r"^\[truncated\]")
    print(f"{server.__name__}: {whole:.2f}% of {total(stacks)} stacks whole; {frames} frames agree")
    assert frames > 10
    assert whole >= 99, [stack for stack in stacks if stack[0] == "[truncated]"]


@pytest.mark.parametrize("argv", [
    [SYSTEM_PYTHON, "-c", "import json; print('ready', flush=True)\nwhile True: json.loads(json.dumps([[1]] * 99))"],
    ["bash", "-c", "echo ready; f() { (($1)) && f $(($1 - 1)); }; while :; do f 5; done"],
], ids=["python", "bash"])
def test_interpreter(argv):
    with started(*argv) as target:
        for _ in range(3):
            assert compare_with_eu_stack(target.pid) > 3
