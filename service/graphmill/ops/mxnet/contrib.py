"""The small ops of MXNet's contrib package."""

from dataclasses import replace
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect, valid_axis, valid_index
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import owners
from graphmill.ops.core.sparse import to_csr
from graphmill.ops.core.windows import Count
from graphmill.ops.mxnet.declaring import op
from graphmill.ops.values import Sparse


@op("_contrib_arange_like _npx_arange_like")
def arange_like(
    data: Tensor, *, start: float = 0.0, step: float = 1.0, repeat: Count = 1, axis: int | None = None
) -> Tensor:
    """Evenly spaced values in the shape of `data`, or as many as one of its axes has."""
    count = data.numel() if axis is None else data.shape[valid_axis(axis, data.ndim)]
    if not data.is_floating_point():
        start, step = int(start), int(step)
    places = torch.arange(count, device=data.device) // repeat
    values = (places.to(torch.promote_types(data.dtype, places.dtype)) * step + start).to(data.dtype)
    return values.reshape(data.shape) if axis is None else values


@op("_contrib_index_array")
def index_array(data: Tensor, *, axes: list[int] | None = None) -> Tensor:
    """Each element's own index along `axes`, by default along all, on a new last axis."""
    chosen = range(data.ndim) if axes is None else [valid_axis(axis, data.ndim) for axis in axes]
    indices = [
        torch.arange(data.shape[axis], device=data.device).reshape(-1, *[1] * (data.ndim - axis - 1)).expand_as(data)
        for axis in chosen
    ]
    return torch.stack(indices, -1) if indices else data.new_zeros(*data.shape, 0, dtype=torch.int64)


@op("_contrib_index_copy")
def index_copy(old_tensor: Tensor, index_vector: Tensor, new_tensor: Tensor) -> Tensor:
    """`old_tensor` with some rows replaced. The last one wins where indices repeat."""
    expect(old_tensor.ndim > 0 and index_vector.ndim == 1, "rows, and a vector of indices", index_vector.shape)
    expect_shape(new_tensor, index_vector.shape[0], *old_tensor.shape[1:])
    count, rows = old_tensor.shape[0], valid_index(index_vector, old_tensor.shape[0], from_end=False)
    places = torch.arange(count + rows.shape[0], device=old_tensor.device)
    return torch.cat([old_tensor, new_tensor])[places[:count].scatter_reduce(0, rows, places[count:], "amax")]


@op("_contrib_boolean_mask _npi_boolean_mask")
def boolean_mask(data: Tensor, index: Tensor, *, axis: int = 0) -> Tensor:
    """The rows whose entry of `index` is not zero."""
    expect(axis == 0 and data.ndim > 0, "a mask along axis 0", axis)
    expect_shape(index, data.shape[0])
    return data[index != 0]


@op("_contrib_allclose")
def allclose(a: Tensor, b: Tensor, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True) -> Tensor:
    """A uint8 scalar: 1 if all elements are close, and otherwise 0."""
    expect_shape(b, *a.shape)
    is_close = (a == b) | ((a - b).abs() <= atol + rtol * b.abs())
    return (is_close | (a.isnan() & b.isnan()) if equal_nan else is_close).all().to(torch.uint8)


@op("_contrib_quadratic")
def quadratic(data: Tensor, *, a: float = 0.0, b: float = 0.0, c: float = 0.0) -> Tensor:
    """`a * data**2 + b * data + c`."""
    return (data * (a * data + b) + c).to(data.dtype)


def _with_gradient(values: Tensor, source: Tensor, factor: float = 1) -> Tensor:
    """`values`, whose gradient with respect to `source` is `factor`."""
    if not source.is_floating_point():
        return values
    return values.detach() + torch.where(source.isfinite(), source - source.detach(), 0) * factor


@op("_contrib_gradientmultiplier")
def gradient_multiplier(data: Tensor, *, scalar: float = 1.0, is_int: bool = True) -> Tensor:
    """Its input, with the gradient times `scalar`."""
    return _with_gradient(data, data, scalar)


@op("_contrib_round_ste _sparse__contrib_round_ste")
def round_ste(data: Tensor) -> Tensor:
    """Rounds halves away from zero, and passes the gradient on unchanged."""
    if not data.is_floating_point():
        return data
    return _with_gradient(torch.where(data.frac().abs() == 0.5, data + data.frac(), data.round()), data)


@op("_contrib_sign_ste _sparse__contrib_sign_ste")
def sign_ste(data: Tensor) -> Tensor:
    """The sign, which passes the gradient on unchanged."""
    return _with_gradient(data.sign(), data)


@op("_contrib_fft")
def fft(data: Tensor, *, compute_size: int = 128) -> Tensor:
    """The Fourier transform of the last axis, with real and imaginary parts in turn."""
    return torch.view_as_real(torch.fft.fft(data)).flatten(-2)


