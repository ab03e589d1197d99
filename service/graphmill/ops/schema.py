"""An op's schema, read from the signature of its function.

| parameter | is |
|---|---|
| positional, typed `Tensor`, `Strings`, `Ragged`, `Sparse`, `list[Tensor]` or `Value` | an input |
| `*name`, or positional and typed `Tensors` | an input that takes any number of variables |
| positional, of a plain type (`list[int]`, `float`, ...) | an attribute that may be fed as an input instead |
| positional, typed `Tensor | float` | the same, but a fed tensor stays a tensor |
| keyword-only | a constant attribute |
| keyword-only, typed `OutputCount` or `Device` | supplied by the engine |

A tuple result is one value per output. A plain `int` or `list[int]` result becomes an int64 tensor.
A fed list, such as a shape, may also come as several variables or an array, whose elements are joined.

A slot that takes no `Ragged` gets its rows, and one that takes no `Sparse` gets it dense.

An op that prepares something from its attributes is a class. Its `__init__` takes the attributes, once per node, and
may refuse them. Its `__call__` takes the rest.
"""

from __future__ import annotations

import functools
import inspect
import operator
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NewType

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphmill.ops.checks import deferring_faults, expect
from graphmill.ops.coded import Coded
from graphmill.ops.values import NUMPY_DTYPES, TORCH_DTYPES, Ragged, Sparse, Strings, Value, from_numpy, to_numpy
from graphmill.program.descs import TensorAttr
from graphmill_client.wire.tensors import RawTensor, to_array

OutputCount = NewType("OutputCount", int)  # how many outputs the node has
Device = NewType("Device", torch.device)  # where an op with no tensor input puts its result

type Tensors = list[Tensor]  # several variables in one named slot, or one that holds a tensor or an array

# Attributes that may be long, as `Strings` may too. A program gives a list or a tensor, and the op gets a flat array.
type Ints = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Array = NDArray[Any]  # a tensor of any dtype, or a list of strings
EMPTY: Array = np.empty(0, np.int64)  # the default of such an attribute
_ARRAYS: dict[Any, tuple[Any, Any]] = {
    Ints: (list[Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]], np.int64),
    Floats: (list[float], np.float64),
    Strings: (list[str], np.object_),
    Array: (list[str], None),
}

REQUIRED = inspect.Parameter.empty
_VALUE_TYPES = (Tensor, Strings, Coded, Ragged, Sparse, Value, Tensors, list[Tensor], list[Value])


class Body:
    """A sub-block as an attribute. Calling it runs the block, which sees the variables around it."""

    def __init__(
        self,
        run: Callable[..., list[Value]],
        elements: Callable[[Tensor], list[Any]],
        inputs: int,
        outputs: int,
        rehearse: Callable[..., list[Value]] | None = None,
    ) -> None:
        self._run, self._elements, self.input_count, self.output_count = run, elements, inputs, outputs
        self._rehearse = rehearse or run

    def rehearse(self, *inputs: Value) -> list[Value]:
        """A run that only tells the types and shapes of the outputs. Any fault in its values is dropped."""
        with deferring_faults([]):
            return self._rehearse(inputs)

    def truth(self, condition: Value) -> bool:
        """Reads a condition. A trace can too, if sizes and constants decide it."""
        elements = self._elements(condition) if isinstance(condition, Tensor) else []
        expect(len(elements) == 1, "a condition with one value", len(elements), condition)
        return bool(elements[0])

    def adapted(self, run: Callable[[Sequence[Value]], list[Value]], inputs: int) -> Body:
        """The block behind `run`, which takes so many inputs, and may put them and the outputs in another order."""
        return Body(run, self._elements, inputs, self.output_count)

    def __call__(self, *inputs: Value) -> list[Value]:
        return self._run(inputs)


