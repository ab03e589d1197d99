"""Reductions, running totals, and the positions of extremes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Case, Const, check, interpret, numpy

POSITIVE = np.linspace(0.5, 2, 24, dtype="f4").reshape(2, 3, 4)
TIES = np.array([[2, 7, 7, 1, 2, 1], [0, 0, 0, 0, 0, 0], [5, -1, 5, -1, 5, 9]], "f4")
SPECIAL = np.array([[-np.inf, -np.inf, 0], [1e3, 1e3, -np.inf], [np.inf, np.inf, 1], [np.inf, np.nan, 1]], "f4")
NO_AXES = Const(np.array([], "i8"))

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's oracles meet NaN on purpose

REDUCTIONS = [
    ("ReduceSum", "reduce_sum", np.sum),
    ("ReduceMean", "reduce_mean", np.mean),
    ("ReduceProd", "reduce_prod", np.prod),
    ("ReduceMax", "reduce_max", np.max),
    ("ReduceMin", "reduce_min", np.min),
    ("ReduceL1", "reduce_l1", lambda x, axis: np.abs(x).sum(axis)),
    ("ReduceL2", "reduce_l2", lambda x, axis: np.sqrt((x * x).sum(axis))),
    ("ReduceSumSquare", "reduce_sum_square", lambda x, axis: (x * x).sum(axis)),
    ("ReduceLogSum", "reduce_log_sum", lambda x, axis: np.log(x.sum(axis))),
    ("ReduceLogSumExp", "reduce_log_sum_exp", np.logaddexp.reduce),
]


def reduction_cases(name, core_name, function):
    return [
        Case(f"onnx.{name}", [POSITIVE], {"axes": [-1, 0]}, opset=11),
        Case(f"onnx.{name}", [POSITIVE, Const([1])], {"keepdims": 0}),
        Case(
            f"onnx.{name}", [POSITIVE, NO_AXES], {"noop_with_empty_axes": 1}, oracle=numpy(lambda x, _: function(x, ()))
        ),
        Case(core_name, [SPECIAL], {"axes": (1,)}, oracle=numpy(lambda x: function(x, 1))),
    ]


def sorted_top(k, largest):
    def top(x):
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        indices = np.argsort(-ranks if largest else ranks, axis=-1, kind="stable")[..., :k]
        return np.take_along_axis(x, indices, -1), indices

    return numpy(top)


CASES = [
    *(case for row in REDUCTIONS for case in reduction_cases(*row)),
    Case("onnx.ReduceSum", [()]),
    Case("onnx.ReduceSum", [(2, 3), NO_AXES]),
    Case("onnx.ReduceSum", [(2, 3), Const([1, -1])]),
    Case("onnx.ReduceMean", [TIES.astype("i4") - 3, Const([1])]),
    Case("onnx.ReduceL2", [TIES.astype("i4"), Const([1])]),
    Case("onnx.ReduceL2", [np.array([3000, 4000], "f2")], oracle=numpy(lambda _: np.array([5000], "f2"))),
    Case("onnx.ReduceMax", [TIES > 2, Const([1])]),
    Case("onnx.ReduceMax", [(2, 0), Const([1])]),
    Case("onnx.ReduceMin", [np.zeros((2, 0), "i4"), Const([1])]),
    Case("onnx.ReduceMin", [np.zeros(0, bool)], oracle=numpy(lambda _: np.array([True]))),
    Case("onnx.ReduceMin", [np.zeros(0, "u8")], oracle=numpy(lambda _: np.array([2**64 - 1], "u8"))),
    Case("reduce_sum", [(2, 3)], {"keep_dims": True}, oracle=numpy(lambda x: x.sum(keepdims=True))),
    Case("onnx.ArgMax", [TIES]),
    Case("onnx.ArgMax", [TIES], {"axis": -1, "keepdims": 0, "select_last_index": 1}),
    Case("onnx.ArgMin", [TIES], {"axis": 1}, opset=7),
    Case("onnx.ArgMin", [TIES], {"axis": 1, "select_last_index": 1}),
    Case("argmax", [SPECIAL], oracle=numpy(lambda x: x.argmax(-1))),
    Case("argmin", [TIES > 1], oracle=numpy(lambda x: x.argmin(-1))),
    Case("onnx.TopK", [TIES], {"k": 2}, opset=9, outputs=2),
    Case("onnx.TopK", [TIES, Const([3])], outputs=2),
    Case("onnx.TopK", [TIES, Const([0])], outputs=2, oracle=numpy(lambda x, _: (x[..., :0], x[..., :0].astype("i8")))),
    Case("onnx.TopK", [TIES, Const([2])], {"axis": 0, "largest": 0}, outputs=2),
    Case("top_k", [TIES], {"k": 0}, outputs=2, oracle=sorted_top(0, largest=True)),
    Case("top_k", [SPECIAL], {"k": 2}, outputs=2, oracle=sorted_top(2, largest=True)),
    Case("onnx.CumSum", [(2, 3), Const(-1)]),
    Case("onnx.CumSum", [TIES.astype("i4"), Const(np.int32(0))], {"exclusive": 1}),
    Case("onnx.CumSum", [(2, 3), Const(1)], {"exclusive": 1, "reverse": 1}),
    Case("onnx.CumSum", [(2, 0), Const(1)], {"exclusive": 1}),
    Case("onnx.CumProd", [(2, 3), Const(1)], {"exclusive": 1, "reverse": 1}, opset=26),
    Case("onnx.LogCumSumExp", [SPECIAL], {"axis": -1}, 29, oracle=numpy(lambda x: np.logaddexp.accumulate(x, -1))),
    Case("cumsum", [(2, 3)], {"axis": 1, "reverse": True}, oracle=numpy(lambda x: x[:, ::-1].cumsum(1)[:, ::-1])),
    Case("cumprod", [(2, 3)], {"axis": 0}, oracle=numpy(lambda x: x.cumprod(0))),
    Case("log_cumsum_exp", [(3, 2)], oracle=numpy(np.logaddexp.accumulate)),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize(("name", "_", "function"), REDUCTIONS)
def test_other_float_widths(name, _, function, dtype):
    oracle = numpy(lambda x, _: function(x.astype("f8"), (0, 2)).astype(dtype))
    check(Case(f"onnx.{name}", [POSITIVE.astype(dtype), Const([0, 2])], {"keepdims": 0}, oracle=oracle))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(REDUCTIONS), arrays.array_shapes(max_dims=4, min_side=0, max_side=3), st.booleans(), st.data())
def test_any_axes_agree_with_onnx_runtime(reduction, shape, keepdims, data):
    name = reduction[0]
    if name == "ReduceMean":  # ONNX leaves the mean of nothing undefined
        shape = tuple(size or 1 for size in shape)
    axes = data.draw(st.lists(st.integers(0, len(shape) - 1), unique=True))
    check(Case(f"onnx.{name}", [shape, Const(np.array(axes, "i8"))], {"keepdims": int(keepdims)}))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    arrays.arrays(
        st.sampled_from(["f2", "f4"]),
        arrays.array_shapes(max_dims=2, max_side=40),
        elements=st.sampled_from([-np.inf, -1, -0.0, 0, 1, np.inf, np.nan]),
    ),
    st.booleans(),
    st.data(),
)
def test_top_k_is_the_start_of_a_stable_sort(x, largest, data):
    k = data.draw(st.integers(0, x.shape[-1]))
    check(Case("top_k", [x], {"k": k, "largest": largest}, outputs=2, oracle=sorted_top(k, largest)))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("onnx.ReduceSum", [(2, 3), np.array([2])]), "expected an axis from -2 to 1, got 2"),
        (Case("onnx.ArgMax", [(0, 3)]), "'in0': expected at least one element on axis 0"),
        (Case("onnx.TopK", [(2, 3), np.array([4])], outputs=2), "expected a k no larger than axis 1, got 4"),
        (Case("onnx.TopK", [(2, 3), np.array([-1])], outputs=2), "expected a k that is not negative, got -1"),
        (Case("onnx.CumSum", [(2, 3), np.array([0, 1])]), "expected one value for 'axis', got 2"),
    ],
)
def test_refuses_bad_inputs(case, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())
