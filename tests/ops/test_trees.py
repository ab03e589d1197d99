import dataclasses
import tracemalloc

import numpy as np
import pytest
import torch
from onnx.numpy_helper import from_array

from graphmill.engine.building import trace_and_optimize
from graphmill.engine.interpreter import Interpreter
from graphmill.engine.plan_files import Order
from graphmill.ops.ml import forest, tree_walk
from graphmill.program.errors import InvalidModel, InvalidRequest
from graphmill.program.signature import TensorSpec
from tests.support.cases import Case, assert_same, bind_model, check, interpret, numpy, onnx_runtime
from tests.support.tiers import NoPlan, Prepared

COMPARISONS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT"]
MODES = [*COMPARISONS, "BRANCH_EQ", "BRANCH_NEQ"]
# Few values, so that features often equal thresholds.
VALUES = [-np.inf, -1.5, -0.0, 0.1, 1, 2, 3, 40, np.inf, np.nan]
FEATURES = 4


def rows(count=40, dtype="f4", seed=0):
    return (
        np.random.default_rng(seed)
        .choice(VALUES if dtype[0] == "f" else [-2, 0, 1, 2, 40], (count, FEATURES))
        .astype(dtype)
    )


def ensemble(kind, leaf, trees=5, depth=4, modes=MODES, seed=0, stop=0.2):
    """`leaf(tree, random)` gives a leaf's weights by target. A test for equality may be a chain with one true child."""
    random, nodes, weights = np.random.default_rng(seed), [], []

    def grow(tree, first, levels):
        number = len(nodes) - first
        if not levels or random.random() < stop:
            nodes.append([tree, number, "LEAF", 0, 0.0, 0, 0, 0])
            weights.extend((tree, number, target, float(weight)) for target, weight in leaf(tree, random).items())
            return number
        mode, feature = str(random.choice(modes)), int(random.integers(FEATURES))
        nan_is_true = int(random.random() < 0.3)
        chain = [
            [tree, number + link, mode, feature, float(random.choice(VALUES)), 0, number + link + 1, nan_is_true]
            for link in range(random.integers(1, 4) if mode == "BRANCH_EQ" else 1)
        ]
        nodes.extend(chain)
        chain[-1][6], if_true = grow(tree, first, levels - 1), grow(tree, first, levels - 1)
        for link in chain:
            link[5] = if_true
        return number

    for tree in range(trees):
        grow(tree, len(nodes), depth)
    fields = "treeids nodeids modes featureids values truenodeids falsenodeids missing_value_tracks_true"
    names = [f"nodes_{each}" for each in fields.split()] + [
        f"{kind}_{each}" for each in ("treeids", "nodeids", "ids", "weights")
    ]
    return dict(zip(names, map(list, [*zip(*nodes, strict=True), *zip(*weights, strict=True)]), strict=True))


def one(tree, random):
    return {0: random.normal()}


def share(tree, random):
    return {0: random.random() / 5}


def in_turn(tree, random):
    return {tree % 3: random.normal()}


def every(tree, random):
    return dict(enumerate(random.random(3)))


def some(tree, random):
    return {int(target): -random.random() for target in random.choice(3, random.integers(1, 3))}


def regressor(leaf=one, x=None, shape=(), **attrs):
    attrs = {"n_targets": 1 if leaf is one else 3} | ensemble("target", leaf, **dict(shape)) | attrs
    return Case("ai.onnx.ml.TreeEnsembleRegressor", [rows() if x is None else x], attrs, version=3)


def classifier(leaf, labels, x=None, shape=(), **attrs):
    attrs["classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s"] = labels
    attrs = ensemble("class", leaf, **dict(shape)) | attrs
    return Case("ai.onnx.ml.TreeEnsembleClassifier", [rows() if x is None else x], attrs, outputs=2, version=3)


def in_doubles(case, *names):
    """A threshold of 0.1 is then another number than its float32."""
    attrs = dict(case.attrs)
    for name in names:
        attrs[f"{name}_as_tensor"] = from_array(np.array(attrs.pop(name)))
    return dataclasses.replace(case, inputs=[rows(dtype="f8")], attrs=attrs)


