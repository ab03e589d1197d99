"""The whole server's usage as Prometheus metrics."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from graphmill.program.reports import Tier
from graphmill.runtime.catalog import Usage
from graphmill.runtime.tally import SECONDS_BOUNDS, add_up

BATCH_BOUNDS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
MODEL = ("model", "version")

type Samples = Iterable[tuple[tuple[object, ...], float]]  # label values, and a number


class UsageCollector(Collector):
    def __init__(self, usage: Usage) -> None:
        self.usage = usage

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        yield from self._durations()
        yield self._batch_sizes()
        yield from self._executors()
        for position, (kind, meaning) in enumerate([("used", "in use"), ("total", "in all")]):
            memory = (((device,), sizes[position]) for device, sizes in self.usage.device_memory.items())
            yield _gauge(f"device_memory_{kind}_bytes", f"A device's memory {meaning}.", ["device"], memory)
        restarts = (((kind,), count) for kind, count in self.usage.restarts.items())
        yield _counter("restarts", "Processes replaced after they died or stuck.", ["process"], restarts)

    def _requests(self) -> Iterator[Metric]:
        rows = [
            ((series.model, series.version, *series.label.split()), sum(cells[:-1]))
            for series, cells in self.usage.tallies
            if series.name == "request"
        ]
        requests = ((labels[:-1], count) for labels, count in rows)
        yield _counter("requests", "Inference requests answered, failed ones too.", [*MODEL, "protocol"], requests)
        errors = ((labels, count) for labels, count in rows if labels[-1] != "ok")
        yield _counter("request_errors", "Inference requests that failed.", [*MODEL, "protocol", "error"], errors)

    def _durations(self) -> Iterator[Metric]:
        meanings = {
            "request": "From a request's last byte to its reply.",
            "queue": "A request's wait in a worker.",
            "compute": "One run of a model, which may answer a batch.",
        }
        families = {
            name: HistogramMetricFamily(f"graphmill_{name}_seconds", meaning, labels=MODEL)
            for name, meaning in meanings.items()
        }
        for series, cells in add_up([[(series._replace(label=""), cells)] for series, cells in self.usage.tallies]):
            buckets = _buckets(SECONDS_BOUNDS, accumulate(cells[:-1]))
            families[series.name].add_metric([series.model, str(series.version)], buckets, cells[-1])
        yield from families.values()

    def _batch_sizes(self) -> Metric:
        runs: dict[tuple[str, str], dict[int, float]] = {}
        for series, cells in self.usage.tallies:
            if series.name == "compute":
                runs.setdefault((series.model, str(series.version)), {})[int(series.label)] = sum(cells[:-1])
        family = HistogramMetricFamily("graphmill_batch_size", "Requests answered by one run.", labels=MODEL)
        for labels, by_size in runs.items():
            within = [sum(count for size, count in by_size.items() if size <= bound) for bound in BATCH_BOUNDS]
            buckets = _buckets(BATCH_BOUNDS, [*within, sum(by_size.values())])
            family.add_metric(labels, buckets, sum(size * count for size, count in by_size.items()))
        return family

    def _executors(self) -> Iterator[Metric]:
        reports = [((name, version), report) for name, version, report in self.usage.executors]
        hits = [((*model, cache), count) for model, report in reports for cache, count in report.cache_hits.items()]
        yield _counter("cache_hits", "Runs on a plan in memory, and plans read from disk.", [*MODEL, "cache"], hits)
        misses = [(model, report.cache_misses) for model, report in reports]
        yield _counter("cache_misses", "Requests that the interpreter ran.", MODEL, misses)

        builds = [(model, build) for model, report in reports for build in report.builds]
        counts = [((*model, tier, outcome), count) for model, (tier, outcome, count, _) in builds]
        yield _counter(
            "builds", "Plans built, failed, or rejected by their check.", [*MODEL, "tier", "outcome"], counts
        )
        seconds = [((*model, tier), spent) for model, (tier, _, _, spent) in builds]
        yield _counter("build_seconds", "Time spent building plans.", [*MODEL, "tier"], seconds)
        building = [(model, report.building) for model, report in reports]
        yield _gauge("building", "Plans queued or under way.", MODEL, building)

        plans = [(model, plan) for model, report in reports for plan in report.executors]
        tiers = [
            ((*model, plan.device, tier), plan.tier == tier)
            for model, plan in plans
            for tier in get_args(Tier.__value__)
        ]
        yield _gauge("executors", "Plans in memory.", [*MODEL, "device", "tier"], tiers)
        memory = [(model, report.memory_bytes) for model, report in reports]
        yield _gauge("model_memory_bytes", "Weights and plans, over all devices.", MODEL, memory)


def _buckets(bounds: Iterable[float], counts: Iterable[float]) -> list[tuple[str, float]]:
    return list(zip([*map(floatToGoString, bounds), "+Inf"], counts, strict=True))


def _counter(name: str, meaning: str, labels: Iterable[str], samples: Samples) -> Metric:
    return _summed(CounterMetricFamily(f"graphmill_{name}", meaning, labels=list(labels)), samples)


def _gauge(name: str, meaning: str, labels: Iterable[str], samples: Samples) -> Metric:
    return _summed(GaugeMetricFamily(f"graphmill_{name}", meaning, labels=list(labels)), samples)


def _summed(family: CounterMetricFamily | GaugeMetricFamily, samples: Samples) -> Metric:
    totals: defaultdict[tuple[object, ...], float] = defaultdict(float)
    for labels, value in samples:
        totals[labels] += value
    for labels, total in totals.items():
        family.add_metric([str(label) for label in labels], total)
    return family
