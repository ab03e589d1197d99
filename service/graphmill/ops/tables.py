"""Constants that an op prepares once from its attributes, and looks things up in."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.coded import Coded, choose, look_up
from graphmill.ops.schema import Array
from graphmill.ops.values import Strings, dtype_name


class Table:
    """An array of numbers, on whichever device asks for it. Any thread may."""

    def __init__(self, array: Array) -> None:
        self._host = torch.from_numpy(np.require(array, requirements="C"))
        self._copies = {self._host.device: self._host}

    def __len__(self) -> int:
        return len(self._host)

    def beside(self, other: Tensor) -> Tensor:
        if (copy := self._copies.get(other.device)) is None:
            copy = self._host.to(other.device)
            if type(copy) is Tensor:  # a trace's copy is fake, and its plan will hold the real one
                self._copies[other.device] = copy
        return copy

    def __getitem__(self, index: Tensor) -> Tensor:
        """Along the first axis. The index must be valid."""
        return take(self.beside(index), index)


def take(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, by the kernel that is fastest outside compiled code."""
    return table.index_select(0, index.flatten()).reshape((*index.shape, *table.shape[1:]))


class Choices:
    """Numbers or strings to choose among, such as a classifier's labels."""

    def __init__(self, values: Array) -> None:
        self._values = values if values.dtype == object else Table(values)
        self._are_positions = values.dtype == np.int64 and np.array_equal(values, np.arange(len(values)))

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Tensor) -> Tensor | Strings | Coded:
        if self._are_positions:
            return index
        return self._values[index] if isinstance(self._values, Table) else choose(self._values, index)


class Keys:
    """Finds numbers or strings in a list of them. NaN finds NaN, and what is missing gets the list's length."""

    def __init__(self, keys: Array, *, repeated: Literal["first", "last"] = "last") -> None:
        self.missing, self._are_strings = len(keys), keys.dtype == object
        positions = np.arange(len(keys))[:: 1 if repeated == "first" else -1]
        if self._are_strings:
            self._words = dict(zip(keys[positions[::-1]].tolist(), positions[::-1].tolist(), strict=True))
            return
        self._are_floats = keys.dtype.kind == "f"
        distinct, first = np.unique(keys[positions], return_index=True)
        is_number = distinct == distinct
        self._nan = self.missing if is_number.all() else int(positions[first[-1]])
        # Past the last key lies one that leads nowhere.
        self._sorted = Table(distinct[is_number])
        self._padded = Table(np.append(distinct[is_number], keys.dtype.type(0)))
        self._positions = Table(np.append(positions[first[is_number]], self.missing))

    def find(self, x: Tensor | Strings | Coded, device: torch.device) -> Tensor:
        if self._are_strings:
            if isinstance(x, Tensor):
                raise Mismatch("strings", dtype_name(x), x)
            return look_up(x, self._words, self.missing, device)
        if not isinstance(x, Tensor):
            raise Mismatch("numbers", "strings", x)
        kind = "floating-point numbers" if self._are_floats else "integers"
        expect(x.is_floating_point() == self._are_floats, kind, dtype_name(x), x)
        place = torch.searchsorted(self._sorted.beside(x), x.contiguous())
        found = torch.where(self._padded[place] == x, self._positions[place], self.missing)
        return found if self._nan == self.missing else torch.where(x.isnan(), self._nan, found)


def one_of(**attributes: Array) -> Array:
    """The one of these alternatives that the node gives."""
    given = [array for array in attributes.values() if array.size]
    expect(len(given) == 1, f"values in one of {', '.join(attributes)}", f"them in {len(given)}")
    return given[0]


def expect_length(length: int, **attributes: Array) -> None:
    for name, array in attributes.items():
        expect(len(array) == length, f"{length} values in {name!r}", len(array))


def expect_below(limit: int, **attributes: Array) -> None:
    """For indices."""
    for name, array in attributes.items():
        if (wrong := array[(array < 0) | (array >= limit)]).size:
            raise Mismatch(f"values from 0 to {limit - 1} in {name!r}", wrong[0])
