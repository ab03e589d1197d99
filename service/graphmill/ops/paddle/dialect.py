"""The ops of Paddle's two graph formats: ProgramDesc's have named slots, and PIR's go by position.

Both count versions as Paddle does: 2.6.2 is 2_006_002. A PIR file tells only its minor release, such as 3_003_000.
"""

import typing
from typing import Any

import torch

from graphmill.ops.registry import Dialect
from graphmill.ops.schema import Slot

_DTYPE_CODES = {
    **dict(enumerate(("bool", "int16", "int32", "int64", "float16", "float32", "float64"))),
    **dict(enumerate(("uint8", "int8", "bfloat16", "complex64", "complex128"), 20)),
}


def _read_attribute(slot: Slot, given: Any) -> Any:
    """A dtype may be a code or left open, and some lists were once single values."""
    if slot.plain_type is torch.dtype:
        if slot.default is None and str(given).lower().startswith(("-1", "undefined")):
            return None
        given = _DTYPE_CODES.get(given, given) if isinstance(given, int) else given
    elif typing.get_origin(slot.plain_type) is list and isinstance(given, int | float):
        given = (given,)
    return slot.canonical(given)


paddle = Dialect("paddle", read_attribute=_read_attribute, shares_offsets=True)
pir = Dialect("pd_op", read_attribute=_read_attribute, shares_offsets=True)
