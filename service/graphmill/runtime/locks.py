"""A lock for each key, which exists only while it is wanted."""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator


class KeyedLock:
    def __init__(self) -> None:
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def holding(self, key: str) -> AsyncIterator[None]:
        async with self._locks.setdefault(key, asyncio.Lock()):
            yield
