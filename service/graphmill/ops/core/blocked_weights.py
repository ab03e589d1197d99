"""Products with weights that are packed several to a byte, and have a scale for each block."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect

# So many weights are expanded at a time, which keeps them in a CPU's cache until they are used.
_SLAB_ON_CPU, _SLAB_ON_GPU = 1 << 17, 1 << 25
_MANY_ROWS = 16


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
    return expand_by_plane(packed, scales, zeros, bits, levels).movedim(1, -1).flatten(1)


def expand_by_plane(packed: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, levels: Tensor | None) -> Tensor:
    """As [rows, place in a byte, blocks, bytes], which spares the slow interleaving."""
    codes = _planes(packed, bits, 1)
    if levels is not None:
        return levels[codes.flip(1).int()] * scales[:, None, :, None]
    return (codes.float() - (1 << bits - 1 if zeros is None else zeros[:, None, :, None])) * scales[:, None, :, None]


def by_plane(x: Tensor, bits: int) -> Tensor:
    """Features in the order that `expand_by_plane` gives their weights in."""
    return torch.unflatten(x, -1, (x.shape[-1] * bits // 8, 8 // bits)).mT.flatten(-2)


def _linear_by_slabs(
    x: Tensor, packed: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, levels: Tensor | None
) -> Tensor:
    rows = by_plane(x, bits).reshape(-1, x.shape[-1])
    slab = _SLAB_ON_GPU if not x.is_cpu else _SLAB_ON_CPU * (8 if rows.shape[0] > _MANY_ROWS else 1)
    step, y = max(slab // x.shape[-1], 1), rows.new_empty(rows.shape[0], packed.shape[0])
    for start in range(0, packed.shape[0], step):
        part = slice(start, start + step)
        weights = expand_by_plane(packed[part], scales[part], None if zeros is None else zeros[part], bits, levels)
        y[:, part] = F.linear(rows, weights.flatten(1))
    return y.reshape(*x.shape[:-1], packed.shape[0])


def _empty_result(x: Tensor, packed: Tensor, *rest: object) -> Tensor:
    return x.new_empty(*x.shape[:-1], packed.shape[0])


def _on_stacks(info: object, axes: tuple[int | None, ...], *given: Any) -> tuple[Tensor, int]:
    if not any(axis is not None for axis in axes[1:]):
        return torch.ops.graphmill.blocked_linear(given[0].movedim(axes[0], 0), *given[1:]), 0
    return torch.vmap(lambda x, *weights: F.linear(x, expand_blocks(*weights)), axes)(*given), 0


_NAME = "graphmill::blocked_linear"
torch.library.define(
    _NAME, "(Tensor x, Tensor packed, Tensor scales, Tensor? zeros, int bits, Tensor? levels) -> Tensor"
)
torch.library.impl(_NAME, "default", _linear_by_slabs)
torch.library.register_fake(_NAME, _empty_result)
torch.library.register_vmap(_NAME, _on_stacks)


def _planes(packed: Tensor, bits: int, axis: int) -> Tensor:
    return torch.stack([packed >> shift & (1 << bits) - 1 for shift in range(0, 8, bits)], axis)
