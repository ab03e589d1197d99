"""Paddle's ops for a detector's targets and losses, metrics, and the features of ranking models."""

import numpy as np
import pytest

from tests.ops.test_paddle_detection import BY_IMAGE, boxes, counts, uniform
from tests.support.cases import check, interpret
from tests.support.paddle_rows import Lod, rows


def integers(most, *shape, dtype="i8"):
    return np.random.default_rng(shape).integers(0, most, shape).astype(dtype)


INFO = np.array([[18, 19, 1.5], [20, 17, 0.8]], "f4")
TRUTHS, CROWDS, CLASSES = (Lod(each, BY_IMAGE) for each in (boxes(5), counts(0, 0, 1, 0, 0), counts(1, 2, 2, 3, 1)))
ANCHOR_TARGETS = "LocationIndex:int32 ScoreIndex:int32 TargetBBox TargetLabel:int32 BBoxInsideWeight"
RPN = f"op('rpn_target_assign', Anchor=x, GtBoxes=y, IsCrowd=z, ImInfo=u, outs='{ANCHOR_TARGETS}', {{}})"
LABELS = "L.generate_proposal_labels(x, y, z, u, v, 8, 0.4, 0.4, 0.35, 0.05, class_nums=4, use_random=False, {})"
PROPOSED = Lod(boxes(30), [[0, 14, 30]]), CLASSES, CROWDS, TRUTHS, INFO
MINE = (
    "op('mine_hard_examples', ClsLoss=x, MatchIndices=y, MatchDist=z, "
    "outs='NegIndices:int32 UpdatedMatchIndices:int32', {})"
)
MINED = (2, 12), (integers(9, 2, 12, dtype="i4") - 7).clip(-1), uniform(2, 12)
POLYGONS = Lod(uniform(31, 2) * 20, [*BY_IMAGE, [0, 1, 3, 4, 5, 6], [0, 5, 9, 15, 19, 26, 31]])
MASKED = INFO, CLASSES, CROWDS, POLYGONS, Lod(boxes(7), [[0, 4, 7]])
YOLO = "x, y, z, [3, 5, 8, 6, 14, 18], [2, 1], 3, 0.3, 8, {})"
SIGHTED = (2, 16, 3, 3), uniform(2, 9, 4) * (np.arange(9) != 4)[:, None].astype("f4"), integers(3, 2, 9, dtype="i4")
MAP = (
    "op('detection_map', DetectRes=x, Label=y, class_num=4, "
    "outs='MAP AccumPosCount:int32 AccumTruePos AccumFalsePos', {})"
)
FOUND = Lod(np.hstack([integers(4, 40, 1, dtype="f4"), uniform(40, 1), boxes(40, size=1)]), [[0, 25, 40]])
KNOWN = np.hstack([integers(4, 12, 1, dtype="f4"), uniform(12, 1).round(), boxes(12, size=1)])
SCORED = Lod(np.float32([[0.9, 1], [0.4, 0], [0.7, 1]]), [[0, 0, 2, 2, 3]])
TAGS = integers(9, 60, 1)
GUESSED = np.where(uniform(60, 1) < 0.2, TAGS[::-1], TAGS)
SCHEMES = {"IOB": 4, "IOE": 4, "IOBES": 2, "plain": 8}
TAGGED = Lod((7, 3), [[0, 2, 6, 7]]), Lod(np.array([[1], [2], [3], [4], [1]]), [[0, 2, 3, 5]])
CROPPED = rows(
    "op('random_crop', X=x, Seed=L.fill_constant([1], 'int64', 7), shape=[2, 3], outs='Out -SeedOut:int64')",
    np.ones((4, 5, 6), "f4") * uniform(4, 1, 1),
    on="1",
)

