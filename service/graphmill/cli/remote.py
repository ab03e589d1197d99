"""What the commands that call a server share."""

import contextlib
from collections.abc import Iterator
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated

import typer

from graphmill.cli.terminal import fail, failing_plainly
from graphmill_client.errors import Refused, Unreachable

if TYPE_CHECKING:
    from graphmill_client.client import Client

DEFAULT_URL = "http://127.0.0.1:8000"

Url = Annotated[str, typer.Option("--url", envvar="GRAPHMILL_URL", metavar="URL", help="The server's HTTP address.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

_NEXT_STEPS: dict[int, str] = {
    HTTPStatus.NOT_FOUND: "`graphmill models` lists what is served, and `graphmill push` adds a model",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "`graphmill serve --help` lists the limits that can be raised",
    HTTPStatus.INTERNAL_SERVER_ERROR: "the server's log has the details",
}


@contextlib.contextmanager
def connected(url: str) -> Iterator["Client"]:
    from graphmill_client.client import Client

    with failing_plainly(), Client(url if "://" in url else f"http://{url}") as client:
        try:
            yield client
        except Unreachable as error:
            fail(f"{error}; start a server with `graphmill serve`, or give its HTTP address in --url or GRAPHMILL_URL")
        except Refused as error:
            fail(f"{error}; {step}" if (step := _NEXT_STEPS.get(error.status)) else str(error))
