"""The statistics extension, from the same tallies as the metrics."""

from collections import defaultdict
from typing import TypedDict

from graphmill.runtime.client import Runtime
from graphmill.runtime.tally import Series, Snapshot
from graphmill.server.lookup import find


class Duration(TypedDict):
    count: int
    ns: int


class Compute(TypedDict):
    compute_input: Duration
    compute_infer: Duration
    compute_output: Duration


class InferenceStatistics(Compute):
    success: Duration
    fail: Duration
    queue: Duration
    cache_hit: Duration
    cache_miss: Duration


class BatchStatistics(Compute):
    batch_size: int


class ModelStatistics(TypedDict):
    name: str
    version: str
    last_inference: int
    inference_count: int
    execution_count: int
    inference_stats: InferenceStatistics
    batch_stats: list[BatchStatistics]


class Statistics(TypedDict):
    model_stats: list[ModelStatistics]


async def statistics(runtime: Runtime, name: str, version: str) -> Statistics:
    """An empty name means every model, and an empty version every version."""
    if not name:
        models = [model for _, versions in sorted(runtime.models.items()) for model in versions.values()]
    else:
        named = find(runtime, name, version)
        models = [named] if version else list(runtime.models[name].values())
    usage = await runtime.usage()
    last_run = {(name, number): when for name, number, when in usage.last_run}
    tallies: defaultdict[tuple[str, int], Snapshot] = defaultdict(list)
    for series, cells in usage.tallies:
        tallies[series.model, series.version].append((series, cells))
    keys = [(model.name, model.version) for model in models]
    return {"model_stats": [_of_version(*key, tallies[key], last_run.get(key, 0)) for key in keys]}


def _of_version(name: str, version: int, tallies: Snapshot, last_run: float) -> ModelStatistics:
    totals = {kind: Duration(count=0, ns=0) for kind in ("success", "fail", "queue", "compute", "cache")}
    batches: list[BatchStatistics] = []
    for series, cells in tallies:
        count, ns, requests = round(sum(cells[:-1])), round(cells[-1] * 1e9), 1
        if series.name == "compute":
            # Each request in a batch is charged the whole run, since that is how long it waited.
            requests = int(series.label)
            batches.append({"batch_size": requests, **_compute(Duration(count=count, ns=ns))})
        totals[_kind(series)]["count"] += count * requests
        totals[_kind(series)]["ns"] += ns * requests
    return {
        "name": name,
        "version": str(version),
        "last_inference": round(last_run * 1000),
        "inference_count": totals["compute"]["count"],
        "execution_count": sum(batch["compute_infer"]["count"] for batch in batches),
        "inference_stats": {
            "success": totals["success"],
            "fail": totals["fail"],
            "queue": totals["queue"],
            **_compute(totals["compute"]),
            "cache_hit": totals["cache"],  # of replies, which are never cached
            "cache_miss": totals["cache"],
        },
        "batch_stats": sorted(batches, key=lambda batch: batch["batch_size"]),
    }


def _kind(series: Series) -> str:
    if series.name != "request":
        return series.name
    return "success" if series.label.endswith(" ok") else "fail"


def _compute(whole: Duration) -> Compute:
    """Copies are timed with the run. perf_analyzer requires the three counts to be equal."""
    untimed = Duration(count=whole["count"], ns=0)
    return {"compute_input": untimed, "compute_infer": whole, "compute_output": untimed}
