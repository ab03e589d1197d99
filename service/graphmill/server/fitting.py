"""How a request's tensors fit a model's signature. Checked once for each set of names, datatypes and shapes."""

from collections import Counter

import msgspec

from graphmill.program.errors import InvalidRequest
from graphmill.program.signature import Signature
from graphmill.program.watching import Watch, watch_of, with_parts
from graphmill_client.wire.tensors import RawTensor, WireError, element_count

MOST_REMEMBERED = 4096

type Layout = tuple[tuple[str, str, tuple[int, ...]], ...]  # each input's name, datatype and shape
type Wanted = tuple[tuple[str, int], ...]  # each output's name, and how many classes to report instead of it
type Monitoring = tuple[bool, bool]  # whether to time ops, and whether to look for a NaN


class Fit(msgspec.Struct, frozen=True):
    signature: Signature  # held so that its id, which is in the key, stays its own
    order: tuple[int, ...] | None  # where each of the model's inputs is in the request; None when they agree
    outputs: tuple[int, ...] | None  # None means all
    classes: dict[str, int]  # for the outputs that are classified
    watch: Watch | None = None


_fits: dict[tuple[int, Layout, Wanted, Monitoring], Fit] = {}


def fit(signature: Signature, layout: Layout, wanted: Wanted, monitoring: Monitoring) -> Fit:
    """May be called from any thread."""
    key = id(signature), layout, wanted, monitoring
    if (known := _fits.get(key)) is None:
        if len(_fits) >= MOST_REMEMBERED:
            _fits.clear()
        known = _check(signature, layout, wanted, monitoring)
        if not known.watch:  # its names are unchecked, and of any length
            _fits[key] = known
    return known


def _check(signature: Signature, layout: Layout, wanted: Wanted, monitoring: Monitoring) -> Fit:
    positions = {name: position for position, (name, _, _) in enumerate(layout)}
    ordered = signature.order_inputs([RawTensor(*entry, memoryview(b"")) for entry in layout])
    for name, datatype, shape in layout:
        try:
            element_count(datatype, shape)
        except WireError as fault:
            raise InvalidRequest(f"input {name!r}: {fault}") from None
    order = tuple(positions[tensor.name] for tensor in ordered)
    names, classes = [name for name, _ in wanted], {name: count for name, count in wanted if count}
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise InvalidRequest(f"output {name!r} is asked for {times} times")
    watch = watch_of(signature, names, *monitoring)
    outputs = () if watch else signature.output_positions(with_parts(names, [spec.name for spec in signature.outputs]))
    return Fit(signature, None if order == tuple(range(len(order))) else order, tuple(outputs) or None, classes, watch)
