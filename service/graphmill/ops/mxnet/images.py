"""Gluon's image transforms. An image is (height, width, channels), or a batch of them, until `to_tensor`."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.shapes import at_most
from graphmill.ops.mxnet.declaring import Positive, Size, op, variant
from graphmill.ops.mxnet.opencv import Interpolation, resized
from graphmill.ops.mxnet.slicing import Border, padded
from graphmill.ops.widening import Kernel, cast

_LUMA = (0.299, 0.587, 0.114)
# The principal components of ImageNet's colours, as AlexNet measured them.
_EIGENVALUES = (55.46, 4.794, 1.148)
_EIGENVECTORS = ((-0.5675, 0.7192, 0.4009), (-0.5808, -0.0045, -0.8140), (-0.5836, -0.6948, 0.4203))


def _image_op[F: Callable[..., Any]](name: str, *, random: bool = False) -> Callable[[F], F]:
    return op(f"_image_{name} _npx__image_{name}", random=random)


def _images(data: Tensor) -> Tensor:
    expect(data.ndim in (3, 4), "an image, or a batch of them", list(data.shape), data)
    return data


@_image_op("to_tensor")
def to_tensor(data: Tensor) -> Tensor:
    """Puts the channels first, and scales from 0..255 to 0..1."""
    return _images(data).movedim(-1, -3).float() / 255


@_image_op("normalize")
def normalize(data: Tensor, *, mean: list[float] | None = None, std: list[float] | None = None) -> Tensor:
    """`(data - mean) / std`, with the channels first."""
    channels = _images(data).shape[-3]
    wide = data if data.is_floating_point() else data.float()

    def per_channel(numbers: list[float]) -> Tensor:
        expect(len(numbers) == 1 or len(numbers) == channels, f"one number, or {channels}", numbers)
        return wide.new_tensor(numbers).reshape(-1, 1, 1)

    return cast((wide - per_channel(mean or [0])) / per_channel(std or [1]), data.dtype)


@_image_op("crop")
def crop(data: Tensor, *, x: Size, y: Size, width: Positive, height: Positive) -> Tensor:
    return _images(data).narrow(-3, y, height).narrow(-2, x, width)


@_image_op("resize")
def resize(data: Tensor, *, size: list[Positive], keep_ratio: bool = False, interp: Interpolation = 1) -> Tensor:
    """To (width, height), or to one size for both, or with `keep_ratio` for the shorter side."""
    expect(len(size) in (1, 2), "one or two sizes", size)
    height, width = _images(data).shape[-3:-1]
    if keep_ratio and len(size) == 1:
        shorter = at_most(height, width)
        return resized(data, height * size[0] // shorter, width * size[0] // shorter, interp)
    return resized(data, size[-1], size[0], interp)


@op("_cvimresize _npi_cvimresize")
def cv_resize(data: Tensor, *, w: Positive, h: Positive, interp: Interpolation = 1) -> Tensor:
    return resized(_images(data), h, w, interp)


_BORDERS: tuple[Border, ...] = ("constant", "edge", "symmetric", "wrap", "reflect")


@op("_cvcopyMakeBorder")
def add_border(
    data: Tensor,
    *,
    top: Size,
    bot: Size,
    left: Size,
    right: Size,
    type: Literal[0, 1, 2, 3, 4] = 0,
    value: float = 0.0,
    values: list[float] | None = None,
) -> Tensor:
    """A border that is constant, or repeats, mirrors, wraps or reflects the image. `values` has one per channel."""
    expect(data.ndim == 3, "an image", list(data.shape), data)
    before, after = [top, left, 0], [bot, right, 0]
    if type != 0:
        return padded(data, before, after, _BORDERS[type])
    colour = torch.tensor([*(values or [value] * 3), 0][: data.shape[2]], dtype=torch.float64, device=data.device)
    colour = colour if data.is_floating_point() else colour.round()
    colour = cast(colour.clamp(0, 255) if data.dtype == torch.uint8 else colour, data.dtype)
    is_inside = padded(torch.ones_like(data, dtype=torch.bool), before, after, "constant")
    return torch.where(is_inside, padded(data, before, after, "constant"), colour)


def _flip(axis: int, data: Tensor) -> Tensor:
    return _images(data).flip(axis)


def _flip_at_random(axis: int, data: Tensor) -> Tensor:
    """Flips half of the time."""
    return torch.where(_between(0, 1, data) < 0.5, data, _flip(axis, data))


for _name, _axis in {"left_right": -2, "top_bottom": -3}.items():
    _image_op(f"flip_{_name}")(variant(_flip, _axis))
    _image_op(f"random_flip_{_name}", random=True)(variant(_flip_at_random, _axis))


def _between(low: float, high: float, like: Tensor) -> Tensor:
    return low + (high - low) * torch.rand((), device=like.device)


def _adjusted(kernel: Kernel, data: Tensor, amount: Tensor) -> Tensor:
    expect(_images(data).shape[-1] in (1, 3), "1 or 3 channels", list(data.shape), data)
    if data.shape[-1] == 1 and kernel not in (_brightness, _contrast):
        return data
    result = kernel(data.float(), amount)
    return cast(result.clamp(0, 255) if data.dtype == torch.uint8 else result, data.dtype)


def _brightness(x: Tensor, factor: Tensor) -> Tensor:
    return x * factor


def _contrast(x: Tensor, factor: Tensor) -> Tensor:
    gray = x if x.shape[-1] == 1 else (x * x.new_tensor(_LUMA)).sum(-1, keepdim=True)
    return x * factor + (1 - factor) * gray.mean((-3, -2), keepdim=True)


def _saturation(x: Tensor, factor: Tensor) -> Tensor:
    """MXNet's gray has only the share of blue. Its models were trained on that."""
    return x * factor + x[..., 2:] * _LUMA[2] * (1 - factor)


