"""Products of matrices and tensors, and determinants."""

import functools
from typing import Annotated

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.arithmetic import mul, sub
from graphmill.ops.core.precision import multiplying
from graphmill.ops.core.rows import PAIR, X, from_rank
from graphmill.ops.registry import Arguments, core, onnx
from graphmill.ops.widening import Kernel, on_bits, on_floats

type Equation = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z,. ]*(->[A-Za-z. ]*)?$")]


def _contract(kernel: Kernel, *operands: Tensor) -> Tensor:
    first = operands[0]
    if first.is_floating_point() or first.is_cpu:
        return on_bits(functools.partial(multiplying, kernel), *operands)
    # CUDA has no product of integer matrices.
    return on_bits(kernel, *(operand.cpu() for operand in operands)).to(first.device)


def _multiplied_rows(given: Arguments) -> tuple[str, ...]:
    if max(given["x"].ndim, given["y"].ndim) > 2:
        return PAIR(given)
    return X if given["x"].ndim == 2 else ()


@core.op(keeps_rows=_multiplied_rows)
@onnx.op("MatMul")
def matmul(x: Tensor, y: Tensor) -> Tensor:
    """The matrix product over the last two axes, as in NumPy: other axes broadcast, and a vector is a row or column."""
    return _contract(torch.matmul, x, y)


def _labelled_rows(given: Arguments) -> tuple[str, ...]:
    """The rows of all operands, if they and the result start with one letter that none has again."""
    left, _, right = given["equation"].replace(" ", "").partition("->")
    terms = [*left.split(","), right]
    return ("operands",) if right[:1].isalpha() and all(term.rfind(right[0]) == 0 for term in terms) else ()


@core.op(keeps_rows=_labelled_rows)
@onnx.op("Einsum", since=12)
def einsum(*operands: Tensor, equation: Equation) -> Tensor:
    """Sums of products in Einstein's notation, such as `bij,bjk->bik`."""
    expect(len(operands) > 0, "at least one input", "none")
    return _contract(functools.partial(torch.einsum, equation), *operands)


@core.op(keeps_rows=from_rank(3, "x"))
@onnx.op("Det", since=11)
def det(x: Tensor) -> Tensor:
    """The determinant of each matrix in the last two axes."""
    expect(x.ndim >= 2 and x.shape[-1] == x.shape[-2], "square matrices", list(x.shape), x)
    return on_floats(torch.linalg.det, x)


@core.op(keeps_rows=lambda given: from_rank(2, *PAIR(given))(given))
def cross(x: Tensor, y: Tensor) -> Tensor:
    """The cross product of the vectors in the last axis."""
    for each in (x, y):
        expect(each.shape[-1:] == (3,), "a last axis of 3", list(each.shape), each)
    return sub(mul(x, y.roll(-1, -1)), mul(x.roll(-1, -1), y)).roll(-1, -1)
