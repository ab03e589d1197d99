import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from graphmill.runtime import lanes
from graphmill.runtime.lanes import Lane, Threads
from tests.support.server import wait_for


@pytest.fixture(autouse=True)
def _restore_thread_count():
    count = torch.get_num_threads()
    yield
    torch.set_num_threads(count)


def threads_in_use():
    torch.ones(1 << 17).sum()
    return torch.get_num_threads()


def test_each_thread_keeps_its_own_count():
    threads = Threads("cpu", 3)
    with ThreadPoolExecutor(1) as short, ThreadPoolExecutor(1) as long:
        short.submit(threads.adopt, 1).result()
        long.submit(threads.adopt, 2).result()
        assert asyncio.run(threads.once(threads_in_use)) == 3
        assert short.submit(threads_in_use).result() == 1
        assert long.submit(threads_in_use).result() == 2


def test_a_lane_batches_what_queued_and_ends_when_idle(monkeypatch):
    monkeypatch.setattr(lanes, "IDLE_SECONDS", 0.01)
    runs, gate = [], threading.Event()

    def run(key, items):
        runs.append((key, items, threading.current_thread()))
        gate.wait()

    threads = Threads("cpu", 1)
    lane = Lane(threads, lambda _, waiting: waiting, run)
    lane.add("a", 0)
    wait_for(lambda: runs)
    assert threads.longest_seconds() > 0
    for number, key in enumerate("babb", 1):
        lane.add(key, number)
    gate.set()
    wait_for(lambda: not runs[0][2].is_alive())
    assert threads.longest_seconds() == 0
    lane.add("c", 5)
    wait_for(lambda: len(runs) == 4)
    assert [each[:2] for each in runs] == [("a", [0]), ("b", [1, 3, 4]), ("a", [2]), ("c", [5])]
