"""Notes: their kinds, the claims that follow from them, and where they are printed."""
import gzip
import json

import pytest

from harness import pmp
from saved import FIRST_VERSION, export, field, write
from viewing import viewing

CALLS = FIRST_VERSION.parent / "calls.pprof"
FLOOD = [f"remark {number}" for number in range(100)]


def with_notes(path, texts, kinds=()):
    """A file with one counted function. Without kinds, it is as the first release wrote them."""
    strings = ["", "samples", "count", "counted", *texts, *kinds]
    run = b"".join(field(9 if index < 4 + len(texts) else 10, index) for index in range(4, len(strings)))
    return write(path, gzip.compress(
        field(1000, 1) + field(1, {1: 1, 2: 2}) + field(1001, run) + field(1002, {1: 3}) + field(1006, {2: 7})
        + b"".join(field(6, text.encode()) for text in strings)))


def facts(*paths):
    return json.loads(pmp("--format=json", "--load", *paths).stdout)["run"]


@pytest.mark.parametrize("texts, kinds, claim", [
    (["pmp's own time is left out."], [], "exact"),
    (["Call counts may be too low: a main thread exited"], [], "lower bounds"),
    (["Call counts may be too low or too high: counting starts", "Call counts may be too low: a"], [], "approximate"),
    ([*FLOOD, "further notes were left out"], [], "approximate"),
    (["Call counts may be too low: is a program's name"], ["remark"], "exact"),
    (["from a later pmp"], ["unheard-of"], "exact"),
    ([*FLOOD, "one more", "late"], [*["remark"] * 101, "calls-missed"], "lower bounds"),
])
def test_every_reader_makes_the_same_claim_about_calls(tmp_path, texts, kinds, claim):
    path = with_notes(tmp_path / "notes.pprof", texts, kinds)
    flood = with_notes(tmp_path / "flood.pprof", [f"other {text}" for text in FLOOD], ["remark"] * 100)
    for paths in [path], [export(path, tmp_path / "again.pprof")], [flood, CALLS, path]:
        assert f"# Calls are {claim}," in pmp("--format=calls", "--load", *paths).stdout
        assert facts(*paths)["calls_accuracy"] == claim.replace(" ", "-")


def test_the_view_makes_that_claim_and_marks_harm(tmp_path):
    path = with_notes(tmp_path / "p", [*FLOOD, "late", "a write was cut"], [*["remark"] * 100, "calls-missed", "harm"])
    with viewing("--load", CALLS, path) as view:
        view.press("6", then="Calls are lower bounds")
        view.press("!", "End", then="Harm +a write was cut")


def test_notes_of_the_first_release_get_their_kinds():
    assert facts(FIRST_VERSION, CALLS)["note_kinds"] == ["remark", "inaccuracy"]
    assert (facts(FIRST_VERSION)["calls_accuracy"], facts(CALLS)["calls_accuracy"]) == (None, "exact")


def test_kinds_must_match_the_notes(tmp_path):
    path = with_notes(tmp_path / "p", ["one", "two"], ["harm"])
    assert "differ in number" in pmp("--load", path, status=1).stderr


def test_a_conversion_repeats_only_the_warnings(tmp_path):
    path = with_notes(tmp_path / "p", ["advice", "cut", "brief"], ["remark", "harm", "inaccuracy"])
    assert pmp("--load", path, "--format=json").stderr == "pmp: cut\npmp: brief\n"
    assert pmp("--load", path, "--format=calls").stderr == ""
