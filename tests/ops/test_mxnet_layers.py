"""MXNet's layers, against its recorded answers."""

import numpy as np
import pytest
import torch

from graphmill.ops.mxnet import convolution, layers, pooling, recurrent
from graphmill.ops.registry import find_op
from tests.support.cases import Const, assert_same
from tests.support.mxnet_rows import Row, Stored, check, numbers, row

MAPS, LINE, CUBE, STEPS = (2, 4, 5, 6), (2, 3, 7), (1, 2, 4, 5, 4), (4, 3, 2)
POSITIVE, LENGTHS = numbers(4, low=0.5), [4.0, 1.0, 2.0]
STATISTICS = [(4,), (4,), (4,), Const(POSITIVE)]
WINDOW = {"kernel": (3, 2), "stride": (2, 1), "pad": (1, 2), "dilate": (1, 2)}
LABELS = [[1.0, 2.0, 2.0], [3.0, 0.0, 0.0], [0.0, 0.0, 0.0]]


def recurrent_row(mode, gates, layers=1, directions=1, projection=None, **attrs):
    width, size = projection or 5, 0
    for layer in range(layers):
        size += directions * (gates * 5 * ((directions * width if layer else 2) + width + 2) + 5 * (projection or 0))
    states = [(layers * directions, 3, width), *[(layers * directions, 3, 5)] * (mode == "lstm")]
    attrs |= {"bidirectional": directions == 2, "projection_size": projection}
    attrs |= {"mode": mode, "state_size": 5, "num_layers": layers}
    return Row("RNN", [STEPS, Const(numbers(size) / 4), *states], attrs, mkldnn=True)


