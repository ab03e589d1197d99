"""Checks a model's types and shapes with ONNX's own inference, which also tells what its outputs are."""

import re

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TypeProto
from onnx.defs import OpSchema

from graphmill.formats.onnx.classical import declare_scores
from graphmill.formats.onnx.protos import (
    LIBRARY_ERRORS,
    graphs_within,
    label_of,
    nodes_within,
    reason_of,
    schema_of,
    shape_of,
    subgraphs,
)
from graphmill.program.descs import UNKNOWN_SIZE
from graphmill.program.errors import InvalidModel

# Inference copies every name in scope for each subgraph. Past this many, checking is left to the engine.
MOST_NAMES_COPIED = 50_000_000
# A fault in shapes does not refuse a model if it is in a subgraph, which may never run, or in an op whose inference
# refuses what ONNX Runtime runs. The op then checks its own inputs.
_FORGIVEN = re.compile(r"\(op_type:(If|Loop|Scan|SequenceMap|MeanVarianceNormalization|STFT|Pad|TopK)[,)]")
_TYPE_FAULT = re.compile(r"TypeInferenceError|(inconsistent|unsupported) type")


def inferred(model: ModelProto) -> GraphProto:
    """A copy of the graph with inferred shapes. Declared ones go stale, so they only fill what is left open."""
    versions = {each.domain: each.version for each in model.opset_import}
    nodes = list(nodes_within(model.graph.node))
    if faults := [fault for node in nodes if (fault := _arity_fault(node, versions[node.domain]))]:
        raise InvalidModel.listing(faults)  # inference takes these for granted
    declared = [[shape_of(each.type) for each in inner.output] for node in nodes for inner in subgraphs(node)]
    declared_outputs = [shape_of(each.type) for each in model.graph.output]

    _forget_shapes(model.graph, inputs_kept=len(model.graph.input))
    for node in nodes:
        for inner in subgraphs(node):
            _forget_shapes(inner, inputs_kept=node.op_type == "Loop")  # a body chooses the rank of its counter
    declare_scores(model.graph)
    model.ir_version = onnx.IR_VERSION  # before version 4, an initializer counted only if it was also an input
    try:
        graph = model.graph if len(declared) * len(nodes) > MOST_NAMES_COPIED else _infer(model).graph
    except LIBRARY_ERRORS as error:
        raise InvalidModel(f"the model is not valid ONNX: {reason_of(error)}") from error

    for output, shape in zip(graph.output, declared_outputs, strict=True):
        if shape and shape_of(output.type) is None:
            _fill_gaps(output.type, (UNKNOWN_SIZE, *shape[1:]))  # the batch is what goes stale most
    # A loop of zero steps has nothing but these to give its empty outputs a shape.
    for inner, shapes in zip(graphs_within(graph)[1:] if declared else [], declared, strict=True):
        for output, shape in zip(inner.output, shapes, strict=True):
            _fill_gaps(output.type, shape)
    return graph


def _infer(model: ModelProto) -> ModelProto:
    try:
        return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError as error:
        first = str(error).partition("\n")[0]
        if not _FORGIVEN.search(first) or _TYPE_FAULT.search(first):
            raise
    return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=False)


def _arity_fault(node: NodeProto, version: int) -> str | None:
    if (schema := schema_of(node.domain, node.op_type, version)) is None:
        return None
    for kind, names, least, most in (
        ("inputs", node.input, schema.min_input, schema.max_input),
        ("outputs", node.output, schema.min_output, schema.max_output),
    ):
        if not least <= len(names) <= most:
            bound = f"at least {least}" if len(names) < least else f"at most {most}"
            return f"{label_of(node)}: expected {bound} {kind}, got {len(names)}"
    for position, name in enumerate(node.input):
        if not name:
            slot = schema.inputs[min(position, len(schema.inputs) - 1)]
            if slot.option != OpSchema.FormalParameterOption.Optional:
                return f"{label_of(node)}: input {slot.name!r} is required"
    return None


def _forget_shapes(graph: GraphProto, inputs_kept: int) -> None:
    del graph.value_info[:]
    for value in (*graph.output, *graph.input[inputs_kept:]):
        _forget_shape(value.type)
    for value in graph.input[:inputs_kept]:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_value < 0:
                dim.Clear()
    # Inference goes by an output's declaration even where no node writes it.
    given = {each.name: each.type for each in graph.input[:inputs_kept]}
    stored = {each.name: each for each in graph.initializer}
    for value in graph.output:
        if (tensor := stored.get(value.name)) is not None:
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims))
        elif value.name in given:
            value.type.CopyFrom(given[value.name])


def _forget_shape(kind: TypeProto) -> None:
    match kind.WhichOneof("value"):
        case "tensor_type":
            kind.tensor_type.ClearField("shape")
        case "sequence_type":
            _forget_shape(kind.sequence_type.elem_type)
        case "optional_type":
            _forget_shape(kind.optional_type.elem_type)


def _fill_gaps(kind: TypeProto, declared: tuple[int, ...] | None) -> None:
    known = shape_of(kind)
    if declared and kind.HasField("tensor_type") and (known is None or len(known) == len(declared)):
        kind.tensor_type.ClearField("shape")
        for size, fallback in zip(known or declared, declared, strict=True):
            kind.tensor_type.shape.dim.add(dim_value=fallback if size < 0 else size)
