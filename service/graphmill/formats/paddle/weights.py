"""Finds and reads a model's weights: a file for each variable, or one file of records in the order of their names."""

import math
import posixpath
import re
import struct
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from graphmill.formats.causes import cause_of
from graphmill.formats.paddle.messages import LayoutMessage, dtype_of
from graphmill.formats.recognizing import is_paddle_weights
from graphmill.formats.upload import Upload, clean_name, content_of, some_of, visible
from graphmill.program.declarations import MAX_LEVELS, MAX_RANK
from graphmill.program.descs import UNKNOWN_SIZE, VarDesc
from graphmill.program.errors import InvalidModel

type Weights = dict[str, NDArray[Any]]

MAX_LAYOUT_BYTES = 1024
_QUANTIZED = ("int8", "int16")  # quantizers store these in variables that they leave declared as floats
_QUANTIZATION_SETTING = re.compile("[@._](scale|zero_point)")  # and they save a vector of these as [1, channels]
_WEIGHT_NAMES = (".pdiparams", ".pdparams", "__params__", "params")


def read_weights(graph: str, upload: Upload, stored: list[VarDesc], used: set[str]) -> Weights:
    """Those of the `stored` variables that are `used`."""
    if not (wanted := [var for var in stored if var.name in used]):
        return {}
    base_names = {posixpath.basename(name) for name in upload.files}
    absent = [var.name for var in wanted if posixpath.basename(clean_name(var.name)) not in base_names]
    if not absent:
        files = {var.name: upload.find(var.name, graph) for var in wanted}
        weights = {var.name: _read(files[var.name], upload.files[files[var.name]], [var], used) for var in wanted}
        return {name: _usable(each[name]) for name, each in weights.items()}
    separate = {posixpath.basename(clean_name(var.name)) for var in stored}
    others = {name: path for name, path in upload.files.items() if posixpath.basename(name) not in separate}
    found = visible({name: path for name, path in others.items() if is_paddle_weights(content_of(path))})
    has_separate = len(others) < len(upload.files)
    fitting, faults = dict[str, Weights](), []
    for name in {others[name]: name for name in sorted(found)}.values():  # a link is not a second checkpoint
        try:
            fitting[name] = _read(name, others[name], sorted(stored, key=lambda var: var.name), used)
        except InvalidModel as error:
            faults.append(str(error))
    if len(fitting) > 1:
        raise InvalidModel(
            f"the upload holds {len(fitting)} checkpoints for {graph!r}, so send only one of {some_of(list(fitting))}"
        )
    if fitting:
        return {name: _usable(weight) for weights in fitting.values() for name, weight in weights.items()}
    if has_separate:
        raise InvalidModel(f"{graph!r} has a file for each weight, and lacks {some_of(absent)}: send its whole folder")
    raise InvalidModel.listing(faults) if faults else _none_found(graph, upload, absent)


def _none_found(graph: str, upload: Upload, absent: list[str]) -> InvalidModel:
    stem, suffix = posixpath.splitext(posixpath.basename(graph))
    usual = f"'{stem}.pdiparams'" if suffix else "'__params__', or a file named after each weight"
    suspects = "".join(
        f" ({name!r} {cause_of(content_of(upload.files[name])) or 'does not hold Paddle weights'})"
        for name in sorted(name for name in visible(upload.files) if name.endswith(_WEIGHT_NAMES))[:3]
    )
    return InvalidModel(f"the weights of {graph!r} are missing: send {usual} too, for {some_of(absent)}{suspects}")


def _read(file: str, path: Path, variables: list[VarDesc], used: set[str]) -> Weights:
    """Views of the file, so that nothing is allocated for one that is refused."""
    records, weights = _Records(file, content_of(path)), {}
    if not is_paddle_weights(records.content):
        raise InvalidModel(f"{file!r} {cause_of(records.content) or 'does not hold Paddle weights'}")
    advice = "send the weights that were saved with this graph"
    for count, var in enumerate(variables):
        if records.at == len(records.content):
            raise InvalidModel(f"{file!r} holds {count} weights, but the graph has {len(variables)}: {advice}")
        weight = records.next(var.name)
        if var.name in used:
            if not _fits(weight, var):
                wanted, got = f"{var.dtype}{list(var.shape or ())}", f"{weight.dtype}{list(weight.shape)}"
                raise InvalidModel(f"{file!r}: weight {var.name!r}: expected {wanted}, got {got}: {advice}")
            weights[var.name] = weight
    if records.at < len(records.content):
        raise InvalidModel(f"{file!r} holds more than the {len(variables)} weights that are expected: {advice}")
    return weights


def _fits(weight: NDArray[Any], var: VarDesc) -> bool:
    shape = var.shape or ()
    if weight.dtype.name not in (var.dtype, *_QUANTIZED):
        return False
    if weight.shape in ((), (1,)) and shape in ((), (1,)):
        return True
    if _QUANTIZATION_SETTING.search(var.name) and shape == (weight.size,):
        return True
    return len(shape) == weight.ndim and all(
        wanted in (size, UNKNOWN_SIZE) for wanted, size in zip(shape, weight.shape, strict=True)
    )


def _usable(weight: NDArray[Any]) -> NDArray[Any]:
    if weight.dtype == bool:
        return np.asarray(weight.view(np.uint8) != 0)
    return weight if weight.flags.aligned else weight.copy()


class _Records:
    def __init__(self, file: str, content: memoryview) -> None:
        self.file, self.content, self.at = file, content, 0

    def take(self, size: int, name: str) -> memoryview:
        if size > len(self.content) - self.at:
            raise InvalidModel(f"{self.file!r} is cut short or damaged: it ends inside the weight {name!r}")
        self.at += size
        return self.content[self.at - size : self.at]

    def number(self, code: str, name: str, most: float = math.inf) -> int:
        number: int = struct.unpack(code, self.take(struct.calcsize(code), name))[0]
        if number > most:
            raise self.damaged(name)
        return number

    def damaged(self, name: str) -> InvalidModel:
        return InvalidModel(f"{self.file!r} is damaged at the weight {name!r}, near byte {self.at}")

    def next(self, name: str) -> NDArray[Any]:
        self.number("<I", name, 0)  # the version
        for _ in range(self.number("<Q", name, MAX_LEVELS)):
            self.take(self.number("<Q", name), name)
        self.number("<I", name, 0)
        try:
            layout = LayoutMessage.FromString(self.take(self.number("<I", name, MAX_LAYOUT_BYTES), name))
        except DecodeError as error:
            raise self.damaged(name) from error
        shape, kind = tuple(layout.dims), dtype_of(layout, f"the weight {name!r} in {self.file!r}")
        if len(shape) > MAX_RANK or min(shape, default=0) < 0:
            raise self.damaged(name)
        dtype = np.dtype(getattr(ml_dtypes, kind, kind))
        try:
            return np.frombuffer(self.take(math.prod(shape) * dtype.itemsize, name), dtype).reshape(shape)
        except ValueError as error:  # an empty tensor with other sizes that overflow
            raise self.damaged(name) from error
