"""What MXNet's tensor ops refuse, and the answers that MXNet itself cannot give."""

import numpy as np
import pytest

from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import Case, check, interpret, numpy

WHOLE = np.array([1, 0, 5], "i4")
BAD_REQUESTS = [
    ("elemwise_add", [(2, 3), (1, 3)], {}, r"'in1': expected shape \[2, 3\], got \[1, 3\]"),
    ("broadcast_add", [(3,), WHOLE], {}, "dtype float32 like the other operand"),
    ("broadcast_div", [WHOLE, WHOLE], {}, "a divisor other than zero"),
    ("where", [(3,), (2, 3), (2, 3)], {}, "one condition per row"),
    ("Reshape", [(2, 3)], {"shape": "(0, 0, 0)"}, "enough axes"),
    ("Reshape", [(2, 3)], {"shape": "(0, -4, 2, -1)"}, "product is 3"),
    ("Reshape", [(2, 3)], {"shape": "(-7, 2)"}, "known codes"),
    ("SliceChannel", [(2, 3)], {"num_outputs": "2"}, "a multiple of 2"),
    ("SliceChannel", [(2, 0)], {"num_outputs": "2000000000"}, "2000000000 outputs"),
    ("_split_v2", [(2, 3)], {"indices": "(0, 4)"}, "rise up to 3"),
    ("slice", [(2, 3)], {"begin": "(0,)", "end": "(1,)", "step": "(0,)"}, "steps other than 0"),
    ("slice_axis", [(2, 3)], {"axis": "1", "begin": "0", "end": "4"}, "room for 0:4"),
    ("sum", [(2, 3)], {"axis": "(1, -1)"}, "each axis at most once"),
    ("take", [(3, 2), WHOLE], {"mode": "raise"}, "an index from 0 to 2, got 5"),
    ("gather_nd", [(3, 2), WHOLE[None]], {}, "an index from -3 to 2, got 5"),
    ("scatter_nd", [(3,), WHOLE[None]], {"shape": "(3,)"}, "an index from -3 to 2, got 5"),
    ("pick", [(2, 3), (3,)], {}, r"expected shape \[2\]"),
    ("topk", [(2, 3)], {"k": "4"}, "no larger than axis 1"),
    ("dot", [(2, 3), (2, 3)], {}, r"sizes \[3\] on axes \[0\]"),
    ("_linalg_inverse", [np.ones((2, 2), "f4")], {}, "invertible"),
    ("_linalg_potrf", [-np.eye(2, dtype="f4")], {}, "positive definite"),
    ("_npi_svd", [np.full((2, 2), np.nan, "f4")], {}, "finite numbers"),
    ("_npi_eigvals", [np.array([[1, -2], [2, 1]], "f4")], {}, "no imaginary part"),
    ("_npi_bincount", [-WHOLE], {}, "numbers of 0 or more"),
    ("_sample_poisson", [np.array([-1], "f4")], {}, "parameter of 0 or more"),
    ("_npx_constraint_check", [WHOLE > 0], {"msg": "must be positive"}, "must be positive"),
    ("_npi_boolean_mask_assign_tensor", [(3,), WHOLE > 0, (3,)], {}, "a mask with 3 true elements"),
    ("_image_crop", [(4, 4, 3)], {"x": "3", "y": "0", "width": "2", "height": "2"}, "exceeds"),
]
BAD_MODELS = [
    ("sum", {"axes": "1"}, "unsupported attribute 'axes'"),
    ("Cast", {"dtype": "float31"}, "attribute 'dtype'"),
    ("_np_reshape", {"newshape": "(6,)", "order": "F"}, "attribute 'order'"),
    ("tile", {}, "attribute 'reps' is required"),
]


def inserting(*arguments):
    return numpy(lambda x, *places: np.insert(x, *places, *arguments))


# MXNet 1.9.1 fails on these, or is wrong.
CASES = [
    Case("mxnet._np_prod", [(0, 2)], {"axis": 0}, oracle=numpy(lambda x: x.prod(0))),
    Case("mxnet._np_cumsum", [(2, 3)], {"axis": -1}, oracle=numpy(lambda x: x.cumsum(-1))),
    Case("mxnet.moments", [(3, 4)], {"axes": (0,)}, outputs=2, oracle=numpy(lambda x: (x.mean(0), x.var(0)))),
    Case("mxnet._npi_insert_tensor", [(3,), np.array([1, 3])], {"val": 9}, oracle=inserting(9)),
    Case("mxnet._npi_pad", [(3,)], {"pad_width": "(1, 2)"}, oracle=numpy(lambda x: np.pad(x, (1, 2)))),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_numpy(case):
    check(case)


@pytest.mark.parametrize(("op", "inputs", "attrs", "message"), BAD_REQUESTS)
def test_a_bad_request_is_told_what_the_op_needs(op, inputs, attrs, message):
    case = Case(f"mxnet.{op}", inputs, attrs)
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())


@pytest.mark.parametrize(("op", "attrs", "message"), BAD_MODELS)
def test_a_bad_attribute_is_refused_by_name(op, attrs, message):
    case = Case(f"mxnet.{op}", [(2, 3)], attrs)
    with pytest.raises(InvalidModel, match=message):
        interpret(case.model(), case.feed())
