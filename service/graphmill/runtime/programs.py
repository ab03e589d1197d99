"""Posted programs: prepared once per content, kept while they are among the most recently used, and never stored."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from pathlib import Path

from graphmill.program.errors import NotFound
from graphmill.runtime.builders import Builders
from graphmill.runtime.cache import Cache
from graphmill.runtime.catalog import Served
from graphmill.runtime.fleet import Fleet
from graphmill.runtime.messages import FindProgram, OpenProgram, ReadProgram
from graphmill.runtime.rpc import spawn

MOST_PROGRAMS = 128
MOST_PROGRAM_BYTES = 1 << 30


class Programs:
    """Used only from the supervisor's event loop."""

    def __init__(
        self,
        cache: Cache,
        builders: Builders,
        fleet: Fleet,
        place: Callable[[], str],
        released: Callable[[], Awaitable[None]],
    ) -> None:
        self._cache, self._builders, self._fleet, self._place, self._released = cache, builders, fleet, place, released
        self._recent: OrderedDict[str, tuple[Served, int]] = OrderedDict()  # with its size; the oldest first
        self._opening: dict[str, asyncio.Task[Served]] = {}

    def __contains__(self, content: str) -> bool:
        return content in self._recent or content in self._opening

    def contents(self) -> set[str]:
        return self._recent.keys() | self._opening.keys()

    def folder(self, content: str) -> Path:
        if content not in self:
            raise NotFound("the model or program is no longer here")
        return self._cache.folder(content)

    async def find(self, call: FindProgram) -> Served | None:
        if call.content not in self._recent:
            return None
        self._recent.move_to_end(call.content)
        return self._recent[call.content][0]

    async def open(self, call: OpenProgram) -> Served:
        if cached := await self.find(FindProgram(call.content)):
            return cached
        if call.content not in self._opening:
            self._opening[call.content] = spawn(self._open(call.content, call.program))
        return await asyncio.shield(self._opening[call.content])

    async def _open(self, content: str, program: bytes) -> Served:
        try:
            prepared = await self._cache.ensure(content, lambda to: self._builders.read(ReadProgram(program, str(to))))
            served = Served("", 0, content, prepared.format, prepared.signature, (self._place(),), time.time())
            await self._fleet.load(content, served.devices)
            self._recent[content] = served, len(program)
            return served
        finally:
            del self._opening[content]
            if gone := [content] * (content not in self._recent) + self._evict():
                spawn(self._discard(gone))

    def _evict(self) -> list[str]:
        evicted = []
        while len(self._recent) > MOST_PROGRAMS or (
            len(self._recent) > 1 and sum(size for _, size in self._recent.values()) > MOST_PROGRAM_BYTES
        ):
            evicted.append(self._recent.popitem(last=False)[0])
        return evicted

    async def _discard(self, contents: list[str]) -> None:
        await self._released()
        for content in contents:
            await self._cache.discard(content, self.__contains__)
