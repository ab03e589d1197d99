"""Layers that are run as the ops which passes and batching know, or whose kernels trust their arguments' sizes.

Where torch gives further results only for its backward pass, they are left out.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.aten.allowing import kernel_of
from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import convolution, normalization
from graphmill.ops.core.precision import at_least_float32


@kernel_of("conv1d conv2d conv3d conv_transpose1d conv_transpose2d.input conv_transpose3d.input convolution")
def convolve(
    op: Any,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    padding: list[int] | str,
    groups: int,
    transposed: bool = False,
    **window: list[int],
) -> Tensor:
    if input.ndim == weight.ndim - 1:
        return convolve(op, input[None], weight, bias, padding, groups, transposed, **window)[0]
    expect(3 <= input.ndim == weight.ndim <= 5, "an input with the axes of its weight", input.shape, input)
    if input.is_complex():

        def real(x: Tensor, kernel: Tensor, shift: Tensor | None = None) -> Tensor:
            return convolve(op, x, kernel, shift, padding, groups, transposed, **window)

        first, second = (None, None) if bias is None else (bias.real, bias.imag)
        return torch.complex(
            real(input.real, weight.real, first) - real(input.imag, weight.imag),
            real(input.real, weight.imag, second) + real(input.imag, weight.real),
        )

    def per_axis(values: list[int]) -> list[int]:
        return values * (weight.ndim - 2) if len(values) == 1 else values

    strides, dilations = per_axis(window["stride"]), per_axis(window["dilation"])
    if transposed or "transpose" in op.name():
        expect(input.shape[1] == weight.shape[0], f"{weight.shape[0]} channels", input.shape[1], input)
        extra = per_axis(window["output_padding"])
        return torch.convolution(input, weight, bias, strides, per_axis(list(padding)), dilations, True, extra, groups)  # type: ignore[arg-type]
    if isinstance(padding, str):
        expect(padding in ("same", "valid"), "the padding 'same' or 'valid'", padding)
        pads: Any = "same_upper" if padding == "same" else None
    else:
        pads = per_axis(padding) * 2
    return convolution.conv(input, weight, bias, strides=strides, pads=pads, dilations=dilations, groups=groups)


@kernel_of("col2im im2col")
def patches(op: Any, self: Tensor, padding: list[int], **others: Any) -> Any:
    """torch counts the patches with no check for overflow."""
    sizes = others.get("output_size", self.shape[-2:])
    area = math.prod(size + 2 * pad for size, pad in zip(sizes, padding, strict=True))
    expect(area < 2**40, "a padded image of fewer than 2^40 pixels", area)
    return op(self, padding=padding, **others)


@kernel_of("conv_tbc")
def conv_time_first(_: Any, self: Tensor, weight: Tensor, bias: Tensor, pad: int) -> Tensor:
    return convolution.conv(self.permute(1, 2, 0), weight.permute(2, 1, 0), bias, pads=[pad] * 2).permute(2, 0, 1)


@kernel_of("batch_norm _native_batch_norm_legit.no_stats _native_batch_norm_legit_no_training")
def batch_norm(
    _: Any,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    training: bool = False,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    **_unused: Any,
) -> Tensor:
    """Never updates the running statistics: the functional form does."""
    mean, variance = _statistics(input) if training else (running_mean, running_var)
    if mean is None or variance is None:
        raise ValueError("running statistics are required outside training")
    scale, shift = torch.ones_like(mean) if weight is None else weight, torch.zeros_like(mean) if bias is None else bias
    return normalization.batch_norm(input, scale, shift, mean, variance, epsilon=eps)


@kernel_of("_native_batch_norm_legit_functional")
def batch_norm_with_update(
    op: Any, input: Tensor, running_mean: Tensor, running_var: Tensor, training: bool, momentum: float, **others: Any
) -> tuple[Tensor | None, ...]:
    mean, variance = _statistics(input) if training else (running_mean, running_var)
    y = batch_norm(op, input, running_mean=mean, running_var=variance, **others)
    if training:
        count = input.shape[0] * math.prod(input.shape[2:])
        running_mean = running_mean.lerp(mean.to(running_mean.dtype), momentum)
        running_var = running_var.lerp((variance * count / (count - 1)).to(running_var.dtype), momentum)
    return y, None, None, running_mean, running_var


def _statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(at_least_float32(x), [0, *range(2, x.ndim)], correction=0)
    return mean, variance


@kernel_of("instance_norm")
def instance_norm(op: Any, input: Tensor, use_input_stats: bool, **others: Any) -> Tensor:
    if use_input_stats:
        return normalization.instance_norm(input, others["weight"], others["bias"], epsilon=others["eps"])
    return batch_norm(op, input, **others)


@kernel_of("native_layer_norm")
def native_layer_norm(op: Any, outputs: int, **given: Any) -> Any:
    return op(**given) if outputs > 1 else torch.layer_norm(**given)


@kernel_of("native_group_norm")
def native_group_norm(
    _: Any, input: Tensor, weight: Tensor | None, bias: Tensor | None, group: int, eps: float, **_sizes: int
) -> Tensor:
    return normalization.group_norm(input, weight, bias, groups=group, epsilon=eps)


@kernel_of("_fused_rms_norm")
def fused_rms_norm(_: Any, **given: Any) -> Tensor:
    return torch.rms_norm(**given)


@kernel_of("_weight_norm _weight_norm_interface")
def weight_norm(_: Any, v: Tensor, g: Tensor, dim: int) -> Tensor:
    return v * (g / torch.norm_except_dim(v, 2, dim if dim == -1 else valid_axis(dim, v.ndim)))


@kernel_of("_softmax _log_softmax")
def softmax(op: Any, self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    function = torch.softmax if op is torch.ops.aten._softmax.default else torch.log_softmax
    return function(self.float() if half_to_float else self, dim)


@kernel_of("hardtanh relu6")
def hardtanh(_: Any, self: Tensor, min_val: float = 0, max_val: float = 6) -> Tensor:
    return self.clamp(min_val, max_val) if self.is_floating_point() else self.clamp(int(min_val), int(max_val))


@kernel_of("rrelu rrelu_with_noise_functional")
def rrelu(_: Any, self: Tensor, lower: float, upper: float, training: bool, **_noise: Tensor) -> Tensor:
    return torch.rrelu(self, lower, upper, True) if training else F.leaky_relu(self, (lower + upper) / 2)


@kernel_of("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d")
def adaptive_avg_pool(op: Any, self: Tensor, output_size: list[int]) -> Any:
    rank = int(op.name()[-2])
    expect(len(output_size) == rank and self.ndim - rank in (1, 2), f"{rank} spatial axes", self.shape, self)
    if all(isinstance(size, int) and size == 1 for size in output_size):
        return self.mean(list(range(-rank, 0)), keepdim=True)
    return getattr(torch.ops.aten, f"adaptive_avg_pool{rank}d").default(self, output_size)


@kernel_of("grid_sampler_2d grid_sampler_3d")
def grid_sampler(_: Any, **given: Any) -> Tensor:
    return torch.grid_sampler(**given)


@kernel_of("scaled_dot_product_attention")
def attention(op: Any, query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, **others: Any) -> Any:
    expect(key.shape[-1] == query.shape[-1], "keys with the head size of the queries", key.shape, key)
    expect(value.shape[-2] == key.shape[-2], "one value for each key", value.shape, value)
    if others["enable_gqa"]:
        expect(key.shape[-3] == value.shape[-3] > 0, "as many value heads as key heads", value.shape, value)
    if attn_mask is not None:
        torch.broadcast_shapes(attn_mask.shape, (*query.shape[:-1], key.shape[-2]))
        attn_mask = attn_mask[(None,) * (2 - attn_mask.ndim)]
    return op(query, key, value, attn_mask, **others)


@kernel_of("""
    _scaled_dot_product_cudnn_attention _scaled_dot_product_efficient_attention
    _scaled_dot_product_flash_attention.default _scaled_dot_product_flash_attention_for_cpu
""")
def one_attention_kernel(_: Any, query: Tensor, key: Tensor, value: Tensor, **others: Any) -> Any:
    """An export that was decomposed names the kernel that its own device would have used."""
    return attention(
        torch.ops.aten.scaled_dot_product_attention.default,
        query,
        key,
        value,
        others.get("attn_mask", others.get("attn_bias")),
        enable_gqa=bool(query.shape[-3] != key.shape[-3]),
        **{name: others[name] for name in ("dropout_p", "is_causal", "scale")},
    )
