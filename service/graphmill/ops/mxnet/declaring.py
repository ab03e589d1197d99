"""Registers ops that come in families: MXNet has one function under many names, with differently named inputs."""

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any, Unpack

import msgspec
from torch import Tensor

from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.registry import Facts

type Size = Annotated[int, msgspec.Meta(ge=0)]
type Positive = Annotated[int, msgspec.Meta(ge=1)]

TWO_OUTPUTS = ("output0", "output1")  # MXNet's names for outputs that an op does not name
FIRST_OUTPUT = TWO_OUTPUTS[:1]  # of an op that hides its others


def op[F: Callable[..., Any]](names: str, **facts: Unpack[Facts]) -> Callable[[F], F]:
    """`names` has the name that files hold, and then any aliases."""
    name, *aliases = names.split()
    facts["aliases"] = tuple(aliases)
    return mxnet.op(name, **facts)


def variant(
    function: Callable[..., Any],
    *bound: Any,
    inputs: str = "",
    doc: str = "",
    attributes: dict[str, Any] | None = None,
    or_none: bool = False,
) -> Callable[..., Any]:
    """`function` with its first arguments bound, and its remaining positional ones named `inputs`.

    `attributes` gives the name and default of each number in its `**keywords`. With `or_none` they may be None.
    """
    signature = _signature(function)
    rest = list(signature.parameters.values())[len(bound) :]
    named = [Parameter(name, Parameter.POSITIONAL_ONLY, annotation=Tensor) for name in inputs.split()]
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=float | None if or_none else float)
        for name, default in (attributes or {}).items()
    ]
    positional = named or [each for each in rest if each.kind < Parameter.KEYWORD_ONLY]
    keywords += [each for each in rest if each.kind == Parameter.KEYWORD_ONLY]
    result: Any = functools.partial(function, *bound)
    result.__signature__ = signature.replace(parameters=positional + keywords)
    result.__doc__ = doc or function.__doc__ or ""
    return result  # type: ignore[no-any-return]


@functools.cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function, eval_str=True)
