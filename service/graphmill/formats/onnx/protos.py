"""Small readings of ONNX's messages that the other modules share."""

import functools
import re
from collections.abc import Iterable, Iterator

import onnx
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, TypeProto
from onnx.defs import OpSchema

from graphmill.program.descs import UNKNOWN_SIZE
from graphmill.program.kinds import ANY_TENSOR, OPTIONAL, SEQUENCE

DIALECT = "onnx"
_DEFAULT_DOMAINS = ("", "ai.onnx")
MOST_CHARACTERS_SHOWN = 600
# The library's own errors, and what C++'s standard exceptions turn into.
LIBRARY_ERRORS = (
    *(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, onnx.defs.SchemaError),
    *(ValueError, RuntimeError, IndexError, OverflowError),
)


def text(name: str | bytes) -> str:
    """protobuf hands over a name that is not UTF-8 as bytes."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def reason_of(error: Exception) -> str:
    """The first fault that the library found. Those after it mostly follow from it."""
    reason = text(error.object) if isinstance(error, UnicodeDecodeError) else str(error)
    return re.sub(r"\[\w+Error\] |Inference error\(s\): ", "", reason.partition("\n")[0])[:MOST_CHARACTERS_SHOWN]


@functools.lru_cache(1024)
def schema_of(domain: str, op_type: str, version: int) -> OpSchema | None:
    is_known = 0 < version < 2**31 and onnx.defs.has(text(op_type), version, domain)
    return onnx.defs.get_schema(op_type, version, domain) if is_known else None


def domain_of(domain: str) -> str:
    return "" if domain in _DEFAULT_DOMAINS else text(domain)


def op_type_of(node: NodeProto) -> str:
    domain = domain_of(node.domain)
    # A custom domain must not pass for one of our dialects.
    prefix = DIALECT if not domain else domain if "." in domain else f"custom.{domain}"
    return f"{prefix}.{text(node.op_type)}"


def label_of(node: NodeProto) -> str:
    return f"{op_type_of(node)} (node {text(node.name or next(iter(node.output), ''))!r})"


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.type == AttributeProto.GRAPH]


def nodes_within(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """The nodes, and those of their subgraphs at any depth."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nodes_within(graph.node)


def graphs_within(graph: GraphProto) -> list[GraphProto]:
    return [graph, *(inner for node in nodes_within(graph.node) for inner in subgraphs(node))]


def dtype_name(code: int) -> str:
    if code == TensorProto.STRING:
        return "string"
    known = code in onnx.helper.get_all_tensor_dtypes()
    return onnx.helper.tensor_dtype_to_np_dtype(code).name if known else f"element type {code}"


def type_name(kind: TypeProto) -> str | None:
    """A tensor's dtype, or words for another kind of value."""
    match kind.WhichOneof("value"):
        case "tensor_type":
            return dtype_name(kind.tensor_type.elem_type) if kind.tensor_type.elem_type else None
        case "sequence_type":
            return SEQUENCE + (type_name(kind.sequence_type.elem_type) or ANY_TENSOR)
        case "optional_type":
            return OPTIONAL + (type_name(kind.optional_type.elem_type) or ANY_TENSOR)
        case other:
            return str(other).removesuffix("_type").replace("_", " ") if other else None


def shape_of(kind: TypeProto) -> tuple[int, ...] | None:
    if not kind.tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else UNKNOWN_SIZE
        for dim in kind.tensor_type.shape.dim
    )
