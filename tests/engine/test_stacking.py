"""Ops that vmap alone would get wrong, or refuse."""

import numpy as np
import pytest

from graphmill.program.descs import Model
from tests.support.cases import assert_same
from tests.support.tiers import Prepared, noise
from tests.support.written import program_of

X = {"name": "x", "dtype": "float32", "shape": [-1, 4]}


@pytest.mark.parametrize(
    ("call", "oracle"),
    [
        ("aten.index_fill.int_Scalar(x, 1, [0, -1], value=7)", lambda x: np.where([1, 0, 0, 1], np.float32(7), x)),
        ("aten.pad.default(x, [1, 2], mode='circular')", lambda x: np.pad(x, [(0, 0), (1, 2)], "wrap")),
    ],
)
def test_a_batched_plan_leaves_its_inputs_alone(call, oracle, tmp_path):
    model = Prepared(Model("program", program_of(f"y = {call}\nreturn y, neg(x)", [X]), {}), tmp_path)
    feeds = [{"x": noise(3, 4, seed=seed)} for seed in range(2)]
    for feed, (y, negated) in zip(feeds, model.run(model.plan(feeds[0], stack=2), *feeds), strict=True):
        np.testing.assert_array_equal(y, oracle(feed["x"]))
        np.testing.assert_array_equal(negated, -feed["x"])


def test_a_scalar_is_divided_by_a_symbolic_size(tmp_path):
    model = Prepared(Model("program", program_of("return mxnet._npi_var(x)", [X]), {}), tmp_path)
    feeds = [{"x": noise(5, 4, seed=seed)} for seed in range(2)]
    for feed, [y] in zip(feeds, model.run(model.plan({"x": noise(3, 4)}, stack=2), *feeds), strict=True):
        assert_same([y], [feed["x"].var()])
