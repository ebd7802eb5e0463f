"""What the tests of timelines share: a loop that misbehaves on demand, and a pmp that is known to be sampling."""
import json
import signal
import subprocess
from contextlib import contextmanager

from harness import PATIENCE, PMP, build, pmp, read_line, spawned, started, wait_until


@contextmanager
def turning():
    with started(build("turns.c"), stdin=subprocess.PIPE) as target:
        yield target


def order(target, line, wait=True):
    """When the work began and ended, in seconds since 1970."""
    target.stdin.write(line + "\n")
    target.stdin.flush()
    return [float(word) for word in read_line(target).split()] if wait else None


def exported(*arguments):
    return json.loads(pmp("--format=json", *arguments).stdout)


class Recording:
    """pmp in the background. Its interim reports tell how far it has got."""

    def __init__(self, process, report, errors):
        self.process, self.report, self.errors = process, report, errors

    def ticks(self):
        headings = [line for line in self.report.read_text().splitlines() if " ticks at " in line]
        return int(headings[-1].split(" ticks at ")[0].split()[-1]) if headings else 0

    def let_pass(self, ticks):
        """Counts from a report that is made after this call."""
        before = self.ticks()
        wait_until(lambda: self.ticks() > before, "a report")
        goal = self.ticks() + ticks
        wait_until(lambda: self.ticks() >= goal, f"tick {goal}")

    def said(self):
        return self.errors.read_text().splitlines()

    def finish(self, status=0):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(PATIENCE) == status, self.said()


@contextmanager
def recording(folder, *arguments, before=(), **options):
    report, errors = folder / "report.log", folder / "errors.log"
    with open(report, "w") as out, open(errors, "w") as err, spawned(
            *before, PMP, "--interval=100ms", "--format=threads", *arguments, stdout=out, stderr=err,
            **options) as process:
        run = Recording(process, report, errors)
        run.let_pass(50)
        yield run
