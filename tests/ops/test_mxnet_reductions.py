"""MXNet's reductions, statistics, sorting and counting, against its recorded answers."""

import numpy as np
import pytest

from tests.support.mxnet_rows import Row, Stored, check, each_of, ints, numbers, row

CUBE = (2, 3, 4)
TIES = [[1.0, 3.0, 3.0, 0.0, 1.0], [2.0, 2.0, -1.0, -1.0, 2.0]]
WHOLE = ints([[-7, 2, 0], [3, 3, 9]])
GAPS = [[1.0, np.nan, 2.0], [3.0, 4.0, 0.5]]
BOOLS = np.array([[True, False, True], [False, False, True]])
CLASSIC_AXES = [{}, {"axis": 1}, {"axis": (0, -1), "keepdims": True}, {"axis": 1, "exclude": True}, {"axis": ()}]
NUMPY_AXES = [{}, {"axis": 1}, {"axis": (0, -1), "keepdims": True}]

CASES = [
    *[case for axes in CLASSIC_AXES for case in each_of("sum mean prod max min", CUBE, **axes)],
    row("sum", CUBE, axis=(0, 1, 2), exclude=True),
    row("sum", CUBE, axis=(), exclude=True),
    row("sum", (4,), axis=0),
    Row("sum", [CUBE], numpy=True),
    *each_of("nansum nanprod max min", GAPS, axis=1),
    *each_of("sum mean prod max", WHOLE, axis=1),
    row("_square_sum", Stored((3, 2), "row_sparse"), axis=1),
    *[row("norm", CUBE, **each) for each in ({}, {"ord": 1, "axis": 1}, {"axis": (1, 2), "keepdims": True})],
    row("norm", CUBE, axis=0, out_dtype="float32"),
    *[row("moments", CUBE, **each) for each in ({"axes": (0, 1, 2)}, {"axes": (0, 2)}, {"axes": 1, "keepdims": True})],
    *[
        case
        for axes in NUMPY_AXES
        for case in each_of("_np_sum _np_prod _npi_mean _np_max _np_min _npi_var _npi_std", CUBE, **axes)
    ],
    *each_of("_np_sum _np_max", CUBE, axis=()),
    row("_np_sum", numbers(0, 2), axis=0),
    *each_of("_np_sum _npi_mean _np_all _np_any _np_cumsum", BOOLS, axis=0),
    *each_of("_np_sum _npi_mean _np_all _np_any _np_cumsum", WHOLE),
    *each_of("_np_sum _npi_mean _np_cumsum", CUBE, axis=2, dtype="float64"),
    row("_np_sum", CUBE, axis=None, dtype=None, keepdims=False, initial=None),
    *each_of("_npi_var _npi_std", CUBE, axis=(1, 2), ddof=1),
    row("_npi_average", CUBE, axis=1, weighted=False, returned=True),
    row("_npi_average", CUBE, [1.0, 2.0, 4.0], axis=1, returned=True),
    row("_npi_average", (2, 3), numbers(2, 3, low=1)),
    *[
        row("_npi_percentile", (2, 5), [0.0, 37.5, 60.0, 100.0], axis=1, interpolation=how)
        for how in ("linear", "lower", "higher", "midpoint", "nearest")
    ],
    row("_npi_percentile", CUBE, q_scalar=30),
    row("_npi_percentile", CUBE, q_scalar=30, axis=(0, 2), keepdims=True),
    row("_np_trace", (3, 3)),
    row("_np_trace", CUBE, offset=1, axis1=2, axis2=1),
    *[row("_npi_diff", CUBE, **each) for each in ({}, {"n": 2, "axis": 1})],
    row("_npi_ediff1d", (2, 2)),
    row("_npi_ediff1d", (4,), (2,), to_end_arr_given=True, to_begin_scalar=7),
    row("_npi_ediff1d", (4,), (1,), (2,), to_begin_arr_given=True, to_end_arr_given=True),
    row("_npi_polyval", (4,), (2, 3)),
    *[
        case
        for axis in ({"axis": 1}, {"axis": -2, "keepdims": True}, {})
        for case in each_of("argmax argmin _npi_argmax _npi_argmin", TIES, **axis)
    ],
    *each_of("argmax _npi_argmax", (4,), axis=0),
    row("argmax", WHOLE, axis=1),
    row("argmax_channel", TIES),
    *[
        case
        for each in ({}, {"axis": 0, "is_ascend": False}, {"is_ascend": False}, {"axis": None})
        for case in each_of("sort argsort", TIES, **each)
    ],
    row("argsort", WHOLE, dtype="int64"),
    *[row("topk", (2, 9), k=3, ret_typ=each) for each in ("indices", "value", "mask", "both")],
    row("topk", TIES, k=3),
    row("topk", CUBE, axis=1, k=2, is_ascend=True, ret_typ="both", dtype="int32"),
    row("topk", (2, 3), axis=None, k=2, ret_typ="mask"),
    row("topk", (2, 3), axis=None, k=0),
    row("_npx_nonzero", WHOLE),
    row("_npi_unique", TIES),
    row("_npi_unique", TIES, return_index=True, return_inverse=True, return_counts=True),
    row("_npi_unique", ints([[1, 0, 1], [2, 5, 2]]), return_index=True, return_counts=True, axis=1),
    row("_npi_bincount", ints([0, 3, 3, 1]), minlength=6),
    row("_npi_bincount", ints([0, 3, 3, 1]), (4,), has_weights=True),
    row("_histogram", TIES, bin_cnt=3, range=(0, 3)),
    row("_histogram", (20,), [-1.0, 0.0, 0.5, 1.75]),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mxnet(case):
    check(case)
