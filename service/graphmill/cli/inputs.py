"""Reads the arguments of `graphmill infer` into arrays of the model's datatypes. Nothing is ever unpickled."""

import contextlib
import io
import json
import os
import sys
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from graphmill.cli.terminal import shape_text
from graphmill.program.errors import InvalidRequest, did_you_mean
from graphmill_client.conversion import as_datatype
from graphmill_client.descriptions import TensorDescription
from graphmill_client.wire.http_bodies import InferRequest, read_body, read_tensors
from graphmill_client.wire.json_data import JSON_FAULTS, pack_json, quote_non_finite, read_json
from graphmill_client.wire.tensors import RawTensor, WireError, to_array

STANDARD_INPUT = "-"

# What NumPy lets through from a damaged file.
_NUMPY_FAULTS = (
    ValueError, TypeError, EOFError, MemoryError, OverflowError, RuntimeError, SyntaxError, tokenize.TokenError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip


class Request:
    def __init__(self, specs: Sequence[TensorDescription]) -> None:
        self.specs = {spec.name: spec for spec in specs}
        self.arrays: dict[str, NDArray[Any]] = {}
        self.outputs: list[str] = []

    def add_argument(self, argument: str) -> None:
        # Matched against the model's names, since a name or a path may hold "=" too.
        name = max((name for name in self.specs if argument.startswith(f"{name}=")), key=len, default=None)
        if name is not None:
            self._add_value(name, argument[len(name) + 1 :])
        elif "=" in argument and not _is_file(argument):
            raise self._unknown(argument.partition("=")[0])
        else:
            self._add_file(argument, None)

    def expectation(self) -> str:
        listed = ", ".join(f"{each.name!r} {each.datatype} {shape_text(each.shape)}" for each in self.specs.values())
        return f"the model takes {listed or 'no inputs'}"

    def _add_value(self, name: str, value: str) -> None:
        try:
            self._add_json(name, os.fsencode(value))
        except JSON_FAULTS:
            if not _is_file(value):
                example = '"text"' if self.specs[name].datatype == "BYTES" else "[[1, 2]]"
                raise InvalidRequest(
                    f"input {name!r}: {value[:200]!r} is neither a file nor JSON; write it as '{name}={example}'"
                ) from None
            self._add_file(value, name)

    def _add_file(self, path: str, name: str | None) -> None:
        content = sys.stdin.buffer.read() if path == STANDARD_INPUT else Path(path).read_bytes()
        try:
            if content.startswith(np.lib.format.MAGIC_PREFIX):
                self._add_array(self._input_for(path) if name is None else name, _read_npy(content))
            elif content.startswith(b"PK"):
                self._add_npz(path, content, name)
            else:
                self._add_json_file(path, content, name)
        except JSON_FAULTS as fault:
            raise InvalidRequest(f"{path!r}: expected .npy, .npz or JSON in UTF-8: {fault}") from None
        except (InvalidRequest, WireError) as fault:
            raise InvalidRequest(f"{path!r}: {fault}") from None

    def _add_npz(self, path: str, content: bytes, name: str | None) -> None:
        with _reading_numpy(), zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            if name is not None:
                if name not in members and len(members) != 1:
                    raise InvalidRequest(f"expected one array, or one named {name!r}, got {list(members)}")
                members = {name: members.get(name) or archive.namelist()[0]}
            elif list(members) == ["arr_0"] and "arr_0" not in self.specs:  # NumPy's name for an unnamed array
                members = {self._input_for(path): members["arr_0"]}
            arrays = {key: _read_npy(archive.read(member)) for key, member in members.items()}
        for key, array in arrays.items():
            self._add_array(key, array)

    def _add_json_file(self, path: str, text: bytes, name: str | None) -> None:
        text = bytes(read_json(msgspec.json.Decoder(msgspec.Raw), text))
        if name is not None or not text.startswith(b"{"):
            self._add_json(self._input_for(path) if name is None else name, text)
            return
        fields = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        json.loads(text, object_pairs_hook=_refuse_repeats, parse_int=str)
        # An input may be named "inputs", but its values are never objects.
        has_objects = bytes(fields.get("inputs", b"")).lstrip(b"[ \t\r\n").startswith(b"{")
        if has_objects or ("inputs" in fields and "inputs" not in self.specs):
            self._add_protocol_request(text)
            return
        for key, value in fields.items():
            self._add_json(key, bytes(value))

    def _add_protocol_request(self, text: bytes) -> None:
        request, tail = read_body(msgspec.json.Decoder(InferRequest), text, None)
        for tensor in read_tensors("input", request.inputs, tail):
            self._add_array(tensor.name, to_array(tensor))
        for output in request.outputs or ():
            if (output.parameters or {}).get("classification"):
                raise InvalidRequest("this command does not ask for classification: remove it, or post the file")
            self.outputs.append(output.name)

    def _add_json(self, name: str, text: bytes) -> None:
        """The nesting gives the shape."""
        datatype, shape = self._datatype(name), []
        level = msgspec.json.decode(quote_non_finite(text))
        while isinstance(level, list):
            shape.append(len(level))
            level = level[0] if level else None
        with _about(name):
            array = to_array(RawTensor(name, datatype, tuple(shape), pack_json(datatype, shape, text)))
        self._add_array(name, array)

    def _add_array(self, name: str, array: NDArray[Any]) -> None:
        if name in self.arrays:
            raise InvalidRequest(f"input {name!r} is given twice")
        with _about(name):
            self.arrays[name] = as_datatype(array, self._datatype(name))

    def _datatype(self, name: str) -> str:
        if name not in self.specs:
            raise self._unknown(name)
        return self.specs[name].datatype

    def _input_for(self, path: str) -> str:
        """For an array that has no name of its own."""
        if len(self.specs) == 1:
            return next(iter(self.specs))
        if (stem := Path(path).stem) in self.specs:
            return stem
        raise InvalidRequest(f"say which input it is for, as in INPUT_NAME={path}; {self.expectation()}")

    def _unknown(self, name: str) -> InvalidRequest:
        return InvalidRequest(f"unknown input {name!r}{did_you_mean(name, self.specs)}: {self.expectation()}")


def read_request(arguments: Sequence[str], specs: Sequence[TensorDescription]) -> Request:
    request = Request(specs)
    for argument in arguments:
        request.add_argument(argument)
    for name in request.specs:
        if name not in request.arrays:
            raise InvalidRequest(f"input {name!r} is missing: add {name}=JSON or {name}=FILE; {request.expectation()}")
    return request


def _is_file(path: str) -> bool:
    return path == STANDARD_INPUT or Path(path).exists()


def _read_npy(content: bytes) -> NDArray[Any]:
    with _reading_numpy():
        array: NDArray[Any] = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    return array


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise InvalidRequest(f"the key {key!r} is given twice")
        seen.add(key)


@contextlib.contextmanager
def _reading_numpy() -> Iterator[None]:
    try:
        yield
    except _NUMPY_FAULTS as fault:
        if "allow_pickle" in str(fault):
            raise InvalidRequest(
                "it holds pickled objects, which can run code and are never loaded: save numbers, or text as dtype str"
            ) from None
        raise InvalidRequest(f"cannot read it as NumPy arrays: {fault}") from None


@contextlib.contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except WireError as fault:
        raise InvalidRequest(f"input {name!r}: {fault}") from None
