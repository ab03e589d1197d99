"""For an op whose best form differs under a compiler, which never stores a value that only a reduction reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

VECTOR = 16  # floats in the widest vector of a CPU

_fused: ContextVar[bool] = ContextVar("fused", default=False)


@contextmanager
def fusing(fused: bool) -> Iterator[None]:
    token = _fused.set(fused)
    try:
        yield
    finally:
        _fused.reset(token)


def will_be_fused() -> bool:
    return _fused.get()


def stored(x: Tensor) -> Tensor:
    """`x`, which a compiler will compute once rather than at each use. It stores what it must join."""
    return torch.cat([x, x[:1]])[:-1] if will_be_fused() else x


def in_whole_vectors(x: Tensor) -> Tensor:
    """`x` with its last row repeated up to a multiple of the vector width, if it is for a compiler on a CPU.

    A loop of unknown length otherwise gets a second body for the remainder, and a division in its innermost test.
    """
    if not will_be_fused() or not x.is_cpu or isinstance(rows := x.shape[0], int):
        return x
    return x.index_select(0, torch.arange((rows + VECTOR - 1) // VECTOR * VECTOR).clamp(max=rows - 1))
