"""Python whose frames the tests know. Each block has a size of its own, and each line of note ends in a tag."""
import ast
import asyncio
import ctypes
import gc
import itertools
import os
import signal
import sys
import threading
import time

kept = []


class Store:
    def load(self):
        kept.append(bytes(1_000_000))  # method


def produce():
    while True:
        yield bytes(2_000_000)  # generator


def relay():
    yield from produce()  # relay


async def fetch():
    await asyncio.sleep(0)
    kept.append(bytes(3_000_000))  # coroutine


async def handle():
    await fetch()  # await


def work():
    kept.append(bytes(4_000_000))  # thread


def weigh(item):
    kept.append(bytes(5_000_000))  # callback
    return item


def größe_数():
    kept.append(bytes(6_000_000))  # letters


def descend(depth):
    return descend(depth - 1) if depth else bytes(7_000_000)  # deep


def shapes():
    Store().load()  # calls-method
    kept.append(next(relay()))  # calls-relay
    asyncio.run(handle())
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    sorted([1], key=weigh)  # sorts
    größe_数()
    descend(100)
    throws()


def freed():
    """Each function's code takes the place of the last one's."""
    for index in range(200):
        scope = {}
        text = "\n" * index + f"def made_{index}(): return bytes({100_000 + index})"
        exec(compile(text, f"made{index}.py", "exec"), scope)
        scope[f"made_{index}"]()
        scope.clear()


def lengthy():
    """Two long functions run their statements out of order. A block's size is its line plus 1000."""
    steps = [1, 1, 2, 0, -1, 31, -33, 1, 2500, -2400, 1, 140_000, -140_000, 3]
    for first in 1, 50:
        lines = list(itertools.accumulate(steps * 40, initial=first))
        lines[100] = 9_000_000  # too far for a profile to name
        tree = ast.parse("".join(f"if turn == {at % 3}: bytes({1000 + line})\n" for at, line in enumerate(lines)))
        for statement, line in zip(tree.body, lines):
            for node in ast.walk(statement):
                node.lineno = node.end_lineno = line
        code = compile(tree, "lengthy.py", "exec")
        for turn in 2, 0, 1:
            exec(code, {"turn": turn})
        print(*lines)
        del code


def left(size):
    return bytes(size)  # left


def right(size):
    return bytes(size)  # right


def branch(turns):
    if not turns:
        return [side(size) for side, size in [(left, 2000), (right, 3000)] * 2]
    branch(turns - 1)  # first-branch
    branch(turns - 1)  # second-branch


def branches():
    """Its calls differ only in their Python frames, in more ways than a new thread keeps at first."""
    for _ in range(2):
        thread = threading.Thread(target=branch, args=[10])
        thread.start()
        thread.join()


def forks():
    for fork in os.fork, ctypes.CDLL(None).fork:  # the second one drops the GIL
        if not fork():
            kept.append(bytes(8_000_000))  # child
            sys.exit()
        os.wait()


def spin(seconds):
    """It seldom reads the CPU clock, for the reason given at burn_ms in cases.h."""
    end = time.thread_time() + seconds
    while (left := end - time.thread_time()) > 0:
        until = time.monotonic() + left
        while time.monotonic() < until: sum(range(20_000))  # noqa: E701  # spin


def times():
    spin(0.4)
    ctypes.CDLL(None).usleep(200_000)  # sleep
    length = (ctypes.c_long * 2)(0, 300_000_000)
    ctypes.CDLL(None).syscall({"x86_64": 35, "aarch64": 101}[os.uname().machine], length, None)  # raw


def hog():
    for _ in range(10):
        ctypes.PyDLL(None).usleep(60_000)  # hog
        time.sleep(0.001)


def victim(done):
    while not done:
        time.sleep(0.002)  # victim


def hogs():
    done = []
    thread = threading.Thread(target=victim, args=[done])
    thread.start()
    hog()
    done.append(True)
    thread.join()


class Finalized:
    def __del__(self):
        bytes(100_000)


def churn():
    while True:
        cycle = [Finalized(), bytes(70_000), (step for step in range(3))]
        cycle.append(cycle)
        eval("lambda: bytes(1000)")()
        time.sleep(0)


def storm():
    """Ends while its threads are at work."""
    for _ in range(4):
        threading.Thread(target=churn, daemon=True).start()
    for _ in range(8):
        gc.collect()
        time.sleep(0.02)
    kept.append(Finalized())
    print("done")


def catch():
    try:
        yield
    except KeyError:
        yield bytes(9_000_000)  # catch


def delegate():
    yield from catch()


def throws():
    generator = delegate()
    next(generator)
    generator.throw(KeyError())


def delegate_far(depth):
    yield from delegate_far(depth - 1) if depth else catch()  # far


def throws_far():
    generator = delegate_far(8)
    next(generator)
    generator.throw(KeyError())


def dig(depth):
    return dig(depth - 1) if depth else [relay() for _ in range(1500)]


def signals():
    """The interpreter's handler writes to a pipe, at any instruction."""
    _, end = os.pipe()
    os.set_blocking(end, False)
    signal.set_wakeup_fd(end, warn_on_full_buffer=False)
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    for depth in range(300):
        dig(depth)
    signal.setitimer(signal.ITIMER_REAL, 0)


def serves():
    print("ready", flush=True)
    for _ in sys.stdin:  # reads
        Store().load()
        print("ready", flush=True)


def grows():
    Store().load()
    for _ in range(int(sys.argv[2])):
        work()


def small():
    kept.extend([float(step) for step in range(500_000)])  # small
    os._exit(0)


globals()[sys.argv[1]]()
