"""The `graphmill` command. Each command imports what it needs when it runs, so that the others start quickly."""

import typer

from graphmill.cli import infer, inspect, models, push, serve

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (serve.serve, push.push, inspect.inspect, infer.infer, models.models):
    app.command()(command)


@app.callback()
def _describe() -> None:
    """A model server that takes computation graphs as data and runs them on torch."""


def main() -> None:
    app(prog_name="graphmill")
