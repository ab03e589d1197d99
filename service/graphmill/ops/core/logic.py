"""Comparisons, and logic on booleans and on the bits of integers."""

import operator

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch
from graphmill.ops.core.creation import full
from graphmill.ops.core.rows import PAIR, X, broadcast
from graphmill.ops.registry import core, onnx
from graphmill.ops.schema import Device
from graphmill.ops.values import Strings, dtype_name
from graphmill.ops.widening import Kernel, as_ordered, cast, common_dtype, halve_bits, on_bits


def _compare(kernel: Kernel, x: Tensor, y: Tensor) -> Tensor:
    common_dtype(x, y)
    return kernel(as_ordered(x), as_ordered(y))


@core.op(keeps_rows=PAIR, on_sizes=operator.eq)
@onnx.op("Equal", since=7, on_sizes=operator.eq)
def equal(x: Tensor | Strings, y: Tensor | Strings) -> Tensor:
    """`x == y`, of numbers or of strings."""
    if isinstance(x, Tensor) and isinstance(y, Tensor):
        return _compare(torch.eq, x, y)
    if isinstance(x, Tensor) or isinstance(y, Tensor):
        raise Mismatch("strings on both sides or on neither", f"{dtype_name(x)} and {dtype_name(y)}")
    return torch.tensor(np.equal(x, y))


@core.op(keeps_rows=PAIR, on_sizes=operator.ne)
def not_equal(x: Tensor | Strings, y: Tensor | Strings) -> Tensor:
    """`x != y`, of numbers or of strings."""
    return ~equal(x, y)


@core.op(keeps_rows=PAIR, on_sizes=operator.lt)
@onnx.op("Less", since=7, on_sizes=operator.lt)
def less(x: Tensor, y: Tensor) -> Tensor:
    """`x < y`."""
    return _compare(torch.lt, x, y)


@core.op(keeps_rows=PAIR, on_sizes=operator.le)
@onnx.op("LessOrEqual", since=12, on_sizes=operator.le)
def less_equal(x: Tensor, y: Tensor) -> Tensor:
    """`x <= y`."""
    return _compare(torch.le, x, y)


@core.op(keeps_rows=PAIR, on_sizes=operator.gt)
@onnx.op("Greater", since=7, on_sizes=operator.gt)
def greater(x: Tensor, y: Tensor) -> Tensor:
    """`x > y`."""
    return _compare(torch.gt, x, y)


@core.op(keeps_rows=PAIR, on_sizes=operator.ge)
@onnx.op("GreaterOrEqual", since=12, on_sizes=operator.ge)
def greater_equal(x: Tensor, y: Tensor) -> Tensor:
    """`x >= y`."""
    return _compare(torch.ge, x, y)


def _testable(x: Tensor) -> Tensor:
    """torch's tests miss some 8-bit floats."""
    return x.float() if x.is_floating_point() and x.itemsize == 1 else x


@core.op(keeps_rows=X)
@onnx.op("IsNaN", since=9)
def is_nan(x: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return _testable(x).isnan()


@core.op(keeps_rows=X)
@onnx.op("IsInf", since=10)
def is_inf(x: Tensor, *, detect_negative: bool = True, detect_positive: bool = True) -> Tensor:
    """Whether each element is infinite."""
    x = _testable(x)
    if detect_negative == detect_positive:
        return x.isinf() if detect_positive else torch.zeros_like(x, dtype=torch.bool)
    return x == (torch.inf if detect_positive else -torch.inf)


@core.op(keeps_rows=X)
def is_finite(x: Tensor) -> Tensor:
    """Whether each element is neither NaN nor infinite."""
    return _testable(x).isfinite()


@core.op(moves=("x", "y"), keeps_rows=broadcast("condition", "x", "y"))
@onnx.op("Where", since=9, moves=("x", "y"))
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`x` where the condition holds, and `y` elsewhere."""
    return on_bits(lambda x, y: torch.where(condition, x, y), x, y)


@core.op(keeps_rows=broadcast("x", "mask"))
def masked_fill(x: Tensor, mask: Tensor, value: Tensor | int | float) -> Tensor:
    """`value` where the mask holds, and `x` elsewhere."""
    return where(mask, full([], value, dtype=x.dtype, device=Device(x.device)), x)


@core.op(keeps_rows=X)
@onnx.op("Not", on_sizes=torch.sym_not)
def logical_not(x: Tensor) -> Tensor:
    """Whether each element is false or zero."""
    return x.logical_not()


@core.op(keeps_rows=PAIR)
@onnx.op("And", since=7, on_sizes=operator.and_)
def logical_and(x: Tensor, y: Tensor) -> Tensor:
    """Whether both hold."""
    return x.logical_and(y)


@core.op(keeps_rows=PAIR)
@onnx.op("Or", since=7, on_sizes=operator.or_)
def logical_or(x: Tensor, y: Tensor) -> Tensor:
    """Whether either holds."""
    return x.logical_or(y)


@core.op(keeps_rows=PAIR)
@onnx.op("Xor", since=7)
def logical_xor(x: Tensor, y: Tensor) -> Tensor:
    """Whether exactly one holds."""
    return x.logical_xor(y)


@core.op(keeps_rows=X)
@onnx.op("BitwiseNot", since=18)
def bitwise_not(x: Tensor) -> Tensor:
    """`~x`."""
    return on_bits(torch.bitwise_not, x)


@core.op(keeps_rows=PAIR)
@onnx.op("BitwiseAnd", since=18)
def bitwise_and(x: Tensor, y: Tensor) -> Tensor:
    """`x & y`."""
    return on_bits(torch.bitwise_and, x, y)


@core.op(keeps_rows=PAIR)
@onnx.op("BitwiseOr", since=18)
def bitwise_or(x: Tensor, y: Tensor) -> Tensor:
    """`x | y`."""
    return on_bits(torch.bitwise_or, x, y)


@core.op(keeps_rows=PAIR)
@onnx.op("BitwiseXor", since=18)
def bitwise_xor(x: Tensor, y: Tensor) -> Tensor:
    """`x ^ y`."""
    return on_bits(torch.bitwise_xor, x, y)


def _shift_operands(x: Tensor, amount: Tensor) -> tuple[Tensor, Tensor]:
    """Both as int64, with 64 for every amount out of range: compiled code leaves such a shift undefined."""
    if common_dtype(x, amount).is_floating_point:
        raise Mismatch("integers", dtype_name(x), x)
    amount = amount.long()
    return x.long(), torch.where(amount < 0, 64, amount.clamp(max=64))


@core.op(keeps_rows=broadcast("x", "amount"))
def shift_left(x: Tensor, amount: Tensor) -> Tensor:
    """`x << amount`. An amount that is negative or past the dtype's width gives zero."""
    bits, amount = _shift_operands(x, amount)
    return cast(torch.where(amount == 64, 0, bits.bitwise_left_shift(amount.clamp(max=63))), x.dtype)


@core.op(keeps_rows=broadcast("x", "amount"))
def shift_right(x: Tensor, amount: Tensor) -> Tensor:
    """`x >> amount`, keeping the sign. An amount that is negative or past the width leaves only that: 0 or -1."""
    bits, amount = _shift_operands(x, amount)
    if x.dtype == torch.uint64:
        bits, amount = torch.where(amount == 0, bits, halve_bits(bits)), amount - 1
    return cast(bits.bitwise_right_shift(amount.clamp(0, 63)), x.dtype)
