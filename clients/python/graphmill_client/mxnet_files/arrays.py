"""Reads .params files. Every size is checked against the bytes that are there before anything is made of it."""

import math
import struct
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from graphmill_client.mxnet_files.errors import FileFault

MAX_ARRAYS = 1 << 18
MAX_RANK = 32
MAX_SPARSE_ELEMENTS = 1 << 34  # with its zeros, which cost the file nothing

# By MXNet's codes, which `__dtype__` has too.
DTYPES: dict[int, np.dtype[Any]] = {
    **dict(enumerate(map(np.dtype, ("<f4", "<f8", "<f2", "u1", "<i4", "i1", "<i8", "?", "<i2", "<u2", "<u4", "<u8")))),
    12: np.dtype(ml_dtypes.bfloat16),
}

_START = struct.pack("<QQ", 0x112, 0)
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DENSE, _ROW_SPARSE, _CSR = 0, 1, 2


class SparseArray(NamedTuple):
    """With `indptr`, a CSR matrix whose `indices` are columns. Without, they are the rows that `values` holds."""

    values: NDArray[Any]
    indices: NDArray[np.int64]
    shape: tuple[int, ...]
    indptr: NDArray[np.int64] | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype


type StoredArray = NDArray[Any] | SparseArray


def is_params(content: bytes | memoryview) -> bool:
    return bytes(content[: len(_START)]) == _START


def read_params(content: bytes | memoryview) -> dict[str, StoredArray]:
    """By name, without `arg:` and `aux:`. A saved list has the names "0", "1", .... Raises `FileFault`.

    The arrays share the memory of `content` where it is aligned for them.
    """
    if not is_params(content):
        raise FileFault("it does not start as a .params file does")
    file = _Cursor(memoryview(content), len(_START))
    arrays = [file.record() for _ in range(file.count())]
    names = [file.name() for _ in range(file.count())]
    if names and len(names) != len(arrays):
        raise FileFault(f"it has {len(names)} names for {len(arrays)} arrays")
    bare = [name[4:] if name.startswith(("arg:", "aux:")) else name for name in names]
    named = zip(bare or map(str, range(len(arrays))), arrays, strict=True)
    return {name: array for name, array in named if array is not None}


class _Cursor:
    def __init__(self, content: memoryview, at: int) -> None:
        self.content, self.at = content, at

    def take(self, size: int) -> memoryview:
        if size > len(self.content) - self.at:
            raise FileFault(f"it needs {size} bytes at byte {self.at}, but ends at byte {len(self.content)}")
        self.at += size
        return self.content[self.at - size : self.at]

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def count(self) -> int:
        if (count := self.numbers("Q")[0]) > MAX_ARRAYS:
            raise FileFault(f"it claims {count} arrays, and at most {MAX_ARRAYS} are read")
        return count

    def name(self) -> str:
        return bytes(self.take(self.numbers("Q")[0])).decode(errors="replace")

    def shape(self, rank: int | None = None) -> tuple[int, ...] | None:
        """None where the rank is unknown. The first layout has read its rank already, and has narrower sizes."""
        rank, size = (self.numbers("i")[0], "q") if rank is None else (rank, "I")
        if rank == -1:
            return None
        if not 0 <= rank <= MAX_RANK:
            raise FileFault(f"it has an array of rank {rank} before byte {self.at}")
        shape = self.numbers(f"{rank}{size}")
        if min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= 1 << 59:
            raise FileFault(f"it has an array of shape {list(shape)} before byte {self.at}")
        return shape

    def dtype(self) -> np.dtype[Any]:
        if (code := self.numbers("i")[0]) not in DTYPES:
            raise FileFault(f"it has the unknown dtype {code} before byte {self.at}")
        return DTYPES[code]

    def array(self, dtype: np.dtype[Any], shape: tuple[int, ...] | None) -> NDArray[Any]:
        if shape is None:
            raise FileFault(f"it has a sparse array with a part of no shape before byte {self.at}")
        data = np.frombuffer(self.take(math.prod(shape) * dtype.itemsize), np.uint8)
        flat = data != 0 if dtype.kind == "b" else np.require(data.view(dtype), requirements="A")
        return flat.reshape(shape)

    def record(self) -> StoredArray | None:
        """None for an array that was never filled."""
        layout = self.numbers("I")[0]
        storage = self.numbers("i")[0] if layout in (_V2, _V3) else _DENSE
        if storage not in (_DENSE, _ROW_SPARSE, _CSR, -1):
            raise FileFault(f"it has the unknown storage type {storage} before byte {self.at}")
        values_shape = self.shape() if storage > _DENSE else None
        shape = self.shape(None if layout in (_V1, _V2, _V3) else layout)
        if shape is None or (not shape and layout != _V3):
            return None
        self.numbers("ii")  # the device that it was on
        dtype = self.dtype()
        if storage <= _DENSE:
            return self.array(dtype, shape)
        parts = [(self.dtype(), self.shape()) for _ in range(storage)]
        values = self.array(dtype, values_shape)
        return _sparse(values, [self.array(*part) for part in parts], shape)


def _sparse(values: NDArray[Any], parts: list[NDArray[Any]], shape: tuple[int, ...]) -> SparseArray:
    def expect(condition: Any, expected: str) -> None:
        if not condition:
            raise FileFault(f"it has a sparse array of shape {list(shape)} without {expected}")

    if math.prod(shape) > MAX_SPARSE_ELEMENTS:
        raise FileFault(f"it has a sparse array of shape {list(shape)}, which is over {MAX_SPARSE_ELEMENTS} elements")
    expect(all(part.ndim == 1 and part.dtype.kind == "i" for part in parts), "integer vectors for its indices")
    *pointers, indices = (part.astype(np.int64, copy=False) for part in parts)
    expect(len(shape) == 2 if pointers else shape, "the right rank")
    # An array of all zeros may have no shapes for its parts to speak of.
    wanted = (len(indices), *(() if pointers else shape[1:]))
    expect(values.shape == wanted or not (values.size or indices.size), "a value for each index")
    expect(not indices.size or 0 <= indices.min() <= indices.max() < shape[len(pointers)], "indices that lie in it")
    if not indices.size:
        return SparseArray(np.empty((0, *shape[1:]), values.dtype), indices, shape)
    for rows in pointers:
        has_ends = len(rows) == shape[0] + 1 and rows[0] == 0 and rows[-1] == len(indices)
        expect(has_ends and (rows[1:] >= rows[:-1]).all(), "row pointers that rise from 0 to the count of values")
    return SparseArray(values, indices, shape, *pointers)
