"""Times public models on graphmill beside their peer, ONNX Runtime or eager torch, on the same cores.

Run it as `python -m bench.engine [MODEL ...]`, on a machine that is otherwise idle.
"""

import argparse
import functools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import np_to_triton_dtype

import graphmill
from bench.models import MODELS
from bench.models.sources import Call, Feed, PublicModel
from graphmill.formats import files_at
from graphmill.hardware import cpu_quota
from tests.support.server import Server, wait_for

ROUNDS = 7
ROUND_SECONDS = 0.4
# Each runtime's threads spin for a while after a run, which would slow the next one down.
REST_SECONDS = 0.15


class OwnTime(float):
    """The seconds that a call took by its own clock, in another process."""


def remote_call(protocol: object, address: str, model: str, outputs: list[str]) -> Call:
    client = protocol.InferenceServerClient(address)

    def call(feed: Feed) -> list[np.ndarray]:
        inputs = [
            protocol.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
            for name, array in feed.items()
        ]
        return list(map(client.infer(model, inputs).as_numpy, outputs))

    return call


def climb(call: Call, feed: Feed, building: Callable[[], int]) -> None:
    for _ in range(8):
        call(feed)
        wait_for(lambda: not building(), 1800)


def median_milliseconds(calls: list[Callable[[], object]]) -> list[float]:
    """They take turns, so that a noisy moment hits them alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, own in zip(calls, times, strict=True):
            time.sleep(REST_SECONDS)
            call()
            end = time.perf_counter() + ROUND_SECONDS
            while (start := time.perf_counter()) < end:
                result = call()
                own.append(result if isinstance(result, OwnTime) else time.perf_counter() - start)
    return [1000 * statistics.median(own) for own in times]


def cells_of(model: PublicModel, server: Server | None, device: str) -> Iterator[list[str]]:
    with graphmill.load(model.path(), device=device) as local:
        peer, outputs = model.peer(model.path()), [spec.name for spec in local.signature.outputs]
        calls: list[Call] = [lambda feed: list(local.run(feed).values())]
        if server:
            server.upload(model.name, files_at([model.path()])).raise_for_status()
            calls.append(remote_call(tritonclient.http, server.http, model.name, outputs))
            calls.append(remote_call(tritonclient.grpc, server.grpc, model.name, outputs))
        for size, feed in model.feeds.items():
            climb(calls[0], feed, lambda: local.executors().building)
            if server:
                executors = f"/v1/models/{model.name}/executors"
                climb(calls[1], feed, lambda path=executors: server.client.get(path).json()["building"])
            for call in calls:
                model.check(call(feed), peer(feed))
            for note in local.executors().notes:
                print(f"{model.name}: {note}", file=sys.stderr)
            before = local.executors().executors
            theirs, *ours = median_milliseconds([functools.partial(call, feed) for call in (peer, *calls)])
            [tier] = {plan.tier for plan in local.executors().executors if plan not in before}
            yield [model.name, size, tier, f"{theirs:.2f}", *(f"{each:.2f} ({each / theirs:.2f}x)" for each in ours)]
    if server:
        server.client.delete(f"/v1/models/{model.name}")


def print_table(models: list[PublicModel], device: str, *, served: bool) -> None:
    columns = ["model", "input", "tier", "peer", "in process", *["REST", "gRPC"] * served]
    print(f"Median ms, and its ratio to the peer's, on {device} with {cpu_quota()} cores\n")
    print(f"| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(Server(folder, "--device", device)) if served else None
        for model in models:
            for cells in cells_of(model, server, device):
                print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", choices=MODELS, help="all of them by default")
    parser.add_argument("--served", action="store_true", help="also through a server, which compiles each plan again")
    arguments = parser.parse_args()
    print_table([MODELS[name] for name in arguments.models or MODELS], "cpu", served=arguments.served)


if __name__ == "__main__":
    main()
