"""Non-maximum suppression. A detection is a row of (label, score, box), and those of all images lie end to end."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import Items, lengths_of
from graphmill.ops.paddle.boxes import clipped, decoded, expect_boxes, image_offsets, original_size
from graphmill.ops.paddle.control_flow import all_rows, rows_of
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.paddle.overlaps import Floats, Places, best_first, on_host, overlaps, survivors
from graphmill.ops.paddle.twins import PADDLE_2
from graphmill.ops.schema import Tensors
from graphmill.ops.values import Ragged

_COORDINATES = (4, 8, 16, 24, 32)  # of a box, or of a polygon
_ROWS_AT_ONCE = 256


class _Found(NamedTuple):
    """Detections of one image, with the place of each among the candidates of the batch."""

    rows: Floats
    places: Places

    def only(self, chosen: Places) -> "_Found":
        return _Found(self.rows[chosen], self.places[chosen])


# From a class's boxes and scores, and a score that is not worth reaching, to the places and scores that it keeps.
type _Choice = Callable[[Floats, Floats, float], tuple[Places, Floats]]


def _by_class(boxes: Floats, scores: Floats, choose: _Choice, background: int, most: int) -> _Found:
    """The best `most`, best first. `boxes` is [classes, candidates, coordinates]."""
    found, floor = _Found(np.empty((0, 2 + boxes.shape[2]), scores.dtype), np.empty(0, np.intp)), -np.inf
    parts = [found]
    for label in range(len(scores)):
        if label != background:
            places, kept = choose(boxes[label], scores[label], floor)
            parts.append(_Found(np.column_stack([np.full_like(kept, label), kept, boxes[label, places]]), places))
        if label == len(scores) - 1 or 0 < most <= sum(len(part.places) for part in parts[1:]):
            found = _Found(*(np.concatenate(each) for each in zip(*parts, strict=True)))
            parts = [found := found.only(np.argsort(-found.rows[:, 1], kind="stable")[: None if most < 0 else most])]
            floor = found.rows[-1, 1] if 0 < most == len(found.places) else floor
    return found


def _detections(images: list[_Found], like: Tensor, width: int) -> tuple[Ragged, Ragged, Tensor]:
    """With their places, and how many each image has."""
    rows = np.concatenate([np.empty((0, 2 + width), np.float32), *(each.rows for each in images)])
    places = np.concatenate([np.empty(0, np.intp), *(each.places for each in images)])
    offsets = torch.tensor([0, *itertools.accumulate(len(each.places) for each in images)], device=like.device)
    index = torch.from_numpy(places).to(like.device, torch.int32)[:, None]
    return Ragged(torch.from_numpy(rows).to(like), (offsets,)), Ragged(index, (offsets,)), lengths_of(offsets).int()


def _or_minus_one(found: Ragged) -> Ragged:
    """The oldest ops say so that no image has a detection."""
    if found.values.shape[0]:
        return found
    return Ragged(found.values.new_full((1, 1), -1), (torch.arange(2, device=found.values.device),))


def _shared_boxes(boxes: Tensor, scores: Tensor) -> list[tuple[Floats, Floats]]:
    """Each image's boxes and scores by class, from [images, candidates, coordinates] and [images, classes, ...]."""
    expect(scores.ndim == 3, "scores of [images, classes, boxes]", list(scores.shape), scores)
    expect(boxes.shape[-1] in _COORDINATES, f"boxes of {_COORDINATES} coordinates", list(boxes.shape), boxes)
    expect_shape(boxes, scores.shape[0], scores.shape[2], boxes.shape[-1])
    pairs = zip(on_host(boxes), on_host(scores), strict=True)
    return [(np.broadcast_to(own, (len(by_class), *own.shape)), by_class) for own, by_class in pairs]


