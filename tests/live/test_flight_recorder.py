"""--trigger and --rotate."""
import os
import re
import signal
from collections import Counter
from contextlib import ExitStack

import pytest
from harness import PATIENCE, PMP, build, count, execute, folded, need, pmp, started, total, wait_until
from perf_events import need_perf_events
from timed import exported, order, recording, turning


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def await_files(profiler, number):
    def told():
        return [line for line in profiler.said() if "; wrote " in line]
    wait_until(lambda: len(told()) >= number, f"incident {number}")
    return told()


INCIDENTS = [
    ("stall:500ms", "s 1500", "flush", "stalled in flush, for 1."),
    ("frame:^fl.sh$", "s 1500", "flush", "was in such a frame, for 1."),
    ("blocked:4", "q 1500", "hog", "4 threads waited for table_lock, for 1."),
    ("cpu:60", "c 1500", "rebuild", "CPU use reached"),
]


@pytest.mark.alone
def test_one_incident_gives_one_file_and_one_line(tmp_path):
    """Each trigger has a target and a pmp of its own. They take turns to work, and share the long waits."""
    outs = [tmp_path / str(number) / "out" for number in range(len(INCIDENTS))]
    with ExitStack() as stack:
        targets, profilers = [], []
        for (trigger, *_), out in zip(INCIDENTS, outs):
            out.mkdir(parents=True)
            targets.append(stack.enter_context(turning()))
            profilers.append(stack.enter_context(recording(
                out.parent, f"--trigger={trigger}", "--keep=1s", "-o", out / "i.%n.pprof", targets[-1].pid)))
        for target in targets:
            order(target, "l 200")  # near each trigger, and not enough for any
        profilers[-1].let_pass(250)
        assert not any(map(names, outs))
        for target, (_, line, *_) in zip(targets, INCIDENTS):
            order(target, line)
        for profiler in profilers:
            await_files(profiler, 1)
        profilers[-1].let_pass(250)
        for profiler in profilers:
            profiler.finish()
    for (trigger, _, function, words), profiler, out in zip(INCIDENTS, profilers, outs):
        (said,) = profiler.said()
        assert names(out) == ["i.1.pprof"]
        assert f"{trigger}: " in said and words in said and said.endswith(f"; wrote {out}/i.1.pprof")
        stacks = folded("--load", out / "i.1.pprof", "--focus=serve")
        assert count(stacks, function) > 100 and not count(stacks, "look_up")
        assert share_of_lead_in(out / "i.1.pprof") == 1


def share_of_lead_in(path):
    start = folded("--load", path, "--until=0.7", "--focus=serve")
    return count(start, "^main;serve(;poll|;handle|$)") / total(start)


def test_an_incident_that_goes_on_is_saved_soon_and_grows(tmp_path, out):
    with turning() as target, recording(tmp_path, "--trigger=deadlock", "--trigger=blocked:1", "--trigger=exit",
                                        "-o", out / "%n.pprof", "-o", out / "%n.folded", target.pid) as profiler:
        order(target, "d 0")
        assert "so far" in await_files(profiler, 1)[0]
        early = count(folded("--load", out / "1.pprof"), "cross")
        profiler.let_pass(50)
        assert len(profiler.said()) == 1
        target.stdin.close()
        assert "exited, in an incident of" in await_files(profiler, 2)[1]
        assert profiler.process.wait(PATIENCE) == 0
    assert names(out) == ["1.folded", "1.pprof"]
    assert count(folded("--load", out / "1.pprof"), "cross") > early > 0
    assert exported("--load", out / "1.pprof")["findings"][0]["kind"] == "deadlock"


def test_exit_saves_the_last_moments_and_keeps_the_status(out):
    done = pmp("--trigger=exit", "--keep=500ms", "--", "sh", "-c", "sleep 1.5; exit 3", status=3, cwd=out)
    (name,) = names(out)
    assert re.fullmatch(r"pmp\.\d+\.1\.pprof", name) and f"exited; wrote {name}" in done.stderr
    assert 0.3 < exported("--load", out / name)["run"]["seconds"] < 0.7
    assert "ticks at 100 Hz" in done.stdout


def test_the_exit_of_one_of_several_is_an_incident_and_the_end_of_sampling_is_none(tmp_path, out):
    with turning() as first, turning() as second, recording(
            tmp_path, "--trigger=exit", "-o", out / "last.pprof", first.pid, second.pid) as profiler:
        first.stdin.close()
        assert f"process {first.pid} exited" in await_files(profiler, 1)[0]
        profiler.finish()
    assert names(out) == ["last.pprof"]


@pytest.mark.parametrize("pattern, expected", [("a.%n.pprof", ["a.1.pprof", "a.2.pprof", "a.3.pprof"]),
                                               ("a.1.pprof", ["a.1.1.pprof", "a.1.2.pprof", "a.1.pprof"])])
def test_each_signal_saves_and_no_file_is_replaced(pattern, expected, tmp_path, out):
    (out / "a.1.pprof").write_text("earlier")
    with turning() as target, recording(tmp_path, "--trigger=signal", "-o", out / pattern, target.pid) as profiler:
        for number, kind in enumerate([signal.SIGUSR1, signal.SIGUSR2], 1):
            profiler.process.send_signal(kind)
            await_files(profiler, number)
        profiler.let_pass(10)
        profiler.finish()
    assert names(out) == expected and (out / "a.1.pprof").read_text() == "earlier"


