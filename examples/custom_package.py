"""Calls the op of custom_op_package, on a server whose operator has installed that package."""

import sys

import numpy as np

from graphmill_client import Client
from graphmill_client.symbol import grad, group, op, variable


def values_and_slopes(client: Client, points: np.ndarray) -> dict[str, np.ndarray]:
    y = op("example.soft_cap", x := variable("x", [-1]), limit=2.0)
    return client.run(group(y=y, slope=grad(y, x)), {"x": points})


if __name__ == "__main__":
    with Client(sys.argv[1]) as client:
        print(values_and_slopes(client, np.linspace(-4, 4, 5, dtype=np.float32)))
