import dataclasses

import numpy as np
import pytest

from tests.support.cases import Const, assert_same, check, interpret, numpy, onnx_runtime
from tests.support.layers import assert_refused, integers, noise, pick, rarely, seeded
from tests.support.microsoft import (
    codes,
    declared,
    in_half,
    reals,
    rewritten,
    row,
    scales,
    sigmoid,
    small_codes,
    weight,
)
from tests.support.tiers import onnx_answers

X, WEIGHTS, BIAS = (2, 3, 8), weight(8, 24), weight(24)
PADDING = np.int32([[1, 1, 1, 1, 0], [0, 0, 1, 1, 1]])
POSITIONS = np.int64([[0, 5, 2], [7, 7, 1]])
ANGLES = reals(16, 8) * 3
COS, SIN = Const(np.cos(ANGLES)), Const(np.sin(ANGLES))
SQUARE_MASK = np.int32(reals(2, 1, 7, 7) > -0.5)
PAST = (2, 2, 2, 2, 4)


def grouped(length, past, last_rows, *more, total=None, outputs=3, oracle=onnx_runtime, **attrs):
    """Four query heads and two key heads, of 16 features."""
    batch = len(last_rows)
    cache = past if not isinstance(past, int) else (batch, 2, past, 16)
    inputs = [(batch, length, 64), (batch, length, 32), (batch, length, 32), cache, cache, np.int32(last_rows)]
    inputs += [Const(np.int32(total or max(last_rows) + 1)), *more]
    return row("GroupQueryAttention", inputs, outputs, oracle, num_heads=4, kv_num_heads=2, **attrs)


def with_inputs(case, changes, **fields):
    return dataclasses.replace(case, inputs=[changes.get(at, each) for at, each in enumerate(case.inputs)], **fields)


def normalized_first(case):
    def normalized(x, scale):
        heads = x.reshape(*x.shape[:2], -1, 16)
        return (heads / np.sqrt(np.square(heads).mean(-1, keepdims=True) + 1e-6) * scale).reshape(x.shape)

    q, k, *rest, q_scale, k_scale = case.arrays()
    return onnx_runtime(dataclasses.replace(case, inputs=[normalized(q, q_scale), normalized(k, k_scale), *rest]))


def rotated_first(x, weights, bias, _, past):
    angles = np.arange(9, dtype="f4")[:, None] * np.float32([1, 0.01])
    q, k, v = np.split(x @ weights + bias, 3, -1)
    q, k = (
        onnx_runtime(row("RotaryEmbedding", [each, np.int64([2]), np.cos(angles), np.sin(angles)]))[0]
        for each in (q, k)
    )
    return row("MultiHeadAttention", [q, k, v, None, None, None, *past], 3, num_heads=2, unidirectional=1)


def stacked_cache(oracle):
    return lambda case: [(results := oracle(case))[0], np.stack(results[1:])]


def in_spare_room(case):
    *given, cache, _, length = case.arrays()
    y, present = onnx_runtime(row("Attention", [*given, cache[:, :, :, :length]], 2, num_heads=2))
    return [y, np.concatenate([present, cache[:, :, :, present.shape[3] :]], 3)]


def along_beams(q, k, v, *rest):
    *_, past_key, past_value, length, beams = rest
    pasts = [np.stack([each[beams[0, :, at], :, at] for at in range(length)], 2) for each in (past_key, past_value)]
    return row("MultiHeadAttention", [q, k, v, None, None, None, *pasts], 3, num_heads=2)


def t5_bias(case):
    table, length, _ = case.arrays()
    ahead = np.arange(length) - np.arange(length)[:, None]
    both = case.attrs.get("is_bidirectional", 0)
    distance, buckets = abs(ahead) if both else np.maximum(-ahead, 0), len(table) >> both
    half = buckets // 2
    far = half + np.int64(np.log2(np.maximum(distance, 1) / half) / np.log2(case.attrs["max_distance"] / half) * half)
    bucket = np.where(distance < half, distance, np.minimum(far, buckets - 1)) + both * buckets * (ahead > 0)
    return [table.reshape(table.shape[::-1])[:, bucket][None]]


