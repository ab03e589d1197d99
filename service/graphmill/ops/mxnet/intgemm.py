"""Products of int8 matrices, as Sockeye uses them. Here a prepared weight keeps its plain layout."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import valid_index
from graphmill.ops.core.integer_products import integer_matmul
from graphmill.ops.core.quantization import single, to_quantized
from graphmill.ops.core.windows import Count
from graphmill.ops.mxnet.convolution import WITH_BIAS, expect_filters
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.mxnet.layers import as_rows

_LARGEST = 127


@mxnet.op("_contrib_intgemm_maxabsolute", aliases=("_npx_intgemm_maxabsolute",))
def max_absolute(data: Tensor) -> Tensor:
    """The largest magnitude, as a vector of one."""
    return torch.cat([data.new_zeros(1), data.abs().flatten()]).amax(0, keepdim=True)


@mxnet.op("_contrib_intgemm_prepare_data", aliases=("_npx_intgemm_prepare_data",))
def prepare_data(data: Tensor, maxabs: Tensor) -> Tensor:
    """int8 values from -127 to 127, where `maxabs` is 127."""
    return to_quantized(data * (_LARGEST / single(maxabs)), None, torch.int8).clamp(min=-_LARGEST)


@mxnet.op(
    "_contrib_intgemm_prepare_weight",
    aliases=("_npx_intgemm_prepare_weight",),
    when={"maxabs": {"already_quantized": (False,)}},
)
def prepare_weight(weight: Tensor, maxabs: Tensor | None = None, *, already_quantized: bool = False) -> Tensor:
    """As `_contrib_intgemm_prepare_data`, unless the weight is int8 already."""
    return weight if maxabs is None else prepare_data(weight, maxabs)


@mxnet.op("_contrib_intgemm_take_weight", aliases=("_npx_intgemm_take_weight",))
def take_weight(weight: Tensor, indices: Tensor) -> Tensor:
    """Some rows of a prepared weight."""
    return weight.index_select(0, valid_index(indices, weight.shape[0], from_end=False).flatten())


@mxnet.op(
    "_contrib_intgemm_fully_connected",
    aliases=("_npx_intgemm_fully_connected",),
    when=WITH_BIAS | {"scaling": {"out_type": ("float32",)}},
)
def fully_connected(
    data: Tensor,
    weight: Tensor,
    scaling: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    num_hidden: Count,
    no_bias: bool = False,
    flatten: bool = True,
    out_type: Literal["float32", "int32"] = "float32",
) -> Tensor:
    """`data @ weight.T * scaling + bias`. Data that is float32 is quantized first, by its own largest magnitude."""
    expect_filters(weight, bias, num_hidden, [])
    x, factor = as_rows(data) if flatten else data, None if scaling is None else single(scaling)
    if x.is_floating_point():
        largest = max_absolute(x)
        x, factor = prepare_data(x, largest), None if factor is None else factor * largest[0] / _LARGEST
    y = integer_matmul(x, weight.T)
    y = y if factor is None else y * factor
    return y if bias is None else y + bias
