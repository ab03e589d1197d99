"""Which ATen ops share memory with their first argument, and which write into it.

Some ops copy or not as the strides demand. The export records every tensor's strides, so that is decided here as it
was in torch.
"""

import itertools
import operator
from typing import Any, Literal

import msgspec

from graphmill.formats.pt2.aliasing import Inverse
from graphmill.formats.pt2.schema import BOOL, Size, TensorMeta

type Sharing = Inverse | Literal["same"] | None  # "same" is the argument itself, and None a tensor of its own

_VIEWS: dict[Sharing, str] = {
    "same": "alias detach lift_fresh positive requires_grad",
    "reshape": "squeeze unsqueeze unflatten view view_as _unsafe_view",
    "itself": "mT numpy_T swapaxes swapdims t transpose",
    "scatter": "diagonal select slice",
    "elements": """
        chunk dsplit hsplit linalg_diagonal moveaxis movedim narrow permute split split_with_sizes tensor_split unbind
        unsafe_chunk unsafe_split unsafe_split_with_sizes vsplit
    """,
    "bits": "view_as_complex view_as_real",
    "part": "imag real",
    "repeats": "broadcast_to expand expand_as unfold",
    "unknown": """
        adjoint atleast_1d atleast_2d atleast_3d cartesian_prod conj conj_physical _conj einsum mH matrix_H
        resolve_conj resolve_neg sum_to_size
    """,
    "both": "as_strided broadcast_tensors meshgrid",
}
_SHARING = {name: sharing for sharing, names in _VIEWS.items() for name in names.split()}
_DROPOUTS = ("alpha_dropout", "dropout", "feature_alpha_dropout", "feature_dropout")

# In-place ops that change only how their tensor is seen, and those that change its storage, which are refused.
CHANGE_VIEW = ("detach", "requires_grad", "squeeze", "swapaxes", "swapdims", "t", "transpose", "unsqueeze")
_CHANGE_STORAGE = ("as_strided_", "resize_", "resize_as_", "set_")
_PURE_FORMS = {
    "bernoulli_.float": "bernoulli.p",
    "float_power_.Scalar": "float_power.Tensor_Scalar",
    "float_power_.Tensor": "float_power.Tensor_Tensor",
    "floor_divide_.Tensor": "floor_divide.default",
    "ldexp_.default": "ldexp.Tensor",
    "normal_.default": "normal_functional.default",
    "pow_.Scalar": "pow.Tensor_Scalar",
    "pow_.Tensor": "pow.Tensor_Tensor",
    "transpose_.default": "transpose.int",
}


def pure_form(op: str) -> str | None:
    """For an in-place ATen op such as "add_.Tensor", the one that returns what it writes."""
    name, _, overload = op.partition(".")
    if name.startswith("__i"):
        return f"__{name[3:]}.{overload}"
    if not name.endswith("_") or name.endswith("__") or name in _CHANGE_STORAGE:
        return None
    return _PURE_FORMS.get(op, f"{name[:-1]}.{overload}")


def is_dropout(op: str) -> bool:
    return op.partition(".")[0] in _DROPOUTS


def sharing_of(op: str, source: TensorMeta, result: TensorMeta, arguments: dict[str, Any]) -> Sharing:
    name = op.partition(".")[0]
    if name in ("contiguous", "to", "type_as"):
        if arguments.get("copy") or (source.dtype, source.device) != (result.dtype, result.device):
            return None
        if source.strides == result.strides:
            return "same"
        before, after = _axes(source), _axes(result)
        return "unknown" if before is None or after is None else "same" if before == after else None
    if name in ("flatten", "ravel", "reshape", "reshape_as"):
        return _reshaping(source, result, name == "ravel")
    if is_dropout(op):
        return None if arguments.get("train") and arguments.get("p") else "same"
    if name == "real" and source.dtype == result.dtype:
        return "same"
    if op == "view.dtype":
        return "unknown" if result.dtype == BOOL else "bits"  # our bools keep no bits but the lowest
    return _SHARING.get(name)


def memory_order(meta: TensorMeta) -> list[int] | None:
    """The axes from outermost to innermost, if the tensor fills its memory with no gaps or repeats."""
    if (axes := _axes(meta)) is None or not _is_contiguous(sorted(axes, key=lambda axis: -axis[1])):
        return None
    return sorted(range(len(meta.sizes)), key=lambda axis: -(meta.strides[axis].example or 0))


def _axes(meta: TensorMeta) -> list[tuple[int, int]] | None:
    """The size and stride of each axis that has more than one element."""
    axes = [(size.example, stride.example) for size, stride in zip(meta.sizes, meta.strides, strict=False)]
    known = [(size, stride) for size, stride in axes if size is not None and stride is not None]
    return [axis for axis in known if axis[0] != 1] if len(known) == len(meta.sizes) else None


def _runs(axes: list[tuple[int, int]]) -> list[int]:
    """How many elements lie within the last axis, the last two, and so on."""
    return list(itertools.accumulate((size for size, _ in reversed(axes)), operator.mul))


def _breaks(axes: list[tuple[int, int]]) -> set[int]:
    """The runs after which the next element is not one step further in memory."""
    pairs = zip(_runs(axes), itertools.pairwise(reversed(axes)), strict=False)
    return {run for run, ((size, stride), (_, outer)) in pairs if outer != size * stride}


def _is_contiguous(axes: list[tuple[int, int]]) -> bool:
    return not axes or (axes[-1][1] == 1 and not _breaks(axes))


def _reshaping(source: TensorMeta, result: TensorMeta, only_contiguous: bool) -> Sharing:
    before, after = _axes(source), _axes(result)
    if before is None or after is None:
        # The data decides how many rows a mask selects, but that leaves them contiguous.
        rows = msgspec.structs.replace(source, sizes=[Size(as_int=2), *source.sizes[1:]])
        return "reshape" if (axes := _axes(rows)) and _is_contiguous(axes) else "unknown"
    # A view exists unless one of the new axes would have to span a break.
    views = _is_contiguous(before) if only_contiguous else _breaks(before) <= set(_runs(after))
    return "reshape" if views else None
