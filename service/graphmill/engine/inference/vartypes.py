"""What is known of a variable before a run.

A negative size is unknown. -1 has nothing to do with any other size. Each number below -1 names one unknown size, so
that two tensors are known to share it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from graphmill.program.descs import UNKNOWN_SIZE, Kind, VarDesc
from graphmill.program.kinds import ANY_TENSOR, OPTIONAL, SEQUENCE

MOST_ENTRIES = 64
MOST_ITEMS = 1024  # of the variables in one slot
MOST_ITEMS_MADE = 64  # of an array that an op gives. Each op of a chain that grows one costs its length


class Size(msgspec.Struct, frozen=True):
    """An element that is an unknown size."""

    name: int


type Entry = bool | int | float | bytes | Size | None


class VarType(msgspec.Struct, frozen=True, cache_hash=True):
    """None is what is not known. `dtype` and `shape` are those of a ragged tensor's rows, or of the elements that an
    empty array lacks.
    """

    kind: Kind | Literal["absent"] | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    entries: tuple[Entry, ...] | None = None  # of a small tensor, flat
    # The sequences of each level of offsets, the entries of a sparse tensor, or the length of an array.
    counts: tuple[int, ...] = ()
    items: tuple["VarType", ...] = ()  # of an array. If its length is unknown, one that stands for them all

    @property
    def is_constant(self) -> bool:
        return self.entries is not None and not any(each is None or isinstance(each, Size) for each in self.entries)

    @property
    def is_small(self) -> bool:
        return self.shape is not None and min(self.shape, default=0) >= 0 and math.prod(self.shape) <= MOST_ENTRIES

    @property
    def is_exact(self) -> bool:
        """Whether its kind, dtype and all its sizes are known or named."""
        known = self.kind in ("array", "absent") or None not in (self.kind, self.dtype, self.shape)
        return known and UNKNOWN_SIZE not in (*(self.shape or ()), *self.counts) and all(x.is_exact for x in self.items)

    @property
    def element(self) -> "VarType":
        """What an array's items have in common. Any other value is its own element."""
        if self.kind != "array":
            return self
        return VarType("tensor", self.dtype, self.shape) if self.dtype else join_all(self.items)

    @property
    def open_shape(self) -> tuple[int, ...] | None:
        return self.shape and tuple(max(size, UNKNOWN_SIZE) for size in self.shape)

    def __str__(self) -> str:
        if self.kind == "array":
            return f"array of {self.element}"
        shape = "" if self.shape is None else list(self.open_shape or ())
        kind = f"{self.kind} " * (self.kind not in ("tensor", None))
        return "absent" if self.kind == "absent" else f"{kind}{self.dtype or 'unknown'}{shape}"


UNKNOWN = VarType()
ABSENT = VarType("absent")


def array_of(items: Sequence[VarType], most: int = MOST_ITEMS) -> VarType:
    if len(items) > most:
        return open_array(join_all(items))
    return VarType("array", counts=(len(items),), items=tuple(items))


def open_array(item: VarType) -> VarType:
    return VarType("array", counts=(UNKNOWN_SIZE,), items=(item,))


def declared_type(var: VarDesc) -> VarType:
    if var.dtype and var.dtype.startswith(OPTIONAL):
        return UNKNOWN
    if var.dtype and var.dtype.startswith(SEQUENCE):
        return open_array(declared_type(VarDesc("", var.dtype.removeprefix(SEQUENCE))))
    dtype = None if var.dtype == ANY_TENSOR else var.dtype
    if var.kind == "array":
        return open_array(VarType("tensor", dtype, var.shape))
    counts = (UNKNOWN_SIZE,) * (var.levels if var.kind == "ragged" else var.kind != "tensor")
    return VarType(var.kind, dtype, var.shape, None, counts)


def join(one: VarType, other: VarType) -> VarType:
    """What holds for a value of either type."""
    if one == other:
        return one
    if one.kind == other.kind == "array":
        if one.counts == other.counts:
            return VarType("array", counts=one.counts, items=tuple(map(join, one.items, other.items)))
        return open_array(join_all(one.items + other.items))
    if "array" in (one.kind, other.kind):
        return UNKNOWN
    if "absent" in (one.kind, other.kind):
        present = other if one.kind == "absent" else one  # as where a branch leaves a variable unset
        return VarType(None, present.dtype, present.shape)
    dtype, shape = one.dtype if one.dtype == other.dtype else None, _join_sizes(one.shape, other.shape)
    if one.kind != other.kind or (counts := _join_sizes(one.counts, other.counts)) is None:
        return VarType(None, dtype, shape)
    entries = None
    if dtype and one.shape == other.shape and one.entries and other.entries:
        entries = tuple(a if a == b else None for a, b in zip(one.entries, other.entries, strict=True))
    return VarType(one.kind, dtype, shape, entries if any(x is not None for x in entries or ()) else None, counts)


