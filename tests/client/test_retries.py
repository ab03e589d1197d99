"""What is sent again, against a server that refuses or stalls."""

import http.server
import socket
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from graphmill_client import errors


@pytest.fixture
def failing():
    """It answers every call with `Unavailable`, once `release` is set, and lists them in `calls`."""
    state = types.SimpleNamespace(calls=[], release=threading.Event())
    state.release.set()

    class Rest(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            state.calls.append(self.rfile.read(int(self.headers.get("content-length", 0))))
            state.release.wait()
            self.wfile.write(b'HTTP/1.0 503 \r\n\r\n{"error": "not now"}')

        do_GET = do_DELETE = do_POST

    def refuse(requests, context):
        state.calls.append(list(requests))
        state.release.wait()
        context.set_trailing_metadata([(errors.KIND_HEADER, "Unavailable")])
        context.abort(grpc.StatusCode.UNAVAILABLE, "not now")

    class Grpc(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.stream_unary_rpc_method_handler(refuse)

    other = grpc.server(ThreadPoolExecutor(2), [Grpc()])
    state.grpc = f"127.0.0.1:{other.add_insecure_port('127.0.0.1:0')}"
    other.start()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Rest) as rest:
        state.url = f"http://127.0.0.1:{rest.server_port}"
        threading.Thread(target=rest.serve_forever, args=[0.01]).start()
        yield state
        state.release.set()
        rest.shutdown()
    other.stop(None)


def test_only_what_is_safe_is_sent_again(connect, failing):
    with connect(failing, retries=1) as client, client.sequence("m") as sequence:
        calls = [
            (lambda: client.infer("m", {"x": [1]}), 2),
            (lambda: client.describe("m"), 2),
            (lambda: client.push("m", {"model": b"abc"}), 1),
            (lambda: client.delete("m"), 1),
            (lambda: sequence.infer({"x": [1]}), 1),
        ]
        for call, attempts in calls:
            failing.calls.clear()
            with pytest.raises(errors.Unavailable, match="not now"):
                call()
            assert len(failing.calls) == attempts
        with pytest.raises(errors.ClientError, match="its state is unknown"):
            sequence.infer({"x": [1]})
        sequence.close()  # the step may have opened it
        assert len(failing.calls) == 2


def test_a_deadline_ends_a_call_that_gets_no_answer(connect, failing):
    failing.release.clear()
    with connect(failing, timeout=0.15) as client:
        for call in client.models, lambda: client.push("m", {"model": b"abc"}):
            started = time.monotonic()
            with pytest.raises(errors.DeadlineExceeded):
                call()
            assert 0.1 < time.monotonic() - started < 5


def test_no_server(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with connect(types.SimpleNamespace(grpc=address, url=f"http://{address}"), retries=0) as client:
            assert not client.live()
            with pytest.raises(errors.Unreachable, match="no answer from"):
                client.models()
