"""How a framework in another Python takes orders: `make NAME FOLDER`, or `run FOLDER THREADS INPUT OUTPUT`."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np


def main(make: Callable[[str, Path], None], load: Callable[[Path, int, np.ndarray], Callable[[], np.ndarray]]) -> None:
    """`run` saves the answer, and then for each line that it reads, runs once and prints the seconds."""
    command, *arguments = sys.argv[1:]
    if command == "make":
        make(arguments[0], Path(arguments[1]))
        return
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # frameworks print too
    folder, threads, given, answer = arguments
    run = load(Path(folder), int(threads), np.load(given))
    np.save(answer, run())
    for _ in sys.stdin:
        start = time.perf_counter()
        run()
        print(time.perf_counter() - start, file=replies, flush=True)
