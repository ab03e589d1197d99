"""The first versions of ops, which ONNX Runtime no longer runs, and the ops that the standard has withdrawn."""

import dataclasses

import numpy as np
import pytest

from tests.support.cases import Case, Const, check, numpy, onnx_runtime
from tests.support.layers import assert_refused, twin, values

IMAGE, CONSUMED = (2, 3, 4, 5), {"consumed_inputs": [0]}
STATISTICS = [Const((3,)), Const((3,)), Const((3,)), Const(values("f4", 3) + 2)]


def first(op, inputs, attrs, oracle, outputs=1):
    return Case(f"onnx.{op}", inputs, attrs, 1, outputs, oracle)


def withdrawn(op, inputs, attrs=None):
    return Case(f"onnx.{op}", inputs, attrs or {}, opset=8)


def as_opset_7(case):
    attrs = {name: value for name, value in case.attrs.items() if name != "output_sequence"}
    return onnx_runtime(dataclasses.replace(case, attrs=attrs, opset=7))


CASES = [
    first("Relu", [IMAGE], CONSUMED, twin("Relu")),
    first("Add", [IMAGE, (3,)], CONSUMED | {"broadcast": 1, "axis": 1}, numpy(lambda x, y: x + y[:, None, None])),
    first("Reshape", [IMAGE], CONSUMED | {"shape": [0, -1]}, numpy(lambda x: x.reshape(2, 60))),
    first(
        "BatchNormalization",
        [IMAGE, *STATISTICS],
        {"consumed_inputs": [0] * 5, "is_test": 1},
        twin("BatchNormalization"),
    ),
    first("Cast", [IMAGE], {"to": "INT16"}, numpy(lambda x: x.astype("i2"))),
    first("Cast", [IMAGE], {"to": "DOUBLE"}, numpy(lambda x: x.astype("f8"))),
    first("Concat", [IMAGE, IMAGE], {}, numpy(lambda *parts: np.concatenate(parts, 1))),
    first(
        "Pad",
        [(2, 3)],
        {"paddings": [0, 1, 2, 0], "value": 3.0},
        numpy(lambda x: np.pad(x, [(0, 2), (1, 0)], constant_values=3)),
    ),
    first("Selu", [IMAGE], {}, twin("Selu", {"alpha": 1.6732, "gamma": 1.0507})),
    first("Split", [(4, 2), Const(np.float32([1, 3]))], {}, numpy(lambda x, _: (x[:1], x[1:])), outputs=2),
    first("Tile", [(2, 3), Const(np.float32(2)), Const(np.float32(1))], {}, numpy(lambda x, *_: np.tile(x, (1, 2)))),
    first("Upsample", [IMAGE], {"height_scale": 2.0, "width_scale": 3.0}, numpy(lambda x: x.repeat(2, 2).repeat(3, 3))),
    first(
        "Upsample",
        [IMAGE],
        {"height_scale": 2.0, "width_scale": 3.0, "mode": "bilinear"},
        twin("Upsample", {"scales": [1.0, 1.0, 2.0, 3.0], "mode": "linear"}, opset=7),
    ),
    first(
        "GRU", [(3, 1, 2), Const((1, 6, 2)), Const((1, 6, 2))], {"hidden_size": 2, "output_sequence": 1}, as_opset_7, 2
    ),
    withdrawn("Affine", [IMAGE], {"alpha": 2.0, "beta": -1.0}),
    withdrawn("Scale", [IMAGE], {"scale": 0.3}),
    withdrawn("ScaledTanh", [IMAGE], {"alpha": 2.0, "beta": 0.7}),
    withdrawn("ParametricSoftplus", [IMAGE], {"alpha": 2.0, "beta": 0.7}),
    withdrawn("ThresholdedRelu", [IMAGE], {"alpha": 0.3}),
    withdrawn("ImageScaler", [(3, 2, 4, 5)], {"scale": 0.5, "bias": [1.0, -2.0]}),
    withdrawn("Crop", [IMAGE], {"border": [1, 0, 2, 1]}),
    withdrawn("Crop", [IMAGE], {"border": [2, 1, 0, 0], "scale": [2, 3]}),
    withdrawn("DynamicSlice", [IMAGE, Const([1]), Const([-1]), Const([3])]),
    *(
        withdrawn("MeanVarianceNormalization", [IMAGE], {"across_channels": across, "normalize_variance": variance})
        for across in (0, 1)
        for variance in (0, 1)
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (first("Cast", [IMAGE], {"to": "load"}, None), "attribute 'to'"),
        (withdrawn("ImageScaler", [IMAGE], {"bias": [1.0]}), "expected 1 channels"),
        (withdrawn("Crop", [IMAGE], {"border": [2, 1, 0, 0], "scale": [4, 3]}), r"images that hold \[4, 3\]"),
    ],
    ids=str,
)
def test_refuses(case, message):
    assert_refused(case, message)
