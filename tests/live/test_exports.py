"""Each export, read by the program that it is for."""
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import PMP, execute, folded, need, run, total
from saved import FIRST_VERSION, HOSTILE, export, field, foreign_pprof, go_pprof, write

RECURSIVE = """\
main;walk;visit;walk;visit;hash 40
main;walk;walk 10
main;hash 30
main 5
hash;walk 15
"""


@pytest.fixture
def hostile(tmp_path):
    return write(tmp_path / "hostile", foreign_pprof(HOSTILE))


@pytest.fixture
def recursive(tmp_path):
    return write(tmp_path / "recursive", RECURSIVE)


def selves_and_totals(stacks):
    selves, totals = Counter(), Counter()
    for frames, samples in stacks.items():
        selves[frames[-1]] += samples
        totals.update(dict.fromkeys(frames, samples))
    return selves, totals


# pprof

def traces(path, *options):
    stacks = Counter()
    for block in re.split(r"^-+\+-+\n", go_pprof("-traces", "-sample_index=samples", *options, path), flags=re.M)[1:-1]:
        lines = [line for line in block.splitlines() if not re.match(r" *\w+:  ", line)]
        stacks[tuple(line[13:].removesuffix(" (inline)") for line in reversed(lines))] += int(lines[0][:13])
    return stacks


@pytest.mark.parametrize("options", [[], ["--frames=native"], ["--frames=python"], ["--raw"]], ids=str)
def test_pprof_sees_the_stacks_that_pmp_shows(tmp_path, options):
    path = export(FIRST_VERSION, tmp_path / "p.pprof", *options)
    assert traces(path) == folded("--load", FIRST_VERSION, *options)


def test_pprof_selects_by_label(tmp_path):
    path = export(FIRST_VERSION, tmp_path / "p.pprof")
    for label in "state=running", "gil=waiting":
        assert traces(path, f"-tagfocus={label}") == folded("--load", path, f"--{label}")
    assert set(re.findall(r"^ (\w+): Total", go_pprof("-tags", path), re.M)) == {
        "process", "pid", "thread", "tid", "state", "wait", "gil"}
    assert re.search(r"format version 1\nhost: .+\ncommand: .+\n\d+ ticks at", go_pprof("-comments", path))


def test_a_selection_takes_nothing_from_the_saved_form(tmp_path):
    path = export(FIRST_VERSION, tmp_path / "p.pprof", "--state=running", "--depth=1", "--frames=python")
    assert folded("--load", path, "--raw") == folded("--load", FIRST_VERSION, "--raw")


def test_a_file_that_pprof_rewrote_keeps_its_stacks_and_labels(tmp_path):
    go_pprof("-proto", f"-output={tmp_path}/p.pb.gz", FIRST_VERSION)
    options = "--by=thread", "--by=wait", "--by=process", "--lines"
    assert folded("--load", tmp_path / "p.pb.gz", *options) == folded("--load", FIRST_VERSION, *options)


def test_pprof_names_stay_text(tmp_path, hostile):
    assert set(traces(export(hostile, tmp_path / "p.pprof"))) == {(name,) for name in HOSTILE.values()}


# callgrind

def annotate(path, *options):
    return run(need("callgrind_annotate"), "--threshold=100", "--show-percs=no", *options, path, cwd=path.parent)


def costs(path, *options):
    rows = re.findall(r"^ *([\d,]+) +\?\?\?:(\w+) ", annotate(path, "--auto=no", *options), re.M)
    return +Counter({name: int(cost.replace(",", "")) for cost, name in rows})


def test_callgrind_costs_count_recursion_once(tmp_path, recursive):
    path = export(recursive, tmp_path / "p.callgrind")
    assert (costs(path), costs(path, "--inclusive=yes")) == selves_and_totals(folded("--load", recursive))


def test_callgrind_counts_namesakes_once(tmp_path):
    data = foreign_pprof([b"main", b"__init__", b"a.py"], value=0)
    for number in 7, 8:
        data += field(5, {1: number, 2: 5, 4: 6, 5: number}) + field(4, {1: number, 4: {1: number}})
    source = write(tmp_path / "p", data + field(2, {1: bytes([8, 7, 1]), 2: 10}))
    assert "10  a.py:__init__ (a.py)" in annotate(export(source, tmp_path / "p.callgrind"), "--inclusive=yes")


