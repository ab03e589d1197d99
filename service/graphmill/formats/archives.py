"""Unpacks archives and compressed files. The names of entries are only keys, and never reach the disk."""

import errno
import importlib
import posixpath
import re
import stat
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any

from graphmill.formats.upload import MAX_FILES, clean_name
from graphmill.program.errors import GraphmillError, InvalidModel, TooLarge

# An upload may unpack to this many bytes, plus this many times its own size.
MAX_UNPACKED_BYTES = 2 << 30
MAX_UNPACKED_RATIO = 20
MAX_HEADER_BYTES = 1 << 16
PIECE_BYTES = 1 << 20

_ZIP = rb"PK(\x03\x04|\x05\x06)"
_TAR = rb"(?s).{257}ustar"
# By name, because zstd is in the standard library only from Python 3.14. pzstd starts with a frame to skip.
_CODECS = {
    rb"\x1f\x8b\x08": "gzip",
    rb"BZh[1-9]": "bz2",
    rb"\xfd7zXZ\0": "lzma",
    rb"\x28\xb5\x2f\xfd|P\*M\x18": "compression.zstd",
}


def is_packed(content: memoryview) -> bool:
    return any(re.match(pattern, content) for pattern in (_ZIP, _TAR, *_CODECS))


class _TarEntry(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        # tarfile reads a long name or an extended header into memory whole.
        if not self.isreg() and self.size > MAX_HEADER_BYTES:
            raise tarfile.ReadError(f"it has a header of {self.size} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


class Unpacker:
    """Holds the limits across all the archives of one upload."""

    def __init__(self, scratch: Path, upload_bytes: int) -> None:
        self._scratch = scratch
        self._max_bytes = MAX_UNPACKED_BYTES + MAX_UNPACKED_RATIO * upload_bytes
        self._entries = self._bytes = 0

    def unpack(self, name: str, path: Path) -> dict[str, Path]:
        """The files inside, named as if unpacked beside the archive."""
        try:
            with path.open("rb") as file:
                files = self._contents(name, file)
        except (GraphmillError, MemoryError):
            raise
        except Exception as error:  # each decoder has errors of its own
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # our disk's fault, not the upload's
            raise InvalidModel(f"the archive {name!r} is damaged, cut short or encrypted: {error!s:.200}") from error
        return {clean_name(posixpath.join(posixpath.dirname(name), inner)): each for inner, each in files.items()}

    def _contents(self, name: str, file: IO[bytes]) -> dict[str, Path]:
        start = _start_of(file)
        if re.match(_ZIP, start):
            return self._unzip(file)
        if re.match(_TAR, start):
            return self._untar(file)
        codec = next(module for pattern, module in _CODECS.items() if re.match(pattern, start))
        with importlib.import_module(codec).open(file) as stream:
            if not re.match(_TAR, _start_of(stream)):
                return {re.sub(r"\.(gz|bz2|xz|zstd?)$", "", posixpath.basename(name)): self._save(stream)}
            files = self._untar(stream)
            while piece := stream.read(PIECE_BYTES):  # the checksum is at the very end
                self._charge(size=len(piece))
            return files

    def _unzip(self, file: IO[bytes]) -> dict[str, Path]:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            self._charge(len(entries), sum(entry.file_size for entry in entries))
            files, links = {}, {}
            for entry in entries:
                if entry.is_dir() or entry.filename.endswith("\\"):
                    continue
                with archive.open(entry) as stream:
                    if stat.S_ISLNK(entry.external_attr >> 16):
                        links[entry.filename] = _beside(entry.filename, stream.read(4096).decode(errors="replace"))
                    else:
                        files[_zip_name(entry)] = self._save(stream, charged=True)
        return _with_links(files, links)

    def _untar(self, file: IO[bytes]) -> dict[str, Path]:
        files, links = {}, {}
        with tarfile.open(fileobj=file, mode="r:", tarinfo=_TarEntry, errors="backslashreplace") as archive:
            for entry in archive:
                self._charge(1, abs(entry.size))
                if entry.issym() or entry.islnk():
                    links[entry.name] = _beside(entry.name, entry.linkname) if entry.issym() else entry.linkname
                elif entry.isreg() and (stream := archive.extractfile(entry)):
                    files[clean_name(entry.name)] = self._save(stream, charged=True)
        return _with_links(files, links)

    def _save(self, stream: IO[bytes], *, charged: bool = False) -> Path:
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as target:
            while piece := stream.read(PIECE_BYTES):
                self._charge(size=0 if charged else len(piece))
                target.write(piece)
        return Path(target.name)

    def _charge(self, entries: int = 0, size: int = 0) -> None:
        self._entries += entries
        self._bytes += size
        if self._entries > MAX_FILES:
            raise TooLarge(f"the upload's archives hold more than {MAX_FILES} entries")
        if self._bytes > self._max_bytes:
            raise TooLarge(f"the upload unpacks to more than {self._max_bytes} bytes: send it uncompressed")


def _start_of(file: IO[bytes]) -> bytes:
    start = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    return start


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """Many tools write UTF-8 names without setting the flag that says so."""
    try:
        return clean_name(entry.filename if entry.flag_bits & 0x800 else entry.filename.encode("cp437").decode())
    except UnicodeError:
        return clean_name(entry.filename)


def _beside(name: str, target: str) -> str:
    return posixpath.join(posixpath.dirname(name), target)


def _with_links(files: dict[str, Path], links: dict[str, str]) -> dict[str, Path]:
    """A link to a file of the same archive is one more name for it. Any other link is left out."""
    return files | {clean_name(name): files[clean_name(to)] for name, to in links.items() if clean_name(to) in files}
