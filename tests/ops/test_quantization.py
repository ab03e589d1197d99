import numpy as np
import pytest
import torch
from ml_dtypes import float8_e4m3fn

from graphmill.ops.core import integer_products
from tests.support import layers
from tests.support.cases import Case, Const, check, numpy, onnx_reference
from tests.support.layers import assert_refused, twin, values

REALS, SCALE, SCALES = values("f4", 3, 4) * 100, Const(np.float32(0.5)), Const(np.float32([0.5, 1, 25, 0.01]))
BLOCK_SCALES = Const(np.float32([[1, 2], [0.5, 3], [4, 0.25]]))
ZERO, ZEROS = Const(np.uint8(101)), Const(np.int8([-3, 0, 7, 127]))
IMAGE, FILTERS = values("u1", 2, 4, 5, 5) * 2, Const(values("u1", 4, 2, 3, 3) * 2)
WINDOW = {"pads": [1, 0, 2, 1], "strides": [2, 1]}
# Their sums of products pass 2**24, where float32 starts to skip integers.
ROWS, COLUMNS = 255 - values("u1", 2, 3, 999) // 9, Const(255 - values("u1", 999, 4) // 9)


def exact_product(a, b, a_zero=0, b_zero=0):
    return (a.astype("i4") - np.reshape(a_zero, (-1, 1))).astype("i4") @ (b.astype("i4") - b_zero)


CASES = [
    Case("onnx.QuantizeLinear", [REALS, SCALE], opset=10),
    Case("onnx.QuantizeLinear", [np.float32([0.25, 0.75, -0.25, np.inf, -np.inf, 1e30]), SCALE, ZERO]),
    Case("onnx.QuantizeLinear", [REALS, SCALES, ZEROS], opset=13),
    Case("onnx.QuantizeLinear", [REALS.T.copy() * 9, SCALES, Const(np.uint16([0, 9, 40000, 1]))], {"axis": 0}),
    Case("onnx.QuantizeLinear", [REALS, BLOCK_SCALES], {"block_size": 3, "output_dtype": 5}, oracle=onnx_reference),
    Case("onnx.QuantizeLinear", [REALS.astype("f2"), np.float16(0.3), ZERO], oracle=onnx_reference),
    Case("onnx.QuantizeLinear", [REALS, np.float32(0.3), ZERO], {"precision": 16}, oracle=onnx_reference),
    Case("onnx.QuantizeLinear", [REALS, SCALES], {"output_dtype": 17}, oracle=onnx_reference),
    Case("onnx.QuantizeLinear", [REALS * 9, SCALES], {"output_dtype": 19, "saturate": 0}, oracle=onnx_reference),
    Case("onnx.DequantizeLinear", [IMAGE, SCALE, ZERO], opset=10),
    Case("onnx.DequantizeLinear", [-values("i1", 3, 4), SCALES, ZEROS], {"axis": -1}),
    Case("onnx.DequantizeLinear", [np.int32([2**31 - 1, -7]), SCALE]),
    Case("onnx.DequantizeLinear", [values("u2", 3, 4), BLOCK_SCALES, values("u2", 3, 2)], {"block_size": 2}),
    Case("onnx.DequantizeLinear", [Const(REALS.astype(float8_e4m3fn)), np.float16(0.5)], oracle=onnx_reference),
    Case(
        "onnx.DequantizeLinear",
        [IMAGE, SCALE],
        {"output_dtype": 10},
        oracle=numpy(lambda x, scale: np.float16(x * scale)),
    ),
    Case("onnx.DynamicQuantizeLinear", [(5, 7)], outputs=3),
    Case("onnx.DynamicQuantizeLinear", [-abs(REALS) - 1], outputs=3),
    Case("onnx.DynamicQuantizeLinear", [np.zeros(3, "f4")], outputs=3),
    Case("onnx.MatMulInteger", [ROWS, COLUMNS], oracle=numpy(exact_product)),
    Case(
        "onnx.MatMulInteger",
        [values("u1", 3, 5), -values("i1", 5, 4), np.uint8([1, 200, 9]), ZEROS],
        oracle=numpy(exact_product),
    ),
    Case("onnx.MatMulInteger", [values("u1", 2, 3, 5), values("u1", 5), ZERO, ZERO]),
    Case("onnx.MatMulInteger", [values("u1", 3, 0), values("u1", 0, 2)], oracle=numpy(exact_product)),
    Case(
        "onnx.QLinearMatMul",
        [
            values("u1", 3, 5),
            SCALE,
            ZERO,
            Const(values("u1", 5, 4)),
            SCALES,
            Const(values("u1", 4)),
            np.float32(40),
            ZERO,
        ],
    ),
    Case("onnx.ConvInteger", [IMAGE, FILTERS, ZERO, ZERO], WINDOW | {"group": 2}),
    Case("onnx.ConvInteger", [ROWS.reshape(6, 111, 3, 3), Const(COLUMNS.value.reshape(4, 111, 3, 3))]),
    Case(
        "onnx.QLinearConv",
        [IMAGE, SCALE, ZERO, FILTERS, SCALES, Const(np.uint8([99] * 4)), np.float32(300), ZERO, Const(values("i4", 4))],
        WINDOW | {"group": 2},
    ),
    Case("quantize", [REALS, SCALE], {"dtype": "int32"}, oracle=numpy(lambda x, scale: np.int32(np.rint(x / scale)))),
    Case("dequantize", [IMAGE, SCALE, ZERO], oracle=numpy(lambda x, scale, zero: (np.float32(x) - zero) * scale)),
    Case("integer_matmul", [ROWS, COLUMNS], oracle=numpy(exact_product)),
    Case("integer_conv", [IMAGE, FILTERS], {"groups": 2}, oracle=twin("ConvInteger", {"group": 2})),
]

