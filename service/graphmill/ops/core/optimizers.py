"""One step of an optimizer, with the formulas of `torch.optim`. The new weight and state are outputs.

State starts as zeros, and `step` counts from 1.
"""

from typing import Annotated

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.operands import BelowOne, NotNegative, Share, expect_shape, is_number, setting
from graphmill.ops.registry import core
from graphmill.ops.widening import common_dtype

type Step = Annotated[int, msgspec.Meta(ge=1)]


def _decayed(weight: Tensor, gradient: Tensor, weight_decay: Tensor | float, *state: Tensor) -> Tensor:
    """The gradient with that of the weight's penalty, once all is seen to fit the weight."""
    expect(common_dtype(weight, gradient, *state).is_floating_point, "floating-point numbers", weight.dtype, weight)
    for each in (gradient, *state):
        expect_shape(each, *weight.shape)
    return gradient if is_number(weight_decay, 0) else gradient + setting(weight_decay, weight) * weight


def _average(old: Tensor, new: Tensor, kept: Tensor | float) -> Tensor:
    kept = setting(kept, old, Share)
    return kept * old + (1 - kept) * new


def _unbiased(average: Tensor, kept: Tensor | float, step: Tensor | int) -> Tensor:
    """In float32, 1 - 0.999 ** step would keep only a few digits."""
    exact = average.new_ones((), dtype=torch.float64)
    return average / setting(1 - setting(kept, exact, BelowOne) ** setting(step, exact, Step), average)


@core.op()
def sgd_update(weight: Tensor, gradient: Tensor, lr: Tensor | float, weight_decay: Tensor | float = 0.0) -> Tensor:
    """`weight - lr * (gradient + weight_decay * weight)`."""
    return weight - setting(lr, weight) * _decayed(weight, gradient, weight_decay)


@core.op(outputs=("weight", "velocity"))
def momentum_update(
    weight: Tensor,
    gradient: Tensor,
    velocity: Tensor,
    lr: Tensor | float,
    momentum: Tensor | float = 0.9,
    weight_decay: Tensor | float = 0.0,
    dampening: Tensor | float = 0.0,
    *,
    nesterov: bool = False,
) -> tuple[Tensor, Tensor]:
    """A step of SGD along a velocity, which keeps `momentum` of itself and adds `1 - dampening` of the gradient."""
    gradient, momentum = _decayed(weight, gradient, weight_decay, velocity), setting(momentum, weight)
    velocity = momentum * velocity + (1 - setting(dampening, weight)) * gradient
    return sgd_update(weight, gradient + momentum * velocity if nesterov else velocity, lr), velocity


@core.op(outputs=("weight", "squares"))
def adagrad_update(
    weight: Tensor,
    gradient: Tensor,
    squares: Tensor,
    lr: Tensor | float = 0.01,
    epsilon: Tensor | float = 1e-10,
    weight_decay: Tensor | float = 0.0,
) -> tuple[Tensor, Tensor]:
    """A step of Adagrad, which divides by the root of the sum of all squared gradients."""
    gradient = _decayed(weight, gradient, weight_decay, squares)
    squares = squares + gradient.square()
    return sgd_update(weight, gradient / (squares.sqrt() + setting(epsilon, weight)), lr), squares


@core.op(outputs=("weight", "squares"))
def rmsprop_update(
    weight: Tensor,
    gradient: Tensor,
    squares: Tensor,
    lr: Tensor | float = 0.01,
    alpha: Tensor | Share = 0.99,
    epsilon: Tensor | float = 1e-8,
    weight_decay: Tensor | float = 0.0,
) -> tuple[Tensor, Tensor]:
    """A step of RMSprop, which divides by the root of a running mean of squared gradients."""
    gradient = _decayed(weight, gradient, weight_decay, squares)
    squares = _average(squares, gradient.square(), alpha)
    return sgd_update(weight, gradient / (squares.sqrt() + setting(epsilon, weight)), lr), squares


@core.op(outputs=("weight", "squares", "squared_steps"))
def adadelta_update(
    weight: Tensor,
    gradient: Tensor,
    squares: Tensor,
    squared_steps: Tensor,
    lr: Tensor | float = 1.0,
    rho: Tensor | Share = 0.9,
    epsilon: Tensor | float = 1e-6,
    weight_decay: Tensor | float = 0.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """A step of Adadelta, which keeps running means of the squared gradients and of its squared steps."""
    gradient, epsilon = _decayed(weight, gradient, weight_decay, squares, squared_steps), setting(epsilon, weight)
    squares = _average(squares, gradient.square(), rho)
    change = gradient * ((squared_steps + epsilon) / (squares + epsilon)).sqrt()
    return sgd_update(weight, change, lr), squares, _average(squared_steps, change.square(), rho)


@core.op(outputs=("weight", "mean", "squares"))
def adam_update(
    weight: Tensor,
    gradient: Tensor,
    mean: Tensor,
    squares: Tensor,
    step: Tensor | Step,
    lr: Tensor | float = 1e-3,
    beta1: Tensor | BelowOne = 0.9,
    beta2: Tensor | BelowOne = 0.999,
    epsilon: Tensor | float = 1e-8,
    weight_decay: Tensor | float = 0.0,
    *,
    decoupled: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """A step of Adam, whose first `step` is 1. With `decoupled` it is AdamW: the decay stays out of the averages."""
    gradient = _decayed(weight, gradient, 0.0 if decoupled else weight_decay, mean, squares)
    mean, squares = _average(mean, gradient, beta1), _average(squares, gradient.square(), beta2)
    change = _unbiased(mean, beta1, step) / (_unbiased(squares, beta2, step).sqrt() + setting(epsilon, weight))
    return sgd_update(weight, change, lr, weight_decay if decoupled else 0.0), mean, squares


@core.op(outputs=("weight", "mean", "largest"))
def adamax_update(
    weight: Tensor,
    gradient: Tensor,
    mean: Tensor,
    largest: Tensor,
    step: Tensor | Step,
    lr: Tensor | float = 2e-3,
    beta1: Tensor | BelowOne = 0.9,
    beta2: Tensor | BelowOne = 0.999,
    epsilon: Tensor | float = 1e-8,
    weight_decay: Tensor | float = 0.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """A step of Adamax, which divides by a fading maximum of the gradient's magnitude. Its first `step` is 1."""
    gradient = _decayed(weight, gradient, weight_decay, mean, largest)
    mean = _average(mean, gradient, beta1)
    largest = torch.maximum(setting(beta2, weight, BelowOne) * largest, gradient.abs() + setting(epsilon, weight))
    return sgd_update(weight, _unbiased(mean, beta1, step) / largest, lr), mean, largest


@core.op()
def clip_by_norm(limit: Tensor | NotNegative, *gradients: Tensor) -> tuple[Tensor, ...]:
    """The gradients, scaled down together so that their joint Euclidean norm is at most `limit`. Then that norm."""
    expect(len(gradients) > 0, "at least one gradient", 0)
    for each in gradients:
        expect(each.is_floating_point(), "floating-point numbers", each.dtype, each)
    norm = torch.stack([each.double().square().sum() for each in gradients]).sum().sqrt()
    limit = setting(limit, norm, NotNegative)
    factor = torch.where(norm <= limit, 1, limit / norm)
    return *(each * factor.to(each.dtype) for each in gradients), norm.to(gradients[0].dtype)
