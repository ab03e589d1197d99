"""Reads an ONNX file, and the external data that it names, into a program and weights."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, SparseTensorProto

from graphmill.formats.onnx.blocks import convert
from graphmill.formats.onnx.classical import adapt, class_names, with_classes
from graphmill.formats.onnx.functions import inlined
from graphmill.formats.onnx.gradients import attach_bodies
from graphmill.formats.onnx.inference import inferred
from graphmill.formats.onnx.ordering import put_in_order
from graphmill.formats.onnx.parsing import parse_model
from graphmill.formats.onnx.protos import DIALECT, domain_of, graphs_within, nodes_within
from graphmill.formats.onnx.tensors import Tensors, external_entries, make_dense, stored_tensors
from graphmill.formats.upload import Upload, content_of
from graphmill.program.descs import Model
from graphmill.program.errors import InvalidModel

# A newer library knows newer opsets, in which an op may mean something else.
LATEST_OPSETS = {"": 29, "ai.onnx.ml": 5}


def read(name: str, upload: Upload) -> Model:
    model = _parse(name, upload.files[name])
    if not model.opset_import:
        raise InvalidModel(f"{name!r} names no opset: it is cut short, or older than ONNX 1.0")
    tensors = Tensors(model, name, upload)
    for graph in graphs_within(model.graph):
        make_dense(graph)
    model = inlined(model)
    opsets = _settle_opsets(model)
    _settle_inputs(model.graph)
    attach_bodies(model.graph)
    put_in_order(model.graph)
    graph = inferred(model)
    classes = class_names(graph)
    program, weights = convert(adapt(graph), tensors, opsets)
    return Model("onnx", with_classes(program, classes), weights)


def external_files(path: Path) -> set[str]:
    """The names of the files that hold the model's external data."""
    return {
        location
        for each in stored_tensors(_parse(path.name, path))
        for tensor in ((each.values, each.indices) if isinstance(each, SparseTensorProto) else (each,))
        if (location := external_entries(tensor).get("location"))
    }


def _parse(name: str, path: Path) -> ModelProto:
    try:
        return parse_model(content_of(path))
    except DecodeError as error:
        raise InvalidModel(f"{name!r} starts like an ONNX model, but is damaged: {error}") from error


def _settle_opsets(model: ModelProto) -> dict[str, int]:
    """Leaves one import for each domain in use, under one spelling. Exporters also list domains that they never use."""
    imported = {domain_of(each.domain): each.version for each in model.opset_import}
    known = {
        domain: min(last, LATEST_OPSETS.get(domain, 1))
        for domain, (_, last) in onnx.defs.C.schema_version_map().items()
    }
    used = set()
    for node in nodes_within(model.graph.node):
        used.add(domain := domain_of(node.domain))
        if node.domain != domain:
            node.domain = domain
    del model.opset_import[:]
    for domain in sorted(used):
        # An op of a domain that nobody knows is left for the binder, which names all such ops at once.
        version = imported.get(domain, 0) if domain in known else 1
        if domain in known and not 1 <= version <= known[domain]:
            got = f"version {version}" if domain in imported else "no import of it"
            raise InvalidModel(f"expected opset {domain or 'ai.onnx'} in a version up to {known[domain]}, got {got}")
        model.opset_import.add(domain=domain, version=version)
    return {domain or DIALECT: imported[domain] for domain in sorted(used) if domain in known}


def _settle_inputs(graph: GraphProto) -> None:
    """Older exporters list every weight as an input too."""
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in stored]
    graph.ClearField("input")
    graph.input.extend(inputs)
