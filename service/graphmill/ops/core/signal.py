"""Fourier transforms and their windows. A complex number is a last axis of size 2, and a real one of size 1."""

import math

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.rows import off_axis
from graphmill.ops.core.shapes import Size
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import core, onnx
from graphmill.ops.schema import Device


@core.op(keeps_rows=off_axis("input"))
@onnx.op("DFT", since=20)
def dft(
    input: Tensor, dft_length: Count | None = None, axis: int = -2, *, inverse: bool = False, onesided: bool = False
) -> Tensor:
    """The discrete Fourier transform along `axis`. With `onesided`, a real signal and half of its spectrum.

    The last axis holds a real part, or a real and an imaginary one.
    """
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


@core.op(keeps_rows=("signal",))
@onnx.op("STFT", since=17)
def stft(
    signal: Tensor,
    frame_step: Count,
    window: Tensor | None = None,
    frame_length: Count | None = None,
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


@core.op()
def cosine_window(
    size: Size,
    *,
    weights: tuple[float, ...] = (0.5, -0.5),
    periodic: bool = True,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    """A weighted sum of harmonics. The default is Hann's window, and [0.54, -0.46] gives Hamming's."""
    expect(len(weights) > 0, "at least one weight", "none")
    angles = torch.arange(size, dtype=torch.float64, device=device) * math.tau / (size if periodic else size - 1)
    terms = [weight * torch.cos(harmonic * angles) for harmonic, weight in enumerate(weights)]
    return torch.stack(terms).sum(0).to(dtype)


@core.op()
def mel_filters(
    count: Size,
    dft_length: Count,
    sample_rate: Count,
    lowest: float,
    highest: float,
    *,
    dtype: torch.dtype = torch.float32,
    device: Device,
) -> Tensor:
    """ONNX's triangular filters, evenly spaced in mels from `lowest` to `highest` hertz, as [frequencies, count]."""
    bins, edges = dft_length // 2 + 1, [lowest, highest]
    fits = 0 <= lowest <= highest <= bins * sample_rate / (dft_length + 1)
    expect(fits, "rising edges from 0 to half of the sample rate", edges)
    # The mel scale is linear in log(1 + hertz / 700). ONNX's last corner stops one step short of the upper edge.
    low, high = (math.log1p(hertz / 700) for hertz in edges)
    steps = torch.arange(count + 2, dtype=torch.float64, device=device)
    corners = 700 * torch.expm1(low + steps * (high - low) / (count + 2))
    corners = (corners * (dft_length + 1) / sample_rate).floor()
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    at = torch.arange(bins, device=device)[:, None]
    slopes = torch.where(at < peak, (at - left) / (peak - left), (right - at) / (right - peak))
    return torch.where(at == peak, 1, slopes.clamp(min=0)).to(dtype)
