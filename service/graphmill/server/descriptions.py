"""What the Open Inference Protocol says about the server and its models. Keys are the gRPC messages' field names."""

from typing import NotRequired, TypedDict

from graphmill import __version__
from graphmill.program.descs import UNKNOWN_SIZE
from graphmill.program.signature import TensorSpec
from graphmill.runtime.client import Runtime
from graphmill.server.lookup import find

EXTENSIONS = [
    "binary_tensor_data",
    "classification",
    "model_repository",
    "parameters",
    "sequence",
    "sequence(string_id)",
    "statistics",
]


class ServerMetadata(TypedDict):
    name: str
    version: str
    extensions: list[str]


class TensorMetadata(TypedDict):
    name: str
    datatype: str
    shape: list[int]
    classes: NotRequired[list[str]]  # gRPC has them among the model's `properties`


class ModelMetadata(TypedDict):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class TensorConfig(TypedDict):
    name: str
    data_type: str
    dims: list[int]


class SequenceBatching(TypedDict):
    max_sequence_idle_microseconds: int


class ModelConfig(TypedDict):
    name: str
    platform: str
    backend: str
    max_batch_size: int
    input: list[TensorConfig]
    output: list[TensorConfig]
    sequence_batching: NotRequired[SequenceBatching]  # for a model with state


class IndexEntry(TypedDict):
    name: str
    version: str
    state: str
    reason: str


def server_metadata() -> ServerMetadata:
    return {"name": "graphmill", "version": __version__, "extensions": EXTENSIONS}


def model_metadata(runtime: Runtime, name: str, version: str) -> ModelMetadata:
    model = find(runtime, name, version)

    def tensors(specs: tuple[TensorSpec, ...]) -> list[TensorMetadata]:
        listed = [TensorMetadata(name=spec.name, datatype=spec.datatype, shape=_dims(spec)) for spec in specs]
        for tensor, spec in zip(listed, specs, strict=True):
            if spec.classes:
                tensor["classes"] = list(spec.classes)
        return listed

    return {
        "name": name,
        "versions": [str(number) for number in runtime.models[name]],
        "platform": model.format,
        "inputs": tensors(model.signature.inputs),
        "outputs": tensors(model.signature.outputs),
    }


def model_config(runtime: Runtime, name: str, version: str) -> ModelConfig:
    model = find(runtime, name, version)

    def tensors(specs: tuple[TensorSpec, ...]) -> list[TensorConfig]:
        return [
            {"name": spec.name, "data_type": "TYPE_" + spec.datatype.replace("BYTES", "STRING"), "dims": _dims(spec)}
            for spec in specs
        ]

    config: ModelConfig = {
        "name": name,
        "platform": model.format,
        "backend": "graphmill",
        "max_batch_size": 0,  # requests are stacked on an axis of their own, so clients see whole shapes
        "input": tensors(model.signature.inputs),
        "output": tensors(model.signature.outputs),
    }
    if model.signature.has_state:
        idle = round(min(runtime.settings.sequence_idle_seconds * 1e6, 2**63))
        config["sequence_batching"] = {"max_sequence_idle_microseconds": idle}
    return config


def repository_index(runtime: Runtime, only_ready: bool) -> list[IndexEntry]:
    return [
        {
            "name": name,
            "version": str(number),
            "state": "UNAVAILABLE" if model.unloaded else "READY",
            "reason": "unloaded" if model.unloaded else "",
        }
        for name, versions in sorted(runtime.models.items())
        for number, model in versions.items()
        if not (only_ready and model.unloaded)
    ]


def _dims(spec: TensorSpec) -> list[int]:
    """The protocol has no way to say that the rank is unknown."""
    return [UNKNOWN_SIZE] if spec.shape is None else list(spec.shape)
