"""What other tools print loads as it was meant, or is refused by its cause."""
import gzip
import json
import re
from collections import Counter

import pytest
from harness import PMP, build, folded, need, pmp, python, run, share, started, total, wait_asleep

AS_SAVED = {
    "clean": lambda text: text.encode(),
    "Windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "spaced": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "indented": lambda text: re.sub("(?m)^", "    ", text).encode(),
    "flush left": lambda text: re.sub(r"(?m)^[ \t]+", "", text).encode(),
    "titled": lambda text: ("Stacks from the customer\n" + text).encode(),
    "zipped": lambda text: gzip.compress(text.encode()),
}
GDB = """[New LWP 12]
0x00007f51 in poll () from /lib/libc.so.6
#0  0x00007f51 in poll () from /lib/libc.so.6

Thread 2 (Thread 0x7f5145f3e6c0 (LWP 12) "a \\"b"):
#0  futex_wait (private=0, futex_word=0x556c <journal_lock>) at ../sysdeps/nptl/futex-internal.h:146
#1  ___pthread_mutex_lock (mutex=0x556c <journal_lock>) at ./nptl/pthread_mutex_lock.c:93
#2  0x0000556c in ns::Q<void (*)()>::operator() (this=0x55, s=0x55 "a) at (b",
    n=3)
    at q.cc:5
#3  <signal handler called>
#4  0x0000556c in (anonymous namespace)::run(int, void (*)()) const ()
#5  0x00007f51 in ?? () from /lib/libfoo.so.6
#6  0x00007f51 in start_thread (arg=<optimized out>) at ./nptl/pthread_create.c:442
#7  0x00007f51 in clone3 () at ../sysdeps/unix/sysv/linux/x86_64/clone3.S:81

Thread 1 (LWP 11):
#0  0x0000556c in bool operator< <int>(A, A) [clone .isra.0] ()
#1  0x0000556c in main () at m.c:7
Backtrace stopped: previous frame inner to this frame (corrupt stack?)
[Inferior 1 (process 11) detached]
"""


def load(text, *options, **more):
    return pmp("--load", "-", *options, input=text, **more)


def stacks_of(text, *options):
    return {";".join(stack): samples for stack, samples in folded("--load", "-", *options, input=text).items()}


def printed_by(tool, pid, folder):
    if tool == "perf":
        record = [need("perf"), "record", "-q", "-o", "data", "-e", "task-clock", "-F", 200, "--call-graph", "dwarf"]
        try:
            run(*record, "--", "true", cwd=folder)
        except AssertionError:
            pytest.skip("perf cannot record here")
        run(*record, "-p", pid, "--", "sleep", 0.2, cwd=folder)
        return run("perf", "script", "-i", "data", cwd=folder)
    command = {"gdb": ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", "-p"], "eu-stack": ["eu-stack", "-p"],
               "eu-stack -v": ["eu-stack", "-v", "-b", "-p"], "pmp": [str(PMP), "--max=1"]}[tool]
    return "".join(f"Thu Jan  1 00:00:0{i} UTC 2026\n" + run(need(command[0]), *command[1:], pid) for i in range(3))


@pytest.mark.parametrize("tool", ["gdb", "eu-stack", "eu-stack -v", "pmp", "perf"])
def test_real_output_however_it_is_saved(tool, tmp_path):
    with started(build("chain.c"), "epoll" if tool == "pmp" else "spin") as target:
        if tool == "pmp":
            wait_asleep(target.pid)
        text = printed_by(tool, target.pid, tmp_path)
    clean = folded("--load", "-", input=text)
    assert share(clean, "^main;outer;middle;inner") >= 90 and (tool == "perf" or total(clean) == 3), clean
    for how, save in AS_SAVED.items():
        (tmp_path / "saved").write_bytes(save(text))
        assert folded("--load", tmp_path / "saved") == clean, how


