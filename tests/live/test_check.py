"""--check says what the machine's own probes find, and its fixes work."""
import os
import re
import shutil

import pytest

from harness import PMP, build, execute, need, need_free_ptrace, pmp, run, started
from perf_events import need_perf_events, refusal, without_perf_events


def verdict(screen, subject):
    return re.search(rf"^{subject} +(\w+)", screen, re.M)[1]


def test_it_agrees_with_the_probes_and_fits_a_screen():
    need_free_ptrace()
    screen = pmp("--check").stdout
    assert verdict(screen, "commands") == verdict(screen, "attach") == verdict(screen, "pausing") == "yes"
    assert verdict(screen, "perf events") == ("no" if refusal("sample") else "yes")
    if not refusal("sample"):
        assert (verdict(screen, "counting") == "no") == bool(refusal("uprobe") and refusal("breakpoint"))
    assert len(screen.splitlines()) <= 24 and max(map(len, screen.splitlines())) < 80


def test_a_lack_has_its_cause_its_cost_and_its_fix():
    screen = run(*without_perf_events(), PMP, "--check")
    assert re.search(r"perf events +no +a seccomp filter.*\n +Cost: .*Fix: .*--cap-add=(PERFMON|SYS_ADMIN)",
                     screen, re.S)


@pytest.mark.unsanitized  # LeakSanitizer needs ptrace
def test_without_ptrace_perf_events_will_do():
    need_perf_events()
    forbid = build("forbid.c")
    assert verdict(run(forbid, "ptrace", PMP, "--check"), "pausing") == "no"
    assert execute(forbid, "ptrace", *without_perf_events(), PMP, "--check").returncode == 1


def test_a_stripped_program_is_mended_as_it_says(tmp_path):
    whole = build("chain.c", flags="-O2 -g -Wl,--build-id")
    stripped = shutil.copy(whole, tmp_path)
    run(need("eu-strip"), stripped)
    os.mkdir(tmp_path / "debug")
    shutil.copy(whole, tmp_path / "debug")
    with started(stripped, "epoll") as target:
        screen = pmp("--check", target.pid).stdout
        assert f"{target.pid} (chain)" in screen and verdict(screen, "symbols") == "partly"
        assert stripped in screen and "--debug-dir" in screen
        assert stripped not in pmp("--check", f"--debug-dir={tmp_path}/debug", target.pid).stdout


def test_a_process_that_cannot_be_sampled_fails_it():
    assert re.search(r"attach +no +no such process", pmp("--check", 4194305, status=1).stdout)


def test_it_takes_one_process_at_most():
    for arguments in [1, 2], ["--all"], ["--", "true"]:
        assert "--check takes one process id" in pmp("--check", *arguments, status=2).stderr
