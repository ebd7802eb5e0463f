"""An empty report comes with its cause, and is a failure unless the selection emptied it."""
import pytest

from harness import PMP, build, execute, pmp, started
from perf_events import isolated
from viewing import viewing

NOTHING = "pmp: nothing was sampled: "


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7)])
def test_a_command_too_brief_for_a_tick(script, status):
    """The first tick falls anywhere in the first 100 seconds."""
    runs = [pmp("--freq=0.01", "--format=folded", "--", "sh", "-c", script, status=None) for _ in range(3)]
    assert {(done.returncode, done.stderr.splitlines()[0]) for done in runs if not done.stdout} == {
        (status, f"{NOTHING}sh exited before the first tick")}


def test_a_run_that_was_paused_throughout_and_its_file(tmp_path):
    saved = tmp_path / "p.pprof"
    with started("sh", "-c", "echo ready; sleep 1") as target:
        assert f"{NOTHING}sampling was paused" in pmp("--paused", "-o", saved, target.pid, status=1).stderr
    done = pmp("--load", saved, status=1)
    assert "# No samples were taken" in done.stdout and done.stderr == "pmp: the profile has no samples\n"


@pytest.mark.parametrize("options, cause", [("", "no process that pmp may read was seen running"),
                                            ("--state=all", "there is no other process")])
def test_all_of_no_processes(options, cause):
    done = execute(*isolated(f"exec {PMP} --all {options} --max=5 --format=folded"))
    assert (done.returncode, done.stdout) == (1, "") and NOTHING + cause in done.stderr


def test_a_selection_that_matches_nothing_is_an_answer(tmp_path):
    why = "No stack has a frame that matches the focus pattern\n"
    with started(build("chain.c"), "epoll") as target:
        done = pmp("--max=2", "--focus=absent", "--format=folded", "-o", tmp_path / "p.pprof", "-o", "-", target.pid)
    assert (done.stdout, done.stderr) == ("", f"pmp: {why}")
    done = pmp("--focus=absent", "--load", tmp_path / "p.pprof")
    assert done.stdout.endswith(f"# {why}") and done.stderr == ""


def test_samples_that_the_user_forgot_are_no_failure():
    with started(build("phases.c")) as target, viewing(target.pid) as view:
        view.wait_for("first_phase")
        view.press("p", then="PAUSED")
        view.press("r", "y", then="No samples were taken")
        view.press("q", then="EXIT=0")
