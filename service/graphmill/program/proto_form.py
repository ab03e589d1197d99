"""A program as the protobuf message `graphmill.v1.Program`."""

from graphmill.program import declarations
from graphmill.program.declarations import fault
from graphmill.program.descs import Attribute, Block, BlockRef, OpDesc, Program, Role, Scalar, TensorAttr, VarDesc
from graphmill_client.wire.generated import program_pb2 as pb

_ROLES: dict[int, Role | None] = {
    pb.VarDesc.ROLE_UNSPECIFIED: None,
    pb.VarDesc.ROLE_INPUT: "input",
    pb.VarDesc.ROLE_PARAMETER: "parameter",
    pb.VarDesc.ROLE_TEMPORARY: "temporary",
    pb.VarDesc.ROLE_STATE: "state",
}
_SCALAR_FIELDS = {bool: "bool_value", int: "int_value", float: "float_value", str: "string_value"}


def program_from_proto(message: pb.Program) -> Program:
    """Raises `InvalidModel` with the path to the fault."""
    known = pb.Program()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    if known.ByteSize() != message.ByteSize():
        raise fault("it has fields that this version of graphmill.v1.Program lacks", "$")
    blocks = [
        _read_block(block, set(block.inputs if index else message.inputs), f"$.blocks[{index}]")
        for index, block in enumerate(message.blocks)
    ]
    return declarations.assemble(message.inputs, message.outputs, blocks, dict(message.opsets))


def program_to_proto(program: Program) -> pb.Program:
    blocks = [
        pb.Block(
            vars=map(_write_var, block.vars), ops=map(_write_op, block.ops), inputs=block.inputs, outputs=block.outputs
        )
        for block in program.blocks
    ]
    return pb.Program(inputs=program.inputs, outputs=program.outputs, blocks=blocks, opsets=program.opsets)


def _read_block(block: pb.Block, inputs: set[str], path: str) -> Block:
    variables = [_read_var(var, var.name in inputs, f"{path}.vars[{at}]") for at, var in enumerate(block.vars)]
    ops = [_read_op(op, f"{path}.ops[{at}]") for at, op in enumerate(block.ops)]
    return Block(tuple(variables), tuple(ops), tuple(block.inputs), tuple(block.outputs))


def _read_var(var: pb.VarDesc, is_input: bool, path: str) -> VarDesc:
    if var.role not in _ROLES:
        raise fault(f"unknown role {var.role}", f"{path}.role")
    dtype = var.dtype if var.HasField("dtype") else None
    shape = tuple(var.shape.dims) if var.HasField("shape") else None
    data = var.data if var.HasField("data") else None
    return declarations.variable(var.name, dtype, shape, _ROLES[var.role], data, var.next, is_input=is_input, path=path)


def _read_op(op: pb.OpDesc, path: str) -> OpDesc:
    if op.inputs and op.named_inputs:
        raise fault("expected `inputs` or `named_inputs`, got both", path)
    inputs = tuple(op.inputs) or declarations.slots({slot: each.names for slot, each in op.named_inputs.items()})
    attrs = {name: _read_attribute(each, f"{path}.attrs.{name}") for name, each in op.attrs.items()}
    return OpDesc(op.type, inputs, tuple(op.outputs), attrs, op.name)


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
    return pb.VarDesc(name=var.name, dtype=var.dtype, shape=shape, role=role, data=var.data, next=var.next)


def _write_op(op: OpDesc) -> pb.OpDesc:
    attrs = {name: _write_attribute(each) for name, each in op.attrs.items()}
    message = pb.OpDesc(type=op.type, outputs=op.outputs, attrs=attrs, name=op.name)
    if isinstance(op.inputs, tuple):
        message.inputs.extend(op.inputs)
    else:
        for slot, names in op.inputs.items():
            message.named_inputs[slot].names.extend([names] if isinstance(names, str) else names)
    return message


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
