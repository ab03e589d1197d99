"""Core ops that make tensors, draw them at random, and lay out or pick their elements."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special, stats

from tests.support.cases import Case, Const, check, interpret
from tests.support.cases import core_row as row
from tests.support.layers import assert_refused, twin

X, CUBE, NO_ROWS = (3, 4), (3, 4, 5), (0, 4)
IDS, NO_IDS, SEED = np.int64([2, 0, 2]), np.int64([]), np.int64(7)
MASK = np.array([1, 0, 1, 1], bool)


def uniform(*shape, seed=7):
    return np.random.RandomState(seed).random_sample(shape)


def segments(pool):
    return lambda x, ids: np.array([pool(x[ids == at], 0) if at in ids else np.zeros(4) for at in range(4)])


def written(x, index, new, combine=lambda _, new: new):
    x = x.copy()
    for at, each in zip(index, new, strict=True):
        x[at] = combine(x[at], each)
    return x


def cached(cache, new, starts):
    return np.array([written(old, [at, at + 1], each) for old, each, at in zip(cache, new, starts, strict=True)])


def unique(x):
    return np.unique(x, True, True, True)


def categorical(logits):
    return (special.softmax(logits / 2, -1).cumsum(-1)[:, None] <= uniform(3, 6)[..., None]).sum(-1)


CASES = [
    row("constant", lambda: 2.5, value=2.5),
    row("constant", lambda: np.int64([1, 2]), value=(1, 2)),
    row("constant", lambda: np.uint8([1, 2]), value=(1.0, 2.5), dtype="uint8"),
    row("constant", lambda: np.array(["é", ""]), value=("é", "")),
    row("constant", lambda: True, value=True),
    row("constant", lambda: NO_IDS, value=()),
    row("constant", np.copy, X),
    *(
        case
        for shape in ((2, 3), (0, 3))
        for case in (
            row("full", lambda shape, value: np.full(shape, value), Const(np.int64(shape)), ()),
            row("zeros", lambda shape: np.zeros(shape, "i2"), Const(np.int64(shape)), dtype="int16"),
            row("ones", np.ones, Const(np.int64(shape))),
            row("eye", lambda rows, columns: np.eye(rows, columns, 1), *map(Const, shape), offset=1),
            row(
                "random_uniform",
                lambda shape, *_: 1 + 3 * uniform(*shape),
                Const(np.int64(shape)),
                np.float32(1),
                np.float32(4),
                SEED,
            ),
            row(
                "random_normal",
                lambda shape, *_: np.random.RandomState(7).normal(1, 4, shape),
                *(Const(np.int64(shape)), np.float32(1), np.float32(4), SEED),
            ),
            row(
                "random_truncated_normal",
                lambda shape, mean: stats.truncnorm.ppf(uniform(*shape), -2, 2, mean, 3),
                *(Const(np.int64(shape)), ()),
                std=3,
                seed=7,
            ),
            row(
                "random_exponential",
                lambda shape, mean: np.random.RandomState(7).exponential(mean, shape),
                Const(np.int64(shape)),
                np.float32(2),
                seed=7,
            ),
            row(
                "random_integers",
                lambda shape: np.int64(uniform(*shape) * 9) - 4,
                Const(np.int64(shape)),
                low=-4,
                high=5,
                seed=7,
            ),
            row("random_shuffle", lambda x, _: x[uniform(len(x)).argsort()], (shape[0] * 3, 2), SEED),
            row("meshgrid", lambda *vectors: np.meshgrid(*vectors, indexing="ij"), shape[:1], shape[1:], outputs=2),
            row("shape", lambda x: np.int64(x.shape), shape),
            row("size", np.size, shape),
            row("identity", np.copy, shape),
            row("expect_type", np.copy, shape, shape=(-1, 3)),
            row("nonzero", lambda x: np.array(x.nonzero()), np.eye(*shape, dtype="f4")),
        )
    ),
    row("full", lambda: np.full(2, 2**60 + 1), shape=(2,), value=2**60 + 1, dtype="int64"),
    row("full_like", lambda x: np.full_like(x, -np.inf), X, value=-np.inf),
    row("zeros_like", lambda x: np.zeros_like(x, bool), X, dtype="bool"),
    row("scalar_like", lambda x: np.array(0.1, x.dtype), X, value=0.1),
    row("scalar_like", lambda x: np.array(2**60 + 1), np.arange(3), value=2**60 + 1),
    row("scalar_like", lambda x: np.array(2, x.dtype), np.ones((0, 3), "f4"), value=2),
    row("zeros_like", np.zeros_like, X),
    row("ones_like", np.ones_like, X),
    row("eye", lambda: np.eye(3), rows=3),
    row("arange", np.arange, np.int64(4)),
    row("arange", lambda: np.arange(5, -1, -2), start=5, stop=-1, step=-2),
    row("arange", lambda: np.arange(0, 1, 0.3), start=0, stop=1, step=0.3),
    row("arange", lambda: NO_IDS, start=3, stop=1),
    *(row("linspace", np.linspace, (), (), Const(count)) for count in (5, 1, 0)),
    row("one_hot", lambda _: np.float32([[0, 0, 1], [0, 0, 0], [0, 0, 0]]), np.int32([2, -1, 3]), depth=3),
    row("one_hot", lambda x: np.eye(3, dtype="i8")[x].T, IDS, depth=3, axis=0, dtype="int64"),
    row(
        "random_bernoulli",
        lambda p: np.float32(uniform(3, 4) < p),
        np.linspace(0, 1, 12, dtype="f4").reshape(X),
        seed=7,
    ),
    row("random_categorical", categorical, X, count=6, temperature=2, seed=7),
    row("dropout", lambda x: x * (uniform(3, 4) >= 0.5) * 2, X, seed=7),
    row(
        "dropout",
        lambda x, rate, *_: x * (uniform(3, 4, 1) >= rate) / (1 - rate),
        CUBE,
        np.float32(0.3),
        None,
        SEED,
        shared_axes=(-1,),
    ),
    row("dropout", np.copy, X, training=False),
    # Layout
    row("reshape", lambda x: x.reshape(-1, 2, 2), X, shape=(-1, 2, 2)),
    row("reshape", lambda x: x.reshape(0, 20), (0, 4, 5), shape=(0, -1)),
    row("squeeze", lambda x: x[:, 0], (3, 1, 2), axes=(1,)),
    row("unsqueeze", lambda x: x[:, None], X, axes=(-2,)),
    row("transpose", lambda x: x.mT, CUBE, perm=(0, 2, 1)),
    row("expand", lambda x: x.repeat(4, 1), (3, 1), shape=(4,)),
    row("tile", lambda x: np.tile(x, (1, 2)), X, repeats=(1, 2)),
    row("concat", lambda *parts: np.hstack(parts), X, (3, 2), axis=-1),
    row("split", lambda x: (x[:, :1], x[:, 1:]), X, outputs=2, sizes=(1, 3), axis=1),
    row("slice", lambda x: x[:, 1:3], X, starts=(1,), ends=(3,), axes=(1,)),
    row("pad", lambda x: np.pad(x, [(0, 0), (1, 2)], "reflect"), X, before=(0, 1), after=(0, 2), mode="reflect"),
    row("stack", lambda *parts: np.stack(parts, -1), X, X, axis=-1),
    row("stack", lambda *parts: np.stack(parts), X, X),
    row("unstack", lambda x: tuple(x.T), X, outputs=4, axis=1),
    row("repeat", lambda x: x.repeat(2, 1), X, times=2, axis=1),
    row("repeat", lambda x, times: x.repeat(times, 0), X, IDS),
    row("roll", lambda x: np.roll(x, (-1, 7), (1, 2)), CUBE, shifts=(-1, 7), axes=(1, -1)),
    row("sliding_windows", lambda x: sliding_window_view(x, 2, 1)[:, ::2], CUBE, size=2, step=2, axis=1),
    row("sliding_windows", lambda _: np.zeros((3, 0, 5)), X, size=5),
    row("triangle", np.tril, CUBE),
    row("triangle", np.triu, X, np.int64(1), upper=True),
    row("diagonal", lambda x: x.diagonal(1, 1, 2), CUBE, offset=1),
    row("diagonal_matrix", lambda x: np.array([np.diag(each, -1) for each in x]), X, offset=-1),
    Case("depth_to_space", [(2, 8, 2, 3)], {"size": 2}, oracle=twin("DepthToSpace", {"blocksize": 2, "mode": "CRD"})),
    Case(
        "space_to_depth",
        [(2, 2, 4, 6)],
        {"size": 2, "order": "blocks_first"},
        oracle=twin("SpaceToDepth", {"blocksize": 2}),
    ),
    # Indexing
    row("gather", lambda x, at: x[:, at], X, IDS, axis=1),
    row("gather_elements", lambda x, at: np.take_along_axis(x, at, 1), X, IDS[:, None], axis=1),
    row(
        "scatter",
        lambda x, at, new: np.where(np.arange(4) == at, x + new, x),
        X,
        IDS[:, None],
        (3, 1),
        axis=1,
        reduction="add",
    ),
    row("scatter_nd", lambda x, *_: x, X, NO_IDS[:, None], NO_ROWS),
    row("scatter_slices", lambda *given: written(*given, np.add), X, IDS, X, reduction="add"),
    row("scatter_slices", lambda x, at, new: written(x.T, at, new.T).T, X, IDS[:2], (3, 2), axis=1),
    row("update_cache", cached, CUBE, (3, 2, 5), IDS),
    row("compress", lambda x, mask: x[:, mask], X, MASK, axis=1),
    *(row("unique", unique, x, outputs=4) for x in (np.int64([3, 1, 3, 2]), np.float32([]), (5,))),
    *(
        row("segment_reduce", segments(getattr(np, mode)), X, IDS, count=4, mode=mode)
        for mode in ("sum", "mean", "max", "min")
    ),
    row("segment_reduce", segments(np.max), NO_ROWS, NO_IDS, count=4, mode="max"),
    *(row("bincount", lambda x: np.bincount(x, minlength=4), ids, count=4) for ids in (IDS, NO_IDS)),
]

REFUSALS = [
    (Case("constant", [], {"value": (1, "a")}), "only strings or only numbers"),
    (Case("arange", [], {"start": 3, "step": 0}), "a step other than 0"),
    (Case("dropout", [X], {"rate": 1}), "'rate': Expected `float` < 1"),
    (Case("dropout", [X, np.float32(-0.5)]), "a value that is at least 0 and below 1, got -0.5"),
    (Case("random_shuffle", [X, np.float32(7)]), "one integer as a seed"),
    (Case("random_integers", [], {"shape": (2,), "low": 3, "high": 3}), "1 to 2..53 above low"),
    (Case("repeat", [X, -IDS]), "a count from 0"),
    (Case("unstack", [X], outputs=2), "size 2 on axis 0"),
    (Case("segment_reduce", [X, IDS], {"count": 2}), "an index from 0 to 1, got 2"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


def test_dropout_without_a_seed_differs_from_run_to_run():
    case = Case("dropout", [np.ones(20_000, "f4")], {"rate": 0.75})
    first, second = (interpret(case.model(), case.feed())[0] for _ in range(2))
    assert set(first) == {0, 4}
    assert (first != second).any()
    assert first.mean() == pytest.approx(1, rel=0.1)