def with_scores(case):
    """ONNX Runtime wants the type of the scores declared."""
    model = case.onnx_model()
    model.graph.output[3].type.tensor_type.elem_type = 1
    return onnx_answers(model, case.feed())


def gated_bias(query, query_bias, positions, weights, bias, factor):
    heads = (query + query_bias).reshape(2, 3, 2, 4).transpose(0, 2, 1, 3)
    update, reset = np.split(sigmoid((heads @ weights + bias).reshape(2, 2, 3, 2, 3).sum(-1)), 2, -1)
    return (update * (reset * factor - 1) + 2) * positions


def quantized_cache(kind, bits):
    cache = codes("i1", 2, 2, 4, 16) if bits == 8 else codes("u1", 2, 2, 4, 8)
    scale = Const(scales(*((1,) if kind == "PER_TENSOR" else (1, 2, 1, 16)), around=0.02 if bits == 8 else 0.3))
    attrs = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    return grouped(1, cache, [4, 4], *[None] * 5, scale, scale, **attrs)


BYTES = [codes("u1", *X), Const(small_codes(8, 24)), BIAS, scales(), Const(scales(24, around=0.005))]
CASES = declared(
    row("Attention", [X, WEIGHTS, BIAS, np.int32([3, 2])], num_heads=2),
    row("Attention", [X, WEIGHTS, BIAS, np.int32([3, 2, 1, 0])], num_heads=2, scale=0.3, mask_filter_value=-2.0),
    row("Attention", [X, WEIGHTS, BIAS, np.int32([3, 2, 0, 3, 6, 0, 3, 6])], num_heads=2),
    row("Attention", [X, WEIGHTS, BIAS, np.int32([[0]])], num_heads=2),
    row("Attention", [X, WEIGHTS, BIAS, PADDING, PAST], 2, num_heads=2, unidirectional=1),
    row("Attention", [X, WEIGHTS, BIAS, None, (2, 2, 2, 0, 4)], 2, num_heads=2, unidirectional=1),
    row("Attention", [X, WEIGHTS, BIAS, SQUARE_MASK[:, 0, :3, :3].copy(), None, (1, 2, 3, 3)], num_heads=2),
    row("Attention", [X, WEIGHTS, BIAS], num_heads=2, qkv_hidden_sizes=[6, 6, 12]),
    row(
        "Attention",
        [X, WEIGHTS],
        num_heads=2,
        oracle=rewritten(lambda *a: row("Attention", [*a, np.zeros(24, "f4")], num_heads=2)),
    ),
    row(
        "Attention",
        [X, WEIGHTS, BIAS, SQUARE_MASK, PAST],
        2,
        rewritten(lambda x, w, b, mask, past: row("Attention", [x, w, b, mask[:, 0, 2:5, :5], past], 2, num_heads=2)),
        num_heads=2,
    ),
    row(
        "Attention",
        [X, WEIGHTS, BIAS, None, PAST],
        2,
        stacked_cache(rewritten(rotated_first)),
        num_heads=2,
        do_rotary=1,
        unidirectional=1,
    ),
    row(
        "Attention",
        [X, WEIGHTS, BIAS, None, (2, 2, 2, 7, 4), None, Const(np.int32(2))],
        2,
        in_spare_room,
        num_heads=2,
        past_present_share_buffer=1,
    ),
    row("QAttention", [*BYTES, np.int32([3, 2]), np.uint8(120), Const(np.zeros(24, "i1"))], num_heads=2),
    row("QAttention", [*BYTES, PADDING, np.uint8(120), None, PAST], 2, num_heads=2, unidirectional=1),
    row("MultiHeadAttention", [X, (2, 5, 8), (2, 5, 12), weight(28), PADDING], num_heads=2),
    row("MultiHeadAttention", [X, (2, 2, 5, 4), (2, 2, 5, 4), BIAS, np.int32([5, 1])], num_heads=2, scale=0.7),
    row(
        "MultiHeadAttention",
        [X, X, X, None, None, (2, 1, 3, 5), PAST[1:], PAST[1:]],
        4,
        with_scores,
        num_heads=2,
        unidirectional=1,
    ),
    row("MultiHeadAttention", [X, X, X, BIAS], 3, num_heads=2),
    row(
        "MultiHeadAttention",
        [(2, 3, 2, 3, 4), None, None, BIAS],
        oracle=rewritten(
            lambda x, _, __, b: row("MultiHeadAttention", [*np.moveaxis(x, 3, 0).reshape(3, *X), b], num_heads=2)
        ),
        num_heads=2,
    ),
    row(
        "MultiHeadAttention",
        [X, (2, 5, 2, 2, 4)],
        oracle=rewritten(
            lambda q, x: row("MultiHeadAttention", [q, *np.moveaxis(x, 3, 0).reshape(2, 2, 5, 8)], num_heads=2)
        ),
        num_heads=2,
    ),
    row(
        "MultiHeadAttention",
        [
            *[(2, 1, 8)] * 3,
            None,
            None,
            None,
            *[(2, 2, 5, 4)] * 2,
            Const(np.int32(3)),
            np.int32([[[0, 1, 1, 0, 0], [0, 0, 1, 0, 0]]]),
        ],
        oracle=lambda case: rewritten(along_beams)(case)[:1],
        num_heads=2,
    ),
    grouped(1, 4, [4, 2], COS, SIN, do_rotary=1),
    grouped(3, None, [2, 2], COS, SIN, do_rotary=1, rotary_interleaved=1),
    grouped(3, 0, [2, 1], local_window_size=2),
    grouped(3, 4, [6], COS, SIN, POSITIONS[:1], (1, 4, 3, 7), weight(4), do_rotary=1, softcap=1.5, scale=0.4),
    grouped(1, 8, [4, 2], smooth_softmax=1),
    grouped(3, 2, [4], causal=0),
    grouped(3, 2, [4], outputs=4, qk_output=1, local_window_size=3),
    grouped(3, 2, [4], *[None] * 4, weight(4), outputs=4, qk_output=2),
    grouped(1, 3, [8, 5], None, None, None, (2, 1, 1, 9), local_window_size=3, sliding_window_cache=1),
    grouped(5, 3, [6], COS, SIN, do_rotary=1, local_window_size=3, sliding_window_cache=1),
    grouped(1, 4, [4], COS, SIN, *[None] * 5, weight(16), weight(16, seed=1), do_rotary=1, oracle=normalized_first),
    with_inputs(grouped(3, 2, [4], COS, SIN, do_rotary=1), {0: (1, 3, 128), 1: None, 2: None}),
    with_inputs(grouped(1, 5, [4, 3], COS, SIN, do_rotary=1), {1: (2, 0, 32), 2: (2, 0, 32)}),
    in_half(grouped(1, 4, [4, 2])),
    *(quantized_cache(kind, bits) for kind in ("PER_TENSOR", "PER_CHANNEL") for bits in (4, 8)),
    row("RotaryEmbedding", [(2, 3, 32), POSITIONS, COS, SIN]),
    row("RotaryEmbedding", [(2, 2, 3, 16), np.int64([9]), COS, SIN], interleaved=1, scale=2.0),
    row("RotaryEmbedding", [(2, 3, 40), POSITIONS, COS, SIN], num_heads=2, rotary_embedding_dim=16),
    *(
        row(
            "MRotaryEmbedding",
            [(2, 3, 32), np.stack([POSITIONS, POSITIONS + 3, 9 - POSITIONS]), COS, SIN],
            mrope_section=[4, 2, 2],
            num_heads=2,
            **attrs,
        )
        for attrs in ({}, {"mrope_layout": 1, "interleaved": 1, "scale": 0.5})
    ),
    *(
        row(
            "RelativePositionBias",
            [(32, 2), Const(150), Const(150)],
            oracle=t5_bias,
            max_distance=128,
            is_bidirectional=both,
        )
        for both in (None, 1)
    ),
    row(
        "GatedRelativePositionBias",
        [X, weight(8), (1, 2, 3, 3), weight(4, 6), weight(6), weight(1, 2, 1, 1)],
        oracle=numpy(gated_bias),
        num_heads=2,
    ),
    row("CausalConvWithState", [(2, 4, 3), weight(4, 1, 3), weight(4), (2, 4, 2)], 2, activation="silu", ndim=1),
    row("CausalConvWithState", [(2, 3, 2, 2), weight(4, 1, 3), None, (2, 4, 2, 2)], 2, channels_last=1, dilation=2),
    row(
        "LinearAttention",
        [X, X, (2, 3, 12), (2, 2, 4, 6), -scales(2, 3, 2), scales(2, 3, 2)],
        2,
        q_num_heads=2,
        kv_num_heads=2,
    ),
    row(
        "LinearAttention",
        [X, X, (2, 3, 12), None, -scales(2, 3, 4)],
        2,
        q_num_heads=2,
        kv_num_heads=4,
        update_rule="gated",
    ),
    row("LinearAttention", [(2, 3, 16), X, X], 2, q_num_heads=4, kv_num_heads=2, update_rule="linear", scale=0.3),
    row("LinearAttentionGate", [X, weight(8), weight(8, seed=1), X], 2),
)

