"""Attributes as symbol files write them, and as Python gives them."""

from typing import Literal

import msgspec
import pytest
import torch

from graphmill.ops.mxnet.dialect import read_attribute
from graphmill.ops.schema import read_schema


def example(
    *,
    shape: list[int],
    bounds: list[int | None],
    widths: list[list[int]],
    rates: list[float],
    rate: float,
    count: int,
    text: str,
    flag: bool = False,
    axis: int | None = -1,
    mode: Literal["clip", "full"] = "clip",
    dtype: torch.dtype = torch.float32,
): ...


SLOTS = read_schema(example)[0]
READ = [
    *[("shape", each, [3, 3]) for each in ("(3,3)", "(3, 3)", "[3, 3]", "(3L, 3L)", " ( 3 , 3 , ) ", (3, 3), "[3 3]")],
    *[("shape", each, [3]) for each in ("(3,)", "3", "3L", 3)],
    *[("shape", each, []) for each in ("()", "[]", ())],
    *[("bounds", each, [None, 1, -1]) for each in ("(None, 1, -1)", ("None", 1, -1))],
    ("widths", "((1, 2), (0, 3))", [[1, 2], [0, 3]]),
    ("rates", "(.5, 1, 1e-05)", [0.5, 1.0, 1e-5]),
    *[("rate", given, wanted) for given, wanted in [("2", 2.0), ("-inf", -torch.inf), ("1e-05", 1e-5), (0.5, 0.5)]],
    *[("count", each, 4) for each in ("4", "4L", "4.0", 4)],
    ("text", "ij,jk->ik", "ij,jk->ik"),
    *[("flag", each, True) for each in ("True", "true", "1", True, 1)],
    *[("flag", each, False) for each in ("False", "false", "0", "None")],
    ("axis", "None", None),
    ("mode", "full", "full"),
    ("mode", "None", "clip"),
    *[("dtype", each, torch.int32) for each in ("int32", "4", 4)],
    *[("dtype", each, torch.float32) for each in ("None", "-1", "0")],
]
REFUSED = [
    *[("shape", each) for each in ("(3", "3)", "", "None", "(1.5,)", "(" * 10_000, "__import__('os')", "3, 3")],
    *[("count", each) for each in ("1.5", "many", "(1, 2)", "9" * 10_000)],
    ("flag", "2"),
    ("mode", "wrap"),
    ("dtype", "99"),
    ("dtype", "float31"),
]


@pytest.mark.parametrize(("name", "given", "wanted"), READ)
def test_a_value_is_read_by_the_type_of_its_slot(name, given, wanted):
    assert repr(read_attribute(SLOTS[name], given)) == repr(wanted)


@pytest.mark.parametrize(("name", "given"), REFUSED, ids=lambda each: each[:20])
def test_a_bad_value_is_refused(name, given):
    with pytest.raises(msgspec.ValidationError):
        read_attribute(SLOTS[name], given)
