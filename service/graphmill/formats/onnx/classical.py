"""What `ai.onnx.ml` has that a program does not: maps, and attributes with millions of elements."""

import msgspec
import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto

from graphmill.formats.onnx.protos import graphs_within, nodes_within, text
from graphmill.program.descs import UNKNOWN_SIZE, Program
from graphmill.program.errors import InvalidModel

DOMAIN = "ai.onnx.ml"
MOST_ELEMENTS_LISTED = 256
# Numbered as TreeEnsemble does, and then the leaf.
_MODES = (
    b"BRANCH_LEQ",
    b"BRANCH_LT",
    b"BRANCH_GTE",
    b"BRANCH_GT",
    b"BRANCH_EQ",
    b"BRANCH_NEQ",
    b"BRANCH_MEMBER",
    b"LEAF",
)


def adapt(graph: GraphProto) -> GraphProto:
    """For a graph that has been checked: it is no longer valid ONNX afterwards."""
    _split_maps(graph)
    for node in nodes_within(graph.node):
        if node.domain == DOMAIN and node.op_type != "FeatureVectorizer":
            for attribute in node.attribute:
                _pack(attribute)
    return graph


def _split_maps(graph: GraphProto) -> None:
    """A map `x` among the inputs becomes the vectors `x.keys` and `x.values`."""
    inputs, parts = [], {}
    for value in graph.input:
        if not value.type.HasField("map_type"):
            inputs.append(value)
            continue
        parts[value.name] = names = [f"{text(value.name)}.keys", f"{text(value.name)}.values"]
        types = value.type.map_type.key_type, value.type.map_type.value_type.tensor_type.elem_type
        inputs += [
            onnx.helper.make_tensor_value_info(name, code, [None]) for name, code in zip(names, types, strict=True)
        ]
    if not parts:
        return
    for inner in graphs_within(graph)[1:]:
        if hidden := parts.keys() & {each.name for each in inner.input}:
            raise InvalidModel(f"the map {text(min(hidden))!r} has the name of a subgraph's input")
    graph.ClearField("input")
    graph.input.extend(inputs)
    for node in nodes_within(graph.node):
        if node.domain == DOMAIN and node.op_type in ("DictVectorizer", "CastMap") and node.input[0] in parts:
            node.input[:] = parts[node.input[0]]


def declare_scores(graph: GraphProto) -> None:
    """Inference has no rule for the first version of the tree ops, and exporters often declare one column for them."""
    outputs = {each.name: each for each in graph.output}
    for node in graph.node:
        if (width := _score_columns(node)) > 0 and node.output and (name := node.output[-1]):
            value = outputs.get(name) or graph.value_info.add(name=text(name))
            kind = value.type.tensor_type.elem_type or TensorProto.FLOAT
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(kind, [None, width]))


def _score_columns(node: NodeProto) -> int:
    if node.domain != DOMAIN or node.op_type not in ("TreeEnsembleRegressor", "TreeEnsembleClassifier"):
        return 0
    named = ("n_targets", "classlabels_int64s", "classlabels_strings")
    return max((each.i or len(each.ints or each.strings) for each in node.attribute if each.name in named), default=0)


def _pack(attribute: AttributeProto) -> None:
    """A long list becomes a tensor, whose elements take a few bytes each where Python's take forty."""
    if attribute.type == AttributeProto.INTS and len(attribute.ints) > MOST_ELEMENTS_LISTED:
        array = np.array(attribute.ints, np.int64)
        array = next(each for dtype in ("i1", "i2", "i4", "i8") if ((each := array.astype(dtype)) == array).all())
    elif attribute.type == AttributeProto.FLOATS and len(attribute.floats) > MOST_ELEMENTS_LISTED:
        array = np.array(attribute.floats, np.float32)
    elif attribute.name == "nodes_modes" and len(attribute.strings) > MOST_ELEMENTS_LISTED:
        codes = {name: code for code, name in enumerate(_MODES)}
        try:
            array = np.fromiter(map(codes.__getitem__, attribute.strings), np.uint8)
        except KeyError:
            return  # for the op to refuse
    else:
        return
    attribute.CopyFrom(onnx.helper.make_attribute(text(attribute.name), onnx.numpy_helper.from_array(array)))


def class_names(graph: GraphProto) -> dict[str, tuple[str, ...]]:
    """The keys of each ZipMap, by its output."""
    return {
        text(node.output[0]): tuple(
            name for each in node.attribute for name in (*map(text, each.strings), *map(str, each.ints))
        )
        for node in graph.node
        if (node.domain, node.op_type) == (DOMAIN, "ZipMap")
    }


def with_classes(program: Program, classes: dict[str, tuple[str, ...]]) -> Program:
    """Declares each ZipMap's output as the matrix that the op gives."""
    first, *others = program.blocks
    variables = tuple(
        msgspec.structs.replace(var, dtype="float32", shape=(UNKNOWN_SIZE, len(names)), classes=names)
        if (names := classes.get(var.name))
        else var
        for var in first.vars
    )
    return msgspec.structs.replace(program, blocks=(msgspec.structs.replace(first, vars=variables), *others))
