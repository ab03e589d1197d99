"""A custom op as a named block. It is data, so any user may send one, and it has a gradient with no further work."""

import sys

import numpy as np

from graphmill_client import Client, Symbol, ops
from graphmill_client.symbol import block, grad, group, variable


@block
def snake(x: Symbol, frequency: Symbol) -> Symbol:
    return x + ops.sin(frequency * x) ** 2 / frequency


def values_and_slopes(client: Client, points: np.ndarray) -> dict[str, np.ndarray]:
    y = snake(snake(x := variable("x", [-1]), 2.0), 0.5)
    return client.run(group(y=y, slope=grad(y, x)), {"x": points})


if __name__ == "__main__":
    with Client(sys.argv[1]) as client:
        print(values_and_slopes(client, np.linspace(-1, 1, 5, dtype=np.float32)))
