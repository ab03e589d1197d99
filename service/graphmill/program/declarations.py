"""The rules that a written program follows in either form, so that JSON and protobuf have one meaning.

A fault is named by its path, as in `$.blocks[0].vars[1].dtype`.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from graphmill.program.descs import (
    UNKNOWN_SIZE,
    Block,
    Kind,
    OpDesc,
    Program,
    Role,
    Scalar,
    TensorAttr,
    VarDesc,
    first_shape,
)
from graphmill.program.errors import MOST_FAULTS_LISTED, InvalidModel, did_you_mean
from graphmill.program.faults import Fault
from graphmill_client.wire.datatypes import BY_NAME, Datatype
from graphmill_client.wire.tensors import WireError, from_array, unpack_strings

MAX_RANK = 64
MAX_LEVELS = 64
_PLACE = re.compile(r"\$\.blocks\[(\d+)\](?:\.ops\[(\d+)\])?")
_PLAIN_DTYPES = {bool: "bool", int: "int64", float: "float32", str: "string"}


def fault(message: str, path: str, suggestion: str = "") -> InvalidModel:
    place = _PLACE.match(path)
    block, op = (int(place[1]), int(place[2]) if place[2] else None) if place else (None, None)
    message += f" (did you mean {suggestion!r}?)" * bool(suggestion)
    return InvalidModel.listing([Fault(f"invalid program: {message} - at `{path}`", block, op, suggestion=suggestion)])


class Reading:
    """Goes on after a fault, so that one reply names each variable and op that is not well formed."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []

    def each[T, R](self, read: Callable[[T, str], R], items: Iterable[T], path: str) -> tuple[R, ...]:
        done = []
        for position, item in enumerate(items):
            if len(self.faults) >= MOST_FAULTS_LISTED:
                break
            try:
                done.append(read(item, f"{path}[{position}]"))
            except InvalidModel as error:
                self.faults += error.faults or [Fault(str(error))]
        return tuple(done)

    def raise_any(self) -> None:
        if self.faults:
            raise InvalidModel.listing(self.faults)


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


def plain_literal(value: Scalar | tuple[Scalar, ...], path: str) -> TensorAttr:
    """A number, a string or a list of them, as the tensor that a variable holds it in."""
    types = set(map(type, value if isinstance(value, tuple) else (value,))) or {int}
    if len(types) > 1 and types != {int, float}:
        raise fault("expected a list of only numbers, only booleans or only strings", path)
    dtype = _PLAIN_DTYPES[float if float in types else types.pop()]
    with np.errstate(over="ignore"):
        tensor = from_array("", np.array(value, BY_NAME[dtype].numpy))
    return TensorAttr(dtype, tuple(tensor.shape), bytes(tensor.data))


def variable(
    name: str,
    dtype: str | None,
    shape: tuple[int, ...] | None,
    role: Role | None,
    data: bytes | None,
    following: str,
    *,
    kind: Kind | None,
    levels: int,
    hints: dict[str, Scalar],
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
        tensor_literal(dtype, first_shape(shape) if following else shape, data, path)
    kind = kind or ("ragged" if levels else "tensor")
    levels = levels or int(kind == "ragged")
    if not 0 <= levels <= (MAX_LEVELS if kind == "ragged" else 0):
        raise fault(f"only a ragged tensor has `levels`, from 1 to {MAX_LEVELS}, got {levels}", f"{path}.levels")
    if shape is not None and ((kind == "csr" and len(shape) != 2) or (kind != "tensor" and not shape)):
        axes = "two axes" if kind == "csr" else "at least one axis"
        raise fault(f"expected {axes} for the kind {kind!r}, got {list(shape)}", f"{path}.shape")
    if data is not None and kind in ("csr", "row_sparse"):
        raise fault(f"a sparse tensor has no `data`: give it to its parts, such as '{name}.values'", path)
    return VarDesc(name, dtype, shape, role, data, following, (), kind, levels, hints)


def slots(named: dict[str, Sequence[str]]) -> tuple[str, ...] | dict[str, str | tuple[str, ...]]:
    """Inputs by name, in one spelling: a list of one variable is that variable."""
    return {slot: names[0] if len(names) == 1 else tuple(names) for slot, names in named.items()} or ()


def named_outputs(named: dict[str, Sequence[str]]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Outputs by name, as the variables and the slot of each. They are sorted, since a protobuf map has no order."""
    pairs = [(name, slot) for slot in sorted(named) for name in named[slot]]
    return tuple(name for name, _ in pairs), tuple(slot for _, slot in pairs)


def outputs_by_slot(op: OpDesc) -> dict[str, tuple[str, ...]]:
    named: dict[str, list[str]] = {}
    for slot, name in zip(op.output_slots, op.outputs, strict=True):
        named.setdefault(slot, []).append(name)
    return {slot: tuple(names) for slot, names in named.items()}


def assemble(inputs: Sequence[str], outputs: Sequence[str], blocks: list[Block], opsets: dict[str, int]) -> Program:
    if blocks and (blocks[0].inputs or blocks[0].outputs):
        raise fault("the first block takes its `inputs` and `outputs` from the program", "$.blocks[0]")
    if blocks and blocks[0].name:
        raise fault("the first block is the program's, and has no name", "$.blocks[0].name")
    names = set()
    for index, block in enumerate(blocks):
        if block.name in names:
            raise fault(f"two blocks are named {block.name!r}", f"$.blocks[{index}].name")
        names |= {block.name} - {""}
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
