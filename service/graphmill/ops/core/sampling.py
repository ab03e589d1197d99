"""Random numbers.

With a seed, an op gives the same numbers on every run, device and tier: those of NumPy's `RandomState`, which ONNX's
reference uses. A generator that advanced would make one request's answer depend on the requests before it.
"""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.arithmetic import scale
from graphmill.ops.registry import core
from graphmill.ops.schema import Device
from graphmill.ops.widening import cast

type Size = Annotated[int, msgspec.Meta(ge=0)]


# As a custom op, it is one node of a trace and its sizes stay symbolic.
@torch.library.custom_op("graphmill::seeded_noise", mutates_args=())
def _seeded_noise(shape: Sequence[int], seed: int, normal: bool) -> Tensor:
    generator = np.random.RandomState(seed)
    return torch.from_numpy((generator.standard_normal if normal else generator.random_sample)(tuple(shape)))


@_seeded_noise.register_fake
def _seeded_noise_shape(shape: Sequence[int], seed: int, normal: bool) -> Tensor:
    return torch.empty(shape, dtype=torch.float64)


def noise(
    shape: Sequence[int], dtype: torch.dtype, device: torch.device, seed: int | None, *, normal: bool = False
) -> Tensor:
    """Uniform on [0, 1), or standard normal. It is at least as precise as `dtype` and as float32."""
    if seed is not None:
        numbers: Tensor = _seeded_noise(shape, seed % 2**32, normal)
        return numbers.to(device)
    wide = torch.float64 if dtype == torch.float64 else torch.float32
    return (torch.randn if normal else torch.rand)(shape, dtype=wide, device=device)


@core.op(random=True)
def random_uniform(
    shape: list[Size],
    *,
    low: float = 0.0,
    high: float = 1.0,
    dtype: torch.dtype = torch.float32,
    seed: int | None = None,
    device: Device,
) -> Tensor:
    """Numbers spread evenly from `low` to `high`. A seed makes every run give the same ones."""
    return _spread(noise(shape, dtype, device, seed), high - low, low, dtype)


@core.op(random=True)
def random_normal(
    shape: list[Size],
    *,
    mean: float = 0.0,
    std: float = 1.0,
    dtype: torch.dtype = torch.float32,
    seed: int | None = None,
    device: Device,
) -> Tensor:
    """Normally distributed numbers. A seed makes every run give the same ones."""
    return _spread(noise(shape, dtype, device, seed, normal=True), std, mean, dtype)


def _spread(numbers: Tensor, width: float, offset: float, dtype: torch.dtype) -> Tensor:
    expect(dtype.is_floating_point, "a floating-point dtype", str(dtype).removeprefix("torch."))
    return cast(scale(numbers, width, offset), dtype)
