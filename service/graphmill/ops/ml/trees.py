"""The three ops for tree ensembles. Each lays its nodes out in its own way, and `Forest` runs them all."""

import math
from collections.abc import Iterable
from typing import Any, Literal, cast

import numpy as np
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.ml.forest import Aggregate, Forest, Weights
from graphmill.ops.ml.scores import Classification, Transform, both_classes, transformed, transformed_columns
from graphmill.ops.ml.tree_nodes import Mode, NodeIds, Nodes, count_parents, modes_of, nan_flags
from graphmill.ops.registry import ml
from graphmill.ops.schema import EMPTY, Array, Floats, Ints
from graphmill.ops.tables import Choices, Table, expect_below, expect_length, one_of
from graphmill.ops.values import Strings

_AGGREGATES: tuple[Aggregate, ...] = ("AVERAGE", "SUM", "MIN", "MAX")
_TRANSFORMS: tuple[Transform, ...] = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")

type NodeArrays = tuple[Array, Ints, Floats, Array, Ints, Ints]


def _with_leaves(
    leaves: int, modes: Array, features: Ints, values: Floats, nan_is_true: Array, if_true: Ints, if_false: Ints
) -> NodeArrays:
    """The arrays of `Nodes`, with more leaves at the end, and after those the one that `Forest` fills gaps with."""
    added = len(modes) + np.arange(leaves + 1)
    tails = np.full(leaves + 1, Mode.LEAF, np.uint8), *(np.zeros(leaves + 1, bool),) * 3, added, added
    given = modes, features, values, nan_is_true, if_true, if_false
    pairs: Iterable[tuple[Any, Any]] = zip(given, tails, strict=True)
    return cast("NodeArrays", tuple(np.concatenate(pair) for pair in pairs))


@ml.op(since=5)
class TreeEnsemble:
    """Each target's leaf weights, combined over the trees."""

    def __init__(
        self,
        *,
        tree_roots: Ints,
        nodes_modes: Array,
        nodes_featureids: Ints,
        nodes_splits: Floats,
        nodes_truenodeids: Ints,
        nodes_trueleafs: Ints,
        nodes_falsenodeids: Ints,
        nodes_falseleafs: Ints,
        nodes_missing_value_tracks_true: Ints = EMPTY,
        nodes_hitrates: Floats = EMPTY,  # a hint for speed
        membership_values: Floats = EMPTY,
        leaf_targetids: Ints,
        leaf_weights: Floats,
        n_targets: int,
        aggregate_function: Literal[0, 1, 2, 3] = 1,
        post_transform: Literal[0, 1, 2, 3, 4] = 0,
    ) -> None:
        modes, count, leaves = modes_of(nodes_modes), len(nodes_modes), len(leaf_weights)
        expect_below(Mode.LEAF, nodes_modes=modes)
        expect_length(count, nodes_featureids=nodes_featureids, nodes_splits=nodes_splits)
        expect_length(count, nodes_truenodeids=nodes_truenodeids, nodes_trueleafs=nodes_trueleafs)
        expect_length(count, nodes_falsenodeids=nodes_falsenodeids, nodes_falseleafs=nodes_falseleafs)
        expect_length(leaves, leaf_targetids=leaf_targetids)
        expect(tree_roots.size > 0, "at least one tree", "none")
        expect_below(count, tree_roots=tree_roots)
        expect_below(n_targets, leaf_targetids=leaf_targetids)

        def children(name: str, ids: Ints, are_leaves: Ints) -> Ints:
            expect_below(count, **{name: ids[are_leaves == 0]})
            expect_below(leaves, **{name: ids[are_leaves != 0]})
            return np.where(are_leaves, ids + count, ids)

        if_true = children("nodes_truenodeids", nodes_truenodeids, nodes_trueleafs)
        if_false = children("nodes_falsenodeids", nodes_falsenodeids, nodes_falseleafs)
        flags = nan_flags(nodes_missing_value_tracks_true, count)
        arrays = _with_leaves(leaves, modes, nodes_featureids, nodes_splits, flags, if_true, if_false)
        # A tree that is only a leaf is written as a branch that leads there either way.
        roots = np.where(if_true == if_false, if_true, np.arange(count))[tree_roots]
        nodes = Nodes(*arrays, roots, *_members(membership_values, modes))
        weights = Weights(count + np.arange(leaves), leaf_targetids, leaf_weights)
        self.forest = Forest(nodes, weights, n_targets, _AGGREGATES[aggregate_function])
        self.transform = _TRANSFORMS[post_transform]

    def __call__(self, X: Tensor) -> Tensor:
        return transformed(self.forest(X), self.transform).to(X.dtype)


