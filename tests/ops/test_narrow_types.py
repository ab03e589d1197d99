import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto as T

from graphmill.engine import plan_files
from graphmill.engine.prepared import open_prepared, save_prepared
from graphmill.ops.values import NARROW_DTYPES, to_numpy
from tests.support.cases import Case, Const, assert_same, check, numpy, onnx_reference
from tests.support.onnx_text import Script
from tests.support.tiers import Prepared
from tests.support.uploads import read

INTEGERS, FLOATS = [T.INT2, T.UINT2, T.INT4, T.UINT4], [T.FLOAT4E2M1, T.FLOAT6E2M3, T.FLOAT6E3M2]
NARROW = INTEGERS + FLOATS
dtype_of = onnx.helper.tensor_dtype_to_np_dtype
each_type = pytest.mark.parametrize("code", NARROW, ids=T.DataType.Name)


def numbers(code, *shape):
    """Every code of the type in turn."""
    bits = (ml_dtypes.iinfo if code in INTEGERS else ml_dtypes.finfo)(dtype_of(code)).bits
    return np.asarray((np.arange(np.prod(shape, dtype=int)).reshape(shape) * 7 + 3) % 2**bits, "u1").view(
        dtype_of(code)
    )


def row(op, inputs, attrs=None, oracle=onnx_reference):
    return Case(f"onnx.{op}", inputs, attrs or {}, opset=28, oracle=oracle)


def round_trip(code, middle=""):
    text = (
        f"""q = QuantizeLinear(in0, in1, in2)  {middle}  out0 = DequantizeLinear({"m" if middle else "q"}, in1, in2)"""
    )
    zero_point = numbers(code) if code in INTEGERS else np.zeros((), dtype_of(code))
    inputs = [(4, 9), Const(np.float32(0.25)), Const(zero_point)]
    return Script("onnx.QuantizeLinear", inputs, opset=28, oracle=onnx_reference, text=text)


