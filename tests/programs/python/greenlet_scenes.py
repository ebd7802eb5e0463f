"""Programs whose greenlets are known. Usage: greenlet_scenes.py SCENE"""
import gc
import signal
import sys
import time

import greenlet


def park():
    greenlet.getcurrent().parent.switch()


def through_c():
    sorted([0], key=lambda _: park())


def crunch():
    print("ready", flush=True)
    while True:
        time.thread_time()


def start_others():
    """20 are parked in through_c > park, half of them frozen; some have ended or have yet to start."""
    others = [greenlet.greenlet(through_c) for _ in range(25)] + [greenlet.greenlet(int)]
    for index, other in enumerate(others[5:]):
        other.switch()
        if index == 9:
            gc.freeze()
    return others


def running():
    others = start_others()
    greenlet.greenlet(crunch).switch()
    return others


def main_blocks():
    others = start_others()
    print("ready", flush=True)
    signal.pause()
    return others


def serve(spawn, sleep):
    """Starts 200 a second that each wait for 0.5 s, while the collector works on a large heap."""
    def request():
        garbage.append([[] for _ in range(250)])
        del garbage[:-200]
        sleep(0.5)

    garbage, started, start = [], 0, time.monotonic()
    while True:
        while started < 200 * (time.monotonic() - start):
            spawn(request)
            started += 1
            if started == 200:
                print("ready", flush=True)
        sleep(0.005)


def with_gevent():
    import gevent
    serve(gevent.spawn, gevent.sleep)


def with_eventlet():
    import eventlet
    serve(eventlet.spawn, eventlet.sleep)


globals()[sys.argv[1]]()
