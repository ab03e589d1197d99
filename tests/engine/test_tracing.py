"""A plan is right for every size that its guards admit, and says no to the rest."""

import itertools

import numpy as np
import pytest
import torch

from graphmill.engine.symbolic import Symbols
from graphmill.engine.tracing import Untraceable, refuse_unsafe
from tests.support.tiers import NoPlan, Prepared, noise, onnx_text, ops_of, shapes_of

CONSTANTS = """
    zero = Constant<value = int64 {0}>()    one = Constant<value = int64 {1}>()   two = Constant<value = int64 {2}>()
    at0 = Constant<value = int64[1] {0}>()  at1 = Constant<value = int64[1] {1}>()
    rest = Constant<value = int64[1] {-1}>()
    shape = Shape(x)  rows = Gather(shape, zero)  columns = Gather(shape, one)
"""
SYMBOLIC = {
    "reshape": "n = Mul(rows, columns)  u = Unsqueeze(n, at0)  to = Concat<axis = 0>(at1, u)  y = Reshape(x, to)",
    "half": "h = Div(columns, two)  end = Unsqueeze(h, at0)  y = Slice(x, at0, end, at1)",
    "positions": "r = Range(zero, columns, one)  f = Cast<to = 1>(r)  y = Add(x, f)",
    "fill": "z = ConstantOfShape<value = float[1] {3}>(shape)  y = Concat<axis = 1>(x, z)",
    "expand": """e = Equal(shape, rest)  to = Where(e, at1, shape)  m = ReduceMean(x, at1)  y = Expand(m, to)""",
    "scale": "f = Cast<to = 1>(columns)  s = Sqrt(f)  y = Div(x, s)",
    "narrow": "s = Cast<to = 6>(shape)  w = Cast<to = 7>(s)  t = Flatten<axis = 0>(x)  y = Reshape(t, w)",
}
GUARDED = {
    "branch": """single = Equal(rows, one)
        y = If(single) <then_branch = a () => (float[?, ?] t) { t = Neg(x) },
                        else_branch = b () => (float[?, ?] e) { e = Exp(x) }>""",
    "threshold": """wide = Greater(columns, rows)
        y = If(wide) <then_branch = a () => (float[?, ?] t) { t = Neg(x) },
                      else_branch = b () => (float[?, ?] e) { e = Exp(x) }>""",
    # In doubles this rounds another way at some sizes.
    "float size": """third = Constant<value = float {0.33333334}>()  f = Cast<to = 1>(columns)  p = Mul(f, third)
        c = Ceil(p)  i = Cast<to = 7>(c)  end = Unsqueeze(i, at0)  y = Slice(x, at0, end, at1)""",
    "size that wraps": """big = Constant<value = int32 {300000000}>()  n = Cast<to = 6>(columns)  p = Mul(n, big)
        q = Div(p, big)  f = Cast<to = 1>(q)  y = Add(x, f)""",
    "long size that wraps": """big = Constant<value = int64 {1200000000000000000}>()  p = Mul(columns, big)
        q = Div(p, big)  f = Cast<to = 1>(q)  y = Add(x, f)""",
    "unrolled": """y = Loop(rows, , x) <body = step (int64 i, bool go, float[?, ?] a) => (bool more, float[?, ?] b) {
        more = Identity(go)  b = Sin(a) }>""",
}


def model_of(body):
    return onnx_text(f"(float[N, M] x) => (float[?, ?] y) {{ {CONSTANTS} {body} }}")


def feeds():
    return [{"x": noise(*shape)} for shape in itertools.product((1, 2, 3, 7), (1, 3, 4, 6, 9))]


