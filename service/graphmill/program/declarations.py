"""The rules that a written program follows in either form, so that JSON and protobuf have one meaning.

A fault is named by its path, as in `$.blocks[0].vars[1].dtype`.
"""

import math
from collections.abc import Sequence

from graphmill.program.descs import UNKNOWN_SIZE, Block, Program, Role, TensorAttr, VarDesc
from graphmill.program.errors import InvalidModel, did_you_mean
from graphmill_client.wire.datatypes import BY_NAME, Datatype
from graphmill_client.wire.tensors import WireError, unpack_strings

MAX_RANK = 64


def fault(message: str, path: str) -> InvalidModel:
    return InvalidModel(f"invalid program: {message} - at `{path}`")


def datatype_named(dtype: str, path: str) -> Datatype:
    if dtype not in BY_NAME:
        hint = did_you_mean(dtype.lower().replace("fp", "float"), BY_NAME)
        raise fault(f"unknown dtype {dtype!r:.100}{hint}: expected one of {', '.join(BY_NAME)}", f"{path}.dtype")
    return BY_NAME[dtype]


def check_shape(shape: Sequence[int], lowest: int, path: str) -> None:
    if len(shape) > MAX_RANK or any(size < lowest for size in shape):
        expected = f"at most {MAX_RANK} sizes, each {lowest} or more"
        raise fault(f"expected {expected}, got {list(shape[: MAX_RANK + 1])}", f"{path}.shape")


def layout_of(dtype: str | None, shape: tuple[int, ...] | None, path: str) -> tuple[Datatype, tuple[int, ...]]:
    """The datatype and shape of something that has data."""
    if dtype is None or shape is None:
        raise fault("`data` needs a `dtype` and a `shape`", path)
    check_shape(shape, 0, path)
    return datatype_named(dtype, path), shape


def tensor_literal(dtype: str | None, shape: tuple[int, ...] | None, data: bytes, path: str) -> TensorAttr:
    datatype, shape = layout_of(dtype, shape, path)
    expected, got, unit = math.prod(shape) * datatype.numpy.itemsize, len(data), "bytes"
    if dtype == "string":
        try:
            expected, got, unit = math.prod(shape), len(unpack_strings(memoryview(data))), "strings"
        except WireError as error:
            raise fault(str(error), f"{path}.data") from error
    if got != expected:
        raise fault(f"expected {expected} {unit} for {dtype}{list(shape)}, got {got}", f"{path}.data")
    if dtype == "bool" and data.translate(None, b"\0\1"):
        raise fault("expected each bool to be the byte 0 or 1", f"{path}.data")
    return TensorAttr(datatype.name, shape, data)


def variable(
    name: str,
    dtype: str | None,
    shape: tuple[int, ...] | None,
    role: Role | None,
    data: bytes | None,
    following: str,
    *,
    is_input: bool,
    path: str,
) -> VarDesc:
    if not name:
        raise fault("a variable needs a name", path)
    if dtype is not None:
        datatype_named(dtype, path)
    check_shape(shape or (), UNKNOWN_SIZE, path)
    role = role or ("input" if is_input else "state" if following else "temporary" if data is None else "parameter")
    if bool(following) != (role == "state"):
        raise fault(f"variable {name!r} has the role {role!r}, but state, and only state, has a `next`", path)
    if is_input != (role == "input"):
        raise fault(f"variable {name!r} has the role {role!r}, but is {'' if is_input else 'not '}in `inputs`", path)
    if data is not None:
        if role not in ("parameter", "state"):
            raise fault(f"only parameters and state have `data`, but variable {name!r} has the role {role!r}", path)
        tensor_literal(dtype, shape, data, path)
    return VarDesc(name, dtype, shape, role, data, following)


def slots(named: dict[str, Sequence[str]]) -> tuple[str, ...] | dict[str, str | tuple[str, ...]]:
    """Inputs by name, in one spelling: a list of one variable is that variable."""
    return {slot: names[0] if len(names) == 1 else tuple(names) for slot, names in named.items()} or ()


def assemble(inputs: Sequence[str], outputs: Sequence[str], blocks: list[Block], opsets: dict[str, int]) -> Program:
    if blocks and (blocks[0].inputs or blocks[0].outputs):
        raise fault("the first block takes its `inputs` and `outputs` from the program", "$.blocks[0]")
    for dialect, version in opsets.items():
        if version < 1:
            raise fault(f"expected a version of 1 or more for {dialect!r}, got {version}", "$.opsets")
    for index, block in enumerate(blocks):
        seen = set()
        for position, var in enumerate(block.vars):
            if var.name in seen:
                raise fault(f"variable {var.name!r} is declared twice", f"$.blocks[{index}].vars[{position}]")
            seen.add(var.name)
    return Program(tuple(inputs), tuple(outputs), tuple(blocks), opsets)
