"""A slow backend is the first finding in real web servers, with no option but --tasks."""
import contextlib
import os
import re
import socket

import pytest

from harness import PROGRAMS, SYSTEM_PYTHON, execute, need, need_free_ptrace, pmp, spawned, wait_until

REQUESTS, IDLE_CLIENTS = 40, 60
SERVERS = {
    "aiohttp": lambda path: [PROGRAMS / "slow_backend.py", path],
    "uvicorn": lambda path: ["-m", "uvicorn", "--uds", path, "--log-level=error", "slow_backend:asgi"],
    "gunicorn": lambda path: ["-m", "gunicorn", "-k", "gevent", "-b", f"unix:{path}", "--log-level=error",
                              "--keep-alive=60", "slow_backend:wsgi"],
}


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    if client.connect_ex(str(path)):
        return client.close()
    return client


@pytest.mark.parametrize("server", SERVERS)
def test_the_slow_backend_is_found(server, tmp_path):
    need_free_ptrace()
    if execute(need(SYSTEM_PYTHON), "-c", f"import {server}, gevent").returncode:
        pytest.skip(f"{server} or gevent is not installed")
    env = {**os.environ, "WAREHOUSE": str(tmp_path / "warehouse"), "PYTHONPATH": str(PROGRAMS)}
    with contextlib.ExitStack() as stack:
        warehouse = stack.enter_context(socket.create_server(env["WAREHOUSE"], family=socket.AF_UNIX, backlog=128))
        warehouse.settimeout(60)
        target = stack.enter_context(spawned(SYSTEM_PYTHON, *SERVERS[server](tmp_path / "web"), env=env))
        for number in range(IDLE_CLIENTS + REQUESTS):
            client = stack.enter_context(wait_until(lambda: connect(tmp_path / "web"), "the server"))
            if number >= IDLE_CLIENTS:
                client.sendall(b"GET /order HTTP/1.1\r\nHost: shop\r\n\r\n")
                stack.enter_context(warehouse.accept()[0])
        report = pmp("--tasks", "--children", "--max=20", target.pid).stdout
    report = report[report.find("# Findings"):]
    assert re.search(rf"#  1\. {REQUESTS} tasks( of \S+ \(\d+\))? wait for a socket, in ask_warehouse", report), report
    assert "#  2. " not in report, report
