"""Greedy decoding in one request: a loop that feeds each token back until the end token comes."""

import sys

import numpy as np

from graphmill_client import Client, Symbol, ops
from graphmill_client.symbol import group, variable, while_loop

VOCABULARY, UNITS, END, MOST_TOKENS = 6, 8, 0, 12


def build() -> Symbol:
    def step(token: Symbol, hidden: Symbol) -> tuple[Symbol, ...]:
        vector = ops.embedding(token, vocabulary=VOCABULARY, units=UNITS, name="embed")
        hidden = ops.rnn_cell(vector, hidden, name="rnn")
        token = ops.argmax(ops.linear(hidden, units=VOCABULARY, name="head"))
        return token, hidden, token

    first = [variable("start", [1], "int64"), ops.zeros([1, UNITS])]
    _, _, tokens = while_loop(lambda token, _: token != END, step, first, max_steps=MOST_TOKENS)
    return group(tokens=ops.squeeze(tokens, [1]))


def decode(client: Client, starts: list[int]) -> list[np.ndarray]:
    net = build().initialize(seed=1, client=client)
    return [client.run(net, {"start": np.array([start])})["tokens"] for start in starts]


if __name__ == "__main__":
    with Client(sys.argv[1]) as client:
        print(decode(client, [3, 4]))
