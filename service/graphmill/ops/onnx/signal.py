"""ONNX's Fourier transforms, windows and mel filters. A complex number is a last axis of size 2."""

from typing import Annotated

import msgspec
from torch import Tensor

from graphmill.ops.core.signal import cosine_window, dft, mel_filters
from graphmill.ops.onnx.dtypes import ElementType, torch_dtype
from graphmill.ops.registry import onnx
from graphmill.ops.schema import Device

_Positive = Annotated[int, msgspec.Meta(ge=1)]
_Length = Annotated[int, msgspec.Meta(ge=0)]


@onnx.op("DFT", since=17)
def dft_with_attribute(
    input: Tensor, dft_length: _Positive | None = None, *, axis: int = 1, inverse: bool = False, onesided: bool = False
) -> Tensor:
    """The discrete Fourier transform along `axis`. With `onesided`, a real signal and half of its spectrum."""
    return dft(input, dft_length, axis, inverse=inverse, onesided=onesided)


@onnx.op("HannWindow", since=17)
def hann_window(size: _Length, *, periodic: bool = True, output_datatype: ElementType = 1, device: Device) -> Tensor:
    return _cosine_sum([0.5, -0.5], size, periodic, output_datatype, device)


@onnx.op("HammingWindow", since=17)
def exact_hamming_window(
    size: _Length, *, periodic: bool = True, output_datatype: ElementType = 1, device: Device
) -> Tensor:
    return _cosine_sum([25 / 46, -21 / 46], size, periodic, output_datatype, device)


@onnx.op("HammingWindow", since=29)
def hamming_window(
    size: _Length,
    *,
    alpha: float = 0.54,
    beta: float = 0.46,
    periodic: bool = True,
    output_datatype: ElementType = 1,
    device: Device,
) -> Tensor:
    return _cosine_sum([alpha, -beta], size, periodic, output_datatype, device)


@onnx.op("BlackmanWindow", since=17)
def blackman_window(
    size: _Length, *, periodic: bool = True, output_datatype: ElementType = 1, device: Device
) -> Tensor:
    return _cosine_sum([0.42, -0.5, 0.08], size, periodic, output_datatype, device)


@onnx.op("MelWeightMatrix", since=17)
def mel_weight_matrix(
    num_mel_bins: _Length,
    dft_length: _Positive,
    sample_rate: _Positive,
    lower_edge_hertz: float,
    upper_edge_hertz: float,
    *,
    output_datatype: ElementType = 1,
    device: Device,
) -> Tensor:
    """Triangular filters, evenly spaced on the mel scale, as [dft_length // 2 + 1, num_mel_bins]."""
    edges, dtype = (lower_edge_hertz, upper_edge_hertz), torch_dtype(output_datatype)
    return mel_filters(num_mel_bins, dft_length, sample_rate, *edges, dtype=dtype, device=device)


def _cosine_sum(weights: list[float], size: int, periodic: bool, datatype: int, device: Device) -> Tensor:
    return cosine_window(size, weights=tuple(weights), periodic=periodic, dtype=torch_dtype(datatype), device=device)