def test_callgrind_annotates_source_lines(tmp_path):
    write(tmp_path / "app.py", "def spin():\n    first()\n    second()\nspin()\n")
    source = write(tmp_path / "p", "top (app.py:4);spin (app.py:2) 30\ntop (app.py:4);spin (app.py:3) 70\n")
    listing = annotate(export(source, tmp_path / "callgrind.out.1"), "--auto=yes")
    assert re.search(r"\n *30 +first\(\)\n *70 +second\(\)\n.* spin\(\)\n *100 +=> app.py:spin \(app.py\)", listing)


def test_callgrind_names_stay_text(tmp_path, hostile):
    listing = annotate(export(hostile, tmp_path / "p.callgrind"), "--auto=no")
    assert all(f"1  {name}:{name} " in listing for name in HOSTILE.values())


def test_gprof2dot_reads_callgrind(tmp_path):
    source = write(tmp_path / "p", "main;walk;hash 40\nmain;walk 10\nmain;hash 30\nmain 20\n")
    graph = run(need("gprof2dot"), "-f", "callgrind", export(source, tmp_path / "p.callgrind"))
    assert set(re.findall(r'\\n(\w+)\\n([\d.]+)%\\n\(([\d.]+)%\)', graph)) == {
        ("main", "100.00", "20.00"), ("walk", "50.00", "10.00"), ("hash", "70.00", "70.00")}
    assert "digraph" in run("gprof2dot", "-f", "callgrind", export(FIRST_VERSION, tmp_path / "q.callgrind"))


# dot

def drawn(path):
    """The lines of text of each node by its first, and each edge's share and style."""
    graph = json.loads(run(need("dot"), "-Tjson", path))
    nodes = [[step["text"] for step in node["_ldraw_"] if step["op"] == "T"] for node in graph.get("objects", [])]
    edges = {(nodes[edge["tail"]][0], nodes[edge["head"]][0]): (edge["label"].strip(), edge.get("style"))
             for edge in graph.get("edges", [])}
    return {lines[0]: lines[1:] for lines in nodes}, edges


def test_dot_weighs_nodes_and_edges(tmp_path, recursive):
    nodes, edges = drawn(export(recursive, tmp_path / "p.dot"))
    assert nodes["walk"] == ["25.0% self, 65.0% total"]
    assert {call: share for call, (share, _) in edges.items()} == {
        ("main", "walk"): "50.0%", ("walk", "visit"): "40.0%", ("visit", "walk"): "40.0%", ("walk", "walk"): "10.0%",
        ("visit", "hash"): "40.0%", ("main", "hash"): "30.0%", ("hash", "walk"): "15.0%"}


def test_dot_prunes_and_bridges_what_it_pruned(tmp_path):
    source = write(tmp_path / "p", "".join(f"main;minor{number};hot 1\n" for number in range(1000)))
    nodes, edges = drawn(export(source, tmp_path / "p.dot"))
    assert (set(nodes), edges) == ({"main", "hot"}, {("main", "hot"): ("100.0%", "dashed")})


def test_dot_names_stay_text(tmp_path, hostile):
    nodes, _ = drawn(export(hostile, tmp_path / "p.dot"))
    assert {first + "".join(rest[:-1]) for first, rest in nodes.items()} == set(HOSTILE.values())


# JSON

def test_jq_recipes_of_the_manual(tmp_path):
    path = export(FIRST_VERSION, tmp_path / "p.json")
    stacks = folded("--load", FIRST_VERSION)
    recipe = '.frames as $f | .stacks[] | "\\([$f[.frames[]].label] | join(";")) \\(.samples)"'
    assert folded("--load", "-", input=run(need("jq"), "-r", recipe, path)) == stacks
    hottest = run("jq", "-r", '.frames | max_by(.self) | "\\(.self) \\(.label)"', path)
    assert hottest == "{1} {0}\n".format(*selves_and_totals(stacks)[0].most_common(1)[0])


