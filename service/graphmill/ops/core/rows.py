"""Rules for the fact `keeps_rows`, where the answer depends on an op's arguments."""

from collections.abc import Callable

from graphmill.ops.registry import Arguments

type Rule = Callable[[Arguments], tuple[str, ...]]

X = ("x",)


def rank_of(argument: object) -> int:
    """A number has rank 0, and the variables of one slot that of the first."""
    first = argument[0] if isinstance(argument, tuple | list) and argument else argument
    return getattr(first, "ndim", 0)


def broadcast(*slots: str) -> Rule:
    """Operands are aligned at their last axes, so the first axis of the result is that of the highest rank."""

    def rule(given: Arguments) -> tuple[str, ...]:
        rank = max(rank_of(given[slot]) for slot in slots)
        return tuple(slot for slot in slots if rank_of(given[slot]) == rank)

    return rule


def off_axis(*slots: str, attribute: str = "axis", added: int = 0) -> Rule:
    """For an op that works along the axes in `attribute`, counted among those of its first slot and `added` more.

    None stands for all of them.
    """

    def rule(given: Arguments) -> tuple[str, ...]:
        axes, rank = given[attribute], rank_of(given[slots[0]]) + added
        named = [axes] if isinstance(axes, int) else [0] if axes is None else axes
        return () if 0 in named or -rank in named else slots

    return rule


def from_rank(rank: int, *slots: str) -> Rule:
    """For an op that works on the last `rank - 1` axes."""
    return lambda given: tuple(slot for slot in slots if rank_of(given[slot]) >= rank)


PAIR = broadcast("x", "y")
OFF_AXIS = off_axis("x")
OFF_AXES = off_axis("x", attribute="axes")


def each_with_each(given: Arguments) -> tuple[str, ...]:
    """For a table with a row per vector of `x` and a column per vector of `y`, or a batch of such tables."""
    return X if rank_of(given["x"]) == rank_of(given["y"]) == 2 else PAIR(given)
