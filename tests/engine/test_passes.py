"""Each pass fires where it should, and only there, with ONNX Runtime's answer."""

import random

import numpy as np
import pytest

from tests.support.cases import assert_same
from tests.support.tiers import Prepared, noise, onnx_answers, onnx_text, ops_of

NUMBERS = {"half": 0.5, "one": 1, "two": 2, "three": 3, "six": 6, "nil": 0, "root2": 2**0.5, "tiny": 1e-5}
NUMBERS |= {"cubic": 0.044715, "spread": (2 / np.pi) ** 0.5}
WEIGHTS = {name: np.float32(value) for name, value in NUMBERS.items()} | {
    "last": np.array([-1]),
    "first": np.array([1]),
    "heads": np.array([0, 0, 0, 2, 4]),
    "kernel": (8, 8, 3, 3),
    "point": (8, 8, 1, 1),
    "matrix": (8, 8),
    "other": (8, 8),
    "vector": (8,),
    "channels": (8, 1, 1),
    "variance": np.linspace(0.5, 2, 8, dtype="f4"),
}
CONV = "Conv<pads = [1, 1, 1, 1]>"
GUARDED_GELU = ["gt", "gelu", "where"]
NORM = """m = ReduceMean(x, {0})  c = Sub(x, m)  p = Pow(c, two)  v = ReduceMean(p, {0})  e = Add(v, tiny)
    s = Sqrt(e)  n = Div(c, s)  g = Mul(n, vector)  y = Add(g, variance)"""
FUSED = {
    "gelu": ("d = Div(x, root2)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  y = Mul(m, half)", GUARDED_GELU),
    "gelu, halved first": (
        "d = Div(x, root2)  e = Erf(d)  a = Add(one, e)  h = Mul(half, x)  y = Mul(h, a)",
        GUARDED_GELU,
    ),
    "tanh gelu": (
        """p = Pow(x, three)  c = Mul(p, cubic)  s = Add(x, c)  u = Mul(s, spread)  t = Tanh(u)  a = Add(t, one)
        h = Mul(x, half)  y = Mul(h, a)""",
        ["gelu"],
    ),
    "hardswish": ("a = Add(x, three)  c = Clip(a, nil, six)  m = Mul(x, c)  y = Div(m, six)", ["hardswish"]),
    "scaled hardswish": ("a = Add(x, three)  c = Clip(a, nil, six)  y = Mul(x, c)", ["hardswish", "mul"]),
    "silu": ("o = Mul(x, one)  s = Sigmoid(o)  y = Mul(s, x)", ["silu"]),
    "layer norm": (NORM.format("last"), ["layer_norm"]),
    "repeats": ("a = Sin(x)  b = Sin(x)  unused = Cos(x)  y = Sub(a, b)", ["sin", "sub"]),
    "constants": ("t = Transpose(matrix)  e = Exp(t)  y = Sub(e, x)", ["sub"]),
    "batch norm": (
        f"c = {CONV}(x, kernel)  n = BatchNormalization(c, vector, vector, vector, variance)  y = Sigmoid(n)",
        ["_convolution_pointwise"],
    ),
    "scale and shift": ("m = Mul(x, three)  a = Add(m, half)  y = Conv(a, point, vector)", ["_convolution_pointwise"]),
    "shift into padding": (f"a = Add(x, half)  y = {CONV}(a, kernel)", ["add", "_convolution_pointwise"]),
    "residual": (f"c = {CONV}(x, kernel)  y = Add(x, c)", ["_convolution_pointwise"]),
    "vector along the width": (f"c = {CONV}(x, kernel)  y = Mul(c, vector)", ["_convolution_pointwise", "mul"]),
    "constant minus": (f"c = {CONV}(x, kernel)  y = Sub(channels, c)", ["_convolution_pointwise", "sub"]),
}
LEFT_ALONE = {
    "norm over channels": (NORM.format("first"), "layer_norm"),
    "gate of another value": ("n = Neg(x)  s = Sigmoid(n)  y = Mul(x, s)", "silu"),
    "another bound": ("a = Add(x, three)  c = Clip(a, nil, three)  y = Mul(x, c)", "hardswish"),
}


