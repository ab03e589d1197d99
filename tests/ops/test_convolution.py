import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support import layers
from tests.support.cases import Case, Const, check, numpy
from tests.support.layers import assert_refused, in_float32, twin, values

IMAGE, FILTERS = (2, 4, 7, 6), Const(values("f4", 4, 2, 3, 3))
DEFORMED = [(2, 4, 5, 4), values("f4", 6, 2, 2, 2), (2, 16, 5, 2), (6,), (2, 8, 5, 2)]
DEFORMING = {"pads": [1, 0, 0, 1], "strides": [1, 2]}

CASES = [
    Case("onnx.Conv", [IMAGE, FILTERS, Const((4,))], {"group": 2, "pads": [1, 1, 1, 1]}),
    Case("onnx.Conv", [IMAGE, FILTERS], {"group": 2, "pads": [0, 2, 1, 0], "dilations": [2, 1]}, opset=7),
    Case("onnx.Conv", [IMAGE, FILTERS], {"group": 2, "auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    Case("onnx.Conv", [(1, 2, 9), Const((3, 2, 4))], {"auto_pad": "SAME_LOWER"}),
    Case("onnx.Conv", [(1, 2, 4, 5, 4), Const((3, 2, 2, 2, 2))], {"auto_pad": "VALID", "kernel_shape": [2, 2, 2]}),
    Case("onnx.Conv", [(0, 4, 7, 6), FILTERS], {"group": 2}, oracle=numpy(lambda *_: np.zeros((0, 4, 5, 4), "f4"))),
    *(
        Case(f"onnx.{op}", [values(dtype, 1, 2, 5, 5), values(dtype, 2, 2, 3, 3)], oracle=in_float32)
        for op in ("Conv", "ConvTranspose")
        for dtype in ("f2", bfloat16, "f8")
    ),
    Case("onnx.ConvTranspose", [IMAGE, FILTERS, Const((2,))], {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
    Case("onnx.ConvTranspose", [IMAGE, FILTERS, Const((4,))], {"group": 2, "pads": [0, 2, 1, 0], "dilations": [2, 1]}),
    Case("onnx.ConvTranspose", [IMAGE, FILTERS], {"strides": [2, 3], "auto_pad": "SAME_UPPER"}),
    Case("onnx.ConvTranspose", [IMAGE, FILTERS, Const((2,))], {"strides": [2, 2], "output_shape": [16, 10]}),
    Case("onnx.ConvTranspose", [(1, 2, 5), Const((2, 3, 3))], {"strides": [3], "output_padding": [2]}),
    Case("onnx.ConvTranspose", [(1, 2, 3, 2, 3), Const((2, 1, 2, 2, 2))], {"strides": [2, 1, 2]}),
    Case("onnx.DeformConv", DEFORMED, DEFORMING | {"group": 2, "offset_group": 2}),
    Case(
        "conv",
        [IMAGE, FILTERS],
        {"groups": 2, "pads": "same_lower"},
        oracle=twin("Conv", {"group": 2, "pads": [1] * 4}),
    ),
    Case("conv_transpose", [IMAGE, FILTERS], {"strides": [2, 1]}, oracle=twin("ConvTranspose", {"strides": [2, 1]})),
    Case(
        "deform_conv",
        DEFORMED,
        DEFORMING | {"groups": 2, "offset_groups": 2},
        oracle=twin("DeformConv", DEFORMING | {"group": 2, "offset_group": 2}, opset=22),
    ),
    Case(
        "deform_conv",
        [(1, 2, 3, 4, 3), (2, 2, 2, 2, 2), np.zeros((1, 24, 2, 3, 2), "f4")],
        oracle=twin("Conv", inputs=lambda x, weight, _: (x, weight)),
    ),
]

REFUSALS = [
    (Case("conv", [IMAGE, FILTERS], {"strides": [0, 1]}), "'strides': Expected `int` >= 1"),
    (Case("onnx.Conv", [IMAGE, FILTERS], {"auto_pad": "SAME"}), "'auto_pad': Invalid enum value 'SAME'"),
    (Case("conv", [IMAGE, FILTERS], {"pads": [1, 1]}), "expected 4 values in 'pads'"),
    (Case("onnx.Conv", [IMAGE, FILTERS], {"kernel_shape": [2, 2]}), r"'in1': expected a weight with the kernel_shape"),
    (Case("conv", [(4, 7, 6), FILTERS]), "expected batch, channel and 2 more axes"),
    (Case("onnx.Conv", [IMAGE, FILTERS]), "'in0': expected 2 channels, as the weight has, got 4"),
    (Case("onnx.DeformConv", DEFORMED, {"group": 2}), "'in2': expected values for each tap and output position"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("make", [layers.conv, layers.conv_transpose])
def test_random_nodes_agree_with_onnx_runtime(make):
    for case in layers.seeded(make, 60):
        check(case)
