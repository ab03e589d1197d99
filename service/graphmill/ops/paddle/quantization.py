"""Simulated quantization. Values stay floats, and a scale is the magnitude that the highest step stands for."""

from typing import Annotated, Literal

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.quantization import nudged, single, spread
from graphmill.ops.paddle.operands import as_real, round_away
from graphmill.ops.paddle.twins import twins
from graphmill.ops.schema import Tensors

type Bits = Annotated[int, msgspec.Meta(ge=1, le=16)]
# 0 rounds halves to even and then clips. 1 clips to the scale and then rounds halves away from zero.
type Rounding = Literal[0, 1]


def _highest(bits: int) -> int:
    return (1 << bits - 1) - 1


def _steps(x: Tensor, scale: Tensor, highest: int, rounding: Rounding) -> Tensor:
    factor = highest * torch.where(scale <= 1e-30, scale + 1e-6, scale).reciprocal()
    if rounding == 0:
        return nudged(x * factor).round().clamp(-highest - 1, highest)
    return round_away(nudged(x.clamp(-scale, scale) * factor))


def _magnitudes(x: Tensor, axis: int) -> Tensor:
    """The largest of each slice along `axis`, or of all for a negative one."""
    return x.abs().amax().reshape(1) if axis < 0 else x.abs().movedim(axis, 0).reshape(x.shape[axis], -1).amax(1)


def _spread(scale: Tensor, x: Tensor, axis: int) -> Tensor:
    return single(scale) if axis < 0 else spread(scale.flatten(), x, axis, 0)


def _simulated(x: Tensor, scale: Tensor, axis: int, bits: int, rounding: Rounding, restores: bool) -> Tensor:
    scale = _spread(scale, x, axis)
    steps = _steps(x, scale, _highest(bits), rounding)
    return steps * scale / _highest(bits) if restores else steps


def _expect_inference(is_test: bool) -> None:
    expect(is_test, "'is_test', since a server does not update the scales", is_test)


def _dynamic_op(name: str, axis: int, restores: bool) -> None:
    @twins(name, name, "X", "Out OutScale")
    def quantize_by_largest(
        x: Tensor, *, bit_length: Bits = 8, round_type: Rounding = 1, quant_axis: int = axis, is_test: bool = False
    ) -> tuple[Tensor, Tensor]:
        scale = _magnitudes(x, quant_axis)
        return _simulated(x, scale, quant_axis, bit_length, round_type, restores), scale


def _calibrated_op(name: str, slots: str, restores: bool) -> None:
    @twins(name, name, slots)
    def quantize_by_scale(
        x: Tensor,
        scale: Tensor,
        _total: Tensor | None = None,
        _count: Tensor | None = None,
        *,
        moving_rate: float = 0.9,
        window_size: int = 10000,
        bit_length: Bits = 8,
        is_test: bool = False,
        round_type: Rounding = 1,
    ) -> Tensor:
        _expect_inference(is_test)
        return _simulated(x, scale, -1, bit_length, round_type, restores)


_dynamic_op("fake_quantize_abs_max", -1, restores=False)
_dynamic_op("fake_quantize_dequantize_abs_max", -1, restores=True)
_dynamic_op("fake_channel_wise_quantize_abs_max", 0, restores=False)
_dynamic_op("fake_channel_wise_quantize_dequantize_abs_max", 0, restores=True)
_calibrated_op("fake_quantize_range_abs_max", "X InScale Iter", restores=False)
_calibrated_op("fake_quantize_moving_average_abs_max", "X InScale InAccum InState", restores=False)
_calibrated_op("fake_quantize_dequantize_moving_average_abs_max", "X InScale InAccum InState", restores=True)


@twins("moving_average_abs_max_scale", "moving_average_abs_max_scale", "X InAccum InState")
def observe(
    x: Tensor, _total: Tensor | None, _count: Tensor | None, *, moving_rate: float = 0.9, is_test: bool = False
) -> Tensor:
    return x


@twins("fake_dequantize_max_abs dequantize_abs_max", "fake_dequantize_max_abs dequantize_abs_max", "X Scale")
def dequantize(x: Tensor, scale: Tensor, *, max_range: float) -> Tensor:
    return as_real(x) * single(scale) / max_range


@twins("fake_channel_wise_dequantize_max_abs", "fake_channel_wise_dequantize_max_abs", "X Scales")
def dequantize_channels(
    x: Tensor, scales: Tensors, *, quant_bits: list[Bits] | None = None, quant_axis: int = 0, x_num_col_dims: int = 1
) -> Tensor:
    """With two scales `x` is a layer's result: the first is its weight's, and the second its input's."""
    bits = quant_bits or [8]
    expect(1 <= len(scales) <= min(len(bits), 2), "one or two scales, each with its bits", len(scales))
    if len(scales) == 1:
        return x * _spread(scales[0], x, quant_axis) / _highest(bits[0])
    return x * _spread(scales[0], x, x_num_col_dims) * single(scales[1]) / (_highest(bits[0]) * _highest(bits[1]))


def _linear_op(name: str, quantizes: bool) -> None:
    @twins(name, name, "X Scale ZeroPoint InAccum InState", "Y")
    def linear(
        x: Tensor,
        scale: Tensor,
        zero_point: Tensor | None = None,
        _total: Tensor | None = None,
        _count: Tensor | None = None,
        *,
        quant_axis: int = 0,
        bit_length: Bits = 8,
        qmin: int | None = None,
        qmax: Annotated[int, msgspec.Meta(ge=1)] | None = None,
        round_type: Rounding = 0,
        moving_rate: float = 0.9,
        is_test: bool = True,
        only_observer: bool = False,
    ) -> Tensor:
        """Paddle's kernels take the zero point to be 0, and the lowest step to be one below `-qmax`."""
        if only_observer:
            return x
        scale, highest = _spread(scale, x, quant_axis), qmax or _highest(bit_length)
        if not quantizes:
            return x.to(scale.dtype) * scale / highest
        _expect_inference(is_test)
        return _steps(x, scale, highest, round_type)


_linear_op("quantize_linear", quantizes=True)
_linear_op("dequantize_linear", quantizes=False)


@twins("dequantize_log", "dequantize_log", "X Dict")
def dequantize_by_table(x: Tensor, table: Tensor) -> Tensor:
    """The low seven bits of each byte name a magnitude, and the top one is its sign."""
    expect(x.dtype == torch.int8 and table.numel() >= 128, "int8 codes and 128 magnitudes", table.numel(), table)
    magnitudes = table.flatten()[x.long() % 128]
    return torch.where(x < 0, -magnitudes, magnitudes)