def test_gdbs_odd_frames():
    assert stacks_of(GDB * 2, "--lines") == {
        "[libfoo.so.6];(anonymous namespace)::run;[signal];"
        "ns::Q<void (*)()>::operator() (q.cc:5);pthread_mutex_lock": 2,
        "[truncated];main (m.c:7);operator< <int>": 2}
    report = load(GDB * 2).stdout
    assert "4 samples at 2 moments" in report and re.search(r"1\. .*waits for journal_lock", report)


def test_coredumpctls_frames():
    text = ("   Message: Process 7 (app) dumped core.\n   Stack trace of thread 7:\n"
            "   #0  0x000055d0 store (app + 0x1139)\n   #1  0x000055d0 n/a (app + 0x1200)\n"
            "   #2  0x000055d0 _ZN2ns3runEv (app + 0x1300)\n")
    assert stacks_of(text) == {"ns::run;[app];store": 1}


def test_perfs_names_events_and_kernel_frames():
    text = ("Web Content 7 12/13 [001] 5.000001:   1000000 cpu-clock:ppp: \n"
            "\tffffffff81 do_fault+0x5 ([kernel.kallsyms])\n\t  4011 fill+0x1 (inlined)\n"
            "\t  4011 ns::f(int)+0x1 (/opt/my app (deleted))\n\t  4000 [unknown] ([unknown])\n\n"
            "  other 14 5.100000:  1 page-faults:  4011 g+0x1 (/bin/x)\n"
            "  solo 15 5.200000:  1000000 cpu-clock:ppp:  4011 h+0x1 (/bin/x)\n")
    assert stacks_of(text, "--by=thread", "--state=running") == {
        "Web Content 7;[unknown];ns::f;fill;do_fault_[k]": 1, "solo;h": 1}
    assert "at 1000 Hz" in (report := load(text).stdout) and "not those of other events" in report


@pytest.mark.parametrize("options", [[], ["--group"]])
def test_pmps_dump_keeps_holders_and_the_deadlock(options):
    with started(build("locks.c"), "ring", 3, "mutex") as target:
        wait_asleep(target.pid)
        text = pmp("--max=1", *options, target.pid).stdout
        live = folded("--max=1", "--blame", "--by=thread", target.pid)
    assert folded("--load", "-", "--blame", "--by=thread", input=text * 2) == live + live
    found, = [found for found in json.loads(load(text * 2, "--format=json").stdout)
              ["findings"] if found["kind"] == "deadlock"]
    assert len(found["tids"]) == 3


def test_pythons_own_profiler(tmp_path):
    (tmp_path / "w.py").write_text("import time\ndef spin():\n  end = time.time() + .5\n"
                                   "  while time.time() < end: pass\nspin()")
    try:
        run(python("3.15"), "-m", "profiling.sampling", "run", "--collapsed", "-o", "out", "w.py", cwd=tmp_path)
    except AssertionError:
        pytest.skip("Python's profiler cannot run here")
    assert share(folded("--load", tmp_path / "out", "--lines"), r"^[^t].*<module> \(w.py:5\);spin \(w.py:4\)") > 50
    assert json.loads(pmp("--load", tmp_path / "out", "--format=json").stdout)["threads"][0]["tid"]


@pytest.mark.parametrize("heading, counts, state",
                         [("# austin: 3.7.0\n# mode: cpu\n", ["1500000", "500000"],
                           "running"),
                          ("# austin: 3.7.0\n# mode: full\n", ["1500000,1,-4", "500000,1,0"],
                           "waiting"),
                          ("", ["1500000", "500000"],
                           "unknown")])
def test_austin_counts_microseconds(heading, counts, state):
    text = "%sP7;T0:8;/app/w.py:<module>:9;/app/w.py:spin:5 %s\nP7;T0:8;:INVALID: %s\n" % (heading, *counts)
    assert stacks_of(text) == {"<module> (w.py);spin (w.py)": 1500000, "[unknown Python code]": 500000}
    document = json.loads(load(text, "--format=json").stdout)
    assert document["run"]["sample_seconds"] == 1e-6 and document["selected"]["states"][state] == 2000000
    assert [(thread["pid"], thread["tid"]) for thread in document["threads"]] == [(7, 8)]


