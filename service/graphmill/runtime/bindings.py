"""The stored versions that a program's `model` ops are bound to."""

import hashlib
from collections.abc import Iterable, Sequence

import msgspec

from graphmill.program.errors import InUse, InvalidModel, NotFound
from graphmill.program.references import Reference
from graphmill.runtime.catalog import Binding, Catalog, Served, find_in, is_listed

MOST_USERS_NAMED = 20


def bind_calls(catalog: Catalog, references: Iterable[Reference]) -> tuple[Binding, ...]:
    """One that names no stored version says why, and is reported among its program's other faults."""

    def bound(reference: Reference) -> Binding:
        try:
            model = find_in(catalog, reference.model, reference.version)
        except NotFound as error:
            return Binding(reference, absence=str(error))
        return Binding(reference, model.version, model.content)

    return tuple(map(bound, references))


def is_current(catalog: Catalog, program: Served) -> bool:
    """Whether a posted program would be bound as it was."""
    return not program.calls or program.calls == bind_calls(catalog, (each.reference for each in program.calls))


def content_with(content: str, calls: Sequence[Binding]) -> str:
    """What is made of a program depends on the models that it calls too."""
    if not calls:
        return content
    return hashlib.sha256(msgspec.msgpack.encode([content, *(each.content for each in calls)])).hexdigest()


def check_stored(catalog: Catalog, calls: Sequence[Binding]) -> None:
    for each in calls:
        if not each.absence and not is_listed(catalog, each.reference.model, each.version):
            raise InvalidModel(f"model {each.reference.model!r} version {each.version} has just been deleted")


def check_acyclic(catalog: Catalog, name: str, calls: Sequence[Binding]) -> None:
    """A model may not call any version of itself, however indirectly."""
    waiting, seen = [(each, [name]) for each in calls], set[tuple[str, int]]()
    while waiting:
        binding, path = waiting.pop()
        if (callee := binding.reference.model) == name:
            raise InvalidModel(f"the models would call each other in a cycle: {' -> '.join([*path, name])}")
        if not binding.absence and (callee, binding.version) not in seen:
            seen.add((callee, binding.version))
            waiting += [(each, [*path, callee]) for each in catalog[callee][binding.version].calls]


def check_unused(models: Iterable[Served], doomed: Sequence[Served]) -> None:
    versions = {(model.name, model.version) for model in doomed}
    uses = [
        f"{model.name!r} version {model.version} calls version {each.version}"
        for model in models
        for each in model.calls
        if (each.reference.model, each.version) in versions
    ]
    if uses := list(dict.fromkeys(uses)):
        more = f", and {len(uses) - MOST_USERS_NAMED} more" * (len(uses) > MOST_USERS_NAMED)
        raise InUse(f"model {doomed[0].name!r} is in use: {', '.join(uses[:MOST_USERS_NAMED])}{more}")
