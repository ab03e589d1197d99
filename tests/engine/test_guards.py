"""The rows of the op tests at other sizes. A plan that admits a size gives the interpreter's answer there.

Compiled code checks no size itself, so where the interpreter refuses a request, only a guard or the fault flag may.
"""

import math

import numpy as np
import pytest
import torch

from graphmill.engine.interpreter import Interpreter
from graphmill.engine.prepared import open_prepared
from graphmill.engine.requests import interpret
from graphmill.program.errors import InvalidRequest
from graphmill_client.wire.tensors import to_array
from tests.engine.test_op_rows import ALL_ROWS, FIRST_ROWS, can_travel, plan_or_reason, with_output_types
from tests.support.cases import assert_same
from tests.support.tiers import Prepared, request_of, shapes_of

MAX_ELEMENTS = 1 << 16


def other_shapes(shapes):
    """One size changed, and then all that are equal to it."""
    places = [(at, axis) for at, shape in enumerate(shapes) for axis in range(len(shape))]
    for at, axis in places:
        old = shapes[at][axis]
        for new in {2, 3, old - 1, old + 1, 2 * old} - {0, old}:
            for changed in ([(at, axis)], [(i, j) for i, j in places if shapes[i][j] == old]):
                yield tuple(
                    tuple(new if (i, j) in changed else size for j, size in enumerate(shape))
                    for i, shape in enumerate(shapes)
                )


def check_other_sizes(case, folder):
    if not can_travel(case):
        return
    model = Prepared(with_output_types(case), folder)
    if not (plan := plan_or_reason(model, case.feed())):
        return
    interpreter = Interpreter(open_prepared(folder)[0])
    for shapes in sorted(set(other_shapes(shapes_of(case.feed())))):
        if not plan.admits(shapes, 1) or max(map(math.prod, shapes)) > MAX_ELEMENTS:
            continue
        feed = {name: np.resize(array, shape) for (name, array), shape in zip(case.feed().items(), shapes, strict=True)}
        try:
            expected = list(map(to_array, interpret(interpreter, request_of(feed), math.inf)))
        except InvalidRequest as error:
            expected = error
        try:
            [answer] = model.run(plan, feed)
        except torch.linalg.LinAlgError:  # the data's fault, which compiled code reports too
            answer = None
        if isinstance(expected, InvalidRequest):
            assert answer is None, f"answered {shapes}, which is wrong: {expected}"
        elif answer is not None:
            assert_same(answer, expected)


@pytest.mark.parametrize("case", FIRST_ROWS[1::12], ids=str)
def test_some_rows_at_other_sizes(case, tmp_path):
    check_other_sizes(case, tmp_path)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("case", ALL_ROWS, ids=str)
def test_all_rows_at_other_sizes(case, tmp_path):
    check_other_sizes(case, tmp_path)
