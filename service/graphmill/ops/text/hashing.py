"""Austin Appleby's MurmurHash3 of 32 bits, with which scikit-learn hashes features."""

import struct
from collections.abc import Iterable

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.casting import bitcast
from graphmill.ops.registry import microsoft
from graphmill.ops.schema import Device
from graphmill.ops.values import Strings, dtype_name

_MASK = 0xFFFFFFFF


@microsoft.op("MurmurHash3")
def murmur_hash3(X: Tensor | Strings, *, seed: int = 0, positive: bool = True, device: Device) -> Tensor:
    """The hash of each string's bytes or each number's bits, as uint32 or, without `positive`, as int32."""
    if not isinstance(X, Tensor):
        hashes = torch.tensor([_of_text(text, seed) for text in X.flat], dtype=torch.int64, device=device)
    else:
        expect(X.dtype.itemsize in (4, 8) and not X.is_complex(), "numbers of 32 or 64 bits", dtype_name(X), X)
        bits = bitcast(X, dtype=torch.int32 if X.dtype.itemsize == 4 else torch.int64).long()
        words = [bits & _MASK, (bits >> 32) & _MASK][: X.dtype.itemsize // 4]
        hashes = _finished(_mixed(seed & _MASK, words), X.dtype.itemsize)
    signed = ((hashes ^ 1 << 31) - (1 << 31)).int().reshape(X.shape)
    return bitcast(signed, dtype=torch.uint32) if positive else signed


def _of_text(text: bytes, seed: int) -> int:
    count = len(text) // 4
    state = _mixed(seed & _MASK, struct.unpack_from(f"<{count}I", text))
    return int(_finished(state ^ _scrambled(int.from_bytes(text[4 * count :], "little")), len(text)))


# These work alike on Python's integers and on int64 tensors, in whose low 32 bits they keep their words.


def _mixed[Word: (int, Tensor)](seed: int, words: Iterable[Word]) -> Word:
    state: Word = seed  # type: ignore[assignment]
    for word in words:
        state = (_rotated(_scrambled(word) ^ state, 13) * 5 + 0xE6546B64) & _MASK
    return state


def _scrambled[Word: (int, Tensor)](word: Word) -> Word:
    return _times(_rotated(_times(word, 0xCC9E2D51), 15), 0x1B873593)


def _finished[Word: (int, Tensor)](state: Word, length: int) -> Word:
    state = state ^ (length & _MASK)
    state = _times(state ^ state >> 16, 0x85EBCA6B)
    state = _times(state ^ state >> 13, 0xC2B2AE35)
    return state ^ state >> 16


def _times[Word: (int, Tensor)](word: Word, factor: int) -> Word:
    # The factor as a signed number gives the same low bits, and a product that fits.
    return word * (factor - (factor >> 31 << 32)) & _MASK


def _rotated[Word: (int, Tensor)](word: Word, bits: int) -> Word:
    return (word << bits | word >> 32 - bits) & _MASK
