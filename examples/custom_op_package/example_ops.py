"""A dialect with one op. The function's signature is its schema, and torch supplies its shapes and gradient."""

from typing import Annotated

import msgspec
from torch import Tensor

from graphmill.ops import Dialect

example = Dialect("example")


@example.op(keeps_rows=("x",))
def soft_cap(x: Tensor, *, limit: Annotated[float, msgspec.Meta(gt=0)] = 1.0) -> Tensor:
    """Close to `x` near zero, and never beyond `limit`."""
    return limit * (x / limit).tanh()
