"""Experimental ops that the standard has withdrawn. Models from Core ML, Caffe2 and early PyTorch still have them."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import arithmetic
from graphmill.ops.core.activations import softplus
from graphmill.ops.core.operands import per_channel
from graphmill.ops.core.padding import pad
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.onnx.normalization import onnx_mean_variance_norm
from graphmill.ops.registry import onnx


@onnx.op("Affine")
def affine(X: Tensor, *, alpha: float = 1.0, beta: float = 0.0) -> Tensor:
    """`alpha * X + beta`."""
    return arithmetic.scale(X, alpha, beta)


@onnx.op("Scale")
def onnx_scale(input: Tensor, *, scale: float = 1.0) -> Tensor:
    return arithmetic.scale(input, scale)


@onnx.op("ScaledTanh")
def scaled_tanh(input: Tensor, *, alpha: float, beta: float) -> Tensor:
    """`alpha * tanh(beta * input)`."""
    return (input * beta).tanh() * alpha


@onnx.op("ParametricSoftplus")
def parametric_softplus(X: Tensor, *, alpha: float, beta: float) -> Tensor:
    """`alpha * softplus(beta * X)`."""
    return softplus(X * beta) * alpha


@onnx.op("ImageScaler")
def image_scaler(input: Tensor, *, bias: list[float] | None = None, scale: float = 1.0) -> Tensor:
    """`scale * input`, plus one bias per channel."""
    _expect_images(input)
    expect(not bias or len(bias) == input.shape[1], f"{len(bias or [])} channels, one per bias", input.shape, input)
    shift = per_channel(torch.tensor(bias, dtype=torch.float64, device=input.device), input) if bias else 0
    return arithmetic.scale(input, scale, shift)


@onnx.op("Crop")
def crop(
    input: Tensor, *, border: tuple[Margin, Margin, Margin, Margin], scale: tuple[Count, Count] | None = None
) -> Tensor:
    """Removes a border of (left, top, right, bottom). With `scale`, keeps that height and width from the top left."""
    _expect_images(input)
    left, top, right, bottom = border
    if scale:
        bottom, right = input.shape[2] - top - scale[0], input.shape[3] - left - scale[1]
        expect(bottom >= 0 and right >= 0, f"images that hold {list(scale)} after the border", input.shape, input)
    return pad(input, [-top, -left], [-bottom, -right], axes=[2, 3])


@onnx.op("MeanVarianceNormalization")
def mean_variance_norm_1(input: Tensor, *, across_channels: bool = False, normalize_variance: bool = True) -> Tensor:
    """Normalizes each channel of the batch, or with `across_channels` all of it."""
    _expect_images(input)
    axes = (0, 1, 2, 3) if across_channels else (0, 2, 3)
    return onnx_mean_variance_norm(input, axes=axes) if normalize_variance else input - input.mean(axes, keepdim=True)


def _expect_images(x: Tensor) -> None:
    expect(x.ndim == 4, "batch, channel, height and width axes", x.shape, x)
