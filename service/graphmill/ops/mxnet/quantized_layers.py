"""Layers on quantized tensors, each of which comes with its min and its max."""

import math
from typing import Any, Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.integer_products import integer_conv, integer_matmul
from graphmill.ops.core.normalization import Epsilon
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.quantization import single, to_quantized
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.mxnet.convolution import both_ends, expect_filters
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.mxnet.layers import as_rows, embedding
from graphmill.ops.mxnet.normalization import MOVING, along_axis, batch_norm
from graphmill.ops.mxnet.pooling import Convention, pooling
from graphmill.ops.mxnet.quantization import (
    STEPS,
    WITH_RANGE,
    Quantized,
    centred,
    quantized,
    range_of,
    reach,
    real,
    steps_of,
)
from graphmill.ops.mxnet.recurrent import RNN_FACTS, Layers, rnn

_WITH_BIAS: dict[str, dict[str, tuple[Any, ...]]] = {
    name: {"no_bias": (False,)} for name in ("bias", "min_bias", "max_bias")
}


def _with_bias(sums: Tensor, data: Tensor, weight: Tensor, bias: Tensor | None, *ends: Tensor | None) -> Quantized:
    """The int32 result of a product. `ends` are the min and max of the data, the weight and the bias."""
    given = [each for each in ends if each is not None]
    of_data, of_weight, *of_bias = map(reach, given[::2], given[1::2])
    if bias is not None:
        factor = steps_of(data) / of_data * (steps_of(weight) / of_weight) * of_bias[0] / steps_of(bias)
        sums = sums + to_quantized((bias * factor).trunc(), None, torch.int32)
    step = of_data / math.floor(steps_of(data)) * (of_weight / math.floor(steps_of(weight)))
    return sums, *centred(step * steps_of(sums), step)


@mxnet.op("_contrib_quantized_fully_connected", outputs=WITH_RANGE, when=_WITH_BIAS)
def quantized_fully_connected(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    min_data: Tensor,
    max_data: Tensor,
    min_weight: Tensor,
    max_weight: Tensor,
    min_bias: Tensor | None = None,
    max_bias: Tensor | None = None,
    *,
    num_hidden: Count,
    no_bias: bool = False,
    flatten: bool = True,
) -> Quantized:
    """`FullyConnected` on 8-bit values, giving int32."""
    expect_filters(weight, bias, num_hidden, [])
    sums = integer_matmul(as_rows(data) if flatten else data, weight.T)
    return _with_bias(sums, data, weight, bias, min_data, max_data, min_weight, max_weight, min_bias, max_bias)


@mxnet.op("_contrib_quantized_conv", outputs=WITH_RANGE, when=_WITH_BIAS)
def quantized_conv(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    min_data: Tensor,
    max_data: Tensor,
    min_weight: Tensor,
    max_weight: Tensor,
    min_bias: Tensor | None = None,
    max_bias: Tensor | None = None,
    *,
    kernel: list[Count],
    stride: list[Count] | None = None,
    dilate: list[Count] | None = None,
    pad: list[Margin] | None = None,
    num_filter: Count,
    num_group: Count = 1,
    no_bias: bool = False,
    layout: Literal["NCW", "NCHW", "NCDHW"] | None = None,
) -> Quantized:
    """`Convolution` on 8-bit values, giving int32."""
    expect_filters(weight, bias, num_filter, kernel)
    sums = integer_conv(data, weight, strides=stride, pads=both_ends(pad), dilations=dilate, groups=num_group)
    bias = None if bias is None else bias.reshape(-1, *[1] * len(kernel))
    return _with_bias(sums, data, weight, bias, min_data, max_data, min_weight, max_weight, min_bias, max_bias)


@mxnet.op("_contrib_quantized_act", outputs=WITH_RANGE)
def quantized_act(data: Tensor, min_data: Tensor, max_data: Tensor, *, act_type: Literal["relu"]) -> Quantized:
    return data.clamp(min=0), min_data, max_data


@mxnet.op("_contrib_quantized_flatten", outputs=WITH_RANGE)
def quantized_flatten(data: Tensor, min_data: Tensor, max_data: Tensor) -> Quantized:
    return as_rows(data), min_data, max_data


@mxnet.op("_contrib_quantized_pooling", outputs=WITH_RANGE)
def quantized_pooling(
    data: Tensor,
    min_data: Tensor,
    max_data: Tensor,
    *,
    kernel: list[Margin] | None = None,
    pool_type: Literal["max", "avg"] = "max",
    global_pool: bool = False,
    pooling_convention: Convention = "valid",
    stride: list[Margin] | None = None,
    pad: list[Margin] | None = None,
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: Literal["NCW", "NCHW", "NCDHW"] | None = None,
) -> Quantized:
    y = pooling(
        data.float(), kernel=kernel, pool_type=pool_type, global_pool=global_pool,
        pooling_convention=pooling_convention, stride=stride, pad=pad, count_include_pad=count_include_pad,
    )  # fmt: skip
    return to_quantized(y, None, data.dtype), min_data, max_data


