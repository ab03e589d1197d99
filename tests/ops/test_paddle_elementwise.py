"""Paddle's arithmetic, activations, reductions and ordering, against recorded answers."""

import numpy as np
import pytest

from tests.support.cases import check
from tests.support.paddle_rows import rows

M = (3, 4)
UNIT = np.linspace(0.05, 0.95, 6, dtype="f4").reshape(2, 3)
HALVES = np.array([-2.5, -1.5, -0.5, 0.49999997, 0.5, 1.5, 2.5, 7.26], "f4")
WIDE = np.linspace(-30, 30, 41, dtype="f4")
ODD = np.array([np.nan, np.inf, -np.inf, 0, 1], "f4")
INTS, DIVISORS = np.array([7, -7, 7, -7, 0, 9], "i4"), np.array([2, 2, -2, -2, 3, 3], "i4")
MASK, OTHER_MASK = np.array([[True, True], [False, True]]), np.array([True, False])
TIES = np.array([[3, 1, 3, 2, 1, 1], [5, 5, 4, 0, 4, 2]], "i8")


def each(names, call, *inputs, on="23"):
    """One row that calls each of these functions."""
    return rows(f"[{', '.join(call.replace('?', name) for name in names.split())}]", *inputs, on=on)


CASES = [
    *each("add subtract multiply divide maximum minimum fmax fmin heaviside", "paddle.?(x, y)", M, (4,)),
    *rows("paddle.atan2(x, y)", M, M),
    *each("add subtract multiply maximum minimum floor_divide remainder", "paddle.?(x, y)", INTS, DIVISORS),
    *each("add sub mul div max min mod floordiv", "op('elementwise_?', X=x, Y=y)", abs(INTS), abs(DIVISORS), on="12"),
    *each("div floordiv", "op('elementwise_?', X=x, Y=y)", INTS, DIVISORS, on="12o"),
    *each("add mul", "op('elementwise_?', X=x, Y=y, axis=1)", (2, 3, 4, 2), (3, 4), on="12"),
    *rows("op('elementwise_sub', X=x, Y=y, axis=0)", (3,), M, on="12"),
    *rows("[x % y, (x * x) ** y, paddle.nextafter(x, y), paddle.lerp(x, y, 0.3)]", M, M),
    *rows("[paddle.copysign(x - 1, y), paddle.gammaincc(x, y), C.trunc_divide(x - 3, y)]", UNIT, UNIT[::-1], on="3"),
    *each("equal not_equal less_than less_equal greater_than greater_equal", "paddle.?(x, y)", TIES, TIES[0]),
    *each("equal not_equal less_than greater_equal", "L.cast(L.?(x, y), 'int32')", TIES, TIES[::-1], on="1"),
    *each("logical_and logical_or logical_xor bitwise_and bitwise_or", "paddle.?(x, y)", MASK, OTHER_MASK),
    *rows("[paddle.logical_not(x > 0), ~x, x ^ y]", INTS, DIVISORS),
    *rows(
        "[paddle.bitwise_left_shift(x, y), x >> y, paddle.bitwise_right_shift(x, y, False)]",
        INTS,
        abs(DIVISORS),
        on="3",
    ),
    *rows(
        "[paddle.scale(x, 2.5, 1.0), paddle.scale(x, 2.0, 3.0, False), x ** 2, paddle.increment(x[0, :1] + 0, 2)]", M
    ),
    *rows("[paddle.scale(x, 2.5, 1.5), x + 3, x ** 2, x / 2, paddle.clip(x, -3, 5)]", INTS),
    *rows("[paddle.scale(x, y), paddle.clip(x, min=y), paddle.clip(x, -0.5, 0.2), x.clip(max=0)]", M, UNIT[1, :1]),
    *rows(
        "[L.scale(x, 2.0, 1.0), L.clip(x, -0.5, 0.2), L.pow(x, 3.0), L.sums([x, x]), L.cast(x * 3, 'int32')]", M, on="1"
    ),
    *rows("[paddle.add_n([x, y, x]), paddle.where(x > y, x, y), x.astype('int64'), x.astype('bool')]", M, M),
    *rows("paddle.masked_fill(x, y, 2.0)", (2, 2), OTHER_MASK),
    *rows("[paddle.isclose(x, y, 0.5), paddle.allclose(x, y), paddle.equal_all(x, x), paddle.equal_all(x, y)]", M, M),
    *each("abs acos asin asinh atan atanh cos cosh sin sinh tan tanh exp expm1 log log2 log10", "paddle.?(x)", UNIT),
    *each(
        "log1p sqrt rsqrt reciprocal square erf erfinv digamma lgamma i0 i0e i1 i1e logit stanh", "paddle.?(x)", UNIT
    ),
    *rows("[paddle.acosh(x + 1), paddle.polygamma(x, 2), paddle.logit(x, 0.2)]", UNIT),
    *each("ceil floor trunc sign round", "paddle.?(x)", HALVES),
    *rows("[paddle.round(x, 1), C.rint(x)]", HALVES, on="3"),
    *each("isnan isinf isfinite", "paddle.?(x)", ODD),
    *each("isnan isinf isfinite", "L.cast(op('?', X=x, outs='Out:bool'), 'int32')", ODD, on="1"),
    *rows(
        "c = paddle.complex(x, y); [c.conj().imag(), c.real(), c.angle(), c.abs(), paddle.as_real(c / (c + c))]", M, M
    ),
    *rows("paddle.as_complex(x).abs()", (3, 2)),
    *each("relu relu6 sigmoid silu log_sigmoid softsign tanhshrink hardtanh leaky_relu elu celu", "F.?(x)", WIDE),
    *each("selu gelu hardsigmoid hardswish swish mish softplus hardshrink softshrink thresholded_relu", "F.?(x)", WIDE),
    *rows("[F.gelu(x, True), F.softplus(x, 2, 3), F.softshrink(x, 2.), F.elu(x, 0.3)]", WIDE),
    *rows("F.rrelu(x, training=False)", WIDE, on="3"),
    *each("brelu soft_relu leaky_relu hard_sigmoid hard_swish swish mish relu6 stanh", "L.?(x)", WIDE, on="1"),
    *rows("[L.hard_swish(x, 5., 4., 2.), L.swish(x, 2.), L.relu6(x, 3.), L.softshrink(x, 2.)]", WIDE, on="1"),
    *rows(
        "[F.prelu(x, weight(1)), F.prelu(x, weight(4)), F.prelu(x, weight(2), 'NHWC'), F.maxout(x, 2)]", (2, 4, 3, 2)
    ),
    *rows("op('prelu', X=x, Alpha=weight(1, 4, 3, 2), mode='element')", (2, 4, 3, 2), on="12"),
    *rows("[F.softmax(x, 0), F.log_softmax(x)]", M),
    *rows("[C.swiglu(x, None), C.swiglu(x, x + 1)]", M, on="3"),
    *each("sum mean prod max min amax amin logsumexp", "paddle.?(x), paddle.?(x, [0, -1], keepdim=True)", (2, 3, 4)),
    *each("sum mean prod max min", "L.reduce_?(x), L.reduce_?(x, 1), L.reduce_?(x[0, 0], 0)", (2, 3, 4), on="1"),
    *rows("[x.sum(), (x > 0).sum(), x.sum(dtype='float32'), x.prod(), x.max(), x.cumsum(), x.argmax()]", INTS),
    *rows("[x.all(), x.any(0), x.all(1, keepdim=True)]", MASK),
    *rows(
        "[x.norm(), x.norm(1, 1), x.norm(np.inf, 0), x.norm(0, 1), x.norm('fro', [0, 1]), paddle.dist(x, y, 3)]", M, M
    ),
    *each("mean l1_norm squared_l2_norm", "op('?', X=x)", M, on="12"),
    *rows("[C.mean_all(x), C.l1_norm(x), C.squared_l2_norm(x), C.frobenius_norm(x, [0, 1], True, False)]", M, on="3"),
    *rows("op('frobenius_norm', X=x, dim=[0, 1])", (2, 3, 2), on="12"),
    *rows("[x.var(), x.std(1), x.var(0, False), x.nansum()]", M),
    *rows("[x.median(), x.median(1), x.nanmedian(1)]", M, on="3"),
    *rows("[C.var(x, [1], False, True, 1), C.std(x, [], True, False, 0), x.median(1, mode='min')]", M, on="3"),
    *rows("[x.cumsum(), x.cumsum(1), x.cumprod(0), x.logcumsumexp(1), paddle.cummax(x, 1), paddle.cummin(x, 0)]", M),
    *rows("op('cumsum', X=x, axis=1, exclusive=True, reverse=True)", M, on="12"),
    *rows("[x.argmax(), x.argmin(1), x.argmax(0, keepdim=True, dtype='int32'), x.argmin(keepdim=True)]", TIES),
    *rows("[L.argmax(x, 1), L.argmin(x[0]), L.topk(x, 2), L.argsort(x, 0)]", M, on="1"),
    *rows("[x.topk(2), x.topk(1, 0, False), x.argsort(0, True), x.sort(), x.kthvalue(2)]", M),
    *rows("[x.mode(), paddle.searchsorted(x.sort(), x, right=True)]", TIES),
    *rows("[x.unique(True, True, True), x.unique(True, True, True, axis=1), x.unique_consecutive(True, True)]", TIES),
    *rows("[L.unique(x), L.unique_with_counts(x)]", TIES.ravel(), on="1"),
    *rows("[x.bincount(), x.bincount(y, 8), y.histogram(4), y.histogram(3, -1, 1)]", TIES[0], (6,)),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_paddle(case):
    check(case)
