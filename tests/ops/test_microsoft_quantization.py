import numpy as np
import pytest
from ml_dtypes import float8_e4m3fn, int4, uint4

from tests.support.cases import Const, check, numpy
from tests.support.layers import assert_refused, bytes_of, integers, noise, pick, rarely, seeded
from tests.support.microsoft import codes, declared, in_half, reals, rewritten, row, scales, small_codes, weight

A, BYTES = (2, 3, 64), codes("u1", 2, 3, 8)
INDICES, SHUFFLED = np.int64([[4, 0], [-1, 2]]), Const(np.int32(np.arange(64) % 2))


def quantization(scale, zero, dtype="u1"):
    return [Const(np.float32(scale)), None if zero is None else Const(np.array(zero, dtype))]


IN, OTHER, OUT = quantization(0.0313, 120), quantization(0.0171, 90), quantization(0.0437, 131)
SIGNED_IN, SIGNED_OUT = quantization(0.0313, -9, "i1"), quantization(0.0437, 0, "i1")
MATRIX = [Const(small_codes(8, 5)), Const(scales(5)), Const(np.int8([0, 1, -2, 3, 0]))]


def n_bits(*more, K=64, bits=4, **attrs):
    blocks = -(-K // 32)
    inputs = [(2, 3, K), Const(codes("u1", 5, blocks, 4 * bits)), Const(scales(5, blocks, around=0.3 / 2**bits))]
    return row("MatMulNBits", [*inputs, *more], K=K, N=5, bits=bits, block_size=32, **attrs)


def bnb4(features, K, **attrs):
    inputs = [(3, features), Const(codes("u1", (5 * K + 1) // 2)), Const(scales(-(-5 * K // 16), around=0.3))]
    return row("MatMulBnb4", inputs, K=K, N=5, block_size=16, **attrs)


def untransposed(case):
    identity = row("MatMulBnb4", [np.eye(32, dtype="f4"), *case.inputs[1:]], **case.attrs | {"transB": 1})
    return [case.arrays()[0] @ identity.oracle(identity)[0].T]


def lstm(random):
    direction = pick(random, "forward", "reverse", "bidirectional")
    ways, (steps, batch, features, size) = 1 + (direction == "bidirectional"), integers(random, 2, 4, 4)
    per_way = pick(random, (ways,), (ways, 4 * size))
    inputs = [
        noise(random, steps, batch, features),
        *(Const(bytes_of(random, "i1", ways, rows, 4 * size) // 2) for rows in (features, size)),
        pick(random, None, weight(ways, 8 * size)),
        pick(random, None, np.int32(integers(random, 1, steps, batch))),
        *(pick(random, None, noise(random, ways, batch, size, scale=0.5)) for _ in range(2)),
        rarely(random, weight(ways, 3 * size)),
        *[Const(scales(*per_way, around=0.01)), Const(np.zeros(per_way, "i1"))] * 2,
    ]
    names = rarely(random, ["HardSigmoid", "LeakyRelu", "Softsign"] * ways)
    attrs = {"activation_alpha": [0.3, 0.1] * ways, "activation_beta": [0.4] * ways} if names else {}
    attrs |= {"activations": names, "clip": rarely(random, 0.6), "input_forget": rarely(random, 1)}
    return row("DynamicQuantizeLSTM", inputs, 3, direction=direction, hidden_size=size, **attrs)


CASES = declared(
    n_bits(),
    n_bits(Const(codes("u1", 5, 2)), None, weight(5), K=77),
    n_bits(Const(scales(5, 2, around=7))),
    n_bits(None, SHUFFLED),
    # Beside g_idx, ONNX Runtime overlooks zero points that are packed.
    n_bits(
        Const(np.uint8([0x93] * 5)),
        SHUFFLED,
        oracle=rewritten(lambda *_: n_bits(Const(np.float32([[3, 9]] * 5)), SHUFFLED)),
    ),
    n_bits(Const(codes("u1", 5, 2)), bits=8),
    n_bits(bits=2),
    n_bits(Const(codes("u1", 5, 1)), bits=2, accuracy_level=1),
    in_half(n_bits()),
    row("MatMulNBits", [(0, 64), *n_bits().inputs[1:]], **n_bits().attrs),
    row("MatMulNBits", [A, Const(codes("u1", 0, 2, 16)), Const(scales(0)), None, None, weight(5)], **n_bits().attrs),
    bnb4(32, 32, quant_type=1),
    bnb4(32, 32, quant_type=0),
    bnb4(21, 21, quant_type=1),
    bnb4(5, 32, quant_type=0, transB=0, oracle=untransposed),
    row(
        "GatherBlockQuantized",
        [Const(codes("u1", 5, 24)), INDICES, Const(scales(5, 3)), Const(codes("u1", 5, 2))],
        block_size=16,
    ),
    row("GatherBlockQuantized", [Const(codes("u1", 5, 32)), INDICES * 2, Const(scales(5, 2))], block_size=16, bits=8),
    row("GatherBlockQuantized", [Const(codes("u1", 5, 8)), INDICES, Const(scales(5, 2))], block_size=16, bits=2),
    row(
        "GatherBlockQuantized",
        [Const(codes("i1", 5, 20).astype(int4)), INDICES, Const(scales(5, 2)), Const(codes("i1", 5, 2).astype(int4))],
        block_size=16,
    ),
    row(
        "GatherBlockQuantized",
        [Const(codes("u1", 3, 40).astype(uint4)), INDICES * 9, Const(scales(3, 3).astype("f2"))],
        block_size=16,
        gather_axis=-1,
    ),
    row("GatherBlockQuantized", [Const(reals(5, 6).astype(float8_e4m3fn)), INDICES, Const(scales(1, 1))], block_size=0),
    row("MatMulIntegerToFloat", [BYTES, MATRIX[0], scales(), MATRIX[1], np.uint8(101), MATRIX[2], weight(5)]),
    row("MatMulIntegerToFloat", [codes("i1", 2, 3, 8), small_codes(2, 8, 5), scales(2, 3, 1), scales(1)]),
    row("DynamicQuantizeMatMul", [(2, 3, 8), *MATRIX, weight(5)]),
    row("DynamicQuantizeMatMul", [(3, 8), Const(codes("u1", 8, 5)), *OTHER]),
    row("QGemm", [BYTES[0], *IN, *MATRIX, Const(np.int32([900, -70, 0, 5, 3000])), *quantization(0.3, 128)], alpha=0.7),
    row("QGemm", [BYTES[0].T.copy(), *IN, Const(codes("u1", 5, 8)), *OTHER], transA=1, transB=1),
    row(
        "QLinearConv",
        [
            codes("u1", 2, 5, 6, 3),
            *IN,
            Const(codes("u1", 4, 3, 3, 2)),
            *OTHER,
            *quantization(0.4, 128),
            Const(np.int32([9, -700, 0, 5])),
        ],
        channels_last=1,
        pads=[1, 0, 2, 1],
    ),
    *seeded(lstm, 2),
    row("QuantizeLinear", [(3, 4), Const(scales(4) / 100), Const(np.uint16([0, 9, 40000, 1]))], axis=1),
    row("DequantizeLinear", [codes("i2", 3, 4), *quantization(0.5, -300, "i2")]),
    row("DequantizeLinear", [Const(codes("i1", 3, 4).astype(int4)), scales(3)], axis=0),
    row("QLinearAdd", [BYTES, *IN, codes("u1", 3, 1), *OTHER, *OUT]),
    row("QLinearAdd", [codes("i1", 3, 8), *SIGNED_IN, codes("i1", 8), *quantization(0.0171, 7, "i1"), *SIGNED_OUT]),
    row(
        "QLinearAdd",
        [BYTES, IN[0], None, BYTES, OTHER[0], None, OUT[0]],
        oracle=numpy(lambda a, x, _, b, y, __, z: np.uint8(np.rint((a * x + b * y) / z).clip(0, 255))),
    ),
    row("QLinearAdd", [BYTES, *quantization(0.25, 3), codes("u1", 8), *quantization(0.5, 99), *quantization(0.5, 7)]),
    row("QLinearMul", [BYTES // 16, *quantization(0.25, 3), BYTES // 32, *quantization(1, 1), *quantization(0.5, 77)]),
    row("QLinearMul", [BYTES, *IN, codes("u1", 8), *OTHER, *OUT]),
    row("QLinearSigmoid", [BYTES, *IN, *quantization(1 / 256, 0)]),
    row("QLinearLeakyRelu", [codes("i1", 3, 8), *SIGNED_IN, *SIGNED_OUT], alpha=0.2),
    row("QLinearSoftmax", [BYTES, *IN, *quantization(0.0041, 0)], opset=13, axis=1),
    row("QLinearSoftmax", [codes("i1", 2, 3, 4), *SIGNED_IN, *quantization(1 / 256, -128, "i1")], opset=11, axis=1),
    row("QLinearSoftmax", [BYTES, *IN, *quantization(1 / 256, 0)], opset=11),
    row("QLinearWhere", [reals(3, 1) > 0, BYTES, *IN, codes("u1", 8), *OTHER, *OUT]),
    row("QLinearConcat", [*OUT, BYTES, *IN, codes("u1", 2, 1, 8), *OUT], axis=-2),
    row(
        "QLinearAveragePool",
        [codes("u1", 2, 3, 6, 7), *IN, *OUT],
        kernel_shape=[3, 2],
        pads=[1, 0, 1, 1],
        count_include_pad=1,
    ),
    row(
        "QLinearAveragePool",
        [codes("i1", 2, 6, 7, 3), *SIGNED_IN, *SIGNED_OUT],
        kernel_shape=[3, 2],
        strides=[2, 2],
        ceil_mode=1,
        channels_last=1,
    ),
    row("QLinearGlobalAveragePool", [codes("u1", 2, 3, 6, 7), *IN, *quantization(0.0037, 128)]),
    row("QLinearGlobalAveragePool", [codes("u1", 2, 6, 7, 3), *IN, *quantization(0.0037, 128)], channels_last=1),
)

REFUSALS = [
    (n_bits(weight_prepacked=1), "'weight_prepacked': Invalid enum value 1"),
    (n_bits(bits=3), "'bits': Invalid enum value 3"),
    (n_bits(Const(codes("u1", 5, 2))), r"'in3': expected shape \[5, 1\], got \[5, 2\]"),
    (n_bits(None, np.int32(np.arange(64))), "an index from 0 to 1, got 2"),
    (bnb4(31, 32, quant_type=1), "'in0': expected 32 features"),
    (row("QLinearAdd", [BYTES, scales(8), None, BYTES, *IN, *OUT]), "'in1': expected one value"),
    (row("QLinearConcat", [*OUT, BYTES, IN[0]], axis=0), "a scale and a zero point for each tensor"),
]


def random_n_bits(random):
    bits, size, (K, N) = pick(random, 2, 4, 4, 8), pick(random, 16, 32, 128), integers(random, 1, 300, 2)
    blocks = -(-K // size)
    inputs = [
        noise(random, *pick(random, (1,), (2, 3), (20,)), K, scale=0.3),
        Const(bytes_of(random, "u1", N, blocks, size * bits // 8)),
        Const(scales(N, blocks, around=0.3 / 2**bits)),
        pick(random, None, Const(bytes_of(random, "u1", N, -(-blocks * bits // 8)))),
    ]
    return row("MatMulNBits", inputs, K=K, N=N, bits=bits, block_size=size)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("make", [random_n_bits, lstm])
def test_random_nodes_agree_with_onnx_runtime(make):
    for case in seeded(make, 40):
        check(case)


def test_weights_that_span_several_slabs():
    inputs = [
        reals(2, 512, scale=0.3),
        Const(codes("u1", 600, 16, 16)),
        Const(scales(600, 16)),
        Const(codes("u1", 600, 8)),
    ]
    check(row("MatMulNBits", inputs, K=512, N=600, block_size=32))
