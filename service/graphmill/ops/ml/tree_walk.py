"""Finds each row's leaf in every tree at once, a level at a time.

Every branch owns two slots side by side, and each holds a copy of a child's test: a column, a threshold, and that
child's own first slot. One step is then `slot = first[slot] + (x[column[slot]] <= threshold[slot])`. A leaf's test
never holds and leads to its own slot, so rows that arrive early stay.

All comparisons take that one form. A test that NaN must pass reads the negated feature, and has its children swapped.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.ml.tree_nodes import Mode, Nodes
from graphmill.ops.schema import Floats, Ints
from graphmill.ops.tables import Keys, Table, take

MAX_SET_ENTRIES = 1 << 28  # sets times distinct members
MAX_CATEGORIES = 1 << 23  # a category's number travels as a float
CACHED_PAIRS = 1 << 16  # of a row and a tree, whose steps fit a core's cache
STEPS_BETWEEN_LOOKS = 4

_AS_IS, _NEGATED, _CATEGORY = range(3)


class Walk:
    """`roots` are the trees to walk, in the order of the result. `node_in` tells which node a slot is a copy of."""

    def __init__(self, nodes: Nodes, roots: Ints, depths: Ints) -> None:
        branches = np.flatnonzero(nodes.is_branch)
        is_set = nodes.modes[branches] == Mode.BRANCH_MEMBER
        limits, negated, swapped = _thresholds(
            nodes.modes[branches], nodes.values[branches], nodes.nan_is_true[branches]
        )
        limits[is_set], swapped[is_set] = np.nan, False
        children = np.stack([nodes.if_false[branches], nodes.if_true[branches]], 1)
        self.node_in = np.concatenate([roots, np.where(swapped[:, None], children[:, ::-1], children).ravel()])

        def by_slot(of_branches: NDArray[np.generic], at_leaves: float, dtype: type) -> NDArray[np.generic]:
            entries = np.full(len(nodes.modes), at_leaves, dtype)
            entries[branches] = of_branches
            return entries[self.node_in]

        kinds = np.where(is_set, _CATEGORY, np.where(negated, _NEGATED, _AS_IS))
        used = np.unique(keys := kinds << 32 | nodes.features[branches])
        self.columns = Columns(used & 0xFFFFFFFF, used >> 32, nodes.members)
        self.column = Table(by_slot(np.searchsorted(used, keys), 0, np.int64))
        first = by_slot(len(roots) + 2 * np.arange(len(branches)), -1, np.int32)
        self.first = Table(np.where(nodes.is_branch[self.node_in], first, np.arange(len(first), dtype=np.int32)))
        self.thresholds = {
            torch.float64: Table(by_slot(limits, np.nan, np.float64)),
            torch.float32: Table(by_slot(_rounded_down(limits), np.nan, np.float32)),
        }
        self.sets = None
        if is_set.any():
            starts, members = _sets(nodes, branches[is_set], self.columns.categories)
            self.sets = Table(by_slot(starts[branches], 0, np.int32)), Table(members)
        self.roots, self.depths = Table(np.arange(len(roots), dtype=np.int32)[:, None]), depths
        self.depth = int(depths.max())

    def step(self, slots: Tensor, values: Tensor) -> Tensor:
        passes = values <= self.thresholds[values.dtype][slots]
        if self.sets:
            starts = self.sets[0][slots]
            passes = passes | self.sets[1][starts + torch.where(starts > 0, values, 0).int()]
        return self.first[slots] + passes

    def in_step(self, columns: Tensor, slots: Tensor, steps: int) -> Tensor:
        """`slots` is [trees, rows]."""
        for _ in range(steps):
            slots = self.step(slots, columns.gather(0, self.column[slots]))
        return slots

    def blindly(self, columns: Tensor) -> Tensor:
        """The slots of the leaves, [trees, rows], by as many steps as the deepest tree needs."""
        return self.in_step(columns, self.roots.beside(columns).expand(-1, columns.shape[1]), self.depth)

    def watching(self, columns: Tensor) -> Tensor:
        """The same, a few trees at a time, and without the rows that have arrived."""
        rows, parts = columns.shape[1], []
        count = max(1, CACHED_PAIRS // max(rows, 1)) if columns.is_cpu else len(self.depths)
        for start in range(0, len(self.depths), count):
            depth = int(self.depths[start : start + count].max())
            together = depth if depth < 3 * STEPS_BETWEEN_LOOKS else 2 * STEPS_BETWEEN_LOOKS
            slots = self.in_step(columns, self.roots.beside(columns)[start : start + count].expand(-1, rows), together)
            parts.append(slots if together == depth else self._finished(columns, slots))
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def _finished(self, columns: Tensor, slots: Tensor) -> Tensor:
        rows, flat, result = columns.shape[1], columns.flatten(), slots.flatten().clone()
        active, places = result, torch.arange(len(result), device=slots.device)
        while len(kept := (self.first[active] != active).nonzero()[:, 0]):
            active, places = take(active, kept), take(places, kept)
            row = places % rows
            for _ in range(STEPS_BETWEEN_LOOKS):
                active = self.step(active, take(flat, row.add(self.column[active], alpha=rows)))
            result.index_copy_(0, places, active)
        return result.reshape(slots.shape)


class Columns:
    """What the tests read, [columns, rows]: features, negated features, and the numbers of categories."""

    def __init__(self, features: Ints, kinds: Ints, members: Floats) -> None:
        self.least_features = int(features.max(initial=-1)) + 1
        self.categories = np.unique(np.append(members, np.nan))  # NaN comes last
        expect(len(self.categories) < MAX_CATEGORIES, f"fewer than {MAX_CATEGORIES} categories", len(self.categories))
        self.keys, is_number = Keys(self.categories), kinds != _CATEGORY
        self.numeric, self.categorical = Table(features[is_number]), Table(features[~is_number])
        signs = np.where(kinds[is_number] == _NEGATED, -1, 1).astype(np.float32)
        self.signs = Table(signs[:, None]) if (signs < 0).any() else None

    def __call__(self, x: Tensor) -> Tensor:
        expect(x.shape[1] >= self.least_features, f"at least {self.least_features} features", x.shape[1])
        columns = x.t().index_select(0, self.numeric.beside(x))
        if self.signs is not None:
            columns = columns * self.signs.beside(x)
        if not self.categorical:
            return columns
        found = self.keys.find(x.t().index_select(0, self.categorical.beside(x)).double(), x.device)
        return torch.cat([columns, found.to(x.dtype)])


def _thresholds(
    modes: NDArray[np.uint8], values: Floats, nan_is_true: NDArray[np.bool_]
) -> tuple[Floats, NDArray[np.bool_], NDArray[np.bool_]]:
    """Each comparison as `y <= limit`: the limit, whether y is the negated feature, and whether it says the opposite.

    A limit of NaN is one that no number is under.
    """
    is_strict = (modes == Mode.BRANCH_LT) | (modes == Mode.BRANCH_GTE)
    high_is_true = ((modes == Mode.BRANCH_GTE) | (modes == Mode.BRANCH_GT)) & ~np.isnan(values)
    highest_low = np.where(is_strict, _below(values), values)
    nan_is_low = nan_is_true != high_is_true
    highest_negated = np.where(np.isnan(highest_low), np.inf, _below(-highest_low))
    return np.where(nan_is_low, highest_negated, highest_low), nan_is_low, high_is_true != nan_is_low


def _below(values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(values == -np.inf, np.nan, np.nextafter(values, -np.inf))


def _rounded_down(limits: Floats) -> NDArray[np.float32]:
    with np.errstate(all="ignore"):
        nearest = limits.astype(np.float32)
        return np.where(nearest > limits, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _sets(nodes: Nodes, tests: Ints, categories: Floats) -> tuple[Ints, NDArray[np.bool_]]:
    """A row of flags for each set, over the categories and the unknown one, and where each node's row starts."""
    width = len(categories) + 1
    size = len(tests) * width
    expect(size <= MAX_SET_ENTRIES, f"at most {MAX_SET_ENTRIES} sets times distinct members", size)
    starts, flags = np.zeros(len(nodes.modes), np.int64), np.zeros(1 + size, bool)
    starts[tests] = np.arange(1, 1 + size, width)
    flags[starts[nodes.member_of] + np.searchsorted(categories, nodes.members)] = True
    flags[starts[tests] + len(categories) - 1] = nodes.nan_is_true[tests]
    return starts, flags