@op("_contrib_ifft")
def ifft(data: Tensor, *, compute_size: int = 128) -> Tensor:
    """The real part of the inverse of `_contrib_fft`, not divided by the length."""
    expect(data.ndim > 0 and data.shape[-1] % 2 == 0, "a last axis of pairs", list(data.shape), data)
    spectrum = torch.fft.ifft(torch.complex(data[..., ::2], data[..., 1::2]), norm="forward")
    return torch.view_as_real(spectrum)[..., 0]


@op("_contrib_count_sketch")
def count_sketch(data: Tensor, h: Tensor, s: Tensor, *, out_dim: Count, processing_batch_size: int = 32) -> Tensor:
    """Adds each feature, times its sign in `s`, to the output that `h` names for it."""
    for each in (h, s):
        expect_shape(each, 1, *data.shape[-1:])
    places = valid_index(h[0], out_dim, from_end=False).expand_as(data)
    return data.new_zeros(*data.shape[:-1], out_dim).scatter_add(-1, places, data * s[0])


@op("_contrib_hawkesll", outputs=("output", "out_state"))
def hawkesll(
    lda: Tensor,
    alpha: Tensor,
    beta: Tensor,
    state: Tensor,
    lags: Tensor,
    marks: Tensor,
    valid_length: Tensor,
    max_time: Tensor,
) -> tuple[Tensor, Tensor]:
    """The log likelihood of each sequence under one Hawkes process for each mark, and the state at `max_time`."""
    expect(lda.ndim == lags.ndim == 2, "matrices of intensities and of lags", [lda.shape, lags.shape])
    (batch, kinds), steps = lda.shape, lags.shape[1]
    shapes = (kinds,), (kinds,), (batch, kinds), (batch, steps), (batch, steps), (batch,), (batch,)
    for each, shape in zip((alpha, beta, state, lags, marks, valid_length, max_time), shapes, strict=True):
        expect_shape(each, *shape)
    happens = torch.arange(steps, device=lda.device) < valid_length[:, None]
    marked = valid_index(marks * happens, kinds, from_end=False)[..., None] == torch.arange(kinds, device=lda.device)
    last, total = torch.zeros_like(lda), torch.zeros_like(lda)

    def until(time: Tensor) -> tuple[Tensor, Tensor]:
        """The state by then, and the intensity summed since each mark's last event."""
        decayed = state * (-beta * (time[:, None] - last)).exp()
        return decayed, lda * (time[:, None] - last) + alpha * (state - decayed)

    for time, is_hit in zip(lags.cumsum(1).unbind(1), (marked & happens[..., None]).unbind(1), strict=True):
        decayed, spent = until(time)
        total = total + torch.where(is_hit, (lda + alpha * beta * decayed).log() - spent, 0)
        state, last = torch.where(is_hit, 1 + decayed, state), torch.where(is_hit, time[:, None], last)
    decayed, spent = until(max_time)
    return (total - spent).sum(1), decayed


def _entries(data: Tensor | Sparse) -> tuple[Sparse, Tensor]:
    """A CSR matrix, and the row of each value that it stores."""
    matrix = data if isinstance(data, Sparse) else to_csr(data)
    if matrix.indptr is None:
        raise Mismatch("a CSR matrix", "a row-sparse tensor", data)
    return matrix, owners(matrix.indptr, matrix.values.shape[0])


@op("_contrib_getnnz")
def getnnz(data: Tensor | Sparse, *, axis: Literal[0, 1] | None = None) -> Tensor:
    """How many values a CSR matrix stores: in all, in each column (axis 0) or in each row."""
    matrix, rows = _entries(data)
    places, size = {None: (rows * 0, 1), 0: (matrix.indices, matrix.shape[1]), 1: (rows, matrix.shape[0])}[axis]
    return rows.new_zeros(size).index_add(0, places, torch.ones_like(places))


@op("_contrib_edge_id")
def edge_id(data: Tensor | Sparse, u: Tensor, v: Tensor) -> Tensor:
    """What a CSR matrix stores in each row of `u` and column of `v`, or -1."""
    matrix, rows = _entries(data)
    expect_shape(v, *u.shape)
    height, width = matrix.shape
    stored, order = (rows * width + matrix.indices).sort(stable=True)
    wanted = torch.where((v >= 0) & (v < width), valid_index(u, height, from_end=False) * width + v.long(), -1)
    places = torch.searchsorted(stored, wanted)
    is_found = F.pad(stored, (0, 1), value=-2)[places] == wanted
    return torch.where(is_found, F.pad(matrix.values[order], (0, 1))[places], -1)


@op("_contrib_dgl_adjacency")
def dgl_adjacency(data: Tensor | Sparse) -> Sparse:
    """A CSR matrix with a float32 1 for each value that `data` stores."""
    matrix = _entries(data)[0]
    return replace(matrix, values=torch.ones_like(matrix.values, dtype=torch.float32))
