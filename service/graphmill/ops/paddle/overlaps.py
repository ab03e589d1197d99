"""The greedy choice among overlapping boxes or polygons. It is sequential, which the host does best."""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphmill.ops.checks import data_is_hidden

type Floats = NDArray[np.floating]
type Places = NDArray[np.intp]
type Overlaps = Callable[[Floats, Floats], Floats]
type _Point = list[float]

_BOXES_AT_ONCE = 128


def on_host(x: Tensor) -> Floats:
    if data_is_hidden():
        bool(x.any())  # tells a trace that it would need the data
    return (x if x.dtype == torch.float64 else x.float()).numpy(force=True)


def best_first(scores: Floats, least: float, most: int) -> Places:
    """The places of the scores above `least`. A negative `most` sets no limit."""
    places = np.flatnonzero(scores > least)
    if 0 < most < len(places):
        places = places[scores[places] >= np.partition(scores[places], -most)[-most]]
    return places[np.argsort(-scores[places], kind="stable")[: None if most < 0 else most]]


def overlaps(first: Floats, second: Floats, *, pixel: int) -> Floats:
    """Intersection over union of each pair. Two empty boxes that touch give NaN."""
    if first.shape[1] > 4:
        return _polygon_overlaps(first, second)
    a, b = first.T[:, :, None], np.ascontiguousarray(second.T)[:, None]
    with np.errstate(all="ignore"):
        sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
        shared = (sides[0] + pixel) * (sides[1] + pixel)
        apart = (b[0] > a[2]) | (b[2] < a[0]) | (b[1] > a[3]) | (b[3] < a[1])
        shares: Floats = np.where(apart, 0, shared / (_areas(first, pixel)[:, None] + _areas(second, pixel) - shared))
    return shares


def _areas(boxes: Floats, pixel: int) -> Floats:
    sides = boxes[:, 2:] - boxes[:, :2]
    sizes: Floats = np.where((sides < 0).any(1), 0, (sides[:, 0] + pixel) * (sides[:, 1] + pixel))
    return sizes


def survivors(boxes: Floats, overlap: Overlaps, threshold: float, eta: float = 1.0, most: int = -1) -> Places:
    """Of boxes that come best first, those that no earlier survivor overlaps by more than `threshold`.

    While that is above a half, each survivor multiplies it by `eta`.
    """
    kept, limit = list[int](), boxes.dtype.type(threshold)
    for start in range(0, len(boxes), _BOXES_AT_ONCE):
        block = boxes[start : start + _BOXES_AT_ONCE]
        worst = overlap(boxes[kept], block).max(0, initial=-np.inf)
        free = np.flatnonzero(worst <= limit)
        worst, among = worst[free], overlap(block[free], block[free])
        for at, place in enumerate(free.tolist()):
            if len(kept) == most:
                return np.array(kept, np.intp)
            if worst[at] <= limit:
                kept.append(start + place)
                np.maximum(worst, among[at], out=worst)
                limit = limit * boxes.dtype.type(eta) if eta < 1 and limit > 0.5 else limit
    return np.array(kept, np.intp)


def _polygon_overlaps(first: Floats, second: Floats) -> Floats:
    a, b = (each.reshape(len(each), each.shape[1] // 2, 2) for each in (first, second))
    meet = ((a.min(1)[:, None] < b.max(1)) & (a.max(1)[:, None] > b.min(1))).all(2)
    result = np.zeros(meet.shape, first.dtype)
    for row, column in np.argwhere(meet).tolist():
        one, other = a[row].tolist(), b[column].tolist()
        # The triangles of a fan cover a polygon once, if those that turn the other way count as negative.
        shared = abs(sum(_area_within(one, [other[0], p, q]) for p, q in itertools.pairwise(other[1:])))
        union = abs(_area(one)) + abs(_area(other)) - shared
        result[row, column] = shared / union if union > 0 else 0
    return result


def _edges(points: list[_Point]) -> list[tuple[_Point, _Point]]:
    return list(zip(points, points[1:] + points[:1], strict=True))


def _area(points: list[_Point]) -> float:
    """Negative for a polygon that turns clockwise."""
    return sum(p[0] * q[1] - p[1] * q[0] for p, q in _edges(points)) / 2


def _area_within(points: list[_Point], triangle: list[_Point]) -> float:
    turn = float(np.sign(_area(triangle)))
    for start, end in _edges(triangle):
        inside = []
        for p, q in _edges(points):
            near, far = (turn * _area([start, end, each]) for each in (p, q))
            if near >= 0:
                inside.append(p)
            if near * far < 0:
                share = near / (near - far)
                inside.append([p[0] + share * (q[0] - p[0]), p[1] + share * (q[1] - p[1])])
        points = inside
    return turn * _area(points)
