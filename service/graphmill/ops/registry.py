"""Every op by name and version. Filled while the dialects are imported, and only read after that."""

from __future__ import annotations

import functools
import importlib
import importlib.metadata
import inspect
import pkgutil
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

import msgspec
import torch

import graphmill.ops
from graphmill.ops.schema import Slot, read_schema
from graphmill.program.errors import GraphmillError
from graphmill.version import OP_ENTRY_POINTS

CORE = "core"

type Arguments = dict[str, Any]  # an op's inputs and attributes, by the names of their slots


class Facts(TypedDict, total=False):
    """What a decorator may say of an op. `Op` explains each."""

    since: int
    random: bool
    differentiates: bool
    moves: tuple[str, ...]
    moves_if: dict[str, Any]
    on_sizes: Callable[..., Any] | None
    keeps_rows: tuple[str, ...] | Callable[[Arguments], tuple[str, ...]] | None
    outputs: tuple[str, ...]
    output_count: str
    when: dict[str, dict[str, tuple[Any, ...]]]
    parameters: dict[str, Callable[[Arguments], Any]]
    auxiliary: tuple[str, ...]
    aliases: tuple[str, ...]
    size_dtype: torch.dtype


@dataclass(frozen=True)
class Op:
    """An op's function, with the facts about it that a signature cannot hold."""

    type: str
    function: Callable[..., Any]
    dialect: Dialect
    slots: dict[str, Slot]
    supplied: dict[Any, str]
    since: int = 1
    # Its result differs from run to run, so it is never folded, merged or compared.
    random: bool = False
    # It takes gradients, which a trace sees only below autograd.
    differentiates: bool = False
    # The inputs whose elements it only selects, repeats or rearranges into its outputs, filling gaps with zero.
    # The engine then also runs it on strings and on symbolic sizes, by moving their positions.
    moves: tuple[str, ...] = ()
    # The values that attributes must have for that to be so.
    moves_if: dict[str, Any] = field(default_factory=dict)
    # For an elementwise op that sizes pass through: the same thing on Python numbers, which may be symbolic.
    # It takes the op's arguments, with one element in place of each tensor.
    on_sizes: Callable[..., Any] | None = None
    # The inputs whose rows each give one row of the outputs, which are therefore ragged if they are.
    keeps_rows: tuple[str, ...] | Callable[[Arguments], tuple[str, ...]] | None = None
    # The names of its outputs, in order. A program may give one name several variables.
    outputs: tuple[str, ...] = ()
    # The attribute that says how many outputs it has, or lists them. Of several, the first that does not say 0.
    output_count: str = ""
    # For an input or output that it has only at some values of its attributes, as {"bias": {"no_bias": (False,)}}.
    # One that it does not have takes no position.
    when: dict[str, dict[str, tuple[Any, ...]]] = field(default_factory=dict)
    # The inputs that are learned or kept, each with the shape that the other arguments call for.
    parameters: dict[str, Callable[[Arguments], Any]] = field(default_factory=dict)
    # Those of them that training updates without a gradient, such as a running mean.
    auxiliary: tuple[str, ...] = ()
    # Its other names in its dialect.
    aliases: tuple[str, ...] = ()
    # Of the tensor that a result of plain integers becomes.
    size_dtype: torch.dtype = torch.int64

    @functools.cached_property
    def gives_sizes(self) -> bool:
        return inspect.signature(self.function, eval_str=True).return_annotation in (int, list[int])

    @property
    def results(self) -> int | None:
        """How many outputs it has at most, if its signature tells."""
        function = self.function.__call__ if isinstance(self.function, type) else self.function
        returned = inspect.signature(function, eval_str=True).return_annotation
        kinds = typing.get_args(returned) if typing.get_origin(returned) is tuple else (returned,)
        return None if ... in kinds else len(kinds)

    def describe(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("outputs", "output_count", "when", "auxiliary", "aliases")}
        return {
            "type": self.type,
            "since": self.since,
            "doc": inspect.getdoc(self.function) or "",
            "inputs": [slot.describe() for slot in self.slots.values() if slot.plain_type is None],
            "attributes": [slot.describe() for slot in self.slots.values() if slot.plain_type is not None],
            "positions": [name for name, slot in self.slots.items() if slot.feedable],
            "results": self.results,
        } | {name: fact for name, fact in (facts | {"parameters": tuple(self.parameters)}).items() if fact}


