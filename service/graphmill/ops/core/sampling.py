"""Random numbers.

With a seed, an op gives the same numbers on every run, device and tier: those of NumPy's `RandomState`, which ONNX's
reference uses. A generator that advanced would make one request's answer depend on the requests before it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values
from graphmill.ops.core.arithmetic import scale
from graphmill.ops.core.indexing import gather
from graphmill.ops.core.operands import BelowOne, NotNegative, Positive, setting
from graphmill.ops.core.rows import X, from_rank
from graphmill.ops.core.shapes import Size, distinct_axes
from graphmill.ops.registry import core
from graphmill.ops.schema import Device
from graphmill.ops.widening import cast, on_floats

_EXACT_INTEGERS = 2**53  # in float64


# As a custom op, it is one node of a trace and its sizes stay symbolic.
@torch.library.custom_op("graphmill::seeded_noise", mutates_args=())
def _seeded_noise(seeds: Tensor, shape: Sequence[int], normal: bool) -> Tensor:
    numbers = np.empty((seeds.numel(), *shape))
    for at, seed in enumerate(seeds.flatten().tolist()):
        generator = np.random.RandomState(seed % 2**32)
        numbers[at] = (generator.standard_normal if normal else generator.random_sample)(tuple(shape))
    return torch.from_numpy(numbers.reshape((*seeds.shape, *shape))).to(seeds.device)


@_seeded_noise.register_fake
def _seeded_noise_shape(seeds: Tensor, shape: Sequence[int], normal: bool) -> Tensor:
    return seeds.new_empty((*seeds.shape, *shape), dtype=torch.float64)


def _seeded_noise_stacked(_: Any, axes: Any, seeds: Tensor, shape: Sequence[int], normal: bool) -> tuple[Tensor, int]:
    return _seeded_noise(seeds, shape, normal), axes[0]


_seeded_noise.register_vmap(_seeded_noise_stacked)


def noise(
    shape: Sequence[int], dtype: torch.dtype, device: torch.device, seed: Tensor | int | None, *, normal: bool = False
) -> Tensor:
    """Uniform on [0, 1), or standard normal. It is at least as precise as `dtype` and as float32."""
    if seed is None:
        wide = torch.float64 if dtype == torch.float64 else torch.float32
        return (torch.randn if normal else torch.rand)(shape, dtype=wide, device=device)
    if not isinstance(seed, Tensor):
        seed = torch.scalar_tensor(seed % 2**32, dtype=torch.int64)
    expect(seed.numel() == 1 and not seed.is_floating_point(), "one integer as a seed", (seed.dtype, seed.shape), seed)
    numbers: Tensor = _seeded_noise(seed.reshape(()).long(), shape, normal)
    return numbers.to(device)


@core.op(random=True)
def random_uniform(
    shape: list[Size],
    low: Tensor | float = 0.0,
    high: Tensor | float = 1.0,
    seed: Tensor | int | None = None,
    *,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    """Numbers spread evenly from `low` to `high`. A seed makes every run give the same ones."""
    numbers = noise(shape, dtype, device, seed)
    low, high = setting(low, numbers), setting(high, numbers)
    return _spread(numbers, high - low, low, dtype)


@core.op(random=True)
def random_normal(
    shape: list[Size],
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    seed: Tensor | int | None = None,
    *,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    """Normally distributed numbers. A seed makes every run give the same ones."""
    return _spread(noise(shape, dtype, device, seed, normal=True), std, mean, dtype)


@core.op(random=True)
def random_truncated_normal(
    shape: list[Size],
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    seed: Tensor | int | None = None,
    *,
    limit: Positive = 2.0,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    """Normally distributed numbers that lie within `limit` times `std` of the mean."""
    centred = (2 * noise(shape, torch.float64, device, seed) - 1) * math.erf(limit / math.sqrt(2))
    return _spread((centred.erfinv() * math.sqrt(2)).clamp(-limit, limit), std, mean, dtype)


@core.op(random=True)
def random_exponential(
    shape: list[Size],
    mean: Tensor | NotNegative = 1.0,
    seed: Tensor | int | None = None,
    *,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    """Exponentially distributed numbers."""
    numbers = -(-noise(shape, dtype, device, seed)).log1p()
    return _spread(numbers, setting(mean, numbers, NotNegative), 0.0, dtype)


def _spread(numbers: Tensor, width: Tensor | float, offset: Tensor | float, dtype: torch.dtype) -> Tensor:
    expect(dtype.is_floating_point, "a floating-point dtype", str(dtype).removeprefix("torch."))
    return cast(scale(numbers, setting(width, numbers), setting(offset, numbers)), dtype)


@core.op(random=True)
def random_integers(
    shape: list[Size], low: int, high: int, seed: Tensor | int | None = None, *, device: Device
) -> Tensor:
    """int64 numbers from `low` up to `high`, which is left out."""
    expect(0 < high - low <= _EXACT_INTEGERS, "a high that is 1 to 2**53 above low", [low, high])
    return (noise(shape, torch.float64, device, seed) * (high - low)).long() + low


@core.op(random=True, keeps_rows=("probabilities",))
def random_bernoulli(
    probabilities: Tensor, seed: Tensor | int | None = None, *, dtype: torch.dtype | None = None
) -> Tensor:
    """One with each element's probability, and zero otherwise."""
    draws = noise(probabilities.shape, probabilities.dtype, probabilities.device, seed)
    return cast(draws < probabilities, dtype or probabilities.dtype)


