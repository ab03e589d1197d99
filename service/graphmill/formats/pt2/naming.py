"""The names of inputs and outputs, from the structure of what `forward` takes and returns."""

from collections.abc import Iterator

import msgspec

from graphmill.formats.pt2.formulas import Path
from graphmill.formats.pt2.schema import GraphModule
from graphmill.program.errors import InvalidModel, TooLarge

MAX_NESTING = 32


class _Tree(msgspec.Struct):
    """A container as torch's pytree saves it. A leaf has no type."""

    type: str | None
    context: object
    children_spec: list["_Tree"]


def paths_of(module: GraphModule) -> tuple[list[Path], list[Path]]:
    """Where each leaf lies in the arguments, and in the result. Constants are leaves too."""
    call = next((each.signature for each in module.module_call_graph if not each.fqn and each.signature), None)
    if call is None:
        return [], []
    try:
        taken, given = (msgspec.json.decode(each, type=tuple[int, _Tree])[1] for each in (call.in_spec, call.out_spec))
        positional, by_keyword = taken.children_spec
    except ValueError as error:
        raise InvalidModel(f"the export's description of its arguments and results is damaged: {error}") from error
    names = dict(enumerate(call.forward_arg_names or ()))
    inputs = [
        path
        for at, argument in enumerate(positional.children_spec)
        for path in _leaves(argument, (names.get(at, f"input_{at}"),), module)
    ]
    return [*inputs, *_leaves(by_keyword, (), module)], list(_leaves(given, (), module))


def input_name(path: Path) -> str:
    return ".".join(map(str, path))


def output_name(path: Path) -> str:
    if not path:
        return "output"
    return input_name((f"output_{path[0]}", *path[1:]) if isinstance(path[0], int) else path)


def _leaves(tree: _Tree, path: Path, module: GraphModule) -> Iterator[Path]:
    if len(path) > MAX_NESTING:
        raise TooLarge(f"the model's arguments or results nest more than {MAX_NESTING} deep")
    if tree.type is None:
        yield path
    for key, child in zip(_keys(tree, module), tree.children_spec, strict=True):
        yield from _leaves(child, (*path, key), module)


def _keys(tree: _Tree, module: GraphModule) -> list[str | int]:
    context, count = tree.context, len(tree.children_spec)
    if isinstance(context, str) and context in module.treespec_namedtuple_fields:
        context = module.treespec_namedtuple_fields[context].field_names
    elif isinstance(context, str) and context.startswith(("[", "{")):
        try:
            context = msgspec.json.decode(context)
        except msgspec.DecodeError:
            context = None  # a class may save itself in any way
    match context:
        # A defaultdict, a dataclass with and without its fields that are None, and any other mapping.
        case {"dict_context": [*keys]} | [[*keys], [*_]] | [*keys]:
            if len(keys) == count and all(isinstance(key, str | int) for key in keys):
                return [key if isinstance(key, int) else str(key) for key in keys]
    return list(range(count))
