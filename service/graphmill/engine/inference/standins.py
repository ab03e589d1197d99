"""Values that stand for types while an op's function is called, and the types of its results."""

import itertools
import math
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from graphmill.engine.inference.paths import Interruption, Path, is_known_size
from graphmill.engine.inference.vartypes import (
    ABSENT,
    MOST_ENTRIES,
    MOST_ITEMS_MADE,
    UNKNOWN,
    Entry,
    Size,
    VarType,
    array_of,
)
from graphmill.engine.symbolic import is_symbolic, untraced
from graphmill.ops.values import NARROW_DTYPES, TORCH_DTYPES, EmptyArray, Ragged, Sparse, Value, dtype_name
from graphmill.program.descs import UNKNOWN_SIZE

MOST_DUMMY_ELEMENTS = 1 << 20
MOST_DISTINCT_ITEMS = 5  # in an array of unknown length. The rest repeat them
FAKE_STRINGS = torch.complex32  # a dtype that no variable has


class Unseen(Interruption):
    """Too little is known to stand in for a value."""


class Sealed:
    """A value that an op can only hand on."""


def type_of(value: Value) -> VarType:
    """Of a real value."""
    return StandIns(Path()).type_of(value)


def constant_of(given: VarType) -> Any:
    """The real value of a type whose entries are all known."""
    if given.kind == "array":
        return list(map(constant_of, given.items))
    entries, shape = given.entries or (), given.shape or ()
    if given.dtype == "string":
        return np.array(entries, object).reshape(shape)
    return torch.tensor(entries, dtype=TORCH_DTYPES[given.dtype or ""]).reshape(shape)


def _dtype_of(value: Any) -> str:
    return "string" if value.dtype is FAKE_STRINGS else dtype_name(value)


