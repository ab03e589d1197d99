"""The nodes of a tree ensemble, checked and put in one form, whichever op they came from.

Branches may share a child, as exporters make them do for a test against a set. All work is on whole arrays, since an
ensemble may have millions of nodes.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.schema import EMPTY, Array, Floats, Ints
from graphmill.ops.tables import expect_below, expect_length

MAX_DEPTH = 20_000
MAX_ID = 1 << 31


class Mode(IntEnum):
    """The numbers are TreeEnsemble's, which has none for a leaf."""

    BRANCH_LEQ = 0
    BRANCH_LT = 1
    BRANCH_GTE = 2
    BRANCH_GT = 3
    BRANCH_EQ = 4
    BRANCH_NEQ = 5
    BRANCH_MEMBER = 6
    LEAF = 7


def modes_of(given: Array) -> NDArray[np.uint8]:
    """From names or numbers."""
    if given.dtype == object:
        codes = {mode.name.encode(): mode.value for mode in Mode}
        if unknown := set(given.tolist()) - codes.keys():
            raise Mismatch(f"modes among {', '.join(Mode.__members__)}", repr(min(unknown)[:40].decode("latin-1")))
        return np.array([codes[name] for name in given.tolist()], np.uint8)
    expect(given.dtype.kind in "iu", "names or whole numbers in 'nodes_modes'", given.dtype)
    expect_below(len(Mode), nodes_modes=given)
    return given.astype(np.uint8)


class NodeIds:
    """Finds a node's position from the ids of its tree and of itself."""

    def __init__(self, trees: Ints, nodes: Ints) -> None:
        expect_below(MAX_ID, nodes_treeids=trees, nodes_nodeids=nodes)
        keys = trees * MAX_ID + nodes
        self.order = np.argsort(keys, kind="stable")
        self.keys = keys[self.order]
        if (twice := self.order[1:][self.keys[1:] == self.keys[:-1]]).size:
            raise Mismatch("each node once", f"node {nodes[twice[0]]} of tree {trees[twice[0]]} twice")

    def find(self, trees: Ints, nodes: Ints, name: str) -> Ints:
        keys = trees * MAX_ID + nodes
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        wrong = (self.keys[places] != keys) | (np.minimum(trees, nodes) < 0) | (np.maximum(trees, nodes) >= MAX_ID)
        if wrong.any():
            raise Mismatch(f"nodes that exist in {name!r}", f"node {nodes[wrong][0]} of tree {trees[wrong][0]}")
        return self.order[places]


@dataclass
class Nodes:
    """Most arrays have an entry per node. A leaf is its own child."""

    modes: NDArray[np.uint8]
    features: Ints
    values: Floats
    nan_is_true: NDArray[np.bool_]
    if_true: Ints
    if_false: Ints
    roots: Ints
    # The members of the sets that nodes test against, and for each the node.
    members: Floats = field(default_factory=EMPTY.copy)
    member_of: Ints = field(default_factory=EMPTY.copy)

    def __post_init__(self) -> None:
        self.is_branch = self.modes != Mode.LEAF
        expect_below(MAX_ID, nodes_featureids=self.features[self.is_branch])
        parents = count_parents(self.is_branch, self.if_true, self.if_false)
        self.levels = self._levels(parents.copy())
        self._make_sets(parents)

    def _levels(self, waiting: Ints) -> list[Ints]:
        """The branches, each on a later level than all of its parents."""
        levels: list[Ints] = []
        level = np.flatnonzero(self.is_branch & (waiting == 0))
        while level.size:
            expect(len(levels) < MAX_DEPTH, f"trees at most {MAX_DEPTH} deep", "a deeper one")
            levels.append(level)
            children, counts = np.unique([self.if_true[level], self.if_false[level]], return_counts=True)
            waiting[children] -= counts
            level = children[self.is_branch[children] & (waiting[children] == 0)]
        if (stuck := np.flatnonzero(self.is_branch & (waiting > 0))).size:
            raise Mismatch("trees", f"a cycle at or above the node in position {stuck[0]}")
        return levels

    def _make_sets(self, parents: Ints) -> None:
        """Every test for equality becomes one against a set, and a chain of them with one true child a single test."""
        unequal = self.modes == Mode.BRANCH_NEQ
        equal = np.flatnonzero(unequal | (self.modes == Mode.BRANCH_EQ))
        if not equal.size:
            return
        self.if_true[unequal], self.if_false[unequal] = self.if_false[unequal], self.if_true[unequal]
        self.nan_is_true[unequal] = False  # NaN differs from everything
        self.modes[equal] = Mode.BRANCH_MEMBER
        head, follower = np.arange(len(self.modes)), self.if_false.copy()
        is_set = self.modes == Mode.BRANCH_MEMBER
        is_private = parents + np.bincount(self.roots, minlength=len(parents)) == 1
        goes_on = is_set & is_set[follower] & is_private[follower]
        goes_on &= (self.features[follower] == self.features) & (self.if_true[follower] == self.if_true)
        for level in self.levels:
            links = level[goes_on[level]]
            heads, tails = head[links], follower[links]
            head[tails], self.if_false[heads] = heads, follower[tails]
            self.nan_is_true[heads] |= self.nan_is_true[tails]
        self.members = np.concatenate([self.members, self.values[equal]])
        self.member_of = head[np.concatenate([self.member_of, equal])]
        self.is_branch &= head == np.arange(len(head))
        self.levels = [level[self.is_branch[level]] for level in self.levels]

    def gathered(self, at_leaves: Array, combine: np.ufunc, *, step: int = 0) -> Array:
        """For each tree, its leaves' entries combined from below, with `step` added at each branch."""
        entries = at_leaves.copy()
        for level in reversed(self.levels):
            entries[level] = combine(entries[self.if_true[level]], entries[self.if_false[level]]) + step
        return entries[self.roots]


def count_parents(is_branch: NDArray[np.bool_], if_true: Ints, if_false: Ints) -> Ints:
    return np.bincount(np.concatenate([if_true[is_branch], if_false[is_branch]]), minlength=len(is_branch))


def nan_flags(given: Ints, count: int) -> NDArray[np.bool_]:
    if given.size:
        expect_length(count, nodes_missing_value_tracks_true=given)
    flags: NDArray[np.bool_] = given != 0 if given.size else np.zeros(count, bool)
    return flags
