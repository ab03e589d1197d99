"""Gives an array a model's datatype, without changing a value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmill_client.wire.datatypes import BY_NUMPY, BY_PROTOCOL
from graphmill_client.wire.tensors import WireError


def as_datatype(array: NDArray[Any], datatype: str) -> NDArray[Any]:
    """Raises `WireError` unless every element keeps its value exactly."""
    target = BY_PROTOCOL[datatype]
    is_text = array.dtype.kind in "OSUT"
    if array.dtype == target.numpy or (is_text and datatype == "BYTES"):
        return array
    if is_text or datatype == "BYTES" or not (array.dtype.kind in "biuf" or array.dtype in BY_NUMPY):
        raise WireError(f"expected {datatype} elements, got {'strings' if is_text else array.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(target.numpy)
        before, after = array.astype(np.float64), converted.astype(np.float64)
        # Doubles miss the low bits of a large integer, and a round trip misses a wrap-around, so it takes both.
        kept = ((before == after) & (converted.astype(array.dtype) == array)) | (np.isnan(before) & np.isnan(after))
    if not kept.all():
        first = np.unravel_index(kept.argmin(), array.shape)
        raise WireError(
            f"expected {datatype}, got {array.dtype}, whose {array[first].item()} at {list(map(int, first))} would "
            f"become {converted[first].item()}: if that is meant, convert the array with .astype({target.name!r})"
        )
    return converted
