"""Reads the PIR JSON of Paddle 3."""

from __future__ import annotations

import math
import re
from typing import Annotated, Any

import msgspec
from msgspec import Struct, field

from graphmill.formats.paddle.graph import Body, Branch, Copy, Graph, Loop, Statement, check_depth
from graphmill.formats.paddle.hints import set_apart
from graphmill.program.declarations import MAX_RANK
from graphmill.program.descs import UNKNOWN_SIZE, Attribute, OpDesc, Role, VarDesc
from graphmill.program.errors import InvalidModel
from graphmill_client.wire.json_data import JSON_FAULTS, read_json

_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf"}
_DTYPES = {"bool": "bool", "bf16": "bfloat16", "ui8": "uint8", "c64": "complex64", "c128": "complex128"} | {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
_NOT_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}
_ARRAY, _TENSOR = "1.t_dense_tensor_array", "0.t_dtensor"
# Their underscore does not mean that the first result is written into the first operand.
_NOT_IN_PLACE = re.compile("batch_norm_|^add_n_|^rnn_|_abs_max|quantize_linear")
# Their first operand is only where the result goes.
_FILLS = ("full_", "assign_value_")

type Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
type Dims = Annotated[tuple[Int64, ...], msgspec.Meta(max_length=MAX_RANK)]


class _Tagged(Struct):
    """A type, or the value of an attribute."""

    kind: str = field(name="#", default="")
    data: Any = field(name="D", default=None)
    not_finite: str = field(name="VD", default="")


class _Layout(Struct, array_like=True):
    dtype: _Tagged
    dims: Dims


class _Named(Struct):
    name: str = field(name="N")
    value: _Tagged = field(name="AT")


class _Value(Struct):
    id: int = field(name="%")
    type: _Tagged | None = field(name="TT", default=None)


class _Argument(Struct):
    id: int = field(name="#")


class _Op(Struct):
    name: str = field(name="#")
    operands: list[_Value] = field(name="I", default_factory=list)
    results: list[_Value] | _Value = field(name="O", default_factory=list)
    attrs: list[_Named | int | str] = field(name="A", default_factory=list)
    notes: list[_Named | int] = field(name="OA", default_factory=list)
    regions: list[_Region] = []


class _Block(Struct):
    ops: list[_Op]
    args: list[_Argument] = []


class _Region(Struct):
    blocks: Annotated[list[_Block], msgspec.Meta(max_length=1)]


class _Module(Struct):
    regions: tuple[_Region]


class _Header(Struct):
    version: Annotated[int, msgspec.Meta(ge=0, lt=1000)]


class _File(Struct):
    base_code: _Header
    program: _Module


def read_pir(name: str, content: memoryview) -> Graph:
    try:
        file = read_json(msgspec.json.Decoder(_File), content)
        reader = _Reader(name)
        main, _ = reader.body(file.program.regions[0], (), 0)
    except JSON_FAULTS as error:
        raise InvalidModel(f"{name!r} starts like a Paddle graph, but is damaged or cut short: {error}") from error
    outputs = [each for _, each in sorted(reader.fetched.items())] or reader.shadowed
    if not outputs:
        raise reader.fault("has no outputs: save it with `save_inference_model` or `paddle.jit.save`")
    # Each minor release of Paddle 3 has raised the number by one.
    version = 3_000_000 + 1000 * max(file.base_code.version - 1, 0)
    return Graph(main, list(reader.inputs.values()), outputs, list(reader.stored.values()), set(), version)