CASES = [
    row("Convolution", MAPS, (6, 2, 3, 2), (6,), num_filter=6, num_group=2, **WINDOW),
    row("Convolution", LINE, (2, 3, 3), kernel=(3,), num_filter=2, no_bias=True, layout="NCW"),
    row("Convolution", CUBE, (3, 2, 2, 2, 2), (3,), kernel=(2, 2, 2), num_filter=3, stride=(), pad=()),
    row("Convolution_v1", MAPS, (3, 4, 3, 3), (3,), kernel=(3, 3), num_filter=3, pad=(1, 0)),
    row("Deconvolution", MAPS, (4, 3, 3, 2), num_filter=6, num_group=2, adj=(1, 0), **WINDOW),
    row("Deconvolution", LINE, (3, 2, 4), (2,), kernel=(4,), stride=(3,), num_filter=2, no_bias=False),
    *[
        row(
            "Deconvolution", MAPS, (4, 2, 3, 3), kernel=(3, 3), stride=(2, 2), pad=(1, 1), num_filter=2, target_shape=to
        )
        for to in ((10, 9), (8, 13), (0, 0))
    ],
    row("im2col", MAPS, **WINDOW),
    row("col2im", (2, 12, 24), output_size=(5, 6), **WINDOW),
    row(
        "_contrib_DeformableConvolution",
        MAPS,
        (2, 24, 3, 8),
        (2, 2, 3, 2),
        (2,),
        num_filter=2,
        num_group=2,
        num_deformable_group=2,
        **WINDOW,
    ),
    row(
        "_contrib_ModulatedDeformableConvolution",
        MAPS,
        (2, 12, 3, 8),
        (2, 6, 3, 8),
        (3, 4, 3, 2),
        num_filter=3,
        no_bias=True,
        **WINDOW,
    ),
    row("FullyConnected", LINE, (4, 21), (4,), num_hidden=4),
    row("FullyConnected", LINE, (4, 7), num_hidden=4, no_bias=True, flatten=False),
    row("FullyConnected", (3,), (4, 1), (4,), num_hidden=4),
    row("Embedding", [[0.0, 2.9], [-3.0, 9.0]], (4, 3), input_dim=4, output_dim=3),
    row("_contrib_SparseEmbedding", [3.0, 1.0], Stored((4, 3), "row_sparse"), input_dim=4, output_dim=3),
    row("Embedding", np.array([3, 1], "i4"), (4, 3), input_dim=4, output_dim=3),
    *[row("Activation", LINE, act_type=kind) for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")],
    *[row("LeakyReLU", LINE, act_type=kind) for kind in ("leaky", "elu", "selu", "gelu")],
    *[row("LeakyReLU", LINE, slopes, act_type="prelu") for slopes in ((3,), (1,))],
    row("LeakyReLU", (5,), (5,), act_type="prelu"),
    row("Dropout", LINE, p=0.3),
    Row("Dropout", [np.ones((2000, 2), "f4")], {"p": 0.3, "mode": "always"}, draws=0),
    Row("Dropout", [np.ones((2000, 2), "f4")], {"p": 0.3, "mode": "always", "axes": (0,)}, runs=200),
    *[
        row(op, LINE, **more)
        for op in ("softmax", "log_softmax", "softmin")
        for more in ({}, {"axis": 1, "temperature": 2})
    ],
    row("softmax", LINE, dtype="float16"),
    row("softmax", LINE, np.array([[7, 0, 2], [1, 3, 6]], "i4"), use_length=True),
    row("softmax", STEPS, np.array([[1, 4], [2, 3], [4, 1]], "i4"), use_length=True, axis=0),
    *[row("SoftmaxActivation", MAPS, mode=mode) for mode in ("instance", "channel")],
    *[row("amp_cast", each, dtype="float16") for each in (LINE, np.arange(3, dtype="i4"))],
    *[row("amp_multicast", numbers(2, dtype="f2"), (3,), num_outputs=2, cast_narrow=each) for each in (False, True)],
    *[
        row("Pooling", MAPS, pool_type=kind, pooling_convention=convention, **window)
        for kind in ("max", "avg", "sum")
        for convention in ("valid", "full")
        for window in (
            {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1)},
            {"kernel": (2, 2), "stride": (3, 3), "pad": (1, 1)},
            {"kernel": (2, 3), "stride": (2, 2), "pad": (0, 2), "count_include_pad": False},
        )
    ],
    *[row("Pooling", MAPS, pool_type="lp", p_value=p, kernel=(2, 2)) for p in (1, 2, 3)],
    *[row("Pooling", CUBE, pool_type=kind, global_pool=True, p_value=2) for kind in ("max", "avg", "sum", "lp")],
    row("Pooling", LINE, kernel=(3,), stride=(2,), pad=(0,), pooling_convention="full"),
    row("Pooling", CUBE, kernel=(2, 2, 3), stride=(2, 2, 2), pool_type="avg", pooling_convention="full"),
    row("Pooling", MAPS, kernel=(2, 2), layout="NHWC"),
    *[
        row("Pooling_v1", MAPS, pool_type=kind, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pooling_convention="full")
        for kind in ("max", "avg", "sum")
    ],
    row("Pooling_v1", MAPS, pool_type="avg", kernel=(1, 1), global_pool=True),
    *[row("_contrib_AdaptiveAvgPooling2D", MAPS, output_size=size) for size in ((), 3, (2, 7))],
    *[
        row(op, MAPS, *STATISTICS, **more)
        for op in ("BatchNorm", "BatchNorm_v1")
        for more in ({}, {"fix_gamma": False, "eps": 0.5, "output_mean_var": True})
    ],
    row("BatchNorm", CUBE, *STATISTICS, axis=-1, fix_gamma=False),
    Row("_contrib_BatchNormWithReLU", [MAPS, *STATISTICS], {"fix_gamma": False}, mkldnn=True),
    row("_contrib_SyncBatchNorm", (3, 4), *STATISTICS, key="layer", fix_gamma=False),
    row("LayerNorm", LINE, (7,), (7,)),
    row("LayerNorm", LINE, (3,), (3,), axis=1, eps=0.5, output_mean_var=True),
    row("GroupNorm", MAPS, (2,), (2,), num_groups=2, output_mean_var=True),
    row("InstanceNorm", MAPS, (4,), (4,)),
    *[row("L2Normalization", MAPS, mode=mode, eps=0.5) for mode in ("instance", "channel", "spatial")],
    row("LRN", MAPS, nsize=3, alpha=0.5),
    row("SoftmaxOutput", LINE, (2, 3)),
    row("SoftmaxOutput", LINE, (2, 7), multi_output=True),
    row("SoftmaxOutput", LINE, (2, 3), preserve_shape=True),
    *[row(f"{kind}RegressionOutput", (2, 3), (2, 3)) for kind in ("Linear", "MAE", "Logistic")],
    row("SVMOutput", (2, 3), (2,)),
    row("MakeLoss", LINE, grad_scale=2),
    row("IdentityAttachKLSparseReg", (2, 3), (3,)),
    row("softmax_cross_entropy", [[1.0, 2.0], [40.0, -3.0], [0.5, 0.0]], [0.0, 1.0, 1.0]),
    row("CTCLoss", (5, 3, 4), Const(LABELS)),
    row("CTCLoss", (5, 3, 4), Const(np.array(LABELS, "f4") - 1), blank_label="last"),
    row("CTCLoss", (5, 3, 4), Const(LABELS), Const([3.0, 2.0, 4.0]), use_data_lengths=True),
    row("CTCLoss", (5, 3, 4), Const(LABELS), Const([2.0, 1.0, 0.0]), use_label_lengths=True),
    recurrent_row("lstm", 4),
    recurrent_row("lstm", 4, 2, 2, state_outputs=True),
    recurrent_row("lstm", 4, 2, 2, 3, state_outputs=True),
    recurrent_row("gru", 3, 2, 2, state_outputs=True),
    recurrent_row("rnn_relu", 1, 1, 2, state_outputs=True),
    recurrent_row("rnn_tanh", 1, 2, state_outputs=True, p=0.5),
    *[row(op, STEPS) for op in ("SequenceMask", "SequenceLast", "SequenceReverse")],
    *[row(op, STEPS, LENGTHS, use_sequence_length=True) for op in ("SequenceMask", "SequenceLast", "SequenceReverse")],
    row("SequenceMask", (3, 4), LENGTHS, use_sequence_length=True, axis=1, value=-1.5),
    row("SequenceLast", (3, 4, 2), LENGTHS, use_sequence_length=True, axis=1),
    *[row("UpSampling", MAPS, scale=scale, sample_type="nearest", num_args=1) for scale in (2, 3)],
    *[
        row("UpSampling", (1, 2, 2, 3), (1, 2, 4, 6), scale=2, sample_type="nearest", num_args=2, multi_input_mode=mode)
        for mode in ("concat", "sum")
    ],
    *[
        row("UpSampling", MAPS, (4, 1, size, size), scale=scale, sample_type="bilinear", num_filter=4, num_args=2)
        for scale, size in ((2, 4), (3, 5))
    ],
    *[
        row("_contrib_BilinearResize2D", MAPS, **more)
        for more in (
            {"height": 8, "width": 3},
            {"height": 1, "width": 9, "align_corners": False},
            {"scale_height": 1.5, "scale_width": 0.7, "align_corners": False},
            {"scale_height": 2, "scale_width": 2, "mode": "odd_scale"},
            *({"mode": f"to_{parity}_{way}"} for parity in ("odd", "even") for way in ("up", "down")),
        )
    ],
    row("_contrib_BilinearResize2D", MAPS, (1, 1, 3, 9), mode="like"),
    row("Crop", MAPS, (1, 1, 2, 3), num_args=2, offset=(1, 2)),
    row("Crop", MAPS, num_args=1, h_w=(2, 3), center_crop=True),
    *[
        row("Pad", MAPS, mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 3, 0), constant_value=1.5)
        for mode in ("constant", "edge", "reflect")
    ],
    row("GridGenerator", (2, 6), transform_type="affine", target_shape=(3, 4)),
    row("GridGenerator", (2, 2, 3, 4), transform_type="warp"),
    row("BilinearSampler", MAPS, (2, 2, 3, 4)),
    row("SpatialTransformer", MAPS, (2, 6), target_shape=(3, 4), transform_type="affine", sampler_type="bilinear"),
    row("Correlation", MAPS, MAPS, pad_size=1),
    row(
        "Correlation",
        MAPS,
        MAPS,
        kernel_size=3,
        max_displacement=3,
        stride1=2,
        stride2=2,
        pad_size=4,
        is_multiply=False,
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mxnet(case):
    check(case)


@pytest.mark.parametrize("case", [case for case in CASES if find_op(case.op, {}).parameters], ids=str)
def test_the_shapes_that_parameters_are_given_are_those_that_mxnet_took(case):
    op = find_op(case.op, {})
    given = {name: slot.default for name, slot in op.slots.items()}
    given |= {name: op.dialect.read_attribute(op.slots[name], text) for name, text in case.attrs.items()}
    inputs = [name for name, slot in op.slots.items() if slot.feedable]
    present = [name for name in inputs if all(given[key] in values for key, values in op.when.get(name, {}).items())]
    given |= dict(zip(present, case.arrays.values(), strict=False))
    is_free = case.attrs.get("act_type") == "prelu" and given["gamma"].shape != (3,)
    for name in () if is_free else op.parameters.keys() & present:
        assert tuple(op.parameters[name](given)) == given[name].shape


def test_rrelu_has_its_mean_slope():
    y, slopes = layers.leaky_relu(torch.tensor([-2.0, 3.0]), act_type="rrelu", lower_bound=0.25, upper_bound=0.75)
    assert (y.tolist(), slopes.tolist()) == ([-1, 3], [0.5, 0.5])


def test_same_pooling_has_a_window_for_every_stride():
    x = torch.tensor([[[1.0, 5, 2, 3, 0, -1, -4]]])
    assert pooling.pooling(x, kernel=[3], stride=[2], pooling_convention="same").tolist() == [[[5, 3, 0, -4]]]


# MXNet has these only on a GPU.
def test_channels_last_is_the_same_convolution():
    case = CASES[0]
    data, weight, bias = map(torch.from_numpy, case.arrays.values())
    settings = {name: list(value) for name, value in WINDOW.items()} | {"num_filter": 6, "num_group": 2}
    y = convolution.convolution(data.movedim(1, -1), weight.movedim(1, -1), bias, layout="NHWC", **settings)
    assert_same([y.movedim(-1, 1).numpy()], case.oracle())


@pytest.mark.parametrize("projection", [0, 3])
def test_sequence_lengths_agree_with_packed_sequences(projection):
    torch.manual_seed(0)
    lstm, x = torch.nn.LSTM(2, 5, bidirectional=True, proj_size=projection).requires_grad_(False), torch.randn(STEPS)
    flat = torch.cat([each.flatten() for kind in "wb" for name, each in lstm.named_parameters() if name[0] == kind])
    states, lengths = (torch.randn(2, 3, projection or 5), torch.randn(2, 3, 5)), torch.tensor(LENGTHS)
    packed, lasts = lstm(torch.nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False), states)
    sizes = {"state_size": 5, "num_layers": 1, "projection_size": projection or None}
    got = recurrent.rnn(x, flat, *states, lengths, mode="lstm", bidirectional=True, state_outputs=True, **sizes)
    assert_same(got, [torch.nn.utils.rnn.pad_packed_sequence(packed)[0], *lasts])


def test_a_clipped_cell_stays_in_its_range():
    """Every gate is open and every candidate is 1, so the cell would count the steps."""
    flat, zero = torch.cat([torch.zeros(8), torch.full((8,), 20.0)]), torch.zeros(1, 1, 1)
    clip = {"lstm_state_clip_min": -2.5, "lstm_state_clip_max": 2.5}
    [y] = recurrent.rnn(torch.zeros(4, 1, 1), flat, zero, zero, mode="lstm", state_size=1, num_layers=1, **clip)
    assert_same([y.flatten()], [np.tanh(np.array([1, 2, 2.5, 2.5], "f4"))])