REFUSALS = [
    (Case("onnx.QuantizeLinear", [REALS, SCALES], {"axis": 0}), r"'in1': expected shape \[3\], got \[4\]"),
    (Case("onnx.DequantizeLinear", [IMAGE[0, 0], BLOCK_SCALES], {"block_size": 2}), r"expected shape \[5, 3\]"),
    (Case("integer_matmul", [REALS, REALS.T.copy()]), "'in0': expected int8 or uint8"),
    (Case("onnx.MatMulInteger", [ROWS[..., :256].copy(), COLUMNS]), "matrices whose inner sizes match"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("make", [layers.quantized_conv])
def test_random_nodes_agree_with_onnx_runtime(make):
    for case in layers.seeded(make, 60):
        check(case)


def random_product(random):
    """Sizes of 1 make strides ambiguous, and long sums pass float32's exact range."""
    rows, terms, columns = (layers.pick(random, 1, 2, 3, 17, 64, 2000 if at == 1 else 33) for at in range(3))
    (a, a_zero), (b, b_zero) = (
        [layers.bytes_of(random, dtype, *shape) | layers.pick(random, 0, 120) for shape in shapes]
        for dtype, shapes in (
            (layers.pick(random, "u1", "i1"), [(rows, terms), layers.pick(random, (), (rows,))]),
            (layers.pick(random, "u1", "i1"), [(terms, columns), layers.pick(random, (), (columns,))]),
        )
    )
    return a, b, a_zero, b_zero


@pytest.mark.parametrize("byte_kernel", [True, False])
def test_integer_products_are_exact_with_the_byte_kernel_and_without(byte_kernel, monkeypatch):
    if not byte_kernel:
        monkeypatch.setattr(integer_products, "has_byte_kernel", lambda: False)
    for seed, given in enumerate(layers.seeded(random_product, 300)):
        a, b, *zeros = map(torch.tensor, given)
        a, b = (
            a.t().clone(memory_format=torch.contiguous_format).t() if seed % 2 else a,
            b.t().contiguous().t() if seed % 3 else b,
        )
        np.testing.assert_array_equal(integer_products.integer_matmul(a, b, *zeros), exact_product(*given))
    for case in layers.seeded(layers.quantized_conv, 20):
        check(case)
