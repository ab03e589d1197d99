"""The whole API, once for both protocols. `AsyncClient` has these calls as they are, and `Client` waits for each."""

import math
import random
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import msgspec

from graphmill_client.descriptions import Executors, ModelDescription, ModelStatistics, ServerMetadata, VariableType
from graphmill_client.errors import ClientError, DeadlineExceeded, NotFound, Unavailable, Unreachable
from graphmill_client.sources import ModelSource, ProgramSource, Progress, bare_json, files_of, program_json
from graphmill_client.transports.base import Inference, Subject, Transport, Verb
from graphmill_client.values import Outputs, tensors_of

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 2.0
LONGEST_SECONDS = 1e8  # a longer timeout would overflow a socket's or gRPC's, and is as good as none


class InferOptions(TypedDict, total=False):
    outputs: Sequence[str]  # by default all. Any variable of the model may be named
    timings: bool  # time each op
    find_nan: bool  # find the first op that makes a NaN
    timeout: float | None


class Calls:
    """`timeout` is in seconds, for a whole call with its retries. A call's own takes the place of the client's."""

    def __init__(self, transport: Transport, timeout: float | None, retries: int) -> None:
        self.url = transport.url
        self._transport, self._timeout, self._retries = transport, timeout, retries

    async def live(self, *, timeout: float | None = None) -> bool:
        """Whether a server answers."""
        return await self._is("live", Subject(), timeout)

    async def ready(self, name: str | None = None, *, version: int | None = None, timeout: float | None = None) -> bool:
        """Whether the server, or that model, can serve now."""
        if name is None:
            return await self._is("ready", Subject(), timeout)
        return await self._is("model_ready", stored(name, version), timeout)

    async def metadata(self, *, timeout: float | None = None) -> ServerMetadata:
        return self._read(await self._ask("metadata", Subject(), timeout), ServerMetadata)

    async def infer(
        self, name: str, inputs: Mapping[str, Any], *, version: int | None = None, **options: Unpack[InferOptions]
    ) -> Outputs:
        """The outputs named, or else all in the model's order. Strings come back as `bytes`."""
        return await self._infer(inference_of(stored(name, version), inputs, options), options.get("timeout"))

    async def run(
        self,
        program: ProgramSource,
        inputs: Mapping[str, Any],
        *,
        weights: Mapping[str, Any] | None = None,
        **options: Unpack[InferOptions],
    ) -> Outputs:
        """Runs a program without storing it."""
        subject = Subject(program=program_json(program, weights))
        return await self._infer(inference_of(subject, inputs, options), options.get("timeout"))

    async def check(self, program: ProgramSource, *, timeout: float | None = None) -> dict[str, VariableType]:
        """The type of each variable of the first block. Raises `InvalidModel`, with every one of its `faults`."""
        reply = await self._ask("check", Subject(program=bare_json(program)), timeout)
        return self._read(reply.get("vars"), dict[str, VariableType])

    async def ops(self, *, timeout: float | None = None) -> list[dict[str, Any]]:
        """Every op, with its slots, attributes, defaults and ranges."""
        return self._read((await self._ask("ops", Subject(), timeout)).get("ops"), list[dict[str, Any]])

    async def push(
        self,
        name: str,
        files: ModelSource,
        *,
        weights: Mapping[str, Any] | None = None,
        devices: Sequence[str] = (),
        progress: Progress | None = None,
        timeout: float | None = None,
    ) -> ModelDescription:
        """Makes the model's next version from a program, a path, or files by the names that they call each other.

        `progress(sent, total)` follows the bytes. It is never sent twice, since that could make two versions.
        """
        name, deadline = stored(name, None).name, self._deadline(timeout)
        reply = await self._transport.upload(name, files_of(files, weights), devices, progress, deadline)
        return self._read(reply, ModelDescription)

    async def models(self, *, timeout: float | None = None) -> list[ModelDescription]:
        """The latest version of each."""
        return self._read((await self._ask("models", Subject(), timeout)).get("models"), list[ModelDescription])

    async def describe(
        self, name: str, *, version: int | None = None, timeout: float | None = None
    ) -> ModelDescription:
        return self._read(await self._ask("describe", stored(name, version), timeout), ModelDescription)

    async def executors(self, name: str, *, version: int | None = None, timeout: float | None = None) -> Executors:
        return self._read(await self._ask("executors", stored(name, version), timeout), Executors)

    async def statistics(
        self, name: str | None = None, *, version: int | None = None, timeout: float | None = None
    ) -> list[ModelStatistics]:
        """For each version of that model, or of every model."""
        reply = await self._ask("statistics", Subject() if name is None else stored(name, version), timeout)
        return self._read(reply.get("model_stats"), list[ModelStatistics])

    async def delete(self, name: str, *, version: int | None = None, timeout: float | None = None) -> list[int]:
        """Removes every version unless one is named, and returns their numbers. It is never sent twice."""
        reply = await self._transport.ask("delete", stored(name, version), self._deadline(timeout))
        return self._read(reply.get("deleted"), list[int])

    async def load(self, name: str, *, timeout: float | None = None) -> None:
        """Serves an unloaded model again."""
        await self._ask("load", stored(name, None), timeout)

    async def unload(self, name: str, *, timeout: float | None = None) -> None:
        """Frees a model's memory. It stays stored."""
        await self._ask("unload", stored(name, None), timeout)

    async def close(self) -> None:
        await self._transport.close()

    async def _infer(self, inference: Inference, timeout: float | None) -> Outputs:
        if "sequence_id" in inference.parameters:  # a step that ran twice would change the state twice
            return await self._transport.infer(inference, self._deadline(timeout))
        return await self._retrying(lambda deadline: self._transport.infer(inference, deadline), timeout)

    async def _ask(self, verb: Verb, subject: Subject, timeout: float | None) -> Any:
        return await self._retrying(lambda deadline: self._transport.ask(verb, subject, deadline), timeout)

    async def _is(self, verb: Verb, subject: Subject, timeout: float | None) -> bool:
        try:
            reply = await self._transport.ask(verb, subject, self._deadline(timeout))
        except (Unreachable, Unavailable, NotFound, DeadlineExceeded):
            return False
        return reply.get("live" if verb == "live" else "ready") is True

    async def _retrying[T](self, attempt: Callable[[float], Awaitable[T]], timeout: float | None) -> T:
        deadline = self._deadline(timeout)
        for number in range(self._retries):
            try:
                return await attempt(deadline)
            except ClientError as error:
                pause = min(FIRST_PAUSE_SECONDS * 2**number, LONGEST_PAUSE_SECONDS) * random.uniform(1, 1.5)
                if not error.is_passing or time.monotonic() + pause >= deadline:
                    raise
            await self._transport.sleep(pause)
        return await attempt(deadline)

    def _deadline(self, timeout: float | None) -> float:
        seconds = self._timeout if timeout is None else timeout
        return math.inf if seconds is None or seconds > LONGEST_SECONDS else time.monotonic() + seconds

    def _read[T](self, reply: Any, kind: type[T]) -> T:
        try:
            return msgspec.convert(reply, kind, strict=False)
        except msgspec.ValidationError as error:
            raise Unreachable(f"{self.url} does not answer as graphmill does ({error})", is_passing=False) from error


def stored(name: str, version: int | None) -> Subject:
    """Even when quoted, some names would reach another route."""
    if "/" in name or not name.strip("."):
        raise ClientError(f"expected a model's name, got {name!r}")
    if version is not None and not 0 <= version < 2**63:
        raise ClientError(f"expected a version's number, got {version!r}")
    return Subject(name, version)


def inference_of(subject: Subject, inputs: Mapping[str, Any], options: InferOptions) -> Inference:
    if unknown := options.keys() - InferOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    outputs = options.get("outputs") or ()
    flags: dict[str, bool | int | str] = {name: True for name in ("timings", "find_nan") if options.get(name)}
    return Inference(subject, tensors_of(inputs), [outputs] if isinstance(outputs, str) else outputs, flags)
