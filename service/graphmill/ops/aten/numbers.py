"""Sizes and other Python numbers of an export: reading them, computing with them, and checking them.

A formula is in postfix order. Its items are numbers, operators, and variables such as "$n", which stand for the op's
inputs in the order in which they first appear.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from graphmill.ops.aten.allowing import Number, aten, kernel_of
from graphmill.ops.checks import Mismatch, expect, valid_axis
from graphmill.ops.registry import Dialect

export = Dialect("export")

Formula = list[bool | int | float | str]
_BITS = 63


def _bounded(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Python's integers have no limit, so one power or shift could fill the memory."""

    def call(left: Any, right: Any) -> Any:
        expect(not isinstance(left, int) or not isinstance(right, int) or right <= _BITS, "a smaller exponent", right)
        return function(left, right)

    return call


_BINARY: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": _bounded(operator.pow),
    "<<": _bounded(operator.lshift),
    ">>": operator.rshift,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "neg": (1, operator.neg),
    "not": (1, torch.sym_not),
    "abs": (1, abs),
    "float": (1, torch.sym_float),
    "trunc": (1, math.trunc),
    "floor": (1, math.floor),
    "ceil": (1, math.ceil),
    "round": (1, round),
    "sqrt": (1, torch._sym_sqrt),  # type: ignore[attr-defined]
    "log2": (1, torch._sym_log2),  # type: ignore[attr-defined]
    "min": (2, torch.sym_min),
    "max": (2, torch.sym_max),
    "if": (3, lambda condition, first, second: first if condition else second),
} | {symbol: (2, function) for symbol, function in _BINARY.items()}


def _fold(formula: Formula, leaf: Callable[[Any], Any], apply: Callable[[str, list[Any]], Any]) -> list[Any]:
    stack: list[Any] = []
    for item in formula:
        if not isinstance(item, str) or item.startswith("$"):
            stack.append(leaf(item))
            continue
        expect(item in _FUNCTIONS and len(stack) >= _FUNCTIONS[item][0], "an operator after its operands", repr(item))
        count = _FUNCTIONS[item][0]
        stack[-count:] = [apply(item, stack[-count:])]
    return stack


def _named(formula: Formula, variables: Sequence[Any]) -> dict[Any, Any]:
    names = dict.fromkeys(item for item in formula if isinstance(item, str) and item.startswith("$"))
    return dict(zip(names, variables, strict=True))


def _evaluate(formula: Formula, variables: Sequence[Any]) -> list[Any]:
    def apply(name: str, operands: list[Any]) -> Any:
        result = _FUNCTIONS[name][1](*operands)
        expect(
            not isinstance(result, int) or result.bit_length() <= _BITS, "a result that fits 64 bits", "a larger one"
        )
        return result

    named = _named(formula, variables)
    return _fold(formula, lambda item: named.get(item, item), apply)


def _spelled(name: str, operands: list[str]) -> str:
    return f"({f' {name} '.join(operands)})" if name in _BINARY else f"{name}({', '.join(operands)})"


@export.op()
def sizes(*variables: Number, formula: Formula) -> list[int]:
    """The integers that the formula leaves. A truth value is 0 or 1."""
    values = [
        int(bool(each)) if isinstance(each, bool | torch.SymBool) else each for each in _evaluate(formula, variables)
    ]
    expect(all(isinstance(each, int | torch.SymInt) for each in values), "integers", values)
    return values


@export.op()
def numbers(*variables: Number, formula: Formula, dtype: torch.dtype) -> Tensor:
    """The numbers that the formula leaves, as a vector."""
    values = [bool(each) if isinstance(each, torch.SymBool) else each for each in _evaluate(formula, variables)]
    return torch.stack([torch.scalar_tensor(each, dtype=dtype) for each in values])


@export.op()
def check(*variables: Number, formula: Formula) -> None:
    """Refuses the request unless the formula is true."""
    [holds] = _evaluate(formula, variables)
    if not holds:
        [text] = _fold(formula, lambda item: str(item).removeprefix("$"), _spelled)
        got = ", ".join(f"{name[1:]} = {value}" for name, value in _named(formula, variables).items())
        raise Mismatch(text[1:-1] if text.startswith("(") else text, got or "the opposite")


@export.op()
def positions(x: Tensor) -> Tensor:
    """Each element's place in `x`, counted row by row."""
    return torch.arange(x.numel(), device=x.device).reshape(x.shape)


@aten.op("sym_size.int")
def sym_size(self: Tensor, dim: int) -> int:
    return self.shape[valid_axis(dim, self.ndim)]


@aten.op("sym_numel.default")
def sym_numel(self: Tensor) -> int:
    return self.numel()


@kernel_of("item _local_scalar_dense is_nonzero")
def item(op: Any, self: Tensor) -> Tensor:
    """The number stays a tensor until an op reads it, in the type that Python would give it."""
    expect(self.numel() == 1 and not self.is_complex(), "one real number", self.shape, self)
    if self.dtype == torch.bool or op is torch.ops.aten.is_nonzero.default:
        return self.reshape(()).bool()
    return self.reshape(()).to(torch.float64 if self.is_floating_point() else torch.int64)


@kernel_of("equal")
def equal(_: Any, self: Tensor, other: Tensor) -> Tensor:
    return (self == other).all() if self.shape == other.shape else self.new_zeros((), dtype=torch.bool)


@kernel_of("allclose")
def allclose(_: Any, self: Tensor, **others: Any) -> Tensor:
    return torch.isclose(self, **others).all()
