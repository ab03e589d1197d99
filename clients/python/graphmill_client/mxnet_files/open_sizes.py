"""Fills the sizes that a file leaves open, as in `_zeros(shape=(0, 256))` for a first hidden state.

MXNet finds such a size backwards, from what uses the value. Here a search follows the axis through ops that keep or
match it, to a value that can be computed first. The open axis is then made with size 1 and stretched to that value's.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from graphmill_client.mxnet_files.errors import FileFault
from graphmill_client.mxnet_files.graphs import Entry, Graph, Node, depth_first

MAX_OPEN_NODES = 1024
MAX_SEARCH_STEPS = 1 << 21

_FILLED = frozenset({"_zeros", "_ones", "_full", "_zeros_without_dtype", "_npi_zeros", "_npi_ones"})
# Their first output has the shape of every input.
_ELEMENTWISE = frozenset({
    "elemwise_add", "elemwise_sub", "elemwise_mul", "elemwise_div", "_plus", "_minus", "_add", "_sub", "_mul", "_div",
    "_Plus", "_Minus", "_Mul", "_Div", "_maximum", "_minimum", "_Maximum", "_Minimum", "_power", "_Power", "add_n",
    "ElementWiseSum", "_grad_add",
})  # fmt: skip
# Their first output has the shape of their first input.
_KEEPING = frozenset({
    "Activation", "LeakyReLU", "Dropout", "BatchNorm", "LayerNorm", "InstanceNorm", "GroupNorm", "L2Normalization",
    "LRN", "BlockGrad", "Cast", "amp_cast", "_copy", "identity", "clip", "relu", "sigmoid", "tanh", "hard_sigmoid",
    "softsign", "exp", "log", "abs", "sqrt", "square", "negative", "softmax", "log_softmax", "SoftmaxActivation",
    "zeros_like", "ones_like", "SequenceMask", "SequenceReverse",
})  # fmt: skip
_BY_SAMPLE = frozenset({"Convolution", "Convolution_v1", "Deconvolution", "Pooling", "Pooling_v1", "UpSampling"})


class _Axis(NamedTuple):
    value: Entry
    axis: int
    rank: int | None  # of the value, where the search knows it


def keeps_shape(node: Node) -> bool:
    """Whether its first output is known to have the shape of its first input."""
    is_scalar_op = node.op.endswith(("_scalar", "Scalar")) and node.op != "_npi_insert_scalar"
    return bool(node.inputs) and (node.op in _KEEPING or node.op in _ELEMENTWISE or is_scalar_op)


def with_sizes_filled(graph: Graph) -> Graph:
    """Its variables keep their order in subgraphs only. Raises `FileFault` for a size that nothing decides."""
    return _filled(graph, [MAX_SEARCH_STEPS], is_body=False)


def _filled(graph: Graph, steps: list[int], *, is_body: bool) -> Graph:
    nodes = [
        replace(node, subgraphs=tuple(_filled(each, steps, is_body=True) for each in node.subgraphs))
        for node in graph.nodes
    ]
    unknown = -1 if graph.is_numpy else 0
    waiting = [index for index, node in enumerate(nodes) if node.op in _FILLED and unknown in node.sizes("shape")]
    if not waiting:
        return replace(graph, nodes=tuple(nodes))
    if len(waiting) > MAX_OPEN_NODES:
        raise FileFault(f"it leaves sizes open in more than {MAX_OPEN_NODES} nodes")
    # For each node, the open nodes that it is computed from, as bits.
    bits, needs = {index: 1 << place for place, index in enumerate(waiting)}, list[int]()
    for index, node in enumerate(nodes):
        needs.append(bits.get(index, 0))
        for entry in node.inputs:
            needs[index] |= needs[entry.node]
    search, unfilled = _Search(graph, steps), sum(bits.values())
    while waiting:
        for index in waiting:
            shape = nodes[index].sizes("shape")
            sources = {
                axis: next((each for each in search.equal_to(start) if not needs[each.value.node] & unfilled), None)
                for axis, size in enumerate(shape)
                if size == unknown and (start := _Axis(Entry(index), axis, len(shape)))
            }
            if all(sources.values()):
                _stretch(nodes, index, {axis: source for axis, source in sources.items() if source})
                unfilled ^= bits[index]
        if (left := [index for index in waiting if bits[index] & unfilled]) == waiting:
            node = nodes[left[0]]
            raise FileFault(
                f"node {node.name!r} ({node.op}) leaves a size open in {node.attrs['shape']:.100}, and nothing that "
                "uses it decides that size: save the model with the size given, or with that value as an input"
            )
        waiting = left
    if not is_body:
        return depth_first(nodes, graph.heads, is_numpy=graph.is_numpy)
    ordered = depth_first(nodes, (*map(Entry, graph.variables), *graph.heads), is_numpy=graph.is_numpy)
    return replace(ordered, heads=ordered.heads[len(graph.variables) :])


def _stretch(nodes: list[Node], index: int, sources: dict[int, _Axis]) -> None:
    node = nodes[index]
    shape = [1 if axis in sources else size for axis, size in enumerate(node.sizes("shape"))]
    last = replace(node, name=f"{node.name}_unit", attrs=node.attrs | {"shape": str(shape)})
    for axis, source in sources.items():
        nodes.append(last)
        attrs = {"lhs_axes": str([axis]), "rhs_axes": str([source.axis])}
        last = Node("broadcast_like", node.name, (Entry(len(nodes) - 1), source.value), attrs)
    nodes[index] = last


class _Search:
    def __init__(self, graph: Graph, steps: list[int]) -> None:
        self.graph, self.steps = graph, steps
        self.users: dict[Entry, dict[int, None]] = defaultdict(dict)
        self.inside: dict[int, _Search] = {}
        for index, node in enumerate(graph.nodes):
            for entry in node.inputs:
                self.users[entry][index] = None

    def equal_to(self, start: _Axis) -> Iterator[_Axis]:
        """The axes that must have the size of this one, nearest first."""
        seen, queue = {start[:2]}, deque([start])
        while queue:
            here = queue.popleft()
            for index in (here.value.node, *self.users[here.value]):
                for there in self.across(index, here):
                    if there[:2] not in seen and there.axis >= 0:
                        seen.add(there[:2])
                        queue.append(there)
                        yield there

    def across(self, index: int, here: _Axis) -> list[_Axis]:
        """What one node, which gives or takes the value, says of its axis."""
        node, (value, axis, rank), output = self.graph.nodes[index], here, Entry(index)
        self.steps[0] -= 1 + len(node.inputs) + node.output_count + sum(map(len, node.attrs.values())) // 16
        if self.steps[0] < 0:
            raise FileFault(f"its open sizes take more than {MAX_SEARCH_STEPS} steps to find")
        outputs = [Entry(index, each) for each in range(node.output_count)]

        def alike(*values: Entry) -> list[_Axis]:
            return [_Axis(each, axis, rank) for each in values] if value in values else []

        def tied(*axes: _Axis) -> list[_Axis]:
            return list(axes) if any(each[:2] == here[:2] for each in axes) else []

        def one_rank_up(lower: list[Entry], higher: list[Entry], key: str, default: int) -> list[_Axis]:
            """The higher values have one more axis, which the attribute names."""
            if rank is None or value not in (*lower, *higher):
                return []
            high = rank + (value in lower)
            extra = node.size(key, default) % high
            low = axis if value in lower else axis - (axis > extra)
            places = [_Axis(each, low, high - 1) for each in lower]
            return tied(*places, *(_Axis(each, low + (low >= extra), high) for each in higher))

        def is_not(key: str, default: int) -> bool:
            other = node.size(key, default)
            return other != axis if other >= 0 else rank is not None and other + rank != axis

        if not node.inputs:
            return []
        first = node.inputs[0]
        match node.op:
            case op if op in _ELEMENTWISE:
                return alike(*node.inputs, output)
            case _ if keeps_shape(node):
                return alike(first, output)
            case "where":
                return alike(*node.inputs[1:], output)
            case "amp_multicast":
                return [each for pair in zip(node.inputs, outputs, strict=False) for each in alike(*pair)]
            case op if op in _BY_SAMPLE:
                return alike(first, output) if axis == 0 else []
            case "FullyConnected" if not node.flag("flatten", default=True):
                return alike(first, output) if rank and axis < rank - 1 else []
            case "FullyConnected" | "Flatten" | "flatten":
                return tied(_Axis(first, 0, None), _Axis(output, 0, 2))
            case "Concat" | "concat":
                return alike(*node.inputs, output) if is_not("dim", 1) else []
            case "SliceChannel" | "split" if node.flag("squeeze_axis"):
                return one_rank_up(outputs, [first], "axis", 1)
            case "SliceChannel" | "split":
                return alike(first, *outputs) if is_not("axis", 1) else []
            case "slice_axis":
                return alike(first, output) if is_not("axis", 0) else []
            case "expand_dims" | "stack":
                return one_rank_up(list(node.inputs), [output], "axis", 0)
            case "SwapAxis" | "swapaxes" if rank and value in (first, output):
                one, other = (node.size(key, 0) % rank for key in ("dim1", "dim2"))
                return [_Axis(output if value == first else first, {one: other, other: one}.get(axis, axis), rank)]
            case "RNN" | "_contrib_quantized_rnn":
                states = node.inputs[2 : 4 if node.attrs.get("mode") == "lstm" else 3]
                return tied(*(_Axis(each, 1, 3) for each in (first, *states, *outputs)))
            case "_foreach" | "_while_loop" if node.subgraphs:
                return self.through_loop(index, here)
        return []

    def through_loop(self, index: int, here: _Axis) -> list[_Axis]:
        """Searches the loop's body, from one input of the node to others."""
        node, body = self.graph.nodes[index], self.graph.nodes[index].subgraphs[-1]
        scanned, variables = len(node.sizes("in_data_locs")), body.variables
        if node.op == "_foreach":
            pairs = list(
                enumerate(node.sizes("in_data_locs") + node.sizes("in_state_locs") + node.sizes("remain_locs"))
            )
        else:
            pairs = [(outer, inner) for inner, outer in enumerate(node.sizes("func_input_locs"))]
        positions = {
            Entry(variables[inner]): outer
            for outer, inner in pairs
            if 0 <= outer < len(node.inputs) and 0 <= inner < len(variables)
        }
        if index not in self.inside:
            self.inside[index] = _Search(body, self.steps)
        found = []
        for variable, position in positions.items():
            if node.inputs[position] == here.value and position >= scanned:
                for value, axis, rank in self.inside[index].equal_to(here._replace(value=variable)):
                    if value in positions:
                        rows = positions[value] < scanned
                        found.append(_Axis(node.inputs[positions[value]], axis + rows, rank and rank + rows))
        return found
