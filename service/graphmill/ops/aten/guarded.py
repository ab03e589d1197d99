"""ATen ops whose kernels trap on some values, and the export's own assertions on data."""

from typing import Any

import torch
from torch import Tensor

from graphmill.ops.aten.allowing import kernel_of
from graphmill.ops.checks import expect, expect_values, valid_divisor
from graphmill.ops.core.operands import expect_shape


@kernel_of("div divide floor_divide fmod remainder")
def divide(op: Any, self: Any, other: Any, **rounding: str | None) -> Any:
    operands = (self, other)
    exact = op.overloadpacket in (torch.ops.aten.div, torch.ops.aten.divide) and not rounding.get("rounding_mode")
    if exact or not all(map(_is_integral, operands)):
        return op(self, other, **rounding)
    tensors = [each for each in operands if isinstance(each, Tensor)]
    dtype = torch.result_type(*tensors) if len(tensors) == 2 else tensors[0].dtype
    dtype = torch.int64 if dtype == torch.bool else dtype
    if not isinstance(other, Tensor) and 0 < other <= torch.iinfo(dtype).max:
        return op(self, other, **rounding)
    dividend, divisor = (
        (each if isinstance(each, Tensor) else tensors[0].new_full((), each, dtype=torch.int64)).to(dtype)
        for each in operands
    )
    return op.overloadpacket(dividend, valid_divisor(dividend, divisor), **rounding)


def _is_integral(operand: Any) -> bool:
    if isinstance(operand, Tensor):
        return not (operand.is_floating_point() or operand.is_complex())
    return isinstance(operand, int | torch.SymInt)


def _probabilities(x: Tensor) -> Tensor:
    return expect_values(x, (x >= 0) & (x <= 1), lambda: "a probability from 0 to 1")


@kernel_of("binary_cross_entropy")
def binary_cross_entropy(op: Any, self: Tensor, target: Tensor, **others: Any) -> Any:
    expect_shape(target, *self.shape)
    return op(_probabilities(self), _probabilities(target), **others)


@kernel_of("bernoulli")
def bernoulli(op: Any, self: Tensor, p: Tensor | float | None = None) -> Any:
    if p is None:
        return op(_probabilities(self))
    return op(self, _probabilities(p) if isinstance(p, Tensor) else p)


@kernel_of("poisson")
def poisson(op: Any, self: Tensor) -> Any:
    return op(expect_values(self, (self >= 0) & self.isfinite(), lambda: "a finite rate of zero or more"))


@kernel_of("multinomial")
def multinomial(op: Any, self: Tensor, **others: Any) -> Any:
    expect_values(self, self >= 0, lambda: "a weight of zero or more")
    totals = self.sum(-1)
    expect_values(totals, (totals > 0) & totals.isfinite(), lambda: "weights with a finite sum above zero")
    return op(self, **others)


@kernel_of("_assert_async")
def assert_true(_: Any, self: Tensor, assert_msg: str = "") -> None:
    expect(self.numel() == 1, "a condition with one value", self.shape, self)
    expect_values(self, self != 0, lambda: f"the model's assertion to hold ({assert_msg or 'it has no message'})")


@kernel_of("_linalg_check_errors")
def assert_solved(_: Any, info: Tensor, api_name: str, is_matrix: bool) -> None:
    expect_values(info, info == 0, lambda: f"a matrix on which {api_name} ends with status 0")


@kernel_of("_is_all_true _is_any_true")
def is_true(op: Any, self: Tensor) -> Tensor:
    return self.all() if op is torch.ops.aten._is_all_true.default else self.any()