@core.op(random=True, keeps_rows=from_rank(2, "logits"))
def random_categorical(
    logits: Tensor, count: Size = 1, temperature: Tensor | Positive = 1.0, seed: Tensor | int | None = None
) -> Tensor:
    """`count` class indices in place of the last axis, drawn with replacement from `softmax(logits / temperature)`."""
    expect(logits.ndim > 0 and logits.shape[-1] > 0, "at least one class", list(logits.shape), logits)
    # torch.multinomial asserts on the device when a probability is bad, and takes no noise of ours.
    wide = logits.detach().double()
    totals = (wide / setting(temperature, wide, Positive)).softmax(-1).cumsum(-1)
    totals = expect_values(totals, ~totals.isnan(), lambda: "log-probabilities with a finite maximum in each row")
    draws = noise((*logits.shape[:-1], count), totals.dtype, logits.device, seed) * totals[..., -1:]
    return torch.searchsorted(totals, draws, right=True).clamp(max=logits.shape[-1] - 1)


@core.op(random=True)
def random_shuffle(x: Tensor, seed: Tensor | int | None = None) -> Tensor:
    """The rows in a random order."""
    expect(x.ndim > 0, "a tensor with rows", "a scalar", x)
    return gather(x, noise(x.shape[:1], torch.float64, x.device, seed).argsort(stable=True))


@core.op(random=True, keeps_rows=X)
def dropout(
    x: Tensor,
    rate: Tensor | BelowOne = 0.5,
    training: bool = True,
    seed: Tensor | int | None = None,
    *,
    shared_axes: list[int] | None = None,
) -> Tensor:
    """Zeroes a share `rate` of the elements and scales up the rest. Without `training` it changes nothing.

    One draw holds for all of each of `shared_axes`: [2, 3] drops whole channels of images.
    """
    return dropped(x, rate, seed, shared_axes or [])[0] if training else x


def dropped(
    x: Tensor, rate: Tensor | float, seed: Tensor | int | None, shared_axes: list[int]
) -> tuple[Tensor, Tensor]:
    """`dropout` in training, and where it kept an element."""
    shared = distinct_axes(shared_axes, x.ndim)
    draws = noise([1 if axis in shared else size for axis, size in enumerate(x.shape)], x.dtype, x.device, seed)
    share = setting(rate, draws, BelowOne)
    kept = draws >= share
    return on_floats(lambda x: x * kept / setting(1 - share, x), x), kept
