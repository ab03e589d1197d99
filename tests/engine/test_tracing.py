"""A plan is right for every size that its guards admit, and says no to the rest."""

import itertools

import numpy as np
import pytest

from graphmill.engine.symbolic import Symbols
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
