"""Puts ATen ops on the allow-list, with slots that are read from torch's own schemas.

Each overload is one op, such as `aten.add.Tensor`, and each of its arguments may be fed. Overloads that write into an
argument are never taken. Nor are arguments that only say where or how a result is stored: the engine decides that.
"""

import functools
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import msgspec
import torch
from torch import Tensor

from graphmill.ops.registry import Dialect, Op, add_op
from graphmill.ops.schema import REQUIRED, Device, OutputCount, Slot

_DECOMPOSE = "saving `program.run_decompositions()` may replace them"
aten = Dialect("aten", advice=_DECOMPOSE)
Dialect("torch", advice=_DECOMPOSE)  # torch's higher-order ops, which the reader names so when it lacks them

# Takes the torch op, then its arguments by name. One with a parameter `outputs` is also told how many the node has.
type Kernel = Callable[..., Any]

Number = bool | int | float
_SCALAR = Number | tuple[float, float]  # a pair is a complex number
_PLAIN_TYPES: dict[str, Any] = {
    "int": int,
    "float": float,
    "bool": bool,
    "str": str,
    "number": _SCALAR,
    "ScalarType": torch.dtype,
    "List[int]": list[int],
    "List[float]": list[float],
}
_Extent = Annotated[int, msgspec.Meta(gt=-(2**31), lt=2**31)]
_Mode = Annotated[int, msgspec.Meta(ge=0, le=2)]
_Scale = Annotated[float, msgspec.Meta(ge=2**-30)]
# Kernels trust these arguments. Past their ranges an offset overflows, a result stays unwritten, or a loop never ends.
_BOUNDED_TYPES: dict[tuple[str, str], Any] = {
    **{(name, "List[int]"): list[_Extent] for name in ("dilation", "pad", "padding", "stride")},
    **{(name, "float"): _Scale for name in ("scales", "scales_d", "scales_h", "scales_w")},
    ("scale_factors", "List[float]"): list[_Scale],
    **{(name, "int"): _Mode for name in ("interpolation_mode", "padding_mode", "reduction")},
    ("kernel_size", "List[int]"): list[Annotated[int, msgspec.Meta(ge=0, le=2**24)]],
    ("n", "int"): _Extent,
}
_TENSOR_LISTS = ("List[Tensor]", "List[Optional[Tensor]]")
_STORAGE_ARGUMENTS = ("device", "layout", "memory_format", "pin_memory", "non_blocking", "generator")
_TAKE_NUMBERS_FOR_TENSORS = re.compile("add|sub|subtract|mul|multiply|div|divide|true_divide|floor_divide|copy")
_SKIPPED_OVERLOADS = re.compile("name|generator", re.IGNORECASE)  # named axes, and generators of the caller's own
# These are random only in training, and a trace can tell that from their arguments.
_RANDOM_IF_ASKED = re.compile("attention|lstm|gru|rnn")


def allow(names: str, kernel: Kernel | None = None) -> None:
    """A name is one overload, or an op with all of its overloads. Without a kernel, torch's own op is called."""
    for name in names.split():
        for op in overloads_of(name):
            add_op(_derive(op, kernel))


def kernel_of[K: Kernel](names: str) -> Callable[[K], K]:
    """Allows ops that must be guarded, or that are better run as others."""

    def register(kernel: K) -> K:
        allow(names, kernel)
        return kernel

    return register


def overloads_of(name: str) -> Iterator[Any]:
    bare, _, wanted = name.partition(".")
    for schema in torch._C._jit_get_schemas_for_operator(f"aten::{bare}"):
        overload = schema.overload_name or "default"
        if wanted not in ("", overload) or schema.is_mutable or _SKIPPED_OVERLOADS.search(overload):
            continue
        # The others are TorchScript's builtins on Python values.
        if f"{schema.name}.{overload}".removesuffix(".default") in _dispatched_ops():
            yield getattr(getattr(torch.ops.aten, bare), overload)


@functools.cache
def _dispatched_ops() -> frozenset[str]:
    return frozenset(torch._C._dispatch_get_all_op_names())


def _derive(op: Any, kernel: Kernel | None) -> Op:
    bare, arguments = op.overloadpacket.__name__, op._schema.arguments
    takes_numbers = bool(_TAKE_NUMBERS_FOR_TENSORS.fullmatch(bare))
    slots = [_slot(each, takes_numbers) for each in arguments if each.name not in _STORAGE_ARGUMENTS]
    # A fed number is a tensor like any other, but promotes differently from one. So it has a slot of its own.
    either = [slot.name for slot in slots if slot.name in ("self", "other") and slot.plain_type is _SCALAR]
    slots = [
        Slot(slot.name, None, True, False, slot.value_types, _SCALAR) if slot.name in either else slot for slot in slots
    ]
    slots += [Slot(f"{name}_number", None, True, False, (), Number) for name in either]
    slots.sort(key=lambda slot: slot.variadic)

    supplied: dict[Any, str] = {}
    if "device" in (names := [each.name for each in arguments]) and "self" not in names:
        supplied[Device] = "device"
    if kernel and "outputs" in inspect.signature(kernel).parameters:
        supplied[OutputCount] = "outputs"
    function = _function(functools.partial(kernel, op) if kernel else op, slots, either)
    function.__doc__ = str(op._schema)
    random = torch.Tag.nondeterministic_seeded in op.tags and not _RANDOM_IF_ASKED.search(bare)
    return Op(str(op), function, aten, {slot.name: slot for slot in slots}, supplied, random=random)


def _slot(argument: Any, takes_numbers: bool) -> Slot:
    written = str(argument.real_type)
    kind = written[len("Optional[") : -1] if written.startswith("Optional[") else written
    default = argument.default_value if argument.has_default_value() else REQUIRED if kind == written else None
    if kind in _TENSOR_LISTS:
        return Slot(argument.name, REQUIRED, True, True, (Tensor,), None)
    if kind == "Tensor":
        return Slot(argument.name, default, True, False, (Tensor,), _SCALAR if takes_numbers else None)
    if kind == "ScalarType" and isinstance(default, int):
        default = torch.int64  # the only default dtype that schemas name
    return Slot(argument.name, default, True, False, (), _BOUNDED_TYPES.get((argument.name, kind), _PLAIN_TYPES[kind]))


def _function(kernel: Kernel, slots: list[Slot], either: list[str]) -> Callable[..., Any]:
    single = [slot.name for slot in slots if not slot.variadic]
    listed = [slot.name for slot in slots if slot.variadic]
    scalars = [slot.name for slot in slots if slot.plain_type is _SCALAR]

    def call(*given: Any, **supplied: Any) -> Any:
        arguments = dict(zip(single, given, strict=False), **supplied)
        for name in listed:
            arguments[name] = list(given[len(single) :])
        for name in either:
            if (number := arguments.pop(f"{name}_number")) is not None:
                arguments[name] = number
        for name in scalars:
            if type(arguments[name]) is tuple:
                arguments[name] = complex(*arguments[name])
        result = kernel(**arguments)
        return tuple(result) if type(result) is list else result

    return call
