"""An op as a Python function. The stubs that editors read are made from these same signatures."""

import ast
import functools
import keyword
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from graphmill_client.names import did_you_mean
from graphmill_client.symbol.graph import CORE
from graphmill_client.symbol.making import op
from graphmill_client.symbol.specs import Slot, Spec, spec_of, table
from graphmill_client.symbol.symbols import Symbol

_OURS = {"name": "str | None", "attr": "Annotations | None", "outputs": "int | None"}


class _Source(str):
    """Shown as it is in a signature."""

    __slots__ = ()
    __repr__ = str.__str__


def python_name(name: str, taken: Any = ()) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name in taken else name


def signature_of(spec: Spec) -> Signature:
    def parameter(slot: Slot, kind: Any) -> Parameter:
        is_fed = slot in spec.fed
        annotation = f"{slot.annotation} | Symbol" if is_fed and slot.annotation else slot.annotation or "Input"
        default = ast.literal_eval(slot.default) if slot.annotation and slot.default else ...
        if kind == Parameter.VAR_POSITIONAL or not (is_fed or slot.default or slot.name == "num_args"):
            default = Parameter.empty
        annotation += " | None" * (default is None)
        shown = _Source("...") if default is ... else default
        return Parameter(python_name(slot.name, _OURS), kind, default=shown, annotation=_Source(annotation))

    kinds: list[Any] = [
        Parameter.VAR_POSITIONAL if each.variadic else Parameter.POSITIONAL_OR_KEYWORD for each in spec.fed
    ]
    parameters = [
        *map(parameter, spec.fed, kinds),
        *(parameter(each, Parameter.KEYWORD_ONLY) for each in spec.constant),
    ]
    is_open = spec.results is None or len(spec.outputs) > 1
    for name in list(_OURS)[: None if is_open else -1]:
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=_Source(_OURS[name])))
    return Signature(parameters, return_annotation=_Source("Symbol"))


def names_in(dialect: str) -> list[str]:
    return [python_name(name) for name in table(dialect) if name.isidentifier()]


@functools.cache
def function_for(dialect: str, name: str) -> Callable[..., Symbol]:
    """Raises `AttributeError`, since modules look their functions up with it."""
    own = name.removesuffix("_") if keyword.iskeyword(name.removesuffix("_")) else name
    op_type = own if dialect == CORE else f"{dialect}.{own}"
    if (spec := spec_of(op_type)) is None:
        hint = "" if name.startswith("__") else did_you_mean(name, table(dialect))
        raise AttributeError(f"there is no op {op_type!r}{hint}")

    def function(*args: Any, **kwargs: Any) -> Symbol:
        return op(op_type, *args, **kwargs)

    function.__name__ = function.__qualname__ = name
    function.__doc__, function.__dict__["__signature__"] = spec.doc, signature_of(spec)
    return function
