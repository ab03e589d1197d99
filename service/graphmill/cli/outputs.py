"""Prints and saves the outputs of `graphmill infer`."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmill.cli.terminal import fail, print_json, print_table, shape_text
from graphmill_client.descriptions import ModelDescription
from graphmill_client.wire.datatypes import BY_NUMPY, BY_PROTOCOL
from graphmill_client.wire.http_bodies import InferReply, write_entry
from graphmill_client.wire.tensors import WireError, from_array

MOST_VALUES_SHOWN = 8
MOST_BYTES_SHOWN = 60

type Arrays = dict[str, NDArray[Any]]


def print_summary(arrays: Arrays) -> None:
    rows = [
        (name, BY_NUMPY[array.dtype].protocol, shape_text(array.shape), _range(array), _first_values(array))
        for name, array in arrays.items()
    ]
    print_table(("output", "datatype", "shape", "range", "values"), rows)


def print_reply(model: ModelDescription, arrays: Arrays) -> None:
    """As the server answers a JSON request."""
    try:
        entries = [write_entry("output", from_array(name, array), binary=False) for name, array in arrays.items()]
    except WireError:
        fail("an output holds bytes that are not UTF-8 text, which JSON cannot carry: use --output without --json")
    print_json(InferReply(model.name, str(model.version), entries))


def check_destination(path: Path) -> None:
    """Before the run, which may be long."""
    if path.suffix.lower() != ".npz":
        fail(f"--output writes an .npz file, so its name must end in that, got {str(path)!r}")
    if not path.parent.is_dir():
        fail(f"--output: there is no folder {str(path.parent)!r}")


def save_npz(arrays: Arrays, path: Path) -> None:
    """Not with `np.savez`, whose own parameters take some names that an output may have."""
    storable = {name: _storable(name, array) for name, array in arrays.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in storable.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _storable(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """In a dtype that NumPy reads back by itself, with the same values."""
    is_text = array.dtype == object
    if "\0" in name or (is_text and any(element.endswith(b"\0") for element in array.flat)):
        fail(f"output {name!r}: an .npz file would lose its NUL characters, so use --json instead of --output")
    if not is_text:
        return array.astype(np.float32) if array.dtype == BY_PROTOCOL["BF16"].numpy else array
    try:
        return np.array([element.decode() for element in array.flat], str).reshape(array.shape)
    except UnicodeDecodeError:
        return array.astype(bytes)


def _range(array: NDArray[Any]) -> str:
    if array.dtype == object or not array.size:
        return ""
    with np.errstate(invalid="ignore"):
        return f"{array.min()!s} to {array.max()!s}"


def _first_values(array: NDArray[Any]) -> str:
    shown = [_text(each) if isinstance(each, bytes) else str(each) for each in array.flat[:MOST_VALUES_SHOWN]]
    return " ".join(shown) + " ..." * (array.size > MOST_VALUES_SHOWN)


def _text(element: bytes) -> str:
    return repr(element[:MOST_BYTES_SHOWN].decode(errors="replace")) + "..." * (len(element) > MOST_BYTES_SHOWN)
