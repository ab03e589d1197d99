"""Tells inputs, labels and weights apart, which no file marks, and holds weights against the layers that use them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from graphmill.program.descs import UNKNOWN_SIZE, VarDesc
from graphmill_client.mxnet_files import Entry, Graph, Node, SparseArray, StoredArray
from graphmill_client.mxnet_files.arrays import DTYPES
from graphmill_client.mxnet_files.graphs import depth_first
from graphmill_client.mxnet_files.open_sizes import keeps_shape

_LOSS_HEADS = frozenset({
    "SoftmaxOutput", "LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput", "SVMOutput",
})  # fmt: skip
_CONVOLUTIONS = frozenset({"Convolution", "Convolution_v1"})
_BATCH_NORMS = frozenset({"BatchNorm", "BatchNorm_v1", "_contrib_SyncBatchNorm", "_contrib_BatchNormWithReLU"})
_LAYER = re.compile(
    r"Convolution|conv$|Deconvolution|FullyConnected|fully_connected|Norm|_norm$|[Ee]mbedding|RNN|LeakyReLU|UpSampling"
)
_WEIGHT_NAME = re.compile(
    r".[_.](weight|bias|gamma|beta|alpha|parameters|(moving|running)_(mean|var))(_quantize(_min|_max)?)?$"
)
_PACKED_INPUTS = {"_contrib_intgemm_fully_connected": slice(1, 2), "_contrib_intgemm_take_weight": slice(1)}
_GLUON_MARKS = {"__lr_mult__", "__wd_mult__", "__shape__"}

type Shape = tuple[int, ...]


def without_labels(graph: Graph) -> Graph:
    """A loss head reads its label only in training. What nothing else needs goes with it."""
    nodes = [replace(node, inputs=node.inputs[:1]) if node.op in _LOSS_HEADS else node for node in graph.nodes]
    return depth_first(nodes, graph.heads, is_numpy=graph.is_numpy)


def expected_weights(graph: Graph) -> list[str]:
    """The variables that cannot be inputs: Gluon's parameters, and those that layers use and have named as theirs."""
    of_layers = set[int]()
    for index, node in reversed(list(enumerate(graph.nodes))):
        if _LAYER.search(node.op) or node.subgraphs:
            of_layers.update(entry.node for entry in node.inputs[1:])
        if index in of_layers and (len(node.inputs) == 1 or node.op == "_rnn_param_concat"):
            of_layers.update(entry.node for entry in node.inputs)
    variables = ((index, graph.nodes[index]) for index in graph.variables)
    return [
        node.name
        for index, node in variables
        if node.attrs.keys() >= _GLUON_MARKS or (index in of_layers and _WEIGHT_NAME.search(node.name))
    ]


def packed_weights(graph: Graph) -> list[str]:
    """The variables that intgemm's ops take as already rearranged."""
    taken = (entry for node in graph.nodes for entry in node.inputs[_PACKED_INPUTS.get(node.op, slice(0))])
    return [graph.nodes[entry.node].name for entry in taken if graph.nodes[entry.node].is_variable]


def input_declarations(graph: Graph, stored: dict[str, StoredArray]) -> dict[str, VarDesc]:
    """An input has a rank only if a layer demands one. Its `__shape__` is often that of a training batch."""
    demands: dict[Entry, tuple[Shape, str | None]] = {}
    for index, node in reversed(list(enumerate(graph.nodes))):
        weight = stored.get(graph.nodes[node.inputs[1].node].name) if len(node.inputs) > 1 else None
        if node.op in _CONVOLUTIONS and weight is not None and _has_channels_first(node) and len(weight.shape) > 2:
            shape = (UNKNOWN_SIZE, weight.shape[1] * node.size("num_group", 1), *[UNKNOWN_SIZE] * len(weight.shape[2:]))
            demands[node.inputs[0]] = shape, weight.dtype.name
        elif keeps_shape(node) and (demand := demands.get(Entry(index))):
            demands.setdefault(node.inputs[0], (demand[0], None if "cast" in node.op.lower() else demand[1]))
    declared = {}
    for index in graph.variables:
        if (node := graph.nodes[index]).name not in stored:
            shape_or_none, dtype = demands.get(Entry(index), (None, None))
            noted = DTYPES.get(node.size("__dtype__", -1))
            usual = dtype or ("float32" if noted is None else noted.name)
            declared[node.name] = VarDesc(node.name, usual, shape_or_none, "input", open_dtype=True)
    return declared


def shape_faults(graph: Graph, stored: dict[str, StoredArray]) -> list[str]:
    """What the attributes of layers, and the channel counts that they hand on, show to be wrong."""
    faults, channels = dict[str, str](), dict[Entry, int]()
    for index, node in enumerate(graph.nodes):
        given = channels.get(node.inputs[0], 0) if node.inputs else 0
        for user, shape in _demands(node, index, given, is_numpy=graph.is_numpy):
            variable = graph.nodes[user]
            if not variable.is_variable or (array := stored.get(variable.name)) is None:
                continue
            if isinstance(array, SparseArray) and len(shape) == 1:
                continue  # a sparse bias is a column
            sizes = zip(shape, array.shape, strict=False)
            if len(shape) != len(array.shape) or any(0 < wanted != size for wanted, size in sizes):
                wanted = ", ".join(str(size) if size > 0 else "any" for size in shape)
                faults.setdefault(
                    variable.name, f"{variable.name!r}: expected shape [{wanted}], got {list(array.shape)}"
                )
        if node.op in (*_CONVOLUTIONS, "Deconvolution") and _has_channels_first(node):
            channels[Entry(index)] = node.size("num_filter", 0)
        elif node.op == "FullyConnected" and node.flag("flatten", default=True):
            channels[Entry(index)] = node.size("num_hidden", 0)
        elif keeps_shape(node) or (node.op == "Pooling" and _has_channels_first(node)):
            channels[Entry(index)] = given
    return list(faults.values())


def _demands(node: Node, index: int, channels: int, *, is_numpy: bool) -> Iterator[tuple[int, Shape]]:
    """Nodes with the shapes that they must have. 0 is any size."""
    filters, groups, kernel = node.size("num_filter", 0), max(node.size("num_group", 1), 1), node.sizes("kernel")
    shapes: list[Shape] = []
    if node.is_variable and node.attrs.keys() >= _GLUON_MARKS and (node.sizes("__shape__") or is_numpy):
        if "None" not in node.attrs["__shape__"]:
            yield index, node.sizes("__shape__")
    elif node.op in _CONVOLUTIONS and _has_channels_first(node):
        shapes = [(filters, channels // groups, *kernel), (filters,)]
    elif node.op == "Deconvolution" and _has_channels_first(node):
        shapes = [(channels, filters // groups, *kernel), (filters,)]
    elif node.op == "FullyConnected":
        shapes = [(node.size("num_hidden", 0), 0), (node.size("num_hidden", 0),)]
    elif node.op == "Embedding":
        shapes = [(node.size("input_dim", 0), node.size("output_dim", 0))]
    elif node.op in _BATCH_NORMS:
        shapes = [(channels if node.size("axis", 1) == 1 else 0,)] * 4
    yield from ((entry.node, shape) for entry, shape in zip(node.inputs[1:], shapes, strict=False))


def _has_channels_first(node: Node) -> bool:
    return not node.attrs.get("layout", "").endswith("C")
