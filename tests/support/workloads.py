"""Small models whose answers and running times a test chooses, and ways to call them."""

import contextlib
import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import numpy as np
import onnx.numpy_helper
import onnx.parser
import psutil

from tests.support.server import wait_for

HEADER = '<ir_version: 10, opset_import: ["": 20]>'
FOREVER = 10**12


def adder(amount):
    """y = x + amount"""
    model = onnx.parser.parse_model(f"{HEADER} adder (float[N] x) => (float[N] y) {{ y = Add(x, amount) }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([amount], np.float32), "amount"))
    return model


def large_adder(amount):
    """Its weights are large enough to be mapped, which shows from outside whether a worker holds them."""
    model = onnx.parser.parse_model(
        f"{HEADER} adder (float[N] x) => (float[N] y) {{ amount = ReduceMax(amounts)  y = Add(x, amount) }}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(1 << 18, amount, np.float32), "amounts"))
    return model


def counter():
    """y = x, by counting to it, so that x sets how long a run takes."""
    return onnx.parser.parse_model(f"""{HEADER}
        counter (int64 x) => (int64 y) <int64 zero = {{0}}, int64 one = {{1}}, bool yes = {{1}}> {{
            y = Loop (x, yes, zero) <body = step (int64 i, bool go, int64 sum) => (bool more, int64 next) {{
                more = Identity(go)
                next = Add(sum, one)
            }}>
        }}""")


def add(server, name, x, version=None):
    """An adder's answer, or the response if it is an error."""
    path = f"/v2/models/{name}/versions/{version}" if version else f"/v2/models/{name}"
    tensor = {"name": "x", "datatype": "FP32", "shape": [1], "data": [x]}
    return _first_value(server.client.post(f"{path}/infer", json={"inputs": [tensor]}))


def count(server, name, x, timeout=None):
    """A counter's answer, or the response if it is an error."""
    body = {"inputs": [{"name": "x", "datatype": "INT64", "shape": [], "data": [x]}]}
    if timeout:
        body["parameters"] = {"timeout": int(timeout * 1e6)}
    return _first_value(server.client.post(f"/v2/models/{name}/infer", json=body))


def _first_value(response):
    return response.json()["outputs"][0]["data"][0] if response.status_code == 200 else response


def is_loaded(server, name, version):
    """For a version that is not the latest, which asking about would load."""
    return bool(server.client.get(f"/v1/models/{name}/executors?version={version}").json()["executors"])


def mapped_by_workers(server, content):
    return any(content in each.path for worker in server.children("worker") for each in worker.memory_maps())


def in_background(function, *arguments):
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


def wait_until_busy(process, seconds=0.5):
    """Until it has used that much more processor time, which an idle worker never does."""
    start = sum(process.cpu_times()[:2])
    wait_for(lambda: sum(process.cpu_times()[:2]) > start + seconds)


def restarted(server, kind, old):
    """The process that replaces `old`, once it exists."""
    return wait_for(lambda: [each for each in server.children(kind) if each != old])[0]


@contextlib.contextmanager
def load_on(server, name, amount, connections_may_break=False):
    """Keeps four clients calling an adder. All answers must be right, and some must come after the block too."""
    right, wrong, done = [], [], threading.Event()

    def call():
        for x in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            try:
                answer = add(server, name, x)
                (right if answer == x + amount else wrong).append(answer)
            except httpx2.TransportError as error:
                wrong.extend([] if connections_may_break else [error])

    def wait_for_more():
        enough = len(right) + 20
        wait_for(lambda: len(right) > enough or wrong)

    clients = [in_background(call) for _ in range(4)]
    try:
        wait_for_more()
        yield
        wait_for_more()
    finally:
        done.set()
    for client in clients:
        client.result()
    assert wrong == []


def patched_serve(statement):
    """A command for `Server` that first changes a constant of the supervisor."""
    return [sys.executable, "-c", f"{statement}; from graphmill.cli import main; main()", "serve"]


def has_torch(process: psutil.Process):
    return any("libtorch" in mapping.path for mapping in process.memory_maps())
