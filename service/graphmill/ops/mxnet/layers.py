"""Dense layers, activations and the softmax family."""

import math
from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import activations
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.precision import multiplying
from graphmill.ops.core.windows import Count
from graphmill.ops.mxnet.convolution import WITH_BIAS
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.mxnet.normalization import along_axis
from graphmill.ops.registry import Arguments

type ActivationType = Literal["relu", "sigmoid", "tanh", "softrelu", "softsign"]
type Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]

_ACTIVATIONS = {
    "relu": activations.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "softrelu": activations.softplus,
    "softsign": activations.softsign,
}


def _dense_weight(given: Arguments) -> tuple[int, int]:
    shape = given["data"].shape
    return given["num_hidden"], math.prod(shape[1:]) if given["flatten"] else shape[-1]


@mxnet.op(
    "FullyConnected",
    aliases=("_npx_fully_connected", "_sparse_FullyConnected"),
    when=WITH_BIAS,
    parameters={"weight": _dense_weight, "bias": lambda given: (given["num_hidden"],)},
)
def fully_connected(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    num_hidden: Count,
    no_bias: bool = False,
    flatten: bool = True,
) -> Tensor:
    """`data @ weight.T + bias`, over all axes but the first, or without `flatten` over the last."""
    x = as_rows(data) if flatten else data
    expect_shape(weight, num_hidden, math.prod(weight.shape[1:2]))
    features = weight.shape[1]
    expect(x.ndim > 0 and x.shape[-1] == features, f"{features} features, as the weight has", list(data.shape), data)
    if bias is not None and bias.shape == (num_hidden, 1):  # as a sparse one has to be
        bias = bias[:, 0]
    expect_shape(bias, num_hidden)
    return multiplying(F.linear, x, weight, bias)


def as_rows(x: Tensor) -> Tensor:
    """One row for each sample."""
    expect(x.ndim > 0, "a batch axis", "a scalar", x)
    return x.flatten(1) if x.ndim > 1 else x[:, None]


_TABLE = {"weight": lambda given: (given["input_dim"], given["output_dim"])}


@mxnet.op("Embedding", aliases=("_npx_embedding", "_sparse_Embedding"), parameters=_TABLE)
@mxnet.op("_contrib_SparseEmbedding", parameters=_TABLE)
def embedding(
    data: Tensor,
    weight: Tensor,
    *,
    input_dim: Count,
    output_dim: Count,
    dtype: torch.dtype = torch.float32,
    sparse_grad: bool = False,
) -> Tensor:
    """The weight's row for each index. An index is truncated, and clipped to the rows."""
    expect_shape(weight, input_dim, output_dim)
    return F.embedding(data.long().clamp(0, input_dim - 1), weight)


@mxnet.op("Activation", aliases=("_npx_activation",))
def activation(data: Tensor, *, act_type: ActivationType) -> Tensor:
    return _ACTIVATIONS[act_type](data)  # type: ignore[no-any-return,operator]


