"""A tensor as the protocol lays it out, and its conversion to and from NumPy."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphmill_client.wire.datatypes import BY_NUMPY, BY_PROTOCOL

LENGTH_BYTES = 4


class WireError(ValueError):
    """The data is not what its datatype and shape call for."""


class RawTensor(msgspec.Struct, array_like=True, gc=False):
    """`data` is little-endian and row-major. Each BYTES element is a uint32 length, then that many bytes."""

    name: str
    datatype: str  # the protocol's name, such as "FP32"
    shape: tuple[int, ...]
    data: memoryview  # of single bytes, so that its length is its size


def from_array(name: str, value: ArrayLike) -> RawTensor:
    """Shares the array's memory where its layout allows."""
    array = np.asarray(value)
    if array.dtype.kind in "OSUT":
        return RawTensor(name, "BYTES", array.shape, memoryview(pack_strings(array.ravel().tolist())))
    if (datatype := BY_NUMPY.get(array.dtype)) is None:
        raise WireError(f"tensor {name!r}: the protocol has no datatype for {array.dtype}")
    return RawTensor(name, datatype.protocol, array.shape, array.ravel().view(np.uint8).data)


def to_array(tensor: RawTensor) -> NDArray[Any]:
    """Shares the tensor's memory, except for strings."""
    if tensor.datatype == "BYTES":
        return np.array(unpack_strings(tensor.data), object).reshape(tensor.shape)
    return np.frombuffer(tensor.data, BY_PROTOCOL[tensor.datatype].numpy).reshape(tensor.shape)


def pack_strings(elements: list[Any]) -> bytes:
    parts = []
    for element in elements:
        encoded = element.encode() if isinstance(element, str) else element
        if not isinstance(encoded, bytes):
            raise WireError(f"expected a string, got {type(element).__name__}")
        parts += [len(encoded).to_bytes(LENGTH_BYTES, "little"), encoded]
    return b"".join(parts)


def unpack_strings(data: memoryview) -> list[bytes]:
    elements: list[bytes] = []
    end = 0
    while end < len(data):
        start = end + LENGTH_BYTES
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise WireError(f"string {len(elements)} ends at byte {end}, but there are only {len(data)} bytes")
        elements.append(bytes(data[start:end]))
    return elements
