"""Core layers: products with weights, cells, attention, pooling, normalization, boxes and quantization."""

import itertools

import numpy as np
import pytest
import torch
import torchvision
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from tests.support.cases import Case, Const, by_torch, check
from tests.support.cases import core_row as row
from tests.support.layers import assert_refused, twin
from tests.support.tiers import noise

X, IMAGE, TABLE, EPSILON = (3, 4), (2, 4, 5, 7), (5, 2), np.float32(0.3)
IDS = np.int64([[1, 4, 0], [0, 0, 0], [3, 0, 3]])
BOXES, ANCHORS = (
    np.float32([[0, 0, 4, 4], [1, 2, 3, 9], [8, 8, 9, 9.5]]),
    np.float32([[1, 1, 5, 3.5], [0.5, 0.3, 2, 2.2], [7, 6, 9.2, 9]]),
)
CHANNELS, VARIANCES = (4,), np.float32([1, 0.5, 2, 3])


def cell(kernel):
    def step(x, *others):
        *state, input_weight, hidden_weight, bias = others
        return kernel(x, state if len(state) > 1 else state[0], input_weight, hidden_weight, *bias.chunk(2))

    return by_torch(step)


def cell_weights(gates):
    return (2 * gates, 4), (2 * gates, 2), (4 * gates,)


def gru_reset_first(x, hidden, input_weight, hidden_weight, bias):
    now = x @ input_weight.T + bias[:6] + bias[6:]
    reset, update = np.hsplit(special.expit(now[:, :4] + hidden @ hidden_weight[:4].T), 2)
    return (1 - update) * np.tanh(now[:, 4:] + (reset * hidden) @ hidden_weight[4:].T) + update * hidden


def multi_head(query, input_weight, output_weight, input_bias, output_bias, memory=None):
    layer = torch.nn.MultiheadAttention(4, 2, batch_first=True, dtype=torch.float64)
    layer.load_state_dict(
        dict(zip(layer.state_dict(), (input_weight, input_bias, output_weight, output_bias), strict=True))
    )
    later = torch.ones(3, 3, dtype=torch.bool).triu(1) if memory is None else None
    return layer(query, *[query if memory is None else memory] * 2, attn_mask=later)[0]


def bags(pool):
    return lambda ids, table: np.array([pool(table[each[each > 0]], 0) if each.any() else [0, 0] for each in ids])


