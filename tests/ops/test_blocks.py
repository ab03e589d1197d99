"""The core ops that run blocks: control flow, named blocks and gradients."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from graphmill.program.errors import InvalidRequest
from tests.support.cases import check, interpret
from tests.support.tiers import Prepared, noise
from tests.support.written import row, sequences_of

LOD = np.array([0, 2, 2, 6, 9])
X, W = noise(9, 2), noise(2, 2)
COND = """
    def yes(v):
        return neg(v), z
    def no(v):
        return v, mul(z, z)
    a, b = cond(flag, x, then_block=yes, else_block=no)
    return a, b
"""
WHILE = """
    def below(v):
        return less(v, 20.0)
    def twice(v):
        return add(v, v), neg(v)
    last, seen = while_(x, condition=below, body=twice{})
    return last, seen
"""
FOREACH = """
    def step(total, v):
        more = add(total, v)
        return more, mul(more, z)
    last, sums = foreach(z, x, body=step, reverse={})
    return last, sums
"""
RECURRENT = """
    def step(h, v, c):
        new = tanh(add(add(matmul(h, w), v), c))
        return new, new
    last, y = recurrent(start, x, bias, body=step, static=1, reverse={})
    return last, y
"""
NESTED = """
    def step(h, sentence):
        new = add(mul(h, h), sequence_pool(sentence))
        return new, sequence_reverse(sentence)
    last, y = recurrent(start, x, body=step)
    return last, y
"""
IF_ROWS = """
    def yes(v):
        return matmul(v, w)
    def no(v):
        return neg(v)
    y = if_rows(chosen, x, then_block=yes, else_block=no)
    return y
"""
IF_SEQUENCES = """
    def yes(v):
        return sequence_reverse(v)
    def no(v):
        return v
    y = if_rows([False, True, True, False], x, then_block=yes, else_block=no)
    return y
"""
NAMED = """
    @op
    def swish(v, beta):
        return mul(v, sigmoid(mul(v, beta)))
    @op
    def twice(v):
        return swish(swish(v, beta=2.0), 0.5)
    return twice(x), swish(x, x)
"""


def swish(x, beta):
    return x / (1 + np.exp(-beta * x))


def running_sums(step):
    def oracle(x, z):
        sums = z + x[::step].cumsum(0)[::step]
        return z + x.sum(0), sums * z

    return oracle


def rnn(step):
    def oracle(start, x, lod, bias, w):
        lasts, outputs = start.copy(), x.copy()
        for at, rows in enumerate(sequences_of(outputs, lod)):
            for each in rows[::step]:
                each[:] = lasts[at] = np.tanh(lasts[at] @ w + each + bias[at])
        return lasts, outputs, lod

    return oracle


def over_sentences(start, x, lod, outer):
    sentences, lasts = sequences_of(x, lod), start.copy()
    for at, document in enumerate(sequences_of(sentences, outer)):
        for sentence in document:
            lasts[at] = lasts[at] ** 2 + sentence.sum(0)
    return lasts, np.concatenate([each[::-1] for each in sentences]), lod, outer


def gradient(loss, oracle, wrt="x", gives=None, before="", **inputs):
    source = f"{before}\ndef loss({wrt}):\n    {loss}\ny = grad({wrt}, body=loss)\nreturn y"
    return row("grad", source, oracle, gives, **inputs)


POWERS = """
    def cube(a):
        return mul(a, mul(a, a))
    def slope(b):
        return grad(b, body=cube)
    def curvature(c):
        return grad(c, body=slope)
    third, second = grad(x, body=curvature)
    return second, third
"""
TWO_INPUTS = """
    def loss(a, b):
        product = matmul(a, b)
        return mul(product, product), product
    da, db, squares, product = grad(x, w, body=loss)
    return da, db, product
"""
THROUGH_A_LOOP = """
def below(v):
        return less(v, 20.0)
    def times(v):
        return mul(v, x)
    return while_(x, condition=below, body=times)
""".strip()
THROUGH_A_BRANCH = """
def yes():
        return sin(x)
    def no():
        return mul(x, x)
    return cond(flag, then_block=yes, else_block=no)
""".strip()
THROUGH_ROWS = """
def step(product, v):
        return mul(product, v)
    return foreach([1.0, 1.0], x, body=step)
""".strip()
THROUGH_SEQUENCES = """
def step(total, v):
        more = add(total, v)
        return more, more
    _, y = recurrent(start, x, body=step)
    return y
