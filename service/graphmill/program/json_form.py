"""A program as the JSON that users write."""

import functools
import math
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec

from graphmill.program import declarations
from graphmill.program.declarations import fault
from graphmill.program.descs import (
    Attribute,
    Block,
    BlockRef,
    Kind,
    OpDesc,
    Program,
    Role,
    Scalar,
    TensorAttr,
    VarDesc,
    first_shape,
)
from graphmill.program.errors import InvalidModel, closest
from graphmill_client.wire.json_data import JSON_FAULTS, pack_json, read_json, unpack_json
from graphmill_client.wire.tensors import RawTensor, WireError

_NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_NO_DATA = msgspec.Raw()
_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_Plain = bool | _Int64 | float | str


class _Written(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class _Var(_Written):
    name: str
    dtype: str | None = None
    shape: tuple[_Int64, ...] | None = None
    role: Role | None = None
    data: msgspec.Raw = _NO_DATA
    next: str = ""
    kind: Kind | None = None
    levels: _Int64 = 0
    hints: dict[str, _Plain] = {}


class _Text(_Written):
    """A string that would otherwise be read as a float."""

    string: str


class _Object(_Written):
    """An attribute that is a block, a tensor, or such a string."""

    block: _Int64 | None = None
    string: str | None = None
    dtype: str | None = None
    shape: tuple[_Int64, ...] | None = None
    data: msgspec.Raw = _NO_DATA


class _Op(_Written):
    type: str
    inputs: tuple[str, ...] | dict[str, str | tuple[str, ...]] = ()
    outputs: tuple[str, ...] | dict[str, str | tuple[str, ...]] = ()
    attrs: dict[str, msgspec.Raw] = {}  # decoded one by one, so that a fault's path names the attribute
    name: str = ""
    hints: dict[str, _Plain] = {}
    after: tuple[str, ...] = ()


class _Block(_Written):
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    # Decoded one by one, so that a fault in one hides none in the others.
    vars: tuple[msgspec.Raw, ...] = ()
    ops: tuple[msgspec.Raw, ...] = ()
    name: str = ""


class _Program(_Written, kw_only=True):
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...]
    opsets: dict[str, _Int64] = {}
    blocks: tuple[_Block, ...]


_PLAIN: msgspec.json.Decoder[Any] = msgspec.json.Decoder(_Plain | _Text | list[_Plain | _Text])
_PROGRAM: msgspec.json.Decoder[_Program] = msgspec.json.Decoder(_Program)
_VAR: msgspec.json.Decoder[_Var] = msgspec.json.Decoder(_Var)
_OP: msgspec.json.Decoder[_Op] = msgspec.json.Decoder(_Op)
_ATTRIBUTE: msgspec.json.Decoder[Any] = msgspec.json.Decoder(_Plain | _Object | list[_Plain | _Text])


def program_from_json(data: bytes | msgspec.Raw) -> Program:
    """Raises `InvalidModel` with the path to each fault."""
    written, reading = _decode(_PROGRAM, data, "$"), declarations.Reading()
    blocks = [
        _read_block(block, set(block.inputs if index else written.inputs), f"$.blocks[{index}]", reading)
        for index, block in enumerate(written.blocks)
    ]
    reading.raise_any()
    return declarations.assemble(written.inputs, written.outputs, blocks, written.opsets)


def program_to_json(program: Program) -> bytes:
    blocks = tuple(map(_write_block, program.blocks))
    written = _Program(inputs=program.inputs, outputs=program.outputs, opsets=program.opsets, blocks=blocks)
    return msgspec.json.encode(written)


def _decode[T](decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw, path: str) -> T:
    try:
        return read_json(decoder, memoryview(data))
    except msgspec.ValidationError as error:
        message, _, inner = str(error).partition(" - at `$")
        _, is_unknown, key = message.partition("unknown field `")
        keys = getattr(_Block if inner.startswith(".blocks[") else decoder.type, "__struct_fields__", ())
        raise fault(message[:300], path + inner.removesuffix("`"), is_unknown and closest(key[:-1], keys)) from error
    except JSON_FAULTS as error:
        raise InvalidModel(f"invalid program: {error}") from error


def _read_block(block: _Block, inputs: set[str], path: str, reading: declarations.Reading) -> Block:
    variables = reading.each(functools.partial(_read_var, inputs), block.vars, f"{path}.vars")
    return Block(variables, reading.each(_read_op, block.ops, f"{path}.ops"), block.inputs, block.outputs, block.name)


