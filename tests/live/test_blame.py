"""What each wait is on, and who holds it up. No thread that holds nothing is ever blamed."""
import gzip
import os
import re
from pathlib import Path

import pytest
from harness import (EMULATED, build, build_or_skip, count, execute, folded, need, need_free_ptrace, parse_folded, pmp,
                     read_line, run, spawned, started, total, wait_asleep)
from perf_events import STOP_MODES, plain_user, pmp_in_mode
from victim import UNSUPPORTED

BLOCKED, WOKEN = r";\[blocked by\];", r";\[woken by\];"
INNOCENT = r" by\];.*(outside|loiter|next_job)"
QUICKLY = ["--blame", "--freq=400", "--max=240"]

# An emulator can take as long over a tick as the usual convoy holds its lock.
CONVOY, RATE = ("slow", "--freq=50") if EMULATED else ("convoy", "--freq=400")


def blamed(stacks, waiter, holder, link=BLOCKED):
    """The percentage of the waiter's samples that go on into the holder."""
    assert count(stacks, waiter), stacks
    return 100 * count(stacks, f"{waiter}.*{link}(.*;)?{holder}") / count(stacks, waiter)


def check_convoy(stacks, waiter="^clerk;post_entry;pthread_.*lock"):
    assert not count(stacks, INNOCENT), stacks
    # True: 75 and 25. A crowded machine adds hand-overs, in which nobody holds the lock.
    assert blamed(stacks, waiter, "slow_disk") > 35 and blamed(stacks, waiter, "checksum") > 3, stacks


@pytest.mark.parametrize("kind", ["mutex", "inherit", "robust", "timed", "write", "read"])
@pytest.mark.parametrize("flags", ["-O2", "-O2 -m32", "-O2 -static"])
def test_each_lock_of_glibc(kind, flags):
    with started(build_or_skip("locks.c", "gcc", flags), CONVOY, kind) as target:
        stacks = folded(*QUICKLY, RATE, target.pid)
    check_convoy(stacks, "^clerk;look_up;.*rdlock" if kind == "read" else "^clerk;post_entry;.*lock")


@pytest.mark.parametrize("kind", ["checked", "inherit", "robust"])
def test_the_locks_of_musl_that_record_an_owner(kind):
    with started(build_or_skip("locks.c", "musl-gcc", "-O2"), CONVOY, kind) as target:
        check_convoy(folded(*QUICKLY, RATE, target.pid), "clerk;post_entry;pthread_.*lock")


@pytest.mark.parametrize("mode", STOP_MODES)
def test_every_way_of_sampling(mode):
    # A paused sleeper needs a CPU to stop on, which a crowded machine does not give it within a quick tick.
    convoy, rate = ("slow", "--freq=100") if mode == "all" and not EMULATED else (CONVOY, RATE)
    with started(build("locks.c", flags="-O2"), convoy) as target:
        check_convoy(parse_folded(run(*pmp_in_mode(mode), "-f", "folded", *QUICKLY, rate, target.pid)))


def test_as_a_plain_user():
    with plain_user(build("locks.c", flags="-O2")) as (become, profiler, program):
        done = execute(*become, profiler, "-f", "folded", *QUICKLY, "--", "sh", "-c",
                       f"exec timeout 2 {program} convoy >/dev/null")
    stacks = parse_folded(done.stdout)
    assert blamed(stacks, "^clerk;post_entry;pthread_mutex_lock", "slow_disk") > 35 and not count(stacks, INNOCENT)


def test_owners_are_ids_of_the_targets_own_namespace():
    need_free_ptrace()
    namespace = [need("unshare"), "--pid", "--fork", "--kill-child"]
    if execute(*namespace, "true").returncode:
        pytest.skip("may not make a PID namespace")
    with started(*namespace, build("locks.c", flags="-O2"), "convoy") as target:
        check_convoy(folded(*QUICKLY, "--children", target.pid))


def test_a_mutex_that_processes_share():
    need_free_ptrace()
    with started(build("locks.c", flags="-O2"), CONVOY, "shared") as target:
        check_convoy(folded(*QUICKLY, RATE, "--children", target.pid),
                     "^main;(start_convoy;)?clerk;post_entry;pthread_mutex")


