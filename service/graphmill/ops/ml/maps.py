"""The ops that give or take a map. A map that comes in is two vectors, its keys and its values."""

from typing import Annotated, Any, Final, Literal

import msgspec
import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.ml.scores import as_rows
from graphmill.ops.onnx.casting import onnx_cast
from graphmill.ops.registry import ml
from graphmill.ops.schema import EMPTY, Array, Device, Ints
from graphmill.ops.tables import one_of
from graphmill.ops.values import Strings, from_numpy, to_numpy

_FLOAT: Final = 1
_INT64: Final = 7


@ml.op()
class ZipMap:
    """Scores as a matrix with a column for each class. The classes' names are in the model's metadata."""

    def __init__(self, *, classlabels_int64s: Ints = EMPTY, classlabels_strings: Strings = EMPTY) -> None:
        self.classes = len(one_of(classlabels_int64s=classlabels_int64s, classlabels_strings=classlabels_strings))

    def __call__(self, X: Tensor) -> Tensor:
        return as_rows(X, self.classes)


def _positions(keys: Tensor | Strings, values: Tensor | Strings) -> dict[Any, int]:
    shapes = list(keys.shape), list(values.shape)
    expect(keys.ndim == 1 and shapes[0] == shapes[1], "keys and values as vectors of one length", shapes)
    return {key: position for position, key in enumerate(keys.tolist())}


def _row(values: Array, index: list[int], filler: object, device: torch.device) -> Tensor | Strings:
    """An index of -1 gives the filler."""
    row = from_numpy(np.append(values, np.array(filler, values.dtype))[None, np.array(index, np.int64)])
    return row.to(device) if isinstance(row, Tensor) else row


@ml.op()
class DictVectorizer:
    """One row, with the value of each key of the vocabulary, or zero. Other keys are ignored."""

    def __init__(self, *, int64_vocabulary: Ints = EMPTY, string_vocabulary: Strings = EMPTY) -> None:
        self.vocabulary = one_of(int64_vocabulary=int64_vocabulary, string_vocabulary=string_vocabulary).tolist()

    def __call__(self, keys: Tensor | Strings, values: Tensor | Strings, *, device: Device) -> Tensor | Strings:
        if isinstance(keys, Tensor) == isinstance(self.vocabulary[0], bytes):
            raise Mismatch("keys of the vocabulary's type", "another", keys)
        positions = _positions(keys, values)
        index = [positions.get(key, -1) for key in self.vocabulary]
        return _row(to_numpy(values), index, 0 if isinstance(values, Tensor) else b"", device)


@ml.op("CastMap")
def cast_map(
    keys: Tensor,
    values: Tensor | Strings,
    *,
    cast_to: Literal["TO_FLOAT", "TO_STRING", "TO_INT64"] = "TO_FLOAT",
    map_form: Literal["DENSE", "SPARSE"] = "DENSE",
    max_map: Annotated[int, msgspec.Meta(ge=0, le=1 << 24)] = 1,
    device: Device,
) -> Tensor | Strings:
    """One row: the values in the order of their keys or, if SPARSE, each at its key among `max_map` places."""
    positions = _positions(keys, values)
    if map_form == "SPARSE":
        expect(min(positions, default=0) >= 0, "no negative key", min(positions, default=0), keys)
    index = [positions.get(key, -1) for key in (range(max_map) if map_form == "SPARSE" else sorted(positions))]
    if cast_to != "TO_STRING":
        return _row(to_numpy(onnx_cast(values, to=_FLOAT if cast_to == "TO_FLOAT" else _INT64)), index, 0, device)
    # Six decimals and this filler are ONNX Runtime's spellings.
    texts = np.array([b"%f" % each for each in values.tolist()], object) if isinstance(values, Tensor) else values
    return _row(texts, index, b"0.f", device)
