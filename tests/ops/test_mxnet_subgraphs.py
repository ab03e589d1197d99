"""MXNet's ops that hold subgraphs. Their rows are small saved models."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from graphmill.program.errors import InvalidRequest
from tests.support.cases import check, interpret
from tests.support.mxnet_models import Saved, saved_models


@dataclasses.dataclass(frozen=True)
class SavedRow:
    op: str
    saved: Saved

    def __str__(self):
        return f"{self.op}-{self.saved}"

    def model(self):
        model = self.saved.model()
        main, *others = model.program.blocks
        shapes = {name: (-1,) * array.ndim for name, array in self.feed().items()}
        variables = [replace(var, shape=shapes.get(var.name, var.shape), open_dtype=False) for var in main.vars]
        return model._replace(program=replace(model.program, blocks=(replace(main, vars=tuple(variables)), *others)))

    def feed(self):
        return next(self.saved.runs())[0]

    def oracle(self, _):
        return next(self.saved.runs())[1]


CASES = [
    SavedRow(f"mxnet.{op}", saved_models()[name])
    for op, name in (
        ("_foreach", "nested_loops"),
        ("_while_loop", "control_flow"),
        ("_sg_mkldnn_conv", "float_mkldnn_fused"),
        ("_sg_mkldnn_selfatt_qk", "fused_attention"),
    )
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mxnet(case):
    check(case)


def with_attributes(model, op_type, **attrs):
    main, *others = model.program.blocks
    ops = tuple(replace(op, attrs=op.attrs | attrs) if op.type == op_type else op for op in main.ops)
    return model._replace(program=replace(model.program, blocks=(replace(main, ops=ops), *others)))


def test_the_rows_of_steps_that_did_not_run_are_zeros():
    model, feed = CASES[1].model(), CASES[1].feed()
    [loop] = [op for op in model.program.blocks[0].ops if op.type == "mxnet._while_loop"]
    model = model._replace(program=replace(model.program, outputs=loop.outputs[:1]))
    for limit in (0, 2):
        [steps] = interpret(model, feed | {"limit": np.array([limit], "f4")})
        assert [bool(row.any()) for row in steps] == [True] * limit + [False] * (5 - limit)


@pytest.mark.parametrize(
    ("op", "attrs", "message"),
    [
        ("_foreach", {"remain_locs": "[2, 2]"}, "a place in the body for each input"),
        ("_foreach", {"num_out_data": "2"}, "a block with 3 outputs"),
        ("_while_loop", {"func_var_locs": "[3, 9]"}, "positions below 4"),
        ("_cond", {"cond_input_locs": "[7]"}, "positions below 5"),
    ],
)
def test_positions_that_do_not_fit_are_refused(op, attrs, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(with_attributes(CASES[1].model(), f"mxnet.{op}", **attrs), CASES[1].feed())
