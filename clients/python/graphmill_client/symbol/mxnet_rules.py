"""Where a symbol made of MXNet's ops behaves as MXNet's own does."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from graphmill_client import mxnet_files
from graphmill_client.mxnet_files.outputs import output_suffix
from graphmill_client.mxnet_files.symbols import ANNOTATIONS
from graphmill_client.symbol.graph import Node, Operation, Shape
from graphmill_client.symbol.specs import MXNET, slots_of, spec_for, spec_of

CLASSIC, NUMPY = 1, 2
LABEL = "label"
# Their shapes are inferred as a parameter's are, but a request gives their values.
FED_SLOTS = (LABEL, "state", "state_cell")
FIRST_VALUES = {"moving_mean": '["zero", {}]', "moving_var": '["one", {}]'}


def is_classic(node: Node) -> bool:
    return node.dialect == MXNET and node.opset in (None, CLASSIC)


def label_positions(node: Operation) -> list[int]:
    """The inputs of a loss head that its predictions do not need."""
    spec = spec_for(node) if node.dialect == MXNET else None
    is_unread = spec and LABEL in spec.parameters and spec.slots[LABEL].default
    return [at for at, slot in enumerate(slots_of(node)) if slot == LABEL] if is_unread else []


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return str(tuple(each.item() if isinstance(each, np.generic) else each for each in value))
    return np.dtype(value).name if isinstance(value, type) else str(value)


def stored_key(key: str) -> str:
    return f"__{key}__" if key in ANNOTATIONS else key


def stored(attributes: Mapping[str, Any]) -> dict[str, str]:
    return {stored_key(key): as_text(value) for key, value in attributes.items()}


def listed(attributes: dict[str, Any]) -> dict[str, Any]:
    """MXNet lists a few annotations under both of their spellings."""
    return attributes | {key: attributes[stored_key(key)] for key in ANNOTATIONS if stored_key(key) in attributes}


def hints_among(op_type: str, attributes: dict[str, str]) -> dict[str, str]:
    return mxnet_files.Node(op_type.removeprefix(f"{MXNET}."), "", attrs=attributes).hints


def saved_hints(node: mxnet_files.Node) -> dict[str, str]:
    """Those of a node from a file. MXNet checks no attribute of an op that has none, nor of a regression head."""
    spec = spec_of(node.op_type)
    taken = {slot.name for slot in spec.slots.values() if slot.annotation} if spec else set[str]()
    if spec is None or (taken and not spec.type.endswith("RegressionOutput")):
        return node.hints
    return {key: value for key, value in node.attrs.items() if key not in taken}


def suffixes(op_type: str, attributes: dict[str, Any], count: int) -> tuple[str, ...]:
    node = mxnet_files.Node(op_type.removeprefix(f"{MXNET}."), "", attrs=attributes, output_count=count)
    return tuple(output_suffix(node, at) for at in range(count))


def open_shape(node: Node, shape: Shape) -> Shape:
    """In classic semantics, 0 is an unknown size."""
    return tuple(size or -1 for size in shape) if is_classic(node) else shape
