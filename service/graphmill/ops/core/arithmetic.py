"""Arithmetic on tensors of one dtype, broadcast as in NumPy. Integers wrap around."""

import functools
import operator

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_divisor
from graphmill.ops.core.operands import host_number
from graphmill.ops.core.rows import PAIR, broadcast, rank_of
from graphmill.ops.registry import Arguments, core, onnx
from graphmill.ops.widening import as_bits, as_ordered, cast, common_dtype, halve_bits, on_bits, on_floats, on_order


def divide_sizes(x: int, y: int) -> int:
    """`div` on Python integers, which may be symbolic."""
    expect(y != 0, "a divisor other than zero", y)
    return x // y if bool(x >= 0) == bool(y > 0) else -(-x // y)


def _floor_divide_sizes(x: int, y: int) -> int:
    expect(y != 0, "a divisor other than zero", y)
    return x // y


@core.op(keeps_rows=PAIR, on_sizes=operator.add)
@onnx.op("Add", since=7, on_sizes=operator.add)
def add(x: Tensor, y: Tensor) -> Tensor:
    """`x + y`."""
    return on_bits(torch.add, x, y)


@core.op(keeps_rows=PAIR, on_sizes=operator.sub)
@onnx.op("Sub", since=7, on_sizes=operator.sub)
def sub(x: Tensor, y: Tensor) -> Tensor:
    """`x - y`."""
    return on_bits(torch.sub, x, y)


@core.op(keeps_rows=PAIR, on_sizes=operator.mul)
@onnx.op("Mul", since=7, on_sizes=operator.mul)
def mul(x: Tensor, y: Tensor) -> Tensor:
    """`x * y`."""
    return on_bits(torch.mul, x, y)


@core.op(keeps_rows=PAIR, on_sizes=divide_sizes)
@onnx.op("Div", since=7, on_sizes=divide_sizes)
def div(x: Tensor, y: Tensor) -> Tensor:
    """`x / y`. A quotient of integers is rounded toward zero."""
    dtype = common_dtype(x, y)
    if dtype.is_floating_point:
        return x / y
    if dtype == torch.uint64:
        return _divide_uint64(x, y)
    x, y = as_bits(x), as_bits(y)
    return cast(torch.div(x, valid_divisor(x, y), rounding_mode="trunc"), dtype)


