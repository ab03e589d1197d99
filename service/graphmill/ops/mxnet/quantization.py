"""To and from int8. A tensor travels as its values, its min and its max, and zero is always the value 0.

They count steps as MXNet's MKLDNN kernels do, which its CPU builds run.
"""

import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.quantization import single, to_quantized
from graphmill.ops.mxnet.dialect import mxnet

type Quantized = tuple[Tensor, Tensor, Tensor]
type OutType = Literal["auto", "int8", "uint8"]

WITH_RANGE = ("output", "min_output", "max_output")
_NUMBERED = ("output0", "output1", "output2")
# How many steps lie between zero and the end of the range. Products, `quantize` and `requantize` count only whole ones.
STEPS = {torch.int8: 127.5, torch.uint8: 255.5, torch.int32: 2.0**31}
TINY = 1e-30  # stands in for a range of nothing but zeros


def reach(low: Tensor, high: Tensor) -> Tensor:
    return torch.maximum(single(low).abs(), single(high).abs()).float().clamp(min=TINY)


def real(values: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """What quantized values stand for."""
    return values.float() * (reach(low, high) / steps_of(values))


def quantized(x: Tensor, low: Tensor, high: Tensor, dtype: torch.dtype, *, whole_steps: bool = False) -> Quantized:
    steps = math.floor(STEPS[dtype]) if whole_steps else STEPS[dtype]
    return to_quantized(x * (steps / reach(low, high)), None, dtype), low.reshape(1), high.reshape(1)


def range_of(x: Tensor, low: float | None, high: float | None) -> tuple[Tensor, Tensor]:
    """The calibrated range, or else that of the values."""
    if low is not None and high is not None:
        return torch.tensor([low], device=x.device), torch.tensor([high], device=x.device)
    values = x.float().flatten() if x.numel() else x.new_zeros(1, dtype=torch.float32)
    return values.amin(0, keepdim=True), values.amax(0, keepdim=True)


def steps_of(values: Tensor) -> float:
    expect(values.dtype in STEPS, "int8, uint8 or int32", values.dtype, values)
    return STEPS[values.dtype]


def _out_dtype(out_type: OutType, low: float | None, high: float | None) -> torch.dtype:
    is_unsigned = out_type == "uint8" or (out_type == "auto" and low is not None and high is not None and low >= 0)
    return torch.uint8 if is_unsigned else torch.int8


def centred(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    return -reach(low, high).reshape(1), reach(low, high).reshape(1)


@mxnet.op("_contrib_quantize", outputs=_NUMBERED)
def quantize(
    data: Tensor, min_range: Tensor, max_range: Tensor, *, out_type: Literal["int8", "uint8"] = "uint8"
) -> Quantized:
    """Values beyond the range saturate."""
    if out_type == "int8":
        return quantized(data, *centred(min_range, max_range), torch.int8, whole_steps=True)
    return quantized(data, min_range, max_range, torch.uint8, whole_steps=True)


@mxnet.op("_contrib_quantize_v2", outputs=_NUMBERED)
def quantize_v2(
    data: Tensor,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Quantized:
    """To the calibrated range, or else to that of the data. Data that is int8 or uint8 passes as it is."""
    if data.dtype in (torch.int8, torch.uint8):
        if min_calib_range is None or max_calib_range is None:
            min_calib_range, max_calib_range = -steps_of(data) * data.dtype.is_signed, steps_of(data)
        return data, *range_of(data, min_calib_range, max_calib_range)
    dtype, ends = (
        _out_dtype(out_type, min_calib_range, max_calib_range),
        range_of(data, min_calib_range, max_calib_range),
    )
    low, high = centred(*ends) if dtype.is_signed else ends
    return quantized(data, low, high, dtype)


@mxnet.op("_contrib_dequantize")
def dequantize(
    data: Tensor, min_range: Tensor, max_range: Tensor, *, out_type: Literal["float32"] = "float32"
) -> Tensor:
    return real(data, min_range, max_range)


@mxnet.op("_contrib_requantize", outputs=_NUMBERED)
def requantize(
    data: Tensor,
    min_range: Tensor,
    max_range: Tensor,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Quantized:
    """From int32 to 8 bits, with the calibrated range or else that of the data."""
    x, dtype = real(data, min_range, max_range), _out_dtype(out_type, min_calib_range, max_calib_range)
    low, high = centred(*range_of(x, min_calib_range, max_calib_range))
    return quantized(x, low if dtype.is_signed else torch.zeros_like(low), high, dtype, whole_steps=True)


@mxnet.op("_contrib_quantize_asym", outputs=("output", "scale", "shift"))
def quantize_asym(
    data: Tensor, *, min_calib_range: float | None = None, max_calib_range: float | None = None
) -> Quantized:
    """uint8 values of `data * scale + shift`, which span the calibrated range or else that of the data."""
    if data.dtype in (torch.int8, torch.uint8):
        scale, shift = range_of(data, 1.0, 128.0 * data.dtype.is_signed)
    else:
        low, high = range_of(data, min_calib_range, max_calib_range)
        scale = 255 / (high - low).clamp(min=TINY)
        shift = 255 - high * scale
    return to_quantized(data * scale[0] + shift[0], None, torch.uint8), scale, shift