class MulticlassNms:
    """Gives each image's detections by label, then by falling score.

    Scores of [candidates, classes] go with a box for each class, and their detections are by label, then by place.
    """

    def __init__(
        self,
        *,
        score_threshold: float,
        nms_top_k: int,
        keep_top_k: int,
        nms_threshold: float = 0.3,
        nms_eta: float = 1.0,
        normalized: bool = True,
        background_label: int = 0,
    ) -> None:
        self.least, self.tried, self.most, self.background = score_threshold, nms_top_k, keep_top_k, background_label
        self.overlap = functools.partial(overlaps, pixel=int(not normalized))
        self.threshold, self.eta = nms_threshold, nms_eta

    def choose(self, boxes: Floats, scores: Floats, floor: float) -> tuple[Places, Floats]:
        ranked = best_first(scores, max(self.least, floor), self.tried)
        places = ranked[survivors(boxes[ranked], self.overlap, self.threshold, self.eta, self.most)]
        return places, scores[places]

    def best(self, boxes: Floats, scores: Floats) -> _Found:
        return _by_class(boxes, scores, self.choose, self.background, self.most)

    def detect(self, boxes: Items, scores: Tensor, counts: Tensor | None = None) -> tuple[Ragged, Ragged, Tensor]:
        rows, images = rows_of(boxes), []
        if scores.ndim != 2:
            for image, pair in enumerate(_shared_boxes(rows, scores)):
                found = self.best(*pair)
                found = found.only(np.argsort(found.rows[:, 0], kind="stable"))
                images.append(_Found(found.rows, found.places + image * scores.shape[2]))
            return _detections(images, scores, rows.shape[2])
        expect_shape(rows, *scores.shape, 4)
        all_boxes, all_scores = on_host(rows).swapaxes(0, 1), on_host(scores).T
        for start, end in itertools.pairwise(image_offsets(boxes, counts).tolist()):
            found = self.best(all_boxes[:, start:end], all_scores[:, start:end])
            found = found.only(np.lexsort((found.places, found.rows[:, 0])))
            images.append(_Found(found.rows, (found.places + start) * len(all_scores) + found.rows[:, 0].astype(int)))
        return _detections(images, scores, 4)


@paddle.op("multiclass_nms", outputs=("Out",), keeps_rows=())
class MulticlassNms1(MulticlassNms):
    """Where no image has a detection, it gives [[-1]]."""

    def __call__(self, BBoxes: Tensor | Ragged, Scores: Tensor) -> Ragged:
        return _or_minus_one(self.detect(BBoxes, Scores)[0])


@paddle.op("multiclass_nms2", outputs=("Out", "Index"), keeps_rows=())
class MulticlassNms2(MulticlassNms):
    """With the place of each detection among the candidates of the batch."""

    def __call__(self, BBoxes: Tensor | Ragged, Scores: Tensor) -> tuple[Ragged, Ragged]:
        return self.detect(BBoxes, Scores)[:2]


@pir.op("multiclass_nms3")
@paddle.op("multiclass_nms3", outputs=("Out", "Index", "NmsRoisNum"), keeps_rows=())
class MulticlassNms3(MulticlassNms):
    """With counts by image in place of LoD."""

    def __call__(self, BBoxes: Tensor | Ragged, Scores: Tensor, RoisNum: Tensor | None = None) -> tuple[Tensor, ...]:
        return all_rows(self.detect(BBoxes, Scores, RoisNum))


@paddle.op(outputs=("Out",), keeps_rows=())
def locality_aware_nms(
    BBoxes: Tensor,
    Scores: Tensor,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
    normalized: bool = True,
    background_label: int = -1,
) -> Ragged:
    """EAST's, for one class: each run of overlapping boxes first becomes their mean, with the sum of their scores."""
    expect(Scores.ndim == 3 and Scores.shape[1] == 1, "scores of [images, 1, boxes]", list(Scores.shape), Scores)
    plain = MulticlassNms(
        score_threshold=score_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        nms_eta=nms_eta,
        normalized=normalized,
        background_label=background_label,
    )
    images = []
    for given_boxes, given_scores in _shared_boxes(BBoxes, Scores):
        boxes, scores, heads = given_boxes[0].copy(), given_scores[0].copy(), list[int]()
        for at in range(len(scores)):
            if heads and plain.overlap(boxes[at : at + 1], boxes[head := heads[-1]][None])[0, 0] > nms_threshold:
                with np.errstate(all="ignore"):
                    boxes[head] = (boxes[at] * scores[at] + boxes[head] * scores[head]) / (scores[at] + scores[head])
                scores[head] += scores[at]
            else:
                heads.append(at)
        images.append(plain.best(boxes[None, heads], scores[None, heads]))
    return _or_minus_one(_detections(images, Scores, BBoxes.shape[2])[0])