REFUSALS = [
    (
        row("RotaryEmbedding", [(2, 3, 32), POSITIONS, COS, SIN], num_heads=2, rotary_embedding_dim=6),
        "two rotated features",
    ),
    (
        row("Attention", [X, WEIGHTS, BIAS, PADDING], num_heads=2),
        "lengths or a mask for 2 samples, 3 queries and 3 keys",
    ),
    (row("Attention", [X, WEIGHTS, BIAS], num_heads=3), "the last of which holds 3 heads"),
    (
        row("MultiHeadAttention", [X, (2, 5, 8), (2, 5, 8)], num_heads=2, unidirectional=1),
        "as many new keys as queries",
    ),
    (row("RotaryEmbedding", [(2, 3, 32), np.int64([14]), COS, SIN]), "an index from 0 to 15, got 16"),
    (grouped(1, 4, [5], total=5), "'in5': expected a last row from 0 to 4, got 5"),
    (grouped(3, 4, [1], total=5), "a last row from 2 to 4, got 1"),
    (grouped(1, 4, [6]), "at most 4 past positions, as the cache has, got 6"),
    (grouped(1, 4, [4], do_rotary=1), "cos_cache and sin_cache"),
    (grouped(1, 4, [4], k_quant_type="PER_TENSOR"), "a kv_cache_bit_width and 1 scales"),
]


