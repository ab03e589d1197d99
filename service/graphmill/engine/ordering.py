"""The order in which a block's ops run: as listed, but for control dependencies on later ones."""

import heapq
from collections import defaultdict
from collections.abc import Iterator

from graphmill.engine.faults import Faults
from graphmill.program.descs import Block, BlockRef, OpDesc, Program
from graphmill.program.faults import Place


def run_order(program: Program, index: int, faults: Faults) -> list[int]:
    """The positions of the ops of block `index`. An op that waits takes those that read its outputs along."""
    block = program.blocks[index]
    listed = list(range(len(block.ops)))
    if not any(op.after for op in block.ops):
        return listed
    waits_for = _dependencies(program, block, Place(index), faults)
    followers = defaultdict(list)
    for position, others in enumerate(waits_for):
        for other in others:
            followers[other].append(position)
    ready, order = [position for position in listed if not waits_for[position]], []
    while ready:
        order.append(done := heapq.heappop(ready))
        for position in followers[done]:
            waits_for[position].remove(done)
            if not waits_for[position]:
                heapq.heappush(ready, position)
    if len(order) == len(listed):
        return order
    stuck = next(op for op, others in zip(block.ops, waits_for, strict=True) if others and op.after)
    faults.add(Place(index), f"the control dependencies form a cycle, at {stuck.type} after {list(stuck.after)}")
    return listed


def _dependencies(program: Program, block: Block, where: Place, faults: Faults) -> list[set[int]]:
    named = defaultdict(list)
    for position, op in enumerate(block.ops):
        if not op.rebinds:  # one that parts an output has the variable's name, which its writer may have too
            named[op.name].append(position)
    named.pop("", None)
    writers, seen, waits_for = dict[str, int](), set[int](), []
    for position, op in enumerate(block.ops):
        for name in op.after:
            if name not in named:
                faults.unknown(where, f"{op.type} comes after {name!r}, which names no op", name, named)
        data = {writers[name] for name in _reads(program, op, seen) if name in writers}
        waits_for.append(data.union(*(named.get(name, ()) for name in op.after)))
        writers |= dict.fromkeys(filter(None, op.outputs), position)
    return waits_for


def _reads(program: Program, op: OpDesc, seen: set[int]) -> Iterator[str]:
    """The names that an op or its blocks mention."""
    pending = [op]
    while pending:
        op = pending.pop()
        for given in op.inputs.values() if isinstance(op.inputs, dict) else op.inputs:
            yield from [given] if isinstance(given, str) else given
        for index in {each.block for each in op.attrs.values() if isinstance(each, BlockRef)} - seen:
            seen.add(index)
            if 0 < index < len(program.blocks) and not (block := program.blocks[index]).name:
                yield from set(block.outputs) - set(block.inputs)
                pending += block.ops
