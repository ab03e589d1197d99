"""Every op by name and version. Filled while the dialects are imported, and only read after that."""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import graphmill.ops
from graphmill.ops.schema import Slot, read_schema

CORE = "core"


@dataclass(frozen=True)
class Op:
    """An op's function, with the facts about it that a signature cannot hold."""

    type: str
    function: Callable[..., Any]
    since: int
    slots: dict[str, Slot]
    supplied: dict[Any, str]
    # Its result differs from run to run, so it is never folded, merged or compared.
    random: bool
    # The inputs whose elements it only selects, repeats or rearranges into its outputs, filling gaps with zero.
    # The engine then also runs it on strings and on symbolic sizes, by moving their positions.
    moves: tuple[str, ...]
    # The values that attributes must have for that to be so.
    moves_if: dict[str, Any]
    # For an elementwise op that sizes pass through: the same thing on Python numbers, which may be symbolic.
    # It takes the op's arguments, with one element in place of each tensor.
    on_sizes: Callable[..., Any] | None

    @functools.cached_property
    def gives_sizes(self) -> bool:
        return inspect.signature(self.function, eval_str=True).return_annotation in (int, list[int])

    def describe(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "since": self.since,
            "doc": inspect.getdoc(self.function) or "",
            "inputs": [slot.describe() for slot in self.slots.values() if slot.plain_type is None],
            "attributes": [slot.describe() for slot in self.slots.values() if slot.plain_type is not None],
        }


_versions: dict[str, dict[int, Op]] = {}


def add_op(op: Op) -> None:
    if _versions.setdefault(op.type, {}).setdefault(op.since, op) is not op:
        raise ValueError(f"{op.type} is registered twice for version {op.since}")


class Dialect:
    """A family of ops that share a prefix. One package under `graphmill.ops` holds their modules."""

    def __init__(self, name: str) -> None:
        self.name = name

    def op[F: Callable[..., Any]](
        self,
        name: str | None = None,
        *,
        since: int = 1,
        random: bool = False,
        moves: tuple[str, ...] = (),
        moves_if: dict[str, Any] | None = None,
        on_sizes: Callable[..., Any] | None = None,
    ) -> Callable[[F], F]:
        """Registers a function, by default under its own name, and returns it unchanged."""

        def register(function: F) -> F:
            bare = name or function.__name__
            op_type = bare if self.name == CORE else f"{self.name}.{bare}"
            slots, supplied = read_schema(function)
            add_op(Op(op_type, function, since, slots, supplied, random, moves, moves_if or {}, on_sizes))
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
    """Each op type's functions, by the version from which they apply."""
    for module in pkgutil.walk_packages(graphmill.ops.__path__, "graphmill.ops."):
        importlib.import_module(module.name)
    return _versions


def find_op(op_type: str, opsets: dict[str, int]) -> Op | None:
    versions = registry().get(op_type.removeprefix(f"{CORE}."), {})
    wanted = opsets.get(op_type.rpartition(".")[0] or CORE)
    usable = [since for since in versions if wanted is None or since <= wanted]
    return versions[max(usable)] if usable else None


def describe_ops() -> list[dict[str, Any]]:
    """What `GET /v1/ops` lists."""
    return [op.describe() for _, versions in sorted(registry().items()) for _, op in sorted(versions.items())]
