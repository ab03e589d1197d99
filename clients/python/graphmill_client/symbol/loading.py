"""Opens a JSON program with its .safetensors, or an MXNet symbol file with its .params."""

import json
import os
import re
import warnings
from pathlib import Path
from typing import Any

import safetensors.numpy

from graphmill_client import mxnet_files
from graphmill_client.mxnet_files.arrays import DTYPES
from graphmill_client.mxnet_files.open_sizes import with_sizes_filled
from graphmill_client.mxnet_files.outputs import output_suffix
from graphmill_client.symbol import mxnet_rules, scopes
from graphmill_client.symbol.graph import Block, Declaration, Entry, Graph, Node, Operation, SymbolError, Variable
from graphmill_client.symbol.roles import parameters_of
from graphmill_client.symbol.specs import MXNET, spec_of
from graphmill_client.symbol.symbols import Symbol
from graphmill_client.symbol.values import dtype_name

type Stored = dict[str, mxnet_files.StoredArray]


def load(path: str | os.PathLike[str], *weights: str | os.PathLike[str]) -> Symbol:
    """The format is read from the content. By default, `net.json` takes its weights from `net.safetensors`, and
    `net-symbol.json` from the one file like `net-0000.params`.
    """
    path, files = Path(path), list(map(Path, weights))
    try:
        written = json.loads(content := path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise SymbolError(f"{path} is not JSON: {error}") from error
    if not isinstance(written, dict) or "nodes" not in written:
        beside = [each for each in [path.with_suffix(".safetensors")] if each.exists()]
        return Symbol.from_program(written, _arrays(files or beside))
    try:
        graph = with_sizes_filled(mxnet_files.read_symbol(content))
    except mxnet_files.FileFault as fault:
        raise SymbolError(f"the MXNet symbol file {path} cannot be read: {fault}") from fault
    stored = _arrays(files or _checkpoint(path))
    names = {graph.nodes[index].name for index in graph.variables}
    if files and not names & stored.keys():
        raise SymbolError(f"{files[0]} holds no variable of {path}, only names like {list(stored)[:3]}")
    if names <= stored.keys():  # a checkpoint made from an executor's arguments also holds the last batch
        stored.pop("data", None)
    scopes.reserve(node.name for node in graph.nodes)
    symbol = Symbol._of(_converted(graph, stored, graph.opsets[MXNET]).graph)
    if stored and (missing := [name for name in parameters_of(symbol._nodes()) if name not in stored]):
        warnings.warn(f"the checkpoint lacks {len(missing)} weights of {path}, such as {missing[0]!r}", stacklevel=2)
    return symbol


def _checkpoint(path: Path) -> list[Path]:
    pattern = re.escape(path.stem.removesuffix("-symbol")) + r"(-\d+)?\.params"
    found = sorted(each for each in path.parent.iterdir() if re.fullmatch(pattern, each.name))
    if len(found) > 1:
        raise SymbolError(f"{path} has {len(found)} checkpoints, so pass one of them, such as {found[-1]}")
    return found


def _arrays(files: list[Path]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for file in files:
        with file.open("rb") as opened:
            is_params = mxnet_files.is_params(opened.read(64))
        try:
            arrays = mxnet_files.read_params(file.read_bytes()) if is_params else safetensors.numpy.load_file(file)
        except (mxnet_files.FileFault, safetensors.SafetensorError) as error:
            raise SymbolError(f"{file} cannot be read as weights: {error}") from error
        if twice := found.keys() & arrays.keys():
            raise SymbolError(f"{min(twice)!r} is in both {file} and another file")
        found |= arrays
    return found


def _converted(graph: mxnet_files.Graph, stored: Stored | None, opset: int) -> Block:
    """A subgraph has no `stored`: its variables are its arguments. The parser bounds how deep they nest."""
    used: dict[int, int] = {}
    for index, output in (*graph.heads, *(entry for node in graph.nodes for entry in node.inputs)):
        used[index] = max(used.get(index, 0), output + 1)
    nodes: list[Node] = []
    for index, saved in enumerate(graph.nodes):
        if saved.is_variable:
            nodes.append(_variable(saved, stored, opset))
            continue
        node = Operation(saved.name, mxnet_rules.saved_hints(saved), (), MXNET, opset, type=saved.op_type)
        node.attrs = {key: value for key, value in saved.attrs.items() if key not in node.hints}
        node.inputs = tuple(Entry(nodes[source], output) for source, output in saved.inputs)
        node.blocks = {key: _converted(body, None, opset) for key, body in saved.bodies.items()}
        # The file also counts outputs that MXNet hides.
        count = max(used[index], _visible_outputs(node, saved.output_count))
        node.suffixes = tuple(output_suffix(saved, output) for output in range(count))
        nodes.append(node)
    arguments = tuple(node for node in nodes if isinstance(node, Variable))
    return Block(arguments, (), Graph(Entry(nodes[index], output) for index, output in graph.heads))


def _visible_outputs(node: Operation, saved: int) -> int:
    spec = spec_of(node.type)
    try:
        count = spec.count(node.attrs) if spec else None
    except ValueError:  # the server words what is wrong with the attribute
        count = None
    return saved if count is None else min(count, max(saved, 64))


def _variable(saved: mxnet_files.Node, stored: Stored | None, opset: int) -> Variable:
    made = Variable(saved.name, dict(saved.attrs), (), MXNET, opset, role="argument" if stored is None else "open")
    array = stored.get(saved.name) if stored else None
    if isinstance(array, mxnet_files.SparseArray):
        parts = {"values": array.values, "indices": array.indices, "indptr": array.indptr}
        made.parts = {suffix: part for suffix, part in parts.items() if part is not None}
        made.declared = Declaration(
            dtype_name(array.dtype), array.shape, "row_sparse" if array.indptr is None else "csr"
        )
    elif array is not None:
        made.value, made.declared = array, Declaration(dtype_name(array.dtype), array.shape)
    else:
        dtype, shape = DTYPES.get(saved.size("__dtype__", -1)), saved.sizes("__shape__")
        # An input's `__shape__` is often that of a training batch, so it only serves inference.
        made.declared = Declaration(None if dtype is None else dtype.name)
        made.usual_shape = mxnet_rules.open_shape(made, shape) if shape else None
    return made
