"""The views and their keys, on saved profiles whose every figure is known."""
import re

import pytest

from harness import folded, pmp
from saved import foreign_pprof, write
from viewing import SHOP, in_order, lacks, saved, viewing


@pytest.fixture
def view(tmp_path):
    with viewing("--load", saved(tmp_path)) as shop:
        yield shop


def test_stacks_are_ranked_and_the_selected_one_is_whole(view):
    view.wait_for(in_order(r"▶ +400 +40\.0% █+ +read_token:parse:serve:main", r"250 +25\.0%", r"80 +8\.0%",
                           "Stack 1 of 5: 400 samples", "0 read_token", "3 main"))
    view.press("q", then=in_order(r"400 +40\.00% +read_token:parse:serve:main", "EXIT=0"))
    assert view.is_restored()


def test_what_a_folded_file_does_not_say_is_unknown(view):
    view.press("4", then=in_order("threads unknown", r"\? +\? +\? escape", "Unknown"))


def test_thread_names_are_whole_again_when_the_screen_widens(tmp_path):
    profile = write(tmp_path / "p", foreign_pprof([b"a_thread_with_a_long_name"]))
    with viewing("--load", profile, columns=60) as view:
        view.press("4", then="- +a_thr[a-z_]*… ")
        view.resize(180, 30)
        view.wait_for("- +a_thread_with_a_long_name +\\?")


def test_every_key_for_moving(tmp_path):
    many = "".join(f"main;f{n} {1000 - n}\n" for n in range(100))
    with viewing("--load", saved(tmp_path, many)) as view:
        for key, row in ("Down", 2), ("j", 3), ("Up", 2), ("k", 1), ("End", 100), ("Home", 1), ("G", 100), ("g", 1):
            view.press(key, then=in_order(rf"▶[^\n]* f{row - 1}:main", f"Stack {row} of 100"))
        page = int(re.search(r"Stack (\d+) of", view.press("NPage", then=r"Stack \d\d of"))[1]) - 1
        for key, row in ("C-f", 2 * page + 1), ("PPage", page + 1), ("C-b", 1):
            view.press(key, then=f"Stack {row} of 100")


def test_depth_collapses_stacks_and_keeps_the_selection(view):
    view.press("j", "j", "-", "-", "-", then=in_order("depth 2", r"▶ +150 [^\n]* escape:format$"))
    view.press("-", then=in_order("depth 1", r"▶ +400 [^\n]* escape$"))
    view.press("-", then="Only the leaves are left")
    view.press("2", then=r"100\.0% +main")
    view.press("1", "+", "=", "+", "+", then=lacks("depth"))
    view.press("+", then="whole already")


def test_a_long_stack_is_cut_in_its_row_and_can_be_read_to_its_root(tmp_path):
    with viewing("--load", saved(tmp_path, ";".join(f"frame_{n}" for n in range(300)) + " 1\n")) as view:
        row = re.search(r"▶.* (frame_299:.*):…\+(\d+)", view.screen())
        assert len(row[1].split(":")) + int(row[2]) == 300
        view.press(*["l"] * 299, then=r"← frame_0\b")


def test_a_cut_row_keeps_its_leaf_end_and_its_python_frame(tmp_path):
    stack = ["main", "work (job.py)", *(f"interpreter_{n}" for n in range(9)), "acquire_lock", "sem_wait"]
    with viewing("--load", saved(tmp_path, ";".join(stack) + " 1\n"), columns=80) as view:
        view.wait_for(r"▶.* sem_wait:acquire_lock:.*…:work \(job\.py\):main")


def test_a_marked_frame_opens_in_functions(view):
    view.press("Right", "l", "l", "Left", "h", "Enter", then=in_order(r"\[2 Functions\]", "Callers of parse"))
    view.press("[", then=r"\[1 Stacks\]")


def test_views_by_number_and_tab(view):
    names = ["1 Stacks", "2 Functions", "3 Flame", "4 Threads", "5 Source", "9 Timeline"]
    for name in names[1:] + names[:1]:
        view.press("Tab", then=rf"\[{name}\]")
    view.press("BTab", then=r"\[9 Timeline\]")
    for name in names:
        view.press(name[0], then=rf"\[{name}\]")
    view.press("6", then="No calls are counted")
    view.press("7", then="Output is kept only")


def test_functions_sort_and_show_callers_and_descendants(view):
    view.press("2", "/", *"escape", "Enter", then=in_order("Callers of escape", r"25\.0% render", r"15\.0% format"))
    view.press("Escape", then="write_all")
    view.press("g", "o", then=in_order("▾Total", r"100\.0% [█ ]+main", r"80\.0% [▉-▏█ ]+serve"))
    view.press("o", then=in_order("▾Function", "escape", "flush", "format", "write_all"))
    view.press("o", then="▾Self")


