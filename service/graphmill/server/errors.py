"""Whatever a handler raises, as one of the errors that the transports have a status for."""

import logging

from graphmill.program.errors import GraphmillError, InvalidRequest, as_shortage
from graphmill_client.wire.tensors import WireError

logger = logging.getLogger(__name__)


def as_public(error: BaseException) -> GraphmillError:
    if isinstance(error, GraphmillError):
        public = error
    elif isinstance(error, WireError):
        public = InvalidRequest(str(error))
    elif shortage := as_shortage(error):
        public = shortage
    else:
        logger.error("a request failed in the front end", exc_info=error)
        public = GraphmillError("internal error: see the server's log")
    # Its frames hold the request, in a cycle through any future that holds the error.
    error.__traceback__ = error.__context__ = None
    return public


def kind_of(error: GraphmillError) -> str:
    """The name of the client's class for it."""
    return next((kind.__name__ for kind in GraphmillError.__subclasses__() if isinstance(error, kind)), "ServerFault")


def status_of[Status](error: GraphmillError, statuses: dict[type, Status]) -> Status:
    return next(statuses[kind] for kind in type(error).__mro__ if kind in statuses)


def message_of(error: GraphmillError, most_bytes: int) -> str:
    """A message may quote a request's text, so its middle is left out when it is too long."""
    text = str(error).encode(errors="replace")
    if len(text) > most_bytes:
        text = text[: most_bytes * 3 // 4] + b" ... " + text[-most_bytes // 4 :]
    return text.decode(errors="ignore")
