"""The ops that an export holds beside ATen's, against the libraries that define them and plain Python."""

import dataclasses
import math

import numpy as np
import pytest
import torch

from graphmill.program.descs import Block, BlockRef, Model, OpDesc, Program, VarDesc
from graphmill.program.errors import InvalidRequest
from tests.support.aten import Call, Calls, torch_op
from tests.support.aten_samples import INTEGERS, floats, ints, shares
from tests.support.cases import Const, assert_same, check, interpret

LIBRARIES = {
    "prims": "torch._prims",
    "quantized_decomposed": "torch.ao.quantization.fx._decomposed",
    "torchao": "torchao.quantization.quant_primitives",
    "torchvision": "torchvision.ops",
    "transformers": "transformers.integrations.moe",
}


def call(op, results=1, **arguments):
    def reference(**given):
        pytest.importorskip(LIBRARIES[op.partition(".")[0]])
        return torch_op(op)(**given)

    return Call(op, arguments, results, reference)


X, BYTES = floats(4, 6), (INTEGERS * 9).astype("i1")
INT8 = {"quant_min": -100, "quant_max": 127, "dtype": torch.int8}
SINGLE = {"scale": np.array([0.013]), "zero_point": ints(3)}
CORNERS = shares(30, 2) * 8
BOXES = np.hstack([CORNERS, CORNERS + shares(30, 2, seed=1) * 6])
REGIONS = {
    "input": floats(2, 3, 9, 9),
    "rois": Const(np.hstack([np.arange(30, dtype="f4")[:, None] % 2, BOXES])),
    "spatial_scale": 0.7,
    "pooled_height": 2,
    "pooled_width": 3,
}
BLOCKS = {"input": X, "block_size": [1, 3], "quant_min": -8, "quant_max": 7}
TRACED = [
    call("prims.convert_element_type.default", a=X, dtype=torch.int32),
    call("prims.broadcast_in_dim.default", a=X, shape=[4, 2, 6], broadcast_dimensions=[0, 2]),
    call("prims.sum.default", inp=X, dims=[1]),
    call("prims.var.default", inp=X, dims=[0], correction=0.0),
    call("quantized_decomposed.quantize_per_tensor.default", input=X, scale=0.013, zero_point=3, **INT8),
    call("quantized_decomposed.quantize_per_tensor.tensor", input=X, **SINGLE, **INT8),
    call("quantized_decomposed.dequantize_per_tensor.default", input=BYTES, scale=0.013, zero_point=3, **INT8),
    call("quantized_decomposed.dequantize_per_tensor.tensor", input=BYTES, **SINGLE, **INT8),
    call(
        "quantized_decomposed.quantize_per_channel.default",
        input=X,
        scales=shares(4) / 20,
        zero_points=ints(0, 1, 2, 3),
        axis=0,
        **INT8,
    ),
    call(
        "quantized_decomposed.dequantize_per_channel.default",
        input=BYTES,
        scales=shares(3),
        zero_points=ints(0, 1, 2),
        axis=1,
        **INT8,
    ),
    call(
        "quantized_decomposed.dequantize_per_channel.default",
        input=BYTES,
        scales=shares(3),
        zero_points=None,
        axis=0,
        **INT8,
    ),
    call("quantized_decomposed.choose_qparams.tensor", 2, input=X, eps=1e-6, **INT8),
    call(
        "torchao.quantize_affine.default",
        **BLOCKS,
        scale=shares(4, 2),
        zero_point=np.ones((4, 2), "i4"),
        output_dtype=torch.int8,
    ),
    call(
        "torchao.dequantize_affine.default",
        input=BYTES,
        block_size=[1, 3],
        scale=shares(3),
        zero_point=BYTES[0],
        input_dtype=torch.int8,
    ),
    call("torchao.choose_qparams_affine.default", 2, **BLOCKS, mapping_type="ASYMMETRIC", target_dtype=torch.int8),
    call(
        "torchao.choose_qparams_affine.default",
        2,
        input=X,
        block_size=[1, 6],
        mapping_type="SYMMETRIC",
        target_dtype=torch.int8,
    ),
    call(
        "torchao.choose_qparams_affine.default",
        2,
        **BLOCKS,
        mapping_type="SYMMETRIC_NO_CLIPPING_ERR",
        target_dtype=torch.int8,
        keepdim=True,
    ),
    call("torchvision.roi_align.default", **REGIONS, sampling_ratio=2, aligned=False),
    call(
        "torchvision.deform_conv2d.default",
        input=floats(1, 4, 5, 5),
        weight=floats(2, 2, 2, 2),
        bias=floats(2),
        use_mask=True,
        offset=floats(1, 16, 3, 3),
        mask=shares(1, 8, 3, 3),
        groups=2,
        offset_groups=2,
        stride_h=2,
        stride_w=1,
        pad_h=1,
        pad_w=0,
        dilation_h=1,
        dilation_w=2,
    ),
]
NEED_DATA = [
    call("torchvision.nms.default", dets=BOXES, scores=shares(30), iou_threshold=0.2),
    call("torchvision.roi_align.default", **REGIONS, sampling_ratio=-1, aligned=True),
    call("torchvision.roi_pool.default", **REGIONS),
    call("transformers.grouped_mm_fallback.default", input=X, weight=floats(3, 6, 2), offs=ints(1, 1, 4).astype("i4")),
]


