"""Makes small models with MXNet 1.9.1, and records its answers. It runs under MXNet's own Python:

    python record.py FOLDER [NAME ...]
    tar -C FOLDER -cJf made.tar.xz .

A case is `model/`, `case.json` with its tolerance, and one `run*.npz` per request. An int8 case also has
`inner.npz`, with every value that its first request computes.
"""

# ruff: noqa: B905 (its Python has no strict zip)

import json
import logging
import os
import sys
from pathlib import Path

os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"  # only the models that ask for it are fused

import mxnet as mx
import numpy as np
from mxnet.contrib import quantization
from mxnet.gluon import nn
from mxnet.gluon.model_zoo import vision

S = mx.sym
RANDOM = np.random.RandomState(0)
MODELS = {}


def model(function):
    MODELS[function.__name__] = function
    return function


def noise(*shape):
    """Few distinct values, so that the files compress."""
    return (RANDOM.randint(-8, 9, shape) / 8).astype("f4")


def images(*shapes):
    return [{"data": noise(*shape)} for shape in shapes]


def tokens(*shapes):
    return [{"data": RANDOM.randint(0, 20, shape).astype("f4")} for shape in shapes]


def weight(name, shape):
    if name.endswith(("_var", "gamma")):
        return noise(*shape) / 4 + 1
    return noise(*shape) * 2.0 ** np.round(np.log2(2 / np.sqrt(np.prod(shape[1:]) if len(shape) > 1 else 64)))


def with_weights(symbol, feed):
    shapes, _, aux_shapes = symbol.infer_shape(**{name: array.shape for name, array in feed.items()})
    return [
        {name: mx.nd.array(weight(name, shape)) for name, shape in pairs if name not in feed and "label" not in name}
        for pairs in (zip(symbol.list_arguments(), shapes), zip(symbol.list_auxiliary_states(), aux_shapes))
    ]


def checkpoint(folder, symbol, feeds, weights=None):
    mx.model.save_checkpoint(str(folder / "net"), 7, symbol, *(weights or with_weights(symbol, feeds[0])))
    return feeds


def export(folder, net, feeds):
    array = mx.np.array if mx.is_np_array() else mx.nd.array
    net.initialize()
    net.hybridize()
    net(*(array(each, dtype=each.dtype) for each in feeds[0].values()))
    for name, parameter in net.collect_params().items():
        parameter.set_data(array(weight(name, parameter.shape)))
    net.export(str(folder / "net"))
    return feeds


def quantized(folder, symbol, feeds, **options):
    data = np.concatenate([feeds[0]["data"], *(noise(*feeds[0]["data"].shape) for _ in range(7))])
    args, aux = with_weights(symbol, feeds[0])
    # Without VNNI, MKLDNN adds pairs of products in 16 bits, which saturate. So one of each pair is zero.
    for name, array in args.items():
        if name.endswith(("weight", "parameters")):
            values = array.asnumpy()
            np.atleast_2d(values)[:, 1::2] = 0
            array[:] = values
    symbol, *weights = quantization.quantize_model_mkldnn(
        symbol,
        args,
        aux,
        label_names=(),
        calib_data=mx.io.NDArrayIter(data, batch_size=len(feeds[0]["data"])),
        **{"calib_mode": "naive", "quantized_dtype": "auto", "logger": logging, **options},
    )
    return checkpoint(folder, symbol, feeds, weights)


