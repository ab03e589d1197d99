"""What a variable holds while a program runs, and its conversion to and from NumPy."""

import warnings
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# torch has no strings, so a string tensor is an array of `bytes` objects and stays on the host.
type Strings = NDArray[np.object_]
# A list is a sequence of values, and None is an optional value that is absent.
type Value = Tensor | Strings | list[Value] | None

_NOT_IN_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu")
_IN_NUMPY = (
    *("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
TORCH_DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in _IN_NUMPY + _NOT_IN_NUMPY}
NUMPY_DTYPES: dict[torch.dtype, np.dtype[Any]] = {
    dtype: np.dtype(getattr(ml_dtypes, name) if name in _NOT_IN_NUMPY else name) for name, dtype in TORCH_DTYPES.items()
}
_VIEWED_AS_BITS = {NUMPY_DTYPES[TORCH_DTYPES[name]]: TORCH_DTYPES[name] for name in _NOT_IN_NUMPY}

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
    return str(value.dtype).removeprefix("torch.") if isinstance(value, Tensor) else "string"
