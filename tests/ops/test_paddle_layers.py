"""Paddle's neural-network, fused and quantized ops, against recorded answers."""

import numpy as np
import pytest

from graphmill.program.errors import InvalidRequest
from tests.support.cases import check, interpret
from tests.support.paddle_rows import rows

M, IMAGE, LINE, VOLUME = (3, 4), (2, 4, 5, 7), (2, 4, 7), (1, 2, 3, 4, 5)
IDS, LABELS = np.array([[1, 0], [2, 3]]), np.array([[1], [3], [0]])
SHARES = np.linspace(0.05, 0.95, 12, dtype="f4").reshape(M)
SQUARE = np.array([[4, 1, 0.5], [1, 3, -1], [0.5, -1, 5]], "f4")
SCALE, BYTES = "weight(np.array([1.5], 'f4'))", np.array([-128, -3, 0, 127], "i1")
STATISTICS = "weight(4), weight(4) ** 2 + 1, weight(4), weight(4)"
POOL = "op('pool2d', X=x, pooling_type=kind, exclusive=e, ksize=k, strides=s, paddings=p, ceil_mode=c)"
WINDOWS = "([3, 3], [2, 2], [1, 1]), ([2, 2], [2, 2], [0, 0]), ([3, 2], [2, 3], [0, 1, 1, 0])"
FAKE = "op(name, X=x, outs='Out OutScale', {})"


def resizes(mode, sizes, shape):
    return rows(
        f"[F.interpolate(x, mode='{mode}', align_corners=c, align_mode=m, **size) for size in ({sizes}) "
        f"for c, m in ((False, 0), (False, 1), ({mode != 'nearest'}, 0))]",
        shape,
    )


