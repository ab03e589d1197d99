"""How a request's tensors fit a model's signature. Checked once for each set of names, datatypes and shapes."""

from collections import Counter

import msgspec

from graphmill.program.errors import InvalidRequest
from graphmill.program.signature import Signature
from graphmill_client.wire.tensors import RawTensor, WireError, element_count

MOST_REMEMBERED = 4096

type Layout = tuple[tuple[str, str, tuple[int, ...]], ...]  # each input's name, datatype and shape
type Wanted = tuple[tuple[str, int], ...]  # each output's name, and how many classes to report instead of it


class Fit(msgspec.Struct, frozen=True):
    signature: Signature  # held so that its id, which is in the key, stays its own
    order: tuple[int, ...] | None  # where each of the model's inputs is in the request; None when they agree
    outputs: tuple[int, ...] | None  # None means all
    classes: tuple[int, ...] | None  # None when no output is classified


_fits: dict[tuple[int, Layout, Wanted], Fit] = {}


def fit(signature: Signature, layout: Layout, wanted: Wanted) -> Fit:
    """May be called from any thread."""
    key = id(signature), layout, wanted
    if (known := _fits.get(key)) is None:
        if len(_fits) >= MOST_REMEMBERED:
            _fits.clear()
        known = _fits[key] = _check(signature, layout, wanted)
    return known


def _check(signature: Signature, layout: Layout, wanted: Wanted) -> Fit:
    positions = {name: position for position, (name, _, _) in enumerate(layout)}
    ordered = signature.order_inputs([RawTensor(*entry, memoryview(b"")) for entry in layout])
    for name, datatype, shape in layout:
        try:
            element_count(datatype, shape)
        except WireError as fault:
            raise InvalidRequest(f"input {name!r}: {fault}") from None
    order = tuple(positions[tensor.name] for tensor in ordered)
    names, classes = [name for name, _ in wanted], tuple(count for _, count in wanted)
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise InvalidRequest(f"output {name!r} is asked for {times} times")
    return Fit(
        signature,
        None if order == tuple(range(len(order))) else order,
        tuple(signature.output_positions(names)) or None,
        classes if any(classes) else None,
    )
