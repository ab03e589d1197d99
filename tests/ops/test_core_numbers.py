"""Core ops on numbers: functions of elements, reductions, ordering and linear algebra."""

import numpy as np
import pytest
from scipy import linalg, special
from scipy.spatial.distance import cdist

from tests.support.cases import Case, check
from tests.support.cases import core_row as row
from tests.support.layers import assert_refused, twin
from tests.support.tiers import noise

X, CUBE, SHARES = (3, 4), (3, 4, 5), np.float32([[0.1, 0.5, 0.8], [0.3, 0.95, 0.02]])
WHOLE, DIVISORS = np.int32([[7, -7, 6], [0, 9, -1]]), np.int32([2, -2, 4])
SPECIAL, TIES = np.float32([[np.nan, np.inf], [-np.inf, 2]]), np.float32([[2, 1, 2, 1], [0, 3, 3, -1]])
SQUARES = noise(2, 3, 3) + 3 * np.eye(3, dtype="f4")
DEFINITE = SQUARES @ SQUARES.mT
FED = np.float32(0.7)


def batched(function):
    return lambda x: np.array([function(each) for each in x])


def signs_of(vectors):
    return np.sign(np.take_along_axis(vectors, abs(vectors).argmax(-2, keepdims=True), -2))


def qr(x):
    q, r = np.linalg.qr(x)
    signs = np.sign(r.diagonal(0, -2, -1))
    return q * signs[:, None], r * signs[..., None]


def svd(x):
    u, values, rows = np.linalg.svd(x, full_matrices=False)
    return u * signs_of(u), values, rows.mT * signs_of(u)


def eigh(x):
    values, vectors = np.linalg.eigh(x)
    return values, vectors * signs_of(vectors)


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x))


def spectrum(x):
    return np.stack([x.real, x.imag], -1)


