"""A tree ensemble's scores: the weights of the leaves that a row reaches, combined over the trees."""

import math
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import data_is_hidden, expect
from graphmill.ops.fusing import in_whole_vectors
from graphmill.ops.ml.scores import as_rows
from graphmill.ops.ml.tree_nodes import Mode, Nodes
from graphmill.ops.ml.tree_walk import Walk
from graphmill.ops.schema import Floats, Ints
from graphmill.ops.tables import Table

type Aggregate = Literal["AVERAGE", "SUM", "MIN", "MAX"]

MAX_TARGETS = 1 << 20
MAX_EMPTY_WEIGHTS = 1 << 26  # in the table of leaves times targets
# A traced walk holds every row and tree at once, and takes all of its steps. Larger ones are left to the interpreter.
MAX_TRACED_DEPTH = 64
MAX_TRACED_CELLS = 1 << 25
CELLS_AT_ONCE = 1 << 22

_COMBINE: dict[Aggregate, tuple[np.ufunc, float]] = {
    "AVERAGE": (np.add, 0.0),
    "SUM": (np.add, 0.0),
    "MIN": (np.minimum, math.inf),
    "MAX": (np.maximum, -math.inf),
}


class Weights(NamedTuple):
    """Each is what one leaf adds to one target."""

    nodes: Ints
    targets: Ints
    values: Floats


class Forest:
    """Scores are float64, so that they round to the same float32 in whatever order a tier adds them.

    Where each tree serves one target, as in boosting, the trees form a group per target and a leaf has one weight.
    Otherwise they form one group, and a leaf has a row of weights.
    """

    def __init__(self, nodes: Nodes, weights: Weights, targets: int, aggregate: Aggregate) -> None:
        expect(0 < targets <= MAX_TARGETS, f"from 1 to {MAX_TARGETS} targets", targets)
        self.aggregate, self.trees, self.targets = aggregate, len(nodes.roots), targets
        order = _grouped(nodes, weights, targets)
        self.groups, self.width = (1, targets) if order is None else (targets, 1)
        order = np.arange(self.trees) if order is None else order
        # Gaps in the groups are filled with the last node: a leaf with no weight.
        roots = np.append(nodes.roots, len(nodes.modes) - 1)[order]
        depths = np.append(nodes.gathered(np.zeros(len(nodes.modes), np.int64), np.maximum, step=1), 0)[order]
        self.walk = Walk(nodes, roots, depths)
        self.cells_per_row = max(len(order) * self.width, self.walk.columns.count)

        is_leaf = nodes.modes == Mode.LEAF
        leaf_of, size = (np.cumsum(is_leaf, dtype=np.int32) - 1).clip(0), int(is_leaf.sum()) * self.width
        most = MAX_EMPTY_WEIGHTS + len(weights.values)
        expect(size <= most, f"at most {most} leaves times targets", size)
        combine, self.neutral = _COMBINE[aggregate]
        table = np.full(size, self.neutral)
        with np.errstate(all="ignore"):
            places = leaf_of[weights.nodes].astype(np.int64) * self.width + weights.targets % self.width
            combine.at(table, places, weights.values)
            narrow = table.astype(np.float32)
        by_leaf = narrow if (narrow == table).all() else table
        if self.width == 1:
            self.leaves, self.weights = None, Table(by_leaf[leaf_of[self.walk.node_in]])
        else:
            self.leaves, self.weights = Table(leaf_of[self.walk.node_in]), Table(by_leaf.reshape(-1, self.width))
        del self.walk.node_in

    def __call__(self, x: Tensor) -> Tensor:
        """[rows, targets]"""
        x = as_rows(x if x.dtype == torch.float64 else x.float())
        if data_is_hidden():
            if self.walk.depth > MAX_TRACED_DEPTH or x.shape[0] * self.cells_per_row > MAX_TRACED_CELLS:
                x.sum().item()  # tells the tracer that what follows depends on data
            return self._scores(self.walk(in_whole_vectors(x)))[: x.shape[0]]
        scores = [self._scores(self.walk(part)) for part in x.split(max(1, CELLS_AT_ONCE // self.cells_per_row))]
        return torch.cat(scores) if len(scores) > 1 else scores[0]

    def _scores(self, slots: Tensor) -> Tensor:
        if self.leaves is None:
            weights, axis = torch.unflatten(self.weights[slots], 0, (self.groups, -1)), 1
        else:
            weights, axis = self.weights[self.leaves[slots]], 0
        if self.aggregate in ("MIN", "MAX"):
            scores = (weights.amin(axis) if self.aggregate == "MIN" else weights.amax(axis)).double()
            scores = scores.masked_fill(scores == self.neutral, 0)
        else:
            scores = weights.sum(axis, dtype=torch.float64)
        scores = scores.t() if self.leaves is None else scores
        return scores / self.trees if self.aggregate == "AVERAGE" else scores


def _grouped(nodes: Nodes, weights: Weights, targets: int) -> Ints | None:
    """The trees in runs of one length, a run per target, with -1 for gaps. None if they do not part evenly enough."""
    if targets == 1:
        return np.arange(len(nodes.roots))
    lowest, highest = np.full(len(nodes.modes), targets), np.zeros(len(nodes.modes), np.int64)
    np.minimum.at(lowest, weights.nodes, weights.targets)
    np.maximum.at(highest, weights.nodes, weights.targets)
    served = nodes.gathered(highest, np.maximum)
    counts = np.bincount(served, minlength=targets)
    if (nodes.gathered(lowest, np.minimum) < served).any() or counts.max() * targets > 2 * len(served) + targets:
        return None
    order = np.full((targets, counts.max()), -1)
    order[np.arange(counts.max()) < counts[:, None]] = np.argsort(served, kind="stable")
    return order.ravel()
