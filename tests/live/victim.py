"""Drives tests/programs/victim, a process that notices when a profiler harms it."""
import contextlib
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, PROGRAMS, build, read_line, spawned, wait_until

NOT_HARM = {"operations", "beats", "wakeups"}
UNSUPPORTED = 77


class Victim:
    def __init__(self, supervisor, pid):
        self.supervisor, self.pid = supervisor, pid
        self.final = None

    def _read_counters(self):
        return {name: int(value) for name, value in (pair.split("=") for pair in read_line(self.supervisor).split())}

    def counter(self, name):
        print(file=self.supervisor.stdin, flush=True)
        return self._read_counters()[name]

    def end(self):
        self.supervisor.stdin.close()
        self.final = self._read_counters()
        assert self.supervisor.wait(PATIENCE) == 0

    def threads(self):
        return {task.name for task in Path(f"/proc/{self.pid}/task").iterdir()}

    def held_threads(self):
        """Those now in a ptrace or job-control stop."""
        def state(tid):
            return Path(f"/proc/{self.pid}/task/{tid}/stat").read_text().rpartition(") ")[2][0]
        return {tid for tid in self.threads() if state(tid) in "tT"}

    def assert_not_held(self):
        """Sampling may still go on, so each thread need only be seen free once, and the heart beat on."""
        never_free, beats = self.threads(), self.counter("beats")

        def released():
            never_free.intersection_update(self.held_threads())
            return not never_free and self.counter("beats") > beats + 1
        wait_until(released, "the target to be released", PATIENCE / 4)


@contextlib.contextmanager
def unharmed(mode, allowing=()):
    """Runs a mode of the victim, which must have noticed no harm by the end of the block."""
    program = build(*sorted(PROGRAMS.glob("victim/*.c")), flags="-O2 -g -ldl", name="victim")
    with spawned(program, mode, stdin=subprocess.PIPE) as supervisor:
        ready = read_line(supervisor)
        if not ready and supervisor.wait() == UNSUPPORTED:
            pytest.skip(f"this system lacks {mode}")
        victim = Victim(supervisor, int(ready.split()[1]))
        try:
            yield victim
        finally:
            victim.end()
    assert not {name: value for name, value in victim.final.items() if value and name not in {*NOT_HARM, *allowing}}
