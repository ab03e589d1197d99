"""Draws from distributions. Each function takes float tensors of one shape, and gives one draw per element."""

import math

import torch
from torch import Tensor

from graphmill.ops.checks import expect_values

_MAX_RATE = 2.0**62  # torch's Poisson sampler counts in int64


def positive(x: Tensor) -> Tensor:
    return expect_values(x, x > 0, lambda: "a parameter above 0", otherwise=1)


def not_negative(x: Tensor) -> Tensor:
    return expect_values(x, (x >= 0) & x.isfinite(), lambda: "a finite parameter of 0 or more")


def probability(x: Tensor) -> Tensor:
    return expect_values(x, (x >= 0) & (x <= 1), lambda: "a probability from 0 to 1")


def _open_unit(like: Tensor) -> Tensor:
    """Uniform, and neither 0 nor 1."""
    return torch.rand_like(like).clamp(min=torch.finfo(like.dtype).eps / 4)


def uniform(low: Tensor, high: Tensor) -> Tensor:
    return low + (high - low) * torch.rand_like(low)


def normal(loc: Tensor, scale: Tensor) -> Tensor:
    return loc + not_negative(scale) * torch.randn_like(loc)


def gamma(shape: Tensor, scale: Tensor) -> Tensor:
    return torch._standard_gamma(positive(shape)) * not_negative(scale)


def exponential(scale: Tensor) -> Tensor:
    return -_open_unit(scale).log() * not_negative(scale)


def exponential_by_rate(rate: Tensor) -> Tensor:
    return exponential(positive(rate).reciprocal())


def poisson(rate: Tensor) -> Tensor:
    return torch.poisson(not_negative(rate).clamp(max=_MAX_RATE))


def negative_binomial(successes: Tensor, p: Tensor) -> Tensor:
    """The number of failures before that many successes."""
    return poisson(gamma(successes, (1 - probability(p)) / positive(p)))


def generalized_negative_binomial(mean: Tensor, dispersion: Tensor) -> Tensor:
    """Its variance is `mean + dispersion * mean**2`."""
    is_poisson = not_negative(dispersion) == 0
    dispersion = torch.where(is_poisson, 1, dispersion)
    return poisson(torch.where(is_poisson, mean, gamma(dispersion.reciprocal(), dispersion * mean)))


def gumbel(loc: Tensor, scale: Tensor) -> Tensor:
    return loc - not_negative(scale) * (-_open_unit(loc).log()).log()


def logistic(loc: Tensor, scale: Tensor) -> Tensor:
    return loc + not_negative(scale) * _open_unit(loc).logit()


def rayleigh(scale: Tensor) -> Tensor:
    return not_negative(scale) * math.sqrt(2) * (-_open_unit(scale).log()).sqrt()


def weibull(a: Tensor) -> Tensor:
    return (-_open_unit(a).log()) ** positive(a).reciprocal()


def pareto(a: Tensor) -> Tensor:
    return (-_open_unit(a).log() / positive(a)).expm1()


def power(a: Tensor) -> Tensor:
    return _open_unit(a) ** positive(a).reciprocal()


def categorical(weights: Tensor, count: int) -> Tensor:
    """`count` indices for each run of weights on the last axis."""
    totals = not_negative(weights).double().cumsum(-1)
    points = torch.rand(*totals.shape[:-1], count, dtype=totals.dtype, device=totals.device) * totals[..., -1:]
    return torch.searchsorted(totals.contiguous(), points, right=True).clamp(max=totals.shape[-1] - 1)
