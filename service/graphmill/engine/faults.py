"""Collects a program's faults while it is bound and inferred."""

import itertools
import math
from collections.abc import Iterable

from graphmill.ops.registry import advice_on, registry
from graphmill.program.errors import InvalidModel, closest
from graphmill.program.faults import Fault, Place

# Comparing names is slow, so a program with many faults gets suggestions for its first ones.
MOST_SUGGESTIONS = 100
MOST_NAMES_COMPARED = 5000


class Faults:
    def __init__(self) -> None:
        self.found: list[Fault] = []
        self._suggestions_left = MOST_SUGGESTIONS
        self._unknown_ops: dict[str, str] = {}  # with a suggestion for each

    def __len__(self) -> int:
        return len(self.found)

    def add(self, place: Place, text: str, variable: str = "", expected: str = "", got: str = "") -> None:
        self.found.append(place.fault(text, variable, expected, got))

    def unknown(
        self, place: Place, text: str, name: str, known: Iterable[str], *, variable: str = "", expected: str = ""
    ) -> str:
        """For a name that is none of those `known`, the likeliest first. Returns the one that it suggests."""
        meant = self._closest(name, known)
        self.found.append(place.fault(text, variable, expected or "a known name", repr(name), meant))
        return meant

    def unknown_op(self, place: Place, blocks: Iterable[str]) -> None:
        if (op_type := place.type) not in self._unknown_ops:
            dialect = op_type.rpartition(".")[0]
            own = [each for each in registry() if each.rpartition(".")[0] == dialect] if self._suggestions_left else []
            # The prefix that they share would make all of a dialect's ops look alike.
            bare = {each.rpartition(".")[2]: each for each in own}
            meant = self._closest(op_type.rpartition(".")[2], itertools.chain(bare, () if dialect else blocks))
            self._unknown_ops[op_type] = "" if op_type in registry() else bare.get(meant, meant)
        text = f"unsupported op {_named(op_type)}"
        self.found.append(place.fault(text, "", "a supported op", repr(op_type), self._unknown_ops[op_type]))

    def raise_any(self, *, each_op: bool = False) -> None:
        """Raises `InvalidModel`. Unless `each_op`, its message names all unsupported ops together, and first."""
        if not self.found:
            return
        self.found.sort(key=lambda fault: (fault.block or 0, math.inf if fault.op is None else fault.op))
        if each_op or not self._unknown_ops:
            raise InvalidModel.listing(self.found)
        # A foreign file was written by a tool, so its names are not slips of the hand.
        names = sorted(
            _named(name) + f" (did you mean {meant!r}?)" * bool(meant and "." not in name)
            for name, meant in self._unknown_ops.items()
        )
        advice = "".join(f" ({each})" for each in sorted(set(map(advice_on, self._unknown_ops))) if each)
        others = [fault.message for fault in self.found if fault.expected != "a supported op"]
        raise InvalidModel.listing(self.found, [f"unsupported ops: {', '.join(names)}{advice}", *others])

    def _closest(self, name: str, known: Iterable[str]) -> str:
        if not self._suggestions_left:
            return ""
        self._suggestions_left -= 1
        return closest(name, itertools.islice(known, MOST_NAMES_COMPARED))


def _named(op_type: str) -> str:
    return f"{op_type} before version {min(registry()[op_type])}" if op_type in registry() else op_type
