import asyncio
import inspect

import pytest

from graphmill_client import AsyncClient, Client


class Awaiting:
    """An `AsyncClient`, or a sequence of one, that a test calls as it would a `Client`."""

    def __init__(self, inner, runner):
        self.inner, self.runner = inner, runner

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            result = getattr(self.inner, name)(*arguments, **keywords)
            return self.runner.run(result) if inspect.iscoroutine(result) else Awaiting(result, self.runner)

        return call

    def __enter__(self):
        self.runner.run(self.inner.__aenter__())
        return self

    def __exit__(self, *error):
        self.runner.run(self.inner.__aexit__(*error))


@pytest.fixture(params=["grpc", "rest", "async-grpc", "async-rest"])
def way(request):
    return request.param


@pytest.fixture
def connect(way):
    """Opens a client of anything that has `grpc` and `url` addresses."""
    with asyncio.Runner() as runner:

        def opened(server, **options):
            address = server.grpc if way.endswith("grpc") else server.url
            return Awaiting(AsyncClient(address, **options), runner) if "async" in way else Client(address, **options)

        yield opened


@pytest.fixture
def client(connect, server):
    with connect(server) as opened:
        yield opened
