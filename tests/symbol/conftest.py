import pytest

import graphmill
from graphmill_client.symbol import name_scope


@pytest.fixture(autouse=True)
def fresh_names():
    with name_scope():
        yield


@pytest.fixture
def opened(tmp_path):
    """Saves a symbol, and opens the files with the engine."""
    models = []

    def open_symbol(symbol):
        symbol.save(path := tmp_path / f"net{len(models)}.json")
        models.append(graphmill.load(path))
        return models[-1]

    yield open_symbol
    for model in models:
        model.close()


@pytest.fixture
def run(opened):
    return lambda symbol, **inputs: list(opened(symbol).run(inputs).values())