def repeated(case):
    """Every leaf has each of its weights again, doubled."""
    again = {name: values * 2 for name, values in case.attrs.items() if name.startswith(("target_", "class_"))}
    [name] = (name for name in again if name.endswith("_weights"))
    again[name] = case.attrs[name] + [2 * each for each in case.attrs[name]]
    return dataclasses.replace(case, attrs=case.attrs | again)


def latest(dtype="f4", **changes):
    """Three trees: a comparison above two sets, a lone leaf, and one that shares a leaf with the first."""
    attrs = {
        "n_targets": 2,
        "tree_roots": [0, 3, 4],
        "nodes_modes": from_array(np.array([1, 6, 6, 0, 5], "u1")),
        "nodes_featureids": [0, 1, 2, 0, 3],
        "nodes_splits": from_array(np.array([1, 0, 0, 0, 2], dtype)),
        "nodes_missing_value_tracks_true": [1, 0, 1, 0, 0],
        "membership_values": from_array(np.array([1, 3, np.nan, 0, 2, 7, np.nan], dtype)),
        "nodes_truenodeids": [1, 0, 2, 4, 0],
        "nodes_trueleafs": [0, 1, 1, 1, 1],
        "nodes_falsenodeids": [2, 1, 3, 4, 5],
        "nodes_falseleafs": [0, 1, 1, 1, 1],
        "leaf_targetids": [0, 1, 0, 1, 0, 1],
        "leaf_weights": from_array(np.array([0.125, 0.25, 0.5, 0.75, 0.0625, 0.1875], dtype)),
    }
    return Case("ai.onnx.ml.TreeEnsemble", [rows(dtype=dtype)], attrs | changes, version=5)


def stump(ids, weights, labels, expected, **attrs):
    """For what ONNX Runtime answers otherwise than the frameworks that export it. The two rows reach the two leaves."""
    attrs |= {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_featureids": [0, 0, 0],
        "nodes_values": [0.5, 0, 0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "class_treeids": [0] * len(weights),
        "class_nodeids": [1] * len(ids) + [2] * len(ids),
        "class_ids": ids * 2,
        "class_weights": weights,
        "classlabels_int64s": labels,
    }
    oracle = numpy(lambda _: (np.array(expected[0]), np.array(expected[1], "f4")))
    return Case("ai.onnx.ml.TreeEnsembleClassifier", [np.array([[0], [1]], "f4")], attrs, outputs=2, oracle=oracle)


def sigmoid(x):
    return 1 / (1 + np.exp(-np.array(x)))


CASES = [
    regressor(),
    regressor(base_values=[0.5], aggregate_function="AVERAGE"),
    regressor(post_transform="LOGISTIC"),
    regressor(x=rows(dtype="f8")),
    regressor(x=rows(0)),
    regressor(shape={"depth": 0}),
    in_doubles(regressor(base_values=[0.1]), "nodes_values", "target_weights", "base_values"),
    *(
        regressor(leaf, aggregate_function=how, base_values=base)
        for leaf, base in ((in_turn, [1.0, 2, 3]), (some, None))
        for how in ("SUM", "AVERAGE", "MIN", "MAX")
    ),
    *(regressor(some, shape={"trees": 1}, post_transform=how) for how in ("SOFTMAX", "SOFTMAX_ZERO", "LOGISTIC")),
    *map(repeated, (regressor(), regressor(aggregate_function="MAX"), regressor(every), classifier(one, [0, 1]))),
    regressor(share, n_targets=1, aggregate_function="AVERAGE", post_transform="PROBIT"),
    classifier(in_turn, [7, 3, 5], post_transform="SOFTMAX", base_values=[0.1, 0.2, 0.3]),
    classifier(every, ["a", "é", ""]),
    classifier(some, [0, 1, 2], shape={"trees": 2}),
    classifier(every, [0, 1, 2], x=rows(dtype="i8")),
    classifier(every, [0, 1, 2], x=rows(dtype="i4")),
    classifier(share, ["no", "yes"]),
    classifier(one, [4, 2]),
    classifier(one, [0, 1], post_transform="LOGISTIC", base_values=[0.3]),
    classifier(one, [0, 1], post_transform="SOFTMAX"),
    classifier(lambda tree, random: {1: random.normal()}, [4, 2], post_transform="LOGISTIC"),
    in_doubles(classifier(every, [0, 1, 2]), "nodes_values", "class_weights"),
    stump([0, 1], [0.75, 0.25, 0.125, 0.875], [5, 7], ([5, 7], [[0.75, 0.25], [0.125, 0.875]])),
    stump([0, 1], [1.0, 0, 0, 1], [5, 7], ([5, 7], [[1.5, 0.25], [0.5, 1.25]]), base_values=[0.5, 0.25]),
    stump([0], [0.25, 1], [5, 7], ([7, 7], sigmoid([[-0.25, 0.25], [-1, 1]])), post_transform="LOGISTIC"),
    stump([0], [1.0, 1], [5], ([5, 5], [[1], [1]])),
    latest(),
    latest("f8", aggregate_function=0),
    dataclasses.replace(latest("f2"), oracle=lambda _: [onnx_runtime(latest())[0].astype("f2")]),
    latest(aggregate_function=2, leaf_targetids=[0, 0, 0, 0, 1, 0]),
    latest(aggregate_function=3, leaf_targetids=[0, 0, 0, 0, 1, 0]),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("code", "transform"), [(1, lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)), (2, sigmoid)]
)
def test_the_latest_op_numbers_its_transforms_as_the_standard_does(code, transform):
    [plain], case = onnx_runtime(latest()), latest(post_transform=code)
    assert_same(interpret(case.model(), case.feed()), [transform(plain)])


