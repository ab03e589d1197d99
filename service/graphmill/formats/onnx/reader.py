"""Reads an ONNX file, and the external data that it names, into a program and weights."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto

from graphmill.formats.onnx.blocks import convert
from graphmill.formats.onnx.inference import inferred
from graphmill.formats.onnx.ordering import put_in_order
from graphmill.formats.onnx.protos import DIALECT, domain_of, graphs_within
from graphmill.formats.onnx.tensors import Tensors, make_dense
from graphmill.formats.upload import Upload, content_of
from graphmill.program.descs import Model
from graphmill.program.errors import InvalidModel


def read(name: str, upload: Upload) -> Model:
    model = _parse(name, upload.files[name])
    tensors = Tensors(model, name, upload)
    for graph in graphs_within(model.graph):
        make_dense(graph)
    _drop_inputs_with_values(model.graph)
    put_in_order(model.graph)
    opsets = {DIALECT: each.version for each in model.opset_import if not domain_of(each.domain)}
    return Model("onnx", *convert(inferred(model).graph, tensors, opsets))


def _parse(name: str, path: Path) -> ModelProto:
    try:
        return ModelProto.FromString(content_of(path))
    except DecodeError as error:
        raise InvalidModel(f"{name!r} starts like an ONNX model, but is damaged: {error}") from error


def _drop_inputs_with_values(graph: GraphProto) -> None:
    """Older exporters list every weight as an input too."""
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in stored]
    graph.ClearField("input")
    graph.input.extend(inputs)
