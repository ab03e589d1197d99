"""Drops the ops, outputs and loop state that no result needs: shapes kept for gradients, running statistics."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import cast

from msgspec.structs import replace

from graphmill.formats.paddle.graph import reads_of
from graphmill.program.descs import Attribute, Block, BlockRef, OpDesc

type Need = str | tuple[int, int]  # a variable, or an op by its block and position

_CONTROL = ("cond", "while", "foreach")


class Pruning:
    """For what `Lowering` made, where no two variables share a name."""

    def __init__(self, blocks: list[Block]) -> None:
        self.given, self.blocks = blocks, [Block()]
        self.needs: dict[Need, list[Need]] = defaultdict(list)
        self.pending: list[Need] = list(blocks[0].outputs)
        self.link(0, [])
        self.needed = set[Need]()
        while self.pending:
            if (each := self.pending.pop()) not in self.needed:
                self.needed.add(each)
                self.pending += self.needs[each]
        self.blocks[0] = replace(blocks[0], ops=self.kept_ops(0))

    def bodies(self, op: OpDesc) -> dict[str, int]:
        return {name: each.block for name, each in op.attrs.items() if isinstance(each, BlockRef)}

    def link(self, index: int, owner: list[Need]) -> None:
        for position, op in enumerate(self.given[index].ops):
            place, inputs, bodies = (index, position), reads_of(op), self.bodies(op)
            for name in op.outputs:
                self.needs[name].append(place)
            for body in bodies.values():
                self.link(body, [place])
            if op.type == "cond":
                for body in bodies.values():
                    for name, result in zip(op.outputs, self.given[body].outputs, strict=True):
                        self.needs[name].append(result)
            elif op.type in _CONTROL:
                inputs = self.link_loop(op, self.given[bodies["body"]])
            elif not any(op.outputs):  # a check, or an effect that the engine must refuse
                self.pending.append(place)
            self.needs[place] += [*inputs, *owner]

    def link_loop(self, op: OpDesc, body: Block) -> list[str]:
        """What the loop needs whichever of its outputs are read."""
        inputs, count = reads_of(op), len(body.inputs) - cast(int, op.attrs.get("scanned", 0))
        for at, name in enumerate(op.outputs):
            self.needs[name].append(body.inputs[at] if at < count else body.outputs[at])
        for at in range(count):
            self.needs[body.inputs[at]] += [inputs[at], body.outputs[at]]
        return [body.inputs[0]] if op.type == "while" else [*inputs[count:], *body.inputs[count:]]

    def kept_ops(self, index: int) -> tuple[OpDesc, ...]:
        ops = [op for position, op in enumerate(self.given[index].ops) if (index, position) in self.needed]
        return tuple(self.control(op) if op.type in _CONTROL else self.plain(op) for op in ops)

    def plain(self, op: OpDesc) -> OpDesc:
        outputs = [name if name and name in self.needed else "" for name in op.outputs]
        label = next(filter(None, outputs), "")
        if not op.output_slots:
            while outputs and not outputs[-1]:
                outputs.pop()
            return replace(op, outputs=tuple(outputs), name=label)
        # A slot of several variables keeps its places, since the slots after it come by position.
        sizes = Counter(op.output_slots)
        read = {slot for slot, name in zip(op.output_slots, outputs, strict=True) if name or sizes[slot] > 1}
        kept = [slot in read for slot in op.output_slots]
        return replace(op, outputs=_only(outputs, kept), output_slots=_only(op.output_slots, kept), name=label)

    def control(self, op: OpDesc) -> OpDesc:
        bodies, inputs = self.bodies(op), tuple(reads_of(op))
        gives, takes = [name in self.needed for name in op.outputs], list[bool]()
        if op.type != "cond":
            takes = [name in self.needed for name in self.given[bodies["body"]].inputs]
            count = len(takes) - cast(int, op.attrs.get("scanned", 0))
            gives[:count], inputs = takes[:count], _only(inputs, takes)
        attrs = dict[str, Attribute]()
        for name, index in bodies.items():
            block = self.given[index]
            outputs = block.outputs if name == "condition" else _only(block.outputs, gives)
            self.blocks.append(Block(ops=self.kept_ops(index), inputs=_only(block.inputs, takes), outputs=outputs))
            attrs[name] = BlockRef(len(self.blocks) - 1)
        return replace(op, inputs=inputs, outputs=_only(op.outputs, gives), attrs=op.attrs | attrs)


def _only(names: Sequence[str], kept: list[bool]) -> tuple[str, ...]:
    return tuple(name for name, is_kept in zip(names, kept, strict=True) if is_kept)