def _hue(x: Tensor, turn: Tensor) -> Tensor:
    """Turns the hue, which keeps each pixel's highest and lowest value."""
    (red, green, blue), low, high = x.split(1, -1), x.amin(-1, keepdim=True), x.amax(-1, keepdim=True)
    span = torch.where(high > low, high - low, 1)
    sixths = torch.where(high == green, (blue - red) / span + 2, (red - green) / span + 4)
    sixths = torch.where(high == red, (green - blue) / span, sixths) + 6 * turn
    place = (sixths + x.new_tensor((5, 3, 1))) % 6
    return high - (high - low) * torch.minimum(place, 4 - place).clamp(0, 1)


def _lighting(x: Tensor, alpha: Tensor) -> Tensor:
    return x + (x.new_tensor(_EIGENVECTORS) * x.new_tensor(_EIGENVALUES) * alpha).sum(1)


def _adjust_at_random(kernel: Kernel, data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
    return _adjusted(kernel, data, _between(min_factor, max_factor, data))


_ADJUSTMENTS: dict[str, Kernel] = {
    "brightness": _brightness,
    "contrast": _contrast,
    "saturation": _saturation,
    "hue": _hue,
}
for _name, _kernel in _ADJUSTMENTS.items():
    _image_op(f"random_{_name}", random=True)(variant(_adjust_at_random, _kernel))


@_image_op("random_color_jitter", random=True)
def color_jitter(data: Tensor, *, brightness: float, contrast: float, saturation: float, hue: float) -> Tensor:
    """Makes each of the four changes, by up to its amount, in a random order."""
    amounts = zip(_ADJUSTMENTS.values(), (brightness, contrast, saturation, hue), strict=True)
    changes = [(kernel, _between(-by, by, data) + (kernel is not _hue)) for kernel, by in amounts if by > 0]
    turns = torch.rand(len(changes), device=data.device).argsort()
    for turn in range(len(changes)):
        for position, (kernel, amount) in enumerate(changes):
            data = torch.where(turns[position] == turn, _adjusted(kernel, data, amount), data)
    return data


@_image_op("adjust_lighting")
def adjust_lighting(data: Tensor, *, alpha: list[float]) -> Tensor:
    """Adds this much of each principal component of colour."""
    expect(len(alpha) == 3, "three amounts", alpha)
    return _adjusted(_lighting, data, torch.tensor(alpha, device=data.device))


@_image_op("random_lighting", random=True)
def random_lighting(data: Tensor, *, alpha_std: float = 0.05) -> Tensor:
    """Adds a normally distributed amount of each principal component of colour."""
    return _adjusted(_lighting, data, torch.randn(3, device=data.device) * alpha_std)