@mxnet.op(
    "LeakyReLU",
    aliases=("_npx_leaky_relu",),
    outputs=("output", "mask"),
    when={"gamma": {"act_type": ("prelu",)}, "mask": {"act_type": ("rrelu",)}},
    parameters=along_axis("gamma"),
)
def leaky_relu(
    data: Tensor,
    gamma: Tensor | None = None,
    *,
    act_type: Literal["leaky", "prelu", "rrelu", "elu", "selu", "gelu"] = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> Tensor | tuple[Tensor, Tensor]:
    """`slope` is also the alpha of "elu". "prelu" has a slope for each index of axis 1, and "rrelu" its mean slope."""
    if gamma is not None:
        leading = data.shape[:2]
        sizes = zip(gamma.shape[::-1], leading[::-1], strict=False)
        fits = gamma.ndim <= len(leading) and all(size in (1, wanted) for size, wanted in sizes)
        expect(fits, "one slope, or one for each channel", list(gamma.shape), gamma)
        return activations.prelu(data, gamma[(..., *[None] * (data.ndim - 2))])
    match act_type:
        case "elu":
            return activations.elu(data, alpha=slope)
        case "selu":
            return F.selu(data)
        case "gelu":
            return activations.gelu(data)
        case "rrelu":
            mean = (lower_bound + upper_bound) / 2
            return activations.leaky_relu(data, alpha=mean), torch.full_like(data, mean)
    return activations.leaky_relu(data, alpha=slope)


@mxnet.op("Dropout", aliases=("_npx_dropout",), random=True)
def dropout(
    data: Tensor,
    *,
    p: Probability = 0.5,
    mode: Literal["training", "always"] = "training",
    axes: list[int] | None = None,
) -> Tensor:
    """Drops values only in the mode "always", with one draw shared along each of `axes`."""
    if mode == "training" or p == 0:
        return data
    shared = [valid_axis(axis, data.ndim) for axis in axes or ()]
    draws = torch.rand([1 if axis in shared else size for axis, size in enumerate(data.shape)], device=data.device)
    return torch.where(draws < p, 0, data / (1 - p))


@mxnet.op("softmax", aliases=("_npx_softmax",), when={"length": {"use_length": (True,)}})
def softmax(
    data: Tensor,
    length: Tensor | None = None,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: torch.dtype | None = None,
    use_length: bool | None = False,
) -> Tensor:
    """With `length`, which lacks `axis`, only so many values of each slice count, and the others give 0."""
    x, axis = _logits(data, temperature, dtype), valid_axis(axis, data.ndim)
    if length is None:
        return x.softmax(axis).to(dtype or data.dtype)
    others = data.shape[:axis] + data.shape[axis + 1 :]
    expect_shape(length, *(others or length.shape))
    places = torch.arange(data.shape[axis], device=data.device).reshape(-1, *[1] * (data.ndim - axis - 1))
    counts = places < length.reshape(others).long().unsqueeze(axis)
    y = torch.where(counts, x, torch.finfo(x.dtype).min).softmax(axis)
    return torch.where(counts, y, 0).to(dtype or data.dtype)


@mxnet.op("log_softmax", aliases=("_npx_log_softmax",))
def log_softmax(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: torch.dtype | None = None,
    use_length: bool | None = False,
) -> Tensor:
    expect(not use_length, "no 'use_length', which only softmax has", use_length)
    return activations.log_softmax(_logits(data, temperature, dtype), axis=axis).to(dtype or data.dtype)


@mxnet.op("softmin")
def softmin(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: torch.dtype | None = None,
    use_length: bool | None = False,
) -> Tensor:
    expect(not use_length, "no 'use_length', which only softmax has", use_length)
    return softmax(-data, axis=axis, temperature=temperature, dtype=dtype)


@mxnet.op("SoftmaxActivation")
def softmax_activation(data: Tensor, *, mode: Literal["instance", "channel"] = "instance") -> Tensor:
    """A softmax over the last axis, or in the mode "channel" over axis 1."""
    return activations.softmax(data, axis=-1 if mode == "instance" else 1)


def _logits(data: Tensor, temperature: float | None, dtype: torch.dtype | None) -> Tensor:
    expect(data.is_floating_point(), "floats", data.dtype, data)
    x = data.to(torch.promote_types(data.dtype, dtype or data.dtype))
    return x if temperature in (None, 1) else x / temperature


_AMP_TYPES = (torch.float32, torch.float16, torch.bfloat16)


@mxnet.op("amp_cast")
def amp_cast(data: Tensor, *, dtype: torch.dtype) -> Tensor:
    """Casts float32, float16 and bfloat16. Other types pass as they are."""
    return data.to(dtype) if data.dtype in _AMP_TYPES else data


@mxnet.op("amp_multicast", output_count="num_outputs")
def amp_multicast(*data: Tensor, num_outputs: Count, cast_narrow: bool = False) -> tuple[Tensor, ...]:
    """Casts as `amp_cast` does, to the widest of the inputs' types, or to the narrowest."""
    expect(len(data) == num_outputs, f"{num_outputs} inputs", len(data))
    dtypes = [each.dtype for each in data]
    if cast_narrow:
        dtype = next((each for each in reversed(dtypes) if each in _AMP_TYPES[1:]), torch.float32)
    else:
        dtype = torch.float32 if torch.float32 in dtypes else dtypes[0]
    return tuple(amp_cast(each, dtype=dtype) for each in data)