EMBEDDING = rows("[F.embedding(x, weight(4, 3)), F.embedding(x, weight(4, 3), 2)]", IDS)
CASES = [
    *rows(
        "[F.conv2d(x, weight(6, 2, 3, 2), weight(6), 2, [1, 0, 2, 1], groups=2), "
        "F.conv2d(x, weight(4, 1, 3, 3), None, 1, 1, groups=4)]",
        IMAGE,
    ),
    *rows("[F.conv2d(x, weight(2, 4, 2, 3), None, s, p, 2) for s in (1, 2) for p in ('SAME', 'VALID', 1)]", IMAGE),
    *rows("[F.conv2d(x, weight(2, 7, 2, 2), data_format='NHWC'), F.conv1d(x[0], weight(2, 5, 3), padding=1)]", IMAGE),
    *rows(
        "[F.conv3d(x, weight(2, 2, 2, 2, 3), padding=1), F.conv3d_transpose(x, weight(2, 3, 2, 2, 2), stride=2)]",
        VOLUME,
    ),
    *rows(
        "[F.conv2d_transpose(x, weight(4, 1, 3, 3), stride=2, **k) "
        "for k in ({'padding': 'SAME'}, {'output_size': [12, 15]}, {'padding': [1, 0, 2, 1], 'output_padding': 1}, "
        "{'groups': 4, 'dilation': 2})]",
        (1, 4, 5, 7),
    ),
    *rows(
        "[L.conv2d(x, 2, 3, 2, 'SAME', act='relu'), L.conv2d_transpose(x, 2, filter_size=3, stride=2, padding=1), "
        "L.fc(x, 3, 2)]",
        IMAGE,
        on="1",
    ),
    *rows(
        "[paddle.vision.ops.deform_conv2d(x, y, weight(2, 4, 2, 2), mask=m) for m in (None, z)]",
        (1, 4, 3, 4),
        (1, 8, 2, 3),
        (1, 4, 2, 3),
    ),
    *rows(
        f"[{POOL} for kind, e in (('max', True), ('avg', True), ('avg', False)) for k, s, p in ({WINDOWS}) "
        f"for c in (False, True)]",
        (1, 2, 6, 7),
        on="12o",
    ),
    *rows(
        "[F.max_pool2d(x, 2, 2, 1, ceil_mode=True), F.avg_pool2d(x, 3, 2, 1, True, False), "
        "F.max_pool2d(x, 3, 2, 'SAME'), F.avg_pool2d(x, 2, 2, 'SAME', exclusive=False)]",
        IMAGE,
    ),
    *rows(
        "[F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, [2, 3], 'NHWC'), "
        "F.adaptive_max_pool2d(x, [3, 2], True), F.avg_pool1d(x[0], 2)]",
        IMAGE,
    ),
    *rows(
        "[F.max_pool3d(x, 2, 1, 1), F.avg_pool3d(x, 2, 2, ceil_mode=True), F.adaptive_avg_pool3d(x, 2), "
        "F.max_pool3d(x, 2, return_mask=True)]",
        VOLUME,
    ),
    *rows(
        "y, at = F.max_pool2d(x, 2, return_mask=True); [at, F.max_unpool2d(y, at, 2), "
        "F.max_unpool2d(y, at, 2, output_size=[5, 7])]",
        (2, 2, 4, 6),
    ),
    *rows("F.lp_pool2d(x, 2, 3, 2, ceil_mode=True)", IMAGE, on="3"),
    *rows(
        "[L.pool2d(x, 1, 'max', global_pooling=True), op('spp', X=x, pyramid_height=2, pooling_type='avg'), "
        "L.lrn(x, 3, 2.0, 0.1), L.l2_normalize(x, 1)]",
        IMAGE,
        on="1",
    ),
    *rows(
        f"[F.batch_norm(x, {STATISTICS}), F.batch_norm(x.transpose([0, 2, 3, 1]), {STATISTICS}, data_format='NHWC'), "
        f"F.batch_norm(x[:, :, 0, 0], {STATISTICS})]",
        IMAGE,
    ),
    *rows(
        "[L.batch_norm(x, is_test=True), L.layer_norm(x), L.group_norm(x, 2), L.instance_norm(x), "
        "L.affine_channel(x, weight(4), weight(4)), L.spectral_norm(x, 1, 2)]",
        IMAGE,
        on="1",
    ),
    *rows(
        "[F.layer_norm(x, [5, 7], weight(35), weight(35)), F.layer_norm(x, 7), "
        "F.instance_norm(x, weight=weight(4), bias=weight(4)), nn.GroupNorm(2, 4)(x), F.normalize(x), "
        "F.local_response_norm(x, 3)]",
        IMAGE,
    ),
    *rows(
        "[C.affine_channel(x, weight(4), weight(4), 'NCHW'), C.norm(x, 1, 1e-6, False)[0], C.clip_by_norm(x, 2.0), "
        "C.spectral_norm(x, weight(2), weight(140), 0, 1, 1e-12)]",
        IMAGE,
        on="3",
    ),
    *rows(
        "[L.data_norm(x), L.data_norm(x * L.cast(x > 0, 'float32'), slot_dim=2), L.clip_by_norm(x, 1.0), "
        "L.cos_sim(x, x[:1]), L.dropout(x, 0.3, True)]",
        M,
        on="1",
    ),
    *rows(
        "[paddle.renorm(x, 2.0, 0, 1.0), F.dropout(x, 0.3, training=False), "
        "F.dropout(x, 0.3, training=False, mode='downscale_in_infer')]",
        M,
    ),
    *resizes("nearest", "{'size': [7, 3]}, {'scale_factor': 2}, {'scale_factor': 1.7}, {'size': [1, 1]}", (1, 1, 5, 7)),
    *resizes("bilinear", "{'size': [7, 3]}, {'scale_factor': [0.7, 1.5]}, {'size': [1, 4]}", (1, 1, 5, 7)),
    *resizes("bicubic", "{'size': [7, 3]}, {'scale_factor': 1.3}, {'size': [1, 4]}", (1, 1, 5, 7)),
    *resizes(
        "trilinear",
        "{'size': [2, 5, 3], 'data_format': 'NCDHW'}, {'scale_factor': 1.5, 'data_format': 'NDHWC'}",
        (1, 2, 3, 2, 2),
    ),
    *resizes("linear", "{'size': [10], 'data_format': 'NCW'}, {'scale_factor': 0.6, 'data_format': 'NCW'}", LINE),
    *rows(
        "[L.resize_nearest(x, [7, 9]), L.resize_nearest(x, scale=1.5, align_corners=False), "
        "L.resize_bilinear(x, scale=1.5, align_corners=False), L.resize_bilinear(x, y, align_corners=False, "
        "align_mode=0)]",
        (1, 1, 5, 7),
        np.array([3, 9], "i4"),
        on="1",
    ),
    *rows(
        "[F.grid_sample(x, F.affine_grid(y, [2, 4, 3, 3], c), m, p, c) for c in (True, False) for m, "
        "p in (('bilinear', 'zeros'), ('bilinear', 'reflection'), ('nearest', 'border'))]",
        IMAGE,
        (2, 2, 3),
    ),
    *rows("L.grid_sampler(x, L.affine_grid(y, [2, 4, 5, 7]))", IMAGE, (2, 2, 3), on="1"),
    *rows(
        "[F.pad(x, [1, 2, 0, 1], m, 1.5) for m in ('constant', 'reflect', 'replicate', 'circular')] "
        "+ [F.pad(x, [0, 1, 1, 0, 0, 0, 2, 0], value=2.0), F.pad(x, [1, 0, 0, 1], data_format='NHWC')]",
        (1, 2, 3, 4),
    ),
    *rows(
        "[L.pad2d(x, [1, 2, 0, 1], 'edge'), L.pad_constant_like(x, x[:1, :2], 3.0), L.space_to_depth(x, 2), "
        "L.shuffle_channel(x, 2), L.fsp_matrix(x, x), L.similarity_focus(x, 1, [0, 2])]",
        (2, 4, 2, 4),
        on="1",
    ),
    *rows(
        "[F.pixel_shuffle(x, 2), F.pixel_shuffle(x, 2, 'NHWC'), F.pixel_unshuffle(x, 2), F.channel_shuffle(x, 2), "
        "F.temporal_shift(x, 2)]",
        (2, 4, 2, 4),
    ),
    *rows("y = F.unfold(x, [2, 3], 2, [1, 0, 1, 0]); [y, F.fold(y, [5, 7], [2, 3], 2, [1, 0, 1, 0])]", (1, 2, 5, 7)),
    *rows("[op('conv_shift', X=x, Y=y), L.add_position_encoding(z, 0.5, 2.0)]", M, (3, 3), (2, 3, 4), on="1"),
    *rows("C.add_position_encoding(x, 0.5, 2.0)", (2, 3, 4), on="3"),
    *EMBEDDING,
    *rows("[L.embedding(x, [4, 3], padding_idx=-1), fluid.embedding(x, [4, 3])]", LABELS, on="1"),
    *rows("nn.LSTM(3, 2, 2, 'bidirect')(x, sequence_length=y)", (2, 4, 3), np.array([4, 2])),
    *rows("[nn.GRU(3, 2, time_major=True)(x, y), nn.SimpleRNN(3, 2, activation='relu')(x)]", (4, 2, 3), (1, 2, 2)),
    *rows(
        "[x @ y, paddle.matmul(y, x, True, True), x @ y[:, 0], x[0] @ x[1], x.mv(x[0]), x[None].bmm(y[None]), "
        "x.dot(x), F.linear(x, y, y[0])]",
        M,
        (4, 2),
    ),
    *rows(
        "[L.matmul(x, x, False, True, 0.5), L.mul(y, y, 1, 2), L.matmul(x[0], x[1]), op('dot', X=x, Y=x)]",
        M,
        (2, 1, 2),
        on="1",
    ),
    *rows("[C.matmul_with_flatten(y, y, 1, 2), C.linear_v2(x, weight(4, 2), weight(2), False)]", M, (2, 1, 2), on="3"),
    *rows(
        "[paddle.addmm(x[0], x, x, 0.5, 2.0), paddle.einsum('ij,kj->ik', x, x), paddle.linalg.multi_dot([x, x, x]), "
        "x.kron(x), x.cross(x + 1), x.trace(1), F.bilinear(x, x, weight(2, 3, 3), weight(1, 2))]",
        (3, 3),
    ),
    *rows(
        "A = paddle.linalg; s = x @ x.T; [A.det(x), A.slogdet(x), A.inv(x), A.matrix_power(x, -2), A.cholesky(s), "
        "A.cholesky_solve(y, A.cholesky(s)), A.solve(x, y), A.triangular_solve(x, y, transpose=True)]",
        SQUARE,
        (3, 2),
    ),
    *rows("A = paddle.linalg; [each.abs() for each in (*A.qr(x), *A.svd(x), *A.eigh(x), A.eigvalsh(x))]", SQUARE),
    *rows("[C.svdvals(x), C.slogdet_v2(x)]", SQUARE, on="3"),
    *rows(
        "A = paddle.fft; [paddle.as_real(each) for each in (A.fft(x), A.rfft2(x, norm='ortho'), "
        "A.ifft(A.fft(x), axis=0), A.ihfft(x))] + [A.irfft(A.rfft(x)), A.hfft(A.rfft(x), 5)]",
        M,
    ),
    *rows(
        "A = paddle.signal; [A.frame(x, 3, 2), A.frame(x, 2, 1, 0), A.overlap_add(x, 2), A.overlap_add(x, 3, 0), "
        "A.stft(x, 4, 2).abs()]",
        (3, 9),
    ),
    *rows("paddle.as_real(C.stft(x, x[0, :4], 4, 2, True, True))", (3, 9), on="3"),
    *rows(
        "op('stft', X=x, Window=x[0, :4], n_fft=4, hop_length=2, normalized=True, onesided=True, "
        "outs='Out:complex64').abs()",
        (3, 9),
        on="2",
    ),
    *rows(
        "[F.cross_entropy(x, y, ignore_index=3), F.cross_entropy(x, z, soft_label=True), F.nll_loss(x, y[:, 0]), "
        "F.binary_cross_entropy(z, z * z), F.binary_cross_entropy_with_logits(x, z), F.kl_div(x, z), "
        "F.smooth_l1_loss(x, z), F.log_loss(z[:, :1], z[:, 1:2]), F.label_smooth(z), paddle.static.accuracy(x, y, 2)]",
        M,
        LABELS,
        SHARES,
    ),
    *rows(
        "[L.cross_entropy(z, y), L.cross_entropy(z, z, True), L.smooth_l1(x, z, z, z, 2.0), L.kldiv_loss(x, z), "
        "L.sigmoid_cross_entropy_with_logits(x, z, normalize=True), L.huber_loss(x, z, 1.0), op('squared_l2_distance', "
        "X=x, Y=z, outs='Out -sub_result')]",
        M,
        LABELS,
        SHARES,
        on="1",
    ),
    *rows(
        "[L.rank_loss(z, x, y), L.margin_rank_loss(z, x, y), op('hinge_loss', Logits=x, Labels=z, outs='Loss')]",
        (3, 1),
        (3, 1),
        SHARES[:, :1],
        on="1",
    ),
    *rows("op('sigmoid_cross_entropy_with_logits', X=x, Label=y, pos_weight=z)", M, SHARES, SHARES + 1, on="2o"),
    *rows(
        "[C.hinge_loss(x, y), C.kldiv_loss(x, y, 'batchmean', True), "
        "C.sigmoid_cross_entropy_with_logits(x, y, y + 1, False, -100)]",
        (3, 1),
        SHARES[:, :1],
        on="3",
    ),
    *rows(
        "[op('fc', Input=x, W=weight(4, 2), Bias=weight(2), in_num_col_dims=2, activation_type='relu'), "
        "op('fusion_repeated_fc_relu', X=x[0], W=[weight(4, 2), weight(2, 3)], Bias=[weight(1, 2), weight(1, 3)], "
        "outs='Out -ReluOut'), op('fusion_squared_mat_sub', X=x[0], Y=weight(4, 2), scalar=0.5, "
        "outs='Out -SquaredX -SquaredY -SquaredXY')]",
        (2, 3, 4),
        on="12",
    ),
    *rows(
        "[op('fused_elemwise_activation', X=x, Y=y, functor_list=f, scale=2.0, outs='Out -IntermediateOut') "
        "for f in (['elementwise_add', 'scale'], ['relu', 'elementwise_add'], ['elementwise_mul', 'tanh'])]",
        M,
        (4,),
        on="12",
    ),
    *rows("C.fc(x, weight(4, 2), weight(2), 1, 'relu', False)", M, on="3"),
    *rows(
        f"[{FAKE.format('bit_length=4')} for name in ('fake_quantize_abs_max', 'fake_channel_wise_quantize_abs_max')]",
        M,
        on="1",
    ),
    *rows(
        f"[{FAKE.format('round_type=0')} for name in ('fake_quantize_dequantize_abs_max', "
        f"'fake_channel_wise_quantize_dequantize_abs_max')]",
        M,
        on="2",
    ),
    *rows(
        f"[op('fake_quantize_' + name + '_abs_max', X=x, InScale={SCALE}, is_test=True, outs='Out -OutScale') "
        f"for name in ('range', 'moving_average', 'dequantize_moving_average')]",
        M,
        on="12",
    ),
    *rows(
        f"[op('fake_dequantize_max_abs', X=x, Scale={SCALE}, max_range=127.0), "
        f"op('fake_channel_wise_dequantize_max_abs', X=x, Scales=[weight(3)]), "
        f"op('fake_channel_wise_dequantize_max_abs', X=x, Scales=[weight(4), {SCALE}], quant_bits=[8, 4]), "
        f"op('moving_average_abs_max_scale', X=x, is_test=True, outs='Out -OutScale')]",
        M,
        on="12",
    ),
    *rows(
        f"[op(name, X=x, Scale=s, ZeroPoint=s * 0, quant_axis=a, round_type=r, outs='Y') "
        f"for name in ('quantize_linear', 'dequantize_linear') for s, a, r in (({SCALE}, -1, 0), "
        f"(weight(4).abs(), 1, 1))]",
        M,
        on="2",
    ),
    *rows("op('dequantize_log', X=x, Dict=weight(128), outs='Out:float32')", BYTES, on="2"),
    *rows(
        f"s = {SCALE}; [C.fake_quantize_abs_max(x, 8, 1), C.fake_quantize_dequantize_abs_max(x, 8, 0), "
        f"C.fake_channel_wise_quantize_dequantize_abs_max(x, 8, 1, 0), C.fake_dequantize_max_abs(x, s, 127.0), "
        f"C.fake_channel_wise_dequantize_max_abs(x, [weight(3)], [8], 0, 1), C.dequantize_log(y, weight(128))]",
        M,
        BYTES,
        on="3",
    ),
    *rows(f"s = {SCALE}; C.quantize_linear(x, s, s * 0, s + 1, s + 2, -1, 8, -128, 127, 0, True, False)[0]", M, on="3"),
    *rows(
        f"s = {SCALE}; [f(x, s + 0, s + 1, s + 2, 0.9, 8, True, 1)[0] "
        f"for f in (C.fake_quantize_moving_average_abs_max, C.fake_quantize_dequantize_moving_average_abs_max)] "
        f"+ [C.fake_quantize_range_abs_max(x, s + 0, None, 10, 8, True, 1)[0], "
        f"C.moving_average_abs_max_scale(x, s + 1, s + 2, 0.9, True)[0]]",
        M,
        on="3",
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_paddle(case):
    check(case)


@pytest.mark.parametrize("case", EMBEDDING, ids=str)
def test_an_id_outside_the_table_is_refused(case):
    with pytest.raises(InvalidRequest, match="an index from 0 to 3, got 4"):
        interpret(case.model(), {"in0": IDS + 1})
