"""Each kernel for a product, whichever this processor would choose, and fused attention."""

import numpy as np
import pytest

from graphmill.engine.passes import onednn
from graphmill.engine.passes.products import Kernel
from tests.support.cases import assert_same
from tests.support.tiers import Prepared, noise, onnx_answers, onnx_text, ops_of

TIERS = ["optimized", pytest.param("compiled", marks=pytest.mark.slow)]
LAYERS = """(float[N, 24] x, float[N, T, 24] z) => (flat, deep, turned) {
    a = Gemm(x, w, b)  flat = Relu(a)
    p = MatMul(z, w)  g = Gelu(p)  deep = MatMul(g, back)
    t = Transpose<perm = [1, 0, 2]>(z)  turned = MatMul(t, w) }"""


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("kernel", Kernel)
def test_each_kernel(kernel, tier, tmp_path, monkeypatch):
    def feed(rows, length, seed=0):
        return {"x": noise(rows, 24, seed=seed), "z": noise(rows, length, 24, seed=seed)}

    monkeypatch.setattr(onednn, "fastest_kernel", lambda *_, **__: kernel)
    model = Prepared(onnx_text(LAYERS, w=(24, 40), b=(40,), back=(40, 8)), tmp_path)
    for rows, stack in (3, 1), (1, 2):
        plan = model.plan(feed(rows, 9), tier, stack)
        if tier == "optimized":
            assert ("_convolution_pointwise" in ops_of(plan)) == (kernel is Kernel.CONVOLUTION)
        for length in 9, 2, 70:
            model.check(plan, *(feed(rows, length, seed) for seed in range(stack)))


WEIGHTS = {"three": np.float32(3), "half": np.float32(0.5), "nil": np.float32(0)}
ATTENTION = {
    "scaled scores": "s = MatMul(q, t)  d = Div(s, three)  m = Add(d, mask)  p = Softmax(m)",
    "mask first": "s = MatMul(q, t)  m = Add(mask, s)  p = Softmax(m)",
    "zeros for NaN": """a = Mul(q, half)  b = Mul(t, three)  s = MatMul(a, b)  m = Add(s, mask)  u = Softmax(m)
        n = IsNaN(u)  p = Where(n, nil, u)""",
}
NEAR_MISSES = {
    "another axis": "s = MatMul(q, t)  m = Add(s, mask)  p = Softmax<axis = -2>(m)",
    "scaled mask": "s = MatMul(q, t)  m = Add(s, mask)  d = Div(m, three)  p = Softmax(d)",
    "scores read twice": "s = MatMul(q, t)  m = Add(s, mask)  u = Softmax(m)  p = Mul(u, s)",
}


def attention(body, folder, heads="2, "):
    order = "0, 1, 3, 2" if heads else "0, 2, 1"
    text = f"""(float[N, {heads}T, 8] q, float[N, {heads}S, 8] k, float[N, {"1, " * bool(heads)}1, S] mask) => (y) {{
        t = Transpose<perm = [{order}]>(k)  v = Neg(k)  {body}  y = MatMul(p, v) }}"""
    return Prepared(onnx_text(text, **{name: each for name, each in WEIGHTS.items() if name in body}), folder)


def request(rows=2, length=5, source=7, heads=(2,), seed=0):
    mask = np.where(noise(rows, *[1] * len(heads), 1, source, seed=seed) > 0.5, -np.inf, 0).astype("f4")
    mask[..., 0] = 0
    return {"q": noise(rows, *heads, length, 8, seed=seed), "k": noise(rows, *heads, source, 8), "mask": mask}


@pytest.mark.parametrize("name", [*ATTENTION, *NEAR_MISSES])
def test_attention_is_fused_only_where_it_is_attention(name, tmp_path):
    model = attention((ATTENTION | NEAR_MISSES)[name], tmp_path)
    plan = model.plan(request())
    assert ("scaled_dot_product_attention" in ops_of(plan)) == (name in ATTENTION)
    model.check(plan, request(3, 40, 2))
    model.check(model.plan(request(), stack=2), request(), request(seed=1))


def test_attention_with_heads_among_the_rows(tmp_path):
    model = attention(ATTENTION["scaled scores"], tmp_path, heads="")
    plan = model.plan(request(heads=()))
    assert "scaled_dot_product_attention" in ops_of(plan)
    model.check(plan, request(4, 3, 33, heads=()))


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("name", ["scaled scores", "zeros for NaN"])
def test_attention_keeps_the_meaning_of_odd_values(name, tier, tmp_path):
    model = attention(ATTENTION[name], tmp_path)
    plan, answered = model.plan(request(), tier), set()
    for where in "q", "k", "mask":
        for value in "nan", "inf", "-inf", "-3.4e38":
            feed = request()
            feed[where][0, 0, 0] = float(value)
            if answer := model.run(plan, feed)[0]:
                assert_same(answer, onnx_answers(model.proto, feed))
                answered.add((where, value))
    assert answered == {("mask", "-3.4e38")} | ({("mask", "-inf")} if name == "zeros for NaN" else set())
