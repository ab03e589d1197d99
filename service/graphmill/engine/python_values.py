"""Runs a model whose inputs or outputs the protocol cannot carry, on lists, None and arrays of any dtype."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from graphmill.engine.interpreter import belongs_on_host
from graphmill.engine.structured import as_plain
from graphmill.ops.values import Value, dtype_name, from_numpy, to_numpy
from graphmill.program.errors import InvalidRequest
from graphmill.program.kinds import ANY_TENSOR, OPTIONAL, SEQUENCE
from graphmill.program.signature import TensorSpec, unknown_name
from graphmill_client.wire.datatypes import BY_PROTOCOL
from graphmill_client.wire.tensors import WireError, from_array, to_array


def ordered_values(specs: Sequence[TensorSpec], given: Mapping[str, Any]) -> list[Value]:
    """Checks the inputs, and puts them in the model's order. An optional one may be left out."""
    names = [spec.name for spec in specs]
    if unknown := [name for name in given if name not in names]:
        raise InvalidRequest(unknown_name("input", unknown[0], names))
    if missing := [spec.name for spec in specs if spec.name not in given and not spec.datatype.startswith(OPTIONAL)]:
        raise InvalidRequest(f"input {missing[0]!r} is missing: expected {names}, got {list(given)}")
    kinds = [BY_PROTOCOL[spec.datatype].name if spec.datatype in BY_PROTOCOL else spec.datatype for spec in specs]
    return [_checked(given.get(spec.name), kind, spec) for spec, kind in zip(specs, kinds, strict=True)]


def placed(values: list[Value], device: torch.device) -> list[Value]:
    moved: list[Value] = tree_map_only(Tensor, lambda each: each if belongs_on_host(each) else each.to(device), values)
    return moved


def _checked(given: Any, kind: str, spec: TensorSpec) -> Value:
    def refusal(got: str) -> InvalidRequest:
        return InvalidRequest(f"input {spec.name!r}: expected {kind}, got {got}")

    if kind.startswith(OPTIONAL):
        return None if given is None else _checked(given, kind.removeprefix(OPTIONAL), spec)
    if kind.startswith(SEQUENCE):
        if not isinstance(given, list | tuple):
            raise refusal(f"{type(given).__name__} in place of a list")
        return [_checked(each, kind.removeprefix(SEQUENCE), spec) for each in given]
    try:
        array = np.asarray(given)
        value = from_numpy(
            to_array(from_array("", array)) if array.dtype.kind in "OSUT" else np.array(array, order="C")
        )
    except (WireError, ValueError, TypeError) as error:
        raise refusal(str(getattr(given, "dtype", type(given).__name__))) from error
    if kind not in (ANY_TENSOR, dtype_name(value)):
        raise refusal(dtype_name(value))
    spec.check_shape(value.shape)
    return value


def copied(value: Value) -> Any:
    """An output may be a weight or an input itself, and the caller may write into it."""
    if isinstance(value, list):
        return list(map(copied, value))
    return None if value is None else to_numpy(cast(Tensor, as_plain(value))).copy()
