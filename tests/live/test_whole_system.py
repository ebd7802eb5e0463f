"""--all. Every run that could start sampling is in a PID namespace of its own."""
import os
import re
import shlex

import pytest
from harness import (PMP, PROGRAMS, SYSTEM_PYTHON, Terminal, assert_shares, build, build_or_skip, count, execute,
                     need, parse_folded, pmp, share, started, total, words)
from perf_events import isolated, need_kernel_sight, plain_user

CHAIN = "main;outer;middle;inner"


def inside(script):
    done = execute(*isolated(script))
    assert done.returncode == 0, done.stderr
    return done


def profile(script):
    return parse_folded(inside(script).stdout)


ALL = f"{PMP} --all --format=folded"


def processes(stacks):
    return {stack[0].split(" (")[0] for stack in stacks}


@pytest.mark.unsanitized  # the leak check calls ptrace
def test_only_what_runs_inside_is_shown_and_nothing_is_ptraced():
    with started(build("split.c")):
        stacks = profile(f"start {build('chain.c', name='busy')} spin; start {build('chain.c', name='idle')} epoll\n"
                         f"start {build_or_skip('chain.c', 'gcc', '-O2 -m32', 'narrow')} spin\n"
                         f"{build('forbid.c')} ptrace {ALL} --freq=300 --duration=1")
    assert processes(stacks) - {"bash"} == {"busy", "narrow"}
    assert share(stacks, rf"^(busy|narrow) \(\d+\);{CHAIN}") > 70


def test_a_proc_of_another_namespace_is_refused():
    done = execute(*isolated(f"{ALL} --duration=1", mounts_proc=False))
    assert (done.returncode, done.stdout) == (1, "")
    assert "/proc is not mounted for pmp's PID namespace" in done.stderr


@pytest.mark.parametrize("microseconds, least_with_stacks", [(200, 0), (3000, 0.4)])
def test_short_lived_processes_get_their_share(microseconds, least_with_stacks):
    """bash reports the CPU time that they really took."""
    done = inside(f"{ALL} & await_ticks; TIMEFORMAT='took %U %S'\n"
                  f"time {build('mayflies.c')} {1500000 // (microseconds + 800)} {microseconds} >/dev/null\n"
                  "kill $!; wait $!")
    stacks = parse_folded(done.stdout)
    expected = 100 * sum(map(float, re.search(r"took (\S+) (\S+)", done.stderr).groups()))
    assert 0.4 * expected < count(stacks, "^mayflies ") < 1.5 * expected
    assert count(stacks, "^mayflies .*main;brief_work") >= least_with_stacks * 0.6 * expected


def as_if_outermost():
    """The start of a command under which pmp takes the path for whole CPUs."""
    need_kernel_sight()
    return f"LD_PRELOAD={build('mock_cpus.c', flags='-O2 -shared -fPIC', name='mock_cpus.so')}"


@pytest.mark.unsanitized  # the sanitizer's library must be loaded first
def test_watching_cpus_names_an_older_process_and_adds_up_to_its_time():
    done = inside(f"start {build('chain.c', name='unseen')} spin; start {build('chain.c')} spin\n"
                  f"seen=$(pgrep -x chain); MOCK_CPUS_PID=$seen {as_if_outermost()} {ALL} --freq=500 & await_ticks\n"
                  "ran() { cut -d' ' -f1 /proc/$seen/schedstat; }; from=$(ran)\n"
                  "until (( $(ran) - from > 1500000000 )); do sleep 0.1; done\n"
                  "kill -STOP $seen; echo ran $(( $(ran) - from )) >&2; kill $!; wait $!")
    stacks = parse_folded(done.stdout)
    assert processes(stacks) == {"chain"}
    assert share(stacks, CHAIN) > 70
    assert total(stacks) == pytest.approx(500e-9 * int(re.search(r"ran (\d+)", done.stderr)[1]), rel=0.3)


@pytest.mark.unsanitized
def test_watching_cpus_follows_forks_execs_and_pauses():
    early, late = (f"timeout 0.7 {build('chain.c', name=name)} spin >/dev/null" for name in ("early", "late"))
    stacks = profile(f"MOCK_CPUS_PID=1 {as_if_outermost()} {ALL} --paused --freq=500 & await_ticks; {early}\n"
                     f"kill -USR1 $!; sleep 0.3; {late}; kill -USR2 $!; sleep 0.3; {early}; kill $!; wait $!")
    assert share(stacks, f"^late .*{CHAIN}") > 50
    assert "early" not in processes(stacks)


