"""Reads the ProgramDesc of Fluid 1.x and Paddle 2.x."""

import re
from collections import ChainMap
from typing import Any

from google.protobuf.message import DecodeError

from graphmill.formats.paddle.graph import Body, Branch, Copy, Graph, Loop, Scan, Statement, check_depth
from graphmill.formats.paddle.hints import set_apart
from graphmill.formats.paddle.messages import ProgramMessage, dtype_of, text
from graphmill.program.declarations import MAX_LEVELS, MAX_RANK
from graphmill.program.descs import UNKNOWN_SIZE, Attribute, OpDesc, Role, VarDesc
from graphmill.program.errors import InvalidModel

# Fluid before 1.6 and builds from source write no version.
_UNDATED_FLUID, _PADDLE_2_4, _PADDLE_2_5, _PADDLE_2_6 = 1_005_000, 2_004_000, 2_005_000, 2_006_000
_TENSOR, _ARRAY = 7, 13
_NO_VALUE = (9, 10, 11, 15, 17)  # feed, fetch, step scopes, reader, raw
_NO_VARIABLE = "@EMPTY@"
_ATTRIBUTE_FIELDS = (
    *("int", "float", "text", "ints", "floats", "texts", "bool", "bools", "block", "long", "blocks", "longs"),
    *("doubles", "variable", "variables", "double", "scalar", "scalars"),
)
# Outside training they leave their statistics as stored, and other ops read those.
_CALIBRATED = re.compile("(range|moving_average)_abs_max|quantize_linear")
_COPIES = ("assign", "rnn_memory_helper", "share_data")

type Scope = ChainMap[str, str]  # our name for each variable in sight
type Slots = dict[str, tuple[str, ...]]


def read_program_desc(name: str, content: memoryview) -> Graph:
    try:
        program = ProgramMessage.FromString(content)
    except DecodeError as error:
        raise InvalidModel(f"{name!r} starts like a Paddle graph, but is damaged or cut short") from error
    return _Reader(name, program).graph()


