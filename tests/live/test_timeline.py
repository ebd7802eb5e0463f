"""Ranges of time, in every format, live and saved."""
import gzip
import re

import pytest
from harness import SYSTEM_PYTHON, count, folded, pmp, share, total
from saved import FIRST_VERSION, field, go_pprof, write
from timed import exported, order, recording, turning

FORMATS = re.findall(r"^  (\w+) ", pmp("--help").stdout.split("Formats:")[1].split("\n\n")[0], re.M)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A saved profile, and the options that select the middle of each of its three episodes."""
    folder = tmp_path_factory.mktemp("story")
    with turning() as target, recording(folder, "-o", folder / "p.pprof", target.pid) as profiler:
        times = []
        for line in "c 800", "l 800", "s 800":
            times.append(order(target, line))
            profiler.let_pass(30)
        profiler.finish()
    zero = exported("--load", folder / "p.pprof")["run"]["start_time"]
    return folder / "p.pprof", [[f"--since={start - zero + 0.2:.3f}", f"--until={end - zero - 0.2:.3f}"]
                                for start, end in times]


def test_a_range_has_just_its_episode(story):
    saved, ranges = story
    for options, function in zip(ranges, ["rebuild", "look_up", "flush"]):
        assert share(folded("--load", saved, *options), f"^main;serve;obey;{function}|^compact") == 100
    assert share(folded("--load", saved, "--blame", "--focus=serve", *ranges[1]), r"\[blocked by\];compact") == 100


def test_adjoining_ranges_add_up_and_can_count_from_the_end(story):
    saved, _ = story
    parts = [folded("--load", saved, *words.split()) for words in ("--until=1", "--since=1 --until=-1s", "--since=-1s")]
    assert all(parts)
    assert parts[0] + parts[1] + parts[2] == folded("--load", saved) == folded("--load", saved, "--since=0")


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in ("pprof", "calls", "gil", "imports")])
def test_every_format_goes_by_the_range(name, story):
    saved, ranges = story
    text = pmp("--load", saved, f"--format={name}", *ranges[2], *["--focus=obey"] * (name == "callers")).stdout
    assert re.search("flush|usleep", text) and not re.search(r"\b(rebuild|look_up)\b(?!\()", text)


def test_a_saved_range_starts_at_its_own_beginning(story, tmp_path):
    saved, ranges = story
    pmp("--load", saved, *ranges[0], "-o", tmp_path / "part.pprof")
    part, whole = exported("--load", tmp_path / "part.pprof")["run"], exported("--load", saved, *ranges[0])["run"]
    assert folded("--load", tmp_path / "part.pprof") == folded("--load", saved, *ranges[0])
    assert part["timeline"]["since"] == 0
    assert part["start_time"] == pytest.approx(whole["start_time"] + whole["timeline"]["since"], abs=1e-4, rel=0)


def test_a_recording_takes_a_range_too():
    script = "import time\ndef first(): time.sleep(1)\ndef last(): time.sleep(1.5)\nfirst()\nlast()"
    stacks = folded("--since=-0.8", "--", SYSTEM_PYTHON, "-c", script)
    assert count(stacks, "last") and not count(stacks, "first")


def test_the_gil_is_counted_for_the_range_alone(tmp_path):
    script = "import time\ntime.sleep(1)\nend = time.time() + 1.5\nwhile time.time() < end: pass"
    pmp("-o", tmp_path / "p.pprof", "--", SYSTEM_PYTHON, "-c", script)

    def held(*options):
        gil = exported("--load", tmp_path / "p.pprof", *options)["processes"][-1]["gil"]
        return gil["held_ticks"] / gil["ticks"]
    assert held("--since=-1", "--until=-0.3") > 0.9 > 0.1 > held("--since=-2.1", "--until=-1.8")


def test_go_tool_pprof_has_the_same_total(story):
    saved, _ = story
    assert f"of {total(folded('--load', saved))} total" in go_pprof("-top", "-sample_index=samples", saved)


@pytest.mark.parametrize("options, message", [(["--since=1h"], "the range is empty"),
                                              (["--since=-1ms", "--until=1"], "the range is reversed")])
def test_a_range_outside_the_profile_is_refused_and_no_file_is_touched(options, message, story, tmp_path):
    kept = write(tmp_path / "kept.folded", "old 1\n")
    assert message in pmp("--load", story[0], *options, "-o", kept, status=1).stderr
    assert kept.read_text() == "old 1\n"


def test_a_profile_with_no_timeline_says_so(story):
    assert "no timeline" in pmp("--load", FIRST_VERSION, "--since=0.1", status=1).stderr
    assert "no timeline" in pmp("--load", FIRST_VERSION, story[0], "--until=1", status=1).stderr
    assert "no timeline" in pmp("--load", FIRST_VERSION, "--format=stalls").stdout
    assert exported("--load", FIRST_VERSION)["run"]["timeline"] is None


@pytest.mark.parametrize("damage, message", [
    (field(1010, {3: 0, 4: 1, 5: 0}), "does not add up"),
    (field(1010, {3: 1 << 39, 4: 1, 5: 0}), "lies outside its clock"),
    (field(1010, {3: 0, 4: 1, 5: 99999}), "refers to sample 99999"),
    (field(1010, {3: 0}), "columns differ in length"),
    (field(1009, {2: 0, 3: 0, 4: 0}), "ticks are out of order"),
    (field(1008, {4: 5}), "impossible period"),
    (field(1011, {2: 5}), "a stall lacks its stack"),
])
def test_a_damaged_timeline_is_refused(damage, message, story, tmp_path):
    damaged = write(tmp_path / "p.pprof", gzip.decompress(story[0].read_bytes()) + damage)
    assert message in pmp("--load", damaged, status=1).stderr


def test_the_first_file_with_a_timeline_still_opens_whole():
    saved = FIRST_VERSION.with_name("timeline.pprof")  # never replace it
    profile = exported("--load", saved)
    assert profile["run"]["timeline"] == {"since": 0, "until": 11, "coarse_until": 1}
    assert profile["stalls"] == [{
        "tid": 100, "start": 2.5, "seconds": pytest.approx(0.3), "partial": False, "function": "look_up",
        "frames": ["main", "serve", "look_up"], "object": "table_lock",
        "holder": ["[blocked by]", "worker", "compact"]}]
    assert pmp("--load", saved, "--since=2.5", "--until=10.5", "--format=folded").stdout == (
        "main;serve;epoll_wait 70\nworker;compact 50\nmain;serve;look_up 30\n")
    assert "# Only the time from 0.00 to 1.00 s\n" in pmp("--load", saved, "--since=0.1", "--until=0.2").stdout
