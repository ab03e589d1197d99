"""Whether a plan's answer is the interpreter's, but for the rounding that another order of arithmetic brings."""

from collections.abc import Iterable

import numpy as np
import torch

from graphmill_client.wire.tensors import RawTensor, to_array

# Relative to the value itself plus a tenth of the tensor's largest, since sums that cancel keep their terms' error.
TOLERANCES = {torch.float64: 1e-7, torch.float32: 1e-3, torch.float16: 3e-2, torch.bfloat16: 1e-1}


def tolerance_of(values: Iterable[object]) -> float:
    """For a graph with these values. An output keeps the rounding of the narrowest, whatever it is cast to."""
    return max((TOLERANCES.get(each.dtype, 0) for each in values if isinstance(each, torch.Tensor)), default=0)


def disagreement(got: RawTensor, expected: RawTensor, tolerance: float) -> str | None:
    if (got.datatype, got.shape) != (expected.datatype, expected.shape):
        return f"output {got.name!r} is {got.datatype}{list(got.shape)}, not {expected.datatype}{list(expected.shape)}"
    ours, theirs = to_array(got), to_array(expected)
    if got.datatype.startswith(("FP", "BF")):
        ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
        # Huge values are masks, and say nothing about the scale of the rest.
        largest = np.abs(theirs).max(initial=0, where=np.abs(theirs) < 1e30)
        close = np.isclose(ours, theirs, tolerance, tolerance * largest / 10, equal_nan=True)
    else:
        close = ours == theirs
    wrong = ours.size - np.count_nonzero(close)
    return f"{wrong} of {ours.size} values of output {got.name!r} differ from the interpreter's" if wrong else None
