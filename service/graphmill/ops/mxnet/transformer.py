"""The products of attention over [steps, batch, heads * projections * size], where each head's projections adjoin."""

import math

from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.linear_algebra import matmul
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count
from graphmill.ops.mxnet.dialect import mxnet


@mxnet.op("_contrib_div_sqrt_dim")
def div_sqrt_dim(data: Tensor) -> Tensor:
    """Divides by the square root of the last axis's size."""
    expect(data.ndim > 0, "at least one axis", "a scalar", data)
    return data / math.sqrt(int(data.shape[-1]))


@mxnet.op("_contrib_interleaved_matmul_selfatt_qk")
def selfatt_qk(queries_keys_values: Tensor, *, heads: Count) -> Tensor:
    """Scaled scores of [batch * heads, steps, steps]."""
    queries, keys, _ = _projections(queries_keys_values, heads, 3)
    return _scores(queries, keys)


@mxnet.op("_contrib_interleaved_matmul_selfatt_valatt")
def selfatt_valatt(queries_keys_values: Tensor, attention: Tensor, *, heads: Count) -> Tensor:
    """The values weighted by `attention`, as [steps, batch, heads * size]."""
    return _weighted(attention, _projections(queries_keys_values, heads, 3)[2])


@mxnet.op("_contrib_interleaved_matmul_encdec_qk")
def encdec_qk(queries: Tensor, keys_values: Tensor, *, heads: Count) -> Tensor:
    """Scaled scores of [batch * heads, steps of the queries, steps of the keys]."""
    keys = _projections(keys_values, heads, 2)[0]
    expect_shape(queries, *queries.shape[:1], keys.shape[0], heads * keys.shape[3])
    return _scores(_projections(queries, heads, 1)[0], keys)


@mxnet.op("_contrib_interleaved_matmul_encdec_valatt")
def encdec_valatt(keys_values: Tensor, attention: Tensor, *, heads: Count) -> Tensor:
    """The values weighted by `attention`, as [steps of the queries, batch, heads * size]."""
    return _weighted(attention, _projections(keys_values, heads, 2)[1])


def _projections(x: Tensor, heads: int, count: int) -> tuple[Tensor, ...]:
    """Each as [batch, heads, steps, size]."""
    fits = x.ndim == 3 and x.shape[2] % (heads * count) == 0
    expect(fits, f"steps, batch, and features that split into {heads * count} parts", list(x.shape), x)
    return x.reshape(*x.shape[:2], heads, count, x.shape[2] // (heads * count)).permute(3, 1, 2, 0, 4).unbind()


def _scores(queries: Tensor, keys: Tensor) -> Tensor:
    return matmul(div_sqrt_dim(queries), keys.mT).flatten(0, 1)


def _weighted(attention: Tensor, values: Tensor) -> Tensor:
    batch, heads, steps, _ = values.shape
    expect_shape(attention, batch * heads, *attention.shape[1:2], steps)
    return matmul(attention.reshape(batch, heads, attention.shape[1], steps), values).permute(2, 0, 1, 3).flatten(2)
