"""Weights of 2, 4 or 8 bits, with a scale for each block of them."""

from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis, valid_index
from graphmill.ops.core.blocked_weights import blocked_linear, expand_blocks, unpack_codes
from graphmill.ops.core.casting import bitcast
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.precision import as_float
from graphmill.ops.core.quantization import spread
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.registry import microsoft

type Bits = Literal[2, 4, 8]
type BlockSize = Annotated[int, msgspec.Meta(ge=16, lt=2**31, multiple_of=16)]

# What the sixteen codes of bitsandbytes stand for.
_FP4 = [sign * size for sign in (1, -1) for size in (0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4)]
_NF4 = [
    *(-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635),
    *(-0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725),
    *(0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0),
]


@microsoft.op("MatMulNBits")
def matmul_n_bits(
    A: Tensor,
    B: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    g_idx: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: Count,
    N: Count,
    block_size: BlockSize,
    accuracy_level: Literal[0, 1, 2, 3, 4] = 0,
    bits: Bits = 4,
    weight_prepacked: Literal[0] = 0,
) -> Tensor:
    """`A` times the transpose of N rows of K packed weights, plus `bias`. It is computed in float32 at every level."""
    expect(A.ndim > 0 and A.shape[-1] == K, f"{K} features", A.shape, A)
    expect_shape(bias, N)
    blocks = -(-K // block_size)
    if B.numel() == 0:  # a projection that was left out
        y = A.new_zeros(*A.shape[:-1], N)
        return y if bias is None else y + bias
    packed, scales = _shaped(B, N, blocks, block_size * bits // 8), _shaped(scales, N, blocks).float()
    zeros = zero_points
    if zeros is not None and zeros.dtype == torch.uint8:
        zeros = unpack_codes(_shaped(zeros, N, -(-blocks * bits // 8)), bits, blocks)
    zeros = None if zeros is None else _shaped(zeros, N, blocks).float()
    if g_idx is None:
        y = blocked_linear(A, packed, scales, zeros, bits)
    else:
        expect(g_idx.shape in ((K,), (blocks * block_size,)), "a block for each feature", g_idx.shape, g_idx)
        block = valid_index(g_idx[:K], blocks, from_end=False)
        steps = unpack_codes(packed.flatten(1), bits, K).float() - (1 << bits - 1 if zeros is None else zeros[:, block])
        y = F.linear(A.float(), steps * scales[:, block])
    return (y if bias is None else y + bias).to(A.dtype)


@microsoft.op("MatMulBnb4")
def matmul_bnb4(
    A: Tensor,
    B: Tensor,
    absmax: Tensor,
    *,
    K: Count,
    N: Count,
    block_size: BlockSize,
    quant_type: Literal[0, 1],
    training_mode: bool = False,
    transB: bool = True,
) -> Tensor:
    """`A` times N rows of K weights in the FP4 (0) or NF4 (1) format of bitsandbytes, transposed if `transB`."""
    levels = torch.tensor(_NF4 if quant_type else _FP4).to(B.device)
    blocks, size = -(-N * K // block_size), block_size // 2
    packed, scales = _shaped(B, (N * K + 1) // 2), _shaped(absmax, blocks).float()
    expect(A.ndim > 0 and A.shape[-1] == (K if transB else N), f"{K if transB else N} features", A.shape, A)
    if transB and K % block_size == 0:
        return blocked_linear(A, packed.reshape(N, -1, size), scales.reshape(N, -1), None, 4, levels).to(A.dtype)
    # Blocks run on from one row into the next.
    packed = F.pad(packed, (0, blocks * size - packed.shape[0])).reshape(1, blocks, size)
    weight = expand_blocks(packed, scales[None], None, 4, levels)[0, : N * K].reshape(N, K)
    return (A.float() @ (weight.t() if transB else weight)).to(A.dtype)


@microsoft.op("GatherBlockQuantized")
def gather_block_quantized(
    data: Tensor,
    indices: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    *,
    bits: Bits = 4,
    block_size: Margin = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    """Gather from data that has a scale for each block along `quantize_axis`. An index out of range gives zeros."""
    axis, blocked = valid_axis(gather_axis, data.ndim), valid_axis(quantize_axis, data.ndim)
    is_packed, count, shape = data.dtype == torch.uint8, data.shape[axis], list(data.shape)
    if is_packed and bits < 8:
        expect(axis < blocked == data.ndim - 1, "packed data that is quantized along its last axis", quantize_axis)
        shape[-1] *= 8 // bits
    expect(count > 0, "data to gather from", data.shape, data)
    block_size = block_size or max(shape[blocked], 1)
    shape[blocked] = -(-shape[blocked] // block_size)
    index = torch.where(indices < 0, indices + count, indices).flatten().long()
    inside, index = (index >= 0) & (index < count), index.clamp(0, count - 1)

    def taken(x: Tensor, at: Tensor) -> Tensor:
        return bitcast(bitcast(x, dtype=torch.uint8).index_select(axis, at), dtype=x.dtype)

    def per_element(x: Tensor) -> Tensor:
        return as_float(x) if axis == blocked else spread(as_float(x), steps, blocked, block_size)

    block = index // block_size if axis == blocked else index
    steps = as_float(unpack_codes(taken(data, index), bits) if is_packed else taken(data, index))
    if zero_points is None:
        steps = steps - (1 << bits - 1) if is_packed else steps
    elif is_packed:
        zeros = taken(_shaped(zero_points, *shape[:-1], -(-shape[-1] * bits // 8)), block)
        steps = steps - per_element(unpack_codes(zeros, bits, shape[-1]))
    else:
        expect_shape(zero_points, *shape)
        steps = steps - per_element(taken(zero_points, block))
    y = steps * per_element(scales.expand(shape).index_select(axis, block))
    y = torch.where(inside.reshape(-1, *[1] * (data.ndim - axis - 1)), y, 0)
    return y.reshape(*y.shape[:axis], *indices.shape, *y.shape[axis + 1 :]).to(scales.dtype)


def _shaped(x: Tensor, *shape: int) -> Tensor:
    """Older tools wrote these tensors flat."""
    expect(x.numel() == torch.Size(shape).numel(), f"shape {list(shape)}", list(x.shape), x)
    return x.reshape(shape)
