"""Tags each word of sentences of any lengths with an LSTM, with no padding."""

import sys

from graphmill_client import Client, Ragged, Symbol, ops
from graphmill_client.symbol import group, recurrent, variable

VOCABULARY, UNITS, TAGS = 50, 8, 4


def build() -> Symbol:
    words = variable("words", [-1], "int64", levels=1)
    vectors = ops.embedding(words, vocabulary=VOCABULARY, units=UNITS, name="embed")
    zeros = ops.zeros_like(ops.sequence_pool(vectors))  # one row per sentence

    def step(hidden: Symbol, cell: Symbol, vector: Symbol) -> tuple[Symbol, ...]:
        hidden, cell = ops.lstm_cell(vector, hidden, cell, name="lstm")
        return hidden, cell, hidden

    _, _, steps = recurrent(step, vectors, [zeros, zeros])
    scores = ops.linear(steps, units=TAGS, name="head")
    return group(tags=ops.argmax(scores), scores=scores)


def tag(client: Client, sentences: list[list[int]]) -> tuple[Ragged, Ragged]:
    client.push("example-tagger", build().initialize(seed=0, client=client))
    outputs = client.infer("example-tagger", {"words": Ragged.from_sequences(sentences, "int64")})
    return outputs["tags"], outputs["scores"]


if __name__ == "__main__":
    with Client(sys.argv[1]) as client:
        print(tag(client, [[3, 14, 15], [9], [26, 5]])[0].sequences())
