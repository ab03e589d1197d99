"""One step of an optimizer. Each gives the new weight; unlike MXNet's, it leaves its state inputs as they are.

An `mp_` op computes from a float32 copy of the weight. A `lazy_update` skips the rows that a sparse gradient lacks.
"""

import functools
from typing import Any

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.mxnet.declaring import Positive, op, variant
from graphmill.ops.mxnet.sparse import dense, where_stored
from graphmill.ops.values import Sparse
from graphmill.ops.widening import Kernel, cast


def _clipped(x: Tensor, bound: float) -> Tensor:
    """A negative bound is none."""
    return x if bound < 0 else x.clamp(-bound, bound)


def _adam_direction(
    grad: Tensor, mean: Tensor, var: Tensor, beta1: float, beta2: float, epsilon: float, step: int | None = None
) -> Tensor:
    """The new mean over the new deviation. With a `step`, both are corrected for having started at zero."""
    mean, var = mean.lerp(grad, 1 - beta1), var.lerp(grad.square(), 1 - beta2)
    if step is not None:
        mean, var = mean / (1 - beta1**step), var / (1 - beta2**step)
    return mean / (var.sqrt() + epsilon)


def _lazily(new: Tensor, weight: Tensor, grad: Tensor | Sparse, lazy_update: bool = True) -> Tensor:
    return where_stored(grad, new, weight) if lazy_update else new


