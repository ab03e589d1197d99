"""Layers that are a product with a weight, or a look-up in one."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.arithmetic import add
from graphmill.ops.core.linear_algebra import einsum, matmul
from graphmill.ops.core.operands import expect_shape, expect_size, size_of
from graphmill.ops.core.precision import multiplying
from graphmill.ops.core.rows import from_rank
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import Arguments, core
from graphmill.ops.widening import common_dtype


def _units(given: Arguments) -> tuple[int | None]:
    return (size_of(given, "units", "weight", 0),)


def _table_shape(given: Arguments) -> tuple[int | None, ...]:
    return given["vocabulary"], given["units"]


@core.op(
    keeps_rows=from_rank(2, "x"),
    parameters={"weight": lambda given: (*_units(given), given["x"].shape[-1]), "bias": _units},
)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, units: Count | None = None) -> Tensor:
    """`x @ weight.T + bias` over the last axis, with a weight of [units, features]."""
    expect(weight.ndim == 2, "a weight of [units, features]", list(weight.shape), weight)
    expect_size("units", units, weight.shape[0], weight)
    fits = x.ndim > 0 and x.shape[-1] == weight.shape[1]
    expect(fits, f"a last axis of {weight.shape[1]}, as the weight has", x.shape, x)
    expect_shape(bias, weight.shape[0])
    if common_dtype(x, weight, weight if bias is None else bias).is_floating_point:
        return multiplying(F.linear, x, weight, bias)
    return matmul(x, weight.T) if bias is None else add(matmul(x, weight.T), bias)


@core.op(
    keeps_rows=from_rank(2, "x", "y"),
    parameters={"weight": lambda given: (*_units(given), given["x"].shape[-1], given["y"].shape[-1]), "bias": _units},
)
def bilinear(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None = None, *, units: Count | None = None) -> Tensor:
    """`x @ weight[k] @ y + bias[k]` for each unit k, over the last axes."""
    expect(x.ndim > 0 and y.ndim > 0 and x.shape[:-1] == y.shape[:-1], "the same leading axes in both", y.shape, y)
    expect(weight.ndim == 3, "a weight of [units, features of x, features of y]", list(weight.shape), weight)
    expect_shape(weight, units or weight.shape[0], x.shape[-1], y.shape[-1])
    expect_shape(bias, weight.shape[0])
    products = einsum(x, weight, y, equation="...i,kij,...j->...k")
    return products if bias is None else add(products, bias)


@core.op(keeps_rows=("indices",), parameters={"weight": _table_shape})
def embedding(
    indices: Tensor,
    weight: Tensor,
    *,
    vocabulary: Count | None = None,
    units: Count | None = None,
    padding_index: int | None = None,
) -> Tensor:
    """The row of a weight of [vocabulary, units] for each index. One that equals `padding_index` gives zeros."""
    is_whole = not indices.is_floating_point() and indices.dtype != torch.bool
    expect(is_whole, "integer indices", str(indices.dtype).removeprefix("torch."), indices)
    expect(weight.ndim == 2, "a weight of [vocabulary, units]", list(weight.shape), weight)
    expect_size("vocabulary", vocabulary, weight.shape[0], weight)
    expect_size("units", units, weight.shape[1], weight)
    if padding_index is None:
        return F.embedding(valid_index(indices, weight.shape[0], from_end=False), weight)
    is_padding = indices.long() == padding_index
    return embedding(torch.where(is_padding, 0, indices.long()), weight).masked_fill(is_padding[..., None], 0)


@core.op(keeps_rows=from_rank(2, "indices", "shares"), parameters={"weight": _table_shape})
def embedding_bag(
    indices: Tensor,
    weight: Tensor,
    shares: Tensor | None = None,
    *,
    vocabulary: Count | None = None,
    units: Count | None = None,
    padding_index: int | None = None,
    mode: Literal["sum", "mean", "max"] = "mean",
) -> Tensor:
    """Pools the embeddings along the last axis of `indices`, each times its share.

    Padding is left out, and an empty bag gives zeros.
    """
    expect(indices.ndim > 0, "indices with at least one axis", "a scalar", indices)
    expect_shape(shares, *indices.shape)
    rows = embedding(indices, weight, vocabulary=vocabulary, units=units, padding_index=padding_index)
    rows = rows if shares is None else rows * shares.to(rows.dtype)[..., None]
    if mode == "sum" or indices.shape[-1] == 0:
        return rows.sum(-2, dtype=rows.dtype)
    expect(weight.is_floating_point(), "floating-point numbers", weight.dtype, weight)
    counted = torch.ones_like(indices, dtype=torch.bool) if padding_index is None else indices.long() != padding_index
    counts = counted.sum(-1, keepdim=True)
    if mode == "mean":
        return rows.sum(-2) / counts.clamp(min=1)
    return rows.masked_fill(~counted[..., None], -math.inf).amax(-2).masked_fill(counts == 0, 0)
