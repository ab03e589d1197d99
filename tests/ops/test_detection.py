import numpy as np
import pytest

from tests.support import layers
from tests.support.cases import Case, Const, check
from tests.support.layers import assert_refused, twin

# The second box overlaps the first and the third, which do not overlap each other. The last two are empty.
BOXES = np.float32([[[0, 0, 1, 2], [1, 3, 0, 1], [0, 2, 1, 4], [5, 5, 5, 5], [5, 5, 5, 5]]])
SCORES = np.float32([[[0.9, 0.8, 0.7, 0.1, 0.1], [0.2, 0.6, 0.2, 0.3, 0.4]]])
LIMIT, OVERLAP = Const([4]), Const(np.float32([0.3]))
FEATURES, IMAGES = (2, 3, 8, 10), np.int64([1, 0, 1])
REGIONS = np.float32([[0.5, 1, 7.2, 6], [-3, 2, 14, 9.5], [4, 4, 4, 4]])
BINS = {"output_height": 2, "output_width": 3}


def with_images(x, regions, images):
    return x, np.float32(np.column_stack([images, regions]))


CASES = [
    Case("onnx.NonMaxSuppression", [BOXES, SCORES, LIMIT, OVERLAP]),
    Case("onnx.NonMaxSuppression", [BOXES, SCORES, LIMIT, OVERLAP, np.float32(0.2)], {"center_point_box": 1}),
    Case("onnx.NonMaxSuppression", [BOXES, SCORES]),
    Case("onnx.NonMaxSuppression", [BOXES[:, :0], SCORES[..., :0], LIMIT]),
    Case("onnx.RoiAlign", [FEATURES, REGIONS, IMAGES], BINS | {"sampling_ratio": 2}, opset=10),
    Case("onnx.RoiAlign", [FEATURES, REGIONS, IMAGES], BINS | {"spatial_scale": 0.75}, opset=16),
    Case("onnx.RoiAlign", [FEATURES, REGIONS, IMAGES], BINS | {"mode": "max", "sampling_ratio": 1}, opset=16),
    *(
        Case("onnx.RoiAlign", [FEATURES, REGIONS[:0], IMAGES[:0]], BINS | {"sampling_ratio": samples}, opset=16)
        for samples in (0, 2)
    ),
    Case(
        "onnx.MaxRoiPool",
        list(with_images(FEATURES, REGIONS, IMAGES)),
        {"pooled_shape": [3, 2], "spatial_scale": 0.9},
        opset=21,
    ),
    Case("non_max_suppression", [BOXES, SCORES, LIMIT, OVERLAP], oracle=twin("NonMaxSuppression")),
    Case(
        "roi_align",
        [FEATURES, REGIONS, IMAGES],
        {"size": [2, 3], "samples": 3},
        oracle=twin("RoiAlign", BINS | {"sampling_ratio": 3}),
    ),
    Case(
        "roi_max_pool",
        [FEATURES, REGIONS, IMAGES],
        {"size": [2, 7]},
        oracle=twin("MaxRoiPool", {"pooled_shape": [2, 7]}, with_images),
    ),
]


def many_regions(count=60):
    """From less than a pixel to larger than the image, so that bins have every size and some are empty."""
    random = np.random.default_rng(0)
    starts = random.uniform(-5, 30, (count, 2))
    boxes = np.hstack([starts, starts + 2 ** random.uniform(-1, 6, (count, 2))])
    return [
        random.normal(size=(2, 3, 37, 33)).astype("f4"),
        np.hstack([random.integers(2, size=(count, 1)), boxes]).astype("f4"),
    ]


CASES += [Case("onnx.MaxRoiPool", many_regions(), {"pooled_shape": size}, opset=21) for size in ([1, 1], [4, 2])]

REFUSALS = [
    (Case("onnx.NonMaxSuppression", [BOXES[:, :3], SCORES, LIMIT]), r"'in0': expected shape \[1, 5, 4\]"),
    (Case("onnx.NonMaxSuppression", [BOXES, SCORES, LIMIT, np.float32(2)]), "expected a valid 'iou_threshold'"),
    (Case("onnx.RoiAlign", [FEATURES, REGIONS, IMAGES + 1]), "'in2': expected an index from 0 to 1, got 2"),
    (Case("onnx.RoiAlign", [FEATURES, REGIONS * 1e6, IMAGES]), "expected a region of at most 512 pixels a side"),
    (Case("onnx.RoiAlign", [FEATURES, REGIONS * np.nan, IMAGES]), "expected a region of at most 512 pixels a side"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("make", [layers.non_max_suppression, layers.roi_align])
def test_random_nodes_agree_with_onnx_runtime(make):
    for case in layers.seeded(make, 60):
        check(case)
