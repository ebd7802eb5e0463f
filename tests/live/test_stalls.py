"""Stalls are found with no flags, in a loop of our own and in real servers, and none where there is none."""
import re
import socket
import threading
from contextlib import contextmanager

import pytest
from harness import (PROGRAMS, SYSTEM_PYTHON, execute, need, pmp, run, spawned, started, wait_until)
from timed import exported, order, recording, turning

pytestmark = pytest.mark.alone  # on a crowded machine, a thread can really be kept from its loop


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "p.pprof"


def test_each_stall_has_its_time_its_stack_and_its_holder(tmp_path, saved):
    with turning() as target, recording(tmp_path, "-o", saved, target.pid) as profiler:
        truths = []
        for line in ("c 300", "s 500", "l 700"):
            truths.append(order(target, line))
            profiler.let_pass(80)
        profiler.finish()
    profile = exported("--load", saved)
    stalls, zero = profile["stalls"], profile["run"]["start_time"]
    assert [stall["function"] for stall in stalls] == ["rebuild", "flush", "look_up"]
    for stall, (start, end) in zip(stalls, truths):
        assert stall["tid"] == target.pid and stall["frames"][:3] == ["main", "serve", "obey"]
        assert not stall["partial"]
        assert (zero + stall["start"], stall["seconds"]) == pytest.approx((start, end - start), abs=0.1, rel=0)
    assert [stall["holder"] for stall in stalls] == [None, None, ["[blocked by]", "compact", "usleep"]]
    assert profile["findings"][0]["kind"] == "stall"
    assert re.search(r"stalled in look_up, for \d+ ms at [\d.]+ s\. It waited for table_lock, held up by a thread in "
                     "compact", pmp("--load", saved).stdout)
    report = pmp("--load", saved, "--format=stalls").stdout
    assert "usleep:compact:[blocked by]:pthread_mutex_lock:look_up:obey:serve:main" in report

    def functions(*options):
        return re.findall(r", in (\w+)", pmp("--load", saved, "--format=stalls", *options).stdout)
    assert functions() == ["rebuild", "flush", "look_up"]
    assert functions("--top=2") == ["flush", "look_up"]
    assert functions("--focus=compact") == ["look_up"]
    assert functions("--thread=nobody") == []
    middle = stalls[1]["start"] + 0.2
    assert exported("--load", saved, f"--since={middle:.3f}", f"--until={middle + 0.1:.3f}")["stalls"] == stalls[1:2]


def test_a_stall_that_has_not_ended_is_marked(tmp_path, saved):
    with turning() as target, recording(tmp_path, "-o", saved, target.pid) as profiler:
        order(target, "s 100000", wait=False)
        profiler.let_pass(50)
        profiler.finish()
    assert [stall["partial"] for stall in exported("--load", saved)["stalls"]] == [True]
    assert "for at least" in pmp("--load", saved).stdout
    assert "# + marks a stall whose start or end was not seen" in pmp("--load", saved, "--format=stalls").stdout


def test_a_steady_loop_has_none():
    with turning() as target:
        assert "# No stalls\n" in pmp("--format=stalls", "--max=200", target.pid).stdout


@pytest.mark.parametrize("script", ["sleep 1", "head -c 20M /dev/urandom | gzip | sort | sha256sum"])
def test_an_idle_command_and_a_batch_job_have_none(script, saved):
    pmp("-o", saved, "--", "sh", "-c", script, env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"})
    assert exported("--load", saved)["stalls"] == []


def find_one_stall(tmp_path, saved, pid, provoke):
    with recording(tmp_path, "-o", saved, pid) as profiler:
        profiler.let_pass(300)
        provoke()
        profiler.let_pass(100)
        profiler.finish()
    stalls = exported("--load", saved)["stalls"]
    assert len(stalls) == 1 and stalls[0]["start"] > 3, stalls
    return stalls[0]


def test_one_slow_command_in_a_loaded_redis(tmp_path, saved):
    path = tmp_path / "redis.sock"
    client = [need("redis-cli"), "-s", path]
    with spawned(need("redis-server"), "--port", 0, "--unixsocket", path, "--save", "", "--dir", tmp_path,
                 "--enable-debug-command", "local", "--logfile", "log") as server:
        wait_until(lambda: execute(*client, "ping").returncode == 0, "redis-server")
        run(*client, "debug", "populate", 300000)
        slow = ["eval", "for i = 1, 8 do redis.call('keys', '*no*such*key') end", 0]
        with spawned(need("redis-benchmark"), "-s", path, "-q", "-l", "-t", "get,set", "-c", 20):
            stall = find_one_stall(tmp_path, saved, server.pid, lambda: run(*client, *slow))
    assert "keysCommand" in stall["frames"]


def fetch(path, url):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(f"GET {url} HTTP/1.0\r\n\r\n".encode())
        assert b" 200 " in connection.makefile("rb").read()


@contextmanager
def requests_to(path, clients):
    done = threading.Event()

    def ask():
        while not done.is_set():
            fetch(path, "/")
    threads = [threading.Thread(target=ask) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


@pytest.mark.parametrize("clients", [0, 8])
def test_one_blocking_call_in_an_aiohttp_application(clients, tmp_path, saved):
    if execute(SYSTEM_PYTHON, "-c", "import aiohttp").returncode:
        pytest.skip("needs aiohttp")
    path = tmp_path / "web.sock"
    with started(SYSTEM_PYTHON, PROGRAMS / "web_app.py", path) as server, requests_to(path, clients):
        stall = find_one_stall(tmp_path, saved, server.pid, lambda: fetch(path, "/report"))
    assert stall["function"] == "render_report (web_app.py)"
    assert 0.3 < stall["seconds"] < 1
