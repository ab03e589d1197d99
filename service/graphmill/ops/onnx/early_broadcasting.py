"""The ops of opsets 1 to 6, in which only the second input broadcasts, and attributes say how."""

from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import arithmetic, logic
from graphmill.ops.core.activations import prelu
from graphmill.ops.onnx.linear_algebra import onnx_gemm
from graphmill.ops.registry import onnx
from graphmill.ops.widening import Kernel

_BINARY: dict[str, Kernel] = {
    "Add": arithmetic.add,
    "Sub": arithmetic.sub,
    "Mul": arithmetic.mul,
    "Div": arithmetic.div,
    "Pow": arithmetic.power,
    "Equal": logic.equal,
    "Less": logic.less,
    "Greater": logic.greater,
    "And": logic.logical_and,
    "Or": logic.logical_or,
    "Xor": logic.logical_xor,
}


def _aligned(x: Tensor, axis: int, rank: int) -> Tensor:
    """`x` in a shape that NumPy's rules line up from `axis` of a tensor of that rank."""
    expect(0 <= axis <= rank - x.ndim, f"an axis from 0 to {rank - x.ndim}", axis, x)
    return x.reshape((*x.shape, *[1] * (rank - axis - x.ndim)))


def _with_broadcast_attributes(kernel: Kernel) -> Kernel:
    def binary(A: Tensor, B: Tensor, *, broadcast: bool = False, axis: int | None = None) -> Tensor:
        """With `broadcast`, the shape of `B` matches that of `A` from `axis` on, or else at its end."""
        return kernel(A, _aligned(B, axis, A.ndim) if broadcast and axis is not None else B)

    return binary


for _name, _kernel in _BINARY.items():
    onnx.op(_name)(_with_broadcast_attributes(_kernel))


@onnx.op("PRelu")
def onnx_prelu_1(X: Tensor, slope: Tensor) -> Tensor:
    """`slope * X` below zero, and `X` elsewhere. A vector holds one slope per channel."""
    return prelu(X, _aligned(slope, 1, X.ndim) if slope.ndim == 1 and X.ndim > 1 else slope)


@onnx.op("Gemm")
def onnx_gemm_1(
    A: Tensor,
    B: Tensor,
    C: Tensor,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
    broadcast: bool = False,
) -> Tensor:
    """`alpha * A @ B + beta * C`. `C` is broadcast whether or not `broadcast` says so."""
    return onnx_gemm(A, B, C, alpha=alpha, beta=beta, transA=transA, transB=transB)
