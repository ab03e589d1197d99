"""The rows of the op tests again: what is inferred for each must hold for its oracle's answer."""

import numpy as np
import pytest
from msgspec.structs import replace

from graphmill.engine.inference.blocks import Inference
from graphmill.engine.inference.signatures import input_types
from graphmill.engine.inference.vartypes import shapes_agree
from tests.engine.test_op_rows import ALL_ROWS
from tests.support.cases import as_bytes, bind_model

FIRST_ROWS = list({case.op: case for case in reversed(ALL_ROWS)}.values())
# Rows of these take up to seconds each, so only the slow suite has them.
SLOW_OPS = {"grad", "if_rows", "mel_filters", "non_max_suppression", "recurrent", "roi_max_pool"}
CORE_ROWS = [case for case in ALL_ROWS if "." not in case.op and case.op not in SLOW_OPS]
# Data decides a size of these, so the sizes of their inputs do not.
SIZED_BY_DATA = {"nonzero", "unique", "sequence_unpad", "to_csr", "to_row_sparse"}


def inferred(case, *, is_open):
    model, feed = case.model(), case.feed()
    shapes = [(-1,) * np.ndim(feed[name]) if is_open else np.shape(feed[name]) for name in model.program.inputs]
    inputs = [replace(each, shape=shape) for each, shape in zip(input_types(model.program), shapes, strict=True)]
    inference = Inference(bound := bind_model(model), 60, is_written=False)
    assert inference.run(inputs) == []
    return [inference.types[register] for register in bound.main.outputs]


def check_row(case, *, is_open):
    found = inferred(case, is_open=is_open)
    for ours, theirs in zip(found, map(as_bytes, case.oracle(case)), strict=True):
        if ours.kind != "array":
            dtype = "string" if theirs.dtype == object else theirs.dtype.name
            assert ours.dtype == dtype or (ours.dtype is None and is_open and "." in case.op)
            assert shapes_agree(ours.shape, theirs.shape)
    return found


@pytest.mark.parametrize("case", CORE_ROWS, ids=str)
def test_core_rows_at_known_sizes(case):
    found = check_row(case, is_open=False)
    takes_only_floats = all(each.dtype.kind == "f" and each.ndim for each in case.feed().values())
    if takes_only_floats and case.op not in SIZED_BY_DATA:
        assert [each.shape for each in found] == [np.shape(each) for each in case.oracle(case)]


@pytest.mark.parametrize("case", [case for case in FIRST_ROWS if case.op.startswith("onnx.")][::20], ids=str)
def test_some_rows_at_open_sizes(case):
    check_row(case, is_open=True)


@pytest.mark.slow
@pytest.mark.parametrize("is_open", [False, True], ids=["known", "open"])
@pytest.mark.parametrize("case", ALL_ROWS, ids=str)
def test_all_rows(case, is_open):
    check_row(case, is_open=is_open)
