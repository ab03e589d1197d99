"""Ops that make a tensor from their attributes."""

import math

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.mxnet.conversions import filled
from graphmill.ops.mxnet.declaring import Positive, Size, op, variant
from graphmill.ops.mxnet.dialect import NUMPY_SEMANTICS
from graphmill.ops.schema import Device
from graphmill.ops.widening import cast


def _constant(
    number: float,
    is_classic: bool,
    *,
    shape: list[Size] | None = None,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    is_known = not is_classic or (bool(shape) and 0 not in (shape or ()))
    expect(is_known, "a shape with known sizes (without NumPy semantics, 0 means unknown)", shape)
    return filled(shape or (), number, dtype, device)


def _full(
    is_classic: bool,
    *,
    shape: list[Size] | None = None,
    dtype: torch.dtype = torch.float32,
    value: float,
    device: Device,
) -> Tensor:
    return _constant(value, is_classic, shape=shape, dtype=dtype, device=device)


for _since, _is_classic in ((1, True), (NUMPY_SEMANTICS, False)):
    op("_zeros", since=_since)(variant(_constant, 0, _is_classic))
    op("_zeros_without_dtype", since=_since)(variant(_constant, 0, _is_classic))
    op("_ones", since=_since)(variant(_constant, 1, _is_classic))
    op("_full _npi_full", since=_since)(variant(_full, _is_classic))
op("_npi_zeros")(variant(_constant, 0, False))
op("_npi_ones")(variant(_constant, 1, False))


@op("_npi_full_like")
def full_like(a: Tensor, *, fill_value: float, dtype: torch.dtype | None = None) -> Tensor:
    return filled(a.shape, fill_value, dtype or a.dtype, a.device)


def _steps(count: int, device: torch.device) -> Tensor:
    return torch.arange(count, dtype=torch.float64, device=device)


@op("_arange")
@op("_npi_arange")
def arange(
    *,
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: Positive = 1,
    infer_range: bool = False,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    """The numbers from `start` up to `stop`, or from 0 up to `start`, each `repeat` times."""
    expect(stop is not None or not infer_range, "a 'stop', which 'infer_range' cannot stand in for", None)
    start, stop = (0, start) if stop is None else (start, stop)
    expect(step != 0 and math.isfinite((stop - start) / step), "finite bounds, and a step other than 0", step)
    steps = _steps(max(math.ceil((stop - start) / step), 0), device).repeat_interleave(repeat)
    return cast(start + steps * step if dtype.is_floating_point else int(start) + steps.long() * int(step), dtype)


@op("_linspace _npi_linspace")
def linspace(
    *, start: float, stop: float, num: Size, endpoint: bool = True, dtype: torch.dtype = torch.float32, device: Device
) -> Tensor:
    """`num` evenly spaced numbers."""
    return cast(start + _steps(num, device) * ((stop - start) / max(num - endpoint, 1)), dtype)


@op("_npi_logspace")
def logspace(
    *,
    start: float,
    stop: float,
    num: Size,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    """`base` to the power of `num` evenly spaced numbers."""
    powers = linspace(start=start, stop=stop, num=num, endpoint=endpoint, dtype=torch.float64, device=device)
    return cast(torch.pow(base, powers), dtype)


@op("_npi_eye")
def numpy_eye(
    *, N: Size, M: Size | None = None, k: int = 0, dtype: torch.dtype = torch.float32, device: Device
) -> Tensor:
    """An N by M matrix with ones on diagonal `k`."""
    rows, columns = (torch.arange(size, device=device) for size in (N, N if M is None else M))
    return cast(columns - rows[:, None] == k, dtype)


@op("_eye")
def eye(*, N: Size, M: Size = 0, k: int = 0, dtype: torch.dtype = torch.float32, device: Device) -> Tensor:
    """An N by M matrix with ones on diagonal `k`. It is square if M is 0."""
    return numpy_eye(N=N, M=M or N, k=k, dtype=dtype, device=device)


@op("_npi_identity")
def identity(*, shape: list[Size], dtype: torch.dtype = torch.float32, device: Device) -> Tensor:
    expect(len(shape) == 2, "the two sizes of a matrix", shape)
    return numpy_eye(N=shape[0], M=shape[1], dtype=dtype, device=device)


@op("_npi_indices")
def indices(*, dimensions: list[Size], dtype: torch.dtype = torch.int32, device: Device) -> Tensor:
    """For each axis of a grid, every element's coordinate on it."""
    if not dimensions:
        return torch.zeros(0, dtype=dtype, device=device)
    axes = [torch.arange(size, device=device) for size in dimensions]
    return cast(torch.stack(torch.meshgrid(axes, indexing="ij")), dtype)


@op("_npi_diag_indices_from")
def diag_indices_from(data: Tensor) -> Tensor:
    """For each axis, the coordinates of the main diagonal."""
    is_cube = data.ndim >= 2 and all(size == data.shape[0] for size in data.shape)
    expect(is_cube, "two or more axes of one size", list(data.shape), data)
    return torch.arange(data.shape[0], device=data.device).repeat(data.ndim, 1)


def _window(weights: tuple[float, ...], *, M: int, dtype: torch.dtype = torch.float32, device: Device) -> Tensor:
    """A symmetric window of M points."""
    if M <= 1:
        return torch.ones(max(M, 0), dtype=dtype, device=device)
    angles = _steps(M, device) * (2 * math.pi / (M - 1))
    return cast(torch.stack([weight * (turns * angles).cos() for turns, weight in enumerate(weights)]).sum(0), dtype)


op("_npi_hanning")(variant(_window, (0.5, -0.5)))
op("_npi_hamming")(variant(_window, (0.54, -0.46)))
op("_npi_blackman")(variant(_window, (0.42, -0.5, 0.08)))
