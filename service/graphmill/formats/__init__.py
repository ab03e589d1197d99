"""Reads uploads into programs and weights. The content of a file says what it is; its name does not. No torch."""

from graphmill.formats.local import files_at
from graphmill.formats.reading import read_upload

__all__ = ["files_at", "read_upload"]
