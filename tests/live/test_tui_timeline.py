"""The Timeline view, and what a range does to the others."""
import re
import signal
import time

import pytest

from harness import build, folded, parse_folded, started, total
from viewing import Act, Lane, Script, in_order, lacks, saved, viewing

PARSE, RENDER = Act("main;parse"), Act("main;render")
IDLE = Act("main;epoll_wait", "waiting", "epoll_wait", "events")
LOCKED = Act("main;commit;lock_wait", "waiting", "futex", "lock", "journal_lock", blame="[blocked by];main;flush")
DISK = Act("main;flush", "disk", "fsync", "file")

# At this width, ten seconds of lanes with short names take 100 columns, and these lie to their left.
COLUMNS, NAMES = 117, 15


@pytest.fixture
def shop(tmp_path):
    lanes = [Lane("shop", 100, [(PARSE, 200), (LOCKED, 50), (IDLE, 250), (RENDER, 500)]),
             Lane("disk", 101, [(IDLE, 200), (DISK, 50), (IDLE, 450), (DISK, 30), (IDLE, 270)]),
             Lane("late", 102, [(None, 800), (RENDER, 2), (IDLE, 198)])]
    stalls = [(0, 200, 50, LOCKED, "commit"), (1, 700, 30, DISK, "flush")]
    return Script().write(tmp_path / "shop.pprof", lanes, stalls, calls={"parse": 1234})


@pytest.fixture
def view(shop):
    with viewing("--load", shop, columns=COLUMNS) as shown:
        shown.press("9", then="100 ms/col")
        yield shown


def row_of(view, name):
    return next(y for y, line in enumerate(view.screen().splitlines()) if re.match(rf". {name} ", line))


def test_lanes_show_each_state_when_it_was(view):
    view.wait_for(in_order("0 s {7}1 s {7}2 s", "shop +100 ▆{20}!{5}·{25}▆{50}$", "disk +101 ·{20}D{5}·{45}!{3}·{27}$",
                           "late +102 {81}▂·{19}$", "▆ running  ▂ partly running  ░ blocked  D disk  · idle  ! stall"))


def test_lanes_read_without_colour_and_in_ascii(tmp_path):
    path = Script().write(tmp_path / "p.pprof", [Lane("café", 100, [(PARSE, 300), (LOCKED, 300), (IDLE, 400)])])
    with viewing("--load", path, LC_ALL="C", NO_COLOR="1") as view:
        screen = view.press("9", "v", ">", "v",
                            then=in_order(r"\*+v", r"caf\\u00e9 +100 #+=+\.+$", r"= blocked  \. idle"))
        assert screen.isascii() and not re.search(r"\x1b\[[\d;]*[34]8;", view.screen(colours=True))


def test_the_pane_says_what_the_thread_does_at_the_cursor(view):
    view.wait_for(in_order(r"0\.00 s to 0\.10 s, thread shop \(100\)", "running$", "0 parse", "1 main"))
    view.press(">", then=in_order(r"2\.50 s to 2\.60 s", "idle in epoll_wait"))
    view.press("h", then="blocked in futex on journal_lock, held up by flush")
    view.press("G", then=in_order("thread late", "Not sampled here"))
    view.press("$", *"h" * 19, then=in_order(r"8\.00 s to", r"running 20\.0%; idle 80\.0%", "0 render"))


def test_stalls_are_visited_in_turn_and_one_becomes_the_range(view):
    view.press("t", then=in_order("▶ shop", r"Stall 1 of 2: 500 ms in commit, held up by flush, from 2\.00 s"))
    view.press("t", then=in_order("▶ disk", "Stall 2 of 2: 300 ms in flush"))
    view.press("t", then="Stall 1 of 2")
    view.press("T", then="Stall 2 of 2")
    view.press("T", "Enter", then=in_order(r"range 2\.00 s to 2\.50 s \(500 ms\)", "▼═{4}", "▆{20}!{5}·{25}▆{50}"))
    screen = view.press("1", then=in_order(r"500 ms of 10\.0 s", "50 ticks", "2 threads  100 samples",
                                           r"50\.0%[^\n]* lock_wait:commit"))
    assert "parse" not in screen and "render" not in screen
    for key in "234568":
        view.press(key, then=in_order(rf"\[{key} ", r"range 2\.00 s to 2\.50 s"))
    view.press("1", "Escape", then=lambda screen: "render" in screen and "range" not in screen)


def test_a_range_is_marked_in_either_direction_and_cleared(view):
    view.press("v", *"llll", then="marking 500 ms")
    view.press("v", then=r"range 0\.00 s to 0\.50 s")
    view.press("$", "v", "<", "Escape", then=lambda screen: "7.40 s to" in screen and "marking" not in screen)
    view.wait_for(r"range 0\.00 s to 0\.50 s")
    view.press("v", "h", "Enter", then=r"range 7\.30 s to 7\.50 s")
    view.press("Escape", then=lacks(r"range \d"))
    view.press("Enter", then=r"range 7\.30 s to 7\.40 s")
    view.press("c", then=lacks(r"range \d"))