def _divide_uint64(x: Tensor, y: Tensor) -> Tensor:
    half = halve_bits(as_bits(x))
    divisor = valid_divisor(half, as_bits(y))
    # Twice the quotient of half is at most one short. A divisor that looks negative is larger than any half.
    estimate = torch.where(divisor < 0, 0, half // divisor << 1).to(torch.uint64)
    is_short = as_ordered(sub(x, mul(estimate, y))) >= as_ordered(y)
    return add(estimate, is_short.to(torch.uint64))


@core.op(keeps_rows=PAIR)
def mod(x: Tensor, y: Tensor, *, truncate: bool = False) -> Tensor:
    """The remainder, with the sign of `y`. With `truncate` it has the sign of `x`, as in C."""
    dtype = common_dtype(x, y)
    if dtype == torch.uint64:
        return sub(x, mul(div(x, y), y))
    if not dtype.is_floating_point:
        kernel = torch.fmod if truncate else torch.remainder
        return on_bits(lambda x, y: kernel(x, valid_divisor(x, y)), x, y)
    # fmod gives NaN where the quotient overflows its dtype, and compiled torch.remainder is not exact.
    remainder = cast(torch.fmod(x.double(), y.double()), dtype)
    if truncate:
        return remainder
    return torch.where((remainder != 0) & ((remainder < 0) != (y < 0)), remainder + y, remainder).copysign(y)


@core.op(keeps_rows=PAIR, on_sizes=_floor_divide_sizes)
def floor_div(x: Tensor, y: Tensor) -> Tensor:
    """`x / y`, rounded down, as `//` in Python."""
    if common_dtype(x, y) == torch.uint64:
        return div(x, y)
    if x.is_floating_point():
        return x.detach().div(y.detach(), rounding_mode="floor")
    return on_bits(lambda x, y: x.div(valid_divisor(x, y), rounding_mode="floor"), x, y)


@core.op(keeps_rows=PAIR)
def atan2(x: Tensor, y: Tensor) -> Tensor:
    """The inverse tangent of `x / y`, in the quadrant that their signs give."""
    return on_floats(torch.atan2, x, y)


@core.op(keeps_rows=PAIR)
def hypot(x: Tensor, y: Tensor) -> Tensor:
    """`sqrt(x * x + y * y)`, computed without overflow."""
    return on_floats(torch.hypot, x, y)


@core.op(keeps_rows=PAIR)
def log_add_exp(x: Tensor, y: Tensor) -> Tensor:
    """`log(exp(x) + exp(y))`, computed without overflow."""
    return on_floats(torch.logaddexp, x, y)


@core.op(keeps_rows=PAIR)
def copysign(x: Tensor, y: Tensor) -> Tensor:
    """The magnitude of `x` with the sign of `y`."""
    return on_floats(torch.copysign, x, y)


@core.op(keeps_rows=broadcast("x", "y", "share"))
def lerp(x: Tensor, y: Tensor, share: Tensor | float) -> Tensor:
    """`x + share * (y - x)`."""
    return on_floats(lambda x, y: x + _operand(share, x.dtype) * (y - x), x, y)


def _summed_rows(given: Arguments) -> tuple[str, ...]:
    return ("inputs",) if len(set(map(rank_of, given["inputs"]))) == 1 else ()


@core.op(keeps_rows=_summed_rows)
def add_n(*inputs: Tensor) -> Tensor:
    """The sum of any number of tensors."""
    expect(len(inputs) > 0, "at least one input", "none")
    return functools.reduce(add, inputs)


@core.op("pow", keeps_rows=broadcast("x", "exponent"))
@onnx.op("Pow", since=7)
def power(x: Tensor, exponent: Tensor) -> Tensor:
    """`x ** exponent`. The exponent may have another dtype. The result has that of `x`."""
    if x.is_floating_point() and (number := host_number(exponent)) in (2, 3):
        return x.pow(number)
    if x.is_floating_point() and x.dtype == exponent.dtype:
        return x.pow(exponent)
    if x.is_floating_point():
        wide = torch.float64 if torch.float64 in (x.dtype, exponent.dtype) else torch.float32
    else:
        wide = torch.float64 if exponent.is_floating_point() else torch.int64
    return cast(cast(x, wide).pow(cast(exponent, wide)), x.dtype)


@core.op(keeps_rows=broadcast("x", "scale", "bias"))
def scale(x: Tensor, scale: Tensor | float = 1.0, bias: Tensor | float = 0.0) -> Tensor:
    """`x * scale + bias`, in the dtype of `x`. An integer result is rounded toward zero."""
    wide = x.dtype
    if not x.is_floating_point():
        wide = torch.int64 if _is_whole(scale) and _is_whole(bias) else torch.float64
    result = cast(x, wide)
    if isinstance(scale, Tensor) or scale != 1:
        result = result * _operand(scale, wide)
    if isinstance(bias, Tensor) or bias != 0:
        result = result + _operand(bias, wide)
    return cast(result, x.dtype)


def _is_whole(number: Tensor | float) -> bool:
    return not number.is_floating_point() if isinstance(number, Tensor) else number % 1 == 0 and abs(number) < 2**63


def _operand(number: Tensor | float, dtype: torch.dtype) -> Tensor | float:
    if isinstance(number, Tensor):
        return cast(number, dtype)
    return number if dtype.is_floating_point else int(number)


@core.op(keeps_rows=PAIR, on_sizes=torch.sym_max)
def maximum(x: Tensor, y: Tensor) -> Tensor:
    """The larger of each pair, or NaN if either is."""
    return on_order(torch.maximum, x, y)


@core.op(keeps_rows=PAIR, on_sizes=torch.sym_min)
def minimum(x: Tensor, y: Tensor) -> Tensor:
    """The smaller of each pair, or NaN if either is."""
    return on_order(torch.minimum, x, y)


@core.op(keeps_rows=broadcast("x", "low", "high"))
def clip(x: Tensor, low: Tensor | float | None = None, high: Tensor | float | None = None) -> Tensor:
    """`minimum(maximum(x, low), high)`. A bound that is left out does not apply."""
    if low is None and high is None:
        return x
    low, high = _fitted(low, x.dtype), _fitted(high, x.dtype)
    if x.dtype == torch.float32 and isinstance(low, Tensor) and isinstance(high, Tensor):
        lowest, highest = host_number(low), host_number(high)
        if lowest is not None and highest is not None and lowest <= highest and common_dtype(x, low, high):
            return x.clamp(lowest, highest)
    if x.is_floating_point() and not isinstance(low, Tensor) and not isinstance(high, Tensor):
        return x.clamp(low, high)
    bounds = [
        torch.tensor(each, dtype=x.dtype, device=x.device) if isinstance(each, int | float) else each
        for each in (low, high)
    ]
    kernel = torch.clamp_max if low is None else torch.clamp_min if high is None else torch.clamp
    return on_order(kernel, x, *(bound for bound in bounds if bound is not None))


def _fitted(bound: Tensor | float | None, dtype: torch.dtype) -> Tensor | float | None:
    """torch refuses a finite number that the dtype cannot hold."""
    if bound is None or isinstance(bound, Tensor):
        return bound
    if not dtype.is_floating_point:
        return int(min(max(bound, torch.iinfo(dtype).min), torch.iinfo(dtype).max))
    return bound if abs(bound) == torch.inf else min(max(bound, torch.finfo(dtype).min), torch.finfo(dtype).max)
