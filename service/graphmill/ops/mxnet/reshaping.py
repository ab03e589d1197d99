"""Ops that give the same elements another shape. MXNet's shapes hold codes that refer to the input's sizes."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import shapes as core
from graphmill.ops.mxnet.conversions import at_least_1d
from graphmill.ops.mxnet.declaring import op, variant

_CLASSIC_CODES = {0: "copy", -2: "rest", -3: "merge", -4: "split"}
_NUMPY_CODES = {-2: "copy", -3: "skip", -4: "rest", -5: "merge", -6: "split"}
_SIZES_READ = {"copy": 1, "skip": 1, "split": 1, "merge": 2}


def _reshaped(x: Tensor, shape: Sequence[int], codes: dict[int, str], reverse: bool = False) -> Tensor:
    direction = -1 if reverse else 1
    old, wanted, new = list(x.shape)[::direction], iter(shape[::direction]), list[int]()
    for size in wanted:
        meaning = codes.get(size, "size")
        count = len(old) if meaning == "rest" else _SIZES_READ.get(meaning, 1)
        read, old = old[:count], old[count:]
        expect(meaning == "size" or len(read) == count, "enough axes for the codes in the shape", list(x.shape), x)
        if meaning == "size":
            expect(size >= -1, "sizes or known codes in the shape", size)
            new.append(size)
        elif meaning == "split":
            new += _split(read[0], list(itertools.islice(wanted, 2)))
        elif meaning == "skip":
            expect(read[0] == 1, "size 1 on the axis that -3 skips", list(x.shape), x)
        else:
            new += [math.prod(read)] if meaning == "merge" else read
    return x.reshape(new[::direction])


def _split(size: int, parts: list[int]) -> list[int]:
    expect(len(parts) == 2 and min(parts) >= -1 and max(parts) > 0, "two sizes to split an axis into", parts)
    parts = [size // max(parts) if part == -1 else part for part in parts]
    expect(math.prod(parts) == size, f"two sizes whose product is {size}", parts)
    return parts


@op("Reshape reshape", moves=("data",))
def reshape(
    data: Tensor,
    *,
    shape: list[int] | None = None,
    reverse: bool = False,
    target_shape: list[int] | None = None,
    keep_highest: bool = False,
) -> Tensor:
    """In `shape`, 0 copies a size, -1 fits, -2 copies the rest, -3 merges two, and -4 splits one into the next two.

    `reverse` matches them from the right. In the older `target_shape`, 0 fits.
    """
    if shape:
        return _reshaped(data, shape, _CLASSIC_CODES, reverse)
    expect(bool(target_shape) or data.numel() == 1, "a 'shape'", "none")
    sizes = [size or -1 for size in target_shape or ()]
    return data.reshape([data.shape[0], *sizes[1:]] if keep_highest else sizes)


@op("_npx_reshape _npi_reshape", moves=("a",))
def coded_reshape(a: Tensor, *, newshape: list[int], reverse: bool = False, order: Literal["C"] = "C") -> Tensor:
    """-1 fits, -2 copies a size, -3 skips a 1, -4 copies the rest, -5 merges two, and -6 splits one."""
    return _reshaped(a, newshape, _NUMPY_CODES, reverse)


@op("_np_reshape", moves=("a",))
def numpy_reshape(a: Tensor, *, newshape: list[int], order: Literal["C"] = "C") -> Tensor:
    return _reshaped(a, newshape, {})


@op("reshape_like _npx_reshape_like")
def reshape_like(
    lhs: Tensor,
    rhs: Tensor,
    *,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> Tensor:
    """`lhs` with a run of its sizes replaced by a run of those of `rhs`; by default, all by all."""
    sizes = list(lhs.shape)
    sizes[lhs_begin:lhs_end] = rhs.shape[rhs_begin:rhs_end]
    return lhs.reshape(sizes)


@op("Flatten flatten _npx_batch_flatten", moves=("data",))
def flatten(data: Tensor) -> Tensor:
    """One row per sample."""
    return core.flatten(data, axis=1)


@op("expand_dims _npi_expand_dims", moves=("data",))
def expand_dims(data: Tensor, *, axis: int) -> Tensor:
    return core.unsqueeze(data, [axis])


@op("_np_squeeze", moves=("a",))
def numpy_squeeze(a: Tensor, *, axis: list[int] | None = None) -> Tensor:
    return a if axis == [] or a.ndim == 0 else core.squeeze(a, axis)


@op("squeeze", moves=("data",))
def squeeze(data: Tensor, *, axis: list[int] | None = None) -> Tensor:
    """Removes axes of size 1, but leaves at least one axis."""
    return at_least_1d(numpy_squeeze(data, axis=axis))


def with_rank(x: Tensor, rank: int) -> Tensor:
    """As NumPy's `atleast_1d`, `atleast_2d` and `atleast_3d`."""
    if x.ndim >= rank:
        return x
    return with_rank(x, 2).unsqueeze(2) if rank == 3 else x.reshape((*[1] * (rank - x.ndim), *x.shape))


def _at_least(rank: int, *arys: Tensor, num_args: int = 1) -> tuple[Tensor, ...]:
    return tuple(with_rank(each, rank) for each in arys)


for _rank in (1, 2, 3):
    op(f"_np_atleast_{_rank}d", output_count="num_args")(variant(_at_least, _rank))


@op("shape_array _npx_shape_array")
def shape_array(data: Tensor) -> list[int]:
    return list(data.shape)


@op("size_array")
def size_array(data: Tensor) -> list[int]:
    return [core.size(data)]
