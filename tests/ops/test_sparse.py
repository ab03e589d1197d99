import numpy as np
import pytest
import scipy.sparse

from graphmill.program.errors import InvalidRequest
from tests.support.cases import check, interpret
from tests.support.tiers import noise
from tests.support.written import row

DENSE = noise(4, 5) * (noise(4, 5, seed=1) > 0) * np.float32([1, 0, 1, 1])[:, None]


def csr_parts(dense):
    matrix = scipy.sparse.csr_array(dense)
    return matrix.data, np.int64(matrix.indices), np.array(dense.shape), np.int64(matrix.indptr)


def row_parts(dense):
    [rows] = dense.any(1).nonzero()
    return dense[rows], rows, np.array(dense.shape)


CSR, ROWS = ("csr", *csr_parts(DENSE)), ("row_sparse", *row_parts(DENSE))
ZERO = np.zeros((4, 5), "f4")


def on(x, call, oracle, gives=None, **others):
    """The oracle gets only the other inputs."""
    source, count = f"y = {call}\nreturn y", len(x) - 1 if isinstance(x, tuple) else 1
    return row(call.partition("(")[0], source, lambda *all: oracle(*all[count:]), gives and {"y": gives}, x=x, **others)


def for_kind(kind, parts, dense):
    x = (kind, *parts(dense))
    return [
        on(x, "to_dense(x)", lambda: dense),
        on(x, "exp(x)", lambda: np.exp(dense)),
        on(dense, f"to_{kind}(x)", lambda: parts(dense), kind),
        on(x, "sparse_matmul(x, w)", lambda w: dense @ w, w=noise(5, 3)),
        on(x, "sparse_matmul(x, w)", lambda w: dense @ w, w=noise(5)),
        on(x, "sparse_matmul(x, w, transpose=True)", lambda w: dense.T @ w, w=noise(4, 3)),
        on(x, "sparse_mul(x, w)", lambda w: parts(dense * w), kind, w=noise(5)),
        on(x, "sparse_retain(x, [3, 1])", lambda: parts(dense * np.float32([0, 0, 0, 1])[:, None]), kind),
    ]


CASES = [
    *(case for dense in (DENSE, ZERO) for case in for_kind("csr", csr_parts, dense)),
    *(case for dense in (DENSE, ZERO) for case in for_kind("row_sparse", row_parts, dense)),
    on(
        CSR,
        "sampled_matmul(a, b, x)",
        lambda a, b: csr_parts(a @ b * (DENSE != 0)),
        "csr",
        a=noise(4, 3),
        b=noise(3, 5),
    ),
    on(
        ("row_sparse", np.float32([1, 2]), np.array([1, 1]), np.array([3])),
        "to_dense(x)",
        lambda: np.float32([0, 3, 0]),
    ),
    on(("csr", np.float32([]), np.int64([]), np.array([0, 5]), np.array([0])), "to_dense(x)", lambda: ZERO[:0]),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("x", "call", "message"),
    [
        ((*CSR[:3], np.array([4, 2]), CSR[4]), "to_dense(x)", "expected an index from 0 to 1"),
        ((*CSR[:4], CSR[4][::-1]), "to_dense(x)", "expected offsets that rise from 0"),
        ((*CSR[:3], np.array([5, 5]), CSR[4]), "to_dense(x)", "expected shape [6], got [5]"),
        ((*ROWS[:2], -ROWS[2], ROWS[3]), "to_dense(x)", "expected an index from 0 to 3"),
        (DENSE, "to_dense(x)", "expected a sparse tensor for 'x', got float32[4, 5]"),
        (CSR, "sparse_matmul(x, [1.0])", "expected a vector or a matrix with 5 rows, got [1]"),
    ],
)
def test_refuses(x, call, message):
    case = on(x, call, None)
    with pytest.raises(InvalidRequest) as caught:
        interpret(case.model(), case.feed())
    assert message in str(caught.value)
