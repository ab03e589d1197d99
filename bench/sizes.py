"""Sends Paddle's OCR detector images of many sizes through a server, and follows its times and memory.

Run it as `python -m bench.sizes`, on Linux. No request may wait for a build, and the memory must level off.
"""

import argparse
import itertools
import random
import tempfile
import time

import numpy as np

from bench.frameworks import OCR_DETECTOR
from bench.memory import memory_of
from graphmill.formats import files_at
from graphmill_client.client import Client
from tests.support.server import Server

SIDES = range(64, 961, 32)  # the detector takes multiples of 32
ROW = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    sizes = random.Random(0).sample(list(itertools.product(SIDES, SIDES)), parser.parse_args().count)
    pixels = np.random.default_rng(0).standard_normal((1, 3, SIDES[-1], SIDES[-1]), "f4")
    print("| sizes | median ms | slowest ms | plans | building | worker's anonymous MiB |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server, Client(server.url) as client:
        client.push("detector", files_at([OCR_DETECTOR.path().parent]))
        for done, row in enumerate(itertools.batched(sizes, ROW)):
            times = []
            for height, width in row:
                start = time.perf_counter()
                [found] = client.infer("detector", {"x": pixels[..., :height, :width]}).values()
                times.append(1000 * (time.perf_counter() - start))
                assert found.shape == (1, 1, height, width)
            state = server.client.get("/v1/models/detector/executors").json()
            plans = ", ".join(f"{each['tier']} {each['runs']}" for each in state["executors"])
            anonymous = memory_of(server.children("worker"))[1] >> 20
            cells = done * ROW + len(row), f"{np.median(times):.0f}", f"{max(times):.0f}", plans, state["building"]
            print(f"| {' | '.join(map(str, cells))} | {anonymous} |", flush=True)


if __name__ == "__main__":
    main()
