import logging
import os

import pytest

from tests.support.server import Server

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
# torch formats a record for every traced op once this logger has a handler, and pytest gives it one.
logging.getLogger("torch.__trace").disabled = True


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings, shared by all tests: each uses model names of its own, and kills nothing."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running