""".strip()
THROUGH_DEALT_ROWS = """
def yes(v):
        return sin(v)
    def no(v):
        return neg(v)
    return if_rows(chosen, x, then_block=yes, else_block=no)
""".strip()
BY_INDEX = """
    def inside(i):
        return less(i, {})
    def step(i):
        return add(i, 1), {}
    _, y = while_(0, condition=inside, body=step)
    return y
"""
SPARSE = ("csr", noise(3), np.array([0, 1, 1]), np.array([2, 2]), np.array([0, 2, 3]))

CASES = [
    row("cond", COND, lambda flag, x, z: (-x, z), flag=True, x=X, z=W),
    row("cond", COND, lambda flag, x, z: (x, z * z), flag=False, x=X, z=W),
    row("while", WHILE.format(""), lambda x: (x * 8, np.float32([-3, -6, -12])), x=np.float32(3)),
    row("while", WHILE.format(", max_steps=2"), lambda x: (x * 4, np.float32([-3, -6])), x=np.float32(3)),
    row("while", WHILE.format(""), lambda x: (x, np.float32([])), x=np.float32(30)),
    *(
        row("while", BY_INDEX.format(length, read), lambda x, *_: X[:0], x=x)
        for length, read, x in (
            ("gather(shape(x), 0)", "gather(x, i)", X[:0]),
            ("array_length(x)", "reduce_sum(array_read(x, i), axes=[0])", ("array", X[:0], LOD[:1])),
            (
                "size(sequence_lengths(x))",
                "reduce_sum(sequence_gather(x, reshape(i, [1])), axes=[0])",
                ("ragged", X[:0], LOD[:1]),
            ),
        )
    ),
    row("array_stack", "return array_stack(array_unstack(x), axis=1)", lambda x: x.T, x=X[:0]),
    row("array_concat", "return array_concat(array_unstack(x), axis=1)", lambda x: noise(3, 0), x=noise(0, 3, 2)),
    *(
        row("foreach", FOREACH.format(step < 0), running_sums(step), x=x, z=noise(2))
        for step in (1, -1)
        for x in (X, X[:0])
    ),
    *(
        row("recurrent", RECURRENT.format(step < 0), rnn(step), {"y": 1}, start=h, x=("ragged", x, lod), bias=-h, w=W)
        for step in (1, -1)
        for x, lod, h in ((X, LOD, noise(4, 2)), (X[:0], np.array([0, 0]), noise(1, 2)), (X[:0], LOD[:1], X[:0]))
    ),
    row("recurrent", NESTED, over_sentences, {"y": 2}, start=noise(3, 2), x=("ragged", X, LOD, np.array([0, 1, 1, 4]))),
    *(
        row(
            "if_rows", IF_ROWS, lambda chosen, x, w: np.where(chosen, x @ w, -x), chosen=chosen, x=X[: len(chosen)], w=W
        )
        for chosen in (X[:, :1] > 0, X[:, :1] > 9, X[:, :1] < 9, X[:0, :1] > 0)
    ),
    row("if_rows", IF_SEQUENCES, lambda x, lod: (x[[0, 1, 5, 4, 3, 2, 6, 7, 8]], lod), {"y": 1}, x=("ragged", X, LOD)),
    row("call", NAMED, lambda x: (swish(swish(x, 2), 0.5), swish(x, x)), x=X),
    row("call", "def f(v):\n  return add(v, x)\nreturn call(x, body=f)", lambda x: 2 * x, x=X),
    row("assert", "assert_(less(x, 9.0))\nreturn neg(x)", lambda x: -x, x=X),
    gradient("return sin(x)", np.cos, x=X),
    gradient("return sin(x)", np.cos, x=X[:0]),
    gradient("return mul(x, stop_gradient(x))", lambda x: x, x=X),
    gradient("return neg(w)", lambda x, w: np.zeros_like(x), x=X, w=W),
    gradient("return mul(reshape(x, [-1]), reshape(reshape(x, shape(x)), [-1]))", lambda x: 2 * x, x=X),
    gradient("return gather(x, i)", lambda x, i: np.float32([[0, 0], [2, 2], [1, 1]]), x=X[:3], i=np.array([1, -1, 1])),
    gradient(
        "return matmul(x, k)",
        lambda x: np.tile(x.sum(0)[:, None], 2),
        "k",
        before="k = reshape([1.0, 2.0, 3.0, 4.0], [2, 2])",
        x=X,
    ),
    gradient("return swish(x)", np.cos, before="@op\ndef swish(v):\n  return sin(v)", x=X),
    gradient(
        "return sequence_pool(x, mode='mean')",
        lambda x, lod: (np.float32(np.tile(1 / np.repeat([2, 4, 3], [2, 4, 3])[:, None], 2)), lod),
        gives={"y": 1},
        x=("ragged", X, LOD),
    ),
    gradient(
        "return sparse_matmul(x, w)",
        lambda values, indices, shape, indptr, w: (w.sum(1)[indices], indices, shape, indptr),
        gives={"y": "csr"},
        x=SPARSE,
        w=W,
    ),
    gradient(
        "return array_write(x, sin(array_read(x, 1)), 0)",
        lambda x, lod: (np.concatenate([0 * x[:2], 1 + np.cos(x[2:])]), lod),
        gives={"y": "array"},
        x=("array", X, np.array([0, 2, 9])),
    ),
    gradient("return mul(x, array_read(stop_gradient(array(x)), 0))", lambda x: x, x=X),
    row("grad", POWERS, lambda x: (6 * x, np.full_like(x, 6)), x=X),
    row("grad", TWO_INPUTS, lambda x, w: (2 * x @ w @ w.T, 2 * x.T @ x @ w, x @ w), x=X, w=W),
    gradient(THROUGH_A_LOOP, lambda x: 3 * x**2, x=np.float32(3)),
    gradient(THROUGH_A_BRANCH, lambda flag, x: np.cos(x), flag=True, x=X),
    gradient(THROUGH_A_BRANCH, lambda flag, x: 2 * x, flag=False, x=X),
    gradient(THROUGH_ROWS, lambda x: x.prod(0) / x, x=X[:3]),
    gradient(
        THROUGH_SEQUENCES,
        lambda start, x, lod: (np.float32(np.tile([[2], [1], [4], [3], [2], [1], [3], [2], [1]], 2)), lod),
        gives={"y": 1},
        start=noise(4, 2),
        x=("ragged", X, LOD),
    ),
    gradient(THROUGH_DEALT_ROWS, lambda chosen, x: np.where(chosen, np.cos(x), -1), chosen=X[:, :1] > 0, x=X),
]


class Counting(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and not op.is_view:
            self.elements += result.numel()
        return result


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (row("", "assert_(less(x, 0.0), message='a debt')\nreturn x", None, x=X), "expected a debt, got False"),
        (gradient("return x", None, x=np.arange(3)), "variable 'x': expected floats, got int64[3]"),
        (row("", IF_ROWS, None, chosen=X[:3, 0] > 0, x=X, w=W), "variable 'x': expected 3 rows or sequences, got 9"),
        (
            row("", RECURRENT.format(False), None, start=W, x=X, bias=W, w=W),
            "variable 'x': expected a ragged tensor to step through, got float32[9, 2]",
        ),
    ],
)
def test_refuses(case, message):
    with pytest.raises(InvalidRequest) as caught:
        interpret(case.model(), case.feed())
    assert message in str(caught.value)


@pytest.mark.parametrize(("loop", "levels"), [("foreach", 0), ("recurrent", 1), ("recurrent", 2)])
def test_a_loop_s_gradient_grows_with_its_steps_and_not_their_square(loop, levels):
    def elements_made(steps):
        offsets = [np.arange(steps + 1), np.array([0, steps])][2 - levels :]
        x = ("ragged", noise(steps, 64), *offsets) if levels else noise(steps, 64)
        case = gradient(
            f"def step(v):\n        return sin(v)\n    return {loop}(x, body=step)", None, gives={"y": levels}, x=x
        )
        with Counting() as counting:
            found, *_ = interpret(case.model(), case.feed())
        np.testing.assert_allclose(found, np.cos(noise(steps, 64)), atol=1e-6)
        return counting.elements

    assert elements_made(64) < 5 * elements_made(16)


def test_a_gradient_is_planned_and_batched_at_any_size(tmp_path):
    case = row("grad", TWO_INPUTS, None, x=X, w=W)
    model = Prepared(case.model(), tmp_path)
    feeds = [{"x": noise(5, 2, seed=seed), "w": noise(2, 2, seed=seed)} for seed in (1, 2)]
    answers = model.run(model.plan(case.feed()), feeds[0]) + model.run(model.plan(feeds[0], stack=2), *feeds)
    for feed, answer in zip([feeds[0], *feeds], answers, strict=True):
        x, w = feed.values()
        np.testing.assert_allclose(answer[0], 2 * x @ w @ w.T, 1e-4, 1e-5)