@dataclass(frozen=True)
class Slot:
    """One parameter of an op."""

    name: str
    default: Any
    feedable: bool  # may come from a variable
    variadic: bool
    value_types: tuple[Any, ...]  # the kinds of value that it takes as they are
    plain_type: Any  # its type as an attribute, or None if it is only an input
    takes_none: bool = False

    @property
    def required(self) -> bool:
        return self.default is REQUIRED and not self.variadic

    @functools.cached_property
    def is_list(self) -> bool:
        return any(typing.get_origin(_bare(kind)) is list for kind in _alternatives(self.plain_type))

    @functools.cached_property
    def is_text(self) -> bool:
        return _bare(self.plain_type) is str

    @functools.cached_property
    def takes_strings(self) -> bool:
        return Strings in self.value_types or Value in self.value_types

    @functools.cached_property
    def takes_several(self) -> bool:
        return Tensors in self.value_types or (self.is_list and not self.value_types)

    @functools.cached_property
    def takes_no_tensor(self) -> bool:
        """Whether a plain tensor must be refused or put in a list."""
        return set(self.value_types) <= {Ragged, Sparse, Tensors}

    def canonical(self, attribute: Any) -> Any:
        """The attribute as the function takes it. Raises `msgspec.ValidationError`."""
        if isinstance(attribute, TensorAttr) and Tensor in self.value_types:
            return tensor_of(attribute)
        if self.plain_type in _ARRAYS:
            return _array_of(attribute, *_ARRAYS[self.plain_type])
        return msgspec.convert(attribute, self.plain_type, strict=False, dec_hook=_special_attribute)

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = {"name": self.name, "required": self.required}
        if self.plain_type is None:
            return description | {"variadic": self.variadic}
        written = _ARRAYS[self.plain_type][0] if self.plain_type in _ARRAYS else self.plain_type
        schema = msgspec.json.schema(written, schema_hook=_special_schema)
        description |= {"schema": schema, "feedable": self.feedable}
        if self.default is not REQUIRED and self.default is not EMPTY:
            is_dtype = isinstance(self.default, torch.dtype)
            description["default"] = str(self.default).removeprefix("torch.") if is_dtype else self.default
        return description


def tensor_of(attribute: TensorAttr) -> Tensor | Strings:
    data = memoryview(attribute.data)
    if attribute.dtype == "string":
        return to_array(RawTensor("", "BYTES", attribute.shape, data))
    return from_numpy(np.frombuffer(data, NUMPY_DTYPES[TORCH_DTYPES[attribute.dtype]]).reshape(attribute.shape).copy())


def _array_of(attribute: Any, as_list: Any, dtype: Any) -> Array:
    if not isinstance(attribute, TensorAttr):
        elements = msgspec.convert(attribute, as_list, strict=False)
        return np.array([each.encode() if isinstance(each, str) else each for each in elements], dtype or object)
    array = to_numpy(tensor_of(attribute)).ravel()
    if dtype and not (array.dtype == dtype or (dtype is not np.object_ and np.can_cast(array.dtype, dtype))):
        raise msgspec.ValidationError(f"Expected {'string' if dtype is np.object_ else dtype.__name__} elements")
    return array.astype(dtype or array.dtype, copy=False)


def read_schema(function: Callable[..., Any]) -> tuple[dict[str, Slot], dict[Any, str]]:
    """The slots by name, and the names of the parameters that the engine supplies, by type."""
    slots, supplied = {}, {}
    parameters = list(inspect.signature(function, eval_str=True).parameters.values())
    if isinstance(function, type):
        parameters[:0] = list(inspect.signature(function.__call__, eval_str=True).parameters.values())[1:]
    for parameter in parameters:
        if parameter.annotation in (OutputCount, Device):
            supplied[parameter.annotation] = parameter.name
            continue
        feedable = parameter.kind is not parameter.KEYWORD_ONLY
        kinds = _alternatives(parameter.annotation)
        value_types = tuple(kind for kind in kinds if feedable and kind in _VALUE_TYPES)
        plain = [kind for kind in kinds if kind not in value_types and kind is not types.NoneType]
        # A trailing underscore lets a slot have the name of a Python keyword.
        name = parameter.name.removesuffix("_") if feedable else parameter.name
        variadic = parameter.kind is parameter.VAR_POSITIONAL
        plain_type = functools.reduce(operator.or_, plain) if plain else None
        # An optional input may come before a required one, where Python allows it no default.
        default = None if parameter.default is REQUIRED and types.NoneType in kinds else parameter.default
        slots[name] = Slot(name, default, feedable, variadic, value_types, plain_type, types.NoneType in kinds)
    return slots, supplied


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def _bare(annotation: Any) -> Any:
    annotation = getattr(annotation, "__value__", annotation)
    return typing.get_args(annotation)[0] if typing.get_origin(annotation) is Annotated else annotation


def _special_attribute(kind: type, attribute: Any) -> Any:
    if kind is Tensor and isinstance(attribute, TensorAttr) and attribute.dtype != "string":
        return tensor_of(attribute)
    if kind is torch.dtype and isinstance(attribute, str) and attribute in TORCH_DTYPES:
        return TORCH_DTYPES[attribute]
    raise TypeError(f"Expected {_special_schema(kind)['description']}")


def _special_schema(kind: type) -> dict[str, Any]:
    if kind is torch.dtype:
        return {"description": "the name of a numeric dtype", "enum": list(TORCH_DTYPES)}
    return {"description": "a block" if kind is Body else "a numeric tensor", "type": "object"}
