"""Tells one state of our code from another, for caches. An install from git changes without a new version number."""

import functools
import hashlib
from pathlib import Path

_DECIDE_RESULTS = ("program", "formats", "ops", "engine")


@functools.cache
def code_version() -> str:
    digest, root = hashlib.sha256(), Path(__file__).parent
    for path in sorted(path for folder in _DECIDE_RESULTS for path in (root / folder).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
