"""An RNN whose hidden state stays on the server between the requests of a sequence."""

import sys

import numpy as np

from graphmill_client import Client, Symbol, ops
from graphmill_client.symbol import group, state, variable


def build() -> Symbol:
    hidden = state("hidden", [1, 4])
    following = ops.rnn_cell(variable("frame", [1, 3]), hidden, name="rnn")
    hidden.set_next(following)
    return group(features=following)


def stream(client: Client, frames: np.ndarray) -> np.ndarray:
    client.push("example-stream", build().initialize(seed=0, client=client))
    with client.sequence("example-stream") as sequence:
        return np.concatenate([sequence.infer({"frame": frame[None]})["features"] for frame in frames])


if __name__ == "__main__":
    with Client(sys.argv[1]) as client:
        print(stream(client, np.ones((3, 3), np.float32)))
