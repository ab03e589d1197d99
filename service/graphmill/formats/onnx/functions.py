"""Replaces each call of a model's own functions with the function's nodes."""

import graphlib
from collections import Counter, defaultdict
from collections.abc import Iterable

import onnx
import onnx.inliner
from onnx import FunctionProto, ModelProto, NodeProto

from graphmill.formats.onnx.protos import LIBRARY_ERRORS, domain_of, nodes_within, reason_of, schema_of, text
from graphmill.program.errors import InvalidModel, TooLarge

# Functions that each call the next one twice double the model with every level.
MAX_INLINED_NODES = 1_000_000
MAX_INLINED_BYTES = 1 << 28  # large weights are already out
MAX_CALL_DEPTH = 64

type Key = tuple[str, str, str]  # domain, name and overload


def inlined(model: ModelProto) -> ModelProto:
    if not model.functions:
        return model
    functions = {(domain_of(each.domain), each.name, each.overload): each for each in model.functions}
    levels = _levels(model, functions)
    versions = {domain_of(each.domain): each.version for each in model.opset_import}
    for level in levels:
        for function in level.values():
            _share_opsets(function, versions)
    imports = [onnx.helper.make_opsetid(domain, version) for domain, version in versions.items()]
    # A level at a time, because the library's inliner ignores the defaults of attributes, and whether a call
    # leaves one out is known only once its caller is inlined.
    for level in levels:
        for node in nodes_within(model.graph.node):
            if callee := level.get(_key(node)):
                given = {each.name for each in node.attribute}
                node.attribute.extend(each for each in callee.attribute_proto if each.name not in given)
        model.ClearField("functions")
        model.functions.extend(level.values())
        for listed in (model.opset_import, *(function.opset_import for function in model.functions)):
            del listed[:]
            listed.extend(imports)
        try:
            model = onnx.inliner.inline_local_functions(model)
        except LIBRARY_ERRORS as error:
            raise InvalidModel(f"the model's functions are not valid ONNX: {reason_of(error)}") from error
        _check_size(0, model.ByteSize())  # graphs that are passed as attributes multiply too
    model.ClearField("functions")
    return model


def _key(node: NodeProto) -> Key:
    return domain_of(node.domain), node.op_type, node.overload


def _calls(nodes: Iterable[NodeProto]) -> Counter[Key]:
    return Counter(map(_key, nodes_within(nodes)))


def _levels(model: ModelProto, functions: dict[Key, FunctionProto]) -> list[dict[Key, FunctionProto]]:
    """The functions that the graph reaches, each on a later level than all of its callers."""
    uses = _calls(model.graph.node)
    calls: dict[Key, Counter[Key]] = {}
    waiting = list(uses)
    while waiting:
        if (key := waiting.pop()) in functions and key not in calls:
            calls[key] = _calls(functions[key].node)
            waiting += calls[key]
    try:
        callees_first = [key for key in graphlib.TopologicalSorter(calls).static_order() if key in calls]
    except graphlib.CycleError as error:
        raise InvalidModel(f"the function {text(error.args[1][0][1])!r} calls itself") from error

    depths: Counter[Key] = Counter()
    levels: dict[int, dict[Key, FunctionProto]] = defaultdict(dict)
    for key in reversed(callees_first):
        if depths[key] >= MAX_CALL_DEPTH:
            raise TooLarge(f"the model's functions call each other more than {MAX_CALL_DEPTH} deep")
        levels[depths[key]][key] = functions[key]
        for callee, count in calls[key].items():
            uses[callee] += uses[key] * count
            depths[callee] = max(depths[callee], depths[key] + 1)
    _check_size(uses.total(), sum(uses[key] * functions[key].ByteSize() for key in calls))
    return [levels[depth] for depth in sorted(levels)]


def _check_size(nodes: int, size: int) -> None:
    if nodes > MAX_INLINED_NODES or size > MAX_INLINED_BYTES:
        raise TooLarge(f"the model's functions expand to over {MAX_INLINED_NODES} nodes or {MAX_INLINED_BYTES} bytes")


def _share_opsets(function: FunctionProto, versions: dict[str, int]) -> None:
    """A function may import another version than its model does, if each of its ops is the same in both."""
    own = {domain_of(each.domain): each.version for each in function.opset_import}
    for domain, op_type, _ in _calls(function.node):
        if domain in own and versions.setdefault(domain, own[domain]) != own[domain]:
            schemas = [schema_of(domain, op_type, each[domain]) for each in (own, versions)]
            if len({schema and schema.since_version for schema in schemas}) > 1:
                raise InvalidModel(
                    f"the function {text(function.name)!r} uses {text(op_type)} from opset {own[domain]}, "
                    f"which is another op in the model's opset {versions[domain]}"
                )
