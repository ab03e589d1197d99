"""Finds each row's leaf in every tree at once, a level at a time.

Every branch owns two slots side by side, and each holds a copy of a child's test: a column, a limit, and that child's
own first slot. One step is then `slot = first[slot] + (columns[column[slot]] <= limit[slot])`. A leaf's test never
holds and leads to its own slot, so rows that arrive early stay.
"""

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import data_is_hidden
from graphmill.ops.fusing import will_be_fused
from graphmill.ops.ml.tree_columns import rounded_down, tests_of
from graphmill.ops.ml.tree_nodes import Nodes
from graphmill.ops.ml.tree_paths import MAX_LEAVES, Paths
from graphmill.ops.schema import Array, Ints
from graphmill.ops.tables import Table

CACHED_PAIRS = 1 << 16  # of a row and a tree, whose steps fit a core's cache
STAGE = 4  # steps between two droppings of the trees, or the rows, that have arrived
FIRST_STAGE = 8
FEW_CELLS = 1 << 16  # rows times leaves, up to which the number of ops costs more than their work
MAX_PATHS = 1 << 21


class Walk:
    """`roots` are the trees to walk, in the order of the result. `node_in` tells which node a slot is a copy of."""

    def __init__(self, nodes: Nodes, roots: Ints, depths: Ints) -> None:
        branches, by_depth = np.flatnonzero(nodes.is_branch), np.argsort(depths, kind="stable")
        tests, self.columns = tests_of(nodes, branches)
        children = np.stack([nodes.if_false[branches], nodes.if_true[branches]], 1)
        children = np.where(tests.say_opposite[:, None], children[:, ::-1], children)
        self.node_in = np.concatenate([roots[by_depth], children.ravel()])
        self.depths, self.depth = depths[by_depth], int(depths.max())
        self.roots, self.places = Table(np.arange(len(roots))[:, None]), Table(np.argsort(by_depth))

        def by_slot(of_branches: Array, at_leaves: float, dtype: type) -> Array:
            entries: Array = np.full(len(nodes.modes), at_leaves, dtype)
            entries[branches] = of_branches
            return entries.take(self.node_in)

        first = by_slot(len(roots) + 2 * np.arange(len(branches)), -1, np.int64)
        first, column = np.where(first < 0, np.arange(len(first)), first), by_slot(tests.columns, 0, np.int64)
        limits = {
            torch.float64: by_slot(tests.limits, np.nan, np.float64),
            torch.float32: by_slot(rounded_down(tests.limits), np.nan, np.float32),
        }
        self.first, self.column = Table(first), Table(column)
        self.limits = {dtype: Table(each) for dtype, each in limits.items()}
        self.paths = None
        if self.depth < MAX_LEAVES:
            leaves = nodes.gathered(np.ones(len(nodes.modes)), np.add)
            if leaves.max() <= MAX_LEAVES and leaves.max() * len(roots) <= MAX_PATHS:
                self.paths = Paths(np.argsort(by_depth), int(leaves.max()), first, column, limits)

    def __call__(self, x: Tensor) -> Tensor:
        """The slots of the leaves, [trees, rows]."""
        columns, rows = self.columns(x), x.shape[0]
        # A trace's rows are symbolic unless there is one, and no plan should end at some number of them.
        is_few = isinstance(rows, int) and self.paths and rows * self.paths.cells_per_row <= FEW_CELLS
        if self.paths and (is_few or will_be_fused()):
            return self.paths(columns)
        return self._blindly(columns) if data_is_hidden() else self._watching(columns)

    def _blindly(self, columns: Tensor) -> Tensor:
        """By as many steps as each tree's depth may need."""
        slots, arrived, done, steps = self.roots.beside(columns).expand(-1, columns.shape[1]), [], 0, 0
        while done < len(self.depths):
            stage = min(STAGE if steps else FIRST_STAGE, self.depth - steps)
            slots, steps = self._stepped(columns, slots, stage), steps + stage
            if count := int((self.depths <= steps).sum()) - done:
                arrived.append(slots[:count])
                slots, done = slots[count:], done + count
        return self._in_order(arrived)

    def _watching(self, columns: Tensor) -> Tensor:
        """A few trees at a time, and without the rows that have arrived."""
        roots, arrived, rows = self.roots.beside(columns), [], columns.shape[1]
        count = max(1, CACHED_PAIRS // max(rows, 1)) if columns.is_cpu else len(self.depths)
        for start in range(0, len(self.depths), count):
            depth = int(self.depths[start : start + count][-1])
            steps = depth if depth <= FIRST_STAGE + STAGE else FIRST_STAGE
            slots = self._stepped(columns, roots[start : start + count].expand(-1, rows), steps)
            arrived.append(slots if steps == depth else self._finished(columns, slots))
        return self._in_order(arrived)

    def _tables(self, like: Tensor) -> list[Tensor]:
        return [table.beside(like) for table in (self.first, self.column, self.limits[like.dtype])]

    def _stepped(self, columns: Tensor, slots: Tensor, steps: int) -> Tensor:
        first, column, limit = (table.expand(slots.shape[0], -1) for table in self._tables(columns))
        for _ in range(steps):
            values = columns.gather(0, column.gather(1, slots))
            slots = first.gather(1, slots) + (values <= limit.gather(1, slots))
        return slots

    def _finished(self, columns: Tensor, slots: Tensor) -> Tensor:
        (first, column, limit), rows, flat = self._tables(columns), columns.shape[1], columns.flatten()
        result = active = slots.flatten().clone()
        places = torch.arange(len(result), device=slots.device)
        while len(kept := (first.gather(0, active) != active).nonzero()[:, 0]):
            active, places = active.gather(0, kept), places.gather(0, kept)
            row = places % rows
            for _ in range(STAGE):
                values = flat.gather(0, row.add(column.gather(0, active), alpha=rows))
                active = first.gather(0, active) + (values <= limit.gather(0, active))
            result.scatter_(0, places, active)
        return result.reshape(slots.shape)

    def _in_order(self, parts: list[Tensor]) -> Tensor:
        slots = torch.cat(parts) if len(parts) > 1 else parts[0]
        return slots.index_select(0, self.places.beside(slots))
