"""How ragged and sparse values meet ops that take plain tensors."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from graphmill.engine.bound import Feed, Step
from graphmill.ops.checks import Mismatch
from graphmill.ops.core.ragged import expect_same_offsets
from graphmill.ops.core.sparse import to_dense
from graphmill.ops.schema import Slot, Tensors
from graphmill.ops.values import EmptyArray, Ragged, Sparse, Value, summary

STRUCTURED = (Ragged, Sparse)
_WANTED = {Ragged: "a ragged tensor", Sparse: "a sparse tensor", Tensors: "tensors"}


def as_plain(value: Value) -> Value:
    """A ragged tensor's rows, or a sparse tensor with its zeros."""
    return value.values if isinstance(value, Ragged) else to_dense(value) if isinstance(value, Sparse) else value


def not_empty(value: Value) -> Value:
    """The value itself, or if it is empty, zeros of its type with one row, sequence or element."""
    match value:
        case Tensor() if value.numel() == 0:
            return value.new_zeros([size or 1 for size in value.shape])
        case np.ndarray() if value.size == 0:
            return np.full([size or 1 for size in value.shape], b"", object)
        case EmptyArray():
            return list(cast(Tensor, not_empty(value.stack)))
        case Ragged() if value.values.shape[0] == 0:
            offsets = (torch.arange(2, device=each.device) for each in value.offsets)
            return Ragged(cast(Tensor, not_empty(value.values)), tuple(offsets))
    return value


def fitted(value: Value, slot: Slot) -> Any:
    """The value as the slot takes it."""
    if type(value) in slot.value_types or Value in slot.value_types:
        return value
    if Tensors in slot.value_types and value is not None:
        return list(map(as_plain, value if isinstance(value, list) else [value]))
    if slot.takes_no_tensor and not (value is None and slot.default is None):
        wanted = " or ".join(_WANTED[kind] for kind in slot.value_types)
        raise Mismatch(f"{wanted} for {slot.name!r}", summary(value), value)
    return as_plain(value)


def with_offsets(
    step: Step, arguments: list[Any], ragged: list[tuple[Feed, Ragged]], results: tuple[Any, ...]
) -> tuple[Any, ...]:
    """The results of an op that got only the rows of its `ragged` inputs, with the offsets of those that it keeps."""
    keeps, is_shared = step.op.keeps_rows, step.op.dialect.shares_offsets
    slots = keeps(step.by_name(arguments)) if callable(keeps) else keeps
    sources = [each for feed, each in ragged if (is_shared if slots is None else feed.slot.name in slots)]
    if not is_shared:
        for other in sources[1:]:
            expect_same_offsets(sources[0], other)

    def keeping(result: Any) -> Any:
        has_rows = isinstance(result, Tensor | np.ndarray) and result.ndim > 0
        source = next((each for each in sources if has_rows and each.values.shape[0] == result.shape[0]), None)
        return Ragged(cast(Tensor, result), source.offsets) if source else result

    return tuple(map(keeping, results))