@mxnet.op("_contrib_quantized_embedding", outputs=WITH_RANGE)
def quantized_embedding(
    data: Tensor,
    weight: Tensor,
    min_weight: Tensor,
    max_weight: Tensor,
    *,
    input_dim: Count,
    output_dim: Count,
    dtype: torch.dtype = torch.float32,
    sparse_grad: bool = False,
) -> Quantized:
    return embedding(data, weight, input_dim=input_dim, output_dim=output_dim), min_weight, max_weight


@mxnet.op("_contrib_quantized_concat", outputs=WITH_RANGE)
def quantized_concat(*data: Tensor, num_args: Count, dim: int = 1) -> Quantized:
    """The inputs are the tensors, and then the min and the max of each. The result has the widest range."""
    expect(len(data) == 3 * num_args, f"{3 * num_args} inputs", len(data))
    parts, lows, highs = data[:num_args], data[num_args::2], data[num_args + 1 :: 2]
    low, high = torch.stack(list(map(single, lows))).amin(), torch.stack(list(map(single, highs))).amax()
    dtype = torch.int8 if any(part.dtype == torch.int8 for part in parts) else torch.uint8
    return quantized(torch.cat(list(map(real, parts, lows, highs)), dim), low.clamp(max=0), high.clamp(min=0), dtype)


@mxnet.op("_contrib_quantized_elemwise_add", outputs=WITH_RANGE)
def quantized_elemwise_add(
    lhs: Tensor,
    rhs: Tensor,
    lhs_min: Tensor,
    lhs_max: Tensor,
    rhs_min: Tensor,
    rhs_max: Tensor,
    *,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Quantized:
    """Gives 8 bits with a calibrated range, and int32 without."""
    expect_shape(rhs, *lhs.shape)
    y = real(lhs, lhs_min, lhs_max) + real(rhs, rhs_min, rhs_max)
    if min_calib_range is None or max_calib_range is None:
        most = reach(lhs_min, lhs_max) + reach(rhs_min, rhs_max)
        return quantized(y, -most, most, torch.int32)
    return quantized(
        y, *range_of(y, min_calib_range, max_calib_range), lhs.dtype if lhs.dtype == rhs.dtype else torch.int8
    )


@mxnet.op(
    "_contrib_quantized_elemwise_mul",
    outputs=WITH_RANGE,
    when={name: {"enable_float_output": (False,)} for name in WITH_RANGE[1:]},
)
def quantized_elemwise_mul(
    lhs: Tensor,
    rhs: Tensor,
    lhs_min: Tensor,
    lhs_max: Tensor,
    rhs_min: Tensor,
    rhs_max: Tensor,
    *,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    enable_float_output: bool = False,
) -> tuple[Tensor, ...]:
    """Gives floats, or int8 rounded towards zero with a calibrated range, or else int32."""
    expect_shape(rhs, *lhs.shape)
    y = real(lhs, lhs_min, lhs_max) * real(rhs, rhs_min, rhs_max)
    if enable_float_output:
        return (y,)
    if min_calib_range is None or max_calib_range is None:
        return _with_bias(lhs.int() * rhs.int(), lhs, rhs, None, lhs_min, lhs_max, rhs_min, rhs_max)
    low, high = range_of(y, min_calib_range, max_calib_range)
    return to_quantized((y * (STEPS[torch.int8] / reach(low, high))).trunc(), None, torch.int8), low, high


@mxnet.op(
    "_contrib_quantized_batch_norm",
    outputs=WITH_RANGE,
    parameters=along_axis("gamma", "beta", *MOVING),
    auxiliary=MOVING,
)
def quantized_batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    min_data: Tensor,
    max_data: Tensor,
    *,
    eps: Epsilon = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    min_calib_range: float,
    max_calib_range: float,
) -> Quantized:
    """`BatchNorm` on int8 values, to which uint8 ones are rounded first. It uses gamma whatever `fix_gamma` says."""
    x = real(*quantized(real(data, min_data, max_data), min_data, max_data, torch.int8))
    x = x / math.sqrt(1 + eps)  # MXNet folds the statistics, and then normalizes again with a variance of 1
    y = batch_norm(x, gamma, beta, moving_mean, moving_var, eps=eps, fix_gamma=False, axis=axis)[0]
    return quantized(y, *range_of(y, min_calib_range, max_calib_range), torch.int8)


@mxnet.op("_contrib_quantized_rnn", **RNN_FACTS)
def quantized_rnn(
    data: Tensor,
    parameters: Tensor,
    state: Tensor,
    state_cell: Tensor | None,
    data_scale: Tensor,
    data_shift: Tensor,
    *,
    state_size: Count,
    num_layers: Layers,
    bidirectional: bool = False,
    mode: Literal["lstm"],
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: Count | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
    quantized: bool = True,
) -> tuple[Tensor, ...]:
    """An LSTM on what `quantize_asym` gives. Its weights and its outputs are floats."""
    expect(not use_sequence_length, "no 'use_sequence_length'", use_sequence_length)
    return rnn(
        (data - single(data_shift)) / single(data_scale), parameters, state, state_cell,
        state_size=state_size, num_layers=num_layers, bidirectional=bidirectional, mode=mode,
        state_outputs=state_outputs, projection_size=projection_size, lstm_state_clip_min=lstm_state_clip_min,
        lstm_state_clip_max=lstm_state_clip_max, lstm_state_clip_nan=lstm_state_clip_nan,
    )  # fmt: skip
