"""A graph as text, in Graphviz's language, and as SVG."""

import html
import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphmill_client.symbol.graph import Entry, Graph, Node, Operation, SymbolError, Variable
from graphmill_client.symbol.specs import slots_of

MOST_NODES_DRAWN = 2000  # laying out takes far more than linear time


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return str(value.tolist()) if value.size <= 8 else f"{value.dtype}{list(value.shape)}"
    return repr(value)


def _type_of(variable: Variable) -> str:
    dtype, shape, kind, _ = variable.declared
    role = variable.role if variable.role != "open" else "parameter" if variable.has_value else "variable"
    words = role, "" if kind == "tensor" else kind, (dtype or "") + ("" if shape is None else str(list(shape)))
    return " ".join(filter(None, words))


def _settings(node: Operation) -> list[str]:
    return [f"{key}={_shown(value)}" for key, value in node.attrs.items()]


def _line(node: Node) -> str:
    if isinstance(node, Variable):
        return f"{node.name}: {_type_of(node)}" + (f", next {node.next.name}" if node.next else "")
    assert isinstance(node, Operation)
    if node.is_functor:
        return f"functor {node.type}({', '.join(_settings(node))})"
    pairs = zip(slots_of(node), node.inputs, strict=True)
    arguments = [f"{slot}={entry.name}" if slot else entry.name for slot, entry in pairs if entry] + _settings(node)
    made = ", ".join(entry.name for entry in node.entries())
    after = f" after {', '.join(other.name for other in node.after)}" if node.after else ""
    return f"{made}{' = ' * bool(made)}{node.type}({', '.join(arguments)}){after}"


def as_text(graph: Graph) -> str:
    """One line for each node. Blocks follow their op, indented, and a named block only its first."""

    def items(each: Graph) -> Iterator[Node | str]:
        yield from (node for node in each._nodes() if not isinstance(node, Variable) or node.role != "argument")
        if not any(isinstance(head.node, Operation) and head.node.is_functor for head in each._heads):
            yield f"outputs: {', '.join(entry.name for entry in each._heads)}"

    lines, stack, shown = list[str](), [(0, items(graph))], set[object]()
    while stack:
        depth, rest = stack[-1]
        if (item := next(rest, None)) is None:
            stack.pop()
            continue
        lines.append("  " * min(depth, 32) + (item if isinstance(item, str) else _line(item)))
        for key, block in reversed(item.blocks.items()) if isinstance(item, Operation) else ():
            if not (block.name and block in shown):
                shown.add(block)
                title = f"{key or block.name}({', '.join(each.name for each in block.arguments)}):"
                stack += [(depth + 2, items(block.graph)), (depth + 1, iter([title]))]
    return "\n".join(lines)


def _label(*lines: str) -> str:
    """Graphviz reads both backslashes and entities in a label."""
    texts = ("".join(each if each.isprintable() else "\ufffd" for each in line[:200]) for line in lines)
    return '"' + "\\n".join(html.escape(text).replace("\\", "\\\\") for text in texts) + '"'


def as_dot(graph: Graph) -> str:
    ids = {node: f"n{at}" for at, node in enumerate(graph._nodes())}
    lines = ["digraph symbol {", 'node [fontname="sans-serif", fontsize=11, style="filled,rounded", shape=box]']

    def edge(entry: Entry, target: str, style: str = "solid") -> str:
        label = _label(entry.name if isinstance(entry.node, Operation) and len(entry.node.suffixes) > 1 else "")
        return f"{ids[entry.node]} -> {target} [style={style}, fontsize=9, label={label}]"

    for node, key in ids.items():
        if isinstance(node, Operation):
            blocks = [f"{slot}: block" for slot in node.blocks if slot]
            lines.append(
                f'{key} [label={_label(node.name, node.type, *_settings(node), *blocks)}, fillcolor="#dbe9f6"]'
            )
            lines += [edge(entry, key) for entry in node.reads()]
        elif isinstance(node, Variable):
            color = "#eeeeee" if node.role == "parameter" or node.has_value else "#d9f0d3"
            lines.append(f'{key} [label={_label(node.name, _type_of(node))}, shape=ellipse, fillcolor="{color}"]')
            lines += [edge(node.next, key, "dotted")] if node.next else []
        lines += [f"{ids[other]} -> {key} [style=dashed]" for other in node.after]
    for at, entry in enumerate(graph._heads):
        lines += [f'o{at} [label={_label(entry.name)}, shape=plaintext, style=""]', edge(entry, f"o{at}")]
    return "\n".join([*lines, "}"])


def as_svg(graph: Graph) -> str:
    if (count := len(graph._nodes())) > MOST_NODES_DRAWN:
        raise SymbolError(f"a picture has at most {MOST_NODES_DRAWN} nodes, and this symbol has {count}")
    try:
        graphviz = importlib.import_module("pygraphviz")
    except ModuleNotFoundError:
        raise SymbolError("a picture needs pygraphviz: install graphmill-client[picture]") from None
    svg: str = graphviz.AGraph(string=as_dot(graph)).draw(format="svg", prog="dot").decode()
    return svg[svg.index("<svg") :]
