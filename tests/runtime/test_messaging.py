import asyncio
import math
import socket

import numpy as np
import pytest
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmill.program.errors import GraphmillError, InvalidRequest, NotFound
from graphmill.runtime.backlog import Backlog
from graphmill.runtime.frames import LENGTH, Framed
from graphmill.runtime.rpc import Call, Lost, Peer
from graphmill.runtime.traffic import LARGE_BYTES, REQUESTS, Channel, Request
from graphmill_client.wire.tensors import from_array


@settings(derandomize=True, deadline=None)
@given(st.lists(st.binary(max_size=40)), st.lists(st.integers(1, 60), min_size=1))
def test_frames_survive_any_split_of_the_stream(frames, reads):
    receiver, received = Framed(), []
    receiver.frame_received = received.append
    stream = b"".join(LENGTH.pack(len(frame)) + frame for frame in frames)
    while stream:
        reads.append(reads.pop(0))
        buffer = receiver.get_buffer(-1)
        size = min(reads[0], len(buffer), len(stream))
        buffer[:size], stream = stream[:size], stream[size:]
        receiver.buffer_updated(size)
    assert list(map(bytes, received)) == frames


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from("abc")), st.integers(1, 4))
def test_backlog_gives_the_oldest_with_its_group(keys, most):
    backlog, waiting = Backlog(), list(enumerate(keys))
    for number, key in waiting:
        backlog.add(key, number)
    while waiting:
        oldest = waiting[0][1]
        expected = [number for number, key in waiting if key == oldest][:most]
        assert backlog.take(lambda _, count: min(count, most)) == (oldest, expected)
        waiting = [each for each in waiting if each[0] not in expected]
    assert not backlog


class Collector(Channel):
    def __init__(self):
        super().__init__(REQUESTS)
        self.items, self.refused = asyncio.Queue(), []

    def received(self, items):
        for item in items:
            self.items.put_nowait(item)

    def unsendable(self, item, error):
        self.refused.append(item.id)


def test_tensors_of_every_size_cross_a_channel_and_a_bad_one_fails_alone():
    def request(number, sizes):
        tensors = [from_array("x", np.random.default_rng(size).integers(256, size=size, dtype="u1")) for size in sizes]
        return Request(number, tensors, sum(sizes), "content", "model", 1, None, math.inf)

    async def main():
        sender, receiver = Collector(), Collector()
        for channel, end in zip((sender, receiver), socket.socketpair(), strict=True):
            await asyncio.get_running_loop().create_unix_connection(lambda channel=channel: channel, sock=end)
        sizes = [[], [0], [7], [LARGE_BYTES - 1], [LARGE_BYTES], [0, 3_000_001, 5, 0], [1]]
        good = [request(*each) for each in enumerate(sizes)]
        bad = request(99, [0])
        bad.tensors[0].shape = (0, 2**70)
        for item in (*good[:3], bad, *good[3:]):
            sender.send(item)
        arrived = [await receiver.items.get() for _ in good]
        assert sorted(arrived, key=lambda item: item.id) == good
        assert sender.refused == [99]

    uvloop.run(main())


class Shout(Call[tuple[str, ...]]):
    text: str


def test_calls_carry_results_errors_cancellation_and_loss():
    async def main():
        waiting, cancelled = asyncio.Event(), asyncio.Event()

        async def shout(call):
            if call.text == "wait":
                try:
                    waiting.set()
                    await asyncio.Future()
                finally:
                    cancelled.set()
            if error := {"missing": NotFound("no \ud800"), "bug": KeyError("k")}.get(call.text):
                raise error
            return call.text.upper().split()

        caller, callee = Peer({}), Peer({Shout: shout})
        for peer, end in zip((caller, callee), socket.socketpair(), strict=True):
            await peer.connect(end)
        assert await caller.call(Shout("a b")) == ("A", "B")
        with pytest.raises(NotFound, match=r"no \\ud800"):
            await caller.call(Shout("missing"))
        with pytest.raises(GraphmillError, match="internal error: KeyError"):
            await caller.call(Shout("bug"))
        with pytest.raises(InvalidRequest, match="Unicode"):
            await caller.call(Shout("\ud800"))

        call = asyncio.create_task(caller.call(Shout("wait")))
        await waiting.wait()
        call.cancel()
        await cancelled.wait()

        call = asyncio.create_task(caller.call(Shout("wait")))
        callee.close()
        with pytest.raises(Lost):
            await call

    asyncio.run(main())
