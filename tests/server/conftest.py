import grpc
import pytest

from tests.server.models import SHARED, Triton


@pytest.fixture(scope="session")
def front(server):
    """The shared server, with this folder's models on it."""
    for name, model in SHARED.items():
        assert (reply := server.upload(name, model)).status_code == 201, reply.text
    return server


@pytest.fixture(params=["json", "binary", "grpc"])
def triton(front, request):
    wrapper = Triton(front, request.param)
    with wrapper.client:
        yield wrapper


@pytest.fixture
def channel(front):
    with grpc.insecure_channel(front.grpc, [("grpc.enable_http_proxy", 0)]) as opened:
        yield opened
