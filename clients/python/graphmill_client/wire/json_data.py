"""A tensor's `data` in JSON, to and from the raw layout.

Large tensors are converted a piece at a time, which bounds the Python objects alive and lets other threads run.
"""

import codecs
import functools
import math
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec
import numpy as np

from graphmill_client.wire.datatypes import BY_PROTOCOL
from graphmill_client.wire.tensors import RawTensor, WireError, element_count, pack_strings, to_array, unpack_strings

PIECE_BYTES = 1 << 16
PIECE_ELEMENTS = 1 << 13
LARGEST_EXACT_INTEGER = 2**53
NON_FINITE = ("NaN", "Infinity", "-Infinity")
JSON_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_STRUCT_CODES = {
    "BOOL": "?", "UINT8": "B", "UINT16": "H", "UINT32": "I", "UINT64": "Q", "INT8": "b", "INT16": "h", "INT32": "i",
    "INT64": "q", "FP16": "e", "FP32": "f", "FP64": "d",
}  # fmt: skip
_FLOATS = frozenset({"FP16", "BF16", "FP32", "FP64"})
_NON_FINITE_NAMES = {str(float(name)): name for name in NON_FINITE}
_BF16_OVERFLOW = 2.0**128 - 2.0**119  # halfway from the largest value to the next power of two
_WHITESPACE = b" \t\r\n"
_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b"[],"))
_BRACKETS_TO_SPACES = bytes.maketrans(b"[]", b"  ")
# The closing quote is optional so that an unfinished string is scanned once.
_STRING = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)', re.DOTALL)

_encode = msgspec.json.Encoder().encode
_decode_floats = msgspec.json.Decoder(list[float]).decode
_decode_integers = msgspec.json.Decoder(list[int]).decode
_decode_booleans = msgspec.json.Decoder(list[bool]).decode
_decode_any_floats = msgspec.json.Decoder(list[float | Literal["NaN", "Infinity", "-Infinity"]]).decode


def pack_json(datatype: str, shape: Sequence[int], data: msgspec.Raw | bytes) -> memoryview:
    """`data` is the JSON text of a flat or nested array, or of a lone element."""
    if len(data) <= PIECE_BYTES:
        try:
            decode, pack = _flat_codec(datatype, tuple(shape))
            return memoryview(pack(*decode(data)))
        except (KeyError, OverflowError, struct.error, *JSON_FAULTS):
            pass  # Not a plain flat list of the right length: the general way reads it or words the fault.
    count, text = element_count(datatype, shape), bytes(data).strip(_WHITESPACE)
    try:
        if not isinstance(data, msgspec.Raw):
            msgspec.json.decode(text := quote_non_finite(text), type=msgspec.Raw)
        if not text.startswith(b"["):
            text = b"[%b]" % text
        return memoryview((_pack_text if datatype == "BYTES" else _pack_numbers)(datatype, shape, count, text))
    except JSON_FAULTS as fault:
        raise WireError(f"expected {datatype} elements: {fault}") from None


def unpack_json(tensor: RawTensor) -> bytes:
    """A flat array in strict JSON."""
    if tensor.datatype == "BYTES":
        try:
            return msgspec.json.encode([element.decode() for element in unpack_strings(tensor.data)])
        except UnicodeDecodeError:
            raise WireError("holds bytes that are not UTF-8 text, which JSON cannot carry: use binary data") from None
    if tensor.datatype == "BF16":
        numbers = to_array(tensor).astype(np.float32).ravel().data
    else:
        numbers = tensor.data.cast(_STRUCT_CODES[tensor.datatype])  # type: ignore[call-overload]
    if len(numbers) <= PIECE_ELEMENTS:
        return _numbers_text(numbers.tolist())
    starts = range(0, len(numbers), PIECE_ELEMENTS)
    pieces = [_numbers_text(numbers[start : start + PIECE_ELEMENTS].tolist())[1:-1] for start in starts]
    pieces[0], pieces[-1] = b"[" + pieces[0], pieces[-1] + b"]"
    return b",".join(pieces)


def read_json[T](decoder: msgspec.json.Decoder[T], text: bytes | bytearray | memoryview) -> T:
    """Also takes a byte-order mark, and bare NaN and Infinity. Raises `JSON_FAULTS`."""
    try:
        return decoder.decode(text)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        strict = quote_non_finite(bytes(text).removeprefix(codecs.BOM_UTF8))
    try:
        return decoder.decode(strict)
    except msgspec.DecodeError as fault:
        if found := re.fullmatch(r"(JSON is malformed: .*) \(byte (\d+)\)", str(fault)):
            raise msgspec.DecodeError(_malformed(found[1], strict, int(found[2]))) from None
        raise


def _malformed(reason: str, text: bytes, at: int) -> str:
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "the JSON is in UTF-16: save it as UTF-8"
    if re.match(rb"\s*(//|/\*|#)", text[at : at + 4]) or text[at - 1 : at + 1] in (b"//", b"/*"):
        reason = "JSON has no comments, but there is one"
    start = max(text.rfind(b"\n", 0, at) + 1, at - 20)
    line, near = text.count(b"\n", 0, at) + 1, _shown(text[start : start + 40].partition(b"\n")[0]).strip()
    return f"{reason} on line {line}, near {near!r}"


