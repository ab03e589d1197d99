"""gzip and deflate over a whole body."""

import re
import zlib
from collections.abc import Iterable

from graphmill.program.errors import InvalidRequest, TooLarge
from graphmill_client.wire.http_bodies import Buffer

WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
STEP_BYTES = 1 << 14  # inflates to at most 17 MB

_ACCEPTED = re.compile(r"\s*([^\s;]+)\s*(?:;\s*q=([01](?:\.\d{0,3})?)\s*)?")


def body_coding(content_encoding: str) -> str | None:
    coding = content_encoding.strip().lower()
    if coding not in ("", "identity", *WINDOW_BITS):
        raise InvalidRequest(f"Content-Encoding: expected gzip or deflate, got {content_encoding!r}")
    return coding if coding in WINDOW_BITS else None


def reply_coding(accept_encoding: str) -> str | None:
    """The client's sole first choice.

    HTTP libraries send a list such as "gzip, deflate" unasked, and compressing tensors for them would cost more time
    than a local network saves.
    """
    matches = filter(None, map(_ACCEPTED.fullmatch, accept_encoding.lower().split(",")))
    weights = {match[1]: float(match[2] or 1) for match in matches}
    highest = max(weights.values(), default=0)
    first = [coding for coding, weight in weights.items() if weight == highest > 0]
    return first[0] if len(first) == 1 and first[0] in WINDOW_BITS else None


def compress(coding: str, parts: Iterable[Buffer]) -> list[Buffer]:
    compressor = zlib.compressobj(1, wbits=WINDOW_BITS[coding])
    return [*map(compressor.compress, parts), compressor.flush()]


def decompress(coding: str, body: Buffer, most_bytes: int) -> bytearray:
    inflater, plain = zlib.decompressobj(WINDOW_BITS[coding]), bytearray()
    for start in range(0, len(body), STEP_BYTES):
        try:
            plain += inflater.decompress(body[start : start + STEP_BYTES])
        except zlib.error as fault:
            raise InvalidRequest(f"the body is not {coding} data: {fault}") from None
        if len(plain) > most_bytes:
            raise TooLarge(f"the body decompresses to more than the limit of {most_bytes} bytes (max_request_bytes)")
        if inflater.unused_data:
            raise InvalidRequest(f"the body goes on after the end of its {coding} data")
    if not inflater.eof:
        raise InvalidRequest(f"the body ends before its {coding} data does")
    return plain
