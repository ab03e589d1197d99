"""A program as the protobuf message `graphmill.v1.Program`."""

import functools
from collections.abc import Mapping
from typing import get_args

from graphmill.program import declarations
from graphmill.program.declarations import fault
from graphmill.program.descs import Attribute, Block, BlockRef, Kind, OpDesc, Program, Role, Scalar, TensorAttr, VarDesc
from graphmill_client.wire.generated import program_pb2 as pb

_ROLES: dict[int, Role | None] = {
    pb.VarDesc.ROLE_UNSPECIFIED: None,
    pb.VarDesc.ROLE_INPUT: "input",
    pb.VarDesc.ROLE_PARAMETER: "parameter",
    pb.VarDesc.ROLE_TEMPORARY: "temporary",
    pb.VarDesc.ROLE_STATE: "state",
}
_KINDS: dict[int, Kind | None] = {pb.VarDesc.KIND_UNSPECIFIED: None} | {
    pb.VarDesc.Kind.Value(f"KIND_{kind.upper()}"): kind for kind in get_args(Kind)
}
_SCALAR_FIELDS = {bool: "bool_value", int: "int_value", float: "float_value", str: "string_value"}


def program_from_proto(message: pb.Program) -> Program:
    """Raises `InvalidModel` with the path to each fault."""
    known = pb.Program()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    if known.ByteSize() != message.ByteSize():
        raise fault("it has fields that this version of graphmill.v1.Program lacks", "$")
    reading = declarations.Reading()
    blocks = [
        _read_block(block, set(block.inputs if index else message.inputs), f"$.blocks[{index}]", reading)
        for index, block in enumerate(message.blocks)
    ]
    reading.raise_any()
    return declarations.assemble(message.inputs, message.outputs, blocks, dict(message.opsets))


def program_to_proto(program: Program) -> pb.Program:
    blocks = [
        pb.Block(
            vars=map(_write_var, block.vars),
            ops=map(_write_op, block.ops),
            inputs=block.inputs,
            outputs=block.outputs,
            name=block.name,
        )
        for block in program.blocks
    ]
    return pb.Program(inputs=program.inputs, outputs=program.outputs, blocks=blocks, opsets=program.opsets)


def _read_block(block: pb.Block, inputs: set[str], path: str, reading: declarations.Reading) -> Block:
    variables = reading.each(functools.partial(_read_var, inputs), block.vars, f"{path}.vars")
    ops = reading.each(_read_op, block.ops, f"{path}.ops")
    return Block(variables, ops, tuple(block.inputs), tuple(block.outputs), block.name)


def _read_var(inputs: set[str], var: pb.VarDesc, path: str) -> VarDesc:
    if var.role not in _ROLES:
        raise fault(f"unknown role {var.role}", f"{path}.role")
    if var.kind not in _KINDS:
        raise fault(f"unknown kind {var.kind}", f"{path}.kind")
    dtype = var.dtype if var.HasField("dtype") else None
    shape = tuple(var.shape.dims) if var.HasField("shape") else None
    data = var.data if var.HasField("data") else None
    return declarations.variable(
        var.name,
        dtype,
        shape,
        _ROLES[var.role],
        data,
        var.next,
        kind=_KINDS[var.kind],
        levels=var.levels,
        hints=_read_hints(var.hints, path),
        is_input=var.name in inputs,
        path=path,
    )


def _read_op(op: pb.OpDesc, path: str) -> OpDesc:
    if op.inputs and op.named_inputs:
        raise fault("expected `inputs` or `named_inputs`, got both", path)
    if op.outputs and op.named_outputs:
        raise fault("expected `outputs` or `named_outputs`, got both", path)
    outputs, slots = declarations.named_outputs({slot: each.names for slot, each in op.named_outputs.items()})
    inputs = tuple(op.inputs) or declarations.slots({slot: each.names for slot, each in op.named_inputs.items()})
    attrs = {name: _read_attribute(each, f"{path}.attrs.{name}") for name, each in op.attrs.items()}
    hints = _read_hints(op.hints, path)
    return OpDesc(op.type, inputs, tuple(op.outputs) or outputs, attrs, op.name, slots, hints, tuple(op.after))


def _read_hints(hints: Mapping[str, pb.Attribute], path: str) -> dict[str, Scalar]:
    return {name: _read_scalar(each, f"{path}.hints.{name}") for name, each in hints.items()}


def _read_attribute(attribute: pb.Attribute, path: str) -> Attribute:
    match attribute.WhichOneof("value"):
        case "block":
            return BlockRef(attribute.block)
        case "tensor_value":
            tensor = attribute.tensor_value
            return declarations.tensor_literal(tensor.dtype, tuple(tensor.shape), tensor.data, path)
        case "list_value":
            return tuple(_read_scalar(item, f"{path}[{at}]") for at, item in enumerate(attribute.list_value.items))
    return _read_scalar(attribute, path)


def _read_scalar(attribute: pb.Attribute, path: str) -> Scalar:
    field = attribute.WhichOneof("value") or "no value"
    if field not in _SCALAR_FIELDS.values():
        raise fault(f"expected a bool, an integer, a float or a string, got {field}", path)
    value: Scalar = getattr(attribute, field)
    return value


def _write_var(var: VarDesc) -> pb.VarDesc:
    shape = None if var.shape is None else pb.VarDesc.Shape(dims=var.shape)
    role = pb.VarDesc.Role.Value(f"ROLE_{var.role.upper()}")
    kind = pb.VarDesc.Kind.Value(f"KIND_{var.kind.upper()}")
    return pb.VarDesc(
        name=var.name,
        dtype=var.dtype,
        shape=shape,
        role=role,
        data=var.data,
        next=var.next,
        kind=kind,
        levels=var.levels,
        hints=_write_attributes(var.hints),
    )


def _write_op(op: OpDesc) -> pb.OpDesc:
    attrs, hints = _write_attributes(op.attrs), _write_attributes(op.hints)
    message = pb.OpDesc(type=op.type, attrs=attrs, name=op.name, hints=hints, after=op.after)
    if op.output_slots:
        for slot, outputs in declarations.outputs_by_slot(op).items():
            message.named_outputs[slot].names.extend(outputs)
    else:
        message.outputs.extend(op.outputs)
    if isinstance(op.inputs, tuple):
        message.inputs.extend(op.inputs)
    else:
        for slot, names in op.inputs.items():
            message.named_inputs[slot].names.extend([names] if isinstance(names, str) else names)
    return message


def _write_attributes(values: Mapping[str, Attribute]) -> dict[str, pb.Attribute]:
    return {name: _write_attribute(each) for name, each in values.items()}


def _write_attribute(value: Attribute) -> pb.Attribute:
    match value:
        case BlockRef():
            return pb.Attribute(block=value.block)
        case TensorAttr():
            return pb.Attribute(tensor_value=pb.Attribute.Tensor(dtype=value.dtype, shape=value.shape, data=value.data))
        case tuple():
            return pb.Attribute(list_value=pb.Attribute.List(items=map(_write_attribute, value)))
    message = pb.Attribute()
    setattr(message, _SCALAR_FIELDS[type(value)], value)
    return message
