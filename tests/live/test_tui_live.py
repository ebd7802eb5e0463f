"""The view of a target that is running."""
import re
import signal
import time

import pytest

from harness import SYSTEM_PYTHON, build, started
from perf_events import need_counting
from viewing import in_order, lacks, viewing


@pytest.fixture
def target():
    with started(build("phases.c")) as process:
        yield process


@pytest.fixture
def view(target):
    with viewing(target.pid, columns=120) as live:
        live.press("c", then="first_phase")  # with the idle threads
        yield live


def samples(screen):
    found = re.search(r"([\d,]+) samples$", screen, re.M)
    return int(found[1].replace(",", "")) if found else 0


def test_the_header_and_the_states(view, target):
    view.wait_for(in_order(rf"phases \({target.pid}\) +[\d.]+ s at [\d.]+ Hz +suspended [\d.]+%", "sampling",
                           "3 threads: 1 running 2 waiting"))
    view.wait_for(in_order("(running|queued) +first_phase:spin", "waiting +pause:doze"))
    view.press("s", then=in_order("only running", r"100\.0%[^\n]* first_phase"))
    view.press("s", then=in_order("only waiting", r"[45]\d\.\d%[^\n]* pause:doze"))
    view.press("s", then="No selected thread was seen waiting for the disk")
    view.press("c", "b", then=in_order("by thread", "busy[^\n]* first_phase"))
    view.press("b", "b", then="by wait")


def test_the_selection_stays_on_its_row_while_rows_reorder(view, target):
    view.press("s", "j", then=in_order("only running", "▶[^\n]*first_phase"))
    target.send_signal(signal.SIGUSR1)
    view.wait_for(in_order("second_phase", "▶[^\n]*first_phase"))


def test_a_window_forgets_the_past_and_reset_forgets_all(view, target):
    target.send_signal(signal.SIGUSR1)
    view.press("w", then="last 3 s")
    view.wait_for(lacks("first_phase"))
    view.press("w", "w", "w", then=lambda screen: "first_phase" in screen and "last" not in screen)
    view.press("r", then="Forget all samples")
    view.press("n", then=in_order("first_phase", "q quit"))
    view.press("r", "y", then=lambda screen: "second_phase" in screen and "first_phase" not in screen)
    view.wait_for(r"[23]\d\.\d%[^\n]* pause:doze")
    view.press("!", then=rf"Command +.*pmp {target.pid}")
    view.press("Escape", then="pause:doze")


def test_a_frozen_display_can_be_explored_while_sampling_goes_on(view, target):
    before = samples(view.press("z", then="FROZEN"))
    target.send_signal(signal.SIGUSR1)
    time.sleep(1)  # for refreshes that must not happen
    screen = view.press("2", then="Callers of")
    assert samples(screen) == before and "second_phase" not in screen
    assert samples(view.press("z", then="second_phase")) > before


def test_pause_and_an_empty_profile(target):
    with viewing("--paused", target.pid) as view:
        view.wait_for(in_order("PAUSED", "No samples were taken", "p or SIGUSR1"))
        for key in "2345":
            view.press(key, "j", "l", "Enter", "Space", "+", then=in_order(rf"\[{key} ", "No samples were taken"))
        view.press("1", "p", then=in_order("sampling", "first_phase"))
        view.press("p", then="PAUSED")


def test_threads_and_restricting_to_one(view):
    view.press("4", then=in_order(r"busy +100\.0% +- +▆+ (\[queued\] )?first_phase",
                                  r"dozer +- +100\.0% +·+ \[idle\] pause:doze"))
    view.press("o", then=in_order("dozer", "busy"))
    view.press("o", "g", "Enter", then=in_order(r"only thread busy \(\d+\)", "Stack of busy", "0 first_phase"))
    view.press("1", then=r"100\.0%[^\n]* first_phase")
    view.press("Escape", then="pause:doze")
    view.press("[", then="only thread busy")


def test_libraries_and_processes_as_rows(view, target):
    view.press("2", "b", then=in_order("Library", r"libc\.so\.6", "phases"))
    view.press("g", "Enter", then=in_order(r"Function in libc\.so\.6", "pause"))
    view.press("Escape", then=r"first_phase +phases")
    view.press("b", "b", then=in_order("Process", rf"100\.0% +[\d.]+ [█ ]+[^\n]*phases[^\n]*{target.pid}", "spin"))


def test_the_source_of_a_c_function(view):
    view.press("s", "5", then=in_order(r"first_phase in [^\n]*phases\.c", r"▶ +\d+\.\d%[^\n]*(turns\+\+|!moved_on)"))


def test_the_source_outlasts_a_reset(view):
    view.press("s", "5", then=r"first_phase in [^\n]*phases\.c")
    for _ in range(5):
        view.press("r", then="Forget all samples")
        view.press("y", *"jk" * 20, then=in_order(r"first_phase in [^\n]*phases\.c", "q quit"))


def test_the_view_stays_open_when_the_target_exits(view, target):
    target.kill()
    view.wait_for(in_order("TARGET EXITED", "first_phase"))
    view.press("p", then="The sampling is over")
    view.press("q", then=in_order("# phases", "first_phase", "EXIT=0"))


def test_reaching_the_limit_leaves_the_report(target):
    with viewing("--duration=2", target.pid) as view:
        view.wait_for(in_order("# phases", "first_phase", "EXIT=0"))
        assert view.is_restored()


def test_processes_head_their_threads_and_can_be_chosen(target):
    with started(build("phases.c")) as other, viewing(target.pid, other.pid, columns=120) as view:
        view.press("4", "o", then=in_order("and 1 more", *[r"\d phases ", "dozer", "busy"] * 2))
        view.press("g", "Enter", then=lambda screen: "only process phases" in screen and screen.count("dozer") == 1)


def test_the_gil():
    script = ("import threading\ndef burn():\n    while True: pass\n"
              "threading.Thread(target=burn).start(); print('ready', flush=True); burn()")
    with started(SYSTEM_PYTHON, "-c", script) as python, viewing(python.pid, columns=120) as view:
        view.wait_for(r"GIL held \d\d+\.\d%, [01]\.\d waiters")
        view.press("i", then=in_order("holds the GIL", r"(run\+GIL|queued) +burn"))
        view.press("i", then=in_order("waits for the GIL", "GIL wait [^\n]*take_gil"))
        view.press("i", "4", then=in_order("Waiting GIL held GIL wait", "■", "□"))


def test_the_output_of_a_launched_command_can_be_read():
    script = r"seq 200; printf '\033[31mred\033[0m\n10%%\r99%%\n'; echo oops >&2; exit 3"
    with viewing("--tui", "--", "sh", "-c", script) as view:
        view.press("7", then=in_order("TARGET EXITED", "200", "^  red ", "^  99% ", "▶ oops"))
        view.answer("/", "17", then="/17")
        view.press("n", then=r"▶ 17\b")
        view.press("q", then="EXIT=3")


def test_counted_calls():
    need_counting()
    with started(build("split.c")) as split, viewing("--count=three_tenths", split.pid) as view:
        view.wait_for("6 Calls")
        view.press("6", then=r"▶ +[1-9][\d,]* +\d+\.\d% [^\n]*three_tenths")
        view.press("Enter", then="Callers of three_tenths")
