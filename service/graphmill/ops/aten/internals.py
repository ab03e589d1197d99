"""Private ops and rare spellings, run as the usual ops, which check their arguments and can be batched."""

import functools
import itertools
from typing import Any

import torch
from torch import Tensor

from graphmill.ops.aten.allowing import Number, kernel_of
from graphmill.ops.checks import expect
from graphmill.ops.core.integer_products import integer_matmul
from graphmill.ops.registry import Dialect

prims = Dialect("prims")
transformers = Dialect("transformers")

# By ATen's code for the divisor of a transform: 1, the root of its length, or its length.
_FORWARD_NORMS = {0: "backward", 1: "ortho", 2: "forward"}
_INVERSE_NORMS = {0: "forward", 1: "ortho", 2: "backward"}
_TENSOR_ENDS = ("Tensor_Tensor", "Tensor_Scalar", "Scalar_Tensor")
_USUAL_NAMES = {
    "moveaxis": "movedim",
    "split_copy": "split",
    "split_with_sizes_copy": "split_with_sizes",
    "unbind_copy": "unbind",
    "unsafe_chunk": "chunk",
    "unsafe_split": "split",
    "unsafe_split_with_sizes": "split_with_sizes",
}


@kernel_of(" ".join(_USUAL_NAMES))
def by_usual_name(op: Any, **given: Any) -> Any:
    return getattr(getattr(torch.ops.aten, _USUAL_NAMES[op.overloadpacket.__name__]), op._overloadname)(**given)


@kernel_of("cat concat concatenate")
def cat(_: Any, tensors: list[Tensor], dim: int) -> Tensor:
    """torch skips an empty vector, which caches start out as, whatever the others' rank. Under vmap it would not."""
    kept = [each for each in tensors if each.ndim != 1 or not isinstance(each.shape[0], int) or each.shape[0]]
    if len(kept) in (0, len(tensors)):
        return torch.cat(tensors, dim)
    joined = torch.cat(kept, dim) if len(kept) > 1 else kept[0]
    return joined.to(functools.reduce(torch.promote_types, (each.dtype for each in tensors)))


@kernel_of("column_stack")
def column_stack(_: Any, tensors: list[Tensor]) -> Tensor:
    return torch.cat([each.reshape(each.numel(), 1) if each.ndim < 2 else each for each in tensors], 1)


@kernel_of("pad_sequence")
def pad_sequence(_: Any, sequences: list[Tensor], batch_first: bool, padding_value: float, padding_side: str) -> Tensor:
    lengths: list[Any] = [each.shape[0] for each in sequences]
    longest, padded = functools.reduce(torch.sym_max, lengths), []
    for each in sequences:
        filler = each.new_full((longest - each.shape[0], *each.shape[1:]), padding_value)
        padded.append(torch.cat({"left": [filler, each], "right": [each, filler]}[padding_side]))
    return torch.stack(padded, 0 if batch_first else 1)


@kernel_of(" ".join(f"{name}.{ends}" for name in ("linspace", "logspace") for ends in _TENSOR_ENDS))
def spaced_between_tensors(op: Any, start: Any, end: Any, **others: Any) -> Any:
    """These read the tensors as numbers, which vmap does wrongly. Reading them here keeps them out of a trace."""
    return op.overloadpacket.default(
        *(each.item() if isinstance(each, Tensor) else each for each in (start, end)), **others
    )


@kernel_of("fft_ifft")
def inverse_fft(op: Any, self: Tensor, **others: Any) -> Any:
    """Of real numbers, torch gives a result that is only marked as conjugated, and vmap loses the mark."""
    return op(self if self.is_complex() else self * (1 + 0j), **others)


@kernel_of("fft_ihfft")
def inverse_hermitian_fft(_: Any, self: Tensor, n: int | None, dim: int, norm: str | None) -> Any:
    opposite = {"backward": "forward", "ortho": "ortho", "forward": "backward"}[norm or "backward"]
    return torch.fft.rfft(self, n, dim, opposite).conj_physical()


@kernel_of("_fft_r2c")
def fft_of_reals(_: Any, self: Tensor, dim: list[int], normalization: int, onesided: bool) -> Any:
    return (torch.fft.rfftn if onesided else torch.fft.fftn)(self, dim=dim, norm=_FORWARD_NORMS[normalization])


@kernel_of("_fft_c2r")
def fft_to_reals(_: Any, self: Tensor, dim: list[int], normalization: int, last_dim_size: int) -> Any:
    return torch.fft.irfftn(self, [*(-1 for _ in dim[1:]), last_dim_size], dim, _INVERSE_NORMS[normalization])


