"""Paddle's LoD, recurrent, tagging and beam search ops."""

import numpy as np
import pytest
import torch

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Case, check, interpret, numpy
from tests.support.paddle_rows import Lod, rows


def ints(*values, dtype="i8"):
    return np.array(values, dtype)


def tokens(most, *shape):
    return np.random.default_rng([most, *shape]).integers(0, most, shape)


def cudnn_case(layers, is_bidirectional):
    """Paddle runs it only on a GPU, so the oracle is torch's own LSTM with the weights in cuDNN's order."""
    torch.manual_seed(0)
    layer = torch.nn.LSTM(3, 4, layers, bidirectional=is_bidirectional).requires_grad_(False)
    ordered = sorted(layer.named_parameters(), key=lambda each: each[0].startswith("bias"))

    def oracle(x, h, c, _):
        out, last = layer(torch.from_numpy(x), (torch.from_numpy(h), torch.from_numpy(c)))
        return tuple(each.numpy() for each in (out, *last))

    state, flat = (layers * (1 + is_bidirectional), 2, 4), torch.cat([each.flatten() for _, each in ordered]).numpy()
    attrs = {"hidden_size": 4, "num_layers": layers, "is_bidirec": is_bidirectional}
    return Case("paddle.cudnn_lstm", [(5, 2, 3), state, state, flat], attrs, outputs=3, oracle=numpy(oracle))


LOD, GAPS, NESTED = [[0, 2, 6, 7]], [[0, 3, 3, 7]], [[0, 1, 3], [0, 2, 6, 7]]
X, WORDS, LENGTHS = Lod((7, 4), LOD), Lod(tokens(4, 7, 1), LOD), ints(2, 5, 1)
POOLS = "[L.sequence_pool(x, each, pad_value=3.0) for each in 'average sum sqrt max first last'.split()]"
LSTM = (
    "op('lstm', Input=x, Weight=weight(2, 8), Bias=weight(1, {}), outs='Hidden Cell -BatchGate -BatchCellPreAct', {})"
)
LSTMP = (
    "op('lstmp', Input=x, Weight=weight(3, 8), ProjWeight=weight(2, 3), Bias=weight(1, 14), {}, "
    "outs='Projection Cell -BatchGate -BatchCellPreAct -BatchHidden')"
)
GRU = "op('gru', Input=x, Weight=weight(2, 6), outs='Hidden -BatchGate -BatchResetHiddenPrev -BatchHidden', {})"
GRU_UNIT = "op('gru_unit', Input=x, HiddenPrev=y, Weight=weight(2, 6), outs='Hidden Gate ResetHiddenPrev', {})"
CRF = "op('crf_decoding', Emission=x, Transition=weight(6, 4), outs='ViterbiPath:int64', {})"
CRF_COST = (
    "op('linear_chain_crf', Emission=x, Transition=weight(6, 4), Label=y, "
    "outs='LogLikelihood -Alpha -EmissionExps -TransitionExps', {})"
)
PAIRS = tokens(3, 3, 5), tokens(3, 3, 6), LENGTHS, ints(6, 3, 2)
BEAMS = [[0, 2, 4, 6], list(range(7))]
SEARCH = "L.beam_search(x, y, {}, beam_size=3, end_id=0, return_parent_idx=True, is_accumulated={})"
BEAM_INPUTS = Lod(ints([1], [0], [0], [0], [2], [3]), BEAMS), Lod((6, 1), BEAMS)
CHANCES = Lod(np.random.default_rng(0).random((6, 4), "f4"), BEAMS)

