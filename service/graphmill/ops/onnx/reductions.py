"""The Reduce ops, ArgMax, ArgMin and TopK."""

from torch import Tensor

from graphmill.ops.core import reductions
from graphmill.ops.core.ordering import argmax, argmin, top_k
from graphmill.ops.registry import onnx
from graphmill.ops.widening import Kernel

_REDUCTIONS = {
    "ReduceL1": reductions.reduce_l1,
    "ReduceL2": reductions.reduce_l2,
    "ReduceLogSum": reductions.reduce_log_sum,
    "ReduceLogSumExp": reductions.reduce_log_sum_exp,
    "ReduceMax": reductions.reduce_max,
    "ReduceMean": reductions.reduce_mean,
    "ReduceMin": reductions.reduce_min,
    "ReduceProd": reductions.reduce_prod,
    "ReduceSum": reductions.reduce_sum,
    "ReduceSumSquare": reductions.reduce_sum_square,
}


def _in_onnx_terms(reduction: Kernel) -> Kernel:
    def reduce(
        data: Tensor, axes: list[int] | None = None, *, keepdims: bool = True, noop_with_empty_axes: bool = False
    ) -> Tensor:
        return reduction(data, axes or ([] if noop_with_empty_axes else None), keep_dims=keepdims)

    reduce.__doc__ = reduction.__doc__
    return reduce


for _name, _reduction in _REDUCTIONS.items():
    onnx.op(_name)(_in_onnx_terms(_reduction))


@onnx.op("ArgMax")
def onnx_argmax(data: Tensor, *, axis: int = 0, keepdims: bool = True, select_last_index: bool = False) -> Tensor:
    return argmax(data, axis=axis, keep_dims=keepdims, last=select_last_index)


@onnx.op("ArgMin")
def onnx_argmin(data: Tensor, *, axis: int = 0, keepdims: bool = True, select_last_index: bool = False) -> Tensor:
    return argmin(data, axis=axis, keep_dims=keepdims, last=select_last_index)


@onnx.op("TopK")
def onnx_top_k(
    X: Tensor, k: int, *, axis: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest elements and their indices. They are sorted even where any order would do."""
    return top_k(X, k, axis=axis, largest=largest)
