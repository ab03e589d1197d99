"""The core ops as plain functions on torch tensors, under their names in programs. Autograd sees through them.

    from graphmill import functional as G

    G.softmax(G.linear(x, weight, bias), temperature=0.5)

Ops that take a block are left out: Python has its own control flow, and torch its own gradients.
"""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch
from graphmill.ops.registry import CORE, Op, registry
from graphmill.ops.schema import Body, Device, OutputCount, Slot
from graphmill.ops.values import Ragged, Sparse
from graphmill.program.errors import did_you_mean


@functools.cache
def _ops() -> dict[str, Op]:
    latest = (versions[max(versions)] for versions in registry().values())
    return {
        op.type: op
        for op in latest
        if op.dialect.name == CORE
        and not isinstance(op.function, type)
        and all(slot.plain_type is not Body for slot in op.slots.values())
    }


def __dir__() -> list[str]:
    return sorted([*_ops(), Mismatch.__name__, Ragged.__name__, Sparse.__name__])


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("_") or name not in _ops():
        hint = "" if name.startswith("_") else did_you_mean(name, _ops())
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
    return _function(name)


@functools.cache
def _function(name: str) -> Callable[..., Any]:
    """It checks attributes as binding does, and supplies what the engine would."""
    op = _ops()[name]
    positional = [slot for slot in op.slots.values() if slot.feedable and not slot.variadic]
    device, count = op.supplied.get(Device), op.supplied.get(OutputCount)

    @functools.wraps(op.function, assigned=("__doc__",))
    def function(*given: Any, **named: Any) -> Any:
        arguments = [*map(_checked, positional, given), *given[len(positional) :]]
        named = {key: _checked(op.slots[key], value) if key in op.slots else value for key, value in named.items()}
        if device:
            devices = (each.device for each in (*given, *named.values()) if isinstance(each, Tensor))
            named[device] = torch.device(named.get(device) or next(devices, torch.get_default_device()))
        if not count or count in named:
            return op.function(*arguments, **named)
        # Of named outputs it gives the first. An op with any number of them takes 0 as leave to decide.
        results = op.function(*arguments, **named, **{count: 1 if op.outputs else 0})
        return results[0] if op.outputs else results

    signature = inspect.signature(op.function)
    shown = [
        each.replace(default=None) if key in (device, count) else each for key, each in signature.parameters.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=shown)
    function.__name__ = function.__qualname__ = name
    return function


def _checked(slot: Slot, value: Any) -> Any:
    if slot.plain_type is None or value is None or isinstance(value, torch.dtype):
        return value
    if isinstance(value, Tensor) and Tensor in slot.value_types:
        return value
    plain = value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple) else value
    if hasattr(value, "tolist") and math.prod(value.shape) == 1:  # fed, one element is a number or a list of one
        plain = value.reshape([1] * slot.is_list).tolist()
    try:
        return slot.canonical(plain)
    except msgspec.ValidationError as error:
        raise Mismatch(f"a valid {slot.name!r} ({error})", repr(value)) from error
