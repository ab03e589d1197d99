"""Casts that the exporting process made and its graph does not show: those of autocast, and of its default dtype.

The dtype that the export recorded for a result tells what they were.
"""

from collections.abc import Iterable
from typing import Any

from graphmill.formats.pt2.aliasing import Tensor
from graphmill.formats.pt2.frames import Frame

HALVES = ("bfloat16", "float16")
# What autocast runs in 16 bits, on any device.
_NARROWED = """
    addbmm addmm addmv addr baddbmm bilinear bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d
    convolution einsum gru gru_cell inner linalg_matmul linalg_multi_dot linalg_vecdot linear lstm lstm_cell matmul mm
    mv prelu rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell scaled_dot_product_attention tensordot
""".split()  # noqa: SIM905
_OPERANDS = ("self", "other", "exponent")


def as_exported(frame: Frame, op_type: str, arguments: dict[str, Any], dtype: str) -> tuple[str, dict[str, Any]]:
    """The ATen op and the arguments that give a result of `dtype` here."""
    given = _dtypes_of(value for slot, value in arguments.items() if slot != "attn_mask")  # which may be wider
    has_floats = any("float" in each or "complex" in each for each in given)
    is_decided = has_floats or arguments.get("dtype") is not None or op_type == "aten.bincount.default"
    if dtype in (*HALVES, "float64") and not is_decided:
        return _with_default_dtype(frame, op_type, arguments, dtype)
    narrowed = dtype in HALVES and op_type.split(".")[1] in _NARROWED
    # Autocast around the whole export leaves no region in the graph.
    frame.autocast |= narrowed and "float32" in given
    if frame.autocast and (narrowed or dtype == "float32"):
        floats = (*HALVES, "float32")
        arguments = {slot: _cast(frame, value, floats, dtype) for slot, value in arguments.items()}
    return op_type, arguments


def _with_default_dtype(
    frame: Frame, op_type: str, arguments: dict[str, Any], dtype: str
) -> tuple[str, dict[str, Any]]:
    given = _dtypes_of(arguments.values())
    if not given and "self" not in arguments:  # a factory
        return op_type, arguments | {"dtype": dtype}
    if op_type == "aten.where.Scalar":
        op = frame.op("aten.scalar_tensor.default", "where", {"s": arguments.get("self"), "dtype": dtype}, ["where"])
        frame.writer.add(op, needed=False)
        return "aten.where.ScalarOther", arguments | {"self": Tensor(op.outputs[0], dtype)}
    operands = {slot: _cast(frame, arguments[slot], given, dtype) for slot in _OPERANDS if slot in arguments}
    return op_type, arguments | operands


def _dtypes_of(values: Iterable[Any]) -> tuple[str, ...]:
    flat = (each for value in values for each in (value if isinstance(value, list) else [value]))
    return tuple({each.dtype for each in flat if isinstance(each, Tensor)})


def _cast(frame: Frame, value: Any, sources: tuple[str, ...], dtype: str) -> Any:
    if isinstance(value, list):
        return [_cast(frame, each, sources, dtype) for each in value]
    if isinstance(value, Tensor) and value.dtype != dtype and value.dtype in sources:
        return Tensor(frame.cast(frame.variable(value), dtype), dtype)
    return value
