"""What a model may be given as: a program in any of its forms, or files."""

import codecs
import json
import os
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import msgspec
import numpy as np
from numpy.typing import NDArray

from graphmill_client.errors import ClientError
from graphmill_client.names import did_you_mean
from graphmill_client.values import as_array, flattened
from graphmill_client.wire.json_data import unpack_json
from graphmill_client.wire.tensors import from_array

CHUNK_BYTES = 1 << 20
_SAFETENSORS_PREFIXES = {"FP": "F", "UINT": "U", "INT": "I"}


@runtime_checkable
class HasProgram(Protocol):
    """It may also have `weights`: arrays by the names of parameters."""

    def to_program(self) -> dict[str, Any]: ...


type ProgramSource = Mapping[str, Any] | str | bytes | HasProgram  # text is JSON
type FileSource = str | os.PathLike[str] | bytes  # text is a path
type ModelSource = Mapping[str, FileSource] | os.PathLike[str] | ProgramSource
type Arrays = Mapping[str, NDArray[Any]]
type Progress = Callable[[int, int], object]  # bytes sent, and in all


class File(NamedTuple):
    name: str
    size: int
    content: Path | list[bytes | memoryview]

    def chunks(self) -> Iterator[bytes]:
        """A file is open only while it is read, since a model may have more than a process may have descriptors."""
        if not isinstance(self.content, Path):
            for piece in self.content:
                yield from (bytes(piece[at : at + CHUNK_BYTES]) for at in range(0, len(piece), CHUNK_BYTES))
            return
        with self.content.open("rb") as file:
            left = self.size
            while left:
                if not (chunk := file.read(min(left, CHUNK_BYTES))):
                    raise ClientError(f"{str(self.content)!r} shrank while it was being sent")
                left -= len(chunk)
                yield chunk


def bare_json(source: ProgramSource) -> bytes:
    return _encoded(source.to_program() if isinstance(source, HasProgram) else source)


def program_json(source: ProgramSource, weights: Mapping[str, Any] | None = None) -> bytes:
    """The program, with its weights written into it."""
    arrays = _weights_of(source, weights)
    return _with_weights(source, arrays, weights or (), inline=True) if arrays else bare_json(source)


def files_of(source: ModelSource, weights: Mapping[str, Any] | None = None) -> list[File]:
    """A program's weights go beside it as safetensors, unless some are strings."""
    arrays = _weights_of(source, weights)
    if isinstance(source, str) and not is_json(source):
        source = Path(source)
    if isinstance(source, os.PathLike):
        files = [_file(name, path) for name, path in _files_at(Path(source)).items()]
    elif isinstance(source, Mapping) and all(isinstance(each, str | os.PathLike | bytes) for each in source.values()):
        files = [_file(name, each) for name, each in source.items()]
    elif any(array.dtype.kind in "OSUT" for array in arrays.values()):
        return [_file("program.json", _with_weights(source, arrays, weights or (), inline=True))]
    else:
        files = [_file("model", _with_weights(source, arrays, weights, inline=False) if weights else bare_json(source))]
    return [*files, _safetensors(arrays)] if arrays else files


def is_json(text: str) -> bool:
    """Rather than a path or a model's name."""
    return text.removeprefix("\ufeff").lstrip().startswith("{")


def _with_weights(source: ProgramSource, arrays: Arrays, named: Container[str], *, inline: bool) -> bytes:
    """The arrays take the place of any `data`. Those that the caller `named` must have a variable."""
    program = source.to_program() if isinstance(source, HasProgram) else source
    whole = dict(program) if isinstance(program, Mapping) else _decoded(program)
    main, *others = whole.get("blocks") or [{}]
    variables, inputs = {var["name"]: var for var in main.get("vars", ())}, set(whole.get("inputs", ()))
    for name, array in arrays.items():
        owner = variables.get(name) or variables.get(name.rpartition(".")[0], {})
        # A part needs no declaration.
        is_stored = name in variables or owner.get("levels") or owner.get("kind", "tensor") != "tensor"
        if not is_stored or owner["name"] in inputs:
            if name in named:
                hint = did_you_mean(name, variables.keys() - inputs)
                raise ClientError(f"weight {name!r}: the program has no such parameter or state{hint}")
        elif inline:
            variables[name] = _with_data(variables.get(name, {"name": name}), array)
        elif "data" in (var := variables.get(name, {})):
            variables[name] = {key: each for key, each in var.items() if key != "data"}
    return _encoded(whole | {"blocks": [{**main, "vars": list(variables.values())}, *others]})


