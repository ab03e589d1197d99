"""Two stored models, joined into a third that answers in one request. Either could be of any format."""

import sys

import numpy as np

from graphmill_client import Client, Symbol, ops
from graphmill_client.symbol import group, model, variable


def encoder() -> Symbol:
    return group(code=ops.relu(ops.linear(variable("x", [-1, 4]), units=8, name="encode")))


def classifier() -> Symbol:
    return group(scores=ops.linear(variable("features", [-1, 8]), units=3, name="classify"))


def classify(client: Client, x: np.ndarray) -> np.ndarray:
    client.push("example-encoder", encoder().initialize(seed=0, client=client))
    client.push("example-classifier", classifier().initialize(seed=0, client=client))
    code = model("example-encoder", variable("x", [-1, 4]))
    scores = model("example-classifier", features=code, outputs=["scores"])
    client.push("example-pipeline", group(chances=ops.softmax(scores)))
    return client.infer("example-pipeline", {"x": x})["chances"]


if __name__ == "__main__":
    with Client(sys.argv[1]) as client:
        print(classify(client, np.ones((2, 4), np.float32)))
