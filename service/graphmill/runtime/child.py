"""How a child of the supervisor starts, and how it is kept from outliving it."""

import faulthandler
import fcntl
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable

import msgspec

from graphmill.program.errors import GraphmillError
from graphmill.runtime.frames import read_frame


class Lifeline:
    """A pipe that is never written. When it is cut, or its owner dies, the kernel kills a whole process group.

    That takes no help from the group, so it also ends a process that is stuck, and the compilers that one started.
    """

    def __init__(self) -> None:
        self.fd, self._writer = os.pipe()

    def cut(self) -> None:
        os.close(self._writer)
        os.close(self.fd)


def tie(lifeline_fd: int, group: int) -> None:
    fcntl.fcntl(lifeline_fd, fcntl.F_SETOWN, -group)
    fcntl.fcntl(lifeline_fd, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline_fd, fcntl.F_SETFL, os.O_ASYNC)


def start_logging(role: str) -> None:
    logging.basicConfig(format=f"%(asctime)s %(levelname)s {role}[%(process)d] %(message)s")
    logging.getLogger("graphmill").setLevel(logging.INFO)


def load_ops(registry: Callable[[], object]) -> None:
    """Ends the process with a plain message if a package of ops is broken."""
    try:
        registry()
    except GraphmillError as error:
        sys.exit(f"graphmill: {error}")


def attach[Setup](role: str, kind: type[Setup]) -> tuple[Setup, socket.socket]:
    """What the supervisor sent first, and the connection to it."""
    start_logging(role)
    faulthandler.enable()
    # A service manager signals every process at once, but only the supervisor knows the order in which to stop.
    signal.signal(signal.SIGTERM, lambda *_: None)
    control = socket.socket(fileno=int(sys.argv[1]))
    control.set_inheritable(False)
    return msgspec.msgpack.decode(read_frame(control), type=kind), control
