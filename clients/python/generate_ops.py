"""Writes the client's tables of ops, and their stubs, from the registry. With --check, fails if they are stale."""

import argparse
import ast
import importlib.metadata
import sys
from pathlib import Path
from typing import Any

import msgspec

from graphmill.ops.registry import describe_ops, find_op
from graphmill.version import OP_ENTRY_POINTS
from graphmill_client.symbol.functions import python_name, signature_of
from graphmill_client.symbol.specs import TABLES, Slot, Spec, dialect_of

PACKAGE = Path(__file__).resolve().parent / "graphmill_client"
HEAD = """# Written by clients/python/generate_ops.py. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Callable, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike

from graphmill_client.symbol.making import Annotations, Input
from graphmill_client.symbol.symbols import Symbol
"""
STUBS = {
    "core": ("ops.pyi", ""),
    "mxnet": (
        "mxnet.pyi",
        "from graphmill_client.symbol import group, load as load\n"
        "from graphmill_client.symbol.mxnet_variables import var as var\n\nGroup = group\nVariable = var\n",
    ),
}
PLUGINS = {each.module.partition(".")[0] for each in importlib.metadata.entry_points(group=OP_ENTRY_POINTS)}
PLAIN = {"integer": "int", "number": "float", "boolean": "bool", "string": "str", "null": "None"}
SPECIAL = {"a block": "Callable[..., Any]", "a numeric tensor": "ArrayLike", "the name of a numeric dtype": "DTypeLike"}


def annotation(schema: dict[str, Any]) -> str:
    if schema.get("description") in SPECIAL:
        return SPECIAL[schema["description"]]
    if "anyOf" in schema:
        return " | ".join(dict.fromkeys(map(annotation, schema["anyOf"])))
    if "enum" in schema:
        return f"Literal[{', '.join(map(repr, schema['enum']))}]"
    if schema.get("type") == "array":
        return f"Sequence[{annotation(schema.get('items') or schema.get('prefixItems', [{}])[0])}]"
    return PLAIN.get(schema.get("type", ""), "Any")


def slot_of(described: dict[str, Any]) -> Slot:
    default = "" if described["required"] else repr(described.get("default"))
    try:
        ast.literal_eval(default or "None")
    except (ValueError, SyntaxError):
        default = "..."
    written = annotation(described["schema"]) if "schema" in described else ""
    return Slot(described["name"], written, default, described.get("variadic", False))


def spec_from(op: dict[str, Any]) -> Spec:
    slots = {each["name"]: slot_of(each) for each in op["inputs"] + op["attributes"]}
    fed = tuple(slots.pop(name) for name in op["positions"])
    facts = {
        key: op[key] for key in ("results", "outputs", "output_count", "when", "parameters", "auxiliary") if key in op
    }
    return Spec(op["type"], op["doc"], fed, tuple(slots.values()), **facts)


def is_built_in(op_type: str) -> bool:
    """An installed package may add ops of its own."""
    op = find_op(op_type, {})
    return op is not None and getattr(op.function, "__module__", "").partition(".")[0] not in PLUGINS


def generate() -> dict[Path, str]:
    latest = {op["type"]: op for op in describe_ops() if dialect_of(op["type"]) in STUBS and is_built_in(op["type"])}
    files = {}
    for dialect, (stub_name, imports) in STUBS.items():
        rows, stub = dict[str, Spec | str](), [HEAD + imports]
        for op_type, op in latest.items():
            if dialect_of(op_type) != dialect:
                continue
            rows[name := op_type.removeprefix(f"{dialect}.")] = spec = spec_from(op)
            rows |= dict.fromkeys(op.get("aliases", ()), name)
            if name.isidentifier():
                text = spec.doc.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\n    ")
                body = f'\n    """{text}"""' if text else " ..."
                stub.append(f"def {python_name(name)}{signature_of(spec)}:{body}")
                stub += [f"{alias} = {python_name(name)}" for alias in op.get("aliases", ()) if alias.isidentifier()]
        lines = (msgspec.json.encode({name: row}).decode()[1:-1] for name, row in rows.items())
        files[PACKAGE / "symbol" / TABLES.name / f"{dialect}.json"] = "{\n" + ",\n".join(lines) + "\n}\n"
        files[PACKAGE / stub_name] = "\n".join(stub) + "\n"
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    stale = {path: text for path, text in generate().items() if not path.exists() or path.read_text() != text}
    if check and stale:
        sys.exit(f"stale in {PACKAGE}: {', '.join(path.name for path in stale)}. Run clients/python/generate_ops.py.")
    for path, text in stale.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    main()
