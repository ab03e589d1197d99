"""The geometry of a window that slides over the axes after batch and channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.shapes import at_least

MOST_KERNEL_AXES = 3  # that torch convolves or pools at once
# torch's kernels hold these in 32 bits.
type Count = Annotated[int, msgspec.Meta(ge=1, lt=2**31)]
type Margin = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
# The amounts at the start of every axis, then those at the end. Or a rule: as much as gives ceil(size / stride)
# outputs, with an odd element at the end (upper) or at the start (lower).
type Pads = list[Margin] | Literal["same_upper", "same_lower"]


@dataclass(frozen=True)
class Window:
    """One entry per spatial axis in each field. Pads that follow from symbolic sizes are symbolic."""

    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    begins: list[int]
    ends: list[int]

    @property
    def spans(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations, strict=True)]

    @property
    def symmetric(self) -> bool:
        """Symbolic pads count as asymmetric, which costs no guard."""
        return all(isinstance(pad, int) for pad in self.begins + self.ends) and self.begins == self.ends

    def counts(self, sizes: Sequence[int]) -> list[int]:
        """The number of windows along each axis of an input with these spatial sizes."""
        rows = zip(sizes, self.begins, self.ends, self.spans, self.strides, strict=True)
        return [at_least((begin + size + end - span) // stride + 1, 0) for size, begin, end, span, stride in rows]

    def taps(self, padded: Tensor, axis: int, at: int) -> Tensor:
        """One window of spatial `axis`, which is axis `at` of `padded`, per index. Its taps are a new last axis."""
        return padded.unfold(at, self.spans[axis], self.strides[axis])[..., :: self.dilations[axis]]


def per_axis(values: Sequence[int] | None, rank: int, default: int, name: str) -> list[int]:
    expect(not values or len(values) == rank, f"{rank} values in {name!r}", values)
    return list(values or [default] * rank)


def is_hollow(x: Tensor) -> bool:
    """Whether an axis after the batch is empty. torch's kernels take only an empty batch."""
    return any(size == 0 for size in x.shape[1:])


def split_padding(totals: Sequence[int], rule: Pads | None) -> tuple[list[int], list[int]]:
    low, high = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return (low, high) if rule == "same_upper" else (high, low)


def window_over(
    shape: Sequence[int],
    kernel: Sequence[int],
    strides: Sequence[int] | None,
    dilations: Sequence[int] | None,
    pads: Pads | None,
) -> Window:
    """Checks the settings against an input of this shape, and fills in their defaults."""
    rank = len(kernel)
    expect(rank > 0 and len(shape) == rank + 2, f"batch, channel and {rank or 'some'} more axes", tuple(shape))
    expect(all(size > 0 for size in kernel), "a kernel with no empty axis", list(kernel))
    strides, dilations = per_axis(strides, rank, 1, "strides"), per_axis(dilations, rank, 1, "dilations")
    if not isinstance(pads, str):
        amounts = per_axis(pads, 2 * rank, 0, "pads")
        return Window(list(kernel), strides, dilations, amounts[:rank], amounts[rank:])
    totals = [
        (taps - 1) * dilation if stride == 1 else at_least((taps - 1) * dilation - (size - 1) % stride, 0)
        for size, taps, stride, dilation in zip(shape[2:], kernel, strides, dilations, strict=True)
    ]
    return Window(list(kernel), strides, dilations, *split_padding(totals, pads))


def pad_spatial(x: Tensor, begins: Sequence[int], ends: Sequence[int], value: float = 0) -> Tensor:
    """Pads the last axes. A negative amount crops."""
    amounts = [amount for pair in reversed(list(zip(begins, ends, strict=True))) for amount in pair]
    return x if all(isinstance(amount, int) and not amount for amount in amounts) else F.pad(x, amounts, value=value)
