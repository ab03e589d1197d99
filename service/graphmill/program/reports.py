"""What an executor says about itself."""

from typing import Literal

import msgspec

from graphmill.program.signature import TensorSpec

type Tier = Literal["interpreted", "optimized", "compiled"]
type BuiltTier = Literal["optimized", "compiled"]
type BuildOutcome = Literal["built", "failed", "rejected"]  # a rejected plan was built, and failed its check


class PlanReport(msgspec.Struct, frozen=True):
    """One way in which a model runs on a device."""

    device: str
    tier: Tier
    signature: tuple[TensorSpec, ...]  # -1 where the plan takes many sizes
    batched: bool
    runs: int


class ExecutorReport(msgspec.Struct, frozen=True):
    executors: list[PlanReport]
    building: int  # plans that are queued, under way, or waiting for their check
    notes: list[str]  # why a tier or batching is off
    memory_bytes: int  # weights and plans
    # Totals since the model was loaded, for metrics.
    builds: list[tuple[BuiltTier, BuildOutcome, int, float]]  # tier, outcome, count, seconds
    cache_hits: dict[Literal["memory", "disk"], int]
    cache_misses: int
