"""Gives back the memory that runs at ever new sizes leave behind.

oneDNN caches a small kernel for each new size. Those land among a run's large buffers, and keep glibc from reusing or
returning the space between them.
"""

import ctypes
import sys

import psutil

MAX_GROWTH = 1 << 30  # pages that are given back must be faulted in again, so it is not done for less

_resident_when_trimmed = 0


def trim_if_grown() -> None:
    global _resident_when_trimmed
    process = psutil.Process()
    resident = process.memory_info().rss
    if sys.platform == "linux" and resident > _resident_when_trimmed + MAX_GROWTH:
        ctypes.CDLL(None).malloc_trim(0)
        _resident_when_trimmed = process.memory_info().rss
    else:
        _resident_when_trimmed = min(_resident_when_trimmed, resident)
