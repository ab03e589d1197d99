"""Ops are exact over the whole range of every integer dtype. The oracle is Python's own integers."""

import math
import operator

import numpy as np
import pytest

from graphmill.ops.registry import find_op
from tests.support.cases import Case, Const, check, numpy

every_width = pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8"])


def samples(dtype):
    """The edges of the range and of its halves, and seeded values of every magnitude."""
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    edges = [limits.min, limits.min + 1, limits.max // 2, limits.max // 2 + 1, limits.max - 1, limits.max]
    spread = random.integers(limits.min, limits.max, 16, dtype) >> random.integers(0, limits.bits, 16, dtype)
    return wrapped([*edges, -1, 0, 1, 2, 3, limits.bits - 1, limits.bits, 64, *spread.tolist()], dtype)


def wrapped(numbers, dtype):
    return np.array(np.array(numbers, object) % 2**64, "u8").astype(dtype)


def truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


BINARY = [
    ("Add", {}, operator.add),
    ("Sub", {}, operator.sub),
    ("Mul", {}, operator.mul),
    ("Div", {}, truncated),
    ("Mod", {"fmod": 0}, operator.mod),
    ("Mod", {"fmod": 1}, lambda x, y: x - y * truncated(x, y)),
    ("Max", {}, max),
    ("Min", {}, min),
    ("BitwiseXor", {}, operator.xor),
    ("BitShift", {"direction": "LEFT"}, lambda x, y: x << (y if 0 <= y < 64 else 64)),
    ("BitShift", {"direction": "RIGHT"}, lambda x, y: x >> (y if 0 <= y < 64 else 64)),
]


@every_width
@pytest.mark.parametrize(("name", "attrs", "function"), BINARY)
def test_binary(name, attrs, function, dtype):
    x = samples(dtype)
    y = x[x != 0] if name in ("Div", "Mod") else x
    expected = wrapped([[function(a, b) for b in y.tolist()] for a in x.tolist()], dtype)
    check(Case(f"onnx.{name}", [x[:, None], y], attrs, opset=28, oracle=numpy(lambda *_: expected)))


@every_width
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("reduce_sum", sum),
        ("reduce_prod", math.prod),
        ("reduce_max", max),
        ("reduce_min", min),
        ("reduce_mean", lambda row: truncated(sum(row), len(row))),
        ("reduce_l1", lambda row: sum(map(abs, row))),
        ("reduce_sum_square", lambda row: sum(each * each for each in row)),
    ],
)
def test_reductions(name, function, dtype):
    x = samples(dtype).reshape(-1, 3)
    expected = wrapped([function(row) for row in x.tolist()], dtype)
    check(Case(name, [x], {"axes": (1,)}, oracle=numpy(lambda _: expected)))


@every_width
def test_other_ops_agree_with_numpy(dtype):
    x = samples(dtype)
    matrix, order = x.reshape(5, 6), np.argsort(x, kind="stable")
    for op, inputs, attrs, expected in [
        ("abs", [x], {}, np.abs(x)),
        ("sign", [x], {}, np.sign(x)),
        ("bitwise_not", [x], {}, ~x),
        ("less", [x[:, None], x], {}, x[:, None] < x),
        ("equal", [x[:, None], x], {}, x[:, None] == x),
        ("where", [x > 2, x, x[::-1]], {}, np.where(x > 2, x, x[::-1])),
        ("clip", [x, x[8], x[3]], {}, np.clip(x, x[8], x[3])),
        ("prelu", [x, x[9]], {}, np.where(x < 0, x * x[9], x)),
        ("argmax", [matrix], {}, matrix.argmax(-1)),
        ("cumsum", [x, Const(0)], {}, x.cumsum(dtype=dtype)),
        ("cumprod", [matrix, Const(1)], {}, matrix.cumprod(1, dtype=dtype)),
        ("matmul", [matrix, matrix.T], {}, matrix @ matrix.T),
        ("einsum", [matrix], {"equation": "ij->i"}, matrix.sum(1, dtype=dtype)),
    ]:
        check(Case(op, inputs, attrs, oracle=lambda _, expected=expected: [expected]))
    check(Case("top_k", [x], {"k": x.size, "largest": False}, outputs=2, oracle=lambda _: [x[order], order]))


@pytest.mark.parametrize(("name", "attrs", "function"), [row for row in BINARY if not row[0].startswith("Bit")])
def test_rules_for_sizes(name, attrs, function):
    on_sizes = find_op(f"onnx.{name}", {}).on_sizes
    pairs = [(x, y) for x in range(-7, 8) for y in (-3, -1, 2, 7)]
    assert [on_sizes(*pair, **attrs) for pair in pairs] == [function(*pair) for pair in pairs]
