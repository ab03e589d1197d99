"""Gives back the memory of large requests, which glibc's allocator would keep for good."""

import asyncio
import ctypes
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
TRIM_SECONDS = 5


def keep_heap_small() -> None:
    if sys.platform != "linux":
        return
    libc, loop = ctypes.CDLL(None), asyncio.get_running_loop()
    # Left alone, both rise with the largest block freed. Blocks the size of an image are still reused.
    libc.mallopt(M_MMAP_THRESHOLD, 4 << 20)
    libc.mallopt(M_TRIM_THRESHOLD, 16 << 20)
    libc.mallopt(M_ARENA_MAX, 1)  # the ends of other threads' heaps are never trimmed

    def trim() -> None:
        libc.malloc_trim(0)  # free pages below ones that are in use
        loop.call_later(TRIM_SECONDS, trim)

    trim()
