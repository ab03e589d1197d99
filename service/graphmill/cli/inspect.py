"""`graphmill inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphmill.cli.remote import AsJson
from graphmill.cli.terminal import failing_plainly, print_json, print_signature, print_table, say

if TYPE_CHECKING:
    from graphmill.cli.inspection import Inspection


def inspect(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="A model's files, folder or archive.")],
    as_json: AsJson = False,
) -> None:
    """Describe a model with no server, and exit with 1 if a server would refuse it."""
    from graphmill.cli.inspection import inspect_paths

    with failing_plainly():
        found = inspect_paths(paths)
    if as_json:
        print_json(found)
    else:
        _print(found)
    if found.error:
        raise typer.Exit(1)


def _print(found: "Inspection") -> None:
    from rich.filesize import decimal

    if found.format:
        say(f"format: {found.format}" + "".join(f", {name} opset {number}" for name, number in found.opsets.items()))
        say()
        print_signature(found.inputs, found.outputs)
        say()
        if found.ops:
            print_table(("op", "count"), found.ops.items())
            say()
    if found.weights:
        rows = [(name, each.tensors, f"{each.elements:,}", decimal(each.bytes)) for name, each in found.weights.items()]
        print_table(("weights", "tensors", "elements", "size"), rows)
        say()
    if found.error is None:
        say("graphmill can serve this model.")
        return
    say("graphmill cannot serve this model:")
    for fault in found.error.split("; "):
        say(f"  {fault}")
