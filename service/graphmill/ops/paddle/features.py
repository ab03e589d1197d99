"""The features of ranking and recommendation models: hashes, counts of clicks, and tags."""

from typing import Annotated

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.ragged import count_items, lengths_of, owners, take_items
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.control_flow import rows_of
from graphmill.ops.paddle.dialect import paddle
from graphmill.ops.paddle.twins import twins
from graphmill.ops.values import Ragged

# XXH64's, as the int64 with the same bits. Sums and products then wrap as unsigned ones do.
_PRIME_1, _PRIME_2, _PRIME_3, _PRIME_4, _PRIME_5 = (
    (each + 2**63) % 2**64 - 2**63
    for each in (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5)
)


def _shifted_down(x: Tensor, bits: int) -> Tensor:
    return (x >> bits) & ((1 << 64 - bits) - 1)


def _rotated(x: Tensor, bits: int) -> Tensor:
    return (x << bits) | _shifted_down(x, 64 - bits)


def _mixed(state: Tensor | int, word: Tensor) -> Tensor:
    return _rotated(state + word * _PRIME_2, 31) * _PRIME_1


def _xxh64(x: Tensor, seeds: Tensor) -> Tensor:
    """Of the bytes of the last axis, which becomes one of seeds."""
    words, half = list(x.long()[..., None].unbind(-2)), None
    if x.dtype == torch.int32:
        halves = [each & 0xFFFFFFFF for each in words]
        half = halves.pop() if len(halves) % 2 else None
        words = [low | high << 32 for low, high in zip(halves[::2], halves[1::2], strict=True)]
    state, striped = seeds + _PRIME_5, len(words) // 4 * 4
    if striped:
        lanes = [seeds + _PRIME_1 + _PRIME_2, seeds + _PRIME_2, seeds, seeds - _PRIME_1]
        for at in range(striped):
            lanes[at % 4] = _mixed(lanes[at % 4], words[at])
        state = _rotated(lanes[0], 1) + _rotated(lanes[1], 7) + _rotated(lanes[2], 12) + _rotated(lanes[3], 18)
        for lane in lanes:
            state = (state ^ _mixed(0, lane)) * _PRIME_1 + _PRIME_4
    state = state + int(x.shape[-1]) * x.itemsize
    for word in words[striped:]:
        state = _rotated(state ^ _mixed(0, word), 27) * _PRIME_1 + _PRIME_4
    if half is not None:
        state = _rotated(state ^ half * _PRIME_1, 23) * _PRIME_2 + _PRIME_3
    for bits, prime in (33, _PRIME_2), (29, _PRIME_3), (32, 1):
        state = (state ^ _shifted_down(state, bits)) * prime
    return state


@twins("", "hash")
def hash_rows(
    x: Tensor, *, num_hash: Count = 1, mod_by: Annotated[int, msgspec.Meta(ge=1, le=2**62)] = 100000
) -> Tensor:
    """The XXH64 of each row, with the seeds 0, 1, ..., as [rows, num_hash, 1]."""
    fits = x.ndim == 2 and x.shape[1] > 0 and x.dtype in (torch.int32, torch.int64)
    expect(fits, "rows of int32 or int64", list(x.shape), x)
    hashes = _xxh64(x, torch.arange(num_hash, device=x.device))
    return ((_shifted_down(hashes, 1) % mod_by * 2 + (hashes & 1)) % mod_by).to(x.dtype)[..., None]


@twins("cvm", "cvm", "X CVM", "Y")
def click_counts(x: Tensor, _counts: Tensor, *, use_cvm: bool = True) -> Tensor:
    """The first two columns count shows and clicks. They become the logs of the shows and of the rate, or go."""
    expect(x.ndim == 2 and x.shape[1] >= 2, "rows of two or more columns", list(x.shape), x)
    shows, clicks = (x[:, :2] + 1).log().chunk(2, 1)
    return torch.cat([shows, clicks - shows, x[:, 2:]], 1) if use_cvm else x[:, 2:]


@paddle.op(outputs=("Out", "LossWeight", "IndexMap"), keeps_rows=())
def filter_by_instag(
    Ins: Tensor | Ragged, Ins_tag: Ragged, Filter_tag: Tensor, *, is_lod: bool, out_val_if_empty: int = 0
) -> tuple[Ragged, ...]:
    """The sequences, or rows, that have one of the tags, with rows of (new start, old start, length).

    Where none has, it gives one row of weight 0.
    """
    rows = rows_of(Ins)
    offsets = Ins.offsets[0] if is_lod and isinstance(Ins, Ragged) else torch.arange(len(rows) + 1, device=rows.device)
    expect(count_items(Ins_tag) < len(offsets), f"tags for at most {len(offsets) - 1}", count_items(Ins_tag), Ins_tag)
    tags = Ins_tag.values.flatten()
    chosen = owners(Ins_tag.offsets[0], len(tags))[torch.isin(tags, Filter_tag)].unique()
    one_each = (torch.arange(max(len(chosen), 1) + 1, device=rows.device),)
    if not len(chosen):
        filler = rows.new_full((1, *rows.shape[1:]), out_val_if_empty)
        parts = filler, rows.new_zeros(1, 1, dtype=torch.float32), offsets.new_tensor([[0, 1, 1]])
        return tuple(Ragged(each, one_each) for each in parts)
    kept = take_items(Ragged(rows, (offsets,)), chosen)
    assert isinstance(kept, Ragged)
    moves = torch.stack([kept.offsets[0][:-1], offsets[chosen], lengths_of(kept.offsets[0])], 1)
    return kept, Ragged(rows.new_ones(len(chosen), 1, dtype=torch.float32), one_each), Ragged(moves, one_each)
