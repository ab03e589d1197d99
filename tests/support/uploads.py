"""Uploads made from bytes."""

import io
import tarfile
import tempfile
import zipfile
from pathlib import Path

import onnx

from graphmill.formats import read_upload


def as_content(value):
    if isinstance(value, onnx.ModelProto):
        return value.SerializeToString()
    return value.encode() if isinstance(value, str) else value


def read(files):
    """`files` maps the uploader's names to contents. One bare content stands for an upload with no name."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {}
        for number, (name, content) in enumerate(files.items() if isinstance(files, dict) else [("upload", files)]):
            paths[name] = Path(folder, str(number))
            paths[name].write_bytes(as_content(content))
        return read_upload(paths, Path(folder))


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), as_content(content), compression)
    return buffer.getvalue()


def tarred(files, links=()):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_content(content))
            archive.addfile(entry, io.BytesIO(as_content(content)))
        for name, target in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()


def with_external_weight(location, **entries):
    """A model of `y = x + w`, where `w` is 100 floats in another file."""
    weight = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[100], data_location="EXTERNAL")
    for key, value in {"location": location, **entries}.items():
        weight.external_data.add(key=key, value=str(value))
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 23]> g (float[100] x) => (float[100] y) { y = Add(x, w) }'
    )
    model.graph.initializer.append(weight)
    return model
