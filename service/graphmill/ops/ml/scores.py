"""What the predictors share: the rows that they take, and the last steps from scores to answers."""

import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.coded import Coded
from graphmill.ops.values import Strings

type Transform = Literal["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
type Classification = tuple[Tensor | Strings | Coded, Tensor]  # each row's label, and its scores

_ZERO_SCORE = 1e-7
_WINITZKI = 0.147


def as_rows(x: Tensor, features: int | None = None) -> Tensor:
    """A vector is one row."""
    expect(x.ndim in (1, 2), "a matrix, or one row as a vector", f"shape {list(x.shape)}", x)
    expect(features is None or x.shape[-1] == features, f"{features} features", x.shape[-1], x)
    return x if x.ndim == 2 else x.unsqueeze(0)


def transformed(scores: Tensor, transform: Transform) -> Tensor:
    match transform:
        case "SOFTMAX":
            return scores.softmax(-1)
        case "LOGISTIC":
            return scores.sigmoid()
        case "SOFTMAX_ZERO":
            return scores.masked_fill(scores.abs() <= _ZERO_SCORE, -math.inf).softmax(-1)
        case "PROBIT":
            return _probit(scores)
    return scores


def transformed_columns(scores: Tensor, transform: Transform) -> Tensor:
    """As ONNX Runtime does it for the ops before TreeEnsemble: a lone column gets no transform but the probit."""
    return transformed(scores, transform) if scores.shape[-1] > 1 or transform == "PROBIT" else scores


def both_classes(score: Tensor, transform: Transform, *, is_probability: bool) -> Tensor:
    """Two columns, from the one that scores the second class."""
    if transform == "LOGISTIC":
        return torch.cat([-score, score], -1).sigmoid()
    pair = torch.cat([1 - score if is_probability or transform == "PROBIT" else -score, score], -1)
    return _probit(pair) if transform == "PROBIT" else pair


def _probit(p: Tensor) -> Tensor:
    """By Winitzki's approximation of erfinv, which both ONNX's reference and ONNX Runtime use."""
    x = 2 * p.double() - 1
    log = torch.log1p(-x * x)
    middle = 2 / (math.pi * _WINITZKI) + log / 2
    return (x.sign() * (2 * ((middle * middle - log / _WINITZKI).sqrt() - middle)).sqrt()).to(p.dtype)
