"""--format=firefox: its structure and totals, and what the Firefox Profiler's own command line makes of it."""
import contextlib
import json
import os
import signal
import struct
import tempfile
from collections import Counter, namedtuple

import pytest

from harness import build, count, execute, folded, need, pmp, run, started, total
from saved import FIRST_VERSION, HOSTILE, export, field, varint, write

MILLISECOND = 10**6
RUNNING, QUEUED = {"state": "running", "cpu": "cpu"}, {"state": "running", "cpu": "queued"}
IDLE, LOCKED = {"state": "waiting", "wait": "accept"}, {"state": "disk", "wait": "fsync", "object": "journal"}


class Saved:
    """Makes a saved profile with a known timeline. A mark is (tick, milliseconds)."""

    def __init__(self, ticks, rate=100, start=0, marks=((0, 0),), buckets=0):
        self.head = ticks, rate, start, marks, buckets
        self.strings, self.frames, self.processes = {b"": 0}, {}, {}
        self.threads, self.runs, self.stalls = [], [], []

    def text(self, text):
        return self.strings.setdefault(text.encode() if isinstance(text, str) else text, len(self.strings))

    def stack(self, stack):
        names = stack.split(";") if isinstance(stack, str) else stack
        return b"".join(varint(1 + self.frames.setdefault(name, len(self.frames))) for name in reversed(names))

    def sample(self, thread, stack, labels):
        return field(1, self.stack(stack)) + field(1000, thread) + b"".join(
            field(3, {1: self.text(key), 2: self.text(value)}) for key, value in labels.items())

    def thread(self, tid, name, *runs, pid=10, birth=1):
        """A run is (tick, count, stack, labels)."""
        number = len(self.threads)
        self.threads.append({1: self.processes.setdefault((pid, birth), len(self.processes)), 2: tid,
                             3: self.text(name)})
        self.runs.append([(tick, ticks, self.sample(number, stack, labels)) for tick, ticks, stack, labels in runs])
        return self

    def stall(self, start, length, stack, labels, holder, partial=False):
        """Of the latest thread, in the last function but one."""
        sample = self.sample(len(self.threads) - 1, stack, labels) + field(1001, self.stack("[blocked by];" + holder))
        self.stalls.append({1: 2 * start * MILLISECOND, 2: length * MILLISECOND, 3: sample,
                            4: 1 + self.frames[stack.split(";")[-2]], 5: self.threads[-1][2], 6: int(partial)})
        return self

    def write(self, path):
        def packed(numbers):
            return b"".join(map(varint, numbers))

        def steps(numbers):
            return packed(after - before for before, after in zip([0, *numbers], numbers))

        def fixed(number, layout, value):
            return varint(number << 3 | 1) + struct.pack(layout, value)

        ticks, rate, start, marks, buckets = self.head
        counts = Counter()
        for runs in self.runs:
            for _, length, sample in runs:
                counts[sample] += length
        positions = {sample: position for position, sample in enumerate(counts)}
        parts = [field(1, {1: self.text("samples"), 2: self.text("count")}), field(1000, 1),
                 field(9, 10**18 + start * MILLISECOND), field(10, ticks * 10**9 // rate),
                 field(1001, fixed(3, "<d", rate) + field(5, ticks)),
                 field(1008, fixed(1, "<d", 1e9 / rate) + fixed(2, "<d", 1) + field(3, buckets) + field(4, ticks)),
                 field(1009, {2: steps([tick for tick, _ in marks]), 4: bytes(len(marks)),
                              3: steps([time * MILLISECOND for _, time in marks])})]
        for name, number in self.frames.items():
            language = self.text("marker" if name == "[blocked by]" else "native")
            parts += [field(1002, {1: self.text(name), 3: self.text("/opt/app"), 6: language}),
                      field(1003, {1: number, 4: 15}), field(4, {1: number + 1, 1000: number})]
        parts += [field(1004, field(1, pid) + field(2, self.text("app")) + fixed(10, "<Q", birth))
                  for pid, birth in self.processes]
        parts += [field(1005, thread) for thread in self.threads]
        parts += [field(2, sample + field(2, samples)) for sample, samples in counts.items()]
        parts += [field(1010, {1: thread, 3: steps([run[0] for run in runs]), 4: packed(run[1] for run in runs),
                               5: packed(positions[run[2]] for run in runs)}) for thread, runs in enumerate(self.runs)]
        parts += [field(1011, stall) for stall in self.stalls]
        return write(path, b"".join(parts + [field(6, text) for text in self.strings]))


Row = namedtuple("Row", "time stack category weight cpu")
Marker = namedtuple("Marker", "name start end data")


class Thread:
    """One of a Firefox profile, whose tables it checks. Times are in milliseconds."""

    def __init__(self, profile, thread):
        self.raw, self.name, self.meta = thread, thread["name"], profile["meta"]
        for table in "samples", "markers", "stackTable", "frameTable", "funcTable", "resourceTable", "nativeSymbols":
            assert {len(column) for column in thread[table].values() if isinstance(column, list)} == {
                thread[table]["length"]}
        assert all(profile["libs"][index]["name"] for index in thread["resourceTable"]["lib"])
        self.stacks, categories = {None: ()}, {None: None}
        for index, (prefix, frame) in enumerate(zip(thread["stackTable"]["prefix"], thread["stackTable"]["frame"])):
            name = thread["stringArray"][thread["funcTable"]["name"][thread["frameTable"]["func"][frame]]]
            self.stacks[index] = (*self.stacks[prefix], name)
            categories[index] = self.meta["categories"][thread["frameTable"]["category"][frame]]["name"]
        samples, markers = thread["samples"], thread["markers"]
        assert samples["time"] == sorted(samples["time"])
        self.rows = [Row(time, self.stacks[stack], categories[stack], weight, cpu / 1000) for time, stack, weight, cpu
                     in zip(samples["time"], samples["stack"], samples["weight"], samples["threadCPUDelta"])]
        assert all(self.meta["profilingStartTime"] <= row.time < self.meta["profilingEndTime"]
                   for row in self.rows if row.weight)
        self.markers = [Marker(thread["stringArray"][name], *rest) for name, *rest
                        in zip(markers["name"], markers["startTime"], markers["endTime"], markers["data"])]
        assert {marker.data["type"] for marker in self.markers} <= {kind["name"] for kind in self.meta["markerSchema"]}

    def weights(self, since=0, until=float("inf"), by="stack"):
        weights = Counter()
        for row in self.rows:
            weights[getattr(row, by)] += row.weight * (since <= row.time < until)
        return +weights

    def cpu(self, since=0, until=float("inf")):
        return sum(row.cpu for row in self.rows[1:] if since < row.time <= until)

    def boxes(self):
        """Where the stack chart changes, and to what."""
        return [(row.time, ";".join(row.stack)) for before, row in zip([None, *self.rows], self.rows)
                if not before or before.stack != row.stack]

    def spans(self, name):
        return [(marker.start, marker.end) for marker in self.markers if marker.name == name]


def threads_of(*arguments):
    text = pmp("--format=firefox", *arguments).stdout
    assert text.startswith('{"meta"')  # as Perfetto needs
    profile = json.loads(text)
    assert len({thread["tid"] for thread in profile["threads"]}) == len(profile["threads"])
    return [Thread(profile, thread) for thread in profile["threads"]]


def stacks_of(threads):
    return sum((thread.weights() for thread in threads), Counter())


@pytest.fixture
def server(tmp_path):
    """Three seconds, with a stall from 1 to 1.5."""
    saved = Saved(300).thread(10, "loop", (0, 50, "main;parse", RUNNING), (50, 50, "main;accept", IDLE),
                              (100, 50, "main;commit;fsync", LOCKED), (150, 20, "main;parse", QUEUED),
                              (170, 130, "main;reply", RUNNING))
    saved.stall(1000, 500, "main;commit;fsync", LOCKED, "flusher;flush")
    saved.thread(11, "python", (0, 100, "run;spin", {**RUNNING, "gil": "held"}),
                 (100, 200, "run;spin", {"state": "waiting", "gil": "waiting"}))
    return saved.thread(12, "spare", (0, 300, "pool;accept", IDLE)).write(tmp_path / "server")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Of a real program, saved and exported by one run."""
    folder = tmp_path_factory.mktemp("recorded")
    with started(build("phases.c")) as target:
        pmp("--max=20", "-o", folder / "first.pprof", "-o", folder / "first.firefox.json", target.pid)
        target.send_signal(signal.SIGUSR1)
        pmp("--max=20", "--freq=37", "-o", folder / "second.pprof", target.pid)
    return folder


def test_stacks_keep_their_order_and_states_their_colours(server):
    loop, python, spare = threads_of("--load", server)
    assert loop.boxes() == [(0, "main;parse"), (500, "main;accept"), (1000, "main;commit;fsync"), (1500, "main;parse"),
                            (1700, "main;reply"), (3000, "")]
    assert loop.weights(by="category") == {"Running": 180, "Idle": 50, "Blocked": 50, "Queued for a CPU": 20}
    assert python.weights(by="category") == {"Running with the GIL": 100, "Waiting for the GIL": 200}
    assert (loop.cpu(0, 500), loop.cpu(500, 1700), loop.cpu(), python.cpu(), spare.cpu()) == (500, 0, 1800, 1000, 0)
    colours = [category["color"] for category in loop.meta["categories"]]
    assert len(set(colours)) == len(colours) and "grey" in colours
    assert {row.weight for row in spare.rows if row.stack} == {1}  # Perfetto counts rows


@pytest.mark.parametrize("options", [[], ["--no-idle"], ["--state=running"], ["--gil=waiting"], ["--thread=loop"],
                                     ["--depth=1"], ["--by=thread", "--by=wait"], ["--focus=parse"], ["--ignore=spin"],
                                     ["--since=0.7", "--until=-0.4"]], ids=str)
def test_totals_are_those_of_folded_stacks(server, options):
    assert stacks_of(threads_of("--load", server, *options)) == folded("--load", server, *options)


@pytest.mark.parametrize("options", [[], ["--lines"], ["--blame"], ["--raw"], ["--frames=python"]], ids=str)
def test_totals_of_a_real_program(recorded, options):
    saved = recorded / "first.pprof"
    assert stacks_of(threads_of("--load", saved, *options)) == folded("--load", saved, *options)


def test_a_recording_and_its_saved_form_give_one_file(recorded):
    direct = json.loads((recorded / "first.firefox.json").read_text())
    assert [thread.raw for thread in threads_of("--load", recorded / "first.pprof")] == direct["threads"]
    assert [thread["isMainThread"] for thread in direct["threads"]].count(True) == 1


def test_two_recordings_of_a_thread_are_one_track(recorded):
    files = "--load", recorded / "second.pprof", "--load", recorded / "first.pprof"
    threads = threads_of(*files)
    assert len(threads) == 3 and stacks_of(threads) == folded(*files)
    [busy] = [thread for thread in threads if thread.name == "busy"]
    phases = [stack for _, stack in busy.boxes() if "_phase" in stack]
    assert "first_phase" in phases[0] and "second_phase" in phases[-1]


def test_what_is_not_selected_leaves_a_hole(server):
    [loop] = threads_of("--load", server, "--focus=parse")
    assert loop.boxes() == [(0, "main;parse"), (500, ""), (1500, "main;parse"), (1700, "")]
    assert loop.cpu() == 500 and not loop.spans("Stall")


def test_stalls_and_long_waits_are_marked(server):
    loop, python, spare = threads_of("--load", server)
    assert [marker[:3] for marker in loop.markers] == [
        ("Stall", 1000, 1500), ("Blocked", 1000, 1500), ("Queued for a CPU", 1500, 1700)]
    stall, blocked = loop.markers[0].data, loop.markers[1].data
    assert (stall["function"], stall["object"], stall["holder"], stall["length"]) == ("commit", "journal", "flush", 500)
    assert loop.stacks[stall["cause"]["stack"]] == ("main", "commit", "fsync")
    assert blocked["wait"] == "fsync: journal"
    assert (python.spans("Waiting for the GIL"), spare.markers) == ([(1000, 3000)], [])
    loop = threads_of("--load", server, "--blame")[0]
    assert loop.stacks[loop.markers[0].data["cause"]["stack"]][-3:] == ("[blocked by]", "flusher", "flush")


def test_a_stall_that_was_seen_in_part_keeps_its_length(tmp_path):
    saved = Saved(100).thread(10, "loop", (0, 50, "main;parse", RUNNING), (50, 50, "main;commit;fsync", LOCKED))
    saved.stall(500, 500, "main;commit;fsync", LOCKED, "flusher;flush", partial=True)
    [loop] = threads_of("--load", saved.write(tmp_path / "p"))
    stall = loop.markers[0].data
    assert (stall["length"], stall["partial"]) == (500, "not all of it was seen")
    for kind in loop.meta["markerSchema"]:
        keys = [entry["key"] for entry in kind["fields"]]
        assert len(keys) == len(set(keys))


def test_a_range_keeps_the_times_of_the_whole(server):
    loop = threads_of("--load", server, "--since=1.2", "--until=2")[0]
    assert (loop.meta["profilingStartTime"], loop.meta["profilingEndTime"]) == pytest.approx((1200, 2000), abs=0.01)
    assert loop.boxes() == [(1200, "main;commit;fsync"), (1500, "main;parse"), (1700, "main;reply"), (2000, "")]
    assert (loop.spans("Stall"), loop.markers[0].data["length"]) == ([(1200, 1500)], 500)


def test_a_gap_is_marked_and_a_missed_tick_is_bridged(tmp_path):
    saved = Saved(300, marks=[(0, 0), (100, 1020), (200, 7000)]).thread(10, "busy", (0, 300, "main", RUNNING))
    [busy] = threads_of("--load", saved.write(tmp_path / "p"))
    assert busy.boxes() == [(0, "main"), (2020, ""), (7000, "main"), (8000, "")]
    assert (busy.spans("Not sampled"), busy.cpu(2020, 7000), busy.cpu()) == ([(2020, 7000)], 0, 3020)


def test_the_coarse_part_is_marked_and_has_no_order(tmp_path):
    saved = Saved(2100, marks=[(0, 0), (1000, 10000), (2000, 20000)], buckets=2)
    saved.thread(10, "loop", (0, 250, "work", RUNNING), (0, 750, "accept", IDLE), (1000, 1000, "work", RUNNING),
                 (2000, 100, "accept", IDLE))
    [loop] = threads_of("--load", saved.write(tmp_path / "p"))
    assert loop.weights() == {("work",): 1250, ("accept",): 850}
    assert loop.spans("Order unknown") == [(0, 20000)]
    for since in range(0, 10000, 2000):
        assert loop.weights(since, since + 2000) == pytest.approx({("work",): 50, ("accept",): 150}, abs=1)
        assert loop.cpu(since, since + 2000) == pytest.approx(500, abs=20)
    assert loop.cpu() == pytest.approx(12500)


def test_files_of_two_rates_are_weighed_by_time(tmp_path):
    slow = Saved(30, rate=30).thread(10, "loop", *[(tick, 1, "ab"[tick % 2], RUNNING) for tick in range(30)])
    fast = Saved(100, start=2000).thread(10, "loop", (0, 100, "c", RUNNING))
    files = "--load", slow.write(tmp_path / "slow"), "--load", fast.write(tmp_path / "fast")
    [loop] = threads_of(*files)
    assert loop.weights() == folded(*files) == {("a",): 50, ("b",): 50, ("c",): 100}
    assert total(loop.weights(0, 499)) == pytest.approx(50, abs=2)
    assert (loop.cpu(0, 1000), loop.cpu(1000, 2000), loop.meta["interval"]) == pytest.approx((1000, 0, 10))
    assert stacks_of(threads_of(*files, "--since=0.35")) == folded(*files, "--since=0.35")


def test_reused_and_merged_ids_stay_apart(tmp_path):
    saved = Saved(100).thread(10, "first", (0, 40, "a", RUNNING))
    saved.thread(10, "second", (60, 40, "b", RUNNING), birth=2).thread(20, "other", (0, 100, "c", RUNNING), pid=20)
    saved.thread(0, "pool", (0, 30, "d", RUNNING), (10, 10, "e", RUNNING), (50, 10, "d", RUNNING))
    saved.thread(0, "brief", (0, 5, "f", RUNNING), pid=0, birth=0)
    threads = {thread.name: thread for thread in threads_of("--load", saved.write(tmp_path / "p"))}
    assert set(threads) == {"first", "second (tid 10)", "other", "pool (exited, merged)", "brief (exited, merged)"}
    pool = threads["pool (exited, merged)"]
    assert len({thread.raw["pid"] for thread in threads.values()}) == 4 and pool.raw["pid"] == "10"
    assert stacks_of(threads.values()) == folded("--load", tmp_path / "p")
    assert (pool.cpu(100, 200), pool.cpu(300, 500), pool.cpu()) == (200, 0, 500)


def test_the_order_of_ids_does_not_matter(tmp_path):
    early = Saved(50).thread(12, "b", (0, 50, "main;x", RUNNING))
    early.thread(0, "pool", (0, 9, "p", IDLE), (0, 9, "q", IDLE))
    late = Saved(50, start=500).thread(11, "a", (0, 50, "main;y", LOCKED)).thread(12, "b", (0, 50, "z", RUNNING))
    late.thread(0, "pool", (0, 9, "q", IDLE), (0, 9, "p", IDLE))
    paths = early.write(tmp_path / "early"), late.write(tmp_path / "late")
    forth, back = (pmp("-f", "firefox", "--load", one, "--load", other).stdout for one, other in (paths, paths[::-1]))
    assert forth == back


def test_an_hour_of_many_sleepers_stays_small(tmp_path):
    saved = Saved(360_000)
    for number in range(192):
        saved.thread(100 + number, "spare", (0, 360_000, "pool;accept", IDLE))
    saved.thread(400, "late", (0, 200_001, "sync", LOCKED), (200_001, 159_999, "work", RUNNING))
    path = export(saved.write(tmp_path / "p"), tmp_path / "p.firefox.json")
    assert path.stat().st_size < 10_000_000
    profile = json.loads(path.read_text())
    spare, late = Thread(profile, profile["threads"][0]), Thread(profile, profile["threads"][-1])
    assert (total(spare.weights()), spare.cpu()) == (360_000, 0)
    assert total(spare.weights(600_000, 660_000)) == pytest.approx(6000, rel=0.05)
    assert late.boxes() == [(0, "sync"), (2_000_010, "work"), (3_600_000, "")] and late.cpu(0, 2_000_010) == 0
    assert profile["meta"]["initialSelectedThreads"] == [192] and len(profile["meta"]["initialVisibleThreads"]) == 20


@pytest.fixture
def hostile(tmp_path):
    saved = Saved(1)
    for number, name in enumerate(HOSTILE):
        saved.thread(10 + number, name, (0, 1, [name], RUNNING))
    return saved.write(tmp_path / "hostile")


def test_names_stay_text(hostile):
    assert [(thread.name, *thread.rows[0].stack) for thread in threads_of("--load", hostile)] == [
        (name, name) for name in HOSTILE.values()]


def test_an_empty_selection_has_one_empty_thread(server):
    for option in "--focus=absent", "--thread=absent":
        [thread] = threads_of("--load", server, option)
        assert (thread.name, thread.rows, thread.markers) == ("[no samples]", [], [])


def test_no_order_is_invented(tmp_path, server):
    for files in ["--load", FIRST_VERSION], ["--load", server, "--load", write(tmp_path / "folded", "main 1\n")]:
        complaint = pmp(*files, "-o", tmp_path / "p.firefox.json", status=1).stderr
        assert "has no timeline" in complaint and "--format=speedscope" in complaint
        assert not (tmp_path / "p.firefox.json").exists()


def test_it_cannot_be_loaded(tmp_path, server):
    complaint = pmp("--load", export(server, tmp_path / "p.firefox.json"), status=1).stderr
    assert "a JSON file" in complaint and "pprof" in complaint


# The Firefox Profiler's command line, which has the viewer's loader and computations.

@contextlib.contextmanager
def viewer(path):
    program = need("profiler-cli")
    with tempfile.TemporaryDirectory(prefix="pmp-") as folder:  # a socket's path must be short
        env = {**os.environ, "PROFILER_CLI_SESSION_DIR": folder}
        try:
            # It gives its daemon half a second to start, which a busy machine can miss.
            for _ in range(5):
                if "did not become ready" not in (loaded := execute(program, "load", path, env=env)).stderr:
                    break
            assert loaded.returncode == 0, loaded.stderr
            yield lambda *arguments: json.loads(run(program, *arguments, "--json", env=env))
        finally:
            execute(program, "stop", "--all", env=env)


def selves(ask, *options):
    functions = ask("thread", "functions", "--include-idle", *options)["functions"]
    return +Counter({function["name"]: function["selfSamples"] for function in functions})


def test_the_viewer_reads_weights_categories_and_stalls(tmp_path, server):
    with viewer(export(server, tmp_path / "p.firefox.json")) as ask:
        assert [(thread["name"], thread["cpuMs"]) for thread in ask("thread", "list")["threads"]] == [
            ("loop", 1800), ("python", 1000), ("spare", 0)]
        categories = ask("thread", "samples", "--include-idle")["categoryBreakdown"]["categories"]
        assert {category["name"]: category["samples"] for category in categories} == {
            "Running": 180, "Idle": 50, "Blocked": 50, "Queued for a CPU": 20}
        [[stall]] = [kind["topMarkers"] for kind in ask("thread", "markers")["byType"] if kind["markerName"] == "Stall"]
        assert (stall["label"], stall["start"], stall["duration"]) == ("commit", 1000, 500)
        frames = ask("marker", "stack", stall["handle"])["stack"]["frames"]
        assert [frame["nameWithLibrary"] for frame in frames] == ["app!fsync", "app!commit", "app!main"]
        ask("zoom", "push", "0.745,1.245")
        assert selves(ask) == {"accept": 25, "fsync": 25}


def test_the_viewer_has_the_totals_of_a_real_program(tmp_path, recorded):
    files = "--load", recorded / "first.pprof", "--load", recorded / "second.pprof"
    pmp(*files, "-o", tmp_path / "p.firefox.json")
    with viewer(tmp_path / "p.firefox.json") as ask:
        seen = sum((selves(ask, "--thread", thread["threadHandle"]) for thread in ask("thread", "list")["threads"]),
                   Counter())
    stacks = folded(*files)
    assert total(seen) == total(stacks) and seen["second_phase"] == count(stacks, "second_phase$")


def test_the_viewer_takes_odd_names_and_an_empty_selection(tmp_path, hostile):
    with viewer(export(hostile, tmp_path / "p.firefox.json")) as ask:
        assert {thread["name"] for thread in ask("thread", "list")["threads"]} == set(HOSTILE.values())
    with viewer(export(hostile, tmp_path / "p.firefox.json", "--focus=absent")) as ask:
        assert selves(ask) == {}
