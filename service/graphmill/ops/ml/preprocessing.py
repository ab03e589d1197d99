"""Ops that rescale, fill in, select and join features."""

import math
from typing import Annotated, Literal

import msgspec
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.ml.scores import as_rows
from graphmill.ops.registry import ml
from graphmill.ops.schema import EMPTY, Floats, Ints
from graphmill.ops.tables import Table, one_of

type Width = Annotated[int, msgspec.Meta(ge=0, le=1 << 27)]


def _per_feature(values: Table, x: Tensor) -> Tensor:
    expect(x.ndim > 0, "at least one axis", "a scalar", x)
    expect(len(values) == 1 or x.shape[-1] == len(values), f"{len(values)} features", x.shape[-1], x)
    return values.beside(x)


@ml.op()
class Scaler:
    """`(X - offset) * scale`, with one value of each for all features or for each."""

    def __init__(self, *, offset: Floats = EMPTY, scale: Floats = EMPTY) -> None:
        self.offset = Table(offset.astype(np.float32) if offset.size else np.zeros(1, np.float32))
        self.scale = Table(scale.astype(np.float32) if scale.size else np.ones(1, np.float32))

    def __call__(self, X: Tensor) -> Tensor:
        return ((X - _per_feature(self.offset, X)) * _per_feature(self.scale, X)).float()


@ml.op()
class Imputer:
    """Replace one value, which may be NaN, with one value for all features or for each."""

    def __init__(
        self,
        *,
        imputed_value_floats: Floats = EMPTY,
        imputed_value_int64s: Ints = EMPTY,
        replaced_value_float: float = 0.0,
        replaced_value_int64: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] = 0,
    ) -> None:
        self.values = Table(
            one_of(imputed_value_floats=imputed_value_floats, imputed_value_int64s=imputed_value_int64s)
        )
        self.replaced = replaced_value_float if imputed_value_floats.size else replaced_value_int64

    def __call__(self, X: Tensor) -> Tensor:
        is_missing = X.isnan() if math.isnan(self.replaced) else torch.eq(X, self.replaced)
        return torch.where(is_missing, _per_feature(self.values, X).to(X.dtype), X)


@ml.op("Normalizer")
def normalizer(X: Tensor, *, norm: Literal["MAX", "L1", "L2"] = "MAX") -> Tensor:
    """Divide each row by its norm, unless that is zero. MAX is the highest value, not the largest magnitude."""
    rows = as_rows(X).float()
    if norm == "MAX" and rows.shape[1]:
        divisor = rows.masked_fill(rows.isnan(), -math.inf).amax(1, keepdim=True)
    else:
        divisor = torch.linalg.vector_norm(rows, 1 if norm == "L1" else 2, 1, keepdim=True)
    return (rows / divisor.masked_fill(divisor == 0, 1)).reshape(X.shape)


@ml.op("Binarizer")
def binarizer(X: Tensor, *, threshold: float = 0.0) -> Tensor:
    """1 above the threshold, and 0 elsewhere."""
    return torch.gt(X, threshold).to(X.dtype)


@ml.op("ArrayFeatureExtractor", moves=("X",))
def array_feature_extractor(X: Tensor, Y: Tensor) -> Tensor:
    """The elements of the last axis that `Y` lists. A vector becomes one row."""
    expect(X.ndim > 0, "at least one axis", "a scalar", X)
    index = valid_index(Y.flatten(), X.shape[-1], from_end=False)
    return X.index_select(0, index).unsqueeze(0) if X.ndim == 1 else X.index_select(-1, index)


@ml.op("FeatureVectorizer")
def feature_vectorizer(*X: Tensor, inputdimensions: list[Width]) -> Tensor:
    """Join the inputs' rows as float32, each cut or padded with zeros to its width."""
    expect(len(X) == len(inputdimensions), f"{len(inputdimensions)} inputs", len(X))
    parts = [each.flatten(1) if each.ndim > 1 else as_rows(each) for each in X]
    sized = zip(parts, inputdimensions, strict=True)
    return torch.cat([F.pad(part.float(), (0, width - part.shape[1])) for part, width in sized], 1)
