"""The nodes that MXNet's MKLDNN back end puts in place of several. They carry the float ops that they stand for.

A quantized one runs those on the numbers that its inputs stand for, and quantizes the result.
"""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.windows import Count
from graphmill.ops.mxnet import quantization
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.mxnet.transformer import selfatt_qk, selfatt_valatt
from graphmill.ops.schema import Body


@mxnet.op("_sg_mkldnn_conv")
def fused_conv(
    *data: Tensor,
    subgraph: Body,
    with_bn: bool = False,
    with_act: bool = False,
    with_sum: bool = False,
    with_postsum_act: bool = False,
    quantized: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> tuple[Tensor, ...]:
    """A convolution with what follows it. Quantized, it also takes the range of its data and of what it adds."""
    count = subgraph.input_count
    inputs = _reals(data, count, [0, count - 1][: 1 + with_sum] * quantized)
    y = _run(subgraph, inputs, rounds_weight=quantized and min_calib_range is not None)
    y = _overstated(y, data[0]) if quantized and min_calib_range is None else y
    ends_in_activation = with_postsum_act if with_sum else with_act
    return _result(y, quantized, min_calib_range, max_calib_range, may_be_unsigned=ends_in_activation)


@mxnet.op("_sg_mkldnn_fully_connected")
def fused_fully_connected(
    *data: Tensor,
    subgraph: Body,
    with_eltwise: bool = False,
    quantized: bool = False,
    channel_wise_quantize: bool | None = None,
    enable_float_output: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> tuple[Tensor, ...]:
    """A dense layer with its activation. Quantized, it also takes each input's range, or only that of its data."""
    count = subgraph.input_count
    inputs = _reals(data, count, range((1 if channel_wise_quantize else count) * quantized))
    y = _run(subgraph, inputs, rounds_weight=quantized and bool(channel_wise_quantize))
    is_quantized = quantized and not enable_float_output
    y = _overstated(y, data[0]) if is_quantized and min_calib_range is None else y
    return _result(y, is_quantized, min_calib_range, max_calib_range, may_be_unsigned=with_eltwise)


@mxnet.op("_sg_mkldnn_selfatt_qk")
def fused_selfatt_qk(
    *data: Tensor,
    subgraph: Body | None = None,
    heads: Count,
    quantized: bool = False,
    enable_float_output: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> tuple[Tensor, ...]:
    """`_contrib_interleaved_matmul_selfatt_qk`. Quantized, it also takes its input's range."""
    y = selfatt_qk(*_reals(data, 1, range(quantized)), heads=heads)
    return _result(y, quantized and not enable_float_output, min_calib_range, max_calib_range)


@mxnet.op("_sg_mkldnn_selfatt_valatt")
def fused_selfatt_valatt(
    *data: Tensor,
    subgraph: Body | None = None,
    heads: Count,
    quantized: bool = False,
    enable_float_output: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> tuple[Tensor, ...]:
    """`_contrib_interleaved_matmul_selfatt_valatt`. Quantized, it also takes each input's range."""
    y = selfatt_valatt(*_reals(data, 2, range(2 * quantized)), heads=heads)
    return _result(y, quantized and not enable_float_output, min_calib_range, max_calib_range)


def _reals(data: Sequence[Tensor], count: int, with_ranges: Sequence[int]) -> list[Tensor]:
    """The first `count` inputs as floats. The rest are a min and a max for each position in `with_ranges`."""
    expect(count > 0 and len(data) == count + 2 * len(with_ranges), f"{count + 2 * len(with_ranges)} inputs", len(data))
    inputs = list(data[:count])
    for position, low, high in zip(with_ranges, data[count::2], data[count + 1 :: 2], strict=True):
        inputs[position] = quantization.real(data[position], low, high)
    return inputs


def _run(subgraph: Body, inputs: list[Tensor], *, rounds_weight: bool) -> Tensor:
    """Some weights are floats in the file, and MXNet gives each of their filters its own int8 scale."""
    expect(subgraph.output_count == 1 and len(inputs) > 1, "a layer with a weight and one output", "another subgraph")
    if rounds_weight:
        filters = inputs[1].flatten(1)
        scales = quantization.STEPS[torch.int8] / filters.abs().amax(1, keepdim=True).clamp(min=quantization.TINY)
        inputs[1] = ((filters * scales).round().clamp(-128, 127) / scales).reshape(inputs[1].shape)
    return cast(Tensor, subgraph(*inputs)[0])


def _overstated(y: Tensor, data: Tensor) -> Tensor:
    """The range of an uncalibrated product counts only the whole steps of its factors."""
    return y * math.prod(
        each / math.floor(each) for each in (quantization.steps_of(data), quantization.STEPS[torch.int8])
    )


def _result(
    y: Tensor, is_quantized: bool, low: float | None, high: float | None, *, may_be_unsigned: bool = False
) -> tuple[Tensor, ...]:
    """8 bits where a range was calibrated, and otherwise int32 for `requantize`."""
    if not is_quantized:
        return (y,)
    dtype = torch.int32 if low is None or high is None else torch.uint8 if may_be_unsigned and low >= 0 else torch.int8
    return quantization.quantized(y, *quantization.range_of(y, low, high), dtype)
