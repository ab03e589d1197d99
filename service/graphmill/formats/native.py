"""Reads our own format: a program in JSON or protobuf, with any .safetensors files beside it."""

from typing import Any

import msgspec
import safetensors
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from graphmill.formats.causes import cause_of
from graphmill.formats.recognizing import is_json_object, is_protobuf_program, is_safetensors
from graphmill.formats.upload import Upload, content_of, some_of
from graphmill.program.descs import Model, Program
from graphmill.program.errors import InvalidModel
from graphmill.program.json_form import program_from_json
from graphmill.program.parts import with_stored_parts
from graphmill.program.proto_form import program_from_proto
from graphmill_client.wire.generated import program_pb2

_DTYPES = {"BOOL", "U8", "U16", "U32", "U64", "I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64"}


def read(name: str, upload: Upload) -> Model:
    program = _parse(name, content_of(upload.files[name]))
    if not program.blocks:
        return Model("program", program, {})
    main, *others = program.blocks
    # A declared variable that nothing writes is a parameter if the weights have it, whether it says so or not.
    written = {output for op in main.ops for output in op.outputs}
    stored = with_stored_parts(program).blocks[0].vars
    wanted = {var.name for var in stored if var.role != "input" and var.data is None and var.name not in written}
    weights = _read_weights(upload, wanted)
    absent = wanted - weights.keys()
    if missing := [var.name for var in stored if var.role != "temporary" and var.name in absent]:
        raise InvalidModel(
            f"no `data` and no .safetensors file gives the parameters {some_of(missing)}{_suspects(upload)}"
        )
    variables = [
        msgspec.structs.replace(var, role="parameter") if var.role == "temporary" and var.name in weights else var
        for var in main.vars
    ]
    blocks = (msgspec.structs.replace(main, vars=tuple(variables)), *others)
    return Model("program", msgspec.structs.replace(program, blocks=blocks), weights)


def _parse(name: str, content: memoryview) -> Program:
    # A protobuf program can start with a newline and a brace: the tag of `inputs`, and a length of 123.
    if is_json_object(content) and not is_protobuf_program(content):
        return program_from_json(bytes(content))
    try:
        return program_from_proto(program_pb2.Program.FromString(bytes(content)))
    except DecodeError as error:
        raise InvalidModel(f"{name!r} starts like a protobuf program, but is damaged: {error}") from error


def _read_weights(upload: Upload, wanted: set[str]) -> dict[str, NDArray[Any]]:
    weights, sources = {}, dict[str, str]()
    for path, name in {path: name for name, path in upload.files.items()}.items():
        if not wanted or not is_safetensors(content_of(path)):
            continue
        try:
            with safetensors.safe_open(path, "numpy") as file:
                for key in sorted(wanted.intersection(file.keys())):
                    if sources.setdefault(key, name) != name:
                        raise InvalidModel(f"parameter {key!r} is in both {sources[key]!r} and {name!r}")
                    if (dtype := file.get_slice(key).get_dtype()) not in _DTYPES:
                        raise InvalidModel(f"parameter {key!r} in {name!r} has the unsupported dtype {dtype}")
                    weight = file.get_tensor(key)
                    weights[key] = weight.view("uint8").astype(bool) if dtype == "BOOL" else weight
        except (safetensors.SafetensorError, ValueError) as error:
            raise InvalidModel(f"the safetensors file {name!r} is damaged or cut short: {error}") from error
    return weights


def _suspects(upload: Upload) -> str:
    contents = ((name, content_of(path)) for name, path in upload.files.items())
    causes = (
        f" ({name!r} {cause})" for name, each in contents if not is_safetensors(each) and (cause := cause_of(each))
    )
    return next(causes, "")
