"""Losses and optimizer steps, against torch's own, which ours do not call."""

import functools
import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision

from tests.support.cases import Case, by_torch, check
from tests.support.cases import core_row as row
from tests.support.layers import assert_refused
from tests.support.tiers import noise

X, FED = (3, 4), np.float32(0.3)
POSITIVE = abs(noise(3, 4)) + 0.1
SHARES = POSITIVE / POSITIVE.sum(1, keepdims=True)
SIGNS, CERTAIN = np.sign(noise(3, 4)), np.eye(3, 4, dtype="f4")
SCORES, LABELS = (3, 7, 4), np.int64([[1, 1, 2], [3, 2, -1], [-1, -1, -1]])
STEPS, COUNTS = np.int64([7, 4, 2]), np.int64([3, 2, 0])


def loss(op, function, *inputs, **attrs):
    return [
        row(op, by_torch(functools.partial(function, reduction=each)), *inputs, **attrs, reduction=each)
        for each in ("none", "mean", "sum")
    ]


def reduced(losses, reduction):
    return losses if reduction == "none" else getattr(losses, reduction)()


def ctc(scores, labels, steps, counts, reduction, blank=0):
    return reduced(F.ctc_loss(scores.log_softmax(2).transpose(0, 1), labels, steps, counts, blank, "none"), reduction)


def collapsed(scores, steps):
    best = (each[:count].argmax(1) for each, count in zip(scores, steps, strict=True))
    rows = [[label for label, _ in itertools.groupby(each) if label] for each in best]
    return np.int64([each + [0] * (7 - len(each)) for each in rows]), np.int64(list(map(len, rows)))


def optimizer_rows(op, optimizer, state, counted=False, ours=None, **settings):
    """The third step, with a fed learning rate."""

    def step(weight, gradient, *others):
        weight.grad = gradient
        stepping = optimizer([weight], lr=others[-1].item(), **settings)
        stepping.state[weight] = dict(zip(state, others, strict=False)) | {"step": torch.tensor(2.0)}
        stepping.step()
        return weight, *others[: len(state)]

    return [
        row(
            op,
            by_torch(step),
            *(noise(3, 4, seed=seed)[:count] for seed in (1, 2)),
            *(abs(noise(3, 4, seed=seed))[:count] + 0.1 for seed in range(len(state))),
            *[np.int64(3)] * counted,
            FED,
            outputs=1 + len(state),
            **settings if ours is None else ours,
        )
        for count in (3, 0)
    ]


def clipped(limit, *gradients):
    norm = np.sqrt(sum((each**2).sum() for each in gradients))
    return *(each * limit / max(norm, limit) for each in gradients), norm


ADAM = ["exp_avg", "exp_avg_sq"]
CASES = [
    *loss("mse_loss", F.mse_loss, X, X),
    *loss("l1_loss", F.l1_loss, X, X),
    *loss("huber_loss", lambda x, y, delta, **how: F.huber_loss(x, y, delta=delta.item(), **how), X, X, FED),
    *loss("poisson_loss", F.poisson_nll_loss, X, POSITIVE),
    *loss("gaussian_loss", functools.partial(F.gaussian_nll_loss, full=True), X, X, POSITIVE),
    *loss(
        "cosine_loss", functools.partial(F.cosine_embedding_loss, margin=-0.5), X, X, np.int64([1, -1, -1]), margin=-0.5
    ),
    *loss("triplet_loss", functools.partial(F.triplet_margin_loss, eps=0), X, X, X),
    *loss("hinge_loss", lambda x, y, **how: F.margin_ranking_loss(x, 0 * x, y, 1, **how), X, SIGNS),
    row("hinge_loss", lambda x, y: ((0.5 - x * y).clip(0) ** 2).mean(), X, SIGNS, margin=0.5, squared=True),
    *loss("soft_cross_entropy", functools.partial(F.cross_entropy, label_smoothing=0.1), X, SHARES, smoothing=0.1),
    row("soft_cross_entropy", lambda *_: np.log(2), np.float32([[0, 0, -np.inf]]), np.float32([[1, 0, 0]])),
    *loss(
        "binary_cross_entropy",
        lambda x, y, weight, **how: F.binary_cross_entropy_with_logits(x, y, pos_weight=weight, **how),
        X,
        SHARES,
        POSITIVE[0],
    ),
    *loss("binary_cross_entropy", F.binary_cross_entropy, SHARES, CERTAIN, from_logits=False),
    *loss("focal_loss", torchvision.ops.sigmoid_focal_loss, X, CERTAIN),
    *loss(
        "kl_divergence", lambda x, y, reduction: reduced(F.kl_div(x, y, reduction="none").sum(1), reduction), X, SHARES
    ),
    *loss("nll_loss", F.nll_loss, X, COUNTS),
    *loss("cross_entropy", F.cross_entropy, X, COUNTS),
    *loss("ctc_loss", ctc, SCORES, LABELS, STEPS, COUNTS),
    *loss("ctc_loss", functools.partial(ctc, blank=3), SCORES, LABELS.clip(0, 2), np.int64([3, 7, 0]), COUNTS, blank=3),
    row("ctc_decode", collapsed, SCORES, STEPS, outputs=2),
    *optimizer_rows("sgd_update", torch.optim.SGD, [], weight_decay=0.1),
    *optimizer_rows("momentum_update", torch.optim.SGD, ["momentum_buffer"], momentum=0.8, dampening=0.2),
    *optimizer_rows(
        "momentum_update", torch.optim.SGD, ["momentum_buffer"], momentum=0.8, nesterov=True, weight_decay=0.1
    ),
    *optimizer_rows("adagrad_update", torch.optim.Adagrad, ["sum"], weight_decay=0.1),
    *optimizer_rows("rmsprop_update", torch.optim.RMSprop, ["square_avg"], weight_decay=0.1),
    *optimizer_rows("adadelta_update", torch.optim.Adadelta, ["square_avg", "acc_delta"], weight_decay=0.1),
    *optimizer_rows("adam_update", torch.optim.Adam, ADAM, True, weight_decay=0.1),
    *optimizer_rows("adam_update", torch.optim.AdamW, ADAM, True, {"weight_decay": 0.01, "decoupled": True}),
    *optimizer_rows("adamax_update", torch.optim.Adamax, ["exp_avg", "exp_inf"], True, weight_decay=0.1),
    *(row("clip_by_norm", clipped, np.float32(limit), X, other, outputs=3) for limit, other in ((1, (2,)), (99, (0,)))),
]

REFUSALS = [
    (Case("mse_loss", [(3, 1), (3,)]), r"'in1': expected shape \[3, 1\], got \[3\]"),
    (Case("binary_cross_entropy", [SHARES + 1, SHARES], {"from_logits": False}), "a probability from 0 to 1"),
    (Case("ctc_loss", [SCORES, LABELS]), "an index from 0 to 3, got -1"),
    (Case("ctc_loss", [SCORES, LABELS.clip(0)]), "a label other than the blank"),
    (Case("ctc_loss", [SCORES, LABELS, STEPS + 1, COUNTS]), "a length from 0 to 7, got 8"),
    (Case("adam_update", [X, X, X, X, np.int64(0)], outputs=3), "a value that is at least 1, got 0"),
    (Case("sgd_update", [X, (4,)], {"lr": 1}), r"'in1': expected shape \[3, 4\]"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)