def quote_non_finite(text: bytes) -> bytes:
    """Makes strict JSON of the bare NaN and Infinity that Python's `json` and tritonclient write."""
    if b"NaN" not in text and b"Infinity" not in text:
        return text
    parts = _STRING.split(text)
    parts[::2] = [
        part.replace(b"NaN", b'"NaN"').replace(b"Infinity", b'"Infinity"').replace(b'-"I', b'"-I')
        for part in parts[::2]
    ]
    return b"".join(parts)


@functools.lru_cache(1024)
def _flat_codec(datatype: str, shape: tuple[int, ...]) -> tuple[Any, Any]:
    decode = _decode_floats if datatype in _FLOATS else _decode_booleans if datatype == "BOOL" else _decode_integers
    return decode, struct.Struct(f"<{element_count(datatype, shape)}{_STRUCT_CODES[datatype]}").pack


def _pack_text(datatype: str, shape: Sequence[int], count: int, text: bytes) -> bytes:
    parts = _STRING.split(text)
    skeleton = b"".join(parts[::2]).translate(None, _WHITESPACE)
    if stray := skeleton.strip(b"[],"):
        raise WireError(f"expected {datatype} elements as strings, got {_shown(stray.split(b',')[0].rstrip(b']'))}")
    _check_layout(shape, count, len(parts) // 2, skeleton)
    return pack_strings(msgspec.json.decode(b"[%b]" % b",".join(parts[1::2])))


def _pack_numbers(datatype: str, shape: Sequence[int], count: int, text: bytes) -> bytearray:
    packed = bytearray()
    if not re.search(rb"[^\[\],\s]", text):
        _check_layout(shape, count, 0, b"")
        return packed
    skeleton = b"".join(piece.translate(None, _ALL_BUT_STRUCTURE) + b"," for piece in _pieces(text))[:-1]
    _check_layout(shape, count, skeleton.count(b",") + 1, skeleton)
    for piece in _pieces(text):
        packed += _pack_piece(datatype, b"[%b]" % piece.translate(_BRACKETS_TO_SPACES))
    _check_layout(shape, count, len(packed) // BY_PROTOCOL[datatype].numpy.itemsize, b"")
    return packed


def _pieces(text: bytes) -> Iterator[bytes]:
    """Cuts at commas, which are left out."""
    start = 0
    while (end := text.find(b",", start + PIECE_BYTES)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def _check_layout(shape: Sequence[int], count: int, found: int, skeleton: bytes) -> None:
    """`skeleton` is the brackets and commas. Nesting follows the shape, whose first or last axes may be merged."""
    if found != count:
        raise WireError(f"expected {count} elements for shape {list(shape)}, got {found}")
    if not count or skeleton.count(b"[") <= 1:
        return
    kept = len(skeleton) - len(skeleton.lstrip(b"[")) - 1
    if 0 < kept < len(shape):
        for sizes in (*shape[:kept], math.prod(shape[kept:])), (math.prod(shape[:-kept]), *shape[-kept:]):
            expected = b""
            for size in reversed(sizes):
                if len(expected) * size > len(skeleton):
                    break
                expected = b"[%b%b]" % ((expected + b",") * (size - 1), expected)
            else:
                if expected == skeleton:
                    return
    raise WireError(f"expected data that is flat or nested like shape {list(shape)}, got another nesting")


def _pack_piece(datatype: str, text: bytes) -> bytes:
    try:
        if datatype in _FLOATS:
            values = _decode_any_floats(text)
            return _pack_values(datatype, list(map(float, values)) if b'"' in text else values)
        return _pack_values(datatype, (_decode_booleans if datatype == "BOOL" else _decode_integers)(text))
    except (msgspec.ValidationError, OverflowError, struct.error):
        return b"".join(_pack_element(datatype, value) for value in msgspec.json.decode(text))


def _pack_values(datatype: str, values: list[Any]) -> bytes:
    if datatype != "BF16":
        return struct.pack(f"<{len(values)}{_STRUCT_CODES[datatype]}", *values)
    array = np.array(values, np.float64)
    if (np.isfinite(array) & (np.abs(array) >= _BF16_OVERFLOW)).any():
        raise OverflowError
    return array.astype(BY_PROTOCOL[datatype].numpy).tobytes()


def _pack_element(datatype: str, value: Any) -> bytes:
    """Also takes 2.0 for an integer, and 0 or 1 for a boolean."""
    is_number = type(value) in (int, float)
    if datatype in _FLOATS:
        fits = is_number or value in NON_FINITE
    elif datatype == "BOOL":
        fits = value in (False, True)
    else:
        fits = type(value) is int or (is_number and value.is_integer() and abs(value) < LARGEST_EXACT_INTEGER)
    if not fits:
        raise WireError(f"expected {datatype} elements, got {_shown(msgspec.json.encode(value))}")
    try:
        return _pack_values(datatype, [float(value) if datatype in _FLOATS else int(value)])
    except (OverflowError, struct.error):
        raise WireError(f"expected elements in the range of {datatype}, got {_shown(b'%r' % value)}") from None


def _shown(text: bytes) -> str:
    return text[:40].decode(errors="replace")


def _numbers_text(numbers: list[Any]) -> bytes:
    text = _encode(numbers)
    if b"n" not in text:
        return text
    # Every non-finite number was written as null.
    return _encode([each if math.isfinite(each) else _NON_FINITE_NAMES[str(each)] for each in numbers])