@pytest.mark.parametrize("title", ["Profile of run 2\n", "Profile of run 2\n\n", "My profile\n", "Run 2\n\n"])
def test_a_title_is_skipped_aloud(title):
    done = load(title + "main;parse 10\nmain;report 5\n", "--format=folded")
    assert done.stdout == "main;parse 10\nmain;report 5\n" and "looks like a title" in done.stderr


@pytest.mark.parametrize("text", ["idle 2\nmain;a 1\n", "Web Content 2\nWeb Content;a 1\n", "one frame 2\n",
                                  "main;worker 1 30\nmain;a 1\n"])
def test_a_short_stack_is_no_title(text):
    assert sorted(load(text, "--format=folded").stdout.splitlines()) == sorted(text.splitlines())


@pytest.mark.parametrize("text, expected", [("a;b 1.5\na;c 0.5\na;b 1\n", {"a;b": 25, "a;c": 5}),
                                            ("a;b 0.001\na;c 2e-3\n", {"a;b": 1, "a;c": 2}),
                                            ("a;b 1.0\na;c 1.5e+03\n", {"a;b": 1, "a;c": 1500})])
def test_fractions_keep_their_proportions(text, expected):
    assert stacks_of(text) == expected


@pytest.mark.parametrize("text, message", [
    ("main;parse 10 30\nmain;report 5 0\n", "line 1: each line has two counts"),
    ("main 1 2\nmain;parse 10 30\n", "two counts"),
    ("a;b 1,5\n", 'line 1: it ends in "1,5"'),
    ("Only a title\n", 'line 1: it ends in "title"'),
    ("# austin: 3.7.0\n# mode: memory\nP7;T0:8;w.py:f:5 -16\n", "profile of memory"),
    ("a;b 1\n" + "x" * (17 << 20) + " 1\n", "line 2: it is longer than the limit of 16 MiB"),
], ids=lambda value: value[:20])
def test_refusals(text, message):
    assert message in load(text, status=1).stderr


@pytest.mark.unsanitized
def test_too_many_names_are_refused():
    text = "".join(";".join(map(str, range(first, first + 1000))) + " 1\n" for first in range(0, 2100000, 1000))
    assert "line 2001: there are more than the limit of 2000000 names" in load(text, status=1).stderr


def field(number, value):
    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)
    return varint(number << 3) + varint(value) if isinstance(value, int) else \
        varint(number << 3 | 2) + varint(len(value)) + value


def pprof_with(drop, keep, stacks):
    names = sorted({name for stack in stacks for name in stack})
    data = field(1, field(1, 1) + field(2, 2)) + field(7, 3) + field(8, 4)
    data += b"".join(field(6, text.encode()) for text in ["", "samples", "count", drop, keep, *names])
    for number, _ in enumerate(names, 1):
        data += field(5, field(1, number) + field(2, 4 + number)) + field(4,
                                                                          field(1, number) + field(4, field(1, number)))
    for stack in stacks:
        data += field(2, b"".join(field(1, names.index(name) + 1) for name in reversed(stack)) + field(2, 1))
    return data


def test_drop_frames(tmp_path):
    stacks = [
        ("main", "f", "malloc", "sbrk"),
        ("malloc", "g", "tc_new(int)", "x"),
        ("main", "tc_keep", "y"),
        ("main", "mallocs")]
    path = tmp_path / "p.pb"
    path.write_bytes(pprof_with(r"malloc|(?:tc|je)_\w+", "tc_keep", stacks))
    assert folded("--load", path) == Counter([("main", "f"), ("malloc", "g"), *stacks[2:]])
    path.write_bytes(pprof_with("(a{999}){999}", "", stacks))
    assert "a pattern that pmp cannot use" in pmp("--load", path, status=1).stderr