SCALES, BLOCK_SCALES = Const(np.float32([0.5, 0.1, 2])), Const(np.float32([[1, 0.2], [0.5, 0.3], [0.04, 0.25]]))
CASES = [
    *(round_trip(code, "t = Transpose(q)  m = Flatten <axis = 0> (t)") for code in (T.INT4, T.UINT2, T.FLOAT4E2M1)),
    *(row("QuantizeLinear", [(3, 7), BLOCK_SCALES], {"block_size": 4, "output_dtype": code}) for code in NARROW),
    *(row("QuantizeLinear", [(3, 7), BLOCK_SCALES, numbers(code, 3, 2)], {"block_size": 4}) for code in INTEGERS),
    *(row("QuantizeLinear", [(5, 3), SCALES, Const(numbers(code, 3))]) for code in INTEGERS),
    *(row("DequantizeLinear", [Const(numbers(code, 3, 7)), BLOCK_SCALES.value], {"block_size": 4}) for code in NARROW),
    *(row("DequantizeLinear", [numbers(code, 9, 3), SCALES, Const(numbers(code, 3))]) for code in INTEGERS),
    row("DequantizeLinear", [numbers(T.INT4, 0, 3), SCALES]),
    row("Reshape", [numbers(T.INT4, 3, 4), Const([2, -1])]),
    row("Transpose", [numbers(T.FLOAT4E2M1, 3, 4)]),
    row("Squeeze", [numbers(T.UINT2, 3, 1)]),
    row("Unsqueeze", [numbers(T.INT2, 3), Const([0])]),
    row("Shape", [numbers(T.UINT4, 3, 5)]),
    row("Pad", [numbers(T.INT4, 3, 4), Const([1, 0, 2, 1]), numbers(T.INT4)]),
    row("Pad", [numbers(T.FLOAT4E2M1, 3, 4), Const([1, 0, 2, 1])], {"mode": "reflect"}),
    row("TensorScatter", [numbers(T.INT4, 2, 4, 3), numbers(T.INT4, 2, 1, 3), np.array([3, 1])]),
    row("ConstantOfShape", [np.array([2, 3])], {"value": onnx.numpy_helper.from_array(numbers(T.INT4, 1))}),
    row("CastLike", [np.int32([1, -3]), numbers(T.INT4, 0)]),
    row("BitCast", [numbers(T.INT4, 16)], {"to": T.FLOAT4E2M1}),
    row("Cast", [numbers(T.INT2, 4)], {"to": T.STRING}, numpy(lambda x: x.astype("i1").astype(str))),
    row(
        "Cast",
        [np.array(["1.4", "-9"], object)],
        {"to": T.FLOAT4E2M1},
        numpy(lambda _: np.array([1.5, -6], dtype_of(23))),
    ),
    Script(
        "onnx.Scan",
        [numbers(T.INT4, 3, 4)],
        oracle=numpy(lambda x: x.T[::-1]),
        text="""out0 = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            body = step (int4[3] a) => (int4[3] b) { b = Identity(a) }> (in0)""",
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@each_type
def test_every_code_casts_to_every_type(code):
    for target in (T.FLOAT, T.FLOAT16, T.INT32, T.BOOL, *FLOATS, *INTEGERS):
        wide = "i4" if target in INTEGERS else "f4"
        oracle = numpy(lambda x, wide=wide, target=target: x.astype("f4").astype(wide).astype(dtype_of(target)))
        check(row("Cast", [numbers(code, 64)], {"to": target}, oracle))


@pytest.mark.parametrize(("code", "source"), list(itertools.product(FLOATS, "efd")))
def test_floats_round_to_even_and_saturate(code, source):
    ties = (np.arange(-1100, 1100) / 32).astype(source)
    values = np.concatenate([ties, ties * 1.001, ties * 0.999, np.array([np.inf, -np.inf, np.nan], source)])
    check(row("Cast", [values], {"to": code}))


@pytest.mark.parametrize("code", INTEGERS)
def test_integers_keep_their_low_bits(code):
    check(row("Cast", [np.arange(-300, 300)], {"to": code}))
    check(row("Cast", [np.arange(-20, 20, 0.3, "f4")], {"to": code}))


@pytest.mark.parametrize("storage", ["raw", "fields", "external"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 3), (70,)], ids=str)
@pytest.mark.parametrize("code", [*NARROW, T.FLOAT8E4M3FNUZ, T.FLOAT8E8M0, T.COMPLEX128], ids=T.DataType.Name)
def test_weights_are_read_and_stored(code, shape, storage, tmp_path):
    weight = numbers(code, *shape) if code in NARROW else np.full(shape, 2, dtype_of(code))
    model = (
        row("Cast", [Const(weight)], {"to": T.FLOAT}) if code in NARROW else row("Size", [Const(weight)])
    ).onnx_model()
    stored, files = model.graph.initializer[0], {"model": model}
    if storage == "fields":
        stored.CopyFrom(onnx.helper.make_tensor("in0", code, shape, weight.reshape(-1)))
    elif storage == "external":
        files["w"] = b"pad" + stored.raw_data
        onnx.external_data_helper.set_external_data(stored, "w", 3, len(stored.raw_data))
        stored.ClearField("raw_data")
    save_prepared(read(files), tmp_path)
    [value] = open_prepared(tmp_path)[0].parameters.values()
    assert_same([to_numpy(value)], [weight])


@each_type
def test_a_plan_holds_no_type_that_the_compiler_lacks(code, tmp_path):
    case = round_trip(code)
    model, feed = Prepared(case.model(), tmp_path), case.feed()
    plan = model.plan(feed, stack=2)
    assert_same(model.run(plan, feed, feed)[1], case.oracle(case))
    nodes = plan_files.decode_nodes(plan.desc.nodes).graph.nodes
    assert not any(dtype in node.args for node in nodes for dtype in NARROW_DTYPES)
