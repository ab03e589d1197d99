"""The benchmark's public models beside their source framework, on the interpreter and the optimized tier."""

import pytest

import graphmill
from bench.models import MODELS
from tests.support.server import wait_for


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_its_source_framework(name, monkeypatch):
    monkeypatch.setenv("CXX", "none")  # `make bench` makes the same check on the compiled tier
    model = MODELS[name]
    peer = model.peer(model.path())
    runs = [(feed, peer(feed)) for feed in model.feeds.values()]
    with graphmill.load(model.path()) as local:
        for _ in range(3):
            for feed, expected in runs:
                model.check(list(local.run(feed).values()), expected)
            wait_for(lambda: not local.executors().building, 1500)
        assert [each for each in local.executors().builds if each[1] == "rejected"] == []
