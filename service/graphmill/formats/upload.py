"""The files of an upload, under the names that the uploader gave them."""

import mmap
import posixpath
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from graphmill.program.errors import InvalidModel

MAPPED_FROM_BYTES = 16 << 20  # a mapping holds a descriptor, and a model may have thousands of small files
MAX_FILES = 20_000
MOST_NAMES_SHOWN = 10


def clean_name(name: str) -> str:
    """A name with forward slashes and no `.` parts. It is only ever a key, never a path."""
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/")


def some_of(names: list[str]) -> str:
    hidden = len(names) - MOST_NAMES_SHOWN
    return ", ".join(map(repr, names[:MOST_NAMES_SHOWN])) + (f" and {hidden} more" if hidden > 0 else "")


def _is_hidden(name: str) -> bool:
    return any(part == "__MACOSX" or (part.startswith(".") and part != "..") for part in name.split("/"))


def visible(names: Mapping[str, object]) -> list[str]:
    """Tools keep copies in folders such as .git and .ipynb_checkpoints, which count only if there is nothing else."""
    return [name for name in names if not _is_hidden(name)] or list(names)


def content_of(path: Path) -> memoryview:
    if path.stat().st_size < MAPPED_FROM_BYTES:
        return memoryview(path.read_bytes())
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


class Upload:
    def __init__(self, files: dict[str, Path]) -> None:
        self.files = files
        self._by_base_name: dict[str, list[str]] = defaultdict(list)
        for name in files:
            self._by_base_name[posixpath.basename(name)].append(name)

    def find(self, reference: str, referrer: str) -> str:
        """The file that `referrer` means by a relative name. Clients drop folders, and archives add them."""
        wanted = clean_name(reference)
        if (beside := clean_name(posixpath.join(posixpath.dirname(referrer), wanted))) in self.files:
            return beside
        namesakes = self._by_base_name.get(posixpath.basename(wanted), [])
        matches = [name for name in namesakes if f"/{name}".endswith(f"/{wanted}")] or namesakes
        if len(matches) > 1:
            raise InvalidModel(f"the model needs the file {reference!r}, which could be any of {some_of(matches)}")
        if not matches:
            raise InvalidModel(
                f"the model keeps weights in the file {reference!r}, which is missing: "
                f"send it too (the upload holds {some_of(list(self.files))})"
            )
        return matches[0]
