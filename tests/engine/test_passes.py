"""Each pass fires where it should, and only there, with ONNX Runtime's answer."""

import math
import random
from unittest import mock

import numpy as np
import pytest
import torch
from torch._inductor.mkldnn_ir import ConvolutionBinaryInplace

from graphmill.engine.plan_files import ConvPacking, layout_of
from tests.support.cases import assert_same
from tests.support.tiers import Prepared, noise, onnx_answers, onnx_text, ops_of

NUMBERS = {"half": 0.5, "one": 1, "two": 2, "three": 3, "six": 6, "nil": 0, "root2": 2**0.5, "tiny": 1e-5}
NUMBERS |= {"cubic": 0.044715, "spread": (2 / np.pi) ** 0.5}
WEIGHTS = {name: np.float32(value) for name, value in NUMBERS.items()} | {
    "last": np.array([-1]),
    "first": np.array([1]),
    "heads": np.array([0, 0, 0, 2, 4]),
    "kernel": (8, 8, 3, 3),
    "taps": (8, 8, 3),
    "rows": np.array([0, 8, 64]),
    "point": (8, 8, 1, 1),
    "steep": noise(8, 8, 1, 1) * np.float32(1e11),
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
    "one axis": (
        "r = Reshape(x, rows)  c = Conv<pads = [2, 2], dilations = [2]>(r, taps)  a = Add(c, r)  y = Tanh(a)",
        ["sym_size", "reshape", "unsqueeze", "unsqueeze", "_convolution_pointwise", "squeeze", "tanh"],
    ),
    "vector along the width": (f"c = {CONV}(x, kernel)  y = Mul(c, vector)", ["_convolution_pointwise", "mul"]),
    "constant minus": (f"c = {CONV}(x, kernel)  y = Sub(channels, c)", ["_convolution_pointwise", "sub"]),
}
CHECKS = ("linalg_vector_norm", "lt", "logical_not")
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
    assert [op for op in ops_of(checked_plan(body, tmp_path)) if op not in CHECKS] == ops


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_leaves_near_misses_alone(name, tmp_path):
    body, op = LEFT_ALONE[name]
    assert op not in ops_of(checked_plan(body, tmp_path))


def test_projections_become_one_product(tmp_path):
    body = """a = MatMul(x, matrix)  q = Add(vector, a)  k = MatMul(x, other)
        qs = Reshape(q, heads)  ks = Reshape(k, heads)  y = Mul(qs, ks)"""
    assert sum("linear" in op or "convolution" in op for op in ops_of(checked_plan(body, tmp_path))) == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf, 3e38])
def test_a_fused_relu_never_swallows_a_nan(bad, tmp_path):
    model = prepared(f"c = {CONV}(x, kernel)  y = Relu(c)", tmp_path)
    x = noise(2, 8, 8, 8)
    plan = model.plan({"x": x})
    assert "relu" not in ops_of(plan)
    model.check(plan, {"x": x})
    x[0, 0, 0, 0] = bad
    assert model.run(plan, {"x": x}) == [None]


MAKE_NANS = {
    "root": ("v = Sqrt(x)", -1),
    "powers": ("a = Mul(x, x)  b = Mul(a, a)  c = Mul(b, b)  v = Mul(c, x)", 1e5),
    "half precision": ("h = Cast<to = 10>(x)  v = Cast<to = 1>(h)", 1e5),
    "layers": ("a = Conv(x, steep)  b = Relu(a)  c = Conv(b, steep)  d = Relu(c)  v = Conv(d, steep)", 1e9),
}


@pytest.mark.parametrize("name", MAKE_NANS)
@pytest.mark.parametrize("activation", ["Relu(w)", "Clip(w, nil, six)", "LeakyRelu(w)"])
def test_a_nan_made_inside_the_graph_is_not_lost(name, activation, tmp_path):
    body, bad = MAKE_NANS[name]
    model = prepared(f"{body}  w = Conv(v, point)  y = {activation}", tmp_path)
    x = np.abs(noise(2, 8, 8, 8)) / (1e30 if name == "layers" else 2)
    plan = model.plan({"x": x})
    assert model.run(plan, {"x": x}) != [None]
    x[0, :, 0, 0] = bad
    [answer] = model.run(plan, {"x": x})
    assert answer is None or np.isnan(answer[0][0, :, 0, 0]).any()


def test_a_huge_input_that_no_fused_layer_reads_stays_on_the_plan(tmp_path):
    text = "(float[N, 8, 8, 8] x, float[8] mask) => (y) { c = Conv(x, point)  r = Relu(c)  y = Add(r, mask) }"
    model = Prepared(onnx_text(text, point=WEIGHTS["point"]), tmp_path)
    feed = {"x": noise(2, 8, 8, 8), "mask": np.array([0, -np.inf] * 4, "f4")}
    model.check(model.plan(feed), feed)