class MatrixNms:
    def __init__(
        self,
        *,
        score_threshold: float,
        nms_top_k: int,
        keep_top_k: int,
        post_threshold: float = 0.0,
        use_gaussian: bool = False,
        gaussian_sigma: float = 2.0,
        normalized: bool = True,
        background_label: int = 0,
    ) -> None:
        self.least, self.tried, self.most, self.background = score_threshold, nms_top_k, keep_top_k, background_label
        self.least_after, self.pixel = post_threshold, int(not normalized)
        self.sigma = gaussian_sigma if use_gaussian else None

    def choose(self, boxes: Floats, scores: Floats, floor: float) -> tuple[Places, Floats]:
        ranked = best_first(scores, max(self.least, floor) if floor > 0 else self.least, self.tried)
        boxes, worst, decay = boxes[ranked], np.zeros(len(ranked), scores.dtype), np.ones(len(ranked), scores.dtype)
        for start in range(0, len(ranked), _ROWS_AT_ONCE):
            end = start + _ROWS_AT_ONCE
            shared = overlaps(boxes[start:end], boxes[:end], pixel=self.pixel)
            is_better = np.tri(len(shared), shared.shape[1], start - 1, bool)
            worst[start:end] = np.fmax.reduce(shared, 1, where=is_better, initial=0)
            with np.errstate(all="ignore"):
                if self.sigma is None:
                    decays = (1 - shared) / (1 - worst[:end])
                else:
                    decays = np.exp((worst[:end] ** 2 - shared**2) * self.sigma)
            decay[start:end] = np.fmin.reduce(decays, 1, where=is_better, initial=1)
        kept = (decayed := scores[ranked] * decay) > self.least_after
        return ranked[kept], decayed[kept]

    def detect(self, boxes: Tensor, scores: Tensor) -> tuple[Ragged, Ragged, Tensor]:
        expect_boxes(boxes, 3)
        found = [_by_class(*pair, self.choose, self.background, self.most) for pair in _shared_boxes(boxes, scores)]
        images = [_Found(rows, places + image * scores.shape[2]) for image, (rows, places) in enumerate(found)]
        return _detections(images, scores, 4)


@paddle.op("matrix_nms", outputs=("Out", "Index"), keeps_rows=())
class FluidMatrixNms(MatrixNms):
    """Lowers each score by the overlap with better boxes, and gives each image's detections best first."""

    def __call__(self, BBoxes: Tensor, Scores: Tensor) -> tuple[Ragged, Ragged]:
        return self.detect(BBoxes, Scores)[:2]


@pir.op("matrix_nms")
@paddle.op("matrix_nms", outputs=("Out", "Index", "RoisNum"), keeps_rows=(), since=PADDLE_2)
class CountedMatrixNms(MatrixNms):
    """Lowers each score by the overlap with better boxes, and gives each image's detections best first."""

    def __call__(self, BBoxes: Tensor, Scores: Tensor) -> tuple[Tensor, ...]:
        return all_rows(self.detect(BBoxes, Scores))


@pir.op("nms")
def pir_nms(x: Tensor, *, threshold: float = 1.0) -> Tensor:
    """The places of the boxes, which come best first, that no earlier survivor overlaps by more than `threshold`."""
    expect_boxes(x)
    kept = survivors(on_host(x), lambda one, other: np.fmax(overlaps(one, other, pixel=0), 0), threshold)
    return torch.from_numpy(kept).to(x.device, torch.int64)


@paddle.op(outputs=("KeepBoxesIdxs",), keeps_rows=())
def nms(Boxes: Tensor, *, iou_threshold: float = 1.0) -> Tensor:
    return pir_nms(Boxes, threshold=iou_threshold)


@paddle.op(outputs=("Out",), keeps_rows=())
def retinanet_detection_output(
    BBoxes: Tensors,
    Scores: Tensors,
    Anchors: Tensors,
    ImInfo: Tensor,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    nms_eta: float,
) -> Ragged:
    """Decodes each level's best boxes, and gives each image's detections best first, with labels from 1."""
    expect(len(BBoxes) == len(Scores) == len(Anchors), "boxes, scores and anchors for each level", "other numbers")
    limits, classes, images = original_size(ImInfo) - 1, Scores[0].shape[-1], []
    plain = MulticlassNms(
        score_threshold=-np.inf,
        nms_top_k=-1,
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        nms_eta=nms_eta,
        normalized=False,
        background_label=-1,
    )
    for image in range(ImInfo.shape[0]):
        boxes, tables = [], []
        for level, (deltas, scores, anchors) in enumerate(zip(BBoxes, Scores, Anchors, strict=True)):
            expect_shape(deltas, ImInfo.shape[0], anchors.numel() // 4, 4)
            expect_shape(scores, *deltas.shape[:2], classes)
            flat = on_host(scores[image]).ravel()
            best = best_first(flat, score_threshold if level < len(Scores) - 1 else 0, nms_top_k)
            cells = torch.from_numpy(best // classes)
            own = decoded(anchors.reshape(-1, 4)[cells], deltas[image, cells], 1) / ImInfo[image, 2]
            boxes.append(on_host(clipped(own, limits[image])))
            tables.append(np.where(best % classes == np.arange(classes)[:, None], flat[best], -np.inf))
        joined = np.concatenate(boxes)
        images.append(plain.best(np.broadcast_to(joined, (classes, *joined.shape)), np.concatenate(tables, 1)))
        images[-1].rows[:, 0] += 1
    return _detections(images, Scores[0], 4)[0]
