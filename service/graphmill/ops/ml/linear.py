"""Linear models."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.ml.scores import Classification, Transform, as_rows, both_classes, transformed_columns
from graphmill.ops.registry import ml
from graphmill.ops.schema import EMPTY, Floats, Ints
from graphmill.ops.tables import Choices, Table, expect_length, one_of
from graphmill.ops.values import Strings


def as_matrix(rows: int, **attribute: Floats) -> Floats:
    [(name, values)] = attribute.items()
    fits = rows > 0 and values.size > 0 and values.size % rows == 0
    expect(fits, f"{rows} rows of equal length in {name!r}", f"{values.size} values")
    return values.reshape(rows, -1)


class Affine:
    """One float32 score per row of `weights`."""

    def __init__(self, weights: Floats, intercepts: Floats) -> None:
        self.outputs, self.features = weights.shape
        if intercepts.size:
            expect_length(self.outputs, intercepts=intercepts)
        self._weights = Table(weights.astype(np.float32))
        self._intercepts = Table(intercepts.astype(np.float32) if intercepts.size else np.zeros(self.outputs, "f4"))

    def __call__(self, x: Tensor) -> Tensor:
        return F.linear(as_rows(x, self.features).float(), self._weights.beside(x), self._intercepts.beside(x))


@ml.op()
class LinearRegressor:
    """A weighted sum of the features for each target."""

    def __init__(
        self, *, coefficients: Floats, intercepts: Floats = EMPTY, targets: int = 1, post_transform: Transform = "NONE"
    ) -> None:
        self.scores = Affine(as_matrix(targets, coefficients=coefficients), intercepts)
        self.transform = post_transform

    def __call__(self, X: Tensor) -> Tensor:
        return transformed_columns(self.scores(X), self.transform)


@ml.op()
class LinearClassifier:
    """The class with the highest weighted sum, and all scores. One row of weights decides between two classes."""

    def __init__(
        self,
        *,
        coefficients: Floats,
        intercepts: Floats = EMPTY,
        classlabels_ints: Ints = EMPTY,
        classlabels_strings: Strings = EMPTY,
        multi_class: bool = False,  # tells how it was trained
        post_transform: Transform = "NONE",
    ) -> None:
        self.is_labelled = len(intercepts) != 1 or bool(classlabels_ints.size or classlabels_strings.size)
        if self.is_labelled:
            self.labels = Choices(one_of(classlabels_ints=classlabels_ints, classlabels_strings=classlabels_strings))
        else:
            self.labels = Choices(np.arange(2))
        rows = len(intercepts) or len(self.labels)
        expect(len(self.labels) == max(rows, 2), f"{max(rows, 2)} class labels", len(self.labels))
        self.scores = Affine(as_matrix(rows, coefficients=coefficients), intercepts)
        self.transform = post_transform

    def __call__(self, X: Tensor) -> Classification:
        scores = self.scores(X)
        best = scores.argmax(1) if self.scores.outputs > 1 else (scores[:, 0] > 0).long()
        if self.scores.outputs == 1 and self.is_labelled:
            return self.labels[best], both_classes(scores, self.transform, is_probability=True)
        return self.labels[best], transformed_columns(scores, self.transform)