def test_a_fused_gelu_keeps_an_infinity(tmp_path):
    model = prepared(FUSED["gelu"][0], tmp_path)
    x = np.full((2, 8, 8, 8), np.inf, "f4")
    [answer] = model.run(model.plan({"x": x}), {"x": x})
    assert np.isposinf(answer[0]).all()


def test_doubles_keep_their_own_constants(tmp_path):
    model = Prepared(
        onnx_text(f"(double[N] x) => (y) {{ {FUSED['gelu'][0]} }}", root2=1.414215, one=1.0, half=0.5), tmp_path
    )
    feed = {"x": np.linspace(-3, 3, 50)}
    [[y]] = model.run(model.plan(feed), feed)
    assert_same([y], [np.array([x * (math.erf(x / 1.414215) + 1) / 2 for x in feed["x"]])])


def test_inputs_close_to_their_mean_keep_their_digits(tmp_path):
    text = "(float[N, 8] x) => (y) { c = Add(x, shift)  s = Div(c, spread)  p = MatMul(s, w)  y = Add(p, b) }"
    model = Prepared(onnx_text(text, shift=np.float32(-3), spread=np.float32(1e-5), w=(8, 8), b=(8,)), tmp_path)
    feed = {"x": 3 + noise(4, 8) * np.float32(1e-5)}
    model.check(model.plan(feed), feed)


def test_half_precision_layers_run_as_float32_on_a_cpu(tmp_path):
    text = """(float16[N, 8, 8, 8] x) => (y) { c = Conv(x, point)  p = MatMul(c, w)  f = Flatten<axis = 3>(p)
        y = Gemm(f, w, b) }"""
    weights = {"point": noise(8, 8, 1, 1), "w": noise(8, 8), "b": noise(8)}
    model = Prepared(onnx_text(text, **{name: (each / 8).astype("f2") for name, each in weights.items()}), tmp_path)
    plan = model.plan(feed := {"x": noise(2, 8, 8, 8).astype("f2")})
    model.check(plan, feed)
    assert {constant.dtype for constant in plan.loaded} == {torch.float32}


def test_each_size_gets_the_layout_of_weights_that_it_wants(tmp_path):
    """oneDNN converts any other on every run, which can take thirty times as long as the convolution."""
    weight = noise(384, 768, 1, 1) / 32
    model = Prepared(onnx_text("(float[N, 768, 3, W] x) => (y) { y = Conv(x, w) }", w=weight), tmp_path)
    for stack in (1, 2):
        plan = model.plan({"x": noise(1, 768, 3, 80)}, stack=stack)
        for width in (80, 42, 40, 21):
            model.check(plan, *[{"x": noise(1, 768, 3, width)}] * stack)
            wanted = ConvPacking([0, 0], [1, 1], [1, 1], 1, "").apply(torch.from_numpy(weight), [stack, 768, 3, width])
            [packed] = plan.constants_for((((stack,) if stack > 1 else ()) + (1, 768, 3, width),))
            assert layout_of(packed) == layout_of(wanted)


@pytest.mark.slow
def test_a_compiled_sum_overwrites_only_what_is_spent(tmp_path):
    """Each residual has another later reader: none, a convolution, a view, a pointwise op, the caller."""
    lines = ["v0 = Conv(x, point)"]
    for at in range(5):
        lines.append(f"a{at} = {CONV}(v{at}, kernel)  r{at} = Relu(a{at})  c{at} = Conv(r{at}, point)")
        lines.append(f"s{at} = Add(c{at}, v{at})  v{at + 1} = Relu(s{at})")
    lines.append("""late = Conv(v1, point, vector)  both = Add(late, v5)  view = Transpose(v2)  wave = Sin(v3)
        own = Conv(both, point)  y = Add(own, both)
        line = Reshape(y, rows)  wide = Conv<pads = [1, 1]>(line, taps)  bent = Relu(wide)
        again = Conv<pads = [1, 1]>(bent, taps)  sound = Add(again, bent)""")
    weights = {name: WEIGHTS[name] for name in ("vector", "rows")}
    weights |= {name: noise(*WEIGHTS[name]) / 10 for name in ("point", "kernel", "taps")}
    text = f"(float[N, 8, 8, 8] x) => (y, view, wave, v4, sound) {{ {' '.join(lines)} }}"
    model = Prepared(onnx_text(text, **weights), tmp_path)
    with mock.patch.object(ConvolutionBinaryInplace, "create", wraps=ConvolutionBinaryInplace.create) as in_place:
        plan = model.plan({"x": noise(2, 8, 8, 8)}, "compiled")
    assert in_place.called
    for rows in (2, 3, 2):
        model.check(plan, {"x": noise(rows, 8, 8, 8)})
    assert model.run(plan, {"x": np.full((2, 8, 8, 8), np.nan, "f4")}) == [None]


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
