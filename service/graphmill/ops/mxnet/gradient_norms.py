"""What optimizers measure of all the weights or gradients before a step."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.mxnet.declaring import op
from graphmill.ops.widening import cast


@op("multi_lars")
def multi_lars(
    lrs: Tensor,
    weights_sum_sq: Tensor,
    grads_sum_sq: Tensor,
    wds: Tensor,
    *,
    eta: float,
    eps: float,
    rescale_grad: float = 1.0,
) -> Tensor:
    """Each learning rate, scaled by its weight's norm over its gradient's."""
    norms = weights_sum_sq.sqrt()
    scaled = lrs * eta * norms / (grads_sum_sq.sqrt() * rescale_grad + wds * norms + eps)
    return torch.where((norms > 0) & (grads_sum_sq > 0), scaled, lrs)


@op("multi_sum_sq")
def multi_sum_sq(*data: Tensor, num_arrays: int = 0) -> Tensor:
    """The sum of squares of each input."""
    return torch.stack([each.float().square().sum() for each in data])


@op("multi_all_finite")
def multi_all_finite(*data: Tensor, num_arrays: int = 1, init_output: bool = True) -> Tensor:
    """1 if every element of every input is finite, and otherwise 0."""
    expect(init_output, "'init_output', since there is no earlier result to keep", False)
    return cast(torch.stack([each.isfinite().all() for each in data]).all(0, keepdim=True), torch.float32)


@op("all_finite")
def all_finite(data: Tensor, *, init_output: bool = True) -> Tensor:
    """1 if every element is finite, and otherwise 0."""
    return multi_all_finite(data, init_output=init_output)
