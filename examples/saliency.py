"""A saliency map: how much each pixel moves a classifier's top score."""

import sys

import numpy as np

from graphmill_client import Client, Symbol, ops
from graphmill_client.symbol import grad, group, variable


def build() -> Symbol:
    image = variable("image", [-1, 1, 6, 6])
    features = ops.tanh(ops.conv(image, filters=2, kernel=[3, 3], name="conv"))
    scores = ops.linear(ops.flatten(features), units=3, name="head")
    return group(saliency=abs(grad(ops.reduce_max(scores, [1]), image)))


def saliency(client: Client, images: np.ndarray) -> np.ndarray:
    return client.run(build().initialize(seed=0, client=client), {"image": images})["saliency"]


if __name__ == "__main__":
    with Client(sys.argv[1]) as client:
        print(saliency(client, np.eye(6, dtype=np.float32)[None, None]).round(2))
