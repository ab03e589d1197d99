"""Converts a graph node by node, with the graphs inside it: branches, loops, and regions of autocast or no_grad."""

from collections.abc import Sequence
from typing import Any

from graphmill.formats.pt2 import calls, formulas
from graphmill.formats.pt2.aliasing import Storage, Tensor
from graphmill.formats.pt2.frames import Frame, Unreadable, as_number, name_of, results_of
from graphmill.formats.pt2.schema import Graph, Node
from graphmill.formats.pt2.writing import Inputs, Number
from graphmill.program.descs import Attribute, BlockRef, OpDesc
from graphmill.program.errors import InvalidModel, TooLarge

MAX_DEPTH = 32

_HIGHER_ORDER = "torch.ops.higher_order."


class _Located(InvalidModel):
    """Its message already names the node."""


def convert(frame: Frame, given: Sequence[Any]) -> list[Any]:
    """Adds the graph's ops to the writer's current block, and returns its outputs."""
    placeholders = results_of(frame.graph.inputs)
    if len(given) != len(placeholders):
        raise InvalidModel(f"expected a graph with {len(given)} inputs, got {len(placeholders)}")
    frame.values |= {each.name: value for each, value in zip(placeholders, given, strict=True)}
    for node in frame.graph.nodes:
        try:
            _convert_node(frame, node)
        except _Located:
            raise
        except InvalidModel as error:
            raise _Located(f"{node.target.removeprefix('torch.ops.')} (node {name_of(node)!r}): {error}") from error
    try:
        return [frame.value(each) for each in frame.graph.outputs]
    except Unreadable as error:
        raise InvalidModel("a graph has an output of a kind that is not supported") from error


def _convert_node(frame: Frame, node: Node) -> None:
    try:
        if node.target in formulas.OPERATORS:
            calls.compute(frame, node)
        elif node.target.startswith(_HIGHER_ORDER):
            _higher_order(frame, node)
        elif node.target.startswith("torch.ops.") and node.target.count(".") == 4:
            calls.call(frame, node)
        else:
            raise Unreadable("it is not an op")
    except Unreadable:
        # It goes on under a type that no op has, so that the binder names it with all other unsupported ops.
        results, shown = results_of(node.outputs), node.target.removeprefix("torch.ops.")
        op = frame.op(f"{shown}(...)", name_of(node), {}, [each.name for each in results])
        frame.writer.add(op, needed=True)
        frame.values |= {
            each.name: frame.held(each, name) for each, name in zip(results, op.outputs, strict=True) if name
        }


def _higher_order(frame: Frame, node: Node) -> None:
    # A block that writes into its inputs is listed in a keyword, and is refused where it does so.
    arguments = [frame.value(each.arg) for each in node.inputs if each.name != "mutated_arg_indices"]
    match node.target.removeprefix(_HIGHER_ORDER), *arguments:
        case ["wrap_with_set_grad_enabled", _, Graph() as graph, *given] | [
            "invoke_subgraph",
            Graph() as graph,
            _,
            *given,
        ]:
            _inline(frame, node, _inner(frame, graph, frame.autocast), given)
        case ["wrap_with_autocast", _, _, enabled, _, Graph() as graph, *given]:
            _inline(frame, node, _inner(frame, graph, frame.autocast or bool(enabled)), given)
        case ["cond", pred, Graph() as first, Graph() as second, [*given]]:
            # As an integer, a condition on sizes is one that a trace can follow.
            pred = pred if isinstance(pred, Tensor) else Number("int64", as_number(pred).formula)
            branches = {"true_fn": _block(frame, first, 0, given), "false_fn": _block(frame, second, 0, given)}
            _add(frame, node, "cond", {"pred": frame.variable(pred)}, branches)
        case ["while_loop", Graph() as test, Graph() as body, [*carried], [*given]]:
            blocks = {
                "cond_fn": _block(frame, test, len(carried), given),
                "body_fn": _block(frame, body, len(carried), given),
            }
            _add(frame, node, "while_loop", {"carried": tuple(map(frame.variable, carried))}, blocks)
        case ["scan", Graph() as body, [*init], [*xs], [*given]]:
            _scan(frame, node, body, init, xs, given)
        case ["map_impl", Graph() as body, [*xs], [*given]]:
            _scan(frame, node, body, [], xs, given)
        case ["associative_scan", Graph() as body, [*xs], [*given]]:
            block = _block(frame, body, 2 * len(xs), given)
            _add(frame, node, "associative_scan", {"xs": tuple(map(frame.variable, xs))}, {"combine_fn": block})
        case _:
            raise Unreadable("it is not supported")


def _inner(frame: Frame, graph: Graph, autocast: bool) -> Frame:
    if frame.depth == MAX_DEPTH:
        raise TooLarge(f"the export's graphs nest more than {MAX_DEPTH} deep")
    return Frame(graph, frame.writer, frame.symbols, frame.depth + 1, autocast)


def _inline(frame: Frame, node: Node, inner: Frame, given: list[Any]) -> None:
    frame.values |= zip((each.name for each in results_of(node.outputs)), convert(inner, given), strict=False)


def _block(frame: Frame, graph: Graph, own: int, given: list[Any]) -> BlockRef:
    """The graph's first `own` inputs become the block's. For the others it reads the variables around it."""
    inner = _inner(frame, graph, frame.autocast)
    placeholders = results_of(graph.inputs)[:own]
    names = [frame.writer.fresh(each.name) for each in placeholders]
    values = [inner.held(each, name) for each, name in zip(placeholders, names, strict=True)] + given
    borrowed = [
        Tensor(frame.variable(each), each.dtype, Storage(borrowed=True)) if isinstance(each, Tensor) else each
        for each in values
    ]
    return frame.writer.block(names, lambda: list(map(inner.variable, convert(inner, borrowed))))


def _scan(frame: Frame, node: Node, body: Graph, init: list[Any], xs: list[Any], given: list[Any]) -> None:
    attrs: dict[str, Attribute] = {"combine_fn": _block(frame, body, len(init + xs), given), "scanned": len(xs)}
    _add(frame, node, "scan", {"init_and_xs": tuple(map(frame.variable, init + xs))}, attrs)


def _add(frame: Frame, node: Node, name: str, inputs: Inputs, attrs: dict[str, Any]) -> None:
    results = results_of(node.outputs)
    outputs = tuple(each.name and frame.writer.fresh(each.name) for each in results)
    frame.writer.add(OpDesc(f"export.{name}", inputs, outputs, attrs, name_of(node)), needed=True)
    frame.values |= {each.name: frame.held(each, name) for each, name in zip(results, outputs, strict=True) if name}
