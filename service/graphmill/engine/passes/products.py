"""Chooses the kernel for a product with a constant matrix, by timing each on this processor.

oneDNN's product is the fastest on some and the slowest to call on all. With AVX2 its layout suits the registers badly,
above all with an activation after it, and the same sum as a 1x1 convolution can be a quarter faster.
"""

import enum
import functools
import math
import time
from collections.abc import Callable
from typing import Any

import torch

from graphmill.engine.plan_files import ConvPacking, LinearPacking

mkldnn = torch.ops.mkldnn

type Activation = tuple[str, tuple[float, ...], str]  # oneDNN's name, scalars and algorithm
NO_ACTIVATION: Activation = ("none", (), "")
POINTWISE = [0, 0], [1, 1], [1, 1], 1  # a convolution's padding, stride, dilation and groups

# Beyond these a call's overhead no longer matters, and weights come from memory, which reads fastest when packed.
MAX_PLAIN_WORK = 1 << 26
MAX_PLAIN_WEIGHTS = 1 << 20
MIN_IMAGE_ROWS = 8
# Larger products behave like these, and timing them would slow the build.
MAX_TIMED_ROWS = 128
MAX_TIMED_SIZE = 1536
TURNS = 25


class Kernel(enum.Enum):
    PLAIN = enum.auto()
    PACKED = enum.auto()
    PACKED_THEN_ACTIVATION = enum.auto()
    CONVOLUTION = enum.auto()


def fastest_kernel(
    stack: int, rows: int, outputs: int, inputs: int, activation: Activation, *, may_convolve: bool
) -> Kernel:
    """`rows` are those of one request."""
    kernels = [Kernel.PACKED]
    if stack * rows * outputs * inputs <= MAX_PLAIN_WORK and outputs * inputs <= MAX_PLAIN_WEIGHTS:
        kernels.append(Kernel.PLAIN)
    if activation != NO_ACTIVATION:
        kernels.append(Kernel.PACKED_THEN_ACTIVATION)
    if may_convolve and rows >= MIN_IMAGE_ROWS:
        kernels.append(Kernel.CONVOLUTION)
    if len(kernels) == 1:
        return kernels[0]
    rows = min(rows, MAX_TIMED_ROWS)
    sizes = min(stack, MAX_TIMED_ROWS // rows), rows, min(outputs, MAX_TIMED_SIZE), min(inputs, MAX_TIMED_SIZE)
    return _fastest(tuple(kernels), activation, *sizes)


@functools.cache
def _fastest(kernels: tuple[Kernel, ...], activation: Activation, *sizes: int) -> Kernel:
    least = least_seconds([_trial(kernel, activation, *sizes) for kernel in kernels])
    return kernels[least.index(min(least))]


def least_seconds(calls: list[Callable[[], Any]]) -> list[float]:
    least = [math.inf] * len(calls)
    for _ in range(TURNS):  # in turns, so that a noisy moment hits them alike
        for at, call in enumerate(calls):
            start = time.perf_counter()
            call()
            least[at] = min(least[at], time.perf_counter() - start)
    return least


def _trial(kernel: Kernel, activation: Activation, stack: int, rows: int, *shape: int) -> Callable[[], Any]:
    x, weight, bias = torch.ones(stack, 1, rows, shape[1]), torch.ones(shape), torch.ones(shape[0])
    if kernel is Kernel.CONVOLUTION:
        image = x.permute(0, 3, 1, 2)
        packed = ConvPacking(*POINTWISE, "").apply(weight[..., None, None], list(image.shape))
        return lambda: mkldnn._convolution_pointwise.default(image, packed, bias, *POINTWISE, *activation)
    if kernel is Kernel.PLAIN:
        product = functools.partial(torch.ops.aten.linear.default, x, weight, bias)
    else:
        fused = activation if kernel is Kernel.PACKED else NO_ACTIVATION
        product = functools.partial(mkldnn._linear_pointwise.default, x, LinearPacking().apply(weight), bias, *fused)
    if kernel is Kernel.PACKED or activation == NO_ACTIVATION:
        return product
    stand_in = torch.relu if activation[0] in ("relu", "hardtanh", "leaky_relu") else torch.sigmoid
    return lambda: stand_in(product())
