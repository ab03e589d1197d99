"""MXNet's elementwise ops, classic and NumPy, against its recorded answers."""

import numpy as np
import pytest

from tests.support.mxnet_rows import Stored, check, each_of, ints, numbers, row

EDGES = [-np.inf, -8.0, -2.5, -1.5, -1.0, -0.5, -0.25, 0.0, 0.49999997, 0.5, 1.0, 1.5, 2.5, 27.0, np.inf, np.nan]
BOTH = "negative sign square ceil floor trunc fix rint cbrt degrees radians sqrt exp expm1 log log10 log2 log1p sin cos"
BOTH += " tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh reciprocal logical_not"
X, Y = [[-7.0, -2.5, 0.0], [2.0, 3.5, 7.0]], [[2.0, -2.5, 0.0], [0.0, -2.0, 3.0]]
I, J = ints([[-7, -6, 0], [2, 5, 7]]), ints([[2, -4, 3], [2, -2, 3]])  # noqa: E741
BOOLS = np.array([[True, False, True], [False, False, True]])
TESTS = "equal not_equal greater greater_equal lesser lesser_equal logical_and logical_or logical_xor"
COMPARISONS = "equal not_equal greater greater_equal less less_equal"
BITS = "lcm bitwise_and bitwise_or bitwise_xor"
HOLES = [[0.0, 0.0], [1.0, 0.0], [2.0, 3.0]]


def named(pattern, names):
    return " ".join(map(pattern.format, names.split()))


