"""An upload's files, and the hashes that identify them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec


@dataclass(frozen=True)
class Upload:
    paths: dict[str, Path]  # by the uploader's names
    digests: dict[str, str]  # likewise

    @classmethod
    def of(cls, paths: dict[str, Path]) -> "Upload":
        return cls(paths, {name: digest_of(path) for name, path in paths.items()})

    @property
    def content(self) -> str:
        """Names count only among several files, where one may refer to another."""
        parts = sorted(self.digests.items()) if len(self.digests) > 1 else list(self.digests.values())
        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