def _members(listed: Floats, modes: Array) -> tuple[Floats, Ints]:
    """Sets follow each other in the order of their nodes, each ended by NaN."""
    tests, is_end = np.flatnonzero(modes == Mode.BRANCH_MEMBER), np.isnan(listed)
    sets = int(is_end.sum()) + bool(listed.size and not is_end[-1])
    expect(sets == len(tests) or not tests.size, f"{len(tests)} sets in 'membership_values'", sets)
    return (listed[~is_end], tests[is_end.cumsum()[~is_end]]) if tests.size else (EMPTY, EMPTY)


def _nodes_by_id(
    trees: Ints,
    ids: Ints,
    named_modes: Array,
    features: Ints,
    values: Floats,
    true_ids: Ints,
    false_ids: Ints,
    tracks_true: Ints,
) -> tuple[Nodes, NodeIds]:
    """The layout of the two older ops, where a node is known by its tree's id and its own."""
    modes, count = modes_of(named_modes), len(named_modes)
    expect(count > 0, "at least one tree", "none")
    expect(Mode.BRANCH_MEMBER not in modes, "BRANCH_MEMBER only in TreeEnsemble", "it here")
    expect_length(count, nodes_treeids=trees, nodes_nodeids=ids, nodes_featureids=features, nodes_values=values)
    expect_length(count, nodes_truenodeids=true_ids, nodes_falsenodeids=false_ids)
    index, is_branch = NodeIds(trees, ids), modes != Mode.LEAF
    if_true = index.find(trees, np.where(is_branch, true_ids, ids), "nodes_truenodeids")
    if_false = index.find(trees, np.where(is_branch, false_ids, ids), "nodes_falsenodeids")
    orphans = np.flatnonzero(count_parents(is_branch, if_true, if_false) == 0)
    roots = orphans[np.unique(trees[orphans], return_index=True)[1]]
    return Nodes(
        *_with_leaves(0, modes, features, values, nan_flags(tracks_true, count), if_true, if_false), roots
    ), index


def _weights_by_id(
    nodes: Nodes, index: NodeIds, kind: str, trees: Ints, ids: Ints, targets: Ints, values: Floats, count: int
) -> Weights:
    expect_length(len(values), **{f"{kind}_treeids": trees, f"{kind}_nodeids": ids, f"{kind}_ids": targets})
    expect_below(count, **{f"{kind}_ids": targets})
    positions = index.find(trees, ids, f"{kind}_nodeids")
    kept = np.flatnonzero(nodes.modes[positions] == Mode.LEAF)  # old exporters gave branches weights too
    if count == 1:  # ONNX Runtime then reads only a leaf's first weight, and skl2onnx repeats some
        kept = kept[np.unique(positions[kept], return_index=True)[1]]
    return Weights(positions[kept], targets[kept], values[kept])


@ml.op()
class TreeEnsembleRegressor:
    """Each target's leaf weights, combined over the trees, plus its base value."""

    def __init__(
        self,
        *,
        nodes_treeids: Ints,
        nodes_nodeids: Ints,
        nodes_modes: Array,
        nodes_featureids: Ints,
        nodes_values: Floats = EMPTY,
        nodes_values_as_tensor: Floats = EMPTY,
        nodes_truenodeids: Ints,
        nodes_falsenodeids: Ints,
        nodes_missing_value_tracks_true: Ints = EMPTY,
        nodes_hitrates: Floats = EMPTY,
        nodes_hitrates_as_tensor: Floats = EMPTY,
        target_treeids: Ints,
        target_nodeids: Ints,
        target_ids: Ints,
        target_weights: Floats = EMPTY,
        target_weights_as_tensor: Floats = EMPTY,
        base_values: Floats = EMPTY,
        base_values_as_tensor: Floats = EMPTY,
        n_targets: int,
        aggregate_function: Aggregate = "SUM",
        post_transform: Transform = "NONE",
    ) -> None:
        splits = one_of(nodes_values=nodes_values, nodes_values_as_tensor=nodes_values_as_tensor)
        links = nodes_truenodeids, nodes_falsenodeids, nodes_missing_value_tracks_true
        nodes, index = _nodes_by_id(nodes_treeids, nodes_nodeids, nodes_modes, nodes_featureids, splits, *links)
        values = one_of(target_weights=target_weights, target_weights_as_tensor=target_weights_as_tensor)
        weights = _weights_by_id(nodes, index, "target", target_treeids, target_nodeids, target_ids, values, n_targets)
        self.forest, self.transform = Forest(nodes, weights, n_targets, aggregate_function), post_transform
        self.base = Table(_base(base_values, base_values_as_tensor, n_targets))

    def __call__(self, X: Tensor) -> Tensor:
        return transformed_columns((self.forest(X) + self.base.beside(X)).float(), self.transform)


