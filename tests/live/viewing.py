"""What the tests of the live view share."""
import contextlib
import re
import struct
from collections import Counter, namedtuple

from harness import PMP, Terminal
from saved import field, varint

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

    def drag(self, y, start, end=None):
        """Presses the left button at a place, counted from 0. With `end`, moves there and releases it."""
        self.tmux("send-keys", "-l", f"\x1b[<0;{start + 1};{y + 1}M")
        if end is not None:
            place = f"{end + 1};{y + 1}"
            self.tmux("send-keys", "-l", f"\x1b[<32;{place}M" * (end != start) + f"\x1b[<0;{place}m")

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


# What a thread can be doing. Stacks are root first.
Act = namedtuple("Act", "stack state wait kind object gil blame", defaults=["running", "", "none", "", "unrelated", ""])

# `runs` has an Act, or None where the thread is not sampled, and a number of ticks.
Lane = namedtuple("Lane", "name tid runs pid process", defaults=[100, "shop"])

TICK = 10_000_000


class Script:
    """A saved profile in which every tick is known. They come at 100 Hz."""

    def __init__(self):
        self.strings, self.symbols, self.parts = {"": 0}, {}, []

    def text(self, string):
        return self.strings.setdefault(string, len(self.strings))

    def add(self, number, message):
        self.parts.append(field(number, message))

    def locations(self, stack):
        return packed(self.symbols.setdefault(name, len(self.symbols)) + 1 for name in stack.split(";")[::-1] if name)

    def sample(self, thread, act):
        labels = {"state": act.state, "wait": act.wait, "object": act.object, "gil": act.gil}
        return b"".join([field(1, self.locations(act.stack)), field(1000, thread),
                         field(1001, self.locations(act.blame)), field(1002, self.text(act.kind)),
                         *(field(3, {1: self.text(key), 2: self.text(value)}) for key, value in labels.items())])

    def add_lanes(self, lanes, coarse):
        pids, samples = list({lane.pid: lane.process for lane in lanes}.items()), {}
        counts, held = Counter(), Counter()
        for thread, lane in enumerate(lanes):
            steps, lengths, ids, tick, last = [], [], [], 0, 0
            for act, ticks in lane.runs:
                if act:
                    start = 0 if tick < coarse else tick
                    steps.append(start - last)
                    lengths.append(ticks)
                    ids.append(samples.setdefault((thread, act), len(samples)))
                    counts[ids[-1]] += ticks
                    held[lane.pid] += ticks * (act.gil == "held")
                    last = start
                tick += ticks
            self.add(1005, {1: pids.index((lane.pid, lane.process)), 2: lane.tid, 3: self.text(lane.name),
                            4: ids[-1] + 1})
            self.add(1010, {1: thread, 3: packed(steps), 4: packed(lengths), 5: packed(ids)})
        for (thread, act), number in samples.items():
            self.add(2, self.sample(thread, act) + field(2, counts[number]))
        return pids, held

    def write(self, path, lanes, stalls=(), gap=None, coarse=0, calls=None):
        """A stall is a lane's index, its first tick, its ticks, an Act and a function. `gap` is a tick, and the
        ticks' worth of time that passes before it. The first `coarse` ticks are one bucket."""
        end = max(sum(ticks for _, ticks in lane.runs) for lane in lanes)
        pids, held = self.add_lanes(lanes, coarse)
        for pid, name in pids:
            gil = {5: self.text("present"), 6: end, 7: held[pid]} if held[pid] else {5: self.text("none")}
            self.add(1004, {1: pid, 2: self.text(name), 4: end, **gil})
        self.add(1008, b"\x09" + struct.pack("<d", TICK) + b"\x11" + struct.pack("<d", 1) + field(3, int(coarse > 0))
                 + field(4, end))
        marks = [(0, 0), *[(coarse, coarse)] * (coarse > 0), *([(gap[0] - coarse, sum(gap) - coarse)] if gap else [])]
        for ticks, time in marks:
            self.add(1009, {2: ticks, 3: time * TICK, 4: 0})
        for thread, start, ticks, act, function in stalls:
            self.add(1011, {1: 2 * start * TICK, 2: ticks * TICK, 3: self.sample(thread, act),
                            4: self.symbols[function] + 1, 5: lanes[thread].tid})
        for function, count in (calls or {}).items():
            self.add(1006, {1: self.symbols[function], 2: count})
        for name, number in self.symbols.items():
            self.add(1002, {1: self.text(name), 6: self.text("marker")} if name.startswith("[") else
                     {1: self.text(name), 3: self.text("/bin/shop"), 6: self.text("native")})
            self.add(1003, {1: number, 4: 15})
            self.add(4, {1: number + 1, 1000: number})
        self.add(1, {1: self.text("samples"), 2: self.text("count")})
        self.add(1001, b"\x19" + struct.pack("<d", 100) + field(5, end))
        self.parts += [field(1000, 1), field(10, end * TICK)]
        path.write_bytes(b"".join([*self.parts, *(field(6, string.encode()) for string in self.strings)]))
        return path


def packed(numbers):
    return b"".join(map(varint, numbers))


def lacks(pattern):
    return lambda screen: "Stacks" in screen and not re.search(pattern, screen, re.M)


def in_order(*patterns):
    return "(?s)" + ".*".join(patterns)
