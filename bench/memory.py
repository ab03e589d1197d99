"""Measures the memory that a server's processes take, all together, while it loads a large ONNX model.

Run it as `python -m bench.memory [LAYOUT ...]`, on Linux. It follows each model from its upload through its first
answers to its optimized plan, and fails if the proportional set size (PSS) passes 2.5 times the weights.
"""

import argparse
import contextlib
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
import psutil
from onnx import TensorProto, helper

from graphmill.formats import files_at
from graphmill_client.client import Client
from tests.support.server import Server, wait_for

GIB = 1 << 30
MOST_TIMES_THE_WEIGHTS = 2.5
WIDTH = 4096
LAYER_BYTES = WIDTH * WIDTH * 4
SAMPLE_SECONDS = 0.03

type Case = tuple[dict[str, np.ndarray], np.ndarray]  # a request and its answer


def _external(name: str, rows: int, offset: int) -> TensorProto:
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[rows, WIDTH], data_location="EXTERNAL")
    for key, value in {"location": "weights.bin", "offset": offset, "length": rows * WIDTH * 4}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def _written(folder: Path, count: int) -> Iterator[np.ndarray]:
    base = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), "f4") / np.float32(WIDTH**0.5)
    with (folder / "weights.bin").open("wb") as file:
        for number in range(count):
            yield (matrix := np.roll(base, number))  # equal weights would be stored once
            matrix.tofile(file)


def _save(folder: Path, nodes: list, given: np.ndarray, weights: list[TensorProto]) -> None:
    x = helper.make_tensor_value_info("v0", helper.np_dtype_to_tensor_dtype(given.dtype), [None, *given.shape[1:]])
    y = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, [None, WIDTH])
    graph = helper.make_graph(nodes, "large", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), folder / "model.onnx")


def layers(folder: Path, count: int) -> Case:
    """A chain of matrix products, whose weights a plan transposes and packs."""
    x = y = np.ones((1, WIDTH), "f4")
    for matrix in _written(folder, count):
        y = y @ matrix
    nodes = [helper.make_node("MatMul", [f"v{at}", f"w{at}"], [f"v{at + 1}"]) for at in range(count)]
    _save(folder, nodes, x, [_external(f"w{at}", WIDTH, at * LAYER_BYTES) for at in range(count)])
    return {"v0": x}, y


def table(folder: Path, count: int) -> Case:
    """One tensor, of which requests look up rows."""
    rows = np.stack([matrix[7].copy() for matrix in _written(folder, count)])
    x = np.arange(count) * WIDTH + 7
    _save(folder, [helper.make_node("Gather", ["w", "v0"], ["v1"])], x, [_external("w", count * WIDTH, 0)])
    return {"v0": x}, rows


def inline(folder: Path, count: int) -> Case:
    """`layers` in one file, which must stay below 2 GiB."""
    case = layers(folder, min(count, 2 * GIB // LAYER_BYTES - 1))
    onnx.save(onnx.load(folder / "model.onnx"), folder / "model.onnx")
    (folder / "weights.bin").unlink()
    return case


LAYOUTS: dict[str, Callable[[Path, int], Case]] = {each.__name__: each for each in (layers, table, inline)}


def memory_of(processes: Iterable[psutil.Process]) -> np.ndarray:
    """PSS, which includes mapped files, and the anonymous part of it."""
    total = np.zeros(2, int)
    for process in processes:
        with contextlib.suppress(OSError, KeyError):  # it has ended
            lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
            fields = dict(line.split()[:2] for line in lines)
            total += [int(fields["Pss:"]) << 10, int(fields["Pss_Anon:"]) << 10]
    return total


def peak_during(server: Server, work: Callable[[], object]) -> np.ndarray:
    def now() -> np.ndarray:
        return memory_of([psutil.Process(server.process.pid), *server.children()])

    samples, done = [now()], threading.Event()

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            samples.append(now())

    (sampler := threading.Thread(target=sample)).start()
    try:
        work()
    finally:
        done.set()
        sampler.join()
    return np.max([*samples, now()], 0)


def measure(layout: str, gib: float, folder: Path) -> tuple[int, dict[str, np.ndarray]]:
    """The bytes of weights, and the peaks of each stage."""
    (model := folder / "model").mkdir()
    feed, expected = LAYOUTS[layout](model, max(round(gib * GIB / LAYER_BYTES), 1))
    with Server(folder) as server, Client(server.url, timeout=900) as client:

        def answer() -> None:
            [got] = client.infer("large", feed).values()
            np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-3)

        def executors() -> dict:
            return server.client.get("/v1/models/large/executors").json()

        def optimize() -> None:
            answer()  # the second request orders the plan
            wait_for(lambda: not executors()["building"], 900)
            answer()
            assert any(each["tier"] == "optimized" and each["runs"] for each in executors()["executors"]), executors()

        stages = {
            "idle": lambda: None,
            "upload": lambda: client.push("large", files_at([model])),
            "first answer": answer,
            "optimized plan": optimize,
        }
        peaks = {name: peak_during(server, work) for name, work in stages.items()}
    return sum(file.stat().st_size for file in model.iterdir()), peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", choices=LAYOUTS, help="all of them by default")
    parser.add_argument("--gib", type=float, default=2, help="of weights")
    arguments, worst = parser.parse_args(), 0.0
    print("Peak GiB over all of the server's processes: PSS (anonymous)\n")
    print(
        "| layout | weights | idle | upload | first answer | optimized plan | peak PSS / weights |\n" + "|---" * 7 + "|"
    )
    for layout in arguments.layouts or LAYOUTS:
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
            size, peaks = measure(layout, arguments.gib, Path(folder))
        worst = max(worst, ratio := max(pss for pss, _ in peaks.values()) / size)
        cells = " | ".join(f"{pss / GIB:.2f} ({anonymous / GIB:.2f})" for pss, anonymous in peaks.values())
        print(f"| {layout} | {size / GIB:.2f} | {cells} | {ratio:.2f} |", flush=True)
    sys.exit(worst >= MOST_TIMES_THE_WEIGHTS)


if __name__ == "__main__":
    main()
