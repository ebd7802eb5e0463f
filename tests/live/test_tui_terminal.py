"""Terminals of every kind and size, and handing them back."""
import os
import random
import re
import resource
import shlex
import signal
import unicodedata

import pytest

from harness import PATIENCE, PMP, SANITIZED, build, run, spawned, started, status_field, wait_until
from viewing import View, in_order, saved, viewing

WIDE = "main;計算する関数;über 60\nmain;plain 40\n"


def has_line_editing(view):
    modes = run("stty", "-a", "-F", view.tmux("display", "-p", "#{pane_tty}").strip()).split()
    return "icanon" in modes and "echo" in modes


def colour_codes(view):
    return set(re.findall(r"\x1b\[(?:\d;)*([34]8;5|[34][0-7])[;m]", view.screen(colours=True)))


def test_every_view_survives_every_size(tmp_path):
    with viewing("--load", saved(tmp_path)) as view:
        for columns, rows in (1, 1), (2, 40), (200, 2), (7, 5), (20, 9), (250, 70), (80, 24):
            view.resize(columns, rows)
            view.send(*"?j1j2jlj3jj4j5/ab", "Enter", "c", "1")
        lines = view.wait_for(in_order(r"\[1 Stacks\]", r"\? help  q quit\n\Z")).splitlines()
        assert len(lines) == 24
        view.press("q", then="EXIT=0")


@pytest.mark.parametrize("seed", range(2))
def test_random_keys_break_nothing(seed):
    keys = [*"12345678jjjkhlgGnNobsimLcwzeHIB+-[]!?", "Enter", "Enter", "Space", "NPage", "PPage", "Tab", "Escape"]
    chance = random.Random(seed)
    with started(build("phases.c")) as target, viewing(target.pid) as view:
        view.wait_for("first_phase")
        for _ in range(8):
            view.resize(chance.randint(1, 220), chance.randint(1, 60))
            view.send(*chance.choices(keys, k=150), "/", chance.choice("aez"), "Enter")
        view.resize(100, 30)
        view.press("1", "q", then="EXIT=0")


def test_wide_characters_keep_their_columns(tmp_path):
    def column(line, text):
        return sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line[:line.index(text)])

    with viewing("--load", saved(tmp_path, WIDE)) as view:
        view.wait_for("über:計算する関数:main")
        row = next(line for line in view.press("3", then="▶all").splitlines() if "plain" in line)
        assert column(row, "▏plain") == 60
        view.answer("/", "計算", then=r"matches 60\.0%")


def test_the_c_locale_gets_only_ascii(tmp_path):
    with viewing("--load", saved(tmp_path, WIDE), LC_ALL="C") as view:
        view.wait_for(r"> +60 +60\.0% #+ +\\u00fcber:\\u8a08")
        for key in "2345":
            assert view.press(key, then=rf"\[{key} ").isascii()


def test_a_missing_utf8_locale_still_gets_utf8(tmp_path):
    with viewing("--load", saved(tmp_path, WIDE), LC_ALL="xx_XX.UTF-8") as view:
        view.wait_for("über")


@pytest.mark.parametrize("env, expected", [
    ({}, {"38;5", "48;5"}),
    ({"TERM": "xterm"}, {"30", "36", "42", "43", "46", "47"}),
    ({"NO_COLOR": "1"}, set()),
    ({"TERM": "vt100"}, set()),
])
def test_colours(tmp_path, env, expected):
    with viewing("--load", saved(tmp_path), **env) as view:
        view.press("3", "Down", then=in_order("▶main", "▏serve", "q quit"))
        assert colour_codes(view) == expected


@pytest.mark.parametrize("term", ["dumb", "no-such-terminal", ""])
def test_an_unfit_terminal_gets_text(tmp_path, term):
    command = ["env", f"TERM={term}", PMP, "--load", saved(tmp_path)]
    with View(command) as view:
        view.wait_for(in_order(r"40\.00% +read_token", "EXIT=0"))
    with View([*command, "--tui"]) as view:
        view.wait_for(in_order("cannot show the live view: [^\n]*TERM", "EXIT=1"))


