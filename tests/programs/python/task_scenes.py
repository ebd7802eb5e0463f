"""asyncio programs whose tasks are known. Usage: task_scenes.py SCENE [NUMBER]

Each prints the names that asyncio.all_tasks() gives, once they stand. With LOOP=uvloop it runs on that.
"""
import asyncio
import ctypes
import os
import random
import signal
import sys
import threading
import time
import types

FOREVER = 3600


def announce(*loops):
    loops = loops or [asyncio.get_running_loop()]
    names = sorted(task.get_name() for loop in loops for task in asyncio.all_tasks(loop))
    print(" ".join(names), flush=True)


async def stand(*loops):
    await asyncio.sleep(0.1)
    asyncio.get_running_loop().call_soon(announce, *loops)
    await asyncio.Event().wait()


async def backend(seconds=FOREVER):
    await asyncio.sleep(seconds)


async def query(connections, seconds):
    async with connections:
        await backend(seconds)


async def handle(connections, seconds):
    while True:
        await query(connections, seconds)


async def pool(size=300):
    """10 tasks are in handle > query > backend, and the rest wait for the semaphore. They take turns, of
    different lengths, so that few change places at once."""
    connections = asyncio.Semaphore(10)
    tasks = [asyncio.create_task(handle(connections, 0.1 + i % 11 * 0.02), name="client-%d" % i) for i in range(size)]
    await stand()
    return tasks


async def rows():
    yield await backend()


async def read_rows():
    async for _ in rows():
        pass


class Delegate:
    def __await__(self):
        return (yield from backend().__await__())


@types.coroutine
def old_style():
    yield from Delegate().__await__()


def bystander():
    yield


@types.coroutine
def bare_yield():
    """The top of its value stack is a generator that it does not await."""
    future = asyncio.get_running_loop().create_future()
    future._asyncio_future_blocking = True
    for _ in bystander():
        yield future


async def call(function):
    await function()


async def child(name):
    asyncio.current_task().set_name(name)
    await backend()


async def by_gather():
    await asyncio.gather(asyncio.sleep(0), child("gathered"))


async def by_wait():
    await asyncio.wait([asyncio.create_task(child("waited"))])


async def by_await():
    await asyncio.create_task(by_gather(), name="middle")


async def by_wait_for():
    await asyncio.wait_for(asyncio.create_task(child("timed")), FOREVER)


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(child("grouped"))


async def locked(lock):
    await lock.acquire()


async def shapes():
    """One task for each way to wait."""
    loop, other_loop, lock = asyncio.get_running_loop(), asyncio.new_event_loop(), asyncio.Lock()
    await lock.acquire()
    makers = {"generator": read_rows(), "delegate": call(old_style), "bare": call(bare_yield), "wait": by_wait(),
              "await": by_await(), "wait_for": by_wait_for(), "lock": locked(lock), "queue": asyncio.Queue().get(),
              "näme": backend(), "done": asyncio.sleep(0)}
    if sys.version_info >= (3, 11):
        makers["group"] = by_group()
    tasks = [asyncio.create_task(coroutine, name=name) for name, coroutine in makers.items()]
    tasks.append(asyncio.tasks._PyTask(backend(), loop=loop, name="pure"))
    tasks.append(other_loop.create_task(backend(), name="elsewhere"))
    threading.Thread(target=other_loop.run_forever, daemon=True).start()
    await stand(loop, other_loop)


def spin(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


async def compute(seconds):
    while True:
        spin(seconds * random.uniform(0.5, 1.5))
        await asyncio.sleep(0)


async def busy():
    """Two tasks share the thread 3 to 1, and leave the loop itself little of it, however slow the machine."""
    start = time.thread_time()
    for _ in range(100):
        await asyncio.sleep(0)
    unit = max(0.001, (time.thread_time() - start) / 100 * 80)
    tasks = [asyncio.create_task(compute(3 * unit), name="heavy"), asyncio.create_task(compute(unit), name="light")]
    await stand()
    return tasks


async def block():
    await asyncio.sleep(0)
    announce()
    signal.pause()


async def blocked():
    """One task holds the thread in a system call, while another is ready."""
    await asyncio.gather(asyncio.create_task(block(), name="blocker"), asyncio.create_task(compute(0), name="next"))


async def left_leaf():
    await asyncio.sleep(0)


async def right_leaf():
    await asyncio.sleep(0)


async def left():
    await left_leaf()


async def right():
    await right_leaf()


async def churn():
    """Tasks that last microseconds, and reuse each other's memory, beside 50 that stay."""
    tasks = [asyncio.create_task(backend()) for _ in range(50)]
    announce()
    while tasks:
        await asyncio.gather(*[random.choice([left, right])() for _ in range(40)])


async def crowd(size):
    """Tasks of which few run."""
    tasks = [asyncio.create_task(handle(asyncio.Semaphore(), 0.01 if i < 5 else FOREVER)) for i in range(size)]
    await stand()
    return tasks


async def vandal(seed):
    """Overwrites words of its tasks, coroutines and their sets with each other's addresses, and with nonsense."""
    tasks = [asyncio.create_task(call(old_style) if i % 2 else read_rows()) for i in range(200)]
    await asyncio.sleep(0.05)
    chance = random.Random(seed)
    registry = getattr(asyncio.tasks, "_scheduled_tasks", None) or getattr(asyncio.tasks, "_all_tasks", None)
    objects = tasks + [task.get_coro() for task in tasks] + [task.get_coro().cr_await for task in tasks]
    values = [id(victim) for victim in objects] + [0, 1, 8, 2 ** 62, 2 ** 64 - 8] * 40
    places = [id(victim) + 8 * chance.randrange(2, type(victim).__basicsize__ // 8 + 14) for victim in objects]
    places = [place for place, victim in zip(places, objects) if place < id(victim) + victim.__sizeof__()]
    if seed % 3 == 0 and registry is not None:
        places.append(id(registry.data) + object.__basicsize__ + 16)
    edits = [(ctypes.c_uint64.from_address(place), chance.choice(values)) for place in places]
    for word, value in edits:
        word.value = value
    os.write(1, b"ready\n")
    signal.pause()


if os.environ.get("LOOP") == "uvloop":
    import uvloop
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
asyncio.run(globals()[sys.argv[1]](*map(int, sys.argv[2:])))
