"""The ops that PyTorch's quantizers put into an export: those of PT2E, and torchao's.

They multiply by the inverse of a scale where ONNX divides by it, which rounds some values the other way.
"""

from typing import Any, Literal

import torch
from torch import Tensor

from graphmill.ops.aten.allowing import kernel_of
from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.quantization import nudged
from graphmill.ops.registry import Dialect

decomposed = Dialect("quantized_decomposed")
torchao = Dialect("torchao")

Limit = int | float | None


def _single(value: Tensor | float) -> Tensor | float:
    """torch reads a tensor of one value as a Python number, which never widens the other operand."""
    return value.reshape(()).double() if isinstance(value, Tensor) else value


def _quantized(x: Tensor, scale: Tensor | float, zero: Tensor | float, low: float, high: float) -> Tensor:
    return (nudged(x * (1.0 / scale)).round() + zero).clamp(low, high)


@decomposed.op("quantize_per_tensor.default")
@decomposed.op("quantize_per_tensor.tensor")
def quantize_per_tensor(
    input: Tensor, scale: Tensor | float, zero_point: Tensor | int, quant_min: int, quant_max: int, dtype: torch.dtype
) -> Tensor:
    return _quantized(at_least_float32(input), _single(scale), _single(zero_point), quant_min, quant_max).to(dtype)


@decomposed.op("dequantize_per_tensor.default")
@decomposed.op("dequantize_per_tensor.tensor")
def dequantize_per_tensor(
    input: Tensor,
    scale: Tensor | float,
    zero_point: Tensor | int,
    quant_min: int,
    quant_max: int,
    dtype: torch.dtype,
    out_dtype: torch.dtype = torch.float32,
) -> Tensor:
    return ((input.to(out_dtype) - _single(zero_point)) * _single(scale)).to(out_dtype)


def _along(values: Tensor, x: Tensor, axis: int) -> Tensor:
    return values.reshape(-1, *[1] * (x.ndim - valid_axis(axis, x.ndim) - 1))


@decomposed.op("quantize_per_channel.default")
def quantize_per_channel(
    input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, quant_min: int, quant_max: int, dtype: torch.dtype
) -> Tensor:
    x = at_least_float32(input)
    return _quantized(x, _along(scales, x, axis), _along(zero_points, x, axis), quant_min, quant_max).to(dtype)


@decomposed.op("dequantize_per_channel.default")
def dequantize_per_channel(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    *,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: torch.dtype,
    out_dtype: torch.dtype = torch.float32,
) -> Tensor:
    centred = input if zero_points is None else input - _along(zero_points, input, axis)
    return (centred * _along(scales, input, axis)).to(out_dtype)


@kernel_of("fake_quantize_per_tensor_affine fake_quantize_per_channel_affine")
def fake_quantize(
    _: Any, self: Tensor, scale: Any, zero_point: Any, quant_min: int, quant_max: int, axis: int | None = None
) -> Tensor:
    if not isinstance(scale, Tensor):
        scale = self.new_full((), scale, dtype=torch.float32)
    elif axis is not None:
        scale, zero_point = _along(scale, self, axis), _along(zero_point, self, axis)
    steps = _quantized(at_least_float32(self), scale, zero_point, quant_min, quant_max)
    return torch.mul(steps - zero_point, scale).reshape(self.shape).to(self.dtype)


def _affine(low: Tensor, high: Tensor, quant_min: float, quant_max: float, eps: float) -> tuple[Tensor, Tensor]:
    """The scale and zero point that cover these bounds, and zero."""
    low = low.clamp(max=0)
    scale = ((high.clamp(min=0) - low) / (quant_max - quant_min)).clamp(min=eps)
    return scale, (quant_min - (low / scale).round()).clamp(quant_min, quant_max)


@decomposed.op("choose_qparams.tensor")
def choose_qparams(
    input: Tensor, quant_min: int, quant_max: int, eps: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    scale, zero_point = _affine(input.min(), input.max(), quant_min, quant_max, eps)
    return scale.double().reshape(1), zero_point.long().reshape(1)


def _in_blocks(x: Tensor, block_size: list[int]) -> Tensor:
    """Each axis as two: the blocks, and the elements of one."""
    fits = len(block_size) == x.ndim and all(each > 0 and size % each == 0 for size, each in zip(x.shape, block_size))  # noqa: B905
    expect(fits, f"a tensor that blocks of {block_size} fill", x.shape, x)
    return x.reshape([part for size, each in zip(x.shape, block_size, strict=True) for part in (size // each, each)])


def _per_block(values: Tensor | None, blocks: Tensor) -> Tensor | int:
    if values is None or values.numel() == 0:
        return 0
    return values.reshape([1 if axis % 2 else size for axis, size in enumerate(blocks.shape)])


def _limits(dtype: torch.dtype, low: Limit, high: Limit) -> tuple[float, float]:
    info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return info.min if low is None else low, info.max if high is None else high


@torchao.op("quantize_affine.default")
def quantize_affine(
    input: Tensor,
    block_size: list[int],
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    output_dtype: torch.dtype,
    quant_min: Limit = None,
    quant_max: Limit = None,
) -> Tensor:
    blocks, limits = _in_blocks(input, block_size), _limits(output_dtype, quant_min, quant_max)
    steps = _quantized(blocks, _per_block(scale, blocks), _per_block(zero_point, blocks), *limits)
    return steps.reshape(input.shape).to(output_dtype)


@torchao.op("dequantize_affine.default")
def dequantize_affine(
    input: Tensor,
    block_size: list[int],
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    input_dtype: torch.dtype,
    quant_min: Limit = None,
    quant_max: Limit = None,
    output_dtype: torch.dtype = torch.float32,
) -> Tensor:
    blocks = _in_blocks(input.to(output_dtype), block_size)
    centred = blocks - _per_block(None if zero_point is None else zero_point.to(output_dtype), blocks)
    return (centred * _per_block(scale, blocks)).reshape(input.shape).to(output_dtype)


@torchao.op("choose_qparams_affine.default")
def choose_qparams_affine(
    input: Tensor,
    mapping_type: Literal["ASYMMETRIC", "SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR"],
    block_size: list[int],
    target_dtype: torch.dtype,
    quant_min: Limit = None,
    quant_max: Limit = None,
    eps: float | None = None,
    scale_dtype: torch.dtype | None = None,
    zero_point_dtype: torch.dtype | None = None,
    keepdim: bool = False,
) -> tuple[Tensor, Tensor]:
    blocks, (least, most) = _in_blocks(input, block_size), _limits(target_dtype, quant_min, quant_max)
    within = list(range(1, blocks.ndim, 2))
    low, high = blocks.amin(within).clamp(max=0), blocks.amax(within).clamp(min=0)
    eps = torch.finfo(input.dtype).smallest_normal if eps is None else eps
    if mapping_type == "ASYMMETRIC":
        scale, zero_point = _affine(low, high, least, most, eps)
        zero_point_dtype = zero_point_dtype or torch.int32
    else:
        clips = mapping_type == "SYMMETRIC"
        scale = torch.maximum(-low, high) / ((most - least) / 2) if clips else torch.maximum(low / least, high / most)
        scale, zero_point = scale.clamp(min=eps), torch.full_like(scale, int((most + least + 1) / 2))
    kept = [count for count, each in zip(scale.shape, block_size, strict=True) if keepdim or each == 1 or count != 1]
    return scale.reshape(kept).to(scale_dtype or input.dtype), zero_point.reshape(kept).to(
        zero_point_dtype or input.dtype
    )
