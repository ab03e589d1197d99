"""MXNet's detection, transformer, quantized and other contrib ops, against its recorded answers.

NumPy answers for those that its CPU wheel lacks, or cannot run alone.
"""

import numpy as np
import pytest
from msgspec.structs import replace

from graphmill.program.descs import Model, OpDesc
from tests.support import cases
from tests.support.cases import Case, Const
from tests.support.mxnet_rows import Row, Stored, check, numbers


def row(op, *inputs, **attrs):
    return Row(f"_contrib_{op}", inputs, attrs, mkldnn="quantize" in op)


class SparseRow(Row):
    """Its output is compared with its zeros."""

    def model(self):
        program = super().model().program
        main = replace(program.blocks[0], ops=(*program.blocks[0].ops, OpDesc("to_dense", program.outputs, ("dense",))))
        return Model("program", replace(program, outputs=("dense",), blocks=(main,)), {})


def boxes(*shape, seed=0):
    starts = numbers(*shape, 2, low=0, high=0.5, seed=seed)
    return np.concatenate([starts, starts + numbers(*shape, 2, low=0.1, high=0.6, seed=seed + 1)], -1)


def distinct(*shape):
    count = np.prod(shape)
    return (np.random.default_rng(count).permutation(count) / count).reshape(shape).astype("f4")


def signed(*shape, seed=0):
    """Small enough that MKLDNN's sums of two products fit 16 bits."""
    return numbers(*shape, low=-60, high=60, dtype="i1", seed=seed)


def unsigned(*shape):
    return numbers(*shape, low=0, high=255, dtype="u1")


def ends(*values):
    return [Const([float(each)]) for each in values]


MAPS = (2, 8, 6, 7)
REGIONS = Const([[0, 1.2, 0.7, 9.1, 8.4], [1, -3, 2, 20, 5], [1, 4.5, 4.5, 4.6, 5], [0, 30, 30, 40, 41.0]])
FOUND = np.concatenate([numbers(2, 12, 1, low=0, high=3).round(), distinct(2, 12, 1), boxes(2, 12)], -1)
OBJECTS = np.concatenate([numbers(3, 3, 1, low=0, high=2).round(), boxes(3, 3)], -1)
OBJECTS[1, 1:] = OBJECTS[2] = -1
ANCHORS = Const(boxes(1, 20, seed=3))
RPN = {"scales": (1, 2), "ratios": (0.5, 1.5), "feature_stride": 8, "rpn_min_size": 2, "output_score": True}
BINS = {"spatial_scale": 0.5, "output_dim": 2, "pooled_size": 4, "group_size": 2}
GRAPH = Stored([[0.0, 2.0, 3.0], [0.0, 0.0, 0.0], [4.0, 0.0, 5.0]], "csr")
CALIBRATED = {"min_calib_range": -1.3, "max_calib_range": 1.7}
POSITIVE = {"min_calib_range": 0, "max_calib_range": 1.7, "out_type": "auto"}
SUMS = numbers(2, 6, low=-9000, high=9000, dtype="i4")


def oracle(function):
    return lambda case: [function(*case.arrays())]


def to_bytes(x, largest):
    return (x * (np.float32(127) / largest)).round().clip(-127, 127).astype("i1")


def pairs(x):
    return np.stack([x.real, x.imag], -1).reshape(*x.shape[:-1], -1).astype("f4")


