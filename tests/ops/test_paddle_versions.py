"""What changed between Paddle's releases, and what its tools write into a file."""

import dataclasses

import numpy as np
import pytest

from graphmill.formats.paddle.messages import ProgramMessage
from tests.support.cases import assert_same, check, interpret
from tests.support.paddle_rows import Lod, Row, rows
from tests.support.tiers import Prepared

BACKWARDS = "op('strided_slice', Input=x, axes=[0], starts=[3], ends=[{}], strides=[-1], infer_flags=[1], {})"
NOTES = {
    "bit_length": 8,
    "quantization_type": "post_abs_max",
    "quantize_weight_bits": 8,
    "weight_0_quant_scale": [0.5],
    "in0.min": -1.0,
    "in0.max": 1.0,
    "out_max": 1.0,
    "Output0_max": 1.0,
}
UNFUSED = {f"fuse_activation_{name}": idle for name, idle in {"type": "", "alpha": 0.0, "scale": 1.0}.items()}
POOLS = "[{}pool2d', X=x, ksize=[3, 2], strides=[3, 2], {}) for kind in ('max', 'avg') for flag in (True, False)]"
CONTEXT = (
    "op('sequence_conv', X=x, Filter=weight(8, 3), PaddingData=weight({}, 2), paddingTrainable=True, "
    "contextStart={}, contextLength=4)"
)
SCALARS = "op('slice', Input=x, axes=[0], starts=[1], ends=[2], infer_flags=[1], decrease_axis=[0]), {}"
FLUID = rows(SCALARS.format("L.reduce_sum(x), x // y"), np.int32([-7, 7, 5]), np.int32([2, -2, 2]), on="1")[0]
RECENT = rows(SCALARS.format("op('reduce_sum', X=x, reduce_all=True), x // y"), *FLUID.inputs, on="2")[0]
ROUNDED = rows("op('round', X=x)", np.float32([0.5, 1.5, 2.5, -0.5]), on="2o")
SHARED_SCALE = """
scale = weight(np.float32([1.5]))
steps = op('fake_quantize_{}_abs_max', X=x, InScale=scale, is_test=True, outs='Out -OutScale')
steps.op.desc.set_output('OutScale', [scale.name])
op('fake_dequantize_max_abs', X=steps, Scale=scale, max_range=127.0)
"""
ROW_OF_SCALES = """
scale = paddle.create_parameter([1, 3], 'float32', 'w@scale')
scale.desc.set_shape([3])
op('fake_channel_wise_dequantize_max_abs', X=x, Scales=[scale], quant_bits=[8], quant_axis=0).flatten()
"""
SCALED = rows(
    "paddle.scale(x, y, 1.0), paddle.scale(x.astype('int32'), y), x.tile([paddle.shape(x)[0] * 2 + 1, 1])",
    *((-3, 2), np.float32([2.5])),
)

CASES = [
    FLUID,
    RECENT,
    *ROUNDED,
    *rows(BACKWARDS.format(-1, ""), (5, 2), on="12o"),
    *rows(BACKWARDS.format(-6, ""), (5, 2), on="o"),
    *rows(BACKWARDS.format(2, "decrease_axis=[0]"), (5,), on="2o"),
    *rows(
        "paddle.static.setitem(x, slice(3, -1, -1), 2.0), paddle.static.setitem(y, slice(3, None, -1), 1.0)",
        (5,),
        (5,),
        on="o",
    ),
    *rows(
        f"y = L.conv2d(x, 2, 1, bias_attr=False); [y.op._set_attr(*each) for each in {NOTES}.items()]; y",
        (1, 2, 3, 3),
        on="1",
    ),
    *rows(POOLS.format("op('", "pooling_type=kind, exclusive=flag"), (1, 2, 2, 5), on="12"),
    *rows("F.avg_pool2d(x, [3, 2]), F.max_pool2d(x, [3, 2], ceil_mode=True)", (1, 2, 1, 5), on="3"),
    *rows(f"{CONTEXT.format(3, -2)}, {CONTEXT.format(4, 1)}", Lod((8, 2), [[0, 2, 7, 8]]), on="1"),
    *rows(f"y = L.softplus(x); [y.op._set_attr(*each) for each in {UNFUSED}.items()]; y", (3,), on="1"),
    *rows("L.conv2d(x, 2, 3, 2), L.conv2d(x, 2, 2, 3, dilation=3)", (1, 2, 2, 7), on="1"),
    *rows("F.conv2d(x, y, stride=2)", (1, 2, 2, 7), (2, 2, 3, 3)),
    *rows("L.add_position_encoding(x, 0.5, 2.0)", Lod((5, 4), [[0, 2, 5]]), on="1"),
    *rows("L.Print(x) * 2", (2,), on="1"),
    *rows("paddle.static.Print(x) * 2", (2,)),
    *rows(SHARED_SCALE.format("range"), (2, 3), on="12"),
    *rows(SHARED_SCALE.format("moving_average"), (2, 3), on="12"),
    *rows(ROW_OF_SCALES, (3, 2), on="2"),
    *rows("mask, own = x > 0, x + 1; C.where_(mask, own, y) * 2, mask", (4,), (4,), on="3"),
    *SCALED,
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_paddle(case):
    check(case)


@pytest.mark.parametrize("case", SCALED, ids=str)
def test_one_plan_serves_every_scale_and_size(case, tmp_path):
    model = Prepared(case.model(), tmp_path)
    plan = model.plan({"in0": np.ones((7, 2), "f4"), "in1": np.float32([1])})
    assert_same(model.run(plan, case.feed())[0], case.oracle())


@dataclasses.dataclass(frozen=True, eq=False)
class Redated(Row):
    number: int = 0

    def files(self):
        name, content = next(each for each in super().files().items() if "model" in each[0] and "params" not in each[0])
        ending = ProgramMessage(version={"number": self.number}, op_versions=b"")
        return {name: content + ending.SerializeToString()}


def answers_as(row, number):
    """Of the same file, had that release of Paddle 2 or 3 saved it."""
    return interpret(Redated(row.code, row.inputs, row.version, number=number).model(), row.feed())


def test_each_change_came_with_its_release():
    (old_slice, old_sum, old_quotient), (_, new_sum, new_quotient) = FLUID.oracle(), RECENT.oracle()
    assert_same(answers_as(FLUID, 2_002_002), FLUID.oracle())
    assert_same(answers_as(FLUID, 2_003_000), [old_slice, old_sum.astype("i8"), old_quotient])
    assert_same(answers_as(RECENT, 2_005_000), [old_slice, new_sum, new_quotient])
    assert_same(answers_as(ROUNDED[0], 3_000_000), ROUNDED[0].oracle())
    assert_same(answers_as(ROUNDED[0], 3_001_000), ROUNDED[1].oracle())


def test_a_build_from_source_is_dated_by_the_shapes_that_it_saved():
    assert_same(answers_as(FLUID, 0), answers_as(FLUID, 2_004_000))
    assert_same(answers_as(RECENT, 0), RECENT.oracle())
