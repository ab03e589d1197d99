"""Length-prefixed frames over a stream socket, which every connection between our processes carries."""

import asyncio
import socket
import struct
from collections.abc import Iterable
from typing import cast

import numpy as np

LENGTH = struct.Struct("<Q")
READ_BYTES = 1 << 18

type Payload = bytes | memoryview


class Framed(asyncio.BufferedProtocol):
    """Used from one event loop. Each frame arrives in aligned memory of its own, which the receiver may keep."""

    def __init__(self) -> None:
        self._transport: asyncio.Transport | None = None
        self._shared = memoryview(bytearray(READ_BYTES))
        self._held = 0  # bytes of an unfinished length, at the start of `_shared`
        # A frame that one read did not finish is read straight into its own memory.
        self._frame: memoryview | None = None
        self._filled = 0

    def frame_received(self, frame: Payload) -> None:
        raise NotImplementedError

    def send_frames(self, frames: Iterable[Payload]) -> None:
        """One write, which neither blocks nor copies. Does nothing once the connection is lost."""
        if self._transport is not None and not self._transport.is_closing():
            self._transport.writelines([part for frame in frames for part in (LENGTH.pack(len(frame)), frame) if part])

    def close(self) -> None:
        if self._transport is not None:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._shared[self._held :] if self._frame is None else self._frame[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        if self._frame is not None:
            self._filled += nbytes
            if self._filled == len(self._frame):
                frame, self._frame = self._frame, None
                self.frame_received(frame)
            return
        shared, start, end = self._shared, 0, self._held + nbytes
        while end - start >= LENGTH.size:
            (size,) = LENGTH.unpack_from(shared, start)
            start += LENGTH.size
            if end - start < size:
                self._frame, self._filled = np.empty(size, np.uint8).data, end - start
                self._frame[: self._filled] = shared[start:end]
                start = end
            else:
                self.frame_received(bytes(shared[start : start + size]))
                start += size
        self._held = end - start
        if self._held:
            shared[: self._held] = bytes(shared[start:end])


def read_frame(connection: socket.socket) -> bytes:
    """For a process that has no event loop. Raises `EOFError`."""

    def read(size: int) -> bytes:
        parts = []
        while size:
            parts.append(connection.recv(size, socket.MSG_WAITALL))
            if not parts[-1]:
                raise EOFError
            size -= len(parts[-1])
        return b"".join(parts)

    return read(*LENGTH.unpack(read(LENGTH.size)))


def write_frame(connection: socket.socket, frame: bytes) -> None:
    connection.sendall(LENGTH.pack(len(frame)) + frame)
