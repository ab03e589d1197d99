"""Random numbers. They have Paddle's distributions, but not its streams. A seed of 0 means none."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values
from graphmill.ops.core.sampling import noise
from graphmill.ops.core.shapes import expect_sizes
from graphmill.ops.core.windows import Margin
from graphmill.ops.paddle.creation import with_batch_of
from graphmill.ops.paddle.operands import axis_of
from graphmill.ops.paddle.twins import twins
from graphmill.ops.schema import Device

_SHAPE = "ShapeTensor|ShapeTensorList|shape"


@twins("uniform", "uniform_random", f"{_SHAPE} min max", idle="diag_step diag_val", random=True)
def uniform(
    shape: list[int] | None,
    low: float = -1.0,
    high: float = 1.0,
    *,
    dtype: torch.dtype = torch.float32,
    seed: int = 0,
    diag_num: int = 0,
    device: Device,
) -> Tensor:
    expect(diag_num == 0, "a 'diag_num' of 0", diag_num)
    expect_sizes(shape or [])
    return (noise(shape or [], dtype, device, seed or None) * (high - low) + low).to(dtype)


@twins("gaussian", "gaussian_random", _SHAPE, random=True)
def gaussian(
    shape: list[int] | None,
    *,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    expect_sizes(shape or [])
    return (noise(shape or [], dtype, device, seed or None, normal=True) * std + mean).to(dtype)


@twins("", "uniform_random_batch_size_like", "Input", idle="diag_step diag_val", random=True)
def uniform_like(
    x: Tensor,
    *,
    shape: list[int],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    diag_num: int = 0,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    shape = with_batch_of(x, shape, input_dim_idx, output_dim_idx)
    return uniform(shape, min, max, dtype=dtype, seed=seed, diag_num=diag_num, device=device)


@twins("", "gaussian_random_batch_size_like", "Input", random=True)
def gaussian_like(
    x: Tensor,
    *,
    shape: list[int],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    shape = with_batch_of(x, shape, input_dim_idx, output_dim_idx)
    return gaussian(shape, mean=mean, std=std, seed=seed, dtype=dtype, device=device)


@twins("randint", "randint", _SHAPE, random=True)
def randint(
    shape: list[int] | None, *, low: int, high: int, dtype: torch.dtype = torch.int64, seed: int = 0, device: Device
) -> Tensor:
    expect(low < high, "'low' below 'high'", (low, high))
    return (uniform(shape, 0, high - low, dtype=torch.float64, seed=seed, device=device).long() + low).to(dtype)


@twins("randperm", "randperm", "", random=True)
def randperm(*, n: Margin, dtype: torch.dtype = torch.int64, seed: int = 0, device: Device) -> Tensor:
    return noise([n], torch.float64, device, seed or None).argsort().to(dtype)


@twins("bernoulli", "bernoulli", random=True)
def bernoulli(x: Tensor) -> Tensor:
    return (noise(x.shape, x.dtype, x.device, None) < x).to(x.dtype)


@twins("poisson", "poisson", random=True)
def poisson(x: Tensor) -> Tensor:
    return torch.poisson(expect_values(x, x >= 0, lambda: "rates of 0 or more"))


@twins("multinomial", "multinomial", "X num_samples", random=True)
def multinomial(x: Tensor, num_samples: int = 1, *, replacement: bool = False) -> Tensor:
    """Each row holds weights, which need not add up to 1."""
    x = expect_values(x, (x >= 0) & x.isfinite() & (x.sum(-1, keepdim=True) > 0), lambda: "weights to draw by")
    return torch.multinomial(x, num_samples, replacement)


@twins("", "sampling_id", random=True)
def sampling_id(x: Tensor, *, min: float = 0.0, max: float = 1.0, seed: int = 0, device: Device) -> Tensor:
    """For each row, the first position at which the running sum passes a random number."""
    drawn = uniform([x.shape[0], 1], min, max, seed=seed, device=device)
    return (x.cumsum(1) <= drawn).sum(1).clamp(max=x.shape[1] - 1)


@twins("gumbel_softmax", "gumbel_softmax", random=True)
def gumbel_softmax(x: Tensor, *, temperature: float = 1.0, hard: bool = False, axis: int = -1) -> Tensor:
    return torch.nn.functional.gumbel_softmax(x, temperature, hard, dim=axis_of(x, axis))


@twins("", "random_crop", "X Seed", random=True)
def random_crop(x: Tensor, _seed: Tensor | None = None, *, shape: list[Margin], startup_seed: int = 0) -> Tensor:
    """Crops the last axes, at another place for each index of the leading ones."""
    leading = x.ndim - len(shape)
    fits = leading >= 0 and all(new <= old for new, old in zip(shape, x.shape[leading:], strict=True))
    expect(fits, f"a tensor that holds {shape}", list(x.shape), x)
    shares = noise([len(shape), *x.shape[:leading], *[1] * len(shape)], torch.float64, x.device, startup_seed or None)
    for axis, size in enumerate(shape, leading):
        steps = torch.arange(size, device=x.device).reshape(-1, *[1] * (x.ndim - axis - 1))
        places = (shares[axis - leading] * (x.shape[axis] - size + 1)).long() + steps
        x = x.gather(axis, places.expand(*x.shape[:axis], size, *x.shape[axis + 1 :]))
    return x