@pytest.mark.parametrize("seed", range(30))
def test_random_ensembles_agree_with_onnx_runtime(seed, monkeypatch):
    monkeypatch.setattr(tree_walk, "CACHED_PAIRS", 100)
    monkeypatch.setattr(tree_walk, "FEW_CELLS", 0 if seed % 4 else 1 << 30)
    monkeypatch.setattr(forest, "CELLS_AT_ONCE", 500)
    shape = {"seed": seed, "depth": 16 if seed % 2 else 5, "stop": 0.38, "trees": 7, "modes": MODES[: 1 + seed % 6]}
    check(regressor([one, in_turn, every][seed % 5 % 3], rows(200, "f8" if seed % 7 == 0 else "f4", seed), shape))


def test_a_tie_between_trees_goes_to_the_first_class():
    for trees in (6, 10, 100, 300):
        case = classifier(
            lambda tree, _, trees=trees: {0: tree % 2 / trees}, [0, 1], shape={"trees": trees, "depth": 0}
        )
        assert not interpret(case.model(), case.feed())[0].any()


@pytest.mark.parametrize("case", [regressor(in_turn), classifier(every, ["a", "é", ""])], ids=lambda case: case.op)
def test_one_plan_serves_any_number_of_rows_and_requests(case, tmp_path):
    model = Prepared(case.onnx_model(), tmp_path)
    model.check(model.plan(case.feed()), {"in0": rows(7, seed=1)})
    model.check(model.plan(case.feed(), stack=2), *({"in0": rows(9, seed=seed)} for seed in range(3)))


@pytest.mark.parametrize("depth", [3, 6, 14])
@pytest.mark.parametrize("tier", ["optimized", "compiled"])
def test_the_graph_for_each_tier_agrees_with_onnx_runtime(tier, depth):
    """Small trees take another form for the compiler, and deep ones leave the walk at several stages."""
    case = regressor(in_turn, shape={"depth": depth, "trees": 8, "stop": 0.3 if depth > 6 else 0.02})
    order = Order(tier, "cpu", ((40, FEATURES),), 1)
    specs = [TensorSpec("in0", "FP32", (-1, FEATURES))]
    traced = trace_and_optimize(Interpreter(bind_model(case.model())), specs, order)
    for x in (rows(2), rows(32), rows(75)):
        [answer] = traced.module(torch.from_numpy(x), *(each.value for each in traced.constants))
        assert_same([answer.numpy()], onnx_runtime(dataclasses.replace(case, inputs=[x])))