def adaptive(pool, *sizes):
    def oracle(x):
        y = np.empty((*x.shape[:2], *sizes))
        for at in itertools.product(*map(range, sizes)):
            window = (
                slice(i * old // new, -(-(i + 1) * old // new))
                for i, old, new in zip(at, x.shape[2:], sizes, strict=True)
            )
            y[..., *at] = pool(x[..., *window], tuple(range(2, x.ndim)))
        return y

    return oracle


def standard(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def batch_norm(x, scale, bias, mean, variance, epsilon):
    return (x - mean) / np.sqrt(variance + epsilon) * scale + bias


def trained(x, scale, bias, mean, variance, epsilon, kept):
    y = batch_norm(x, scale, bias, x.mean(0), x.var(0), epsilon)
    return y, kept * mean + (1 - kept) * x.mean(0), kept * variance + (1 - kept) * x.var(0)


def coder():
    return torchvision.models.detection._utils.BoxCoder((10, 10, 5, 5))


DEVIATIONS = (0.1, 0.1, 0.2, 0.2)
ATTENTION = (2, 3, 4), (12, 4), (4, 4), (12,), (4,)
STATISTICS = CHANNELS, CHANNELS, CHANNELS, VARIANCES
CASES = [
    row("linear", lambda x, weight, bias: x @ weight.T + bias, (3, 2, 4), (5, 4), (5,), units=5),
    row("linear", lambda x, weight: x @ weight.T, (4,), Const((5, 4))),
    row("linear", lambda x, weight, bias: x @ weight.T + bias, IDS, IDS[:2], IDS[0, :2]),
    row("linear", lambda x, weight, bias: x @ weight.T + bias, (3, 0), (5, 0), (5,)),
    row(
        "bilinear", lambda x, y, weight, bias: ((x @ weight) * y).sum(-1).T + bias, X, (3, 2), (5, 4, 2), (5,), units=5
    ),
    row("embedding", lambda ids, table: table[ids], IDS, TABLE, vocabulary=5, units=2),
    row("embedding", lambda ids, table: table[ids] * (ids >= 0)[..., None], IDS - 1, TABLE, padding_index=-1),
    *(
        row("embedding_bag", bags(getattr(np, mode)), IDS, TABLE, mode=mode, padding_index=0, vocabulary=5, units=2)
        for mode in ("sum", "mean", "max")
    ),
    row(
        "embedding_bag",
        lambda ids, table, shares: (table[ids] * shares[..., None]).sum(1),
        IDS,
        TABLE,
        (3, 3),
        mode="sum",
    ),
    row("lstm_cell", cell(torch.lstm_cell), X, (3, 2), (3, 2), *cell_weights(4), outputs=2, units=2),
    row("gru_cell", cell(torch.gru_cell), X, (3, 2), *cell_weights(3)),
    row("gru_cell", gru_reset_first, X, (3, 2), *cell_weights(3), reset_after=False),
    row("rnn_cell", cell(torch.rnn_tanh_cell), X, (3, 2), *cell_weights(1)),
    row("rnn_cell", cell(torch.rnn_relu_cell), X, (3, 2), *cell_weights(1), activation="relu"),
    *(
        row(
            name,
            lambda x, *_: (np.zeros((len(x), 1, x.shape[1], 2)), np.zeros((1, x.shape[1], 2))),
            x,
            *((1, *each) for each in cell_weights(gates)),
            outputs=2,
            units=2,
        )
        for name, gates in (("lstm", 4), ("gru", 3), ("rnn", 1))
        for x in ((0, 3, 4), (3, 0, 4))
    ),
    row("multi_head_attention", by_torch(multi_head), *ATTENTION, heads=2, causal=True),
    row("multi_head_attention", by_torch(multi_head), *ATTENTION, (2, 5, 4), heads=2),
    row(
        "attention",
        lambda q, k, v, _, scale: special.softmax(q @ k.mT * scale, -1) @ v,
        *((2, 2, 3, 4), (2, 2, 5, 4), (2, 2, 5, 4), None, EPSILON),
    ),
    Case(
        "conv",
        [(2, 4, 6), (6, 2, 3), (6,)],
        {"filters": 6, "kernel": (3,), "groups": 2},
        oracle=twin("Conv", {"group": 2}),
    ),
    Case(
        "conv_transpose",
        [(2, 4, 2, 3, 2), (4, 3, 2, 1, 2), (6,)],
        {"filters": 6, "kernel": (2, 1, 2), "groups": 2},
        oracle=twin("ConvTranspose", {"group": 2}),
    ),
    row(
        "unfold",
        lambda x: sliding_window_view(x, (2, 3), (2, 3))[:, :, :, ::2].transpose(0, 1, 4, 5, 2, 3).reshape(2, 24, -1),
        IMAGE,
        kernel=(2, 3),
        strides=(1, 2),
    ),
    row("max_unpool", lambda *_: np.zeros((0, 1, 4)), (0, 1, 2), np.zeros((0, 1, 2), "i8"), shape=(0, 1, 4)),
    row("conv", lambda *_: np.zeros((2, 6, 0)), (2, 4, 0), (6, 4, 3), pads="same_upper", strides=(2,)),
    row("conv", lambda *given: np.tile(given[2][:, None], (2, 1, 3)), (2, 0, 5), (6, 0, 3), (6,)),
    row("conv", lambda *_: np.zeros((2, 0, 3)), (2, 4, 5), (0, 4, 3)),
    row("conv_transpose", lambda *_: np.zeros((2, 3, 0)), (2, 4, 0), (4, 3, 4), pads=(1, 1), strides=(2,)),
    row("conv_transpose", lambda *given: np.tile(given[2][:, None], (2, 1, 7)), (2, 0, 5), (0, 6, 3), (6,)),
    row("unfold", lambda _: np.zeros((2, 12, 0)), (2, 4, 0), kernel=(3,)),
    *(
        row(f"{name}_pool", lambda _, shape=shape: np.zeros(shape), x, kernel=(2, 2), strides=(2, 2), ceil_mode=True)
        for name in ("max", "average", "lp")
        for x, shape in (((2, 3, 5, 0), (2, 3, 3, 0)), ((2, 0, 5, 4), (2, 0, 3, 2)))
    ),
    *(
        row(name, np.copy, x, **attrs)
        for name, attrs in (("group_norm", {"groups": 2}), ("instance_norm", {}), ("local_response_norm", {"size": 3}))
        for x in ((2, 4, 0), (2, 0, 3))
    ),
    row("attention", lambda *_: np.zeros((2, 0, 3, 6)), (2, 0, 3, 4), (2, 0, 5, 4), (2, 0, 5, 6)),
    row("attention", lambda *given: given[2].mean(2, keepdims=True), (2, 3, 1, 0), (2, 3, 5, 0), (2, 3, 5, 6)),
    row("global_average_pool", lambda x: x.mean((2, 3), keepdims=True), IMAGE),
    row("global_max_pool", lambda x: x.max((2, 3), keepdims=True), IMAGE),
    row("global_lp_pool", lambda x: np.linalg.norm(x, 3, 2, True), (2, 3, 4), p=3),
    *(
        row(f"adaptive_{name}_pool", adaptive(pool, *sizes), x, sizes=sizes)
        for name, pool in (("average", np.mean), ("max", np.max))
        for x, sizes in (((2, 3, 11), (4,)), (IMAGE, (3, 9)), ((2, 1, 4, 5, 6), (1, 2, 4)))
    ),
    row("standardize", lambda x: standard(x, (1, 3), 1e-5), IMAGE, axes=(1, 3)),
    row(
        "layer_norm",
        lambda x, scale, bias, epsilon: standard(x, -1, epsilon) * scale + bias,
        X,
        CHANNELS,
        CHANNELS,
        EPSILON,
    ),
    row(
        "rms_norm",
        lambda x, scale, epsilon: x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * scale,
        X,
        CHANNELS,
        EPSILON,
    ),
    row(
        "group_norm",
        lambda x, scale, bias, epsilon: standard(x.reshape(3, 2, 2), 2, epsilon).reshape(X) * scale + bias,
        *(X, CHANNELS, CHANNELS, EPSILON),
        groups=2,
    ),
    row(
        "instance_norm",
        lambda x, scale, _, epsilon: standard(x, 2, epsilon) * scale[:, None],
        (2, 4, 5),
        CHANNELS,
        None,
        EPSILON,
    ),
    row("batch_norm", batch_norm, X, *STATISTICS, EPSILON),
    row("batch_norm_training", trained, X, *STATISTICS, EPSILON, np.float32(0.8), outputs=3),
    row("batch_norm_training", lambda x, _, __, *statistics: (x, *statistics), (0, 4), *STATISTICS, outputs=3),
    row("box_iou", by_torch(torchvision.ops.box_iou), BOXES, ANCHORS[:2]),
    *(
        row(
            "box_convert",
            by_torch(lambda x, pair=(theirs, wanted): torchvision.ops.box_convert(x, *pair)),
            BOXES,
            source=source,
            target=target,
        )
        for (source, theirs), (target, wanted) in itertools.permutations(
            [("corners", "xyxy"), ("centre_size", "cxcywh"), ("corner_size", "xywh")], 2
        )
    ),
    row("box_encode", by_torch(coder().encode_single), BOXES, ANCHORS, deviations=DEVIATIONS),
    row("box_decode", by_torch(coder().decode_single), X, ANCHORS, deviations=DEVIATIONS),
    row("non_max_suppression", lambda *_: np.zeros((0, 3), "i8"), (1, 0, 4), (1, 2, 0), limit=3, max_overlap=0.5),
    row(
        "fake_quantize",
        lambda x, scale, zero: ((np.rint(x / scale) + zero).clip(0, 7) - zero) * scale,
        X,
        EPSILON,
        np.int8(3),
        low=0,
        high=7,
    ),
    Case("dynamic_quantize", [noise(3, 4)], outputs=3, oracle=twin("DynamicQuantizeLinear")),
    row("dynamic_quantize", lambda x: (x.astype("u1"), 1.0, np.uint8(0)), (0, 4), outputs=3),
]

REFUSALS = [
    (Case("linear", [X, (5, 3)]), "'in0': expected a last axis of 3"),
    (Case("linear", [X, (5, 4)], {"units": 6}), "'in1': expected a weight that fits units = 6"),
    (Case("embedding", [IDS - 1, TABLE]), "an index from 0 to 4, got -1"),
    (Case("embedding", [X, TABLE]), "integer indices, got float32"),
    (Case("conv", [(2, 4, 6), (6, 4, 3)], {"kernel": (2,)}), r"expected shape \[6, 4, 2\]"),
    (Case("gru_cell", [X, (2, 2), *cell_weights(3)]), r"'in1': expected shape \[3, 2\]"),
    (Case("layer_norm", [X, None, None, -EPSILON]), "a value that is at least 0"),
    (Case("multi_head_attention", list(ATTENTION), {"heads": 3}), "split evenly into 3 heads"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)