@pytest.mark.unsanitized
def test_root_that_may_not_watch_cpus_follows_threads():
    stacks = profile(f"start {build('chain.c')} spin; {as_if_outermost()} {ALL} --freq=300 --duration=0.5")
    assert share(stacks, CHAIN) > 70


def test_a_periodic_program_does_not_alias():
    stacks = profile(f"start {build('split.c')}; {ALL} --focus=main & await_ticks\n"
                     "until (( $(cut -d' ' -f1 /proc/$(pgrep -x split)/schedstat) > 3000000000 )); do sleep 0.3; done\n"
                     "kill $!; wait $!")
    split = {stack: samples for stack, samples in stacks.items() if stack[0].startswith("split")}
    assert_shares(split, {"half": 50, "three_tenths": 30, "fifth": 20}, 15)


def test_the_kernel_is_marked_or_traced():
    need_kernel_sight()
    marked, traced = (profile(f"start {build('two_sides.c')}; {ALL} --freq=500 --duration=1 {more}")
                      for more in ("", "--kernel"))
    assert share(marked, r"main;in_kernel;read;\[kernel\]_\[k\]$") > 25
    assert share(marked, "main;in_user$") > 25
    assert share(traced, r"main;in_kernel;read;(\w+_\[k\];){2}") > 25


def test_a_plain_user_sees_its_own_processes_and_their_kernel_time():
    with plain_user(build("two_sides.c")) as (become, profiler, program):
        become = shlex.join(become)
        done = inside(f"start {build('chain.c')} spin; start {become} {program}\n"
                      f"{become} {profiler} --all --format=folded --freq=500 --duration=1")
    stacks = parse_folded(done.stdout)
    assert processes(stacks) == {"two_sides"}
    assert share(stacks, r"\[truncated\];\[kernel\]_\[k\]$") > 25
    assert share(stacks, "main;in_user$") > 25
    assert share(stacks, "aftermath") < 5
    assert "This user's processes only" in done.stderr


def test_new_threads_are_followed_and_the_split_can_be_chosen():
    stacks = profile(f"{ALL} --by=thread --freq=300 & await_ticks; {build('crowd.c')} 3 1 >/dev/null; kill $!; wait $!")
    assert share(stacks, "^crowd[^;]*;.*toil") > 50


def test_a_program_that_is_deleted_keeps_its_names(tmp_path):
    stacks = profile(f"cp {build('chain.c')} {tmp_path}; start {tmp_path}/chain spin; rm {tmp_path}/chain\n"
                     f"{ALL} --freq=300 --duration=0.5")
    assert share(stacks, CHAIN) > 70


def test_python_has_its_frames():
    code = "def spin():\n while True: pass\nprint(flush=True)\nspin()"
    stacks = profile(f"start {SYSTEM_PYTHON} -c {shlex.quote(code)}; {ALL} --freq=300 --duration=1")
    assert share(stacks, r"<module> \S+;spin ") > 70


def header_ticks(report):
    return int(re.search(r"^# .*?(\d+) ticks at", report, re.M)[1])


def test_ticks_that_the_kernel_sampled_through_count_for_the_gil():
    """Otherwise a thread could hold it for more than all of the time."""
    code = "print(flush=True)\nwhile True: pass"
    report = inside(f"start {SYSTEM_PYTHON} -c {shlex.quote(code)}; {PMP} --all --format=gil --freq=500 & await_ticks\n"
                    "for i in {1..60}; do kill -STOP $!; sleep 0.02; kill -CONT $!; sleep 0.005; done\n"
                    "kill $!; wait $!").stdout
    assert int(re.search(r"confidence, (\d+) ticks", report)[1]) > 0.7 * header_ticks(report)


def test_a_contended_gil_brings_a_caution():
    done = inside(f"start {SYSTEM_PYTHON} {PROGRAMS}/python/gil_threads.py; {PMP} --all --format=gil --duration=1")
    assert "read up to a tick late" in done.stdout