def test_two_incidents_files_count_the_time_that_both_have_once(tmp_path, out):
    with turning() as target, recording(tmp_path, "--trigger=signal", "-o", out / "%n.pprof", target.pid) as profiler:
        for number in 1, 2:
            profiler.let_pass(30)
            profiler.process.send_signal(signal.SIGUSR1)
            await_files(profiler, number)
        profiler.finish()
    assert folded("--load", out / "2.pprof", out / "1.pprof") == folded("--load", out / "2.pprof")
    pmp("--load", out / "2.pprof", "--since=0.2", "-o", out / "late.pprof")
    assert folded("--load", out / "late.pprof", out / "1.pprof") == folded("--load", out / "2.pprof")


@pytest.mark.alone
def test_stalls_close_together_are_one_incident_and_its_line_has_the_first_ones_length(tmp_path, out):
    with turning() as target, recording(tmp_path, "--trigger=stall:1s", "-o", out / "%n.pprof", target.pid) as profiler:
        profiler.let_pass(150)
        order(target, "s 1200")
        profiler.let_pass(10)
        order(target, "c 1200")
        profiler.let_pass(250)
        profiler.finish()
        (said,) = profiler.said()
    assert names(out) == ["1.pprof"] and re.search(r"stalled in flush, for 1\.\d+ s, in an incident of [23]\.", said)
    assert [stall["function"] for stall in exported("--load", out / "1.pprof")["stalls"]] == ["flush", "rebuild"]


def test_a_flapping_trigger_stops_at_its_limit_and_another_still_saves(tmp_path, out):
    with turning() as target, recording(tmp_path, "--trigger=frame:flush", "--trigger=frame:rebuild", "-o",
                                        out / "%n.pprof", target.pid) as profiler:
        for _ in range(12):
            order(target, "s 200")
            profiler.let_pass(105)
        order(target, "c 300")
        await_files(profiler, 11)
        profiler.finish()
        said = profiler.said()
    assert len(names(out)) == 11
    assert sum("frame:flush fires too often" in line for line in said) == 1
    assert sum("2 incidents were past the limit" in line for line in said) == 1


def test_pieces_hold_every_sample_once_and_merge_back_in_order(out):
    with started(build("crowd.c"), 3, 600) as target:
        whole = folded("--rotate=300ms", "--max=200", "--by=thread", "-o", out / "%n.pprof", "-o", out / "%t.%%n.json",
                       target.pid)
    pieces = sorted(out.glob("*.pprof"), key=lambda path: int(path.stem))
    assert len(pieces) > 3 and [int(path.stem) for path in pieces] == list(range(1, len(pieces) + 1))
    assert all(re.fullmatch(r"\d{8}-\d{6}\.%n(\.\d+)?\.json", path.name) for path in out.glob("*.json"))
    assert len(names(out)) == 2 * len(pieces)
    assert sum((folded("--by=thread", "--load", path) for path in pieces), Counter()) == whole
    runs = [exported("--load", path)["run"] for path in pieces]
    assert sum(run["ticks"] for run in runs) == 200
    joined = exported("--load", *reversed(pieces))
    assert (len(joined["processes"]), len(joined["threads"])) == (1, 4)
    until = f"--until={runs[1]['start_time'] - runs[0]['start_time']:.3f}"
    assert exported("--load", *reversed(pieces), until)["run"]["ticks"] == runs[0]["ticks"]


def test_codes_for_pieces_are_plain_text_without_pieces(out):
    pmp("-o", out / "%n.%t.pprof", "--", "sleep", 0.1)
    assert names(out) == ["%n.%t.pprof"]


@pytest.mark.parametrize("path, message", [("/no/such/%n.pprof", "No such file"), ("/dev/null", "regular files")])
def test_a_place_that_cannot_take_pieces_is_refused_at_once(path, message):
    assert message in pmp("--trigger=deadlock", "-o", path, "--", "true", status=1).stderr


def test_a_failed_write_loses_no_file_and_its_samples_go_in_the_next(tmp_path, out):
    with turning() as target, recording(tmp_path, "--rotate=200ms", "-o", out / "%n.pprof", target.pid) as profiler:
        out.rename(tmp_path / "away")
        profiler.let_pass(60)
        (tmp_path / "away").rename(out)
        profiler.let_pass(30)
        profiler.finish()
        assert sum("cannot write" in line for line in profiler.said()) == 1
        assert exported("--load", *out.iterdir())["run"]["ticks"] == profiler.ticks()


def test_a_full_disk_leaves_only_whole_files(tmp_path, out):
    script = f"""mount -t tmpfs -o size=16k none {out} || exit 77
        "$@" --rotate=100ms -o {out}/%n.pprof --max=150; status=$?; cp -a {out} {tmp_path}/kept; exit $status"""
    if execute(need("unshare"), "--mount", "true").returncode:
        pytest.skip("cannot make a mount namespace")
    with turning() as target:
        done = execute("unshare", "--mount", "sh", "-c", script, "sh", PMP, target.pid)
    assert done.returncode == 1 and done.stderr.count("No space left on device") == 2
    assert names(tmp_path / "kept") == ["1.pprof", "2.pprof", "3.pprof", "4.pprof"][:len(names(tmp_path / "kept"))]
    assert all(folded("--load", path) for path in (tmp_path / "kept").iterdir())


def test_a_kill_in_the_middle_of_a_write_leaves_nothing_of_it(tmp_path, out):
    kill_at_third = ["-o", "/dev/null", "-e", "trace=fdatasync", "-e", "inject=fdatasync:signal=KILL:when=3"]
    need_perf_events()
    try:
        os.close(os.open(out, os.O_WRONLY | os.O_TMPFILE))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    with turning() as target:
        done = execute(need("strace"), *kill_at_third, PMP, "--stop=never", "--rotate=100ms", "--duration=20", "-o",
                       out / "%n.pprof", target.pid)
    assert done.returncode == -signal.SIGKILL
    assert names(out) == ["1.pprof", "2.pprof"] and all(folded("--load", path) for path in out.iterdir())