def _base(as_list: Floats, as_tensor: Floats, count: int) -> Floats:
    if not as_list.size and not as_tensor.size:
        return np.zeros(count)
    base = one_of(base_values=as_list, base_values_as_tensor=as_tensor)
    base = np.pad(base, (0, 1)) if (len(base), count) == (1, 2) else base
    expect_length(count, base_values=base)
    return base


@ml.op()
class TreeEnsembleClassifier:
    """The class with the highest sum of leaf weights, and all scores. Weights for one of two classes decide both."""

    def __init__(
        self,
        *,
        nodes_treeids: Ints,
        nodes_nodeids: Ints,
        nodes_modes: Array,
        nodes_featureids: Ints,
        nodes_values: Floats = EMPTY,
        nodes_values_as_tensor: Floats = EMPTY,
        nodes_truenodeids: Ints,
        nodes_falsenodeids: Ints,
        nodes_missing_value_tracks_true: Ints = EMPTY,
        nodes_hitrates: Floats = EMPTY,
        nodes_hitrates_as_tensor: Floats = EMPTY,
        class_treeids: Ints,
        class_nodeids: Ints,
        class_ids: Ints,
        class_weights: Floats = EMPTY,
        class_weights_as_tensor: Floats = EMPTY,
        base_values: Floats = EMPTY,
        base_values_as_tensor: Floats = EMPTY,
        classlabels_int64s: Ints = EMPTY,
        classlabels_strings: Strings = EMPTY,
        post_transform: Transform = "NONE",
    ) -> None:
        self.labels = Choices(one_of(classlabels_int64s=classlabels_int64s, classlabels_strings=classlabels_strings))
        self.transform, classes = post_transform, len(self.labels)
        splits = one_of(nodes_values=nodes_values, nodes_values_as_tensor=nodes_values_as_tensor)
        links = nodes_truenodeids, nodes_falsenodeids, nodes_missing_value_tracks_true
        nodes, index = _nodes_by_id(nodes_treeids, nodes_nodeids, nodes_modes, nodes_featureids, splits, *links)
        values = one_of(class_weights=class_weights, class_weights_as_tensor=class_weights_as_tensor)
        weights = _weights_by_id(nodes, index, "class", class_treeids, class_nodeids, class_ids, values, classes)
        base = _base(base_values, base_values_as_tensor, classes)

        self.is_binary = classes == 2 and class_ids.min() == class_ids.max()
        self.is_probability = post_transform != "LOGISTIC" and bool((values >= 0).all())
        if self.is_binary and class_ids[0] == 0:  # despite its id, that score is the second class's
            classes, base = 1, base[:1]
        self.forest, self.base = Forest(nodes, weights, classes, "SUM"), Table(base)
        # A class that gets no weight from any of a row's leaves cannot win, even over negative scores.
        self.votes = None
        if (
            classes > 2
            and not base_values.size + base_values_as_tensor.size
            and _may_lose_to_none(nodes, weights, classes)
        ):
            self.votes = Forest(nodes, weights._replace(values=np.ones(len(weights.values))), classes, "SUM")

    def __call__(self, X: Tensor) -> Classification:
        scores = (self.forest(X) + self.base.beside(X)).float()
        if self.is_binary:
            best = (scores[:, -1] > (0.5 if self.is_probability else 0)).long()
        else:
            best = (scores if self.votes is None else scores.masked_fill(self.votes(X) == 0, -math.inf)).argmax(1)
        if self.is_binary and self.forest.targets == 1:
            return self.labels[best], both_classes(scores, self.transform, is_probability=self.is_probability)
        return self.labels[best], transformed_columns(scores, self.transform)


def _may_lose_to_none(nodes: Nodes, weights: Weights, classes: int) -> bool:
    """False for what exporters write: positive weights only, or for each class a tree that always scores it."""
    if (weights.values > 0).all():
        return False
    counts = np.bincount(weights.nodes, minlength=len(nodes.modes))
    if (nodes.gathered(counts, np.minimum) >= classes).any():
        return False
    only = np.full(len(nodes.modes), -1)
    only[weights.nodes] = weights.targets
    lowest, highest = nodes.gathered(only, np.minimum), nodes.gathered(only, np.maximum)
    return len(np.unique(lowest[(lowest == highest) & (lowest >= 0)])) < classes
