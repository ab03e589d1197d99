"""Random ops. They draw from MXNet's distributions with torch's generator, so the numbers themselves differ."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.mxnet import distributions as draw
from graphmill.ops.mxnet.conversions import at_least_1d, filled
from graphmill.ops.mxnet.declaring import FIRST_OUTPUT, TWO_OUTPUTS, Positive, Size, op, variant
from graphmill.ops.schema import Device
from graphmill.ops.widening import Kernel, cast


def _drawn(
    kernel: Kernel, parameters: Sequence[Tensor | float], shape: Sequence[int], dtype: torch.dtype, device: torch.device
) -> Tensor:
    wide = torch.promote_types(dtype, torch.float32)
    tensors = [cast(each, wide) if isinstance(each, Tensor) else filled((), each, wide, device) for each in parameters]
    return cast(kernel(*(each.expand(shape) for each in tensors)), dtype)


def _from_numbers(
    kernel: Kernel,
    names: Sequence[str],
    *,
    shape: list[Size] | None = None,
    dtype: torch.dtype = torch.float32,
    device: Device,
    **numbers: float,
) -> Tensor:
    return _drawn(kernel, [numbers[name] for name in names], shape or [1], dtype, device)


def _like(kernel: Kernel, names: Sequence[str], data: Tensor, **numbers: float) -> Tensor:
    return _drawn(kernel, [numbers[name] for name in names], data.shape, data.dtype, data.device)


def _from_tensors(
    kernel: Kernel, *parameters: Tensor, shape: list[Size] | None = None, dtype: torch.dtype = torch.float32
) -> Tensor:
    """Draws of `shape` for each element of the parameters."""
    first, shape = parameters[0], shape or []
    spread = [each.reshape((*each.shape, *[1] * len(shape))) for each in parameters]
    return _drawn(kernel, spread, (*first.shape, *shape), dtype, first.device)


# The parameters as attributes with their defaults, and as inputs.
_CLASSIC: dict[str, tuple[Kernel, dict[str, float], str]] = {
    "uniform": (draw.uniform, {"low": 0.0, "high": 1.0}, "low high"),
    "normal": (draw.normal, {"loc": 0.0, "scale": 1.0}, "mu sigma"),
    "gamma": (draw.gamma, {"alpha": 1.0, "beta": 1.0}, "alpha beta"),
    "exponential": (draw.exponential_by_rate, {"lam": 1.0}, "lam"),
    "poisson": (draw.poisson, {"lam": 1.0}, "lam"),
    "negative_binomial": (draw.negative_binomial, {"k": 1.0, "p": 1.0}, "k p"),
    "generalized_negative_binomial": (draw.generalized_negative_binomial, {"mu": 1.0, "alpha": 1.0}, "mu alpha"),
}
for _name, (_kernel, _defaults, _inputs) in _CLASSIC.items():
    _names = f"_random_{_name} random_{_name} {_name if _name in ('uniform', 'normal') else ''}"
    op(_names, random=True)(variant(_from_numbers, _kernel, tuple(_defaults), attributes=_defaults))
    op(f"_random_{_name}_like", random=True)(variant(_like, _kernel, tuple(_defaults), attributes=_defaults))
    op(f"_sample_{_name} sample_{_name}", random=True)(variant(_from_tensors, _kernel, inputs=_inputs))


def _numpy(
    kernel: Kernel,
    names: Sequence[str],
    size_is_prefix: bool,
    *inputs: Tensor,
    size: list[Size] | None = None,
    dtype: torch.dtype = torch.float32,
    device: Device,
    **numbers: float | None,
) -> Tensor:
    """The inputs stand in for the parameters that are None, in order."""
    missing = [name for name in names if numbers[name] is None]
    expect(len(inputs) == len(missing), f"one input for each of {missing}", len(inputs))
    given: dict[str, Any] = numbers | dict(zip(missing, inputs, strict=True))
    joint = list(torch.broadcast_shapes(*(each.shape for each in inputs)))
    shape = joint if size is None else size + joint if size_is_prefix else size
    return _drawn(kernel, [given[name] for name in names], shape, dtype, device)


_NUMPY: dict[str, tuple[Kernel, dict[str, float | None]]] = {
    "uniform": (draw.uniform, {"low": None, "high": None}),
    "uniform_n": (draw.uniform, {"low": None, "high": None}),
    "normal": (draw.normal, {"loc": None, "scale": None}),
    "normal_n": (draw.normal, {"loc": None, "scale": None}),
    "gamma": (draw.gamma, {"shape": None, "scale": None}),
    "gumbel": (draw.gumbel, {"loc": None, "scale": None}),
    "logistic": (draw.logistic, {"loc": None, "scale": None}),
    "exponential": (draw.exponential, {"scale": 1.0}),
    "rayleigh": (draw.rayleigh, {"scale": 1.0}),
    "weibull": (draw.weibull, {"a": None}),
    "pareto": (draw.pareto, {"a": None}),
    "powerd": (draw.power, {"a": None}),
}
for _name, (_kernel, _optional) in _NUMPY.items():
    _outputs = () if _name in ("uniform", "uniform_n", "gamma", "powerd") else FIRST_OUTPUT
    op(f"_npi_{_name}", random=True, outputs=_outputs)(
        variant(_numpy, _kernel, tuple(_optional), _name.endswith("_n"), attributes=_optional, or_none=True)
    )


@op("_npi_bernoulli", random=True, when={"input1": {"prob": (None,), "logit": (None,)}})
def bernoulli(
    input1: Tensor | None = None,
    *,
    prob: float | None = None,
    logit: float | None = None,
    size: list[Size] | None = None,
    dtype: torch.dtype = torch.float32,
    is_logit: bool,
    device: Device,
) -> Tensor:
    """1 with a probability that an attribute or the input gives, and otherwise 0."""

    def kernel(p: Tensor) -> Tensor:
        return torch.rand_like(p) < (p.sigmoid() if is_logit else draw.probability(p))

    inputs, number = () if input1 is None else (input1,), logit if is_logit else prob
    return _numpy(kernel, ["p"], False, *inputs, size=size, dtype=dtype, device=device, p=number)


@op("_random_randint random_randint _npi_random_randint", random=True)
def randint(
    *, low: int, high: int, shape: list[Size] | None = None, dtype: torch.dtype = torch.int32, device: Device
) -> Tensor:
    """Whole numbers from `low` up to `high`."""
    return torch.randint(low, high, [1] if shape is None else shape, dtype=dtype, device=device)


@op("_shuffle shuffle _npi_shuffle", random=True)
def shuffle(data: Tensor) -> Tensor:
    """The rows in a random order."""
    return data.index_select(0, torch.rand(data.shape[0], dtype=torch.float64, device=data.device).argsort())


@op(
    "_sample_multinomial sample_multinomial",
    random=True,
    outputs=("output", *TWO_OUTPUTS),
    when={"output": {"get_prob": (False,)}} | {name: {"get_prob": (True,)} for name in TWO_OUTPUTS},
)
def sample_multinomial(
    data: Tensor, *, shape: list[Size] | None = None, get_prob: bool = False, dtype: torch.dtype = torch.int32
) -> tuple[Tensor, Tensor]:
    """Indices drawn by the probabilities on the last axis, and with `get_prob` the logarithms of theirs."""
    index, sizes = draw.categorical(data, math.prod(shape or ())), (*data.shape[:-1], *(shape or ()))
    return at_least_1d(cast(index, dtype).reshape(sizes)), at_least_1d(data.gather(-1, index).log().reshape(sizes))


@op("_npi_multinomial", random=True, when={"data": {"pvals": (None,)}})
def multinomial(
    data: Tensor | None = None,
    *,
    n: Size,
    pvals: list[float] | None = None,
    size: list[Size] | None = None,
    device: Device,
) -> Tensor:
    """How often each outcome occurs in `n` trials. The last has whatever probability the others leave."""
    p = draw.probability(torch.tensor(pvals, dtype=torch.float64, device=device) if data is None else data.double())
    expect(p.ndim == 1 and p.shape[0] > 0, "a vector of probabilities", list(p.shape), data)
    trials, counts = filled(size or (), n, p.dtype, p.device), []
    for share in (p / (1 - p.cumsum(0) + p)).nan_to_num(0).clamp(0, 1)[:-1].unbind():
        counts.append(torch.binomial(trials, share.expand(trials.shape)))
        trials = trials - counts[-1]
    return torch.stack([*counts, trials], -1).long()


@op("_npi_choice", random=True)
def choice(
    *inputs: Tensor,
    a: Positive | None = None,
    size: list[Size] | None = None,
    replace: bool = True,
    weighted: bool = False,
    device: Device,
) -> Tensor:
    """Indices below `a`, or into the first input. If they are `weighted`, the last input has their probabilities."""
    expect(len(inputs) == (a is None) + weighted, f"{(a is None) + weighted} inputs", len(inputs))
    options, count = a or inputs[0].shape[0], math.prod(size := size or [])
    if replace and not weighted:
        return torch.randint(options, size, device=device)
    weights = inputs[-1] if weighted else torch.ones(options, device=device)
    expect(weights.shape == (options,), f"{options} probabilities", list(weights.shape), weights)
    if replace:
        return draw.categorical(weights, count).reshape(size)
    expect(count <= options, f"at most {options} draws without replacement", count)
    return _arrivals(draw.not_negative(weights)).topk(count, largest=False).indices.reshape(size)


def _arrivals(rates: Tensor) -> Tensor:
    """When each outcome would first be drawn, if draws came at random times. Their order is that of distinct draws."""
    return draw.exponential(torch.ones_like(rates, dtype=torch.float64)) / rates


@op("_sample_unique_zipfian", random=True, outputs=TWO_OUTPUTS)
def unique_zipfian(*, range_max: Positive, shape: list[Positive], device: Device) -> tuple[Tensor, Tensor]:
    """Rows of distinct numbers below `range_max`, drawn log-uniformly, and the number of draws that each row took."""
    expect(len(shape) == 2 and shape[1] <= range_max, f"rows of at most {range_max} numbers", shape)
    edges = (torch.arange(range_max + 1, dtype=torch.float64, device=device) + 0.5).clamp(1, range_max)
    rates = edges.log().diff() / math.log(range_max) if range_max > 1 else edges[:1]
    times, numbers = _arrivals(rates.expand(shape[0], -1)).topk(shape[1], largest=False)
    repeats = draw.poisson((rates[numbers] * (times[:, -1:] - times)).sum(1))
    return numbers, shape[1] + repeats.long()