def test_the_mouse_moves_the_cursor_and_drags_a_range(view):
    view.drag(row_of(view, "disk"), NAMES + 71, NAMES + 71)
    assert not re.search(r"range \d", view.wait_for(in_order("▶ disk", r"7\.10 s to", "Stall 2 of 2")))
    view.drag(row_of(view, "disk"), NAMES + 71, NAMES + 71)
    view.wait_for(r"range 7\.00 s to 7\.30 s")
    view.drag(row_of(view, "shop"), NAMES + 49, NAMES + 30)
    view.wait_for(r"range 3\.00 s to 5\.00 s")
    y = row_of(view, "shop")
    view.drag(y, NAMES + 10)
    view.tmux("send-keys", "-l", f"\x1b[<32;{NAMES + 20};{y + 1}M")
    view.wait_for("marking 1 s")
    view.tmux("send-keys", "-l", f"\x1b[<0;1;{y + 1}m")
    view.wait_for(r"range 0\.00 s to 1\.10 s")
    assert view.tmux("display", "-p", "#{mouse_button_flag}").strip() == "1"
    view.press("q", then="EXIT=0")
    assert view.is_restored()


def test_zooming_and_panning(view):
    view.press("t", "+", then=in_order("50 ms/col", "▆{20}!{10}·{50}▆{20}$"))
    view.press(">", then=in_order("<", r"100 !{5}·{50}▆{45}$"))
    view.press("<", then="100 ▆{20}!{10}·{50}▆{20}$")
    view.press("+", "+", "+", then=in_order("10 ms/col", "no finer"))
    view.press("-", "-", "-", "-", then=in_order("100 ms/col", "the whole timeline"))
    view.press("Enter", "0", then=in_order("10 ms/col", "▆+!{50}·+$"))
    view.press("0", then="100 ms/col")


def test_filters_show_when_their_samples_were(view):
    view.answer("f", "render", then=in_order("100 -{20}!{5}-{25}▆{50}$", "- filtered out"))
    view.press("c", "/", *"dis", "Enter", then=lambda screen: "▶ disk" in screen and "late" not in screen)
    view.press("t", then="Stall 1 of 1: 300 ms")
    view.press("Escape", then="late +102")
    view.press("O", then=lambda screen: "only thread disk (101)" in screen and "late" not in screen)
    view.press("O", "o", then=in_order("Busiest", "shop +100", "disk +101", "late +102"))


@pytest.mark.parametrize("options, words", [(["--since=1", "--until=2"], r"range 1\.00 s to 2\.00 s \(1 s\)"),
                                            (["--since=-9", "--until=-8"], r"range 1\.00 s to 2\.00 s"),
                                            (["--until=500ms"], r"range 0\.00 s to 0\.50 s"),
                                            (["--since=-1500ms"], r"last 1\.5 s")])
def test_it_opens_with_the_range_of_the_command_line(shop, options, words):
    with viewing("--load", shop, *options, columns=COLUMNS) as view:
        assert "commit" not in view.wait_for(words)
        view.press("9", then=in_order(words, "▼═+", "▆{20}!{5}·{25}▆{50}"))


def test_no_figure_of_the_whole_run_passes_for_one_of_the_range(shop, tmp_path):
    with viewing("--load", shop, "--since=1", "--until=2", columns=COLUMNS) as view:
        screen = view.press("4", then=in_order("Last stack in the range of shop", "0 parse"))
        assert "late" not in screen and "of the whole run" in screen
        view.press("6", then=in_order("Calls in all", r"1,234 [^\n]* - parse", "but of the whole run"))
        view.answer("S", tmp_path / "part.folded", then=r"only\s+1\.00\s+s\s+to\s+2\.00")
        view.answer("S", tmp_path / "part.txt", then=r"part\.txt\s+as")
        view.answer("S", tmp_path / "all.pprof", then=r"the\s+whole\s+run,\s+not")
    assert parse_folded((tmp_path / "part.folded").read_text()) == {("main", "parse"): 100}
    assert re.search(r"\b100 ticks", (tmp_path / "part.txt").read_text())
    assert total(folded("--load", tmp_path / "all.pprof")) == 2200


def test_the_gil_figures_are_those_of_the_range(tmp_path):
    held, wanted = Act("main;spin", gil="held"), Act("main;take_gil", "waiting", "futex", "gil", gil="waiting")
    lanes = [Lane("one", 100, [(held, 250), (IDLE, 750)]), Lane("two", 101, [(wanted, 200), (IDLE, 800)])]
    with viewing("--load", Script().write(tmp_path / "p.pprof", lanes), columns=COLUMNS) as view:
        view.press("9", then=in_order(r"GIL held 25\.0%, 0\.2 waiters", "■{25}·", "□{20}·"))
        view.press("Enter", then=r"GIL held 100\.0%, 1\.0 waiters")
        view.press("v", ">", ">", "h", "v", then=r"GIL held 50\.0%, 0\.4 waiters")
        view.press("Enter", then=r"GIL held 0\.0%, 0\.0 waiters")


