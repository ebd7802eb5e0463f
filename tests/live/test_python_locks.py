"""Who holds Python's locks, and deadlocks among them."""
import json
import re

import pytest
from harness import count, folded, pmp, started, wait_asleep, wait_until
from interpreters import SCRIPTS, VERSIONS, by_thread, interpreter, strip

WITH_LOCKS = [version for version in VERSIONS if version != "2.7"]
HELD = ["lock", "rlock", "condition", "nested", "generator", "account", "namesake", "logging", "queue", "join"]
CYCLES = [["alone"], ["joined", "joiner"], ["pair-a", "pair-b"]]


def play(each, *scenes, env=None):
    return started(each.path, SCRIPTS / "lock_scenes.py", *scenes, env=env or each.environment())


def export(*arguments):
    return json.loads(pmp("--format=json", *arguments).stdout)


def deadlocks(*arguments):
    profile = export(*arguments)
    names = {thread["tid"]: thread["name"] for thread in profile["threads"]}
    return sorted(sorted(names[tid] for tid in finding["tids"])
                  for finding in profile["findings"] if finding["kind"] == "deadlock")


def blame(*arguments):
    """Each thread's commonest stack, as text."""
    return {name: ";".join(stacks[0]) for name, stacks in by_thread("--blame", *arguments).items()}


def record_at_rest(pid, saved):
    def is_at_rest():
        wait_asleep(pid)
        pmp("--max=3", "-o", saved, pid)
        return not folded("--state=running", "--load", saved, status=None) and \
            not folded("--gil=waiting", "--load", saved, status=None)
    wait_until(is_at_rest, "every thread to block")


@pytest.fixture(scope="module", params=[*WITH_LOCKS, "3.8 stripped", "3.14 stripped"])
def still(request, tmp_path_factory):
    """The arguments that load a profile of all the scenes in which nothing moves."""
    version, _, stripped = request.param.partition(" ")
    folder = tmp_path_factory.mktemp("locks")
    each, env = strip(interpreter(version), folder) if stripped else (interpreter(version), None)
    with play(each, "holders", "innocents", "deadlocks", env=env) as target:
        record_at_rest(target.pid, folder / "saved.pprof")
    return "--load", folder / "saved.pprof"


def test_each_waiter_leads_to_its_holder(still):
    stacks = blame("--frames=python", *still)
    for name in HELD:
        assert stacks[f"{name}-waiter"].endswith("[blocked by];" + stacks[f"{name}-holder"]), name


def test_locks_have_the_programs_names(still):
    labels = {frames[0].strip("[]") for frames in folded("--by=object", *still)}
    assert labels >= {"ledger", "registry", "gate", "StreamHandler.lock", "StuckQueue.mutex", "Account.guard",
                      "Account.guard #2"}


def test_a_thread_that_holds_nothing_is_not_blamed(still):
    stacks = blame(*still)
    unheld = [stack for name, stack in stacks.items() if re.search("stranded|innocent|pool", name)]
    assert len(unheld) == 13
    assert not [stack for stack in unheld if " by]" in stack]


def test_a_pool_is_idle_and_a_waiter_is_not(still):
    busy = by_thread("--no-idle", *still)
    assert not [name for name in busy if name.startswith("pool")]
    assert {"lock-waiter", "queue-waiter", "left-stranded"} <= set(busy)


def test_deadlocks_are_the_cycles_without_a_timeout(still):
    assert deadlocks(*still) == CYCLES
    assert "[blocked by]" in blame(*still)["timed-a"]


@pytest.mark.parametrize("version", WITH_LOCKS)
def test_a_holder_that_runs(version):
    with play(interpreter(version), "running") as target:
        wait_until(lambda: count(folded("--blame", "--frames=python", "--max=10", target.pid),
                                 r"want [^;]*;\[blocked by\];.*crunch") >= 5, "the holder to be blamed")


@pytest.mark.parametrize("version", WITH_LOCKS)
def test_the_main_thread_joins_the_others_at_its_end(version, tmp_path):
    with play(interpreter(version), "shutdown") as target:
        record_at_rest(target.pid, tmp_path / "saved.pprof")
    assert count(folded("--blame", "--load", tmp_path / "saved.pprof"), r"_shutdown.*\[blocked by\];.*keep")


@pytest.mark.parametrize("version", VERSIONS)
def test_waiters_for_the_gil_lead_to_its_holder(version):
    each = interpreter(version)
    with each.scene("hog", env=each.environment(PYTHON_GIL="1")) as target:
        wait_until(lambda: count(folded("--blame", "--max=1", target.pid),
                                 r"want_gil.*\[blocked by\];.*block_with_gil") == 2, "both waiters' blame")


@pytest.mark.parametrize("version", WITH_LOCKS)
def test_a_deadlock_between_the_gil_and_a_mutex(version):
    each = interpreter(version)
    with play(each, "bridge_deadlock", env=each.environment(PYTHON_GIL="1")) as target:
        assert wait_until(lambda: deadlocks("--max=1", target.pid), "the deadlock") == [["MainThread", "wants-gil"]]