def test_json_follows_the_selection(tmp_path):
    found = json.loads(export(FIRST_VERSION, tmp_path / "p.json", "--state=running", "--lines", "--top=1").read_text())
    stacks = folded("--load", FIRST_VERSION, "--state=running", "--lines")
    assert (found["format"], found["version"]) == ("pmp", 1)
    assert found["run"]["samples"] == total(folded("--load", FIRST_VERSION))
    assert found["selected"]["samples"] == found["selected"]["states"]["running"] == total(stacks)
    assert sum(thread["samples"] for thread in found["threads"]) == total(stacks)
    assert {frame["label"]: frame["total"] for frame in found["frames"]} == selves_and_totals(stacks)[1]


def test_json_names_stay_text(tmp_path, hostile):
    path = export(hostile, tmp_path / "p.json")
    for place in ".frames[].name", ".frames[].file", ".threads[].name":
        assert set(run(need("jq"), "-r", place, path).splitlines()) == set(HOSTILE.values())


# speedscope

def speedscope_schema():
    """From npm's speedscope package, or the file that $SPEEDSCOPE_SCHEMA names."""
    program = shutil.which("speedscope")
    installed = program and Path(program).resolve().parents[1] / "dist/release/file-format-schema.json"
    path = os.environ.get("SPEEDSCOPE_SCHEMA", installed)
    if not path:
        pytest.skip("speedscope is not installed")
    return json.loads(Path(path).read_text())


def test_speedscope_schema(tmp_path, hostile, recursive):
    jsonschema = pytest.importorskip("jsonschema")
    for source in FIRST_VERSION, hostile, recursive:
        jsonschema.validate(json.loads(export(source, tmp_path / "p.speedscope.json").read_text()), speedscope_schema())


def test_speedscope_weighs_stacks_in_seconds(tmp_path):
    found = json.loads(export(FIRST_VERSION, tmp_path / "p.speedscope.json").read_text())
    seconds = json.loads(export(FIRST_VERSION, tmp_path / "p.json").read_text())["run"]["sample_seconds"]
    [profile], frames = found["profiles"], found["shared"]["frames"]
    stacks = Counter()
    for sample, weight in zip(profile["samples"], profile["weights"], strict=True):
        stacks[tuple(frames[index]["name"] for index in sample)] += round(weight / seconds)
    assert stacks == folded("--load", FIRST_VERSION)
    assert (profile["unit"], profile["endValue"]) == ("seconds", pytest.approx(sum(profile["weights"])))


def test_speedscope_names_stay_text(tmp_path, hostile):
    found = json.loads(export(hostile, tmp_path / "p.speedscope.json").read_text())
    assert {frame["name"] for frame in found["shared"]["frames"]} == set(HOSTILE.values())


def test_an_empty_selection_is_still_a_valid_file(tmp_path, recursive):
    def empty(suffix):
        return export(recursive, tmp_path / f"p.{suffix}", "--focus=absent")

    assert json.loads(empty("json").read_text())["stacks"] == []
    assert json.loads(empty("speedscope.json").read_text())["profiles"][0]["samples"] == []
    assert ElementTree.parse(empty("svg")).find(".//*[@id='frames']/*") is None
    assert drawn(empty("dot")) == ({}, {})
    assert costs(empty("callgrind")) == {}


def test_a_file_that_is_a_mount_point_is_rewritten_in_place(tmp_path):
    """As a container gets a single file from its host."""
    if execute(need("unshare"), "--mount", "true").returncode:
        pytest.skip("may not make a mount namespace")
    outside, inside = write(tmp_path / "outside", "an earlier and longer text\n"), write(tmp_path / "in.folded", "")
    run("unshare", "--mount", "sh", "-c", 'mount --bind "$1" "$2" && exec "$3" --load - -o "$2"', "sh", outside, inside,
        PMP, input="main;work 7\n")
    assert outside.read_text() == "main;work 7\n"
    assert sorted(tmp_path.iterdir()) == [inside, outside]
