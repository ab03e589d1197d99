"""What the paths through one op have shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from graphmill.engine.inference.calling import Failure
from graphmill.engine.inference.vartypes import VarType, join, without_sizes
from graphmill.program.descs import UNKNOWN_SIZE
from graphmill.program.faults import Fault


@dataclass
class Findings:
    outputs: list[VarType] | None = None  # joined over the paths that succeeded
    successes: list[tuple[list[VarType], dict[int, int]]] = field(default_factory=list)  # each with its pinned sizes
    rounds: set[int | None] = field(default_factory=set)  # of their samples
    was_sampled: bool = False
    is_whole: bool = True  # every path was followed to its end
    is_too_long: bool = False
    failure: Failure | None = None  # of the path that came furthest
    progress: tuple[int, int] = (-1, -1)
    failures_count: bool = True  # none of them came from a sample
    block_faults: dict[tuple[str, int], list[Fault]] = field(default_factory=dict)

    def add(self, outputs: list[VarType], pinned: dict[int, int] | None = None) -> None:
        self.successes.append((outputs, pinned or {}))
        self.outputs = outputs if self.outputs is None else list(map(join, self.outputs, outputs))

    def add_block_faults(self, by_call: Mapping[tuple[str, int], Sequence[Fault]]) -> None:
        """A fault in a block counts if every path that makes that call meets it."""
        for key, faults in by_call.items():
            places = {(fault.block, fault.op, fault.variable) for fault in faults}
            earlier = self.block_faults.get(key, faults)
            self.block_faults[key] = [each for each in earlier if (each.block, each.op, each.variable) in places]

    @property
    def certain_outputs(self) -> list[VarType] | None:
        if self.outputs is None:
            return None
        if not self.is_whole or (self.was_sampled and len(self.rounds - {None}) < 2):
            return list(map(without_sizes, self.outputs))
        return [
            replace(each, shape=tuple(self._name(at, axis, size) for axis, size in enumerate(each.shape)))
            if each.shape
            else each
            for at, each in enumerate(self.outputs)
        ]

    @property
    def proven_failure(self) -> Failure | None:
        return self.failure if self.outputs is None and self.is_whole and self.failures_count else None

    def _name(self, output: int, axis: int, size: int) -> int:
        """A size that differs from path to path may be the same named size on each."""
        if size != UNKNOWN_SIZE:
            return size
        names = []
        for outputs, pinned in self.successes:
            own = (outputs[output].shape or ())[axis]
            names.append({own} if own < 0 else {name for name, value in pinned.items() if value == own})
        common = set.intersection(*names)
        return common.pop() if len(common) == 1 else UNKNOWN_SIZE
