"""A tensor as the protocol lays it out, and its conversion to and from NumPy."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphmill_client.wire.datatypes import BY_NUMPY, BY_PROTOCOL

LENGTH_BYTES = 4
MOST_AXES = 64  # NumPy's and torch's own limit
MOST_ELEMENTS = 2**40


class WireError(ValueError):
    """The data is not what its datatype and shape call for."""


class RawTensor(msgspec.Struct, array_like=True, gc=False):
    """`data` is little-endian and row-major. Each BYTES element is a uint32 length, then that many bytes."""

    name: str
    datatype: str  # the protocol's name, such as "FP32"
    shape: tuple[int, ...]
    data: memoryview  # of single bytes, so that its length is its size


def element_count(datatype: str, shape: Sequence[int]) -> int:
    """Raises unless a tensor can have this datatype and shape."""
    if datatype not in BY_PROTOCOL:
        raise WireError(f"expected a datatype among {', '.join(BY_PROTOCOL)}, got {datatype!r}")
    if len(shape) > MOST_AXES:
        raise WireError(f"expected a shape of at most {MOST_AXES} axes, got {len(shape)}")
    if min(shape, default=0) < 0:
        raise WireError(f"expected a shape with no negative size, got {list(shape)}")
    # An empty tensor's other sizes are bounded too, since its strides are computed from them.
    if math.prod(size or 1 for size in shape) > MOST_ELEMENTS:
        raise WireError(f"expected a shape of at most {MOST_ELEMENTS} elements, got {list(shape)}")
    return math.prod(shape)


def checked_raw(datatype: str, shape: Sequence[int], data: memoryview) -> memoryview:
    """Raises unless `data` is the raw layout of such a tensor. Any nonzero BOOL comes back as 1."""
    count = element_count(datatype, shape)
    if datatype == "BYTES":
        if (found := len(unpack_strings(data))) != count:
            raise WireError(f"expected {count} strings for shape {list(shape)}, got {found}")
    elif len(data) != (size := count * BY_PROTOCOL[datatype].numpy.itemsize):
        raise WireError(f"expected {size} bytes for {datatype} of shape {list(shape)}, got {len(data)}")
    return np.minimum(np.frombuffer(data, np.uint8), 1).data if datatype == "BOOL" else data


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
