"""Loss heads, which give their predictions outside training and need no label for that, and plain losses."""

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_index
from graphmill.ops.core.activations import softmax
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.mxnet.layers import as_rows
from graphmill.ops.mxnet.normalization import along_axis
from graphmill.ops.registry import Arguments

type Normalization = Literal["null", "batch", "valid"]

_IMPOSSIBLE = -1e30  # a log probability. -inf would make gradients NaN


def _class_labels(given: Arguments) -> tuple[int, ...]:
    shape = given["data"].shape
    return (shape[0], math.prod(shape[2:])) if given.get("multi_output") else tuple(shape[:-1])


def _targets(given: Arguments) -> tuple[int, ...]:
    shape = given["data"].shape
    return tuple(shape[:1] if shape[1:] == (1,) else shape)


_CLASSIFIES: dict[str, Callable[[Arguments], Any]] = {"label": _class_labels}
_REGRESSES: dict[str, Callable[[Arguments], Any]] = {"label": _targets}


@mxnet.op("SoftmaxOutput", aliases=("Softmax",), parameters=_CLASSIFIES)
def softmax_output(
    data: Tensor,
    label: Tensor | None = None,
    *,
    grad_scale: float = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: Normalization = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
) -> Tensor:
    """A softmax over all axes but the first. With `multi_output` it is over axis 1, with `preserve_shape` the last."""
    if multi_output or preserve_shape or data.ndim == 2:
        return softmax(data, axis=1 if multi_output else -1)
    return softmax(as_rows(data)).reshape(data.shape)


@mxnet.op("LinearRegressionOutput", aliases=("_sparse_LinearRegressionOutput",), parameters=_REGRESSES)
@mxnet.op("MAERegressionOutput", aliases=("_sparse_MAERegressionOutput",), parameters=_REGRESSES)
def regression_output(data: Tensor, label: Tensor | None = None, *, grad_scale: float = 1.0) -> Tensor:
    """Its input."""
    return data


@mxnet.op("LogisticRegressionOutput", aliases=("_sparse_LogisticRegressionOutput",), parameters=_REGRESSES)
def logistic_regression_output(data: Tensor, label: Tensor | None = None, *, grad_scale: float = 1.0) -> Tensor:
    """The sigmoid of its input."""
    return data.sigmoid()


@mxnet.op("SVMOutput", parameters=_CLASSIFIES)
def svm_output(
    data: Tensor,
    label: Tensor | None = None,
    *,
    margin: float = 1.0,
    regularization_coefficient: float = 1.0,
    use_linear: bool = False,
) -> Tensor:
    """Its input."""
    return data


@mxnet.op("MakeLoss")
def make_loss(
    data: Tensor, *, grad_scale: float = 1.0, valid_thresh: float = 0.0, normalization: Normalization = "null"
) -> Tensor:
    """Its input."""
    return data


@mxnet.op("IdentityAttachKLSparseReg", parameters=along_axis("moving_avg"), auxiliary=("moving_avg",))
def identity_attach_kl_sparse_reg(
    data: Tensor,
    moving_avg: Tensor | None = None,
    *,
    sparseness_target: float = 0.1,
    penalty: float = 0.001,
    momentum: float = 0.9,
) -> Tensor:
    """Its input."""
    return data


@mxnet.op("softmax_cross_entropy")
def softmax_cross_entropy(data: Tensor, label: Tensor) -> Tensor:
    """The sum over the rows, as a vector of one. A probability counts as at least 1e-8."""
    expect(data.ndim == 2, "a matrix", list(data.shape), data)
    expect_shape(label, data.shape[0])
    chosen = data.log_softmax(1).gather(1, valid_index(label, data.shape[1], from_end=False)[:, None])
    return -chosen.clamp(min=math.log(1e-8)).sum(0)


@mxnet.op(
    "CTCLoss",
    aliases=("ctc_loss", "_contrib_CTCLoss", "_contrib_ctc_loss"),
    outputs=("output0",),
    when={"data_lengths": {"use_data_lengths": (True,)}, "label_lengths": {"use_label_lengths": (True,)}},
)
def ctc_loss(
    data: Tensor,
    label: Tensor,
    data_lengths: Tensor | None = None,
    label_lengths: Tensor | None = None,
    *,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: Literal["first", "last"] = "first",
) -> Tensor:
    """The loss of each sequence of [steps, batch, classes] logits, or 0 if its label cannot fit in its steps.

    Without `label_lengths`, a label ends at its first 0, or its first -1 if the blank is last.
    """
    expect(data.ndim == 3, "steps, batch and classes", list(data.shape), data)
    steps, batch, classes = data.shape
    expect(label.ndim == 2 and label.shape[0] == batch, "one row for each sequence", list(label.shape), label)
    blank, end = (0, 0) if blank_label == "first" else (classes - 1, -1)
    label = label.long()
    counts = (label != end).cumprod(1).sum(1) if label_lengths is None else _lengths(label_lengths, *label.shape)
    label = torch.where(torch.arange(label.shape[1], device=data.device) < counts[:, None], label, blank)
    label = valid_index(label, classes, from_end=False)
    # The states are the label's symbols, with a blank before each and after the last.
    states = F.pad(torch.stack([torch.full_like(label, blank), label], 2).flatten(1), (0, 1), value=blank)
    may_skip = states != F.pad(states, (2, 0), value=-1)[:, :-2]
    lengths = None if data_lengths is None else _lengths(data_lengths, batch, steps)[:, None]
    paths = F.pad(data.new_zeros(batch, 1), (0, states.shape[1] - 1), value=_IMPOSSIBLE)
    for step, chances in enumerate(data.log_softmax(2).gather(2, states.expand(steps, -1, -1))):
        before = F.pad(paths, (2, 0), value=_IMPOSSIBLE)
        reached = paths.logaddexp(before[:, 1:-1]).logaddexp(torch.where(may_skip, before[:, :-2], _IMPOSSIBLE))
        paths = reached + chances if lengths is None else torch.where(step < lengths, reached + chances, paths)
    ends = F.pad(paths, (1, 0), value=_IMPOSSIBLE).gather(1, torch.stack([2 * counts, 2 * counts + 1], 1)).logsumexp(1)
    return torch.where(ends < _IMPOSSIBLE / 2, 0, -ends)


def _lengths(lengths: Tensor, batch: int, most: int) -> Tensor:
    expect_shape(lengths, batch)
    lengths = lengths.long()
    return expect_values(lengths, (lengths >= 0) & (lengths <= most), lambda: f"a length from 0 to {most}")