def block(x, filters, size=3, stride=1, act="relu", **options):
    window = {"kernel": (size, size), "pad": (size // 2,) * 2, "stride": (stride, stride)}
    x = S.BatchNorm(S.Convolution(x, num_filter=filters, no_bias=True, **window, **options), fix_gamma=False)
    return S.Activation(x, act_type=act) if act else x


@model
def resnet_v2(folder):
    net = vision.ResNetV2(vision.BottleneckV2, [1, 1], [8, 16, 32], classes=5)
    return export(folder, net, images((2, 3, 33, 32), (1, 3, 20, 41)))


@model
def densenet(folder):
    return export(folder, vision.DenseNet(4, 2, [2, 1], 2, 0.2, classes=5), images((1, 3, 56, 56), (2, 3, 57, 58)))


@model
def word_model(folder):
    net = nn.HybridSequential()
    net.add(nn.Embedding(20, 6), nn.Dropout(0.5), mx.gluon.rnn.LSTM(6, 2, dropout=0.5), nn.Dense(20, flatten=False))
    return export(folder, net, tokens((5, 3), (2, 1)))


@model
def bucketed_cells(folder):
    """The label passes through a Reshape, and every cell starts from zeros of no batch size."""
    cells = mx.rnn.SequentialRNNCell()
    cells.add(mx.rnn.BidirectionalCell(mx.rnn.LSTMCell(3, "left_"), mx.rnn.GRUCell(3, "right_")))
    cells.add(mx.rnn.ResidualCell(mx.rnn.RNNCell(6, prefix="plain_")))
    cells.add(mx.rnn.DropoutCell(0.5))
    cells.add(mx.rnn.ZoneoutCell(mx.rnn.LSTMCell(4, "last_"), 0.25, 0.25))
    steps, states = cells.unroll(3, S.Embedding(S.var("data"), input_dim=20, output_dim=5), merge_outputs=True)
    scores = S.FullyConnected(S.Reshape(steps, shape=(-1, 4)), num_hidden=20)
    head = S.SoftmaxOutput(scores, S.Reshape(S.var("softmax_label"), shape=(-1,)), name="softmax")
    symbol, feeds = S.Group([head, states[-1]]), tokens((2, 3), (5, 3))
    return checkpoint(folder, symbol, feeds, with_weights(symbol, {**feeds[0], "softmax_label": feeds[0]["data"]}))


@model
def convolutional_lstm(folder):
    cell = mx.rnn.ConvLSTMCell((2, 2, 5, 5), 3)
    steps, states = cell.unroll(2, S.var("data"), merge_outputs=True)
    return checkpoint(folder, S.Group([steps, *states]), images((2, 2, 2, 5, 5), (3, 2, 2, 5, 5)))


@model
def loop_from_zeros(folder):
    cell = mx.rnn.LSTMCell(4)
    steps, states = S.contrib.foreach(cell, S.var("data"), cell.begin_state())
    feeds, shapes = images((4, 2, 3), (2, 5, 3)), {"i2h_weight": (16, 3), "h2h_weight": (16, 4)}
    names = [name for name in steps.list_arguments() if name != "data"]
    weights = {name: mx.nd.array(weight(name, shapes.get(name[5:], (16,)))) for name in names}
    return checkpoint(folder, S.Group([steps, *states]), feeds, (weights, {}))


@model
def nested_loops(folder):
    def row(pair, total):
        squares, _ = S.contrib.foreach(lambda x, state: (x * x + state, state + x), S.stack(*pair), total)
        return [pair[1] - total, squares], total * pair[0]

    data = S.var("data")
    steps, total = S.contrib.foreach(row, [data, S.cos(data)], S.mean(data, axis=0))
    weights = {"scale": mx.nd.array([0.5])}
    scaled = S.broadcast_mul(total, S.var("scale"))
    return checkpoint(folder, S.Group([*steps, scaled]), images((5, 2), (3, 4)), (weights, {}))


def proposals(features, batched):
    scores = S.Reshape(S.Convolution(features, kernel=(1, 1), num_filter=8), shape=(0, 2, -1, 0))
    scores = S.Reshape(S.SoftmaxActivation(scores, mode="channel"), shape=(0, 8, -1, 0))
    moves = S.Convolution(features, kernel=(1, 1), num_filter=16) / 4
    return (S.contrib.MultiProposal if batched else S.contrib.Proposal)(
        scores, moves, S.var("im_info"), feature_stride=4, scales=(2, 4), ratios=(0.5, 2),
        rpn_pre_nms_top_n=60, rpn_post_nms_top_n=6, rpn_min_size=2,
    )  # fmt: skip


def scenes(*shapes):
    return [{"data": noise(*shape), "im_info": np.array([[*shape[2:], 1]] * shape[0], "f4")} for shape in shapes]


@model
def faster_rcnn(folder):
    features = block(block(S.var("data"), 4, stride=2), 6, stride=2, act="tanh")
    regions = proposals(features, batched=False)
    hidden = S.FullyConnected(S.ROIPooling(features, regions, (3, 3), 0.25), num_hidden=8)
    classes = S.SoftmaxOutput(S.FullyConnected(hidden, num_hidden=3), name="cls_prob", normalization="batch")
    return checkpoint(folder, S.Group([regions, classes]), scenes((1, 3, 32, 40), (1, 3, 28, 24)))


@model
def deformable_rfcn(folder):
    x = block(block(S.var("data"), 4, stride=2), 4, stride=2, act="tanh")
    window = {"kernel": (3, 3), "pad": (2, 2), "dilate": (2, 2)}
    x = S.contrib.DeformableConvolution(x, S.Convolution(x, num_filter=18, **window), num_filter=4, **window)
    regions, maps = proposals(x, batched=True), S.Convolution(x, kernel=(1, 1), num_filter=16)
    bins = {"spatial_scale": 0.25, "group_size": 2, "pooled_size": 2, "output_dim": 4}
    moves = S.contrib.PSROIPooling(maps, regions, **bins)
    pooled = S.contrib.DeformablePSROIPooling(maps, regions, moves, sample_per_part=2, trans_std=0.1, **bins)
    votes = S.Pooling(pooled, pool_type="avg", global_pool=True, kernel=(2, 2))
    return checkpoint(folder, S.Group([regions, votes]), scenes((2, 3, 24, 32), (1, 3, 28, 24)))


@model
def fcn(folder):
    data, window = S.var("data"), {"kernel": (2, 2), "stride": (2, 2), "pooling_convention": "full"}
    fine = S.Pooling(S.relu(S.Convolution(data, kernel=(3, 3), pad=(9, 9), num_filter=4)), **window)
    coarse = S.LRN(S.Pooling(block(fine, 3), **window), nsize=3)
    grown = S.Deconvolution(coarse, kernel=(4, 4), stride=(2, 2), adj=(1, 1), num_filter=3)
    skip = S.Convolution(fine, kernel=(1, 1), num_filter=3)
    joined = S.UpSampling(S.Crop(grown, skip, offset=(1, 1)) + skip, scale=2, num_filter=3, sample_type="bilinear")
    head = S.SoftmaxOutput(S.Crop(joined, data, center_crop=True), multi_output=True, use_ignore=True, name="softmax")
    return checkpoint(folder, head, images((1, 3, 9, 12), (2, 3, 7, 6)))


@model
def yolo_head(folder):
    fine = block(S.var("data"), 4, stride=2)
    coarse = S.LeakyReLU(block(fine, 4, stride=2, act=None), slope=0.1)
    grown = S.slice_like(coarse.repeat(axis=-1, repeats=2).repeat(axis=-2, repeats=2), fine, axes=(2, 3))
    rows = S.Convolution(S.concat(grown, fine), kernel=(1, 1), num_filter=6).reshape((0, 0, -1)).transpose((0, 2, 1))
    kind, score, box = (rows.slice_axis(axis=-1, begin=begin, end=end) for begin, end in ((0, 1), (1, 2), (2, 6)))
    found = S.concat(kind > 0, S.sigmoid(score), S.sigmoid(box), dim=-1)
    best = S.contrib.box_nms(found, overlap_thresh=0.6, valid_thresh=0.3, topk=20, id_index=0, in_format="center")
    return checkpoint(folder, best.slice_axis(axis=1, begin=0, end=10), images((2, 3, 13, 10), (1, 3, 9, 16)))


@model
def text_reader(folder):
    """A spatial transformer, a convolution and a bidirectional GRU over the columns."""
    data = S.var("data")
    theta = S.FullyConnected(S.contrib.AdaptiveAvgPooling2D(data, output_size=2), num_hidden=6)
    x = S.SpatialTransformer(data, theta, target_shape=(4, 8), transform_type="affine", sampler_type="bilinear")
    columns = S.transpose(block(x, 2).reshape((0, -3, 0)), axes=(2, 0, 1))
    steps, _ = mx.rnn.FusedRNNCell(3, 2, "gru", bidirectional=True).unroll(8, columns, layout="TNC", merge_outputs=True)
    head = S.log_softmax(S.FullyConnected(steps, num_hidden=5, flatten=False))
    return checkpoint(folder, head, images((2, 1, 8, 12), (3, 1, 5, 20)))


def residual_net():
    x = block(S.var("data"), 8)
    x = S.relu(x + block(block(x, 8), 8, act=None))
    x = S.concat(S.clip(block(x, 8, num_group=8, act=None), 0, 6), block(x, 8, size=1, act=None))
    x = S.Pooling(S.Activation(S.BatchNorm(x), act_type="relu"), kernel=(2, 2), stride=(2, 2), pool_type="avg")
    x = S.Pooling(block(x, 8), pool_type="avg", global_pool=True, kernel=(1, 1))
    return S.FullyConnected(S.Activation(S.FullyConnected(S.flatten(x), num_hidden=8), act_type="relu"), num_hidden=5)


def fused(folder, symbol, feeds, backend):
    return checkpoint(folder, symbol.get_backend_symbol(backend), feeds, with_weights(symbol, feeds[0]))


@model
def fused_residuals(folder):
    return fused(folder, residual_net(), images((2, 3, 8, 8), (1, 3, 10, 6)), "MKLDNN")


@model
def int8_from_1_4(folder):
    """That version could fuse no activation but ReLU, and named its attributes so."""
    x = block(S.abs(S.var("data")), 8)  # for signed data, MKLDNN without VNNI drops a bit of each weight
    x = S.Activation(x + block(block(x, 8), 8, act=None), act_type="relu")
    x = S.FullyConnected(S.Pooling(x, pool_type="avg", global_pool=True, kernel=(1, 1)), num_hidden=8)
    head = S.FullyConnected(S.Activation(x, act_type="relu"), num_hidden=5)
    feeds, path = quantized(folder, head, images((2, 3, 8, 8), (1, 3, 10, 6))), folder / "net-symbol.json"
    text = path.read_text().replace('"with_postsum_act"', '"with_postsum_relu"')
    path.write_text(text.replace('"with_act"', '"with_relu"').replace('"with_eltwise"', '"with_relu"'))
    return feeds


@model
def stray_attributes(folder):
    """Ops with no attributes take any, and ignore them: these zeros and ones are float32."""
    x = S.flatten(S.relu(block(S.var("data"), 2, act=None), act_type="tanh"), axis=2)
    joined = S.concat(S.broadcast_add(x, S.ones_like(x, dtype="int64"), axis=1), S.zeros_like(x, dtype="int32"))
    head = S.LogisticRegressionOutput(joined, name="out", normalization="batch", lr_mult=2)
    return checkpoint(folder, head, images((2, 3, 2, 3), (1, 3, 4, 2)))


@model
def int8_full(folder):
    return quantized(folder, residual_net(), images((2, 3, 8, 8), (1, 3, 10, 6)), quantize_mode="full")


@model
def int8_by_channel(folder):
    feeds = images((2, 3, 8, 8), (1, 3, 10, 6))
    return quantized(folder, residual_net(), feeds, quantize_granularity="channel-wise")


@model
def int8_uncalibrated(folder):
    x = S.Pooling(block(block(S.var("data"), 8), 8), pool_type="avg", global_pool=True, kernel=(1, 1))
    return quantized(folder, S.FullyConnected(x, num_hidden=5), images((2, 3, 8, 8), (1, 3, 10, 6)), calib_mode="none")


def attention():
    joined = S.FullyConnected(S.var("data"), num_hidden=24, flatten=False)
    shares = S.softmax(S.contrib.interleaved_matmul_selfatt_qk(joined, heads=2))
    mixed = S.contrib.interleaved_matmul_selfatt_valatt(joined, shares, heads=2)
    return S.LeakyReLU(S.FullyConnected(mixed, num_hidden=8, flatten=False), act_type="gelu")


@model
def fused_attention(folder):
    return fused(folder, attention(), images((4, 2, 8), (3, 1, 8)), "MKLDNN")


@model
def int8_attention(folder):
    return quantized(folder, attention(), images((4, 2, 8), (3, 1, 8)))


@model
def int8_lstm(folder):
    steps, _ = mx.rnn.FusedRNNCell(4).unroll(4, S.var("data"), layout="TNC", merge_outputs=True)
    return quantized(folder, steps, images((4, 2, 6), (3, 1, 6)), quantize_mode="full")


@model
def numpy_tagger(folder):
    class Tagger(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.table, self.norm, self.dense = nn.Embedding(20, 4), nn.LayerNorm(), nn.Dense(3, flatten=False)
            self.lstm = mx.gluon.rnn.LSTM(3, bidirectional=True, input_size=4)

        def hybrid_forward(self, F, words, hidden, cell):
            x = self.norm(self.lstm(self.table(words), [hidden, cell])[0])
            scores = F.npx.log_softmax(self.dense(F.npx.leaky_relu(x, act_type="elu")))
            return scores, F.np.argmax(scores, axis=-1), F.np.mean(scores)

    mx.npx.set_np()
    feeds = [
        {"data0": words["data"].astype("i4"), "data1": noise(2, batch, 3), "data2": noise(2, batch, 3)}
        for words, batch in zip(tokens((4, 2), (3, 1)), (2, 1))
    ]
    return export(folder, Tagger(), feeds)


def answers(folder, feed, inner=False):
    """From the saved files."""
    symbol = S.load(str(folder / "net-symbol.json"))
    symbol = symbol.get_internals() if inner else symbol
    given = {key[4:]: array for key, array in mx.nd.load(str(next(folder.glob("*.params")))).items()}
    given.update((name, mx.nd.array(array, dtype=array.dtype)) for name, array in feed.items())
    if "softmax_label" in symbol.list_arguments() and feed["data"].ndim == 2:
        given["softmax_label"] = given["data"]
    if labels := [name for name in symbol.list_arguments() if name not in given]:
        shapes = symbol.infer_shape(**{name: array.shape for name, array in feed.items()})[0]
        given.update((name, mx.nd.zeros(shapes[symbol.list_arguments().index(name)])) for name in labels)
    args, aux = ([given[name] for name in names] for names in (symbol.list_arguments(), symbol.list_auxiliary_states()))
    outputs = symbol.bind(mx.cpu(), args, aux_states=aux, grad_req="null").forward()
    return symbol.list_outputs(), [each.asnumpy() for each in outputs]


def record(folder, make):
    (folder / "model").mkdir(parents=True, exist_ok=True)
    RANDOM.seed(0)
    with mx.name.NameManager():
        feeds, largest = make(folder / "model"), 0.0
    for number, feed in enumerate(feeds):
        names, outputs = answers(folder / "model", feed)
        arrays = {f"in:{name}": array for name, array in feed.items()}
        np.savez(folder / f"run{number}.npz", **arrays, **{f"out:{at}": each for at, each in enumerate(outputs)})
        largest = max(largest, float(abs(outputs[0]).max()))
    atol = 1e-4
    if make.__name__.startswith("int8"):
        values = zip(*answers(folder / "model", feeds[0], inner=True))
        np.savez(
            folder / "inner.npz",
            **{name: each for name, each in values if name.startswith("data_") or "_output" in name},
        )
        # Each node alone is held to one step. This allows one more for what the nodes before the last pass on.
        # The LSTM rounds its output to the steps of its data, of which 255 lie between -1 and 1.
        atol = 2 / 255 if make is int8_lstm else 2 * largest / 127
    (folder / "case.json").write_text(json.dumps({"outputs": names, "rtol": 1e-3, "atol": atol}))
    mx.npx.reset_np()


if __name__ == "__main__":
    for chosen in sys.argv[2:] or MODELS:
        record(Path(sys.argv[1], chosen), MODELS[chosen])
