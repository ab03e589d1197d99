"""Paddle's ops for anchors, boxes, suppression and regions."""

import numpy as np
import pytest

from graphmill.program.errors import InvalidRequest
from tests.support.cases import check, interpret
from tests.support.paddle_rows import Lod, rows


def uniform(*shape):
    return np.random.default_rng(shape).random(shape, "f4")


def boxes(*shape, size=20):
    corners = uniform(*shape, 4) * size
    return np.concatenate([corners[..., :2] / 2, corners[..., :2] / 2 + corners[..., 2:] / 2 + size / 10], -1)


def quadrangles(*shape):
    """Clockwise from the top left."""
    return boxes(*shape)[..., [0, 1, 2, 1, 2, 3, 0, 3]] + uniform(*shape, 8) * 1.5


def counts(*values):
    return np.array(values, "i4")


PLANES, IMAGE, BY_IMAGE = (2, 2, 3, 4), (2, 1, 30, 44), [[0, 2, 5]]
SIZES, INFO = counts([60, 90], [48, 40]), np.array([[18, 16, 1.5], [12, 15, 0.8]], "f4")
REGIONS, FEATURES = boxes(5), (2, 4, 8, 9)
SHARED = boxes(2, 30), uniform(2, 3, 30)
NMS = "op('multiclass_nms{}', BBoxes=x, Scores=y, nms_top_k=20, keep_top_k=12, outs='Out{}', {})"
NMS3 = NMS.format(3, " Index:int32 NmsRoisNum:int32", "{}")
EAST = "L.locality_aware_nms(x, y, 0.3, 20, 8, 0.2, normalized=False)"
PRIOR = "prior_box(x, y, [4.0, 9.0], [8.0, 14.0], [2.0, 0.5, 3.0], {})"
ENCODE, DECODE = "box_coder(x, {}, y, box_normalized=False)", "box_coder(x, {}, y, 'decode_center_size', axis={})"
RPN = uniform(2, 3, 3, 4), (2, 12, 3, 4), boxes(3, 4, 3), uniform(3, 4, 3, 4)
PYRAMID = boxes(8) * np.arange(1, 9, dtype="f4")[:, None]
LEVELS = boxes(5), boxes(4), uniform(5, 1), uniform(4, 1)
DEFORMABLE, SHIFTED = "L.deformable_roi_pooling(x, y, z, {})", (Lod(REGIONS, BY_IMAGE), (5, 4, 2, 2))
V = "paddle.vision.ops."

