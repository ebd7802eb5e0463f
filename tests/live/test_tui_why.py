"""Findings, idle threads, holders and objects in the live view."""
import contextlib
import fcntl
import os
import re

import pytest

from harness import build, need, pmp, started, wait_asleep
from viewing import in_order, lacks, saved, viewing

FINDING = r"1\. 3 threads wait for ledger_lock, in post_entry\.\s+Its\s+holder\s+is\s+in\s+slow_audit"
WAITERS = r"50\.0% +3\.0 [█#]+ +waiting +pthread_mutex_lock:post_entry"


@contextlib.contextmanager
def standoff(mode):
    with started(build("standoff.c"), mode) as target:
        wait_asleep(target.pid)
        yield target


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    path = tmp_path_factory.mktemp("why") / "held.pprof"
    with standoff("held") as target:
        pmp("--max=50", "-o", path, target.pid)
    return path


@pytest.fixture(params=["live", "saved"])
def view(request, profile):
    with contextlib.ExitStack() as stack:
        live = request.param == "live"
        source = [stack.enter_context(standoff("held")).pid] if live else ["--load", profile]
        shown = stack.enter_context(viewing(*source))
        shown.wait_for(FINDING)
        yield shown


@pytest.mark.parametrize("columns, rows", [(80, 24), (120, 40), (50, 20)])
def test_the_first_screen_names_the_lock_and_what_its_holder_does(profile, columns, rows):
    with viewing("--load", profile, columns=columns, rows=rows) as view:
        view.wait_for(in_order(FINDING, "Count +Share +Thr", "Stack 1 of 4"))


def test_findings_open_in_full(view):
    page = in_order("Findings", FINDING, "clerk", "Held up by", "slow_audit", "What to try", "Esc close")
    view.press("e", then=page)
    view.press("G", then="4 more threads are idle")
    view.press("e", then=WAITERS)
    view.mouse(0, "wait for ledger_lock")
    view.wait_for(page)


def test_findings_follow_a_restriction_to_one_thread(view):
    view.press("4", "/", *"sender", "Enter", "Enter", "Escape", "1", then=r"1\. 1 thread waits for outbox_lock")
    view.press("Escape", then=FINDING)


def test_no_findings_take_no_room(tmp_path):
    with viewing("--load", saved(tmp_path)) as view:
        view.wait_for(r"\[1 Stacks\].*\n +Count +Share +Stack")
        view.press("8", then="does not say what its threads waited for")
        view.press("H", then="No thread is known to hold up")
        view.press("e", then="does not say what its threads waited for.*\n(?s:.*)Esc close")


def test_only_a_deadlock_is_called_one(profile):
    with viewing("--load", profile, rows=120) as view:
        for key, shown in ("1", FINDING), ("8", "Holder in"), ("e", "What to try"), ("?", "Wheel"):
            assert "deadlock" not in view.press(key, then=shown).lower()
    with standoff("cycle") as target, viewing(target.pid, columns=80, rows=24) as view:
        view.wait_for(in_order("1. Deadlock of 2 threads", "left", r"standoff\.c:\d+"))
        view.press("8", then=r"deadlock +\w+_lock, \w+_lock +cross +cross")
        view.press("Enter", then="Callers of cross")


def test_idle_threads_are_hidden_at_first(view):
    assert "await_work" not in view.wait_for(in_order(r"4 idle threads hidden \(I shows\)", WAITERS))
    view.press("I", then=lambda screen: "await_work" in screen and "hidden" not in screen)
    view.press("I", "4", then=in_order(r"clerk .*\[behind \d+\]", r"pool [^\n]*\[idle\] pthread_cond_wait"))
    view.press("q", then=in_order("pthread_cond_wait:await_work", "EXIT=0"))


def test_a_process_that_is_all_idle_is_shown():
    with standoff("idle") as target, viewing(target.pid) as view:
        view.wait_for(in_order("none hidden", "Every thread is idle", "pthread_cond_wait:await_work"))
        view.press("8", then=r"idle +\S*arrived")
        view.press("1", "I", "I", then=in_order("4 idle threads hidden", "Every selected thread was idle", "I shows"))


@pytest.mark.parametrize("option, words", [
    ("--no-idle", "4 idle threads hidden"),
    ("--blame", "blame, "),
    ("--state=cpu", "only on a CPU"),
    ("--state=queued", "only queued for a CPU"),
    ("--by=object", "by object"),
])
def test_options_show_as_filters_and_are_cleared(profile, option, words):
    with viewing("--load", profile, option) as view:
        view.wait_for(words)
        view.press("c", then=in_order(r"9 Timeline\n1\. ", "await_work"))


