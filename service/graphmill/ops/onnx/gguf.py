"""DequantizePacked: the block formats of GGUF files.

Each decoder takes one row of bytes per block, as int32, and gives one row of float32 per block.
"""

import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.narrow import from_narrow
from graphmill.ops.core.shapes import Size
from graphmill.ops.onnx.dtypes import torch_dtype
from graphmill.ops.onnx.normalization import FloatType
from graphmill.ops.registry import onnx
from graphmill.ops.values import TORCH_DTYPES

_NONLINEAR_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)


def _fields(x: Tensor, bits: int, run: int = 1, count: int = 0) -> Tensor:
    """Cuts `count` fields from each element, by default from a whole byte. Each `run` of elements gives the lowest
    field of all of them, then the next."""
    shifts = torch.arange(count or 8 // bits, dtype=x.dtype, device=x.device)[:, None] * bits
    return (x.reshape(x.shape[0], x.shape[1] // run, 1, run) >> shifts & (1 << bits) - 1).flatten(1)


def _words(x: Tensor, size: int) -> Tensor:
    shifts = torch.arange(size, dtype=x.dtype, device=x.device) * 8
    return (x.reshape(x.shape[0], x.shape[1] // size, size) << shifts).sum(2, dtype=x.dtype)


def _as_half(bits: Tensor) -> Tensor:
    return bits.short().view(torch.float16).float()


def _half(block: Tensor, at: int = 0) -> Tensor:
    return _as_half(_words(block[:, at : at + 2], 2))


def _signed(x: Tensor) -> Tensor:
    return x.to(torch.int8)


def _spread(shared: Tensor, length: int = 256) -> Tensor:
    """Each value for its whole share of a block."""
    return shared[:, :, None].expand(-1, -1, length // shared.shape[1]).flatten(1)


def _nonlinear(codes: Tensor) -> Tensor:
    return torch.tensor(_NONLINEAR_LEVELS, dtype=torch.float32, device=codes.device)[codes]


def _doubled_float4(codes: Tensor) -> Tensor:
    return from_narrow(_signed(codes).view(TORCH_DTYPES["float4_e2m1fn"])) * 2


def _five_bits(x: Tensor) -> Tensor:
    return _fields(x[:, 4:], 4, 16) | _fields(x[:, :4], 1) << 4


def _q2_k(b: Tensor) -> Tensor:
    scales, floors = _half(b, 80) * (b[:, :16] & 15), _half(b, 82) * (b[:, :16] >> 4)
    return _spread(scales) * _fields(b[:, 16:80], 2, 32) - _spread(floors)


def _q3_k(b: Tensor) -> Tensor:
    scales = (_fields(b[:, 96:104], 4, 8) | _fields(b[:, 104:108], 2, 4) << 4) - 32
    return _spread(_half(b, 108) * scales) * ((_fields(b[:, 32:96], 2, 32) | _fields(b[:, :32], 1, 32) << 2) - 4)


def _with_six_bit_scales(b: Tensor, codes: Tensor) -> Tensor:
    scales, floors = (
        torch.cat([first & 63, low | first >> 6 << 4], 1)
        for first, low in ((b[:, 4:8], b[:, 12:16] & 15), (b[:, 8:12], b[:, 12:16] >> 4))
    )
    return _spread(_half(b) * scales) * codes - _spread(_half(b, 2) * floors)


def _q6_k(b: Tensor) -> Tensor:
    codes = _fields(b[:, :128], 4, 64) | _fields(b[:, 128:192], 2, 32) << 4
    return _spread(_half(b, 208) * _signed(b[:, 192:208])) * (codes - 32)


def _iq4_xs(b: Tensor) -> Tensor:
    scales = (_fields(b[:, 4:8], 4) | _fields(b[:, 2:4], 2) << 4) - 32
    return _spread(_half(b) * scales) * _nonlinear(_fields(b[:, 8:], 4, 16))


def _tq1_0(b: Tensor) -> Tensor:
    """A byte is a fraction of 256, whose digits in base 3 are the codes."""
    runs = [
        b[:, start:end] * 3**digit
        for start, end, digits in ((0, 32, 5), (32, 48, 5), (48, 52, 4))
        for digit in range(digits)
    ]
    return _half(b, 52) * (((torch.cat(runs, 1) & 255) * 3 >> 8) - 1)


def _mxfp4(b: Tensor) -> Tensor:
    exponent = b[:, :1]  # the scale is 2 ** (exponent - 128), which is subnormal for 0 and 1
    scale = torch.where(exponent < 2, exponent + 1 << 21, exponent - 1 << 23).view(torch.float32)
    return scale * _doubled_float4(_fields(b[:, 1:], 4, 16))


def _nvfp4(b: Tensor) -> Tensor:
    exponent, mantissa = b[:, :4] >> 3 & 15, b[:, :4] & 7
    scales = torch.where(exponent == 0, mantissa << 1, mantissa + 8 << exponent) / 2048
    return _spread(torch.where(b[:, :4] == 127, 0, scales), 64) * _doubled_float4(_fields(b[:, 4:], 4, 8))


def _signs(x: Tensor) -> Tensor:
    return 1 - 2 * _fields(x, 1)


def _even_signs(sevens: Tensor) -> Tensor:
    """The eighth sign makes the number of negative ones even."""
    parity = _fields(sevens, 1, count=7).reshape(*sevens.shape, 7).sum(2, dtype=sevens.dtype) & 1
    return _signs(sevens | parity << 7)


def _xxs(b: Tensor, points: Tensor, words: Tensor, step: float) -> Tensor:
    scales = _half(b) * ((words >> 28 & 15) + 0.5) * step
    return _spread(scales) * points.flatten(1) * _even_signs(_fields(words, 7, count=4))


def _iq2_xxs(b: Tensor, codebook: Tensor) -> Tensor:
    indices, rest = b[:, 2:].reshape(b.shape[0], 8, 2, 4).unbind(2)
    return _xxs(b, codebook[indices], _words(rest.flatten(1), 4), 0.25)


def _iq2_xs(b: Tensor, codebook: Tensor) -> Tensor:
    words, scales = _words(b[:, 2:66], 2), _half(b) * (_fields(b[:, 66:], 4) + 0.5) * 0.25
    return _spread(scales) * codebook[words & 511].flatten(1) * _even_signs(words >> 9)


def _iq2_s(b: Tensor, codebook: Tensor) -> Tensor:
    points, scales = (
        codebook[b[:, 2:34] | _fields(b[:, 66:74], 2) << 8],
        _half(b) * (_fields(b[:, 74:], 4) + 0.5) * 0.25,
    )
    return _spread(scales) * points.flatten(1) * _signs(b[:, 34:66])


def _iq3_s(b: Tensor, codebook: Tensor) -> Tensor:
    points, scales = codebook[b[:, 2:66] | _fields(b[:, 66:74], 1) << 8], _half(b) * (2 * _fields(b[:, 106:], 4) + 1)
    return _spread(scales) * points.flatten(1) * _signs(b[:, 74:106])


def _iq1(scale: Tensor, steps: Tensor, points: Tensor, is_lowered: Tensor) -> Tensor:
    return _spread(scale * (2 * steps + 1)) * (points.flatten(1) + _spread(0.125 - 0.25 * is_lowered))


def _iq1_s(b: Tensor, codebook: Tensor) -> Tensor:
    words = _words(b[:, 34:], 2)
    return _iq1(_half(b), words >> 12 & 7, codebook[b[:, 2:34] | _fields(words, 3, count=4) << 8], words >> 15)


def _iq1_m(b: Tensor, codebook: Tensor) -> Tensor:
    words, high = _words(b[:, 48:], 2), _fields(b[:, 32:48], 4)
    scale = _as_half(_words(words[:, ::2] >> 12 | words[:, 1::2] >> 12 << 4, 2))
    return _iq1(scale, _fields(words, 3, count=4), codebook[b[:, :32] | (high & 7) << 8], high >> 3)


class _Format(NamedTuple):
    elements: int
    bytes: int
    decode: Callable[..., Tensor]
    codebook: tuple[int, int] | None = None  # its shape


_FORMATS = {
    "q1_0": _Format(128, 18, lambda b: _half(b) * -_signs(b[:, 2:])),
    "q2_0": _Format(64, 18, lambda b: _half(b) * (_fields(b[:, 2:], 2) - 1)),
    "q4_0": _Format(32, 18, lambda b: _half(b) * (_fields(b[:, 2:], 4, 16) - 8)),
    "q4_1": _Format(32, 20, lambda b: _half(b) * _fields(b[:, 4:], 4, 16) + _half(b, 2)),
    "q5_0": _Format(32, 22, lambda b: _half(b) * (_five_bits(b[:, 2:]) - 16)),
    "q5_1": _Format(32, 24, lambda b: _half(b) * _five_bits(b[:, 4:]) + _half(b, 2)),
    "q8_0": _Format(32, 34, lambda b: _half(b) * _signed(b[:, 2:])),
    "q8_1": _Format(32, 36, lambda b: _half(b) * _signed(b[:, 4:])),
    "q2_k": _Format(256, 84, _q2_k),
    "q3_k": _Format(256, 110, _q3_k),
    "q4_k": _Format(256, 144, lambda b: _with_six_bit_scales(b, _fields(b[:, 16:], 4, 32))),
    "q5_k": _Format(
        256, 176, lambda b: _with_six_bit_scales(b, _fields(b[:, 48:], 4, 32) | _fields(b[:, 16:48], 1, 32) << 4)
    ),
    "q6_k": _Format(256, 210, _q6_k),
    "q8_k": _Format(256, 292, lambda b: _words(b[:, :4], 4).view(torch.float32) * _signed(b[:, 4:260])),
    "iq1_s": _Format(256, 50, _iq1_s, (2048, 8)),
    "iq1_m": _Format(256, 56, _iq1_m, (2048, 8)),
    "iq2_xxs": _Format(256, 66, _iq2_xxs, (256, 8)),
    "iq2_xs": _Format(256, 74, _iq2_xs, (512, 8)),
    "iq2_s": _Format(256, 82, _iq2_s, (1024, 8)),
    "iq3_xxs": _Format(256, 98, lambda b, codebook: _xxs(b, codebook[b[:, 2:66]], _words(b[:, 66:], 4), 0.5), (256, 4)),
    "iq3_s": _Format(256, 110, _iq3_s, (512, 4)),
    "iq4_nl": _Format(32, 18, lambda b: _half(b) * _nonlinear(_fields(b[:, 2:], 4, 16))),
    "iq4_xs": _Format(256, 136, _iq4_xs),
    "tq1_0": _Format(256, 54, _tq1_0),
    "tq2_0": _Format(256, 66, lambda b: _half(b, 64) * (_fields(b[:, :64], 2, 32) - 1)),
    "mxfp4": _Format(32, 17, _mxfp4),
    "nvfp4": _Format(64, 36, _nvfp4),
}
type FormatName = Annotated[str, msgspec.Meta(pattern=f"^gguf:({'|'.join(_FORMATS)})$")]


@onnx.op("DequantizePacked", since=29)
def dequantize_packed(
    x: Tensor, codebook: Tensor | None = None, *, format: FormatName, shape: list[Size], output_dtype: FloatType = 1
) -> Tensor:
    """The tensor whose blocks are the bytes `x`. Reading an ONNX file adds the `codebook` that its format needs."""
    layout = _FORMATS[format.removeprefix("gguf:")]
    fits = bool(shape) and shape[-1] % layout.elements == 0
    expect(fits, f"a shape whose last size is a multiple of {layout.elements}", shape)
    blocks = math.prod(shape) // layout.elements
    expect(x.dtype == torch.uint8, "uint8", x.dtype, x)
    expect(x.shape == (blocks * layout.bytes,), f"a vector of {blocks * layout.bytes} bytes", x.shape, x)
    given = None if codebook is None else tuple(codebook.shape)
    expect(given == layout.codebook, f"a codebook of the shape {layout.codebook}", given, codebook)
    decoded = layout.decode(x.reshape(blocks, layout.bytes).int(), *([] if codebook is None else [codebook.float()]))
    return decoded.reshape(shape).to(torch_dtype(output_dtype))
