"""Puts every test of a tree ensemble in one form: `column <= limit`, which NaN fails.

A column is a feature, a negated feature (for a test that NaN must pass), or whether a feature is in a set.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.fusing import stored
from graphmill.ops.ml.tree_nodes import Mode, Nodes
from graphmill.ops.schema import Floats, Ints
from graphmill.ops.tables import Keys, Table

MAX_SET_ENTRIES = 1 << 28  # sets times distinct members


class Tests(NamedTuple):
    """An entry per branch."""

    columns: Ints
    limits: Floats
    say_opposite: NDArray[np.bool_]


def tests_of(nodes: Nodes, branches: Ints) -> tuple[Tests, "Columns"]:
    modes, features = nodes.modes[branches], nodes.features[branches]
    limits, is_negated, say_opposite = _thresholds(modes, nodes.values[branches], nodes.nan_is_true[branches])
    is_set, positions = modes == Mode.BRANCH_MEMBER, np.zeros(len(branches), np.int64)
    limits[is_set], say_opposite[is_set] = 0, True
    count, read = 1, []
    for chosen in (~is_set & ~is_negated, ~is_set & is_negated):
        read.append(np.unique(features[chosen]))
        positions[chosen] = count + np.searchsorted(read[-1], features[chosen])
        count += len(read[-1])
    sets = Sets(nodes, branches[is_set])
    positions[is_set] = count + sets.position_of_test
    return Tests(positions, limits, say_opposite), Columns(read[0], read[1], sets, int(features.max(initial=-1)) + 1)


class Sets:
    """The distinct pairs of a feature and a set that branches ask about."""

    def __init__(self, nodes: Nodes, tests: Ints) -> None:
        categories = np.unique(np.append(nodes.members, np.nan))  # NaN comes last, and then the unknown one
        size = len(tests) * (len(categories) + 1)
        expect(size <= MAX_SET_ENTRIES, f"at most {MAX_SET_ENTRIES} sets times distinct members", size)
        flags = np.zeros((len(tests), len(categories) + 1), bool)
        flags[np.searchsorted(tests, nodes.member_of), np.searchsorted(categories, nodes.members)] = True
        flags[:, -2] = nodes.nan_is_true[tests]
        features, feature_of = np.unique(nodes.features[tests], return_inverse=True)
        seen: dict[tuple[int, bytes], int] = {}
        pairs = zip(feature_of.tolist(), map(bytes, np.packbits(flags, 1)), strict=True)
        self.position_of_test = np.array([seen.setdefault(pair, len(seen)) for pair in pairs], np.int64)
        distinct = np.unique(self.position_of_test, return_index=True)[1]
        self.categories, self.features = Keys(categories), Table(features)
        self.flags, self.feature_of = Table(flags[distinct]), Table(feature_of[distinct])

    def __call__(self, features: Tensor) -> Tensor:
        values = features.index_select(0, self.features.beside(features)).double()
        found = stored(self.categories.find(values, values.device)).index_select(0, self.feature_of.beside(values))
        return self.flags.beside(values).gather(1, found).to(features.dtype)


class Columns:
    """Turns [rows, features] into [columns, rows]. The first column is zeros, for leaves to read."""

    def __init__(self, plain: Ints, negated: Ints, sets: Sets, least_features: int) -> None:
        self.plain, self.negated, self.sets, self.least_features = Table(plain), Table(negated), sets, least_features
        self.count = 1 + len(plain) + len(negated) + len(sets.flags)

    def __call__(self, x: Tensor) -> Tensor:
        expect(x.shape[1] >= self.least_features, f"at least {self.least_features} features", x.shape[1])
        # A compiler stores what it must join, so it does not compute the columns again at each step.
        features, parts = x.t(), [x.new_zeros((1, x.shape[0]))]
        if self.plain:
            parts.append(features.index_select(0, self.plain.beside(x)))
        if self.negated:
            parts.append(-features.index_select(0, self.negated.beside(x)))
        if self.sets.flags:
            parts.append(self.sets(features))
        return torch.cat(parts)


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


def rounded_down(limits: Floats) -> NDArray[np.float32]:
    """The limits that part float32 values in the same way."""
    with np.errstate(all="ignore"):
        nearest = limits.astype(np.float32)
        return np.where(nearest > limits, np.nextafter(nearest, np.float32(-np.inf)), nearest)