@kernel_of("_fft_c2c")
def fft(_: Any, self: Tensor, dim: list[int], normalization: int, forward: bool) -> Any:
    if forward:
        return torch.fft.fftn(self, dim=dim, norm=_FORWARD_NORMS[normalization])
    return torch.fft.ifftn(self, dim=dim, norm=_INVERSE_NORMS[normalization])


@kernel_of("_cdist_forward")
def cdist(_: Any, **given: Any) -> Any:
    return torch.ops.aten.cdist.default(**given)


@kernel_of("_pdist_forward")
def pdist(_: Any, self: Tensor, p: float) -> Tensor:
    return torch.pdist(self, p)


@kernel_of("_linalg_det")
def determinant(_: Any, A: Tensor) -> Any:
    return torch.linalg.det(A)


@kernel_of("_linalg_slogdet")
def log_determinant(_: Any, A: Tensor) -> Any:
    return tuple(torch.linalg.slogdet(A))


@kernel_of("_linalg_eigh")
def eigenvectors(_: Any, A: Tensor, UPLO: str, compute_v: bool) -> Any:
    return tuple(torch.linalg.eigh(A, UPLO)) if compute_v else torch.linalg.eigvalsh(A, UPLO)


@kernel_of("_linalg_svd")
def singular_vectors(_: Any, A: Tensor, full_matrices: bool, compute_uv: bool, driver: str | None) -> Any:
    return tuple(torch.linalg.svd(A, full_matrices)) if compute_uv else (None, torch.linalg.svdvals(A))


@kernel_of("_linalg_solve_ex")
def solve(_: Any, A: Tensor, B: Tensor, left: bool, check_errors: bool) -> Any:
    solution, status = torch.linalg.solve_ex(A, B, left=left, check_errors=check_errors)
    return solution, None, None, status


@kernel_of("addmm.dtype baddbmm.dtype bmm.dtype mm.dtype")
def wider_product(op: Any, out_dtype: torch.dtype, **given: Any) -> Any:
    """torch has these only for CUDA."""
    widened = {name: each.to(out_dtype) if isinstance(each, Tensor) else each for name, each in given.items()}
    return op.overloadpacket.default(**widened)


@kernel_of("_int_mm")
def integer_product(_: Any, self: Tensor, mat2: Tensor) -> Tensor:
    return integer_matmul(self, mat2)


@transformers.op("grouped_mm_fallback.default")
def grouped_product(input: Tensor, weight: Tensor, offs: list[int]) -> Tensor:
    """Each run of rows times its own matrix, as in a mixture of experts. Rows past the last offset give zeros."""
    expect(input.ndim == 2 and weight.ndim == 3, "a matrix, and one more for each group", (input.shape, weight.shape))
    bounds = list(itertools.pairwise([0, *offs, input.shape[0]]))
    fits = len(offs) == weight.shape[0] and all(start <= end for start, end in bounds)
    expect(fits, "an offset for each group, none of which falls or passes the rows", offs)
    products = [input[start:end] @ matrix for (start, end), matrix in zip(bounds, weight, strict=False)]
    return torch.cat([*products, input.new_zeros(input.shape[0] - bounds[-1][0], weight.shape[2])])


@kernel_of("_grouped_mm")
def grouped_mm(_: Any, self: Tensor, mat2: Tensor, offs: Tensor | None, bias: Tensor | None, out_dtype: Any) -> Tensor:
    expect(bias is None, "no bias, as in torch", "one", bias)
    product = torch.bmm(self, mat2) if offs is None else grouped_product(self, mat2, offs.tolist())
    return product.to(out_dtype or self.dtype)


@prims.op("convert_element_type.default")
def convert_element_type(a: Tensor, dtype: torch.dtype) -> Tensor:
    return a.to(dtype)


@prims.op("broadcast_in_dim.default")
def broadcast_in_dim(a: Tensor, shape: list[int], broadcast_dimensions: list[int]) -> Tensor:
    """The axes of `a` become these axes of the result."""
    sizes = dict(zip(broadcast_dimensions, a.shape, strict=True))
    return a.reshape([sizes.get(axis, 1) for axis in range(len(shape))]).expand(shape)


@prims.op("sum.default")
def total(inp: Tensor, dims: list[int], output_dtype: torch.dtype | None = None) -> Tensor:
    return (inp.sum(dims) if dims else inp).to(output_dtype or inp.dtype)


@prims.op("var.default")
def variance(inp: Tensor, dims: list[int], correction: Number = 1, output_dtype: torch.dtype | None = None) -> Tensor:
    return inp.var(dims, correction=correction).to(output_dtype or inp.real.dtype)
