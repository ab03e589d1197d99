"""Turns a checked ONNX graph into blocks. Every constant, however deep, becomes a parameter of the first block."""

import copy
from collections import ChainMap
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, GraphProto, NodeProto, ValueInfoProto

from graphmill.formats.onnx.codebooks import codebook_for
from graphmill.formats.onnx.protos import (
    dtype_name,
    graphs_within,
    label_of,
    op_type_of,
    shape_of,
    subgraphs,
    text,
    type_name,
)
from graphmill.formats.onnx.tensors import Tensors
from graphmill.program.descs import Attribute, Block, BlockRef, OpDesc, Program, TensorAttr, VarDesc
from graphmill.program.errors import InvalidModel
from graphmill_client.wire.tensors import pack_strings

# In the first opsets these allow a runtime to reuse a buffer or to skip an output. They change no result.
HINTS = ("consumed_inputs", "output_sequence")

type Renames = ChainMap[str, str]


def convert(graph: GraphProto, tensors: Tensors, opsets: dict[str, int]) -> tuple[Program, dict[str, NDArray[Any]]]:
    converter = _Converter(graph, tensors)
    converter.add_block(graph, ChainMap())
    main, *others = converter.blocks
    read = {name for block in converter.blocks for op in block.ops for name in op.inputs}
    read.update(*(block.outputs for block in converter.blocks))
    variables = {text(each.name): _declaration(each, "temporary") for each in graph.output}
    variables |= {text(each.name): _declaration(each, "input") for each in graph.input}
    weights = {}
    for name, value in converter.constants.items():
        if name in read and isinstance(value, TensorAttr):
            variables[name] = VarDesc(name, value.dtype, value.shape, "parameter", value.data)
        elif name in read and not isinstance(value, TensorAttr):
            variables[name], weights[name] = VarDesc(name, value.dtype.name, value.shape, "parameter"), value
    first = Block(tuple(variables.values()), main.ops)
    return Program(main.inputs, main.outputs, (first, *others), opsets), weights


def _declaration(value: ValueInfoProto, role: Literal["input", "temporary"]) -> VarDesc:
    return VarDesc(text(value.name), type_name(value.type), shape_of(value.type), role)


class _Converter:
    def __init__(self, graph: GraphProto, tensors: Tensors) -> None:
        self.tensors = tensors
        self.blocks: list[Block] = []
        self.constants: dict[str, NDArray[Any] | TensorAttr] = {}
        self.hoisted: dict[int, str] = {}  # the name of each of those, by its identity
        self.outputs = {text(each.name) for each in graph.output}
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
            given = [each for each in node.attribute if each.name not in HINTS or node.domain]
            attributes = {text(each.name): self.attribute(each, node, renames) for each in given}
            if op_type == "onnx.DequantizePacked" and (codebook := codebook_for(node)) is not None:
                self.hoist(name := self.fresh_name(f"codebook{len(self.names)}", index), codebook, index, renames)
                inputs += (renames[name],)
            if op_type == "onnx.Loop" and isinstance(body := attributes.get("body"), BlockRef):
                attributes |= self.adapt_loop(body.block, node)
            ops.append(OpDesc(op_type, inputs, tuple(map(text, node.output)), attributes, text(node.name)))
        outputs = tuple(renames[text(each.name)] for each in graph.output)
        inputs = tuple(text(each.name) for each in graph.input)
        self.blocks[index] = Block((), tuple(ops), inputs, outputs)
        return BlockRef(index)

    def hoist(self, name: str, value: NDArray[Any] | TensorAttr, block: int, renames: Renames) -> None:
        # Each call of a function repeats its constants, and the large ones are still one array.
        if id(value) in self.hoisted and (block or name not in self.outputs):
            renames[name] = self.hoisted[id(value)]
        else:
            value = copy.copy(value) if id(value) in self.hoisted else value
            renames[name] = self.hoisted[id(value)] = self.fresh_name(name, block) if block else name
            self.constants[renames[name]] = value

    def fresh_name(self, name: str, block: int) -> str:
        while name in self.names:
            name += f"@{block}"
        self.names.add(name)
        return name

    def adapt_loop(self, index: int, node: NodeProto) -> dict[str, Attribute]:
        """Writes out the two things that a Loop takes from its body's declarations, which an op cannot see."""
        graph, body = subgraphs(node)[0], self.blocks[index]
        if graph.input and shape_of(graph.input[0].type):  # it wants its counter as a vector
            counter = self.fresh_name("counter", index)
            reshape = OpDesc("onnx.Reshape", (counter,), body.inputs[:1], {"shape": (1,)})
            self.blocks[index] = Block((), (reshape, *body.ops), (counter, *body.inputs[1:]), body.outputs)
        scanned = [each.type for each in graph.output[max(len(node.input), 2) - 1 :]]
        if not scanned or not all(kind.tensor_type.elem_type for kind in scanned):
            return {}
        names = tuple(self.fresh_name(f"empty{position}@{index}", index) for position in range(len(scanned)))
        for name, kind in zip(names, scanned, strict=True):
            shape = (0, *(max(size, 0) for size in shape_of(kind) or ()))
            self.constants[name] = TensorAttr(dtype_name(kind.tensor_type.elem_type), shape, b"")
        self.blocks.append(Block(outputs=names))
        return {"if_empty": BlockRef(len(self.blocks) - 1)}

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
