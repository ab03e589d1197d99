"""Counts of n-grams."""

from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.coded import Coded
from graphmill.ops.registry import onnx
from graphmill.ops.schema import EMPTY, Device, Floats, Ints
from graphmill.ops.tables import Keys, Table, expect_below, expect_length, one_of
from graphmill.ops.values import Strings

MAX_COLUMNS = 1 << 26

type Length = Annotated[int, msgspec.Meta(ge=1, le=256)]


class Level(NamedTuple):
    """The beginnings of one length that the pool's n-grams have, numbered. The last number is for any other."""

    keys: Keys | None  # finds one from its shorter beginning and its last token; None for single tokens
    columns: Table  # where it is counted, if it is a whole n-gram
    weights: Table  # and with what; otherwise zero, in a column past the last
    counts: bool


@onnx.op(since=9)
class TfIdfVectorizer:
    """For each row of tokens, how often (TF, TFIDF) or whether (IDF) each n-gram of a pool occurs, times its weight."""

    def __init__(
        self,
        *,
        mode: Literal["TF", "IDF", "TFIDF"],
        min_gram_length: Length,
        max_gram_length: Length,
        max_skip_count: Annotated[int, msgspec.Meta(ge=0)],
        ngram_counts: Ints,
        ngram_indexes: Ints,
        pool_int64s: Ints = EMPTY,
        pool_strings: Strings = EMPTY,
        weights: Floats = EMPTY,
    ) -> None:
        pool = one_of(pool_int64s=pool_int64s, pool_strings=pool_strings)
        expect(min_gram_length <= max_gram_length, f"a 'max_gram_length' from {min_gram_length}", max_gram_length)
        expect_below(len(pool) + 1, ngram_counts=ngram_counts)
        sizes, lengths = np.diff(ngram_counts, append=len(pool)), np.arange(1, len(ngram_counts) + 1)
        is_whole = sizes.size > 0 and (sizes >= 0).all() and not (sizes % lengths).any()
        expect(bool(is_whole), "'ngram_counts' that part the pool into whole n-grams", ngram_counts[:20].tolist())
        lengths = np.repeat(lengths, sizes // lengths)  # of each n-gram
        expect(len(ngram_indexes) >= max(len(lengths), 1), f"{len(lengths)} 'ngram_indexes'", len(ngram_indexes))
        expect_below(MAX_COLUMNS, ngram_indexes=ngram_indexes)
        if weights.size:
            expect_length(len(ngram_indexes), weights=weights)
        if mode == "TF" or not weights.size:
            weights = np.ones(len(ngram_indexes))
        self.adds, self.width, self.most_skipped = mode != "IDF", int(ngram_indexes.max()) + 1, max_skip_count

        tokens, numbers = np.unique(pool, return_inverse=True)
        self.tokens, self.levels = Keys(tokens), []
        grams = np.flatnonzero((lengths >= min_gram_length) & (lengths <= max_gram_length))
        starts = ngram_counts[0] + lengths.cumsum() - lengths
        beginnings, keys, count = numbers[starts[grams]], None, len(tokens)
        for length in range(1, lengths[grams].max(initial=0) + 1):
            if length > 1:
                pairs = beginnings * (len(tokens) + 1) + numbers[starts[grams] + length - 1]
                distinct, beginnings = np.unique(pairs, return_inverse=True)
                keys, count = Keys(distinct), len(distinct)
            ends = lengths[grams] == length
            whole = beginnings[ends]
            expect(len(np.unique(whole)) == len(whole), "each n-gram once in the pool", f"a {length}-gram twice")
            columns, values = np.full(count + 1, self.width), np.zeros(count + 1, np.float32)
            columns[whole], values[whole] = ngram_indexes[grams[ends]], weights[grams[ends]]
            self.levels.append(Level(keys, Table(columns), Table(values), bool(ends.any())))
            grams, beginnings = grams[~ends], beginnings[~ends]

    def __call__(self, X: Tensor | Strings | Coded, *, device: Device) -> Tensor:
        tokens = self.tokens.find(X, device)
        expect(tokens.ndim <= 2, "shape [C] or [N, C]", list(tokens.shape), X)
        rows = tokens if tokens.ndim == 2 else tokens.reshape(1, tokens.numel())
        result = torch.zeros((rows.shape[0], self.width + 1), device=rows.device)
        for distance in range(1, self.most_skipped + 2):
            if distance > 1 and (distance >= rows.shape[1] or len(self.levels) < 2):
                break
            result = self.counted(result, rows, distance)
        return result[:, :-1] if tokens.ndim == 2 else result[0, :-1]

    def counted(self, result: Tensor, rows: Tensor, distance: int) -> Tensor:
        """With the n-grams whose tokens are `distance` apart. Single tokens count only once."""
        beginnings = rows
        for before, level in enumerate(self.levels):
            if level.keys:
                pairs = beginnings[:, :-distance] * (self.tokens.missing + 1) + rows[:, before * distance :]
                beginnings = level.keys.find(pairs, rows.device)
            if level.counts and (level.keys or distance == 1):
                write = result.scatter_add if self.adds else result.scatter
                result = write(1, level.columns[beginnings], level.weights[beginnings])
        return result
