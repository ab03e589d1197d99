"""Turns paths on the user's own disk into the files of an upload."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from graphmill.formats.recognizing import is_mxnet_symbol, is_onnx, is_paddle_weights, is_pir, is_program_desc
from graphmill.formats.upload import MAX_FILES, clean_name, content_of
from graphmill.program.errors import InvalidModel, TooLarge
from graphmill_client.mxnet_files import is_params


def files_at(paths: Iterable[str | os.PathLike[str]]) -> dict[str, Path]:
    """A folder gives all that is not hidden in it. A model's file brings along the weights that lie beside it."""
    given = [Path(path).expanduser() for path in paths]
    # Short names, unless paths from several folders could then clash.
    folders = list(dict.fromkeys(path if path.is_dir() else path.parent for path in given))
    files: dict[str, Path] = {}
    for path in given:
        if not (path.is_dir() or path.is_file()):
            raise InvalidModel(f"no file or folder is at {str(path)!r}")
        folder = path if path.is_dir() else path.parent
        prefix = f"{folders.index(folder) + 1}/" if len(folders) > 1 else ""
        for file in _files_in(path) if path.is_dir() else (path, *_companions(path, given)):
            files[prefix + file.relative_to(folder).as_posix()] = file
            if len(files) > MAX_FILES:
                raise TooLarge(f"{str(path)!r} holds more than {MAX_FILES} files")
    return files


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (file for name in sorted(names) if name[0] != "." and (file := Path(parent, name)).is_file())


def _companions(path: Path, given: list[Path]) -> list[Path]:
    content = content_of(path)
    if is_program_desc(content) or is_pir(content):
        names = _paddle_weights(path)
    elif is_mxnet_symbol(content):
        names = _mxnet_weights(path, given)
    elif not is_onnx(content):
        names = {path.with_suffix(".safetensors").name} if path.suffix in (".json", ".pb") else set()
    elif re.search(b"\n\blocation", content):  # the key of an external tensor; most models need no parsing
        from graphmill.formats.onnx.reader import external_files

        names = set(map(clean_name, external_files(path)))
    else:
        names = set()
    # A model from elsewhere must not make us send a file from outside its folder.
    inside = [path.parent / name for name in sorted(names) if ".." not in name.split("/")]
    present = [file for file in inside if os.path.isfile(file)]  # noqa: PTH113 (also False for an impossible name)
    # Nor may a link lead out of it, unless to where the model itself is kept, as in Hugging Face's cache.
    folders = path.parent.resolve(), path.resolve().parent
    return [file for file in present if any(map(file.resolve().is_relative_to, folders))]


def _paddle_weights(graph: Path) -> set[str]:
    if (usual := graph.with_suffix(".pdiparams")).is_file():
        return {usual.name}
    beside = (file for file in graph.parent.iterdir() if file.is_file() and os.access(file, os.R_OK))
    return {file.name for file in beside if is_paddle_weights(content_of(file))}


def _mxnet_weights(graph: Path, given: list[Path]) -> set[str]:
    """None if the user named a checkpoint. Otherwise those that share the graph's prefix, or else all."""
    if any(file.is_file() and is_params(content_of(file)) for file in given):
        return set()
    beside = {file.name for file in graph.parent.glob("[!.]*.params")}
    own = re.compile(re.escape(graph.stem.removesuffix("-symbol")) + r"(-\d+)?\.params")
    return set(filter(own.fullmatch, beside)) or beside