def test_a_chain_of_locks():
    with started(build("locks.c", flags="-O2"), "chain") as target:
        stacks = folded(*QUICKLY, "--max=600", target.pid)
    # The scheduler decides how long an auditor spends in the convoy. All that time, the other two wait behind it.
    in_convoy = f"auditor;post_entry;pthread_mutex_lock{BLOCKED}clerk"
    assert count(stacks, f"^auditor;pthread_mutex_lock{BLOCKED}{in_convoy}") > count(stacks, f"^{in_convoy}") > 20
    assert not count(stacks, INNOCENT)


@pytest.mark.parametrize("mode", ["auto", "running", "all"])
def test_a_lock_that_changes_hands_within_a_tick_blames_no_bystander(mode):
    with started(build("locks.c", flags="-O2"), "hot") as target:
        stacks = parse_folded(run(*pmp_in_mode(mode), "-f", "folded", "--blame", "--freq=2000", "-d1.5", target.pid))
    assert count(stacks, "pthread_mutex_lock") > 100 and not count(stacks, INNOCENT), stacks


def test_one_pause_of_every_thread_shows_more_locks_than_it_can_read():
    with started(build("locks.c", flags="-O2"), "ring", 20, "mutex") as target:
        wait_asleep(target.pid)
        stacks = folded("--blame", "--stop=all", "--max=1", target.pid)
    assert count(stacks, f"^ring_member;pthread_mutex_lock{BLOCKED}ring_member") > 16, stacks


@pytest.mark.parametrize("owner", [0, 1, -1, 2 ** 31 - 1, os.getpid()], ids=["exited", "1", "-1", "huge", "alien"])
def test_an_owner_that_is_no_thread_of_the_target_is_unknown(owner):
    with started(build("locks.c", flags="-O2"), "owner", owner) as target:
        wait_asleep(target.pid)
        stacks = folded("--blame", "--max=3", target.pid)
    assert stacks["latecomer", "pthread_mutex_lock"] == 3


def test_a_cpp_mutex_is_named_within_its_object():
    with started(build("convoy.cpp")) as target:
        stacks = folded(*QUICKLY, "--by=object", target.pid)
    assert blamed(stacks, r"^\[bank::ledger\+0x50\];.*post_entry", "bank::slow_disk") > 50
    assert not count(stacks, INNOCENT)


def test_a_lock_without_a_symbol_goes_by_its_address_and_caller():
    with started(build("locks.c", flags="-O2"), "ring", 1, "mutex") as target:
        wait_asleep(target.pid)
        stacks = folded("--by=object", "--max=1", target.pid)
    assert count(stacks, r"^\[lock 0x[0-9a-f]+ \(ring_member\)\];(ring_member|latecomer);") == 2
    assert count(stacks, r"^\[job_ready\];next_job") == 4 and count(stacks, r"^\[(pause|ppoll)\];main") == 1


def test_finding_holders_wakes_no_sleeper():
    def switches():
        return {task.name: re.findall(r"ctxt_switches:\s*(\d+)", (task / "status").read_text())
                for task in Path(f"/proc/{target.pid}/task").iterdir()}
    with started(build("locks.c", flags="-O2"), "join") as target:
        wait_asleep(target.pid)
        before = switches()
        assert count(folded(*QUICKLY, target.pid), BLOCKED) == 2 * 240
        assert switches() == before


@pytest.mark.parametrize("program, arguments, waiter", [
    (lambda: build("convoy.rs", flags="-O -g"), [], "post_entry;.*lock_contended"),
    (lambda: build_or_skip("locks.c", "musl-gcc", "-O2"), ["convoy"], "clerk;post_entry;pthread_mutex"),
    (lambda: build("locks.c", flags="-O2"), ["producer"], "^consumer;pthread_cond_wait")],
    ids=["rust", "musl", "condition"])
def test_where_no_owner_is_recorded_it_is_inferred(program, arguments, waiter):
    with started(program(), *arguments) as target:
        stacks = folded("--blame", "--freq=200", "--max=300", target.pid)
    assert blamed(stacks, waiter, ".*slow_disk", WOKEN) > 25 and not count(stacks, f"{BLOCKED}|{INNOCENT}"), stacks


