"""Replaces each call of a model's own functions with the function's nodes."""

import graphlib
from collections import Counter
from collections.abc import Iterable

import onnx
import onnx.inliner
from onnx import FunctionProto, ModelProto, NodeProto

from graphmill.formats.onnx.protos import LIBRARY_ERRORS, domain_of, nodes_within, reason_of, schema_of, text
from graphmill.program.errors import InvalidModel, TooLarge

# Functions that call each other twice over double the model with each level.
MAX_INLINED_NODES = 1_000_000
MAX_INLINED_BYTES = 1 << 30

type Key = tuple[str, str, str]


def inlined(model: ModelProto) -> ModelProto:
    if not model.functions:
        return model
    functions = {(domain_of(each.domain), each.name, each.overload): each for each in model.functions}
    called = _called(model, functions)
    versions = {domain_of(each.domain): each.version for each in model.opset_import}
    for function in called:
        _share_opsets(function, versions)
    imports = [onnx.helper.make_opsetid(domain, version) for domain, version in versions.items()]
    model.ClearField("functions")
    model.functions.extend(called)
    for owner in (model, *model.functions):
        del owner.opset_import[:]
        owner.opset_import.extend(imports)
    try:
        return onnx.inliner.inline_local_functions(model)
    except LIBRARY_ERRORS as error:
        raise InvalidModel(f"the model's functions are not valid ONNX: {reason_of(error)}") from error


def _calls(nodes: Iterable[NodeProto]) -> Counter[Key]:
    return Counter((domain_of(node.domain), node.op_type, node.overload) for node in nodes_within(nodes))


def _called(model: ModelProto, functions: dict[Key, FunctionProto]) -> list[FunctionProto]:
    """The functions that the graph reaches, once it is known that inlining them ends within the limits."""
    main = _calls(model.graph.node)
    calls: dict[Key, Counter[Key]] = {}
    waiting = list(main)
    while waiting:
        if (key := waiting.pop()) in functions and key not in calls:
            calls[key] = _calls(functions[key].node)
            waiting += calls[key]
    try:
        order = [key for key in graphlib.TopologicalSorter(calls).static_order() if key in calls]
    except graphlib.CycleError as error:
        raise InvalidModel(f"the function {text(error.args[1][0][1])!r} calls itself") from error
    for key in reversed(order):  # callers first, so that `main` ends up counting every use
        for callee, count in calls[key].items():
            main[callee] = min(main[callee] + main[key] * count, MAX_INLINED_NODES + 1)
    if (
        main.total() > MAX_INLINED_NODES
        or sum(main[key] * functions[key].ByteSize() for key in order) > MAX_INLINED_BYTES
    ):
        raise TooLarge(f"the model's functions expand to over {MAX_INLINED_NODES} nodes or {MAX_INLINED_BYTES} bytes")
    return [functions[key] for key in order]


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