CASES = [
    *(row(name, getattr(np, name), X) for name in ("trunc", "square", "cbrt", "exp2")),
    *(row(name, getattr(np, name), SHARES) for name in ("log2", "log10")),
    *(row(name, getattr(special, name), SHARES) for name in ("erfc", "erfinv", "digamma", "logit")),
    row("lgamma", special.gammaln, X),
    row("rsqrt", lambda x: x**-0.5, SHARES),
    row("nan_to_num", lambda x: np.nan_to_num(x, nan=1, posinf=9, neginf=-9), SPECIAL, nan=1, positive=9, negative=-9),
    row("nan_to_num", np.copy, X),
    row("is_finite", np.isfinite, SPECIAL),
    row("not_equal", np.not_equal, TIES, TIES[0]),
    row("floor_div", np.floor_divide, WHOLE, DIVISORS),
    row("floor_div", np.floor_divide, X, (4,)),
    row("atan2", np.arctan2, X, X),
    row("hypot", np.hypot, X, (4,)),
    row("log_add_exp", np.logaddexp, (4,), X),
    row("copysign", np.copysign, X, X),
    row("lerp", lambda x, y: 0.75 * x + 0.25 * y, X, X, share=0.25),
    row("lerp", lambda x, y, share: x + share * (y - x), X, X, (4,)),
    row("add_n", lambda *parts: sum(parts), X, X, X),
    row("masked_fill", lambda x, mask: np.where(mask, -1.5, x), X, np.array([1, 0, 0, 1], bool), value=-1.5),
    row("masked_fill", lambda x, mask: np.where(mask, 2**60 + 1, x), np.int64(WHOLE), WHOLE > 0, value=2**60 + 1),
    row("cast_like", lambda x, like: x.astype(like.dtype), WHOLE, (1,)),
    row("cast_like", lambda x, _: x, X, (1,)),
    row("cast", np.copy, X, dtype="float32"),
    row("relu6", lambda x: x.clip(0, 6), noise(3, 4) * 6),
    row("log_sigmoid", special.log_expit, noise(3, 4) * 60),
    row("shrink", lambda x: np.sign(x) * (abs(x) - 0.5).clip(0), X, bias=0.5),
    row("shrink", lambda x, limit: x * (abs(x) > limit), X, FED),
    row("hardmax", lambda x: np.eye(4)[x.argmax(1)], TIES),
    row("glu", lambda x: x[:, :2] * special.expit(x[:, 2:]), X),
    row("glu", lambda x: x[:, :2] * x[:, 2:] * special.expit(x[:, 2:]), CUBE, axis=1, activation="swish"),
    row("maxout", lambda x: np.maximum(x[:, ::2], x[:, 1::2]), CUBE, size=2),
    row("softmax", lambda x: special.softmax(x / 2, -1), X, temperature=2),
    row("softmax", lambda x, heat: special.softmax(x / heat, -1), X, FED),
    row("log_softmax", lambda x, heat: special.log_softmax(x / heat, -1), X, FED),
    row("leaky_relu", lambda x, slope: np.where(x > 0, x, slope * x), X, FED),
    row("thresholded_relu", lambda x, limit: x * (x > limit), X, FED),
    row("elu", elu, X, FED),
    row("selu", lambda x, alpha, gamma: gamma * elu(x, alpha), X, FED, FED + 1),
    row("celu", lambda x, alpha: np.where(x > 0, x, elu(x / alpha, alpha)), X, FED),
    row("hard_sigmoid", lambda x, slope, offset: (slope * x + offset).clip(0, 1), X, FED, FED / 2),
    row("swish", lambda x, alpha: x * special.expit(alpha * x), X, FED),
    # Reductions and ordering
    row("reduce_norm", lambda x: np.linalg.norm(x, 3, 1), X, axes=(1,), p=3),
    row("reduce_norm", lambda x: abs(x).max(keepdims=True), X, p=np.inf, keep_dims=True),
    row("reduce_variance", lambda x: x.var((1, 2), ddof=1), CUBE, axes=(1, -1), correction=1),
    row("reduce_variance", np.var, X),
    row("reduce_std", lambda x: x.std(1, keepdims=True), X, axes=(1,), keep_dims=True),
    row("reduce_any", lambda x: x.any(1), WHOLE > 7, axes=(1,)),
    row("reduce_all", lambda x: x.all(1), WHOLE, axes=(1,)),
    row("reduce_all", np.all, (0, 3)),
    row("cummax", lambda x: np.maximum.accumulate(x, 1), X, axis=1),
    row("cummin", lambda x: np.minimum.accumulate(x, 1), X, axis=-1),
    row("cumprod", lambda x: x.cumprod(1), X, axis=1),
    row("log_cumsum_exp", lambda x: np.logaddexp.accumulate(x, 1), X, axis=1),
    row("sort", lambda x: (-np.sort(-x), np.argsort(-x, stable=True)), TIES, outputs=2, descending=True),
    row("sort", lambda x: np.sort(x, 0), SPECIAL, axis=0),
    row("argsort", lambda x: x.argsort(stable=True), TIES),
    row("search_sorted", np.searchsorted, np.float32([0, 1, 1, 3]), TIES),
    row("search_sorted", lambda x, y: x.searchsorted(y, "right"), np.float32([0, 1, 1, 3]), TIES, right=True),
    row("quantile", lambda x: np.median(x, -1), X),
    row("quantile", lambda x, share: np.quantile(x, share, 1, keepdims=True), CUBE, FED, axis=1, keep_dims=True),
    # Linear algebra
    row("einsum", lambda x, y: (x * y[..., None]).sum(1), CUBE, X, equation="bij,bi->bj"),
    row("cross", np.cross, (4, 3), (4, 3)),
    row("inverse", np.linalg.inv, SQUARES),
    row("pseudo_inverse", np.linalg.pinv, (2, 4, 3)),
    row("solve", np.linalg.solve, SQUARES, (2, 3, 2)),
    row("solve_triangular", lambda x, y: np.linalg.solve(np.triu(x), y), SQUARES, (2, 3, 4), upper=True),
    row("cholesky", np.linalg.cholesky, DEFINITE),
    row("log_det", lambda x: tuple(np.linalg.slogdet(x)), (4, 3, 3), outputs=2),
    row("matrix_exp", batched(linalg.expm), (2, 3, 3)),
    row("qr", qr, (2, 4, 3), outputs=2),
    row("svd", svd, (2, 3, 4), outputs=3),
    row("eigh", eigh, DEFINITE, outputs=2),
    row("cosine_similarity", lambda x, y: 1 - cdist(x, y, "cosine").diagonal(), X, X),
    row("pairwise_distances", cdist, X, (5, 4)),
    row("pairwise_distances", lambda x, y: cdist(x, y, "cityblock"), X, (5, 4), p=1),
    # Signals
    row("dft", lambda x: spectrum(np.fft.fft(x[..., 0] + 1j * x[..., 1])), (3, 6, 2)),
    row("stft", lambda x: spectrum(np.fft.rfft(x.reshape(2, 3, 4))), (2, 12, 1), frame_step=4, frame_length=4),
    row("cosine_window", lambda: np.hamming(7), size=7, weights=(0.54, -0.46), periodic=False),
    row("cosine_window", lambda: np.hanning(0), size=0),
    *(
        Case(
            "mel_filters",
            [np.int64(count), np.int64(32), np.int64(8000), np.float32(0), np.float32(4000)],
            oracle=twin("MelWeightMatrix"),
        )
        for count in (4, 0)
    ),
]

REFUSALS = [
    (Case("softmax", [X, np.float32(0)]), "'in1': expected a value that is above 0, got 0.0"),
    (Case("softmax", [X], {"temperature": 0}), "'temperature': Expected `float` > 0"),
    (Case("leaky_relu", [X, (4,)]), r"'in1': expected one value, got \[4\]"),
    (Case("floor_div", [WHOLE, DIVISORS * 0]), "a divisor other than zero"),
    (Case("glu", [X], {"axis": 0}), "a multiple of 2 on axis 0"),
    (Case("inverse", [np.ones((2, 2), "f4")]), "an invertible matrix"),
    (Case("cholesky", [-DEFINITE]), "a positive definite matrix"),
    (Case("svd", [SPECIAL], outputs=3), "expected finite numbers, got nan"),
    (Case("solve", [SQUARES, (2, 3)]), "right sides with the batch axes"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)