def random_grouped(random):
    """A first prompt, a later one, or one token."""
    length, past = pick(random, (4, 0), (3, 2), (1, 5), (1, 1), (1, 0))
    batch, total = 1 if length > 1 and past else pick(random, 1, 2, 3), length + past
    last_rows = [total - 1, *integers(random, 0, total - 1, batch - 1)]
    ids = rarely(random, np.int64(integers(random, 0, 9, batch * length)).reshape(batch, length))
    bias = rarely(random, noise(random, pick(random, 1, batch), pick(random, 1, 4), length, total))
    return grouped(
        *(length, pick(random, past, total + 2), last_rows, COS, SIN, ids, bias, rarely(random, weight(4))),
        do_rotary=pick(random, 0, 1),
        # ONNX Runtime's two kernels put the window of a padding token in different places.
        local_window_size=rarely(random, pick(random, 1, 2, 3)) if min(last_rows) >= length - 1 else None,
        softcap=rarely(random, 1.5),
    )


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


def test_random_grouped_attention_agrees_with_onnx_runtime():
    for case in seeded(random_grouped, 80):
        check(case)


def test_padded_chunks_agree_in_the_rows_that_count():
    case = grouped(3, 6, [4, 1, 2], COS, SIN, *[None] * 7, np.int32([3, 1, 0]), total=6, do_rotary=1)
    ours, theirs = interpret(case.model(), case.feed()), onnx_runtime(case)
    for sample, (count, cached) in enumerate([(3, 5), (1, 2), (0, 3)]):
        assert_same(*([y[sample, :count], k[sample, :, :cached], v[sample, :, :cached]] for y, k, v in (ours, theirs)))


@pytest.mark.parametrize("tokens", range(2, 12))
def test_a_windowed_cache_with_room_keeps_the_rows_that_onnx_runtime_does(tokens):
    case = grouped(2, 5, [tokens - 1], local_window_size=3, sliding_window_cache=1)
    kept = tokens if tokens <= 5 else 3 + tokens % 3
    results = interpret(case.model(), case.feed()), onnx_runtime(case)
    assert_same(*([y, k[:, :, :kept], v[:, :, :kept]] for y, k, v in results))
