"""Arithmetic and comparisons: of two tensors, or of a tensor and the attribute `scalar`, in either order."""

import functools

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import logic
from graphmill.ops.core.arithmetic import add, div, maximum, minimum, mod, mul, power, sub
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.mxnet.conversions import as_float, filled, number_in, promoted, scalar_like
from graphmill.ops.mxnet.declaring import op, variant
from graphmill.ops.widening import Kernel, cast, common_dtype, on_bits, on_reals


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    """With the sign of `y`, and 0 where that is 0."""
    return torch.where(y == 0, 0, mod(x, torch.where(y == 0, 1, y)))


def _true_divide(x: Tensor, y: Tensor) -> Tensor:
    return as_float(x) / as_float(y)


def _copy_sign(x: Tensor, y: Tensor) -> Tensor:
    """Unlike C's, it takes -0 as positive."""
    return torch.where((x >= 0) & (y >= 0) | (x < 0) & (y < 0), x, -x)


def _times_power_of_two(x: Tensor, y: Tensor) -> Tensor:
    return on_reals(lambda x, y: x * y.exp2(), x, y)


def _least_multiple(x: Tensor, y: Tensor) -> Tensor:
    return on_bits(torch.lcm, x, y)


def _as_numbers(test: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return cast(test(x, y), common_dtype(x, y))


def _flipped(kernel: Kernel) -> Kernel:
    return lambda x, y: kernel(y, x)


_hypot = functools.partial(on_reals, torch.hypot)
_arctan2 = functools.partial(on_reals, torch.atan2)
# These have faster kernels for a number than for a tensor of one.
_ON_A_NUMBER: dict[Kernel, Kernel] = {
    add: torch.add,
    sub: torch.sub,
    mul: torch.mul,
    div: torch.div,
    _true_divide: torch.div,
    power: torch.pow,
}


def _broadcasting(kernel: Kernel, lhs: Tensor, rhs: Tensor) -> Tensor:
    common_dtype(lhs, rhs)
    return kernel(lhs, rhs)


def _elementwise(kernel: Kernel, lhs: Tensor, rhs: Tensor) -> Tensor:
    expect_shape(rhs, *lhs.shape)
    return _broadcasting(kernel, lhs, rhs)


def _promoting(kernel: Kernel, lhs: Tensor, rhs: Tensor) -> Tensor:
    return kernel(*promoted(lhs, rhs))


def _with_scalar(kernel: Kernel, data: Tensor, *, scalar: float = 1.0, is_int: bool = True) -> Tensor:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
    if data.is_floating_point():
        if on_a_number := _ON_A_NUMBER.get(kernel):
            return on_a_number(data, number_in(data.dtype, scalar))
    elif not is_int:
        data = data.double()
    elif data.dtype == torch.bool:
        data = data.long()
    return kernel(data, scalar_like(data, scalar))


def _divided_with_scalar(kernel: Kernel, data: Tensor, *, scalar: float = 1.0, is_int: bool = True) -> Tensor:
    """Integers are computed as float32."""
    return _with_scalar(kernel, as_float(data), scalar=scalar)


def _bits_with_scalar(kernel: Kernel, data: Tensor, *, scalar: float = 1.0, is_int: bool = True) -> Tensor:
    return kernel(data, scalar_like(data, scalar))


# The names of the op on tensors of one shape, of the one that broadcasts, and of the one with a scalar.
_CLASSIC: list[tuple[Kernel, str, str, str]] = [
    (
        add,
        "elemwise_add _Plus _add _plus _sparse_elemwise_add",
        "broadcast_add broadcast_plus _sparse_broadcast_add _sparse_broadcast_plus",
        "_plus_scalar _PlusScalar",
    ),
    (
        sub,
        "elemwise_sub _Minus _minus _sub _sparse_elemwise_sub",
        "broadcast_sub broadcast_minus _sparse_broadcast_sub _sparse_broadcast_minus",
        "_minus_scalar _MinusScalar",
    ),
    (
        mul,
        "elemwise_mul _Mul _mul _sparse_elemwise_mul",
        "broadcast_mul _sparse_broadcast_mul",
        "_mul_scalar _MulScalar",
    ),
    (
        div,
        "elemwise_div _Div _div _sparse_elemwise_div",
        "broadcast_div _sparse_broadcast_div",
        "_div_scalar _DivScalar",
    ),
    (_remainder, "_mod _Mod", "broadcast_mod", "_mod_scalar _ModScalar"),
    (power, "_power _Power", "broadcast_power", "_power_scalar _PowerScalar"),
    (_hypot, "_hypot _Hypot", "broadcast_hypot", "_hypot_scalar _HypotScalar _npi_hypot_scalar"),
    (
        maximum,
        "_maximum _Maximum",
        "broadcast_maximum _npi_maximum",
        "_maximum_scalar _MaximumScalar _npi_maximum_scalar",
    ),
    (
        minimum,
        "_minimum _Minimum",
        "broadcast_minimum _npi_minimum",
        "_minimum_scalar _MinimumScalar _npi_minimum_scalar",
    ),
]
_TESTS: dict[str, Kernel] = {
    "equal": torch.eq,
    "not_equal": torch.ne,
    "greater": torch.gt,
    "greater_equal": torch.ge,
    "lesser": torch.lt,
    "lesser_equal": torch.le,
    "logical_and": logic.logical_and,
    "logical_or": logic.logical_or,
    "logical_xor": logic.logical_xor,
}
for _name, _test in _TESTS.items():
    _old = _name.title()
    _with_a_scalar = f"_{_name}_scalar _{_old.replace('_', '')}Scalar"
    _CLASSIC.append((functools.partial(_as_numbers, _test), f"_{_name} _{_old}", f"broadcast_{_name}", _with_a_scalar))
_FORMS: tuple[Kernel, ...] = (_elementwise, _broadcasting, _with_scalar)
for _kernel, *_names in _CLASSIC:
    for _name, _form in zip(_names, _FORMS, strict=True):
        op(_name)(variant(_form, _kernel))
for _name, _kernel in {"minus": sub, "div": div, "mod": _remainder, "power": power}.items():
    op(f"_r{_name}_scalar _R{_name.title()}Scalar")(variant(_with_scalar, _flipped(_kernel)))
op("_grad_add")(variant(_elementwise, add))

# Those whose order matters also have an op with the scalar first.
_ORDERED: dict[str, Kernel] = {
    "subtract": sub,
    "true_divide": _true_divide,
    "mod": _remainder,
    "power": power,
    "arctan2": _arctan2,
    "copysign": _copy_sign,
    "ldexp": _times_power_of_two,
}
_ON_BITS: dict[str, Kernel] = {
    "lcm": _least_multiple,
    "bitwise_and": logic.bitwise_and,
    "bitwise_or": logic.bitwise_or,
    "bitwise_xor": logic.bitwise_xor,
}
_COMPARISONS = {name.replace("lesser", "less"): test for name, test in _TESTS.items() if "logical" not in name}
for _name, _kernel in ({"add": add, "multiply": mul} | _ORDERED | _ON_BITS | _COMPARISONS).items():
    op(f"_npi_{_name}")(variant(_promoting, _kernel, inputs="x1 x2" if _name == "arctan2" else ""))
    _form = _divided_with_scalar if _name == "true_divide" else _bits_with_scalar if _name in _ON_BITS else _with_scalar
    op(f"_npi_{_name}_scalar")(variant(_form, _kernel))
    if _name in _ORDERED:
        op(f"_npi_r{_name}_scalar")(variant(_form, _flipped(_kernel)))
op("_npi_hypot")(variant(_promoting, _hypot, inputs="x1 x2"))


@op("add_n ElementWiseSum _sparse_add_n _sparse_ElementWiseSum")
def add_n(*args: Tensor, num_args: int = 0) -> Tensor:
    """The sum of any number of tensors."""
    expect(len(args) > 0, "at least one input", 0)
    return functools.reduce(functools.partial(_elementwise, add), args)


@op("where _sparse_where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`x` where the condition is not 0, and `y` elsewhere. A vector of conditions chooses whole rows."""
    fits = condition.shape == (x.shape[:1] if condition.ndim == 1 else x.shape)
    expect(fits, f"shape {list(x.shape)}, or one condition per row", list(condition.shape), condition)
    return logic.where((condition != 0).reshape(*condition.shape, *[1] * (x.ndim - condition.ndim)), x, y)


@op("_npi_where")
def numpy_where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return logic.where(cast(condition, torch.bool), x, y)


@op("_npi_where_lscalar")
def where_left_scalar(condition: Tensor, x: Tensor, *, scalar: float = 0.0) -> Tensor:
    """`scalar` where the condition holds, and `x` elsewhere."""
    return numpy_where(condition, scalar_like(x, scalar), x)


@op("_npi_where_rscalar")
def where_right_scalar(condition: Tensor, y: Tensor, *, scalar: float = 0.0) -> Tensor:
    """`y` where the condition holds, and `scalar` elsewhere."""
    return numpy_where(condition, y, scalar_like(y, scalar))


@op("_npi_where_scalar2")
def where_scalars(condition: Tensor, *, x: float = 0.0, y: float = 0.0) -> Tensor:
    return numpy_where(condition, *(filled((), each, torch.float32, condition.device) for each in (x, y)))