@dataclasses.dataclass(frozen=True)
class Row:
    """The last op of a program on `x`, whose size along its first axis is in `n`. Its result is `y`."""

    ops: list
    expected: object
    blocks: tuple = ()

    @property
    def op(self):
        return f"{self.ops[-1].type}:"

    def __str__(self):
        return self.op

    def feed(self):
        return {"x": X}

    def oracle(self, _):
        return [np.asarray(self.expected)]

    def model(self):
        size = OpDesc("aten.sym_size.int", ("x",), ("n",), {"dim": 0})
        main = Block((VarDesc("x", "float32", (-1, -1), "input"),), (size, *self.ops))
        return Model("pt2", Program(("x",), ("y",), (main, *self.blocks)), {})


def on_size(op, *formula, outputs=("y",), **attrs):
    return OpDesc(f"export.{op}", ("n",), outputs, {"formula": formula, **attrs})


def block(op, inputs, *, own=None, outputs=("out",), **attrs):
    return Block((), (OpDesc(f"aten.{op}", inputs, ("out",), attrs),), inputs if own is None else own, outputs)


FIRST, SECOND = BlockRef(1), BlockRef(2)
ROWS = [
    Row([on_size("sizes", "$n", 3, "*", 5, "//", -1, "$n", "float", 0.6, "*", "ceil", "$n", 9, "<")], [2, -1, 3, 1]),
    Row([on_size("sizes", "$n", 2, "%", 0, "==", "not", 7, "$n", 6, "max", "if", 1, "$n", "<<")], [6, 16]),
    Row([on_size("numbers", "$n", -0.5, "**", "$n", 3, "+", "sqrt", dtype="float64")], [0.5, math.sqrt(7)]),
    Row([OpDesc("aten.alias.default", ("x",), ("y",)), on_size("check", "$n", 4, "<=", outputs=())], X),
    Row([OpDesc("export.positions", ("x",), ("y",))], np.arange(24).reshape(4, 6)),
    Row(
        [
            on_size("sizes", "$n", 5, ">", outputs=("big",)),
            OpDesc("export.cond", ("big",), ("y",), {"true_fn": FIRST, "false_fn": SECOND}),
        ],
        np.cos(X),
        (block("sin.default", ("x",), own=()), block("cos.default", ("x",), own=())),
    ),
    Row(
        [OpDesc("export.while_loop", ("n",), ("y",), {"cond_fn": FIRST, "body_fn": SECOND})],
        108,
        (block("lt.Scalar", ("i",), other=100), block("mul.Scalar", ("i",), other=3)),
    ),
    Row(
        [
            OpDesc("aten.select.int", ("x",), ("first",), {"dim": 0, "index": 0}),
            OpDesc("export.scan", ("first", "x"), ("", "y"), {"combine_fn": FIRST, "scanned": 1}),
        ],
        X[0] + X.cumsum(0),
        (block("add.Tensor", ("total", "row"), outputs=("out", "out")),),
    ),
    Row(
        [OpDesc("export.associative_scan", ("x",), ("y",), {"combine_fn": FIRST})],
        X.cumprod(0),
        (block("mul.Tensor", ("a", "b")),),
    ),
]
CASES = [*(Calls(f"{each.op}:", [each]) for each in TRACED + NEED_DATA), *ROWS]


def marked(case):
    slow_to_import = case.op.startswith(("torchao", "torchvision", "transformers"))
    return pytest.param(case, marks=[pytest.mark.slow] * slow_to_import, id=case.op)


@pytest.mark.parametrize("case", list(map(marked, CASES)))
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (on_size("check", "$n", 3, "%", 0, "==", outputs=()), r"expected \(n % 3\) == 0, got n = 4"),
        (on_size("sizes", "$n", 2**62, "**"), "a smaller exponent"),
        (on_size("sizes", "$n", 2**62, "*"), "a result that fits 64 bits"),
        (on_size("sizes", "$n", "+"), "an operator after its operands"),
        (on_size("sizes", "$n", "exec"), "an operator after its operands"),
        (on_size("sizes", "$n", 0, "//"), "by zero"),
        (on_size("sizes", "$n", 3, "/"), "integers"),
    ],
)
def test_a_formula_that_fails_is_a_bad_request(op, message):
    ops = [op] if op.outputs else [op, OpDesc("aten.alias.default", ("x",), ("y",))]
    with pytest.raises(InvalidRequest, match=message):
        interpret(Row(ops, None).model(), {"x": X})


@pytest.mark.slow
def test_suppression_of_no_boxes_gives_none():
    case = Calls("", [call("torchvision.nms.default", dets=BOXES[:0], scores=shares(0), iou_threshold=0.5)])
    assert_same(interpret(case.model(), case.feed()), case.oracle())
