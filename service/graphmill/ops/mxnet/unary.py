"""Functions of one number, applied to each element, and ops that pass a tensor on."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect_values
from graphmill.ops.core import activations, arithmetic, casting, unary
from graphmill.ops.mxnet.conversions import number_in
from graphmill.ops.mxnet.declaring import op, variant
from graphmill.ops.widening import Kernel, cast, on_reals


def _exactly(kernel: Kernel, data: Tensor) -> Tensor:
    return kernel(data)


def _in_floats(kernel: Kernel, data: Tensor) -> Tensor:
    """Integers are computed as float32, and the result is truncated."""
    return kernel(data) if data.is_floating_point() else kernel(data.float()).to(data.dtype)


def _rounding(kernel: Kernel, data: Tensor) -> Tensor:
    return kernel(data) if data.is_floating_point() else data


def round_half_away(x: Tensor) -> Tensor:
    whole = x.trunc()
    return torch.where((x - whole).abs() >= 0.5, whole + x.sign(), whole)


def _round_half_down(x: Tensor) -> Tensor:
    below, above = x.floor(), x.ceil()
    return torch.where(x - below <= above - x, below, above)


def _cube_root(x: Tensor) -> Tensor:
    return cast(x.double().abs().pow(1 / 3), x.dtype).copysign(x)


def _gamma(x: Tensor) -> Tensor:
    size = cast(x.double().lgamma().exp(), x.dtype)
    signed = torch.where((x < 0) & (x.floor() % 2 == 1), -size, size)
    return torch.where((x < 0) & (x == x.floor()), math.nan, signed)


def _is_zero(x: Tensor) -> Tensor:
    return cast(x == 0, x.dtype)


# Each of these is a classic op, an alias of it for sparse arrays, and an `_npi_` op.
_EXACT: dict[str, Kernel] = {"negative": unary.neg, "sign": torch.sign, "square": torch.square}
_ROUNDING: dict[str, Kernel] = {
    "ceil": torch.ceil,
    "floor": torch.floor,
    "trunc": torch.trunc,
    "fix": torch.trunc,
    "rint": _round_half_down,
}
_REAL: dict[str, Kernel] = {"cbrt": _cube_root, "degrees": torch.rad2deg, "radians": torch.deg2rad}
_REAL |= {
    name: getattr(torch, name.replace("arc", "a"))
    for names in (
        ("sqrt", "exp", "expm1", "log", "log10", "log2", "log1p"),
        ("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
        ("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
    )
    for name in names
}
for _apply, _kernels in ((_exactly, _EXACT), (_rounding, _ROUNDING), (_in_floats, _REAL)):
    for _name, _kernel in _kernels.items():
        op(f"{_name} _sparse_{_name}")(variant(_apply, _kernel))
        op(f"_npi_{_name}")(variant(_apply, _kernel, inputs="x"))

_OTHERS: list[tuple[str, Kernel, Kernel]] = [
    ("abs _sparse_abs", _exactly, unary.absolute),
    ("_npi_absolute _npi_abs", _exactly, unary.absolute),
    ("relu _sparse_relu", _exactly, activations.relu),
    ("_npx_relu", _exactly, activations.relu),
    ("sigmoid _sparse_sigmoid", _in_floats, torch.sigmoid),
    ("_npx_sigmoid", _in_floats, torch.sigmoid),
    ("softsign", _in_floats, F.softsign),
    ("reciprocal", _in_floats, torch.reciprocal),
    ("_npi_reciprocal", _in_floats, torch.reciprocal),
    ("rsqrt _sparse_rsqrt", _in_floats, torch.rsqrt),
    ("rcbrt", _in_floats, lambda x: _cube_root(x).reciprocal()),
    ("erf _npx_erf", _in_floats, torch.erf),
    ("erfinv _npx_erfinv", _in_floats, torch.erfinv),
    ("gamma _npx_gamma _sparse_gamma", _in_floats, _gamma),
    ("gammaln _npx_gammaln _sparse_gammaln", _in_floats, torch.lgamma),
    ("round _sparse_round", _rounding, round_half_away),
    ("logical_not", _exactly, _is_zero),
    ("zeros_like _sparse_zeros_like", _exactly, torch.zeros_like),
    ("ones_like", _exactly, torch.ones_like),
    *[
        (f"_npi_{name}", _exactly, getattr(torch, name))
        for name in ("logical_not", "bitwise_not", "isnan", "isinf", "isposinf", "isneginf", "isfinite")
    ],
]
for _name, _apply, _kernel in _OTHERS:
    op(_name)(variant(_apply, _kernel, inputs="x" if _name.startswith("_npi_") else "data"))


@op("_copy identity", moves=("data",))
@op("make_loss _sparse_make_loss", outputs=("loss",))
def copy(data: Tensor) -> Tensor:
    return data


op("_np_copy")(variant(copy, inputs="a"))


@op("_identity_with_attr_like_rhs")
def identity_like(lhs: Tensor, rhs: Tensor) -> Tensor:
    return lhs


@op("BlockGrad stop_gradient _sparse_stop_gradient", moves=("data",))
def block_grad(data: Tensor) -> Tensor:
    """The same values, through which no gradient passes."""
    return data.detach()


@op("Cast cast _npi_cast _npx_cast", on_sizes=casting.cast_size)
def mxnet_cast(data: Tensor, *, dtype: torch.dtype) -> Tensor:
    return casting.cast(data, dtype=dtype)


@op("cast_storage _sparse_cast_storage")
def cast_storage(data: Tensor, *, stype: Literal["default", "csr", "row_sparse"]) -> Tensor:
    """The same values. They stay dense, so that their size does not depend on them."""
    return data


@op("clip _npi_clip _sparse_clip")
def clip(data: Tensor, *, a_min: float, a_max: float) -> Tensor:
    if a_min > a_max:
        return cast(torch.where(data > a_max, a_max, a_min), data.dtype)
    return arithmetic.clip(data, a_min, a_max)


@op("hard_sigmoid")
def hard_sigmoid(data: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    """`alpha * data + beta`, clipped to [0, 1]."""
    return _in_floats(lambda x: activations.hard_sigmoid(x, alpha=alpha, beta=beta), data)


@op("smooth_l1 _npx_smooth_l1")
def smooth_l1(data: Tensor, *, scalar: float = 1.0) -> Tensor:
    """Quadratic within `1 / scalar**2` of zero, and linear beyond."""
    edge = 1 / scalar**2 if scalar else math.inf
    return _in_floats(lambda x: torch.where(x.abs() > edge, x.abs() - edge / 2, x * x * (scalar**2 / 2)), data)


@op("_npi_around")
def around(x: Tensor, *, decimals: int = 0) -> Tensor:
    """Rounds to a number of decimals. A half goes to the even digit."""
    if x.is_floating_point():
        return x.round(decimals=decimals)
    return x if decimals >= 0 else on_reals(lambda x: x.round(decimals=decimals), x)


@op("_npi_nan_to_num")
def nan_to_num(
    data: Tensor, *, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replaces NaN and the infinities, those by default with the dtype's limits."""
    if not data.is_floating_point():
        return data
    return data.nan_to_num(*(None if each is None else number_in(data.dtype, each) for each in (nan, posinf, neginf)))


@op("_npx_constraint_check")
def constraint_check(input: Tensor, *, msg: str = "Constraint violated.") -> Tensor:
    """True. The request fails with `msg` if any element is false."""
    holds = input.bool()
    return expect_values(holds, holds, lambda: f"a constraint that holds ({msg:.200})", otherwise=True).all()
