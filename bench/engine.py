"""Times public models on graphmill, in process and through a server, beside ONNX Runtime on the same cores.

Run it as `python -m bench.engine [MODEL ...]`, on a machine that is otherwise idle.
"""

import argparse
import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import

import numpy as np
import onnxruntime
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import np_to_triton_dtype

import graphmill
from bench.models import MODELS, Feed, PublicModel
from graphmill.formats import files_at
from graphmill.hardware import cpu_quota
from tests.support.server import Server, wait_for

ROUNDS = 7
ROUND_SECONDS = 0.4
# Each runtime's threads spin for a while after a run, which would slow the next one down.
REST_SECONDS = 0.15

type Call = Callable[[Feed], list[np.ndarray]]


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
                call()
                own.append(time.perf_counter() - start)
    return [1000 * statistics.median(own) for own in times]


def rows_of(model: PublicModel, server: Server, device: str) -> Iterator[str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cpu_quota(), 3
    session = onnxruntime.InferenceSession(model.path(), options)
    outputs = [output.name for output in session.get_outputs()]
    server.upload(model.name, files_at([model.path()])).raise_for_status()
    with graphmill.load(model.path(), device=device) as local:
        calls: list[Call] = [
            functools.partial(session.run, None),
            lambda feed: list(local.run(feed).values()),
            remote_call(tritonclient.http, server.http, model.name, outputs),
            remote_call(tritonclient.grpc, server.grpc, model.name, outputs),
        ]
        for size, feed in model.feeds.items():
            climb(calls[1], feed, lambda: local.executors().building)
            climb(calls[2], feed, lambda: server.client.get(f"/v1/models/{model.name}/executors").json()["building"])
            for call in calls[1:]:
                for got, expected in zip(call(feed), calls[0](feed), strict=True):
                    np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-4)
            before = local.executors().executors
            theirs, *ours = median_milliseconds([functools.partial(call, feed) for call in calls])
            [tier] = {plan.tier for plan in local.executors().executors if plan not in before}
            cells = [f"{each:.2f} ({each / theirs:.2f}x)" for each in ours]
            yield " | ".join([model.name, size, tier, f"{theirs:.2f}", *cells])
    server.client.delete(f"/v1/models/{model.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", choices=MODELS, help="all of them by default")
    parser.add_argument("--device", default="cpu", help="graphmill's; ONNX Runtime stays on the CPU")
    arguments = parser.parse_args()
    print(f"Median ms, and its ratio to ONNX Runtime's, on {cpu_quota()} cores\n")
    print("| model | input | tier | ONNX Runtime | in process | REST | gRPC |\n" + "|---" * 7 + "|")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(Server(folder, "--device", arguments.device))
        for name in arguments.models or MODELS:
            for row in rows_of(MODELS[name], server, arguments.device):
                print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
