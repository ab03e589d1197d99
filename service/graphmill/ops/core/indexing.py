"""Ops that read or write the elements which a tensor of indices names."""

import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import valid_axis, valid_index
from graphmill.ops.registry import core, onnx


@core.op(moves=("x",))
@onnx.op("Gather", moves=("x",))
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    """The slices along `axis` that `indices` names. Its axes take the place of that one."""
    axis = valid_axis(axis, x.ndim)
    index = valid_index(indices, x.shape[axis])
    if axis == 0 and x.ndim == 2:
        return F.embedding(index, x)
    return x.index_select(axis, index.flatten()).reshape((*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]))
