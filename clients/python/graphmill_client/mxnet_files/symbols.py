"""Reads symbol JSON of any version, and upgrades it to what MXNet 1.9 would write."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from graphmill_client.mxnet_files.errors import FileFault
from graphmill_client.mxnet_files.graphs import Entry, Graph, Node, depth_first, is_annotation, subgraph_names
from graphmill_client.wire.json_data import JSON_FAULTS, read_json

MAX_DEPTH = 32
MAX_OUTPUTS = 1 << 20  # of all nodes together

_BEFORE_VERSIONS = 800  # 0.9.0 was the first to write its version
ANNOTATIONS = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage")
_MOVING = ("moving_mean", "moving_var")
_AUXILIARY = {
    **dict.fromkeys(("BatchNorm", "BatchNorm_v1", "CuDNNBatchNorm", "_contrib_SyncBatchNorm"), (3, _MOVING)),
    "IdentityAttachKLSparseReg": (1, ("moving_avg",)),
}
_POSITIONS = {"data": 0, "weight": 1, "gamma": 1, "parameters": 1, "bias": 2, "beta": 2}
# Ops that only GPU builds have, or that 1.x dropped for a twin.
_RENAMED = {"CuDNNBatchNorm": "BatchNorm", "Softmax": "SoftmaxOutput"}
# What fused nodes said before they could end in other activations.
_RENAMED_ATTRIBUTES = {
    "_sg_mkldnn_conv": {"with_relu": "with_act", "with_postsum_relu": "with_postsum_act"},
    "_sg_mkldnn_fully_connected": {"with_relu": "with_eltwise"},
}

type _Entry = Annotated[list[Annotated[int, msgspec.Meta(ge=0)]], msgspec.Meta(min_length=2, max_length=3)]


class _SavedNode(msgspec.Struct):
    op: str
    name: str
    inputs: list[_Entry]
    param: dict[str, str] | None = None
    attr: dict[str, str] = {}
    attrs: dict[str, str] = {}
    subgraphs: list[_SavedGraph] = []


class _SavedGraph(msgspec.Struct):
    nodes: list[_SavedNode]
    heads: list[_Entry]
    node_row_ptr: list[int] = []
    attrs: dict[str, Any] = {}


def read_symbol(text: bytes | memoryview) -> Graph:
    """Raises `FileFault`."""
    try:
        saved = read_json(msgspec.json.Decoder(_SavedGraph), text)
    except JSON_FAULTS as fault:
        raise FileFault("it nests too deeply" if isinstance(fault, RecursionError) else str(fault)) from None
    version = _number(saved, "mxnet_version", _BEFORE_VERSIONS)
    return _Reader(version, is_numpy=_number(saved, "is_np_shape", 0) != 0).graph(saved, 0)


def _number(saved: _SavedGraph, key: str, default: int) -> int:
    match saved.attrs.get(key, ["int", default]):
        case [_, int(number)]:
            return number
    raise FileFault(f'expected its {key!r} as ["int", number], got {saved.attrs[key]!r:.50}')


class _Reader:
    def __init__(self, version: int, *, is_numpy: bool) -> None:
        self.version, self.is_numpy, self.outputs = version, is_numpy, 0

    def graph(self, saved: _SavedGraph, depth: int) -> Graph:
        if depth > MAX_DEPTH:
            raise FileFault(f"its subgraphs nest more than {MAX_DEPTH} deep")
        if not saved.heads:
            raise FileFault("it has a graph with no outputs")
        nodes = []
        for index, (each, count) in enumerate(zip(saved.nodes, self.output_counts(saved), strict=True)):
            if each.subgraphs and len(each.subgraphs) != len(subgraph_names(each.op)):
                raise FileFault(f"node {each.name!r} has {len(each.subgraphs)} subgraphs, which {each.op} cannot have")
            if each.op == "null" and not each.name:
                raise FileFault(f"node {index} is a variable with no name")
            inputs = () if each.op == "null" else _entries(each.inputs)
            subgraphs = tuple(self.graph(subgraph, depth + 1) for subgraph in each.subgraphs)
            nodes.append(Node(_RENAMED.get(each.op, each.op), each.name, inputs, _attrs(each), subgraphs, count))
            self.upgrade(nodes, index)
        if self.version < 900:
            _add_auxiliary_states(nodes)
        return depth_first(nodes, _entries(saved.heads), is_numpy=self.is_numpy)

    def output_counts(self, saved: _SavedGraph) -> list[int]:
        """Also checks that each entry is an output of an earlier node."""
        counts = [max(end - start, 1) for start, end in itertools.pairwise(saved.node_row_ptr)]
        counts = counts if len(counts) == len(saved.nodes) else [1] * len(saved.nodes)
        users = [(f"node {node.name!r}", node.inputs) for node in saved.nodes] + [("the graph", saved.heads)]
        for index, (user, entries) in enumerate(users):
            for node, output in _entries(entries):
                if node >= index or (output and saved.nodes[node].op == "null"):
                    raise FileFault(f"{user} uses output {output} of node {node}, but none such comes before it")
                counts[node] = max(counts[node], output + 1)
        self.outputs += sum(counts)
        if self.outputs > MAX_OUTPUTS:
            raise FileFault(f"its nodes have more than {MAX_OUTPUTS} outputs")
        return counts

    def upgrade(self, nodes: list[Node], index: int) -> None:
        node = nodes[index]
        if self.version < 905 and node.op in ("argmax", "argmin") and node.attrs.get("axis") == "-1":
            del node.attrs["axis"]
        for key, annotation in itertools.product(list(node.attrs), ANNOTATIONS):
            if node.op == "Custom" or not key.endswith(f"_{annotation}"):
                continue
            # `weight_lr_mult` is about the node's weight.
            value, position = node.attrs.pop(key), _POSITIONS.get(key.removesuffix(f"_{annotation}"), len(node.inputs))
            if position < len(node.inputs) and (variable := nodes[node.inputs[position].node]).is_variable:
                variable.attrs[f"__{annotation}__"] = value


def _entries(saved: list[list[int]]) -> tuple[Entry, ...]:
    return tuple(Entry(entry[0], entry[1]) for entry in saved)


def _attrs(saved: _SavedNode) -> dict[str, str]:
    """Before 0.9, `param` held the op's attributes and `attr` only what the user noted."""

    def spelt(key: str) -> str:
        is_note = saved.param is not None and key in saved.attr and not key.endswith(ANNOTATIONS)
        if key.startswith(ANNOTATIONS) or (is_note and not is_annotation(key)):
            return f"__{key}__"
        return _RENAMED_ATTRIBUTES.get(saved.op, {}).get(key, key)

    return {spelt(key): value for key, value in (saved.attr | saved.attrs).items()} | (saved.param or {})


def _add_auxiliary_states(nodes: list[Node]) -> None:
    for index, node in enumerate(list(nodes)):
        first, names = _AUXILIARY.get(node.op, (0, ()))
        if names and len(node.inputs) == first:
            added = tuple(map(Entry, range(len(nodes), len(nodes) + len(names))))
            nodes += [Node("null", f"{node.name}_{name}" if node.name else name) for name in names]
            nodes[index] = replace(node, inputs=node.inputs + added)
