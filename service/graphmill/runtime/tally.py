"""Counts that each process keeps for itself in plain lists. The supervisor adds them up when they are asked for."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

SECONDS_BOUNDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Series(NamedTuple):
    """`name` is one of:

    | name | kept by | `label` | observes |
    |---|---|---|---|
    | request | front ends | protocol and outcome, as "rest ok" or "grpc InvalidRequest" | seconds, per request |
    | queue | workers | | seconds, per request |
    | compute | workers | the batch size | seconds, per run |
    """

    name: str
    model: str
    version: int
    label: str = ""


class Durations:
    """A histogram over `SECONDS_BOUNDS`. `cells` holds each bucket's own count, the overflow, then the sum."""

    __slots__ = ("cells",)

    def __init__(self) -> None:
        self.cells = [0.0] * (len(SECONDS_BOUNDS) + 2)

    def observe(self, seconds: float) -> None:
        self.cells[bisect_left(SECONDS_BOUNDS, seconds)] += 1
        self.cells[-1] += seconds


type Snapshot = list[tuple[Series, list[float]]]


def add_up(snapshots: Iterable[Snapshot]) -> Snapshot:
    totals: dict[Series, list[float]] = {}
    for snapshot in snapshots:
        for series, cells in snapshot:
            totals[series] = [a + b for a, b in zip(totals.get(series, [0.0] * len(cells)), cells, strict=True)]
    return list(totals.items())
