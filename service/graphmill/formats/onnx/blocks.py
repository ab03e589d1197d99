"""Turns a checked ONNX graph into blocks. Every constant, however deep, becomes a parameter of the first block."""

from collections import ChainMap
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, GraphProto, NodeProto, ValueInfoProto

from graphmill.formats.onnx.protos import graphs_within, label_of, op_type_of, shape_of, text, type_name
from graphmill.formats.onnx.tensors import Tensors
from graphmill.program.descs import Attribute, Block, BlockRef, OpDesc, Program, TensorAttr, VarDesc
from graphmill.program.errors import InvalidModel
from graphmill_client.wire.tensors import pack_strings

type Renames = ChainMap[str, str]


def convert(graph: GraphProto, tensors: Tensors, opsets: dict[str, int]) -> tuple[Program, dict[str, NDArray[Any]]]:
    converter = _Converter(graph, tensors)
    converter.add_block(graph, ChainMap())
    main, *others = converter.blocks
    read = {name for block in converter.blocks for op in block.ops for name in op.inputs}
    read.update(*(block.outputs for block in converter.blocks))
    variables = {text(each.name): _declaration(each) for each in graph.input}
    weights = {}
    for name, value in converter.constants.items():
        if name in read and isinstance(value, TensorAttr):
            variables[name] = VarDesc(name, value.dtype, value.shape, "parameter", value.data)
        elif name in read and not isinstance(value, TensorAttr):
            variables[name], weights[name] = VarDesc(name, value.dtype.name, value.shape, "parameter"), value
    first = Block((*variables.values(), *(var for var in main.vars if var.name not in variables)), main.ops)
    return Program(main.inputs, main.outputs, (first, *others), opsets), weights


def _declaration(value: ValueInfoProto) -> VarDesc:
    return VarDesc(text(value.name), type_name(value.type), shape_of(value.type), "input")


class _Converter:
    def __init__(self, graph: GraphProto, tensors: Tensors) -> None:
        self.tensors = tensors
        self.blocks: list[Block] = []
        self.constants: dict[str, NDArray[Any] | TensorAttr] = {}
        self.names = {name for each in graphs_within(graph) for name in _defined_in(each)}

    def add_block(self, graph: GraphProto, outer: Renames) -> BlockRef:
        index = len(self.blocks)
        self.blocks.append(Block())
        renames = outer.new_child({name: name for name in _defined_in(graph)})
        for tensor in graph.initializer:
            self.hoist(text(tensor.name), self.tensors.value(tensor), index, renames)
        ops = []
        for node in graph.node:
            op_type = op_type_of(node)
            if op_type == "onnx.Constant":
                self.hoist(text(node.output[0]), self.constant(node), index, renames)
                continue
            inputs = tuple(renames[text(name)] if name else "" for name in node.input)
            attributes = {text(each.name): self.attribute(each, node, renames) for each in node.attribute}
            ops.append(OpDesc(op_type, inputs, tuple(map(text, node.output)), attributes, text(node.name)))
        outputs = tuple(renames[text(each.name)] for each in graph.output)
        declared = {
            name: VarDesc(name, type_name(each.type), shape_of(each.type))
            for name, each in zip(outputs, graph.output, strict=True)
        }
        inputs = tuple(text(each.name) for each in graph.input)
        self.blocks[index] = Block(tuple(declared.values()), tuple(ops), inputs, outputs)
        return BlockRef(index)

    def hoist(self, name: str, value: NDArray[Any] | TensorAttr, block: int, renames: Renames) -> None:
        unique = name
        while block and unique in self.names:
            unique += f"@{block}"
        self.names.add(unique)
        renames[name], self.constants[unique] = unique, value

    def constant(self, node: NodeProto) -> NDArray[Any] | TensorAttr:
        if len(node.attribute) != 1:
            raise InvalidModel(f"{label_of(node)}: expected one attribute, got {len(node.attribute)}")
        match (value := node.attribute[0]).name:
            case "value" | "sparse_value":
                return self.tensors.value(value.t if value.name == "value" else value.sparse_tensor.values)
            case "value_float" | "value_floats":
                return np.array(value.f if value.name == "value_float" else value.floats, np.float32)
            case "value_int" | "value_ints":
                return np.array(value.i if value.name == "value_int" else value.ints, np.int64)
            case "value_string":
                return TensorAttr("string", (), pack_strings([value.s]))
            case "value_strings":
                return TensorAttr("string", (len(value.strings),), pack_strings(list(value.strings)))
        raise InvalidModel(f"{label_of(node)}: unsupported attribute {text(value.name)!r}")

    def attribute(self, attribute: AttributeProto, node: NodeProto, renames: Renames) -> Attribute:
        match attribute.type:
            case AttributeProto.INT:
                return attribute.i
            case AttributeProto.INTS:
                return tuple(attribute.ints)
            case AttributeProto.FLOAT:
                return attribute.f
            case AttributeProto.FLOATS:
                return tuple(attribute.floats)
            case AttributeProto.STRING:
                return text(attribute.s)
            case AttributeProto.STRINGS:
                return tuple(map(text, attribute.strings))
            case AttributeProto.TENSOR | AttributeProto.SPARSE_TENSOR:
                return self.tensors.literal(attribute)
            case AttributeProto.GRAPH:
                return self.add_block(attribute.g, renames)
            case AttributeProto.TYPE_PROTO:
                return type_name(attribute.tp) or ""
        kind = AttributeProto.AttributeType.Name(attribute.type)
        raise InvalidModel(f"{label_of(node)}: attribute {text(attribute.name)!r} has the unsupported type {kind}")


def _defined_in(graph: GraphProto) -> list[str]:
    return [
        *(text(each.name) for each in graph.input),
        *(text(each.name) for each in graph.initializer),
        *(text(name) for node in graph.node for name in node.output),
    ]
