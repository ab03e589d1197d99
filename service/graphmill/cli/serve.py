"""`graphmill serve`. Defaults and variables belong to `Settings`; a flag that is given overrides them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from graphmill.cli.terminal import fail, failing_plainly


def _flag(text: str, default: str, panel: str | None = None) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel=panel)


def _limit(text: str, default: str, metavar: str) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel="Limits", metavar=metavar)


def serve(
    context: typer.Context,
    model_paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="MODEL_PATH", exists=True, help="Each is served under its file or folder name."),
    ] = None,
    host: Annotated[str | None, _flag("The address to listen on.", "127.0.0.1")] = None,
    http_port: Annotated[int | None, _flag("0 picks a free port.", "8000")] = None,
    grpc_port: Annotated[int | None, _flag("0 picks a free port.", "8001")] = None,
    data_dir: Annotated[Path | None, _flag("Where models and caches live.", "~/.local/share/graphmill")] = None,
    device: Annotated[str | None, _flag("auto, cpu, or a list such as cuda:0,cuda:1.", "auto")] = None,
    database_url: Annotated[str | None, _flag("An SQLAlchemy URL.", "SQLite in the data directory")] = None,
    blob_url: Annotated[str | None, _flag("An object store's URL.", "a folder in the data directory")] = None,
    front_ends: Annotated[
        int | None, _flag("Processes that speak HTTP and gRPC.", "one per two cores, up to 8")
    ] = None,
    max_request_bytes: Annotated[str | None, _limit("One inference request.", "1GiB", "SIZE")] = None,
    max_upload_bytes: Annotated[str | None, _limit("One upload.", "16GiB", "SIZE")] = None,
    max_queued_requests: Annotated[int | None, _limit("Waiting for one model on one device.", "4096", "COUNT")] = None,
    max_queued_bytes: Annotated[str | None, _limit("Waiting for one model on one device.", "2GiB", "SIZE")] = None,
    max_sequence_bytes: Annotated[str | None, _limit("One model's state on one device.", "2GiB", "SIZE")] = None,
    sequence_idle_seconds: Annotated[float | None, _limit("Silence that ends a sequence.", "300", "SECONDS")] = None,
    version_idle_seconds: Annotated[
        float | None, _limit("Silence that frees an old version.", "300", "SECONDS")
    ] = None,
    max_run_seconds: Annotated[float | None, _limit("One run of a model.", "600", "SECONDS")] = None,
    max_read_seconds: Annotated[float | None, _limit("Reading one upload.", "300", "SECONDS")] = None,
    max_build_seconds: Annotated[float | None, _limit("Building one plan.", "1800", "SECONDS")] = None,
    max_builder_bytes: Annotated[str | None, _limit("Memory for a read or a build.", "3/4 of all", "SIZE")] = None,
    stuck_seconds: Annotated[
        float | None, _limit("Silence after which a process is replaced.", "60", "SECONDS")
    ] = None,
    drain_seconds: Annotated[float | None, _limit("Finishing accepted requests on a stop.", "25", "SECONDS")] = None,
) -> None:
    """Run the server. Each flag is also a variable: --http-port is GRAPHMILL_HTTP_PORT."""
    import pydantic

    from graphmill.runtime import supervisor
    from graphmill.settings import Settings

    flags = {name: value for name in Settings.model_fields if (value := context.params[name]) is not None}
    try:
        with failing_plainly():
            supervisor.serve(Settings(**flags), _files_by_model(model_paths or []))
    except pydantic.ValidationError as error:
        faults = [(str(each["loc"][0]).replace("_", "-"), each["msg"], each["input"]) for each in error.errors()]
        fail("; ".join(f"--{flag}: {message}, got {given!r}" for flag, message, given in faults))


def _files_by_model(paths: list[Path]) -> dict[str, dict[str, Path]]:
    models = {}
    for path in paths:
        from graphmill.formats import files_at

        name = (
            path.resolve().name if path.is_dir() else Path(path.stem).stem if path.stem.endswith(".tar") else path.stem
        )
        if name in models:
            fail(f"two paths would both be served as {name!r}")
        models[name] = {given: file.absolute() for given, file in files_at([path]).items()}
    return models
