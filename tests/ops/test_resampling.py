import numpy as np
import pytest

from tests.support import layers
from tests.support.cases import Case, Const, check, interpret, numpy, onnx_reference
from tests.support.layers import assert_refused, in_float32, twin, values

IMAGE, GRID = (1, 2, 5, 6), (1, 3, 4, 2)
MODE = "coordinate_transformation_mode"
BLOCKS = {"strides": [2, 1], "pads": [1, 0, 0, 1], "dilations": [1, 2]}


def by(*scales):
    return Const(np.float32([1, 1, *scales]))


def to(*sizes):
    return [None, None, Const([1, 2, *sizes])]


CASES = [
    Case("onnx.Resize", [IMAGE, None, by(2, 2)], {MODE: "asymmetric", "nearest_mode": "floor"}),
    Case("onnx.Resize", [IMAGE, None, by(4, 2)]),
    Case("onnx.Resize", [(1, 2, 10, 10), None, by(0.7, 1.3)]),
    Case("onnx.Resize", [(1, 2, 14, 14), *to(4, 8)], {MODE: "asymmetric", "nearest_mode": "round_prefer_ceil"}),
    Case("onnx.Resize", [IMAGE, *[Const(np.float32([]))] * 2, to(9, 4)[2]], {MODE: "tf_half_pixel_for_nn"}, opset=11),
    Case("onnx.Resize", [IMAGE, *to(8, 4)], {"mode": "linear"}),
    Case("onnx.Resize", [IMAGE, *to(1, 9)], {"mode": "linear", MODE: "pytorch_half_pixel"}),
    Case("onnx.Resize", [IMAGE, None, by(1.5, 0.5)], {"mode": "linear", MODE: "half_pixel_symmetric"}),
    Case("onnx.Resize", [(1, 2, 5), None, by(2)], {"mode": "linear", MODE: "align_corners"}),
    Case("onnx.Resize", [(1, 2, 3, 4, 3), *to(5, 3, 6)], {"mode": "linear"}),
    Case("onnx.Resize", [(1, 4, 5, 3), None, Const(np.float32([1, 2, 2, 1]))], {"mode": "linear"}),
    Case("onnx.Resize", [IMAGE, *to(8, 9)], {"mode": "cubic"}),
    Case("onnx.Resize", [IMAGE, *to(8, 4)], {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1}),
    Case("onnx.Resize", [IMAGE, *to(2, 9)], {"mode": "linear", "antialias": 1}),
    Case(
        "onnx.Resize", [IMAGE, None, None, Const([9, 4])], {"axes": [3, 2], "keep_aspect_ratio_policy": "not_smaller"}
    ),
    Case(
        "onnx.Resize",
        [IMAGE, np.float32([0, 0, 0.2, -0.3, 1, 1, 1.3, 0.8]), *to(4, 5)[1:]],
        {"mode": "linear", MODE: "tf_crop_and_resize", "extrapolation_value": 9.0},
    ),
    *(
        Case("onnx.Resize", [values(dtype, *IMAGE), *to(10, 12)], {"mode": mode}, oracle=onnx_reference)
        for dtype in ("u1", "i4", "u2", "u8", "f2", "f8")
        for mode in ("nearest", "linear")
    ),
    Case("onnx.Resize", [(0, 2, 5, 6), None, by(2, 2)], oracle=numpy(lambda *_: np.zeros((0, 2, 10, 12), "f4"))),
    Case("onnx.Resize", [IMAGE, by(0.6, 1.5)], opset=10),
    Case("onnx.Upsample", [IMAGE], {"scales": [1.0, 1.0, 2.0, 3.0]}, opset=7),
    Case("onnx.Upsample", [IMAGE, by(2, 1.5)], {"mode": "linear"}, opset=9),
    Case("onnx.GridSample", [IMAGE, GRID], {"mode": "bicubic", "padding_mode": "border"}, opset=16),
    Case("onnx.GridSample", [IMAGE, GRID], {"align_corners": 1}),
    Case("onnx.GridSample", [values("i4", *IMAGE), GRID], oracle=in_float32),
    Case("onnx.GridSample", [(1, 2, 3, 4, 3), (1, 2, 2, 2, 3)], {"mode": "cubic"}, oracle=onnx_reference),
    *(
        Case(
            "onnx.GridSample",
            [(2, 2, 5), (2, 9, 1)],
            {"mode": mode, "padding_mode": outside, "align_corners": corners},
            oracle=onnx_reference,
        )
        for mode, outside, corners in [
            ("nearest", "zeros", 0),
            ("linear", "border", 1),
            ("linear", "reflection", 0),
            ("cubic", "reflection", 1),
        ]
    ),
    Case("onnx.AffineGrid", [(2, 2, 3), Const([2, 1, 4, 5])]),
    Case("onnx.AffineGrid", [(2, 3, 4), Const([2, 1, 3, 4, 2])], {"align_corners": 1}),
    Case("onnx.Col2Im", [(2, 8, 12), Const([5, 5]), Const([2, 2])], BLOCKS),
    Case("onnx.Col2Im", [(1, 8, 12), Const([3, 4, 3]), Const([2, 2, 2])]),
    Case("resize", [IMAGE], {"scales": [2], "axes": [-1]}, oracle=numpy(lambda x: x.repeat(2, -1))),
    Case("grid_sample", [IMAGE, GRID], oracle=twin("GridSample")),
    Case(
        "affine_grid",
        [(2, 2, 3)],
        {"sizes": [4, 5]},
        oracle=twin("AffineGrid", inputs=lambda theta: (theta, [2, 1, 4, 5])),
    ),
    Case("fold", [(2, 8, 12), Const([5, 5]), Const([2, 2])], BLOCKS, oracle=twin("Col2Im", BLOCKS)),
]

REFUSALS = [
    (Case("resize", [IMAGE]), "expected either sizes or scales, got neither"),
    (Case("resize", [IMAGE, None, by(2)]), "expected 4 sizes or scales, got 3"),
    (Case("onnx.Resize", [IMAGE, None, by(2, np.nan)]), "expected scales above 0"),
    (Case("onnx.Resize", [IMAGE, *to(2, -1)]), "expected a valid 'sizes'"),
    (Case("onnx.Resize", [(1, 2, 0, 6), *to(2, 2)]), "'in0': expected elements to resize"),
    (Case("onnx.GridSample", [IMAGE, (1, 3, 4, 3)]), "'in1': expected a grid of"),
    (Case("onnx.Col2Im", [(2, 8, 11), Const([5, 5]), Const([2, 2])], BLOCKS), "one column for each window"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("make", [layers.resize, layers.grid_sample])
def test_random_nodes_agree_with_onnx_runtime(make):
    for case in layers.seeded(make, 60):
        check(case)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("outside", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_wild_grid_positions_read_nothing_but_the_image(mode, outside, rank):
    grid = np.float32([np.nan, np.inf, -np.inf, 3e38, -1e12]).repeat(rank).reshape(*[1] * rank, 5, rank)
    case = Case(
        "onnx.GridSample", [np.ones((1, 1, *[300, 3, 2][:rank]), "f4"), grid], {"mode": mode, "padding_mode": outside}
    )
    np.testing.assert_allclose(interpret(case.model(), case.feed())[0], outside != "zeros", atol=1e-5)
