"""The check that a `model` op puts on each input."""

import pytest

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Case, check, interpret, numpy

CASES = [Case("expect_type", [(2, 3)], {"dtype": "float32", "shape": (-1, 3)}, oracle=numpy(lambda x: x))]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_rows(case):
    check(case)


@pytest.mark.parametrize(
    ("attrs", "wanted"),
    [
        ({"dtype": "int64"}, "int64"),
        ({"shape": (-1, 4)}, r"any dtype\[-1, 4\]"),
        ({"shape": (2,)}, r"any dtype\[2\]"),
        ({"kind": "ragged"}, "ragged any dtype"),
    ],
)
def test_another_type_is_refused(attrs, wanted):
    case = Case("expect_type", [(2, 3)], attrs)
    with pytest.raises(InvalidRequest, match=rf"expected {wanted}, got float32\[2, 3\]"):
        interpret(case.model(), case.feed())
