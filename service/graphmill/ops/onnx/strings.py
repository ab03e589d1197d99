"""Ops on string tensors, whose elements are UTF-8 bytes."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.registry import onnx
from graphmill.ops.schema import Device
from graphmill.ops.values import Strings

# Splitting pads every row to the longest, so a small request could otherwise ask for any amount of memory.
MAX_STRINGS = 1 << 27


def texts_of(strings: Strings) -> list[bytes]:
    expect(isinstance(strings, np.ndarray), "strings", "another kind of value", strings)
    texts: list[bytes] = strings.ravel().tolist()
    return texts


@onnx.op("StringConcat", since=20)
def string_concat(X: Strings, Y: Strings) -> Strings:
    left, right = np.broadcast_arrays(X, Y)
    expect(left.size <= MAX_STRINGS, f"a result of at most {MAX_STRINGS} strings", left.size)
    joined = [first + second for first, second in zip(texts_of(left), texts_of(right), strict=True)]
    return np.array(joined, object).reshape(left.shape)


@onnx.op("StringSplit", since=20)
def string_split(X: Strings, *, delimiter: str = "", maxsplit: int = -1, device: Device) -> tuple[Strings, Tensor]:
    """Split each string along a new last axis, padded with empty strings, and count the parts."""
    if delimiter:
        rows = [each.split(delimiter.encode(), maxsplit) if each else [] for each in texts_of(X)]
    else:
        rows = [each.strip().split(None, maxsplit) for each in texts_of(X)]
    counts = [len(row) for row in rows]
    width = max(counts, default=0)
    expect(len(rows) * width <= MAX_STRINGS, f"a result of at most {MAX_STRINGS} strings", len(rows) * width, X)
    parts = np.array([row + [b""] * (width - len(row)) for row in rows], object)
    return parts.reshape(*X.shape, width), torch.tensor(counts, dtype=torch.int64, device=device).reshape(X.shape)


@onnx.op(since=10)
class StringNormalizer:
    """Drop stop words, then change case. If nothing is left, the result is one empty string."""

    def __init__(
        self,
        *,
        case_change_action: Literal["NONE", "LOWER", "UPPER"] = "NONE",
        is_case_sensitive: bool = False,
        stopwords: list[str] | None = None,
        locale: str = "",
    ) -> None:
        lower, upper = _case_changes(locale)
        self.key = str if is_case_sensitive or not stopwords else lower
        self.dropped = set(map(self.key, stopwords or ()))
        self.change = {"NONE": str, "LOWER": lower, "UPPER": upper}[case_change_action]

    def __call__(self, X: Strings) -> Strings:
        expect(X.ndim == 1 or (X.ndim == 2 and X.shape[0] == 1), "shape [C] or [1, C]", list(X.shape), X)
        try:
            words = [each.decode() for each in texts_of(X)]
        except UnicodeDecodeError as error:
            raise Mismatch("UTF-8 text", repr(error.object[:40]), X) from error
        kept = [self.change(word).encode() for word in words if self.key(word) not in self.dropped]
        return np.array(kept or [b""], object).reshape(*X.shape[:-1], -1)


def _case_changes(locale: str) -> tuple[Callable[[str], str], Callable[[str], str]]:
    """One character for one, as the C library does it: "ß" has no capital, and Turkish has two letters i."""
    is_turkic = locale[:2] in ("tr", "az")
    lowered = {"İ": "i", "I": "\N{LATIN SMALL LETTER DOTLESS I}" if is_turkic else "i"}
    raised = {"i": "İ" if is_turkic else "I"}

    def changing(change: Callable[[str], str], special: dict[str, str]) -> Callable[[str], str]:
        def one(letter: str) -> str:
            return special.get(letter) or (changed if len(changed := change(letter)) == 1 else letter)

        return lambda word: change(word) if word.isascii() and not is_turkic else "".join(map(one, word))

    return changing(str.lower, lowered), changing(str.upper, raised)
