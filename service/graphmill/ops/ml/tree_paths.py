"""Finds the leaves of small trees with no walking: make all of a tree's tests, then see whose path they match.

That is several times the arithmetic of a walk. But it takes a handful of ops whatever the depth, and a compiler turns
it into two short loops of whole vectors, where a walk fetches every element on its own.
"""

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.schema import Array, Ints
from graphmill.ops.tables import Table, take

MAX_LEAVES = 64  # so that a tree's tests are the bits of one integer


class Paths:
    """Made from a walk's tables by slot, for the trees whose first slots are `roots`."""

    def __init__(self, roots: Ints, leaves: int, first: Ints, column: Ints, limits: dict[torch.dtype, Array]) -> None:
        # The axis that is reduced comes first, so that a compiler's vectors run along the rows, or else the trees.
        tests = np.zeros((max(leaves - 1, 1), len(roots)), np.int64)
        # For each leaf: its slot, the tests on its path, and their outcomes. Spare entries match anything, as slot 0.
        ends, masks, outcomes = np.zeros((3, leaves, len(roots)), np.int64)
        tests_seen, leaves_seen = np.zeros((2, len(roots)), np.int64)
        # The nodes of one level, in the order of their trees.
        trees, slots, mask, outcome = np.arange(len(roots)), roots, *np.zeros((2, len(roots)), np.int64)
        while len(slots):
            is_leaf = first[slots] == slots
            places = _next_places(trees[is_leaf], leaves_seen), trees[is_leaf]
            ends[places], masks[places], outcomes[places] = slots[is_leaf], mask[is_leaf], outcome[is_leaf]
            trees, slots, mask, outcome = (each[~is_leaf] for each in (trees, slots, mask, outcome))
            tests[number := _next_places(trees, tests_seen), trees] = slots
            trees, mask = trees.repeat(2), (mask | 1 << number).repeat(2)
            slots = np.stack([first[slots], first[slots] + 1], 1).ravel()
            outcome = np.stack([outcome, outcome | 1 << number], 1).ravel()

        word = np.int32 if leaves <= 32 else np.int64
        self.cells_per_row, self.columns = ends.size, Table(column[tests])
        self.limits = {dtype: Table(each[tests, None]) for dtype, each in limits.items()}
        self.bits = Table((1 << np.arange(len(tests)))[:, None, None].astype(word))
        self.masks, self.outcomes = Table(masks[..., None].astype(word)), Table(outcomes[..., None].astype(word))
        self.ends = Table(ends[..., None].astype(np.int32))

    def __call__(self, columns: Tensor) -> Tensor:
        """The slots of the leaves, [trees, rows]."""
        bits, masks, outcomes, ends = (
            each.beside(columns) for each in (self.bits, self.masks, self.outcomes, self.ends)
        )
        passes = take(columns, self.columns.beside(columns)) <= self.limits[columns.dtype].beside(columns)
        passed = torch.where(passes, bits, 0).sum(0, dtype=bits.dtype)
        return torch.where((passed & masks) == outcomes, ends, 0).amax(0)


def _next_places(trees: Ints, seen: Ints) -> Ints:
    """For sorted `trees`, the next free places in their columns. Adds them to `seen`."""
    places = seen[trees] + np.arange(len(trees)) - np.searchsorted(trees, trees)
    np.add.at(seen, trees, 1)
    return places
