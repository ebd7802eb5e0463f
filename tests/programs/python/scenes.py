# coding: utf-8
"""scenes.py SCENE [ARGUMENT]: programs whose stacks are known, for Python 2.7 on. Needs the bridge extension.

Tests find a line by the comment at its end.
"""
import os
import sys
import threading
import time

import bridge
from common import say


def start(name, target, *arguments):
    thread = threading.Thread(target=target, args=arguments, name=name)
    thread.daemon = True
    thread.start()
    return thread


def settle():
    """Blocks, once the other threads have had time to get where they stay."""
    time.sleep(0.2 if threading.active_count() > 1 else 0)
    say("blocking")
    bridge.block()


def leaf():
    if "running" in sys.argv:
        bridge.spin_without_gil()  # RUNS
    bridge.block()  # BLOCKS


def produce():
    yield 1
    yield leaf()  # YIELDS


def consume():
    for _ in produce():  # ITERATES
        pass


class Box(object):
    def __init__(self):
        self.open()  # OPENS

    def open(self):
        bridge.call(consume)  # CALLS BACK


def build_box():
    return Box()  # BUILDS


COROUTINES = """
async def inner():
    leaf()
async def outer():
    await inner()
def drive():
    outer().send(None)
"""


def mixed():
    start("callbacks", lambda: bridge.call(build_box))
    if sys.version_info[0] > 2:
        exec(compile(COROUTINES, "coroutines.py", "exec"), globals())
        start("coroutines", globals()["drive"])
    bridge.start_thread(None)
    settle()


def left_inner():
    bridge.left(2000)


def right_inner():
    bridge.right(2000)


def left_outer():
    left_inner()


def right_outer():
    right_inner()


def alternate():
    """Two call chains that take turns every few microseconds, at the same addresses."""
    say("ready")
    while True:
        left_outer()
        right_outer()


def recompile():
    """Each function is freed before the next is made. Its name tells its C function, its file and its line."""
    say("ready")
    number = 0
    while True:
        number += 1
        side = "left" if number % 2 else "right"
        name = "%s_%d" % (side[0], number % 7)
        scope = {"bridge": bridge}
        source = "def %s():%s bridge.%s(100000)" % (name, "\n" * (1 + number % 7), side)
        eval(compile(source, name + ".py", "exec"), scope)
        scope.pop(name)()


def names():
    texts = ["caf\xc3\xa9"] if sys.version_info[0] == 2 else ["café", "函数", "𠮷"]
    for text in texts:
        function = text if sys.version_info[0] > 2 else "cafe"
        scope = {"bridge": bridge}
        eval(compile("def %s(): bridge.block()" % function, text + ".py", "exec"), scope)
        start(text, scope[function])
    settle()


def rename():
    """Renames two sleeping threads for each line of input. One has had its __dict__ asked for."""
    threads = [start("plain-0", bridge.block), start("opened-0", bridge.block)]
    vars(threads[1])
    say("ready")
    for line in iter(sys.stdin.readline, ""):
        for thread in threads:
            thread.name = thread.name.split("-")[0] + "-" + line.strip()


def visited():
    bridge.left(3000000)


def foreign():
    bridge.start_thread(visited)
    settle()


APART = """
import sys, time
def dream():
    sys.stdout.write("blocking\\n"); sys.stdout.flush()
    time.sleep(1000)
dream()
"""


def subinterpreter():
    bridge.run_apart(APART)


def descend(levels):
    return descend(levels - 1) if levels else settle()


def deep():
    sys.setrecursionlimit(10000)
    descend(int(sys.argv[2]))


def in_child():
    start("born-later", bridge.block)
    say("ready %d" % os.getpid())
    bridge.block()


def forker():
    if os.fork() == 0:
        in_child()


def fork():
    """The child's main thread is not the parent's."""
    start("forker", forker).join()
    bridge.block()


def want_gil():
    while True:
        time.sleep(0.01)


def hog():
    """One thread sleeps with the GIL, so two wait for it for good. Another never asks for it."""
    start("waiter-1", want_gil)
    start("waiter-2", want_gil)
    start("sleeper", threading.Event().wait)
    time.sleep(0.05)
    say("blocking")
    bridge.block_with_gil()


def nogil():
    say("ready")
    bridge.spin_without_gil()


def frozen():
    list(os.walk("/nonexistent", onerror=lambda error: settle()))


def green():
    import greenlet
    greenlet.greenlet(lambda: bridge.call(settle)).switch()


def spin_for(seconds):
    end = time.time() + seconds
    while time.time() < end:
        pass


def first_leaf():
    spin_for(0.1)


def other_leaf():
    spin_for(0.1)


def sink(levels, bottom):
    return sink(levels - 1, bottom) if levels else bottom()


def two_roots():
    """The frames have the same addresses under both calls, so only this function's line tells them apart."""
    say("ready")
    while True:
        sink(300, first_leaf)  # SINKS FIRST
        sink(300, other_leaf)  # SINKS OTHER


def floats():
    say("ready")
    numbers = [1e-300 / n for n in range(1, 1000)]
    while True:
        list(map(repr, numbers))


globals()[sys.argv[1]]()  # STARTS
