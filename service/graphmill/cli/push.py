"""`graphmill push`."""

from pathlib import Path
from typing import Annotated

import typer

from graphmill.cli.remote import DEFAULT_URL, AsJson, Url, connected
from graphmill.cli.terminal import fail, print_json, print_signature, say


def push(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name to serve it under.")],
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="A model's files, folder or archive.")],
    device: Annotated[
        list[str] | None,
        typer.Option(help="Some of the server's devices, such as cuda:0,cuda:1.", show_default="the server chooses"),
    ] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Upload a model as the next version of NAME, and wait until it can answer."""
    from graphmill.formats import files_at

    devices = [each.strip() for listed in device or () for each in listed.split(",")]
    with connected(url) as client:
        if not (files := files_at(paths)):
            fail(f"there are no files in {', '.join(repr(str(path)) for path in paths)}")
        model = client.push(name, files, devices=devices)
    if as_json:
        print_json(model)
        return
    say(f"{model.name} version {model.version} ({model.format}) is serving on {', '.join(model.devices)}")
    say()
    print_signature(model.inputs, model.outputs)