@op("sgd_update _sparse_sgd_update")
def sgd(
    weight: Tensor,
    grad: Tensor | Sparse,
    *,
    lr: float,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> Tensor:
    step = _clipped(dense(grad) * rescale_grad, clip_gradient) + wd * weight
    return _lazily(weight - lr * step, weight, grad, lazy_update)


@op("sgd_mom_update _sparse_sgd_mom_update", auxiliary=("mom",))
def sgd_momentum(
    weight: Tensor,
    grad: Tensor | Sparse,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> Tensor:
    new = sgd(weight, dense(grad), lr=lr, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient)
    return _lazily(new + momentum * mom, weight, grad, lazy_update)


@op("nag_mom_update", auxiliary=("mom",))
def nesterov(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    new = sgd(weight, grad, lr=lr * (1 + momentum), wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient)
    return new + momentum**2 * mom


@op("signsgd_update")
def sign_sgd(
    weight: Tensor, grad: Tensor, *, lr: float, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0
) -> Tensor:
    return sgd(weight, grad.sign(), lr=lr, wd=wd)


@op("signum_update", auxiliary=("mom",))
def signum(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    wd_lh: float = 0.0,
) -> Tensor:
    step = (1 - momentum) * (_clipped(grad * rescale_grad, clip_gradient) + wd * weight) - momentum * mom
    return sign_sgd(weight, step, lr=lr, wd=wd_lh)


@op("adam_update _sparse_adam_update", auxiliary=("mean", "var"))
def adam(
    weight: Tensor,
    grad: Tensor | Sparse,
    mean: Tensor,
    var: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> Tensor:
    step = _clipped(dense(grad) * rescale_grad + wd * weight, clip_gradient)
    return _lazily(weight - lr * _adam_direction(step, mean, var, beta1, beta2, epsilon), weight, grad, lazy_update)


@op("_adamw_update", auxiliary=("mean", "var"))
def adamw(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    rescale_grad: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    eta: float,
    clip_gradient: float = -1.0,
) -> Tensor:
    """The weight stays as it is if `rescale_grad` is 0 or not finite."""
    factor = cast(rescale_grad, weight.dtype).reshape(())
    direction = _adam_direction(_clipped(grad * factor, clip_gradient), mean, var, beta1, beta2, epsilon)
    return torch.where(factor.isfinite() & (factor != 0), weight - eta * (lr * direction + wd * weight), weight)


@op("_sparse_adagrad_update", auxiliary=("history",))
def adagrad(
    weight: Tensor,
    grad: Tensor,
    history: Tensor,
    *,
    lr: float,
    epsilon: float = 1e-7,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    expect(wd == 0, "no weight decay, which MXNet does not implement here", wd)
    step = _clipped(grad * rescale_grad, clip_gradient)
    return weight - lr * step / (history + step.square() + epsilon).sqrt()


@op("rmsprop_update", auxiliary=("n",))
def rmsprop(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
) -> Tensor:
    step = _clipped(grad * rescale_grad + wd * weight, clip_gradient)
    return _clipped(weight - lr * step / (n.lerp(step.square(), 1 - gamma1) + epsilon).sqrt(), clip_weights)


@op("rmspropalex_update", auxiliary=("n", "g", "delta"))
def centred_rmsprop(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    g: Tensor,
    delta: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
) -> Tensor:
    step = _clipped(grad * rescale_grad + wd * weight, clip_gradient)
    variance = n.lerp(step.square(), 1 - gamma1) - g.lerp(step, 1 - gamma1).square()
    return _clipped(weight + gamma2 * delta - lr * step / (variance + epsilon).sqrt(), clip_weights)


@op("ftrl_update _sparse_ftrl_update", auxiliary=("z", "n"))
def ftrl(
    weight: Tensor,
    grad: Tensor | Sparse,
    z: Tensor,
    n: Tensor,
    *,
    lr: float,
    lamda1: float = 0.01,
    beta: float = 1.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    step = _clipped(dense(grad) * rescale_grad, clip_gradient)
    root = (n + step.square()).sqrt()
    z = z + step - (root - n.sqrt()) * weight / lr
    return _lazily((z.sign() * lamda1 - z) / ((beta + root) / lr + wd) * (z.abs() > lamda1), weight, grad)


@op("ftml_update", auxiliary=("d", "v", "z"))
def ftml(
    weight: Tensor,
    grad: Tensor,
    d: Tensor,
    v: Tensor,
    z: Tensor,
    *,
    lr: float,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    t: Positive,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_grad: float = -1.0,
) -> Tensor:
    step = _clipped(grad * rescale_grad + wd * weight, clip_grad)
    new_d = ((v.lerp(step.square(), 1 - beta2) / (1 - beta2**t)).sqrt() + epsilon) * (1 - beta1**t) / lr
    return ((new_d - beta1 * d) * weight - z.lerp(step, 1 - beta1)) / new_d


@op("lamb_update_phase1", auxiliary=("mean", "var"))
def lamb_direction(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    t: Positive,
    bias_correction: bool = True,
    wd: float,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
) -> Tensor:
    """The direction of the step, for the second phase."""
    step = _clipped(grad * rescale_grad, clip_gradient)
    return _adam_direction(step, mean, var, beta1, beta2, epsilon, t if bias_correction else None) + wd * weight


@op("lamb_update_phase2")
def lamb_step(
    weight: Tensor,
    g: Tensor,
    r1: Tensor,
    r2: Tensor,
    *,
    lr: float,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
) -> Tensor:
    """A step along `g`, scaled by the weight's norm `r1` over its own norm `r2`."""
    r1 = r1 if lower_bound < 0 else r1.clamp(min=lower_bound)
    r1 = r1 if upper_bound < 0 else r1.clamp(max=upper_bound)
    return weight - lr * torch.where((r1 == 0) | (r2 == 0), 1, r1 / r2).reshape(()) * g


def _mixed_precision(update: Kernel, position: int) -> Kernel:
    """The input at `position` is the float32 weight."""

    @functools.wraps(update)
    def run(*inputs: Tensor, **settings: Any) -> Tensor:
        others = (each.float() for each in inputs[1:position] + inputs[position + 1 :])
        new = update(inputs[position], *others, **settings)
        return new if update is lamb_direction else cast(new, inputs[0].dtype)

    return run


_MIXED: list[tuple[str, Kernel, str, tuple[str, ...]]] = [
    ("mp_sgd_update", sgd, "weight grad weight32", ("weight32",)),
    ("mp_sgd_mom_update", sgd_momentum, "weight grad mom weight32", ("mom", "weight32")),
    ("mp_nag_mom_update", nesterov, "weight grad mom weight32", ("mom", "weight32")),
    ("_mp_adamw_update", adamw, "weight grad mean var weight32 rescale_grad", ("mean", "var", "weight32")),
    ("mp_lamb_update_phase1", lamb_direction, "weight grad mean var weight32", ("mean", "var")),
    ("mp_lamb_update_phase2", lamb_step, "weight g r1 r2 weight32", ("weight32",)),
]
for _name, _update, _inputs, _state in _MIXED:
    op(_name, auxiliary=_state)(variant(_mixed_precision(_update, _inputs.split().index("weight32")), inputs=_inputs))