def test_ticks_that_the_kernel_sampled_through_count_towards_the_limit():
    done = inside(f"start {build('chain.c')} spin\n"
                  f"{PMP} --all --max=300 & await_ticks; kill -STOP $!; sleep 1.5; kill -CONT $!; wait $!")
    assert 300 <= header_ticks(done.stdout) < 400


@pytest.mark.parametrize("more", ["--state=all", "--state=all --stop=running"])
def test_other_states_bring_in_the_sleepers(more):
    stacks = profile(f"start {build('chain.c')} spin; start {build('chain.c')} epoll; sleep 0.2; {ALL} {more} --max=30")
    assert processes(stacks) == {"bash", "chain"}
    assert total(stacks) == 3 * 30
    assert count(stacks, f"{CHAIN};epoll_wait") == 30
    assert count(stacks, f"{CHAIN}$") > 20


def test_a_pause_leaves_out_what_ran_meanwhile():
    early, late = (f"timeout 0.5 {build('chain.c', name=name)} spin >/dev/null" for name in ("early", "late"))
    stacks = profile(f"{ALL} --paused --freq=500 & await_ticks; {early}; kill -USR1 $!; sleep 0.3; {late}\n"
                     f"kill -USR2 $!; sleep 0.3; {early}; kill $!; wait $!")
    assert "late" in processes(stacks)
    assert "early" not in processes(stacks)


def test_lost_records_are_counted():
    done = inside(f"start {build('crowd.c')} 4 60; {PMP} --all --freq=5000 & await_ticks\n"
                  "kill -STOP $!; sleep 1.5; kill -CONT $!; sleep 0.5; kill $!; wait $!")
    assert re.search(r"^# Lost \d+ perf event records", done.stdout, re.M)
    assert "toil" in done.stdout


def test_an_exec_whose_record_is_lost_still_gets_its_name(tmp_path):
    """On one CPU, the crowd's records fill the ring before the shell becomes another program."""
    cpu = min(os.sched_getaffinity(0))
    pinned = f"{need('taskset')} -c {cpu}"
    stacks = profile(f"mkfifo {tmp_path}/go; start {pinned} {build('crowd.c')} 2 2\n"
                     f"{pinned} sh -c 'read x <{tmp_path}/go; exec {build('chain.c')} spin' >/dev/null &\n"
                     f"{ALL} --freq=5000 & await_ticks; kill -STOP $!\n"
                     f"{pinned} {build('mayflies.c')} 100 0 >/dev/null; echo >{tmp_path}/go; sleep 0.5\n"
                     "kill -CONT $!; sleep 0.5; kill $!; wait $!")
    assert count(stacks, f"^chain .*{CHAIN}") == count(stacks, CHAIN) > 0


def test_descriptors_are_given_back_as_processes_go():
    done = inside(f"for i in {{1..40}}; do sleep 60 & sleepers+=($!); done; {ALL} -o /dev/null & await_ticks\n"
                  f"ls /proc/$!/fd | wc -l; kill ${{sleepers[@]}}; {build('mayflies.c')} 100 3000 >/dev/null\n"
                  "sleep 2.5; ls /proc/$!/fd | wc -l; kill $!; wait $!")
    before, after = map(int, done.stdout.split())
    assert after <= before - 35


def test_a_saved_profile_opens_again(tmp_path):
    inside(f"start {build('chain.c')} spin; {PMP} --all --freq=300 --duration=0.5 -o {tmp_path}/all.pprof")
    assert re.search(r"inner:middle:outer:main:chain \(\d+\)",
                     pmp("--by=process", "--load", tmp_path / "all.pprof").stdout)


def test_the_live_view_shows_processes():
    with Terminal(words(isolated(f"start {build('chain.c')} spin; {PMP} --all"))) as terminal:
        terminal.wait_for(r"chain \(\d+\) +inner:middle:outer:main")
        terminal.send("q")
        terminal.wait_for("EXIT=0")


@pytest.mark.parametrize("other", ["999999999", "--load x.pprof", "-- true"])
def test_it_goes_with_no_other_target(other):
    done = execute(*isolated(f"{PMP} --all {other}"))
    assert done.returncode == 2
    assert "too much to sample" in done.stderr