class _Reader:
    def __init__(self, name: str) -> None:
        self.file = name
        self.variables = {0: ""}  # by value id. The result of an op that works in place shares its operand's
        self.types: dict[int, _Tagged | None] = {}
        self.parts: dict[str, tuple[str, ...]] = {}  # of each vector that `combine` made
        self.inputs: dict[str, VarDesc] = {}
        self.stored: dict[str, VarDesc] = {}
        self.fetched: dict[int, tuple[str, VarDesc]] = {}
        self.shadowed: list[tuple[str, VarDesc]] = []

    def fault(self, message: str) -> InvalidModel:
        return InvalidModel(f"the Paddle graph {self.file!r} {message}")

    def define(self, value: int, variable: str) -> str:
        if value and value in self.variables:
            raise self.fault(f"defines the value {value} twice")
        return self.variables.setdefault(value, variable)

    def body(self, region: _Region, given: tuple[str, ...], depth: int) -> tuple[Body, tuple[str, ...]]:
        """With what it yields."""
        check_depth(depth)
        block, body = region.blocks[0] if region.blocks else _Block([]), Body()
        if len(block.args) != len(given):
            raise self.fault(f"passes {len(given)} values to a block that takes {len(block.args)}")
        body.statements.append(Copy(given, tuple(self.own(each.id, body) for each in block.args)))
        for op in block.ops:
            if op.name == "2.yield":
                return body, self.operands(op)
            body.statements.extend(self.statements(op, body, depth))
        return body, ()

    def own(self, value: int, body: Body) -> str:
        body.own.add(variable := self.define(value, f"%{value}"))
        return variable

    def operands(self, op: _Op) -> tuple[str, ...]:
        if unknown := [each.id for each in op.operands if each.id not in self.variables]:
            raise self.fault(f"uses the value {unknown[0]} before it is defined")
        return tuple(self.variables[each.id] for each in op.operands)

    def statements(self, op: _Op, body: Body, depth: int) -> list[Statement]:
        results = op.results if isinstance(op.results, list) else [op.results]
        self.types |= {each.id: each.type for each in results}
        code, _, name = op.name.partition(".")
        inputs, attrs = self.operands(op), self.attributes(op.attrs)
        if op.name in ("p", "1.data", "1.feed") and len(results) == 1:
            self.source(op, results[0], attrs)
            return []
        target = 1 if name in ("assign_out_", "where_") else 0
        in_place = (name.endswith("_") and not _NOT_IN_PLACE.search(name)) or name == "array_pop"
        shared = [self.define(each.id, inputs[target]) for each in results[:1] if in_place and inputs[target:]]
        outputs = (*shared, *(self.own(each.id, body) for each in results[len(shared) :]))
        match op.name, len(inputs), len(op.regions):
            case "1.fetch" | "0.shadow_output", 1, _:
                return self.sink(op, inputs[0], attrs, depth) + [Copy(inputs, outputs[:1])] * len(outputs[:1])
            case "1.if", 1, 2:
                return [Branch(inputs[0], *(self.assigning(each, (), outputs, depth) for each in op.regions))]
            case "1.while", count, 1 if count == len(outputs) + 1:
                body.own.add(condition := f"condition {len(self.variables)}")
                repeated = self.assigning(op.regions[0], outputs, (condition, *outputs), depth)
                return [Copy(inputs, (condition, *outputs)), Loop(condition, repeated)]
            case "1.pylayer", _, 1:
                return self.assigning(op.regions[0], (), outputs, depth).statements
            case "0.combine", _, _ if len(outputs) == 1:
                self.parts[outputs[0]] = inputs
                return [OpDesc("array", inputs, outputs)]
            case "0.split", 1, _:
                return [self.part(inputs[0], index, output) for index, output in enumerate(outputs)]
            case "0.slice", 1, _ if len(outputs) == 1 and isinstance(index := attrs.get("index"), int):
                return [self.part(inputs[0], index, outputs[0])]
            case ("1.assign_out_", 2, _) | ("1.assign_array" | "1.assign_array_" | "1.memcpy_d2h_multi_io", 1, _):
                return [Copy(inputs[:1], outputs[:1])] * len(outputs[:1])
        kept, hints = set_apart(name, attrs)
        op_type = f"{_DIALECTS.get(code, code)}.{name.removesuffix('_')}"
        return [OpDesc(op_type, inputs[1:] if name in _FILLS else inputs, outputs, kept, hints=hints)]

    def assigning(self, region: _Region, given: tuple[str, ...], targets: tuple[str, ...], depth: int) -> Body:
        body, yielded = self.body(region, given, depth + 1)
        if len(yielded) != len(targets):
            raise self.fault(f"has a block that yields {len(yielded)} values where {len(targets)} are needed")
        body.statements.append(Copy(yielded, targets))
        return body

    def part(self, vector: str, index: int, output: str) -> Statement:
        if 0 <= index < len(parts := self.parts.get(vector, ())):
            return Copy((parts[index],), (output,))
        return OpDesc("array_read", (vector,), (output,), {"index": index})

    def source(self, op: _Op, result: _Value, attrs: dict[str, Attribute]) -> None:
        """An input or a weight."""
        name = op.attrs[3] if op.name == "p" and len(op.attrs) > 3 else attrs.get("name")
        if not isinstance(name, str) or not name:
            raise self.fault("has an input or a parameter without a name")
        if op.name == "p":
            is_stored = op.notes[0] == 1 if op.notes else not name.endswith("__non_persistable")
        else:
            is_stored = self.attributes(op.notes).get("persistable") == (True,)
        if is_stored:
            self.stored[name] = self.described(name, result.type, "parameter")
        elif op.name != "p":
            self.inputs[name] = self.described(name, result.type, "input")
        self.define(result.id, name if is_stored or op.name != "p" else "")

    def sink(self, op: _Op, variable: str, attrs: dict[str, Attribute], depth: int) -> list[Statement]:
        name, place = attrs.get("name", attrs.get("output_name")), attrs.get("col", len(self.fetched))
        if depth or not isinstance(name, str) or not name or not isinstance(place, int) or place in self.fetched:
            raise self.fault("has an output that lacks a name or a `col` of its own")
        end = f"output {len(self.fetched) + len(self.shadowed)}"
        output = end, self.described(name, self.types.get(op.operands[0].id), "temporary")
        if op.name == "1.fetch":
            self.fetched[place] = output
        else:
            self.shadowed.append(output)
        return [Copy((variable,), (end,))]

    def described(self, name: str, kind: _Tagged | None, role: Role) -> VarDesc:
        if kind is None or kind.kind not in (_TENSOR, _ARRAY) or (role == "parameter" and kind.kind == _ARRAY):
            raise self.fault(f"takes, stores or gives {name!r}, which is no dense tensor")
        layout = msgspec.convert(kind.data, _Layout)
        if (dtype := _DTYPES.get(layout.dtype.kind.removeprefix("0.t_"))) is None:
            raise self.fault(f"gives {name!r} the unsupported dtype {layout.dtype.kind!r:.50}")
        if kind.kind == _ARRAY:
            return VarDesc(name, dtype, None, role, kind="array")
        return VarDesc(name, dtype, tuple(max(size, UNKNOWN_SIZE) for size in layout.dims), role)

    def attributes(self, listed: list[Any]) -> dict[str, Attribute]:
        values = {each.name: _value(each.value) for each in listed if isinstance(each, _Named)}
        return {name: value for name, value in values.items() if value is not None}


def _value(tagged: _Tagged) -> Any:
    """Raises `msgspec.ValidationError`."""
    data = _NOT_FINITE.get(tagged.not_finite, tagged.data)
    match tagged.kind.partition(".")[2]:
        case "a_array":
            parts = [_value(each) for each in msgspec.convert(data, list[_Tagged])]
            data = [each for part in parts for each in (part if isinstance(part, tuple) else (part,))]
        case "a_scalar" if isinstance(data, list):
            data = data[1] if len(data) == 2 else data[1:]
        case "a_place" | "a_op_dist" | "":
            return None
    return msgspec.convert(data, bool | Int64 | float | str | tuple[bool | Int64 | float | str, ...])
