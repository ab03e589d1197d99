"""ONNX's Fourier transforms, windows and mel filters. A complex number is a last axis of size 2."""

import math
from typing import Annotated

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.onnx.dtypes import ElementType, torch_dtype
from graphmill.ops.registry import onnx
from graphmill.ops.schema import Device

_Positive = Annotated[int, msgspec.Meta(ge=1)]
_Length = Annotated[int, msgspec.Meta(ge=0)]


@onnx.op("DFT", since=20)
def dft(
    input: Tensor, dft_length: _Positive | None = None, axis: int = -2, *, inverse: bool = False, onesided: bool = False
) -> Tensor:
    """The discrete Fourier transform along `axis`. With `onesided`, a real signal and half of its spectrum."""
    expect(input.ndim >= 2 and input.shape[-1] in (1, 2), "a last axis of size 1 or 2", input.shape, input)
    axis, is_real = valid_axis(axis, input.ndim), input.shape[-1] == 1
    expect(axis < input.ndim - 1, "an axis before the last", axis)
    expect(is_real or inverse or not onesided, "a real signal for a one-sided spectrum", "a complex one", input)
    gives_real = inverse and onesided
    length = dft_length or (2 * (input.shape[axis] - 1) if gives_real else input.shape[axis])
    expect(length > 0, "a transform of length 1 or more", length, input)
    if input.numel() == 0:  # the FFT libraries take no empty tensor
        points = length // 2 + 1 if onesided and not inverse else length
        return input.new_zeros(*input.shape[:axis], points, *input.shape[axis + 1 : -1], 1 if gives_real else 2)
    parts = at_least_float32(input).unbind(-1)
    signal = parts[0] if is_real else torch.complex(*parts)
    transforms = (torch.fft.rfft, torch.fft.irfft) if onesided else (torch.fft.fft, torch.fft.ifft)
    result: Tensor = transforms[inverse](signal, length, axis)
    return (result.unsqueeze(-1) if gives_real else torch.view_as_real(result.resolve_conj())).to(input.dtype)


@onnx.op("DFT", since=17)
def dft_with_attribute(
    input: Tensor, dft_length: _Positive | None = None, *, axis: int = 1, inverse: bool = False, onesided: bool = False
) -> Tensor:
    """The discrete Fourier transform along `axis`. With `onesided`, a real signal and half of its spectrum."""
    return dft(input, dft_length, axis, inverse=inverse, onesided=onesided)


@onnx.op("STFT", since=17)
def stft(
    signal: Tensor,
    frame_step: _Positive,
    window: Tensor | None = None,
    frame_length: _Positive | None = None,
    *,
    onesided: bool = True,
) -> Tensor:
    """The Fourier transform of each windowed frame, as [batch, frames, frequencies, 2]."""
    # ONNX Runtime also takes a real signal without its last axis.
    expect(signal.ndim in (2, 3), "a signal of [batch, length, 1 or 2]", signal.shape, signal)
    # In float32 a faint bin can round to exactly 0, and models that take its phase by dividing would get NaN.
    samples = (signal if signal.ndim == 3 else signal.unsqueeze(-1)).double()
    length = frame_length or (samples.shape[1] if window is None else window.numel())
    expect(0 < length <= samples.shape[1], "a signal at least one frame long", [signal.shape, length], signal)
    frames = samples.unfold(1, length, frame_step)
    if window is not None:
        expect(window.shape == (length,), "a window as long as a frame", window.shape, window)
        frames = frames * window
    return dft(frames.transpose(2, 3), onesided=onesided).to(signal.dtype)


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
    bins, edges = dft_length // 2 + 1, [lower_edge_hertz, upper_edge_hertz]
    fits = 0 <= lower_edge_hertz <= upper_edge_hertz <= bins * sample_rate / (dft_length + 1)
    expect(fits, "rising edges from 0 to half of the sample rate", edges)
    # The mel scale is linear in log(1 + hertz / 700). ONNX's last corner stops one step short of the upper edge.
    low, high = (math.log1p(hertz / 700) for hertz in edges)
    steps = torch.arange(num_mel_bins + 2, dtype=torch.float64, device=device)
    corners = 700 * torch.expm1(low + steps * (high - low) / (num_mel_bins + 2))
    corners = (corners * (dft_length + 1) / sample_rate).floor()
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    at = torch.arange(bins, device=device)[:, None]
    slopes = torch.where(at < peak, (at - left) / (peak - left), (right - at) / (right - peak))
    return torch.where(at == peak, 1, slopes.clamp(min=0)).to(torch_dtype(output_datatype))


def _cosine_sum(weights: list[float], size: int, periodic: bool, datatype: int, device: torch.device) -> Tensor:
    angles = torch.arange(size, dtype=torch.float64, device=device) * math.tau / (size if periodic else size - 1)
    terms = [weight * torch.cos(harmonic * angles) for harmonic, weight in enumerate(weights)]
    return torch.stack(terms).sum(0).to(torch_dtype(datatype))
