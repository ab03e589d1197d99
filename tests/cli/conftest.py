import socket

import pytest

from tests.support.cli import Cli


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def cli(server):
    return Cli(server.url)


@pytest.fixture
def offline():
    """Pointed at a port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield Cli(f"http://127.0.0.1:{held.getsockname()[1]}")
