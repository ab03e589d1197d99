"""Files by their SHA-256, in a folder or an object store."""

import contextlib
import os
from pathlib import Path

import obstore
from obstore.store import LocalStore, from_url

from graphmill.program.errors import GraphmillError
from graphmill.store.uploads import digest_of


class Blobs:
    """Any thread may call it, but only one at a time for each digest."""

    def __init__(self, url: str) -> None:
        self._store = from_url(url, mkdir=True) if url.startswith("file:") else from_url(url)
        self._folder = self._store.prefix if isinstance(self._store, LocalStore) else None
        if self._folder:
            _sync(self._folder.parent)

    def put(self, digest: str, source: Path) -> None:
        """Returns once the blob would survive a loss of power."""
        obstore.put(self._store, digest, source)
        if self._folder:  # obstore writes and renames, and syncs neither
            _sync(self._folder / digest)
            _sync(self._folder)

    def get(self, digest: str, target: Path) -> None:
        try:
            with target.open("wb") as file:
                file.writelines(obstore.get(self._store, digest).stream())
        except FileNotFoundError:
            raise GraphmillError(f"file {digest} is missing from the store: upload the model again") from None
        if digest_of(target) != digest:
            raise GraphmillError(f"file {digest} is damaged in the store: upload the model again")

    def has(self, digest: str) -> bool:
        """Reads a local blob through, and trusts an object store to keep what it lists."""
        try:
            obstore.head(self._store, digest)
        except FileNotFoundError:
            return False
        return self._folder is None or digest_of(self._folder / digest) == digest

    def delete(self, digest: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            obstore.delete(self._store, digest)
        if self._folder:
            for unfinished in self._folder.glob(f"{digest}#*"):  # obstore's name for a write that was cut short
                unfinished.unlink()


def _sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
