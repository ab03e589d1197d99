"""Tells one state of our code from another, for caches. An install from git changes without a new version number."""

import functools
import hashlib
import importlib.metadata
import importlib.util
from pathlib import Path

OP_ENTRY_POINTS = "graphmill.ops"

_DECIDE_RESULTS = ("program", "formats", "ops", "engine")


@functools.cache
def code_version() -> str:
    """It covers installed packages of ops too."""
    digest, root = hashlib.sha256(), Path(__file__).parent
    for path in sorted(path for folder in _DECIDE_RESULTS for path in (root / folder).rglob("*.py")):
        digest.update(path.read_bytes())
    for entry in sorted(importlib.metadata.entry_points(group=OP_ENTRY_POINTS), key=lambda each: each.value):
        digest.update(f"{entry.value} {entry.dist and entry.dist.version}".encode())
        for path in _files_of(entry.module.partition(".")[0]):
            # Libraries and data may be large.
            stamp = f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}"
            digest.update(path.read_bytes() if path.suffix == ".py" else stamp.encode(errors="replace"))
    return digest.hexdigest()[:16]


def _files_of(package: str) -> list[Path]:
    """Found without importing it, which would import torch."""
    if (spec := importlib.util.find_spec(package)) is None:
        return []
    inside = [path for folder in spec.submodule_search_locations or () for path in Path(folder).rglob("*")]
    paths = inside or [Path(spec.origin or "")]
    return sorted(path for path in paths if path.is_file() and "__pycache__" not in path.parts)