def test_alike_threads_and_processes_are_folded(tmp_path):
    lanes = [Lane("shop", 100, [(IDLE, 1000)]),
             *(Lane(f"pool-{n}", 1000 + n, [(IDLE, 500), (LOCKED if n == 2345 else IDLE, 500)]) for n in range(3000)),
             *(Lane("cc1", pid, [(PARSE, 1000)], pid, "cc1") for pid in range(200, 205))]
    path = Script().write(tmp_path / "p.pprof", lanes, [(2346, 900, 50, LOCKED, "commit")])
    with viewing("--load", path) as view:
        view.press("9", then=in_order("▾ shop +100", r"▸ pool-\* +×3000 ·+░+!+░+$", "▸ cc1 +×5 ▆+$"))
        view.press("t", then=in_order("▶ +pool-2345 +3345 ·+░+!+░+", "Stall 1 of 1"))
        view.press("Space", then=in_order(r"▶ +▸ pool-\*", r"pool-\* \(3,000 threads\)", r"of pool-2345 \(3345\)"))
        view.press("G", "Enter", then=in_order("▾ cc1", "cc1 +200", "cc1 +204"))
        view.press("j", "O", then=r"only process cc1 \(200\)")
        view.press("O", then="cc1 +204")
        view.press("g", "Space", then=lambda screen: "▸ shop" in screen and "pool-*" not in screen)


def test_gaps_are_blank_and_the_coarse_part_is_marked(tmp_path):
    lanes = [Lane("shop", 100, [(PARSE, 150), (IDLE, 50), (LOCKED, 600)])]
    with viewing("--load", Script().write(tmp_path / "p.pprof", lanes, gap=(500, 200), coarse=200),
                 columns=COLUMNS) as view:
        view.press("9", then=in_order("▼≈{9}┴≈{9}┴─", "100 ▆{20}░{30} {20}░{30}$", "≈ coarsened",
                                      r"running 75\.0%; idle 25\.0% \(coarsened"))
        view.press("Enter", then=r"range 0\.00 s to 2\.00 s")
        view.press(">", ">", "l", then="a gap in the recording")
        view.press("Enter", "1", then=in_order("No thread was sampled in that time", "c clears"))


def test_a_profile_without_a_timeline_says_so(tmp_path):
    with viewing("--load", saved(tmp_path)) as view:
        view.press("9", *"tv+l$0O", "Enter", "Space", then="This profile has no timeline")
        view.press("1", then="read_token")


def test_it_survives_any_size(view):
    for columns, rows in [(40, 10), (20, 5), (12, 3), (3, 2), (250, 70)]:
        view.resize(columns, rows)
        view.send(*"t+>v<v-0j", "Enter", "c")
    view.resize(40, 10)
    view.press("g", "^", "0", "t", then=in_order("shop +100 ▆+!+·+▆+", "Stall 1 of 2: 500 ms in commit"))


def cursor_time(screen):
    found = re.search(r"─ ([\d.]+) s to", screen)
    return float(found[1]) if found else 0


def test_live_it_follows_the_end_and_finds_a_stall():
    with started(build("acts.c"), 20) as target, viewing(target.pid, columns=120) as view:
        view.press("9", then=in_order(r"▸ worker-\* +×20 ", "following"))
        view.wait_for(lambda screen: cursor_time(screen) > 2)
        target.send_signal(signal.SIGUSR1)
        view.wait_for(r"acts +\d+ [^\n]*!+[^!\n]{10}")
        view.press("t", then=in_order(r"\$ follows the end", r"Stall \d of \d: [^\n]* in slow_request"))
        view.press("Enter", "4", then=in_order(r"range \d", "Mostly in"))
        view.press("9", "$", then="following")
        view.press("r", "y", then=lambda screen: "following" in screen and not re.search(r"range \d|! stall", screen))


def test_live_it_can_be_frozen_and_paused():
    with started(build("acts.c"), 1) as target, viewing("--paused", target.pid, columns=120) as view:
        view.press("9", then="No samples were taken")
        view.press("p", then=r"worker-0 +\d+ +·{5}")
        frozen = cursor_time(view.press("z", then="FROZEN"))
        view.press("^", then=lambda screen: cursor_time(screen) < frozen)
        view.press("$", then=lambda screen: cursor_time(screen) == frozen)
        view.press("z", then=lambda screen: cursor_time(screen) > frozen)
        view.press("p", then="PAUSED")
        time.sleep(1)  # for a gap
        view.press("p", then=r"worker-0 +\d+ +·+ +·+")
        view.press("p", then="PAUSED")
        view.press("r", "y", then="No samples were taken")
