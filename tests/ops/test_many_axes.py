"""Convolutions and pooling over more spatial axes than torch's kernels take."""

import itertools

import numpy as np
import pytest

from tests.support.cases import Case, Const, check, numpy
from tests.support.layers import values

WINDOW = {"strides": [2, 1, 2, 1], "dilations": [1, 2, 1, 1], "pads": [1, 0, 1, 0, 0, 1, 1, 0]}
KERNEL = (2, 2, 3, 1)


def at_each_tap(padded, kernel, strides, dilations):
    """Each tap's index, and the slices of `padded` that it meets."""
    spans = (np.array(kernel) - 1) * dilations + 1
    for tap in itertools.product(*map(range, kernel)):
        rows = zip(np.array(tap) * dilations, padded.shape[2:], spans, strides, strict=True)
        yield (..., *tap), (..., *(slice(start, start + size - span + 1, step) for start, size, span, step in rows))


def max_pool(x, order):
    widths = [(0, 0), (0, 0), *np.reshape(WINDOW["pads"], (2, -1)).T]
    padded = np.pad(x, widths, constant_values=-np.inf)
    planes = np.arange(x.size).reshape(*x.shape[:2], -1)
    where = (
        planes.reshape(x.shape)
        if order == 0
        else planes.reshape(*x.shape[:2], *x.shape[:1:-1]).transpose(0, 1, 5, 4, 3, 2)
    )
    places = [place for _, place in at_each_tap(padded, KERNEL, WINDOW["strides"], WINDOW["dilations"])]
    taps, positions = (np.stack([each[place] for place in places]) for each in (padded, np.pad(where, widths)))
    return taps.max(0), np.take_along_axis(positions, taps.argmax(0)[None], 0)[0]


def conv_transpose(x, weight, bias):
    """With two groups."""
    sizes = (np.array(x.shape[2:]) - 1) * WINDOW["strides"] + (np.array(KERNEL) - 1) * WINDOW["dilations"] + 1
    full = np.zeros((len(x), 2 * weight.shape[1], *sizes), "f4")
    for tap, place in at_each_tap(full, KERNEL, WINDOW["strides"], WINDOW["dilations"]):
        groups = zip(np.split(x, 2, 1), np.split(weight[tap], 2), strict=True)
        full[place] += np.concatenate([np.einsum("nc...,co->no...", *group) for group in groups], 1)
    crop = (
        slice(begin, size - end) for size, begin, end in zip(sizes, *np.reshape(WINDOW["pads"], (2, -1)), strict=True)
    )
    return full[..., *crop] + bias.reshape(-1, 1, 1, 1, 1)


X = values("f4", 2, 4, 3, 4, 5, 2)
CASES = [
    Case("onnx.Conv", [X, Const((6, 2, *KERNEL)), Const((6,))], WINDOW | {"group": 2}),
    Case("onnx.Conv", [(1, 2, 3, 3, 2, 3, 2), Const((2, 2, 2, 2, 1, 2, 2))], {"auto_pad": "SAME_UPPER"}),
    Case(
        "onnx.Conv",
        [(0, 2, 3, 3, 2, 3), (1, 2, 2, 2, 1, 2)],
        oracle=numpy(lambda *_: np.zeros((0, 1, 2, 2, 2, 2), "f4")),
    ),
    Case(
        "onnx.ConvTranspose",
        [X, Const((4, 3, *KERNEL)), Const((6,))],
        WINDOW | {"group": 2},
        oracle=numpy(conv_transpose),
    ),
    *(
        Case(
            "onnx.MaxPool",
            [X],
            WINDOW | {"kernel_shape": KERNEL, "storage_order": order},
            outputs=2,
            oracle=numpy(lambda x, order=order: max_pool(x, order)),
        )
        for order in (0, 1)
    ),
    Case("onnx.MaxPool", [X], WINDOW | {"kernel_shape": KERNEL}, oracle=numpy(lambda x: max_pool(x, 0)[0])),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)
