"""lock_scenes.py SCENE...: threads that wait for each other, for Python 3.6 on. Needs the bridge extension.

The scenes share nothing, so one process can play several. Each thread is named for its part.
"""
import logging
import queue
import sys
import threading
import time

import bridge
from common import say

ledger = threading.Lock()
registry = threading.RLock()
gate = threading.Condition(threading.Lock())


def start(name, target, *arguments, daemon=True):
    thread = threading.Thread(target=target, args=arguments, name=name, daemon=daemon)
    thread.start()
    return thread


def keep(inside):
    inside.set()
    bridge.block()


def hold(lock, inside):
    with lock:
        keep(inside)


def want(lock):
    with lock:
        pass


def place(name, target, *arguments):
    """Starts a thread, and returns once it has called keep() or otherwise set its last argument."""
    inside = threading.Event()
    thread = start(name, target, *arguments, inside)
    inside.wait()
    return thread


def contend(name, lock, holder=hold):
    place(name + "-holder", holder, lock)
    start(name + "-waiter", want, lock)


def hold_in_handler(lock, inside):
    for _ in range(1):
        with lock, open(__file__):
            try:
                raise KeyError
            except KeyError:
                return [keep(inside) for _ in range(1)]


def hold_in_generator(lock, inside):
    def steps():
        with lock:
            yield
            keep(inside)
    list(steps())


class Stuck:
    def __init__(self, inside):
        self.inside = inside

    def write(self, _):
        keep(self.inside)


def log(handler):
    handler.handle(logging.makeLogRecord({}))


class StuckQueue(queue.Queue):
    def _put(self, item):
        keep(item)


class Account:
    def __init__(self):
        self.guard = threading.Lock()

    def debit(self):
        self.guard.acquire()


def holders():
    contend("lock", ledger)
    contend("rlock", registry)
    contend("condition", gate)
    contend("nested", threading.Lock(), hold_in_handler)
    contend("generator", threading.Lock(), hold_in_generator)
    for name in "account", "namesake":
        account = Account()
        place(name + "-holder", hold, account.guard)
        start(name + "-waiter", account.debit)
    inside = threading.Event()
    handler = logging.StreamHandler(Stuck(inside))
    start("logging-holder", log, handler)
    inside.wait()
    start("logging-waiter", log, handler)
    jobs = StuckQueue()
    place("queue-holder", jobs.put)
    start("queue-waiter", jobs.get)
    start("join-waiter", place("join-holder", keep).join)


def has_left(lock, inside):
    for _ in range(1):  # the `with` lies deeper in the value stack than what follows will reach
        for _ in range(1):
            for _ in range(1):
                with lock:
                    pass
    try:
        keep(inside)
    finally:
        pass


def has_let_go(lock, inside):
    with lock:
        lock.release()
        keep(inside)


def awaits_notice(lock, inside):
    with lock:
        inside.set()
        threading.Condition(lock).wait()


def enter_second(lock):
    with threading.Lock(), lock:
        pass


def take_job(jobs):
    jobs.get()


def innocents():
    """The locks are held by a thread that has ended."""
    for name, innocent in ("left", has_left), ("released", has_let_go), ("notice", awaits_notice):
        lock = threading.Lock()
        place(name + "-innocent", innocent, lock)
        start("taker", lock.acquire).join()
        start(name + "-stranded", want, lock)
        start(name + "-stranded-too", want, lock)
    lock = threading.Lock()
    start("taker", lock.acquire).join()
    start("entering-stranded", enter_second, lock)
    jobs = queue.Queue()
    for number in range(3):
        start("pool-%d" % number, take_job, jobs)


def cross(mine, meeting, action):
    with mine:
        meeting.wait()
        action()


def deadlocks():
    first, second, meeting = threading.Lock(), threading.RLock(), threading.Barrier(2)
    start("pair-a", cross, first, meeting, second.acquire)
    start("pair-b", cross, second, meeting, first.acquire)

    lock, meeting = threading.Lock(), threading.Barrier(2)
    child = start("joined", cross, threading.Lock(), meeting, lock.acquire)
    start("joiner", cross, lock, meeting, child.join)

    own = threading.Lock()
    start("alone", cross, own, threading.Barrier(1), own.acquire)

    left, right, meeting = threading.Lock(), threading.Lock(), threading.Barrier(2)
    start("timed-a", cross, left, meeting, lambda: right.acquire(timeout=1000))
    start("timed-b", cross, right, meeting, left.acquire)


def crunch(lock, inside):
    with lock:
        inside.set()
        while True:
            sum(range(100))


def running():
    contend("lock", ledger, crunch)


def bridge_deadlock():
    say("ready")
    start("wants-gil", bridge.lock_then_take_gil)
    bridge.lock_with_gil()


def shutdown():
    start("last", keep, threading.Event(), daemon=False)
    say("ready")
    sys.exit()


for scene in sys.argv[1:]:
    globals()[scene]()
say("ready")
time.sleep(1000)
