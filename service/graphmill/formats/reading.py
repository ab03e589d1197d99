"""Finds the one model in an upload, and hands it to the reader of its format."""

import importlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from graphmill.formats import recognizing
from graphmill.formats.archives import Unpacker, is_packed
from graphmill.formats.causes import cause_of
from graphmill.formats.upload import MAX_FILES, MOST_NAMES_SHOWN, Upload, clean_name, content_of, some_of, visible
from graphmill.program.descs import Model
from graphmill.program.errors import InvalidModel, TooLarge

MAX_ARCHIVE_DEPTH = 3

# How to know the file that holds a format's graph, and the module whose `read(name, upload)` takes it from there.
# A module is imported only when its format turns up.
_NATIVE_READER = "graphmill.formats.native"
_PADDLE_READER = "graphmill.formats.paddle.reader"
_READERS: dict[Callable[[memoryview], bool], str] = {
    recognizing.is_onnx: "graphmill.formats.onnx.reader",
    recognizing.is_pt2: "graphmill.formats.pt2.reader",
    recognizing.is_program_desc: _PADDLE_READER,
    recognizing.is_pir: _PADDLE_READER,
    recognizing.is_mxnet_symbol: "graphmill.formats.mxnet.reader",
    recognizing.is_json_program: _NATIVE_READER,
    recognizing.is_protobuf_program: _NATIVE_READER,
}


def read_upload(files: Mapping[str, Path], scratch: Path) -> Model:
    """Raises `InvalidModel` or `TooLarge`.

    The keys of `files` are the uploader's names. Archives are unpacked into `scratch`. The weights may be mapped
    from there or from `files`, so neither may change while the weights are in use.
    """
    if len(files) > MAX_FILES:
        raise TooLarge(f"the upload holds more than {MAX_FILES} files")
    found = _merged({}, files)
    unpacker = Unpacker(scratch, sum(path.stat().st_size for path in found.values()))
    # Archives are opened only while no model is in sight: one that lies beside a model is clutter.
    for depth in range(MAX_ARCHIVE_DEPTH + 1):
        if models := _models_among(found):
            break
        packed = {name: path for name, path in found.items() if _is_archive(content_of(path))}
        if not packed:
            models = _last_resort(found)
            break
        if depth == MAX_ARCHIVE_DEPTH:
            raise TooLarge(f"the upload's archives nest more than {MAX_ARCHIVE_DEPTH} deep")
        found = {name: path for name, path in found.items() if name not in packed}
        for name, path in packed.items():
            _merged(found, unpacker.unpack(name, path))
    if len(models) > 1:
        raise InvalidModel(f"the upload holds {len(models)} models, so send only one of {some_of(sorted(models))}")
    ((name, reader),) = models.items()
    model: Model = importlib.import_module(reader).read(name, Upload(found))
    return model


def _merged(files: dict[str, Path], more: Mapping[str, Path]) -> dict[str, Path]:
    for given, path in more.items():
        if files.setdefault(clean_name(given), path) != path:
            raise InvalidModel(f"the upload holds two files named {clean_name(given)!r}")
    return files


def _is_archive(content: memoryview) -> bool:
    return is_packed(content) and cause_of(content) is None  # a PyTorch checkpoint is a zip too


def _models_among(files: dict[str, Path]) -> dict[str, str]:
    models = {}
    for name, path in files.items():
        content = content_of(path)
        if reader := next((module for recognizes, module in _READERS.items() if recognizes(content)), None):
            models[name] = reader
    one_name_each = {files[name]: name for name in visible(models)}  # a link is not a second model
    return {name: models[name] for name in one_name_each.values()}


def _last_resort(files: dict[str, Path]) -> dict[str, str]:
    """Raises, unless the upload looks like an attempt at a JSON program, whose reader can say what is wrong with it."""
    names = visible(files)
    others = [name for name in names if not recognizing.is_safetensors(content_of(files[name]))]
    if len(others) > 1:
        others = [name for name in others if re.search(rb'"ops"\s*:', content_of(files[name]))]
    if len(others) == 1 and recognizing.is_json_object(content_of(files[others[0]])):
        return {others[0]: _NATIVE_READER}
    causes = [f"{name!r} {cause}" for name in names if (cause := cause_of(content_of(files[name])))]
    if causes:
        raise InvalidModel(f"the upload holds no model: {'; '.join(causes[:MOST_NAMES_SHOWN])}")
    start = f", which starts with {bytes(content_of(files[names[0]])[:24])!r}" if len(names) == 1 else ""
    raise InvalidModel(
        "the upload holds no model: expected an ONNX file, a .pt2 file, a Paddle or MXNet model, or a program in JSON "
        f"or protobuf, bare or in a zip or tar archive, got {some_of(names) or 'no files'}{start}"
    )
