"""Times building, checking and first running ever larger programs, and what a repeated `/v1/run` costs.

Run it as `python -m bench.programs [--ops 100000]`, on a machine that is otherwise idle.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

import graphmill
from graphmill_client import Symbol, ops, symbol
from tests.support.server import Server, wait_for

type Written = dict[str, Any]

X = np.float32([[1, 2, 3, 4]])
INPUTS = [{"name": "x", "datatype": "FP32", "shape": [1, 4], "data": X.ravel().tolist()}]
JSON = {"content-type": "application/json"}
REPEATS = 15
PATIENCE = 600


def _input() -> Symbol:
    return symbol.variable("x", (-1, 4), "float32")


def chain(count: int) -> Written:
    """No two ops have the same attributes."""
    value = _input()
    for at in range(count):
        value = ops.scale(value, scale=1 + at / 1e12)
    return value.to_program()


def wide(count: int) -> Written:
    x = _input()
    return ops.concat(*(ops.relu(x) for _ in range(count - 1)), axis=1).to_program()


def branches(count: int) -> Written:
    """Each `cond` has two blocks of one op."""
    value = _input()
    flag = ops.cast(ops.reduce_sum(value), dtype="bool")
    for _ in range(count // 3):
        value = symbol.cond(flag, ops.relu, ops.tanh, value)
    return value.to_program()


SHAPES: dict[str, Callable[[int], Written]] = {"chain": chain, "wide": wide, "branches": branches}


def timed[T](work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def post(server: Server, path: str, body: bytes) -> Any:
    return server.client.post(path, content=body, headers=JSON, timeout=PATIENCE).raise_for_status()


def run_in_process(text: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "program.json")).write_bytes(text)
        with graphmill.load(path) as model:
            model.run({"x": X})


def growth(server: Server, shape: str, count: int) -> list[float]:
    """Seconds to build, then to check and to first run, in process and through the server."""
    program, built = timed(SHAPES[shape], count)
    text, body = json.dumps(program).encode(), json.dumps({"program": program, "inputs": INPUTS}).encode()
    reply, checked = timed(graphmill.check, text)
    assert reply["vars"][program["outputs"][0]]["dtype"] == "float32"
    served = [timed(post, server, path, body)[1] for path in ("/v1/check", "/v1/run")]
    return [built, checked, timed(run_in_process, text)[1], *served]


def repeated(server: Server, count: int) -> list[float]:
    """Median seconds of a repeated run, of parsing its body, and of the same request to the stored program."""
    program, name = chain(count), f"chain{count}"
    body, bare = (json.dumps({**more, "inputs": INPUTS}).encode() for more in ({"program": program}, {}))
    post(server, f"/v1/models/{name}", json.dumps(program).encode())
    works: list[Callable[[], Any]] = [
        lambda: post(server, "/v1/run", body),
        lambda: msgspec.json.decode(body),
        lambda: post(server, f"/v2/models/{name}/infer", bare),
    ]
    for _ in range(3):  # until both have climbed as far as they will
        for work in works * 4:
            work()
        wait_for(lambda: not server.client.get(f"/v1/models/{name}/executors").json()["building"], PATIENCE)
    rounds = [[timed(work)[1] for work in works] for _ in range(REPEATS)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000, help="of the largest program")
    most = parser.parse_args().ops
    graphmill.check(chain(2))  # imports
    # Without a compiler, no compilation competes for the cores.
    with tempfile.TemporaryDirectory() as folder, Server(folder, env={"CXX": "none"}) as server:
        print("| µs per op | ops | build | check | first run | `/v1/check` | first `/v1/run` |\n" + "|---" * 7 + "|")
        for shape in SHAPES:
            for count in (most // 100, most // 10, most):
                figures = (f"{seconds / count * 1e6:.0f}" for seconds in growth(server, shape, count))
                print(f"| {shape} | {count:,} |", " | ".join(figures), "|", flush=True)
        print("\n| ops | repeated `/v1/run`, ms | parsing its body | a stored model's request |\n" + "|---" * 4 + "|")
        for count in (10, most // 100, most):
            print(
                f"| {count:,} |", " | ".join(f"{each * 1e3:.2f}" for each in repeated(server, count)), "|", flush=True
            )


if __name__ == "__main__":
    main()
