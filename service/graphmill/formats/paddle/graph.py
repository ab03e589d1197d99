"""What both of Paddle's graph formats are read into: statements that may assign a variable many times."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from graphmill.program.descs import OpDesc, VarDesc
from graphmill.program.errors import TooLarge

MAX_DEPTH = 64


@dataclass(frozen=True)
class Copy:
    """Assigns all targets at once."""

    sources: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Branch:
    condition: str
    then: Body
    otherwise: Body


@dataclass(frozen=True)
class Loop:
    """Repeats its body while a variable, which the body assigns, holds true."""

    condition: str
    body: Body


@dataclass(frozen=True)
class Scan:
    """Steps along axis 0. Its body takes the state and a row of each sequence, and gives the state and the rows of
    `outputs`.
    """

    initial: tuple[str, ...]
    sequences: tuple[str, ...]
    outputs: tuple[str, ...]
    takes: tuple[str, ...]
    gives: tuple[str, ...]
    reverse: bool
    body: Body


type Statement = OpDesc | Copy | Branch | Loop | Scan


@dataclass(frozen=True)
class Body:
    statements: list[Statement] = field(default_factory=list)
    own: set[str] = field(default_factory=set)  # the variables that last for one run of it

    @functools.cached_property
    def assigned(self) -> dict[str, None]:
        """The variables around it that it may assign, in order."""
        names = (name for statement in self.statements for name in assigned_by(statement))
        return dict.fromkeys(name for name in names if name and name not in self.own)


def assigned_by(statement: Statement) -> list[str]:
    match statement:
        case Branch():
            return list(statement.then.assigned | statement.otherwise.assigned)
        case Loop():
            return list(statement.body.assigned)
        case Scan():
            return [*statement.body.assigned, *statement.outputs]
    return list(statement.outputs)


@dataclass(frozen=True)
class Graph:
    main: Body
    inputs: list[VarDesc]
    outputs: list[tuple[str, VarDesc]]  # the variable that each is fetched from, and what the file says of it
    stored: list[VarDesc]  # the persistable variables, each of which has a record in a combined file
    arrays: set[str]  # the variables that are an empty array until they are assigned
    version: int


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooLarge(f"the Paddle graph's blocks nest more than {MAX_DEPTH} deep")


def reads_of(op: OpDesc) -> list[str]:
    given = op.inputs.values() if isinstance(op.inputs, dict) else op.inputs
    return [name for each in given for name in ([each] if isinstance(each, str) else each) if name]
