"""The activations that only ONNX has. The rest are registered beside their core twins."""

from torch import Tensor

from graphmill.ops.checks import Mismatch, valid_axis
from graphmill.ops.core.activations import GeluApproximation, gelu, hardmax, log_softmax, selu, shrink, softmax, swish
from graphmill.ops.registry import onnx
from graphmill.ops.widening import Kernel, on_floats


def _gated(activation: Kernel, gate: Tensor, value: Tensor) -> Tensor:
    if gate.shape != value.shape:
        raise Mismatch(f"the gate's shape {list(gate.shape)}", list(value.shape), value)
    return on_floats(lambda gate, value: activation(gate) * value, gate, value)


@onnx.op("SwiGLU", since=28)
def onnx_swiglu(A: Tensor, B: Tensor, *, alpha: float = 1.0) -> Tensor:
    """`Swish(A) * B`."""
    return _gated(lambda gate: swish(gate, alpha=alpha), A, B)


@onnx.op("GeGLU", since=29)
def onnx_geglu(A: Tensor, B: Tensor, *, approximate: GeluApproximation = "none") -> Tensor:
    """`Gelu(A) * B`."""
    return _gated(lambda gate: gelu(gate, approximate=approximate), A, B)


@onnx.op("Selu")
def onnx_selu_1(X: Tensor, *, alpha: float = 1.6732, gamma: float = 1.0507) -> Tensor:
    """`gamma * elu(X, alpha)`."""
    return selu(X, alpha=alpha, gamma=gamma)


@onnx.op("Shrink", since=9)
def onnx_shrink(input: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    """Zero within [-lambd, lambd]. Other values move toward zero by `bias`."""
    return shrink(input, lambd, bias)


@onnx.op("Hardmax", since=13)
def onnx_hardmax(input: Tensor, *, axis: int = -1) -> Tensor:
    """One at the first largest element on `axis`, and zero elsewhere."""
    return hardmax(input, axis=axis)


def _over_trailing_axes(activation: Kernel, x: Tensor, axis: int) -> Tensor:
    axis = valid_axis(axis, x.ndim)
    return activation(x) if axis == x.ndim - 1 else activation(x.flatten(axis)).reshape(x.shape)


@onnx.op("Softmax")
def onnx_softmax_1(input: Tensor, *, axis: int = 1) -> Tensor:
    """Softmax over `axis` and all later axes together."""
    return _over_trailing_axes(softmax, input, axis)


@onnx.op("LogSoftmax")
def onnx_log_softmax_1(input: Tensor, *, axis: int = 1) -> Tensor:
    """LogSoftmax over `axis` and all later axes together."""
    return _over_trailing_axes(log_softmax, input, axis)


@onnx.op("Hardmax")
def onnx_hardmax_1(input: Tensor, *, axis: int = 1) -> Tensor:
    """Hardmax over `axis` and all later axes together."""
    return _over_trailing_axes(hardmax, input, axis)
