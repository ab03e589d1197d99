"""What the commands print. Names and messages may come from an upload, so they are only ever shown as text."""

import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn, Protocol

import typer

from graphmill.program.errors import GraphmillError
from graphmill_client.errors import ClientError

UNBOUNDED_WIDTH = 1 << 20
MOST_CLASSES_SHOWN = 20


class Described(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def datatype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...] | None: ...
    @property
    def classes(self) -> tuple[str, ...]: ...


def printable(text: str) -> str:
    """Spells out each character that a terminal would act on or hide."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def say(line: str = "") -> None:
    typer.echo(printable(line))


def fail(message: str) -> NoReturn:
    typer.echo(f"graphmill: {printable(message)}", err=True)
    raise typer.Exit(1)


@contextlib.contextmanager
def failing_plainly() -> Iterator[None]:
    """Ends the command with a message for any fault that is the user's to mend."""
    try:
        yield
    except (GraphmillError, ClientError) as error:
        fail(str(error))
    except BrokenPipeError:
        raise  # typer ends quietly
    except OSError as error:
        fail(f"{str(error.filename)!r}: {error.strerror}" if error.filename else str(error))


def print_json(value: object) -> None:
    import msgspec

    # Through `json`, which escapes all but ASCII. msgspec leaves some control characters as they are.
    typer.echo(json.dumps(json.loads(msgspec.json.encode(value))))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(title, overflow="fold") for title in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    # In a pipe, each row stays on one line.
    Console(width=None if sys.stdout.isatty() else UNBOUNDED_WIDTH).print(table)


def print_signature(inputs: Iterable[Described], outputs: Iterable[Described]) -> None:
    tensors = [*(("input", each) for each in inputs), *(("output", each) for each in outputs)]
    rows = [(kind, each.name, each.datatype, shape_text(each.shape)) for kind, each in tensors]
    print_table(("tensor", "name", "datatype", "shape"), rows)
    for _, each in tensors:
        if each.classes:
            more = f" and {len(each.classes) - MOST_CLASSES_SHOWN} more" * (len(each.classes) > MOST_CLASSES_SHOWN)
            say(f"classes of {each.name}: {', '.join(each.classes[:MOST_CLASSES_SHOWN])}{more}")


def shape_text(shape: Sequence[int] | None) -> str:
    return "any" if shape is None else str(list(shape))
