"""Collects a program's blocks and ops, names its variables, and drops the ops of our own making that nothing needs."""

from collections import ChainMap, Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import msgspec

from graphmill.formats.pt2.formulas import Formula
from graphmill.program.descs import Attribute, Block, BlockRef, OpDesc, VarDesc
from graphmill.program.errors import InvalidModel, TooLarge

MAX_OPS = 1_000_000
MAX_NAME = 1000
_ITEMS_PER_OP = 100  # we repeat ops and formulas, so their long lists must count too
_REFUSAL = ""  # the type of an op that stands for a value which we cannot give

type Inputs = dict[str, str | tuple[str, ...]]
type Kind = Literal["int64", "float64", "bool"]


class Number(NamedTuple):
    """A Python number of the graph. It takes an op only where something uses it."""

    kind: Kind
    formula: Formula


class _Draft(NamedTuple):
    inputs: Sequence[str]
    ops: list[tuple[OpDesc, bool]]  # and whether it must run even if its outputs are unused
    outputs: list[str]


class Writer:
    def __init__(self) -> None:
        self._drafts = [_Draft((), [], [])]
        self._current = self._drafts[0]
        self._taken: set[str] = {""}
        self._copies: Counter[str] = Counter()
        self._computed: ChainMap[str, str] = ChainMap()
        self._count = 0

    def fresh(self, wanted: str) -> str:
        name = _short(wanted)
        while name in self._taken:
            self._copies[wanted] += 1
            name = f"{wanted}_{self._copies[wanted] + 1}"
        self._taken.add(name)
        return name

    def add(self, op: OpDesc, *, needed: bool) -> None:
        _short(op.name)
        self._count += (
            1 + sum(len(each) for each in (op.outputs, *op.attrs.values()) if isinstance(each, tuple)) // _ITEMS_PER_OP
        )
        if self._count > MAX_OPS:
            raise TooLarge(f"the model takes more than {MAX_OPS} ops")
        self._current.ops.append((op, needed))

    def derive(self, op_type: str, name: str, inputs: Inputs, attrs: dict[str, Attribute] | None = None) -> str:
        """The result of an op that runs only if it is used."""
        result = self.fresh(name)
        self.add(OpDesc(op_type, inputs, (result,), attrs or {}, name), needed=False)
        return result

    def refusal(self, name: str, reason: str) -> str:
        """A variable whose use makes the model invalid."""
        return self.derive(_REFUSAL, name, {}, {"reason": reason})

    def size(self, variable: str, axis: int) -> Formula:
        name = f"{variable}.shape[{axis}]"
        return (f"${self._once('aten.sym_size.int', name, {'self': variable}, {'dim': axis})}",)

    def vector(self, numbers: Sequence[Number]) -> str:
        """A variable that holds them. It has no axis if it is one that an op gave."""
        formula, kind = tuple(item for each in numbers for item in each.formula), numbers[0].kind
        if len(formula) == 1 and (variables := _variables(formula)):
            return variables[0]
        inputs: Inputs = {"variables": _variables(formula)}
        if kind == "int64":
            return self._once("export.sizes", "sizes", inputs, {"formula": formula})
        return self._once("export.numbers", "numbers", inputs, {"formula": formula, "dtype": kind})

    def check(self, name: str, formula: Formula) -> None:
        if (key := repr(formula)) not in self._computed:
            self._computed[key] = ""
            self.add(
                OpDesc("export.check", {"variables": _variables(formula)}, (), {"formula": formula}, name), needed=True
            )

    def _once(self, op_type: str, name: str, inputs: Inputs, attrs: dict[str, Attribute]) -> str:
        key = repr((op_type, inputs, attrs))  # as text, in which 1, 1.0 and True differ
        if key not in self._computed:
            self._computed[key] = self.derive(op_type, name, inputs, attrs)
        return self._computed[key]

    def block(self, inputs: Sequence[str], fill: Callable[[], list[str]]) -> BlockRef:
        """A sub-block with the ops that `fill` adds, and the outputs that it returns."""
        outer, reference = self._current, BlockRef(len(self._drafts))
        self._drafts.append(draft := _Draft(inputs, [], []))
        self._current, self._computed = draft, self._computed.new_child()
        draft.outputs.extend(fill())
        self._current, self._computed = outer, self._computed.parents
        return reference

    def finish(self, results: Sequence[str]) -> tuple[list[Block], set[str]]:
        """The blocks, and every variable that they read. The first block has yet to get its declarations."""
        used, blocks = set(results), dict[int, Block]()

        def prune(index: int) -> None:
            draft, kept = self._drafts[index], []
            used.update(draft.outputs)
            for op, needed in reversed(draft.ops):
                if not needed and used.isdisjoint(op.outputs):
                    continue
                if op.type == _REFUSAL:
                    raise InvalidModel(op.attrs["reason"])
                kept.append(_without_unused_outputs(op, used))
                assert isinstance(op.inputs, dict)
                used.update(
                    name for each in op.inputs.values() for name in ((each,) if isinstance(each, str) else each)
                )
                for attribute in op.attrs.values():
                    if isinstance(attribute, BlockRef):
                        prune(attribute.block)
            declared = tuple(VarDesc(name, role="input") for name in draft.inputs)
            blocks[index] = Block(declared, tuple(reversed(kept)), tuple(draft.inputs), tuple(draft.outputs))

        prune(0)
        return [blocks[index] for index in range(len(self._drafts))], used


def _short(name: str) -> str:
    if len(name) > MAX_NAME:
        raise TooLarge(f"the name {name[:50]!r}... has more than {MAX_NAME} characters")
    return name


def _variables(formula: Formula) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item[1:] for item in formula if isinstance(item, str) and item.startswith("$")))


def _without_unused_outputs(op: OpDesc, used: set[str]) -> OpDesc:
    outputs = [name if name in used else "" for name in op.outputs]
    while outputs and not outputs[-1]:
        outputs.pop()
    op = msgspec.structs.replace(op, outputs=tuple(outputs))
    # Decomposition turns every max pool into one with indices, which is slower and does not batch as well.
    if len(outputs) == 1 and op.type.startswith("aten.max_pool"):
        return msgspec.structs.replace(op, type=op.type.replace("_with_indices", ""))
    return op
