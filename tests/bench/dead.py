"""Cores, beside the other tools that read them."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from cores import core_by_gcore, core_of_crash
from harness import PMP, SYSTEM_PYTHON, build, need, spawned, started, wait_asleep, wait_until
from measure import cost, spread, table

PYTHON_SERVER = """
import concurrent.futures, http.server, threading, time
pool = concurrent.futures.ThreadPoolExecutor(32)
def job(depth): return job(depth - 1) if depth else time.sleep(999)
for _ in range(32): pool.submit(job, 10)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
print("ready", flush=True)
server.serve_forever()
"""


def race(name, core, peers, pattern, rounds):
    """Each tool must find `pattern` as often as pmp does."""
    ours = [cost(PMP, "--load", core, "--lines") for _ in range(rounds)]
    found = len(re.findall(pattern, ours[0].output.partition("\n# Findings")[0]))
    assert found, ours[0].output
    rows = [[name, "pmp", spread((1000 * one.seconds for one in ours), ".0f"), 1, found]]
    for tool, argv in peers.items():
        if not shutil.which(argv[0]):
            rows.append([name, tool, "missing"])
            continue
        theirs = [cost(*argv) for _ in range(rounds)]
        rows.append([name, tool, spread((1000 * one.seconds for one in theirs), ".0f"),
                     spread((b.seconds / a.seconds for a, b in zip(ours, theirs)), ".1f"),
                     len(re.findall(pattern, theirs[0].output))])
    return rows


def gdb(program, core):
    return ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", program, core]


def cores(brief):
    """Every stack of a core, with lines"""
    rounds, rows = 1 if brief else 5, []
    with tempfile.TemporaryDirectory() as folder:
        redis, python, huge = (Path(folder, name) for name in ("redis", "python", "huge"))
        for path in redis, python, huge:
            path.mkdir()
        with spawned(need("redis-server"), "--port", 0, "--unixsocket", redis / "socket", "--save", "",
                     stdout=subprocess.DEVNULL, cwd=redis) as server:
            wait_until((redis / "socket").exists, "Redis to listen")
            wait_asleep(server.pid)
            core = core_by_gcore(server, redis)
        rows += race("Redis", core, {"gdb": gdb(need("redis-server"), core)},
                     r"bioProcessBackgroundJobs|aeMain", rounds)
        with started(SYSTEM_PYTHON, "-c", PYTHON_SERVER) as server:
            wait_asleep(server.pid)
            core = core_by_gcore(server, python)
        pystack = ["pystack", "core", "--no-color", "--native", core, os.path.realpath(SYSTEM_PYTHON)]
        peers = {"pystack --native": pystack, "gdb (no Python frames)": gdb(SYSTEM_PYTHON, core)}
        rows += race("Python, 33 threads", core, peers, r"\bjob\b|serve_forever( \(|\n)", rounds)
        core = core_of_crash(huge, build("crashing.c"), "huge")
        spent = cost(need("time"), "-f", "%M", "-o", huge / "peak", PMP, "--load", core)
        large = (
            f"\nA core of {core.stat().st_size / 2**30:.0f} GB, most of it holes, opens in "
            f"{1000 * spent.seconds:.0f} ms and {int((huge / 'peak').read_text()) / 1024:.0f} MB.\n")
    return table(["Core", "Tool", "Time, ms", "Against pmp", "Known frames found"], rows) + large
