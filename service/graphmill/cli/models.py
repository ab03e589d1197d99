"""`graphmill models`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from graphmill.cli.remote import DEFAULT_URL, AsJson, Url, connected
from graphmill.cli.terminal import fail, print_json, print_signature, print_table, say, shape_text

if TYPE_CHECKING:
    from graphmill_client.descriptions import Executors, ModelDescription


def models(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Describe this model and its executors.")] = None,
    version: Annotated[int | None, typer.Option(min=1, metavar="N", help="Describe or delete this version.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete NAME: every version, unless one is named.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List a server's models, describe one, or delete one."""
    from msgspec.structs import asdict

    if name is None and (delete or version):
        fail(f"{'--delete' if delete else '--version'} needs a model's name; `graphmill models` lists them")
    with connected(url) as client:
        if name is None:
            listed = client.models()
            if as_json:
                print_json({"models": listed})
            else:
                _print_list(listed)
        elif delete:
            gone = client.delete(name, version=version)
            text = f"deleted {name} version{'s' * (len(gone) > 1)} {', '.join(map(str, gone))}"
            if as_json:
                print_json({"name": name, "deleted": gone})
            else:
                say(text)
        else:
            model = client.describe(name, version=version)
            report = client.executors(name, version=model.version)
            if as_json:
                print_json(asdict(model) | asdict(report))
            else:
                _print_model(model, report)


def _print_list(listed: "list[ModelDescription]") -> None:
    if not listed:
        say("No models are served. Add one with `graphmill push NAME PATH`.")
        return
    rows = [
        (
            model.name,
            model.version,
            model.format,
            ",".join(model.devices),
            "loaded" if model.loaded else "unloaded",
            time.strftime("%Y-%m-%d %H:%M", time.localtime(model.created)),
        )
        for model in listed
    ]
    print_table(("name", "version", "format", "devices", "state", "created"), rows)


def _print_model(model: "ModelDescription", report: "Executors") -> None:
    _print_list([model])
    say(f"versions: {', '.join(map(str, model.versions))}")
    say()
    print_signature(model.inputs, model.outputs)
    say()
    rows = [
        (
            each.device,
            each.tier,
            "yes" if each.batched else "no",
            each.runs,
            ", ".join(f"{tensor.name} {shape_text(tensor.shape)}" for tensor in each.signature),
        )
        for each in report.executors
    ]
    print_table(("device", "tier", "batched", "runs", "signature"), rows)
    if report.building:
        say(f"plans being built: {report.building}")
    for note in report.notes:
        say(f"note: {note}")
