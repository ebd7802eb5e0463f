"""Real servers, which the benchmark starts for itself."""
import csv
import getpass
import math
import os
import signal
import socket
import subprocess
import tempfile
from statistics import fmean, median, stdev

from harness import PATIENCE, PMP, count, execute, need, parse_folded, run, share, spawned, total, wait_until
from measure import cost, spread, table


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def mean_ratio(ratios):
    """The geometric mean, and two standard errors either side of it: about 95%."""
    logs = [math.log(ratio) for ratio in ratios]
    mean, margin = fmean(logs), 2 * stdev(logs) / math.sqrt(len(logs)) if len(logs) > 1 else math.inf
    return f"{math.exp(mean):.3f} ({math.exp(mean - margin):.3f} to {math.exp(mean + margin):.3f})"


def redis(brief):
    """redis-server under redis-benchmark on loopback, sampled at 100 Hz"""
    port = free_port()
    address = ["-h", "127.0.0.1", "-p", port]

    def load():
        output = run(need("redis-benchmark"), *address, "-t", "get", "-n", 20000 if brief else 60000, "--csv")
        result = next(csv.DictReader(output.splitlines()))
        return float(result["rps"]), float(result["p99_latency_ms"])

    def load_while_sampled(pid):
        with spawned(PMP, "--format=folded", pid, stderr=subprocess.PIPE) as profiler:
            result = load()
            profiler.send_signal(signal.SIGINT)
            output, errors = profiler.communicate(timeout=PATIENCE)
        assert profiler.returncode == 0, errors
        whole.append(100 - share(parse_folded(output), r"^\[truncated\]"))
        return result

    whole = []
    with tempfile.TemporaryDirectory() as folder, spawned(
            need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder,
            stdout=subprocess.DEVNULL) as server:
        wait_until(lambda: "PONG" in execute(need("redis-cli"), *address, "ping").stdout, "redis-server")
        load()
        # Each sampled run lies between two plain ones, which cancels drift.
        plain, sampled = [load()], []
        for _ in range(1 if brief else 60):
            sampled.append(load_while_sampled(server.pid))
            plain.append(load())

    def row(name, column, form):
        base = [result[column] for result in plain]
        return [name, f"{median(base):{form}}",
                mean_ratio(2 * result[column] / (a + b) for result, a, b in zip(sampled, base, base[1:])),
                mean_ratio(b / a for a, b in zip(base[::2], base[1::2]))]
    return (table(["", "Unprofiled", "Sampled / unprofiled", "Noise: unprofiled / unprofiled"],
                  [row("Requests a second", 0, ",.0f"), row("p99, ms", 1, ".3f")]) +
            f"\nAt least {min(whole):.1f}% of the stacks reached their root.\n")


def mariadb(brief):
    """One dump of every thread of MariaDB, with 200 connections"""
    connections = 10 if brief else 200
    with tempfile.TemporaryDirectory() as folder:
        settings = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}",
                    "--innodb-log-file-size=8M"]
        client = ["--no-defaults", f"--socket={folder}/socket"]
        run(need("mariadb-install-db"), *settings, "--skip-test-db", timeout=300)
        with spawned(need("mariadbd"), *settings, f"--socket={folder}/socket", "--skip-networking",
                     "--skip-grant-tables", "--max-connections=300", stderr=subprocess.DEVNULL) as server:
            def sleeping():
                return execute(need("mariadb"), *client, "-e", "SHOW PROCESSLIST").stdout.count("SLEEP(")
            wait_until(lambda: execute(need("mariadb"), *client, "-e", "SELECT 1").returncode == 0, "MariaDB")
            with spawned(need("mariadb-slap"), *client, f"--concurrency={connections}", "--create-schema=mysql",
                         "--query=SELECT SLEEP(600)"):
                wait_until(lambda: sleeping() == connections, "the connections")
                threads = len(os.listdir(f"/proc/{server.pid}/task"))
                # eu-stack exits 1 if any one thread ends under it.
                pairs = [(cost(PMP, "--max=1", server.pid), cost(need("eu-stack"), "-p", server.pid, statuses=(0, 1)))
                         for _ in range(1 if brief else 3)]
                stacks = parse_folded(run(PMP, "--max=1", "--format=folded", server.pid))

    def row(name, runs):
        return [name, spread((1000 * one.seconds for one in runs), ".0f"),
                min(one.output.count("do_command") for one in runs)]
    return (table(["Tool", "Time, ms", "Connections traced to `do_command`"],
                  [row("pmp --max=1", [ours for ours, _ in pairs]), row("eu-stack", [theirs for _, theirs in pairs])]) +
            f"\npmp is {spread((theirs.seconds / ours.seconds for ours, theirs in pairs), '.1f')} times as fast. "
            f"Of {threads} threads, {total(stacks) - count(stacks, 'truncated')} stacks reached their root.\n")