@pytest.mark.alone
def test_an_inferred_holder_that_lets_go_in_the_middle_of_a_tick_is_not_blamed():
    """On a crowded machine, pmp can lose its CPU between two threads of one tick."""
    with started(build("convoy.rs", flags="-O -g")) as target, started(build("crowd.c"), 4, 600):
        stacks = folded("--blame", "--freq=1000", "--duration=4", target.pid)
    assert blamed(stacks, "post_entry;.*lock_contended", ".*slow_disk", WOKEN) > 25 and not count(stacks, INNOCENT)


@pytest.mark.parametrize("kind", ["pipe", "pair", "unix", "tcp", "tcp6", "flock", "posix", "ofd", "range", "child"])
def test_another_process(kind, tmp_path):
    need_free_ptrace()
    with spawned(build("peers.c", flags="-O1"), kind, tmp_path) as target:
        name = read_line(target).strip()
        if not name and target.wait() == UNSUPPORTED:
            pytest.skip(f"this system lacks {kind} sockets")
        alone, both = (folded(*QUICKLY, "--max=80", "--by=object", *more, target.pid) for more in ([], ["--children"]))
    waiter = rf"^\[{re.escape(name)}\];main;(\w+;)?ask"
    assert count(alone, waiter) > 40 and not count(alone, BLOCKED), alone
    assert blamed(both, waiter, "slow_answer") > 60 and not count(both, f"{BLOCKED}.*other_range"), both


def test_a_peer_in_another_network_namespace(tmp_path):
    need_free_ptrace()
    isolated = [need("unshare"), "--net", "sh", "-c", f'{need("ip")} link set lo up && exec "$@"', "sh"]
    if execute(*isolated, "true").returncode:
        pytest.skip("may not make a network namespace")
    with started(*isolated, build("peers.c", flags="-O1"), "tcp", tmp_path) as target:
        stacks = folded(*QUICKLY, "--max=80", "--by=object", "--children", target.pid)
    assert blamed(stacks, rf"^\[{target.ready.strip()}\];main;.*ask", "slow_answer") > 60


def test_blame_is_saved_whether_or_not_it_was_asked_for(tmp_path):
    asked, unasked = tmp_path / "asked.pprof", tmp_path / "unasked.pprof"
    with started(build("locks.c", flags="-O2"), "chain") as target:
        live = folded(*QUICKLY, "--by=object", "-o", asked, target.pid)
    pmp("--load", asked, "-o", unasked)
    for saved in asked, unasked:
        assert folded("--blame", "--by=object", "--load", saved) == live
        plain = folded("--load", saved)
        assert total(plain) == total(live) and not count(plain, BLOCKED)
    assert count(folded("--blame", "--load", asked, unasked), BLOCKED) == 2 * count(live, BLOCKED)
    assert b"ledger_lock" in gzip.decompress(unasked.read_bytes())


@pytest.fixture(scope="module")
def saved_convoy(tmp_path_factory):
    saved = tmp_path_factory.mktemp("blame") / "convoy.pprof"
    with started(build("locks.c"), "convoy") as target:
        pmp("--freq=400", "--max=100", "-o", saved, target.pid)
    return saved


@pytest.mark.parametrize("name", ["stacks", "functions", "callers", "tree", "folded", "json", "callgrind", "dot",
                                  "flamegraph", "speedscope"])
def test_each_format_shows_blame_only_when_asked(name, saved_convoy):
    shown = [pmp("--top=0", "-f", name, *more, "--load", saved_convoy).stdout for more in ([], ["--blame"])]
    assert ["[blocked by]" in text for text in shown] == [False, True]


def test_lines_are_charged_with_the_waits_that_they_cause(saved_convoy):
    def share_of_slow_disk(*options):
        report = pmp("-f", "lines", "--focus=^slow_disk", *options, "--load", saved_convoy).stdout
        return float(re.search(r"slow_disk in \S+ ([\d.]+)% total", report)[1]) * total(
            folded("--focus=^slow_disk", *options, "--load", saved_convoy))
    assert share_of_slow_disk("--blame") > 3 * share_of_slow_disk()


@pytest.mark.unsanitized
def test_go_tool_pprof_sees_blame_only_when_asked(saved_convoy, tmp_path):
    pmp("--blame", "--load", saved_convoy, "-o", tmp_path / "blamed.pprof")
    shown = [run(need("go"), "tool", "pprof", "-traces", path) for path in (saved_convoy, tmp_path / "blamed.pprof")]
    assert ["[blocked by]" in text for text in shown] == [False, True]
