"""Registers one function as a PIR op and as its twin in ProgramDesc.

The function has the PIR op's signature. The twin's differs only in names, and in having several slots for a setting
that may come as a tensor.
"""

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, Unpack

from torch import Tensor
from torch.utils._pytree import tree_map_only

from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.registry import Facts

PADDLE_2, PADDLE_2_3, PADDLE_2_5, PADDLE_2_6 = 2_000_000, 2_003_000, 2_005_000, 2_006_000
PADDLE_3, PADDLE_3_1 = 3_000_000, 3_001_000
NEVER = -1  # for `scalars_since`

type Function = Callable[..., Any]


def twins[F: Function](
    pir_names: str,
    older_names: str = "",
    slots: str = "X",
    results: str = "Out",
    *,
    renamed: str = "",
    defaults: dict[str, Any] | None = None,
    idle: str = "",
    scalars_since: int = 0,
    **facts: Unpack[Facts],
) -> Callable[[F], F]:
    """Each string is a list of words. Names after the first are aliases, and either list may be empty.

    The rest describes the twin. `slots` has its name for each positional parameter in turn: `A|b` takes `A` if given
    and otherwise `b`, and `_` is one that it lacks. `renamed` has `ours=its` for keywords. `defaults` replace ours.
    `idle` are attributes that change nothing. Before the version `scalars_since`, a scalar result has shape [1].
    """

    def register(function: F) -> F:
        own: Any = {"since": 0, **facts}
        if pir_names:
            name, *aliases = pir_names.split()
            pir.op(name, aliases=tuple(aliases), **own)(function)
        if not older_names:
            return function
        twin = _Twin(function, slots.split(), dict(pair.split("=") for pair in renamed.split()), defaults or {})
        name, *aliases = older_names.split()
        own |= {"aliases": tuple(aliases), "outputs": tuple(results.split())}
        own["moves"] = tuple(slot for each in facts.get("moves", ()) for slot in twin.sources[each])
        if on_sizes := facts.get("on_sizes"):
            own["on_sizes"] = twin.calling(on_sizes, idle.split())
        if scalars_since:
            paddle.op(name, **own)(twin.calling(_without_scalars(function), idle.split()))
            own["since"] = scalars_since
        if scalars_since != NEVER:
            paddle.op(name, **own)(twin.calling(function, idle.split()))
        return function

    return register


class _Twin:
    def __init__(self, function: Function, slots: list[str], renamed: dict[str, str], defaults: dict[str, Any]) -> None:
        self.function, self.signature = function, inspect.signature(function)
        self.parameters: list[Parameter] = []
        self.sources: dict[str, list[str]] = {}
        self.positions: list[tuple[range, Any]] = []
        self.keywords: dict[str, str] = {}
        for at, (name, ours) in enumerate(self.signature.parameters.items()):
            ours = ours.replace(default=defaults.get(name, ours.default))
            if ours.kind is Parameter.KEYWORD_ONLY:
                self.keywords[name] = renamed.get(name, name)
                self.parameters.append(ours.replace(name=self.keywords[name]))
                continue
            self.sources[name] = [] if at >= len(slots) or slots[at] == "_" else slots[at].split("|")
            start, fallback = len(self.parameters), None if ours.default is Parameter.empty else ours.default
            for source in self.sources[name]:
                is_last = source == self.sources[name][-1]
                self.parameters.append(ours.replace(name=source, default=ours.default if is_last else None))
            self.positions.append((range(start, len(self.parameters)), fallback))

    def calling(self, function: Function, idle: list[str]) -> Function:
        positions, names = self.positions, self.keywords

        def call(*arguments: Any, **keywords: Any) -> Any:
            chosen = [
                next((arguments[at] for at in sources if arguments[at] is not None), fallback)
                for sources, fallback in positions
            ]
            return function(*chosen, **{ours: keywords[theirs] for ours, theirs in names.items()})

        extra = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Any) for name in idle]
        call.__doc__ = self.function.__doc__
        call.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [*self.parameters, *extra],
            return_annotation=self.signature.return_annotation,
            __validate_parameters__=False,
        )
        return call


def _without_scalars(function: Function) -> Function:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return tree_map_only(Tensor, _at_least_a_vector, function(*arguments, **keywords))

    return call


def _at_least_a_vector(x: Tensor) -> Tensor:
    return x if x.ndim else x.unsqueeze(0)
