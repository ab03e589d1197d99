"""A graphmill server: `host:port` over gRPC, or an `http://` or `https://` URL over REST."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Self

from graphmill_client.calls import Calls, stored
from graphmill_client.sequences import Steps
from graphmill_client.sources import ProgramSource, is_json, program_json
from graphmill_client.transports import connect
from graphmill_client.transports.base import Subject

DEFAULT_ADDRESS = "127.0.0.1:8001"


class AsyncSequence(Steps):
    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncClient(Calls):
    """For one event loop. `retries` is how often a call that is safe to repeat is sent again."""

    def __init__(self, url: str = DEFAULT_ADDRESS, *, timeout: float | None = None, retries: int = 2) -> None:
        super().__init__(connect(url, blocking=False), timeout, retries)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def sequence(self, model: ProgramSource, *, version: int | None = None) -> AsyncSequence:
        """Of a stored model, by its name, or of a program. Use it in an `async with`."""
        return AsyncSequence(self, _subject(model, version))


def _waiting[**P, T](call: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[Any, P], T]:
    """The method of `self._inner`, which over a blocking connection ends without ever suspending."""

    @functools.wraps(call)
    def wait(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            call(self._inner, *arguments, **keywords).send(None)
        except StopIteration as end:
            result: T = end.value
            return result
        raise AssertionError("a blocking call was suspended")

    return wait


class Sequence:
    """Carries a model's state from each `infer` to the next."""

    def __init__(self, steps: Steps) -> None:
        self.id, self._inner = steps.id, steps

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    infer = _waiting(Steps.infer)
    close = _waiting(Steps.close)


class Client:
    """Any thread may call it. `retries` is how often a call that is safe to repeat is sent again."""

    def __init__(self, url: str = DEFAULT_ADDRESS, *, timeout: float | None = None, retries: int = 2) -> None:
        self._inner = Calls(connect(url, blocking=True), timeout, retries)
        self.url = self._inner.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def sequence(self, model: ProgramSource, *, version: int | None = None) -> Sequence:
        """Of a stored model, by its name, or of a program. Use it in a `with`."""
        return Sequence(Steps(self._inner, _subject(model, version)))

    live = _waiting(Calls.live)
    ready = _waiting(Calls.ready)
    metadata = _waiting(Calls.metadata)
    infer = _waiting(Calls.infer)
    run = _waiting(Calls.run)
    check = _waiting(Calls.check)
    ops = _waiting(Calls.ops)
    push = _waiting(Calls.push)
    models = _waiting(Calls.models)
    describe = _waiting(Calls.describe)
    executors = _waiting(Calls.executors)
    statistics = _waiting(Calls.statistics)
    delete = _waiting(Calls.delete)
    load = _waiting(Calls.load)
    unload = _waiting(Calls.unload)
    close = _waiting(Calls.close)


def _subject(model: ProgramSource, version: int | None) -> Subject:
    if isinstance(model, str) and not is_json(model):
        return stored(model, version)
    return Subject(program=program_json(model))
