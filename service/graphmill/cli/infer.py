"""`graphmill infer`."""

from pathlib import Path
from typing import Annotated

import typer

from graphmill.cli.remote import DEFAULT_URL, AsJson, Url, connected


def infer(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A model that the server has.")],
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT",
            help="INPUT_NAME=JSON, INPUT_NAME=FILE or FILE. A file is .npy, .npz or JSON, and - is standard input.",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Save the outputs in this .npz file.")
    ] = None,
    version: Annotated[int | None, typer.Option(min=1, metavar="N", help="Use this version, not the latest.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Run a served model once, as in: graphmill infer demo 'x=[[1, 2]]'"""
    from graphmill.cli.inputs import read_request
    from graphmill.cli.outputs import check_destination, print_reply, print_summary, save_npz

    with connected(url) as client:
        if output:
            check_destination(output)
        model = client.describe(name, version=version)
        request = read_request(inputs or [], model.inputs)
        arrays = client.infer(name, request.arrays, outputs=request.outputs, version=model.version)
        if output:
            save_npz(arrays, output)
        if as_json:
            print_reply(model, arrays)
        else:
            print_summary(arrays)
