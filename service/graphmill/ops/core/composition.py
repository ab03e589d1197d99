"""The ops by which a program calls a stored model. `program/composition.py` puts the model in its place."""

from typing import Any, cast

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.coded import Coded
from graphmill.ops.core.sparse import to_dense
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import core
from graphmill.ops.values import EmptyArray, Ragged, Sparse, Value, dtype_name, summary
from graphmill.program.descs import UNKNOWN_SIZE, Kind


@core.op("model")
class StoredModel:
    """Runs a stored model of any format: that `version`, or the latest when the program is uploaded or posted.

    Inputs and outputs go by position, or by the model's own names. Its state becomes the program's.
    """

    def __init__(self, *, model: str, version: Count | None = None) -> None:
        raise Mismatch(f"a server that stores the model {model!r}, or `models` in graphmill.load", "neither")

    def __call__(self, *inputs: Value) -> tuple[Value, ...]:
        raise NotImplementedError


@core.op()
def expect_type(
    x: Value, *, dtype: str | None = None, shape: list[int] | None = None, kind: Kind = "tensor", levels: int = 0
) -> Value:
    """`x`, if it fits a variable that is declared so. For a plain tensor, a ragged one gives its rows."""
    value: Any = x
    if kind == "tensor" and isinstance(x, Ragged | Sparse):
        value = x.values if isinstance(x, Ragged) else to_dense(x)
    fits = value is not None and _kind_of(value) == kind
    if fits and kind == "ragged":
        fits = len(value.offsets) == (levels or 1)
    elements = value if fits and kind == "array" else [value]
    misfits = [each for each in elements if not (fits and _has_elements(each, dtype, shape))]
    if misfits:
        wanted = f"{kind} " * (kind != "tensor") + (dtype or "any dtype") + (str(shape) if shape is not None else "")
        got = f"one with {summary(misfits[0])}" if fits and kind == "array" else summary(x)
        expect(False, wanted + f" of {levels} levels" * (levels > 1), got, x)
    if isinstance(value, EmptyArray) and shape is not None:
        sizes = (own if size == UNKNOWN_SIZE else size for size, own in zip(shape, value.stack.shape[1:], strict=True))
        return EmptyArray(value.stack.new_empty(0, *sizes))
    return cast(Value, value)


def _kind_of(value: Value) -> Kind:
    if isinstance(value, Sparse):
        return "row_sparse" if value.indptr is None else "csr"
    return "ragged" if isinstance(value, Ragged) else "array" if isinstance(value, list) else "tensor"


def _has_elements(value: Any, dtype: str | None, shape: list[int] | None) -> bool:
    elements = value.values if isinstance(value, Ragged | Sparse) else value
    sizes = value.shape if isinstance(value, Sparse) else elements.shape
    if dtype not in (None, "string" if isinstance(elements, Coded) else dtype_name(elements)):
        return False
    return shape is None or (
        len(shape) == len(sizes)
        and all(wanted in (UNKNOWN_SIZE, size) for wanted, size in zip(shape, sizes, strict=True))
    )
