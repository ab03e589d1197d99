"""Python values as a program holds them, and as its JSON spells them."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graphmill_client import values
from graphmill_client.symbol.graph import Array, Shape, SymbolError
from graphmill_client.wire.datatypes import BY_NAME, BY_NUMPY
from graphmill_client.wire.json_data import NON_FINITE, pack_json, unpack_json
from graphmill_client.wire.tensors import RawTensor, from_array, to_array


def dtype_name(dtype: DTypeLike) -> str:
    if isinstance(dtype, str) and dtype in BY_NAME:
        return dtype
    try:
        found = np.dtype(dtype)
        return "string" if found.kind in "OSUT" else BY_NUMPY[found.newbyteorder("=")].name
    except (TypeError, KeyError):
        raise SymbolError(f"expected a dtype among {', '.join(BY_NAME)}, got {dtype!r}") from None


def checked_shape(shape: Sequence[int | None]) -> Shape:
    sizes = tuple(-1 if size is None else size for size in shape)
    if not all(isinstance(size, int | np.integer) and size >= -1 for size in sizes):
        raise SymbolError(f"expected a shape of whole numbers, with -1 for an unknown size, got {shape!r}")
    return tuple(map(int, sizes))


def as_array(value: Any, dtype: DTypeLike | None = None) -> Array:
    """A copy that nothing can change. Python's own floats become float32, as they do in a program."""
    if len(values.flattened({"": value})) > 1:
        raise SymbolError(f"expected a dense array, got a {type(value).__name__}: feed it to a `variable` of its kind")
    is_typed, given = hasattr(value, "__array__") or hasattr(value, "__dlpack__"), values.as_array(value)
    name = dtype_name(dtype or (given.dtype if is_typed or given.dtype.kind != "f" else "float32"))
    with np.errstate(invalid="ignore"):
        array = np.array(given, BY_NAME[name].numpy, order="C")
    if array.dtype != given.dtype and array.dtype.kind in "biu" and (changed := array != given).any():
        raise SymbolError(f"expected numbers that {name} holds, got {given[changed][0]}")
    array.flags.writeable = False
    return array


def as_attribute(value: Any, where: str) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.dtype | type):
        return dtype_name(value)
    if isinstance(value, list | tuple | range):
        if any(isinstance(each, list | tuple) for each in value):
            return as_array(value)
        return tuple(as_attribute(each, where) for each in value)
    if isinstance(value, str | int | float):
        return value
    if hasattr(value, "__array__"):
        return as_array(value)
    raise SymbolError(f"{where}: expected a constant, got {type(value).__name__}")


def written_data(array: Array) -> Any:
    return json.loads(unpack_json(from_array("", array)))


def read_data(dtype: str, shape: Sequence[int], data: Any) -> Array:
    protocol = BY_NAME[dtype].protocol
    return to_array(RawTensor("", protocol, tuple(shape), pack_json(protocol, shape, json.dumps(data).encode())))


def written_attribute(value: Any) -> Any:
    match value:
        case np.ndarray():
            return {"dtype": dtype_name(value.dtype), "shape": list(value.shape), "data": written_data(value)}
        case tuple():
            return list(map(written_attribute, value))
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case str() if value in NON_FINITE:
            return {"string": value}
    return value


def read_attribute(written: Any) -> Any:
    match written:
        case {"string": str(text)}:
            return text
        case dict():
            return read_data(written["dtype"], written["shape"], written["data"])
        case list() | tuple():
            return tuple(map(read_attribute, written))
        case str() if written in NON_FINITE:
            return float(written)
    return written
