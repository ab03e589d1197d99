"""Changing and inspecting what is served. Keys are the gRPC messages' field names."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NotRequired, TypedDict, cast

import msgspec

from graphmill.program.descs import Program
from graphmill.program.errors import InvalidRequest, NotFound
from graphmill.program.reports import Tier
from graphmill.program.signature import TensorSpec
from graphmill.runtime.bindings import is_current
from graphmill.runtime.catalog import Served
from graphmill.runtime.client import Runtime
from graphmill.server.calls import SLOW_BYTES
from graphmill.server.descriptions import SequenceBatching
from graphmill.server.uploads import Upload
from graphmill_client.wire.json_data import JSON_FAULTS

FILE_PREFIX = "file:"
MOST_PROGRAMS_REMEMBERED = 1024
# The rest of a Triton config says how to run a model, which is ours to decide, or repeats its signature.
REFUSED_CONFIG = ("sequence_batching", "ensemble_scheduling")


class TensorDescription(TypedDict):
    """A size of -1 takes any value, and a null shape any rank."""

    name: str
    datatype: str
    shape: list[int] | None
    classes: NotRequired[list[str]]


class ModelVersion(TypedDict):
    name: str
    version: int


class ModelDescription(TypedDict):
    name: str
    version: int
    versions: list[int]
    format: str
    inputs: list[TensorDescription]
    outputs: list[TensorDescription]
    devices: list[str]
    content: str
    created: float
    loaded: bool
    calls: list[ModelVersion]


class Models(TypedDict):
    models: list[ModelDescription]


class Deletion(TypedDict):
    name: str
    deleted: list[int]


class Executor(TypedDict):
    device: str
    tier: Tier
    signature: list[TensorDescription]
    batched: bool
    runs: int


class Executors(TypedDict):
    executors: list[Executor]
    building: int
    notes: list[str]


class Management:
    """Used only from the event loop."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._programs: dict[tuple[object, bytes], Served] = {}  # by reader and digest, oldest use first

    def describe(self, model: Served) -> ModelDescription:
        return {
            "name": model.name,
            "version": model.version,
            "versions": list(self.runtime.models.get(model.name, ())),
            "format": model.format,
            "inputs": _tensors(model.signature.inputs),
            "outputs": _tensors(model.signature.outputs),
            "devices": list(model.devices),
            "content": model.content,
            "created": model.created,
            "loaded": not model.unloaded,
            "calls": [{"name": each.reference.model, "version": each.version} for each in model.calls],
        }

    def list_models(self) -> Models:
        return {"models": [self.describe(self.runtime.find(name)) for name in sorted(self.runtime.models)]}

    async def delete(self, name: str, version: int | None) -> Deletion:
        self.runtime.find(name, version)
        versions = list(self.runtime.models[name]) if version is None else [version]
        await self.runtime.remove_model(name, version)
        return {"name": name, "deleted": versions}

    async def executors(self, name: str, version: int | None) -> Executors:
        reports = await self.runtime.executors(self.runtime.find(name, version))
        return {
            "executors": [
                Executor(
                    device=plan.device,
                    tier=plan.tier,
                    signature=_tensors(plan.signature),
                    batched=plan.batched,
                    runs=plan.runs,
                )
                for report in reports
                for plan in report.executors
            ],
            "building": sum(report.building for report in reports),
            "notes": list(dict.fromkeys(note for report in reports for note in report.notes)),
        }

    async def load(self, name: str, parameters: Mapping[str, Any], content_of: Callable[[Any], bytes]) -> None:
        """The repository's load, which is an upload when it brings files. `content_of` reads a file's parameter."""
        files = {
            key.removeprefix(FILE_PREFIX): value for key, value in parameters.items() if key.startswith(FILE_PREFIX)
        }
        has_state = not files and self.runtime.find(name).signature.has_state
        _check_config(parameters.get("config") or "{}", has_state)
        if not files:
            await self.runtime.set_loaded(name, True)
            return
        if len(versions := {path.split("/")[0] for path in files if "/" in path}) > 1:
            raise InvalidRequest(f"expected the files of one version, got versions {sorted(versions)}")

        def write_files() -> None:
            for path, value in files.items():
                upload.begin_file(path.split("/", 1)[-1])
                upload.write(content_of(value))

        async with Upload(self.runtime, name) as upload:
            await upload.in_thread(write_files)
            await upload.finish()

    async def check(self, source: bytes, read: Callable[[bytes], Program]) -> bytes:
        return await self.runtime.check_program(await asyncio.to_thread(read, source))

    async def run[Reply](
        self, source: bytes, read: Callable[[bytes], Program], infer: Callable[[Served], Awaitable[Reply]]
    ) -> Reply:
        """Runs a posted program. One whose bytes were seen before is not read again."""
        digest = await asyncio.to_thread(hashlib.sha256, source) if len(source) > SLOW_BYTES else hashlib.sha256(source)
        key = read, digest.digest()
        if (model := self._programs.pop(key, None)) and is_current(self.runtime.models, model):
            self._programs[key] = model
            try:
                return await infer(model)
            except NotFound:
                pass  # The worker has since dropped it.
        model = self._programs[key] = await self.runtime.open_program(await asyncio.to_thread(read, source))
        if len(self._programs) > MOST_PROGRAMS_REMEMBERED:
            del self._programs[next(iter(self._programs))]
        return await infer(model)


def _tensors(specs: tuple[TensorSpec, ...]) -> list[TensorDescription]:
    """A spec may say more than the API's messages have room for."""
    fields = TensorDescription.__annotations__
    whole = msgspec.json.decode(msgspec.json.encode(specs))
    return [cast(TensorDescription, {key: each[key] for key in fields if key in each}) for each in whole]


def _check_config(text: Any, has_state: bool) -> None:
    try:
        config = msgspec.json.decode(text, type=dict[str, Any])
    except (TypeError, *JSON_FAULTS):
        raise InvalidRequest("parameter 'config': expected a string that holds a JSON object") from None
    if has_state and isinstance(batching := config.get("sequence_batching"), dict):
        # A model's own config may be sent back.
        config["sequence_batching"] = batching.keys() - SequenceBatching.__annotations__.keys() or None
    for key in REFUSED_CONFIG:
        if config.get(key) is not None:
            raise InvalidRequest(f"parameter 'config': {key} is not supported")