CASES = [
    *rows(POOLS, Lod((7, 4), GAPS), on="1"),
    *rows(POOLS, Lod((7, 2, 2), NESTED), on="1"),
    *rows("paddle.static.nn.sequence_pool(x, 'max')", X, on="2"),
    *rows("L.sequence_softmax(x)", Lod((7, 1), LOD), on="1"),
    *rows("L.sequence_reverse(x)", Lod((7, 4), GAPS), on="1"),
    *rows("L.sequence_concat([x, y])", X, Lod((7, 4), GAPS), on="1"),
    *rows("L.sequence_reshape(x, 2)", X, on="1"),
    *rows("L.sequence_slice(x, y, z)", X, ints([0], [1], [0]), ints([1], [3], [1]), on="1"),
    *rows("L.sequence_expand(x, y)", X, Lod((7, 1), GAPS), on="1"),
    *rows("L.sequence_expand(x, y)", (3, 2), Lod((7, 1), NESTED), on="1"),
    *rows("L.sequence_expand(x, y, ref_level=0)", Lod((3, 2), [[0, 2, 3]]), Lod((7, 1), NESTED), on="1"),
    *rows("L.sequence_expand_as(x, y)", (3, 2), X, on="1"),
    *rows("L.sequence_pad(x, weight(1))", Lod((7, 4), GAPS), on="1"),
    *rows("L.sequence_pad(x, weight(4), maxlen=6)", X, on="1"),
    *rows("L.sequence_unpad(x, y), L.sequence_unpad(z, y)", (3, 5, 2), LENGTHS, (3, 5), on="1"),
    *rows(
        "L.sequence_mask(x), L.sequence_mask(x, 3, 'float32'), L.sequence_mask(x, y)",
        LENGTHS,
        ints(6, dtype="i4"),
        on="1",
    ),
    *rows("F.sequence_mask(x), F.sequence_mask(x, 3, 'bool')", LENGTHS),
    *rows("L.sequence_enumerate(x, 3, pad_value=9)", WORDS, on="1"),
    *rows("op('sequence_erase', X=x, tokens=[0, 2])", WORDS, on="1"),
    *rows("op('sequence_erase', X=x, tokens=[1])", Lod(tokens(4, 7, 1), NESTED), on="1"),
    *rows("L.sequence_scatter(x, y, z)", (3, 4), WORDS, Lod((7, 1), LOD), on="1"),
    *rows("[L.sequence_conv(x, 3, 4, padding_start=each, bias_attr=False) for each in (None, 1, -5)]", X, on="1"),
    *rows("L.row_conv(x, 2)", X, on="1"),
    *rows("op('row_conv', X=x, Filter=weight(3, 4))", (2, 5, 4), on="1"),
    *rows(
        "op('sequence_topk_avg_pooling', X=x, ROW=y, COLUMN=z, topks=[1, 3], channel_num=2, outs='Out -pos:int32')",
        *(Lod((22, 1), [[0, 16, 22]]), Lod((5, 1), [[0, 2, 5]]), Lod((5, 1), [[0, 4, 5]])),
        on="1",
    ),
    *rows("L.im2sequence(x, [2, 3], [2, 1], [1, 0, 0, 2])", (2, 2, 5, 4), on="1"),
    *rows("L.im2sequence(x, 2, 1, 0, y, 2)", (2, 2, 5, 4), ints([9, 8], [5, 4], dtype="f4"), on="1"),
    *rows("L.lod_reset(x, target_lod=[0, 4, 7]), L.lod_reset(x, y)", X, Lod((7, 1), NESTED), on="1"),
    *rows("L.lod_reset(x, y=y)", (7, 2), ints(0, 1, 7, dtype="i4"), on="1"),
    *rows("L.lod_append(x, list(range(8)))", X, on="1"),
    *rows(LSTM.format(14, "H0=y, C0=z, is_reverse=True"), Lod((7, 8), LOD), (3, 2), (3, 2), on="12"),
    *rows(LSTM.format(8, "use_peepholes=False, cell_activation='relu'"), Lod((7, 8), GAPS), on="1"),
    *rows(LSTM.format(14, "gate_activation='tanh', candidate_activation='identity'"), Lod((7, 8), LOD), on="1"),
    *rows(LSTMP.format("H0=y, C0=z, cell_clip=0.4, proj_clip=0.3"), Lod((7, 8), LOD), (3, 3), (3, 2), on="1"),
    *rows(LSTMP.format("proj_activation='identity', is_reverse=True"), Lod((7, 8), LOD), on="1"),
    *rows(LSTMP.format("proj_activation='relu'"), Lod((7, 8), LOD), on="1"),
    *rows(GRU.format("Bias=weight(1, 6), H0=y, is_reverse=True"), Lod((7, 6), LOD), (3, 2), on="1"),
    *rows(GRU.format("origin_mode=True, activation='relu'"), Lod((7, 6), GAPS), on="1"),
    *rows(GRU_UNIT.format("Bias=weight(1, 6)"), (3, 6), (3, 2), on="1"),
    *rows(GRU_UNIT.format("origin_mode=True, activation=3"), (3, 6), (3, 2), on="1"),
    *rows("op('lstm_unit', X=x, C_prev=y, forget_bias=0.5, outs='C H')", (3, 8), (3, 2), on="1"),
    cudnn_case(1, False),
    cudnn_case(2, True),
    *rows(CRF.format(""), Lod((7, 4), GAPS), on="1"),
    *rows(CRF.format("Label=y"), X, WORDS, on="1"),
    *rows(CRF.format("Length=y"), (3, 5, 4), LENGTHS[:, None], on="12"),
    *rows(CRF.format("Length=y, Label=z"), (3, 5, 4), LENGTHS[:, None], tokens(4, 3, 5), on="1"),
    *rows(CRF_COST.format(""), X, WORDS, on="1"),
    *rows(CRF_COST.format("Length=z"), (3, 5, 4), tokens(4, 3, 5), LENGTHS[:, None], on="1"),
    *rows("paddle.text.viterbi_decode(x, weight(4, 4), y)", (3, 6, 4), LENGTHS),
    *rows("paddle.text.viterbi_decode(x, weight(4, 4), y, False)", (3, 5, 4), LENGTHS),
    *rows("L.warpctc(x, y, blank=3)", X, Lod(ints([1], [2], [2], [0], dtype="i4"), [[0, 1, 3, 4]]), on="1"),
    *rows(
        "F.ctc_loss(x, y, z, u, reduction='none')",
        *((5, 3, 4), ints([1, 1], [2, 3], [3, 1], dtype="i4"), ints(3, 5, 1), ints(2, 2, 1)),
    ),
    *rows("op('ctc_align', Input=x, blank=1, outs='Output')", Lod(ints(2, 2, 2, 1, 2, 2, 3)[:, None], LOD), on="1"),
    *rows("op('ctc_align', Input=x, merge_repeated=False, outs='Output')", WORDS, on="1"),
    *rows(
        "op('ctc_align', Input=x, InputLength=y, padding_value=7, outs='Output OutputLength')",
        *(tokens(3, 3, 5), LENGTHS[:, None]),
        on="12",
    ),
    *rows("C.ctc_align(x, y, 0, True, 7)", tokens(3, 3, 5), LENGTHS[:, None], on="3"),
    *rows("L.edit_distance(x, y, normalized=False)", WORDS, Lod(tokens(3, 7, 1), GAPS), on="1"),
    *rows("F.loss.edit_distance(x, y, input_length=z, label_length=u)", *PAIRS, on="2"),
    *rows("C.edit_distance(x, y, z, u, False)", *PAIRS, on="3"),
    *rows(SEARCH.format("u, z", True), *BEAM_INPUTS, Lod((6, 4), BEAMS), Lod(tokens(9, 6, 4), BEAMS), on="1"),
    *rows(SEARCH.format("None, z", False), *BEAM_INPUTS, CHANCES, on="1"),
    *rows("F.gather_tree(x, y)", tokens(9, 4, 2, 3), tokens(3, 4, 2, 3)),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_paddle(case):
    check(case)


def first_row(code):
    return next(case for case in CASES if code in getattr(case, "code", ""))


def test_an_alignment_of_only_blanks_gives_minus_one():
    case = first_row("blank=1, outs='Output'")
    tokens, offsets = interpret(case.model(), case.feed() | {"in0": np.ones((7, 1), "i8")})
    assert (tokens.tolist(), offsets.tolist()) == ([[-1]], [0, 0, 0, 1])


@pytest.mark.parametrize(
    ("code", "name", "value", "message"),
    [
        ("sequence_scatter", "in1", np.full((7, 1), 4), "an index from 0 to 3"),
        ("viterbi_decode", "in1", ints(2, 7, 1), "a length from 0 to 6"),
        ("gather_tree", "in1", np.full((4, 2, 3), 3), "an index from 0 to 2"),
        ("L.lod_reset(x, y=y)", "in1", ints(0, 9, 7, dtype="i4"), "offsets that rise from 0 to 7"),
    ],
)
def test_values_out_of_range_are_refused(code, name, value, message):
    case = first_row(code)
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed() | {name: value})
