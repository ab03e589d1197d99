"""Turns paths on the user's own disk into the files of an upload."""

from collections.abc import Iterable
from pathlib import Path


def files_at(paths: Iterable[str | Path]) -> dict[str, Path]:
    return {Path(path).name: Path(path) for path in paths}
