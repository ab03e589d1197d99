"""uvicorn, inside a process whose signals and logging belong to the runtime."""

import contextlib
import functools
import math
from collections.abc import Generator
from typing import Any

import uvicorn

from graphmill.server.management import Management
from graphmill.server.rest.app import make_app
from graphmill.server.rest.short_path import IDLE_SECONDS, Connection


class HttpServer(uvicorn.Server):
    def __init__(self, management: Management) -> None:
        connection: Any = functools.partial(Connection, management)
        config = uvicorn.Config(
            make_app(management),
            http=connection,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=math.ceil(management.runtime.settings.drain_seconds),
        )
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None]:
        yield