def prepared(body, folder):
    used = {name: weight for name, weight in WEIGHTS.items() if name in body}
    return Prepared(onnx_text(f"(float[N, 8, 8, 8] x) => (y) {{ {body} }}", **used), folder)


def checked_plan(body, folder):
    model = prepared(body, folder)
    plan = model.plan({"x": noise(2, 8, 8, 8)})
    model.check(plan, {"x": noise(3, 8, 8, 8)})
    return plan


@pytest.mark.parametrize("name", FUSED)
def test_fuses(name, tmp_path):
    body, ops = FUSED[name]
    assert ops_of(checked_plan(body, tmp_path)) == ops


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_leaves_near_misses_alone(name, tmp_path):
    body, op = LEFT_ALONE[name]
    assert op not in ops_of(checked_plan(body, tmp_path))


def test_projections_become_one_product(tmp_path):
    body = """a = MatMul(x, matrix)  q = Add(vector, a)  k = MatMul(x, other)
        qs = Reshape(q, heads)  ks = Reshape(k, heads)  y = Mul(qs, ks)"""
    assert sum("linear" in op for op in ops_of(checked_plan(body, tmp_path))) == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf, 3e38])
def test_a_fused_relu_never_swallows_a_nan(bad, tmp_path):
    model = prepared(f"c = {CONV}(x, kernel)  y = Relu(c)", tmp_path)
    x = noise(2, 8, 8, 8)
    plan = model.plan({"x": x})
    assert "relu" not in ops_of(plan)
    model.check(plan, {"x": x})
    x[0, 0, 0, 0] = bad
    assert model.run(plan, {"x": x}) == [None]


def test_a_nan_made_inside_the_graph_survives(tmp_path):
    model = prepared("r = Sqrt(x)  c = Conv(r, point)  y = Relu(c)", tmp_path)
    x = np.abs(noise(2, 8, 8, 8))
    x[0, 0, 0, 0] = -1
    [[y]] = model.run(model.plan({"x": x}), {"x": x})
    assert np.isnan(y[0, :, 0, 0]).all()
    assert np.isnan(y).sum() == 8


STEPS = [
    *(f"{op}({{0}}, {other})" for op in ("Add", "Mul", "Sub") for other in ("{1}", "half", "channels", "vector")),
    *("Sub(three, {0})", "Div({0}, variance)", "Div({0}, three)", "Mul(one, {0})", "Clip({0}, nil, six)"),
    *(f"{op}({{0}})" for op in ("Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "LeakyRelu", "Softmax", "Identity")),
    *[f"{CONV}({{0}}, kernel)", "Conv({0}, point, vector)", "MatMul({0}, matrix)", "MatMul({0}, other)"] * 3,
    "Transpose<perm = [0, 3, 1, 2]>({0})",
    "BatchNormalization({0}, vector, vector, vector, variance)",
    "MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>({0})",
]


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_keep_their_answers(seed, tmp_path):
    chance, names, lines = random.Random(seed), ["x"], []
    for name in [f"v{number}" for number in range(9)] + ["y"]:
        lines.append(f"{name} = {chance.choice(STEPS).format(names[-1], chance.choice(names))}")
        names.append(name)
    model = prepared("\n".join(lines), tmp_path)
    feeds = [{"x": noise(2, 8, 8, 8, seed=each)} for each in range(3)]
    solo = model.run(model.plan(feeds[0]), feeds[0])
    for feed, [got] in zip([feeds[0], *feeds], solo + model.run(model.plan(feeds[0], stack=2), *feeds), strict=True):
        [expected] = onnx_answers(model.proto, feed)
        scale = max(np.abs(expected).max(), 1)  # these sums cancel, so their error follows the largest value
        assert_same([got / scale], [expected / scale])
