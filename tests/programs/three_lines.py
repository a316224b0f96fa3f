"""Grows a dict, fills arrays and fights over the GIL. Each has one line, with a tag that the tests look for."""
import threading

import numpy


class Cache:
    def __init__(self):
        self.table = {}

    def grow(self):
        for key in range(600_000):
            self.table[key] = str(key)  # dict


def fill():
    arrays = []
    for _ in range(10):
        arrays.append(numpy.ones(1_000_000))  # arrays
    return arrays


def fight():
    total = 0
    for step in range(6_000_000): total += step  # noqa: E701  # gil


cache = Cache()
cache.grow()
kept = fill()
threads = [threading.Thread(target=fight, name="fight") for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