def test_enter_follows_and_back_and_forward_retrace(view):
    view.press("2", "Enter", "Enter", then="Callers of parse")
    view.press("Enter", then="Callers of serve")
    view.press("l", "j", "Enter", then="Callers of parse")
    for key, function in ("[", "serve"), ("BSpace", "parse"), ("[", "read_token"), ("]", "parse"), ("]", "serve"):
        view.press(key, then=f"Callers of {function}")
    view.press("]", "]", then="nowhere to go forward")


def test_descendants_fold(view):
    view.press("2", "/", *"main", "Enter", "h", then=in_order("▾ main", "▾ serve", "▸ flush"))
    view.press("j", "Space", then=in_order("▸ serve", "▸ flush"))
    view.press("k", "+", then=in_order("▾ serve", "▾ format", "▾ flush", "write_all"))
    view.press("G", "-", "-", then=lacks("serve"))


def test_flame_boxes_are_as_wide_as_their_shares(view):
    screen = view.press("3", then="▶all")
    row = next(line for line in screen.splitlines() if "serve" in line)
    assert [row.index(name) for name in ("▏serve", "▏flush", "▏idle")] == [0, 80, 92]
    view.press("o", then=in_order("read_token", "serve", "▶all"))
    view.press("Up", then="▶main")


def test_flame_moves_and_zooms(view):
    view.press("3", "j", "Down", "Right", then=in_order("▶flush", r"total 12\.0%, self 0\.0%, 120 samples"))
    view.press("Enter", then=lacks("serve"))
    view.press("Escape", then=in_order("serve", "▶flush"))
    view.press("h", "G", then="▶read_token")
    view.press("g", then="▶all")


def test_flame_zooms_to_the_leaf_of_the_deepest_stack(tmp_path):
    with viewing("--load", saved(tmp_path, "f;" * 99_999 + "leaf 1\nother 1\n")) as view:
        view.press("3", "G", then=r"▶leaf 50\.0%")
        view.press("Enter", "Escape", "g", then=in_order("▶all", "other"))


def test_flame_search_marks_matches_and_reaches_thin_ones(tmp_path):
    with viewing("--load", saved(tmp_path, SHOP + "main;serve;rare;needle 1\n")) as view:
        view.press("3", then="▶all")
        view.answer("/", "ESCAPE", then=in_order(r"\*escape", r"\*escape", r"matches 40\.0%"))
        view.press("n", then=r"▶escape 25\.0%")
        view.press("N", then=r"▶escape 15\.0%")
        view.answer("/", "needle", then=r"matches 0\.1%")
        view.press("n", then="▶needle")


def test_search_narrows_lists_as_it_is_typed(view):
    view.press("/", *"rend", then=in_order("/rend", r"25\.0%", "Stack 1 of 2", "Search: rend"))
    view.press("x", then="No stack matches")
    view.press("BSpace", "Enter", "n", then="Stack 2 of 2")
    view.press("N", then="Stack 1 of 2")
    view.press("Escape", then="Stack 2 of 5")


def test_the_prompt_edits_like_a_shell(view):
    view.press("/", *"ac", "Left", "é", "Home", "DC", "End", "d", then="Search: écd")
    view.press("Space", *"word", "C-w", "C-a", "Right", "C-k", "C-e", "!", then="Search: é!")


def test_filters_change_the_shares_and_show_in_the_header(view):
    view.answer("f", "^render$", then=in_order("400 of 1,000 samples", r"with \^render\$", r"62\.5%"))
    view.answer("x", "format", then=in_order("without format", r"250 +100\.0%"))
    view.answer("x", "main", then=in_order("No stack passes", "c clears the filters"))
    view.press("c", then=in_order("1,000 samples", "Stack 1 of 5"))
    view.press("m", then=in_order("native frames", "read_token"))
    view.press("m", then=in_order("Python frames", r"idle \(loop\.py\)"))
    view.press("m", then=lacks("frames"))
    view.press("i", then="knows of no GIL")
    view.press("p", then="this is a saved profile")


def test_a_bad_pattern_is_explained_and_can_be_mended(view):
    view.answer("f", "(flush", then=in_order(r"\(flush", r"Keep stacks with: \(flush"))
    view.press(")", "Enter", then="120 of 1,000 samples")


