"""Ops that look categories up."""

from typing import Annotated, Literal

import msgspec
import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect, expect_values
from graphmill.ops.coded import Coded
from graphmill.ops.registry import ml
from graphmill.ops.schema import EMPTY, Array, Device, Floats, Ints
from graphmill.ops.tables import Choices, Keys, Table, expect_length, one_of
from graphmill.ops.values import Strings

type Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

_ENCODED_DTYPES = ("object", "int16", "int32", "int64", "float32", "float64")


def _text(string: str) -> Strings:
    """As an object, since NumPy's own strings drop their trailing zero bytes."""
    return np.array(string.encode(), object)


class Dictionary:
    def __init__(self, keys: Array, values: Array, default: object, repeated: Literal["first", "last"]) -> None:
        expect(len(keys) == len(values), f"a value for each of the {len(keys)} keys", len(values))
        self.keys = Keys(keys, repeated=repeated)
        self.values = Choices(np.append(values, np.asarray(default).astype(values.dtype)))

    def __call__(self, x: Tensor | Strings | Coded, device: torch.device) -> Tensor | Strings | Coded:
        return self.values[self.keys.find(x, device)]


@ml.op()
class CategoryMapper:
    """Map strings to their integers, or integers to their strings."""

    def __init__(
        self, *, cats_strings: Strings, cats_int64s: Ints, default_int64: Int64 = -1, default_string: str = "_Unused"
    ) -> None:
        self.to_number = Dictionary(cats_strings, cats_int64s, default_int64, "last")
        self.to_string = Dictionary(cats_int64s, cats_strings, _text(default_string), "last")

    def __call__(self, X: Tensor | Strings | Coded, *, device: Device) -> Tensor | Strings | Coded:
        return (self.to_string if isinstance(X, Tensor) else self.to_number)(X, device)


@ml.op("LabelEncoder")
class PositionEncoder(CategoryMapper):
    """Map strings to their positions in a list, or positions to their strings."""

    def __init__(self, *, classes_strings: Strings, default_int64: Int64 = -1, default_string: str = "_Unused") -> None:
        super().__init__(
            cats_strings=classes_strings,
            cats_int64s=np.arange(len(classes_strings)),
            default_int64=default_int64,
            default_string=default_string,
        )


@ml.op("LabelEncoder", since=2)
class LabelEncoder:
    """Map keys to values, and all else to a default. NaN is a key like any other."""

    repeated: Literal["first", "last"] = "first"

    def __init__(
        self,
        *,
        keys_int64s: Ints = EMPTY,
        keys_floats: Floats = EMPTY,
        keys_strings: Strings = EMPTY,
        keys_tensor: Array = EMPTY,
        values_int64s: Ints = EMPTY,
        values_floats: Floats = EMPTY,
        values_strings: Strings = EMPTY,
        values_tensor: Array = EMPTY,
        default_int64: Int64 = -1,
        default_float: float = -0.0,
        default_string: str = "_Unused",
        default_tensor: Array = EMPTY,
    ) -> None:
        keys_floats, values_floats = keys_floats.astype("f4"), values_floats.astype("f4")
        keys = one_of(
            keys_int64s=keys_int64s, keys_floats=keys_floats, keys_strings=keys_strings, keys_tensor=keys_tensor
        )
        values = one_of(
            values_int64s=values_int64s,
            values_floats=values_floats,
            values_strings=values_strings,
            values_tensor=values_tensor,
        )
        for dtype in (keys.dtype, values.dtype):
            expect(dtype.name in _ENCODED_DTYPES, "strings, signed integers, float32 or float64", dtype)
        default: object = {"O": _text(default_string), "i": default_int64, "f": default_float}[values.dtype.kind]
        if default_tensor.size:
            expect_length(1, default_tensor=default_tensor)
            expect(default_tensor.dtype == values.dtype, "a default of the values' type", default_tensor.dtype)
            default = default_tensor.reshape(())
        self.dictionary = Dictionary(keys, values, default, self.repeated)

    def __call__(self, X: Tensor | Strings | Coded, *, device: Device) -> Tensor | Strings | Coded:
        return self.dictionary(X, device)


@ml.op("LabelEncoder", since=4)
class LastKeyEncoder(LabelEncoder):
    """Map keys to values, and all else to a default. Of a repeated key, the last counts."""

    repeated = "last"


@ml.op()
class OneHotEncoder:
    """A new last axis, with 1 at each element's category. An unknown one gives zeros, or without `zeros` an error."""

    def __init__(self, *, cats_int64s: Ints = EMPTY, cats_strings: Strings = EMPTY, zeros: bool = True) -> None:
        self.keys = Keys(one_of(cats_int64s=cats_int64s, cats_strings=cats_strings))
        self.positions, self.allows_unknown = Table(np.arange(self.keys.missing)), zeros

    def __call__(self, X: Tensor | Strings | Coded, *, device: Device) -> Tensor:
        if isinstance(X, Tensor) and X.is_floating_point():
            found = self.keys.find(X.long(), device).masked_fill(~X.isfinite(), self.keys.missing)
        else:
            found = self.keys.find(X, device)
        if not self.allows_unknown:
            self.expect_known(X, found < self.keys.missing)
        return (found.unsqueeze(-1) == self.positions.beside(found)).float()

    def expect_known(self, x: Tensor | Strings | Coded, is_known: Tensor) -> None:
        if not isinstance(x, np.ndarray):
            expect_values(x if isinstance(x, Tensor) else x.codes, is_known, lambda: "a known category")
        elif (unknown := x[~is_known.numpy(force=True)]).size:
            raise Mismatch("a known category", repr(unknown[0][:40].decode(errors="replace")), x)
