"""Decides from a request's line and headers whether it can take the short path."""

import contextlib
import functools
import re

import httptools
import msgspec

from graphmill.program.errors import InvalidRequest
from graphmill.server.rest.inference import Framing

_INFER_PATH = re.compile(rb"/v2/models/([\w.-]+)(?:/versions/(\d+))?/infer|/v1/run")
_NEEDS_THE_APP = frozenset({"transfer-encoding", "origin"})


class InferHead(msgspec.Struct, frozen=True):
    name: str  # empty for /v1/run
    version: str
    length: int
    keep_alive: bool
    expects_continue: bool
    framing: Framing


class _Fields:
    """Receives the parser's callbacks."""

    def __init__(self) -> None:
        self.parser = httptools.HttpRequestParser(self)
        self.url = b""
        self.headers: dict[str, str] = {}
        self.repeats = False
        self.keep_alive: bool | None = None  # until the head has been read whole

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        key = name.decode("latin-1").lower()
        self.repeats |= key in self.headers
        self.headers[key] = value.decode("latin-1").rstrip(" \t")

    def on_headers_complete(self) -> None:
        self.keep_alive = self.parser.should_keep_alive()


# A client sends the same head again and again, give or take the length, and parsing it costs more than looking it up.
@functools.lru_cache(1024)
def read_infer_head(head: bytes) -> InferHead | None:
    """None for anything but a well-formed HTTP/1.1 inference request of a stated length."""
    fields = _Fields()
    try:
        with contextlib.suppress(httptools.HttpParserUpgrade):  # an offer, which may be ignored
            fields.parser.feed_data(head)
        headers, framing = fields.headers, Framing.of(fields.headers)
    except (httptools.HttpParserError, InvalidRequest):
        return None
    finally:
        method, version = fields.parser.get_method(), fields.parser.get_http_version()
        del fields.parser  # a reference cycle
    path = _INFER_PATH.fullmatch(fields.url)
    if not path or (method, version) != (b"POST", "1.1") or fields.keep_alive is None or fields.repeats:
        return None
    if not headers.keys() >= {"host", "content-length"} or _NEEDS_THE_APP & headers.keys():
        return None
    if len(length := headers["content-length"]) > 20:
        return None
    expects_continue = headers.get("expect", "").lower() == "100-continue"
    return InferHead(
        (path[1] or b"").decode(), (path[2] or b"").decode(), int(length), fields.keep_alive, expects_continue, framing
    )