CASES = [
    *rows(
        RPN.format("rpn_straddle_thresh=0.0, rpn_batch_size_per_im=12, rpn_positive_overlap=0.4, use_random=False"),
        *(boxes(40), TRUTHS, CROWDS, INFO),
        on="1",
    ),
    *rows(RPN.format("rpn_straddle_thresh=-1.0, rpn_negative_overlap=0.6"), boxes(20), TRUTHS, CROWDS, INFO, on="1"),
    *rows(
        "op('retinanet_target_assign', Anchor=x, GtBoxes=y, GtLabels=z, IsCrowd=u, ImInfo=v, "
        f"outs='{ANCHOR_TARGETS} ForegroundNumber:int32')",
        *(boxes(30), TRUTHS, *(Lod(each.rows[:, None], BY_IMAGE) for each in (CLASSES, CROWDS)), INFO),
        on="1",
    ),
    *rows(LABELS.format(""), *PROPOSED, on="1"),
    *rows(LABELS.format("is_cls_agnostic=True, is_cascade_rcnn=True").replace(" 8,", " 30,"), *PROPOSED, on="1"),
    *rows(MINE.format("neg_pos_ratio=1.5, neg_dist_threshold=0.7"), *MINED, on="1"),
    *rows(MINE.format("LocLoss=u, sample_size=5, mining_type='hard_example'"), *MINED, (2, 12), on="1"),
    *[
        row
        for labels in (counts(1, 0, 2, 3, 2, 1, 0), counts(2, 2, 1, 1, 0, 0, 0))
        for row in rows("L.generate_mask_labels(*inputs, 4, 9)", *MASKED, Lod(labels[:, None], [[0, 4, 7]]), on="1")
    ],
    *rows(
        "L.ssd_loss(x, y, v, w, z, u)",
        *((2, 9, 4), (2, 9, 4), boxes(9, size=1), uniform(9, 4) + 0.1),
        *(Lod(each, BY_IMAGE) for each in (boxes(5, size=1), CLASSES.rows[:, None])),
        on="1",
    ),
    *rows("L.sigmoid_focal_loss(x, y, z, 1.5, 0.3)", (4, 3), counts(1, -1, 0, 3)[:, None], counts(2), on="1"),
    *rows("L.yolov3_loss(" + YOLO.format("u, scale_x_y=1.2"), *SIGHTED, uniform(2, 9), on="1"),
    *rows("paddle.vision.ops.yolo_loss(" + YOLO.format("use_label_smooth=False"), *SIGHTED),
    *rows(MAP.format("overlap_threshold=0.2"), FOUND, Lod(np.delete(KNOWN, 1, 1), [[0, 7, 12]]), on="1"),
    *rows(
        MAP.format("overlap_threshold=0.2, evaluate_difficult=False, ap_type='11point'"),
        *(FOUND, Lod(KNOWN, [[0, 7, 12]])),
        on="1",
    ),
    *rows(
        MAP.format("overlap_threshold=0.3, HasState=z, PosCount=u, TruePos=v, FalsePos=w"),
        *(FOUND, Lod(KNOWN, [[0, 7, 12]]), counts(1), counts(0, 2, 1, 1)[:, None], SCORED),
        Lod(np.float32([[0.9, 0], [0.4, 1], [0.7, 0]]), SCORED.levels),
        on="1",
    ),
    *rows("L.mean_iou(x, y, 10)", GUESSED.astype("i4"), TAGS.astype("i4"), on="1"),
    *rows(
        f"[L.chunk_eval(x, y, *each, [1]) for each in {list(SCHEMES.items())}]",
        *(Lod(each, [[0, 25, 26, 60]]) for each in (GUESSED, TAGS)),
        on="1",
    ),
    *rows(
        "L.chunk_eval(x, y, 'IOB', 4, None, z)",
        GUESSED.reshape(3, 20),
        TAGS.reshape(3, 20),
        np.array([20, 3, 11]),
        on="1",
    ),
    *rows("L.bpr_loss(x, y)", (3, 4), integers(4, 3, 1), on="1"),
    *rows(
        "op('center_loss', X=x, Label=y, Centers=weight(4, 5), CenterUpdateRate=weight(1), cluster_num=4, "
        "need_update=False, outs='Loss SampleCenterDiff -CentersOut')",
        (3, 5),
        integers(4, 3, 1),
        on="1",
    ),
    *rows("L.teacher_student_sigmoid_loss(x, y)", (4, 1), np.float32([[-2], [-1], [0.3], [1.6]]), on="1"),
    *rows(
        "op('hash', X=x, num_hash=3), op('hash', X=y, mod_by=2**31 - 1)",
        *(integers(2**31, 2, n, dtype="i4") - 2**30 for n in (1, 19)),
        on="1",
    ),
    *rows("op('hash', X=x, mod_by=10**12, num_hash=2)", Lod(integers(2**62, 5, 5) - 2**61, BY_IMAGE), on="1"),
    *rows("[L.continuous_value_model(x, y, each) for each in (True, False)]", uniform(3, 5), (3, 2), on="1"),
    *rows("C.cvm(x, y, True)", uniform(3, 5), (3, 2), on="3"),
    *rows("L.filter_by_instag(x, y, z, True)", *TAGGED, np.array([1, 7]), on="1"),
    *rows("L.filter_by_instag(x, y, z, False)", (3, 2), TAGGED[1], np.array([3, 4]), on="1"),
    *rows("L.filter_by_instag(x, y, z, True, 5)", *TAGGED, np.array([9]), on="1"),
    *CROPPED,
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_paddle(case):
    check(case)


def test_each_image_is_cropped_at_a_place_of_its_own():
    image = np.arange(30, dtype="f4").reshape(5, 6)
    [crops] = interpret(CROPPED[0].model(), {"in0": np.tile(image, (500, 1, 1))})
    assert set(crops[:, 0, 0]) == set(image[:4, :4].flat)
    np.testing.assert_array_equal(crops, crops[:, :1, :1] + image[:2, :3])