CASES = [
    *rows("L." + PRIOR.format("flip=True, clip=True"), PLANES, IMAGE, on="1"),
    *rows(V + PRIOR.format("steps=[8.0, 9.0], offset=0.3, min_max_aspect_ratios_order=True"), PLANES, IMAGE),
    *rows("L.density_prior_box(x, y, [3, 1], [6.0, 20.0], [1.0, 2.0])", PLANES, IMAGE, on="1"),
    *rows(
        "L.density_prior_box(x, y, [2], [6.0], [0.5], steps=[7, 8], clip=True, flatten_to_2d=True)",
        PLANES,
        IMAGE,
        on="1",
    ),
    *rows("L.anchor_generator(x, [8.0, 32.0], [0.5, 1.0, 2.0], stride=[16.0, 8.0])", PLANES, on="1"),
    *rows("C.anchor_generator(x, [8.0], [0.5, 2.0], [1.0] * 4, [4.0, 4.0], 0.25)", PLANES, on="3"),
    *rows("L.yolo_box(x, y, [3, 5, 8, 6], 2, 0.4, 8)", (2, 14, 3, 4), SIZES, on="1"),
    *rows(V + "yolo_box(x, y, [3, 5, 8, 6], 2, 0.4, 8, scale_x_y=1.2)", (2, 14, 3, 4), SIZES),
    *rows(
        V + "yolo_box(x, y, [3, 5, 8, 6], 2, 0.4, 8, False, iou_aware=True, iou_aware_factor=0.3)", (2, 16, 3, 4), SIZES
    ),
    *rows("op('polygon_box_transform', Input=x, outs='Output')", (2, 4, 3, 5), on="1"),
    *rows("L." + ENCODE.format("z"), boxes(3), Lod(REGIONS, BY_IMAGE), uniform(3, 4), on="1"),
    *rows(V + ENCODE.format("[0.1, 0.1, 0.2, 0.2]"), boxes(3), REGIONS),
    *rows(V + DECODE.format("z", 0), boxes(3), (2, 3, 4), uniform(3, 4)),
    *rows("L." + DECODE.format("[1.0, 0.5, 0.2, 0.3]", 1), Lod(REGIONS, BY_IMAGE), (5, 3, 4), on="1"),
    *rows("L.box_decoder_and_assign(x, weight(4), y, z, 0.5)", Lod(REGIONS, BY_IMAGE), (5, 12), uniform(5, 3), on="1"),
    *rows("L.box_clip(x, y)", Lod(boxes(5, 2) - 2, BY_IMAGE), INFO, on="1"),
    *rows("L.iou_similarity(x, y), L.iou_similarity(x, y, False)", Lod(REGIONS, BY_IMAGE), boxes(3), on="1"),
    *rows("L.bipartite_match(x), L.bipartite_match(x, 'per_prediction', 0.6)", Lod(uniform(5, 6), BY_IMAGE), on="1"),
    *rows("C.bipartite_match(x, 'bipartite', 0.5)", uniform(3, 5), on="3"),
    *rows(
        "L.target_assign(x, y, z, 7)",
        *(Lod((5, 3, 1), BY_IMAGE), counts([1, -1, 0], [-1, -1, 2]), Lod(counts([1], [0]), [[0, 1, 2]])),
        on="1",
    ),
    *rows(NMS.format("", "", "score_threshold=0.2"), *SHARED, on="12"),
    *rows(NMS.format("", "", "score_threshold=2.0"), *SHARED, on="1"),
    *rows(NMS.format("", "", "score_threshold=0.1, nms_threshold=0.8, nms_eta=0.8"), *SHARED, on="1"),
    *rows(NMS.format("", "", "score_threshold=0.1"), quadrangles(2, 30), SHARED[1], on="1"),
    *rows(NMS.format(2, " Index:int32", "score_threshold=0.2, normalized=False"), *SHARED, on="1"),
    *rows(
        NMS.format(2, " Index:int32", "score_threshold=0.2"), Lod(boxes(30, 3), [[0, 22, 30]]), uniform(30, 3), on="1"
    ),
    *rows(NMS3.format("score_threshold=0.2, background_label=-1"), *SHARED, on="2"),
    *rows(NMS3.format("score_threshold=2.0"), *SHARED, on="2"),
    *rows(NMS3.format("score_threshold=0.2, RoisNum=z"), boxes(30, 3), uniform(30, 3), counts(22, 0, 8), on="2"),
    *rows("C.multiclass_nms3(x, y, None, 0.1, -1, -1, 0.5, False, 1.0, 1)", boxes(1, 300), uniform(1, 3, 300), on="3"),
    *rows("C.multiclass_nms3(x, y, None, 0.1, 50, 9, 0.4, True, 1.0, -1)", boxes(1, 60), uniform(1, 9, 60), on="3"),
    *rows(EAST, SHARED[0], uniform(2, 1, 30), on="1"),
    *rows(EAST, quadrangles(2, 30), uniform(2, 1, 30), on="1"),
    *rows("L.matrix_nms(x, y, 0.2, 0.3, 20, 12, return_index=True)", *SHARED, on="1"),
    *rows(V + "matrix_nms(x, y, 0.2, 0.3, 20, 12, True, 3.0, -1, False, True)", *SHARED),
    *rows(V + "matrix_nms(x, y, 0.0, 0.2, -1, -1)[:2]", boxes(1, 300), uniform(1, 2, 300), on="3"),
    *rows(V + "matrix_nms(x, y, 2.0, 0.3, 20, 12)[:2]", *SHARED, on="2"),
    *rows(V + "nms(x, 0.3)", boxes(30)),
    *rows(
        "L.retinanet_detection_output([x, y], [z, u], [v, w], inputs[6], 0.3, 12, 9, 0.4)",
        *((2, 8, 4), (2, 3, 4), uniform(2, 8, 3), uniform(2, 3, 3), boxes(8), boxes(3), INFO),
        on="1",
    ),
    *rows("L.generate_proposals(x, y, v, z, u, 20, 6, 0.4, 3.0)", *RPN, INFO, on="1"),
    *rows(V + "generate_proposals(x, y, v, z, u, 20, 6, 0.4, 3.0, return_rois_num=True)", *RPN, INFO[:, :2]),
    *rows(V + "generate_proposals(x, y, v, z, u, 99, 99, 0.7, 2.0, 0.9, True, True)", *RPN, INFO[:, :2]),
    *rows(V + "generate_proposals(x, y, v, z, u, 20, 6, 0.4, 99.0, return_rois_num=True)", *RPN, INFO[:, :2], on="2"),
    *rows("L.distribute_fpn_proposals(x, 2, 5, 4, 40)", Lod(PYRAMID, [[0, 3, 8]]), on="1"),
    *rows(V + "distribute_fpn_proposals(x, 2, 4, 3, 20, rois_num=y)", PYRAMID, counts(3, 5)),
    *rows(
        "L.collect_fpn_proposals([x, y], [z, u], 2, 3, 6)",
        *(Lod(each, [[0, 2, len(each)]]) for each in LEVELS),
        on="1",
    ),
    *rows("C.collect_fpn_proposals([x, y], [z, u], [v, w], 6)", *LEVELS, counts(2, 3), counts(3, 1), on="3"),
    *rows("L.roi_align(x, y, 2, 3, 0.5), L.roi_align(x, y, 2, 2, 0.4, 2)", FEATURES, Lod(REGIONS, BY_IMAGE), on="1"),
    *rows(V + "roi_align(x, y, z, (2, 3), 0.5)", FEATURES, REGIONS, counts(2, 3)),
    *rows(V + "roi_align(x, y, z, 2, 0.5, 2, False)", FEATURES, REGIONS, counts(0, 5)),
    *rows("L.roi_pool(x, y, 2, 3, 0.5)", FEATURES, Lod(REGIONS, BY_IMAGE), on="1"),
    *rows(V + "roi_pool(x, y, z, (3, 2), 0.6)", FEATURES, REGIONS, counts(2, 3)),
    *rows("L.psroi_pool(x, y, 2, 0.5, 2, 3)", (2, 12, 8, 9), Lod(REGIONS, BY_IMAGE), on="1"),
    *rows(V + "psroi_pool(x, y, z, 2, 0.7)", (2, 8, 8, 9), REGIONS, counts(2, 3), on="3"),
    *rows("L.prroi_pool(x, y, 0.6, 2, 3)", FEATURES, Lod(REGIONS, BY_IMAGE), on="1"),
    *rows("L.prroi_pool(x, y, 0.5, 2, 2, z)", FEATURES, REGIONS, np.array([4, 1]), on="1"),
    *rows(
        "op('deformable_psroi_pooling', Input=x, ROIs=y, Trans=z, no_trans=False, spatial_scale=0.5, output_dim=2, "
        "group_size=[2, 2], pooled_height=2, pooled_width=2, part_size=[2, 2], sample_per_part=3, trans_std=0.2, "
        "outs='Output -TopCount')",
        *((2, 8, 8, 9), *SHIFTED),
        on="1",
    ),
    *rows(DEFORMABLE.format("False, 0.7, [1, 1], 3, 4, [2, 2], 2"), FEATURES, *SHIFTED, on="1"),
    *rows(DEFORMABLE.format("True, 0.5, [1, 1], 2, 3, [2, 2]"), FEATURES, *SHIFTED, on="1"),
    *rows("L.roi_perspective_transform(x, y, 3, 6, 0.6)", FEATURES, Lod(quadrangles(5), BY_IMAGE), on="1"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_paddle(case):
    check(case)


@pytest.mark.parametrize("wrong", [counts(2, 4), counts(-1, 6), counts(1, 1, 3)], ids=str)
def test_counts_must_deal_the_regions_to_the_images(wrong):
    case = next(case for case in CASES if "roi_align(x, y, z" in case.code)
    with pytest.raises(InvalidRequest, match=r"offsets that rise from 0 to 5|regions for 2 images"):
        interpret(case.model(), case.feed() | {"in2": wrong})