def join_all(types: Iterable[VarType]) -> VarType:
    joined = None
    for each in types:
        joined = each if joined is None else join(joined, each)
    return joined or UNKNOWN


def _join_sizes(one: tuple[int, ...] | None, other: tuple[int, ...] | None) -> tuple[int, ...] | None:
    if one is None or other is None or len(one) != len(other):
        return None
    return tuple(a if a == b else UNKNOWN_SIZE for a, b in zip(one, other, strict=True))


def shapes_agree(one: tuple[int, ...] | None, other: tuple[int, ...] | None) -> bool:
    """Whether some tensor has both."""
    if one is None or other is None:
        return True
    return len(one) == len(other) and all(a == b or min(a, b) < 0 for a, b in zip(one, other, strict=True))


def narrowed(found: VarType, dtype: str | None, shape: tuple[int, ...] | None) -> VarType:
    """With its gaps filled from a dtype and a shape that agree with it."""
    if found.kind == "array":
        return replace(found, items=tuple(narrowed(each, dtype, shape) for each in found.items))
    if found.shape is not None and shape is not None:
        shape = tuple(b if a < 0 <= b else a for a, b in zip(found.shape, shape, strict=True))
    return replace(found, dtype=found.dtype or dtype, shape=found.shape if shape is None else shape)


def renamed(given: VarType, rename: Callable[[int], int]) -> VarType:
    """With each unknown size under another name. Those of an open array's item stand for many, and stay -1."""

    def sizes(old: tuple[int, ...]) -> tuple[int, ...]:
        return tuple([size if size >= 0 else rename(size) for size in old])

    shape, entries = given.shape and sizes(given.shape), given.entries
    if entries and not given.is_constant:
        entries = tuple(Size(rename(each.name)) if isinstance(each, Size) else each for each in entries)
    if not given.counts:
        return VarType(given.kind, given.dtype, shape, entries)
    if given.kind == "array" and given.counts[0] < 0:
        return open_array(renamed(given.items[0], lambda size: size if size == UNKNOWN_SIZE else rename(size)))
    items = tuple(renamed(each, rename) for each in given.items)
    return VarType(given.kind, given.dtype, shape, entries, sizes(given.counts), items)


def without_entries(given: VarType) -> VarType:
    if given.entries is None and not given.items:
        return given
    return replace(given, entries=None, items=tuple(map(without_entries, given.items)))


def without_sizes(given: VarType) -> VarType:
    if given.kind == "array":
        return open_array(without_sizes(given.element))
    shape = given.shape and (UNKNOWN_SIZE,) * len(given.shape)
    return VarType(given.kind, given.dtype, shape, None, (UNKNOWN_SIZE,) * len(given.counts))


def not_empty(given: VarType) -> VarType:
    """With 1 for each size of 0, and no entries."""
    if given.kind == "array":
        return array_of([not_empty(given.element)]) if given.dtype else given
    shape, counts = given.shape and tuple(size or 1 for size in given.shape), tuple(size or 1 for size in given.counts)
    return VarType(given.kind, given.dtype, shape, None, counts)


class Renaming:
    """Numbers unknown sizes in the order that they appear, so that types which differ only in names become equal."""

    def __init__(self, types: Iterable[VarType]) -> None:
        self._new = {UNKNOWN_SIZE: UNKNOWN_SIZE}
        self.types = tuple([renamed(each, self._number) for each in types])

    def _number(self, size: int) -> int:
        return self._new.setdefault(size, -1 - len(self._new))

    def apply(self, types: Iterable[VarType]) -> tuple[VarType, ...]:
        """A name that none of the first types has becomes -1."""
        return tuple(renamed(each, lambda size: self._new.get(size, UNKNOWN_SIZE)) for each in types)

    def undo(self, types: Iterable[VarType]) -> list[VarType]:
        old = list(self._new)
        return [renamed(each, lambda size: old[-1 - size]) for each in types]