def test_the_view_works_with_input_and_output_redirected(tmp_path):
    with View(f"{shlex.quote(str(PMP))} --tui --load - < {saved(tmp_path)} > {tmp_path}/report") as view:
        view.wait_for("Stack 1 of 5")
        view.press("q", then="EXIT=0")
    assert re.fullmatch(r"(#.*\n)*( +\d+ .*\n){5}(#.*\n)*", (tmp_path / "report").read_text())


def test_an_unknown_key_does_nothing(tmp_path):
    with viewing("--load", saved(tmp_path)) as view:
        view.tmux("send-keys", "-l", "\x1b[23;45q")
        view.press("Down", then="Stack 2 of 5")


def test_redraw_mends_a_spoilt_screen(tmp_path):
    with viewing("--load", saved(tmp_path)) as view:
        with open(view.tmux("display", "-p", "#{pane_tty}").strip(), "w") as tty:
            tty.write("\x1b[2Jstray")
        view.wait_for("stray")
        view.press("C-l", then="Stack 1 of 5")


@pytest.mark.parametrize("name, status", [("INT", 0), ("TERM", 0), ("HUP", 0), ("ABRT", 134), ("SEGV", 139),
                                          ("BUS", 135)])
def test_signals_leave_the_terminal_as_it_was(name, status):
    if SANITIZED and name in ("SEGV", "BUS"):
        pytest.skip("the sanitizer handles this signal")
    with started(build("phases.c")) as target, View(f"ulimit -c 0; {shlex.quote(str(PMP))} {target.pid}") as view:
        view.wait_for("first_phase")
        assert not has_line_editing(view)
        os.kill(view.pid(), signal.Signals[f"SIG{name}"])
        view.wait_for(f"EXIT={status}")
        assert view.is_restored() and has_line_editing(view)


@pytest.mark.unsanitized
def test_running_out_of_memory_leaves_the_terminal_as_it_was(tmp_path):
    many = "".join(f"main;a{n % 300};b{n // 300} 1\n" for n in range(50000))
    with viewing("--load", saved(tmp_path, many)) as view:
        resource.prlimit(view.pid(), resource.RLIMIT_AS, (0, 0))
        view.press("-", "3", then=in_order("out of memory", "EXIT=1"))
        assert view.is_restored() and has_line_editing(view)


def test_ctrl_z_bg_and_fg():
    with started(build("phases.c")) as target, View("env PS1=shell: sh -i") as view:
        view.wait_for("shell:")
        view.press(f"{shlex.quote(str(PMP))} {target.pid}", "Enter", then="first_phase")
        view.press("C-z", then="Stopped")
        assert view.is_restored() and has_line_editing(view)
        view.press("fg", "Enter", then="q quit")
        view.press("I", "Down", then="Stack 2 of")
        view.press("C-z", then=in_order("Stopped", "Stopped"))
        view.press("bg; sleep 0.5; jobs", "Enter", then="Running")
        view.resize(90, 20)
        view.press("fg", "Enter", then=r"q quit\n\Z")
        view.press("C-c", then=in_order("# phases", "shell:"))


@pytest.mark.parametrize("prefix", ["", "trap '' HUP; "])
def test_a_hang_up_ends_pmp_and_keeps_the_profile(tmp_path, prefix):
    def ended():
        try:
            return status_field(pid, "State")[0] == "Z"
        except OSError:
            return True

    with started(build("phases.c")) as target:
        with View(f"{prefix}{shlex.quote(str(PMP))} --tui -o {tmp_path}/out.folded {target.pid}") as view:
            view.wait_for("first_phase")
            pid = view.pid()
            view.tmux("new-window", "-d", "cat")
            view.tmux("kill-pane")
            wait_until(ended, "pmp to end")
    assert "first_phase" in (tmp_path / "out.folded").read_text()


@pytest.mark.parametrize("typed", [b"", b"\x1b[", b"/ab", b"\xe2\x82"],
                         ids=["idle", "half a key", "prompt", "half a character"])
def test_a_terminal_that_closes_without_a_signal_ends_the_view(tmp_path, typed):
    master, slave = os.openpty()
    env = {**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8"}
    with spawned(PMP, "--load", saved(tmp_path), stdin=slave, stdout=slave, stderr=slave, env=env) as process:
        os.close(slave)
        drawn = b""
        while b"quit" not in drawn:
            drawn += os.read(master, 4096)
        os.write(master, typed)
        os.close(master)
        assert process.wait(PATIENCE) == 1  # the report has nowhere to go
