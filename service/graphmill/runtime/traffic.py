"""Requests and answers on the data socket between a front end and a worker."""

import asyncio
import sys
from collections.abc import Callable, Sequence

import msgspec

from graphmill.program.watching import Watch
from graphmill.runtime.frames import Framed, Payload
from graphmill.runtime.rpc import Failure
from graphmill_client.wire.tensors import RawTensor

# From this size on, an item's tensors follow it as frames of their own, so that neither side copies them.
LARGE_BYTES = 1 << 15
_NO_DATA = memoryview(b"")


class Step(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A request's place in a sequence."""

    sequence: int | str
    start: bool
    end: bool
    is_empty: bool = False  # it has no inputs, and only ends its sequence


class Request(msgspec.Struct, array_like=True, gc=False):
    id: int
    tensors: Sequence[RawTensor]
    size: int  # of the tensors, in bytes
    content: str
    model: str
    version: int
    outputs: Sequence[int] | None
    deadline: float
    step: Step | None = None
    watch: Watch | None = None  # it names the outputs, which are followed by the findings
    crashes: int = 0  # that it was caught in


class Answer(msgspec.Struct, array_like=True, gc=False):
    id: int
    tensors: list[RawTensor]
    size: int = 0
    failure: Failure | None = None
    begun: bool = False  # no answer yet: a request that was caught in a crash is about to run again


class Channel[In: (Request, Answer), Out: (Request, Answer)](Framed):
    """Used from one event loop. What is sent during one turn of it leaves together, `most_per_write` at a time."""

    most_per_write = sys.maxsize

    def __init__(self, decoder: msgspec.msgpack.Decoder[tuple[list[In], bool]]) -> None:
        super().__init__()
        self.gone = False
        self._decode: Callable[[Payload], tuple[list[In], bool]] = decoder.decode
        self._encode = msgspec.msgpack.Encoder().encode
        self._call_soon = asyncio.get_running_loop().call_soon
        self._outgoing: list[Out] = []
        self._large: list[In] = []  # the item whose tensors are arriving
        self._unfilled: list[RawTensor] = []

    def received(self, items: list[In]) -> None:
        raise NotImplementedError

    def unsendable(self, item: Out, error: Exception) -> None:
        raise NotImplementedError

    def connection_lost(self, exc: Exception | None) -> None:
        self.gone = True

    def send(self, item: Out) -> None:
        if not self._outgoing:
            self._call_soon(self.flush)
        self._outgoing.append(item)
        if len(self._outgoing) >= self.most_per_write:
            self.flush()

    def flush(self) -> None:
        items, self._outgoing = self._outgoing, []
        if items:
            self.write(items)

    def write(self, items: list[Out]) -> None:
        try:
            # In their order, which is also that of a sequence's requests.
            frames: list[Payload] = []
            start = 0
            for at in [at for at, item in enumerate(items) if item.size >= LARGE_BYTES]:
                frames.append(self._encode((items[start:at], False)))
                frames.extend(self._large_frames(items[at]))
                start = at + 1
            if start < len(items) or not items:
                frames.append(self._encode((items[start:], False)))
        except Exception as error:
            if len(items) == 1:
                self.unsendable(items[0], error)
            else:
                for item in items:
                    self.write([item])
        else:
            self.send_frames(frames)

    def _large_frames(self, item: Out) -> list[Payload]:
        hollow = [RawTensor(tensor.name, tensor.datatype, tensor.shape, _NO_DATA) for tensor in item.tensors]
        head = self._encode(([msgspec.structs.replace(item, tensors=hollow)], True))
        return [head, *(tensor.data for tensor in item.tensors)]

    def frame_received(self, frame: Payload) -> None:
        if self._unfilled:
            self._unfilled.pop().data = memoryview(frame)
            if not self._unfilled:
                items, self._large = self._large, []
                self.received(items)
            return
        items, large = self._decode(frame)
        if large:
            self._large, self._unfilled = items, list(reversed(items[0].tensors))
        else:
            self.received(items)


REQUESTS = msgspec.msgpack.Decoder(tuple[list[Request], bool])
ANSWERS = msgspec.msgpack.Decoder(tuple[list[Answer], bool])
