"""Checks that ops make on their arguments.

A bad index or divisor aborts compiled code and costs a CUDA process its device, so every op passes values that
depend on data through here before a kernel sees them. The interpreter raises at once. A trace cannot look at data:
it makes the value harmless and records a flag, and a request that raises the flag goes back to the interpreter.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

_deferred: ContextVar[list[Tensor] | None] = ContextVar("deferred_faults", default=None)


class Mismatch(Exception):
    """An op did not get what it needs. The engine adds the node, and the variable that `value` came from."""

    def __init__(self, expected: str, got: object, value: object = None) -> None:
        super().__init__(f"expected {expected}, got {got}")
        self.value = value


@contextmanager
def deferring_faults(faults: list[Tensor] | None) -> Iterator[None]:
    """Collects a boolean scalar per check in `faults`. With None, checks raise at once."""
    token = _deferred.set(faults)
    try:
        yield
    finally:
        _deferred.reset(token)


def data_is_hidden() -> bool:
    """Whether this is a trace, where a loop cannot end early by looking at data."""
    return _deferred.get() is not None


def expect(condition: bool, expected: str, got: object, value: object = None) -> None:
    """For what sizes, types and attributes decide."""
    if isinstance(condition, torch.SymBool):  # inference assumes what it cannot tell, and need not try the other way
        condition = condition.node.expect_true("", 0)
    if not condition:
        raise Mismatch(expected, got, value)


def expect_values(values: Tensor, ok: Tensor, expected: Callable[[], str], *, otherwise: int = 0) -> Tensor:
    """For what data decides. Use the result in place of `values`: it holds `otherwise` where `ok` is false."""
    if (faults := _deferred.get()) is not None:
        faults.append((~ok).any())
        return torch.where(ok, values, otherwise)
    if not ok.all():
        raise Mismatch(expected(), values.expand_as(ok)[~ok][0].item(), values)
    return values


def valid_index(index: Tensor, size: int, *, from_end: bool = True) -> Tensor:
    """`index` as int64 in [0, size). With `from_end`, a negative one counts from the end."""
    expect(size > 0 or index.numel() == 0, "no index into an empty axis", "some", index)
    index, lowest = index.long(), -size if from_end else 0
    index = expect_values(index, (index >= lowest) & (index < size), lambda: f"an index from {lowest} to {size - 1}")
    return torch.where(index < 0, index + size, index) if from_end else index


def valid_divisor(dividend: Tensor, divisor: Tensor) -> Tensor:
    """A divisor that an integer division or remainder cannot trap on. Floats pass as they are."""
    if divisor.is_floating_point() or divisor.is_complex():
        return divisor
    divisor = expect_values(divisor, divisor != 0, lambda: "a divisor other than zero", otherwise=1)
    if not divisor.dtype.is_signed:
        return divisor
    # The lowest integer over -1 overflows and traps. Over 1 it gives the same bits as the wrapped result.
    return torch.where((dividend == torch.iinfo(dividend.dtype).min) & (divisor == -1), 1, divisor)


def valid_axis(axis: int, rank: int) -> int:
    """`axis` in [0, rank); a negative one counts from the end."""
    expect(-rank <= axis < rank, f"an axis from {-rank} to {rank - 1}", axis)
    return axis % rank
