"""How quickly the live view answers keys on a large profile, and what it costs while it is open."""
import contextlib
import fcntl
import os
import select
import statistics
import struct
import sys
import tempfile
import termios
import time
from pathlib import Path

from harness import PATIENCE, PMP, build, pmp, spawned, started
from loading import write_folded
from measure import on_first_cpu, report_figure, table

COLUMNS, ROWS = 200, 50
QUIET = 0.05

# Each round comes back to where it started, and every key in it changes the screen.
ROUNDS = {
    "move in Stacks": ["j", "G", "g"],
    "change the depth": ["-", "-", "+", "c"],
    "type a search": ["/", "_", "4", "2", "\x15", "\r"],
    "change the state": ["s", "s", "s", "s"],
    "change the frames": ["m", "m", "m"],
    "open Functions": ["2", "1"],
    "move and follow in Functions": ["2", "j", "j", "\r", "\r", "[", "h", "o", "o", "o", "1"],
    "open Flame and move in it": ["3", "j", "l", "j", "g", "1"],
    "open Threads": ["4", "1"],
    "open Source": ["5", "1"],
    "filter": ["f", "7", "\r", "c"],
}


@contextlib.contextmanager
def on_terminal(*arguments):
    """Yields pmp and the other end of its terminal."""
    def prepare():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        on_first_cpu()

    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    env = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
    with spawned(PMP, *arguments, stdin=slave, stdout=slave, env=env, preexec_fn=prepare) as process:
        os.close(slave)
        yield process, master
    os.close(master)


def view_cpu(process):
    """Seconds used by the thread that draws."""
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/schedstat").read_text().split()[0]) / 1e9


def await_screen(terminal):
    """The moment at which the last byte of the next screen came."""
    assert select.select([terminal], [], [], PATIENCE)[0], "the screen did not change"
    last = None
    while select.select([terminal], [], [], QUIET)[0]:
        os.read(terminal, 1 << 16)
        last = time.monotonic()
    return last


def answer_times(process, terminal, key):
    cpu, start = view_cpu(process), time.monotonic()
    os.write(terminal, key.encode())
    return 1000 * (await_screen(terminal) - start), 1000 * (view_cpu(process) - cpu)


def key_rows(brief):
    stacks, repeats = (2000, 1) if brief else (100000, 3)
    with tempfile.TemporaryDirectory() as folder:
        write_folded(Path(folder, "p.folded"), stacks)
        with on_terminal("--load", Path(folder, "p.folded")) as (process, terminal):
            await_screen(terminal)
            os.write(terminal, b"\f")
            time.sleep(0.5)
            await_screen(terminal)
            for name, keys in ROUNDS.items():
                rounds = [[answer_times(process, terminal, key) for key in keys] for _ in range(repeats)]
                wall, cpu = (statistics.median(max(times[part] for times in one) for one in rounds) for part in (0, 1))
                yield [f"{stacks:,} stacks: {name}, slowest key", f"{wall:.0f} ms ({cpu:.0f} ms of CPU)"]


def drain(terminal, seconds):
    """What comes in that time, or before the terminal closes."""
    output, end = b"", time.monotonic() + seconds
    with contextlib.suppress(OSError):
        while select.select([terminal], [], [], max(0, end - time.monotonic()))[0]:
            output += os.read(terminal, 1 << 16)
    return output.decode(errors="replace")


def missed(report):
    return f"{report_figure(report, 'ticks missed')} of {report_figure(report, 'ticks at')}"


def cost_rows(brief):
    seconds = 0.3 if brief else 3
    views = ["Stacks", "Functions", "Flame", "Threads", "Source"]
    with started(build("gauge.c"), 63, 20, 300) as gauge:
        with on_terminal(gauge.pid) as (process, terminal):
            for number, name in enumerate(views, 1):
                os.write(terminal, str(number).encode())
                drain(terminal, seconds / 5)
                before = view_cpu(process)
                drain(terminal, seconds)
                yield [f"64 threads: {name} open", f"{100 * (view_cpu(process) - before) / seconds:.2f}% of a CPU"]
            os.write(terminal, b"q")
            yield ["64 threads: ticks missed with the view", missed(drain(terminal, PATIENCE))]
        report = pmp(f"--duration={2 * seconds}", gauge.pid, preexec_fn=on_first_cpu).stdout
        yield ["64 threads: ticks missed without it", missed(report)]


if __name__ == "__main__":
    is_brief = "--brief" in sys.argv
    print(table([f"At {COLUMNS}x{ROWS}", "Cost"], [*key_rows(is_brief), *cost_rows(is_brief)]), end="")
