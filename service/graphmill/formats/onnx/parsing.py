"""Parses a model, but leaves its large initializers in the file: protobuf would keep a copy of each."""

from collections.abc import Callable

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto

from graphmill.formats.recognizing import varint

LEFT_FROM_BYTES = 1 << 18
MOST_FIELDS_WALKED = 500_000  # in one message; protobuf is quicker with the rest
IN_MODEL = "in_model"  # the key of external data that lies in the model's own file
_VARINT, _SIZED = 0, 2


def parse_model(content: memoryview) -> ModelProto:
    """Such an initializer comes back as external data. Raises `DecodeError`."""

    def lighten_graph(start: int, end: int) -> bytes:
        return _rewritten(content, start, end, GraphProto.INITIALIZER_FIELD_NUMBER, lighten_tensor)

    def lighten_tensor(start: int, end: int) -> bytes:
        stretches = []

        def leave(start: int, end: int) -> bytes:
            stretches.append((start, end - start))
            return b""

        tensor = TensorProto.FromString(_rewritten(content, start, end, TensorProto.RAW_DATA_FIELD_NUMBER, leave))
        # Of several `raw_data` fields the last one counts, and external data counts before any.
        if stretches and not tensor.raw_data and tensor.data_location != TensorProto.EXTERNAL:
            del tensor.external_data[:]
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in zip((IN_MODEL, "offset", "length"), (1, *stretches[-1]), strict=True):
                tensor.external_data.add(key=key, value=str(value))
        return tensor.SerializeToString()

    return ModelProto.FromString(_rewritten(content, 0, len(content), ModelProto.GRAPH_FIELD_NUMBER, lighten_graph))


def _rewritten(content: memoryview, at: int, end: int, number: int, rewrite: Callable[[int, int], bytes]) -> bytes:
    """The message from `at` to `end`, in which `rewrite` replaces the value of each large field of that number."""
    parts: list[bytes | memoryview] = []
    kept_from = at
    for _ in range(MOST_FIELDS_WALKED):
        if end - at < LEFT_FROM_BYTES:
            break
        tag, length_at = varint(content, at)
        if tag % 8 not in (_VARINT, _SIZED):
            break
        length, start = varint(content, length_at)
        at = start + (length if tag % 8 == _SIZED else 0)
        if at > end:
            raise DecodeError("a field ends after its message does")
        if tag == number * 8 + _SIZED and length >= LEFT_FROM_BYTES:
            value = rewrite(start, at)
            parts += [content[kept_from:length_at], _encoded(len(value)), value]
            kept_from = at
    return b"".join([*parts, content[kept_from:end]])


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encoded(number >> 7)
