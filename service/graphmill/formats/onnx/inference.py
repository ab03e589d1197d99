"""Checks a model's types and shapes with ONNX's own inference, which also tells what its outputs are."""

import onnx
from onnx import ModelProto, TypeProto

from graphmill.formats.onnx.protos import graphs_within, text
from graphmill.program.errors import InvalidModel

MOST_CHARACTERS_SHOWN = 600


def inferred(model: ModelProto) -> ModelProto:
    """A copy whose outputs have inferred shapes. Only the inputs' declared shapes are trusted: others go stale."""
    for graph in graphs_within(model.graph):
        del graph.value_info[:]
        for value in (*graph.output, *(graph.input if graph is not model.graph else ())):
            _forget_shape(value.type)
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_value < 0:
                dim.Clear()
    model.ir_version = onnx.IR_VERSION  # before version 4, an initializer counted only if it was also an input
    try:
        return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError) as error:
        reason = text(error.object) if isinstance(error, UnicodeDecodeError) else str(error)
        raise InvalidModel(f"the model is not valid ONNX: {reason.splitlines()[0][:MOST_CHARACTERS_SHOWN]}") from error


def _forget_shape(kind: TypeProto) -> None:
    match kind.WhichOneof("value"):
        case "tensor_type":
            kind.tensor_type.ClearField("shape")
        case "sequence_type":
            _forget_shape(kind.sequence_type.elem_type)
        case "optional_type":
            _forget_shape(kind.optional_type.elem_type)
