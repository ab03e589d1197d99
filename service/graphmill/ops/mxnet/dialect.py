"""MXNet's ops, under the names that symbol files give them, and the way those files write attributes."""

import re
from typing import Any

import msgspec
import torch

from graphmill.ops.registry import Dialect
from graphmill.ops.schema import Slot

NUMPY_SEMANTICS = 2  # the version of a graph in which a tensor may have rank 0, and 0 is a real size

_DTYPE_CODES = dict(enumerate(("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"))) | {
    -1: None,
    12: "bfloat16",
}
_WORDS = {"none": None, "true": True, "false": False}
_TOKEN = re.compile(r"[()\[\]]|[^\s,()\[\]]+")
_INTEGER = re.compile(r"([+-]?\d{1,30})L?")
_MAX_NESTING = 2


def read_attribute(slot: Slot, given: Any) -> Any:
    """A file writes every value as a string, and only the slot's type says what it means."""
    value = given if slot.is_text and given != "None" else _parsed(given)
    if slot.plain_type is torch.dtype and type(value) is int:
        value = _DTYPE_CODES.get(value, value)
    if value is None and (slot.takes_none or not slot.required):
        return None if slot.takes_none else slot.default
    if slot.is_list and not isinstance(value, list):
        value = [value]
    elif not slot.is_list and isinstance(value, list) and len(value) == 1:
        [value] = value
    return slot.canonical(value)


def _parsed(given: Any) -> Any:
    if isinstance(given, tuple | list):
        return [_parsed(each) for each in given]
    if not isinstance(given, str):
        return given
    open_lists: list[list[Any]] = [[]]
    for token in _TOKEN.findall(given):
        if token in "([" and len(open_lists) <= _MAX_NESTING:
            open_lists.append([])
        elif token in ")]" and len(open_lists) > 1:
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        else:
            open_lists[-1].append(_atom(token))
    if len(open_lists) != 1 or len(open_lists[0]) != 1:
        raise msgspec.ValidationError("Expected one value, or values in matching brackets")
    return open_lists[0][0]


def _atom(token: str) -> Any:
    if integer := _INTEGER.fullmatch(token):
        return int(integer[1])
    try:
        return float(token)
    except ValueError:
        return _WORDS.get(token.lower(), token)


mxnet = Dialect("mxnet", read_attribute=read_attribute)
