"""Weights, biases, states and fed settings that must fit a layer's input."""

import functools
import operator
from collections.abc import Callable
from typing import Annotated, Any, cast, get_args

import msgspec
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from graphmill.ops.checks import Mismatch, expect, expect_values
from graphmill.ops.registry import Arguments

type NotNegative = Annotated[float, msgspec.Meta(ge=0)]
type Positive = Annotated[float, msgspec.Meta(gt=0)]
type Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
type BelowOne = Annotated[float, msgspec.Meta(ge=0, lt=1)]

_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def setting(value: Tensor | float, like: Tensor, limits: Any = None) -> Tensor | float:
    """An attribute that may be fed. A tensor becomes a scalar of the dtype of `like`, within the type `limits`."""
    if not isinstance(value, Tensor):
        return value
    expect(value.numel() == 1, "one value", list(value.shape), value)
    if limits is not None:
        meta = get_args(limits.__value__)[1]
        bounds = {name: bound for name in _BOUNDS if (bound := getattr(meta, name)) is not None}
        ok = torch.stack([getattr(operator, name)(value, bound) for name, bound in bounds.items()]).all(0)
        wanted = " and ".join(f"{_BOUNDS[name]} {bound}" for name, bound in bounds.items())
        value = expect_values(value, ok, lambda: f"a value that is {wanted}")
    return value.reshape(()).to(like.device, like.dtype if like.is_floating_point() else torch.float64)


def is_number(value: Tensor | float, number: float) -> bool:
    """Whether a setting is known to have this value, so that a step can be left out."""
    return not isinstance(value, Tensor) and value == number


def size_of(given: Arguments, attribute: str, weight: str, axis: int) -> Any:
    """For the fact `parameters`: a layer's size from its attribute, or else from a weight. None if neither is known."""
    if given.get(attribute) is not None:
        return given[attribute]
    return given[weight].shape[axis] if isinstance(given.get(weight), Tensor) else None


def times(factor: int, size: int | None) -> int | None:
    return None if size is None else factor * size


def expect_size(name: str, wanted: int | None, size: int, weight: Tensor) -> None:
    """A layer's size attribute, if it is given, must agree with its weight."""
    if wanted is not None and size != wanted:
        raise Mismatch(f"a weight that fits {name} = {wanted}", list(weight.shape), weight)


def expect_shape(tensor: Tensor | None, *shape: int) -> None:
    """An absent tensor passes."""
    if tensor is not None and tensor.shape != shape:
        raise Mismatch(f"shape {list(shape)}", list(tensor.shape), tensor)


def host_number(scalar: Tensor) -> float | None:
    """Its value, if reading that costs nothing and loses no gradient. Some kernels are far faster given a number."""
    is_plain = type(scalar) is Tensor and not scalar.requires_grad and not torch._C._are_functorch_transforms_active()
    # Unlike `item`, `tolist` is not an op, so a trace reads a constant with it too.
    return cast(float, scalar.tolist()) if is_plain and scalar.is_cpu and scalar.ndim == 0 else None


def without_gradients[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """For a function that only chooses indices, with NumPy. Inside `grad`, no tensor would show it its memory."""

    @functools.wraps(function)
    def bare(*given: P.args, **named: P.kwargs) -> R:
        with torch._C._DisableFuncTorch():
            unwrapped: Any = tree_map_only(Tensor, lambda each: torch.func.debug_unwrap(each).detach(), (given, named))
            return function(*unwrapped[0], **unwrapped[1])

    return bare


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """A vector, shaped to broadcast along the channels of `x`."""
    return values.reshape(-1, *[1] * (x.ndim - 2))