class _Reader:
    def __init__(self, name: str, program: Any) -> None:
        self.file, self.program = name, program
        self.unread = set(range(len(program.blocks)))
        self.rankless: list[tuple[str, str]] = []  # ops that leave no axis, and their results
        self.declared: dict[str, Any] = {}
        self.ends: dict[str, dict[int, str]] = {"feed": {}, "fetch": {}}

    def fault(self, message: str) -> InvalidModel:
        return InvalidModel(f"the Paddle graph {self.file!r} {message}")

    def graph(self) -> Graph:
        main, _ = self.body(0, ChainMap(), 0)
        feeds, fetches = ([name for _, name in sorted(ends.items())] for ends in self.ends.values())
        if not fetches:
            raise self.fault("has no outputs: save it with `save_inference_model` or `paddle.jit.save`")
        variables = (var for block in self.program.blocks for var in block.vars)
        stored = {text(var.name): var for var in variables if var.persistable and var.type.kind not in _NO_VALUE}
        for name, var in stored.items():
            if var.type.kind != _TENSOR:
                raise self.fault(f"stores {name!r}, which is no dense tensor (its type code is {var.type.kind})")
        self.declared |= stored
        return Graph(
            main,
            [self.described(name, "input") for name in dict.fromkeys(feeds)],
            [(name, self.described(name, "temporary")) for name in fetches],
            [self.described(name, "parameter") for name in stored],
            {name for name, var in self.declared.items() if var.type.kind == _ARRAY},
            self.version(),
        )

    def version(self) -> int:
        if (number := int(self.program.version.number)) > 1_000_000:
            return number
        is_recent = any(var.HasField("stop_gradient") for var in self.declared.values())
        if not is_recent and not self.program.HasField("op_versions"):
            return _UNDATED_FLUID
        # A result with no axis left was saved with shape [1] before 2.5, and that of a slice before 2.6.
        kept = {(kind == "slice", self.rank_of(name) == 1) for kind, name in self.rankless}
        if (False, True) in kept or kept == {(True, True)}:
            return _PADDLE_2_4
        return _PADDLE_2_5 if (True, True) in kept else _PADDLE_2_6

    def rank_of(self, name: str) -> int:
        return len(self.declared[name].type.tensor.layout.dims) if name in self.declared else -1

    def leaves_no_axis(self, kind: str, inputs: Slots, attrs: dict[str, Attribute]) -> bool:
        if kind == "slice" and isinstance(dropped := attrs.get("decrease_axis"), tuple):
            return any(self.rank_of(name) == len(dropped) > 0 for name in inputs.get("Input", ()))
        return kind.startswith("reduce_") and bool(attrs.get("reduce_all")) and not attrs.get("keep_dim")

    def described(self, name: str, role: Role) -> VarDesc:
        if (var := self.declared.get(name)) is None or var.type.kind not in (_TENSOR, _ARRAY):
            raise self.fault(f"takes or gives {name!r}, which it does not declare as a tensor")
        is_array = var.type.kind == _ARRAY
        held = var.type.array if is_array else var.type.tensor
        if len(held.layout.dims) > MAX_RANK or not 0 <= held.levels <= MAX_LEVELS:
            raise self.fault(f"gives {name!r} more than {MAX_RANK} axes or {MAX_LEVELS} levels of LoD")
        dtype = dtype_of(held.layout, f"variable {name!r} of {self.file!r}")
        shape = tuple(max(size, UNKNOWN_SIZE) for size in held.layout.dims)
        if is_array:
            return VarDesc(name, dtype, None, role, kind="array")
        if held.levels and shape and role != "parameter":
            return VarDesc(name, dtype, (UNKNOWN_SIZE, *shape[1:]), role, kind="ragged", levels=held.levels)
        return VarDesc(name, dtype, shape, role)

    def body(self, index: object, outer: Scope, depth: int) -> tuple[Body, Scope]:
        check_depth(depth)
        if not isinstance(index, int) or index not in self.unread:
            raise self.fault(f"is damaged or cut short: it lacks block {index!r:.50}, or uses it twice")
        self.unread.remove(index)
        block, scope, body = self.program.blocks[index], outer.new_child(), Body()
        for var in block.vars:
            name = text(var.name)
            ours = f"{name}#{index}" if index and not var.persistable else name
            scope[name] = "" if var.type.kind in _NO_VALUE else ours
            self.declared.setdefault(ours, var)
            body.own.update({ours} - {name})
        for op in block.ops:
            body.statements.extend(self.statements(op, scope, depth))
        return body, scope

    def statements(self, op: Any, scope: Scope, depth: int) -> list[Statement]:
        kind, inputs, outputs = text(op.type), _slots(op.inputs, scope), _slots(op.outputs, scope)
        attrs = dict[str, Attribute]()
        for attr in op.attrs:
            if not 0 <= attr.kind < len(_ATTRIBUTE_FIELDS):
                raise self.fault(f"gives the attribute {text(attr.name)!r} of {kind} the unknown kind {attr.kind}")
            field = _ATTRIBUTE_FIELDS[attr.kind]
            if field in ("variable", "variables"):
                inputs[text(attr.name)] = _variables([attr.variable] if field == "variable" else attr.variables, scope)
            elif attr.name != b"op_callstack":
                attrs[text(attr.name)] = _value(getattr(attr, field), is_list=field.endswith("s"))

        def only(slots: Slots, slot: str) -> str:
            if len(slots.get(slot, ())) != 1:
                raise self.fault(f"has a {kind} op without exactly one {slot!r}")
            return slots[slot][0]

        match kind:
            case "feed" | "fetch":
                name, place = only(outputs, "Out") if kind == "feed" else only(inputs, "X"), attrs.get("col")
                if depth or not isinstance(place, int) or self.ends[kind].setdefault(place, name) != name:
                    raise self.fault(f"has a {kind} op for {name!r} that lacks a `col` of its own")
                return []
            case "delete_var":
                return []
            case "while":
                return [Loop(only(inputs, "Condition"), self.body(attrs.get("sub_block"), scope, depth + 1)[0])]
            case "conditional_block" | "conditional_block_infer":
                body, _ = self.body(attrs.get("sub_block"), scope, depth + 1)
                if attrs.get("is_scalar_condition"):
                    return [Branch(only(inputs, "Cond"), body, Body())]
                filled = f"inputs of block {attrs['sub_block']}"
                return [OpDesc("paddle.all_filled", inputs.get("Input", ()), (filled,)), Branch(filled, body, Body())]
            case "pylayer" if isinstance(blocks := attrs.get("blocks"), tuple) and blocks:
                return self.body(blocks[0], scope, depth + 1)[0].statements  # the second block is the gradient
            case "recurrent":
                return [self.scan(inputs, outputs, attrs, scope, depth, op)]
            case "range":
                inputs["Like"] = (only(inputs, "Start"),)
            case "write_to_array":
                inputs["Array"] = (only(outputs, "Out"),)
            case _ if _CALIBRATED.search(kind) and attrs.get("is_test", kind.endswith("linear")):
                outputs = {slot: each for slot, each in outputs.items() if slot in ("Out", "Y")}
            case _ if kind in _COPIES:
                return [Copy((only(inputs, "X"),), (only(outputs, "Out"),))]
        if self.leaves_no_axis(kind, inputs, attrs):
            self.rankless.append((kind, only(outputs, "Out")))
        kept, hints = set_apart(kind, attrs)
        names = tuple(name for each in outputs.values() for name in each)
        slots = tuple(slot for slot, each in outputs.items() for _ in each)
        given = {slot: each[0] if len(each) == 1 else each for slot, each in inputs.items() if any(each)}
        return [OpDesc(f"paddle.{kind}", given, names, kept, output_slots=slots, hints=hints)]

    def scan(self, inputs: Slots, outputs: Slots, attrs: dict[str, Any], outer: Scope, depth: int, op: Any) -> Scan:
        """In the step block, the names of the op's inputs and outputs stand for one row."""
        body, scope = self.body(attrs.get("sub_block"), outer, depth + 1)
        initial, sequences = inputs.get("initial_states", ()), inputs.get("inputs", ())
        rows, results = _slots(op.inputs, scope).get("inputs", ()), _slots(op.outputs, scope).get("outputs", ())
        before, after = attrs.get("ex_states", ()), attrs.get("states", ())
        if not sequences or not all(isinstance(each, tuple) and len(each) == len(initial) for each in (before, after)):
            raise self.fault("has a recurrent op with no input, or whose states do not match its initial ones")
        before, after = (tuple(scope.get(name, str(name)) for name in each) for each in (before, after))
        takes, gives, reverse = (*before, *rows), (*after, *results), bool(attrs.get("reverse"))
        body.own.update(takes, results)
        return Scan(initial, sequences, outputs.get("outputs", ()), takes, gives, reverse, body)


def _slots(slots: Any, scope: Scope) -> Slots:
    return {text(slot.name): _variables(slot.variables, scope) for slot in slots}


def _variables(names: Any, scope: Scope) -> tuple[str, ...]:
    return tuple("" if name == _NO_VARIABLE else scope.get(name, name) for name in map(text, names))


def _value(value: Any, *, is_list: bool = False) -> Any:
    if is_list:
        parts = map(_value, value)
        return tuple(each for part in parts for each in (part if isinstance(part, tuple) else (part,)))
    if isinstance(value, bool | int | float):
        return value
    if isinstance(value, bytes):
        return text(value)
    return {1: value.bool, 2: value.long, 3: value.double}.get(value.kind, (value.complex.real, value.complex.imag))
