"""The route is a stand-in here, since no real one misbehaves on demand."""

import asyncio
import math
import threading
import time

import numpy as np
import pytest
import torch

from graphmill.program.errors import DeadlineExceeded
from graphmill.runtime.lanes import Threads
from graphmill.runtime.scheduler import Hosted, Job, Scheduler
from graphmill.runtime.traffic import REQUESTS, Channel, Request
from graphmill_client.wire.tensors import from_array

BUG, SLOW = 13, 99


class Echo:
    """Both an executor and its one route. Gives its input, then a zero."""

    def __init__(self, seconds):
        self.seconds, self.runs = seconds, []

    def route(self, _):
        return self

    def batch_size(self, waiting):
        return waiting

    def run(self, requests, deadline):
        values = [inputs[0].data[0] for inputs in requests]
        self.runs.append((values, threading.current_thread() is threading.main_thread()))
        if BUG in values:
            raise KeyError("a bug")
        if SLOW in values and deadline < time.monotonic() + 1:
            return [DeadlineExceeded("too slow")] * len(values)
        return [[inputs[0], from_array("zero", np.uint8(0))] for inputs in requests]


class Answers(Channel):
    def __init__(self):
        super().__init__(REQUESTS)
        self.by_id = {}

    def write(self, items):
        for item in items:
            self.by_id[item.id] = item.failure.kind if item.failure else [each.data[0] for each in item.tensors]


def answers(route, *requests):
    """Each request is a value, the outputs that it wants, and a deadline."""

    async def main():
        scheduler, channel = Scheduler(Threads("cpu", torch.get_num_threads()), 600), Answers()
        hosted = Hosted(scheduler)
        for value, outputs, deadline in requests:
            request = Request(value, [from_array("x", np.uint8(value))], 1, "", "m", 1, outputs, deadline)
            scheduler.schedule(route, Job(request, channel, hosted, time.monotonic()))
        while len(channel.by_id) < len(requests):  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        return channel.by_id

    return asyncio.run(main())


def test_short_requests_run_together_inline_and_each_gets_its_own_outputs():
    route = Echo(1e-5)
    got = answers(route, (1, None, math.inf), (2, [1, 0], math.inf), (3, None, 0), (4, [0], math.inf))
    assert got == {1: [1, 0], 2: [0, 2], 3: "DeadlineExceeded", 4: [4]}
    assert route.runs == [([1, 2, 4], True)]


@pytest.mark.parametrize("seconds", [1e-5, math.inf])
def test_an_unexpected_exception_fails_one_request_and_is_logged(seconds, caplog):
    assert answers(Echo(seconds), *((value, [0], math.inf) for value in (1, BUG, 2))) == {1: [1], BUG: "", 2: [2]}
    assert "a bug" in caplog.text


def test_a_short_route_that_turns_long_moves_to_its_lane():
    route = Echo(1e-5)
    assert answers(route, (SLOW, [0], math.inf)) == {SLOW: [SLOW]}
    assert route.runs == [([SLOW], True), ([SLOW], False)]
