"""What a request may ask beyond a model's outputs: its other variables, timings, and the first NaN."""

import itertools
from collections.abc import Collection, Sequence

import msgspec

from graphmill.program.signature import Signature
from graphmill_client.values import SPARSE_PARTS, offsets_name
from graphmill_client.wire.findings import Findings
from graphmill_client.wire.tensors import RawTensor


class Watch(msgspec.Struct, frozen=True):
    outputs: tuple[str, ...]
    timings: bool = False
    find_nan: bool = False


def watch_of(signature: Signature, wanted: Sequence[str], timings: bool, find_nan: bool) -> Watch | None:
    """None for an ordinary request."""
    names = {spec.name: None for spec in signature.outputs}
    if timings or find_nan or not all(name in names for name in with_parts(wanted, names)):
        return Watch(tuple(wanted or names), timings, find_nan)
    return None


def with_parts(wanted: Sequence[str], tensors: Collection[str]) -> list[str]:
    """The names, with a sparse variable's parts in its place, and a ragged one's offsets after all else."""
    names, offsets = list[str](), list[str]()
    for name in wanted:
        parts = [f"{name}.{part}" for part in SPARSE_PARTS if f"{name}.{part}" in tensors]
        names += parts if name not in tensors and len(parts) >= len(SPARSE_PARTS) - 1 else [name]
        offsets += itertools.takewhile(tensors.__contains__, (offsets_name(name, at) for at in itertools.count()))
    return list(dict.fromkeys(names + offsets))


def packed(findings: Findings) -> RawTensor:
    """They leave a worker as one more output, so that no other answer needs room for them."""
    data = msgspec.msgpack.encode(findings)
    return RawTensor("", "UINT8", (len(data),), memoryview(data))


def unpacked(tensor: RawTensor) -> Findings:
    return msgspec.msgpack.decode(tensor.data, type=Findings)
