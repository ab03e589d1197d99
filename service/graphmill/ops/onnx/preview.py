"""The ops of ONNX's two preview domains: attention with subgraphs, gradients, and steps of optimizers."""

from collections.abc import Callable, Sequence
from typing import Literal, cast

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.attention import attend, attention, attention_stages
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.optimizers import adagrad_update, momentum_update
from graphmill.ops.onnx.dtypes import torch_dtype
from graphmill.ops.onnx.normalization import FloatType, stashed
from graphmill.ops.registry import preview, training
from graphmill.ops.schema import Body, OutputCount
from graphmill.ops.values import Value


@preview.op("FlexAttention")
def flex_attention(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    *,
    prob_mod: Body | None = None,
    scale: float | None = None,
    score_mod: Body | None = None,
    softmax_precision: FloatType | None = None,
) -> Tensor:
    """Scaled dot-product attention, with subgraphs that may change the scores and the probabilities."""
    q, k, v = (stashed(each, softmax_precision or 1) for each in (Q, K, V))
    if score_mod is None and prob_mod is None:
        return attention(q, k, v, scale=scale).to(Q.dtype)
    expect(V.shape[:-1] == K.shape[:-1], "one value for each key", V.shape, V)
    scores = attention_stages(q, k, None, scale, 0)[0]
    seen = torch_dtype(softmax_precision) if softmax_precision else scores.dtype
    return attend(_modified(_modified(scores, score_mod, seen).softmax(-1), prob_mod, seen), v).to(Q.dtype)


def _modified(x: Tensor, modifier: Body | None, dtype: torch.dtype) -> Tensor:
    if modifier is None:
        return x
    result = _only_tensor(modifier(x.to(dtype)))
    expect_shape(result, *x.shape)
    return result.to(x.dtype)


def _only_tensor(results: list[Value]) -> Tensor:
    expect(len(results) == 1 and isinstance(results[0], Tensor), "a subgraph that gives one tensor", "another")
    return cast(Tensor, results[0])


@training.op("Gradient", differentiates=True)
def gradient(*Inputs: Value, body: Body, outputs: OutputCount) -> tuple[Tensor, ...]:
    """The gradient of the sum of what `body` gives, with respect to as many of its first inputs as there are outputs.

    Reading an ONNX file makes `body` of the nodes from `xs` and `zs` to `y`.
    """
    expect(0 < outputs <= len(Inputs), f"1 to {len(Inputs)} outputs", outputs)

    def total(variables: tuple[Value, ...]) -> Tensor:
        return _only_tensor(body(*variables, *Inputs[outputs:])).sum()

    return tuple(torch.func.grad(total)(Inputs[:outputs]))


@training.op("Momentum")
def momentum(
    R: Tensor,
    T: Tensor,
    *inputs: Tensor,
    alpha: float,
    beta: float,
    mode: Literal["standard", "nesterov"],
    norm_coefficient: float,
) -> tuple[Tensor, ...]:
    """Takes the weights, their gradients and their momenta. Gives the new weights and momenta."""
    rate, step = _scalars(R, T)

    def update(x: Tensor, g: Tensor, v: Tensor) -> Sequence[Tensor]:
        dampening = (step > 0).to(step.dtype) * (1 - beta)
        return momentum_update(x, g, v, rate, alpha, dampening=dampening, nesterov=mode == "nesterov")

    return _update_each(update, inputs, 3, norm_coefficient)


@training.op("Adagrad")
def adagrad(
    R: Tensor,
    T: Tensor,
    *inputs: Tensor,
    decay_factor: float = 0.0,
    epsilon: float = 1e-6,
    norm_coefficient: float = 0.0,
) -> tuple[Tensor, ...]:
    """Takes the weights, their gradients and the sums of squared gradients. Gives the new weights and sums."""
    rate, step = _scalars(R, T)
    rate = rate / (1 + step * decay_factor)

    def update(x: Tensor, g: Tensor, h: Tensor) -> Sequence[Tensor]:
        return adagrad_update(x, g, h, rate, epsilon)

    return _update_each(update, inputs, 3, norm_coefficient)


@training.op("Adam")
def adam(
    R: Tensor,
    T: Tensor,
    *inputs: Tensor,
    alpha: float = 0.9,
    beta: float = 0.999,
    epsilon: float = 1e-6,
    norm_coefficient: float = 0.0,
    norm_coefficient_post: float = 0.0,
) -> tuple[Tensor, ...]:
    """Takes the weights, their gradients, and the averages of those and of their squares. Gives all but gradients."""
    rate, step = _scalars(R, T)
    rate = torch.where(step > 0, rate * (1 - torch.pow(beta, step)).sqrt() / (1 - torch.pow(alpha, step)), rate)

    def update(x: Tensor, g: Tensor, v: Tensor, h: Tensor) -> Sequence[Tensor]:
        v, h = alpha * v + (1 - alpha) * g, beta * h + (1 - beta) * g * g
        return (1 - norm_coefficient_post) * (x - rate.to(x.dtype) * v / (h.sqrt() + epsilon)), v, h

    return _update_each(update, inputs, 4, norm_coefficient)


def _scalars(*tensors: Tensor) -> list[Tensor]:
    for each in tensors:
        expect(each.numel() == 1, "one value", each.shape, each)
    return [each.reshape(()).double() for each in tensors]


def _update_each(
    update: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor], kinds: int, norm_coefficient: float
) -> tuple[Tensor, ...]:
    """Inputs and outputs list every weight's tensor of one kind before the next kind."""
    count = len(inputs) // kinds
    expect(count > 0 and len(inputs) == count * kinds, f"{kinds} tensors for each weight", len(inputs))
    rows = (inputs[at::count] for at in range(count))
    updated = [update(x, norm_coefficient * x + g, *state) for x, g, *state in rows]
    return tuple(tensor for kind in zip(*updated, strict=True) for tensor in kind)