@pytest.mark.parametrize("name", SYMBOLIC)
def test_one_plan_serves_many_sizes(name, tmp_path):
    model = Prepared(model_of(SYMBOLIC[name]), tmp_path)
    plan = model.plan({"x": noise(3, 8)})
    for feed in feeds():
        if min(feed["x"].shape[0], feed["x"].shape[1] // 2) >= 2 or plan.admits(shapes_of(feed), 1):
            model.check(plan, feed)


@pytest.mark.parametrize("name", GUARDED)
@pytest.mark.parametrize("example", [(1, 4), (3, 4)])
def test_guards_refuse_the_sizes_that_take_another_path(name, example, tmp_path):
    model = Prepared(model_of(GUARDED[name]), tmp_path)
    plan = model.plan({"x": noise(*example)})
    admitted = [feed for feed in feeds() if plan.admits(shapes_of(feed), 1)]
    assert 0 < len(admitted) < len(feeds())
    for feed in admitted:
        model.check(plan, feed)


def test_shape_chains_leave_no_tensor_ops(tmp_path):
    plan = Prepared(model_of(SYMBOLIC["reshape"]), tmp_path).plan({"x": noise(3, 8)})
    assert set(ops_of(plan)) == {"sym_size", "mul", "reshape"}


def test_inputs_that_broadcast_are_guarded(tmp_path):
    model = Prepared(onnx_text("(float[N] a, float[M] b) => (float[?] y) { y = Add(a, b) }"), tmp_path)
    plan = model.plan({"a": noise(4), "b": noise(4)})
    assert plan.admits(((9,), (9,)), 1)
    assert not any(plan.admits(shapes, 1) for shapes in [((9,), (8,)), ((9,), (1,)), ((0,), (0,)), ((9, 1), (9,))])


@pytest.mark.parametrize("op", ["Div", "Mod", "Mod<fmod = 1>"])
@pytest.mark.parametrize("columns", [4, 9])
def test_a_size_that_divides_is_guarded_against_zero(op, columns, tmp_path):
    body = f"""six = Constant<value = int64 {{6}}>()  d = Sub(columns, six)  q = {op}(rows, d)
        f = Cast<to = 1>(q)  y = Add(x, f)"""
    model = Prepared(model_of(body), tmp_path)
    plan = model.plan({"x": noise(3, columns)})
    model.check(plan, {"x": noise(7, columns - 1)})
    assert not plan.admits(((3, 6),), 1)


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU<linear_before_reset = 1>", 3), ("RNN", 1)])
def test_a_recurrent_layer_serves_any_length(op, gates, tmp_path):
    name, _, options = op.rstrip(">").partition("<")
    node = f'{name}<hidden_size = 5, direction = "bidirectional"{options and ", " + options}>(x, w, r, b)'
    weights = {"w": (2, gates * 5, 3), "r": (2, gates * 5, 5), "b": (2, gates * 10)}
    model = Prepared(onnx_text(f"(float[T, N, F] x) => (y, h) {{ y, h = {node} }}", **weights), tmp_path)
    plan = model.plan({"x": noise(6, 2, 3)})
    model.check(plan, {"x": noise(11, 4, 3)})
    assert not plan.admits(((6, 2, 4),), 1)
    assert "cat" not in ops_of(plan), "its weights are rearranged on each run"
    model.check(model.plan({"x": noise(3, 2, 3)}, stack=2), *({"x": noise(3, 2, 3, seed=seed)} for seed in range(2)))


@pytest.mark.parametrize("lookup", ["Gather(x, at)", "GatherND(x, at)"])
def test_a_batched_plan_that_looks_into_its_input_serves_any_size(lookup, tmp_path):
    model = Prepared(onnx_text(f"(float[N, M] x) => (y) {{ y = {lookup} }}", at=[[1, 0], [-1, 1]]), tmp_path)
    model.check(model.plan({"x": noise(3, 4)}, stack=2), *({"x": noise(5, 7, seed=seed)} for seed in range(3)))


def test_one_guard_cannot_overrule_another():
    symbols = Symbols()
    a, b, c = symbols.size(4), symbols.size(5), symbols.size(6)
    assert bool(c > 5) & bool((a == 4) | (b == 9))
    guards = symbols.guards([a, b, c])
    assert eval(guards, {"L": {"t0": 2, "t1": 9, "t2": 7}})
    assert not eval(guards, {"L": {"t0": 2, "t1": 9, "t2": 3}})


@pytest.mark.parametrize(
    ("text", "feed", "reason"),
    [
        ("(float[N] x, int64[2] to) => (float[?, ?] y) { y = Reshape(x, to) }", [noise(4), np.array([2, 2])], "data"),
        ("(float[N] x) => (int64[1, ?] y) { y = NonZero(x) }", [noise(4)], "depends on the request's data"),
        ("(float[N] x) => (float[N] y) { y = RandomNormalLike(x) }", [noise(4)], "random"),
        ("(string[N] x) => (string[N] y) { y = Identity(x) }", [np.array([b"a"], object)], "strings"),
    ],
)
def test_what_cannot_be_traced_says_why(text, feed, reason, tmp_path):
    with pytest.raises(NoPlan, match=reason):
        Prepared(onnx_text(text), tmp_path).plan(dict(enumerate(feed)))


def test_no_name_from_the_upload_reaches_a_plan(tmp_path):
    text = "(float[N, 4] SECRET_x) => (float[N, 4] SECRET_y) { [SECRET_node] SECRET_y = MatMul(SECRET_x, SECRET_w) }"
    Prepared(onnx_text(text, SECRET_w=(4, 4)), tmp_path).plan({"x": noise(2, 4)})
    files = [path for path in (tmp_path / "plans").rglob("*") if path.is_file()]
    assert files
    assert not any(b"SECRET" in path.read_bytes() for path in files)


def test_free_text_never_reaches_a_plan(tmp_path):
    proto = onnx_text('(float[N, 4] x) => (y) { y = Einsum<equation = "ij->ji">(x) }')
    assert ops_of(Prepared(proto, tmp_path).plan({"x": noise(2, 4)})) == ["einsum"]
    with pytest.raises(Untraceable, match="text"):
        refuse_unsafe(torch.ops.aten._assert_scalar.default, (True, 'a message with "quotes"'), {})
