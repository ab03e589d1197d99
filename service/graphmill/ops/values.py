"""What a variable holds while a program runs, and its conversion to and from NumPy."""

import warnings
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils._pytree import register_pytree_node


@dataclass(frozen=True, eq=False)
class Ragged:
    """Sequences of rows, end to end. The first offsets bound runs of rows, and each next level runs of those."""

    values: Tensor
    offsets: tuple[Tensor, ...]


@dataclass(frozen=True, eq=False)
class Sparse:
    """With `indptr`, a CSR matrix whose `indices` are columns. Without, they are rows. Repeated entries add up."""

    values: Tensor
    indices: Tensor
    shape: tuple[int, ...]
    indptr: Tensor | None = None


class EmptyArray(list[Any]):
    """An array that still knows the type of its elements. `stack` is all of them, along a first axis of size 0."""

    def __init__(self, stack: Tensor) -> None:
        self.stack = stack


register_pytree_node(EmptyArray, lambda x: ([x.stack], None), lambda parts, _: EmptyArray(*parts))
register_pytree_node(Ragged, lambda x: ([x.values, x.offsets], None), lambda parts, _: Ragged(*parts))
register_pytree_node(
    Sparse, lambda x: ([x.values, x.indices, x.shape, x.indptr], None), lambda parts, _: Sparse(*parts)
)

# torch has no strings, so a string tensor is an array of `bytes` objects and stays on the host.
type Strings = NDArray[np.object_]
# A list is an array of values, and None is an optional value that is absent.
type Value = Tensor | Strings | Ragged | Sparse | list[Value] | None

_NOT_IN_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu")
_IN_NUMPY = (
    *("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
# An element narrower than a byte has a byte to itself, with its code in the low bits, as in ml_dtypes. The torch dtype
# only labels such bytes. torch has none for the narrow floats, so they borrow labels that nothing else uses.
_NARROW = {name: name for name in ("int2", "uint2", "int4", "uint4")} | {
    "float4_e2m1fn": "bits4x2",
    "float6_e2m3fn": "int6",
    "float6_e3m2fn": "uint6",
}
TORCH_DTYPES: dict[str, torch.dtype] = {
    name: getattr(torch, _NARROW.get(name, name)) for name in (*_IN_NUMPY, *_NOT_IN_NUMPY, *_NARROW)
}
NUMPY_DTYPES: dict[torch.dtype, np.dtype[Any]] = {
    dtype: np.dtype(name if name in _IN_NUMPY else getattr(ml_dtypes, name)) for name, dtype in TORCH_DTYPES.items()
}
NARROW_DTYPES = frozenset(TORCH_DTYPES[name] for name in _NARROW)
_NAMES = {dtype: name for name, dtype in TORCH_DTYPES.items()}
_VIEWED_AS_BITS = {NUMPY_DTYPES[dtype]: dtype for name, dtype in TORCH_DTYPES.items() if name not in _IN_NUMPY}

# Ops never write into their arguments, so a read-only buffer is as good as any.
warnings.filterwarnings("ignore", "The given (NumPy array|buffer) is not writable", UserWarning)


def from_numpy(array: NDArray[Any]) -> Tensor | Strings:
    if array.dtype == object:
        return array
    if (dtype := _VIEWED_AS_BITS.get(array.dtype)) is not None:
        return torch.from_numpy(array.view(f"uint{8 * array.itemsize}")).view(dtype)
    return torch.from_numpy(array)


def to_numpy(value: Tensor | Strings) -> NDArray[Any]:
    if not isinstance(value, Tensor):
        return value
    if (dtype := NUMPY_DTYPES[value.dtype]) in _VIEWED_AS_BITS:
        return value.view(TORCH_DTYPES[f"uint{8 * dtype.itemsize}"]).numpy(force=True).view(dtype)
    return value.numpy(force=True)


def dtype_name(value: Tensor | Strings) -> str:
    if not isinstance(value, Tensor):
        return "string"
    return _NAMES.get(value.dtype) or str(value.dtype).removeprefix("torch.")


def summary(value: Value) -> str:
    """A value's type and shape, for a message."""
    match value:
        case None:
            return "absent"
        case list():
            return f"sequence of {len(value)}"
        case Ragged():
            return f"ragged {summary(value.values)}"
        case Sparse():
            return f"{'row_sparse' if value.indptr is None else 'csr'} {dtype_name(value.values)}{list(value.shape)}"
    return f"{dtype_name(value)}{list(value.shape)}"
