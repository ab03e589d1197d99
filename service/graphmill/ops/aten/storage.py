"""Ops whose meaning in torch involves memory: its layout, its device, or what was in it before.

A tensor here is only its values. Passes choose layouts freely, and no op may see past a tensor's own elements.
"""

import math
from typing import Any

import torch
from torch import Tensor

from graphmill.ops.aten.allowing import aten, kernel_of
from graphmill.ops.checks import expect


@kernel_of("alias alias_copy clone detach detach_copy lift_fresh lift_fresh_copy")
def unchanged(_: Any, self: Tensor) -> Tensor:
    return self


@kernel_of("contiguous")
def contiguous(_: Any, self: Tensor) -> Tensor:
    return self.contiguous()


@kernel_of("view.default view_copy.default _unsafe_view")
def view(_: Any, self: Tensor, size: list[int]) -> Tensor:
    return self.reshape(size)


@kernel_of("view_as")
def view_as(_: Any, self: Tensor, other: Tensor) -> Tensor:
    return self.reshape(other.shape)


@kernel_of("view.dtype view_copy.dtype")
def view_bits(_: Any, self: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype == torch.bool:
        return self.contiguous().view(torch.uint8) != 0  # kernels assume 0 or 1
    return self.contiguous().view(dtype)


@kernel_of("view_as_complex")
def view_as_complex(_: Any, self: Tensor) -> Tensor:
    expect(self.shape[-1:] == (2,), "pairs along the last axis", self.shape, self)
    return torch.complex(*self.unbind(-1))


@kernel_of("conj _conj _conj_physical")
def conjugate(_: Any, self: Tensor) -> Tensor:
    return self.conj_physical()


@kernel_of("to _to_copy type_as")
def convert(
    _: Any, self: Tensor, dtype: torch.dtype | None = None, other: Tensor | None = None, copy: bool = False
) -> Tensor:
    dtype = dtype if other is None else other.dtype
    return self if dtype is None or dtype == self.dtype else self.to(dtype)


@kernel_of("copy.default")
def copy(_: Any, self: Tensor, src: Tensor | float) -> Tensor:
    return src.to(self.dtype).expand(self.shape) if isinstance(src, Tensor) else torch.full_like(self, src)


@kernel_of("empty.memory_format empty_permuted empty_strided")
def empty(_: Any, size: list[int], dtype: torch.dtype | None, device: torch.device, **_layout: list[int]) -> Tensor:
    return torch.zeros(size, dtype=dtype, device=device)


@kernel_of("empty_like new_empty new_empty_strided")
def empty_like(
    _: Any, self: Tensor, dtype: torch.dtype | None, size: list[int] | None = None, **_layout: Any
) -> Tensor:
    return self.new_zeros(self.shape if size is None else size, dtype=dtype)


@kernel_of("as_strided as_strided_copy")
def as_strided(_: Any, self: Tensor, **window: Any) -> Tensor:
    places = _strided_places(self, **window)
    return self.flatten().index_select(0, places.flatten()).reshape(places.shape)


@kernel_of("as_strided_scatter")
def as_strided_scatter(_: Any, self: Tensor, src: Tensor, **window: Any) -> Tensor:
    places = _strided_places(self, **window)
    expect(src.shape == places.shape, "values with the shape of the view", src.shape, src)
    return self.flatten().scatter(0, places.flatten(), src.flatten().to(self.dtype)).reshape(self.shape)


def _strided_places(x: Tensor, size: list[int], stride: list[int], storage_offset: int | None) -> Tensor:
    """As if `x` were contiguous, and alone in its storage."""
    start = storage_offset or 0
    expect(len(size) == len(stride), "one stride for each size", (size, stride))
    numbers = (*size, *stride, start)
    expect(all(each >= 0 for each in numbers), "no negative size, stride or offset", numbers)
    if math.prod(size) == 0:
        return x.new_zeros(size, dtype=torch.int64)
    last = start + sum((count - 1) * step for count, step in zip(size, stride, strict=True))
    expect(last < x.numel(), f"a view within the tensor's {x.numel()} elements", f"one up to element {last}", x)
    places = x.new_full((), start, dtype=torch.int64)
    for count, step in zip(size, stride, strict=True):
        places = places[..., None] + torch.arange(count, device=x.device) * step
    return places


@aten.op("fill_diagonal.default")
def fill_diagonal(self: Tensor, fill_value: bool | int | float, wrap: bool = False) -> Tensor:
    """The pure form of `fill_diagonal_`, which torch lacks."""
    expect(self.ndim == 2, "a matrix", self.shape, self)
    rows, columns = (torch.arange(size, device=self.device) for size in self.shape)
    return self.masked_fill((rows % (self.shape[1] + 1) if wrap else rows)[:, None] == columns, fill_value)
