"""Strings in a trace, where each is its number in a vocabulary that the plan keeps.

That is enough for ops that only move strings, look them up, or choose among constant ones. A plan numbers a request's
strings before it runs, and spells its string outputs afterwards.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.values import Strings

UNKNOWN_WORD = 1 << 40  # the code of any string that the vocabulary lacks


@dataclass
class Vocabulary:
    """The constant strings that one trace has met. The empty one is zero, with which ops fill gaps."""

    codes: dict[bytes, int] = field(default_factory=lambda: {b"": 0})
    outputs: list[int] = field(default_factory=list)  # the positions of the program's outputs that are strings


@dataclass(frozen=True)
class Coded:
    codes: Tensor
    from_request: bool = False  # so some may be unknown, and could not be spelled again

    @property
    def shape(self) -> torch.Size:
        return self.codes.shape


_vocabulary: ContextVar[Vocabulary | None] = ContextVar("vocabulary", default=None)


@contextmanager
def coding_strings(vocabulary: Vocabulary | None) -> Iterator[None]:
    """With None, strings are themselves."""
    token = _vocabulary.set(vocabulary)
    try:
        yield
    finally:
        _vocabulary.reset(token)


def encode(strings: Strings, device: torch.device) -> Coded:
    """Only in a trace."""
    codes = _current().codes
    numbers = [codes.setdefault(each, len(codes)) for each in strings.flat]
    return Coded(torch.tensor(numbers, dtype=torch.int64, device=device).reshape(strings.shape))


def choose(strings: Strings, index: Tensor) -> Strings | Coded:
    """`strings[index]`, for a flat array of constants and a valid index."""
    if _vocabulary.get() is None:
        return strings[index.numpy(force=True).ravel()].reshape(index.shape)
    return Coded(torch.embedding(encode(strings[:, None], index.device).codes, index).squeeze(-1))


def look_up(strings: Strings | Coded, numbers: Mapping[bytes, int], missing: int, device: torch.device) -> Tensor:
    """The number of each string, as int64."""
    if not isinstance(strings, Coded):
        found = np.array([numbers.get(each, missing) for each in strings.ravel().tolist()], np.int64)
        return torch.from_numpy(found.reshape(strings.shape)).to(device)
    codes = _current().codes
    for word in numbers:
        codes.setdefault(word, len(codes))
    # The last entry stands for unknown strings, and for those that later ops add.
    table = torch.tensor([[numbers.get(word, missing)] for word in codes] + [[missing]], device=device)
    return torch.embedding(table, strings.codes.clamp(max=len(codes))).squeeze(-1)


def _current() -> Vocabulary:
    vocabulary = _vocabulary.get()
    assert vocabulary is not None
    return vocabulary