ROWS = [
    row("MultiBoxPrior", MAPS),
    row("MultiBoxPrior", MAPS, sizes=(0.3, 0.8), ratios=(2, 1, 0.5), clip=True, steps=(0.2, 0.1), offsets=(0, 0.3)),
    *[
        row("MultiBoxDetection", distinct(2, 3, 20), (2, 80), ANCHORS, **more)
        for more in (
            {},
            {"threshold": 0.6, "nms_topk": 7, "nms_threshold": 0.2, "clip": False},
            {"force_suppress": True, "nms_threshold": 0.2, "variances": (0.2, 0.1, 0.1, 0.3)},
            {"nms_threshold": 0, "threshold": 0.7},
        )
    ],
    *[
        row("MultiBoxTarget", ANCHORS, Const(OBJECTS), (3, 4, 20), **more)
        for more in ({}, {"negative_mining_ratio": 1.5, "ignore_label": -2}, {"overlap_threshold": 0})
    ],
    *[
        row("box_nms", FOUND, **more)
        for more in (
            {"overlap_thresh": 0.2},
            {"overlap_thresh": 0.1, "id_index": 0, "background_id": 1, "valid_thresh": 0.2, "topk": 6},
            {"id_index": 0, "force_suppress": True, "in_format": "center", "overlap_thresh": 0.2},
            {"out_format": "center", "valid_thresh": 0.5},
            {"topk": 0},
            {"valid_thresh": 2},
        )
    ],
    row(
        "box_nms", np.concatenate([distinct(9, 1), numbers(9, 4)], 1), coord_start=1, score_index=0, overlap_thresh=0.01
    ),
    *[row("box_iou", boxes(2, 3), boxes(4), format=each) for each in ("corner", "center")],
    *[
        row("bipartite_matching", distinct(2, 4, 5), **more)
        for more in ({"threshold": 0.5}, {"threshold": 0.4, "is_ascend": True}, {"threshold": 0, "topk": 1})
    ],
    row(
        "box_encode",
        [[1.0, 0.0, -1.0]],
        [[1.0, 0.0, 0.0]],
        Const(boxes(1, 3)),
        Const(boxes(1, 2)),
        (4,),
        [0.1, 0.1, 0.2, 0.2],
    ),
    row("box_decode", (2, 20, 4), ANCHORS),
    row("box_decode", (2, 20, 4), ANCHORS, std0=0.1, std1=0.2, std2=0.3, std3=2, clip=1.5, format="corner"),
    *[
        row(
            "Proposal",
            distinct(1, 8, 4, 5),
            numbers(1, 16, 4, 5) / 4,
            [[30.0, 33.0, 1.5]],
            rpn_pre_nms_top_n=30,
            rpn_post_nms_top_n=count,
            **RPN,
            **more,
        )
        for count, more in ((5, {}), (40, {"threshold": 0.2}), (5, {"iou_loss": True}))
    ],
    row(
        "MultiProposal",
        distinct(2, 8, 4, 5),
        numbers(2, 16, 4, 5) / 4,
        [[32.0, 40.0, 1.0], [25.0, 30.0, 2.0]],
        rpn_post_nms_top_n=6,
        **RPN,
    ),
    Row("ROIPooling", [MAPS, REGIONS], {"pooled_size": (2, 3), "spatial_scale": 0.5}),
    Row(
        "ROIPooling", [MAPS, Const([[-1, 0, 0, 3, 3.0], [2, 0, 0, 3, 3]])], {"pooled_size": (2, 2), "spatial_scale": 1}
    ),
    *[
        row("ROIAlign", MAPS, REGIONS, pooled_size=(2, 2), spatial_scale=0.5, **more)
        for more in ({}, {"sample_ratio": 2, "aligned": True}, {"sample_ratio": 1, "position_sensitive": True})
    ],
    *[
        row(
            "RROIAlign",
            MAPS,
            Const([[0, 6, 5, 9, 4, 30.0], [1, 2, 9, 14, 11, -100]]),
            pooled_size=(2, 3),
            spatial_scale=0.5,
            sampling_ratio=ratio,
        )
        for ratio in (-1, 2)
    ],
    row("PSROIPooling", MAPS, REGIONS, **BINS),
    row("PSROIPooling", MAPS, REGIONS, spatial_scale=0.3, output_dim=2, pooled_size=2),
    row("DeformablePSROIPooling", MAPS, REGIONS, no_trans=True, **BINS),
    row("DeformablePSROIPooling", MAPS, REGIONS, (4, 4, 2, 2), part_size=2, sample_per_part=2, trans_std=0.1, **BINS),
    row("div_sqrt_dim", (2, 3)),
    row("interleaved_matmul_selfatt_qk", (4, 3, 12), heads=2),
    row("interleaved_matmul_selfatt_valatt", (4, 3, 12), (6, 4, 4), heads=2),
    row("interleaved_matmul_encdec_qk", (5, 3, 4), (4, 3, 8), heads=2),
    row("interleaved_matmul_encdec_valatt", (4, 3, 8), (6, 5, 4), heads=2),
    row("arange_like", (2, 3), start=1, step=0.5, repeat=2),
    row("arange_like", np.zeros((2, 3), "i4"), axis=-1, start=2),
    *[row("index_array", (2, 3, 2), axes=axes) for axes in (None, (-1, 0))],
    row("index_copy", (4, 2), Const([3.0, 0.0]), (2, 2)),
    row("boolean_mask", (4, 2), [1.0, 0.0, 0.0, -2.0]),
    *[Row("_contrib_allclose", [[1.0, np.nan], [1.05, np.nan]], more, numpy=True) for more in ({}, {"rtol": 0.1})],
    row("quadratic", (2, 3), a=0.5, b=-1, c=2),
    row("gradientmultiplier", (2, 3), scalar=-2),
    *[row(op, [-2.5, -0.5, 0.0, 0.4, 1.5, 2.5, np.inf]) for op in ("round_ste", "sign_ste")],
    row(
        "hawkesll",
        *(Const(numbers(*shape, low=0.2, high=1)) for shape in ((2, 3), (3,), (3,), (2, 3))),
        numbers(2, 4, low=0.1),
        np.array([[0, 2, 0, 1], [1, 1, 0, 0]], "i4"),
        [4.0, 2.0],
        [9.0, 10.0],
    ),
    *[row("getnnz", GRAPH, axis=axis) for axis in (None, 1)],
    row("edge_id", GRAPH, [0.0, 1.0, 2.0, 2.0], [2.0, 1.0, 0.0, 1.0]),
    SparseRow("_contrib_dgl_adjacency", [Stored(np.array(GRAPH.value, "i8"), "csr")]),
    *[row("quantize", (2, 6), *ends(low, 1.7), out_type=kind) for low, kind in ((-1.3, "int8"), (0, "uint8"))],
    *[row("quantize_v2", (2, 6), **more) for more in ({}, CALIBRATED, POSITIVE)],
    *[row("quantize_v2", each, out_type=each.dtype.name) for each in (signed(3), unsigned(3))],
    *[row("dequantize", each, *ends(-1.3, 1.7)) for each in (signed(2, 6), unsigned(2, 6))],
    *[row("requantize", SUMS, *ends(-5e5, 5e5), **more) for more in ({}, CALIBRATED, POSITIVE)],
    row(
        "quantized_fully_connected",
        signed(2, 3, 2),
        Const(signed(4, 6)),
        Const(signed(4)),
        *ends(-1, 1.3, -0.7, 0.7, -0.3, 0.3),
        num_hidden=4,
    ),
    row(
        "quantized_fully_connected",
        unsigned(2, 6),
        Const(signed(4, 6)),
        *ends(0, 1.3, -0.7, 0.7),
        num_hidden=4,
        no_bias=True,
    ),
    row("quantized_act", signed(1, 2, 2, 3), *ends(-1, 2), act_type="relu"),
    row("quantized_flatten", signed(2, 2, 3), *ends(-1, 2)),
    row("quantized_pooling", signed(1, 2, 5, 5), *ends(-1, 2), kernel=(3, 3), stride=(2, 2), pad=(1, 1)),
    row("quantized_pooling", unsigned(1, 2, 5, 5), *ends(0, 2), kernel=(3, 3), pool_type="avg"),
    row("quantized_embedding", [2.0, 0.0], Const(signed(3, 4)), *ends(-1, 2), input_dim=3, output_dim=4),
    row("quantized_concat", signed(1, 2, 2, 2), unsigned(1, 3, 2, 2), *ends(-1.1, 1.1, 0, 2.3), num_args=2),
    row(
        "quantized_elemwise_add",
        signed(1, 2, 2, 3),
        signed(1, 2, 2, 3, seed=1),
        *ends(-1.1, 1.1, -2.3, 2.3),
        **CALIBRATED,
    ),
    *[
        row("quantized_elemwise_mul", signed(2, 3), signed(2, 3, seed=1), *ends(-1.1, 1.1, -2.3, 2.3), **more)
        for more in ({}, CALIBRATED, {"enable_float_output": True})
    ],
    row(
        "quantized_batch_norm",
        signed(1, 2, 2, 3),
        (2,),
        (2,),
        (2,),
        [0.5, 1.5],
        *ends(-2, 2),
        fix_gamma=False,
        **CALIBRATED,
    ),
    row("quantized_batch_norm", unsigned(1, 2, 2, 3), (2,), (2,), (2,), [0.5, 1.5], *ends(0, 2), **CALIBRATED),
]
WEIGHT = Const(signed(8, 64))
OTHERS = [
    *[
        Case(
            "mxnet._contrib_quantize_asym",
            [np.array([-1, 0.29, 2], "f4")],
            given,
            outputs=3,
            oracle=lambda _, answer=answer: answer,
        )
        for given, answer in (
            ({}, [np.array([0, 110, 255], "u1"), np.array([85], "f4"), np.array([85], "f4")]),
            (
                {"min_calib_range": -4, "max_calib_range": 1},
                [np.array([153, 219, 255], "u1"), np.array([51], "f4"), np.array([204], "f4")],
            ),
        )
    ],
    Case("mxnet._contrib_fft", [(2, 6)], oracle=oracle(lambda x: pairs(np.fft.fft(x)))),
    Case("mxnet._contrib_ifft", [(2, 6)], oracle=oracle(lambda x: 3 * np.fft.ifft(x.view("c8")).real)),
    Case(
        "mxnet._contrib_count_sketch",
        [(2, 4), Const(np.array([[2, 0, 2, 1]], "f4")), Const(np.array([[1, -1, -1, 1]], "f4"))],
        {"out_dim": 3},
        oracle=oracle(lambda x, h, s: (x * s) @ np.eye(3, dtype="f4")[h[0].astype(int)]),
    ),
    Case("mxnet._contrib_intgemm_maxabsolute", [(2, 16)], oracle=oracle(lambda x: abs(x).max().reshape(1))),
    *[
        Case(f"mxnet._contrib_intgemm_prepare_{kind}", [(8, 64), Const(np.array([1.5], "f4"))], oracle=oracle(to_bytes))
        for kind in ("data", "weight")
    ],
    Case("mxnet._contrib_intgemm_take_weight", [WEIGHT, np.array([7, 0], "i4")], oracle=oracle(lambda w, at: w[at])),
    Case(
        "mxnet._contrib_intgemm_fully_connected",
        [(2, 64), WEIGHT, Const(np.array([0.01], "f4")), (8,)],
        {"num_hidden": 8},
        oracle=oracle(lambda x, w, s, b: to_bytes(x, abs(x).max()).astype("f4") @ w.T * (s * abs(x).max() / 127) + b),
    ),
    Case(
        "mxnet._contrib_intgemm_fully_connected",
        [signed(2, 64), WEIGHT],
        {"num_hidden": 8, "out_type": "int32", "no_bias": True},
        oracle=oracle(lambda x, w: x.astype("i4") @ w.T),
    ),
    # MXNet's own takes only uint8 data, and then scales it as int8. Each step here is 1 / 127.5.
    Case(
        "mxnet._contrib_quantized_conv",
        [signed(1, 3, 2, 2), Const(signed(2, 3, 1, 1)), Const(np.array([2, -4], "i1"))]
        + [Const(np.array([end], "f4")) for end in (-1, 1) * 3],
        {"kernel": (1, 1), "num_filter": 2},
        oracle=oracle(
            lambda x, w, b, *_: np.einsum("nchw,ocyx->nohw", x, w, dtype="i4") + (b * 127.5).astype("i4")[:, None, None]
        ),
    ),
]
CASES = ROWS + OTHERS


@pytest.mark.parametrize("case", ROWS, ids=str)
def test_agrees_with_mxnet(case):
    check(case)


@pytest.mark.parametrize("case", OTHERS, ids=str)
def test_agrees_with_numpy(case):
    cases.check(case)
