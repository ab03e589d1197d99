"""ONNX's ops that store small codes densely in bytes or 32-bit words, lowest bits first."""

from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.onnx.dtypes import torch_dtype
from graphmill.ops.registry import onnx

_Bits = Annotated[int, msgspec.Meta(ge=1, le=8)]
_Radix = Annotated[int, msgspec.Meta(ge=2, le=256)]
_GroupSize = Annotated[int, msgspec.Meta(ge=1, le=62)]


@onnx.op("Pack", since=29)
def pack(
    X: Tensor,
    *,
    axis: int = -1,
    bits: _Bits | None = None,
    radix: _Radix | None = None,
    group_size: _GroupSize | None = None,
    output_type: Literal[2, 12] = 2,
) -> Tensor:
    """Pack codes along `axis`: `bits` each, or `group_size` digits of base `radix` to a number."""
    expect(X.dtype == torch.uint8, "uint8 codes", X.dtype, X)
    radix, group_size, width = _layout(bits, radix, group_size)
    axis, dtype = valid_axis(axis, X.ndim), torch_dtype(output_type)
    length, word = X.shape[axis], 8 * dtype.itemsize
    groups = _runs(length, group_size)
    digits = F.pad(X.movedim(axis, -1), (0, groups * group_size - length)).unflatten(-1, (groups, group_size))
    numbers = (digits * radix ** torch.arange(group_size, device=X.device)).sum(-1)
    return _recut(numbers, width, word, _runs(groups * width, word)).to(dtype).movedim(-1, axis)


@onnx.op("Unpack", since=29)
def unpack(
    X: Tensor,
    count: Annotated[int, msgspec.Meta(ge=0)],
    *,
    axis: int = -1,
    bits: _Bits | None = None,
    radix: _Radix | None = None,
    group_size: _GroupSize | None = None,
) -> Tensor:
    """The first `count` codes along `axis`, from what Pack made of them."""
    expect(X.dtype in (torch.uint8, torch.uint32), "uint8 or uint32 words", X.dtype, X)
    radix, group_size, width = _layout(bits, radix, group_size)
    axis, word, groups = valid_axis(axis, X.ndim), 8 * X.dtype.itemsize, _runs(count, group_size)
    expect(X.shape[axis] == _runs(groups * width, word), "as many words as 'count' codes fill", X.shape[axis], X)
    numbers = _recut(X.movedim(axis, -1).long(), word, width, groups)
    digits = numbers[..., None] // radix ** torch.arange(group_size, device=X.device) % radix
    return digits.to(torch.uint8).flatten(-2)[..., :count].movedim(-1, axis)


def _layout(bits: int | None, radix: int | None, group_size: int | None) -> tuple[int, int, int]:
    """The radix, the digits in a group, and the bits that a group takes."""
    given = {"bits": bits, "radix": radix, "group_size": group_size}
    names = [name for name, value in given.items() if value is not None]
    expect(names in (["bits"], ["radix", "group_size"]), "either 'bits', or 'radix' and 'group_size'", names)
    radix, group_size = radix or 1 << (bits or 0), group_size or 1
    expect(radix**group_size < 2**63, "a group that fits 63 bits", f"{group_size} digits of base {radix}")
    return radix, group_size, (radix**group_size - 1).bit_length()


def _runs(length: int, run: int) -> int:
    return (length + run - 1) // run


def _recut(fields: Tensor, width: int, new_width: int, count: int) -> Tensor:
    """Reads the last axis as one stream of bits, `width` to a field, and cuts `count` fields of `new_width`."""
    overlapped = _runs(new_width - 1, width) + 1
    fields = F.pad(fields, (0, overlapped))
    starts = torch.arange(count, device=fields.device) * new_width
    result = fields.index_select(-1, starts // width) >> starts % width
    for later in range(1, overlapped):
        shift = (later * width - starts % width).clamp(max=63)
        result = result | fields.index_select(-1, starts // width + later) << shift
    return result & ((1 << new_width) - 1)
