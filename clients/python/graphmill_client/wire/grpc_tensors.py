"""Tensors in gRPC inference messages."""

from collections.abc import Sequence

import numpy as np

from graphmill_client.wire.datatypes import BY_PROTOCOL
from graphmill_client.wire.generated.inference_pb2 import InferTensorContents, ModelInferRequest, ModelInferResponse
from graphmill_client.wire.tensors import RawTensor, WireError, checked_raw, element_count, pack_strings

type TensorMessage = ModelInferRequest.InferInputTensor | ModelInferResponse.InferOutputTensor

_CONTENTS_FIELDS = {
    "BOOL": "bool_contents",
    **dict.fromkeys(["INT8", "INT16", "INT32"], "int_contents"),
    "INT64": "int64_contents",
    **dict.fromkeys(["UINT8", "UINT16", "UINT32"], "uint_contents"),
    "UINT64": "uint64_contents",
    "FP32": "fp32_contents",
    "FP64": "fp64_contents",
    "BYTES": "bytes_contents",
}


def read_tensors(kind: str, messages: Sequence[TensorMessage], raw: Sequence[bytes]) -> list[RawTensor]:
    """`kind` is "input" or "output". With no `raw` entries, each message has typed contents."""
    if raw and len(raw) != len(messages):
        raise WireError(f"expected one raw_{kind}_contents entry for each of {len(messages)} {kind}s, got {len(raw)}")
    tensors = []
    for position, message in enumerate(messages):
        datatype, shape = message.datatype, tuple(message.shape)
        try:
            if not raw:
                data = _pack_contents(datatype, shape, message.contents)
            elif message.HasField("contents") and message.contents.ListFields():
                raise WireError(f"expected contents or raw_{kind}_contents, got both")
            else:
                data = checked_raw(datatype, shape, memoryview(raw[position]))
        except WireError as fault:
            raise WireError(f"{kind} {message.name!r}: {fault}") from None
        tensors.append(RawTensor(message.name, datatype, shape, data))
    return tensors


def _pack_contents(datatype: str, shape: tuple[int, ...], contents: InferTensorContents) -> memoryview:
    count, field = element_count(datatype, shape), _CONTENTS_FIELDS.get(datatype, "raw contents")
    filled = {descriptor.name: values for descriptor, values in contents.ListFields()}
    values = filled.pop(field, [])
    if filled:
        raise WireError(f"expected {datatype} elements in {field}, got {', '.join(filled)}")
    if len(values) != count:
        raise WireError(f"expected {count} elements in {field} for shape {list(shape)}, got {len(values)}")
    if datatype == "BYTES":
        return memoryview(pack_strings(list(values)))
    given = np.asarray(values)
    array = given.astype(BY_PROTOCOL[datatype].numpy, copy=False)
    if array.dtype.kind in "iu" and len(outside := given[array != given]):
        raise WireError(f"expected elements in the range of {datatype}, got {outside[0]}")
    return array.view(np.uint8).data