def ladder(depth):
    """One tree, whose leaf is the number of thresholds below the feature."""
    numbers = list(range(2 * depth + 1))
    attrs = {
        "n_targets": 1,
        "nodes_treeids": [0] * len(numbers),
        "nodes_nodeids": numbers,
        "nodes_modes": ["BRANCH_LEQ", "LEAF"] * depth + ["LEAF"],
        "nodes_featureids": [0] * len(numbers),
        "nodes_values": [each / 2 for each in numbers],
        "nodes_truenodeids": [each + 1 for each in numbers],
        "nodes_falsenodeids": [each + 2 for each in numbers],
        "target_treeids": [0] * (depth + 1),
        "target_nodeids": [*numbers[1::2], 2 * depth],
        "target_ids": [0] * (depth + 1),
        "target_weights": [float(each) for each in range(depth + 1)],
    }
    return Case("ai.onnx.ml.TreeEnsembleRegressor", [np.array([[-1], [0.5], [70], [1e6]], "f4")], attrs)


@pytest.mark.parametrize("depth", [31, 32, 63, 64])
def test_trees_whose_tests_just_fill_an_integer(depth):
    x = np.arange(-1, depth + 1, dtype="f4")[:, None]
    assert interpret(ladder(depth).model(), {"in0": x})[0].ravel().tolist() == [0, *range(depth + 1)]


def test_a_very_deep_tree_is_interpreted(tmp_path):
    case = ladder(1000)
    assert interpret(case.model(), case.feed())[0].ravel().tolist() == [0, 1, 70, 1000]
    with pytest.raises(NoPlan, match="depends on the request's data"):
        Prepared(case.model(), tmp_path).plan(case.feed())


def test_shared_children_are_not_copied():
    """As a tree, this would have 2**200 leaves."""
    case = ladder(200)
    case.attrs["nodes_truenodeids"] = case.attrs["nodes_falsenodeids"]
    tracemalloc.start()
    answer = interpret(case.model(), case.feed())
    assert tracemalloc.get_traced_memory()[1] < 50e6
    tracemalloc.stop()
    assert answer[0].ravel().tolist() == [200] * 4


def changed(case, name, position, value):
    values = list(case.attrs[name])
    values[position : position + 1] = [] if value is None else [value]
    return dataclasses.replace(case, attrs=case.attrs | {name: values})


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (changed(ladder(3), "nodes_falsenodeids", 4, 0), "a cycle"),
        (changed(ladder(3), "nodes_truenodeids", 2, 2), "a cycle"),
        (
            changed(ladder(3), "nodes_truenodeids", 2, 99),
            "nodes that exist in 'nodes_truenodeids', got node 99 of tree 0",
        ),
        (changed(ladder(3), "nodes_falsenodeids", 2, -1), "nodes that exist in 'nodes_falsenodeids'"),
        (changed(ladder(3), "nodes_nodeids", 3, 1), "node 1 of tree 0 twice"),
        (changed(ladder(3), "nodes_featureids", 0, -1), "from 0 to 2147483647 in 'nodes_featureids', got -1"),
        (changed(ladder(3), "nodes_featureids", 0, None), "7 values in 'nodes_featureids', got 6"),
        (changed(ladder(3), "nodes_modes", 0, "BRANCH"), "modes among .*, got 'BRANCH'"),
        (changed(ladder(300), "nodes_modes", 0, "BRANCH"), "modes among .*, got 'BRANCH'"),
        (changed(ladder(3), "target_ids", 0, 1), "from 0 to 0 in 'target_ids', got 1"),
        (changed(ladder(3), "target_treeids", 0, 2**62), "nodes that exist in 'target_nodeids'"),
        (regressor(n_targets=2**40), "targets"),
        (regressor(base_values=[1.0, 2]), "1 values in 'base_values', got 2"),
        (ladder(20_001), "at most 20000 deep"),
        (changed(latest(), "nodes_falsenodeids", 0, 0), "a cycle"),
        (changed(latest(), "nodes_truenodeids", 1, 6), "from 0 to 5 in 'nodes_truenodeids', got 6"),
        (changed(latest(), "tree_roots", 0, 5), "from 0 to 4 in 'tree_roots', got 5"),
        (latest(membership_values=from_array(np.array([1, np.nan], "f4"))), "2 sets in 'membership_values', got 1"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_malformed_trees_are_refused_at_upload(case, message):
    with pytest.raises(InvalidModel, match=message):
        bind_model(case.model())


def test_a_request_needs_every_feature_that_a_tree_reads():
    with pytest.raises(InvalidRequest, match="expected at least 4 features, got 3"):
        interpret(regressor().model(), {"in0": rows()[:, :3]})