def _read_var(inputs: set[str], raw: msgspec.Raw, path: str) -> VarDesc:
    var = _decode(_VAR, raw, path)
    dtype, shape, data = var.dtype, var.shape, None
    if len(var.data) and bytes(memoryview(var.data)[:4]) != b"null":
        if dtype is None and shape is None:
            plain = _read_plain(_decode(_PLAIN, var.data, f"{path}.data"))
            dtype, shape, data = msgspec.structs.astuple(declarations.plain_literal(plain, f"{path}.data"))
        else:
            data = _read_data(dtype, first_shape(shape) if var.next else shape, var.data, path)
    return declarations.variable(
        var.name,
        dtype,
        shape,
        var.role,
        data,
        var.next,
        kind=var.kind,
        levels=var.levels,
        hints=var.hints,
        is_input=var.name in inputs,
        path=path,
    )


def _read_data(dtype: str | None, shape: tuple[int, ...] | None, data: msgspec.Raw, path: str) -> bytes:
    datatype, shape = declarations.layout_of(dtype, shape, path)
    try:
        return bytes(pack_json(datatype.protocol, shape, data))
    except WireError as error:
        raise fault(str(error), f"{path}.data") from error


def _read_op(raw: msgspec.Raw, path: str) -> OpDesc:
    op = _decode(_OP, raw, path)
    inputs = declarations.slots(_as_lists(op.inputs)) if isinstance(op.inputs, dict) else op.inputs
    outputs, slots = (
        declarations.named_outputs(_as_lists(op.outputs)) if isinstance(op.outputs, dict) else (op.outputs, ())
    )
    attrs = {name: _read_attribute(each, f"{path}.attrs.{name}") for name, each in op.attrs.items()}
    return OpDesc(op.type, inputs, outputs, attrs, op.name, slots, op.hints, op.after)


def _as_lists(named: dict[str, str | tuple[str, ...]]) -> dict[str, Sequence[str]]:
    return {slot: [each] if isinstance(each, str) else each for slot, each in named.items()}


def _read_attribute(raw: msgspec.Raw, path: str) -> Attribute:
    value = _decode(_ATTRIBUTE, raw, path)
    if not isinstance(value, _Object):
        return _read_plain(value)
    if value.block is not None and value == _Object(block=value.block):
        return BlockRef(value.block)
    if value.string is not None and value == _Object(string=value.string):
        return value.string
    if value.block is None and value.string is None and len(value.data):
        data = _read_data(value.dtype, value.shape, value.data, path)
        return declarations.tensor_literal(value.dtype, value.shape, data, path)
    raise fault('expected the key "block", the key "string", or the keys "dtype", "shape" and "data"', path)


def _read_plain(value: Scalar | _Text | list[Scalar | _Text]) -> Scalar | tuple[Scalar, ...]:
    return tuple(map(_read_scalar, value)) if isinstance(value, list) else _read_scalar(value)


def _read_scalar(value: Scalar | _Text) -> Scalar:
    if isinstance(value, _Text):
        return value.string
    return _NON_FINITE.get(value, value) if isinstance(value, str) else value


def _write_block(block: Block) -> _Block:
    variables, ops = tuple(_raw(_write_var(var)) for var in block.vars), tuple(_raw(_write_op(op)) for op in block.ops)
    return _Block(block.inputs, block.outputs, variables, ops, block.name)


def _raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))


def _write_var(var: VarDesc) -> _Var:
    data = _NO_DATA if var.data is None else _write_data(var.literal)
    role, kind = var.role if var.role == "parameter" else None, None if var.kind == "tensor" else var.kind
    return _Var(var.name, var.dtype, var.shape, role, data, var.next, kind, var.levels, var.hints)


def _write_data(tensor: TensorAttr) -> msgspec.Raw:
    datatype = declarations.datatype_named(tensor.dtype, "$")
    return msgspec.Raw(unpack_json(RawTensor("", datatype.protocol, tensor.shape, memoryview(tensor.data))))


def _write_op(op: OpDesc) -> _Op:
    attrs = {name: _raw(_write_attribute(each)) for name, each in op.attrs.items()}
    outputs = dict[str, str | tuple[str, ...]](declarations.outputs_by_slot(op)) if op.output_slots else op.outputs
    return _Op(op.type, op.inputs, outputs, attrs, op.name, op.hints, op.after)


def _write_attribute(value: Attribute) -> object:
    match value:
        case BlockRef():
            return _Object(block=value.block)
        case TensorAttr():
            return _Object(dtype=value.dtype, shape=value.shape, data=_write_data(value))
        case tuple():
            return list(map(_write_attribute, value))
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case str() if value in _NON_FINITE:
            return _Text(value)
    return value
