"""Prepared models on disk, by content. Anything here may be missing or damaged, and can be made again."""

import asyncio
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec

from graphmill.runtime.locks import KeyedLock
from graphmill.runtime.messages import Prepared
from graphmill.version import code_version

MANIFEST = "manifest.json"
CHUNK_BYTES = 1 << 20


class _Manifest(msgspec.Struct):
    prepared: Prepared
    checksums: dict[str, int]  # damaged weights would still load, and give wrong answers


class Cache:
    """Used only from the supervisor's event loop."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._checked: dict[str, Prepared] = {}
        self._locks = KeyedLock()

    def folder(self, content: str) -> Path:
        return self._root / f"{content}-{code_version()}"

    def sweep(self, contents: set[str]) -> None:
        """Removes everything else, which includes what other releases made. Only for the server's start."""
        self._root.mkdir(parents=True, exist_ok=True)
        for path in set(self._root.iterdir()) - set(map(self.folder, contents)):
            shutil.rmtree(path, ignore_errors=True)

    async def ensure(self, content: str, make: Callable[[Path], Awaitable[Prepared]], anew: bool = False) -> Prepared:
        """Has `make` fill an empty folder, unless a sound one is there."""
        folder = self.folder(content)
        async with self._locks.holding(content):
            prepared = None if anew else self._checked.get(content) or await asyncio.to_thread(_verify, folder)
            if prepared is None:
                await self._remove(content)
                self._root.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=self._root, ignore_cleanup_errors=True) as unfinished:
                    prepared = await make(Path(unfinished))
                    await asyncio.to_thread(_seal, Path(unfinished), prepared)
                    Path(unfinished).rename(folder)  # noqa: ASYNC240
            self._checked[content] = prepared
            return prepared

    async def discard(self, content: str, wanted: Callable[[str], bool]) -> None:
        async with self._locks.holding(content):
            if not wanted(content):
                await self._remove(content)

    async def _remove(self, content: str) -> None:
        self._checked.pop(content, None)
        if self.folder(content).exists():
            # Moved first, so that a builder that has yet to be killed cannot add to it.
            doomed = self.folder(content).rename(self._root / uuid.uuid4().hex)
            await asyncio.to_thread(shutil.rmtree, doomed, ignore_errors=True)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def _seal(folder: Path, prepared: Prepared) -> None:
    checksums = {str(path.relative_to(folder)): _checksum(path) for path in folder.rglob("*") if path.is_file()}
    (folder / MANIFEST).write_bytes(msgspec.json.encode(_Manifest(prepared, checksums)))


def _verify(folder: Path) -> Prepared | None:
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Manifest)
        sound = all(_checksum(folder / name) == checksum for name, checksum in manifest.checksums.items())
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    return manifest.prepared if sound else None
