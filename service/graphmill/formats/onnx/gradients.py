"""A Gradient node names the part of the main graph that it differentiates. That part becomes its subgraph."""

from onnx import GraphProto, NodeProto, ValueInfoProto, helper

from graphmill.formats.onnx.protos import label_of, nodes_within, op_type_of, subgraphs, text
from graphmill.program.errors import InvalidModel, TooLarge

# A gradient of a gradient holds a copy of it, so each order can double the model.
MAX_COPIED_BYTES = 1 << 24  # large weights are already out
MAX_ORDER = 8


def attach_bodies(graph: GraphProto) -> None:
    listed, room, orders = list(graph.node), MAX_COPIED_BYTES, dict[int, int]()
    gradients = list(filter(_is_gradient, listed))
    writers = {text(name): node for node in listed for name in node.output if name} if gradients else {}
    for node in gradients:
        inputs, target = _ends(node)
        nodes = _between(set(inputs), target, writers)
        lower = [orders.get(id(each), MAX_ORDER) for each in nodes if _is_gradient(each)]
        orders[id(node)] = 1 + max(lower, default=0)
        if orders[id(node)] > MAX_ORDER:
            raise InvalidModel(f"{label_of(node)}: expected at most {MAX_ORDER} orders, each after the one below")
        if (room := room - sum(each.ByteSize() for each in nodes)) < 0:
            raise TooLarge(f"the model's gradients cover over {MAX_COPIED_BYTES} bytes of nodes")
        *taken, given = (ValueInfoProto(name=name) for name in (*inputs, target))
        body = helper.make_graph(nodes, "gradient", taken, [given])
        del node.attribute[:]
        node.attribute.append(helper.make_attribute("body", body))


def _is_gradient(node: NodeProto) -> bool:
    return op_type_of(node) == "ai.onnx.preview.training.Gradient"


def _ends(node: NodeProto) -> tuple[list[str], str]:
    attributes = {each.name: each for each in node.attribute}
    if not {"xs", "y"} <= attributes.keys() <= {"xs", "y", "zs"}:
        raise InvalidModel(f"{label_of(node)}: expected the attributes 'xs', 'y' and perhaps 'zs'")
    inputs = [text(name) for key in ("xs", "zs") if key in attributes for name in attributes[key].strings]
    if len(node.input) != len(inputs) or len(node.output) > len(attributes["xs"].strings):
        raise InvalidModel(f"{label_of(node)}: expected an input for each of xs and zs, and an output for each of xs")
    return inputs, text(attributes["y"].s)


def _between(inputs: set[str], target: str, writers: dict[str, NodeProto]) -> list[NodeProto]:
    """The nodes that make `target` from `inputs`, in any order."""
    found, waiting = {}, [target]
    while waiting:
        if (name := waiting.pop()) not in inputs and name in writers and id(node := writers[name]) not in found:
            found[id(node)] = node
            for inner in nodes_within([node]):
                waiting += map(
                    text, [*inner.input, *(each.name for graph in subgraphs(inner) for each in graph.output)]
                )
    return list(found.values())
