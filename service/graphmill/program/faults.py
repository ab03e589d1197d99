"""What is wrong with a program, and where."""

import re

import msgspec

MOST_CHARACTERS = 2000  # of a text that many faults may repeat
_CONTRAST = re.compile(r"expected (.+?),? (?:but )?got (.+)", re.IGNORECASE)


class Fault(msgspec.Struct, frozen=True, omit_defaults=True):
    """`message` says all of it. The other fields are set where they apply."""

    message: str
    block: int | None = None
    op: int | None = None  # its position in the block
    type: str = ""
    name: str = ""
    variable: str = ""
    expected: str = ""
    got: str = ""
    suggestion: str = ""


class Place(msgspec.Struct, frozen=True):
    """A block, or an op in it."""

    block: int = 0
    op: int | None = None
    type: str = ""
    name: str = ""

    def __str__(self) -> str:
        if not self.type:
            return f"block {self.block}"
        return f"{self.type} ({f'node {self.name!r}' if self.name else f'op {self.op} of block {self.block}'})"

    def fault(self, text: str, variable: str = "", expected: str = "", got: str = "", suggestion: str = "") -> Fault:
        """By default, `expected` and `got` are read from the text."""
        if not expected and (contrast := _CONTRAST.search(text[:MOST_CHARACTERS])):
            expected, got = contrast.groups()
        short = Place(self.block, self.op, self.type[:MOST_CHARACTERS], self.name[:MOST_CHARACTERS])
        message = f"block {self.block}: " * bool(self.name) + f"{short}: {text[:MOST_CHARACTERS]}"
        message += f" (did you mean {suggestion!r}?)" * bool(suggestion)
        return Fault(message, self.block, self.op, short.type, short.name, variable, expected, got, suggestion)
