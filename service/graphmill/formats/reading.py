"""Finds the one model in an upload and hands it to the reader of its format."""

from collections.abc import Mapping
from pathlib import Path

from graphmill.formats.upload import Upload
from graphmill.program.descs import Model


def read_upload(files: Mapping[str, Path], scratch: Path) -> Model:
    from graphmill.formats.onnx.reader import read

    return read(max(files, key=lambda name: name.endswith(".onnx")), Upload(dict(files)))
