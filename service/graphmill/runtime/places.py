"""What a server must have to itself before it starts: its data directory and its ports."""

import contextlib
import fcntl
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from graphmill.runtime.children import StartError
from graphmill.store.models import DATABASE_FILE

CACHE_FOLDER, SCRATCH_FOLDER = "cache", "scratch"
BACKLOG = 4096
LONGEST_SOCKET_FOLDER = 64  # a socket's whole path must fit in 108 bytes


@contextlib.contextmanager
def data_directory(path: Path) -> Iterator[None]:
    try:
        _refuse_others_files(path)
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (path / "lock").open("a+")
    except OSError as error:
        raise StartError(f"cannot use the data directory {path}: {error.strerror}") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise StartError(
                f"another server (process {lock.read()}) uses the data directory {path}: pass another --data-dir"
            ) from None
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)
        yield


def _refuse_others_files(path: Path) -> None:
    """A start empties these two folders, and a home or a project may well have its own."""
    if (path / "lock").exists() or (path / DATABASE_FILE).exists():
        return
    for folder in (path / CACHE_FOLDER, path / SCRATCH_FOLDER):
        if folder.exists() and any(folder.iterdir()):
            raise StartError(f"{folder} is not graphmill's, and would be emptied: pass another --data-dir")


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def socket_folder() -> tempfile.TemporaryDirectory[str]:
    parent = tempfile.gettempdir()
    short = len(os.fsencode(parent)) <= LONGEST_SOCKET_FOLDER
    return tempfile.TemporaryDirectory(prefix="graphmill-", dir=parent if short else "/tmp")


def http_listener(host: str, port: int) -> socket.socket:
    listener = _bound(host, port, "--http-port")
    listener.listen(BACKLOG)
    return listener


def grpc_reservation(host: str, port: int) -> socket.socket:
    """A socket that never listens. Our front ends can share its port, and another server's `_bound` fails on it."""
    reservation = _bound(host, port, "--grpc-port")
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return reservation


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _bound(host: str, port: int, flag: str) -> socket.socket:
    try:
        family, kind, protocol, _, where = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        with socket.socket(family, kind, protocol) as bound:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            bound.bind(where)
            return bound.dup()
    except OSError as error:
        raise StartError(f"cannot listen on {address(host, port)} (--host, {flag}): {error.strerror}") from error