_versions: dict[str, dict[int, Op]] = {}
_aliases: dict[str, str] = {}
_dialects: dict[str, Dialect] = {}


def add_op(op: Op) -> None:
    if _versions.setdefault(op.type, {}).setdefault(op.since, op) is not op:
        raise ValueError(f"{op.type} is registered twice for version {op.since}")
    for alias in map(op.dialect.type_of, op.aliases):
        if _aliases.setdefault(alias, op.type) != op.type:
            raise ValueError(f"{alias} is an alias of both {_aliases[alias]} and {op.type}")


@dataclass(frozen=True, eq=False)
class Dialect:
    """A family of ops that share a prefix. One package under `graphmill.ops` holds their modules."""

    name: str
    # What may help a user whose model has ops that it lacks.
    advice: str = ""
    # Reads an attribute as its files write it, in place of `Slot.canonical`. Raises `msgspec.ValidationError`.
    read_attribute: Callable[[Slot, Any], Any] | None = None
    # Its ops need not say which rows they keep: an output with as many rows as a ragged input takes its offsets.
    shares_offsets: bool = False

    def __post_init__(self) -> None:
        _dialects.setdefault(self.name, self)

    def type_of(self, name: str) -> str:
        return name if self.name == CORE else f"{self.name}.{name}"

    def op[F: Callable[..., Any]](self, name: str | None = None, **facts: Unpack[Facts]) -> Callable[[F], F]:
        """Registers a function, by default under its own name, and returns it unchanged."""

        def register(function: F) -> F:
            add_op(Op(self.type_of(name or function.__name__), function, self, *read_schema(function), **facts))
            return function

        return register


core = Dialect(CORE)
onnx = Dialect("onnx")
ml = Dialect("ai.onnx.ml")
preview = Dialect("ai.onnx.preview")
training = Dialect("ai.onnx.preview.training")
microsoft = Dialect("com.microsoft")


@functools.cache
def registry() -> dict[str, dict[int, Op]]:
    """Each op type's functions, by the version from which they apply. It has those of installed packages too."""
    for module in pkgutil.walk_packages(graphmill.ops.__path__, "graphmill.ops."):
        importlib.import_module(module.name)
    for entry_point in importlib.metadata.entry_points(group=OP_ENTRY_POINTS):
        _load_package(entry_point)
    return _versions


def _load_package(entry_point: importlib.metadata.EntryPoint) -> None:
    known = set(_versions)
    try:
        entry_point.load()
        for op in (op for name in _versions.keys() - known for op in _versions[name].values()):
            if untyped := [slot.name for slot in op.slots.values() if slot.plain_type is inspect.Parameter.empty]:
                raise TypeError(f"{op.type}: parameter {untyped[0]!r} has no type annotation")
            msgspec.json.encode(op.describe())
    except Exception as error:
        package = entry_point.dist.name if entry_point.dist else entry_point.name
        raise GraphmillError(
            f"the ops of the installed package {package!r} ({entry_point.value}) cannot be loaded, so mend or uninstall"
            f" it: {type(error).__name__}: {error}"
        ) from error


def find_op(op_type: str, opsets: dict[str, int]) -> Op | None:
    known, op_type = registry(), op_type.removeprefix(f"{CORE}.")
    versions = known.get(op_type) or known.get(_aliases.get(op_type, ""), {})
    wanted = opsets.get(op_type.rpartition(".")[0] or CORE)
    usable = [since for since in versions if wanted is None or since <= wanted]
    return versions[max(usable)] if usable else None


def advice_on(op_type: str) -> str:
    """For an op that its dialect lacks."""
    dialect = _dialects.get(op_type.partition(".")[0])
    return dialect.advice if dialect else ""


def describe_ops() -> list[dict[str, Any]]:
    """What `GET /v1/ops` lists."""
    return [op.describe() for _, versions in sorted(registry().items()) for _, op in sorted(versions.items())]
