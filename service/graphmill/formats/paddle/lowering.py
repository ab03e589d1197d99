"""Turns a graph's statements into blocks in which each variable is assigned once.

A variable that a branch or a loop assigns becomes an output of the core op that runs it.
"""

from collections import ChainMap, Counter

from msgspec.structs import replace

from graphmill.formats.paddle.graph import Body, Branch, Copy, Graph, Loop, Scan, assigned_by
from graphmill.program.descs import Attribute, Block, BlockRef, OpDesc

type Values = ChainMap[str, str]  # the name of each variable's present value


class Lowering:
    """`blocks[0]` has the graph's inputs and outputs as its own."""

    def __init__(self, graph: Graph, reserved: set[str]) -> None:
        self.graph, self.blocks = graph, [Block()]
        given = [var.name for var in (*graph.inputs, *graph.stored)]
        self.taken, self.counts = reserved | set(given), Counter[str]()
        self.assignable = _assignable(graph.main)
        values, ops = ChainMap({name: name for name in given}), list[OpDesc]()
        self.run(graph.main, values, ops)
        outputs = tuple(self.read(name, values, ops) for name, _ in graph.outputs)
        self.blocks[0] = Block(ops=tuple(ops), outputs=outputs)

    def assign(self, variable: str, values: Values) -> str:
        if not variable:
            return ""
        name = variable
        while name in self.taken:
            self.counts[variable] += 1
            name = f"{variable}@{self.counts[variable]}"
        self.taken.add(name)
        values[variable] = name
        return name

    def read(self, variable: str, values: Values, ops: list[OpDesc]) -> str:
        """A variable that nothing has assigned yet is an empty array, or absent."""
        if variable in values:
            return values[variable]
        name = self.assign(variable or "absent", values if variable else ChainMap())
        ops.append(OpDesc("array" if variable in self.graph.arrays else "paddle.unset", (), (name,)))
        return name

    def operand(self, variable: str, values: Values, ops: list[OpDesc]) -> str:
        """One that nothing ever assigns keeps its name, so that the check of the program reports it."""
        may_hold = variable in values or variable in self.assignable or variable in self.graph.arrays
        return self.read(variable, values, ops) if variable and may_hold else variable

    def run(self, body: Body, values: Values, ops: list[OpDesc]) -> None:
        for statement in body.statements:
            match statement:
                case Copy():
                    sources = [self.read(name, values, ops) for name in statement.sources]
                    values.update((name, each) for name, each in zip(statement.outputs, sources, strict=True) if name)
                case Branch():
                    self.branch(statement, values, ops)
                case Loop():
                    self.loop(statement, values, ops)
                case Scan():
                    self.scan(statement, values, ops)
                case OpDesc():
                    self.call(statement, values, ops)

    def call(self, op: OpDesc, values: Values, ops: list[OpDesc]) -> None:
        def operands(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(self.operand(name, values, ops) for name in names)

        inputs: tuple[str, ...] | dict[str, str | tuple[str, ...]]
        if isinstance(op.inputs, dict):
            inputs = {
                slot: operands((each,))[0] if isinstance(each, str) else operands(each)
                for slot, each in op.inputs.items()
            }
        else:
            inputs = operands(op.inputs)
        ops.append(replace(op, inputs=inputs, outputs=tuple(self.assign(name, values) for name in op.outputs)))

    def block(self, body: Body, outer: Values, takes: list[str], gives: list[str]) -> BlockRef:
        values, ops = outer.new_child(), list[OpDesc]()
        inputs = tuple(self.assign(name or "absent", values) for name in takes)
        self.run(body, values, ops)
        outputs = tuple(self.read(name, values, ops) for name in gives)
        return self.added(Block(ops=tuple(ops), inputs=inputs, outputs=outputs))

    def added(self, block: Block) -> BlockRef:
        self.blocks.append(block)
        return BlockRef(len(self.blocks) - 1)

    def branch(self, branch: Branch, values: Values, ops: list[OpDesc]) -> None:
        assigned, condition = assigned_by(branch), self.read(branch.condition, values, ops)
        attrs: dict[str, Attribute] = {
            "then_block": self.block(branch.then, values, [], assigned),
            "else_block": self.block(branch.otherwise, values, [], assigned),
        }
        ops.append(OpDesc("cond", (condition,), tuple(self.assign(name, values) for name in assigned), attrs))

    def loop(self, loop: Loop, values: Values, ops: list[OpDesc]) -> None:
        """The condition is the first of its state."""
        state = list({loop.condition or "absent": None} | loop.body.assigned)
        first = tuple(self.read(name, values, ops) for name in state)
        body = self.block(loop.body, values, state, state)
        inputs = self.blocks[body.block].inputs
        attrs: dict[str, Attribute] = {"body": body, "condition": self.added(Block(inputs=inputs, outputs=inputs[:1]))}
        ops.append(OpDesc("while", first, tuple(self.assign(name, values) for name in state), attrs))

    def scan(self, scan: Scan, values: Values, ops: list[OpDesc]) -> None:
        outer = list(scan.body.assigned)
        inputs = tuple(self.read(name, values, ops) for name in (*outer, *scan.initial, *scan.sequences))
        body = self.block(scan.body, values, [*outer, *scan.takes], [*outer, *scan.gives])
        results = (*outer, *["last state"] * len(scan.initial), *scan.outputs)
        attrs: dict[str, Attribute] = {"body": body, "scanned": len(scan.sequences), "reverse": scan.reverse}
        ops.append(OpDesc("foreach", inputs, tuple(self.assign(name, values) for name in results), attrs))


def _assignable(body: Body) -> set[str]:
    names = set[str]()
    for statement in body.statements:
        match statement:
            case Branch():
                names |= _assignable(statement.then) | _assignable(statement.otherwise)
            case Loop() | Scan():
                names |= _assignable(statement.body)
        names.update(assigned_by(statement))
    return names
