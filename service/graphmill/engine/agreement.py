"""Whether a plan's answer is the interpreter's, but for the rounding that another order of arithmetic brings.

Quantization magnifies that rounding: a value that is nearly halfway between two steps goes the other way, and moves
everything after it. The interpreter measures by how much, by deciding such close calls the other way itself.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from graphmill.ops.core.quantization import nudging_roundings
from graphmill_client.wire.tensors import RawTensor, to_array

# Relative to the value itself plus a tenth of the tensor's largest, since sums that cancel keep their terms' error.
TOLERANCES = {torch.float64: 1e-7, torch.float32: 1e-3, torch.float16: 3e-2, torch.bfloat16: 1e-1}
# In steps. With 255 of them, that is as if the values were off by 1e-5 of their range.
NUDGES = (1 / 512, -1 / 512, 1 / 256, -1 / 256)
# Each nudged run is one draw of the same noise as the plan's.
SPREAD_MARGIN = 3


def fault_in(
    answer: Sequence[RawTensor],
    expected: Sequence[RawTensor],
    interpret: Callable[[], Sequence[RawTensor]],
    tolerance: float,
) -> str | None:
    """`interpret` answers the request again, as it did with `expected`."""
    pairs = enumerate(zip(answer, expected, strict=True))
    faults = {at: fault for at, pair in pairs if (fault := disagreement(*pair, tolerance))}
    nudged = []
    for steps in NUDGES if faults else ():
        with nudging_roundings(steps):
            nudged.append(interpret())
    for at, fault in faults.items():
        if not _within_spread(answer[at], expected[at], [each[at] for each in nudged]):
            return fault
    return None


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


def _within_spread(got: RawTensor, expected: RawTensor, nudged: Sequence[RawTensor]) -> bool:
    if (got.datatype, got.shape) != (expected.datatype, expected.shape) or got.datatype == "BYTES":
        return False
    distances = [_distances(each, expected) for each in nudged if each.shape == expected.shape]
    spread = np.max([each for each in distances if np.isfinite(each).all()] or [np.zeros(1)], 0)
    return bool(np.all(spread > 0) and np.all(_distances(got, expected) <= SPREAD_MARGIN * spread))


def _distances(first: RawTensor, second: RawTensor) -> NDArray[np.float64]:
    """The largest difference, and the root of the sum of their squares."""
    a, b = to_array(first).astype(np.float64), to_array(second).astype(np.float64)
    differ = (a != b) & ~(np.isnan(a) & np.isnan(b))
    gaps = np.abs(a[differ] - b[differ])
    return np.array([gaps.max(initial=0), np.linalg.norm(gaps)])
