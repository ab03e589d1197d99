"""Fourier transforms, and framing."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.paddle.twins import twins

type Scaling = Literal["forward", "backward", "ortho"]


@twins("fft_c2c", "fft_c2c")
def fft(x: Tensor, *, axes: list[int], normalization: Scaling, forward: bool) -> Tensor:
    spectrum: Tensor = (torch.fft.fftn if forward else torch.fft.ifftn)(x, dim=axes, norm=normalization)
    return spectrum


@twins("fft_r2c", "fft_r2c")
def fft_of_real(x: Tensor, *, axes: list[int], normalization: Scaling, forward: bool, onesided: bool) -> Tensor:
    if not onesided:
        return fft(x, axes=axes, normalization=normalization, forward=forward).resolve_conj()
    spectrum: Tensor = (torch.fft.rfftn if forward else torch.fft.ihfftn)(x, dim=axes, norm=normalization)
    return spectrum.resolve_conj()


@twins("fft_c2r", "fft_c2r")
def fft_to_real(
    x: Tensor, *, axes: list[int], normalization: Scaling, forward: bool, last_dim_size: Margin = 0
) -> Tensor:
    sizes = [*(x.shape[axis] for axis in axes[:-1]), last_dim_size or 2 * (x.shape[axes[-1]] - 1)]
    signal: Tensor = (torch.fft.hfftn if forward else torch.fft.irfftn)(x, sizes, axes, normalization)
    return signal


@twins("frame", "frame")
def frame(x: Tensor, *, frame_length: Count, hop_length: Count, axis: Literal[0, -1] = -1) -> Tensor:
    """Gives [frames, length, ...] for axis 0, and [..., length, frames] for the last."""
    frames = x.unfold(axis, frame_length, hop_length)
    return frames.movedim(-1, 1) if axis == 0 else frames.mT


@twins("overlap_add", "overlap_add")
def overlap_add(x: Tensor, *, hop_length: Count, axis: Literal[0, -1] = -1) -> Tensor:
    """Adds up frames that are laid out as `frame` gives them."""
    expect(x.ndim >= 2, "frames with at least two axes", x.shape, x)
    frames = x if axis == 0 else x.movedim((-1, -2), (0, 1))
    starts, offsets = (torch.arange(size, device=x.device) for size in frames.shape[:2])
    signal = x.new_zeros((frames.shape[0] - 1) * hop_length + frames.shape[1], *frames.shape[2:])
    return signal.index_add(0, (starts[:, None] * hop_length + offsets).flatten(), frames.flatten(0, 1)).movedim(
        0, axis
    )


@twins("stft", "stft", "X Window")
def stft(x: Tensor, window: Tensor, *, n_fft: Count, hop_length: Count, normalized: bool, onesided: bool) -> Tensor:
    frames = frame(x, frame_length=n_fft, hop_length=hop_length) * window[:, None]
    scaling: Scaling = "ortho" if normalized else "backward"
    return fft_of_real(frames, axes=[-2], normalization=scaling, forward=True, onesided=onesided)
