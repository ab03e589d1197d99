"""What the export assumed of its inputs' sizes, as checks at the start of the program."""

from collections.abc import Sequence
from typing import NamedTuple

from graphmill.formats.pt2 import formulas
from graphmill.formats.pt2.formulas import Formula, Path, applied, substituted
from graphmill.formats.pt2.schema import ExportedProgram, Size
from graphmill.formats.pt2.writing import Writer

# An export reasons as if open sizes were at least 2, and records that as their range. torch runs it on 0 and 1 too.
_ASSUMED_LEAST = 2


class Input(NamedTuple):
    variable: str
    path: Path
    position: int  # among the leaves of the arguments
    sizes: Sequence[Size] | Size  # one alone is the value of an integer argument


def constrain(program: ExportedProgram, inputs: Sequence[Input], writer: Writer) -> dict[str, Formula]:
    """Returns the formula of each symbol that the inputs decide."""
    symbols: dict[str, Formula] = {}
    # Plain symbols come first, so that a size such as 2 * n is checked against n where an input has it.
    for name, actual, formula in sorted(_open_sizes(inputs, writer), key=lambda each: len(each[2])):
        unbound = [symbol for symbol in formulas.symbols_in(formula) if symbol not in symbols]
        if len(unbound) == 1 and (solved := _solved(formula, actual)):
            symbols[unbound[0]] = solved
            if (bounds := program.range_constraints.get(unbound.pop())) is not None:
                if bounds.min_val is not None and bounds.min_val > _ASSUMED_LEAST:
                    writer.check(name, applied(">=", [solved, (bounds.min_val,)]))
                if bounds.max_val is not None:
                    writer.check(name, applied("<=", [solved, (bounds.max_val,)]))
        if not unbound and (expected := substituted(formula, symbols)) != actual:
            writer.check(name, applied("==", [actual, expected]))

    by_path = {each.path: each for each in inputs} | {("flat_args", each.position): each for each in inputs}

    def source(path: Path, axis: int | None) -> Formula:
        # A guard reaches into *args and **kwargs, whose items the export lists as arguments of their own.
        spellings = (path, ("_".join(map(str, path[:2])), *path[2:]), path[1:])
        found = next((by_path[each] for each in spellings if each in by_path), None)
        if found is None or isinstance(found.sizes, Size) != (axis is None):
            raise KeyError(".".join(map(str, path)))
        return (f"${found.variable}",) if axis is None else writer.size(found.variable, axis)

    for guard in program.guards_code:
        if condition := formulas.parse_guard(guard, source):
            writer.check("guard", condition)
    return symbols


def _open_sizes(inputs: Sequence[Input], writer: Writer) -> list[tuple[str, Formula, Formula]]:
    """Each one's input, its value in a request, and what the export says that it is."""
    found: list[tuple[str, Formula, Formula]] = []
    for variable, _, _, sizes in inputs:
        if isinstance(sizes, Size):
            found.append((variable, (f"${variable}",), formulas.of_size(sizes)))
        else:
            open_axes = [(axis, size) for axis, size in enumerate(sizes) if size.as_expr]
            found += [(variable, writer.size(variable, axis), formulas.of_size(size)) for axis, size in open_axes]
    return found


def _solved(formula: Formula, actual: Formula) -> Formula | None:
    """The one symbol of `a * n + b`, which is the only form that a derived size can be declared in."""
    [symbol, *others] = formulas.symbols_in(formula)
    if len(formula) == 1:
        return actual
    if others or any(isinstance(item, str) and item not in ("+", "*", "neg", f"@{symbol}") for item in formula):
        return None
    at_zero, at_one = (substituted(formula, {symbol: (value,)}) for value in (0, 1))
    return applied("//", [applied("-", [actual, at_zero]), applied("-", [at_one, at_zero])])
