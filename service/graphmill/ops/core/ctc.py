"""Connectionist temporal classification, over scores of [batch, steps, classes]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_index
from graphmill.ops.core.losses import Reduction, paired, reduced
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.shapes import Size
from graphmill.ops.registry import core

# Stands for the logarithm of 0, whose sums would have no gradient.
_NEVER = -1e30


def _lengths(lengths: Tensor | None, x: Tensor) -> Tensor:
    """Along the second axis of `x`, as a column."""
    if lengths is None:
        return torch.full((x.shape[0], 1), x.shape[1], device=x.device)
    expect_shape(lengths, x.shape[0])
    ok = (lengths >= 0) & (lengths <= x.shape[1])
    return expect_values(lengths, ok, lambda: f"a length from 0 to {x.shape[1]}").long()[:, None]


def _expect_scores(scores: Tensor, blank: int) -> None:
    expect(scores.ndim == 3, "batch, step and class axes", scores.shape, scores)
    expect(blank < scores.shape[2], f"a class {blank} for the blank", scores.shape, scores)


@core.op(keeps_rows=("scores", "labels", "lengths", "label_lengths"))
def ctc_loss(
    scores: Tensor,
    labels: Tensor,
    lengths: Tensor | None = None,
    label_lengths: Tensor | None = None,
    *,
    blank: Size = 0,
    reduction: Reduction = "mean",
) -> Tensor:
    """Minus the log-probability of each row of `labels`, under a softmax of scores of [batch, steps, classes].

    It is infinite for labels that do not fit their steps. The mean is over the batch.
    """
    _expect_scores(scores, blank)
    expect(
        labels.ndim == 2 and labels.shape[0] == scores.shape[0], "one row of labels per sequence", labels.shape, labels
    )
    steps, counts = _lengths(lengths, scores), _lengths(label_lengths, labels)
    used = torch.arange(labels.shape[1], device=labels.device) < counts
    expect_values(labels, ~used | (labels != blank), lambda: "a label other than the blank")
    labels = valid_index(torch.where(used, labels.long(), blank), scores.shape[2], from_end=False)

    # The states are the labels with a blank around each. torch's own kernel has no second gradient and no vmap rule.
    states = F.pad(torch.stack([torch.full_like(labels, blank), labels], 2).flatten(1), (0, 1), value=blank)
    may_skip = states != F.pad(states, (2, 0), value=blank)[:, :-2]
    emitted = paired(scores)[0].log_softmax(2).gather(2, states[:, None].expand(-1, scores.shape[1], -1))
    places = torch.arange(states.shape[1], device=states.device)
    paths = emitted.new_full(states.shape, _NEVER).masked_fill(places == 0, 0)
    for at, emission in enumerate(emitted.clamp(min=_NEVER).unbind(1)):
        shifted = F.pad(paths, (2, 0), value=_NEVER)
        arriving = torch.stack([paths, shifted[:, 1:-1], torch.where(may_skip, shifted[:, :-2], _NEVER)])
        paths = torch.where(at < steps, (arriving.logsumexp(0) + emission).clamp(min=_NEVER), paths)
    total = torch.where((places == 2 * counts) | (places == 2 * counts - 1), paths, _NEVER).logsumexp(1)
    return reduced(torch.where(total < _NEVER / 2, torch.inf, -total), reduction, scores.dtype)


@core.op(keeps_rows=("scores", "lengths"), outputs=("labels", "lengths"))
def ctc_decode(scores: Tensor, lengths: Tensor | None = None, *, blank: Size = 0) -> tuple[Tensor, Tensor]:
    """The best class of each step, less repeats and blanks. Each row of labels is padded with the blank."""
    _expect_scores(scores, blank)
    best, places = scores.argmax(2), torch.arange(scores.shape[1], device=scores.device)
    kept = (best != blank) & (best != F.pad(best, (1, 0), value=blank)[:, :-1]) & (places < _lengths(lengths, scores))
    order = (~kept).byte().argsort(dim=1, stable=True)
    return torch.where(kept, best, blank).gather(1, order), kept.sum(1)