class StandIns:
    """Fake values, for one path."""

    def __init__(self, path: Path, *, rank: int | None = None, with_entries: bool = True) -> None:
        self.path, self.with_entries = path, with_entries
        self.rank = rank  # for a tensor whose own is unknown. Without one, such a tensor is sealed
        self.array_length = 0  # the least that an array of unknown length gets
        self.is_guess = False  # a failure proves nothing, since the real value may be of another sort
        self.unsure_of_kinds = False
        self._made: dict[int, tuple[Any, VarType]] = {}

    def sealed(self, given: VarType) -> Any:
        self.is_guess = True
        return self.stand_for(given)

    def stand_for(self, given: VarType) -> Any:
        return None if given.kind == "absent" else self._keep(Sealed(), given)

    def value(self, given: VarType, *, codes: bool = False) -> Any:
        """With `codes`, strings are tensors too, which serves an op that only moves them."""
        if given.kind == "absent":
            return None
        if given.kind == "array":
            return self._keep(self._array(given, codes=codes), given)
        if given.dtype is None or (given.shape is None and self.rank is None):
            return self.sealed(given)
        if given.dtype == "string" and not codes:
            raise Unseen
        shape = [
            self.size(each) for each in ((UNKNOWN_SIZE,) * (self.rank or 0) if given.shape is None else given.shape)
        ]
        counts, dtype = list(map(self.size, given.counts)), given.dtype
        if given.kind is None:
            self.is_guess = self.unsure_of_kinds = True
        if given.kind in ("tensor", None):
            is_constant = given.is_constant and dtype != "string"
            return self._keep(self.constant(given) if is_constant else self.tensor(shape, dtype), given)
        if not shape:
            raise Unseen
        if given.kind == "ragged":
            offsets = tuple(map(self.offsets, counts, [shape[0], *counts]))
            return self._keep(Ragged(self.tensor(shape, dtype), offsets), given)
        values = self.tensor(counts if given.kind == "csr" else [*counts, *shape[1:]], dtype)
        indptr = self.offsets(shape[0], counts[0]) if given.kind == "csr" else None
        return self._keep(Sparse(values, self.tensor(counts, "int64"), tuple(shape), indptr), given)

    def _array(self, given: VarType, *, codes: bool) -> list[Any]:
        if given.dtype:
            return EmptyArray(self.tensor([0, *map(self.size, given.shape or ())], given.dtype))
        if given.counts[0] >= 0:
            return [self.value(each, codes=codes) for each in given.items]
        length = self.array_length + self.path.sample((1, 0, 2, 3, 5))
        distinct = [self.value(given.items[0], codes=codes) for _ in range(min(length, MOST_DISTINCT_ITEMS))]
        return list(itertools.islice(itertools.cycle(distinct), length))

    def size(self, size: int) -> int:
        return self.path.size(size)

    def tensor(self, shape: list[int], dtype: str) -> Tensor:
        return self.path.tensor(shape, TORCH_DTYPES.get(dtype, FAKE_STRINGS))

    def constant(self, given: VarType) -> Tensor:
        return self.path.constant(given.entries or (), given.shape or (), TORCH_DTYPES[given.dtype or ""])

    def offsets(self, count: int, total: int) -> Tensor:
        return self.tensor([count + 1], "int64")

    def element(self, entry: Entry, dtype: str) -> Any:
        """As a Python value, which may be symbolic."""
        if isinstance(entry, Size):
            return self.size(entry.name)
        if entry is not None:
            return entry.decode() if isinstance(entry, bytes) else entry
        if dtype == "string":
            raise Unseen
        return self.unknown_element(dtype)

    def unknown_element(self, dtype: str) -> Any:
        if dtype == "bool":
            return not self.path.choose(2)
        return self.path.number() if "int" in dtype else self.path.sample_float()

    def entry_of(self, number: int) -> Entry:
        if not is_symbolic(number):
            return int(number)
        return Size(self.path.name_of(number)) if is_known_size(number) else None

    def given_as(self, value: object) -> VarType | None:
        """The type that `value` stands for, if it is a stand-in."""
        return self._made.get(id(value), (None, None))[1]

    def type_of(self, value: Any) -> VarType:
        if (given := self.given_as(value)) is not None:
            return given
        name_of = self.path.name_of
        match value:
            case None:
                return ABSENT
            case EmptyArray():
                return VarType("array", _dtype_of(value.stack), tuple(map(name_of, value.stack.shape[1:])), None, (0,))
            case list():
                return array_of(list(map(self.type_of, value)), MOST_ITEMS_MADE)
            case Ragged(values=Tensor() | np.ndarray() as rows):
                counts = tuple(name_of(each.shape[0] - 1) for each in value.offsets)
                return VarType("ragged", _dtype_of(rows), tuple(map(name_of, rows.shape)), None, counts)
            case Sparse():
                kind: Any = "row_sparse" if value.indptr is None else "csr"
                shape, counts = tuple(map(name_of, value.shape)), (name_of(value.indices.shape[0]),)
                return VarType(kind, dtype_name(value.values), shape, None, counts)
            case Tensor() | np.ndarray():
                shape, entries = tuple(map(name_of, value.shape)), self._entries(value)
                return VarType(None if self.unsure_of_kinds else "tensor", _dtype_of(value), shape, entries)
        return UNKNOWN

    def _entries(self, value: Any) -> tuple[Entry, ...] | None:
        if not self.with_entries or type(value) not in (Tensor, np.ndarray):
            return None
        if isinstance(value, np.ndarray):
            return tuple(value.flat) if value.size <= MOST_ENTRIES else None
        if torch._C._functorch.is_functorch_wrapped_tensor(value) or value.numel() > MOST_ENTRIES:
            return None
        if value.dtype in NARROW_DTYPES or value.is_complex():
            return None
        with untraced():
            return tuple(value.flatten().tolist())

    def _keep(self, value: Any, given: VarType) -> Any:
        self._made[id(value)] = value, given
        return value


class Dummies(StandIns):
    """Small real values, for an op that fake ones cannot pass through."""

    def __init__(self, size: int, fill: int, rank: int = 2) -> None:
        super().__init__(Path(), rank=rank, with_entries=False)
        self._size, self._fill, self._elements_left = size, fill, MOST_DUMMY_ELEMENTS

    def value(self, given: VarType, *, codes: bool = False) -> Any:
        if given.is_constant:
            return self._keep(constant_of(given), given)
        return super().value(given, codes=True)

    def size(self, size: int) -> int:
        return self._size if size < 0 else size

    def tensor(self, shape: list[int], dtype: str) -> Tensor:
        self._elements_left -= math.prod(shape)
        if self._elements_left < 0:
            raise Unseen
        if dtype == "string":
            return cast(Tensor, np.full(shape, str(self._fill).encode(), object))
        if TORCH_DTYPES[dtype] in NARROW_DTYPES:
            return torch.full(shape, self._fill, dtype=torch.int8).view(TORCH_DTYPES[dtype])
        return torch.full(shape, self._fill).to(TORCH_DTYPES[dtype])

    def offsets(self, count: int, total: int) -> Tensor:
        if count > MOST_DUMMY_ELEMENTS:
            raise Unseen
        return torch.arange(count + 1) * total // max(count, 1)

    def unknown_element(self, dtype: str) -> Any:
        return bool(self._fill) if dtype == "bool" else self._fill if "int" in dtype else float(self._fill)
