"""What the server says about its models. Keys that a newer server adds are ignored."""

import msgspec


class TensorDescription(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    datatype: str  # the protocol's name, such as "FP32"
    shape: tuple[int, ...] | None  # -1 takes any size, and None any rank
    classes: tuple[str, ...] = ()  # what each index of the last axis stands for, if the model tells


class ModelVersion(msgspec.Struct, frozen=True):
    name: str
    version: int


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
    calls: tuple[ModelVersion, ...] = ()  # what its `model` ops are bound to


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


class ServerMetadata(msgspec.Struct, frozen=True):
    name: str
    version: str
    extensions: tuple[str, ...]


class Duration(msgspec.Struct, frozen=True):
    count: int = 0
    ns: int = 0  # in all


class BatchStatistics(msgspec.Struct, frozen=True):
    batch_size: int
    compute_infer: Duration


class ModelStatistics(msgspec.Struct, frozen=True):
    """Totals for one version, since the server started."""

    name: str
    version: int
    last_inference: int  # Unix time, in milliseconds
    inference_count: int
    execution_count: int  # a batch counts once
    inference_stats: dict[str, Duration]  # "success", "fail", "queue", "compute_infer", ...
    batch_stats: tuple[BatchStatistics, ...]


class VariableType(msgspec.Struct, frozen=True):
    dtype: str | None = None  # a program's name, such as "float32"
    shape: tuple[int, ...] | None = None
    kind: str = "tensor"
    levels: int = 0


class Fault(msgspec.Struct, frozen=True):
    """One mistake in a program. What does not apply to it is empty."""

    message: str
    block: int | None = None
    op: int | None = None  # its position in the block
    type: str = ""
    name: str = ""
    variable: str = ""
    expected: str = ""
    got: str = ""
    suggestion: str = ""
