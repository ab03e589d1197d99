"""MXNet's optimizer steps, against its recorded answers."""

import numpy as np
import pytest

from tests.support.mxnet_rows import Row, Stored, check, each_of, numbers, row

SHAPE = (3, 2)
HALF, STATE = numbers(3, 2, dtype="f2"), numbers(3, 2, low=1, high=2)
ROWS = Stored([[0.0, 0.0], [1.0, 0.0], [2.0, -3.0]], "row_sparse")
SPARSE = Stored(STATE, "row_sparse")
SETTINGS = {"wd": 0.1, "rescale_grad": 0.5, "clip_gradient": 0.4}
# Each op's inputs, the attributes that it needs, and the others.
STEPS = {
    "sgd_update": ([SHAPE] * 2, {"lr": 0.1}, SETTINGS),
    "signsgd_update": ([SHAPE] * 2, {"lr": 0.1}, SETTINGS),
    "sgd_mom_update": ([SHAPE] * 3, {"lr": 0.1}, SETTINGS | {"momentum": 0.9}),
    "nag_mom_update": ([SHAPE] * 3, {"lr": 0.1}, SETTINGS | {"momentum": 0.9}),
    "signum_update": ([SHAPE] * 3, {"lr": 0.1}, SETTINGS | {"momentum": 0.3, "wd_lh": 0.2}),
    "adam_update": ([*[SHAPE] * 3, STATE], {"lr": 0.1}, SETTINGS | {"beta1": 0.5, "beta2": 0.6, "epsilon": 0.1}),
    "rmsprop_update": ([SHAPE, SHAPE, STATE], {"lr": 0.1}, SETTINGS | {"gamma1": 0.5, "clip_weights": 1}),
    "rmspropalex_update": ([SHAPE, SHAPE, STATE + 4, SHAPE, SHAPE], {"lr": 0.1}, SETTINGS | {"gamma2": 0.5}),
    "ftrl_update": ([*[SHAPE] * 3, STATE], {"lr": 0.1}, SETTINGS | {"lamda1": 1, "beta": 2}),
    "ftml_update": ([*[SHAPE] * 3, STATE, SHAPE], {"lr": 0.1, "t": 2}, {"wd": 0.1, "clip_grad": 0.4, "beta2": 0.5}),
    "lamb_update_phase1": ([*[SHAPE] * 3, STATE], {"t": 2, "wd": 0.1}, SETTINGS | {"bias_correction": False}),
    "lamb_update_phase2": ([SHAPE, SHAPE, [3.0], [2.0]], {"lr": 0.1}, {"lower_bound": 1, "upper_bound": 2.5}),
    "_adamw_update": ([*[SHAPE] * 3, STATE, [0.5]], {"lr": 0.1, "eta": 2}, {"wd": 0.1, "clip_gradient": 0.4}),
    "mp_sgd_update": ([HALF, HALF, SHAPE], {"lr": 0.1}, SETTINGS),
    "mp_sgd_mom_update": ([HALF, HALF, SHAPE, SHAPE], {"lr": 0.1}, SETTINGS | {"momentum": 0.9}),
    "mp_nag_mom_update": ([HALF, HALF, SHAPE, SHAPE], {"lr": 0.1}, SETTINGS | {"momentum": 0.9}),
    "_mp_adamw_update": ([HALF, HALF, SHAPE, STATE, SHAPE, [0.5]], {"lr": 0.1, "eta": 2}, {"wd": 0.1}),
    "mp_lamb_update_phase1": ([HALF, HALF, SHAPE, STATE, SHAPE], {"t": 2, "wd": 0.1}, SETTINGS),
    "mp_lamb_update_phase2": ([HALF, SHAPE, [3.0], [2.0], SHAPE], {"lr": 0.1}, {"lower_bound": 4}),
    "multi_lars": ([(3,), [4.0, 0.0, 2.0], [1.0, 2.0, 3.0], [0.5] * 3], {"eta": 0.1, "eps": 0.01}, {"rescale_grad": 2}),
}

CASES = [
    *[Row(op, inputs, needed | more) for op, (inputs, needed, others) in STEPS.items() for more in ({}, others)],
    *[row("sgd_update", SHAPE, ROWS, lr=0.1, wd=0.5, lazy_update=each) for each in (True, False)],
    row("sgd_mom_update", SPARSE, ROWS, SPARSE, lr=0.1, wd=0.5, momentum=0.9),
    *each_of("adam_update ftrl_update", SPARSE, ROWS, SPARSE, SPARSE, lr=0.1, wd=0.5),
    row("_sparse_adagrad_update", SPARSE, ROWS, SPARSE, lr=0.1, clip_gradient=2),
    row("multi_sum_sq", SHAPE, (4,), num_arrays=2),
    *[row("all_finite", each) for each in (SHAPE, [1.0, np.inf])],
    *[row("multi_all_finite", SHAPE, each, num_arrays=2) for each in (SHAPE, [np.nan])],
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mxnet(case):
    check(case)
