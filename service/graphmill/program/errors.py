"""The errors that reach a user. Each transport maps these classes to its own status codes."""

import errno
from collections.abc import Sequence

from graphmill.program.faults import Fault
from graphmill_client.names import closest as closest
from graphmill_client.names import did_you_mean as did_you_mean

MOST_FAULTS_SHOWN = 50
MOST_FAULTS_LISTED = 1000


class GraphmillError(Exception):
    """Its one argument is a message in the user's terms. Raised as it is, it means a fault of the server."""

    faults: Sequence[Fault] = ()  # for a program that was checked: what the message says, one by one


class InvalidModel(GraphmillError):
    """An upload or a program cannot be read, or holds something that we cannot honour."""

    @classmethod
    def listing(cls, faults: Sequence[str | Fault], messages: list[str] | None = None) -> "InvalidModel":
        """`messages` may sum the faults up."""
        listed = [Fault(each) if isinstance(each, str) else each for each in faults]
        messages = messages or [fault.message for fault in listed]
        hidden = len(messages) - MOST_FAULTS_SHOWN
        error = cls("; ".join(messages[:MOST_FAULTS_SHOWN]) + (f"; and {hidden} more faults" if hidden > 0 else ""))
        error.faults = listed[:MOST_FAULTS_LISTED]
        return error


class InvalidRequest(GraphmillError):
    """A request is malformed, does not fit the model's signature, or fails inside the model."""


class NotFound(GraphmillError):
    """No model, version or route has that name."""


class InUse(GraphmillError):
    """Another model calls the one that was to be deleted."""


class TooLarge(GraphmillError):
    """The input is past a stated limit."""


class Overloaded(GraphmillError):
    """A queue or a device's memory is full. The request may be sent again."""


class DeadlineExceeded(GraphmillError):
    """The request's time ran out."""


class Unavailable(GraphmillError):
    """The server cannot answer now. The request may be sent again."""


def as_shortage(error: BaseException) -> GraphmillError | None:
    """What to tell the user, if the error means that the memory or the disk is full."""
    if isinstance(error, MemoryError):
        return Overloaded(f"out of memory: {error}".removesuffix(": "))
    codes = errno.ENOSPC, errno.EDQUOT
    # safetensors has an error class of its own, and ends its message with the code.
    if getattr(error, "errno", None) in codes or str(error).endswith(tuple(f"(os error {code})" for code in codes)):
        return Unavailable("the server's disk is full")
    return None
