"""Products with weights that are packed several to a byte, and have a scale for each block."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect

# So many weights are expanded at a time, which keeps them in a CPU's cache until they are used.
_SLAB_ON_CPU, _SLAB_ON_GPU = 1 << 18, 1 << 25


def unpack_codes(packed: Tensor, bits: int, count: int | None = None) -> Tensor:
    """The first `count` codes of the last axis, a byte each. A byte's low bits come first."""
    return (packed if bits == 8 else _planes(packed, bits, -1).flatten(-2))[..., :count]


def blocked_linear(
    x: Tensor, packed: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, levels: Tensor | None = None
) -> Tensor:
    """`F.linear` with the weights of `expand_blocks`, in float32. A trace holds it as one op, for a pass to find."""
    expect(packed.dtype == torch.uint8, "uint8", packed.dtype, packed)
    spare = packed.shape[1] * packed.shape[2] * 8 // bits - x.shape[-1]
    x = F.pad(x.float(), (0, spare)) if spare else x.float()
    y: Tensor = torch.ops.graphmill.blocked_linear(x, packed, scales, zeros, bits, levels)
    return y


def expand_blocks(packed: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, levels: Tensor | None) -> Tensor:
    """[rows, blocks, bytes] as [rows, features] of (code - zero) * scale. A zero that is absent is the middle code.

    With `levels`, a code stands for that entry of it, and a byte's high bits come first.
    """
    return _expand_by_plane(packed, scales, zeros, bits, levels).movedim(1, -1).flatten(1)


def _expand_by_plane(packed: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, levels: Tensor | None) -> Tensor:
    """As [rows, place in a byte, blocks, bytes], which spares the slow interleaving."""
    codes = _planes(packed, bits, 1)
    if levels is not None:
        return levels[codes.flip(1).int()] * scales[:, None, :, None]
    return (codes.float() - (1 << bits - 1 if zeros is None else zeros[:, None, :, None])) * scales[:, None, :, None]


def linear_by_slabs(
    x: Tensor, packed: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, levels: Tensor | None, slab: int
) -> Tensor:
    """Expands about `slab` weights at a time, and puts the features in their order."""
    features, parts = x.shape[-1], []
    rows = x.reshape(-1, features * bits // 8, 8 // bits).mT.flatten(1)
    for start in range(0, packed.shape[0], step := max(slab // features // 64, 1) * 64):
        part = slice(start, start + step)
        weights = _expand_by_plane(packed[part], scales[part], None if zeros is None else zeros[part], bits, levels)
        # oneDNN multiplies twice as fast as MKL on some processors.
        if x.is_cpu and x.numel() > 0 and torch.backends.mkldnn.is_available():
            parts.append(torch.ops.mkldnn._linear_pointwise(rows, weights.flatten(1), None, "none", [], ""))
        else:
            parts.append(F.linear(rows, weights.flatten(1)))
    return (parts[0] if len(parts) == 1 else torch.cat(parts, 1)).reshape(*x.shape[:-1], packed.shape[0])


def _uncompiled(
    x: Tensor, packed: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, levels: Tensor | None
) -> Tensor:
    return linear_by_slabs(x, packed, scales, zeros, bits, levels, _SLAB_ON_CPU if x.is_cpu else _SLAB_ON_GPU)


def _empty_result(x: Tensor, packed: Tensor, *rest: object) -> Tensor:
    return x.new_empty(*x.shape[:-1], packed.shape[0])


def _on_stacks(info: Any, axes: tuple[int | None, ...], *given: Any) -> tuple[Tensor, int]:
    *tensors, bits, levels = given
    if all(axis is None for axis in axes[1:]):
        return torch.ops.graphmill.blocked_linear(given[0].movedim(axes[0], 0), *given[1:]), 0
    # Each request has weights of its own, such as the expert that it was routed to.
    stacked: list[Any] = [
        each if each is None else each.expand(info.batch_size, *each.shape) if axis is None else each.movedim(axis, 0)
        for each, axis in zip(tensors, axes, strict=False)
    ]
    x, packed, scales, zeros = stacked
    rows = packed.flatten(0, 1), scales.flatten(0, 1), None if zeros is None else zeros.flatten(0, 1)
    weights = expand_blocks(*rows, bits, levels).reshape(*packed.shape[:2], x.shape[-1])
    return (x.reshape(x.shape[0], -1, x.shape[-1]) @ weights.mT).reshape(*x.shape[:-1], packed.shape[1]), 0


_NAME = "graphmill::blocked_linear"
torch.library.define(
    _NAME, "(Tensor x, Tensor packed, Tensor scales, Tensor? zeros, int bits, Tensor? levels) -> Tensor"
)
torch.library.impl(_NAME, "default", _uncompiled)
torch.library.register_fake(_NAME, _empty_result)
torch.library.register_vmap(_NAME, _on_stacks)


def _planes(packed: Tensor, bits: int, axis: int) -> Tensor:
    return torch.stack([packed >> shift & (1 << bits) - 1 for shift in range(0, 8, bits)], axis)
