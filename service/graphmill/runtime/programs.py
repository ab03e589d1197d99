"""Posted programs: prepared once per content, kept while they are among the most recently used, and never stored."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from graphmill.program.errors import NotFound
from graphmill.runtime.builders import Builders
from graphmill.runtime.cache import Cache
from graphmill.runtime.catalog import Binding, Served
from graphmill.runtime.fleet import Fleet
from graphmill.runtime.messages import (
    Callees,
    CheckProgram,
    FindProgram,
    InferTypes,
    OpenProgram,
    Prepared,
    ReadProgram,
)
from graphmill.runtime.rpc import spawn

MOST_PROGRAMS = 128
MOST_PROGRAM_BYTES = 1 << 30


@dataclass
class _Entry:
    served: Served
    size: int
    last_used: float
    callees: set[str]  # their contents


class Programs:
    """Used only from the supervisor's event loop."""

    def __init__(
        self,
        cache: Cache,
        builders: Builders,
        fleet: Fleet,
        place: Callable[[], str],
        released: Callable[[], Awaitable[None]],
        borrow: Callable[[Sequence[Binding]], AbstractAsyncContextManager[Callees]],
    ) -> None:
        self._cache, self._builders, self._fleet, self._place, self._released = cache, builders, fleet, place, released
        self._borrow = borrow
        self._recent: dict[str, _Entry] = {}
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
        self._recent[call.content].last_used = time.monotonic()
        return self._recent[call.content].served

    async def open(self, call: OpenProgram) -> Served:
        if cached := await self.find(FindProgram(call.content)):
            return cached
        if call.content not in self._opening:
            self._opening[call.content] = spawn(self._open(call.content, call.program, call.calls))
        return await asyncio.shield(self._opening[call.content])

    async def check(self, call: CheckProgram) -> bytes:
        async with self._borrow(call.calls) as callees:
            return await self._builders.read(InferTypes(call.program, callees))

    async def drop_callers(self, content: str) -> None:
        """For a model that is gone, whose weights they would keep on disk."""
        callers = [key for key, entry in self._recent.items() if content in entry.callees]
        for key in callers:
            del self._recent[key]
        if callers:
            await self._discard(callers)

    async def _open(self, content: str, program: bytes, calls: Sequence[Binding]) -> Served:
        def read(folder: Path) -> Awaitable[Prepared]:
            return self._builders.read(ReadProgram(program, str(folder), callees))

        try:
            async with self._borrow(calls) as callees:
                prepared = await self._cache.ensure(content, read)
                served = Served("", 0, content, prepared.format, prepared.signature, (self._place(),), time.time())
                await self._fleet.load(content, served.devices)
                self._recent[content] = _Entry(served, len(program), time.monotonic(), {each.content for each in calls})
            return served
        finally:
            del self._opening[content]
            spawn(self._evict() if content in self._recent else self._discard([content]))

    def _over_bounds(self) -> bool:
        size = sum(entry.size for entry in self._recent.values())
        return len(self._recent) > MOST_PROGRAMS or (len(self._recent) > 1 and size > MOST_PROGRAM_BYTES)

    async def _evict(self) -> None:
        if not self._over_bounds():
            return
        # A front end that remembers a program sends its requests straight to the worker.
        for content, when in await self._fleet.last_used():
            if entry := self._recent.get(content):
                entry.last_used = max(entry.last_used, when)
        evicted = []
        while self._over_bounds():
            evicted.append(min(self._recent, key=lambda content: self._recent[content].last_used))
            del self._recent[evicted[-1]]
        await self._discard(evicted)

    async def _discard(self, contents: list[str]) -> None:
        await self._released()
        for content in contents:
            await self._cache.discard(content, self.__contains__)
