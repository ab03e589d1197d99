"""Probability densities. A sample may have one more axis than its parameters, for several values of each."""

import math

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.mxnet.conversions import at_least_1d
from graphmill.ops.mxnet.declaring import op, variant
from graphmill.ops.widening import Kernel, on_floats


def _uniform(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """As in MXNet, the same outside the bounds as inside."""
    return -(high - low).log().expand(x.shape)


def _normal(x: Tensor, mu: Tensor, sigma: Tensor) -> Tensor:
    return -((x - mu) / sigma).square() / 2 - (sigma * math.sqrt(2 * math.pi)).log()


def _gamma(x: Tensor, alpha: Tensor, rate: Tensor) -> Tensor:
    return alpha * rate.log() + (alpha - 1) * x.log() - rate * x - alpha.lgamma()


def _exponential(x: Tensor, rate: Tensor) -> Tensor:
    return rate.log() - rate * x


def _poisson(x: Tensor, rate: Tensor) -> Tensor:
    return x * rate.log() - (x + 1).lgamma() - rate


def _negative_binomial(x: Tensor, k: Tensor, p: Tensor) -> Tensor:
    return (x + k).lgamma() - (x + 1).lgamma() - k.lgamma() + k * p.log() + x * (1 - p).log()


def _generalized_negative_binomial(x: Tensor, mu: Tensor, alpha: Tensor) -> Tensor:
    return _negative_binomial(x, alpha.reciprocal(), (mu * alpha + 1).reciprocal())


def _dirichlet(x: Tensor, alpha: Tensor) -> Tensor:
    return at_least_1d(((alpha - 1) * x.log() - alpha.lgamma()).sum(-1) + alpha.sum(-1).lgamma())


def _density(log_density: Kernel, sample: Tensor, *parameters: Tensor, is_log: bool = False) -> Tensor:
    if sample.ndim > parameters[0].ndim:
        parameters = tuple(each.unsqueeze(-2 if log_density is _dirichlet else -1) for each in parameters)
    for each in parameters:
        expect(each.ndim == sample.ndim, "a parameter with the sample's axes, or one fewer", "another rank", each)
    return on_floats(lambda *each: log_density(*each) if is_log else torch.exp(log_density(*each)), sample, *parameters)


_DENSITIES: dict[str, tuple[Kernel, str]] = {
    "uniform": (_uniform, "low high"),
    "normal": (_normal, "mu sigma"),
    "gamma": (_gamma, "alpha beta"),
    "exponential": (_exponential, "lam"),
    "poisson": (_poisson, "lam"),
    "negative_binomial": (_negative_binomial, "k p"),
    "generalized_negative_binomial": (_generalized_negative_binomial, "mu alpha"),
    "dirichlet": (_dirichlet, "alpha"),
}
for _name, (_kernel, _inputs) in _DENSITIES.items():
    op(f"_random_pdf_{_name} random_pdf_{_name}")(variant(_density, _kernel, inputs=f"sample {_inputs}"))
