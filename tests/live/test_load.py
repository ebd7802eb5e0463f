"""Opening saved profiles: pmp's own, Go's, and folded stacks; damaged ones; and the limits."""
import gzip
import json
import random
import re
import zlib

import pytest

from harness import PROGRAMS, count, folded, need, pmp, run, total
from saved import FIRST_VERSION, export, field, foreign_pprof, go_pprof, varint, write

CLEAN = "main;parse file;caf\xe9 \U0001f525 30\nmain;run 12\n"
STACKS = {("main", "parse file", "caf\xe9 \U0001f525"): 30, ("main", "run"): 12}

SPELLINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "concatenated": "".join("\ufeff" + line for line in CLEAN.splitlines(keepends=True)),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "blank and comment lines": "\n# 2 stacks; total 42\n \t\n" + CLEAN + "\n  # end\n",
    "tabs": re.sub(r" (\d+)", r"\t\1", CLEAN),
    "padding": re.sub(r"(.*) (\d+)", r"  \1   \2 \t", CLEAN),
    "repeated": CLEAN.replace("run 12", "run 5\nmain;run 7\nmain;never 0"),
    "decimal counts": CLEAN.replace("12", "12.00"),
    "no last newline": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip members": b"".join(gzip.compress(line.encode()) for line in CLEAN.splitlines(keepends=True)),
    "gzipped utf-16": gzip.compress(CLEAN.encode("utf-16")),
}


def refusal(path):
    done = pmp("--load", path, status=1)
    assert done.stdout == ""
    first, _, _ = done.stderr.partition("\n")
    assert first.startswith(f"pmp: cannot load {path}: ")
    return first.removeprefix(f"pmp: cannot load {path}: ")


def document(*arguments):
    return json.loads(pmp("--format=json", "--load", *arguments).stdout)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_folded_files_as_people_save_them(tmp_path, spelling):
    path = write(tmp_path / "misleading.pprof", SPELLINGS[spelling])
    assert folded("--load", path) == STACKS
    with open(path, "rb") as file:
        assert folded("--load", "-", stdin=file) == STACKS


def test_text_that_starts_like_protobuf_is_folded(tmp_path):
    assert folded("--load", write(tmp_path / "p", "\nHandler;2nd 3\n")) == {("Handler", "2nd"): 3}


def test_py_spy_frames_become_functions_and_lines(tmp_path):
    path = write(tmp_path / "p", "thread (0x7F): MainThread;<module> (app.py:9);get (lib/db.py:20);read (libc.so.6) 3\n"
                                 "thread (0x7F): MainThread;<module> (app.py:9);get (lib/db.py:21) 4\n 2\n")
    assert folded("--load", path, "--frames=python") == {
        ("thread (0x7F): MainThread", "<module> (app.py)", "get (db.py)"): 7, ("[no Python frames]",): 2}
    assert count(folded("--load", path, "--lines"), r"get \(db.py:20\);read \(libc.so.6\)$") == 3
    assert folded("--load", path, "--module=libc*") == {("read (libc.so.6)",): 3}


def test_perf_annotations_give_the_language(tmp_path):
    frames = document(write(tmp_path / "p", "java;Run.go_[j];ns::f;write;sys_write_[k] 1\n"))["frames"]
    assert {frame["label"]: frame["language"] for frame in frames} == {
        "java": "native", "Run.go_[j]": "jit", "ns::f": "c++", "write": "native", "sys_write_[k]": "kernel"}


def test_kinds_are_merged(tmp_path):
    paths = write(tmp_path / "a", "main 2\n"), write(tmp_path / "b", foreign_pprof([b"main", b"other"]))
    assert folded("--load", *paths) == {("main",): 3, ("other",): 1}


def test_a_merged_sum_keeps_to_the_limit(tmp_path):
    path = write(tmp_path / "p", f"main {2 ** 53}")
    assert folded("--load", path) == {("main",): 2 ** 53}
    assert "more than the limit of 2^53" in pmp("--load", path, path, status=1).stderr


def test_an_address_without_a_name_is_an_offset_in_its_module(tmp_path):
    data = foreign_pprof([b"/lib/libfoo.so"]) + field(3, {1: 1, 2: 0x7000, 4: 0x1000, 5: 4})
    data += field(4, {1: 9, 2: 1, 3: 0x7A40}) + field(2, {1: 9, 2: 5})
    assert folded("--load", write(tmp_path / "p", data))[("libfoo.so+0x1a40",)] == 5


