"""pmp, the floor and the peers. Each samples a gauge, and returns its Cost and the stacks that it delivered.

A stack is any text that names its frames. One-shot tools are run again and again, as fast as they go.
"""
import re
import tempfile
from collections import Counter

from harness import PMP, build, need, python, run
from measure import Cost, cost, on_first_cpu

RATE = 100


def pinned(*argv):
    return cost(*argv, preexec_fn=on_first_cpu)


def collapsed(text):
    stacks = Counter()
    for stack, samples in re.findall(r"^(.*) (\d+)$", text, re.M):
        stacks[stack] += int(samples)
    return stacks


def whole_seconds(ticks):
    return max(1, ticks // RATE)


def floor(pid, ticks):
    return pinned(build("floor.c"), RATE, ticks, pid), None


def nothing(pid, ticks):
    return pinned("sleep", ticks / RATE), None


def pmp(pid, ticks, *options):
    spent = pinned(PMP, f"--freq={RATE}", f"--max={ticks}", "--format=folded", *options, pid)
    return spent, collapsed(spent.output)


def pmp_never_stopping(pid, ticks):
    return pmp(pid, ticks, "--stop=never")


def repeated(times, thread_heading, *argv):
    runs = [pinned(*argv) for _ in range(times)]
    spent = Cost("".join(one.output for one in runs), sum(one.seconds for one in runs),
                 sum(one.cpu_seconds for one in runs))
    return spent, Counter(re.split(thread_heading, spent.output, flags=re.M))


def eu_stack(pid, ticks):
    return repeated(max(1, ticks // 40), r"^TID ", need("eu-stack"), "-p", pid)


def gdb(pid, ticks):
    return repeated(1, r"^Thread ", need("gdb"), "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt")


def perf(pid, ticks):
    with tempfile.TemporaryDirectory() as folder:
        spent = pinned(need("perf"), "record", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock", "-F", RATE,
                       "--call-graph", "dwarf", "-o", f"{folder}/data", "-p", pid, "--", "sleep", ticks / RATE)
        return spent, Counter(run("perf", "script", "--no-inline", "-i", f"{folder}/data").split("\n\n"))


def through_file(*argv):
    """Runs a tool whose last argument is to be its output file."""
    with tempfile.NamedTemporaryFile("r", errors="replace") as output:
        return pinned(*argv, output.name), output.read()


def py_spy(pid, ticks):
    spent, text = through_file(need("py-spy"), "record", "--native", "--idle", "--format=raw", f"--rate={RATE}",
                               f"--duration={whole_seconds(ticks)}", f"--pid={pid}", "--output")
    return spent, collapsed(text)


def austinp(pid, ticks):
    spent, text = through_file(need("austinp"), f"--interval={1000000 // RATE}", f"--exposure={whole_seconds(ticks)}",
                               f"--pid={pid}", "--output")
    return spent, Counter(text.splitlines())


def python_sampling(pid, ticks):
    spent, text = through_file(python("3.15"), "-m", "profiling.sampling", "attach", pid, "--blocking", "--all-threads",
                               "--collapsed", "-r", RATE, "-d", whole_seconds(ticks), "-o")
    return spent, collapsed(text)
