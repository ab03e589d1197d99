"""What a call to the server raises."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphmill_client.descriptions import Fault


class ClientError(Exception):
    """Its text is a message in the user's terms."""

    is_passing = False  # a later attempt may well succeed


class Unreachable(ClientError):
    """No graphmill server answered. The request may still have been carried out."""

    def __init__(self, message: str, is_passing: bool = True) -> None:
        super().__init__(message)
        self.is_passing = is_passing


class Refused(ClientError):
    """The server answered with an error. Over gRPC too, `status` is the one that HTTP gives."""

    def __init__(self, message: str, status: int, faults: "Sequence[Fault]" = ()) -> None:
        super().__init__(message, status)  # both, so that it can cross between processes
        self.message, self.status, self.faults = message, status, tuple(faults)

    def __str__(self) -> str:
        return self.message


class InvalidRequest(Refused):
    """A request is malformed, does not fit the model, or fails inside it."""


class InvalidModel(Refused):
    """An upload or a program cannot be read or honoured. After `check`, `faults` has each of its mistakes."""


class NotFound(Refused):
    """No such model or version."""


class InUse(Refused):
    """Another model calls the one that was to be deleted."""


class TooLarge(Refused):
    """The input is past one of the server's limits."""


class Overloaded(Refused):
    """A queue or a device's memory is full."""

    is_passing = True


class Unavailable(Refused):
    """The model is unloaded, or the server cannot answer now."""

    is_passing = True


class DeadlineExceeded(Refused, TimeoutError):
    """The call's time ran out, here or on the server. It may still have been carried out."""


class ServerFault(Refused):
    """The server failed, and its log says why."""


STATUSES: dict[type[Refused], int] = {
    InvalidRequest: 400,
    InvalidModel: 400,
    NotFound: 404,
    InUse: 409,
    TooLarge: 413,
    Overloaded: 429,
    ServerFault: 500,
    Unavailable: 503,
    DeadlineExceeded: 504,
}
# Some errors share a status, so the server names the class in this header, or in this key of gRPC's trailers.
KIND_HEADER = "graphmill-error"


def refusal(message: str, kind: str | None, status: int, faults: "Sequence[Fault]" = ()) -> Refused:
    named = [each for each in STATUSES if each.__name__ == kind]
    error, *_ = *named, *(each for each in STATUSES if STATUSES[each] == status), Refused
    return error(message, STATUSES.get(error, status), faults)


def out_of_time() -> DeadlineExceeded:
    return DeadlineExceeded("the deadline passed before the server answered", STATUSES[DeadlineExceeded])