GOOD = foreign_pprof([b"main"])
ZIPPED = gzip.compress(GOOD)
END = f"byte {len(GOOD)}: "

DAMAGE = {
    "it is empty": b"",
    'line 3: it ends in "main;run", not in a number of samples': "a 1\r\n\r\nmain;run\r\n",
    'line 1: it ends in "-4", not in a number of samples': "main -4",
    'line 1: it ends in "1,5", not in a number of samples': "main 1,5",
    'line 1: it ends in "\\x1b[2J", not in a number of samples': "main \x1b[2J",
    "line 2: it has a count and no stack": "a 1\n7\n",
    "line 2: the counts add up to more than the limit of 2^53": f"a {2 ** 53}\nb 1",
    "line 1: the counts add up to more than the limit of 2^53": f"a {2 ** 64 + 1}",
    "line 1: the stack is deeper than the limit of 100000 frames": "a;" * 100_000 + "a 1",
    "line 201: it holds a NUL byte, which text never does": "a 1\n" * 200 + "\0" * 9,
    "line 1: the UTF-16 text ends in half a character": "a 12".encode("utf-16")[:-1],
    "it is a JSON file, not a profile": '{"format": "pmp"}',
    "it is perf's own data, not a profile": b"PERFILE2h\0\0\0",
    "byte 0: binary data that is not a pprof file, or is one whose start is damaged": bytes(100),
    f"byte {len(ZIPPED) - 3}: the gzip data is cut short": ZIPPED[:-3],
    f"byte {len(ZIPPED) - 4}: the gzip data is damaged (incorrect data check)": ZIPPED[:-8] + bytes(8),
    f"byte {len(GOOD) - 6}: the file is cut short, in a field of 4 bytes": GOOD[:-1],
    "byte 6: the file ends without a string table": GOOD[:6],
    END + "no valid field starts here": GOOD + bytes(50),
    "unzipped " + END + "a sample is malformed": gzip.compress(GOOD + field(2, b"\x0a\x7f")),
    END + "the field sample has the wrong type": GOOD + field(2, 1),
    END + "a sample refers to location 9, which the file lacks": GOOD + field(2, {1: 9, 2: 1}),
    END + "a sample has 0 values for 1 sample types": GOOD + field(2, {1: 1}),
    END + "a sample has a negative value, as in a difference of two profiles": GOOD + field(2, {1: 1, 2: -1}),
    END + "a location refers to function 8, which the file lacks": GOOD + field(4, {1: 2, 4: {1: 8}}),
    END + "two locations have the id 1": GOOD + field(4, {1: 1}),
    END + "it refers to string 77, and the file has only 5": GOOD + field(5, {1: 2, 2: 77}),
    END + "a stack is deeper than the limit of 100000 frames": GOOD + field(2, {1: b"\1" * 100_001, 2: 1}),
    END + f"a field of {2 ** 40} bytes is larger than the limit of 16 MiB": GOOD + b"\x12" + varint(2 ** 40),
    "it is in format version 3, and this pmp reads up to version 2": field(1000, 3) + b"anything at all",
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named_with_its_place(tmp_path, message):
    assert refusal(write(tmp_path / "p", DAMAGE[message])) == message


def test_what_is_not_a_file(tmp_path):
    assert refusal(tmp_path / "absent") == "No such file or directory"
    assert refusal(tmp_path) == "Is a directory"


def test_the_deepest_stack_goes_through_every_export(tmp_path):
    stack = tuple(f"f{level % 50}" for level in range(100_000))
    path = write(tmp_path / "p", ";".join(stack) + " 1")
    for suffix in "pprof", "json", "speedscope.json", "callgrind", "dot", "svg":
        assert export(path, tmp_path / f"p.{suffix}").stat().st_size < 1_000_000
    assert folded("--load", tmp_path / "p.pprof") == {stack: 1}


@pytest.mark.parametrize("start, filling, cause", [
    (b"", b"a", "line 1: it is longer than the limit of 16 MiB"),
    (b"", b"#" + b" " * 1022 + b"\n", "it unzips to more than 200 times its size, as a gzip bomb does"),
    (GOOD, field(99, bytes(1 << 20)), "it unzips to more than 200 times its size, as a gzip bomb does"),
], ids=["one line", "many lines", "pprof"])
def test_a_gzip_bomb_is_refused(tmp_path, start, filling, cause):
    member = zlib.compress(filling * ((8 << 20) // len(filling)), wbits=31)
    assert refusal(write(tmp_path / "bomb", gzip.compress(start) + member * 1000)).endswith(cause)


def test_a_bomb_that_is_diluted_with_noise_is_refused_early(tmp_path):
    member = zlib.compress(field(99, random.Random(1).randbytes(10_000) + bytes(1 << 20)), wbits=31)
    message = refusal(write(tmp_path / "bomb", gzip.compress(GOOD) + member * 3000))
    assert message.endswith("it unzips to more than 20 times its size, as a gzip bomb does")
    assert int(re.search(r"byte (\d+)", message)[1]) < 300 * len(member)


def report_rows(text):
    return [line for line in text.splitlines() if not line.startswith("#")]


@pytest.mark.parametrize("name, options", [
    ("mixed.folded", []),
    ("raw-lines.folded", ["--raw", "--lines", "--by=process", "--by=thread", "--by=wait"]),
    ("native-running.folded", ["--frames=native", "--state=running"]),
    ("python-gil-waiting.folded", ["--frames=python", "--gil=waiting"]),
    ("dump.txt", ["--format=dump"]),
    ("functions.txt", ["--format=functions"]),
])
def test_a_file_of_the_first_version_gives_the_same_reports(tmp_path, name, options):
    report = export(FIRST_VERSION, tmp_path / name, *options).read_text()
    assert report_rows(report) == report_rows(FIRST_VERSION.with_name(name).read_text())


def test_a_file_of_the_first_version_keeps_its_call_counts():
    report = pmp("--load", FIRST_VERSION.with_name("calls.pprof"), "--format=calls").stdout
    assert report_rows(report) == report_rows(FIRST_VERSION.with_name("calls.txt").read_text())
    assert " 170000 counted\n" in report


def test_a_file_of_the_first_version_gives_the_same_facts():
    expected = json.loads((FIRST_VERSION.parent / "facts.json").read_text())
    expected["run"].update(note_kinds=["remark"], calls_accuracy=None, timeline=None)
    for tally in expected["selected"], *expected["threads"], *expected.get("stacks", ()):
        tally["queued"] = None if tally["states"]["running"] else 0
    found = document(FIRST_VERSION)
    assert {key: found[key] for key in expected} == expected


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    run(need("go"), "run", PROGRAMS / "profiled.go", cwd=folder, timeout=300)
    return folder


def cumulative(path, function, *options):
    return float(re.search(rf"([\d.]+)\w* +\S+% +{function}$", go_pprof("-top", *options, path), re.M)[1])


def test_go_cpu_profile(go_profiles):
    path = go_profiles / "cpu.pb.gz"
    stacks = folded("--load", path, "--state=running")
    assert count(stacks, r"^runtime.main;main.main;main.burn") == cumulative(path, "main.burn", "-sample_index=0")
    assert count(stacks, r"main.burn;main.step") > 0
    found = document(path)
    assert found["run"]["frequency"] == 100
    assert {"label": "main.burn", "language": "go"}.items() <= next(
        frame for frame in found["frames"] if frame["name"] == "main.burn").items()


def test_go_block_profile_is_time_spent_waiting(go_profiles):
    path = go_profiles / "block.pb.gz"
    microseconds = count(folded("--load", path, "--state=waiting"), "main.stall")
    assert microseconds == pytest.approx(cumulative(path, "main.stall", "-unit=us"), abs=1)


def test_go_heap_profile_says_what_it_counts_and_does_not_merge_with_time(go_profiles):
    path = go_profiles / "heap.pb.gz"
    stacks = folded("--load", path)
    assert count(stacks, "main.hoard") == cumulative(path, "main.hoard", "-unit=bytes")
    assert "inuse_space (bytes), not samples" in pmp("--load", path).stdout
    assert total(folded("--load", path, path)) == 2 * total(stacks)
    assert "it measures time, and cannot be added to a profile of inuse_space" in pmp(
        "--load", path, go_profiles / "cpu.pb.gz", status=1).stderr