def _with_data(var: Mapping[str, Any], array: NDArray[Any]) -> dict[str, Any]:
    dtype, shape = "string" if array.dtype.kind in "OSUT" else array.dtype.name, array.shape
    sizes = var.get("shape", shape) or ()
    fits = len(sizes) == len(shape) and all(wanted in (size, -1) for wanted, size in zip(sizes, shape, strict=True))
    if var.get("dtype") not in (None, dtype) or not (fits or var.get("shape") is None):
        raise ClientError(f"weight {var['name']!r}: expected {var.get('dtype')}{list(sizes)}, got {dtype}{list(shape)}")
    may_grow = var.get("next") and -1 in sizes
    if may_grow and shape != tuple(max(size, 0) for size in sizes):
        raise ClientError(f"state {var['name']!r} may grow, so its first value cannot be inline: `push` the program")
    data = msgspec.Raw(unpack_json(from_array(var["name"], array)))
    return {**var, "dtype": dtype, "shape": sizes if may_grow else shape, "data": data}


def _weights_of(source: object, more: Mapping[str, Any] | None) -> Arrays:
    weights = {**(getattr(source, "weights", None) or {}), **(more or {})}
    return {name: as_array(value) for name, value in flattened(weights).items()}


def _encoded(program: Mapping[str, Any] | str | bytes) -> bytes:
    if isinstance(program, str | bytes):
        return (program.encode() if isinstance(program, str) else program).removeprefix(codecs.BOM_UTF8)
    text = msgspec.json.encode(program, enc_hook=_plain)
    # msgspec writes a non-finite number as null.
    return msgspec.json.encode(_spelled(program), enc_hook=_plain) if b"null" in text else text


def _decoded(text: str | bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(_encoded(text)))  # it takes a bare NaN, as the server does
    except (ValueError, TypeError) as error:
        raise ClientError(f"expected a program in JSON: {error}") from None


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else dict(value)


def _spelled(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _spelled(each) for key, each in value.items()}
    if isinstance(value := value.tolist() if hasattr(value, "tolist") else value, list | tuple):
        return list(map(_spelled, value))
    if isinstance(value, float) and not np.isfinite(value):
        return "NaN" if np.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def _files_at(path: Path) -> dict[str, Path]:
    if not path.is_dir():
        weights = [path.with_suffix(".safetensors")] if path.suffix in (".json", ".pb") else []
        return {each.name: each for each in (path, *filter(Path.is_file, weights))}
    inside = {each.relative_to(path): each for each in sorted(path.rglob("*")) if each.is_file()}
    return {name.as_posix(): file for name, file in inside.items() if not any(part[0] == "." for part in name.parts)}


def _file(name: str, source: FileSource) -> File:
    name = os.fsencode(name).decode(errors="replace")
    if isinstance(source, bytes):
        return File(name, len(source), [source])
    return File(name, Path(source).stat().st_size, Path(source))


def _safetensors(arrays: Arrays) -> File:
    tensors, entries, end = [from_array(name, array) for name, array in arrays.items()], {}, 0
    for tensor in tensors:
        family = tensor.datatype.rstrip("0123456789")
        dtype = _SAFETENSORS_PREFIXES.get(family, family) + tensor.datatype.removeprefix(family)
        entries[tensor.name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": (end, end + len(tensor.data))}
        end += len(tensor.data)
    head = msgspec.json.encode(entries)
    head += b" " * (-len(head) % 8)
    pieces: list[bytes | memoryview] = [len(head).to_bytes(8, "little") + head, *(each.data for each in tensors)]
    return File("weights.safetensors", sum(map(len, pieces)), pieces)