def test_keys_for_blame_objects_and_states(view):
    view.press("B", then=in_order("blame, ", r"slow_audit:audit:\[blocked by\]:pthread_mutex_lock"))
    view.press("H", then="starts with its holder")
    view.press("B", *"bbbb", then=in_order("by object", r"\[ledger_lock\] +pthread_mutex_lock"))
    view.press(*"ssss", then="only on a CPU")
    view.press("s", then="only queued for a CPU")
    view.press("s", then=lacks("only"))


def test_rows_that_queue_for_a_cpu_say_so():
    cpu = min(os.sched_getaffinity(0))
    with started(need("taskset"), "-c", cpu, build("crowd.c"), 6, 600) as target, viewing(target.pid) as view:
        view.wait_for(r"queued +\S*toil")
        view.press("4", then=r"\[queued\] \S*toil")


def test_threads_stand_beside_shares(view):
    view.wait_for(in_order(WAITERS, r"samples \(3\.0 threads\)"))
    view.press("2", then=in_order("Self +Thr +Total +Thr", r"66\.7% +4\.0 +66\.7% +4\.0", r"50\.0% +3\.0 post_entry"))
    view.press("3", then=r"total 100\.0% \(6\.0 threads\)")
    view.press("1", "l", "5", then=r"50\.0% +3\.0 [^\n]*pthread_mutex_lock\(&ledger_lock\)")


def test_one_key_leads_from_a_stack_to_its_holders_and_back(view):
    waiter = r"▶[^\n]* pthread_mutex_lock:send_letter"
    view.press("j", then=waiter)
    for back in "[", "Escape":
        view.press("H", then=in_order("holders of pthread_mutex_lock:send_letter", r"▶[^\n]*slow_mail", "1 of 1"))
        view.press(back, then=in_order(waiter, "2 of 4"))
    view.press("G", "H", then=r"\[no known holder\]")


def test_holders_of_a_cut_or_split_stack(profile):
    with viewing("--load", profile, "--depth=1") as view:
        view.press("H", then=in_order(r"▶[^\n]*slow_audit", r"slow_mail:mail:\[blocked by\]", "1 of 2"))
        view.press("[", "b", "/", *"sender", "Enter", "H", then=in_order(r"▶[^\n]*sender[^\n]*slow_mail", "1 of 1"))


def test_one_key_leads_from_a_thread_to_its_holder_and_back(view):
    view.press("4", "/", *"sender", "Enter", "Enter", then="only thread sender")
    view.press("H", then=in_order(r"▶ +\d+ +mailer", "slow_mail"))
    view.press("H", then="No thread is known to hold it up")
    view.press("[", then=in_order("only thread sender", r"▶ +\d+ +sender"))
    view.press("]", then=r"▶ +\d+ +mailer")


def test_objects_have_their_waiters_and_holders(view):
    view.press("8", then=in_order(r"▶ +3\.0 +3 █+ lock +ledger_lock +post_entry +slow_audit",
                                  r"1\.0 +1 [^\n]*outbox_lock +send_letter +slow_mail",
                                  "Waiters for ledger_lock", r"100\.0% +3\.0 slow_audit"))
    view.mouse(0, "outbox_lock")
    view.wait_for("Waiters for outbox_lock")
    view.mouse(0, "outbox_lock")
    view.wait_for(in_order("only waits for outbox_lock", r"100\.0%[^\n]*send_letter", "1 of 1"))
    view.press("4", then=lambda screen: "sender" in screen and "clerk" not in screen)
    view.press("[", "H", then=r"100\.0%[^\n]*slow_mail:mail:\[blocked by\]")
    view.press("Escape", "Escape", then=WAITERS)
    view.press("8", "/", *"audit", then=lambda screen: "Search: audit" in screen and "outbox_lock" not in screen)


def test_an_objects_name_stays_text(tmp_path):
    with open(tmp_path / "%n\x1b[2J\n#é", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        command = "echo ready; exec flock \"$0\" true"
        with started("sh", "-c", command, held.name) as target, viewing(target.pid, columns=200) as view:
            name = re.escape(r"%n\x1b[2J\x0a#é")
            view.wait_for(rf"1\. [^\n]*{name}")
            view.press("e", then=in_order(name, "Esc close"))
            view.press("8", "Enter", then=f"only waits for [^\n]*{name}")


def test_any_size_in_ascii_without_colour(profile):
    with viewing("--load", profile, LC_ALL="C", NO_COLOR="1") as view:
        for columns, rows in (1, 1), (4, 40), (200, 2), (7, 5), (20, 12), (250, 70), (80, 24):
            view.resize(columns, rows)
            view.send(*"ejG1H[4GH8jH[", "Enter", *"cI1g")
        for key, shown in ("1", WAITERS), ("8", "Holder in"), ("e", "What to try"):
            assert view.press(key, then=shown).isascii()
        assert not re.search(r"\x1b\[(\d;)*[34][0-8][;m]", view.screen(colours=True))