CASES = [
    *each_of(f"{BOTH} {named('_npi_{}', BOTH)} abs _npi_absolute relu _npx_relu sigmoid _npx_sigmoid", EDGES),
    *each_of("softsign rsqrt rcbrt erf erfinv gamma gammaln round zeros_like ones_like hard_sigmoid", EDGES),
    *each_of(named("_npi_{}", "isnan isinf isposinf isneginf isfinite around nan_to_num"), EDGES),
    *each_of("negative sign square abs relu round rint fix cbrt sin logical_not _npi_bitwise_not _npi_isinf", I),
    *each_of("sqrt cbrt log10 reciprocal", ints([1, 8, 64, 1000])),
    *each_of("abs sign square negative relu", ints([0, 3, 200], "u1")),
    *each_of("exp round gamma erf", numbers(5, dtype="f8")),
    *each_of("exp round sigmoid cbrt", numbers(5, dtype="f2")),
    *each_of("_npi_logical_not _npi_bitwise_not _np_copy", BOOLS),
    *each_of("_copy BlockGrad make_loss", X),
    row("_identity_with_attr_like_rhs", X, Y),
    *[row("Cast", [0.0, 0.9, 1.5, 100.25], dtype=name) for name in ("int32", "uint8", "float16", "float64", "bool")],
    row("clip", EDGES, a_min=-1, a_max=1.25),
    row("clip", X, a_min=3, a_max=1),
    row("clip", I, a_min=-2.5, a_max=4.5),
    row("hard_sigmoid", X, alpha=0.3, beta=0.25),
    row("smooth_l1", EDGES, scalar=1.25),
    *[row("_npi_around", [0.125, 0.375, -15.0, 25.0, 1.3333], decimals=each) for each in (2, -1)],
    row("_npi_around", ints([14, 17, -26]), decimals=1),
    row("_npi_nan_to_num", EDGES, nan=1.5, posinf=9, neginf=-9, copy=True),
    row("_npx_constraint_check", np.array([True, True]), msg="needs to hold"),
    *each_of(f"{named('elemwise_{}', 'add sub mul div')} _grad_add", X, Y),
    *each_of(named("_{}", f"mod power hypot maximum minimum {TESTS}"), X, Y),
    *each_of(named("broadcast_{}", f"add sub mul div mod power hypot maximum minimum {TESTS}"), X, Y[0]),
    *each_of(named("broadcast_{}", "add div mod maximum lesser logical_xor"), I, J),
    *each_of("broadcast_maximum broadcast_minimum broadcast_not_equal", EDGES, EDGES[::-1]),
    row("broadcast_mod", I, ints([[0], [-1]])),
    row("broadcast_power", I, ints([[2], [3]])),
    row("broadcast_sub", ints([1, 200], "u1"), ints([2], "u1")),
    *each_of(named("_{}_scalar", f"plus minus rminus mul div rdiv mod rmod power rpower {TESTS}"), X, scalar=2.0),
    *each_of(named("_{}_scalar", "hypot maximum minimum power mod"), X, scalar=-2.5, is_int=False),
    *each_of(named("_{}_scalar", "plus mul div mod rminus maximum greater_equal"), I, scalar=2.5),
    *each_of(named("_{}_scalar", "plus div rpower maximum greater_equal"), I, scalar=2.5, is_int=False),
    *each_of("_mod_scalar _div_scalar _power_scalar _logical_and_scalar", X, scalar=0),
    row("_equal_scalar", [0.1, 0.2], scalar=0.1),
    row("_mul_scalar", numbers(4, dtype="f2"), scalar=-1e18),
    row("_plus_scalar", ints([250, 1], "u1"), scalar=10),
    *each_of(named("_npi_{}", f"add subtract multiply true_divide mod power {COMPARISONS}"), X, Y[0]),
    *each_of(named("_npi_{}", "arctan2 copysign ldexp hypot"), X, Y[0]),
    *each_of(named("_npi_{}", f"{BITS} true_divide mod"), I, J),
    *each_of(named("_npi_{}", "add multiply true_divide"), I, Y),
    *each_of(named("_npi_{}", "subtract power"), numbers(3, dtype="f8"), Y),
    *each_of(named("_npi_{}", "add multiply equal"), BOOLS, BOOLS[0]),
    row("_npi_multiply", BOOLS, X),
    row("_npi_add", ints([1, 2], "i8"), numbers(2, dtype="f2")),
    row("_npi_add", ints([1, 2], "i8"), ints([3, 4])),
    row("_npi_add", 1.5, numbers(0, 2)),
    *each_of(named("_npi_{}_scalar", f"add multiply {COMPARISONS}"), X, scalar=2.0, is_int=False),
    *each_of(named("_npi_{0}_scalar _npi_r{0}_scalar", "subtract true_divide mod power"), X, scalar=1.5, is_int=False),
    *each_of(named("_npi_{0}_scalar _npi_r{0}_scalar", "arctan2 copysign ldexp"), X, scalar=-1.5, is_int=False),
    *each_of(named("_npi_{}_scalar", f"{BITS} add true_divide rtrue_divide mod power less"), J, scalar=6, is_int=True),
    *each_of(named("_npi_{}_scalar", "add true_divide greater_equal"), I, scalar=2.5, is_int=False),
    *each_of(named("_npi_{}_scalar", "add multiply equal"), BOOLS, scalar=1, is_int=True),
    row("add_n", X, Y, X, num_args=3),
    row("where", Y, X, (2, 3)),
    row("where", ints([0, 2]), X, Y),
    row("_npi_where", BOOLS[0], X, [[1.0], [2.0]]),
    *each_of("_npi_where_lscalar _npi_where_rscalar", Y[0], X, scalar=9.5),
    row("_npi_where_scalar2", BOOLS, x=1.5, y=-2),
    *[row("cast_storage", HOLES, stype=each) for each in ("csr", "row_sparse", "default")],
    row("_sparse_retain", Stored(HOLES, "row_sparse"), ints([0, 2], "i8")),
    row("_scatter_elemwise_div", Stored(HOLES, "row_sparse"), [[0.0, 0.0], [2.0, 4.0], [4.0, 2.0]]),
    *each_of("_scatter_plus_scalar _scatter_minus_scalar", Stored(HOLES, "row_sparse"), scalar=2),
    row("_scatter_plus_scalar", Stored(HOLES, "csr"), scalar=2),
    row("_scatter_plus_scalar", HOLES, scalar=2),
    row("elemwise_mul", Stored(HOLES, "csr"), (3, 2)),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mxnet(case):
    check(case)
