"""Tells from its content what a file is, without importing any format's library."""

import io
import itertools
import mmap
import re
import zipfile
from typing import IO, NamedTuple, cast

import msgspec

from graphmill_client.wire.json_data import JSON_FAULTS, read_json

MOST_FIELDS_READ = 10_000
PT2_MARK = r"([^/]*/)?archive_format"
_VARINT, _SIZED = 0, 2
_ONNX_WIRE_TYPES = {1: _VARINT, 5: _VARINT} | dict.fromkeys((2, 3, 4, 6, 7, 8, 14, 20, 25, 26), _SIZED)
_ONNX_VERSION, _ONNX_GRAPH, _ONNX_OPSETS = 1, 7, 8
_PROGRAM_FIELDS, _PROGRAM_NEEDS = {1, 2, 3, 4}, {2, 3}


class _Outline(NamedTuple):
    """The top level of a protobuf message."""

    fields: set[tuple[int, int]]  # number and wire type
    size: int  # where its last field ends, which is past the end of a truncated file


class _ProgramKeys(msgspec.Struct):
    outputs: msgspec.Raw
    blocks: list[msgspec.Raw]


class _SymbolKeys(msgspec.Struct):
    nodes: msgspec.Raw
    heads: msgspec.Raw


def is_onnx(content: memoryview) -> bool:
    outline = _onnx_outline(content)
    return outline is not None and outline.size == len(content) and (_ONNX_GRAPH, _SIZED) in outline.fields


def is_truncated_onnx(content: memoryview) -> bool:
    outline = _onnx_outline(content)
    return outline is not None and (_ONNX_VERSION, _VARINT) in outline.fields and not is_onnx(content)


def is_protobuf_program(content: memoryview) -> bool:
    outline = _outline(content)
    if outline is None or outline.size != len(content) or any(kind != _SIZED for _, kind in outline.fields):
        return False
    return _PROGRAM_NEEDS <= {number for number, _ in outline.fields} <= _PROGRAM_FIELDS


def is_json_object(content: memoryview) -> bool:
    """Also after comments, so that the reader can say that they are the fault."""
    return re.match(rb"(?s)(\xef\xbb\xbf)?(?:\s|(?://|#)[^\n]*|/\*.*?\*/)*+\{", content) is not None


def is_json_program(content: memoryview) -> bool:
    return _is_json_with(_ProgramKeys, content)


def _is_json_with(keys: type[msgspec.Struct], content: memoryview) -> bool:
    if not is_json_object(content):
        return False
    try:
        read_json(msgspec.json.Decoder(keys), content)
    except JSON_FAULTS:
        return False
    return True


def is_mxnet_symbol(content: memoryview) -> bool:
    """Also one that only starts as MXNet writes them, so that the reader can say what is wrong with it."""
    start = re.search(rb'"nodes"\s*+:\s*+\[\s*+\{\s*+"op"\s*+:\s*+"null"', content[:1024])
    return (start is not None and is_json_object(content)) or _is_json_with(_SymbolKeys, content)


def is_program_desc(content: memoryview) -> bool:
    """Paddle's first block has the index 0 and the parent -1."""
    return re.match(rb"\n[\x80-\xff]{0,4}[\0-\x7f]\x08\0\x10\xff{9}\x01", content) is not None


def is_pir(content: memoryview) -> bool:
    """Also one that is cut short, so that the reader can say so."""
    header = rb'"base_code"\s*+:\s*+\{[^{}]{0,200}"magic"\s*+:\s*+"pir"'
    return is_json_object(content) and re.search(header, content) is not None


def is_paddle_weights(content: memoryview) -> bool:
    """A first record with no LoD, or with a few levels of it."""
    return re.match(rb"(?s)\0{16}..\0\0\x08|\0{4}[\x01-\x09]\0{7}", content) is not None


def is_safetensors(content: memoryview) -> bool:
    return re.match(rb'(?s).{4}\0{4}\{\s*["}]', content) is not None


def is_pt2(content: memoryview) -> bool:
    return zip_holds(content, PT2_MARK)


def zip_holds(content: memoryview, pattern: str) -> bool:
    """Whether a whole file is a zip with an entry of such a name."""
    if bytes(content[:4]) != b"PK\x03\x04":
        return False
    file = cast(IO[bytes], content.obj) if isinstance(content.obj, mmap.mmap) else io.BytesIO(content)
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OverflowError):
        return False
    # In a file that is cut short, zipfile finds the end of any zip that is stored inside it.
    is_whole = any(entry.header_offset == 0 for entry in entries)
    return is_whole and any(re.fullmatch(pattern, entry.filename) for entry in entries)


def _onnx_outline(content: memoryview) -> _Outline | None:
    outline = _outline(content)
    if outline is None or any(_ONNX_WIRE_TYPES.get(number, kind) != kind for number, kind in outline.fields):
        return None
    return outline if {(_ONNX_VERSION, _VARINT), (_ONNX_OPSETS, _SIZED)} & outline.fields else None


def _outline(content: memoryview) -> _Outline | None:
    fields, at = set[tuple[int, int]](), 0
    for _ in range(MOST_FIELDS_READ):
        if at >= len(content):
            return _Outline(fields, at)
        tag, at = varint(content, at)
        number, kind = divmod(tag, 8)
        if number == 0 or kind not in (_VARINT, _SIZED):
            return None
        fields.add((number, kind))
        value, at = varint(content, at)
        at += value if kind == _SIZED else 0
    return _Outline(fields, max(at, len(content)))


def varint(content: memoryview, start: int) -> tuple[int, int]:
    digits = list(itertools.takewhile(lambda byte: byte >= 0x80, content[start : start + 9]))
    end = start + len(digits) + 1
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(content[start:end])), end
