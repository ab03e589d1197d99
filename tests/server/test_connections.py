"""HTTP as bytes on a socket, where the short path and uvicorn share a connection."""

import contextlib
import gzip
import json
import random
import socket
import time

import grpc
import httpx2
import pytest

from graphmill_client.wire.generated import inference_pb2, inference_pb2_grpc
from tests.server.models import NEGATE, negate_request, scratch_files
from tests.support.server import Server, wait_for

LIVE = b"GET /v2/health/live HTTP/1.1\r\nHost: here\r\n\r\n"
START = b"POST /v2/models/front-negate/infer HTTP/1.1\r\nHost: here\r\n"


def infer(value, headers=b"", start=START):
    body = json.dumps(negate_request(value)).encode()
    return b"%b%bContent-Length: %d\r\n\r\n%b" % (start, headers, len(body), body)


def chunked(value):
    body = json.dumps(negate_request(value)).encode()
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:9], body[9:], b""))
    return START + b"Transfer-Encoding: chunked\r\n\r\n" + chunks


class Wire:
    def __init__(self, server):
        host, port = server.http.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.send = self.socket.sendall
        self.file = self.socket.makefile("rb")

    def reply(self):
        """The first number of an inference's output, or else the status."""
        status = int(self.file.readline().split()[1])
        headers = dict(line.strip().lower().split(b": ", 1) for line in iter(self.file.readline, b"\r\n"))
        body = json.loads(self.file.read(int(headers.get(b"content-length", 0))) or b"{}")
        assert ("error" in body) == (status >= 400)
        return body["outputs"][0]["data"][0] if "outputs" in body else status

    def is_closed(self):
        return self.file.read() == b""

    def close(self):
        self.file.close()
        self.socket.close()


@pytest.fixture
def wire(front):
    with contextlib.closing(Wire(front)) as opened:
        yield opened


@pytest.mark.parametrize("seed", range(6))
def test_pipelined_requests_are_answered_in_order_however_they_are_cut(wire, seed):
    rng = random.Random(seed)
    kinds = [
        lambda number: (infer(number), -number),
        lambda number: (infer(number), -number),
        lambda number: (infer("text"), 400),
        lambda number: (chunked(number), -number),
        lambda number: (b"\r\n" + infer(number), -number),
        lambda number: (LIVE, 200),
    ]
    requests, expected = zip(*(rng.choice(kinds)(number) for number in range(60)), strict=True)
    stream, start = b"".join(requests), 0
    while start < len(stream):
        wire.send(stream[start : (start := start + rng.randint(1, 40 * 3**seed))])
        time.sleep(0.001)
    assert tuple(wire.reply() for _ in requests) == expected


def test_a_long_run_of_refused_requests(wire):
    wire.send(infer("text") * 1500 + infer(1))
    assert [wire.reply() for _ in range(1501)] == [400] * 1500 + [-1]


@pytest.mark.parametrize("start", [START, START.replace(b"infer", b"infer?app")])
def test_expect_continue(wire, start):
    head, body = infer(3, b"Expect: 100-continue\r\n", start).split(b"\r\n\r\n")
    wire.send(head + b"\r\n\r\n")
    assert wire.reply() == 100
    wire.send(body)
    assert wire.reply() == -3


@pytest.mark.parametrize("start", [START, START.replace(b"infer", b"infer?app")])
def test_an_offer_of_http2_is_ignored(wire, start):
    wire.send(infer(3, b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n", start))
    assert wire.reply() == -3


@pytest.mark.parametrize(
    "request_bytes", [infer(3, b"Connection: close\r\n") + infer(4), infer(3, start=START.replace(b"1.1", b"1.0"))]
)
def test_the_last_request_of_a_connection(wire, request_bytes):
    wire.send(request_bytes)
    assert wire.reply() == -3
    assert wire.is_closed()


def test_a_client_that_shuts_its_own_side_gets_its_reply(wire):
    wire.send(infer(3))
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.reply() == -3
    assert wire.is_closed()


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"nonsense\r\n\r\n",
        infer(1, b"Content-Length: 5\r\n"),
        infer(1, b"Transfer-Encoding: chunked\r\n"),
        infer(1, start=START.removesuffix(b"Host: here\r\n")),
        (START + b"Long: ").ljust((1 << 20) + 1, b"a"),
    ],
    ids=["nonsense", "two lengths", "length and chunks", "no host", "endless head"],
)
def test_malformed_http(wire, request_bytes):
    wire.send(request_bytes)
    assert wire.reply() == 400
    assert wire.is_closed()


def test_clients_that_go_away_leave_nothing_behind(front, wire):
    logged = len(front.log)
    upload = b"POST /v1/models/front-cut HTTP/1.1\r\nHost: here\r\nContent-Length: 9000000\r\n\r\n" + bytes(3 << 20)
    for request_bytes in infer(1), infer(1)[:-5], infer(1) * 3, chunked(1)[:-9], upload:
        with contextlib.closing(Wire(front)) as leaving:
            leaving.send(request_bytes)
    wire.send(infer(2))
    assert wire.reply() == -2
    wait_for(lambda: not scratch_files(front))
    assert "Traceback" not in front.log[logged:]


def test_limits_and_a_graceful_stop(tmp_path):
    limits = {"GRAPHMILL_MAX_REQUEST_BYTES": "10000", "GRAPHMILL_MAX_UPLOAD_BYTES": "20000"}
    with Server(tmp_path, env=limits) as server, grpc.insecure_channel(server.grpc) as channel:
        [front_end] = server.children("front end")
        assert server.upload("front-negate", NEGATE).status_code == 201
        path, stub = "/v2/models/front-negate/infer", inference_pb2_grpc.GRPCInferenceServiceStub(channel)
        for reply in (
            server.client.post(path, content=bytes(10001)),
            server.client.post(path, content=iter([bytes(6000)] * 2)),
            server.client.post(path, content=gzip.compress(bytes(10**6)), headers={"Content-Encoding": "gzip"}),
            server.client.post("/v1/models/big", content=bytes(20001)),
            server.client.post("/v1/models/big", content=iter([bytes(6000)] * 4)),
        ):
            assert (reply.status_code, "limit of" in reply.json()["error"]) == (413, True)
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            stub.ModelInfer(inference_pb2.ModelInferRequest(id="a" * 10**6), compression=grpc.Compression.Gzip)
        assert front_end.memory_info().rss < 150 << 20
        assert not [each for each in front_end.memory_maps() if "libtorch" in each.path]

        def one_request_then_silence():
            yield inference_pb2.ModelInferRequest()
            server.process.wait()

        stream = stub.ModelStreamInfer(one_request_then_silence())
        assert "unknown model" in next(stream).error_message
        with contextlib.closing(Wire(server)) as idle, contextlib.closing(Wire(server)) as busy:
            idle.send(infer(1))
            assert idle.reply() == -1
            head, body = infer(2, b"Expect: 100-continue\r\n").split(b"\r\n\r\n")
            busy.send(head + b"\r\n\r\n")
            assert busy.reply() == 100
            server.process.terminate()
            assert idle.is_closed()
            with pytest.raises(grpc.RpcError, match="the server is stopping"):
                next(stream)
            busy.send(body)
            assert busy.reply() == -2
            assert busy.is_closed()
        assert server.process.wait(60) == 0
        with pytest.raises(httpx2.TransportError):
            server.client.get("/v2/health/live")
