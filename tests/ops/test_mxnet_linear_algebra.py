"""MXNet's products and factorizations, against its recorded answers."""

import numpy as np
import pytest

from tests.support.mxnet_rows import Row, Stored, check, each_of, numbers, row

SQUARES = numbers(2, 3, 3) + 4 * np.eye(3, dtype="f4")
POSITIVE = SQUARES @ SQUARES.mT
HOLES = [[0.0, 0.0], [1.0, 0.0], [2.0, 3.0]]
SIDES = [
    {"transpose": transpose, "rightside": rightside, "lower": lower}
    for transpose, rightside, lower in np.ndindex(2, 2, 2)
]
TRIANGLES = [{}, {"lower": False}, {"offset": 1}, {"offset": -1}]

CASES = [
    *[
        case
        for shapes in (((3,), (3,)), ((2, 3), (3,)), ((3,), (3, 2)), ((2, 2, 3), (3, 3, 2)))
        for case in each_of("dot _np_dot", *shapes)
    ],
    row("dot", (3, 2, 2), (4, 2, 3), transpose_a=True, transpose_b=True),
    row("dot", Stored(HOLES, "csr"), (2, 4)),
    row("dot", Stored(HOLES, "csr"), (3, 4), transpose_a=True),
    row("dot", (2, 3), Stored(HOLES, "csr")),
    row("_np_dot", 2.0, (2, 3)),
    *each_of("batch_dot _linalg_gemm2 _npi_matmul", (2, 2, 3), (2, 3, 4)),
    *each_of("batch_dot _linalg_gemm2", (2, 2, 3, 2), (2, 2, 4, 3), transpose_a=True, transpose_b=True),
    row("_npi_matmul", (3,), (2, 3, 4)),
    row("_npi_matmul", (2, 1, 2, 3), (3, 3, 1)),
    row("_npi_tensordot", (2, 3, 4), (4, 5, 2), a_axes_summed=(0, -1), b_axes_summed=(2, 0)),
    *[row("_npi_tensordot_int_axes", (2, 3, 3), (3, 3), axes=axes) for axes in (0, 1, 2)],
    row("_npi_einsum", (2, 2, 3), (3, 4), num_args=2, subscripts="...ij,jk->...ki"),
    row("_npi_einsum", (3, 3), num_args=1, subscripts="ii"),
    row("khatri_rao", (2, 3), (3, 3), (2, 3), num_args=3),
    row("_linalg_gemm2", (2, 5, 3), (3, 5, 4), axis=0, alpha=0.5),
    row("_linalg_gemm", (2, 3), (4, 3), (2, 4), transpose_b=True, alpha=2, beta=-0.5),
    *[row("_linalg_syrk", (2, 2, 3), transpose=each, alpha=0.5) for each in (False, True)],
    *[case for side in SIDES for case in each_of("_linalg_trmm _linalg_trsm", SQUARES, (2, 3, 3), alpha=2, **side)],
    *each_of("_linalg_potrf _npi_cholesky _linalg_sumlogdiag _linalg_syevd _npi_eigvalsh", POSITIVE),
    *each_of("_linalg_potri _linalg_inverse _linalg_det _linalg_slogdet", SQUARES),
    *each_of("_linalg_det _linalg_slogdet _linalg_sumlogdiag", SQUARES[0]),
    *[Row(op, [-SQUARES[0]], numpy=True) for op in ("_linalg_det", "_linalg_slogdet")],
    row("_linalg_potrf", POSITIVE, lower=False),
    row("_linalg_potri", SQUARES, lower=False),
    row("_linalg_syevd", SQUARES),
    *[row("_npi_eigvalsh", SQUARES, UPLO=each) for each in "LU"],
    # LAPACKs differ in the signs of less plain eigenvectors.
    row("_npi_eigh", [[3.0, 9.0, 9.0], [0.0, 1.0, 9.0], [0.0, 0.0, 2.0]]),
    *each_of("_npi_eig _npi_eigvals", np.triu(SQUARES)),
    *each_of("_linalg_gelqf _npi_svd _npi_pinv_scalar_rcond", (2, 2, 4)),
    row("_npi_pinv", (2, 4, 2), [0.0, 0.99]),
    *[row("_npi_solve", SQUARES, shape) for shape in ((2, 3), (2, 3, 2))],
    row("_npi_tensorinv", (2, 2, 4)),
    row("_npi_tensorsolve", (2, 2, 4), (2, 2)),
    row("_npi_tensorsolve", (4, 2, 2), (2, 2), a_axes=(0,)),
    *[row("_linalg_extractdiag", SQUARES, offset=each) for each in (0, -1)],
    *[row("_linalg_makediag", (2, 3), offset=each) for each in (0, 1)],
    *[row("_linalg_extracttrian", (2, 4, 4), **each) for each in TRIANGLES],
    *[row("_linalg_maketrian", (2, 6), **each) for each in TRIANGLES],
    row("_npi_norm", (2, 3, 4), ord=2, axis=None, keepdims=False, flag=-2),
    *[row("_npi_norm", (2, 3), ord=each, axis=(1,), flag=-1) for each in (0, 1, 2, 3, -1)],
    *[row("_npi_norm", (2, 3, 4), ord=2, axis=(1, 2), keepdims=True, flag=each) for each in (0, 1, 2)],
    *[row("_npi_norm", (3, 4), ord=each, flag=-1) for each in (1, -1, 2, -2, "inf")],
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mxnet(case):
    check(case)
