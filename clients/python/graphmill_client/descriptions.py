"""What the server says about its models. Keys that a newer server adds are ignored."""

import msgspec


class TensorDescription(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    datatype: str  # the protocol's name, such as "FP32"
    shape: tuple[int, ...] | None  # -1 takes any size, and None any rank
    classes: tuple[str, ...] = ()  # what each index of the last axis stands for, if the model tells


class ModelDescription(msgspec.Struct, frozen=True):
    name: str
    version: int
    versions: tuple[int, ...]
    format: str
    inputs: tuple[TensorDescription, ...]
    outputs: tuple[TensorDescription, ...]
    devices: tuple[str, ...]
    content: str  # a digest of the files
    created: float  # Unix time
    loaded: bool


class Executor(msgspec.Struct, frozen=True):
    device: str
    tier: str
    signature: tuple[TensorDescription, ...]
    batched: bool
    runs: int


class Executors(msgspec.Struct, frozen=True):
    executors: tuple[Executor, ...]
    building: int  # plans that are queued or under way
    notes: tuple[str, ...]  # why a tier or batching is off
