"""What the builder knows of the ops of the core and of MXNet, from the tables that generate_ops.py writes."""

import ast
import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from graphmill_client.symbol.graph import CORE, Operation

MXNET = "mxnet"
TABLES = Path(__file__).with_name("generated")


class Slot(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    name: str
    annotation: str = ""  # of an attribute. An input has none
    default: str = ""  # as a Python literal, if it is not required
    variadic: bool = False


class Spec(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """The fields from `results` on are those of `GET /v1/ops`."""

    type: str
    doc: str = ""
    fed: tuple[Slot, ...] = ()  # what a variable may feed, by position
    constant: tuple[Slot, ...] = ()
    results: int | None = 1
    outputs: tuple[str, ...] = ()
    output_count: str = ""
    when: dict[str, dict[str, tuple[Any, ...]]] = {}
    parameters: tuple[str, ...] = ()
    auxiliary: tuple[str, ...] = ()

    @functools.cached_property
    def slots(self) -> dict[str, Slot]:
        return {slot.name: slot for slot in self.fed + self.constant}

    def setting(self, key: str, attrs: Mapping[str, Any]) -> Any:
        return attrs[key] if key in attrs else ast.literal_eval(self.slots[key].default or "None")

    def has(self, name: str, attrs: Mapping[str, Any]) -> bool:
        """Whether these attributes give the op this input or output."""
        conditions = self.when.get(name, {}).items()
        return all(any(_means(self.setting(key, attrs), each) for each in values) for key, values in conditions)

    def present(self, attrs: Mapping[str, Any]) -> tuple[Slot, ...]:
        return tuple(slot for slot in self.fed if self.has(slot.name, attrs)) if self.when else self.fed

    def output_names(self, attrs: Mapping[str, Any]) -> tuple[str, ...]:
        return tuple(name for name in self.outputs if self.has(name, attrs))

    def count(self, attrs: Mapping[str, Any]) -> int | None:
        """How many outputs it has, if its attributes tell."""
        values = [self.setting(key, attrs) for key in self.output_count.split()]
        if counts := [_amount(value) for value in values if value is not None]:
            return next(filter(None, counts), 0)
        return len(self.output_names(attrs)) or self.results


def _amount(value: Any) -> int:
    """A number, or the length of a list. Either may be one of MXNet's strings."""
    if isinstance(value, str) and value.lstrip().startswith(("(", "[")):
        return len(re.findall(r"\d+", value))
    return len(value) if isinstance(value, tuple) else int(value)


def _means(given: Any, value: Any) -> bool:
    """MXNet's attributes are all strings."""
    if not isinstance(given, str) or isinstance(value, str):
        return bool(given == value)
    spelt = given.strip().lower()
    return spelt == str(value).lower() or (isinstance(value, bool) and spelt == str(int(value)))


def dialect_of(op_type: str) -> str:
    return MXNET if op_type.startswith(f"{MXNET}.") else op_type.rpartition(".")[0] or CORE


@functools.cache
def table(dialect: str) -> dict[str, msgspec.Raw]:
    """By an op's name: its spec, or for an alias the name that it stands for."""
    if dialect not in (CORE, MXNET):
        return {}
    return msgspec.json.decode((TABLES / f"{dialect}.json").read_bytes(), type=dict[str, msgspec.Raw])


@functools.lru_cache(4096)
def spec_of(op_type: str) -> Spec | None:
    dialect = dialect_of(op_type)
    if (row := table(dialect).get(op_type.removeprefix(f"{dialect}."))) is None:
        return None
    found: Spec | str = msgspec.json.decode(row, type=Spec | str)
    return spec_of(f"{dialect}.{found}") if isinstance(found, str) else found


def spec_for(node: Operation) -> Spec | None:
    return None if "" in node.blocks else spec_of(node.type)


def slots_of(node: Operation) -> tuple[str, ...]:
    """The slot of each input, or "" where that is not known."""
    if node.slots:
        return node.slots
    fed = spec.present(node.attrs) if (spec := spec_for(node)) else ()
    names = [slot.name for slot in fed]
    names += [names[-1] if fed and fed[-1].variadic else ""] * (len(node.inputs) - len(fed))
    return tuple(names[: len(node.inputs)])
