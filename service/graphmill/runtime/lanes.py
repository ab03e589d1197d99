"""The threads of a worker, other than the one that serves its sockets."""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

import torch

from graphmill.engine.threads import use_threads
from graphmill.runtime.backlog import Backlog

# Each thread keeps a team of OpenMP threads alive, and OpenMP stops spinning once they outnumber the cores.
IDLE_SECONDS = 2.0


class Threads:
    """Sets up threads for one device, and knows how long each has been at its work. Any thread may call it."""

    def __init__(self, device: str, count: int) -> None:
        self.device, self.count = torch.device(device), count
        self._busy_since: dict[int, float] = {}

    def adopt(self, count: int) -> None:
        """Gives the calling thread its own thread count and current device."""
        use_threads(count)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)

    def watched[T](self, work: Callable[[], T]) -> T:
        self._busy_since[threading.get_ident()] = time.monotonic()
        try:
            return work()
        finally:
            del self._busy_since[threading.get_ident()]

    def longest_seconds(self) -> float:
        now = time.monotonic()
        return now - min(self._busy_since.copy().values(), default=now)

    async def once[T](self, work: Callable[[], T]) -> T:
        """Runs `work` on a thread that ends with it."""
        pool = ThreadPoolExecutor(1, "once", self.adopt, (self.count,))
        outcome = pool.submit(self.watched, work)
        pool.shutdown(wait=False)
        return await asyncio.wrap_future(outcome)


class Lane[Key: Hashable, Item]:
    """One model's long runs, in turn, on a thread that exists only while there is work. Any thread may add to it."""

    def __init__(
        self, threads: Threads, how_many: Callable[[Key, int], int], run: Callable[[Key, list[Item]], None]
    ) -> None:
        self._threads, self._how_many, self._run = threads, how_many, run
        self._backlog: Backlog[Key, Item] = Backlog()
        self._changed = threading.Condition()
        self._has_thread = False

    def add(self, key: Key, item: Item) -> None:
        with self._changed:
            if not self._has_thread:
                threading.Thread(target=self._work, name="lane", daemon=True).start()
                self._has_thread = True
            self._backlog.add(key, item)
            self._changed.notify()

    def _work(self) -> None:
        self._threads.adopt(self._threads.count)
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._changed:
            if not self._changed.wait_for(lambda: self._backlog, IDLE_SECONDS):
                self._has_thread = False
                return False
            key, items = self._backlog.take(self._how_many)
        self._threads.watched(lambda: self._run(key, items))
        return True
