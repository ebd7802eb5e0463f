"""Libraries that come and go: none gets another's name, and none stays pinned on disk."""
import re
import shlex
import signal
from collections import Counter

import pytest
from harness import HIDDEN_KERNEL, PMP, build, count, folded, parse_folded, run, started, words
from perf_events import isolated, need_counting, need_perf_events


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_the_first_ticks_name_no_wrong_library(flags):
    plugins = [build("plugin_swap.c", flags=f"-O2 -shared -fPIC -DWORK={name} {flags}", name=f"{name}.so")
               for name in ("work_first", "work_other")]
    slow, quick = Counter(), Counter()
    with started(build("plugin_swap.c"), *plugins, 200) as target:
        for work in "work_first", "work_other":
            while not count(slow, work):
                slow += folded("--freq=1000", "--max=20", target.pid)
            target.send_signal(signal.SIGUSR1)
        for _ in range(40):
            quick += folded("--freq=1000", "--max=8", target.pid)
    right = "run_first;run;work_first|run_other;run;work_other"
    assert not count(slow + quick, "run_first;run;work_other|run_other;run;work_first"), slow + quick
    assert count(slow, right), slow
    # A tick that sees an unload cannot know which library ran, and on a slow machine every tick sees one.
    assert count(quick, right + r"|\[unknown code\]"), quick


def profile_churn(way, *arguments):
    plugins = [build("plugin_churn.c", flags=f"-O2 -s -shared -fPIC -DWORK=work_{name}", name=f"{name}.so")
               for name in ("first", "other")]
    command = build("plugin_churn.c"), *plugins, *arguments
    options = "--format=folded", "--freq=1000"
    if way == "--all":
        return parse_folded(run(*isolated(f"{shlex.join(words([PMP, way, *options]))} & await_ticks\n"
                                          f"{shlex.join(words(command))} || exit\nkill -INT $!; wait $!")))
    if way == "--stop=never":
        need_perf_events()
    if way == "--count=main":
        need_counting()
    return parse_folded(run(PMP, way, *options, "--", *command))


def test_libraries_are_named_after_pmp_has_had_to_wait_for_memory(tmp_path):
    """From then on it asks for its copies before it reads anything."""
    stacks = profile_churn("--stop=auto", tmp_path, 30, 1, "hinder")
    del stacks[HIDDEN_KERNEL]  # where a plain user sees much of this program's time
    assert count(stacks, "run_first;work_first|run_other;work_other") > count(stacks, r"^\[truncated\]|unknown code")


@pytest.mark.parametrize("way, copies, at_once", [
    ("--stop=auto", 500, 500), ("--stop=auto", 60, 1), ("--stop=running", 60, 1), ("--stop=never", 60, 60),
    ("--libunwind", 60, 60), ("--count=main", 60, 1), ("--all", 60, 1), ("--all", 60, 60)])
def test_deleted_libraries_are_released_and_their_successors_named(way, copies, at_once, tmp_path):
    """The second round's libraries get the addresses, the inodes and pmp's memory from the first round's."""
    stacks = profile_churn(way, tmp_path, copies, at_once)
    for own, alien in ("first", "other"), ("other", "first"):
        assert not count(stacks, f"run_{own};.*{alien}")
        numbers = [int(number) for stack in stacks
                   for number in re.findall(rf"run_{own};work_{own};{own}-(\d+)\.so", ";".join(stack))]
        assert numbers and min(numbers) < copies <= max(numbers)
