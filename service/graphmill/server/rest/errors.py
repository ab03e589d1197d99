"""Errors as HTTP replies: always {"error": text}."""

import msgspec

from graphmill.program import errors
from graphmill.server.errors import kind_of, message_of, status_of
from graphmill_client.errors import KIND_HEADER

MOST_MESSAGE_BYTES = 1 << 16

STATUSES: dict[type, int] = {
    errors.InvalidModel: 400,
    errors.InvalidRequest: 400,
    errors.NotFound: 404,
    errors.InUse: 409,
    errors.TooLarge: 413,
    errors.Overloaded: 429,
    errors.Unavailable: 503,
    errors.DeadlineExceeded: 504,
    errors.GraphmillError: 500,
}


def error_body(message: str) -> bytes:
    return msgspec.json.encode({"error": message})


def error_reply(error: errors.GraphmillError) -> tuple[int, dict[str, str], bytes]:
    message = message_of(error, MOST_MESSAGE_BYTES)
    body = msgspec.json.encode({"error": message, "faults": error.faults}) if error.faults else error_body(message)
    return status_of(error, STATUSES), {"content-type": "application/json", KIND_HEADER: kind_of(error)}, body
