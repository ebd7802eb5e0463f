"""What the tests of the live view share."""
import contextlib
import re

from harness import PMP, Terminal

# 1,000 samples, so that every share on the screen is known.
SHOP = """\
main;serve;parse;read_token 400
main;serve;render;escape 250
main;serve;render;format;escape 150
main;flush;write_all 120
main;idle (loop.py) 80
"""


class View(Terminal):
    def press(self, *keys, then):
        """Types the keys, and returns the first screen that matches."""
        self.send(*keys)
        return self.wait_for(then)

    def answer(self, key, text, then):
        self.send(key, "C-u")
        self.tmux("send-keys", "-l", "--", text)
        return self.press("Enter", then=then)

    def mouse(self, button, text):
        """Presses a button (0 is the left, 64 and 65 are the wheel) on the first place that shows `text`."""
        lines = self.wait_for(re.escape(text)).splitlines()
        y = next(number for number, line in enumerate(lines) if text in line)
        report = f"\x1b[<{button};{lines[y].index(text) + 1};{y + 1}"
        self.tmux("send-keys", "-l", f"{report}M{report}m" if button == 0 else f"{report}M")

    def pid(self):
        """Of pmp: the only child of the pane's shell."""
        shell = int(self.tmux("display", "-p", "#{pane_pid}"))
        with open(f"/proc/{shell}/task/{shell}/children") as children:
            return int(children.read())

    def is_restored(self):
        flags = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}").split()
        return flags == ["0", "1", "0"]


@contextlib.contextmanager
def viewing(*arguments, columns=100, rows=30, **env):
    """pmp's view, once it has drawn itself."""
    settings = [f"{name}={value}" for name, value in {"TERM": "xterm-256color", "NO_COLOR": "", **env}.items()]
    with View(["env", *settings, PMP, *arguments], columns, rows) as view:
        view.wait_for("q quit")
        yield view
        # Leave in good order, so that a sanitized pmp gets to check for leaks.
        if "EXIT=" not in view.screen():
            view.press("C-c", then="EXIT=0")


def saved(folder, text=SHOP, name="shop.folded"):
    path = folder / name
    path.write_text(text, encoding="utf-8")
    return path


def lacks(pattern):
    return lambda screen: "Stacks" in screen and not re.search(pattern, screen, re.M)


def in_order(*patterns):
    return "(?s)" + ".*".join(patterns)
