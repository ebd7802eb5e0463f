"""How quickly the live view answers keys on a large profile, and what it costs while it is open."""
import contextlib
import fcntl
import os
import random
import select
import struct
import sys
import tempfile
import termios
import time
from pathlib import Path

from harness import PATIENCE, PMP, build, pmp, spawned, started, status_field
from loading import FRAMES, write_folded
from measure import on_first_cpu, report_figure, table
from viewing import Act, Lane, Script

COLUMNS, ROWS = 200, 50
QUIET = 0.02

# Each round comes back to where it started, and every key in it changes the screen.
ROUNDS = {
    "move in Stacks": ["j", "G", "g"],
    "change the depth": ["-", "-", "+", "c"],
    "type a search": ["/", "_", "4", "2", "\x15", "\r"],
    "change the state": ["s"] * 6,
    "switch blame and idle threads": ["B", "I", "I", "B"],
    "change the frames": ["m", "m", "m"],
    "open Functions": ["2", "1"],
    "move and follow in Functions": ["2", "o", "j", "j", "\r", "\r", "[", "h", "o", "o", "1"],
    "open Flame and move in it": ["3", "j", "G", "g", "1"],
    "open Threads": ["4", "1"],
    "open Source": ["5", "1"],
    "filter": ["f", "7", "\r", "c"],
}

TIMELINE_ROUNDS = {
    "open Timeline": ["9"],
    "move the cursor": ["l", "l", "j", "h", "$", "^"],
    "zoom and pan": ["+", ">", ">", ">", ">", "+", "<", "-", "-"],
    "open the group and scroll": [" ", "\x06", "\x06", "G", " "],
    "mark most of it as the range": ["^", "l", "v", "$", "v"],
    "move with that range": ["h", "h", "+", "-"],
    "open Threads and Stacks with it": ["4", "1", "9"],
    "change the state with it": ["s", "s", "c"],
    "go to stalls and take one": ["t", "t", "\r", "0", "0", "T"],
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


def await_key(process, terminal, key):
    """Milliseconds until the screen answers; and of CPU until it is complete."""
    cpu, start = view_cpu(process), time.monotonic()
    os.write(terminal, key.encode())
    assert select.select([terminal], [], [], PATIENCE)[0], f"{key!r} did not change the screen"
    answered = time.monotonic()
    while drain(terminal, QUIET) or status_field(process.pid, "State")[0] == "R":
        pass
    return 1000 * (answered - start), 1000 * (view_cpu(process) - cpu)


def write_branching(path, stacks):
    """Stacks that share their outer frames, as real ones do, which makes the call tree deep."""
    chance = random.Random(1)
    with open(path, "w") as output:
        for number in range(stacks):
            frames = [f"function_{level}_{chance.randrange(2) if level % 3 == 2 else 0}" for level in range(FRAMES - 1)]
            output.write(f"{';'.join(frames)};function_{number % 5000}_{number // 5000} {chance.randint(1, 9)}\n")


def write_hour(path, runs):
    """200 threads that change what they do about four times a second; all but one are in one group."""
    chance = random.Random(1)
    states = [("running",), ("waiting", "futex", "lock"), ("waiting", "poll")]
    acts = [Act(f"main;serve;step_{number}", *states[number % 3]) for number in range(60)]
    lanes = [Lane(f"worker-{number}", 100 + number,
                  [(acts[(turn % 2) * 30 + chance.randrange(30)], 24) for turn in range(runs // 200)])
             for number in range(200)]
    stalls = [(number, number * runs // 2000, 24, acts[1], "step_1") for number in range(200)]
    Script().write(path, lanes, stalls)


def slowest_keys(write, size, rounds):
    """For each round, the times of its slowest key."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "profile"), size)
        with on_terminal("--load", Path(folder, "profile")) as (process, terminal):
            while "quit" not in drain(terminal, QUIET):
                assert process.poll() is None
            await_key(process, terminal, "\f")
            for keys in rounds.values():
                wall, cpu = map(max, zip(*(await_key(process, terminal, key) for key in keys)))
                yield f"answered in {wall:.0f} ms, complete after {cpu:.0f} ms of CPU"


def key_rows(brief):
    stacks = 2000 if brief else 100000
    for shape, write in [("random", write_folded), ("branching", write_branching)][:1 if brief else 2]:
        for name, times in zip(ROUNDS, list(slowest_keys(write, stacks, ROUNDS))):
            yield [f"{stacks:,} {shape} stacks: {name}", times]
    runs = 30000 if brief else 3000000
    for name, times in zip(TIMELINE_ROUNDS, list(slowest_keys(write_hour, runs, TIMELINE_ROUNDS))):
        yield [f"{runs:,} runs of 200 threads: {name}", times]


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
    seconds = 0.3 if brief else 2
    views = ["Stacks", "Functions", "Flame", "Threads", "Source", "Timeline"]
    with started(build("gauge.c"), 63, 20, 300) as gauge:
        with on_terminal(gauge.pid) as (process, terminal):
            for number, name in zip("123459", views):
                os.write(terminal, number.encode())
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