def test_source_shows_lines_with_their_shares(tmp_path):
    (tmp_path / "job.py").write_text("def job():\n    slow()\n    fast()\n" + "\n" * 80 + "# the far end\n")
    profile = saved(tmp_path, "job (job.py:2);slow 30\njob (job.py:3) 10\nlost (gone.py:7) 5\n")
    with viewing("--load", profile, "--source-dir", tmp_path) as view:
        view.press("5", then=in_order("No source for slow", "no line numbers", r"has source: job \(job\.py\)"))
        view.press("Enter", then=r"job in [^\n]*job\.py")
        view.press("[", then="No source for slow")
        view.press("1", "l", "5", then=in_order(r"▶ +66\.7% +- [█ ]+2 +slow\(\)", r"22\.2% +22\.2% [^\n]*3 +fast"))
        view.press("Enter", then=r"▶.* fast\(\)")
        view.answer("/", "far end", then="/far end")
        view.press("n", then="▶ +84 # the far end")
        view.press("l", then="▶ +84 r end")
        view.press("c", "1", "G", "5", then=in_order("cannot read gone.py", "--source-dir", r"11\.1% [█ ]+7"))
        view.press("1", "L", then=r"slow:job \(job\.py:2\)")


def test_source_says_that_a_stack_without_frames_has_none(view):
    view.press("m", "m", "5", then=in_order(r"No source for \[no Python frames\]", "a marker"))


def test_a_comparison_shows_changes_and_noise(tmp_path):
    before = saved(tmp_path, "main;grew 200\nmain;same 301\nmain;gone 499\n", "before.folded")
    after = saved(tmp_path, "main;grew 700\nmain;same 300\n")
    with viewing("--load", after, "--diff", before) as view:
        view.wait_for(in_order(r"20\.0% +70\.0% +\+50\.0 grew", r"49\.9% +- +-49\.9 gone", r"~-0\.1 same"))
        view.press("2", then=r"70\.0% +\+50\.0 +70\.0% +\+50\.0 grew")
        view.press("3", "j", "j", then=in_order(r"▶grew \+50\.0", r"total 70\.0% \(was 20\.0%\)"))


def test_saving_in_any_format(view, tmp_path):
    everything = folded("--load", tmp_path / "shop.folded")
    view.answer("f", "flush", then="with flush")
    view.answer("S", f"{tmp_path}/all.pprof", then="Saved")
    assert folded("--load", tmp_path / "all.pprof") == everything
    view.answer("S", f"{tmp_path}/part.folded", then=r"as\s+folded")
    assert (tmp_path / "part.folded").read_text() == "main;flush;write_all 120\n"
    view.answer("S", f"{tmp_path}/table", then="cannot tell a format")
    screen = view.press("C-u", then="format: none")
    while (hint := re.search(r"format: \S+ ", screen)[0]) != "format: functions ":
        screen = view.press("Tab", then=lambda shown: "format: " in shown and hint not in shown)
    view.answer("C-u", f"{tmp_path}/table", then=r"as\s+functions")
    expected = pmp("--load", tmp_path / "shop.folded", "--focus=flush", "--format=functions").stdout
    assert (tmp_path / "table").read_text() == expected


def test_saving_loses_no_file_and_explains_failure(view, tmp_path):
    old = saved(tmp_path, "precious", "old.folded")
    view.answer("S", str(old), then="Replace it")
    view.press("n", then="q quit")
    assert old.read_text() == "precious"
    view.answer("S", str(old), then="Replace it")
    view.press("y", then="Saved")
    assert "read_token 400" in old.read_text()
    view.answer("S", f"{tmp_path}/missing/a.svg", then=r"No\s+such\s+file")
    view.answer("C-u", str(tmp_path), then=r"not\s+a\s+regular\s+file")


def test_help_and_notes_open_and_close(view):
    view.press("?", then=in_order("collapse the stacks", "Esc close"))
    view.press("G", then="Wheel")
    view.press("Escape", then="Stack 1 of 5")
    view.press("3", "F1", then="zoom in on")
    view.press("q", then="▶all")
    view.press("!", then="This profile")


def test_the_mouse(view):
    view.mouse(0, "write_all")
    view.wait_for("Stack 4 of 5")
    view.mouse(64, "write_all")
    view.wait_for("Stack 1 of 5")
    view.mouse(65, "write_all")
    view.wait_for("Stack 4 of 5")
    view.mouse(0, "write_all")
    view.wait_for("Callers of write_all")
    view.mouse(0, "Flame")
    view.wait_for("▶all")
    view.mouse(0, "render")
    view.wait_for("▶render")
    view.mouse(0, "quit")
    view.wait_for("EXIT=0")
