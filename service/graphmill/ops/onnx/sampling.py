"""The ops that draw random numbers, and Dropout."""

import sys
from typing import Annotated, Literal

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect, expect_values
from graphmill.ops.core.sampling import (
    dropped,
    random_bernoulli,
    random_categorical,
    random_normal,
    random_uniform,
)
from graphmill.ops.core.shapes import Size
from graphmill.ops.onnx.dtypes import ElementType, torch_dtype
from graphmill.ops.registry import onnx
from graphmill.ops.schema import Device, OutputCount
from graphmill.ops.values import Strings

type FloatType = Literal[1, 10, 11, 16]
type Seed = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]


def _whole(seed: float | None) -> int | None:
    return None if seed is None else int(seed)


@onnx.op("RandomUniform", random=True)
def onnx_random_uniform(
    *,
    shape: list[Size],
    low: float = 0.0,
    high: float = 1.0,
    dtype: FloatType = 1,
    seed: Seed | None = None,
    device: Device,
) -> Tensor:
    return random_uniform(shape, low=low, high=high, dtype=torch_dtype(dtype), seed=_whole(seed), device=device)


@onnx.op("RandomNormal", random=True)
def onnx_random_normal(
    *,
    shape: list[Size],
    mean: float = 0.0,
    scale: float = 1.0,
    dtype: FloatType = 1,
    seed: Seed | None = None,
    device: Device,
) -> Tensor:
    return random_normal(shape, mean=mean, std=scale, dtype=torch_dtype(dtype), seed=_whole(seed), device=device)


@onnx.op("RandomUniformLike", random=True)
def onnx_random_uniform_like(
    input: Tensor | Strings,
    *,
    low: float = 0.0,
    high: float = 1.0,
    dtype: FloatType | None = None,
    seed: Seed | None = None,
    device: Device,
) -> Tensor:
    shape = list(input.shape)
    return random_uniform(shape, low=low, high=high, dtype=_dtype(dtype, input), seed=_whole(seed), device=device)


@onnx.op("RandomNormalLike", random=True)
def onnx_random_normal_like(
    input: Tensor | Strings,
    *,
    mean: float = 0.0,
    scale: float = 1.0,
    dtype: FloatType | None = None,
    seed: Seed | None = None,
    device: Device,
) -> Tensor:
    shape = list(input.shape)
    return random_normal(shape, mean=mean, std=scale, dtype=_dtype(dtype, input), seed=_whole(seed), device=device)


def _dtype(code: int | None, like: Tensor | Strings) -> torch.dtype:
    if code is not None:
        return torch_dtype(code)
    if not isinstance(like, Tensor):
        raise Mismatch("numbers, or the attribute 'dtype'", "strings", like)
    return like.dtype


@onnx.op("Bernoulli", since=15, random=True)
def onnx_bernoulli(input: Tensor, *, dtype: ElementType | None = None, seed: Seed | None = None) -> Tensor:
    """One with each element's probability, and zero otherwise."""
    return random_bernoulli(input, _whole(seed), dtype=_dtype(dtype, input))


@onnx.op("Multinomial", since=7, random=True)
def onnx_multinomial(
    input: Tensor, *, dtype: Literal[6, 7] = 6, sample_size: Size = 1, seed: Seed | None = None
) -> Tensor:
    """Class indices drawn with replacement, for each row of unnormalized log-probabilities."""
    expect(input.ndim == 2 and input.shape[1] > 0, "a matrix with at least one class", list(input.shape), input)
    return random_categorical(input, sample_size, seed=_whole(seed)).to(torch_dtype(dtype))


@onnx.op("Dropout", since=12, random=True)
def onnx_dropout(
    data: Tensor,
    ratio: Tensor | float = 0.5,
    training_mode: bool = False,
    *,
    seed: int | None = None,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """In training mode, zeroes a share `ratio` of the elements and scales up the rest. Otherwise changes nothing."""
    if not training_mode:
        return onnx_dropout_10(data, outputs=outputs)
    share = torch.as_tensor(ratio, dtype=torch.float64, device=data.device).reshape(())
    share = expect_values(share, (share >= 0) & (share < 1), lambda: "a ratio from 0 to below 1")
    return dropped(data, share, seed, [])


@onnx.op("Dropout", since=10)
def onnx_dropout_10(data: Tensor, *, ratio: float = 0.5, outputs: OutputCount) -> tuple[Tensor, ...]:
    """Changes nothing, since this version has no training mode."""
    return (data, torch.ones_like(data, dtype=torch.bool)) if outputs > 1 else (data,)


@onnx.op("Dropout", since=7)
def onnx_dropout_7(data: Tensor, *, ratio: float = 0.5, outputs: OutputCount) -> tuple[Tensor, ...]:
    """Changes nothing, since this version has no training mode. The mask has the dtype of the data."""
    return (data, torch.ones_like(data)) if outputs > 1 else (data,)


@onnx.op("Dropout", random=True)
def onnx_dropout_1(
    data: Tensor, *, is_test: bool = False, ratio: float = 0.5, outputs: OutputCount
) -> tuple[Tensor, ...]:
    """Trains unless `is_test` is set. The mask has the dtype of the data."""
    return tuple(each.to(data.dtype) for each in onnx_dropout(data, ratio, not is_test, outputs=outputs))
